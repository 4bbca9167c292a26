"""One reader for every table that a command takes."""

import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from nextpick.reading.formats import frames
from nextpick.reading.formats.delimited import read_delimited
from nextpick.reading.formats.feeds import is_xml, read_feed
from nextpick.reading.formats.hints import Hints
from nextpick.reading.formats.json_objects import is_json, read_json
from nextpick.reading.formats.packing import unpacked
from nextpick.reading.formats.parquet import ParquetRows, is_parquet, read_parquet
from nextpick.reading.formats.sheets import is_workbook, read_sheet
from nextpick.reading.formats.sql import read_sql
from nextpick.reading.formats.text import plain_text
from nextpick.reading.table import Spelling, Table
from nextpick.support.database_urls import is_url, split_query
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError
from nextpick.support.progress import progress

# A path or SQLAlchemy URL, a pandas or Polars frame, a SciPy sparse matrix, or a list of dicts.
Source: TypeAlias = Any


def read_table(
    source: Source, spelling: Spelling | None = None, known: Collection[str] = ()
) -> Table:
    """Read a table as it stands. `known` are headers that the user has named."""
    spelling = spelling or Spelling()
    return read_source(source, Hints(known, spelling.encoding)).tidied(spelling)


def read_source(source: Source, hints: Hints) -> Table:
    """Return the table of any source, before it is tidied."""
    if isinstance(source, str | os.PathLike):
        return _read_address(os.fspath(source), hints)
    if isinstance(source, ParquetRows):
        return read_parquet(str(source.file), source.root, hints, source)
    if isinstance(source, pd.DataFrame):
        return frames.read_pandas(source)
    if isinstance(source, list):
        return frames.read_dicts(source)
    if type(source).__module__.startswith("polars"):
        return frames.read_polars(source)
    if hasattr(source, "tocoo"):
        return frames.read_matrix(source)
    raise NextpickError(
        f"Cannot read a {type(source).__name__}. Give a path, a database URL, a pandas or "
        "Polars frame, a list of dicts or a SciPy sparse matrix."
    )


def _read_address(address: str, hints: Hints) -> Table:
    """What follows # picks a sheet, a member of a zip file, or a table or query of a database."""
    whole, _, part = address.partition("#")
    if re.match(r"(https?|s3|gs|ftp)://", address):
        raise NextpickError("nextpick does not download data. Save the file, and give its path.")
    if is_url(address):
        return read_sql(*split_query(address))
    if os.path.exists(address) or not part:  # noqa: PTH110 - Path.exists raises on a long name
        whole, part = address, ""
    try:
        with progress(f"Reading {whole}"):
            return _read_path(whole, Path(whole).expanduser(), part or None, hints)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, FileNotFoundError) and error.filename:
            raise NextpickError(f"There is no file {address}.") from None
        raise NextpickError(f"Cannot read {whole}: {error}") from None


def _read_path(name: str, path: Path, part: str | None, hints: Hints) -> Table:
    if path.is_dir():
        return read_parquet(name, path, hints)
    with TemporaryDirectory(prefix="nextpick-") as scratch:
        source, path = unpacked(name, path, part, Path(scratch))
        if is_parquet(path):
            return read_parquet(source, path, hints)
        if is_workbook(path):
            return read_sheet(source, path, part if source == name else None, hints)
        if is_xml(path):
            return read_feed(source, path)
        text = plain_text(source, path, Path(scratch), hints.encoding)
        table = read_json(text, hints) if is_json(text) else read_delimited(text, hints)
        table.warnings += text.warnings
        return table
