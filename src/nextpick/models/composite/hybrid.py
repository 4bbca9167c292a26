"""A weighted mean of other models.

    score(u, i) = sum of weight * scaled score / sum of weight, over the parts with an opinion

So an item with no events competes through its content.
"""

import dataclasses
from functools import reduce
from typing import Any

import numpy as np

from nextpick.data.queries import Queries
from nextpick.kernels.select import top_k
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Composite, Model, similarities
from nextpick.models.content.model import Content
from nextpick.models.neighbours.item_knn import ItemKNN
from nextpick.models.settings import fraction, setting
from nextpick.models.wording import Reason
from nextpick.support.arrays import Bools, Floats, Ints, reciprocal
from nextpick.support.errors import NextpickError

LEADERS = 10  # each part's scores are scaled so that this many of its best average 1
NAMED_SHARE = 0.1  # of a score, for a part to be named in its reason


class Hybrid(Composite, stored_as="hybrid"):
    parts: list[Model] = dataclasses.field(default_factory=lambda: [ItemKNN(), Content()])
    weights: list[float] | None = setting(
        None, "The parts' weights. By default 0.7 and 0.3, or equal."
    )
    caution: float = fraction(
        0.15, "How much a part with no opinion of an item counts against it, from 0 to 1."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is None:
            usual = [part.name for part in self.parts] == ["item-knn", "content"]
            self.weights = [0.7, 0.3] if usual else [1.0] * len(self.parts)
        if len(self.weights) != len(self.parts) or min(self.weights, default=0) <= 0:
            raise NextpickError("A hybrid needs one weight above 0 for each of its parts.")

    @property
    def reads_text(self) -> bool:  # type: ignore[override]
        """Whether any of its parts answers a query's text."""
        return any(part.reads_text for part in self.parts)

    @property
    def reads_preferences(self) -> bool:  # type: ignore[override]
        """Whether any of its parts reads preferences."""
        return any(part.reads_preferences for part in self.parts)

    def score(self, queries: Queries) -> Floats:
        return self._shares_for(queries).sum(axis=0)

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        if not any(part.personal for part in self.parts):
            return super().similar_items(item)
        scores = [  # a chart has no opinion of what is similar
            similarities(part, item)[None] * (1 if part.personal else np.nan) for part in self.parts
        ]
        alone = Sparse.from_rows([[item]], len(self.data.items))
        return self._shares(scores, alone).sum(axis=0)[0]

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        shares = np.nan_to_num(self._shares_for(query)[:, 0, items]).clip(0)
        shares *= reciprocal(shares.sum(axis=0))
        said: list[list[Reason]] = [[] for _ in items]
        for part, share in zip(self.parts, shares, strict=True):
            backed = np.flatnonzero(share >= NAMED_SHARE)
            (reasons,) = part.bound_to(query).reasons(items[None, backed])
            for at, reason in zip(backed, reasons, strict=True):
                said[at].append(Reason("part", reason=reason, model=part.name, share=share[at]))
        return list(map(_joined, said))

    def as_config(self) -> dict[str, Any]:
        config: dict[str, Any] = {"model": self.name, "caution": self.caution}
        for n, (part, weight) in enumerate(zip(self.parts, self.weights or [], strict=True), 1):
            config[f"part{n}"] = part.as_config() | {"weight": weight}
        return config

    def _shares_for(self, queries: Queries) -> Floats:
        return self._shares([part.all_scores(queries) for part in self.parts], queries.taste)

    def _shares(self, scores: list[Floats], seen: Sparse) -> Floats:
        """Return what each part adds to each score, (parts, queries, items)."""
        unseen = np.ones(scores[0].shape, bool)
        unseen[seen.rows, seen.columns] = False
        shares = np.stack(
            [_scaled(s, part.signed, unseen) for s, part in zip(scores, self.parts, strict=True)]
        )
        weights = np.array(self.weights, np.float32)[:, None, None]
        silent = np.isnan(shares)
        # A part that has nothing to say to the whole query counts against no item.
        doubt = np.float32(self.caution) * ~silent.all(axis=2, keepdims=True)
        total = (weights * np.where(silent, doubt, np.float32(1))).sum(axis=0)
        total[silent.all(axis=0)] = np.nan
        shares[silent] = 0
        return shares * weights / total


def _joined(parts: list[Reason]) -> Reason:
    """Return the parts' reasons as one, with the largest share first."""
    ranked = sorted(parts, key=lambda reason: -reason.facts["share"]) or [Reason("no part")]
    return reduce(lambda a, b: Reason("both", first=a, second=b), ranked)


def _scaled(scores: Floats, signed: bool, unseen: Bools) -> Floats:
    """Return the scores scaled so that each query's best unseen items average 1.

    Scores that are not signed are first shifted, so that the lowest is just above 0.
    """
    if not signed:
        scores = scores - np.fmin.reduce(scores, axis=1, keepdims=True) + np.float32(1e-6)
    _, best = top_k(scores, unseen, min(LEADERS, scores.shape[1]), above=0)
    level = np.nansum(best, axis=1) * reciprocal((best > 0).sum(axis=1))
    # With nothing to say for any item, a part may still speak against some.
    level = np.where(level > 0, level, -np.fmin.reduce(scores, axis=1, initial=0))
    return scores / np.where(level > 0, level, np.nan).astype(np.float32)[:, None]
