"""The k highest positive entries in each row of a matrix product, which is never formed.

Two of the kernels give each lane a query of its own. An item's scores for all of those queries
then meet the lowest scores of their lists in one comparison, and only the few that pass are stored.
"""

from typing import Any, NamedTuple

import numpy as np

from nextpick.kernels.jit import helper, kernel
from nextpick.kernels.masks import Bits, is_set
from nextpick.kernels.rows import column, entries
from nextpick.kernels.select import LEAST_POSITIVE, NOTHING, empty_keys, enter_heap, pack, ranked
from nextpick.kernels.simd import (
    LANES,
    WIDE,
    load,
    lowest_bit,
    padded,
    prefetch,
    reaching,
    size_of,
    store,
    zeros,
)
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Bools, Floats, Ints

FEWEST_IN_LANES = 16  # queries; with fewer, most of the lanes would stay empty
_SIZE = size_of(WIDE)
_GROUP = 64  # items, whose sums fill the registers
_GROUP_SIZE = size_of(_GROUP)
_PANEL = 2**16  # numbers of item vectors, which stay in the cache for every group of queries
_SLACK = np.float32(1.001)  # for rounding in the lengths


class ByLength(NamedTuple):
    """Vectors, their positions from the longest to the shortest, and those lengths."""

    vectors: Floats
    order: Ints
    lengths: Floats

    @staticmethod
    def of(vectors: Floats) -> "ByLength":
        """Return the vectors, (items, factors), with their order by length."""
        lengths = np.sqrt(np.einsum("if,if->i", vectors, vectors))
        order = np.argsort(-lengths).astype(np.uint32)
        return ByLength(vectors, order, lengths[order])


class Quantised(NamedTuple):
    """The vectors of a `ByLength` in its order, at a byte a number. Each is a lane of a group."""

    steps: Ints  # groups, factors, lanes
    scales: Floats  # the size of each vector's step
    errors: Floats  # the length of what rounding changed


