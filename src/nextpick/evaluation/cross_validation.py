"""`cross_validate`: the same comparison on several folds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Unpack

import pandas as pd

from nextpick.evaluation.evaluate import compared, list_lengths, named, read_on
from nextpick.kernels import pool
from nextpick.keywords import ReadOptions, spelled_out
from nextpick.models.base import Model
from nextpick.registry import DEFAULT_MODEL
from nextpick.request import positive
from nextpick.support.errors import NextpickError, unknown
from nextpick.support.markup import as_html
from nextpick.validation.folds import random_folds, rolling_folds
from nextpick.validation.metrics import ACCURACY
from nextpick.validation.splits import check_has_users

MOST_FOLDS = 100


@dataclass(repr=False)
class Folds:
    """What `cross_validate` found.

    Args:
        table: A row for each fold, model and k, with the columns of an evaluation's table.
        methods: For each fold, what it was tested on.
    """

    table: pd.DataFrame
    methods: list[str]

    def __repr__(self) -> str:
        return "\n".join([*self.methods, "", self.summary.round(4).to_string(index=False)])

    def _repr_html_(self) -> str:
        return as_html("Cross-validation", self.methods, self.summary)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The means over the folds, best first, with the spread of NDCG and the folds won."""
        best = self.table.groupby(["fold", "k"])["ndcg"].transform("max")
        groups = self.table.assign(won=self.table["ndcg"] == best).groupby(["model", "k"])
        summary = groups[list(ACCURACY)].mean()
        summary.insert(1, "ndcg_std", groups["ndcg"].std())
        summary = summary.assign(folds_won=groups["won"].sum()).reset_index()
        return summary.sort_values(["k", "ndcg"], ascending=[True, False], ignore_index=True)


@spelled_out(ReadOptions)
def cross_validate(
    data: Any,
    models: Model | str | Iterable[Model | str] | Mapping[str, Model | str] | None = None,
    folds: int = 5,
    *,
    k: int | Iterable[int] = 10,
    split: Literal["time", "random"] | None = None,
    repeat: bool = False,
    seed: int = 0,
    threads: int | None = None,
    cluster: Any = None,
    **reading: Unpack[ReadOptions],
) -> Folds:
    """Compare models as `evaluate` does, on each of several folds.

    Args:
        data: What `read` gave, or events for it to read with its options, which follow below.
        models: One or more models or names, or a dict that names each. By default `auto`.
        folds: How many.
        k: The length of the lists, or several.
        split: With "time", the later half of the events is cut into stretches, and each is tested
            after training on all before it. With "random", each user's items are dealt out to the
            folds. By default "time" where there are times.
        repeat: Permit and count items that a user has seen.
        seed: Of everything random.
        threads: How many to use. By default one for each core.
        cluster: As for `evaluate`.
    """
    data, candidates = read_on(cluster, data, reading), named(models or DEFAULT_MODEL)
    ks = list_lengths(k)
    if not 2 <= positive(folds, "folds") <= MOST_FOLDS:
        raise NextpickError(f"folds must be from 2 to {MOST_FOLDS}, not {folds}.")
    if split not in (None, "time", "random"):
        raise unknown("split into folds", str(split), ["time", "random"])
    if not all(isinstance(each, Model) for each in candidates.values()):
        raise NextpickError("Each fold trains its own models, so give untrained ones or names.")
    check_has_users(data)
    is_timed = data.histories.time is not None
    if split == "time" and not is_timed:
        raise NextpickError("Folds in time need times. Pass --column time=NAME, or --split random.")
    by_time, tables, methods = is_timed and split != "random", [], []
    splits = (
        rolling_folds(data, folds, repeat) if by_time else random_folds(data, folds, repeat, seed)
    )
    with pool.threads(threads):
        for fold, parts in enumerate(splits, 1):
            comparison = compared(parts, candidates, ks, seed)
            tables.append(comparison.table)
            tables[-1].insert(0, "fold", fold)
            methods.append(comparison.method)
    return Folds(pd.concat(tables, ignore_index=True), methods)
