"""Each item's nearest by the users or the orders that they share, here or on a cluster."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.kernels.neighbours import Index, nearest
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Floats, Ints


class ItemSearch(NamedTuple):
    """How items are compared: by the shrunk cosine of their columns, unless there are `scales`.

    With those, the link from j to i is scales[i] times the sum of i's column over the rows that
    have j, divided by the root of their number.
    """

    rows: Callable[[Dataset], Sparse]  # of one part of the users, with a column for each item
    k: int
    shrink: float = 0
    scales: Floats | None = None

    def index_of(self, postings: Sparse, items: slice = slice(None)) -> Index:
        """Return the index of the columns of some items."""
        if self.scales is None:
            return Index.of(postings)
        sizes = postings.column_counts().astype(np.float32)
        return Index(postings.narrowed(), self.scales[items], sizes, binary=False)

    def links(self, by_item: Sparse, index: Index, own: Ints, label: str | None = None) -> Sparse:
        """Return the links from some items to those of an index, where their places are `own`."""
        queries = by_item if self.scales is None else by_item.as_ones()
        return nearest(queries, index, self.k, self.shrink, own, label=label)


Searcher = Callable[[Any, ItemSearch], Sparse]


def nearest_items(data: Dataset, search: ItemSearch) -> Sparse:
    """Return each item's strongest links to the others, (items, items)."""
    rows, own = search.rows(data), np.arange(len(data.items))
    return search.links(rows.transposed(), search.index_of(rows), own, "Comparing items")
