"""What is drawing attention now.

    score(i) = (views - 1) / (age + 2) ^ gravity

For news, posts and anything else that goes stale.
"""

from typing import Literal

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.meaning.actions import Action
from nextpick.data.queries import Queries
from nextpick.models.base import Chart
from nextpick.models.settings import learned, setting
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Floats, Ints, tally
from nextpick.values.dates import DAY

SECONDS = {"hours": 3600.0, "days": DAY, "weeks": 7 * DAY}


class HackerNews(Chart, stored_as="hacker-news"):
    needs = ("events", "times")
    signed = False

    gravity: float = setting(
        1.8, "How fast an item sinks with age.", least=0, most=10, search=(0, 3)
    )
    unit: Literal["hours", "days", "weeks"] = setting("days", "What age is counted in.")

    views: Floats = learned("items")
    ages: Floats = learned("items", blanks=True)

    def fit(self, data: Dataset) -> None:
        events, _ = data.reviews()
        rows = np.append(data.histories.counts, np.ones(len(data.anonymous)))
        self.views = tally(events.item, len(data.items), rows)
        since = np.full(len(data.items), np.nan)
        np.fmax.at(since, events.item, events.filled("time"))
        if data.interpretation.dated and (published := data.items.numbers("time")) is not None:
            since = np.where(np.isnan(published), since, published)
        self.ages = self._ages(since)
        scores = (self.views - 1) / (self.ages + 2) ** self.gravity
        self.scores = np.where(self.views > 0, scores, np.nan)

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        published = self.data.items.numbers("time") if self.data.interpretation.dated else None
        viewed = items[items < self.width]
        ages = self.ages[viewed] if published is None else self._ages(published[viewed])
        if not np.array_equal(ages, self.ages[viewed], equal_nan=True):
            self.widen()
            self.fit(self.data)

    def _ages(self, since: Floats) -> Floats:
        return np.maximum(self.data.newest - since, 0) / SECONDS[self.unit]

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        are_views = self.data.interpretation.usual_action == Action.VIEW
        noun = "view" if are_views else "event"
        if self.data.interpretation.scale:
            noun = "rating"
        return [
            Reason("hot", events=Count(views, noun), age=Count(round(age), self.unit[:-1]))
            for views, age in zip(self.views[items], self.ages[items], strict=True)
        ]
