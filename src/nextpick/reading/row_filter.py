"""`--keep`: conditions on the items, the users or the events, applied before any training."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from nextpick.data.entities import Catalogue, Entities, are_guests
from nextpick.data.rules.conditions import Condition, all_hold, parse_conditions
from nextpick.reading.columns.values import as_field, kind_of
from nextpick.reading.table import Table
from nextpick.support.errors import NextpickError

Facts = TypeVar("Facts", bound=Entities)

LEFT_OUT = "left out by --keep"


class Keep(NamedTuple):
    on_items: list[Condition]
    on_users: list[Condition]
    on_events: list[Condition]

    @classmethod
    def of(
        cls, keep: str | Iterable[str], items: Catalogue, users: Entities, columns: Sequence[str]
    ) -> "Keep":
        """Return the conditions by the table that they test.

        A name that two tables have is the events' own, unless it is the item's id or title.
        """
        naming = ("item_id", *items.roles.get("id", []), *items.roles.get("title", []))
        by_table = cls([], [], [])
        for each in parse_conditions(keep, [*users.fields, *items.offers.searchable, *columns]):
            if each.field in columns and each.field not in naming:
                by_table.on_events.append(each)
            elif each.field in items.offers.searchable:
                by_table.on_items.append(each)
            else:
                by_table.on_users.append(each)
        return by_table

    def narrow(self, events: Table) -> None:
        """Leave out the events that fail a condition on their own columns."""
        if self.on_events:
            columns = [events.column(each.field) for each in self.on_events]
            # To a condition, a guest's order still has no customer.
            columns = [c.without(are_guests(c.values)) if c.is_text else c for c in columns]
            fields = {each.name: as_field(events, each, kind_of(each)) for each in columns}
            events.drop(~all_hold(self.on_events, fields, len(events)), LEFT_OUT)


def meeting(known: Facts, conditions: list[Condition]) -> Facts:
    """Return the items or users that meet all the conditions."""
    if not conditions:
        return known
    if isinstance(known, Catalogue):
        offers = known.offers
        return known.with_offers(all_hold(conditions, offers.searchable, len(offers)))
    return known.take(np.flatnonzero(all_hold(conditions, known.fields, len(known))))


def nothing_left() -> NextpickError:
    """Return the error for conditions that no row meets."""
    return NextpickError("Nothing is left after --keep. Loosen its conditions.")
