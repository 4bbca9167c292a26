"""The live counters: what changes by the hour, where the models hold what changes slowly.

They follow from the histories and the fresh events alone, so no file holds them, and every worker
has the same. Each part is built when it is first read, and from then on follows each change.
"""

import math
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from zlib import crc32

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.histories import Histories, taste_of
from nextpick.data.queries import Queries
from nextpick.data.recounts import RECOUNT, UserIds, latest_that_stand, recounts_between
from nextpick.kernels.clock import LONGEST_SILENCE, RUNNING, Clock
from nextpick.kernels.counters import Counts, likers_at
from nextpick.kernels.growing import grown
from nextpick.kernels.timelines import LIKE, Timelines, in_order
from nextpick.support.arrays import Array, Bools, Floats, Ints, tally

TIMED_LIKES = 300_000  # of training, the newest, stand in the timelines
SAMPLED_TIMES = 1_000_000
NOBODY = 0  # the number of the user of anonymous events


class Counters:
    """The counters of one Dataset. `counters_of` gives them."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.newest = data, data.newest  # the time of the newest event that stands
        self.recounts = np.empty(0, RECOUNT)  # all since training
        self._new_users: dict[str, int] = {}
        self._keys = np.arange(len(data.users) + 1)  # which order the users of one moment
        if fresh := data.fresh:
            ids = list({*fresh.user_ids, *fresh.concerned_by(fresh.lost_digests, data.users)})
            self._count(ids, Queries.of_users(data, data.users.positions(ids)).histories)

    @contextmanager
    def recounting(self, user_ids: UserIds) -> Iterator[None]:
        """Count whatever the block changes in these users' histories."""
        before = Queries.for_others(self.data, user_ids).histories
        yield
        self._count(user_ids, before)

    @cached_property
    def clock(self) -> Clock:
        """The site's clock."""
        return RUNNING.with_newest(self.of_site.row(0)["time"], are_all=True)

    @cached_property
    def of_site(self) -> Timelines:
        """The one timeline of all likes: each user's first of each item."""
        since, timed = self._since, self._as_likes(self.recounts)
        likes = np.concatenate([*self.data.of_parts(lambda part: likes_since(part, since))])
        likes = self.in_order(likes)
        site = Timelines(np.array([[0, len(likes), len(likes)]]), likes)
        return self._changed(site, *timed) if len(timed[0]) else site

    @property
    def counts(self) -> Counts:
        """All the counters, for the kernels."""
        return Counts(self.clock, self.of_site, self._by_item, self._by_user, *self._earlier)

    @property
    def users(self) -> int:
        """How many users the timelines may name."""
        return len(self._keys)

    def likers(self, items: Ints, moment: float) -> Floats:
        """Return how many users had liked each of these items by a moment."""
        return likers_at(self._by_item, self._earlier[0], items, moment)

    def in_order(self, likes: Array) -> Array:
        """Return likes in the order of a timeline."""
        return likes[in_order(likes, self._keys)]

    def add_likes(self, likes: Array, are_new: Bools) -> None:
        """Add likes, which are in order, to the timelines. Take out those that are not new."""
        self.of_site = self._changed(self.of_site, likes, are_new)
        if "clock" in vars(self):
            times = self.of_site.row(0)["time"]
            first = bisect_left(times, likes["time"][0]) - 1  # NumPy's would copy them all
            self.clock = self.clock.with_newest(times[max(first, 0) :], are_all=first < 0)
        if "_by_item" in vars(self):
            changes = likes, likes["item"], are_new, self._keys
            self._by_item = self._by_item.changed(*changes, len(self.data.items))
        if "_by_user" in vars(self):
            likes, are_new = (each[likes["user"] != NOBODY] for each in (likes, are_new))
            changes = likes, likes["user"], are_new, self._keys
            self._by_user = self._by_user.changed(*changes, self.users)

    def _count(self, user_ids: UserIds, before: Histories) -> None:
        after = Queries.for_others(self.data, user_ids).histories
        if not len(new := recounts_between(before, after, self._numbers(user_ids))):
            return
        self.recounts = grown(self.recounts, len(self.recounts) + len(new), new)
        added, removed = (new["time"][new["sign"] == sign] for sign in (1, -1))
        if self.newest in removed and not (added >= self.newest).any():
            self.newest, added = self.data.newest, latest_that_stand(self.recounts)[1]
        self.newest = float(np.fmax.reduce(added, initial=self.newest))
        if "_earlier" in vars(self):
            self._count_older(self._earlier[0], new)
        if "of_site" in vars(self) and len((timed := self._as_likes(new))[0]):
            self.add_likes(*timed)

    def _numbers(self, user_ids: UserIds) -> Ints:
        numbers, known = self.data.users.positions(user_ids) + 1, self._new_users
        new = [user_ids[at] for at in np.flatnonzero(numbers == NOBODY).tolist()]
        keys = [crc32(user.encode()) + 2**32 for user in new if user not in known]
        first = len(self.data.users) + 1
        numbers[numbers == NOBODY] = [known.setdefault(user, first + len(known)) for user in new]
        self._keys = grown(self._keys, first + len(known), keys) if keys else self._keys
        return numbers

    def _as_likes(self, recounts: Array) -> tuple[Array, Bools]:
        """Return the likes that these add to the timelines or take out, and a mask of the new."""
        recounts = recounts[recounts["is_liked"] & (recounts["first"] >= self._since)]
        likes = as_likes(recounts["first"], recounts["user"], recounts["item"])
        order = in_order(likes, self._keys)
        likes, signs = likes[order], recounts["sign"][order]
        if signs.min(initial=1) < 0:  # a repeat takes its like out and puts it back
            starts = np.flatnonzero(np.append(True, likes[1:] != likes[:-1]))
            likes, signs = likes[starts], np.add.reduceat(signs, starts)
        return likes[signs != 0], signs[signs != 0] > 0

    def _changed(self, site: Timelines, likes: Array, are_new: Bools) -> Timelines:
        return site.changed(likes, np.zeros(len(likes), np.int32), are_new, self._keys, 1)

    def _count_older(self, older: Floats, recounts: Array) -> None:
        old = recounts[recounts["is_liked"] & ~(recounts["first"] >= self._since)]
        old = old[old["item"] < len(older)]
        np.add.at(older, old["item"], old["sign"])

    @cached_property
    def _since(self) -> float:
        """The time from which likes stand in the timelines."""
        times, step = sampled_like_times(self.data)
        wanted = TIMED_LIKES // step
        return float(np.partition(times, -wanted)[-wanted]) if len(times) > wanted else -math.inf

    @cached_property
    def _by_item(self) -> Timelines:
        likes = self.of_site.row(0)
        return Timelines.of(likes, likes["item"], len(self.data.items))

    @cached_property
    def _by_user(self) -> Timelines:
        likes = self.of_site.row(0)
        likes = likes[likes["user"] != NOBODY]
        return Timelines.of(likes, likes["user"], self.users)

    @cached_property
    def _earlier(self) -> tuple[Floats, Floats]:
        """For each item, its likes from before the timelines, and the time of the first."""
        since, size = self._since, len(self.data.items)

        def count(part: Dataset) -> tuple[Floats, Floats]:
            (times, _, items), first = first_likes(part), np.full(size, np.inf)
            np.minimum.at(first, items[times < since], times[times < since])
            return tally(items[~(times >= since)], size), first

        older, began = np.zeros(size), np.full(size, np.inf)
        for likes, first in self.data.of_parts(count):
            older, began = older + likes, np.minimum(began, first)
        self._count_older(older, self.recounts)
        return older, began


