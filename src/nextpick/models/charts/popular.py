"""What most people like.

    score(i) = the number of users who liked i, each halved for every `half_life` days since

The baseline that any other model has to beat, and the answer for someone unknown.
"""

from typing import Self

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.histories import taste_of
from nextpick.data.queries import Queries
from nextpick.models.base import Chart
from nextpick.models.reasons import crowd_verb
from nextpick.models.settings import learned, rounded, setting
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Floats, Ints, tally
from nextpick.values.dates import DAY

RECENT_SHARE, RECENT_LEAST = 0.05, 2000  # of the likes, that "now" should hold
LATELY = 60  # days, at most, for a reason to call them that
SAMPLED_TIMES = 2_000_000
SLICES = 20  # of the recent likes; one that took twice as long as all the others holds a pause


class Popular(Chart, stored_as="popular"):
    needs = ("events",)

    half_life: float | None = setting(
        None,
        "Days after which a like counts half. By default likes do not fade.",
        above=0,
        search=(1, 1000),
    )
    skip_pause: bool = setting(
        False, "Let no like fade over a long recent pause, as between an export and new feedback."
    )

    likes: Floats = learned("items")
    lately: Floats = learned("items")  # of those, the ones that still count a quarter or more
    by_users: bool = learned()

    @classmethod
    def now(cls, data: Dataset) -> Self:
        """Return the model with a half-life that suits the pace of the data, if that has times."""
        days, _ = _recent_span(data)
        return cls(half_life=days, skip_pause=True) if days else cls()

    def lacks(self, data: Dataset) -> str | None:
        if self.half_life and not data.has_times:
            return "times for half_life. Pass --column time=NAME."
        return super().lacks(data)

    def fit(self, data: Dataset) -> None:
        self.by_users = data.has_histories
        if self.by_users and not self.half_life:
            self.scores = self.likes = self.lately = data.fans
            return
        by_users, half_life = self.by_users, self.half_life or np.inf
        now = _recent_span(data)[1] if self.skip_pause else data.newest

        def count(part: Dataset) -> Floats:
            items, times = _likes(part, by_users)
            standing = 1 if by_users else _share_not_undone(part)
            undated = np.inf if half_life < np.inf else 0
            halvings = np.nan_to_num((now - times).clip(0) / DAY / half_life, nan=undated)
            # The floor keeps an old favourite ahead of what nobody ever liked.
            faded = np.maximum(0.5**halvings, 1e-12)
            weights = None, faded >= 0.25, faded  # for likes, lately and scores
            return np.stack([tally(items, len(part.items), each) for each in weights]) * standing

        self.likes, self.lately, self.scores = data.total(count)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        verb, counts = crowd_verb(self.data), (self.likes, self.lately)

        def reason(likes: int, lately: int) -> Reason:
            if self.by_users:
                plain = Reason("popular", verb=verb, users=Count(likes, "user"))
            else:
                plain = Reason("picks", verb=verb, times=Count(likes, "time"))
            if not (self.half_life and self.half_life <= LATELY / 2 and lately):
                return plain
            kind = "popular only now" if lately == likes else "popular now"
            return Reason(kind, popularity=plain, lately=lately)

        return list(map(reason, *(each[items].astype(int).tolist() for each in counts)))


def _recent_span(data: Dataset) -> tuple[float, float]:
    """Return how many days the newest likes took, and the time at which they end.

    A long pause among them is left out of both. Without times, the days are 0.
    """
    if not data.has_times:
        return 0.0, data.newest
    step, by_users = int(data.fans.sum()) // SAMPLED_TIMES + 1, data.has_histories
    times = np.concatenate(list(data.of_parts(lambda part: _likes(part, by_users)[1][::step])))
    if not len(times := times[~np.isnan(times)]):
        return 0.0, data.newest
    share = min(1, max(RECENT_SHARE, RECENT_LEAST / step / len(times)))
    starts = np.quantile(times, 1 - share * np.arange(SLICES, 0, -1) / SLICES)
    lengths = np.diff(starts, append=data.newest)
    others = lengths.sum() - lengths.max()
    if not 0 < 2 * others < lengths.max():
        return rounded(lengths.sum() / DAY), data.newest
    usual = others / (SLICES - 1)
    return rounded(SLICES * usual / DAY), starts[lengths.argmax()] + usual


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
    """Return the item and time of each user's likes or, without users, of each liking event."""
    if by_users:
        items, times = data.histories.taste.columns, data.histories.time
        liked = data.histories.taste.values > 0
    else:
        items, times = data.anonymous.item, data.anonymous.time
        liked = taste_of(data.anonymous, data.interpretation) > 0
    return items[liked], np.full(np.count_nonzero(liked), np.nan) if times is None else times[liked]
