"""Changing a few rows of a large array in place, at a cost that follows the change.

The caller must be the array's only holder.
"""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Array, Ints

SPARE_SHARE = 0.125

_roomy: WeakValueDictionary[int, Array] = WeakValueDictionary()  # buffers with spare rows, by id


def grown(array: Array, size: int, fill: Any) -> Array:
    """Return the array lengthened to `size` rows, with `fill` in the new ones.

    The result has spare rows behind it, so it is copied again only when those run out.
    """
    room = _roomy.get(id(array.base))
    if room is None or len(room) < size:
        room = np.empty((size + int(SPARE_SHARE * size) + 64, *array.shape[1:]), array.dtype)
        room[: len(array)] = array
        _roomy[id(room)] = room
    room[len(array) : size] = fill
    return room[:size]


def with_rows(matrix: Sparse, rows: Ints, new: Sparse, height: int) -> Sparse:
    """Return the matrix grown to `height` rows, with the distinct `rows` replaced by `new`'s.

    It reuses the arrays of `matrix`, which must not be used afterwards.
    """
    order = np.argsort(rows)
    rows, new, end = rows[order], new.take(order), matrix.starts[-1]
    starts, width = grown(matrix.starts, height + 1, end), max(matrix.width, new.width)
    growth = new.lengths - (starts[rows + 1] - starts[rows])
    cells = matrix.columns, matrix.values
    if growth.any():
        moved, gaps = starts[rows[growth != 0]], growth[growth != 0]
        if moved[0] == end:  # nothing follows them
            cells = grown(cells[0], end + gaps.sum(), 0), grown(cells[1], end + gaps.sum(), 0)
        else:
            cells = _spliced(cells[0], moved, gaps), _spliced(cells[1], moved, gaps)
        starts[rows[0] + 1 :] += np.repeat(growth.cumsum(), np.diff(rows, append=height))
    changed = Sparse(starts, *cells, width)
    _, entries = changed.entries_of(rows)
    changed.columns[entries], changed.values[entries] = new.columns, new.values
    return changed


def _spliced(cells: Array, places: Ints, gaps: Ints) -> Array:
    """Return `cells` with `gaps` zeros inserted at `places`. A negative gap removes cells."""
    parts, done = [], 0
    for place, gap in zip(places.tolist(), gaps.tolist(), strict=True):
        parts += [cells[done:place], np.zeros(max(gap, 0), cells.dtype)]
        done = place - min(gap, 0)
    return np.concatenate([*parts, cells[done:]])
