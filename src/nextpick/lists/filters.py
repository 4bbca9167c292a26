"""What a request lets into a list: its conditions, its exclusions and its allow list."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.data.products.eligibility import Eligible, Test
from nextpick.data.rules.conditions import Condition, parse_conditions
from nextpick.data.rules.references import Scope
from nextpick.lists.resolving import note_unknown_items, offers_meant
from nextpick.request import Request, as_list
from nextpick.support.arrays import Bools, Ints, flags
from nextpick.support.errors import NextpickError, plural


@dataclass(slots=True)
class Filters:
    """A request's filters, resolved against the catalogue."""

    data: Dataset
    where: Sequence[Condition] = ()
    excluded: Sequence[int] = ()  # products
    allow: Ints | None = None  # offers
    given: Ints | None = None  # the offers to rerank, which need not be in the catalogue's table
    on_sale: bool = True  # only what is available, and has not expired
    sold_out: Bools | None = None  # offers

    @classmethod
    def of(cls, data: Dataset, request: Request) -> Self:
        """Return a request's filters. A name or a value that no item has gives a note."""
        items, filters = (
            data.items,
            cls(data, on_sale=not request.is_test, sold_out=request.sold_out),
        )
        if request.where:
            filters.where = conditions_in(data, as_list(request.where))
        if request.exclude or request.exclude_from:
            named = _offers(data, as_list(request.exclude), "exclude")
            tables = (each for each in request.exclude_from or () if each.users is None)
            rows = [items.products_of(named), *(items.positions(e.item_ids) for e in tables)]
            filters.excluded = [row for row in np.concatenate(rows).tolist() if row >= 0]
        if request.taken:
            filters.excluded = [*filters.excluded, *request.taken]
        if request.having:
            name, value = request.having
            operator = "has" if items.offers.fields[name].kind == "list" else "="
            filters.where = [*filters.where, Condition(name, operator, f'"{value}"')]
        if request.source == "newest" and (times := items.roles.get("time")):
            filters.where = [*filters.where, Condition(times[0], "<=", "now")]
        if request.allow is not None:
            filters.allow = _offers(data, as_list(request.allow), "allow")
        if request.among is not None:
            ids = dict.fromkeys(map(id_text, request.among))
            given = np.array([row for each in ids for row in items.offers_named(each)], np.int32)
            filters.given = given[~flags(map(data.is_hidden, given.tolist()))]
        return filters

    def eligible(self, scope: Scope, rules: Sequence[str]) -> Eligible:
        """Return what passes the filters, and the conditions of these rules."""
        if self.given is not None:
            return self._only(self.passing(scope, rules))
        found = self.data.eligibility.of(self._tests(scope, rules))
        if self.allow is not None:
            found = self._only(self.allow[found.offers[self.allow]])
        if self.sold_out is not None:
            found = self._only(np.flatnonzero(found.offers & ~self.sold_out))
        if self.excluded:
            found = Eligible(found.offers, found.products.copy())
            found.products[self.excluded] = False
        return found

    def passing(self, scope: Scope, rules: Sequence[str]) -> Ints:
        """Return those of the `given` offers that are on sale and meet these rules' conditions."""
        assert self.given is not None
        return self.given[self.data.eligibility.passing(self._tests(scope, rules), self.given)]

    def why_empty(self, scope: Scope, rules: Sequence[str], unseen: Bools) -> str:
        """Return a message that says why no item is left, and which filter to drop.

        `unseen` marks the products that the user's history permits.
        """

        def left(filters: Filters, rules: Sequence[str] = rules) -> int:
            return int(np.count_nonzero(filters.eligible(scope, rules).products & unseen))

        if count := left(self, ()):
            return (
                f"The rules that the model was trained with rule out {plural(count, 'item')} "
                "here, and no other is left. nextpick inspect MODEL shows them."
            )
        if count := left(replace(self, on_sale=False)):
            return (
                f"Nothing that could be listed is on sale: {plural(count, 'item')} would be, but "
                "for stock, status or expiry. nextpick inspect MODEL shows the fields that say so."
            )
        if not left(Filters(self.data)):
            return "Every item has been seen or is ruled out. Pass --repeat to permit seen items."
        fewer = {
            **{
                f"'{c}'": replace(self, where=[e for e in self.where if e != c]) for c in self.where
            },
            "the exclusions": replace(self, excluded=()),
            "the allow list": replace(self, allow=None),
        }
        freed = {name: left(each) for name, each in fewer.items()}
        if not freed[best := max(freed, key=freed.__getitem__)]:
            return "No item meets all the conditions, and dropping any one of them is not enough."
        return (
            f"No item meets all the conditions. Without {best} there would be "
            f"{plural(freed[best], 'item')}."
        )

    @property
    def narrow(self) -> bool:
        """Whether the request has any filter."""
        return bool(self.where or self.excluded) or self.allow is not None

    def _tests(self, scope: Scope, rules: Sequence[str]) -> tuple[Test, ...]:
        data, moment = self.data, time.time() if scope.at is None else scope.at
        tests = data.eligibility.on_sale(moment) if self.on_sale else ()
        if not (rules or self.where):
            return tests
        ruled = parse_conditions(rules, data.items.offers.searchable)
        return *tests, *bound(data, [*ruled, *self.where], scope)

    def _only(self, rows: Ints) -> Eligible:
        items = self.data.items
        found = Eligible(np.zeros(len(items.offers), bool), np.zeros(len(items), bool))
        found.offers[rows] = found.products[items.products_of(rows)] = True
        return found


def conditions_in(data: Dataset, texts: str | Iterable[str]) -> list[Condition]:
    """Parse conditions on the offers, and make a note of any value that no offer has."""
    fields = data.items.offers.searchable
    try:
        conditions = parse_conditions(texts, fields)
    except NextpickError as error:
        if data.has_catalogue:
            raise
        raise NextpickError(
            f"{error} For more fields, train with a catalogue: --items FILE."
        ) from None
    for each in conditions:
        each.note_strange_value(fields)
    return conditions


def bound(data: Dataset, conditions: Iterable[Condition], scope: Scope) -> tuple[Condition, ...]:
    """Return the conditions with their values in a scope. Those that vary least come first."""
    fields, found = data.items.offers.searchable, []
    for each in (each.bound(scope, fields) for each in conditions):
        if each.meant and not each.reference:
            moment = data.eligibility.moment_like(each.field, float(each.meant[0]))
            each = replace(each, meant=(moment,))
        found.append(each)
    return tuple(sorted(found, key=lambda each: (each.meant is not None, bool(each.reference))))


def _offers(data: Dataset, names: list[Any], purpose: str) -> Ints:
    found = [offers_meant(data.items, [name]) for name in names]
    missing = [id_text(name) for name, rows in zip(names, found, strict=True) if not rows]
    note_unknown_items(missing, f"nothing to {purpose}", data.items)
    return np.array([row for rows in found for row in rows], np.int32)
