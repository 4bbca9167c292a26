"""CSV and JSON Lines. Every cell is read as text, and every line is accounted for."""

import re
from collections.abc import Collection

import numpy as np

from nextpick.errors import NextpickError
from nextpick.reading.database import Connection, connect, fetch_columns
from nextpick.reading.layout import SPACES, find_layout, find_separator, split_rows
from nextpick.reading.table import LISTED_REJECTIONS, Table, check_width, clipped
from nextpick.reading.text import LONGEST_LINE, PlainText

_FAULTS = {
    "MISSING COLUMNS": "too few cells",
    "TOO MANY COLUMNS": "too many cells",
    "UNQUOTED VALUE": "a quote is not closed where its cell ends",
    "LINE SIZE OVER MAXIMUM": f"over the limit of {LONGEST_LINE:,} bytes",
}


def read_csv(source: str, text: PlainText, known: Collection[str]) -> Table:
    sample = text.head()
    check_width(source, max(map(sample.partition("\n")[0].count, ",;\t")) + 1)
    separator = find_separator(sample)
    rows = split_rows(sample, separator)
    layout = find_layout([row for _, row in rows], known)
    if layout.first_row >= len(rows):
        raise NextpickError(f"{source} has no rows of data.")
    check_width(source, layout.width)
    if separator == SPACES:
        text.squeeze_spaces()
    above = rows[layout.first_row][0]
    with connect(source) as connection:
        connection.execute(
            "create temp table cells as from read_csv($path, auto_detect = false, header = false, "
            """skip = $above, delim = $separator, quote = '"', escape = '"', new_line = '\\n', """
            "columns = $columns, allow_quoted_nulls = false, hive_partitioning = false, "
            "store_rejects = true, max_line_size = $longest) "
            + ("where c0 is not null" if layout.width == 1 else ""),
            {
                "path": str(text.path),
                "above": above,
                "separator": separator,
                "columns": {f"c{position}": "VARCHAR" for position in range(layout.width)},
                "longest": LONGEST_LINE,
            },
        )
        names = layout.names or [str(position + 1) for position in range(layout.width)]
        table = Table(
            source,
            f"CSV in {text.encoding}, separated by {separator!r}",
            fetch_columns(connection, names),
            range(above + 1, text.line_count + 1),
            has_header=layout.names is not None,
            doubt_points=separator == ";",
        )
        if len(table.columns[0].codes) != len(table):
            _account_for_lines(table, text, connection)
    if titles := layout.first_row - (layout.names is not None):
        table.fates["above the table"] = titles
    return table


def read_json(source: str, text: PlainText, one_array: bool) -> Table:
    with connect(source) as connection:
        connection.execute(
            "create temp table objects as select case when json_type(json) = 'OBJECT' then "
            "json end "
            "as json from read_json_objects($path, format = $format, ignore_errors = $lenient, "
            "hive_partitioning = false)",
            {
                "path": str(text.path),
                "format": "array" if one_array else "newline_delimited",
                "lenient": not one_array,
            },
        )
        keys = connection.execute(
            "select key from (select unnest(json_keys(json)) as key, "
            "generate_subscripts(json_keys(json), 1) as place from objects) "
            "group by key order by min(place), key"
        ).fetchall()
        names = [key for (key,) in keys]
        check_width(source, len(names))
        if not names:
            raise NextpickError(f"{source} holds no JSON objects.")
        cells = ", ".join(f"cell[{at + 1}] as c{at}" for at in range(len(names)))
        connection.execute(
            f"create temp table cells as select {cells} "
            "from (select json_extract_string(json, $pointers) as cell from objects)",
            {"pointers": ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]},
        )
        broken = connection.execute("select json is null as broken from objects").fetchnumpy()
        columns = fetch_columns(connection, names)
    table = Table(source, f"JSON in {text.encoding}", columns, range(1, len(broken["broken"]) + 1))
    if one_array:
        table.unit = "row"
    elif len(table) != text.line_count and len(lines := text.filled_lines(1)) == len(table):
        table.lines = lines
    table.reject(np.asarray(broken["broken"]), lambda row: "not a JSON object")
    return table


def _account_for_lines(table: Table, text: PlainText, connection: Connection) -> None:
    """Find each row's line where some lines are empty, broken or part of a longer cell."""
    faults = connection.execute(
        "select line_byte_position - 1, min(error_type::varchar), any_value(csv_line) "
        "from reject_errors group by all order by 1"
    ).fetchall()
    starts = text.lines_at([offset for offset, _, _ in faults])
    filled = text.filled_lines(table.lines[0])
    usable = np.ones(len(filled), bool)
    for start, (_, fault, line) in zip(np.searchsorted(filled, starts), faults, strict=True):
        count = len(re.findall(r"[^\n]+", line)) or 1
        usable[start : start + count] = False
        if line.strip(" \t\n\x1a"):
            table.fates["rejected"] += count
            if len(table.rejections) < LISTED_REJECTIONS:
                reason = f"{_FAULTS.get(fault, fault.lower())} in {clipped(line.strip())}"
                table.rejections.append((int(filled[min(start, len(filled) - 1)]), reason))
    (row_lines,) = connection.execute(_lines_in_cells(len(table.columns))).fetchnumpy().values()
    spans = np.asarray(row_lines)
    if spans.sum() != usable.sum():
        lost = f"; the first bad one is line {table.rejections[0][0]}" if table.rejections else ""
        raise NextpickError(
            f"{table.source}: {abs(int(usable.sum() - spans.sum())):,} lines cannot be accounted "
            f"for{lost}. A quote is probably left open."
        )
    table.lines = filled[usable][np.cumsum(spans) - spans]


def _lines_in_cells(width: int) -> str:
    """A query for the number of lines, empty ones aside, that each row takes up."""
    row = "concat_ws('.', " + ", ".join(f"c{position}" for position in range(width)) + ")"
    return f"select 1 + len(regexp_extract_all({row}, '\\n+')) from cells"
