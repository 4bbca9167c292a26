"""Events, item changes and forgotten users, in SQLite or PostgreSQL. What returns is on disk."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy
from sqlalchemy import Connection, bindparam, select
from sqlalchemy.dialects import postgresql, sqlite

from nextpick.database_urls import parse_url, public_name
from nextpick.errors import NextpickError, missing_extra
from nextpick.feedback import schema
from nextpick.feedback.schema import events, forgotten, items, state

PATIENCE = 5  # seconds, for a connection, a lock or a statement


class Unavailable(NextpickError):
    """The database is full, locked or out of reach."""


class Event(NamedTuple):
    user_id: str
    item_id: str
    rating: float | None
    event: str | None
    time: float
    id: str | None = None


class ItemChange(NamedTuple):
    item_id: str
    fields: dict[str, Any]
    hidden: bool | None  # None leaves it as it is
    change: int = 0


class Edits(NamedTuple):
    items: list[ItemChange]
    forgotten: dict[str, int]  # by digest, the number of the change


def usual_address(model_path: str | os.PathLike[str]) -> str:
    return os.environ.get("NEXTPICK_DATABASE") or f"{model_path}.feedback.db"


def digest(user_id: str) -> str:
    return hashlib.sha256(user_id.encode()).hexdigest()


_EVENT_COLUMNS = [events.c[name] for name in Event._fields]
_FRESH = (
    select(state.c.last_edit, *_EVENT_COLUMNS)
    .outerjoin(
        events,
        events.c.user_id.in_(bindparam("users", expanding=True))
        & (events.c.change > bindparam("after")),
    )
    .order_by(events.c.change)
)


class Store:
    def __init__(self, address: str, create: bool = True) -> None:
        self._engine, self.name = _engine(address, create)
        with self._connection(writing=True) as connection:
            self.identity = schema.prepare(connection, self.name, create)

    def close(self) -> None:
        self._engine.dispose()

    def add_events(self, new: Sequence[Event]) -> int:
        """Returns how many were new. An id that the same user has sent before counts once."""
        dialect = postgresql if self._engine.name == "postgresql" else sqlite
        with self._changing(len(new)) as (connection, first):
            rows = [event._asdict() | {"change": first + place} for place, event in enumerate(new)]
            statement = dialect.insert(events).on_conflict_do_nothing().returning(events.c.change)
            return len(connection.execute(statement, rows).all()) if rows else 0

    def change_items(self, changes: Sequence[ItemChange]) -> None:
        with self._changing(1, is_edit=True) as (connection, number):
            for change in changes:
                own = items.c.item_id == change.item_id
                before = connection.execute(select(items.c.fields, items.c.hidden).where(own))
                fields, hidden = before.first() or ("{}", False)
                connection.execute(items.delete().where(own))
                row = {
                    "item_id": change.item_id,
                    "change": number,
                    "fields": json.dumps(json.loads(fields) | change.fields),
                    "hidden": hidden if change.hidden is None else change.hidden,
                }
                connection.execute(items.insert(), row)

    def forget(self, user_id: str) -> None:
        with self._changing(1, is_edit=True) as (connection, number):
            connection.execute(events.delete().where(events.c.user_id == user_id))
            connection.execute(forgotten.delete().where(forgotten.c.digest == digest(user_id)))
            connection.execute(forgotten.insert(), {"digest": digest(user_id), "change": number})

    def fresh(self, users: Collection[str], after: int) -> tuple[int, list[Event]]:
        """The number of the last edit, and these users' events past a change, in one round trip."""
        with self._connection() as connection:
            rows = connection.execute(_FRESH, {"users": list(users), "after": after}).all()
        return rows[0][0], [Event(*row[1:]) for row in rows if row[1] is not None]

    def edits(self, after: int) -> Edits:
        with self._connection() as connection:
            return _edits(connection, after)

    def everything(self) -> tuple[int, list[Event], Edits]:
        """The number of the last change, and all that stood then."""
        with self._connection() as connection:
            last = connection.execute(select(state.c.last_change)).scalar_one()
            found: list[Event] = []
            for start in range(0, last, 50_000):  # in parts, so that no writer waits long
                part = events.c.change.between(start + 1, min(start + 50_000, last))
                query = select(*_EVENT_COLUMNS).where(part).order_by(events.c.change)
                found += map(Event._make, connection.execute(query))
            return last, found, _edits(connection, 0)

    @contextmanager
    def _changing(self, count: int, is_edit: bool = False) -> Iterator[tuple[Connection, int]]:
        """A transaction and its first number. Taking numbers locks their row until the commit."""
        with self._connection(writing=True) as connection:
            last = state.c.last_change + count
            edit = last if is_edit else state.c.last_edit
            taking = state.update().values(last_change=last, last_edit=edit)
            taken = connection.execute(taking.returning(state.c.last_change)).scalar_one()
            yield connection, taken - count + 1

    @contextmanager
    def _connection(self, writing: bool = False) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                if writing:  # the engine commits each statement by itself unless it is told this
                    begin = "begin immediate" if self._engine.name == "sqlite" else "begin"
                    connection.exec_driver_sql(begin)
                try:
                    yield connection
                    if writing:
                        connection.exec_driver_sql("commit")
                except BaseException:
                    connection.invalidate()  # closing it rolls back, whatever state it is in
                    raise
        except sqlalchemy.exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise Unavailable(f"The feedback store {self.name} cannot be used: {cause}") from None


def _edits(connection: Connection, after: int) -> Edits:
    changed = items.select().where(items.c.change > after).order_by(items.c.change, items.c.item_id)
    rows = connection.execute(changed)
    changes = [ItemChange(r.item_id, json.loads(r.fields), r.hidden, r.change) for r in rows]
    gone = connection.execute(forgotten.select().where(forgotten.c.change > after))
    return Edits(changes, {row.digest: row.change for row in gone})


def _engine(address: str, create: bool) -> tuple[sqlalchemy.Engine, str]:
    is_path = "://" not in address
    url = sqlalchemy.URL.create("sqlite", database=address) if is_path else parse_url(address)
    options: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}
    if url.get_backend_name() in ("postgres", "postgresql"):
        limits = {
            "connect_timeout": 2,
            "tcp_user_timeout": 1000 * PATIENCE,
            "options": f"-c statement_timeout={PATIENCE}s "
            f"-c idle_in_transaction_session_timeout={PATIENCE}s",
        }
        try:
            engine = sqlalchemy.create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args=limits,
                pool_pre_ping=True,
                **options,
            )
        except ImportError:
            raise missing_extra("PostgreSQL", "postgres") from None
        return engine, public_name(url)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise NextpickError("Feedback is stored in an SQLite file or in PostgreSQL.")
    path = Path(url.database or "")
    if not create and not path.is_file():
        raise NextpickError(f"There is no feedback store {path}.")
    engine = sqlalchemy.create_engine(url, connect_args={"timeout": PATIENCE}, **options)
    sqlalchemy.event.listen(engine, "connect", _make_durable)
    return engine, str(path)


def _make_durable(connection: sqlite3.Connection, _: object) -> None:
    # Not WAL: before SQLite 3.51.3 it could corrupt a file that several processes write, and its
    # log would keep a forgotten user's events.
    for pragma in "journal_mode = truncate", "synchronous = full", "secure_delete = on":
        connection.execute(f"pragma {pragma}")
