"""The live counters as signals: two that propose candidates, and the features that they give."""

from typing import NamedTuple

import numpy as np

from nextpick.data.counters import counters_of, moment_for
from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels import counters as rows
from nextpick.kernels import scratch
from nextpick.kernels.clock import on_clock
from nextpick.kernels.counters import MARKS, near_at, popular_at, read_counters, shared_fans
from nextpick.kernels.masks import Bits, all_but
from nextpick.kernels.sparse_loops import row_maxima
from nextpick.models.base import Model
from nextpick.models.charts.popular import popularity_reasons
from nextpick.models.scorers import Ranked, Scorer
from nextpick.models.wording import Reason
from nextpick.support.arrays import Floats, Ints
from nextpick.values.dates import DAY

POPULAR, NEIGHBOURS = "popular live", "live neighbours"
LATELY = 7 * DAY
MOST_SIMILAR, SHRINK = 200, 10
_UNPUBLISHED = np.empty(0)


class Counter(NamedTuple):
    row: int  # of `read_counters`
    forms: tuple[str, ...]
    signal: str | None = None  # whose reason it gives


_PACES = "10 minutes", "40 minutes", "3 hours", "11 hours", "2 days", "7 days", "28 days"
# Stored networks were trained on these. Give a changed formula a new name.
COUNTERS = {
    **{
        f"users in {pace}": Counter(row, ("raw", "log", "log share"), POPULAR)
        for row, pace in enumerate(_PACES)
    },
    "users among the last few": Counter(rows.OF_FEW, ("raw",), POPULAR),
    "users among the last dozens": Counter(rows.OF_MANY, ("raw",), POPULAR),
    "newer candidates": Counter(rows.NEWER, ("log",)),
    "users in all": Counter(rows.USERS, ("log",), POPULAR),
    "age": Counter(rows.AGE, ("log",)),
    "since its last user": Counter(rows.IDLE, ("log",)),
    "since publication": Counter(rows.PUBLISHED, ("log",)),
    "users since the last visit": Counter(rows.SINCE_VISIT, ("plain",)),
    "after the last item": Counter(rows.AFTER, ("raw",), NEIGHBOURS),
    "with the last item": Counter(rows.WITH, ("raw",), NEIGHBOURS),
    "fans of the last items": Counter(rows.OF_LAST_ITEMS, ("raw", "share"), NEIGHBOURS),
    "likeness to its fans": Counter(rows.LIKENESS, ("raw", "share"), NEIGHBOURS),
    "like users now": Counter(rows.ALIKE_NOW, ("raw", "log share"), NEIGHBOURS),
    "like users today": Counter(rows.ALIKE_TODAY, ("raw", "share"), NEIGHBOURS),
    "since the last visit": Counter(rows.OWN_IDLE, ("log",)),
    "pace of the visit": Counter(rows.OWN_PACE, ("log",)),
    "usual age of items": Counter(rows.OWN_AGES, ("log",)),
    "traffic now": Counter(rows.SITE_NOW, ("log",)),
    "traffic today": Counter(rows.SITE_TODAY, ("log",)),
}


