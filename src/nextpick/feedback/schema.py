"""The tables of the feedback store, and the chain of migrations that leads to them."""

import json
import secrets
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    func,
    inspect,
    null,
    select,
    text,
)

from nextpick.data.fresh import Say
from nextpick.data.meaning.event_types import event_type_of
from nextpick.feedback.database import PATIENCE
from nextpick.live.changes import EXISTS, HIDDEN, UNDOING, FactChange, FieldChange, change_at
from nextpick.support.errors import NextpickError

ITEMS_OF_SCHEMA_1 = text("select item_id, change, fields, hidden from nextpick_items order by 2, 1")

IS_MUTED = text(f"say = {Say.MUTED:d}")  # with no parameter, so that its index is used

_SETUP_LOCK = 0x6E657874
# A migration is one transaction, however large the store. Only its waiting is limited.
_NO_HURRY = (
    "set local statement_timeout = 0; set local idle_in_transaction_session_timeout = 0;"
    f" set local lock_timeout = '{PATIENCE}s'"
)

tables = MetaData()
state = Table(
    "nextpick_state",
    tables,
    Column("version", Integer, nullable=False),
    Column("store", Text, nullable=False),  # tells this database's numbers from another's
    Column("last_change", BigInteger, nullable=False),
    Column("last_edit", BigInteger, nullable=False),  # of use to schemas 1 and 2 alone
    Column("restored", BigInteger),  # the last change at which it went back or lost events
    Column("line", Text),  # JSON: the lineage of models that it belongs to
    Column("last_list", BigInteger),
    Column("signing_key", Text),  # that signs tokens, unless the owner gives one
    Column("upgraded_at", BigInteger),  # the last change before events began to expire
)
events = Table(
    "nextpick_events",
    tables,
    Column("change", BigInteger, primary_key=True, autoincrement=False),
    Column("user_id", Text, nullable=False),
    Column("item_id", Text, nullable=False),
    Column("rating", Double),
    Column("event", Text),
    Column("time", Double, nullable=False),  # seconds since 1970
    Column("id", Text),
    Column("quantity", Double),
    Column("session", Text),
    Column("list_id", Text),
    Column("value", Double),  # money
    Column("sender", Text),  # the kind of key: public, token, or null for the full one
    Column("say", Integer),
    Column("client", BigInteger),  # a keyed hash, and no address
    Index("nextpick_events_by_user", "user_id", "id", unique=True),
)
_BROWSERS_INDEXES = [
    Index(f"nextpick_events_{name}", *columns, sqlite_where=which, postgresql_where=which)
    for name, columns, which in (
        ("by_client", [events.c.client, events.c.change], events.c.client.is_not(None)),
        ("muted", [events.c.change], IS_MUTED),
    )
]
item_fields = Table(
    "nextpick_item_fields",
    tables,
    Column("item_id", Text, primary_key=True),
    Column("field", Text, primary_key=True),
    Column("value", Text, nullable=False),  # JSON
    Column("kind", Text),  # that it was typed as; null for what schema 1 held as it was sent
    Column("change", BigInteger, nullable=False, index=True),
)
forgotten = Table(
    "nextpick_forgotten",
    tables,
    Column("digest", Text, primary_key=True),  # the SHA-256 of the user's id
    Column("change", BigInteger, nullable=False, index=True),
)
user_fields = Table(
    "nextpick_user_fields",
    tables,
    Column("user_id", Text, primary_key=True),
    Column("field", Text, primary_key=True),
    Column("value", Text, nullable=False),  # JSON
    Column("kind", Text, nullable=False),
    Column("change", BigInteger, nullable=False, index=True),
)
merges = Table(
    "nextpick_merges",
    tables,
    Column("change", BigInteger, primary_key=True, autoincrement=False),
    Column("visitor", Text, nullable=False, index=True),
    Column("customer", Text, nullable=False, index=True),
    Column("dropped", Text),  # JSON: the changes of the events that both had sent
    Column("variant", Text),  # that the customer keeps in the test that was running
)
lists = Table(
    "nextpick_lists",
    tables,
    # By the clock. SQLite keeps rows in the order of a key only if that is called an integer.
    Column(
        "number",
        BigInteger().with_variant(Integer, "sqlite"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("list_id", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("user_id", Text, index=True),
    Column("placement", Text),
    Column("variant", Text, nullable=False),
    Column("test", Text),  # the variants and their shares, while there are several
    Column("items", Text, nullable=False),  # JSON
    Column("client", BigInteger),  # as for an event, where the public key asked
    Column("sources", Text),  # JSON, for each item
    Column("probabilities", Text),  # the same, where any was drawn at random; null for the others
)
ab_tests = Table(
    "nextpick_tests",
    tables,
    Column("started", Double, primary_key=True),
    Column("ended", Double),
    Column("label", Text, nullable=False),
    Column("models", Text, nullable=False),  # JSON
    Column("outcome", Text),  # JSON
)

# By schema, the columns that it added to tables that were there before.
_ADDED = {
    2: [
        *state.c["restored", "line", "last_list"],
        *events.c["quantity", "session", "list_id", "value"],
    ],
    3: [
        *state.c["signing_key", "upgraded_at"],
        *events.c["sender", "say", "client"],
        *merges.c["dropped", "variant"],
        *lists.c["client", "sources", "probabilities"],
    ],
}


def columns_in(version: int, table: Table, *names: str) -> list[Any]:
    """Return these columns of a table, or all, with null for those that a schema does not have.

    Only a server migrates a store, so whoever merely reads one may find an earlier schema.
    """
    lacking = {each for since, added in _ADDED.items() if since > version for each in added}
    wanted = [table.c[name] for name in names] or table.c
    return [null() if each in lacking else each for each in wanted]


def tests_in_the_log(connection: Connection) -> list[dict[str, Any]]:
    """Return the A/B tests of schema 2, which are known only by their lists, as rows."""
    spans = select(lists.c.test, func.min(lists.c.time), func.max(lists.c.time))
    spans = spans.where(lists.c.test.is_not(None)).group_by(lists.c.test).order_by(text("3"))
    return [
        {"started": first, "ended": connection.scalar(following), "label": label, "models": "{}"}
        for label, first, last in connection.execute(spans).all()
        for following in [select(func.min(lists.c.time)).where(lists.c.time > last)]
    ]


def as_row(change: FieldChange | FactChange) -> dict[str, object]:
    """Return a change to an item's field or a user's fact as a row, with its value as JSON."""
    return change._asdict() | {"value": json.dumps(change.value)}


def item_fields_of_schema_1(rows: Iterable[Any], now: int) -> list[FieldChange]:
    """Return the rows of schema 1's table of items as changes to fields.

    Schema 1 has no times, so its items count as sent `now`, and their values as older.
    """
    changes = []
    for item, change, sent, hidden in rows:
        fields = json.loads(sent)
        changes += [FieldChange(item, name, value, None, change) for name, value in fields.items()]
        changes.append(FieldChange(item, HIDDEN, bool(hidden), None, change))
        if fields or not hidden:
            changes.append(FieldChange(item, EXISTS, None, None, now))
    return changes


def _from_schema_1(connection: Connection) -> None:
    now = change_at(time.time())
    rows = list(map(as_row, item_fields_of_schema_1(connection.execute(ITEMS_OF_SCHEMA_1), now)))
    _add_columns(connection, 2)
    for statement in (
        "create table nextpick_item_fields (item_id text, field text, value text not null,"
        " kind text, change bigint not null, primary key (item_id, field))",
        "create index ix_nextpick_item_fields_change on nextpick_item_fields (change)",
        f"update nextpick_state set last_change = {now}, last_edit = {now}",
        "drop table nextpick_items",
    ):
        connection.execute(text(statement))
    tables.create_all(connection, [user_fields, merges, lists])
    if rows:
        values = "(:item_id, :field, :value, :kind, :change)"
        connection.execute(text(f"insert into nextpick_item_fields values {values}"), rows)


def _from_schema_2(connection: Connection) -> None:
    _add_columns(connection, 3)
    for index in _BROWSERS_INDEXES:
        index.create(connection)
    tables.create_all(connection, [ab_tests])
    if rows := tests_in_the_log(connection):
        connection.execute(ab_tests.insert(), rows)
    names = connection.scalars(select(events.c.event).where(events.c.id.is_not(None)).distinct())
    undoing = [name for name in names if name and event_type_of(name).meaning == "undo"]
    undoes = events.c.event.in_(undoing) | (events.c.quantity < 0) | (events.c.value < 0)
    connection.execute(events.update().where(undoes).values(id=UNDOING + events.c.id))
    kept = {"signing_key": secrets.token_urlsafe(32), "upgraded_at": state.c.last_change}
    connection.execute(state.update().values(kept))


def _add_columns(connection: Connection, version: int) -> None:
    """Add a schema's columns, unless an earlier step has made their table as it is today."""
    for column in _ADDED[version]:
        table, kind = column.table.name, column.type.compile(connection.dialect)
        if column.name not in {each["name"] for each in inspect(connection).get_columns(table)}:
            connection.execute(text(f"alter table {table} add column {column.name} {kind}"))


# The first takes schema 1 to schema 2, and so on.
MIGRATIONS: list[Callable[[Connection], None]] = [_from_schema_1, _from_schema_2]
VERSION = len(MIGRATIONS) + 1


def version_of(connection: Connection, name: str) -> int | None:
    """Return the version of a store's schema, or None if it has no tables. Refuse a newer one."""
    if not inspect(connection).has_table(state.name):
        return None
    if (version := connection.execute(select(state.c.version)).scalar_one()) > VERSION:
        raise NextpickError(
            f"{name} comes from a newer nextpick. It has schema {version}, and this one knows up "
            f"to {VERSION}. Upgrade nextpick."
        )
    return int(version)


def prepare(connection: Connection, name: str) -> bool:
    """Make or migrate the tables, inside a write transaction. Return whether they were migrated."""
    if connection.dialect.name == "postgresql":
        connection.execute(text(f"select pg_advisory_xact_lock({_SETUP_LOCK})"))
    if (version := version_of(connection, name)) is None:
        tables.create_all(connection)
        first = {"version": VERSION, "store": uuid.uuid4().hex, "last_change": 0, "last_edit": 0}
        connection.execute(state.insert(), first | {"signing_key": secrets.token_urlsafe(32)})
    for step in range(version or VERSION, VERSION):
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(_NO_HURRY)
        MIGRATIONS[step - 1](connection)
        connection.execute(state.update().values(version=step + 1))
    return version not in (None, VERSION)
