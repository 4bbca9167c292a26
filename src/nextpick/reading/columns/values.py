"""What a column's distinct values mean: as ids, numbers, times or a typed field."""

import html
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from nextpick.data.fields import Field, Labels, Numbers
from nextpick.data.meaning.interpretation import STANDARD_TOPS
from nextpick.kernels.sparse import Sparse
from nextpick.reading.date_words import plain_date
from nextpick.reading.formats.structure import as_json
from nextpick.reading.table import Column, Table, clipped
from nextpick.support.arrays import Array, Bools, Floats, Texts, flags, look_up, texts
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError
from nextpick.values import dates
from nextpick.values.kinds import Kind
from nextpick.values.numbers import (
    SPREADSHEET_ERRORS,
    AmbiguousValues,
    is_number,
    is_placeholder,
    parse_numbers,
)
from nextpick.values.verdicts import verdict_in

MOSTLY = 0.9  # of a column's cells must fit a type

_NO_ID = {"NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "<NA>", "undefined"}
_NO_ID |= SPREADSHEET_ERRORS
# These are blanks among names too.
_NO_NAME = {"NULL", "\\N", "NONE", "N/A", "n/a", "<NA>", "(none)", "(null)", "(blank)"}
_NO_NAME |= SPREADSHEET_ERRORS | {"undefined", "-", "--", "?"}
_ROUNDED_ID = re.compile(r"\d[.,]\d+[eE]\+\d\d")
_ESCAPED_ID = re.compile(r"'+[=+\-@]")
_ENTITY = re.compile(r"&(?:#\d{1,6}|#x[\da-f]{1,5}|[a-z]{2,8});", re.I)


def as_ids(table: Table, column: Column) -> Texts:
    """Return the id that each value spells, or "" where it says that there is none."""
    if "ids" not in column.readings:
        column.readings["ids"] = _spelled_ids(table, column)
    return column.readings["ids"]


def _spelled_ids(table: Table, column: Column) -> Texts:
    values = column.values
    if values.dtype.kind == "f" and (values % 1 == 0).all():
        if len(values) and abs(values).max() >= 2 ** (np.finfo(values.dtype).nmant + 1):
            raise NextpickError(
                f"{table.source}: the ids in {column.name} were rounded as numbers "
                f"({abs(values).max():g}), so different ids may have become one. Export that "
                "column as text."
            )
        values = values.astype(np.int64)
    if values.dtype != object:
        return texts(map(str, values.tolist()))
    if table.verbatim or all(map(str.isdecimal, values.tolist())):
        return values
    odd = [at for at, value in enumerate(values) if not value.isdecimal()]
    values = values.copy()
    doubtful = _NO_ID | _NO_NAME | {"", "NA"}
    real = [value for value in values[odd] if value not in doubtful]
    # Among numbered ids, NULL is a blank. Among names it may be a name, and NA even more so.
    blanks = _NO_NAME | (_NO_ID if all(re.search(r"\d", value) for value in real) else set())
    if len(values) > 1 and "NA" in values[odd] and all(map(is_number, real)):
        blanks.add("NA")
    all_floats = len(odd) == len(values) and all(re.fullmatch(r"-?\d+(\.0+|,0)", v) for v in real)
    for at in odd:
        if values[at] in blanks:
            values[at] = ""
        elif all_floats and real:
            values[at] = values[at].rstrip("0")[:-1]
        elif _ESCAPED_ID.match(values[at]):  # as nextpick's own CSV output has it
            values[at] = values[at][1:]
    return values


def reject_spoilt_ids(table: Table, name: str) -> None:
    """Reject ids that a spreadsheet has rounded, or that hold the lines after a stray quote."""
    for is_spoilt, fault in (
        (_ROUNDED_ID.fullmatch, "was rounded as a number; export that column as text"),
        (lambda value: "\n" in value, "is not an id: a quote is left open"),
    ):
        column = table.column(name)
        if not column.is_text or table.verbatim:
            return
        if (spoilt := flags(map(is_spoilt, column.values.tolist()))).any():
            reject_values(table, column, spoilt, fault)


def reject_values(table: Table, column: Column, bad: Bools, fault: str) -> None:
    """Reject the rows that have a marked value. `fault` completes the reason."""
    table.reject(
        look_up(bad, column.codes, False),
        lambda row: f"{column.name} {clipped(column.cell(row))} {fault}",
    )


def ids_by_row(table: Table, name: str) -> Texts:
    """Return each row's id, or "" for none."""
    column = table.column(name)
    return look_up(as_ids(table, column), column.codes, "")


def as_numbers(table: Table, column: Column) -> Floats:
    """Return each value's number, or NaN where it is none."""
    if column.values.dtype.kind == "M":
        return np.full(len(column.values), np.nan)
    if not column.is_text:
        # Through its shortest spelling, so that a float32 4.7 meets `= 4.7`.
        exact = column.values.astype(str) if column.values.dtype == np.float32 else column.values
        numbers = exact.astype(np.float64)
        return np.where(np.abs(numbers) < 1e30, numbers, np.nan)
    with _naming(table, column):
        return parse_numbers(column.values, table.spelling.decimal, table.doubt_points)


def as_ratings(table: Table, column: Column) -> Floats:
    """Return each value's rating: a number, or 4/5, stars, thumbs, or yes or no."""
    ratings = as_numbers(table, column)
    unread = np.flatnonzero(np.isnan(ratings) & column.is_text)
    spelled = {at: verdict for at in unread if (verdict := verdict_in(column.values[at]))}
    is_graded = any(not each.is_word for each in spelled.values()) or (np.abs(ratings) > 1).any()
    if is_graded:  # "good" is worth 1, which among stars would be the worst
        spelled = {at: each for at, each in spelled.items() if not each.is_word}
    tops = Counter(verdict.top for verdict in spelled.values() if verdict.top)
    usual = tops.most_common(1)[0][0] if tops else None
    # 8/10 beside 4/5 is the same, and 3/4 or 15/20 comes to the nearest standard scale.
    nearest = 5 if usual and usual < 8 else 10
    scale = usual if usual in STANDARD_TOPS else nearest
    for at, verdict in spelled.items():
        ratings[at] = verdict.rating * scale / verdict.top if verdict.top else verdict.rating
    return ratings


def as_times(table: Table, column: Column) -> Floats:
    """Return each value's seconds since 1970, or NaN where it is no time."""
    if column.values.dtype.kind == "M":
        return dates.seconds(column.values)
    if not column.is_text:
        return dates.times_from_numbers(as_numbers(table, column))
    if all(value.isdecimal() and value.isascii() for value in column.values if value):
        numbers = np.where(column.values == "", "nan", column.values).astype(np.float64)
        return dates.times_from_numbers(numbers)
    with _naming(table, column):
        return dates.parse_dates(map(plain_date, column.values), table.spelling.dates)


def times_by_row(table: Table, column: Column) -> Floats:
    """Return each row's seconds since 1970, or NaN for none."""
    return look_up(as_times(table, column), column.codes, np.nan)


def unreadable(column: Column, parsed: Floats) -> Bools:
    """Return a mask of the values that are neither parsed nor a way of saying "none"."""
    failed = np.isnan(parsed)
    if column.is_text:
        failed[failed] = ~flags(map(is_placeholder, column.values[failed]))
    return failed


def kind_of(column: Column) -> Kind:
    """Return the kind of field that most of the column's cells fit."""
    if column.separator:
        return "list"
    if not column.is_text:
        return "date" if column.values.dtype.kind == "M" else "number"
    cells = [cell for cell in column.sample() if not is_placeholder(cell)]
    if not cells:
        return "category"
    if np.mean([dates.looks_like_date(plain_date(cell)) for cell in cells]) >= MOSTLY:
        return "date"
    # A leading zero marks a code, such as a postcode.
    if np.mean([is_number(c) and not re.match(r"0\d", c) for c in cells]) >= MOSTLY:
        return "number"
    if np.mean([cell[0] == "[" and cell[-1] == "]" for cell in cells]) >= MOSTLY:
        return "list"
    if separator := _list_separator(cells):
        parts = [part.strip() for cell in set(cells) for part in cell.split(separator)]
        short = np.mean([len(part.split()) for part in parts]) <= 3
        if short and (separator == "|" or len(set(parts)) < 0.7 * len(parts)):
            return "list"
    wordy = [len(cell.split()) >= 4 or (len(cell) > 15 and not cell.isascii()) for cell in cells]
    return "text" if np.mean(wordy) > 0.5 and len(set(cells)) > len(cells) / 2 else "category"


def as_field(table: Table, column: Column, kind: Kind) -> Field:
    """Return the column as a field of this kind, with a value for each row."""
    if parse := {"number": as_numbers, "date": as_times}.get(kind):
        return Numbers(kind=kind, values=look_up(parse(table, column), column.codes, np.nan))
    if kind == "list":
        lists = as_lists(table, column)
        codes, labels = pd.factorize(texts(part for parts in lists for part in parts))
        members = Sparse.of(np.array([len(parts) for parts in lists]), codes, None, len(labels))
        return Labels(kind=kind, labels=labels, members=members.take(column.codes)).tidied()
    values = column.values if column.is_text else as_ids(table, column)
    named = Column(column.name, column.codes, values)
    named = named.without(flags(_is_blank(each, kind) for each in values))
    return Labels.single(kind, texts(map(unescaped, named.values)), named.codes)


def as_label(cell: str, kind: Kind) -> str | list[str] | None:
    """Return one cell's text, category or list, as a column of that cell alone would give it."""
    if kind == "list":
        return _parts(cell, _list_separator([cell]) or ",")
    return None if _is_blank(cell, kind) else unescaped(cell)


def _is_blank(cell: str, kind: Kind) -> bool:
    return cell in _NO_ID or not cell or (kind == "category" and is_placeholder(cell))


def as_lists(table: Table, column: Column) -> list[list[str]]:
    """Return each value's distinct entries."""
    values = column.values if column.is_text else as_ids(table, column)
    separator = column.separator or _list_separator(values) or ","
    return [_parts(value, separator) for value in values]


def unescaped(text: str) -> str:
    """Return text with its HTML entities undone.

    Only whole entities are undone: `html.unescape` alone would also change `R&D&copy`.
    """
    return _ENTITY.sub(lambda match: html.unescape(match[0]), text) if "&" in text else text


def _list_separator(cells: "Array | list[str]") -> str | None:
    counts = {separator: sum(separator in cell for cell in cells) for separator in "|;,"}
    best = max(counts, key=lambda separator: counts[separator] * (1 if separator == "," else 3))
    return best if counts[best] > 0.02 * len(cells) else None


def _parts(cell: str, separator: str) -> list[str]:
    listed = json.loads(as_json(cell) or "null") if cell.startswith("[") else None
    parts = listed if isinstance(listed, list) else cell.strip("[]{}").split(separator)
    named = (_name_in(part) if isinstance(part, dict) else part for part in parts)
    cleaned = (unescaped(str(part).encode(errors="replace").decode().strip()) for part in named)
    return list(dict.fromkeys(part for part in cleaned if not is_placeholder(part)))


def _name_in(entry: dict[str, Any]) -> object:
    return entry.get("name", next((each for each in entry.values() if isinstance(each, str)), ""))


@contextmanager
def _naming(table: Table, column: Column) -> Iterator[None]:
    try:
        yield
    except AmbiguousValues as error:
        raise AmbiguousValues(f"{table.source}, column {column.name}: {error}") from None
