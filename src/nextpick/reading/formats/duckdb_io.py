"""DuckDB does the heavy reading. This opens it and takes columns out of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

import duckdb
import numpy as np

from nextpick.errors import NextpickError
from nextpick.kernels.pool import thread_count
from nextpick.reading.table import Column

Connection: TypeAlias = duckdb.DuckDBPyConnection

_MANY_VALUES = 20_000  # distinct, among the first _FIRST_ROWS
_FIRST_ROWS = 40_000


@contextmanager
def connect(source: str, action: str = "read") -> Iterator[Connection]:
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


def fetch_columns(connection: Connection, names: Sequence[str]) -> list[Column]:
    """The columns c0, c1, ... of the table or view `cells`, under these names."""
    kinds = [str(kind) for kind in connection.sql("from cells").types]
    return [
        _fetch(connection, name, f"c{position}", kinds[position])
        for position, name in enumerate(names)
    ]


def _fetch(connection: Connection, name: str, cell: str, kind: str) -> Column:
    if kind == "VARCHAR" and (narrower := _lossless_type(connection, cell)):
        cell, kind = f"{cell}::{narrower}", narrower
    elif kind == "TIMESTAMP WITH TIME ZONE":
        cell = f"make_timestamp(epoch_us({cell}))"
    elif kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        cell, kind = f"to_json({cell})::varchar", "VARCHAR"
    if kind == "BIGINT":
        with suppress(duckdb.ConversionException):  # half of the memory, where the numbers fit
            return _fetch(connection, name, f"{cell}::integer", "INTEGER")
    if kind.endswith(("INT", "INTEGER", "FLOAT", "DOUBLE", "DATE")) or kind.startswith("TIMESTAMP"):
        cells: Any = connection.execute(f"select {cell} as c from cells").fetchnumpy()["c"]
        if not np.ma.is_masked(cells):
            return Column.of_cells(name, np.asarray(cells))
        filled, codes = Column.of_cells(name, cells.compressed()), np.full(len(cells), -1, np.int32)
        codes[~cells.mask] = filled.codes
        return Column(name, codes, filled.values)
    connection.execute(
        "create or replace type label as enum "
        f"(select distinct {cell}::varchar from cells where {cell} is not null)"
    )
    labels = connection.execute("select unnest(enum_range(null::label)) as label").fetchnumpy()
    small = "smallint" if len(labels["label"]) < 2**15 else "integer"
    code = f"coalesce(enum_code({cell}::varchar::label)::{small}, -1)"
    coded = connection.execute(f"select {code} as code from cells").fetchnumpy()
    return Column.of(name, np.asarray(coded["code"]), np.asarray(labels["label"], object))


def _lossless_type(connection: Connection, cell: str) -> str | None:
    """For a column of mostly distinct text, such as times: a type that spells each cell alike."""
    first = f"(select {cell} from cells limit {_FIRST_ROWS})"
    ((distinct,),) = connection.execute(f"select count(distinct {cell}) from {first}").fetchall()
    if distinct < _MANY_VALUES:
        return None
    for kind in ("BIGINT", "TIMESTAMP"):
        differs = f"try_cast({cell} as {kind})::varchar is distinct from {cell}"
        if not connection.execute(f"select 1 from cells where {differs} limit 1").fetchall():
            return kind
    return None
