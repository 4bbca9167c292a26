"""How the pairs of users and items have changed since training, as far as others are told.

Whatever a change is, it is counted in one way: its users' histories are taken before and after it.
So undoing, merging and forgetting take back just what was counted, in any batches.
"""

from collections.abc import Sequence

import numpy as np

from nextpick.data.histories import Histories
from nextpick.support.arrays import Array, Floats, Ints, Texts

RECOUNT = np.dtype(
    [
        ("user", "i4"),
        ("item", "i4"),
        ("first", "f8"),
        ("time", "f8"),  # of its latest event
        ("rating", "f4"),
        ("events", "f4"),
        ("is_liked", "?"),
        ("sign", "i1"),  # 1 for a pair as it has become, and -1 for one as it was
    ]
)
UserIds = Sequence[str] | Texts


def recounts_between(before: Histories, after: Histories, users: Ints) -> Array:
    """Return a RECOUNT for each entry that only one of two states of these users' histories has."""
    rows = np.concatenate([_as_rows(before), _as_rows(after)])
    order = np.argsort(rows["user"].astype(np.int64) << 32 | rows["item"], kind="stable")
    whole = rows.view(f"V{RECOUNT.itemsize}")[order]
    is_same = np.concatenate([[False], whole[1:] == whole[:-1], [False]])[: len(rows) + 1]
    changed = order[~(is_same[1:] | is_same[:-1])]
    rows = rows[changed]
    rows["user"], rows["sign"] = users[rows["user"]], 1 - 2 * (changed < len(before.taste.columns))
    return rows


def latest_that_stand(recounts: Array) -> tuple[Ints, Floats]:
    """Return the items and times of the recounts that no other has taken back."""
    # A complex number holds the pair of an item and a time.
    pairs, pair = np.unique(recounts["item"] + 1j * recounts["time"], return_inverse=True)
    standing = pairs[np.bincount(pair, recounts["sign"], len(pairs)) > 0]
    return standing.real.astype(np.int32), standing.imag


def _as_rows(histories: Histories) -> Array:
    rows, events = np.zeros(len(histories.taste.columns), RECOUNT), histories.as_events()
    rows["user"], rows["item"], rows["events"] = events.user, events.item, histories.counts
    rows["time"], rows["rating"] = events.filled("time"), events.filled("rating")
    rows["first"], rows["is_liked"] = histories.first_times(), histories.taste.values > 0
    return rows
