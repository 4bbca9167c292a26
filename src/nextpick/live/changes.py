"""The kinds of change. Their values are typed, and a store gives each a number."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np

from nextpick.data.added import AddedEvents, on_the_clock_of
from nextpick.data.dataset import Dataset
from nextpick.data.fields import Value
from nextpick.data.fresh import ADDED, StoredEvents
from nextpick.data.results import Coded
from nextpick.support.arrays import Ints

# In the place of a field's name. An item is removed by the value False for EXISTS.
EXISTS, HIDDEN = "", "hidden"

UNDOING = " undoing "  # before the id of an event that undoes another, whose id it may reuse

Sender = Literal["full", "public", "token"]  # the kinds of key


class Event(NamedTuple):
    """One event, as it is posted and stored."""

    user_id: str
    item_id: str
    rating: float | None
    event: str | None
    time: float
    id: str | None = None
    quantity: float | None = None
    session: str | None = None
    list_id: str | None = None
    value: float | None = None
    sender: Sender | None = None  # None stands for the full key
    say: int | None = None  # a `Say`, which the store decides
    client: int | None = None  # the number of the browser client whose say it uses


class FieldChange(NamedTuple):
    """A new value for one field of an item, or for EXISTS or HIDDEN."""

    item_id: str
    field: str
    value: Value | bool
    kind: str | None
    change: int = 0


class FactChange(NamedTuple):
    """A new value for one fact about a user."""

    user_id: str
    field: str
    value: Value
    kind: str
    change: int = 0


class Merge(NamedTuple):
    """The change by which a visitor's history becomes a customer's."""

    change: int
    visitor: str
    customer: str
    dropped: Sequence[int] = ()  # the changes of events that both had sent


class Changes(NamedTuple):
    """All the changes that a store has had since a given one, up to the number `last`."""

    last: int
    restored: int | None
    events: StoredEvents
    items: list[FieldChange]
    facts: list[FactChange]
    merges: list[Merge]
    forgotten: dict[str, int]  # by digest, the number of the change
    actions: Ints | int = 0  # of the events, where a program has added them

    @classmethod
    def adding(cls, data: Dataset, table: AddedEvents) -> Self:
        """Return the changes that add those of a table's events that have users."""
        events = on_the_clock_of(data, table.events.copy_with(context=None))
        events = events.take(events.user >= 0)
        nothing = Coded(np.array([None]), np.zeros(len(events), int))
        columns = StoredEvents(
            change=np.full(len(events), ADDED),
            user_id=Coded(table.user_ids, events.user),
            item_id=Coded(table.item_ids, events.item),
            event=nothing,
            rating=events.filled("rating"),
            quantity=events.filled("weight"),
            time=events.filled("time" if data.has_times else "position"),
            session=nothing,
            say=np.zeros(len(events), np.int8),
        )
        return cls(0, None, columns, [], [], [], {}, events.filled("action"))


def change_at(seconds: float) -> int:
    """Return the number of a change at this time, which is the time in microseconds.

    Numbers follow the clock so that a store that is restored from a backup gives out none twice.
    """
    return int(seconds * 1e6)
