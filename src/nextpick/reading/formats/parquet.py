"""Parquet: one file, or a folder of parts."""

import glob
import os
from pathlib import Path
from typing import NamedTuple

from nextpick.reading import limits
from nextpick.reading.formats.duckdb_io import Connection, connect
from nextpick.reading.formats.hints import Hints
from nextpick.reading.table import Table
from nextpick.support.errors import NextpickError, listing

_SUFFIXES = (".parquet", ".pq", ".parq")
# Beside such a log, some of the parts hold rows that have since been deleted or changed.
_LOGS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")


class ParquetRows(NamedTuple):
    """Some rows of one file of a data set, as a worker reads them."""

    root: Path
    file: Path
    rows: range


def is_parquet(path: Path) -> bool:
    """Return whether a file starts as Parquet does."""
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def parquet_files(source: str, path: Path) -> tuple[list[Path], list[Path]]:
    """Return the parts of a data set, and the other files among them."""
    if not path.is_dir():
        return [path], []
    files, visited = [], set()
    for place, folders, names in os.walk(path, onerror=_fail, followlinks=True):
        folder = Path(place)
        if log := next((found for pattern in _LOGS for found in folder.glob(pattern)), None):
            raise NextpickError(
                f"{source} is a table with a log of changes ({log.relative_to(path)}), so its "
                "parts may hold deleted rows. Export its current rows to plain Parquet."
            )
        is_new = folder.resolve() not in visited  # a link may lead back to where the walk has been
        visited.add(folder.resolve())
        folders[:] = sorted(filter(_is_shown, folders)) if is_new else []
        files += [folder / name for name in names if is_new and _is_shown(name)]
    parts = sorted(f for f in files if f.suffix in _SUFFIXES or (f.is_file() and is_parquet(f)))
    if not parts:
        raise NextpickError(f"The folder {source} holds no Parquet files.")
    return parts, sorted(set(files) - set(parts))


def count_cells(connection: Connection, source: str, files: list[Path]) -> int:
    """Return the number of cells, from the footers. Files that would swell too much are refused."""
    ((cells, unpacked),) = connection.execute(
        "select coalesce(sum(greatest(num_values, row_group_num_rows)), 0), "
        "coalesce(sum(total_uncompressed_size), 0) from parquet_metadata(?)",
        [[glob.escape(str(file)) for file in files]],
    ).fetchall()
    size = sum(file.stat().st_size for file in files)
    limits.check_swelling(source, cells, size, "If its rows are real, add up the equal ones.")
    if size < limits.ALWAYS_UNPACKED:  # a larger table may well be over the limit for text
        limits.check_unpacked_size(source, unpacked, size)
    return cells


def read_parquet(source: str, path: Path, hints: Hints, part: ParquetRows | None = None) -> Table:
    """Return a file or a folder as a table or, with `part`, some rows of one file."""
    files, others = ([part.file], []) if part else parquet_files(source, path)
    some = f"where file_row_number between {part.rows[0]} and {part.rows[-1]}" if part else ""
    # Folders such as day=3 are columns only inside the data set, not on the way to it.
    inside, outside = (
        {folder.partition("=")[0] for folder in folders if "=" in folder}
        for folders in (files[0].relative_to(path).parent.parts, path.parts)
    )
    reader = (
        f"read_parquet(getvariable('files'), hive_partitioning = {bool(inside)}, "
        "hive_types_autocast = false, union_by_name = true)"
    )
    with connect(source) as connection:
        if not part:
            limits.check_memory(source, count_cells(connection, source, files))
        connection.execute("set variable files = ?", [[glob.escape(str(file)) for file in files]])
        names = [row[0] for row in connection.execute(f"describe from {reader}").fetchall()]
        limits.check_width(source, len(names))
        kept = [at for at, name in enumerate(names) if not inside or name not in outside - inside]
        cells = ", ".join(f"#{at + 1} as c{place}" for place, at in enumerate(kept))
        connection.execute(f"create temp view cells as select {cells} from {reader} {some}")
        columns = hints.fetch(connection, [names[at] for at in kept])
    first = 1 + (part.rows.start if part else 0)
    table = Table(source, "Parquet", columns, range(first, first + len(columns[0].codes)), "row")
    if others:
        table.warnings.append(f"Not read, as no Parquet: {listing((f.name for f in others), 3)}")
    return table


def _is_shown(name: str) -> bool:
    """Writers keep their markers under names such as _SUCCESS, but _day=3 is a partition."""
    return not name.startswith(("_", ".")) or "=" in name


def _fail(error: OSError) -> None:
    raise error
