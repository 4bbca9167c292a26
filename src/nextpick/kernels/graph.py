"""Walks from the items of histories along weighted links, at a cost that follows the links walked.

`sums` is scratch: it comes as zeros and is left so. An item of -1, or past the links, has no score.
"""

from typing import Any

import numpy as np

from nextpick.kernels.jit import helper, kernel, span
from nextpick.kernels.masks import Bits, is_set
from nextpick.kernels.select import enter_heap, keep_best, pack, score_of
from nextpick.kernels.simd import LANES, load, lowest_bit, reaching, size_of, store, zeros
from nextpick.kernels.sparse import Sparse, ask_ahead_with_values, column, entries
from nextpick.support.arrays import Bools, Floats, Ints

_LEAST_POSITIVE = np.finfo(np.float32).tiny
_SIZE = size_of(LANES)
_SCANNED_STEPS = 12  # a scan of this many items costs as much as retracing one step


@kernel
def walk_at(
    histories: Sparse, links: Sparse, largest: bool, reachable: Bools, items: Ints, sums: Floats
) -> Floats:
    """histories @ links at some items of each row. With `largest`, a maximum replaces the sum."""
    scores = np.empty(items.shape, np.float32)
    for row in range(len(items)):
        steps = _walk(histories, row, links, largest, sums)
        for place in range(items.shape[1]):
            item = np.uint32(items[row, place])
            scores[row, place] = sums[item] if item < len(reachable) and reachable[item] else np.nan
        if steps * 2 * _SCANNED_STEPS > links.width:
            for target in span(0, links.width):
                sums[target] = 0
        else:
            for outer in entries(histories, row):
                for link in entries(links, column(histories, outer)):
                    sums[column(links, link)] = 0
    return scores


@kernel
def walk_top(
    histories: Sparse,
    links: Sparse,
    largest: bool,
    permitted: Bits,
    best: Ints,
    sums: Floats,
    keys: Ints,
) -> None:
    """Fill `best` with the keys of the highest positive scores among the permitted items.

    One row of `permitted` may stand for all.
    """
    for row in range(len(best)):
        own = min(row, len(permitted) - 1)
        if _walk(histories, row, links, largest, sums) * _SCANNED_STEPS > links.width:
            _scan(sums[: links.width], permitted[own], best[row], keys)
            continue
        bar = _LEAST_POSITIVE
        for outer in entries(histories, row):  # the same walk finds every sum, and clears it
            for link in entries(links, column(histories, outer)):
                item = column(links, link)
                if sums[item] >= bar and is_set(permitted, own, item):
                    bar = enter_heap(best, row, pack(sums[item], item))
                sums[item] = 0


@kernel
def walk_terms(history: Sparse, links: Sparse, items: Ints, places: Floats) -> Floats:
    """For one history, what each entry (rows) adds to each of some distinct items (columns)."""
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
    """Each row of `left` times some rows of `right`. An empty one, or -1, gives NaN."""
    dots = np.full(rows.shape, np.nan, np.float32)
    for row in range(len(rows)):
        for entry in entries(left, row):
            spread[column(left, entry)] = left.values[entry]
        for place in range(rows.shape[1]):
            other = rows[row, place]
            if other >= 0 and right.starts[other + 1] > right.starts[other]:
                dot = np.float32(0)
                for entry in entries(right, other):
                    dot += right.values[entry] * spread[column(right, entry)]
                dots[row, place] = dot
        for entry in entries(left, row):
            spread[column(left, entry)] = 0
    return dots


@kernel
def values_at(matrix: Sparse, columns: Ints, spread: Floats) -> Floats:
    """Some columns of each row. Where there is no entry, or the column is -1, it is 0."""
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
def _walk(histories: Sparse, row: int, links: Sparse, largest: bool, sums: Floats) -> int:
    steps = 0
    for outer in entries(histories, row):
        ask_ahead_with_values(histories, outer, links)
        source, weight = column(histories, outer), histories.values[outer]
        if weight == 0:
            continue
        steps += links.starts[source + 1] - links.starts[source]
        if largest:
            for link in entries(links, source):
                target = column(links, link)
                sums[target] = max(sums[target], weight * links.values[link])
        else:
            for link in entries(links, source):
                sums[column(links, link)] += weight * links.values[link]
    return steps


@kernel
def _scan(sums: Floats, permitted: Bits, best: Ints, keys: Ints) -> None:
    """Of many buckets' maxima, the k-th highest is a bar that few more than k items reach."""
    width, k, bar = len(sums), len(best), _LEAST_POSITIVE
    for byte in span(0, (width + 7) // 8):
        if permitted[byte] != 255:
            for item in span(8 * byte, min(8 * np.int64(byte) + 8, width)):
                sums[item] *= permitted[byte] >> (item & 7) & 1
    buckets = 64 + 3 * k // 16 * 16
    if width > 2 * buckets:
        highest = np.zeros(buckets, np.float32)
        for start in range(0, width - buckets + 1, buckets):
            _raise_to(highest, sums, np.uint64(start))
        for bucket in range(buckets):
            keys[bucket] = pack(highest[bucket], bucket)
        keep_best(keys, buckets, k)
        bar = max(bar, score_of(keys[k - 1]))
    count, blocks = 0, width // LANES
    for block in range(blocks):
        waiting = reaching(load(sums, block, _SIZE), zeros(_SIZE) + bar)
        while waiting:
            item, waiting = block * LANES + lowest_bit(waiting), waiting & (waiting - 1)
            keys[count] = pack(sums[item], item)
            count += 1
        store(sums, block, zeros(_SIZE))
    for item in range(blocks * LANES, width):
        keys[count] = pack(sums[item], item)
        count += sums[item] >= bar
        sums[item] = 0
    if count > k:
        keep_best(keys, count, k)
    for place in range(min(count, k)):
        best[place] = keys[place]


@helper
def _raise_to(highest: Floats, sums: Floats, start: Any) -> None:
    for bucket in span(0, len(highest)):
        value = sums[start + bucket]
        highest[bucket] = value if value > highest[bucket] else highest[bucket]
