"""Models that score by following weighted links from the items of a history."""

from functools import cached_property

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.queries import Queries
from nextpick.kernels.select import Scores
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import COLLABORATIVE, Model

SPARSE_SHARE = 0.25  # of the catalogue; a history that reaches more is scored densely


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

    def quick_score(self, queries: Queries) -> Scores:
        if (
            self._reach[queries.taste.columns].sum()
            > SPARSE_SHARE * len(queries) * self.links.width
        ):
            return self.score(queries)
        return self.values_of(queries).times_sparsely(self.links)

    def contributions(self, query: Queries, items: Ints) -> Floats:
        values = self.values_of(query)
        return values.values[:, None] * self.links.take(values.columns).at_columns(items)

    @cached_property
    def _reach(self) -> Ints:
        return self.links.lengths

    @cached_property
    def _unreachable(self) -> Ints:
        return np.flatnonzero(self.links.column_counts() == 0)
