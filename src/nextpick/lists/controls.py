"""What a caller may ask of a list, whatever the model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self, TypedDict

import numpy as np

from nextpick.arrays import Bools
from nextpick.data.conditions import Condition, parse_conditions
from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.data.fields import Labels
from nextpick.data.series import Series
from nextpick.errors import NextpickError, listing, note, plural, unknown
from nextpick.kernels.sparse import Sparse


class ListOptions(TypedDict, total=False):
    where: str | Iterable[str]  # conditions that every item must meet
    exclude: Any  # ids or titles to leave out
    allow: Any  # the only ids or titles that may appear
    repeat: bool  # permit items that the user has seen
    sequels: bool  # do not hold back the sequels of a series that the user has not started
    diversity: float  # from 0 to 1
    max_per: Mapping[str, int]  # the most items with one value of a field


@dataclass(frozen=True)
class Controls:
    k: int
    allowed: Bools
    filters: Mapping[str, Bools] = field(default_factory=dict)  # what `allowed` is made of, by name
    repeat: bool = False
    sequels: bool = False
    diversity: float = 0.0
    caps: tuple[tuple[Sparse, int], ...] = ()  # each item's values of a field, and their limit

    @classmethod
    def of(cls, data: Dataset, series: Series, k: int, options: ListOptions) -> Self:
        for name in options:
            if name not in ListOptions.__annotations__:
                raise unknown("option", name, ListOptions.__annotations__)
        items, diversity = data.items, options.get("diversity", 0.0)
        if not 0 <= diversity <= 1:
            raise NextpickError(f"diversity must be from 0 to 1, not {diversity}.")
        filters = {}
        if options.get("where"):
            conditions = _conditions(data, options["where"])
            filters = {f"'{each}'": each.holds(items.searchable) for each in conditions}
        if excluded := as_list(options.get("exclude")):
            filters["the exclusions"] = ~_marked(data, excluded, "exclude")
        if options.get("allow") is not None:
            filters["the allow list"] = _marked(data, as_list(options["allow"]), "allow")
        allowed = np.ones(len(items), bool)
        for kept in filters.values():
            allowed &= kept
        caps = tuple(
            (_groups(data, series, name), positive(most, f"The most per {name}"))
            for name, most in (options.get("max_per") or {}).items()
        )
        repeat, sequels = options.get("repeat", False), options.get("sequels", False)
        k = min(positive(k, "k"), len(items))
        return cls(k, allowed, filters, repeat, sequels, diversity, caps)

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

        gains = {name: left_without(name) for name in self.filters}
        best = max(gains, key=gains.__getitem__, default=None)
        if best is None or not gains[best]:
            return "No item meets all the conditions, and dropping any one of them is not enough."
        return (
            f"No item meets all the conditions. Without {best} there would be "
            f"{plural(gains[best], 'item')}."
        )


def positive(count: object, what: str) -> int:
    if not isinstance(count, Integral) or int(count) < 1:
        raise NextpickError(f"{what} must be a whole number, 1 or more, not {count!r}.")
    return int(count)


def as_list(values: Any) -> list[Any]:
    """One id or title, or any collection of them."""
    if values is None:
        return []
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if is_many else [values]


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
    if missing:
        nearest = data.items.search(missing[0], 1)
        hint = f" Did you mean {data.items.titles[nearest[0]]!r}?" if nearest else ""
        note(
            f"Not in the catalogue, so nothing to {purpose}: "
            f"{listing(map(repr, missing), 5)}.{hint}"
        )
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
