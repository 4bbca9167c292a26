"""What the user has picked before, most often and most lately first.

The baseline to beat wherever repeats are permitted.
"""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.models.base import Model
from nextpick.models.needs import COLLABORATIVE
from nextpick.models.reasons import History
from nextpick.models.scorers import SparseScorer
from nextpick.models.wording import Reason
from nextpick.support.arrays import Ints
from nextpick.values.dates import DAY


class BuyAgain(Model, stored_as="buy-again"):
    needs = COLLABORATIVE

    def fit(self, data: Dataset) -> None:
        pass

    def scorer(self, queries: Queries) -> SparseScorer:
        histories = queries.histories
        worth = histories.counts
        if histories.time is not None:  # less than one more pick, so it only breaks ties
            worth = worth + np.nan_to_num(1 / (2 + (self.data.newest - histories.time) / DAY))
        elif histories.position is not None:
            worth = worth + 1 / (2 + histories.later)
        scores = histories.taste.with_values(worth).where(histories.taste.values > 0)
        return SparseScorer(self, queries, scores)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        history = History.of(self.data, query)
        return list(map(history.again, np.searchsorted(history.items, items)))
