"""Walks from the items of histories along weighted links, at a cost that follows the links walked.

`sums` is scratch: it comes as zeros and is left so. An item of -1, or past the links, has no score.
"""

from typing import Any, NamedTuple

import numpy as np

from nextpick.kernels.jit import helper, kernel, span
from nextpick.kernels.masks import Bits
from nextpick.kernels.rows import column, entries
from nextpick.kernels.simd import LANES, load, masked, prefetch, size_of, store
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.top_scores import leading_keys, put_in_order
from nextpick.support.arrays import Bools, Floats, Ints

_SIZE = size_of(LANES)
_LINES_AHEAD = 8  # of a coming row, that memory is asked for
_SCANNED_STEPS = 12  # a scan of this many items costs as much as retracing one step


class Room(NamedTuple):
    """Working arrays for finding the best of a walk's sums."""

    scores: Floats
    items: Ints
    keys: Ints


@helper
def room_for(width: int) -> Room:
    """Return uninitialised working arrays for choosing among `width` items."""
    size = width + 1
    return Room(np.empty(size, np.float32), np.empty(size, np.int32), np.empty(size, np.int64))


@kernel
def walk_at(
    histories: Sparse, links: Sparse, largest: bool, reachable: Bools, items: Ints, sums: Floats
) -> Floats:
    """Return histories @ links at `items`, (rows, n), with NaN for an item that is not reachable.

    With `largest`, a maximum replaces the sum.
    """
    scores = np.empty(items.shape, np.float32)
    for row in range(len(items)):
        steps = walk(histories, row, links, largest, sums)
        read_sums(sums, reachable, items[row], scores[row])
        clear_sums(histories, row, links, steps, sums)
    return scores


@kernel
def walk_top(
    histories: Sparse, links: Sparse, largest: bool, permitted: Bits, n: int, sums: Floats
) -> tuple[Ints, Floats]:
    """Return the n best permitted items of histories @ links and their scores, each (rows, n).

    Only positive scores count, and -1 and NaN pad short rows. One row of `permitted` may serve for
    all. With `largest`, a maximum replaces the sum.
    """
    height, room = len(histories.starts) - 1, room_for(links.width)
    items, scores = np.empty((height, n), np.int32), np.empty((height, n), np.float32)
    for row in range(height):
        steps, own = walk(histories, row, links, largest, sums), min(row, len(permitted) - 1)
        if is_wide(steps, links):
            count = lead_by_scan(sums[: links.width], permitted[own], n, room)
            clear_sums(histories, row, links, steps, sums)
        else:
            count = lead_by_retracing(histories, row, links, sums, permitted[own], n, room)
        put_in_order(room.keys[:count], items[row], scores[row], n)
    return items, scores


@kernel
def walk_terms(history: Sparse, links: Sparse, items: Ints, places: Floats) -> Floats:
    """Return what each entry of one history adds to some distinct items, (entries, items)."""
    terms = np.zeros((len(history.columns), len(items)), np.float32)
    for place in range(len(items)):
        places[items[place]] = place + 1
    for outer in entries(history, 0):
        for link in entries(links, column(history, outer)):
            marked = places[column(links, link)]
            if marked:
                terms[outer, int(marked) - 1] = history.values[outer] * links.values[link]
    for item in items:
        places[item] = 0
    return terms


@kernel
def dots_at(left: Sparse, right: Sparse, rows: Ints, spread: Floats) -> Floats:
    """Return the dot product of each row of `left` with the rows of `right` that `rows` lists for
    it.

    The result has the shape of `rows`. An empty row of `right`, or -1, gives NaN.
    """
    dots = np.full(rows.shape, np.nan, np.float32)
    for row in range(len(rows)):
        for entry in entries(left, row):
            spread[column(left, entry)] = left.values[entry]
        for place in range(rows.shape[1]):
            other = rows[row, place]
            if other >= 0 and right.starts[other + 1] > right.starts[other]:
                dots[row, place] = _dot(right, other, spread)
        for entry in entries(left, row):
            spread[column(left, entry)] = 0
    return dots


@kernel
def cosines_of_sums(
    weights: Sparse, row_of: Ints, vectors: Sparse, items: Ints, sums: Floats
) -> Floats:
    """Return the cosines of each row's weighted sum of unit vectors with its `items`' vectors.

    `row_of` gives each item's row of `vectors`, or -1. The result has the shape of `items`, with
    NaN for an item that has no vector.
    """
    known = Sparse(weights.starts, weights.columns.copy(), weights.values.copy(), 0)
    for entry in range(len(known.columns)):
        assert weights.columns[entry] < len(row_of)
        own = row_of[weights.columns[entry]]
        known.columns[entry], known.values[entry] = max(own, 0), known.values[entry] * (own >= 0)
    cosines = np.full(items.shape, np.nan, np.float32)
    for row in range(len(items)):
        walk(known, row, vectors, False, sums)
        for place, item in enumerate(items[row]):
            own = row_of[item] if 0 <= item < len(row_of) else -1
            if own >= 0 and len(entries(vectors, own)):
                cosines[row, place] = _dot(vectors, own, sums)
        square = 0.0
        for outer in entries(known, row):
            for entry in entries(vectors, column(known, outer)):
                square += sums[column(vectors, entry)] ** 2
                sums[column(vectors, entry)] = 0
        scale = np.float32(1 / np.sqrt(square) if square > 0 else 0)
        for place in span(0, items.shape[1]):
            cosines[row, place] *= scale
    return cosines


