"""Which column of the events matches which of a table of facts."""

from collections.abc import Sequence

from nextpick.data.entities import are_guests
from nextpick.reading import headers
from nextpick.reading.columns.values import as_ids
from nextpick.reading.table import Column, Table
from nextpick.support.arrays import Ints, Texts, flags
from nextpick.support.errors import NextpickError

LEAST_MATCHED = 0.5  # of the events

# The events, and their column that a table of facts should join.
Join = tuple[Table, Column]


def rows_to_match(events: Table, column: Column) -> tuple[Texts, Ints]:
    """Return the column's ids, and the rows of each.

    No table has facts about a blank or a guest.
    """
    ids = as_ids(events, column)
    return ids, column.counts() * ((ids != "") & ~are_guests(ids))


def joined_share(events: Table, column: Column, other: Table, key: Column) -> float:
    """Return the share of the column's rows whose value is among those of `key`."""
    try:
        known, (ids, counts) = set(as_ids(other, key)), rows_to_match(events, column)
    except NextpickError:  # rounded numbers join nothing
        return 0.0
    return float(counts[flags(each in known for each in ids)].sum() / max(counts.sum(), 1))


def key_columns(table: Table, holds: str) -> list[Column]:
    """Return the columns of a table of items or users that could identify its rows."""
    if holds == "user":
        named = [*headers.in_rank_order(table.names, headers.USER_ROLES["id"]), table.names[0]]
    else:
        tiers = [*headers.ITEM_ROLES["id"], *headers.ITEM_ROLES["title"]]
        named = headers.in_rank_order(table.names, tiers)
        named += [name for name in table.names if headers.looks_like_id(name)]
        named += [name for name in table.names[:1] if not table.is_index(name)]
    return [table.column(name) for name in dict.fromkeys(named)]


def best_joining(events: Table, names: Sequence[str], facts: Table, holds: str) -> list[str]:
    """Return those of the events' columns that match the table best, if any matches it."""
    keys = key_columns(facts, holds)
    shares = {
        name: max((joined_share(events, events.column(name), facts, k) for k in keys), default=0)
        for name in names
    }
    best = max(shares.values(), default=0)
    return [name for name in names if shares[name] >= max(LEAST_MATCHED, best - 0.02)]
