"""The ordered log of events and of changes to items and users.

A write is on disk once its call returns.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, Table, bindparam, exists, func, select, text
from sqlalchemy.dialects import postgresql, sqlite

from nextpick.data.fresh import NO_EVENTS, Say, StoredEvents
from nextpick.data.numbering import coded
from nextpick.feedback import schema, users
from nextpick.feedback.database import Database, Unavailable, run
from nextpick.feedback.say import with_say
from nextpick.feedback.schema import (
    as_row,
    columns_in,
    events,
    forgotten,
    item_fields,
    merges,
    state,
    user_fields,
)
from nextpick.live.changes import Changes, Event, FactChange, FieldChange, Merge, change_at
from nextpick.support.errors import NextpickError, log, printable

# For one transaction. SQLite's writers wait for it, and PostgreSQL ends it if it is slow or idle.
ROWS_AT_ONCE = 50_000

_TYPES = np.int64, object, object, object, float, float, float, object, float
_LAST_CHANGE, _CHANGE_STATE = select(state.c.last_change).with_for_update(), state.update()
_TAKE_NUMBERS = state.update().values(last_change=bindparam("last"))
_CHANGED = events, forgotten, item_fields, user_fields, merges  # schema 1 has the first two
_CHANGE_FIELD, _CHANGE_FACT = (
    text(
        f"insert into nextpick_{of}_fields ({of}_id, field, value, kind, change)"
        f" values (:{of}_id, :field, :value, :kind, :change) on conflict ({of}_id, field)"
        " do update set value = excluded.value, kind = excluded.kind, change = excluded.change"
    )
    for of in ("item", "user")
)


class NoFeedback(NextpickError):
    """The database is there, and no server has used it."""


class Store:
    """A feedback store, in which each change has a number that is higher than all before it."""

    def __init__(self, address: str, read_only: bool = False) -> None:
        self.database = database = Database(address, read_only)
        self.name, self._write_failed = database.name, False
        self.known_change = 0  # the store has had this one, unless a backup has replaced it
        self.unconfirmed = range(0)  # the last events written here, until their sender is answered
        self.earliest = 0  # later changes get higher numbers, whatever the clock says
        dialect = sqlite if database.path else postgresql
        self._add_event = dialect.insert(events).on_conflict_do_nothing()
        try:
            with database.transaction(writing=not read_only) as connection:
                if not read_only:
                    _check_encoding(connection, self.name)
                    if schema.prepare(connection, self.name):
                        database.make_private()  # an early release left it open to all
                self.version = schema.version_of(connection, self.name) or 0
                if not self.version:
                    raise NoFeedback(
                        f"{self.name} holds no feedback. Name the store that nextpick serve used."
                    )
                own = select(*columns_in(self.version, state, "store", "signing_key"))
                self.identity, self.signing_key = map(str, connection.execute(own).one())
        except BaseException:
            database.close()
            raise

    def close(self) -> None:
        """Close the connections to the database."""
        self.database.close()

    @property
    def writes_fail(self) -> bool:
        """Whether the last write failed or, for SQLite, the disk is nearly full."""
        return self.database.is_full if self.database.path else self._write_failed

    def add_events(self, new: Sequence[Event], confirms_later: bool = False) -> int:
        """Store events, and return how many were new. An id that its user repeats counts once.

        With `confirms_later` they become `unconfirmed`, which the caller must clear.
        """
        if not new:
            return 0
        with self._changing(len(new)) as (connection, first):
            self.unconfirmed = range(first, first + len(new)) if confirms_later else range(0)
            unseen = with_say(connection, users.not_sent_before_merging(connection, new))
            rows = [event._asdict() | {"change": n} for n, event in enumerate(unseen, first)]
            if not rows:
                return 0
            added = run(connection, self._add_event, *rows).rowcount
            still_theirs = users.merged_visitors_with(connection, new)
        for visitor, customer in still_theirs:
            self.merge(visitor, customer)
        return added

    def change_items(self, changes: Sequence[FieldChange]) -> None:
        """Store changes to items' fields. Each replaces the earlier one of its item and field."""
        self._change_fields(_CHANGE_FIELD, changes)

    def change_users(self, changes: Sequence[FactChange]) -> None:
        """Store changes to users' facts. Each replaces the earlier one of its user and fact."""
        self._change_fields(_CHANGE_FACT, changes)

    def merge(self, visitor: str, customer: str, variant: str | None = None) -> None:
        """Give a visitor's events and lists to a customer, who keeps `variant` in an A/B test."""
        with self._changing(1) as (connection, number):
            users.merge(connection, Merge(number, visitor, customer), variant)

    def forget(self, user_id: str, visitor_id: Callable[[str], str] | None = None) -> None:
        """Erase a user's events, facts and lists, and record that they are forgotten.

        With `visitor_id`, which gives the id of a session's visitor, also erase what was done in
        the user's sessions before they signed in.
        """
        with self._changing(1) as (connection, number):
            users.forget(connection, user_id, number, visitor_id)

    def has_signed_in(self, ids: Iterable[str]) -> bool:
        """Tell whether any of these ids has been sent as a user's, and not only as a session's."""
        ids, session = set(ids), func.coalesce(events.c.session, "")
        uses = (
            exists().where(events.c.user_id.in_(ids), session != events.c.user_id),
            exists().where(merges.c.customer.in_(ids)),
            exists().where(user_fields.c.user_id.in_(ids)),
        )
        with self.database.transaction() as connection:
            return any(connection.execute(select(*uses)).one())

    def forgotten_users(self) -> dict[str, int]:
        """Return the number of the change at which each user was forgotten, by their digest."""
        return dict(self._edits(forgotten, 0))

    def last_forgotten(self) -> int | None:
        """Return the number of the change that last forgot a user, if any has."""
        with self.database.transaction() as connection:
            return connection.scalar(select(func.max(forgotten.c.change)))

    def have_models_reloaded(self) -> None:
        """Tell every worker that events are gone, so that it loads its models anew."""
        with self._changing(1) as (connection, number):
            connection.execute(_CHANGE_STATE, {"restored": number})

    def check_for_restoring(self) -> int:
        """Return the number of the store's last change.

        If that is lower than one seen before, a backup was restored, and this is recorded for every
        worker.
        """
        known = self.known_change
        with self.database.transaction() as connection:
            last: int = connection.execute(select(state.c.last_change)).scalar_one()
        if last < known:
            with self._changing(1):  # any write records it
                pass
        return last

    def lineage(self) -> dict[str, Any] | None:
        """Return the hashes and hard rules of the store's lineage, or None if it has none yet."""
        with self.database.transaction() as connection:
            return self._lineage(connection)

    def change_lineage(
        self, change: Callable[[dict[str, Any] | None, bool], dict[str, Any]]
    ) -> None:
        """Replace the lineage by what `change` returns, within one transaction.

        `change` gets the lineage and whether the store has any changes, and may raise to refuse. It
        must be quick, since writers wait for it.
        """
        with self.database.transaction(writing=True) as connection:
            last = connection.execute(_LAST_CHANGE).scalar_one()
            if (new := change(before := self._lineage(connection), last > 0)) != before:
                connection.execute(state.update().values(line=json.dumps(new)))

    def changes(
        self, after: int, with_events: bool = True, is_first: bool = False, later: range = range(0)
    ) -> Changes:
        """Return all the changes with numbers above `after`.

        Edits other than merges may be newer than the result's `last`, and then come again in the
        next call. `is_first` adds the earlier facts and muted events too, for a new start, since a
        model need not hold those. If the changes `later` are the store's last, they are
        left for later.
        """
        with self.database.transaction() as connection:
            last, restored, *newest = list(run(connection, _head(self.version)).one())
        if later and last == later[-1]:
            last = later.start - 1
        news = {table for table, n in zip(_CHANGED, newest, strict=False) if (n or 0) > after}

        def edits(table: Table) -> Iterable[Any]:
            return self._edits(table, after) if table in news else ()

        earlier = min(after, last) if is_first and with_events and self.version > 2 else 0
        muted = self._events(0, earlier, only_muted=True)
        new = self._events(after, last if with_events and events in news else 0)
        found = _as_columns(chain(muted, new))
        if self.version == 1:
            with self.database.transaction() as connection:
                old = connection.execute(schema.ITEMS_OF_SCHEMA_1).all()
            items = schema.item_fields_of_schema_1(old, change_at(time.time()))
            items, facts, merged = [each for each in items if each.change > after], [], []
        else:
            rows = self._edits(user_fields, 0) if is_first else edits(user_fields)
            facts = [FactChange(u, f, json.loads(v), k, n) for u, f, v, k, n in rows]
            items = [FieldChange(i, f, json.loads(v), k, n) for i, f, v, k, n in edits(item_fields)]
            merged = [users.as_merge(row) for row in edits(merges) if row.change <= last]
        return Changes(last, restored, found, items, facts, merged, dict(edits(forgotten)))

    def _change_fields(self, statement: Any, changes: Sequence[FieldChange | FactChange]) -> None:
        latest = {change[:2]: change for change in changes}
        if latest:
            with self._changing(len(latest)) as (connection, first):
                numbered = enumerate(latest.values(), first)
                run(connection, statement, *(as_row(e) | {"change": n} for n, e in numbered))

    def _edits(self, table: Table, after: int) -> Iterator[Any]:
        """Yield a table's rows after a change, in order, and never while a transaction is open."""
        while True:
            with self.database.transaction() as connection:
                part = {"after": after, "count": ROWS_AT_ONCE}
                rows = run(connection, _next_edits(table, self.version), part).all()
            yield from rows
            if len(rows) <= ROWS_AT_ONCE:
                return
            after = rows[-1].change

    def _events(self, after: int, last: int, only_muted: bool = False) -> Iterator[Sequence[Any]]:
        query = _next_events(self.version, only_muted)
        while after < last:
            part, count = {"after": after, "last": last, "count": ROWS_AT_ONCE}, 0
            with self.database.transaction() as connection, run(connection, query, part) as result:
                # The driver's own rows, a few at a time, take a third less time to turn to columns.
                while rows := result.cursor.fetchmany(1000):
                    count, after = count + len(rows), rows[-1][0]
                    yield rows
            if count < ROWS_AT_ONCE:
                return

    def _lineage(self, connection: Connection) -> dict[str, Any] | None:
        if self.version == 1:
            return None
        return json.loads(connection.execute(select(state.c.line)).scalar_one() or "null")

    @contextmanager
    def _changing(self, count: int) -> Iterator[tuple[Connection, int]]:
        """Yield a write transaction and the first of `count` new change numbers.

        Taking numbers locks their row until the commit.
        """
        known = self.known_change
        try:
            with self.database.transaction(writing=True) as connection:
                last = run(connection, _LAST_CHANGE).scalar_one()
                first = max(max(last, known, self.earliest) + 1, change_at(time.time()))
                end = first + count - 1
                run(connection, _TAKE_NUMBERS, {"last": end})
                if last < known:
                    connection.execute(_CHANGE_STATE, {"restored": first})
                    log.warning(
                        printable(f"{self.name} has gone back, as when a backup is restored.")
                    )
                yield connection, first
        except Unavailable:
            self._write_failed = True
            self.database.announce(None)
            raise
        self._write_failed, self.known_change = False, max(self.known_change, end)
        self.database.announce(first)


