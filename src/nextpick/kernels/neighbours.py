"""Nearest rows by shrunk cosine, found through the columns that they share."""

from typing import Any, NamedTuple

import numpy as np

from nextpick.kernels.jit import helper, kernel
from nextpick.kernels.pool import blocks_by_work, map_blocks
from nextpick.kernels.select import keep_best, pack, position_of, score_of
from nextpick.kernels.sparse import Sparse, ask_ahead, column, entries, reciprocal
from nextpick.support.arrays import Floats, Ints


class Index(NamedTuple):
    """Vectors to search among, stored by coordinate: a row lists the vectors that have it."""

    postings: Sparse
    inverse_norms: Floats
    sizes: Floats
    binary: bool

    @staticmethod
    def of(postings: Sparse) -> "Index":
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
    """For each query, its k highest positive similarities, in no particular order.

    The similarity is the cosine times n / (n + shrink), for n shared coordinates. `itself` is the
    vector that each query must not find, or -1. A twin has exactly the query's coordinates.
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
    width, end = index.postings.width, 0
    shared, dots = np.zeros(width, np.int32), np.zeros(width, np.float32)
    touched, keys = np.empty(width + 1, np.uint32), np.empty(width + 1, np.int64)
    for row in range(len(lengths)):
        steps = _accumulate(queries, row, index.postings, binary, shared, dots)
        size, square = 0, 0.0
        for entry in entries(queries, row):
            size += 1
            square += queries.values[entry] ** 2
        inverse_norm = np.float32(1 / np.sqrt(square))
        count = 0
        for slot in range(_list_touched(queries, row, index.postings, steps, shared, touched)):
            other = touched[slot]
            overlap = np.float32(abs(shared[other]))
            dot = overlap if binary else dots[other]
            shared[other], dots[other] = 0, 0
            cosine = dot * (inverse_norm * index.inverse_norms[other])
            similarity = cosine * overlap / (overlap + shrink)
            twin = skip_twins and overlap == size and overlap == index.sizes[other]
            keys[count] = pack(similarity, other)
            count += (similarity > 1e-7) & (other != itself[row]) & (not twin)
        if count > k:
            keep_best(keys, count, k)
        lengths[row] = min(count, k)
        for slot in range(lengths[row]):
            found[end], similarities[end] = position_of(keys[slot]), score_of(keys[slot])
            end += 1
    return end


@helper
def _accumulate(
    queries: Sparse, row: int, postings: Sparse, binary: bool, shared: Ints, dots: Floats
) -> int:
    """Add up one query's overlaps and dot products, and return how many steps that took."""
    steps = 0
    for outer in entries(queries, row):
        ask_ahead(queries, outer, postings)
        coordinate, weight = column(queries, outer), queries.values[outer]
        steps += postings.starts[coordinate + 1] - postings.starts[coordinate]
        if binary:
            for inner in entries(postings, coordinate):
                shared[column(postings, inner)] += 1
        else:
            for inner in entries(postings, coordinate):
                shared[column(postings, inner)] += 1
                dots[column(postings, inner)] += weight * postings.values[inner]
    return steps


@helper
def _list_touched(
    queries: Sparse, row: int, postings: Sparse, steps: int, shared: Ints, touched: Ints
) -> int:
    """List the vectors that overlap the query: by a scan, or by retracing a short walk."""
    count = 0
    if steps > len(shared) // 2:
        for other in range(len(shared)):
            touched[count] = other
            count += shared[other] > 0
        return count
    for outer in entries(queries, row):
        for inner in entries(postings, column(queries, outer)):
            other = column(postings, inner)
            touched[count] = other
            count += shared[other] > 0
            shared[other] = -abs(shared[other])  # negative: already listed
    return count
