"""Sources whose cells already have types: frames, sparse matrices, Parquet, sheets and SQL."""

from __future__ import annotations

import glob
import json
import zipfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.arrays import texts
from nextpick.database_urls import parse_url, public_name
from nextpick.deferred import pd
from nextpick.errors import NextpickError, listing, unknown
from nextpick.reading.formats.duckdb_io import connect, fetch_columns
from nextpick.reading.formats.layout import SAMPLE_ROWS, find_layout
from nextpick.reading.formats.text import check_unpacked_size
from nextpick.reading.table import Column, Table, check_width


def read_pandas(frame: pd.DataFrame, source: str = "the data frame") -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    check_width(source, frame.shape[1])
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    columns = [
        _column(str(name).strip() if has_header else str(position + 1), frame.iloc[:, position])
        for position, name in enumerate(frame.columns)
    ]
    return Table(source, "data frame", columns, range(1, len(frame) + 1), "row", has_header)


def read_polars(frame: Any) -> Table:
    frame = frame.collect() if hasattr(frame, "collect") else frame

    def cells(series: Any) -> pd.Series:
        # NumPy would make floats of integers with blanks, and long ids would lose digits.
        if series.dtype.is_nested() or (series.dtype.is_integer() and series.null_count()):
            return pd.Series(series.to_list(), dtype=object)
        return pd.Series(series.to_numpy())

    return read_pandas(pd.DataFrame({series.name: cells(series) for series in frame}))


def read_matrix(matrix: Any) -> Table:
    """Rows are users and columns are items. Their ids are their positions, from 0."""
    stored = matrix.tocoo()
    cells = [stored.row, stored.col, stored.data.astype(np.float64)]
    frame = pd.DataFrame(dict(enumerate(each[stored.data != 0] for each in cells)))
    return read_pandas(frame.set_axis(pd.RangeIndex(3), axis=1), "the sparse matrix")


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def parquet_files(source: str, path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix in (".parquet", ".pq", ".parq")
        and file.is_file()
        and not any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
    )
    if not files:
        raise NextpickError(f"The folder {source} holds no .parquet files.")
    return files


def read_parquet(source: str, path: Path, piece: tuple[Path, range] | None = None) -> Table:
    """A file or a folder of them or, with `piece`, some rows of one of its files."""
    files = [piece[0]] if piece else parquet_files(source, path)
    some = ""
    if piece:
        some = f"where file_row_number between {piece[1].start} and {piece[1].stop - 1}"
    # Folders such as day=3 are columns only inside the data set, not on the way to it.
    inside, outside = (
        {part.partition("=")[0] for part in parts if "=" in part}
        for parts in (files[0].relative_to(path).parent.parts, path.parts)
    )
    reader = (
        f"read_parquet(getvariable('files'), hive_partitioning = {bool(inside)}, "
        "hive_types_autocast = false, union_by_name = true)"
    )
    with connect(source) as connection:
        connection.execute("set variable files = ?", [[glob.escape(str(file)) for file in files]])
        names = [row[0] for row in connection.execute(f"describe from {reader}").fetchall()]
        check_width(source, len(names))
        kept = [at for at, name in enumerate(names) if not inside or name not in outside - inside]
        cells = ", ".join(f"#{at + 1} as c{place}" for place, at in enumerate(kept))
        connection.execute(f"create temp view cells as select {cells} from {reader} {some}")
        columns = fetch_columns(connection, [names[at] for at in kept])
    first = 1 + (piece[1].start if piece else 0)
    return Table(source, "Parquet", columns, range(first, first + len(columns[0].codes)), "row")


def read_sheet(source: str, path: Path, sheet: str | None, known: Collection[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(source, size, path.stat().st_size)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise NextpickError(f"{source}: {unknown('sheet', sheet, book.sheet_names)}")
            pages = [
                book.get_sheet_by_name(name, load_merged_cells=False)
                for name in ([sheet] if sheet else book.sheet_names)
            ]
            # A cover page or a few notes beside the data are not a second table.
            pages = [page for page in pages if page.width > 1 and page.height > 1] or pages[:1]
            if len(pages) > 1:
                raise NextpickError(
                    f"{source} has several sheets: {listing(page.name for page in pages)}. "
                    f"Name one, as in '{source}#{pages[0].name}'."
                )
            check_width(source, pages[0].width)
            top = (pages[0].start or (0, 0))[0]
            rows = [[_cell_text(cell) for cell in row] for row in pages[0].to_python()]
    except CalamineError as error:
        raise NextpickError(f"Cannot read {source} as a workbook: {error}") from None
    filled = [at for at, row in enumerate(rows) if any(row)]
    layout = find_layout([rows[at] for at in filled[:SAMPLE_ROWS]], known)
    body = filled[layout.first_row :]
    names = layout.names or [str(position + 1) for position in range(layout.width)]
    columns = [
        Column.of_cells(name, texts(rows[at][position] for at in body))
        for position, name in enumerate(names)
    ]
    lines = np.array(body, np.int64) + top + 1
    table = Table(
        source, f"sheet {pages[0].name!r}", columns, lines, "row", layout.names is not None
    )
    if titles := layout.first_row - table.has_header:
        table.fates["above the table"] = titles
    return table


def read_sql(address: str, query: str | None) -> Table:
    """`query` is a table's name or a SELECT. Nothing is ever committed."""
    import sqlalchemy

    from nextpick.reading.formats.read_only import run_read_only

    url = parse_url(address)
    source = public_name(url)
    try:
        if not query:
            raise NextpickError(f"Add a table or a query to the address: '{source}#SELECT ...'.")
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
            raise NextpickError(f"There is no file {url.database}.")
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        if len(query.split()) == 1:
            quote = engine.dialect.identifier_preparer.quote
            query = "select * from " + ".".join(map(quote, query.strip().split(".")))
        with engine.connect() as connection:
            result = run_read_only(connection, query)
            names = list(result.keys())
            check_width(source, len(names))
            rows: Sequence[Any] = result.fetchall()
    except ImportError as error:
        raise NextpickError(f"{source} needs the driver {error.name}. Install it.") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", error)).splitlines()[0]
        raise NextpickError(f"Cannot read {source}: {cause}") from None
    columns = [_text_column(name, (row[at] for row in rows)) for at, name in enumerate(names)]
    return Table(source, "SQL", columns, range(1, len(rows) + 1), "row")


def _column(name: str, cells: pd.Series) -> Column:
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        return _text_column(name, cells)
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        cells = cells.dt.tz_convert(None)
    if cells.dtype.kind == "m":
        cells = cells / pd.Timedelta(days=1)
    codes, distinct = pd.factorize(cells)
    values = np.asarray(distinct)
    if values.dtype.kind not in "iufM":
        values = texts(map(_cell_text, values))
    return Column.of(name, codes, values)


def _text_column(name: str, cells: Iterable[object]) -> Column:
    return Column.of_cells(name, texts(map(_cell_text, cells)))


def _cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | tuple | set | dict | np.ndarray):
        listed = cell if isinstance(cell, dict) else list(cell)
        return json.dumps(listed, default=str, ensure_ascii=False)
    if cell is None or pd.isna(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        # Past 15 digits a spreadsheet has rounded it; the exponent lets the id check see that.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.15E}"
    return str(cell)
