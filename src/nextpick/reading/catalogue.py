"""The catalogue of a Dataset: from its own table or from the events, and grouped into products."""

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.report.account import Account
from nextpick.reading.accounting import with_matched_share
from nextpick.reading.columns import facts
from nextpick.reading.columns.event_values import EventValues
from nextpick.reading.columns.roles import Chosen, Roles, chosen_names
from nextpick.reading.products.grouping import grouped, grouping_beside, grouping_in
from nextpick.reading.products.stock import (
    checked_expiry,
    ruled_out_in_words,
    with_stock_roles,
)
from nextpick.reading.table import Table
from nextpick.support.arrays import Floats


def read_catalogue(
    table: Table, chosen: Chosen | None, earlier: Roles, events: EventValues | None, allow_few: bool
) -> tuple[Catalogue, Account]:
    """Return a table as a catalogue, and its account. `earlier` are the roles already known."""
    chosen, beside = dict(chosen or {}), _chosen_product(chosen)
    if events and beside and events.table.has_column(beside) and not table.has_column(beside):
        del chosen["product"]
    else:
        beside = None
    join = (events.table, events.column("item")) if events else None
    items, roles, expiry = facts.read_rows(table, chosen, earlier, join)
    if expiry and "expires" not in roles:
        last_events = _last_events(events, items) if events else None
        roles["expires"] = checked_expiry(table, expiry[0], items.fields[expiry[0]], last_events)
    roles = with_stock_roles(table, items.fields, roles)
    items = items.copy_with(roles=facts.in_order(roles), listed=np.ones(len(items), bool))
    grouping = None if beside else grouping_in(table, items, roles, may_ask=not earlier)
    if events and not grouping and "product" not in roles:
        grouping = grouping_beside(events.table, events.roles, items, beside)
    table.reasons.pop("product", None)  # which the line on products tells
    catalogue = grouped(items, grouping, table.notes)
    table.notes += ruled_out_in_words(catalogue, table.source)
    account = facts.account_of(table, "items", facts.in_order(catalogue.roles), items.fields)
    times = events.times() if events else None
    return catalogue, with_matched_share(account, catalogue, join, allow_few, times)


def catalogue_of_events(events: EventValues, chosen: Chosen | None) -> Catalogue:
    """Return a catalogue of the events' items, with any titles and products beside them."""
    table, product = events.table, _chosen_product(chosen)
    items = facts.catalogue_from_events(table, events.roles, events.ids("item"))
    if "product" in (chosen or {}) and product is None:
        return items
    if "" in items.position or len(items.position) < len(items):  # blanks, or two spellings of one
        items = items.take(np.array([row for each, row in items.position.items() if each]))
    return grouped(items, grouping_beside(table, events.roles, items, product), table.notes)


def _chosen_product(chosen: Chosen | None) -> str | None:
    names = chosen_names({"product": (chosen or {}).get("product")})
    return next((name for name in names if name.lower() != "none"), None)


def _last_events(events: EventValues, items: Catalogue) -> Floats | None:
    """Return the time of each row's newest event, or NaN."""
    if (times := events.times()) is None:
        return None
    last = np.full(len(items) + 1, np.nan)
    rows = np.append(items.positions(events.ids("item").tolist()), -1)
    np.fmax.at(last, rows[events.column("item").codes], times)
    return last[:-1]
