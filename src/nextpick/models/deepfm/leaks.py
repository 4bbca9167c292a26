"""Columns that give the label away, such as the time spent on a page that was clicked."""

import numpy as np

from nextpick.arrays import Bools, Floats, tally
from nextpick.data.fields import Field, Numbers

GIVES_AWAY = 0.99  # the AUC of one column alone
FEWEST_ROWS = 50


def gives_away(field: Field, labels: Bools) -> bool:
    if len(labels) < FEWEST_ROWS:
        return False
    if isinstance(field, Numbers):
        values = np.nan_to_num(field.values, nan=-np.inf)
        if abs(auc(values, labels) - 0.5) >= GIVES_AWAY - 0.5:
            return True
        codes = np.unique(values, return_inverse=True)[1]
    else:
        codes = np.zeros(len(labels), int)
        codes[field.members.rows] = field.members.columns + 1
    # Each value's rate in one half of the rows is judged on the other half.
    half = np.random.default_rng(0).random(len(labels)) < 0.5
    counts, hits = (tally(codes[half], codes.max() + 1, each) for each in (None, labels[half]))
    return auc(((hits + labels.mean()) / (counts + 1))[codes[~half]], labels[~half]) >= GIVES_AWAY


def placements(scores: Floats, labels: Bools) -> tuple[Floats, Floats]:
    """For each positive the share of negatives below it, and the reverse. A tie counts half."""

    def share_below(some: Floats, others: Floats) -> Floats:
        others = np.sort(others)
        return (np.searchsorted(others, some) + np.searchsorted(others, some, "right")) / (
            2 * len(others)
        )

    return share_below(scores[labels], scores[~labels]), 1 - share_below(
        scores[~labels], scores[labels]
    )


def auc(scores: Floats, labels: Bools) -> float:
    return float(placements(scores, labels)[0].mean()) if 0 < labels.sum() < len(labels) else 0.5
