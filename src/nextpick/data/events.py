"""The event log, row by row as it came."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from nextpick.data.fields import Field
from nextpick.kernels.pool import gathered
from nextpick.records import Record, stored, unsaved
from nextpick.support.arrays import Array, Bools, Floats, Ints

# The optional columns, and what an event without one is taken to have.
BLANKS = {
    "rating": np.float32("nan"),
    "weight": np.float32(1),
    "time": np.float64("nan"),
    "action": np.int8(0),
    "position": np.float64("nan"),
    "session": np.int64(-1),
    "first": np.float64("nan"),
    "offer": np.int32(-1),
}


class Events(Record, stored_as="events"):
    """Events as columns, with a row for each event. Users and items are given by position."""

    user: Ints = stored("rows", below="users", blanks=True)  # -1 is anonymous
    item: Ints = stored("rows", below="items")
    rating: Floats | None = stored("rows", blanks=True, default=None)  # NaN is unrated
    weight: Floats | None = stored("rows", default=None)  # 0 is merely seen, and less a dislike
    # An Action, or its negative where the row undoes one. That takes back `weight` or, with a
    # weight of 0, as much as such an undoing usually does.
    action: Ints | None = stored("rows", default=None)
    time: Floats | None = stored("rows", blanks=True, default=None)
    # The order within a user's history, where there are no times. Equal ones are one basket.
    position: Floats | None = stored("rows", blanks=True, default=None)
    session: Ints | None = stored("rows", default=None)  # a user's equal ones are one; -1 is none
    first: Floats | None = unsaved()  # the earliest moment, for a row that stands for several
    # Where `item` is a product of several offers: the first offer of the item that was named.
    offer: Ints | None = stored("rows", default=None)
    context: dict[str, Field] | None = stored(default=None)

    @classmethod
    def none(cls) -> Self:
        """Return a log without any events."""
        return cls(user=np.empty(0, np.int32), item=np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.item)

    def take(self, rows: Array) -> Self:
        """Return the rows at these positions, or the rows that a mask marks."""
        if rows.dtype == bool:
            rows = np.flatnonzero(rows)
        columns = {name: getattr(self, name) for name in ("user", "item", *BLANKS)}
        taken = {name: gathered(each, rows) for name, each in columns.items() if each is not None}
        context = self.context and {name: f.take(rows) for name, f in self.context.items()}
        return self.copy_with(**taken, context=context)

    @classmethod
    def joined(cls, logs: Sequence["Events"]) -> "Events":
        """Return the rows of several logs, one log after another, without their context."""
        present = [name for name in BLANKS if any(getattr(log, name) is not None for log in logs)]
        columns = {
            name: np.concatenate([log.filled(name) for log in logs])
            for name in ("user", "item", *present)
        }
        return cls(context=None, **columns)

    def followed_by(self, other: "Events") -> "Events":
        """Return these events and then `other`'s, placed as by `placed_after`, without context."""
        return self.joined([self, other.placed_after(self)])

    def placed_after(self, earlier: "Events") -> Self:
        """Return these events, renumbered so that they can be appended to `earlier`.

        Their sessions get numbers of their own. Where positions give `earlier` its order, they get
        later positions and lose their times.
        """
        session = 0 if earlier.session is None else int(earlier.session.max(initial=-1)) + 1
        if earlier.time is None and earlier.position is not None:
            return self.numbered_from(session, np.fmax.reduce(earlier.position, initial=-1) + 1)
        return self if earlier.session is None else self.numbered_from(session, None)

    def numbered_from(self, session: int, position: float | None) -> Self:
        """Return these events with their sessions numbered from `session` on.

        With a `position`, they have positions from that one on, in the place of their times.
        """
        events = self.copy_with()
        if self.session is not None:
            ranks = np.unique(self.session, return_inverse=True)[1]
            events.session = np.where(self.session < 0, -1, session + ranks)
        if position is not None:
            moments = np.arange(len(self)) if self.moment is None else self.moment
            ranks = np.unique(moments, return_inverse=True)[1]
            events.time, events.position = None, float(position) + ranks
        return events

    @property
    def moment(self) -> Floats | None:
        """What puts a user's events in order: their times, or else their positions."""
        return self.position if self.time is None else self.time

    def steps(self) -> Floats:
        """Return, for each event, how many distinct moments its user has before it.

        Without times or positions, every row is a moment of its own.
        """
        moments = np.arange(len(self)) if self.moment is None else np.fmax(self.moment, -np.inf)
        order = np.lexsort((moments, self.user))
        users, moments = self.user[order], moments[order]
        changes = np.append(0, moments[1:] != moments[:-1]).cumsum()[: len(self)]
        steps = np.empty(len(self))
        steps[order] = changes - changes[users.searchsorted(users)]
        return steps

    def by_offer(self) -> Self:
        """Return the events that name an item, with its offer in the place of its product."""
        offers = self.filled("offer")
        return self.copy_with(item=offers, offer=None, context=None).take(offers >= 0)

    @property
    def undoes(self) -> Bools:
        """For each event, whether it takes back an earlier one, as a refund does."""
        return self.filled("action") < 0

    def filled(self, name: str) -> Array:
        """Return an optional column, or an array of its blank value if the log does not have it."""
        column = getattr(self, name)
        return np.full(len(self), BLANKS[name]) if column is None else column
