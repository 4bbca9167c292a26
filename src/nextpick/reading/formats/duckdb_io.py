"""DuckDB does the heavy reading. This opens it and takes columns out of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeAlias

import duckdb
import numpy as np

from nextpick.kernels.pool import thread_count
from nextpick.reading.table import Column
from nextpick.support.arrays import Array, Texts
from nextpick.support.errors import NextpickError

Connection: TypeAlias = duckdb.DuckDBPyConnection

_MANY_VALUES = 4_000  # distinct, among the first _FIRST_ROWS
_FIRST_ROWS = 40_000
_WIDE = 100  # columns, past which queries for each would take longer to plan than to run
_CELLS_AT_ONCE = 2**22
_LEAST_HEIGHT = 2**13  # a shorter column takes as much memory while it is fetched


@contextmanager
def connect(source: str, action: str = "read") -> Iterator[Connection]:
    """Yield a DuckDB connection in memory, which loads no extensions."""
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "threads": thread_count(),
        "temp_directory": "",
    }
    with duckdb.connect(config=settings) as connection:
        connection.execute("set enable_progress_bar = false")
        try:
            yield connection
        except duckdb.Error as error:
            raise NextpickError(f"Cannot {action} {source}: {str(error).splitlines()[0]}") from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # which is all that DuckDB keeps of Ctrl-C
                raise KeyboardInterrupt from None
            raise
        finally:
            connection.interrupt()  # or closing would wait for the threads of an abandoned query


def load_texts(connection: Connection, values: Texts) -> None:
    """Make the table `cells`, with these in its column c0."""
    connection.register("texts", {"c0": values})
    connection.execute("create or replace temp table cells as select c0::varchar as c0 from texts")


def fetch_array(connection: Connection, query: str) -> Array:
    """Return the one column of a query's result. It is masked where it has nulls."""
    (cells,) = connection.execute(query).fetchnumpy().values()
    return np.asanyarray(cells)


def fetch_columns(
    connection: Connection, names: Sequence[str], table: str = "cells"
) -> list[Column]:
    """Return the columns c0, c1, ... of a table or view, under these names."""
    kinds = map(str, connection.sql(f"from {table}").types)
    cells = [_plain(f"c{at}", kind) for at, kind in enumerate(kinds)]
    if len(names) <= _WIDE:
        return [_fetch(connection, table, n, *cell) for n, cell in zip(names, cells, strict=True)]
    ((height,),) = connection.execute(f"select count(*) from {table}").fetchall()
    columns: list[Column] = []
    step = _CELLS_AT_ONCE // max(height, _LEAST_HEIGHT) + 1
    for first in range(0, len(names), step):
        some = ", ".join(cell for cell, _ in cells[first : first + step])
        fetched = connection.execute(f"select {some} from {table}").fetchnumpy().values()
        columns += map(_column, names[first:], map(np.asanyarray, fetched))
    return columns


def _plain(cell: str, kind: str) -> tuple[str, str]:
    """A cell as a number or a time that NumPy holds exactly, or else as text; and that type."""
    if kind == "TIMESTAMP WITH TIME ZONE":
        return f"make_timestamp(epoch_us({cell}))", "TIMESTAMP"
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return f"to_json({cell})::varchar", "VARCHAR"
    if kind == "BLOB":  # older writers store text so
        return f"coalesce(try(decode({cell})), {cell}::varchar)", "VARCHAR"
    is_number = kind.endswith(("INT", "INTEGER", "FLOAT", "DOUBLE")) and "HUGE" not in kind
    if is_number or kind.startswith(("DATE", "TIMESTAMP")):
        return cell, kind
    return f"{cell}::varchar", "VARCHAR"


def _fetch(connection: Connection, table: str, name: str, cell: str, kind: str) -> Column:
    if kind == "VARCHAR" and (narrower := _lossless_type(connection, table, cell)):
        cell, kind = f"{cell}::{narrower}", narrower
    if kind == "BIGINT":
        with suppress(duckdb.ConversionException):  # half of the memory, where the numbers fit
            return _fetch(connection, table, name, f"{cell}::integer", "INTEGER")
    if kind != "VARCHAR":
        return _column(name, fetch_array(connection, f"select {cell} from {table}"))
    connection.execute(
        "create or replace type label as enum "
        f"(select distinct {cell} from {table} where {cell} is not null)"
    )
    labels = fetch_array(connection, "select unnest(enum_range(null::label))")
    small = "smallint" if len(labels) < 2**15 else "integer"
    query = f"select coalesce(enum_code({cell}::label)::{small}, -1) from {table}"
    return Column.of(name, fetch_array(connection, query), np.asarray(labels, object))


def _column(name: str, cells: Array) -> Column:
    if not isinstance(cells, np.ma.MaskedArray) or not np.ma.is_masked(cells):
        return Column.of_cells(name, np.asarray(cells))
    filled, codes = Column.of_cells(name, cells.compressed()), np.full(len(cells), -1, np.int32)
    codes[~cells.mask] = filled.codes
    return Column(name, codes, filled.values)


def _lossless_type(connection: Connection, table: str, cell: str) -> str | None:
    """For a column of mostly distinct text, such as times: a type that spells each cell alike."""
    first = f"(select {cell} as c from {table} where strlen(c) < 30 limit {_FIRST_ROWS})"
    ((distinct,),) = connection.execute(f"select count(distinct c) from {first}").fetchall()
    if distinct < _MANY_VALUES:
        return None
    for kind in ("BIGINT", "TIMESTAMP"):
        differs = f"try_cast({cell} as {kind})::varchar is distinct from {cell}"
        if not connection.execute(f"select 1 from {table} where {differs} limit 1").fetchall():
            return kind
    return None
