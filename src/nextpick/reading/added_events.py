"""More events for a Dataset that exists, read by the plan that it was read by."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nextpick.data.added import AddedEvents, on_items, with_ids_of
from nextpick.data.dataset import Dataset
from nextpick.data.entities import Catalogue, Entities
from nextpick.data.events import Events
from nextpick.data.fields import Field
from nextpick.reading.columns.automatic import AUTOPLAYED, CRAWLED
from nextpick.reading.columns.event_roles import event_roles
from nextpick.reading.columns.event_values import EventValues
from nextpick.reading.columns.roles import Chosen
from nextpick.reading.columns.values import as_field, ids_by_row
from nextpick.reading.dataset import events_of, positions
from nextpick.reading.formats.sources import Source
from nextpick.reading.plan import ReadPlan, apply
from nextpick.reading.shapes.lists import WITHOUT_ITEM
from nextpick.reading.table import Spelling, Table
from nextpick.reading.typed_values import check_ratings
from nextpick.support.arrays import Texts, texts
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError, listing, note, plural


def table_like_events(
    source: Source, columns: Chosen | None, data: Dataset
) -> tuple[Table, ReadPlan]:
    """Return a table of events and the Dataset's plan, with roles for any other headers."""
    plan = ReadPlan.of(data)
    table = plan.open(
        source, columns, Spelling(data.interpretation.dates, data.interpretation.decimal)
    )
    return table, replace(plan, roles=event_roles(table, columns, plan.roles))


def read_added(data: Dataset, source: Source, columns: Chosen | None = None) -> AddedEvents:
    """Return a table's events with their own users and items, at a cost that follows the table."""
    table, plan = table_like_events(source, columns, data)
    values, interpretation = apply(plan, table), data.interpretation
    for fate in CRAWLED, AUTOPLAYED, WITHOUT_ITEM:
        if count := table.fates[fate]:
            note(f"{table.source}: left out {plural(count, 'row')} {fate}.")
    if values.rating_role and interpretation.scale is None:
        scale = values.rating_rules(interpretation, "auto", "auto", None).scale
        interpretation = interpretation.copy_with(scale=scale)
    users = Entities(ids=_distinct_ids(values, "user"), fields={})
    items = Catalogue(ids=_distinct_ids(values, "item"), fields={}, roles=data.items.roles)
    unexplained = _unexplained(data, values, users, items)
    events = events_of(values, interpretation, items, users)
    context = data.log.context if data.log else None
    events.context = read_context(table, context) if context else None
    check_ratings(interpretation, np.unique(events.filled("rating")))
    if events.weight is None and interpretation.usual_quantity != 1:
        events.weight = np.full(len(events), interpretation.usual_quantity, np.float32)
    table.note_rejections()
    return AddedEvents(users.ids, items.ids, events, unexplained, interpretation)


def read_test_events(data: Dataset, source: Source) -> tuple[Dataset, Events]:
    """Return the Dataset with these events' items and users, and the events in its numbering."""
    added = read_added(data, source)
    grown = with_ids_of(data, [added]).copy_with(interpretation=added.interpretation)
    return grown, added.placed_in(grown, added.events)


def read_histories(
    data: Dataset, source: Source, columns: Chosen | None = None
) -> tuple[Dataset, Texts, Events]:
    """Return the Dataset with the rules that read them, the users' ids, and the events.

    The ids are in the order in which they first come, even for someone whose rows are all no
    events. The events are those on known items, and their users are places among those ids.
    """
    added = read_added(data, source, columns)
    if not len(added.user_ids):
        raise NextpickError("The table of histories has no user column. Pass --column user=NAME.")
    own_items = added.events.item
    events = on_items(added.events.copy_with(context=None), added.item_ids, data.items)
    if nameless := int(np.count_nonzero(events.user < 0)):
        note(f"Without a user, so left out of the histories: {plural(nameless, 'row')}.")
    if (strange := events.item < 0).any():
        shown = listing(map(repr, added.item_ids[pd.unique(own_items[strange])]), 5)
        note(
            "Not in the catalogue, so left out of the histories: "
            f"{plural(int(strange.sum()), 'row')}, of {shown}."
        )
    as_read = data.copy_with(interpretation=added.interpretation)
    return as_read, added.user_ids, events.take(~strange & (events.user >= 0))


def read_context(table: Table, known: Mapping[str, Field]) -> dict[str, Field]:
    """Return the same context fields from another table, which must have them all."""
    return {name: as_field(table, table.column(name), field.kind) for name, field in known.items()}


def _distinct_ids(values: EventValues, role: str) -> Texts:
    ids = ids_by_row(values.table, values.roles[role][0]).tolist() if role in values.roles else ()
    return texts(dict.fromkeys(filter(None, ids)))


def _unexplained(
    data: Dataset, values: EventValues, users: Entities, items: Entities
) -> dict[str, Events]:
    """Return the events of unknown types, by type, with their quantities for weights."""
    names, codes = values.event_types(data.interpretation)
    if not (strange := values.rows_that_mean("unknown", data.interpretation)).any():
        return {}
    table, roles, quantities = values.table, values.roles, values.quantities()
    rows = Events(
        user=positions(table, roles, "user", users),
        item=positions(table, roles, "item", items),
        weight=None if quantities is None else np.nan_to_num(quantities, nan=1),
        time=values.times(),
    )
    found = {names[code]: rows.take(codes == code) for code in np.unique(codes[strange]).tolist()}
    note(
        f"Not counted until their types get a meaning: {plural(int(strange.sum()), 'event')} of "
        f"{listing(map(repr, found))}. Give one with event_weights=, or --event-weight."
    )
    return found