def counters_of(data: Dataset) -> Counters:
    """Return the data's counters. They are made at the first call."""
    return vars(data).get("counters") or vars(data).setdefault("counters", Counters(data))


def moment_for(data: Dataset, at: float | None) -> float:
    """Return the moment by which counts age: `at`, or else the end of the present minute.

    After more than a day without events, as for an old export, it is that of the newest event.
    """
    if at is not None and data.interpretation.dated:
        return at
    newest, now = counters_of(data).newest if data.fresh else data.newest, time.time()
    is_running = data.interpretation.dated and now < newest + LONGEST_SILENCE
    return max(math.ceil(now / 60) * 60.0, newest) if is_running else newest


def as_likes(times: Floats, users: Ints, items: Ints) -> Array:
    """Return likes as timelines hold them. `users` are positions plus 1."""
    likes = np.empty(len(times), LIKE)
    likes["time"], likes["user"], likes["item"] = times, users, items
    return likes


def first_likes(data: Dataset, step: int = 1) -> tuple[Floats, Ints, Ints]:
    """Return the first time, the user plus 1 and the item of every `step`-th like."""
    histories, nameless = data.histories, data.anonymous
    liked = np.flatnonzero(histories.taste.values[::step] > 0) * step
    rows = np.flatnonzero(taste_of(nameless, data.interpretation) > 0)[::step]
    users = histories.taste.rows[liked] + (data.first_user + 1)
    return (
        np.append(histories.first_times()[liked], nameless.filled("time")[rows]),
        np.append(users, np.full(len(rows), NOBODY, np.int32)),
        np.append(histories.taste.columns[liked], nameless.item[rows]),
    )


def likes_since(data: Dataset, since: float) -> Array:
    """Return the data's likes from a time on, in no order."""
    times, users, items = first_likes(data)
    rows = np.flatnonzero(times >= since)
    return as_likes(times[rows], users[rows], items[rows])


def sampled_like_times(data: Dataset) -> tuple[Floats, int]:
    """Return the known first times of every so many likes, and of how many."""
    pairs = data.total(lambda part: len(part.histories.taste.values) + len(part.anonymous))
    step = int(pairs) // SAMPLED_TIMES + 1
    times = np.concatenate([*data.of_parts(lambda part: first_likes(part, step)[0])])
    return times[~np.isnan(times)], step
