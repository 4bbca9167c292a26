"""Events that a program adds to a trained model, and how they join its histories."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import Catalogue
from nextpick.data.events import Events
from nextpick.data.meaning.event_types import UNKNOWN
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.data.meaning.weighing import LEFT_OUT, weighed
from nextpick.support.arrays import Texts, look_up, texts


class AddedEvents(NamedTuple):
    """The events of one table. Their users and items are places among its own ids."""

    user_ids: Texts
    item_ids: Texts
    events: Events
    unexplained: dict[str, Events]  # those of unknown types, as a Dataset keeps them
    interpretation: Interpretation  # that they were read by

    def placed_in(self, data: Dataset, events: Events) -> Events:
        """Return some of its events with the positions and the clock of a Dataset."""
        users = look_up(data.users.positions(self.user_ids), events.user, -1)
        return on_the_clock_of(
            data, on_items(events, self.item_ids, data.items).copy_with(user=users)
        )


def on_items(events: Events, ids: Texts, items: Catalogue) -> Events:
    """Return events whose items are places among `ids`, with the positions of a catalogue."""
    offers = None if items.offers is items else items.offers.positions(ids)[events.item]
    return events.copy_with(item=items.positions(ids)[events.item], offer=offers)


def on_the_clock_of(data: Dataset, events: Events) -> Events:
    """Return events without times as new as the data's newest, from which ages count too."""
    if data.has_times and (events.time is None or not data.interpretation.dated):
        ages = np.zeros(len(events)) if events.time is None else events.time
        return events.copy_with(time=data.newest + ages)
    return events


def with_ids_of(data: Dataset, tables: Sequence[AddedEvents]) -> Dataset:
    """Return the data with these tables' users and items. An item that a catalogue lacks is
    unlisted."""
    items = data.items.admitting(texts(item for each in tables for item in each.item_ids))
    users = data.users.admitting(texts(user for each in tables for user in each.user_ids))
    if len(items) > len(data.items) and items.offers.listed is None and data.has_catalogue:
        items = items.copy_with(listed=np.arange(len(items)) < len(data.items))
    return data.extended(items, users, Events.none())


def merged_with(data: Dataset, tables: Sequence[AddedEvents]) -> tuple[Dataset, Events]:
    """Return the data with these tables in its histories, and the events that were merged.

    Events that were kept for their unknown types are merged too, if those now have a meaning.
    """
    data, interpretation = with_ids_of(data, tables), data.interpretation
    waiting = defaultdict(list, {name: [each] for name, each in (data.unexplained or {}).items()})
    for table in tables:
        for name, each in table.unexplained.items():
            waiting[name].append(table.placed_in(data, each))
    ready, unexplained = [], {}
    for name, parts in waiting.items():
        kind, rows = interpretation.event_type(name), Events.joined(parts)
        if kind == UNKNOWN:
            unexplained[name] = rows
        elif kind.meaning not in LEFT_OUT:
            ready.append(
                weighed(rows, [kind], np.zeros(len(rows), int), rows.weight, interpretation)
            )
    events = Events.joined([Events.none(), *ready, *(e.placed_in(data, e.events) for e in tables)])
    data = data.extended(data.items, data.users, events)
    return data.copy_with(unexplained=unexplained or None), events
