"""What a request allows in a list, whatever the model."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.data.fields import Labels
from nextpick.data.rules.conditions import Condition, parse_conditions
from nextpick.data.titles.series import Series
from nextpick.kernels.sparse import Sparse
from nextpick.lists.resolving import note_unknown_items
from nextpick.request import Request, as_list, positive
from nextpick.support.arrays import Bools, Floats, Ints
from nextpick.support.errors import NextpickError, plural, unknown

LARGEST_BOOST = 1000

_BOOST = re.compile(r"(.*\S)\s*\*\s*(\d*\.?\d+)", re.S)


@dataclass(slots=True)
class Constraints:
    """A request's options for a list, resolved against the catalogue."""

    k: int
    allowed: Bools
    filters: Mapping[str, Bools] = field(default_factory=dict)  # what `allowed` is made of, by name
    sequels: bool = False
    diversity: float = 0.0
    caps: tuple[tuple[Sparse, int], ...] = ()  # each item's values of a field, and their limit
    boosts: Floats | None = None  # a factor for each item
    pins: tuple[tuple[int, int], ...] = ()  # a rank and its item, from the first rank on
    explore: float = 0.0
    offset: int = 0  # of the k places, those that belong to earlier pages
    paged: tuple[int, ...] = ()  # the items that those have shown, as far as known

    @classmethod
    def of(cls, data: Dataset, series: Series, request: Request) -> Self:
        """Resolve the request's conditions, limits, boosts and pins, and return its constraints."""
        filters = {}
        if where := as_list(request.where or None):
            filters = {f"'{each}'": data.items.meeting(each) for each in _conditions(data, where)}
        if excluded := as_list(request.exclude):
            filters["the exclusions"] = ~_marked(data, excluded, "exclude")
        for table in (each for each in request.exclude_from or () if each.users is None):
            rows, kept = data.items.positions(table.item_ids), np.ones(len(data.items), bool)
            kept[rows[rows >= 0]] = False
            filters["the exclusions"] = filters.get("the exclusions", kept) & kept
        if request.allow is not None:
            filters["the allow list"] = _marked(data, as_list(request.allow), "allow")
        allowed = data.shown
        for kept in filters.values():
            allowed = allowed & kept
        caps = tuple(
            (_groups(data, series, name), positive(most, f"The most per {name}"))
            for name, most in (request.max_per or {}).items()
        )
        k = min(request.offset + request.k, len(data.items))
        paged = tuple(data.items.position.get(each, -1) for each in request.paged)
        boosts, pins = _boosts(data, request.boost), _pins(data, request.pin)
        sequels, diversity, explore = request.sequels, request.diversity, request.explore
        return cls(
            k,
            allowed,
            filters,
            sequels,
            diversity,
            caps,
            boosts,
            pins,
            explore,
            request.offset,
            paged,
        )

    def among(self, items: Ints) -> Self:
        """Return the constraints for reranking: only these items, and room for all of them."""
        allowed = np.zeros(len(self.allowed), bool)
        allowed[items] = True
        return replace(self, k=max(len(items), 1), allowed=allowed, sequels=True)

    def without_pinned(self) -> Self:
        """Return the constraints with the pinned items taken out of `allowed` and `paged`."""
        if not self.pins:
            return self
        allowed = self.allowed.copy()
        allowed[[item for _, item in self.pins]] = False
        paged = tuple(item for item in self.paged if item not in dict(self.pins).values())
        return replace(self, allowed=allowed, paged=paged)

    @property
    def reorders(self) -> bool:
        """Whether diversity or a limit for a field chooses the list from a longer one."""
        return bool(self.diversity or self.caps)

    def advice(self, unseen: Bools) -> str:
        """Return a message that says why no item is left, and which filter to drop.

        `unseen` marks the items that would be permitted without any filter.
        """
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
        if data.has_catalogue:
            raise
        raise NextpickError(
            f"{error} For more fields, train with a catalogue: --items FILE."
        ) from None


def _boosts(data: Dataset, boosts: Any) -> Floats | None:
    factors = None
    for text in as_list(boosts or None):
        parts = _BOOST.fullmatch(str(text).strip())
        if parts is None or not 1 / LARGEST_BOOST <= float(parts[2]) <= LARGEST_BOOST:
            raise NextpickError(
                f"Cannot read the boost {text!r}. Write a condition and a factor from "
                f"{1 / LARGEST_BOOST} to {LARGEST_BOOST}, like 'price > 20 * 2'."
            )
        met = data.items.meeting_all(_conditions(data, parts[1]))
        factors = np.ones(len(data.items), np.float32) if factors is None else factors
        factors[met] = (factors[met] * float(parts[2])).clip(1 / LARGEST_BOOST, LARGEST_BOOST)
    return factors


def _pins(data: Dataset, pins: Mapping[Any, int] | None) -> tuple[tuple[int, int], ...]:
    """Return each pin's rank and item, by rank.

    An item that the catalogue no longer has gets only a note, so that it does not fail every list
    of a page.
    """
    if not pins:
        return ()
    if not isinstance(pins, Mapping):
        raise NextpickError("pin takes a rank for each item, such as {'12': 1}.")
    ranks = [positive(rank, f"The rank of the pin {name}") for name, rank in pins.items()]
    known = {name: data.items.find(name) for name in pins if data.items.matches(name)}
    if len(set(ranks)) < len(ranks) or len(set(known.values())) < len(known):
        raise NextpickError("Two pins have the same rank or the same item. Give each its own.")
    note_unknown_items([id_text(n) for n in pins if n not in known], "not pinned", data.items)
    return tuple(sorted((min(int(pins[name]), 2**30), item) for name, item in known.items()))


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
