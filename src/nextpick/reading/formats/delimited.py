"""CSV and JSON Lines. No cell's spelling is lost, and every line is accounted for."""

import re
from collections.abc import Collection
from functools import partial

import duckdb
import numpy as np

from nextpick.errors import NextpickError
from nextpick.reading.formats.duckdb_io import Connection, connect, fetch_columns
from nextpick.reading.formats.layout import SPACES, find_layout, find_separator, split_rows
from nextpick.reading.formats.text import LONGEST_LINE, PlainText
from nextpick.reading.table import LISTED_REJECTIONS, Table, check_width, clipped

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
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
        load = partial(_load_cells, connection, text, above, separator)
        body = [row for _, row in rows[layout.first_row :] if len(row) == layout.width]
        try:
            load([_narrowest([row[place] for row in body]) for place in range(layout.width)])
        except duckdb.InvalidInputException:  # a later cell is not such a number after all
            load(["varchar"] * layout.width)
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


def _narrowest(cells: list[str]) -> str:
    """Whole numbers, as most ids are, take a quarter of the memory of text and half of the time."""
    if not any(cells) or not all(map(_WHOLE_NUMBER.fullmatch, filter(None, cells))):
        return "varchar"
    return "integer" if max(map(len, cells)) < 9 else "bigint"


def _load_cells(
    connection: Connection, text: PlainText, above: int, separator: str, kinds: list[str]
) -> None:
    """Fill the table `cells`. It fails on a number that does not spell its cell exactly."""
    typed = ", ".join(f"try_cast(t{at} as {kind}) as n{at}" for at, kind in enumerate(kinds))
    exact = ", ".join(
        f"t{at} as c{at}"
        if kind == "varchar"
        else f"if(n{at}::varchar is not distinct from t{at}, n{at}, error('text')) as c{at}"
        for at, kind in enumerate(kinds)
    )
    connection.execute(
        f"create temp table cells as select {exact} from (select *, {typed} from read_csv($path, "
        """auto_detect = false, header = false, skip = $above, delim = $separator, quote = '"', """
        """escape = '"', new_line = '\\n', columns = $columns, allow_quoted_nulls = false, """
        "hive_partitioning = false, store_rejects = true, max_line_size = $longest, "
        "buffer_size = $buffer)) " + ("where t0 is not null" if len(kinds) == 1 else ""),
        {
            "path": str(text.path),
            "above": above,
            "separator": separator,
            "columns": {f"t{at}": "VARCHAR" for at in range(len(kinds))},
            "longest": LONGEST_LINE,
            "buffer": 2 * LONGEST_LINE,
        },
    )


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
