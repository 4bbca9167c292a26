"""Which items each query of a block may be given."""

import numpy as np

from nextpick.arrays import Bools
from nextpick.kernels.jit import kernel
from nextpick.kernels.sparse import Sparse, column, entries


@kernel
def permitted_items(
    seen: Sparse, hide_seen: bool, allowed: Bools, unlocked: Bools, unlocks: Sparse
) -> Bools:
    """The `unlocked` items, and those `allowed` ones that an item of the history unlocks."""
    permitted = np.empty((len(seen.starts) - 1, len(allowed)), np.bool_)
    for row in range(len(permitted)):
        for item in range(len(allowed)):
            permitted[row, item] = unlocked[item]
        for outer in entries(seen, row):
            for inner in entries(unlocks, column(seen, outer)):
                permitted[row, column(unlocks, inner)] = allowed[column(unlocks, inner)]
        if hide_seen:
            for entry in entries(seen, row):
                permitted[row, column(seen, entry)] = False
    return permitted
