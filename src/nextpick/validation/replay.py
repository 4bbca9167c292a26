"""The newest events played in order: each is a case, asked just before it happened."""

import numpy as np

from nextpick.data.counters import as_likes, counters_of, likes_since
from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.data.histories import taste_of
from nextpick.data.pace import JUST_BEFORE
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Array, Bools, Ints
from nextpick.validation.sequences import STRANGERS, Cases, with_earlier_events

ENTRIES_A_CASE = 150  # of its history on average, beyond which fewer are drawn


def play(train: Dataset, later: Events, whole: Dataset | None = None) -> None:
    """Put the likes of later events in the timelines of `train`.

    A reading stops at its own moment, so it sees them as they stood then. What is undone later
    stays, since leaving it out would tell of the future. Where the events are those of a sample of
    the `whole` data, everyone else's likes of that time are played too, so that the counters run as
    high as a server's.
    """
    later = later.take(np.argsort(later.filled("time"), kind="stable"))
    later = later.take(taste_of(later, train.interpretation) > 0)
    later = later.take((later.user < 0) | are_first(train, later))
    likes, counters = as_likes(later.filled("time"), later.user + 1, later.item), counters_of(train)
    if len(likes):
        if whole is not None and whole.sample is not whole:
            likes = np.append(likes, _likes_of_others(whole, likes["time"][0]))
        counters.add_likes(counters.in_order(likes), np.ones(len(likes), bool))


def _likes_of_others(data: Dataset, since: float) -> Array:
    likes = np.concatenate([*data.of_parts(lambda part: likes_since(part, since))])
    is_at_hand = np.append(False, data.sample.histories.taste.lengths > 0)
    return likes[~is_at_hand[likes["user"]]]


def are_first(train: Dataset, later: Events) -> Bools:
    """Return a mask of the later events, in order of time, that are their pair's first."""
    firsts = np.unique(later.user * np.int64(len(train.items)) + later.item, return_index=True)[1]
    is_first = np.zeros(len(later), bool)
    is_first[firsts] = ~train.histories.taste.has(later.user[firsts].clip(0), later.item[firsts])
    return is_first


def next_steps(train: Dataset, later: Events, most: int, seed: int) -> Cases:
    """Return up to `most` cases, each for what a user liked at one moment.

    Of several events at one moment, as in an order, each may also begin a case, with the earlier
    rows in its history. Some cases come a second time, as a stranger's.
    """
    rng, later = np.random.default_rng(seed), later.take(later.user >= 0)
    later = later.take(np.lexsort((later.filled("time"), later.user)))
    users, times = later.user, later.filled("time")
    begins = (np.diff(users, prepend=-1) != 0) | (np.diff(times, prepend=np.nan) != 0)
    step, firsts = begins.cumsum() - 1, np.flatnonzero(begins)
    sizes = np.diff(firsts, append=len(later))
    within = (firsts + 1 + rng.random(len(firsts)) * (sizes - 1)).astype(int)[sizes > 1]
    again = firsts[rng.random(len(firsts)) < STRANGERS]
    drawn = rng.permutation(len(firsts) + len(within) + len(again))[:most]
    ends, is_known = (
        np.concatenate([firsts, within, again])[drawn],
        drawn < len(firsts) + len(within),
    )
    lengths = (ends - users.searchsorted(users[ends])) * is_known
    entries = lengths + train.histories.taste.lengths[users[ends]] * is_known
    ends, lengths, is_known = (
        e[entries.cumsum() <= ENTRIES_A_CASE * most] for e in (ends, lengths, is_known)
    )
    wanted = _liked_between(train, later, ends, (firsts + sizes)[step[ends]])
    train, later = _without_idle_actions(train, later)
    queries = with_earlier_events(train, np.where(is_known, users[ends], -1), later, ends, lengths)
    return queries.copy_with(moments=times[ends] - JUST_BEFORE), users[ends], wanted


def _liked_between(train: Dataset, later: Events, starts: Ints, ends: Ints) -> Sparse:
    """Return the items that are liked in each span of rows, with a sorted row for each span."""
    lengths, size = ends - starts, len(train.items)
    rows = np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths)
    pairs = np.arange(len(ends)).repeat(lengths) * size + later.item[rows]
    spans, items = np.divmod(
        np.unique(pairs[taste_of(later, train.interpretation)[rows] > 0]), size
    )
    return Sparse.of(np.bincount(spans, minlength=len(ends)), items, None, size)


def _without_idle_actions(train: Dataset, later: Events) -> tuple[Dataset, Events]:
    """Drop the actions if none takes another back. They change no taste, and are slow to merge."""
    weights = later.filled("weight"), train.histories.as_events().filled("weight")
    if later.undoes.any() or any(each.min(initial=0) < 0 for each in weights):
        return train, later
    histories = train.histories.copy_with(by_action=None, latest=None, acted=None)
    return train.copy_with(histories=histories), later.copy_with(action=None)
