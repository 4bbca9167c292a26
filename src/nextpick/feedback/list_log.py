"""The store's log of the lists that were shown."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from nextpick.data.fresh import digest, erased
from nextpick.feedback.database import Database
from nextpick.feedback.schema import VERSION, columns_in, forgotten, lists, merges, state
from nextpick.feedback.users import as_merge
from nextpick.live.changes import Merge, change_at

ROWS_AT_ONCE = 10_000  # so that no event waits long to be written
BATCH = "batch"  # starts the id of a list that no server showed


class ShownList(NamedTuple):
    list_id: str
    time: float
    user_id: str | None  # or a visitor's
    placement: str | None
    variant: str
    test: str | None
    items: str  # a JSON list of ids
    client: int | None = None  # where the public key asked
    sources: str | None = None  # JSON, for each item
    probabilities: str | None = None


class ListLog:
    """Reads and writes the table of shown lists, which are numbered by the clock."""

    def __init__(self, database: Database) -> None:
        self._database = database
        places = ", ".join(["?" if database.path else "%s"] * len(lists.c))
        self._insert = f"insert into {lists.name} values ({places})"

    def add(self, shown: Sequence[ShownList]) -> None:
        """Write lists to the log. They must be given oldest first.

        If a list's user has been merged since it was shown, it goes to the customer. If they have
        been forgotten, it is dropped.
        """
        with self._database.transaction(writing=True) as connection:
            last = connection.execute(select(state.c.last_list).with_for_update()).scalar_one()
            first = max((last or 0) + 1, change_at(time.time()))
            connection.execute(state.update().values(last_list=first + len(shown) - 1))
            gone, merged = _changed_users(connection, change_at(shown[0].time))
            if gone or merged:
                shown = list(_as_now(shown, gone, merged))
            if rows := [(number, *each) for number, each in enumerate(shown, first)]:
                connection.exec_driver_sql(self._insert, rows)

    def after(self, number: int, version: int = VERSION) -> Iterator[tuple[int, list[ShownList]]]:
        """Yield the lists after a number, oldest first, in parts: its last number and its lists."""
        query = select(*columns_in(version, lists)).order_by(lists.c.number).limit(ROWS_AT_ONCE)
        while True:
            with self._database.transaction() as connection:
                rows = connection.execute(query.where(lists.c.number > number)).all()
            if rows:
                number = rows[-1][0]
                yield number, [ShownList._make(row[1:]) for row in rows]
            if len(rows) < ROWS_AT_ONCE:
                return

    def of_user(self, user_id: str, since: float, most: int) -> list[ShownList]:
        """Return a user's newest lists, the newest first."""
        query = lists.select().where(lists.c.user_id == user_id, lists.c.time >= since)
        with self._database.transaction() as connection:
            rows = connection.execute(query.order_by(lists.c.time.desc()).limit(most)).all()
        return [ShownList._make(row[1:]) for row in rows]

    def has_lists_for(self, user_id: str) -> bool:
        """Return whether the log holds any list of this user."""
        query = select(lists.c.number).where(lists.c.user_id == user_id).limit(1)
        with self._database.transaction() as connection:
            return bool(connection.execute(query).all())

    def number_before_newest(self, count: int) -> int:
        """Return the number that the newest `count` lists come after, or 0 if there are no more."""
        query = select(lists.c.number).order_by(lists.c.number.desc()).offset(count).limit(1)
        with self._database.transaction() as connection:
            return connection.execute(query).scalar() or 0

    def changed_users(self, after: int) -> tuple[dict[str, int], list[Merge]]:
        """Return who was forgotten after a change, as change numbers by digest, and the merges."""
        with self._database.transaction() as connection:
            return _changed_users(connection, after)

    def expire(self, before: float) -> bool:
        """Delete some of the lists from before a time. Returns whether there may be more."""
        old = select(lists.c.number).where(lists.c.number < change_at(before))
        with self._database.transaction() as connection:
            numbers = connection.execute(old.order_by(lists.c.number).limit(ROWS_AT_ONCE)).all()
        if numbers:
            with self._database.transaction(writing=True) as connection:
                connection.execute(lists.delete().where(lists.c.number <= numbers[-1][0]))
        return len(numbers) == ROWS_AT_ONCE


def _changed_users(connection: Connection, after: int) -> tuple[dict[str, int], list[Merge]]:
    merged = connection.execute(merges.select().where(merges.c.change > after).order_by("change"))
    in_order = list(map(as_merge, merged))
    gone = connection.execute(forgotten.select().where(forgotten.c.change > after))
    return {row.digest: row.change for row in gone}, in_order


def _as_now(
    shown: Sequence[ShownList], gone: dict[str, int], merged: list[Merge]
) -> Iterator[ShownList]:
    """Yield each list with its user as after the merges, and skip those of forgotten users."""
    by_visitor = defaultdict(list)
    for merge in merged:
        by_visitor[digest(merge.visitor)].append(merge)
    for each in shown:
        if (user := each.user_id) is None:
            yield each
            continue
        at = since = change_at(each.time)
        while later := [merge for merge in by_visitor[digest(user)] if merge.change > since]:
            since, user = later[0].change, later[0].customer
        if gone.get(digest(user), 0) <= at and user != erased(user):
            yield each._replace(user_id=user)
