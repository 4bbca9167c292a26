"""Which posted events the shop's export holds too, so that they count once.

An export may be in local time without a zone, and may date a sale by its payment or its shipping.
So its row may lie some hours before the posted event, or some days after it.
"""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.data.fresh import FreshEvents, StoredEvents
from nextpick.data.meaning.actions import Action
from nextpick.kernels.matching import have_partners
from nextpick.live.changes import change_at
from nextpick.support.arrays import Bools, Floats, Ints, look_up
from nextpick.support.deferred import pd
from nextpick.values.dates import DAY, FURTHEST_ZONE

LONGEST_DELAY = 7 * DAY


def in_both(
    stored: Events, exported: Events, data: Dataset, are_guests: Bools
) -> tuple[Bools, Bools]:
    """Return masks of the stored and of the exported events to leave out, as the other has them.

    The export's row stands for an event of the same user. But an export knows a guest's sale by its
    order alone, so there a posted sale with a session stands, whoever it belongs to.
    """
    ours, theirs = _paired(stored, exported, data)
    of_visits = ~ours & (stored.filled("session") >= 0)
    of_visits &= np.abs(_actions(stored, data)) == Action.PURCHASE
    of_guests, surplus = ~theirs & look_up(are_guests, exported.user, True), np.zeros_like(theirs)
    if of_visits.any() and of_guests.any():
        visits, guests = stored.take(of_visits), exported.take(of_guests)
        visits.user[:] = guests.user[:] = 0
        surplus[of_guests] = _paired(visits, guests, data)[1]
    return ours, surplus


def _paired(stored: Events, exported: Events, data: Dataset) -> tuple[Bools, Bools]:
    """Pair events one to one by user, item, action, rating and time. Return who has a partner."""
    near = np.flatnonzero(np.isin(exported.user, stored.user) & np.isin(exported.item, stored.item))
    both = Events.joined([stored, exported.take(near)])
    actions = _actions(both, data)
    if exported.action is None and data.interpretation.usual_action == Action.UNSTATED:
        actions = actions.clip(max=0)  # the export does not say what was done
    deeds = {"user": both.user, "item": both.item, "rating": both.filled("rating")}
    deeds |= {"action": actions, "sign": np.sign(both.filled("weight")) * (actions >= 0)}
    keys = pd.DataFrame(deeds).groupby(list(deeds), dropna=False).ngroup().to_numpy()
    times, within = np.zeros(len(both)), 0.0
    if exported.time is not None and data.interpretation.dated:
        times, earlier = np.nan_to_num(both.filled("time")), _most_earlier(exported.time)
        within = (earlier + LONGEST_DELAY) / 2
        times[: len(stored)] += within - earlier  # the middle of the times that fit
    order, paired = np.lexsort((times, keys)), np.zeros(len(both), bool)
    sides = order[order < len(stored)], order[order >= len(stored)]
    for own, other in sides, sides[::-1]:
        paired[own] = have_partners(keys[own], times[own], keys[other], times[other], within)
    theirs = np.zeros(len(exported), bool)
    theirs[near] = paired[len(stored) :]
    return paired[: len(stored)], theirs


def not_in_export(data: Dataset, stored: StoredEvents) -> StoredEvents:
    """Return the stored events, less those that a model's histories hold from its export.

    This is for a model that was trained without them, and keeps no rows. For a pair of a user and
    an item, its export is the truth about each action that it records, in the time that it spans.
    """
    rows = np.flatnonzero(
        (stored.change <= change_at(data.saved_at or 0)) & np.isnan(stored.rating)
    )
    if not len(rows) or data.feedback or data.actions is None:  # as in a file of 0.2 or before
        return stored
    users = data.users.positions(stored.user_id.labels)[stored.user_id.codes[rows]]
    items = data.items.positions(stored.item_id.labels)[stored.item_id.codes[rows]]
    known = (users >= 0) & (items >= 0)
    known[known] = data.histories.taste.has(users[known], items[known])
    rows, users, items, fresh = rows[known], users[known], items[known], FreshEvents()
    if not len(rows):
        return stored
    events = fresh.events(users, fresh.packed(stored.take(rows)), data.items, data.interpretation)
    histories, actions, usual = (
        data.histories,
        _actions(events, data),
        data.interpretation.usual_action,
    )
    pairs, width = histories.taste, np.int64(histories.taste.width)
    entries = (pairs.rows * width + pairs.columns).searchsorted(users * width + items)
    if usual == Action.UNSTATED and not data.actions:  # the export does not say what was done
        repeated = (actions >= 0) & (events.filled("weight") > 0)
    else:
        # A pair's rows end in an undoing if nothing stands, or if they go on after what does.
        whole = histories.as_events().take(entries)
        ends_undone = whole.filled("weight") == 0
        ends_undone |= histories.action_times()[entries] < whole.filled("time")
        repeated = ends_undone & np.isin(-np.abs(actions), data.actions)
        for name, standing in histories.standing(data.interpretation).items():
            repeated |= (actions == Action[name]) & (standing[entries, 0] > 0)
    if histories.time is not None and data.interpretation.dated:
        last, times = histories.time[entries], stored.time[rows]
        first = histories.first_times()[entries]
        repeated &= (times >= first - LONGEST_DELAY) & (times <= last + _most_earlier(last))
    return stored.take(np.delete(np.arange(len(stored.change)), rows[repeated]))


def _actions(events: Events, data: Dataset) -> Ints:
    actions = events.filled("action")
    return np.where(actions == Action.UNSTATED, data.interpretation.usual_action, actions)


def _most_earlier(exported: Floats) -> float:
    """Return how long before an event its row may be dated: a day more if rows have dates alone."""
    return FURTHEST_ZONE + (0 if np.nan_to_num(exported % DAY).any() else DAY)
