"""Models that score by following weighted links from the items of a history."""

from functools import cached_property

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.queries import Queries
from nextpick.kernels.products import FEWEST_IN_LANES, Product, Pulled, Pushed
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import COLLABORATIVE, Model

SPARSE_SHARE = 0.5  # of the catalogue; a history that reaches more is scored densely
PULLED_LINKS = 8  # for each query, cost as much as one that is pushed


class ItemGraph(Model):
    needs = COLLABORATIVE

    @cached_property
    def links(self) -> Sparse:
        """From each history item (rows) to each candidate (columns)."""
        raise NotImplementedError

    def values_of(self, queries: Queries) -> Sparse:
        return queries.taste

    def score(self, queries: Queries) -> Floats:
        scores = self.values_of(queries).times(self.links)
        scores[:, self._unreachable] = np.nan
        return scores

    def as_product(self, queries: Queries) -> Product | None:
        if len(queries) < FEWEST_IN_LANES:
            return None
        steps = self._reach[queries.taste.columns].sum() / len(queries)
        if steps > len(self.links.columns) / PULLED_LINKS:
            return Pulled(self.values_of(queries), self._arriving)
        if steps < SPARSE_SHARE * self.links.width:
            return Pushed(self.values_of(queries), self.links)
        return None

    def contributions(self, query: Queries, items: Ints) -> Floats:
        values = self.values_of(query)
        return values.values[:, None] * self.links.take(values.columns).at_columns(items)

    @cached_property
    def _arriving(self) -> Sparse:
        return self.links.transposed()

    @cached_property
    def _reach(self) -> Ints:
        return self.links.lengths

    @cached_property
    def _unreachable(self) -> Ints:
        return np.flatnonzero(self.links.column_counts() == 0)
