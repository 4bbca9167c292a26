"""Turning the parts of a score into words."""

import numpy as np

from nextpick.arrays import Floats
from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries

SECOND_CAUSE = 0.5  # of the first, for a second item to be named


def because_of_history(data: Dataset, query: Queries, shares: Floats) -> list[str]:
    """Name the one or two entries of the history that add most to each item's score."""
    if not len(shares):
        return ["a good match for most people"] * shares.shape[1]
    titles, taste = data.items.titles[query.taste.columns], query.taste.values
    columns = np.arange(shares.shape[1])
    first = shares.argmax(axis=0)
    others = shares.copy()
    others[first, columns] = -np.inf
    second = others.argmax(axis=0)
    most = shares[first, columns]
    both = (others[second, columns] >= SECOND_CAUSE * most) & (taste[second] > 0)
    reasons = []
    for one, two, share, two_causes in zip(
        *(a.tolist() for a in (first, second, most, both)), strict=True
    ):
        if share <= 0:
            reasons.append("little in your history speaks for it")
        elif taste[one] > 0:
            reasons.append(
                f"because you liked {titles[one]}" + (f" and {titles[two]}" if two_causes else "")
            )
        elif taste[one] < 0:
            reasons.append(f"because of your low rating of {titles[one]}")
        else:
            reasons.append(f"because of your rating of {titles[one]}")
    return reasons
