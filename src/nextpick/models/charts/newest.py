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
