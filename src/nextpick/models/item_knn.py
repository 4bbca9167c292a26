"""Items like the ones that the user liked.

    score(u, i) = sum over the items j of u's history of value(u, j) * similarity(i, j)

Quick to train, easy to explain, and good on most data.
"""

from functools import cached_property
from typing import Literal

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse, reciprocal
from nextpick.models.knn import Neighbours
from nextpick.models.neighbourhood import query_values
from nextpick.models.settings import learned, setting

SPARSE_SHARE = 0.25  # of the catalogue; a history that reaches more is scored densely


class ItemKNN(Neighbours):
    name = "item-knn"

    neighbors: int = setting(
        100, "How many similar items each item keeps.", least=1, most=100_000, search=(10, 1000)
    )
    keeper: Literal["candidate", "history"] = setting(
        "candidate",
        "Whose neighbours count: each candidate's, or each history item's, which then sum to 1. "
        "The second suits very sparse data.",
        search=["candidate", "history"],
    )

    nearest: Sparse = learned("items", "items")

    def fit(self, data: Dataset) -> None:
        self.nearest = self.neighbourhood.nearest_items(self.neighbors)

    def score(self, queries: Queries) -> Floats:
        scores = query_values(queries.histories, self.scaling).times(self._weights)
        scores[:, self._unknown] = np.nan
        return scores

    def sparse_score(self, queries: Queries) -> Sparse | None:
        steps = self._reach[queries.taste.columns].sum()
        if steps > SPARSE_SHARE * len(queries) * self.nearest.width:
            return None
        return query_values(queries.histories, self.scaling).times_sparsely(self._weights)

    def contributions(self, query: Queries, items: Ints) -> Floats:
        values = query_values(query.histories, self.scaling)
        return values.values[:, None] * self._weights.take(values.columns).at_columns(items)

    def departures(self, queries: Queries, surprises: Sparse) -> tuple[Floats, Floats]:
        return surprises.times(self._weights), surprises.as_ones().times(self._weights)

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        if most is not None and most <= self.nearest.lengths[item]:
            return self.nearest.take(np.array([item])).dense()[0]
        return super().similar_items(item)

    @cached_property
    def _weights(self) -> Sparse:
        """From each history item (rows) to each candidate (columns)."""
        if self.keeper == "candidate":
            return self.nearest.transposed()
        return self.nearest.scaled(reciprocal(self.nearest.row_sums()))

    @cached_property
    def _reach(self) -> Ints:
        return self._weights.lengths

    @cached_property
    def _unknown(self) -> Ints:
        return np.flatnonzero(self.nearest.lengths == 0)
