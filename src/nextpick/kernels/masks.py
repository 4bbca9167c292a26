"""Which items each query of a block may be given, as a bit for each."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextpick.kernels.jit import helper, kernel
from nextpick.kernels.rows import column, entries
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Bools, Ints

Bits: TypeAlias = NDArray[np.uint8]


def packed(marks: Bools) -> Bits:
    """Return a mask as bits, eight items to a byte along the last axis, the lowest bit first."""
    return np.packbits(marks, axis=-1, bitorder="little")


def unpacked(bits: Bits, items: int) -> Bools:
    """Return bits as a mask whose last axis has `items` places."""
    return np.unpackbits(bits, axis=-1, count=items, bitorder="little").view(bool)


@kernel
def permitted_items(hidden: Sparse, seen: Sparse, usual: Bits, unlocks: Sparse) -> Bits:
    """Return bits, (queries, bytes), of the `usual` and the unlocked items less the `hidden` ones.

    An item is unlocked if `unlocks` lists it in the row of an item that the query has `seen`.
    """
    permitted = np.empty((len(seen.starts) - 1, len(usual)), np.uint8)
    for row in range(len(permitted)):
        for place in range(len(usual)):
            permitted[row, place] = usual[place]
        if len(unlocks.columns):
            for outer in entries(seen, row):
                if column(seen, outer) >= len(unlocks.starts) - 1:  # added since training
                    continue
                for inner in entries(unlocks, column(seen, outer)):
                    item = column(unlocks, inner)
                    permitted[row, item >> 3] |= 1 << (item & 7)
        for entry in entries(hidden, row):
            item = column(hidden, entry)
            permitted[row, item >> 3] &= ~(1 << (item & 7))
    return permitted


@kernel
def without(bits: Bits, items: Sparse) -> Bits:
    """Return a copy of the bits in which each row's `items` are cleared."""
    fewer = bits.copy()
    for row in range(len(fewer)):
        for entry in entries(items, row):
            item = column(items, entry)
            fewer[row, item >> 3] &= ~(1 << (item & 7))
    return fewer


@kernel
def all_but(items: Sparse) -> Bits:
    """Return bits, (rows, bytes), that are set for every item except each row's `items`."""
    everything = np.full((len(items.starts) - 1, -(-items.width // 8)), 255, np.uint8)
    for row in range(len(everything) if items.width else 0):
        everything[row, -1] >>= -items.width % 8
    return without(everything, items)


@kernel
def first_set(bits: Bits, order: Ints, k: int) -> Ints:
    """Return each row's first k items of `order` whose bits are set, (rows, k), padded with -1."""
    found = np.full((len(bits), k), -1, np.int32)
    for row in range(len(bits)):
        count = 0
        for item in order:
            if count == k:
                break
            found[row, count] = item
            count += is_set(bits, row, item)
        found[row, count:] = -1
    return found


@kernel
def any_marked(groups: Sparse, marks: Bools) -> Bools:
    """Return a mask of the rows that have a marked column."""
    found = np.zeros(len(groups.starts) - 1, np.bool_)
    for row in range(len(found)):
        for entry in entries(groups, row):
            if marks[column(groups, entry)]:
                found[row] = True
                break
    return found


def counts_of(bits: Bits) -> Ints:
    """Return the number of set bits in each row."""
    return np.bitwise_count(bits).sum(axis=1, dtype=np.int64)


@kernel
def set_items(bits: Bits, most: int) -> Ints:
    """Return each row's first `most` items whose bits are set, (rows, most), padded with -1."""
    found = np.full((len(bits), most), -1, np.int32)
    for row in range(len(bits)):
        count = 0
        for byte in range(bits.shape[1]):
            if bits[row, byte]:
                for item in range(8 * byte, 8 * byte + 8):
                    if count < most and is_set(bits, row, item):
                        found[row, count] = item
                        count += 1
    return found


@helper
def is_set(bits: Bits, row: Any, item: Any) -> bool:
    """Tell whether an item's bit is set in this row."""
    return bits[row, item >> 3] >> (item & 7) & 1 == 1
