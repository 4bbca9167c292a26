"""Merging and forgetting users, in every table of the store and within one transaction."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, and_, select

from nextpick.data.entities import GUEST
from nextpick.data.fresh import digest, erased
from nextpick.feedback.schema import events, forgotten, lists, merges, user_fields
from nextpick.live.changes import Event, Merge


def merge(connection: Connection, merged: Merge, variant: str | None) -> None:
    """Move a visitor's events and lists to the customer, and record the merge.

    Of an event that both have sent, the later copy is deleted.
    """
    change, visitor, customer, _ = merged
    other, own = events.alias(), events.c.user_id == visitor
    alike = and_(own, other.c.user_id == customer, other.c.id == events.c.id)
    same = and_(alike, other.c.item_id == events.c.item_id)
    dropped = list(
        map(max, connection.execute(select(events.c.change, other.c.change).where(same)))
    )
    if dropped:
        connection.execute(events.delete().where(events.c.change.in_(dropped)))
    taken = select(other.c.id).where(other.c.user_id == customer)
    connection.execute(events.update().where(own, events.c.id.in_(taken)).values(id=None))
    connection.execute(events.update().where(own).values(user_id=customer))
    connection.execute(lists.update().where(lists.c.user_id == visitor).values(user_id=customer))
    row = change, visitor, customer, json.dumps(dropped) if dropped else None, variant
    connection.execute(merges.insert().values(row))


def as_merge(row: Any) -> Merge:
    """Return a row of the table of merges as a change."""
    return Merge(row.change, row.visitor, row.customer, json.loads(row[3] or "[]"))


def not_sent_before_merging(connection: Connection, new: Sequence[Event]) -> Sequence[Event]:
    """Return the events, less those of a visitor that the customer they became has already."""
    sent = [e for e in new if e.id and e.session and e.user_id in (GUEST + e.session, e.session)]
    if not sent:
        return new
    theirs = select(merges.c.visitor, events.c.id, events.c.item_id).where(
        merges.c.visitor.in_({each.user_id for each in sent}),
        events.c.user_id == merges.c.customer,
        events.c.id.in_({each.id for each in sent}),
    )
    known = set(map(tuple, connection.execute(theirs)))
    return [each for each in new if (each.user_id, each.id, each.item_id) not in known]


def merged_visitors_with(connection: Connection, new: Sequence[Event]) -> set[tuple[str, str]]:
    """Return each visitor who has sent a customer's event since they were merged, and the customer.

    The same sale shows that the visit was still theirs, so they are to be merged again.
    """
    if not (sent := {(e.user_id, e.id, e.item_id) for e in new if e.id and not e.sender}):
        return set()
    theirs = select(merges.c.visitor, merges.c.customer, events.c.id, events.c.item_id).where(
        merges.c.customer.in_({each[0] for each in sent}),
        events.c.user_id == merges.c.visitor,
        events.c.id.in_({each[1] for each in sent}),
    )
    return {(row[0], row[1]) for row in connection.execute(theirs) if row[1:] in sent}


def forget(
    connection: Connection, user_id: str, change: int, visitor_id: Callable[[str], str] | None
) -> None:
    """Delete the rows of a user and of all who were merged into them, and record their digests.

    With `visitor_id`, the same is done for the visitors of the user's sessions.
    """
    certain = _with_merged(connection, user_id)
    own = select(events.c.session).where(events.c.user_id == user_id).distinct()
    sessions = filter(None, connection.execute(own).scalars().all())
    for user in certain.union(map(visitor_id, sessions) if visitor_id else ()):
        rows = sum(
            connection.execute(table.delete().where(table.c.user_id == user)).rowcount
            for table in (events, user_fields, lists)
        )
        if not rows and user not in certain:
            continue
        # A worker that is behind still needs the merge, to know whose rows it holds.
        for side in merges.c.visitor, merges.c.customer:
            connection.execute(merges.update().where(side == user).values({side: erased(user)}))
        connection.execute(forgotten.delete().where(forgotten.c.digest == digest(user)))
        connection.execute(forgotten.insert(), {"digest": digest(user), "change": change})


def _with_merged(connection: Connection, user_id: str) -> set[str]:
    """Return the ids of the user and of everyone who has been merged into them, directly or not."""
    found, newest = {user_id}, {user_id}
    while newest:
        visitors = select(merges.c.visitor).where(merges.c.customer.in_(newest))
        newest = set(connection.execute(visitors).scalars()) - found
        found |= newest
    return {user for user in found if user != erased(user)}
