"""Chances for new items, which no model will list until someone has picked them."""

import random
import time

import numpy as np

from nextpick.lists.choosing import best_offers
from nextpick.lists.constraints import Constraints
from nextpick.lists.lists import EXPLORED, Lists
from nextpick.lists.permissions import are_permitted
from nextpick.lists.retrieval import Retrieval
from nextpick.lists.variety import Limits
from nextpick.support.arrays import Bools, Floats
from nextpick.support.hashing import stable_hash
from nextpick.values.dates import DAY


def give_new_items_a_chance(lists: Lists, retrieval: Retrieval, constraints: Constraints) -> None:
    """End some of the full lists with a random item that has no event, in place.

    A user's draw holds for a day. Its score is the probability that it is in their list.
    """
    data, k, today = retrieval.permissions.data, constraints.k, time.time() // DAY
    last = k - 1 - sum(rank <= k for rank, _ in constraints.pins)
    ids = retrieval.asked.recipients.ids
    if ids is None or last < constraints.offset or not data.has_histories:
        return
    seeds = [
        stable_hash(f"{today} {user}") if isinstance(user, str) and user else random.getrandbits(63)
        for user in ids.tolist()
    ]
    rate = min(constraints.explore * k, 1)
    is_drawn = (np.array(seeds) / 2**63 < rate) & (lists.items[:, -1] >= 0)
    if not is_drawn.any():
        return
    new = np.flatnonzero((data.seen_by == 0) & constraints.allowed)
    first_added = data.fresh.trained_items if data.fresh else len(data.items)
    permitted = retrieval.in_turn(constraints.allowed)
    for row in np.flatnonzero(is_drawn).tolist() if len(new) else ():
        choices = new[are_permitted(permitted[[row]], new)[0] & ~np.isin(new, lists.items[row])]
        if not len(choices):
            continue
        chances, rng = _chances(choices >= first_added), random.Random(seeds[row])
        drawn = min(int(chances.cumsum().searchsorted(rng.random())), len(choices) - 1)
        limits, items = Limits(constraints), np.append(lists.items[row, :last], choices[drawn])
        (offers,) = best_offers(data, retrieval.asked.row(row), items[None], constraints)
        if [*map(limits.admit, items.tolist(), offers.tolist())][-1]:
            lists.insert(np.array([row]), last, choices[drawn], EXPLORED, rate * chances[drawn])


def _chances(are_added: Bools) -> Floats:
    """Return each item's chance in a draw.

    Half of the draws are among those added since training, or old items that nobody picks would
    take nearly all.
    """
    even = np.full(len(are_added), 1 / len(are_added))
    return (even + are_added / are_added.sum()) / 2 if are_added.any() else even
