"""JSON: an object on each line, an array of objects, or one object that wraps such an array."""

import glob
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from nextpick.reading import headers, limits
from nextpick.reading.formats.duckdb_io import Connection, connect, fetch_array, fetch_columns
from nextpick.reading.formats.hints import Hints
from nextpick.reading.formats.structure import count_leaves, structure_of
from nextpick.reading.formats.text import PlainText
from nextpick.reading.table import Column, Table
from nextpick.support.arrays import Bools
from nextpick.support.errors import NextpickError

_FIRST_OBJECTS = 20_000  # which usually show every key
_SPREAD_OVER_LINES = re.compile(r"(?:\{|\{[^\n]*[\[{]) *\n|\{[^\n]*, *\n\s")
_SPACES = re.compile(r"\s*")
_PLAIN_FILE = "hive_partitioning = false, compression = 'uncompressed'"
_TOO_SPARSE = "Its objects share few keys. Give each row the same ones."


def is_json(text: PlainText) -> bool:
    """Return whether a text is JSON, by its opening or its suffix."""
    begins_so = re.match(r"""\[\s*(\{|\[\s*["\d])|\{\s*["']""", text.opening())
    return bool(begins_so) or text.source.endswith((".jsonl", ".ndjson"))


def read_json(text: PlainText, hints: Hints) -> Table:
    """Return a table with a row for each object of a JSON text."""
    source, opening, path = text.source, text.opening(), text.path
    if re.match(r"\[?\s*\{\s*'", opening):
        raise NextpickError(
            f"{source} holds Python dictionaries, with single quotes, and not JSON. Convert it "
            "with ast.literal_eval and json.dumps."
        )
    is_array = re.match(r"\[\s*[\[{]", opening) is not None
    is_one_line = text.line_count < 5 and len(text.filled_lines(1)) == 1
    if not is_array and (is_one_line or _SPREAD_OVER_LINES.match(opening)):
        path = _as_lines(text)
    elif not is_array:
        text.check_lines()
    with connect(source) as connection:
        columns = None if is_array else _read_regular(connection, text, path, hints)
        broken: Bools = np.zeros(0, bool)
        if columns is None:
            columns, broken = _read_any(connection, source, path, is_array)
    rows = range(1, len(columns[0].codes) + 1)
    table = Table(source, f"JSON in {text.encoding}", columns, rows)
    if is_array or path != text.path:
        table.unit = "row"
    elif len(table) != text.line_count and len(lines := text.filled_lines(1)) == len(table):
        table.lines = lines
    table.reject(broken, lambda row: "not a JSON object")
    return table


def _read_regular(
    connection: Connection, text: PlainText, path: Path, hints: Hints
) -> list[Column] | None:
    """In one pass, with nested types. None if a line is broken, or brings a new key late."""
    if not hints.of_events:
        return None
    copy = text.scratch / "typed"
    try:
        connection.execute("set variable path = ?", [glob.escape(str(path))])
        structure = structure_of(
            connection,
            f"from read_ndjson_objects(getvariable('path'), {_PLAIN_FILE}) limit {_FIRST_OBJECTS}",
        )
        if not isinstance(structure, dict):
            return None
        _check_size(text.source, text.line_count, count_leaves(structure), path)
        # DuckDB objects to an unknown key only where it has guessed the types itself. So it gets
        # to guess from one line, which has every known key and text for every value.
        with path.open("rb") as original, copy.open("wb") as typed:
            typed.write(json.dumps(structure).encode() + b"\n")
            shutil.copyfileobj(original, typed, 2**20)
        cells = ", ".join(f"#{at + 1} as c{at}" for at in range(len(structure)))
        connection.execute(
            f"create temp table cells as select {cells} from read_ndjson(?, sample_size = 1, "
            f"records = true, map_inference_threshold = -1, {_PLAIN_FILE})",
            [glob.escape(str(copy))],
        )
    except duckdb.InvalidInputException:
        return None
    finally:
        copy.unlink(missing_ok=True)
    connection.execute("delete from cells where rowid = 0")
    return hints.fetch(connection, list(structure))