@cache
def _head(version: int) -> Select[Any]:
    """Return the query for the last change, `restored`, and the newest change in each table."""
    tables = _CHANGED if version > 1 else _CHANGED[:2]
    newest = (select(func.max(table.c.change)).scalar_subquery() for table in tables)
    return select(*columns_in(version, state, "last_change", "restored"), *newest)


@cache
def _next_events(version: int, only_muted: bool) -> Select[Any]:
    """Return the query for the first `count` events after the change `after`, up to `last`."""
    change = events.c.change
    query = select(*columns_in(version, events, *StoredEvents._fields))
    query = query.where(change > bindparam("after"), change <= bindparam("last"))
    if only_muted:
        query = query.where(schema.IS_MUTED, _is_the_latest(bindparam("last")))
    return query.order_by(change).limit(bindparam("count"))


@cache
def _next_edits(table: Table, version: int) -> Select[Any]:
    """Return the query for a table's next rows after the change `after`.

    It gives more than `count` rows, unless they are the last. Rows that share a change stay
    together.
    """
    change = table.c.change
    later = select(*columns_in(version, table)).where(change > bindparam("after")).order_by(change)
    end = later.with_only_columns(change).offset(bindparam("count")).limit(1).correlate(None)
    return later.where(change <= func.coalesce(end.scalar_subquery(), 2**63 - 1))


