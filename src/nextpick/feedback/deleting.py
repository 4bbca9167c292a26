"""Deleting many of a store's rows: those that have expired, and those of a flood."""

from sqlalchemy import ColumnElement, Table, and_, false, func, literal, select

from nextpick.data.entities import GUEST
from nextpick.feedback.schema import events, lists, merges, state
from nextpick.feedback.store import Store
from nextpick.live.changes import Sender, change_at

ROWS_AT_ONCE = 10_000  # so that no event waits long to be written
_NO_END = 2**63 - 1


def expire_events(
    store: Store, visitors_before: float, all_before: float, spares_older: bool
) -> int:
    """Delete the events that arrived before these times: the visitors', and everyone's.

    `spares_older` keeps the visitors' events that the store held when it was upgraded. Returns a
    change number above that of every deleted event, or 0 if there were none.
    """
    with store.database.transaction() as connection:
        held = connection.execute(select(state.c.upgraded_at)).scalar_one() or 0
    session, deleted = events.c.session, 0
    of_visitors = events.c.user_id.in_([literal(GUEST) + session, session])
    for table, condition, after, before in (
        (events, of_visitors, held if spares_older else 0, change_at(visitors_before)),
        (events, ~false(), 0, change_at(all_before)),
        (merges, ~false(), 0, change_at(all_before)),
    ):
        if _delete(store, table, condition, after, before):
            deleted = max(deleted, before)
    return deleted


def delete_events(store: Store, sender: Sender, since: float, until: float) -> int:
    """Delete the events of a span of time that one kind of key sent, and return their number.

    The lists that the public key was shown then go with its events.
    """
    sent = events.c.sender.is_(None) if sender == "full" else events.c.sender == sender
    count = _delete(store, events, and_(sent, events.c.time >= since, events.c.time < until))
    if sender == "public":
        shown = and_(lists.c.client.is_not(None), lists.c.time >= since, lists.c.time < until)
        _delete(store, lists, shown)
    if count:
        store.have_models_reloaded()
    return count


def _delete(
    store: Store,
    table: Table,
    condition: ColumnElement[bool],
    after: int = 0,
    before: int = _NO_END,
) -> int:
    """Delete the rows between two keys that meet a condition, in parts, and return their number."""
    (key,), count = table.primary_key, 0
    while True:
        part = select(key).where(key > after, key < before).order_by(key).limit(ROWS_AT_ONCE)
        with store.database.transaction() as connection:
            last = connection.execute(select(func.max(*part.subquery().c))).scalar()
            if last is None:
                return count
            doomed = and_(key > after, key <= last, condition)
            has_any = connection.execute(select(key).where(doomed).limit(1)).all()
        if has_any:
            with store.database.transaction(writing=True) as connection:
                count += connection.execute(table.delete().where(doomed)).rowcount
        after = last
