"""Histories: a row for each user, with one entry for each item that they have seen."""

from functools import cached_property
from typing import Self

import numpy as np

from nextpick.arrays import Array, Bools, Floats, Ints, look_up
from nextpick.data.events import BLANKS, Events
from nextpick.data.rules import Rules
from nextpick.kernels.pool import blocks_of
from nextpick.kernels.sparse import Sparse, order_of_pairs
from nextpick.records import Record, stored

_PARALLEL = (*BLANKS, "count")


class Histories(Record, stored_as="histories"):
    # Above 0 is liked, and how strongly; below 0 is disliked; a stored 0 is merely seen.
    taste: Sparse = stored("users", "items", "pairs")
    rating: Floats | None = stored("pairs", blanks=True, default=None)  # the latest
    weight: Floats | None = stored("pairs", default=None)  # summed
    time: Floats | None = stored("pairs", blanks=True, default=None)  # the latest
    count: Floats | None = stored("pairs", default=None)  # rows merged

    @classmethod
    def merge(
        cls, events: Events, rules: Rules, users: int, items: int, count: Floats | None = None
    ) -> Self:
        """Merge events with known users. `count` says how many rows each already stands for."""
        if not _rising(events).all():
            order = order_of_pairs(events.user, events.item, users, items)
            events = events.but(context=None).take(order)
            events, count = _merge_repeats(events, None if count is None else count[order])
        starts = np.searchsorted(events.user, np.arange(users + 1, dtype=np.int32))
        return cls(
            taste=Sparse.of(np.diff(starts), events.item, taste_of(events, rules), items),
            rating=events.rating,
            weight=events.weight,
            time=events.time,
            count=count,
        )

    def __len__(self) -> int:
        return self.taste.height

    @cached_property
    def likes(self) -> Sparse:
        """A 1 for each liked item."""
        return self.taste.where(self.taste.values > 0).as_ones()

    @property
    def counts(self) -> Floats:
        return np.ones_like(self.taste.values) if self.count is None else self.count

    @cached_property
    def later(self) -> Floats:
        """For each entry, how many of its history are newer. Entries of one moment share a mean."""
        taste = self.taste
        if self.time is None:
            return np.zeros_like(taste.values)
        rows, times = taste.rows, np.nan_to_num(self.time, nan=-np.inf)
        order = np.lexsort((-times, rows))
        times = times[order]
        begins = np.ones(len(order), bool)
        begins[1:] = (times[1:] != times[:-1]) | (rows[1:] != rows[:-1])
        firsts = np.flatnonzero(begins)
        sizes = np.diff(firsts, append=len(order))
        later = np.empty_like(taste.values)
        later[order] = np.repeat(firsts + (sizes - 1) / 2, sizes) - taste.starts[rows]
        return later

    def take(self, rows: Ints | slice) -> Self:
        """The histories of the given users; -1 gives an empty one."""
        taste = self.taste
        starts, entries = taste.entries_of(rows)
        columns = {name: getattr(self, name) for name in _PARALLEL}
        fields = {name: None if each is None else each[entries] for name, each in columns.items()}
        taken = Sparse(starts, taste.columns[entries], taste.values[entries], taste.width)
        return self.restore(fields | {"taste": taken}, {})

    def as_events(self) -> Events:
        """One event for each pair."""
        return Events(
            user=self.taste.rows,
            item=self.taste.columns,
            rating=self.rating,
            weight=self.weight,
            time=self.time,
        )

    def extended(self, events: Events, rules: Rules, users: int, items: int) -> Self:
        count = np.append(self.counts, np.ones(len(events), np.float32))
        return self.merge(self.as_events().followed_by(events), rules, users, items, count)


def taste_of(events: Events, rules: Rules) -> Floats:
    if events.rating is None or rules.scale is None:
        if events.weight is None:
            return np.ones(len(events), np.float32)
        return rules.strength(events.weight)
    taste = rules.scale.taste(events.rating)
    if events.weight is not None:
        taste[np.isnan(events.rating) & (events.weight == 0)] = 0
    return taste


def _rising(events: Events) -> Bools:
    """Whether each row's pair comes after that of the row before."""
    rising = np.ones(len(events), bool)
    for block in blocks_of(len(events) - 1, 2**16):  # which stays in the cache
        rows = slice(block.start, block.stop + 1)
        user, item = np.diff(events.user[rows]), np.diff(events.item[rows])
        rising[1:][block] = (user > 0) | ((user == 0) & (item > 0))
    return rising


def _merge_repeats(events: Events, count: Floats | None) -> tuple[Events, Floats | None]:
    """The rows of each pair are together, in the order in which they came."""
    if (first := _rising(events)).all():
        return events, count
    starts = np.flatnonzero(first)
    sizes = np.diff(starts, append=len(events))

    def total(values: Array) -> Floats:
        return np.add.reduceat(values, starts, dtype=np.float64).astype(np.float32)

    rating = None
    if events.rating is not None:
        stands = ~np.isnan(events.rating)
        if events.time is not None:
            # A rating without a time is taken as the older one.
            when = np.where(stands, np.nan_to_num(events.time, nan=-np.inf), -np.inf)
            stands &= when == np.repeat(np.maximum.reduceat(when, starts), sizes)
        last_row = np.maximum.reduceat(np.where(stands, np.arange(len(events)), -1), starts)
        rating = look_up(events.rating, last_row, np.nan)
    merged = Events(
        user=events.user[starts],
        item=events.item[starts],
        rating=rating,
        weight=total(events.filled("weight")),
        time=None if events.time is None else np.fmax.reduceat(events.time, starts),
    )
    return merged, sizes.astype(np.float32) if count is None else total(count)
