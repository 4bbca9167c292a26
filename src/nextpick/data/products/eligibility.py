"""Which offers pass some tests, and so which products may be listed.

Results are remembered, and after a change only the changed offers are tested again.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Field, Numbers
from nextpick.data.products.availability import InStock, Unexpired
from nextpick.kernels.growing import grown
from nextpick.support.arrays import Bools, Ints

MOST_RESULTS, MOST_BYTES = 64, 2**27
MOST_CHANGES = 10_000  # that a result may be behind by
SPANS_OF_A_FIELD = 8


class Test(Hashable, Protocol):
    def holds(self, fields: Mapping[str, Field]) -> Bools:
        """Return a mask of the rows that pass."""


@dataclass(slots=True)
class Eligible:
    """Masks of the offers that pass, and of the products that have one. Do not change them."""

    offers: Bools
    products: Bools
    changes: int = 0  # of those that the catalogue has had, how many it reflects


class Eligibility:
    """Tests the offers of one catalogue that are listed, and neither hidden nor removed."""

    def __init__(self, items: Catalogue, offered: Bools) -> None:
        self.items, self.shown = items, Eligible(offered, items.having(offered))
        stock = InStock.of(items.roles)
        self._in_stock = (stock,) if stock.available or stock.unavailable else ()
        self._results: dict[tuple[Test, ...], Eligible] = {}
        self._changes: deque[tuple[Ints, Ints]] = deque(maxlen=MOST_CHANGES)
        self._spans: dict[str, deque[tuple[float, float, float]]] = defaultdict(deque)
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.items, self.shown.offers)  # a lock cannot be pickled

    def on_sale(self, moment: float) -> tuple[Test, ...]:
        """Return the tests that an offer must pass to be in any list at this moment."""
        if names := self.items.roles.get("expires"):
            return *self._in_stock, Unexpired(names[0], self.moment_like(names[0], moment))
        return self._in_stock

    def of(self, tests: tuple[Test, ...]) -> Eligible:
        """Return what passes all the tests. Give first those that many requests share."""
        if not tests:
            return self.shown
        with self._lock:
            found = self._results.pop(tests, None)
            behind = self.shown.changes - found.changes if found else 0
            if found is None or behind > len(self._changes):
                offers = self.of(tests[:-1]).offers & tests[-1].holds(self.items.offers.searchable)
                found = Eligible(offers, self.items.having(offers), self.shown.changes)
            elif behind:
                changes = [self._changes[-back] for back in range(1, behind + 1)]
                rows, products = map(np.concatenate, zip(*changes, strict=True))
                passing = self.shown.offers[rows] & self.passing(tests, rows)
                self._update(found, rows, passing, products)
            self._results[tests] = found
            most = max(4, min(MOST_RESULTS, MOST_BYTES // (len(found.offers) + 1)))
            while len(self._results) > most:
                del self._results[next(iter(self._results))]
            return found

    def passing(self, tests: Sequence[Test], offers: Ints) -> Bools:
        """Return a mask of those among a few offers that pass all the tests."""
        fields, passing = SomeRows(self.items.offers.searchable, offers), np.ones(len(offers), bool)
        for test in tests:
            passing &= test.holds(fields)
        return passing

    def moment_like(self, name: str, moment: float) -> float:
        """Return a moment that compares with every value of a field as this one does.

        It stays the same until the clock passes a value, so a test against it can be remembered.
        """
        with self._lock:
            spans = self._spans[name]
            for after, usual, before in spans:
                if after < moment < before:
                    return usual
            values = self._values(name)
            after = values.max(initial=-np.inf, where=values <= moment)
            if after < moment:
                spans.appendleft((after, moment, values.min(initial=np.inf, where=values > moment)))
            if len(spans) > SPANS_OF_A_FIELD:
                spans.pop()
            return moment

    def change(self, offers: Ints, are_offered: Bools, products: Ints) -> None:
        """Take note of new or changed offers, and of the products that had or have them."""
        self._changes.append((offers, products))
        self.shown.changes += 1
        self._update(self.shown, offers, are_offered, products)
        for name, spans in self._spans.items():
            values = self._values(name)[offers]
            kept = [each for each in spans if not ((each[0] < values) & (values < each[2])).any()]
            self._spans[name] = deque(kept)

    def _update(self, found: Eligible, offers: Ints, passing: Bools, products: Ints) -> None:
        if len(found.offers) < len(self.items.offers):
            found.offers = grown(found.offers, len(self.items.offers), False)
        found.offers[offers], found.changes = passing, self.shown.changes
        if self.items.offers is self.items:
            found.products = found.offers
            return
        if len(found.products) < len(self.items):
            found.products = grown(found.products, len(self.items), False)
        found.products[products] = self.items.having(found.offers, products)

    def _values(self, name: str) -> np.ndarray:
        field = self.items.offers.fields[name]
        assert isinstance(field, Numbers)
        return field.values


class SomeRows(Mapping[str, Field]):
    """A few rows of some fields. Each field is cut down when it is asked for."""

    def __init__(self, fields: Mapping[str, Field], rows: Ints) -> None:
        self._fields, self._rows = fields, rows

    def __getitem__(self, name: str) -> Field:
        return self._fields[name].take(self._rows).used()

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)
