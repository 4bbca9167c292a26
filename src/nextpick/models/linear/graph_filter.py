"""A low-pass filter on the graph of items (after GF-CF; Shen et al. 2021).

    R = likes(u) ^ -0.5 * X * fans(i) ^ -0.5,   P = R'R = V diag(s) V'
    scores = (x * fans ^ -a) (P + smoothing * V diag(s ^ power) V') * fans ^ b

a is `damping` and b is `popularity`. P keeps each item's strongest links to others, and
V the `factors` smoothest directions, which stand for P's higher powers. Strong on large, sparse
data such as check-ins and books.
"""

from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.neighbours import Index, nearest
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.spectrum import leading_eigenvectors
from nextpick.models.base import Model
from nextpick.models.needs import COLLABORATIVE
from nextpick.models.scorers import DenseScorer, Factorisation, FactorScorer, Graph, Scorer
from nextpick.models.settings import fraction, learned, setting
from nextpick.support.arrays import Floats, Ints, reciprocal

FEW_FANS = 10  # with fewer, the smoothest directions would each be one small island of items


class GraphFilter(Model, stored_as="graph-filter"):
    plainness = 0.1
    needs = COLLABORATIVE

    factors: int = setting(
        256, "How many of the smoothest directions are kept.", least=1, most=2048, search=(32, 512)
    )
    neighbors: int = setting(
        200, "How many direct links each item keeps.", least=0, most=100_000, search=(30, 500)
    )
    smoothing: float = setting(
        0.2, "The weight of the smooth part against the direct links.", above=0, search=(0.05, 3)
    )
    power: float = setting(
        1.0, "The higher, the more the smoothest directions lead.", least=0, most=16, search=(0, 4)
    )
    damping: float = fraction(
        0.3, "How much less a popular item of the history counts.", search=(0, 0.7)
    )
    popularity: float = fraction(0.3, "How much popular items are favoured.", search=(0, 0.6))
    regularization: float | None = setting(
        None,
        "For the smooth part, this many times their mean is added to each user's and item's likes. "
        "By default 1 where items have under 10 fans on average, and otherwise 0.",
        least=0,
        most=100,
        search=(0, 2),
    )

    links: Sparse = learned("items", "items")
    vectors: Floats = learned("items", "width")  # with the filter's root and the popularity in them
    inputs: Floats = learned("items")  # turn an item's vector into what it adds to a history's

    def fit(self, data: Dataset) -> None:
        likes, fans = data.histories.likes, data.fans.clip(1).astype(np.float32)
        if self.regularization is None:
            has_few_fans = data.fans.sum() < FEW_FANS * np.count_nonzero(data.fans)
            self.regularization = 1.0 if has_few_fans else 0.0
        users, items = (
            (each + self.regularization * each[each > 0].mean()).clip(1) ** -0.5
            for each in (likes.lengths, data.fans)
        )
        normalised = likes.with_values(items[likes.columns]).scaled(users)
        values, vectors = leading_eigenvectors(normalised, self.factors, self.seed)
        vectors *= np.sqrt(self.smoothing * (values / values[0]) ** self.power)
        vectors *= (fans**self.popularity)[:, None]
        self.vectors, self.inputs = vectors, fans ** -(self.damping + self.popularity)
        self.links = Sparse.empty(len(fans), len(fans))
        if self.neighbors:
            onward = likes.scaled(reciprocal(likes.lengths.astype(np.float32)))
            index = Index(onward.narrowed(), fans ** (self.popularity - 0.5), fans, binary=False)
            found = nearest(likes.transposed(), index, self.neighbors, 0, np.arange(len(fans)))
            self.links = found.scaled(fans**-self.damping)  # `nearest` divides by the root

    def scorer(self, queries: Queries) -> Scorer:
        if self.neighbors:
            return DenseScorer(self, queries)
        return FactorScorer(self, queries, self._smoothed(queries.taste), self._factorisation)

    def score(self, queries: Queries) -> Floats:
        scores = self._smoothed(queries.taste) @ self.vectors.T
        scores += queries.taste.dense_product(self.links)
        scores[:, self._unknown] = np.nan
        return scores

    def contributions(self, query: Queries, items: Ints) -> Floats:
        taste = query.taste
        smooth = self.vectors[taste.columns] @ self.vectors[items].T
        smooth *= (taste.values * self.inputs[taste.columns])[:, None]
        return smooth + Graph(self.links).terms(taste, items)

    def _smoothed(self, taste: Sparse) -> Floats:
        inputs = taste.with_values(taste.values * self.inputs[taste.columns])
        return inputs.dense_product(self.vectors)

    @cached_property
    def _unknown(self) -> Ints:
        return np.flatnonzero(~self._factorisation.known & (self.links.column_counts() == 0))

    @cached_property
    def _factorisation(self) -> Factorisation:
        return Factorisation(self.vectors)
