"""Turning the parts of a score into words."""

import numpy as np

from nextpick.arrays import Floats
from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.blend import main_causes

SECOND_CAUSE = 0.5  # of the first, for a second item to be named


def because_of_history(data: Dataset, query: Queries, shares: Floats) -> list[str]:
    """Name the one or two entries of the history that add most to each item's score."""
    if not len(shares):
        return ["a good match for most people"] * shares.shape[1]
    titles, history, taste = data.items.titles, query.taste.columns, query.taste.values
    reasons = []
    causes = main_causes(np.ascontiguousarray(shares, np.float32), SECOND_CAUSE)
    for first, second in causes.tolist():
        if first < 0:
            reasons.append("little in your history speaks for it")
            continue
        title, liking = titles[history[first]], float(taste[first])
        if liking <= 0:
            reasons.append(f"because of your {'low ' * (liking < 0)}rating of {title}")
        elif second >= 0 and float(taste[second]) > 0:
            reasons.append(f"because you liked {title} and {titles[history[second]]}")
        else:
            reasons.append(f"because you liked {title}")
    return reasons
