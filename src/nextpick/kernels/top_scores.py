"""The k highest positive scores of a list, by way of a bar that few more than k reach.

Counting the scores that reach a bar takes vector instructions and no branch, so a search for one
costs far less than selecting among all the scores.
"""

from typing import Any

import numpy as np

from nextpick.kernels.jit import helper, kernel, span
from nextpick.kernels.masks import Bits, is_set
from nextpick.kernels.select import LEAST_POSITIVE, keep_best, pack, position_of, score_of
from nextpick.kernels.simd import LANES, load, lowest_bit, reaching, size_of, zeros
from nextpick.support.arrays import Floats, Ints

_SIZE = size_of(LANES)
_FIRST_STEP = 1 << 24  # down from the highest score; in its bits, that is to a quarter of it
_LEAST_BITS = int(LEAST_POSITIVE.view(np.int32))
_MOST_TRIES = 16  # equal scores may leave no good bar to find
_COUNTED = 256  # keys, that are quicker ranked by counting than by splitting


@kernel
def leading_keys(scores: Floats, positions: Ints | None, k: int, keys: Ints) -> int:
    """Put the keys of the k highest positive scores first in `keys`, and return their number.

    They are in no order. A key holds its score's entry of `positions` or, without those, its index.
    `keys` must be longer than `scores`.
    """
    bar, count, blocks = _bar(scores, k), 0, len(scores) // LANES
    for block in range(blocks):
        waiting = reaching(load(scores, block, _SIZE), zeros(_SIZE) + bar)
        while waiting:
            at, waiting = block * LANES + lowest_bit(waiting), waiting & (waiting - 1)
            keys[count] = pack(scores[at], at if positions is None else positions[at])
            count += 1
    for at in range(blocks * LANES, len(scores)):
        keys[count] = pack(scores[at], at if positions is None else positions[at])
        count += scores[at] >= bar
    if count > k:
        keep_best(keys, count, k)
    return min(count, k)


@kernel
def put_in_order(keys: Ints, positions: Ints, scores: Floats, ordered: int) -> None:
    """Unpack distinct keys into `positions` and `scores`, and pad those with -1 and NaN.

    The `ordered` best come first and in order. The others follow in any order.
    """
    if ordered < len(keys):
        keep_best(keys, len(keys), ordered)
    best, run = keys[:ordered], _COUNTED
    while run < len(best):
        run *= 2
    while run > _COUNTED:  # split into halves, until each run is short enough to rank by counting
        for start in range(0, len(best) - run // 2, run):
            keep_best(best[start:], min(run, len(best) - start), run // 2)
        run //= 2
    for place in range(len(keys)):
        key, start = keys[place], place - place % _COUNTED
        rank = start + _count_above(best[start : start + run], key) if place < len(best) else place
        positions[rank], scores[rank] = position_of(key), score_of(key)
    for rank in range(len(keys), len(positions)):
        positions[rank], scores[rank] = -1, np.nan


@kernel
def _bar(scores: Floats, k: int) -> Any:
    """Return a score that at least k scores reach, or else the least positive number.

    It bisects on the scores' bits, which for positive floats are in the same order.
    """
    buckets = 64 + 3 * k // 64 * 64
    if len(scores) > 4 * buckets:  # what k of the buckets' maxima reach, k scores do
        highest = np.zeros(buckets, np.float32)
        for start in range(0, len(scores) - buckets + 1, buckets):
            _raise_to(highest, scores, np.uint64(start))
        scores = highest
    low, high, step = _LEAST_BITS, _bits_above(scores), _FIRST_STEP
    for _ in range(_MOST_TRIES if _count_reaching(scores, LEAST_POSITIVE) > k else 0):
        middle, step = max((low + high) // 2, high - step), 2 * step
        count = _count_reaching(scores, np.int32(middle).view(np.float32))
        low, high = (low, middle) if count < k else (middle, high)
        if k <= count <= k + k // 16 + 1:
            break
    return np.int32(low).view(np.float32)


@helper
def _raise_to(highest: Floats, scores: Floats, start: Any) -> None:
    for bucket in span(0, len(highest)):
        score = scores[start + bucket]
        highest[bucket] = score if score > highest[bucket] else highest[bucket]


@helper
def _bits_above(scores: Floats) -> Any:
    highest = np.int32(0)
    for at in span(0, len(scores)):
        score = scores[at] if scores[at] > 0 else np.float32(0)
        highest = max(highest, np.float32(score).view(np.int32))
    return np.int64(highest) + 1


@helper
def _count_above(keys: Ints, key: Any) -> int:
    count = 0
    for other in span(0, len(keys)):
        count += keys[other] > key
    return count


@helper
def _count_reaching(scores: Floats, bar: Any) -> Any:
    count = np.int32(0)
    for at in span(0, len(scores)):
        count = np.int32(count + np.int32(scores[at] >= bar))
    return count


@kernel
def top_among(items: Ints, scores: Floats, permitted: Bits, k: int) -> tuple[Ints, Floats]:
    """Return the k best permitted of each row's `items` and their scores, each (rows, k).

    The item -1 and the score NaN are skipped, and pad short rows. Of equal scores the first wins.
    """
    found, best = np.empty((len(items), k), np.int32), np.empty((len(items), k), np.float32)
    keys = np.empty(items.shape[1] + 1, np.int64)
    for row in range(len(items)):
        count = 0
        for place, item in enumerate(items[row]):
            keys[count] = pack(scores[row, place], place)
            count += item >= 0 and is_set(permitted, row, item) and scores[row, place] > -np.inf
        if count > k:
            keep_best(keys, count, k)
        put_in_order(keys[: min(count, k)], found[row], best[row], k)
        for rank in range(min(count, k)):
            found[row, rank] = items[row, found[row, rank]]
    return found, best
