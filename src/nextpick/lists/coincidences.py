"""Links that rest on one user. In sparse data they are many, and most of them are chance."""

import numpy as np

from nextpick.data.queries import Queries
from nextpick.kernels.masks import Bits, all_but
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model

FEW_FANS = 50  # of a query's items in all; with more, such links are not among its best
WELL_DESCRIBED = 0.2  # the cosine of two descriptions, from which it says more than such a link


def coincidences(model: Model, queries: Queries) -> Bits | None:
    """Return bits, (queries, bytes), of the items that at most one user links to a query's likes.

    A query whose likes have many fans, or none, has no such items, and a batch of those gives None.
    """
    data, likes = model.data, queries.histories.likes
    if queries.anchor is not None:
        likes = Sparse.from_rows([[queries.anchor]] * len(queries), likes.width)
    fans = likes.with_values(data.fans[likes.columns]).row_sums()
    if not (are_few := (fans > 0) & (fans <= FEW_FANS)).any():
        return None
    by_item = model.neighbourhood.by_item
    known = likes.where(np.repeat(are_few, likes.lengths) & (likes.columns < by_item.height))
    linked = known.sparse_product(by_item).as_ones().sparse_product(data.histories.likes)
    doubted = all_but(linked.where(linked.values > 1)._replace(width=likes.width))
    doubted[~are_few] = 0
    return doubted