@helper
def _dot(matrix: Sparse, row: int, spread: Floats) -> Any:
    dot = np.float32(0)
    for entry in entries(matrix, row):
        dot += matrix.values[entry] * spread[column(matrix, entry)]
    return dot


@kernel
def values_at(matrix: Sparse, columns: Ints, spread: Floats) -> Floats:
    """Return each row's values at its `columns`, (rows, n), with 0 for no entry and for -1."""
    values = np.zeros(columns.shape, np.float32)
    for row in range(len(columns)):
        for entry in entries(matrix, row):
            spread[column(matrix, entry)] = matrix.values[entry]
        for place in range(columns.shape[1]):
            if columns[row, place] >= 0:
                values[row, place] = spread[columns[row, place]]
        for entry in entries(matrix, row):
            spread[column(matrix, entry)] = 0
    return values


@kernel
def walk(histories: Sparse, row: int, links: Sparse, largest: bool, sums: Floats) -> int:
    """Add one row of histories @ links to `sums`, and return the number of links followed.

    With `largest`, a maximum replaces the sum.
    """
    steps, last = steps_from(histories, row, links), np.uint64(histories.starts[row + 1] - 1)
    for outer in entries(histories, row):
        soon = links.starts[column(histories, min(outer + np.uint64(3), last))]
        for line in range(_LINES_AHEAD):  # a loop as long as the row would cost a wrong branch
            prefetch(links.columns, soon + LANES * line)
            prefetch(links.values, soon + LANES * line)
        source, weight = column(histories, outer), histories.values[outer]
        if weight == 0:
            continue
        if largest:
            for link in entries(links, source):
                target = column(links, link)
                sums[target] = max(sums[target], weight * links.values[link])
        else:
            for link in entries(links, source):
                sums[column(links, link)] += weight * links.values[link]
    return steps


@helper
def steps_from(histories: Sparse, row: int, links: Sparse) -> int:
    """Return the number of links that a walk from this row would follow.

    It also prefetches the start of all their rows at once, which a walk would wait for in turn.
    """
    steps = 0
    for outer in entries(histories, row):
        source = column(histories, outer)
        prefetch(links.columns, links.starts[source])
        prefetch(links.values, links.starts[source])
        steps += len(entries(links, source)) * (histories.values[outer] != 0)
    return steps


@helper
def is_wide(steps: int, links: Sparse) -> bool:
    """Tell whether scanning every item costs less than retracing a walk of this many steps."""
    return steps * _SCANNED_STEPS > links.width


@helper
def read_sums(sums: Floats, reachable: Bools, items: Ints, scores: Floats) -> None:
    """Fill `scores` with the sums of `items`, and with NaN for -1 or an unreachable item."""
    for place in range(len(items)):
        item = np.uint32(items[place])
        scores[place] = sums[item] if item < len(reachable) and reachable[item] else np.nan


@kernel
def clear_sums(histories: Sparse, row: int, links: Sparse, steps: int, sums: Floats) -> None:
    """Set `sums` back to zeros after a walk of `steps` steps from this row."""
    if is_wide(2 * steps, links):
        for target in span(0, links.width):
            sums[target] = 0
        return
    for outer in entries(histories, row):
        if histories.values[outer] != 0:
            for link in entries(links, column(histories, outer)):
                sums[column(links, link)] = 0


@kernel
def lead_by_scan(sums: Floats, permitted: Bits, n: int, room: Room) -> int:
    """Put the keys of the n best permitted positive sums in `room.keys`, and return their number.

    The keys are in no order, and `sums` stays as it is.
    """
    blocks, scores = len(sums) // LANES, room.scores[: len(sums)]
    for block in range(blocks):
        store(scores, block, masked(load(sums, block, _SIZE), permitted, block))
    for item in range(blocks * LANES, len(sums)):
        scores[item] = sums[item] * (permitted[item >> 3] >> (item & 7) & 1)
    return leading_keys(scores, None, n, room.keys)


@kernel
def lead_by_retracing(
    histories: Sparse, row: int, links: Sparse, sums: Floats, permitted: Bits, n: int, room: Room
) -> int:
    """Do as `lead_by_scan` does after a walk that is not wide, by following its links again.

    It clears the sums on the way, so that no item counts twice.
    """
    (scores, items, keys), count = room, np.uint64(0)
    for outer in entries(histories, row):
        if histories.values[outer] != 0:
            for link in entries(links, column(histories, outer)):
                item = column(links, link)
                scores[count] = sums[item] * np.float32(permitted[item >> 3] >> (item & 7) & 1)
                items[count], sums[item] = item, 0
                count += np.uint64(1)
    return leading_keys(scores[:count], items, n, keys)