def _read_any(
    connection: Connection, source: str, path: Path, is_array: bool
) -> tuple[list[Column], Bools]:
    """A column for each key, in which what is nested stays JSON; and which rows are no objects."""
    connection.execute(
        "create temp table objects as select if(json_type(json) = 'OBJECT', json, null) as json "
        f"from read_json_objects($path, format = $format, ignore_errors = $lenient, {_PLAIN_FILE})",
        {
            "path": glob.escape(str(path)),
            "format": "array" if is_array else "newline_delimited",
            "lenient": not is_array,
        },
    )
    keys = connection.execute(
        "select key from (select unnest(json_keys(json)) as key, "
        "generate_subscripts(json_keys(json), 1) as place from objects) "
        "group by key order by min(place), key"
    ).fetchall()
    if not (names := [key for (key,) in keys]):
        raise NextpickError(f"{source} holds no JSON objects. Save an object for each row.")
    broken = fetch_array(connection, "select json is null from objects")
    _check_size(source, len(broken), len(names), path)
    cells = ", ".join(f"cell[{at + 1}] as c{at}" for at in range(len(names)))
    connection.execute(
        f"create temp table cells as select {cells} "
        "from (select json_extract_string(json, $pointers) as cell from objects)",
        {"pointers": ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]},
    )
    return fetch_columns(connection, names), broken


def _check_size(source: str, rows: int, width: int, path: Path) -> None:
    limits.check_width(source, width)
    # A key and its value take ten bytes or so, where a packed file's cell takes one.
    limits.check_swelling(source, rows * width, path.stat().st_size // 10, _TOO_SPARSE)
    limits.check_memory(source, rows * width)


def _as_lines(text: PlainText) -> Path:
    """A copy with a row on each line, of a file whose objects are indented or wrap their rows."""
    content, lines = text.path.read_text("utf-8").strip(), text.scratch / "lines"
    with lines.open("w", encoding="utf-8") as copy:
        try:
            rows = list(_documents(content))
            rows = _rows_in(text.source, rows[0]) if len(rows) == 1 else rows
            copy.writelines(json.dumps(row) + "\n" for row in rows)
        except (json.JSONDecodeError, RecursionError) as error:
            raise NextpickError(f"{text.source} is not valid JSON: {error}.") from None
    return lines


def _documents(content: str) -> Iterator[Any]:
    decoder, place = json.JSONDecoder(), 0
    while place < len(content):
        document, place = decoder.raw_decode(content, place)
        yield document
        place = gap.end() if (gap := _SPACES.match(content, place)) else place


def _rows_in(source: str, document: Any) -> list[Any]:
    """The longest array of objects in an answer such as {"orders": [...], "page": 1}."""
    if not isinstance(document, dict):
        return [document]
    own = [key for key, value in document.items() if not isinstance(value, dict | list)]
    single = [key for key, value in document.items() if not isinstance(value, list)]
    if own and any(headers.proposes(key, "user", "item", "session") for key in single):
        return [document]
    if rows := max(_arrays_in(document), key=len, default=None):
        return rows
    if not own:
        raise NextpickError(
            f"{source} is one JSON object of columns or of ids, and not a list of rows. Save an "
            'object for each row, as pandas does with to_json(orient="records").'
        )
    return [document]


def _arrays_in(document: dict[str, Any]) -> Iterator[list[Any]]:
    """Those of objects. An object keyed by id has many, and none of them is the table."""
    arrays = [v for v in document.values() if isinstance(v, list) and v and type(v[0]) is dict]
    if len(arrays) < 2 or len({frozenset(rows[0]) for rows in arrays}) > 1:
        yield from arrays
    wrappers = [value for value in document.values() if isinstance(value, dict)]
    for wrapper in wrappers if len(wrappers) < 4 else ():
        yield from _arrays_in(wrapper)
