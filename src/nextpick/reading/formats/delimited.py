"""CSV and its kin. No cell's spelling is lost, and every line is accounted for."""

import glob
import re
from dataclasses import replace
from functools import partial

import duckdb
import numpy as np

from nextpick.reading.formats.duckdb_io import Connection, connect, fetch_array, fetch_columns
from nextpick.reading.formats.hints import Hints
from nextpick.reading.formats.layout import (
    SPACES,
    basket_separator,
    find_layout,
    find_separator,
    has_bare_quotes,
    lines_above_baskets,
    split_rows,
)
from nextpick.reading.formats.text import PlainText, mapped
from nextpick.reading.limits import LONGEST_LINE, check_width
from nextpick.reading.table import LISTED_REJECTIONS, Column, Table, clipped
from nextpick.support.errors import NextpickError, NoRows, plural

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_HEADING = re.compile(r"\s*[\w ]{1,40}:\s*")
_NO_SEPARATOR = "\x1f"
_FAULTS = {
    "MISSING COLUMNS": "too few cells",
    "TOO MANY COLUMNS": "too many cells",
    "UNQUOTED VALUE": "a quote is not closed where its cell ends",
    "LINE SIZE OVER MAXIMUM": f"over the limit of {LONGEST_LINE:,} bytes",
}


def read_delimited(text: PlainText, hints: Hints) -> Table:
    """Return the table in a text whose cells stand between separators."""
    text.check_lines()
    source, sample = text.source, text.head()
    check_width(source, max(map(sample.partition("\n")[0].count, ",;\t")) + 1)
    separator = find_separator(sample)
    if hints.of_events and (between := basket_separator(sample, separator, hints.headers)):
        return _read_lines(text, between, lines_above_baskets(sample))
    rows = split_rows(sample, separator)
    layout = find_layout([row for _, row in rows], hints.headers)
    if layout.first_row >= len(rows):
        raise NoRows(f"{source} has no rows of data.")
    check_width(source, layout.width)
    if separator == SPACES:
        text = text.with_single_spaces()
    with mapped(text.path) as content:
        quote = "" if has_bare_quotes(content, separator) else '"'
    above = rows[layout.first_row][0]
    with connect(source) as connection:
        load = partial(_load_cells, connection, text, above, separator, quote)
        body = [row for _, row in rows[layout.first_row :] if len(row) == layout.width]
        try:
            load([_narrowest([row[place] for row in body]) for place in range(layout.width)])
        except duckdb.InvalidInputException:  # a later cell is not such a number after all
            load(["varchar"] * layout.width)
        columns = fetch_columns(connection, layout.column_names)
        table = Table(
            source,
            f"CSV in {text.encoding}, separated by {separator!r}",
            columns if quote else list(map(_unquoted, columns)),
            range(above + 1, text.line_count + 1),
            has_header=layout.names is not None,
            doubt_points=separator == ";",
        )
        _account_for_lines(table, text, connection, separator)
    if layout.rows_above:
        table.fates["above the table"] = layout.rows_above
    return table


def _read_lines(text: PlainText, separator: str, above: int) -> Table:
    """Lines with any number of cells, as one column of lists."""
    with connect(text.source) as connection:
        _load_cells(connection, text, above, _NO_SEPARATOR, "", ["varchar"])
        (lines,) = fetch_columns(connection, ["items"])
        form = f"lists in {text.encoding}, separated by {separator!r}"
        columns, rows = [replace(lines, separator=separator)], range(above + 1, text.line_count + 1)
        table = Table(text.source, form, columns, rows, has_header=False)
        table.fates["above the table"] = above
        _account_for_lines(table, text, connection, separator)
    return table


def _unquoted(column: Column) -> Column:
    """Where quotes open nothing, those around a whole cell still are no part of it."""
    if not column.is_text:
        return column
    cells = (v[1:-1].replace('""', '"') if _QUOTED.fullmatch(v) else v for v in column.values)
    return column.respelled(cells)


def _narrowest(cells: list[str]) -> str:
    """Whole numbers, as most ids are, take a quarter of the memory of text and half of the time."""
    if not any(cells) or not all(map(_WHOLE_NUMBER.fullmatch, filter(None, cells))):
        return "varchar"
    return "integer" if max(map(len, cells)) < 9 else "bigint"


def _load_cells(
    connection: Connection,
    text: PlainText,
    above: int,
    separator: str,
    quote: str,
    kinds: list[str],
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
        "auto_detect = false, header = false, skip = $above, delim = $separator, quote = $quote, "
        "escape = $quote, new_line = '\\n', columns = $columns, allow_quoted_nulls = false, "
        "compression = 'uncompressed', "
        "hive_partitioning = false, store_rejects = true, max_line_size = $longest, "
        "buffer_size = $buffer)) " + ("where t0 is not null" if len(kinds) == 1 else ""),
        {
            "path": glob.escape(str(text.path)),
            "quote": quote,
            "above": above,
            "separator": separator,
            "columns": {f"t{at}": "VARCHAR" for at in range(len(kinds))},
            "longest": LONGEST_LINE,
            "buffer": 2 * LONGEST_LINE,
        },
    )


def _account_for_lines(
    table: Table, text: PlainText, connection: Connection, separator: str
) -> None:
    """Find each row's line where some lines are empty, broken or part of a longer cell."""
    if len(table.columns[0].codes) == len(table):
        return
    faults = connection.execute(
        "select line_byte_position - 1, min(error_type::varchar), any_value(csv_line) "
        "from reject_errors group by all order by 1"
    ).fetchall()
    odd = [text.opening().partition("\n")[0], *(line for _, _, line in faults)]
    if len(headings := list(filter(_HEADING.fullmatch, odd))) > 1:
        raise NextpickError(
            f"{table.source} is in blocks, under headings such as {headings[0].strip()!r}, so its "
            "rows are not complete. Put each block's heading in a column of its rows."
        )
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
    spans = fetch_array(connection, _lines_in_cells(len(table.columns)))
    if spans.sum() != usable.sum():
        lost = f"; the first bad one is line {table.rejections[0][0]}" if table.rejections else ""
        raise NextpickError(
            f"{table.source}: {abs(int(usable.sum() - spans.sum())):,} lines cannot be accounted "
            f"for{lost}. A quote is probably left open."
        )
    table.lines = filled[usable][np.cumsum(spans) - spans]
    if spans.max(initial=0) > 1:
        _warn_of_swallowed_rows(table, separator)


def _warn_of_swallowed_rows(table: Table, separator: str) -> None:
    """Two stray quotes make a valid cell of all the rows between them."""
    width = len(table.columns)
    for column in (each for each in table.columns if each.is_text and width > 1):
        for code, value in enumerate(column.values.tolist()):
            inner = value.split("\n")[1:-1]
            if inner and all(line.count(separator) == width - 1 for line in inner):
                table.warnings.append(
                    f"The quoted cell in line {table.lines[int(np.argmax(column.codes == code))]} "
                    f"holds {plural(len(inner), 'line')} like rows. A quote may be left open"
                )
                return


def _lines_in_cells(width: int) -> str:
    """A query for the number of lines, empty ones aside, that each row takes up."""
    row = "concat_ws('.', " + ", ".join(f"c{position}" for position in range(width)) + ")"
    return f"select 1 + len(regexp_extract_all({row}, '\\n+')) from cells"
