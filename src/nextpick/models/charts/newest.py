"""What was published last. It is the fallback for a catalogue that has dates and no events yet."""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.models.base import Chart
from nextpick.models.wording import Reason
from nextpick.support.arrays import Ints
from nextpick.values.dates import DAY, format_day


class Newest(Chart, stored_as="newest"):
    signed = False

    def lacks(self, data: Dataset) -> str | None:
        if data.items.numbers("time") is None:
            return "publication times. Pass --item-column time=NAME."
        return None

    def fit(self, data: Dataset) -> None:
        published = data.items.numbers("time")
        assert published is not None
        self.scores = (published - np.fmax.reduce(published)) / DAY

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        self.widen()
        self.fit(self.data)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        published = self.data.items.numbers("time")
        assert published is not None
        return [Reason("published", day=format_day(each)) for each in published[items]]


class FirstSeen(Chart):
    """The newest items by their first events. One that is added later is new from then on."""

    needs = ("events", "times")
    signed = False

    def fit(self, data: Dataset) -> None:
        first = np.full(len(data.items), np.nan)
        np.fmin.at(first, data.histories.taste.columns, data.histories.first_times())
        np.fmin.at(first, data.anonymous.item, data.anonymous.filled("time"))
        self.scores = (first - data.newest) / DAY
        self._put_added_first()

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        if len(self.scores) < len(self.data.items):
            self.widen()
            self._put_added_first()

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        return [Reason("new")] * len(items)

    def _put_added_first(self) -> None:
        trained = self.data.items.first_added or len(self.scores)
        self.scores[trained:] = 1 + np.arange(len(self.scores) - trained)