def _is_the_latest(trained_up_to: Any) -> Any:
    """Return the condition that a model was trained on no later event of the same pair."""
    later = events.alias()
    return ~exists().where(
        later.c.user_id == events.c.user_id,
        later.c.item_id == events.c.item_id,
        later.c.change.between(events.c.change, trained_up_to),
        func.coalesce(later.c.say, Say.FULL.value) != Say.MUTED.value,
    )


def _as_columns(batches: Iterable[Sequence[Any]]) -> StoredEvents:
    parts = [[np.empty(0, kind)] for kind in _TYPES]
    for rows in batches:
        for part, cells in zip(parts, zip(*rows, strict=True), strict=True):
            part.append(np.fromiter(cells, part[0].dtype, len(cells)))
    if len(parts[0]) == 1:
        return NO_EVENTS
    columns: list[Any] = []
    while parts:  # each column's memory is reused for the next
        column = np.concatenate(parts.pop(0))
        columns.append(coded(column) if column.dtype == object else column)
    *columns, say = columns
    return StoredEvents._make([*columns, np.nan_to_num(say).astype(np.int8)])


def _check_encoding(connection: Connection, name: str) -> None:
    if connection.dialect.name == "postgresql":
        encoding = connection.execute(text("show server_encoding")).scalar_one()
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise NextpickError(
                f"{name} has the encoding {encoding}, which cannot hold every id. Use a database "
                "in UTF8."
            )
