"""Connections to the store's SQLite file or PostgreSQL database."""

import mmap
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import ClauseElement, Connection, CursorResult, Dialect

from nextpick.support.database_urls import parse_url, public_name
from nextpick.support.errors import NextpickError, missing_extra

PATIENCE = 5  # seconds, for a connection, a lock or a statement
OLDEST_SQLITE = (3, 24)  # which brought "on conflict"
LEAST_FREE_BYTES = 2**17

# For one transaction, since a pooler shares its connections; and only where the owner set none.
_TIMEOUTS = (
    f"select set_config(name, '{PATIENCE}s', true) from unnest(array['statement_timeout',"
    " 'idle_in_transaction_session_timeout']) name where current_setting(name) = '0'"
)


class Unavailable(NextpickError):
    """The database is full, locked or out of reach."""


class Database:
    """A pool of connections to a store, given its SQLite file or its URL."""

    def __init__(self, address: str, read_only: bool) -> None:
        is_path = "://" not in address
        url = sqlalchemy.URL.create("sqlite", database=address) if is_path else parse_url(address)
        self.path: Path | None = None
        # Shared by SQLite's workers: 8 bytes for the last commit, and 1 for a write that failed.
        self._notice: mmap.mmap | None = None
        if url.get_backend_name() in ("postgres", "postgresql"):
            self.engine, self.name = _postgres(url), public_name(url)
        elif url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
            raise NextpickError("Feedback is stored in an SQLite file or in PostgreSQL.")
        else:
            self.name = str(url.database)
            self.path = Path(self.name).expanduser().resolve()
            self.engine = _sqlite(self.path, self.name, read_only)
            if not read_only:
                with self._explaining():
                    self._notice = _shared_memory(self.path)
        self._file = self._inode()

    def close(self) -> None:
        """Close the connections, and the memory that is shared with other workers."""
        self.engine.dispose()
        self._notice = None  # which unmaps its file

    def make_private(self) -> None:
        """Close an SQLite store's files to all but their owner, if that is who asks."""
        for end in ("", "-journal", "-latest") if self.path else ():
            with suppress(OSError):
                Path(f"{self.path}{end}").chmod(0o600)

    def announce(self, change: int | None) -> None:
        """Tell the other workers on this file of a commit or, with None, of a write that failed."""
        if self._notice is not None:
            self._notice[8] = change is None
            if change is not None:
                self._notice[:8] = change.to_bytes(8)

    @property
    def announcement(self) -> bytes | None:
        """Bytes that change whenever a worker commits a change to the SQLite file.

        Readers compare these, since one who asked SQLite would wait for each writer. It is None for
        PostgreSQL, and for a store that was opened only to be read.
        """
        return None if self._notice is None else self._notice[:8]

    @property
    def is_full(self) -> bool:
        """Whether the last write to the SQLite file failed, or its disk is nearly full."""
        if self._notice is None or self.path is None:
            return False
        return bool(self._notice[8]) or shutil.disk_usage(self.path.parent).free < LEAST_FREE_BYTES

    def follow_replacement(self) -> None:
        """Drop the connections if another file, such as a backup, has replaced the SQLite file.

        Open connections would go on reading the old one.
        """
        if (file := self._inode()) != self._file:
            self._file = file
            self.engine.dispose()

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[Connection]:
        """Yield a connection, on which each statement sees all that was committed before it.

        PostgreSQL ends it after a few idle seconds, so do no work in it that grows with the data.
        """
        with self._explaining(), self.engine.connect() as connection:
            try:
                if self.path is None:
                    mode = "isolation level read committed" + ("" if writing else " read only")
                    connection.exec_driver_sql(f"begin {mode}; {_TIMEOUTS}")
                elif writing:
                    connection.exec_driver_sql("begin immediate")
                yield connection
                if writing or self.path is None:
                    connection.exec_driver_sql("commit")
            except BaseException:
                connection.invalidate()  # closing it rolls back, whatever state it is in
                raise

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlalchemy.exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise Unavailable(f"The feedback store {self.name} cannot be used: {cause}") from None

    def _inode(self) -> int | None:
        with suppress(OSError):
            return self.path.stat().st_ino if self.path else None
        return None


def run(
    connection: Connection, statement: ClauseElement, *rows: dict[str, Any]
) -> CursorResult[Any]:
    """Execute a lasting statement for each row of values, or once without any.

    It goes straight to the driver, which takes a third of the time. Lists wait for that time.
    """
    sql, constants = _compiled(statement, connection.dialect)
    values = [constants | each for each in rows or [{}]] if constants else list(rows)
    return connection.exec_driver_sql(sql, values, {"preserve_rowcount": True})


@lru_cache(256)
def _compiled(statement: ClauseElement, dialect: Dialect) -> tuple[str, dict[str, Any]]:
    compiled = statement.compile(dialect=dialect)
    return str(compiled), {name: v for name, v in (compiled.params or {}).items() if v is not None}


def _engine(url: sqlalchemy.URL, **options: Any) -> sqlalchemy.Engine:
    return sqlalchemy.create_engine(
        url, isolation_level="AUTOCOMMIT", hide_parameters=True, **options
    )


def _postgres(url: sqlalchemy.URL) -> sqlalchemy.Engine:
    limits = {"connect_timeout": 2, "tcp_user_timeout": 1000 * PATIENCE}
    arguments = {name: value for name, value in limits.items() if name not in url.query}
    # A pooler may hand each transaction to another server, which lacks a prepared statement.
    fixed = {"client_encoding": "utf8", "prepare_threshold": None}
    try:
        url = url.set(drivername="postgresql+psycopg")
        return _engine(url, connect_args=arguments | fixed, pool_pre_ping=True)
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None


def _sqlite(path: Path, name: str, read_only: bool) -> sqlalchemy.Engine:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise NextpickError(
            f"Feedback needs SQLite 3.24 or newer, and this Python has {sqlite3.sqlite_version}. "
            "Use a newer Python, or PostgreSQL."
        )
    if read_only and not path.is_file():
        raise NextpickError(f"There is no feedback store {name}.")

    def connect() -> sqlite3.Connection:
        # Even a reader opens it for writing where it may, to roll back what a crash left behind.
        address = f"{path.as_uri()}?mode={'rw' if os.access(path, os.W_OK) else 'ro'}"
        connection = sqlite3.connect(address, PATIENCE, check_same_thread=False, uri=True)
        # Not WAL: before SQLite 3.51.3 it could corrupt a file that several processes write, and
        # its log would keep a forgotten user's events.
        durable = "journal_mode = truncate", "synchronous = full", "secure_delete = on"
        for pragma in ["query_only = on"] if read_only else durable:
            connection.execute(f"pragma {pragma}")
        return connection

    url = sqlalchemy.URL.create("sqlite", database=str(path))
    return _engine(url, creator=connect, paramstyle="named")


def _shared_memory(path: Path) -> mmap.mmap:
    """Return the memory that the workers on an SQLite file share, mapped from a file beside it.

    A new database is made private, and that file gets its mode. So does SQLite's journal.
    """
    with suppress(FileExistsError):  # closing an existing one would drop this process's locks
        path.touch(0o600, exist_ok=False)
    notice = path.with_name(f"{path.name}-latest")
    notice.touch(path.stat().st_mode & 0o777)
    with notice.open("rb+") as file:
        if not file.read(1):
            file.write(bytes(16))
            file.flush()
        return mmap.mmap(file.fileno(), 16)
