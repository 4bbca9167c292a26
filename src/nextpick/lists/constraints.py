"""What a request allows in a list, whatever the model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.data.fields import Labels
from nextpick.data.rules.conditions import Condition
from nextpick.data.rules.preferences import Preference
from nextpick.data.rules.references import Scope
from nextpick.data.titles.series import Series
from nextpick.kernels.sparse import Sparse
from nextpick.lists.filters import Filters, bound, conditions_in
from nextpick.lists.resolving import note_unknown_items, offers_meant
from nextpick.request import Request, as_list, positive
from nextpick.support.arrays import Bools, Floats, Ints
from nextpick.support.errors import NextpickError, collected_notes, unknown

LARGEST_BOOST = 1000

_BOOST = re.compile(r"(.*\S)\s*\*\s*(\d*\.?\d+)", re.S)


class Cap(NamedTuple):
    """The most rows of a list that may have one value of a field."""

    values: Sparse  # of each offer, or of each product for the series
    most: int
    by_offer: bool


@dataclass(slots=True)
class Constraints:
    """A request's options for a list, resolved against the catalogue.

    `of` does what holds for everyone, and `within` completes that for one group of queries.
    """

    k: int
    allowed: Bools  # products
    offers: Bools
    filters: Filters  # what those two are made of
    sequels: bool = False
    diversity: float = 0.0
    caps: tuple[Cap, ...] = ()
    boosting: Sequence[tuple[list[Condition], float]] = ()
    pins: tuple[tuple[int, int], ...] = ()  # a rank and its product, from the first rank on
    pinned_offers: Sequence[int] = ()
    explore: float = 0.0
    offset: int = 0  # of the k places, those that belong to earlier pages
    paged: tuple[int, ...] = ()  # the products that those have shown, as far as known
    paged_offers: tuple[int, ...] = ()
    boosts: Floats | None = None  # a factor for each product
    favoured: Floats | None = None  # for each offer, how far boosts and preferences speak for it

    @classmethod
    def of(cls, data: Dataset, series: Series, request: Request) -> Self:
        """Resolve the request's conditions, limits, boosts and pins, and return its constraints."""
        items, shown = data.items, data.eligibility.shown
        caps = tuple(
            _cap(data, series, name, positive(most, f"The most per {name}"))
            for name, most in (request.max_per or {}).items()
        )
        return cls(
            min(request.offset + request.k, len(items)),
            shown.products,
            shown.offers,
            Filters.of(data, request),
            request.sequels,
            request.diversity,
            caps,
            [_boost(data, text) for text in as_list(request.boost or None)],
            _pins(data, request.pin),
            offers_meant(items, request.pin) if request.pin else (),
            request.explore if request.source in (None, "personal") else 0,
            request.offset,
            tuple(items.position.get(each, -1) for each in request.paged),
            tuple(items.offers.position.get(each, -1) for each in request.paged),
        )

    def within(self, scope: Scope, rules: Sequence[str], preferences: Sequence[str]) -> Self:
        """Return the constraints in a scope, under the conditions of these hard rules."""
        data = self.filters.data
        found = self.filters.eligible(scope, rules)
        if found is data.eligibility.shown and not (self.boosting or preferences):
            return self
        boosts = favoured = None
        if self.boosting:
            favoured = np.ones(len(found.offers), np.float32)
            for conditions, factor in self.boosting:
                met = data.eligibility.of(bound(data, conditions, scope)).offers
                favoured[met] = (favoured[met] * factor).clip(1 / LARGEST_BOOST, LARGEST_BOOST)
            boosts = np.where(found.products, data.items.highest(favoured * found.offers), 1)
        for text in preferences if data.items.offers is not data.items else ():
            with collected_notes():  # which whoever ranks by it makes too
                wish = Preference.of(text, data.items, scope)
            favoured = (1 if favoured is None else favoured) + wish.weight * wish.offer_fit
        return replace(
            self,
            k=self.k if self.filters.given is None else max(int(found.products.sum()), 1),
            allowed=found.products,
            offers=found.offers,
            boosts=boosts,
            favoured=favoured,
            sequels=self.sequels or self.filters.given is not None,
        )

    def favour(self, offers: Ints) -> Floats:
        """Return how far the request speaks for each of these offers against its siblings."""
        favour = np.zeros(len(offers)) if self.favoured is None else self.favoured[offers]
        return (
            np.where(np.isin(offers, self.pinned_offers), np.inf, favour) if self.pins else favour
        )

    def without_pinned(self) -> Self:
        """Return the constraints with the pinned items taken out of `allowed` and `paged`."""
        if not self.pins:
            return self
        allowed = self.allowed.copy()
        allowed[[item for _, item in self.pins]] = False
        kept = [item not in dict(self.pins).values() for item in self.paged]
        paged, offers = (tuple(compress(each, kept)) for each in (self.paged, self.paged_offers))
        return replace(self, allowed=allowed, paged=paged, paged_offers=offers)

    @property
    def reorders(self) -> bool:
        """Whether diversity or a limit for a field chooses the list from a longer one."""
        return bool(self.diversity or self.caps)


def _boost(data: Dataset, text: object) -> tuple[list[Condition], float]:
    parts = _BOOST.fullmatch(str(text).strip())
    if parts is None or not 1 / LARGEST_BOOST <= float(parts[2]) <= LARGEST_BOOST:
        raise NextpickError(
            f"Cannot read the boost {text!r}. Write a condition and a factor from "
            f"{1 / LARGEST_BOOST} to {LARGEST_BOOST}, like 'price > 20 * 2'."
        )
    return conditions_in(data, parts[1]), float(parts[2])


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


def _cap(data: Dataset, series: Series, name: str, most: int) -> Cap:
    fields = {key.casefold(): each for key, each in data.items.offers.fields.items()}
    chosen = fields.get(name.casefold())
    if chosen is None:
        if name.casefold() != "series":
            raise unknown("field", name, [*data.items.offers.fields, "series"])
        first = series.first
        return Cap(Sparse.of(np.ones(len(first), int), first, None, len(first)), most, False)
    if isinstance(chosen, Labels):
        return Cap(chosen.members, most, True)
    values, codes = np.unique(chosen.values[chosen.known], return_inverse=True)
    return Cap(Sparse.of(chosen.known, codes, None, len(values)), most, True)
