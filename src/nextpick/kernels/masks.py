"""Which items each query of a block may be given, as a bit for each."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextpick.arrays import Bools
from nextpick.kernels.jit import helper, kernel
from nextpick.kernels.sparse import Sparse, column, entries

Bits: TypeAlias = NDArray[np.uint8]


def packed(marks: Bools) -> Bits:
    return np.packbits(marks, axis=-1, bitorder="little")


def unpacked(bits: Bits, items: int) -> Bools:
    return np.unpackbits(bits, axis=-1, count=items, bitorder="little").view(bool)


@kernel
def permitted_items(hidden: Sparse, seen: Sparse, usual: Bits, unlocks: Sparse) -> Bits:
    """The `usual` items and those that a seen item unlocks, less the `hidden` ones."""
    permitted = np.empty((len(seen.starts) - 1, len(usual)), np.uint8)
    for row in range(len(permitted)):
        for place in range(len(usual)):
            permitted[row, place] = usual[place]
        if len(unlocks.columns):
            for outer in entries(seen, row):
                for inner in entries(unlocks, column(seen, outer)):
                    item = column(unlocks, inner)
                    permitted[row, item >> 3] |= 1 << (item & 7)
        for entry in entries(hidden, row):
            item = column(hidden, entry)
            permitted[row, item >> 3] &= ~(1 << (item & 7))
    return permitted


@helper
def is_set(bits: Bits, row: Any, item: Any) -> bool:
    return bits[row, item >> 3] >> (item & 7) & 1 == 1
