"""Neighbours each name their best unseen items."""

import numpy as np

from nextpick.kernels.jit import kernel
from nextpick.kernels.rows import column, entries
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Ints


@kernel
def cast_votes(neighbours: Sparse, favourites: Sparse, seen: Sparse, votes: int) -> Ints:
    """Return the items that each entry of `neighbours` votes for, (entries, votes), padded with -1.

    They are the neighbour's first `favourites` that the query has not seen. Each row of
    `favourites` is in order of preference, and `seen` has a row for each query.
    """
    ballots = np.full((len(neighbours.columns), votes), -1, np.int32)
    is_seen = np.zeros(favourites.width, np.bool_)
    for row in range(len(neighbours.starts) - 1):
        for entry in entries(seen, row):
            is_seen[column(seen, entry)] = True
        for voter in entries(neighbours, row):
            cast = 0
            for entry in entries(favourites, column(neighbours, voter)):
                if cast == votes:
                    break
                if not is_seen[column(favourites, entry)]:
                    ballots[voter, cast] = column(favourites, entry)
                    cast += 1
        for entry in entries(seen, row):
            is_seen[column(seen, entry)] = False
    return ballots
