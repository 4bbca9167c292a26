"""What is drawing attention now.

    score(i) = (views - 1) / (age + 2) ^ gravity

For news, posts and anything else that goes stale.
"""

from collections.abc import Hashable
from typing import Literal, cast

import numpy as np

from nextpick.data.counters import counters_of, moment_for
from nextpick.data.dataset import Dataset
from nextpick.data.meaning.actions import Action
from nextpick.data.queries import Queries
from nextpick.data.recounts import latest_that_stand
from nextpick.models.charts.live import LiveChart, Tally
from nextpick.models.scorers import Scorer
from nextpick.models.settings import learned, setting
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Array, Floats, Ints, tally
from nextpick.values.dates import DAY

SECONDS = {"hours": 3600.0, "days": DAY, "weeks": 7 * DAY}


class HackerNews(LiveChart, stored_as="hacker-news"):
    """Its sums are an item's views, and the time of its newest event since training or 0."""

    needs = ("events", "times")
    signed = False

    gravity: float = setting(
        1.8, "How fast an item sinks with age.", least=0, most=10, search=(0, 3)
    )
    unit: Literal["hours", "days", "weeks"] = setting("days", "What age is counted in.")

    views: Floats = learned("items")
    ages: Floats = learned("items", blanks=True)  # at the newest event of training

    def fit(self, data: Dataset) -> None:
        events, _ = data.reviews()
        rows = np.append(data.histories.counts, np.ones(len(data.anonymous)))
        self.views = tally(events.item, len(data.items), rows)
        since = np.full(len(data.items), np.nan)
        np.fmax.at(since, events.item, events.filled("time"))
        self.ages = self._ages(since, np.arange(len(since)), data.newest)
        self.scores = self._scores(self.views, self.ages)

    def scorer(self, queries: Queries) -> Scorer:
        return self.live_scorer(queries)  # since time passes without events too

    def trained_sums(self, basis: Hashable) -> Floats:
        return np.column_stack([self.views, np.zeros(len(self.views))])

    def parts_of(self, pairs: Array, basis: Hashable) -> Floats:
        return np.column_stack([pairs["events"], np.zeros(len(pairs))])

    def count(self, tally: Tally, recounts: Array) -> Ints:
        changed, (items, times) = super().count(tally, recounts), latest_that_stand(recounts)
        newest, removed = tally.sums[:, 1], recounts[recounts["sign"] < 0]
        np.fmax.at(newest, items, times)
        if len(lost := removed["item"][removed["time"] == newest[removed["item"]]]):
            newest[lost], every = 0, counters_of(self.data).recounts
            np.fmax.at(newest, *latest_that_stand(every[np.isin(every["item"], lost)]))
        return changed

    def terms(self, tally: Tally, at: float | None) -> Hashable:
        return moment_for(self.data, at)

    def scores_of(self, tally: Tally, items: Ints | slice) -> Floats:
        items = np.arange(len(tally.sums))[items] if isinstance(items, slice) else items
        return self._scores(tally.sums[items, 0], self._ages_now(tally, items))

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        if (tally := vars(self).get("_tally")) and tally.ranking:  # their dates may be new
            items = items[items < len(tally.sums)]
            tally.ranking.change(items, self.scores_of(tally, items))

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        are_views = self.data.interpretation.usual_action == Action.VIEW
        noun, now = "view" if are_views else "event", self.tally(query.scope.at)
        if self.data.interpretation.scale:
            noun = "rating"
        return [
            Reason("hot", events=Count(views, noun), age=Count(round(age), self.unit[:-1]))
            for views, age in zip(now.sums[items, 0], self._ages_now(now, items), strict=True)
        ]

    def _scores(self, views: Floats, ages: Floats) -> Floats:
        return np.where(views > 0, (views - 1) / (ages + 2) ** self.gravity, np.nan)

    def _ages_now(self, tally: Tally, items: Ints) -> Floats:
        ages = np.where(items < len(self.ages), self.ages.take(items, mode="clip"), np.nan)
        trained, fresh = self.data.newest - ages * SECONDS[self.unit], tally.sums[items, 1]
        since = np.fmax(trained, np.where(fresh == 0, np.nan, fresh))
        return self._ages(since, items, cast(float, tally.terms))

    def _ages(self, newest_events: Floats, items: Ints, moment: float) -> Floats:
        """Return the ages of items, from their publication or else from their newest events."""
        since, data = newest_events, self.data
        if data.interpretation.dated and (published := data.items.numbers("time")) is not None:
            since = np.where(np.isnan(published[items]), since, published[items])
        return np.maximum(moment - since, 0) / SECONDS[self.unit]
