"""Rows of likes in order of time, which can be changed in place and read as of any moment.

A timeline's order follows from its likes alone, and not from the order in which they came.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from nextpick.kernels.growing import grown
from nextpick.kernels.jit import helper, kernel
from nextpick.support.arrays import Array, Bools, Ints

LIKE = np.dtype([("time", "f8"), ("user", "i4"), ("item", "i4")])


class Timelines(NamedTuple):
    """A timeline for each of some rows, such as items."""

    bounds: Ints  # (rows, 3): where each starts in `likes`, ends, and would have to move
    likes: Array  # of LIKE

    @classmethod
    def of(cls, likes: Array, rows: Ints, height: int) -> Self:
        """Return the timelines of likes that are in order. `rows` says whose each is."""
        lengths = np.bincount(rows, minlength=height)
        ends = lengths.cumsum()
        return cls(
            np.column_stack([ends - lengths, ends, ends]), likes[rows.argsort(kind="stable")]
        )

    def row(self, row: int) -> Array:
        """Return one timeline's likes, oldest first."""
        return self.likes[slice(*self.bounds[row, :2])]

    def changed(self, likes: Array, rows: Ints, are_new: Bools, keys: Ints, height: int) -> Self:
        """Return the timelines with the new likes added and the others taken out.

        `likes` are in order, and `keys` orders the users of one moment. It takes time for the likes
        that are newer than these in their rows. It reuses the arrays of `self`.
        """
        bounds = self.bounds if len(self.bounds) == height else grown(self.bounds, height, 0)
        order, pool, end = rows.argsort(kind="stable"), self.likes, len(self.likes)
        changes = likes[order], rows[order], are_new[order]
        if more := _room_needed(bounds, *changes[1:]):
            pool = grown(pool, end + more, 0)
        _change(bounds, pool, end, *changes, keys)
        return type(self)(bounds, pool)


def in_order(likes: Array, keys: Ints) -> Ints:
    """Return the order of a timeline: by time, then by the user's key, then by item."""
    return np.lexsort((likes["item"], keys[likes["user"]], likes["time"]))


@helper
def until(timelines: Timelines, row: int, moment: float) -> tuple[int, int]:
    """Return where a row's likes up to and including a moment start and end in `likes`."""
    if not 0 <= row < len(timelines.bounds):
        return 0, 0
    likes, start, end = timelines.likes, timelines.bounds[row, 0], timelines.bounds[row, 1]
    if moment == np.inf:  # which spares a look at the row
        return start, end
    low = end if end == start or likes[end - 1].time <= moment else start
    while low < end:
        middle = (low + end) // 2
        low, end = (middle + 1, end) if likes[middle].time <= moment else (low, middle)
    return start, end


@kernel
def _room_needed(bounds: Ints, rows: Ints, are_new: Bools) -> int:
    first, total = 0, 0
    while first < len(rows):
        stop, _, room = _of_one_row(bounds, rows, are_new, first)
        first, total = stop, total + room
    return total


@kernel
def _change(
    bounds: Ints, pool: Array, free: int, likes: Array, rows: Ints, are_new: Bools, keys: Ints
) -> None:
    first = 0
    while first < len(rows):
        (stop, added, room), own = _of_one_row(bounds, rows, are_new, first), bounds[rows[first]]
        if room:
            for at in range(own[1] - own[0]):
                pool[free + at] = pool[own[0] + at]
            own[0], own[1], own[2], free = free, free + own[1] - own[0], free + room, free + room
        # From the newest end, each like moves up by the number that will come before it.
        read, write = own[1] - 1, own[1] + added - 1
        for at in range(stop - 1, first - 1, -1):
            while read >= own[0] and _is_before(likes[at], pool[read], keys):
                pool[write], read, write = pool[read], read - 1, write - 1
            if are_new[at]:
                pool[write], write = likes[at], write - 1
            elif read >= own[0] and not _is_before(pool[read], likes[at], keys):
                read -= 1
        own[1] += added - (write - read)
        for at in range(read + 1, own[1] if write > read else 0):  # over what was taken out
            pool[at] = pool[at + write - read]
        first = stop


@helper
def _of_one_row(bounds: Ints, rows: Ints, are_new: Bools, first: int) -> tuple[int, int, int]:
    """Return where a row's changes end, how many add a like, and the room it must move to."""
    stop, added, (start, end, limit) = first, 0, bounds[rows[first]]
    while stop < len(rows) and rows[stop] == rows[first]:
        stop, added = stop + 1, added + are_new[stop]
    return stop, added, 0 if end + added <= limit else (end - start + added) * 3 // 2 + 1


@helper
def _is_before(one: Any, other: Any, keys: Ints) -> bool:
    return (one.time, keys[one.user], one.item) < (other.time, keys[other.user], other.item)
