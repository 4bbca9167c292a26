"""What most people like.

    score(i) = the number of users who liked i, each halved for every `half_life` days since

The baseline that any other model has to beat, and the answer for someone unknown.
"""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple, Self, cast

import numpy as np

from nextpick.data.counters import Counters, counters_of, moment_for
from nextpick.data.dataset import Dataset
from nextpick.data.pace import best_half_life, recent_span, turns_over
from nextpick.data.queries import Queries
from nextpick.kernels.clock import LONGEST_SILENCE, RUNNING, Clock, on_clock
from nextpick.models.charts.live import LiveChart, Tally
from nextpick.models.reasons import crowd_verb
from nextpick.models.scorers import Scorer
from nextpick.models.settings import learned, rounded, setting
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Array, Floats, Ints, tally
from nextpick.values.dates import DAY

LATELY = 60  # days, at most, for a reason to call them that
FLOOR = 1e-12  # of a like, which keeps an old favourite ahead of what nobody ever liked


class _Fading(NamedTuple):
    """The moment to which the likes are faded. It moves on by whole half-lives."""

    half_lives: int  # after the newest event of training
    pauses: bytes  # those that have ended, which tell what the clock showed at each like


class Popular(LiveChart, stored_as="popular"):
    needs = ("events",)

    half_life: float | None = setting(
        None,
        "Days after which a like counts half. By default likes do not fade.",
        above=0,
        search=(1, 1000),
    )
    skip_pause: bool = setting(
        False, "Let a time without events, as after an export, count for one day at most."
    )

    likes: Floats = learned("items")
    lately: Floats = learned("items")  # of those, the ones that still count a quarter or more
    by_users: bool = learned()

    @classmethod
    def now(cls, data: Dataset) -> Self:
        """Return the model with a half-life that suits the pace of the data, if that has times."""
        days = rounded(best_half_life(data) if turns_over(data) else recent_span(data))
        return cls(half_life=days, skip_pause=True) if days else cls()

    @classmethod
    def awaiting_events(cls, data: Dataset) -> Self:
        """Return the model for data without events, which counts those that come later."""
        counts = dict.fromkeys(["likes", "lately", "scores"], np.zeros(len(data.items)))
        return cls().copy_with(data=data, seed=0, by_users=True, **counts)

    def lacks(self, data: Dataset) -> str | None:
        if self.half_life and not data.has_times:
            return "times for half_life. Pass --column time=NAME."
        return super().lacks(data)

    def fit(self, data: Dataset) -> None:
        self.by_users = by_users = vars(self).get("by_users", data.has_histories)
        if by_users and not self.half_life:
            self.scores = self.likes = self.lately = data.fans
            return
        seconds, clock = (self.half_life or np.inf) * DAY, self._clock
        now = on_clock(clock, data.newest)

        def count(part: Dataset) -> Floats:
            items, times = _likes(part, by_users)
            standing = 1 if by_users else _share_not_undone(part)
            undated = np.inf if seconds < np.inf else 0
            halvings = np.nan_to_num((now - on_clock(clock, times)) / seconds, nan=undated)
            faded = np.maximum(0.5**halvings, FLOOR)
            weights = None, faded >= 0.25, faded  # for likes, lately and scores
            return np.stack([tally(items, len(part.items), each) for each in weights]) * standing

        self.likes, self.lately, self.scores = data.total(count)

    def scorer(self, queries: Queries) -> Scorer:
        scorer = super().scorer(queries)
        if self.half_life:
            vars(scorer)["displayed"] = lambda scores: scores * self._left(queries.scope.at)
        return scorer

    def basis(self, counters: Counters | None) -> Hashable:
        if not (counters and self.half_life):
            return _Fading(0, b"")
        pauses = self._clock.starts[:-1].tobytes() + self._clock.ends[:-1].tobytes()
        return _Fading(math.floor(self._half_lives_at(counters.newest)), pauses)

    def trained_sums(self, basis: Hashable) -> Floats:
        later = cast(_Fading, basis).half_lives
        return np.column_stack([self.likes, self.lately * (later < 2), self.scores * 0.5**later])

    def parts_of(self, pairs: Array, basis: Hashable) -> Floats:
        parts = np.ones((len(pairs), 3))
        if self.half_life:
            later = cast(_Fading, basis).half_lives
            after = np.nan_to_num(self._half_lives_at(pairs["time"]), nan=-np.inf)
            parts[:, 1] = after >= -2 if later < 2 else after > later - 2
            # What is newer than the newest event has been taken back since.
            parts[:, 2] = 2 ** np.minimum(after - later, 1)
        return parts * pairs["is_liked"][:, None]

    def scores_of(self, tally: Tally, items: Ints | slice) -> Floats:
        likes, _, faded = tally.sums[items].T
        return np.where(likes > 0, np.maximum(faded, FLOOR * likes), 0)

    def faded_counts(self, items: Ints, at: float | None) -> tuple[Floats, float]:
        """Return some items' likes as they have faded by a moment, and the sum over all items."""
        now, left = self.tally(), self._left(at)
        is_counted = (items >= 0) & (items < len(now.sums))
        return now.sums[items * is_counted, 2].clip(0) * is_counted * left, now.totals[2] * left

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        is_recent = bool(self.half_life and self.half_life <= LATELY / 2)
        if self.is_live:
            likes, lately, _ = self.tally().sums[items].T
        else:
            likes, lately = self.likes[items], self.lately[items]
        return popularity_reasons(self.data, likes, lately * is_recent, self.by_users)

    @property
    def _clock(self) -> Clock:
        return counters_of(self.data).clock if self.skip_pause and self.half_life else RUNNING

    def _half_lives_at(self, times: Any) -> Any:
        """Return how many half-lives after the newest event of training some times lie."""
        assert self.half_life
        clock = self._clock
        return (on_clock(clock, times) - on_clock(clock, self.data.newest)) / DAY / self.half_life

    def _left(self, at: float | None) -> float:
        """Return the share of the scores that is left at a moment."""
        data = self.data
        counters = counters_of(data) if data.fresh else None
        newest = counters.newest if counters else data.newest
        silence = max(moment_for(data, at) - newest, 0)
        silence = min(silence, LONGEST_SILENCE) if self.skip_pause else silence
        halvings = self._half_lives_at(newest) % 1 if counters else 0
        return float(0.5 ** min(halvings + silence / DAY / (self.half_life or np.inf), 60))


