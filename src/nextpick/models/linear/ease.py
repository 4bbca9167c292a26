"""Each item as a ridge regression on all the others (Steck 2019).

    P = (X'X + regularization * I)^-1,  B = -P / diag(P) by column, zero on the diagonal
    scores = (X * fans ^ -damping) B

Usually the most accurate single model. A large catalogue gets a sparse approximation.
"""

from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import renumbered
from nextpick.data.queries import Queries
from nextpick.kernels.sharing import shared_matrix
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Choices
from nextpick.models.item_graph import ItemGraph
from nextpick.models.linear.ease_weights import KEPT, ItemColumns, pruned, sparse_weights
from nextpick.models.scorers import DenseScorer, Graph, Scorer
from nextpick.models.settings import fraction, learned, rounded, setting
from nextpick.support.arrays import Floats, Ints, look_up
from nextpick.support.resources import available_memory

USUAL_DAMPING = 0.2  # for data without an order; with one, it lost on every set that was tried
TRIED_ITEMS = 1500  # the most popular, on which settings are compared


class EASE(ItemGraph, stored_as="ease"):
    regularization: float | None = setting(
        None,
        "The ridge penalty. By default a quick validation chooses it.",
        above=0,
        most=1e12,
        search=(10, 5000),
    )
    damping: float | None = fraction(
        None,
        "How much less a popular item of the history counts. By default a quick validation "
        "chooses 0 or 0.2.",
        search=(0, 0.4),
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
    most_items: int | None = setting(
        None,
        "Give weights only to this many of the most popular items. By default to all.",
        least=1,
    )
    block: int = setting(
        3000, "Where weights are sparse, how many items are solved together.", least=12
    )
    rows: Literal["liked", "seen"] = setting(
        "liked",
        "Learn from the liked items alone, or from all that were seen or rated. By default a quick "
        "validation chooses.",
        search=["liked", "seen"],
    )
    low_ratings: float = setting(
        1.0,
        "How much a low rating counts against the items like it. By default a quick validation "
        "chooses 1 or 0.1.",
        above=0,
        most=1,
    )

    liked: Ints = learned("liked", below="items")  # the items that have weights
    dense: Floats | None = learned("liked", "liked")
    sparse: Sparse | None = learned("liked", "liked")

    def fit(self, data: Dataset) -> None:
        by_item = pairs_of(data, self.rows).transposed()
        self.fit_to(data, ItemColumns(by_item.take(self.items_of(data))))

    def choices(self, data: Dataset) -> Choices:
        usual = usual_regularization(data)
        penalties = [rounded(usual * 2.5**step) for step in range(-3, 5)]
        all_are_liked = data.fans.sum() >= 0.95 * data.seen_by.sum()
        has_low_ratings = data.interpretation.scale is not None and not all_are_liked
        return {
            "low_ratings": (1.0, [0.1, 1.0] if has_low_ratings else [1.0]),
            "rows": ("liked", ["liked"] if all_are_liked else ["liked", "seen"]),
            "damping": (0.0, [0.0, USUAL_DAMPING]),
            "regularization": (usual, penalties),
        }

    def for_trial(self, settings: dict[str, Any]) -> Self:
        most_items = min(self.most_items or TRIED_ITEMS, TRIED_ITEMS)
        return self.copy_with(**settings, most_items=most_items)

    def items_of(self, data: Dataset) -> Ints:
        """Return the items that get weights, sorted: the `most_items` most popular with fans."""
        popular = np.argsort(-data.fans, kind="stable")[: self.most_items]
        return np.sort(popular[data.fans[popular] > 0])

    def is_exact_for(self, data: Dataset) -> bool:
        """Tell whether `dense_items` and the free memory allow an exact solution for this data."""
        items = len(self.items_of(data))
        return items <= self.dense_items and 4 * items**2 < 0.7 * available_memory()

    fits_on_one_thread = is_exact_for

    def working_bytes(self) -> int:
        return 4 * self.dense_items**2

    @property
    def plainness(self) -> float:  # type: ignore[override]
        """1 if it learns from likes alone, and otherwise 0."""
        return float(self.rows == "liked")  # or a reason might name a poor rating

    def fit_to(self, data: Dataset, columns: ItemColumns) -> None:
        """Learn the weights from the columns of X for `items_of`, which a cluster may hold."""
        self.liked = self.items_of(data)
        self.regularization = self.regularization or usual_regularization(data)
        self.dense = self.sparse = None
        penalty = self.regularization
        if not self.is_exact_for(data):
            self.sparse = sparse_weights(
                columns, data.fans[self.liked], penalty, self.keep or KEPT, self.block
            )
        elif self.keep:
            self.sparse = pruned(columns.all_weights(penalty), self.keep)
        else:
            self.dense = columns.all_weights(penalty)
        if self.damping is None:
            self.damping = 0.0 if data.has_order else USUAL_DAMPING
        if self.damping:
            scales = (data.fans[self.liked] ** -self.damping).astype(np.float32)
            if self.sparse is not None:
                self.sparse = self.sparse.scaled(scales)
            if self.dense is not None:
                self.dense *= scales[:, None]

    def values_of(self, queries: Queries) -> Sparse:
        """Return the tastes, with low ratings scaled by `low_ratings`.

        If it learned from all seen items, a merely seen one counts as a like.
        """
        taste, ratings = queries.taste, queries.histories.rating
        if self.low_ratings < 1 and ratings is not None and queries.has_dislikes:
            is_low = (taste.values < 0) & ~np.isnan(ratings)
            taste = taste.with_values(np.where(is_low, self.low_ratings, 1) * taste.values)
        if self.rows == "liked":
            return taste
        return taste.with_values(np.where(taste.values == 0, 1, taste.values))

    def bound_to(self, queries: Queries) -> Scorer:
        if self.rows == "seen" and queries.histories.focus is not None and queries.focus_leads:
            # So that what was merely seen gives way to the focus, as the rest of a history does.
            tastes = queries.taste.values
            queries = queries.with_tastes(np.where(tastes == 0, 1, tastes))
        return super().bound_to(queries)

    def scorer(self, queries: Queries) -> Scorer:
        return super().scorer(queries) if self.dense is None else DenseScorer(self, queries)

    def score(self, queries: Queries) -> Floats:
        if self.dense is None:
            return self.all_scores(queries)
        taste, places = self.values_of(queries), self._places[queries.taste.columns]
        known = Sparse(taste.starts, places, taste.values, len(self.liked)).where(places >= 0)
        scores = known.dense_product(self.dense)
        if len(self.liked) == len(self._places):
            return scores
        no_opinion = np.full(len(scores), np.nan, np.float32)
        return np.column_stack([scores, no_opinion]).take(self._places, axis=1)

    def contributions(self, query: Queries, items: Ints) -> Floats:
        if self.dense is None:
            return super().contributions(query, items)
        rows, columns = self._places[query.taste.columns], self._places[items]
        values = self.values_of(query).values * (rows >= 0)
        return self.dense[rows[:, None], columns] * values[:, None]

    def links_to(self, item: int) -> Floats | None:
        if self.dense is None or item >= self.width:
            return super().links_to(item)
        return look_up(self.dense[:, self._places[item]], self._places, 0)

    def audience_features(self, queries: Queries, item: int) -> list[Floats]:
        """The exact score where all weights are kept, or else the links that compete with it."""
        if self.dense is not None:
            links = self.links_to(item)
            return [] if links is None else [self.values_of(queries).dot(links)]
        kept, likes = self.graph.links, queries.taste.where(queries.taste.values > 0)
        strongest = kept.row_maxima()
        rivals = likes.dot(np.pad(strongest, (0, max(likes.width - len(strongest), 0))))
        return [rivals / (likes.lengths + 1), np.log(rivals.clip(0) + 1e-3)]

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        return self.score(Queries.of_items(np.array([item]), self.width))[0]

    @cached_property
    def graph(self) -> Graph:
        assert self.sparse is not None
        lengths = np.zeros(self.width, np.int64)
        lengths[self.liked] = self.sparse.lengths
        columns = self.liked.astype(np.int32)[self.sparse.columns]
        links = Sparse.of(lengths, columns, self.sparse.values, self.width)
        return Graph(shared_matrix(links), self._places >= 0)

    @cached_property
    def _places(self) -> Ints:
        return renumbered(self.liked, self.width)


def pairs_of(data: Dataset, rows: str) -> Sparse:
    """Return X, (users, items), with a 1 for each liked or each seen pair, as `rows` says."""
    return data.histories.likes if rows == "liked" else data.histories.taste.as_ones()


def usual_regularization(data: Dataset) -> float:
    """Return the default penalty, from a typical user's likes and a typical item's fans."""
    history, audience = data.typical_lengths
    return rounded(1.2 * history**0.75 * audience**0.25)
