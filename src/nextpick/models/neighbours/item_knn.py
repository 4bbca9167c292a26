"""Items like the ones that the user liked.

    score(u, i) = sum over the items j of u's history of value(u, j) * similarity(i, j)

Quick to train, easy to explain, and good on most data.
"""

from functools import cached_property
from typing import Literal

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.sharing import shared_matrix
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Choices, Model
from nextpick.models.item_graph import ItemGraph, among_common, least_fans
from nextpick.models.neighbours.item_search import ItemSearch, Searcher, nearest_items
from nextpick.models.neighbours.knn import Neighbours
from nextpick.models.neighbours.neighbourhood import SHRINK_HELP, Neighbourhood, query_values
from nextpick.models.scorers import Graph
from nextpick.models.settings import learned, neighbour_count, setting
from nextpick.support.arrays import Floats, reciprocal

SPARSE_SHARE = 0.004  # of all pairs of a user and an item are likes, at most, in sparse data
FEWEST_FANS = 10  # of an item on average, for its own neighbours to be more than chance
USUAL_SHRINK = {"candidate": 10.0, "history": 40.0}


class ItemKNN(Neighbours, ItemGraph, stored_as="item-knn"):
    shrink: float | None = setting(
        None, f"{SHRINK_HELP} By default a quick validation chooses it.", least=0, search=(1, 1000)
    )
    neighbors: int = neighbour_count(
        100,
        "How many similar items each item keeps. Unless you give this, shrink or keeper, a quick "
        "validation chooses.",
        search=(10, 1000),
    )
    keeper: Literal["candidate", "history"] | None = setting(
        None,
        "Whose neighbours count: each candidate's, or each history item's, which then sum to 1. "
        "By default a quick validation chooses it.",
        search=["candidate", "history"],
    )

    least_fans: int = least_fans()

    nearest: Sparse = learned("items", "items")

    def fit(self, data: Dataset, searcher: Searcher = nearest_items) -> None:
        usual, scaling = usual_keeper(data), self.scaling
        self.keeper = self.keeper or usual
        self.shrink = USUAL_SHRINK[usual] if self.shrink is None else self.shrink

        def vectors(part: Dataset) -> Sparse:
            return Neighbourhood(part, scaling, 0).by_user

        self.nearest = searcher(data, ItemSearch(vectors, self.neighbors, self.shrink))

    def prune(self) -> None:
        self.nearest = among_common(self.nearest, self.data, self.least_fans)

    def choices(self, data: Dataset) -> Choices:
        keeper, is_rated = usual_keeper(data), data.interpretation.scale is not None
        return {
            "keeper": (keeper, [keeper] if is_rated else list(USUAL_SHRINK)),
            "neighbors": (self.neighbors, [10, 30, 100, 300]),
            "shrink": (USUAL_SHRINK[keeper], [0.0, 10.0, 40.0, 160.0, 640.0]),
        }

    def fitted_like(self, other: Model) -> Model | None:
        """Reuse the fit of a model that differs only in `keeper`, which changes no neighbour."""
        twin = other.copy_with(keeper=self.keeper) if type(other) is type(self) else None
        return twin if twin and twin.settings() == self.settings() else None

    def values_of(self, queries: Queries) -> Sparse:
        """Return the tastes or, under a `scaling`, the centred ratings."""
        return query_values(queries.histories, self.scaling)

    def departures(self, queries: Queries, surprises: Sparse) -> tuple[Floats, Floats]:
        links = self.graph.links
        return surprises.dense_product(links), surprises.as_ones().dense_product(links)

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        kept = self.nearest.take(np.array([item]))
        if most is not None and self.least_fans == 1 and most <= len(kept.columns):
            return kept.dense()[0]
        return super().similar_items(item)

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        assert self.shrink is not None
        return Neighbourhood(self.data, self.scaling, self.shrink)

    @cached_property
    def graph(self) -> Graph:
        if self.keeper == "candidate":
            return Graph(shared_matrix(self.nearest.transposed()))
        return Graph(shared_matrix(self.nearest.scaled(reciprocal(self.nearest.row_sums()))))


def usual_keeper(data: Dataset) -> Literal["candidate", "history"]:
    """Return the default `keeper`: "history" for sparse data with enough fans and no ratings.

    Ratings are predicted by the candidate's own neighbours, so data with ratings keeps those.
    """
    likes, items = data.fans.sum(), np.count_nonzero(data.fans)
    users = data.total(lambda part: np.count_nonzero(part.histories.likes.lengths))
    suits = FEWEST_FANS * items <= likes <= SPARSE_SHARE * users * items
    return "history" if suits and data.interpretation.scale is None else "candidate"
