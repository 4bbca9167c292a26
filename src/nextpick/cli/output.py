"""Results on standard output or in a file."""

from __future__ import annotations

import json
import math
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nextpick.cli.options import Options
from nextpick.data.results import Columns, columns_of, frame_of, height_of
from nextpick.storage.atomic import replacing
from nextpick.storage.tables import check_table_path, for_spreadsheets, write_table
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


def emit(frame: pd.DataFrame, options: Options) -> None:
    """Write a frame to `--out`, or else print it in the `--format` that was asked for."""
    if options.out:
        write(columns_of(frame), options.out)
    elif options.format == "json":
        print(json.dumps(records(frame)))
    elif options.format == "csv":
        frame = _printable(frame) if sys.stdout.isatty() else frame
        escaped = frame_of(**for_spreadsheets(columns_of(frame)))
        escaped.to_csv(sys.stdout, index=False, lineterminator="\n")
    else:
        print_table(frame)


def records(frame: pd.DataFrame) -> list[dict[str, object]]:
    """Return a frame as a dict for each row, with None for blanks."""
    columns = [cells.to_numpy(object, na_value=None).tolist() for _, cells in frame.items()]
    return [dict(zip(frame.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def print_table(frame: pd.DataFrame) -> None:
    """Print a frame for people, without blank columns or titles that only repeat the ids."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    if frame.empty:
        return
    blank = [name for name, cells in frame.items() if (cells.isna() | (cells == "")).all()]
    repeated = ["title"] if "title" in frame and frame["title"].equals(frame.get("item_id")) else []
    numeric = {name for name, cells in frame.items() if cells.dtype.kind in "if"}
    frame = _printable(frame.drop(columns=blank + repeated))
    cells = {name: [_shown(value) for value in column] for name, column in frame.items()}
    if len(frame) > WRAPPED_ROWS:
        sys.stdout.write(pd.DataFrame(cells).to_string(index=False) + "\n")
        return
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in map(str, cells):
        wraps = name in ("title", "reason", "help", "what for")
        side: Any = "right" if name in numeric else "left"
        table.add_column(Text(name), justify=side, no_wrap=not wraps, overflow="fold")
    for row in zip(*cells.values(), strict=True):
        table.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else 100_000)
    with console.capture() as captured:
        console.print(table)
    sys.stdout.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def _shown(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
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
