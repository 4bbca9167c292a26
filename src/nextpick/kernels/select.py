"""The k highest scores of each row. Of equal scores, the lowest position wins.

A score and its position are packed into one integer that sorts the same way, so that selection
moves single words, needs no branch and breaks ties alike everywhere.
"""

from typing import Any

import numpy as np

from nextpick.arrays import Bools, Floats, Ints
from nextpick.kernels.jit import helper, kernel, span
from nextpick.kernels.sparse import Sparse, column, entries

NOTHING = np.iinfo(np.int64).min  # the key of an empty slot
_LOW_BITS = 0xFFFFFFFF
_NO_SCORE = np.int32(np.iinfo(np.int32).min)
_CHUNK = 64


def top_k(
    scores: Floats | Sparse, permitted: Bools, k: int, above: float = -np.inf
) -> tuple[Ints, Floats]:
    """Positions and scores, best first, of permitted scores over `above`. -1 pads short rows."""
    if isinstance(scores, Sparse):
        keys = _best_entries(scores, permitted, k, np.float32(above))
    else:
        keys = _best_keys(
            np.require(scores, np.float32, ["C", "W"]), permitted, k, np.float32(above)
        )
    keys.sort(axis=1)
    return _unpack(keys)


def top_entries(scores: Floats, k: int, by_size: bool = False) -> Sparse:
    """Each row's k highest positive scores, or with `by_size` those farthest from 0."""
    ranked, width = np.abs(scores) if by_size else scores, scores.shape[1]
    kept, _ = top_k(ranked, np.ones(scores.shape, bool), min(k, width), above=1e-6)
    rows, columns = np.nonzero(kept >= 0)[0], kept[kept >= 0]
    return Sparse.of((kept >= 0).sum(axis=1), columns, scores[rows, columns], width)


@helper
def _ordered(score: Any) -> Any:
    """An int32 that sorts as the score does."""
    bits = np.float32(score).view(np.int32)
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@helper
def pack(score: Any, position: Any) -> Any:
    return (np.int64(_ordered(score)) << 32) | (_LOW_BITS - position)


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
        for position in span(low, high):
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
    """The k best lie in the k chunks with the highest maxima, so only those are looked into."""
    height, width = scores.shape
    best = np.full((height, k), NOTHING)
    chunks, keys = np.empty(width // _CHUNK + 2, np.int64), np.empty(width + 1, np.int64)
    for row in range(height):
        live = 0
        for start in range(0, width, _CHUNK):
            if start + _CHUNK <= width:  # a fixed length compiles to straight vector code
                highest = _highest(scores, permitted, row, start, _CHUNK, above)
            else:
                highest = _highest(scores, permitted, row, start, width - start, above)
            chunks[live] = (np.int64(highest) << 32) | (_LOW_BITS - start)
            live += highest != _NO_SCORE
        bar = NOTHING
        if live > k:
            keep_best(chunks, live, k)
            live, bar = k, chunks[k - 1] & ~_LOW_BITS
        count = 0
        for chunk in range(live):
            start = position_of(chunks[chunk])
            for position in span(start, min(start + _CHUNK, width)):
                keys[count] = key = pack(scores[row, position], np.int64(position))
                count += (key >= bar) & (scores[row, position] > above) & permitted[row, position]
        _put_best(keys, count, best[row])
    return best


@kernel
def _best_entries(scores: Sparse, permitted: Bools, k: int, above: Any) -> Ints:
    best, keys = np.full((len(permitted), k), NOTHING), np.empty(4 * k, np.int64)
    for row in range(len(best)):
        count, bar = 0, above
        for entry in entries(scores, row):
            score, position = scores.values[entry], column(scores, entry)
            if score >= bar and score > above and permitted[row, position]:
                keys[count] = pack(score, position)
                count += 1
                if count == len(keys):
                    keep_best(keys, count, k)
                    count, bar = k, score_of(keys[k - 1])
        _put_best(keys, count, best[row])
    return best


@helper
def _put_best(keys: Ints, count: int, best: Ints) -> None:
    if count > len(best):
        keep_best(keys, count, len(best))
    for slot in range(min(count, len(best))):
        best[slot] = keys[slot]


@helper
def _highest(scores: Floats, permitted: Bools, row: int, start: int, size: int, above: Any) -> Any:
    highest: Any = _NO_SCORE
    for offset in span(0, size):
        position = np.uint64(start) + offset
        counts = (scores[row, position] > above) & permitted[row, position]
        highest = max(highest, _ordered(scores[row, position]) if counts else _NO_SCORE)
    return highest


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
