"""Tables of results as CSV, JSON Lines or Parquet."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from nextpick.errors import NextpickError
from nextpick.storage.atomic import check_writable, replacing

FORMATS = {".csv": "csv, header", ".jsonl": "json", ".parquet": "parquet"}

_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.A)
_PLAIN_ID = re.compile(r"[+\-@][\w.\-]*")  # without brackets or operators it can call nothing


def check_table_path(target: str | os.PathLike[str]) -> str:
    check_writable(target)
    suffix = Path(target).suffix.lower()
    if suffix not in FORMATS:
        raise NextpickError(f"Cannot write {target}. End its name with .csv, .parquet or .jsonl.")
    return suffix


def write_table(frame: pd.DataFrame, target: str | os.PathLike[str]) -> None:
    """Write results whole or not at all. In CSV, text that a spreadsheet would run is escaped."""
    from nextpick.reading.database import connect

    suffix = check_table_path(target)
    frame = for_spreadsheets(frame) if suffix == ".csv" else frame
    with replacing(target) as path, connect(str(target), "write") as connection:
        text = [name for name, cells in frame.items() if cells.dtype.kind == "O"]
        connection.register("results", frame.astype(dict.fromkeys(text, object)))
        # A column of blanks alone would otherwise be typed as numbers.
        typed = ", ".join(
            f"""nullif("{name}"::varchar, '') as "{name}\"""" if name in text else f'"{name}"'
            for name in frame.columns
        )
        connection.execute(
            f"copy (select {typed} from results) to $path (format {FORMATS[suffix]}, "
            "use_tmp_file false)",
            {"path": str(path)},
        )


def for_spreadsheets(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    escaped = {}
    for name, cells in frame.items():
        if cells.dtype.kind == "O":
            is_id = str(name).endswith("_id")
            risky = [
                text
                for text in set(np.asarray(cells).tolist())
                if isinstance(text, str) and _is_risky(text, is_id)
            ]
            if risky:
                escaped[str(name)] = np.where(cells.isin(risky), "'" + cells, cells)
    return frame.assign(**escaped)


def _is_risky(text: str, is_id: bool) -> bool:
    return bool(_FORMULA.match(text)) and not (
        _NUMBER.fullmatch(text) or (is_id and _PLAIN_ID.fullmatch(text))
    )
