"""What the user has picked before, most often and most lately first.

The baseline to beat wherever repeats are permitted.
"""

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.dataset import Dataset
from nextpick.data.dates import DAY
from nextpick.data.queries import Queries
from nextpick.models.base import COLLABORATIVE, Model
from nextpick.models.reasons import History


class BuyAgain(Model, stored_as="buy-again"):
    name = "buy-again"
    needs = COLLABORATIVE

    def fit(self, data: Dataset) -> None:
        pass

    def score(self, queries: Queries) -> Floats:
        histories = queries.histories
        worth = histories.counts
        if histories.time is not None:  # less than one more pick, so it only breaks ties
            worth = worth + np.nan_to_num(1 / (2 + (self.data.newest - histories.time) / DAY))
        elif histories.position is not None:
            worth = worth + 1 / (2 + histories.later)
        return histories.taste.holding(worth * (histories.taste.values > 0)).dense()

    def reasons(self, query: Queries, items: Ints) -> list[str]:
        history = History(self.data, query)
        return list(map(history.again, np.searchsorted(history.items, items)))
