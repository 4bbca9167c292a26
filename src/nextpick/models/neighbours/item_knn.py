"""Items like the ones that the user liked.

    score(u, i) = sum over the items j of u's history of value(u, j) * similarity(i, j)

Quick to train, easy to explain, and good on most data.
"""

from functools import cached_property
from typing import Literal

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse, reciprocal
from nextpick.models.item_graph import ItemGraph
from nextpick.models.neighbours.knn import Neighbours
from nextpick.models.neighbours.neighbourhood import query_values
from nextpick.models.scorers import Graph
from nextpick.models.settings import learned, setting
from nextpick.support.arrays import Floats


class ItemKNN(Neighbours, ItemGraph, stored_as="item-knn"):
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

    def values_of(self, queries: Queries) -> Sparse:
        return query_values(queries.histories, self.scaling)

    def departures(self, queries: Queries, surprises: Sparse) -> tuple[Floats, Floats]:
        return surprises.dense_product(self.graph.links), surprises.as_ones().dense_product(
            self.graph.links
        )

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        if most is not None and most <= self.nearest.lengths[item]:
            return self.nearest.take(np.array([item])).dense()[0]
        return super().similar_items(item)

    @cached_property
    def graph(self) -> Graph:
        if self.keeper == "candidate":
            return Graph(self.nearest.transposed())
        return Graph(self.nearest.scaled(reciprocal(self.nearest.row_sums())))
