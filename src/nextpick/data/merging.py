"""The rows of one user and item become one: the latest rating, and the events that stand."""

from typing import Any, NamedTuple

import numpy as np

from nextpick.data.events import Events
from nextpick.data.meaning.actions import Action
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.kernels.pool import blocks_of
from nextpick.kernels.sequences import order_of_pairs
from nextpick.kernels.undoing import Undoing, net
from nextpick.support.arrays import Array, Bools, Floats, Ints, look_up

# By the action's name, for each pair: the weight and the number of its events that stand.
ByAction = dict[str, Floats]

_ENDING_A_DISLIKE = [Action.UNSTATED, Action.LIKE, Action.SUBSCRIBE, Action.PURCHASE]
_USING = Action.READ, Action.WATCH, Action.PLAY


class Pairs(NamedTuple):
    """One event for each pair of a user and an item, which stands for all of the pair's events."""

    events: Events
    counts: Floats | None  # of those that stand
    by_action: ByAction | None
    acted: Floats | None  # when its rating, dislike or main action was; None if it is its time
    latest: ByAction | None = None  # the same for each action, if any pair has several


def main_actions(by_action: ByAction) -> Ints:
    """Return the action that says most of each pair, or UNSTATED where none stands.

    That is the strongest, unless use outweighs it, as hours of play outweigh a purchase.
    """
    actions = np.array([Action[name] for name in by_action])[:, None]
    weights = np.array([each[:, 0] for each in by_action.values()])
    outweighs = np.isin(actions, _USING) & (weights == weights.max(axis=0))
    ranks = np.where(weights > 0, actions + len(Action) * outweighs, 0)
    return ranks.max(axis=0) % len(Action)


def _undoing() -> Undoing:
    instead = np.zeros((len(Action), len(Action)), bool)
    instead[Action.PURCHASE, Action.UNSTATED] = True
    # Whoever looks at something only to unsubscribe has shown no interest.
    instead[[Action.LIKE, Action.SUBSCRIBE], : Action.CART] = True
    return Undoing(np.arange(len(Action)) == Action.PURCHASE, instead, int(Action.DISLIKE))


_UNDOING = _undoing()


def merged(
    events: Events,
    interpretation: Interpretation,
    users: int,
    items: int,
    earlier: tuple[Floats, Floats] | None = None,
) -> Pairs:
    """Return one event for each pair of a user and an item, sorted by user and then by item.

    The first rows may have been merged before. Then `earlier` has their `count` and `acted`.
    """
    counts, acted, settled = None, events.time, 0 if earlier is None else len(earlier[0])
    if earlier is not None:
        counts = np.append(earlier[0], np.ones(len(events) - settled, np.float32))
        acted = None if acted is None else np.append(earlier[1], acted[settled:])
    starts_pair, order = _rising(events), None
    if not starts_pair.all():
        order = order_of_pairs(events.user, events.item, users, items)
        events, counts = events.copy_with(context=None).take(order), _at(counts, order)
        starts_pair = _rising(events)
    is_plain = events.action is None and (
        events.weight is None or events.weight.min(initial=0) >= 0
    )
    if is_plain and starts_pair.all():
        return Pairs(events, counts, None, None)
    starts = np.flatnonzero(starts_pair)
    pairs = Events(
        user=events.user[starts],
        item=events.item[starts],
        rating=_latest_ratings(events, starts),
        time=_latest(events.time, starts),
        position=_latest(events.position, starts),
        first=_earliest(events, starts),
    )
    if is_plain:
        pairs.weight = _totals(events.filled("weight"), starts)
        totals = _sizes(starts, len(events)) if counts is None else _totals(counts, starts)
        return Pairs(pairs, totals.astype(np.float32), None, None)
    is_settled = (np.arange(len(events)) if order is None else order) < settled
    by_action, disliked = _netted(events, counts, starts_pair, is_settled, interpretation)
    weights, counts = sum(by_action.values(), np.zeros((len(starts), 2), np.float32)).T.copy()
    pairs.weight = np.where(disliked, np.float32(Action.DISLIKE.weight), weights)
    if pairs.rating is not None and interpretation.scale:
        pairs.rating[disliked & (pairs.rating >= interpretation.scale.liked_at)] = np.nan
    only_usual = by_action.keys() <= {Action(interpretation.usual_action).name}
    latest: dict[str, Any] | None = None
    if acted is not None:
        times, actions = acted if order is None else acted[order], events.filled("action")
        actions = np.where(actions == Action.UNSTATED, interpretation.usual_action, actions)
        telling = _telling_rows(events, actions, starts_pair, pairs, by_action)
        acted = _latest(np.where(telling, times, np.nan), starts)
        if (
            np.any(sum(each[:, 0] > 0 for each in by_action.values()) + disliked > 1)
            and not only_usual
        ):
            times = np.where(events.filled("weight") > 0, times, np.nan)
            latest = {
                n: _latest(np.where(actions == Action[n], times, np.nan), starts) for n in by_action
            }
    return Pairs(pairs, counts.clip(1), None if only_usual else by_action, acted, latest)


