"""The order of a Dataset's events, and the baskets and visits that they make."""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.data.histories import taste_of
from nextpick.data.sessions import Sessions
from nextpick.kernels.sequences import by_row_and_moment
from nextpick.kernels.sparse_loops import row_maxima
from nextpick.support.arrays import Bools


def events_in_order(data: Dataset) -> tuple[Events, Bools]:
    """Return the events by user and then by moment, and a mask of those that start a step.

    A liked item has all its positive events, where the log is at hand. Any other has its last.
    """
    histories = data.histories
    events = histories.as_events().copy_with(first=None)
    if data.log is not None and histories.count is not None:  # which has the repeats
        log = data.log.copy_with(context=None)
        known = (log.user >= 0) & histories.likes.has(log.user.clip(0), log.item)
        known &= taste_of(log, data.interpretation) > 0
        events = Events.joined([log.take(known), events.take(histories.taste.values <= 0)])
    moments = np.zeros(len(events)) if events.moment is None else np.fmax(events.moment, -np.inf)
    order = by_row_and_moment(events.user, moments, len(data.users))
    events, moments = events.take(order), moments[order]
    starts = np.diff(events.user, prepend=-1) != 0
    starts[1:] |= moments[1:] != moments[:-1]
    return events, starts


def baskets_in(data: Dataset) -> Sessions:
    """Return the sessions or, where there are none, each user's events of one moment."""
    return vars(data).get("_baskets") or vars(data).setdefault("_baskets", _baskets(data))


def _baskets(data: Dataset) -> Sessions:
    if data.sessions is not None:
        return _still_liked(data.sessions, data)
    events, starts = events_in_order(data)
    # Events without a time are not known to have come together.
    labels = np.where(np.isnan(events.filled("time")), -1, starts.cumsum())
    baskets = Sessions.of(events.copy_with(session=labels), data.interpretation, len(data.items))
    assert baskets is not None
    return baskets


def visits_in(data: Dataset) -> Sessions:
    """Return the sessions or, where none has several items, each user's history as one."""
    if has_visits(data.sessions):
        return baskets_in(data)
    histories, users = data.histories, np.arange(len(data.users), dtype=np.int32)
    last = None if histories.time is None else row_maxima(histories.taste.starts, histories.time)
    return Sessions(user=users, items=histories.likes, start=last)


def has_visits(sessions: Sessions | None) -> bool:
    """Return whether there are sessions, and any of them has several items."""
    return sessions is not None and bool(sessions.items.lengths.max(initial=0) > 1)


def _still_liked(sessions: Sessions, data: Dataset) -> Sessions:
    """Return the sessions without the items that their user has since taken back or disliked."""
    items = sessions.items
    liked = data.histories.likes.has(sessions.user.repeat(items.lengths), items.columns)
    return sessions if liked.all() else sessions.copy_with(items=items.where(liked))
