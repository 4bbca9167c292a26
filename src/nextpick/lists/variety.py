"""Choosing a varied list from a longer one: maximal marginal relevance, and limits for a field."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from nextpick.lists.constraints import Constraints
from nextpick.support.arrays import Floats, Ints

POOL, POOL_PER_ITEM = 100, 5


def pool_size(k: int) -> int:
    return max(POOL, POOL_PER_ITEM * k)


def varied(
    items: Ints,
    scores: Floats,
    sources: Ints,
    constraints: Constraints,
    likeness: Callable[[Ints], Floats],
) -> list[int]:
    """The ranks to keep, in their new order.

    Each next item has the highest (1 - diversity) * relevance - diversity * its likeness to the
    most alike one already chosen.
    """
    counts: list[Counter[int]] = [Counter() for _ in constraints.caps]

    def admit(rank: int) -> bool:
        values = [
            groups.columns[groups.span(items[rank])].tolist() for groups, _ in constraints.caps
        ]
        limits = zip(values, counts, constraints.caps, strict=True)
        if any(count[value] >= most for own, count, (_, most) in limits for value in own):
            return False
        for own, count in zip(values, counts, strict=True):
            count.update(own)
        return True

    chosen: list[int] = []
    pool = min(len(items), pool_size(constraints.k)) if constraints.diversity else 0
    if pool:
        gain = (1 - constraints.diversity) * _relevance(scores[:pool], sources[:pool])
        alike, nearest = likeness(items[:pool]), np.zeros(pool)
        while len(chosen) < constraints.k and np.isfinite(gain).any():
            best = int(np.argmax(gain - constraints.diversity * nearest))
            gain[best] = -np.inf
            if admit(best):
                chosen.append(best)
                nearest = np.maximum(nearest, alike[best])
    for rank in range(pool, len(items)):
        if len(chosen) == constraints.k:
            break
        if admit(rank):
            chosen.append(rank)
    return chosen


def _relevance(scores: Floats, sources: Ints) -> Floats:
    """From 1 down to 0 for the first source. Whatever filled the list after it is less still."""
    falling = np.diff(scores, prepend=scores[0]) <= 0
    leading = np.logical_and.accumulate((sources == sources[0]) & falling)
    low, high = scores[leading][-1], scores[0]
    trailing = -1 - np.arange(len(scores)) / len(scores)
    return np.where(leading, (scores - low) / (high - low or 1), trailing)
