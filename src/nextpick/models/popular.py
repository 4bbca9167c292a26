"""What most people like.

    score(i) = the number of users who liked i, each halved for every `half_life` days since

The baseline that any other model has to beat, and the answer for someone unknown.
"""

from typing import Self

import numpy as np

from nextpick.arrays import Floats, Ints, tally
from nextpick.data.dataset import Dataset
from nextpick.data.dates import DAY
from nextpick.data.histories import taste_of
from nextpick.data.queries import Queries
from nextpick.errors import plural
from nextpick.models.base import Chart
from nextpick.models.settings import learned, rounded, setting

RECENT_SHARE, RECENT_LEAST = 0.05, 2000  # of the likes, that "now" should hold
SAMPLED_TIMES = 2_000_000


class Popular(Chart):
    name = "popular"
    needs = ("events",)

    half_life: float | None = setting(
        None,
        "Days after which a like counts half. By default likes do not fade.",
        above=0,
        search=(1, 1000),
    )

    likes: Floats = learned("items")
    by_users: bool = learned()

    @classmethod
    def now(cls, data: Dataset) -> Self:
        """With a half-life that suits the pace of the data, where it has times."""
        if not data.has_times:
            return cls()
        step, by_users = int(data.fans.sum()) // SAMPLED_TIMES + 1, data.has_histories
        times = np.concatenate(list(data.of_parts(lambda part: _likes(part, by_users)[1][::step])))
        if not len(times := times[~np.isnan(times)]):
            return cls()
        since = np.quantile(times, 1 - min(1, max(RECENT_SHARE, RECENT_LEAST / step / len(times))))
        return cls(half_life=rounded((data.newest - since) / DAY) or None)

    def lacks(self, data: Dataset) -> str | None:
        if self.half_life and not data.has_times:
            return "times for half_life. Pass --column time=NAME."
        return super().lacks(data)

    def fit(self, data: Dataset) -> None:
        self.by_users = data.has_histories
        if self.by_users and not self.half_life:
            self.scores = self.likes = data.fans
            return
        by_users, half_life, now = self.by_users, self.half_life or np.inf, data.newest

        def count(part: Dataset) -> Floats:
            items, times = _likes(part, by_users)
            undated = np.inf if half_life < np.inf else 0
            halvings = np.nan_to_num((now - times) / DAY / half_life, nan=undated)
            # The floor keeps an old favourite ahead of what nobody ever liked.
            faded = np.maximum(0.5**halvings, 1e-12)
            return np.stack([tally(items, len(part.items), each) for each in (None, faded)])

        self.likes, self.scores = data.total(count)

    def reasons(self, query: Queries, items: Ints) -> list[str]:
        counts = self.likes[items].astype(int)
        start = "popular now: liked" if self.half_life else "liked"
        if self.by_users:
            return [f"{start} by {plural(count, 'user')}" for count in counts]
        return [f"{start} {plural(count, 'time')}" for count in counts]


def _likes(data: Dataset, by_users: bool) -> tuple[Ints, Floats]:
    """The item and time of each user's likes or, where there are no users, of each liking row."""
    if by_users:
        items, times = data.histories.taste.columns, data.histories.time
        liked = data.histories.taste.values > 0
    else:
        items, times = data.anonymous.item, data.anonymous.time
        liked = taste_of(data.anonymous, data.rules) > 0
    return items[liked], np.full(np.count_nonzero(liked), np.nan) if times is None else times[liked]
