"""The served model against a new training, on recent events that neither has seen."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import renumbered
from nextpick.data.events import Events
from nextpick.data.pace import turns_over
from nextpick.data.queries import Queries
from nextpick.evaluation.replay import Replay
from nextpick.kernels.sparse import Sparse
from nextpick.recommender import Recommender
from nextpick.retraining.collapse import has_pairs
from nextpick.support.arrays import Bools, Ints, look_up
from nextpick.support.errors import plural
from nextpick.validation import metrics
from nextpick.validation.splits import Split

K = 10
FEWEST_USERS, MOST_USERS, MOST_CASES = 30, 20_000, 2000
MOST_HELD_OUT = 0.15  # of the events
TOLERANCE = 0.01  # of the served model's score, since two trainings differ by about that
NIGHTS = 50  # over which a 5% risk is spread, or chance would refuse a good export every month


class TrialResult(NamedTuple):
    is_worse: bool
    text: str


def trial(
    served: Recommender, data: Dataset, train: Callable[[Dataset], Recommender]
) -> TrialResult:
    """Return how a new training does against the served model, on events that neither saw.

    The new training has the older half of the new events, and both are tested on the rest.

    The served model is asked with that older half as fresh events, as a server would ask it.
    """
    if served.data.items.noun != data.items.noun:
        return TrialResult(False, "One model lists products and one items, so no test fits both.")
    log = data.events.copy_with(offer=None)
    is_new = log.user >= 0
    is_new[is_new] = ~has_pairs(served.data, data, log.user[is_new], log.item[is_new])
    is_held = _newer_half(log, is_new, len(data.items))
    earlier = data.with_log(log.take(~is_held)).copy_with(hidden=data.hidden, removed=data.removed)
    tested = log.take(is_held & data.by_customers(log) & data.shown[log.item])
    split = Split.of(earlier, tested, "", repeat=False)
    if len(split.users) < FEWEST_USERS or not earlier.has_histories:
        having = plural(len(split.users), "user")
        return TrialResult(
            False, f"Too little is new to compare the two models: {having} to test on."
        )
    new = train(earlier)
    if is_replay := turns_over(data):  # where frozen lists would both be stale
        replay = Replay(replace(split, test_events=log.take(is_held)), 0, MOST_CASES)
        users, relevant = replay.events.user[replay.cases], replay.split.test.taste
        fresh = log.take((is_new | (log.filled("time") > served.data.newest)) & ~is_held)
        lists = [*replay.lists([new], K), *replay.lists([served], K, before=fresh)]
    else:
        rows = np.sort(np.random.default_rng(0).permutation(len(split.users))[:MOST_USERS])
        users, relevant = split.users[rows], split.relevant.take(rows)
        seen, fresh = _seen(served.data, data, users), log.take(is_new & ~is_held)
        queries = Queries.of_users(new.data, users).for_recipients(excluded=seen)
        lists = [new.pipeline.best_items(queries, K), _lists_of_served(served, data, users, fresh)]
    ours, theirs = (metrics.ndcg(metrics.hits_of(e, relevant), relevant.lengths, K) for e in lists)
    gain = metrics.pooled_estimate(ours - theirs, users, NIGHTS)
    played = ", played in order" if is_replay else ""
    text = (
        f"On the newest events of {plural(len(set(users)), 'user')}{played}, a new training has "
        f"NDCG@{K} {ours.mean():.4f} and the served model {theirs.mean():.4f} (99.9% interval of "
        f"the difference {gain.low:+.4f} to {gain.high:+.4f})."
    )
    return TrialResult(bool(gain.high < -TOLERANCE * theirs.mean()), text)


def _seen(old: Dataset, data: Dataset, users: Ints) -> Sparse:
    """Return the items that the served model has in these users' histories, in the new numbering.

    None of them counts as a new like, so both models must leave them out. Where an export is a
    moving window, the new one would not know to.
    """
    seen = old.histories.taste.take(old.users.positions(data.users.ids[users]))
    columns = data.items.positions(old.items.ids)[seen.columns]
    return seen._replace(columns=columns, width=len(data.items)).where(columns >= 0)


def _newer_half(log: Events, is_new: Bools, items: int) -> Bools:
    """All rows of a pair go to one side. Without an order, the half is a random one."""
    rows = np.flatnonzero(is_new)
    pairs, pair = np.unique(log.user[rows] * np.int64(items) + log.item[rows], return_inverse=True)
    first = np.full(len(pairs), np.inf)
    if log.moment is not None:
        np.minimum.at(first, pair, np.nan_to_num(log.moment[rows], nan=-np.inf))
    newest = np.lexsort((np.random.default_rng(0).random(len(pairs)), -first))
    share = min(0.5, MOST_HELD_OUT * len(log) / max(len(rows), 1))
    is_held = np.zeros(len(log), bool)
    is_held[rows] = np.isin(pair, newest[: int(share * len(pairs))])
    return is_held


def _lists_of_served(served: Recommender, data: Dataset, users: Ints, fresh: Events) -> Ints:
    """In the numbering of the new data, and among the items that it permits."""
    old = served.data
    as_new, as_old = data.items.positions(old.items.ids), old.items.positions(data.items.ids)
    rows = look_up(renumbered(users, len(data.users)), fresh.user, -1)
    fresh = fresh.copy_with(user=rows, item=as_old[fresh.item], context=None)
    fresh = fresh.take((fresh.user >= 0) & (fresh.item >= 0))
    queries = Queries.of_ids(old, data.users.ids[users]).followed_by(old, fresh)
    ruled_out = set(old.items.ids[~look_up(data.shown, as_new, False)])
    pipeline = replace(served.pipeline, data=old.copy_with(hidden=ruled_out, removed=set()))
    return look_up(as_new, pipeline.best_items(queries, K), -1)