class Reading:
    """The counters as a batch of queries sees them, each as of its own moment."""

    def __init__(self, data: Dataset, queries: Queries) -> None:
        self.data, self.counters, self.taste = data, counters_of(data), queries.taste
        self.counts, histories, moments = self.counters.counts, queries.histories, queries.moments
        if moments is None:
            moments = np.full(len(queries), moment_for(data, queries.scope.at))
        self.moments, times = moments, histories.time
        if times is None:
            times = np.full(len(self.taste.columns), data.newest)
        if histories.focus is not None and (queries.is_basket or queries.viewed):
            delays = (moments - row_maxima(self.taste.starts, times)).repeat(self.taste.lengths)
            times = times + delays * (histories.focus > 0)  # a request's own items are just now
        self.times = times

    @classmethod
    def of(cls, data: Dataset, queries: Queries) -> "Reading":
        """Return the queries' reading, which is made once and shared."""
        return queries.derived("counters", lambda: cls(data, queries))

    @property
    def zeros(self) -> Floats:
        """Scratch that is large enough for any of the kernels."""
        return scratch.zeros(max(len(self.data.items), MARKS * self.counters.users))

    def at(self, items: Ints) -> Floats:
        """Return all the counters of each query's items, (rows, queries, items)."""
        published = self.data.items.numbers("time")
        published = _UNPUBLISHED if published is None else published
        history = self.taste, self.times, self.moments
        return read_counters(self.counts, published, *history, items, self.zeros)

    def near(self, n: int, permitted: Bits) -> Ranked:
        """Return the n permitted items that came most often near each history's last."""
        history = self.taste, self.times, self.moments
        return near_at(self.counts, *history, permitted, n, self.zeros)

    def shared_fans(self, items: Ints) -> Floats:
        """Return how many recent fans each entry of one history shares with each of some items."""
        some = self.taste.columns
        return shared_fans(self.counts.by_item, some, items, self.moments[0], self.zeros)

    def aged(self, queries: Queries) -> Queries:
        """Return the queries with their times moved, so that their moment is the end of training.

        The trained signals count ages from there.
        """
        histories, clock = queries.histories, self.counts.clock
        if histories.time is None:
            return queries
        now = on_clock(clock, self.moments).repeat(self.taste.lengths)
        times = self.data.newest - np.maximum(now - on_clock(clock, self.times), 0)
        first = None if histories.first is None else histories.first + (times - histories.time)
        aged = queries.copy_with(histories=histories.copy_with(time=times, first=first))
        aged.derived("counters", lambda: self)
        return aged


class _Live(Model):
    """A signal that learns nothing, and so knows every item."""

    def fit(self, data: Dataset) -> None:
        pass

    def bound_to(self, queries: Queries) -> Scorer:
        return self.scorer(queries)


class LivePopular(_Live, stored_as="live-popular"):
    """What has had the most users lately, at any pace."""

    personal = False

    def scorer(self, queries: Queries) -> Scorer:
        return _PopularScorer(self, queries)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        reading = Reading.of(self.data, query)
        moment = min(reading.moments[0], reading.counters.newest)
        likes, earlier = (reading.counters.likers(items, e) for e in (moment, moment - LATELY))
        return popularity_reasons(self.data, likes, likes - earlier)


class LiveNeighbours(_Live, stored_as="live-neighbours"):
    """What was lately picked just before, with or after the last items of a history."""

    def scorer(self, queries: Queries) -> Scorer:
        return _NeighbourScorer(self, queries)

    def contributions(self, query: Queries, items: Ints) -> Floats:
        reading, taste = Reading.of(self.data, query), query.taste
        recency = np.maximum(0.8**query.histories.later, 0.1) * (taste.values > 0)
        fans = reading.counters.likers(taste.columns, reading.moments[0])
        weights = recency / np.sqrt(fans.clip(1, rows.FANS))
        return reading.shared_fans(items) * weights[:, None]


class _PopularScorer(Scorer):
    def top(self, n: int, permitted: Bits) -> Ranked:
        reading = Reading.of(self.model.data, self.queries)
        return popular_at(reading.counts.of_site, reading.moments, permitted, n, reading.zeros)

    def at(self, items: Ints) -> Floats:
        users = Reading.of(self.model.data, self.queries).at(items)[COUNTERS["users in 2 days"].row]
        return np.where(users > 0, users, np.nan)


class _NeighbourScorer(Scorer):
    def top(self, n: int, permitted: Bits) -> Ranked:
        return Reading.of(self.model.data, self.queries).near(n, permitted)

    def at(self, items: Ints) -> Floats:
        fans = Reading.of(self.model.data, self.queries).at(items)[rows.OF_LAST_ITEMS]
        return np.where(fans > 0, fans, np.nan)


def live_similarities(data: Dataset, item: int) -> tuple[Ints, Floats]:
    """Return the items that were lately picked near one, and their cosines as item-knn has them."""
    query = Queries.of_items(np.array([item], np.int32), len(data.items))
    reading = Reading(data, query)
    (near,), _ = reading.near(MOST_SIMILAR, all_but(query.taste))
    near = near[near >= 0]
    fans = reading.counters.likers(np.append(near, np.int32(item)), reading.moments[0])
    return near, reading.shared_fans(near)[0] / (np.sqrt(fans[:-1] * fans[-1]) + SHRINK)
