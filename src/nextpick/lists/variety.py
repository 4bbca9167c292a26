"""Choosing a varied list from a longer one: maximal marginal relevance, and limits for a field."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from nextpick.lists.constraints import Constraints
from nextpick.lists.lists import RANK_OFFSET
from nextpick.support.arrays import Floats, Ints

POOL, POOL_PER_ITEM = 100, 5


def pool_size(k: int) -> int:
    """Return the number of best items from which a varied list of k is chosen."""
    return max(POOL, POOL_PER_ITEM * k)


class Limits:
    """How many items of one list have each value of the fields that are limited."""

    def __init__(self, constraints: Constraints) -> None:
        self._caps = constraints.caps
        self._counts: list[Counter[int]] = [Counter() for _ in self._caps]
        self._paged: set[int] = set()
        paged = zip(constraints.paged, constraints.paged_offers, strict=True)
        self._paged = {item for item, offer in paged if item >= 0 and self.admit(item, offer)}

    def admit(self, item: int, offer: int) -> bool:
        """Count a product with its offer if the limits leave room for it, and tell whether they do.

        The items of earlier pages are counted already.
        """
        if item in self._paged:
            return True
        rows = ((each.values, offer if each.by_offer else item) for each in self._caps)
        values: list[list[int]] = [
            own.columns[own.span(row)].tolist() if row >= 0 else [] for own, row in rows
        ]
        limits = zip(values, self._counts, self._caps, strict=True)
        if any(count[value] >= cap.most for own, count, cap in limits for value in own):
            return False
        for own, count in zip(values, self._counts, strict=True):
            count.update(own)
        return True


def varied(
    items: Ints,
    offers: Ints,
    scores: Floats,
    sources: Ints,
    constraints: Constraints,
    likeness: Callable[[Ints], Floats],
) -> list[int]:
    """Return the places of one list's entries to keep, at most k, in their new order.

    Each next item has the highest (1 - diversity) * relevance - diversity * its likeness to the
    most alike one already chosen. Each place has a pool of its own, so a longer list starts as a
    shorter one does.
    """
    limits = Limits(constraints)
    chosen: list[int] = []
    if constraints.boosts is not None:  # the scores no longer follow the order
        scores, sources = 1 / (RANK_OFFSET + np.arange(1, len(items) + 1)), np.zeros_like(sources)
    pool = min(len(items), pool_size(constraints.k)) if constraints.diversity else 0
    if pool:
        gain = (1 - constraints.diversity) * _relevance(scores[:pool], sources[:pool])
        alike, nearest = likeness(items[:pool]), np.zeros(pool)
        while len(chosen) < constraints.k and np.isfinite(gain).any():
            within = max(pool_size(len(chosen) + 1), np.isfinite(gain).argmax() + 1)
            best = int(np.argmax((gain - constraints.diversity * nearest)[:within]))
            gain[best] = -np.inf
            if limits.admit(items[best], offers[best]):
                chosen.append(best)
                nearest = np.maximum(nearest, alike[best])
    for rank in range(pool, len(items)):
        if len(chosen) == constraints.k:
            break
        if limits.admit(items[rank], offers[rank]):
            chosen.append(rank)
    return chosen


def _relevance(scores: Floats, sources: Ints) -> Floats:
    """Return each entry's relevance: from 1 down to 0 for the first source's first POOL.

    Its later entries have less, and what filled the list has less still.
    """
    falling = np.diff(scores, prepend=scores[0]) <= 0
    leading = np.logical_and.accumulate((sources == sources[0]) & falling)
    low, high = scores[leading][:POOL][-1], scores[0]
    trailing = -1 - np.arange(len(scores)) / POOL
    return np.where(leading, ((scores - low) / (high - low or 1)).clip(-1), trailing)
