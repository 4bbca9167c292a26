"""What stored events and item changes mean for a Dataset."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from nextpick.arrays import Ints, flags, look_up
from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.data.weighing import LEFT_OUT, weighed
from nextpick.feedback.store import Event, ItemChange


def as_events(data: Dataset, stored: Sequence[Event], users: Ints) -> Events:
    """By the Dataset's rules. A row that is no event, or whose item is unknown, has item -1."""
    rules = data.rules
    ratings = np.array(
        [None if e.rating == rules.unrated else e.rating for e in stored], np.float32
    )
    times = np.array([each.time if rules.dated else data.newest for each in stored], np.float64)
    events = Events(
        user=users,
        item=data.items.positions(each.item_id for each in stored),
        rating=ratings if rules.scale else None,
        time=times if data.has_times else None,
    )
    names = {name: place for place, name in enumerate({e.event for e in stored if e.event})}
    codes = np.array([names.get(each.event or "", -1) for each in stored], np.int32)
    codes[~np.isnan(events.filled("rating"))] = -1
    types = list(map(rules.event_type, names))
    left_out = look_up(flags(each.meaning in LEFT_OUT for each in types), codes, False)
    events.item[left_out | (ratings == rules.filler)] = -1
    return weighed(events, types, codes, None, rules)


def item_tables(data: Dataset, changes: Iterable[ItemChange]) -> list[list[dict[str, Any]]]:
    """One table for each set of fields, since a blank cell would erase a field left unmentioned."""
    rows = [
        {"item_id": each.item_id} | each.fields
        for each in changes
        if each.fields or each.item_id not in data.items.position
    ]
    return [list(table) for _, table in groupby(sorted(rows, key=sorted), sorted)]


def hidden_after(hidden: Iterable[str], changes: Sequence[ItemChange]) -> list[str]:
    states = dict.fromkeys(hidden, True) | {each.item_id: bool(each.hidden) for each in changes}
    return sorted(item for item, is_hidden in states.items() if is_hidden)
