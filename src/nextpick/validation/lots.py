"""A random number for each pair of a customer and an item, the same here and on a cluster."""

from typing import NamedTuple

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.support.arrays import Floats, Ints


class Drawn(NamedTuple):
    """The pairs of one part of the users, in order."""

    rows: Ints  # of the events that belong to a customer
    pair: Ints  # of each of those rows
    users: Ints  # of each pair
    lots: Floats  # of each pair
    earlier: int  # how many pairs the parts before this one have


class Lots:
    """One sequence of random numbers, of which each part of the users draws its own stretch."""

    def __init__(self, data: Dataset, seed: int) -> None:
        firsts, pairs = zip(*data.of_parts(_first_user_and_pairs), strict=True)
        self.seed, self._earlier = seed, dict(zip(firsts, np.cumsum(pairs) - pairs, strict=True))

    def of(self, part: Dataset) -> Drawn:
        """Return a part's pairs with their lots."""
        log, earlier = part.events, int(self._earlier[part.first_user])
        rows = np.flatnonzero(part.by_customers(log))
        pairs = log.user[rows] * np.int64(len(part.items)) + log.item[rows]
        keys, pair = np.unique(pairs, return_inverse=True)
        lots = np.random.Generator(np.random.PCG64(self.seed).advance(earlier)).random(len(keys))
        return Drawn(rows, pair, keys // len(part.items), lots, earlier)


def _first_user_and_pairs(part: Dataset) -> tuple[int, int]:
    return part.first_user, int(part.histories.taste.lengths[part.is_customer].sum())
