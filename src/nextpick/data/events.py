"""The event log, row by row as it came."""

from typing import Self

import numpy as np

from nextpick.arrays import Array, Floats, Ints
from nextpick.data.fields import Field
from nextpick.records import Record, stored

# The optional columns, and what an event without one is taken to have.
BLANKS = {"rating": np.float32("nan"), "weight": np.float32(1), "time": np.float64("nan")}


class Events(Record):
    user: Ints = stored("rows", below="users", blanks=True)  # -1 is anonymous
    item: Ints = stored("rows", below="items")
    rating: Floats | None = stored("rows", blanks=True, default=None)  # NaN is unrated
    weight: Floats | None = stored("rows", default=None)  # 0 is seen without interest
    time: Floats | None = stored("rows", blanks=True, default=None)
    context: dict[str, Field] | None = stored(default=None)

    @classmethod
    def none(cls) -> Self:
        return cls(user=np.empty(0, np.int32), item=np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.item)

    def take(self, rows: Array) -> Self:
        """The rows at these positions, or those that are marked."""
        if rows.dtype == bool:
            rows = np.flatnonzero(rows)
        columns = {name: getattr(self, name) for name in ("user", "item", *BLANKS)}
        taken = {name: column[rows] for name, column in columns.items() if column is not None}
        context = self.context and {name: f.take(rows) for name, f in self.context.items()}
        return self.but(**taken, context=context)

    def followed_by(self, other: "Events") -> "Events":
        optional = {
            name: np.concatenate([self.filled(name), other.filled(name)])
            for name in BLANKS
            if getattr(self, name) is not None or getattr(other, name) is not None
        }
        user, item = np.append(self.user, other.user), np.append(self.item, other.item)
        return Events(user=user, item=item, context=None, **optional)

    def filled(self, name: str) -> Array:
        """An optional column, with its blank value where the log does not have it."""
        column = getattr(self, name)
        return np.full(len(self), BLANKS[name]) if column is None else column
