"""What a request allows in a list, whatever the model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from nextpick.data.conditions import Condition, parse_conditions
from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.data.fields import Labels
from nextpick.data.series import Series
from nextpick.kernels.sparse import Sparse
from nextpick.lists.resolving import note_unknown_items
from nextpick.request import Request, as_list, positive
from nextpick.support.arrays import Bools
from nextpick.support.errors import NextpickError, plural, unknown


@dataclass(frozen=True)
class Constraints:
    k: int
    allowed: Bools
    filters: Mapping[str, Bools] = field(default_factory=dict)  # what `allowed` is made of, by name
    sequels: bool = False
    diversity: float = 0.0
    caps: tuple[tuple[Sparse, int], ...] = ()  # each item's values of a field, and their limit

    @classmethod
    def of(cls, data: Dataset, series: Series, request: Request) -> Self:
        filters = {}
        if where := as_list(request.where or None):
            filters = {f"'{each}'": data.items.meeting(each) for each in _conditions(data, where)}
        if excluded := as_list(request.exclude):
            filters["the exclusions"] = ~_marked(data, excluded, "exclude")
        if request.allow is not None:
            filters["the allow list"] = _marked(data, as_list(request.allow), "allow")
        allowed = data.shown
        for kept in filters.values():
            allowed = allowed & kept
        caps = tuple(
            (_groups(data, series, name), positive(most, f"The most per {name}"))
            for name, most in (request.max_per or {}).items()
        )
        k = min(request.k, len(data.items))
        return cls(k, allowed, filters, request.sequels, request.diversity, caps)

    @property
    def reorders(self) -> bool:
        return bool(self.diversity or self.caps)

    def advice(self, unseen: Bools) -> str:
        """Why no item is left, and which filter to drop."""
        if not unseen.any():
            return "Every item has been seen or is ruled out. Pass --repeat to permit seen items."

        def left_without(dropped: str) -> int:
            others = (kept for name, kept in self.filters.items() if name != dropped)
            return int(np.logical_and.reduce([unseen, *others]).sum())

        freed = {name: left_without(name) for name in self.filters}
        best = max(freed, key=freed.__getitem__, default=None)
        if best is None or not freed[best]:
            return "No item meets all the conditions, and dropping any one of them is not enough."
        return (
            f"No item meets all the conditions. Without {best} there would be "
            f"{plural(freed[best], 'item')}."
        )


def _conditions(data: Dataset, where: str | Iterable[str]) -> list[Condition]:
    try:
        return parse_conditions(where, data.items.searchable)
    except NextpickError as error:
        if any(each.holds == "items" for each in data.accounts):
            raise
        raise NextpickError(
            f"{error} For more fields, train with a catalogue: --items FILE."
        ) from None


def _marked(data: Dataset, wanted: list[Any], purpose: str) -> Bools:
    marked, missing = np.zeros(len(data.items), bool), []
    for item in wanted:
        found = data.items.matches(item)
        marked[found] = True
        if not found:
            missing.append(id_text(item))
    note_unknown_items(missing, f"nothing to {purpose}", data.items)
    return marked


def _groups(data: Dataset, series: Series, name: str) -> Sparse:
    fields = {key.casefold(): each for key, each in data.items.fields.items()}
    chosen = fields.get(name.casefold())
    if chosen is None:
        if name.casefold() != "series":
            raise unknown("field", name, [*data.items.fields, "series"])
        return Sparse.of(np.ones(len(series.first), int), series.first, None, len(series.first))
    if isinstance(chosen, Labels):
        return chosen.members
    known = ~np.isnan(chosen.values)
    values, codes = np.unique(chosen.values[known], return_inverse=True)
    return Sparse.of(known, codes, None, len(values))
