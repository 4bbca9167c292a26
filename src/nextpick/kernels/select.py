"""The k highest scores of each row. Of equal scores, the lowest position wins.

A score and its position are packed into one integer that sorts the same way, so that selection
moves single words, needs no branch and breaks ties alike everywhere.
"""

from typing import Any

import numpy as np

from nextpick.arrays import Bools, Floats, Ints
from nextpick.kernels.jit import helper, kernel

NOTHING = np.iinfo(np.int64).min  # the key of an empty slot
_LOW_BITS = 0xFFFFFFFF
_CHUNK = 64  # scores tested against the bar at a time


def top_k(scores: Floats, permitted: Bools, k: int, above: float = -np.inf) -> tuple[Ints, Floats]:
    """Positions and scores, best first, of permitted scores over `above`. -1 pads short rows."""
    keys = _best_keys(np.require(scores, np.float32, ["C", "W"]), permitted, k, np.float32(above))
    keys.sort(axis=1)
    return _unpack(keys)


@helper
def pack(score: Any, position: int) -> int:
    bits: Any = np.int64(np.float32(score).view(np.int32))
    return ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | (_LOW_BITS - position)


@helper
def score_of(key: Any) -> Any:
    bits = key >> 32
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


@helper
def position_of(key: Any) -> int:
    return _LOW_BITS - (key & _LOW_BITS)


@kernel
def keep_best(keys: Ints, count: int, k: int) -> None:
    """Move the k highest of `count` distinct keys to the front, the lowest of them last."""
    low, high = 0, count - 1
    while low < high:
        # A pivot from a scrambled position: sorted and periodic inputs are both common.
        chosen = low + (((low + high) * 2654435761 & _LOW_BITS) * (high - low + 1) >> 32)
        pivot = keys[chosen]
        keys[chosen] = keys[high]
        split = np.uint64(low)
        for position in range(np.uint64(low), np.uint64(high)):
            key = keys[position]
            keys[position] = keys[split]
            keys[split] = key
            split += np.uint64(key > pivot)
        keys[high] = keys[split]
        keys[split] = pivot
        if int(split) >= k - 1:
            high = np.int64(split) - 1  # type: ignore[assignment]
        if int(split) <= k - 1:
            low = np.int64(split) + 1  # type: ignore[assignment]


@kernel
def _best_keys(scores: Floats, permitted: Bools, k: int, above: Any) -> Ints:
    height, width = scores.shape
    best = np.full((height, k), NOTHING)
    keys = np.empty(2 * k + _CHUNK + 1, np.int64)
    for row in range(height):
        count, bar = 0, above
        for start in range(0, width, _CHUNK):
            chunk = range(np.uint64(start), np.uint64(min(start + _CHUNK, width)))
            any_higher = False
            for position in chunk:
                any_higher |= scores[row, position] > bar
            if not any_higher:
                continue
            for position in chunk:
                if scores[row, position] > bar and permitted[row, position]:
                    keys[count] = pack(scores[row, position], np.int64(position))  # type: ignore[arg-type]
                    count += 1
            if count >= 2 * k:
                keep_best(keys, count, k)
                count, bar = k, score_of(keys[k - 1])
        if count > k:
            keep_best(keys, count, k)
        for slot in range(min(count, k)):
            best[row, slot] = keys[slot]
    return best


@kernel
def _unpack(ascending: Ints) -> tuple[Ints, Floats]:
    height, k = ascending.shape
    positions, scores = np.empty((height, k), np.int32), np.empty((height, k), np.float32)
    for row in range(height):
        for rank in range(k):
            key = ascending[row, k - 1 - rank]
            positions[row, rank] = -1 if key == NOTHING else position_of(key)
            scores[row, rank] = np.nan if key == NOTHING else score_of(key)
    return positions, scores
