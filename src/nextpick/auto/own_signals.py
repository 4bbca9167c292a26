"""Models that say too little to be used alone, but tell a ranker what no other signal does."""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.models.base import Chart
from nextpick.models.composite.wrapper import Wrapper
from nextpick.models.reasons import crowd_verb
from nextpick.models.scorers import Scorer
from nextpick.models.sequential.repurchase import Repurchase, time_since
from nextpick.models.settings import setting
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Floats, Ints, tally


class OnFocus(Wrapper, stored_as="on-focus"):
    """Another model, asked with the basket or the visit alone."""

    reads_focus = True

    def scorer(self, queries: Queries) -> Scorer:
        return self.parts[0].bound_to(queries.focus_alone())

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        self.width = len(self.data.items)


class PopularLast(Chart, stored_as="popular-last"):
    """Without a clock, what is popular now shows at the ends of histories, or in the last ones."""

    steps: float = setting(1.0, "From a history's end, after which a like counts half.", above=0)
    share: float = setting(1e9, "Of the users, from the last, likewise.", above=0)

    def fit(self, data: Dataset) -> None:
        steps, share, users = self.steps, self.share, len(data.users)

        def count(part: Dataset) -> Floats:
            taste = part.histories.taste
            halvings = np.nan_to_num(time_since(part.histories, part) - 1, nan=np.inf) / steps
            halvings += (1 - (part.first_user + taste.rows) / users) / share
            weights = np.maximum(0.5**halvings, 1e-9) * (taste.values > 0)
            return tally(taste.columns, taste.width, weights)

        self.scores = data.total(count)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        return [Reason("often lately", verb=crowd_verb(self.data))] * len(items)


class Picks(Chart, stored_as="picks"):
    """Popularity in which every repeat counts."""

    def fit(self, data: Dataset) -> None:
        def count(part: Dataset) -> Floats:
            taste = part.histories.taste
            return tally(taste.columns, taste.width, part.histories.counts * (taste.values > 0))

        self.scores = data.total(count)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        verb = crowd_verb(self.data)
        return [
            Reason("picks", verb=verb, times=Count(count, "time")) for count in self.scores[items]
        ]


class RepeatRate(Chart, stored_as="repeat-rate"):
    """The share of an item's users who picked it again."""

    signed = False

    def fit(self, data: Dataset) -> None:
        self.scores = np.log(Repurchase().fitted(data).rates)
