"""Nearest rows by shrunk cosine, found through the columns that they share."""

from typing import Any, NamedTuple

import numpy as np

from nextpick.kernels.graph import room_for
from nextpick.kernels.jit import helper, kernel, span
from nextpick.kernels.pool import blocks_by_work, map_blocks
from nextpick.kernels.rows import ask_ahead, ask_ahead_with_values, column, entries
from nextpick.kernels.select import position_of, score_of
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.top_scores import leading_keys
from nextpick.support.arrays import Floats, Ints, reciprocal


class Index(NamedTuple):
    """Vectors to search among, stored by coordinate: a row lists the vectors that have it."""

    postings: Sparse
    inverse_norms: Floats
    sizes: Floats
    binary: bool

    @staticmethod
    def of(postings: Sparse) -> "Index":
        """Return the index of the vectors that are the columns of `postings`."""
        binary = bool((postings.values == 1).all())
        sizes = postings.column_counts()
        squares = sizes if binary else postings.with_values(postings.values**2).column_sums()
        inverse_norms = reciprocal(np.sqrt(squares))
        return Index(postings.narrowed(), inverse_norms, sizes.astype(np.float32), binary)


def nearest(
    queries: Sparse,
    index: Index,
    k: int,
    shrink: float,
    itself: Ints,
    skip_twins: bool = False,
    label: str | None = None,
) -> Sparse:
    """Return each query's k highest positive similarities, (queries, vectors), in no order.

    The similarity is the cosine times n / (n + shrink), for n shared coordinates. `itself` is the
    vector that each query must not find, or -1. `skip_twins` leaves out the vectors that have
    exactly the query's coordinates.
    """
    k = min(k, index.postings.width)
    binary = index.binary and bool((queries.values == 1).all())
    lengths = np.empty(queries.height, np.int64)
    found = np.empty(queries.height * k, np.int32)
    similarities = np.empty(queries.height * k, np.float32)
    itself = itself.astype(np.int32)

    def search(block: slice) -> slice:
        first, options = block.start * k, (k, np.float32(shrink), binary, skip_twins)
        outputs = lengths[block], found[first:], similarities[first:]
        count = _search(queries.take(block), index, itself[block], *options, *outputs)
        return slice(first, first + count)

    if queries.height == 1:
        filled = search(slice(0, 1))
        return Sparse.of(lengths, found[filled], similarities[filled], index.postings.width)
    work, end = queries.as_ones().dot(index.postings.lengths), 0
    for filled in map_blocks(search, blocks_by_work(work + 10 * k), label):
        start, end = end, end + filled.stop - filled.start  # close the gaps between the blocks
        found[start:end], similarities[start:end] = found[filled], similarities[filled]
    return Sparse.of(lengths, found[:end], similarities[:end], index.postings.width)


@kernel
def _search(
    queries: Sparse,
    index: Index,
    itself: Ints,
    k: int,
    shrink: Any,
    binary: bool,
    skip_twins: bool,
    lengths: Ints,
    found: Ints,
    similarities: Floats,
) -> int:
    width, end, postings = index.postings.width, 0, index.postings
    shared, dots = np.zeros(width, np.int32), np.zeros(0 if binary else width, np.float32)
    overlaps, (scores, touched, keys) = np.empty(width, np.float32), room_for(width)
    for row in range(len(lengths)):
        count = _accumulate(queries, row, postings, binary, shared, dots, touched)
        size, square = 0, 0.0
        for entry in entries(queries, row):
            size += 1
            square += queries.values[entry] ** 2
        inverse_norm = np.float32(1 / np.sqrt(square))
        if itself[row] >= 0 and itself[row] < width:
            shared[itself[row]] = 0
        for slot in span(0, count):
            other = np.uint32(touched[slot])
            overlap, shared[other] = np.float32(shared[other]), 0
            dot = overlap
            if not binary:
                dot, dots[other] = dots[other], 0
            if skip_twins and overlap == size and overlap == index.sizes[other]:
                overlap = np.float32(0)
            overlaps[slot] = overlap
            scores[slot] = dot * (inverse_norm * index.inverse_norms[other])
        for slot in span(0, count):
            similarity = scores[slot] * overlaps[slot] / (overlaps[slot] + shrink)
            scores[slot] = similarity if similarity > np.float32(1e-7) else np.float32(0)
        lengths[row] = leading_keys(scores[:count], touched, k, keys)
        for slot in range(lengths[row]):
            found[end], similarities[end] = position_of(keys[slot]), score_of(keys[slot])
            end += 1
    return end


@helper
def _accumulate(
    queries: Sparse,
    row: int,
    postings: Sparse,
    binary: bool,
    shared: Ints,
    dots: Floats,
    touched: Ints,
) -> Any:
    """Add up one query's overlaps and dot products, and return how many vectors have any.

    Those are listed in `touched`: on the way if the walk is short, and otherwise by a scan.
    """
    steps, count = 0, np.uint64(0)
    for outer in entries(queries, row):
        steps += len(entries(postings, column(queries, outer)))
    is_short = steps < len(shared)
    for outer in entries(queries, row):
        coordinate, weight = column(queries, outer), queries.values[outer]
        if binary:
            ask_ahead(queries, outer, postings)
        else:
            ask_ahead_with_values(queries, outer, postings)
        for inner in entries(postings, coordinate):
            other = column(postings, inner)
            if is_short:
                touched[count] = other
                count += np.uint64(shared[other] == 0)
            shared[other] += 1
            if not binary:
                dots[other] += weight * postings.values[inner]
    for other in span(0, 0 if is_short else len(shared)):
        touched[count] = other
        count += np.uint64(shared[other] > 0)
    return np.int64(count)
