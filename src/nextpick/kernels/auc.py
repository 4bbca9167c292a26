"""How well scores tell two labels apart."""

import numpy as np

from nextpick.support.arrays import Bools, Floats


def auc(scores: Floats, labels: Bools) -> float:
    return float(placements(scores, labels)[0].mean()) if 0 < labels.sum() < len(labels) else 0.5


def placements(scores: Floats, labels: Bools) -> tuple[Floats, Floats]:
    """For each positive the share of negatives below it, and the reverse. A tie counts half."""
    positives, negatives = scores[labels], scores[~labels]
    return _share_below(positives, negatives), 1 - _share_below(negatives, positives)


def _share_below(some: Floats, others: Floats) -> Floats:
    others = np.sort(others)
    below, up_to = np.searchsorted(others, some), np.searchsorted(others, some, "right")
    return (below + up_to) / (2 * len(others))
