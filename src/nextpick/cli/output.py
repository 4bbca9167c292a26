"""Results on standard output or in a file."""

from __future__ import annotations

import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.cli.options import Options
from nextpick.data.results import Columns, columns_of, frame_of, height_of, rows_of
from nextpick.storage.atomic import replacing
from nextpick.storage.tables import check_table_path, for_spreadsheets, write_table
from nextpick.support.arrays import Array
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError, log, plural, printable

WRAPPED_ROWS = 500  # a longer table is printed plainly, which is far quicker


def check_output(options: Options, inputs: Iterable[str | None] = ()) -> None:
    """Refuse an `--out` that cannot be written as a table, or that is one of the inputs."""
    if options.out:
        check_table_path(options.out)
        for source in filter(None, inputs):
            if os.path.realpath(source) == os.path.realpath(options.out):
                raise NextpickError(
                    f"--out would overwrite the input {source}. Choose another name."
                )


def tell(*lines: str) -> None:
    """Log each line for the user, with its control characters spelled out."""
    for line in lines:
        log.info(printable(line))


def is_for_people(options: Options) -> bool:
    """Return whether results are to be printed as a table, and not as data or to a file."""
    return options.format == "table" and not options.out


def write(columns: Columns, path: str) -> None:
    """Write columns to a file, and log how many rows it has."""
    write_table(columns, path)
    tell(f"Wrote {plural(height_of(columns), 'row')} to {path}")


def write_new_text(text: str, path: str | Path, force: bool) -> None:
    """Write a file that its user will edit, and so replace one only if forced to."""
    if Path(path).expanduser().exists() and not force:
        raise NextpickError(f"{path} exists. Give --out another name, or pass --force.")
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")
    tell(f"Wrote {path}")


def emit(table: pd.DataFrame | Columns, options: Options) -> None:
    """Write results to `--out`, or else print them in the `--format` that was asked for."""
    if is_for_people(options):
        return print_table(table)
    if options.out:
        return write(table if isinstance(table, Mapping) else columns_of(table), options.out)
    frame = frame_of(**table) if isinstance(table, Mapping) else table
    if options.format == "json":
        print(json.dumps(rows_of({name: _cells(each) for name, each in frame.items()})))
    else:
        frame = _printable(frame) if sys.stdout.isatty() else frame
        escaped = frame_of(**for_spreadsheets(columns_of(frame)))
        escaped.to_csv(sys.stdout, index=False, lineterminator="\n")
    return None


def print_table(table: pd.DataFrame | Columns) -> None:
    """Print results for people, without blank columns or titles that only repeat the ids.

    Columns are printed without pandas, whose import would be a fifth of a command's time.
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = {str(name): list(map(_shown, _cells(each))) for name, each in table.items()}
    if cells.get("title") == cells.get("item_id"):
        cells.pop("title", None)
    if not (cells := {name: each for name, each in cells.items() if any(each)}):
        return
    if height_of(cells) > WRAPPED_ROWS:
        sys.stdout.write(pd.DataFrame(cells).to_string(index=False) + "\n")
        return
    kinds = {str(name): np.asarray(each).dtype.kind for name, each in table.items()}
    printed = Table(box=None, pad_edge=False, header_style="bold")
    for name in cells:
        wraps = name in ("title", "reason", "help", "what for")
        side: Any = "right" if kinds[name] in "if" else "left"
        printed.add_column(Text(name), justify=side, no_wrap=not wraps, overflow="fold")
    for row in zip(*cells.values(), strict=True):
        printed.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else 100_000)
    with console.capture() as captured:
        console.print(printed)
    sys.stdout.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def _cells(column: Any) -> Array:
    """Return a column as Python's own values. A frame's blanks become None."""
    if hasattr(column, "to_numpy"):
        return np.asarray(column.to_numpy(object, na_value=None))
    return np.asarray(column).astype(object)


def _shown(value: object) -> str:
    if not isinstance(value, float):
        return "" if value is None else printable(str(value))
    if math.isnan(value):
        return ""
    if value.is_integer():
        return f"{value:.0f}"
    return f"{value:.4f}" if abs(value) >= 1e-3 else f"{value:.2g}"


def _printable(frame: pd.DataFrame) -> pd.DataFrame:
    text = {
        str(n): cells.map(printable, na_action="ignore")
        for n, cells in frame.items()
        if cells.dtype.kind == "O"
    }
    return frame.assign(**text)
