"""Each item as a ridge regression on all the others (Steck 2019).

    P = (X'X + regularization * I)^-1,  B = -P / diag(P) by column, zero on the diagonal
    scores = X B

Usually the most accurate single model. A large catalogue gets a sparse approximation.
"""

from functools import cached_property

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.dataset import Dataset
from nextpick.data.entities import renumbered
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import COLLABORATIVE, Model
from nextpick.models.linear.ease_weights import KEPT, ItemColumns, pruned, sparse_weights
from nextpick.models.settings import learned, rounded, setting
from nextpick.resources import available_memory


class EASE(Model, stored_as="ease"):
    name = "ease"
    needs = COLLABORATIVE

    regularization: float | None = setting(
        None,
        "The ridge penalty. By default it follows the data.",
        above=0,
        most=1e12,
        search=(10, 5000),
    )
    dense_items: int = setting(
        15_000,
        "The most items to solve exactly, at 4 bytes a pair. Past it, or past the free memory, "
        "weights are sparse.",
        least=1,
    )

    keep: int | None = setting(
        None,
        "Keep only each item's largest weights, for a smaller file. By default all, or 500 "
        "where they are sparse.",
        least=1,
    )

    liked: Ints = learned("liked", below="items")  # the items that have weights
    dense: Floats | None = learned("liked", "liked")
    sparse: Sparse | None = learned("liked", "liked")

    def fit(self, data: Dataset) -> None:
        self.fit_to(data, ItemColumns(data.histories.likes.transposed().without_empty_rows()))

    def fit_to(self, data: Dataset, columns: ItemColumns) -> None:
        self.liked = np.flatnonzero(data.fans)
        self.regularization = self.regularization or usual_regularization(data)
        self.dense = self.sparse = None
        items, penalty = len(self.liked), self.regularization
        if items > self.dense_items or 4 * items**2 >= 0.7 * available_memory():
            self.sparse = sparse_weights(columns, data.fans[self.liked], penalty, self.keep or KEPT)
        elif self.keep:
            self.sparse = pruned(columns.all_weights(penalty), self.keep)
        else:
            self.dense = columns.all_weights(penalty)

    def score(self, queries: Queries) -> Floats:
        return self.spread(queries.taste)

    def spread(self, values: Sparse) -> Floats:
        """The scores for any values on the items of the histories."""
        places = self._places[values.columns]
        known = Sparse(values.starts, places, values.values, len(self.liked)).where(places >= 0)
        scores = known.times(self._weights)
        if len(self.liked) == values.width:
            return scores
        no_opinion = np.full(len(scores), np.nan, np.float32)
        return np.column_stack([scores, no_opinion]).take(self._places, axis=1)

    def contributions(self, query: Queries, items: Ints) -> Floats:
        rows, columns = self._places[query.taste.columns], self._places[items]
        weights = self._weights
        if isinstance(weights, Sparse):
            between = weights.take(rows).at_columns(columns)
        else:
            between = weights[rows[:, None], columns]
        return between * (query.taste.values * (rows >= 0))[:, None]

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        return self.spread(Sparse.from_rows([[item]], len(self.data.items)))[0]

    @property
    def _weights(self) -> Floats | Sparse:
        weights = self.sparse if self.dense is None else self.dense
        assert weights is not None
        return weights

    @cached_property
    def _places(self) -> Ints:
        return renumbered(self.liked, len(self.data.items))


def usual_regularization(data: Dataset) -> float:
    history, audience = data.typical_lengths
    return rounded(1.2 * history**0.75 * audience**0.25)
