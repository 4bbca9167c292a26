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
from nextpick.support.arrays import Ints
from nextpick.support.hashing import stable_hash
from nextpick.values.dates import DAY

DRAWS = 20  # items for one list, of which it takes the first that is permitted


def give_new_items_a_chance(lists: Lists, retrieval: Retrieval, constraints: Constraints) -> None:
    """End some of the full lists with a random item that has no event, in place.

    A user's draw holds for a day.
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
    is_drawn = (np.array(seeds) / 2**63 < constraints.explore * k) & (lists.items[:, -1] >= 0)
    if not is_drawn.any():
        return
    new = np.flatnonzero((data.seen_by == 0) & constraints.allowed)
    added = new[new >= data.fresh.trained_items] if data.fresh else new[:0]
    permitted = retrieval.in_turn(constraints.allowed)
    for row in np.flatnonzero(is_drawn).tolist() if len(new) else ():
        drawn = _drawn(new, added, random.Random(seeds[row]))
        drawn = drawn[are_permitted(permitted[[row]], drawn)[0] & ~np.isin(drawn, lists.items[row])]
        limits, items = Limits(constraints), np.append(lists.items[row, :last], drawn)
        (offers,) = best_offers(data, retrieval.asked.row(row), items[None], constraints)
        admitted = map(limits.admit, items.tolist(), offers.tolist())
        if chosen := [at for at, is_admitted in enumerate(admitted) if is_admitted and at >= last]:
            lists.insert(np.array([row]), last, items[chosen[0]], EXPLORED)


def _drawn(new: Ints, added: Ints, rng: random.Random) -> Ints:
    """Return DRAWS random items of `new`.

    Half of the draws are among those `added` since training, or old items that nobody picks would
    take nearly all.
    """
    pools = (added if len(added) and rng.random() < 0.5 else new for _ in range(DRAWS))
    return np.array([pool[rng.randrange(len(pool))] for pool in pools])
