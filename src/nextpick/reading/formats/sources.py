"""One reader for every table that a command takes."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeAlias, cast

from nextpick.database_urls import is_url, split_query
from nextpick.deferred import pd
from nextpick.errors import NextpickError, listing, unknown
from nextpick.progress import progress
from nextpick.reading.formats import delimited, typed
from nextpick.reading.formats.text import Opener, check_unpacked_size, plain_text
from nextpick.reading.table import Spelling, Table

# A path or SQLAlchemy URL, a pandas or Polars frame, a SciPy sparse matrix, or a list of dicts.
Source: TypeAlias = Any

_PACKERS = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def read_table(
    source: Source, spelling: Spelling | None = None, known: Collection[str] = ()
) -> Table:
    """Read a table. `known` are headers that the user has named, which help to find the header."""
    if isinstance(source, str | os.PathLike):
        table = _read_address(os.fspath(source), known)
    elif isinstance(source, pd.DataFrame):
        table = typed.read_pandas(source)
    elif isinstance(source, list):
        table = typed.read_pandas(pd.DataFrame(source, dtype=object), "the list")
        table.verbatim = True
    elif type(source).__module__.startswith("polars"):
        table = typed.read_polars(source)
    elif hasattr(source, "tocoo"):
        table = typed.read_matrix(source)
    else:
        raise NextpickError(
            f"Cannot read a {type(source).__name__}. Give a path, a database URL, a pandas or "
            "Polars frame, a list of dicts or a SciPy sparse matrix."
        )
    table.spelling = spelling or Spelling()
    return table.tidied()


def _read_address(address: str, known: Collection[str]) -> Table:
    """What follows # picks a sheet, a member of a zip file, or a table or query of a database."""
    whole, _, part = address.partition("#")
    if re.match(r"(https?|s3|gs|ftp)://", address):
        raise NextpickError("nextpick does not download data. Save the file, and give its path.")
    if is_url(address):
        return typed.read_sql(*split_query(address))
    if os.path.exists(address) or not part:  # noqa: PTH110 - Path.exists raises on a long name
        whole, part = address, ""
    try:
        with progress(f"Reading {whole}"):
            return _read_path(whole, Path(whole).expanduser(), part or None, known)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, FileNotFoundError) and error.filename:
            raise NextpickError(f"There is no file {address}.") from None
        raise NextpickError(f"Cannot read {whole}: {error}") from None


def _read_path(source: str, path: Path, part: str | None, known: Collection[str]) -> Table:
    if path.is_dir():
        return typed.read_parquet(source, path)
    with path.open("rb") as file:
        if not file.seekable():  # a pipe can be read only once
            return _read_copy(source, file, known)
        magic = file.read(8)
    if typed.is_parquet(path):
        return typed.read_parquet(source, path)
    if magic.startswith(_OLD_EXCEL):
        return typed.read_sheet(source, path, part, known)
    if magic.startswith(b"PK\x03\x04"):
        return _read_zip(source, path, part, known)
    opener: Any = next((each for mark, each in _PACKERS.items() if magic.startswith(mark)), open)
    return _read_text(source, lambda: opener(path, "rb"), path.stat().st_size, known)


def _read_zip(source: str, path: Path, part: str | None, known: Collection[str]) -> Table:
    with zipfile.ZipFile(path) as archive:
        if _WORKBOOK_PARTS & set(archive.namelist()):
            return typed.read_sheet(source, path, part, known)
        names = [
            member.filename
            for member in archive.infolist()
            if not member.is_dir()
            and not re.search(r"(^|/)(\.|__MACOSX|readme|licen[cs]e)", member.filename, re.I)
        ]
        chosen = [name for name in names if part in (None, name, PurePosixPath(name).name)]
        if part and not chosen:
            raise NextpickError(f"{source}: {unknown('member', part, names)}")
        if len(chosen) != 1:
            raise NextpickError(
                f"{source} holds {listing(chosen) or 'no table'}. Name one, as in '{source}#FILE'."
            )
        member = archive.getinfo(chosen[0])
        if member.flag_bits & 1:
            raise NextpickError(f"{source} needs a password. Unpack it first.")
        check_unpacked_size(source, member.file_size, member.compress_size)
        source = f"{source}#{member.filename}"
        if member.filename.lower().endswith((".parquet", ".xlsx", ".xls", ".ods", ".gz")):
            with archive.open(member) as file:
                return _read_copy(source, file, known)
        return _read_text(source, lambda: archive.open(member), member.compress_size, known)


def _read_copy(source: str, file: IO[bytes], known: Collection[str]) -> Table:
    with TemporaryDirectory(prefix="nextpick-") as folder:
        path = Path(folder, "table")
        with path.open("wb") as copy:
            shutil.copyfileobj(file, cast(IO[bytes], copy))
        return _read_path(source, path, None, known)


def _read_text(source: str, opener: Opener, packed_size: int, known: Collection[str]) -> Table:
    with opener() as file:
        start = file.read(256).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    one_array = re.match(rb"\[\s*\{", start) is not None
    with plain_text(source, opener, packed_size, lines=not one_array) as text:
        if one_array or re.match(rb'\{\s*"', start) or source.endswith((".jsonl", ".ndjson")):
            return delimited.read_json(source, text, one_array)
        return delimited.read_csv(source, text, known)
