"""What stored events and item changes mean for a Dataset."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from nextpick.arrays import Ints
from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.feedback.store import Event, ItemChange
from nextpick.reading.meaning import usual_weight_of


def as_events(data: Dataset, stored: Sequence[Event], users: Ints) -> Events:
    """By the Dataset's rules. An item that it does not have is -1."""
    rules = data.rules
    known = rules.event_weights or {}

    def weight(kind: str | None) -> float:
        if kind is None:
            return rules.usual_weight
        usual = usual_weight_of(kind) * (1 if known else rules.usual_weight)
        return known.get(kind.casefold(), usual)

    ratings = [np.nan if each.rating in (None, rules.unrated) else each.rating for each in stored]
    times = np.array([each.time if rules.dated else data.newest for each in stored], np.float64)
    return Events(
        user=users,
        item=data.items.positions(each.item_id for each in stored),
        rating=np.array(ratings, np.float32) if rules.scale else None,
        weight=np.array([weight(each.event) for each in stored], np.float32),
        time=times if data.has_times else None,
    )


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
