"""The feedback database. Every change has a number, and numbers are given in commit order."""

import uuid
from collections.abc import Callable

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    inspect,
    select,
    text,
)

from nextpick.errors import NextpickError

# The first takes schema 1 to schema 2, and so on.
MIGRATIONS: list[Callable[[Connection], None]] = []
VERSION = len(MIGRATIONS) + 1

_SETUP_LOCK = 0x6E657874

tables = MetaData()
state = Table(
    "nextpick_state",
    tables,
    Column("version", Integer, nullable=False),
    Column("store", Text, nullable=False),  # tells this database's numbers from another's
    Column("last_change", BigInteger, nullable=False),
    Column("last_edit", BigInteger, nullable=False),  # of an item, or a user forgotten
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
    Index("nextpick_events_by_user", "user_id", "id", unique=True),
)
items = Table(
    "nextpick_items",
    tables,
    Column("item_id", Text, primary_key=True),
    Column("change", BigInteger, nullable=False, index=True),
    Column("fields", Text, nullable=False),  # a JSON object
    Column("hidden", Boolean, nullable=False),
)
forgotten = Table(
    "nextpick_forgotten",
    tables,
    Column("digest", Text, primary_key=True),  # the SHA-256 of the user's id
    Column("change", BigInteger, nullable=False, index=True),
)


def prepare(connection: Connection, name: str, create: bool) -> str:
    """Make or migrate the tables inside a write transaction, and return the store's identity."""
    if connection.dialect.name == "postgresql":
        connection.execute(text(f"select pg_advisory_xact_lock({_SETUP_LOCK})"))
    if not inspect(connection).has_table(state.name):
        if not create:
            raise NextpickError(
                f"{name} holds no feedback. Name the store that nextpick serve used."
            )
        tables.create_all(connection)
        first = {"version": VERSION, "store": uuid.uuid4().hex, "last_change": 0, "last_edit": 0}
        connection.execute(state.insert(), first)
    version, identity = connection.execute(select(state.c.version, state.c.store)).one()
    if version > VERSION:
        raise NextpickError(
            f"{name} has schema {version}, and this nextpick knows up to {VERSION}. Upgrade "
            "nextpick."
        )
    for step in range(version, VERSION):
        MIGRATIONS[step - 1](connection)
        connection.execute(state.update().values(version=step + 1))
    return str(identity)