def _telling_rows(
    events: Events, actions: Ints, starts_pair: Bools, pairs: Events, by_action: ByAction
) -> Bools:
    """Return a mask of the rows that may give their pair its `acted` time.

    They are the pair's ratings, or else its dislikes, or else the rows of its main action. If it
    has none of these, they are all its rows.
    """
    pair, weights = starts_pair.cumsum() - 1, events.filled("weight")
    is_main = (actions == main_actions(by_action)[pair]) & (weights > 0) if by_action else False
    is_rated, standing = ~np.isnan(pairs.filled("rating"))[pair], pairs.filled("weight")[pair]
    kinds = [~np.isnan(events.filled("rating")), weights < 0, is_main]
    return np.select([is_rated, standing < 0, standing > 0], kinds, True)


def _netted(
    events: Events,
    counts: Floats | None,
    starts_pair: Bools,
    is_settled: Bools,
    interpretation: Interpretation,
) -> tuple[ByAction, Bools]:
    order = _order_of_effect(events, starts_pair, is_settled)
    actions, weights = events.filled("action")[order], events.filled("weight")[order]
    actions[actions == Action.UNSTATED] = interpretation.usual_action
    ends_dislike = np.isin(actions, _ENDING_A_DISLIKE) & (weights > 0)
    if events.rating is not None:
        ends_dislike |= ~np.isnan(events.rating[order])
    counts = np.ones(len(events), np.float32) if counts is None else counts[order]
    present = np.flatnonzero(np.bincount(actions[(actions >= 0) & (weights > 0)]))
    starts = np.append(np.flatnonzero(starts_pair), len(events))
    left, disliked = net(starts, actions, weights, counts, ends_dislike, _UNDOING, present)
    return {Action(each).name: left[place] for place, each in enumerate(present.tolist())}, disliked


def _order_of_effect(events: Events, starts_pair: Bools, is_settled: Bools) -> Ints:
    """Return the order in which rows take effect.

    That is by moment within a pair that has an undoing or a dislike, and otherwise as they came.
    """
    actions, pair, order = events.filled("action"), starts_pair.cumsum(), np.arange(len(events))
    contested = np.zeros(len(events) + 1, bool)
    contested[pair[(actions < 0) | (events.filled("weight") < 0)]] = True
    rows = np.flatnonzero(contested[pair])
    times = np.zeros(len(rows)) if events.moment is None else events.moment[rows]
    # A refund follows its purchase, even in a file without times or with the newest rows first.
    keys = actions[rows] == -Action.PURCHASE, np.nan_to_num(times, nan=-np.inf), ~is_settled[rows]
    order[rows] = rows[np.lexsort((*keys, pair[rows]))]
    return order


def _latest_ratings(events: Events, starts: Ints) -> Floats | None:
    if events.rating is None:
        return None
    stands = ~np.isnan(events.rating)
    if events.moment is not None:
        # A rating without a time is taken as the older one.
        when = np.where(stands, np.fmax(events.moment, -np.inf), -np.inf)
        stands &= when == np.maximum.reduceat(when, starts).repeat(_sizes(starts, len(events)))
    last_row = np.maximum.reduceat(np.where(stands, np.arange(len(events)), -1), starts)
    return look_up(events.rating, last_row, np.nan)


def _rising(events: Events) -> Bools:
    """Return a mask of the rows whose (user, item) sorts after that of the row before."""
    rising = np.ones(len(events), bool)
    for block in blocks_of(len(events) - 1, 2**16):  # which stays in the cache
        user = events.user[1:][block] - events.user[block]
        item = events.item[1:][block] - events.item[block]
        rising[1:][block] = (user > 0) | ((user == 0) & (item > 0))
    return rising


def _sizes(starts: Ints, rows: int) -> Ints:
    return np.concatenate([starts[1:], [rows]])[: len(starts)] - starts


def _latest(moments: Floats | None, starts: Ints) -> Floats | None:
    return None if moments is None else np.fmax.reduceat(moments, starts)


def _earliest(events: Events, starts: Ints) -> Floats | None:
    if events.moment is None:
        return None
    moments = events.moment if events.first is None else np.fmin(events.first, events.moment)
    return np.fmin.reduceat(moments, starts)


def _totals(values: Array, starts: Ints) -> Floats:
    return np.add.reduceat(values, starts, dtype=np.float64).astype(np.float32)


def _at(values: Floats | None, rows: Ints) -> Floats | None:
    return None if values is None else values[rows]