@kernel
def quantised(items: ByLength) -> Quantised:
    """Return the vectors rounded to bytes, with a bound on each one's rounding error."""
    (vectors, order, lengths), groups = items, -(-len(items.order) // _GROUP)
    steps = np.zeros((groups, vectors.shape[1], _GROUP), np.int8)
    scales, errors = np.zeros(groups * _GROUP, np.float32), np.zeros(groups * _GROUP, np.float32)
    for at, item in enumerate(order):
        scale, square = 1e-30, 0.0
        for value in vectors[item]:
            scale = max(scale, abs(value) / 127)
        for factor, value in enumerate(vectors[item]):
            step = np.rint(value / scale)
            steps[at // _GROUP, factor, at % _GROUP] = step
            square += (value - step * scale) ** 2
        scales[at], errors[at] = scale, np.sqrt(square) + 1e-5 * lengths[at]
    return Quantised(steps, scales, errors)


def top_dots(queries: Floats, items: ByLength, permitted: Bits, k: int) -> tuple[Ints, Floats]:
    """Return the k best permitted items of queries @ items' and their scores, each (queries, k).

    -1 and NaN pad short rows. Once no shorter vector can enter any list, the rest are passed over.
    """
    heaps = empty_keys(len(permitted), k)
    _dot(queries, items, permitted, heaps)
    return ranked(heaps)


def top_dots_of_few(
    queries: Floats, items: ByLength, rough: Quantised, permitted: Bits, k: int
) -> tuple[Ints, Floats]:
    """Return what `top_dots` does, faster for a few queries, whose cost is reading memory.

    An item's vector is read only if its quantised bytes show that it might enter the list.
    """
    heaps = empty_keys(len(permitted), k)
    _dot_each(queries, items, rough, permitted, heaps)
    return ranked(heaps)


def top_arriving(queries: Sparse, arriving: Sparse, permitted: Bits, k: int) -> tuple[Ints, Floats]:
    """Return the k best permitted items of queries @ arriving' and their scores, as `top_dots`
    does.

    `arriving` has a row of incoming links for each item. It goes along all links for many queries
    at once.
    """
    heaps = empty_keys(len(permitted), k)
    _along_arriving(queries, arriving, permitted, heaps)
    return ranked(heaps)


@kernel
def dense_dots_at(queries: Floats, vectors: Floats, known: Bools, items: Ints) -> Floats:
    """Return the dot product of each query with the vectors of its `items`, (queries, n).

    An item that is -1 or not `known` gives NaN.
    """
    dots = np.full(items.shape, np.nan, np.float32)
    for row in range(len(items)):
        for place in range(items.shape[1]):
            item = np.uint32(items[row, place])
            if item < len(known) and known[item]:
                dot = np.float32(0)
                for factor in range(queries.shape[1]):
                    dot += queries[row, factor] * vectors[item, factor]
                dots[row, place] = dot
    return dots


@kernel
def _dot(queries: Floats, items: ByLength, permitted: Bits, heaps: Ints) -> None:
    (vectors, order, lengths), (height, width) = items, queries.shape
    groups, last = -(-height // WIDE), len(order) - 1
    lanes, reach = padded(groups * width, WIDE), np.zeros(groups * WIDE, np.float32)
    bars, passing = _bars(height), np.empty(WIDE, np.float32)
    for row in range(height):
        for factor in range(width):
            lanes[row // WIDE * width + factor, row % WIDE] = queries[row, factor]
            reach[row] += queries[row, factor] ** 2
        reach[row] = _SLACK * np.sqrt(reach[row])
    step = _PANEL // width // 4 * 4
    for panel in range(0, len(order), step):
        for group in range(groups):
            for at in range(panel, min(panel + step, len(order)), 4):
                if not reaching(load(reach, group, _SIZE) * lengths[at], load(bars, group, _SIZE)):
                    break
                a, b = order[at], order[min(at + 1, last)]
                c, d = order[min(at + 2, last)], order[min(at + 3, last)]
                of_a = of_b = of_c = of_d = zeros(_SIZE)
                for factor in range(width):
                    asking = load(lanes, group * width + factor, _SIZE)
                    of_a += asking * vectors[a, factor]
                    of_b += asking * vectors[b, factor]
                    of_c += asking * vectors[c, factor]
                    of_d += asking * vectors[d, factor]
                four = of_a, of_b, of_c, of_d
                for place in range(min(4, len(order) - at)):
                    _offer(four[place], order[at + place], group, permitted, heaps, bars, passing)


@kernel
def _dot_each(
    queries: Floats, items: ByLength, rough: Quantised, permitted: Bits, heaps: Ints
) -> None:
    """Fill each query's heap in two passes, of which the first reads only the quantised vectors.

    That pass raises a bar by the least that each item can score. The second scores exactly the few
    items that might reach the final bar.
    """
    (vectors, order, lengths), width = items, queries.shape[1]
    least, most = np.empty(_GROUP, np.float32), np.empty(_GROUP, np.float32)
    possible, ceilings = np.empty(len(order), np.uint32), np.empty(len(order), np.float32)
    for row in range(len(queries)):
        square, bar, count = np.float32(0), LEAST_POSITIVE, 0
        for value in queries[row]:
            square += value * value
        reach = _SLACK * np.sqrt(square)
        for group in range(len(rough.steps)):
            if reach * lengths[group * _GROUP] < bar:
                break
            sums = zeros(_GROUP_SIZE)
            for factor in range(width):
                steps = load(rough.steps, group * width + factor, _GROUP_SIZE)
                sums += steps * queries[row, factor]
            sums *= load(rough.scales, group, _GROUP_SIZE)
            errors = load(rough.errors, group, _GROUP_SIZE) * reach
            store(least, 0, sums - errors)
            store(most, 0, sums + errors)
            waiting = reaching(sums + errors, zeros(_GROUP_SIZE) + bar)
            while waiting:
                lane, waiting = lowest_bit(waiting), waiting & (waiting - 1)
                item = order[group * _GROUP + lane]
                if is_set(permitted, row, item):
                    possible[count], ceilings[count], count = item, most[lane], count + 1
                    if least[lane] >= bar:
                        bar = enter_heap(heaps, row, pack(least[lane], item))
        heaps[row], left = NOTHING, possible[:count][ceilings[:count] >= bar]
        for item in left:
            for factor in range(0, width, LANES):
                prefetch(vectors, np.int64(item) * width + factor)
        for item in left:
            score = np.float32(0)
            for factor in range(width):
                score += queries[row, factor] * vectors[item, factor]
            if score >= LEAST_POSITIVE:
                enter_heap(heaps, row, pack(score, item))


@kernel
def _along_arriving(queries: Sparse, arriving: Sparse, permitted: Bits, heaps: Ints) -> None:
    lanes = padded(queries.width, WIDE)
    bars, passing = _bars(len(heaps)), np.empty(WIDE, np.float32)
    for group in range(len(bars) // WIDE):
        lanes[:] = 0
        for row in range(group * WIDE, min((group + 1) * WIDE, len(heaps))):
            for entry in entries(queries, row):
                lanes[column(queries, entry), row % WIDE] = queries.values[entry]
        for item in range(len(arriving.starts) - 1):
            scores = zeros(_SIZE)
            for link in entries(arriving, item):
                scores += load(lanes, column(arriving, link), _SIZE) * arriving.values[link]
            _offer(scores, item, group, permitted, heaps, bars, passing)


@kernel
def _bars(height: int) -> Floats:
    """Return the first score to reach for each lane. A lane without a query lets nothing pass."""
    bars = np.empty(-(-height // WIDE) * WIDE, np.float32)
    for lane in range(len(bars)):
        bars[lane] = LEAST_POSITIVE if lane < height else np.nan
    return bars


@helper
def _offer(
    scores: Any, item: Any, group: int, permitted: Bits, heaps: Ints, bars: Floats, passing: Floats
) -> None:
    waiting = reaching(scores, load(bars, group, _SIZE))
    if waiting:
        store(passing, 0, scores)
    while waiting:
        lane, waiting = lowest_bit(waiting), waiting & (waiting - 1)
        row = group * WIDE + lane
        if is_set(permitted, row, item):
            bars[row] = enter_heap(heaps, row, pack(passing[lane], item))
