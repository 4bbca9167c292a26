"""The layout of a sparse matrix, and how a kernel reads its rows."""

from typing import Any, NamedTuple

import numpy as np

from nextpick.kernels.jit import helper, span
from nextpick.kernels.simd import prefetch
from nextpick.support.arrays import Floats, Ints

_AHEAD = 4  # rows


class Rows(NamedTuple):
    """Compressed sparse rows, as a kernel sees a `Sparse`. A row's columns need not be sorted."""

    starts: Ints  # int64; row r is entries starts[r] to starts[r + 1]
    columns: Ints  # int32
    values: Floats  # float32; a stored 0 is still an entry
    width: int


@helper
def entries(matrix: Rows, row: int) -> range:
    """Return the range of a row's entries, as unsigned positions."""
    return span(matrix.starts[row], matrix.starts[row + 1])


@helper
def column(matrix: Rows, entry: Any) -> Any:
    """Return an entry's column, unsigned, so that indexing by it needs no test for a negative."""
    return np.uint32(matrix.columns[entry])


@helper
def ask_ahead(left: Rows, entry: Any, right: Rows) -> Any:
    """In a walk from entries of `left` to rows of `right`, prefetch a coming row and return it."""
    last = np.uint64(len(left.columns) - 1)
    prefetch(right.starts, column(left, min(entry + np.uint64(2 * _AHEAD), last)))
    soon = column(left, min(entry + np.uint64(_AHEAD), last))
    start, line = right.starts[soon], 64 // right.columns.itemsize
    for at in range(start, min(right.starts[soon + 1], start + 12 * line), line):
        prefetch(right.columns, at)
    return soon


@helper
def ask_ahead_with_values(left: Rows, entry: Any, right: Rows) -> None:
    """Prefetch a coming row of `right` as `ask_ahead` does, and its values too."""
    soon = ask_ahead(left, entry, right)
    for at in range(right.starts[soon], min(right.starts[soon + 1], right.starts[soon] + 192), 16):
        prefetch(right.values, at)
