"""Tables that are already in memory: data frames, lists of dicts and sparse matrices."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from nextpick.reading.limits import check_width
from nextpick.reading.table import Column, Table
from nextpick.support.arrays import texts
from nextpick.support.deferred import pd


def read_pandas(frame: pd.DataFrame, source: str = "the data frame") -> Table:
    """Return a pandas frame as a table. A named index is a column too."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    check_width(source, frame.shape[1])
    has_header = list(frame.columns) != list(range(frame.shape[1]))
    columns = [
        _column(str(name).strip() if has_header else str(position + 1), frame.iloc[:, position])
        for position, name in enumerate(frame.columns)
    ]
    return Table(source, "data frame", columns, range(1, len(frame) + 1), "row", has_header)


def read_dicts(rows: list[Any]) -> Table:
    """Return a list of dicts as a table whose cells are taken at their word."""
    return replace(read_pandas(pd.DataFrame(rows, dtype=object), "the list"), verbatim=True)


def read_polars(frame: Any) -> Table:
    """Return a Polars frame as a table."""
    frame = frame.collect() if hasattr(frame, "collect") else frame

    def cells(series: Any) -> pd.Series:
        # NumPy would make floats of integers with blanks, and long ids would lose digits.
        has_gaps = series.dtype.is_integer() and series.null_count()
        if series.dtype.is_nested() or series.dtype.is_decimal() or has_gaps:
            return pd.Series(series.to_list(), dtype=object)
        return pd.Series(series.to_numpy())

    return read_pandas(pd.DataFrame({series.name: cells(series) for series in frame}))


def read_matrix(matrix: Any) -> Table:
    """Return a sparse matrix of users by items as a table. Ids are positions, from 0."""
    stored = matrix.tocoo()
    cells = [stored.row, stored.col, stored.data.astype(np.float64)]
    frame = pd.DataFrame(dict(enumerate(each[stored.data != 0] for each in cells)))
    return read_pandas(frame, "the sparse matrix")


def _column(name: str, cells: pd.Series) -> Column:
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        return text_column(name, cells)
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        cells = cells.dt.tz_convert(None)
    if cells.dtype.kind == "m":
        cells = cells / pd.Timedelta(days=1)
    codes, distinct = pd.factorize(cells)
    values = np.asarray(distinct)
    if values.dtype.kind not in "iufM":
        values = texts(map(cell_text, values))
    return Column.of(name, codes, values)


def text_column(name: str, cells: Iterable[object]) -> Column:
    """Return a column of any cells, as text."""
    return Column.of_cells(name, texts(map(cell_text, cells)))


def cell_text(cell: object) -> str:
    """Return any cell as the text that a file would have for it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes | memoryview):
        try:
            return bytes(cell).decode()
        except UnicodeDecodeError:  # as DuckDB spells the same cell of a Parquet file
            plain = set(range(32, 127)) - set(b"\\'\"")
            return "".join(chr(b) if b in plain else f"\\x{b:02X}" for b in bytes(cell))
    if isinstance(cell, list | tuple | set | dict | np.ndarray):
        listed = cell if isinstance(cell, dict) else list(cell)
        return json.dumps(listed, default=_as_json, ensure_ascii=False)
    if cell is None or pd.isna(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        # Past 15 digits a spreadsheet has rounded it; the exponent lets the id check see that.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.15E}"
    return str(cell)


def _as_json(part: object) -> object:
    return part.tolist() if isinstance(part, np.ndarray | np.number) else str(part)