def popularity_reasons(
    data: Dataset, likes: Floats, lately: Floats, by_users: bool = True
) -> list[Reason]:
    """Return a reason for each item from its number of likes, and of those that are recent."""
    verb = crowd_verb(data)

    def reason(likes: int, lately: int) -> Reason:
        if by_users:
            plain = Reason("popular", verb=verb, users=Count(likes, "user"))
        else:
            plain = Reason("picks", verb=verb, times=Count(likes, "time"))
        kind = "popular only now" if lately == likes else "popular now"
        return Reason(kind, popularity=plain, lately=lately) if lately > 0 else plain

    return list(map(reason, likes.astype(int).tolist(), lately.astype(int).tolist()))


def _share_not_undone(data: Dataset) -> Floats:
    """Return, for each item, the share of its events' weight that was not undone.

    Without users an undoing cannot be matched to its event, only to its item.
    """
    rows, size = data.anonymous, len(data.items)
    weights = rows.filled("weight").clip(0)
    done = tally(rows.item, size, weights * ~rows.undoes)
    events = tally(rows.item, size, (weights > 0) & ~rows.undoes)
    one_event = (done / events.clip(1))[rows.item]
    undone = tally(rows.item, size, np.where(weights > 0, weights, one_event) * rows.undoes)
    return (1 - undone / done.clip(1e-9)).clip(0)


def _likes(data: Dataset, by_users: bool) -> tuple[Ints, Floats]:
    """Return the item and time of each user's likes and, unless `by_users`, of anonymous ones."""
    if by_users:
        items, times = data.histories.taste.columns, data.histories.time
        liked = data.histories.taste.values > 0
    else:
        events, tastes = data.reviews()
        items, times, liked = events.item, events.time, tastes > 0
    return items[liked], np.full(np.count_nonzero(liked), np.nan) if times is None else times[liked]
