"""The items that are described most like each of many, at a cost that is not quadratic."""

from functools import cached_property

import numpy as np

from nextpick.kernels.masks import Bits, packed
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.kernels.select import largest_entries
from nextpick.kernels.sparse import Sparse
from nextpick.models.content.model import Content
from nextpick.models.content.term_vectors import TermVectors
from nextpick.models.scorers import Graph
from nextpick.support.arrays import Floats, Ints

MOST_STEPS = 2e8  # along postings, in a search from every item
SHORTEST_POSTING = 20


class Likenesses:
    """A search by description among some items, which are given best first.

    A common term leads only to the best of the items that have it, which bounds the cost.
    """

    def __init__(self, described: Content, among: Ints, weights: Floats | None = None) -> None:
        self.described, self.among, self._weights = described, among, weights
        if isinstance(described.space, TermVectors):
            self._postings = Graph(self._shortened(self.vectors(among).transposed()))

    def vectors(self, items: Ints) -> Sparse:
        """Return some items' unit vectors of terms, with any `weights` for the terms."""
        space, weights = self.described.space, self._weights
        assert isinstance(space, TermVectors)
        terms = space.of_items(items)
        if weights is None:
            return terms
        factors = np.where(
            terms.columns < len(weights), weights.take(terms.columns, mode="clip"), 1
        )
        return terms.with_values(terms.values * factors).unit_rows()

    def nearest(self, items: Ints, most: int) -> Sparse:
        """Return each item's cosines with the `most` others that are most like it, sparse.

        There is a row for each of `items`, and a column for each item of the catalogue.
        """
        described, space = self.described, self.described.space

        def by_terms(block: slice) -> Sparse:
            terms = self.vectors(items[block])
            terms = terms.where(terms.columns < self._postings.links.height)
            found, cosines = self._postings.top(terms, most + 1, self._everything)
            found[found == items[block, None]] = -1
            return largest_entries(Sparse.of_padded(found, cosines, described.width), most)

        def by_embeddings(block: slice) -> Sparse:
            assert not isinstance(space, TermVectors)
            found, cosines = space.nearest(space.vectors[items[block]], most + 1, self._among)
            found[found == items[block, None]] = -1
            return largest_entries(Sparse.of_padded(found, cosines, described.width), most)

        search = by_terms if isinstance(space, TermVectors) else by_embeddings
        return Sparse.stack(map_blocks(search, blocks_of(len(items), 1024), "Linking items"))

    @property
    def _among(self) -> Bits:
        return packed(np.isin(np.arange(self.described.width), self.among)[None])

    def _shortened(self, postings: Sparse) -> Sparse:
        lengths, longest = postings.lengths, postings.lengths.max(initial=0)
        while longest > SHORTEST_POSTING and lengths @ np.minimum(lengths, longest) > MOST_STEPS:
            longest = int(0.7 * longest)
        places = np.arange(len(postings.columns)) - postings.starts[postings.rows]
        kept = postings.where(places < longest)
        items = self.among[kept.columns]
        cosines = kept.values * self.described.tie_breaks(items)
        return Sparse.of(kept.lengths, items, cosines, self.described.width)

    @cached_property
    def _everything(self) -> Bits:
        return packed(np.ones((1, self._postings.links.width), bool))
