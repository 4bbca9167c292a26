"""Where the table is in a text file or sheet: its separator, and the row of its header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from nextpick.data.dates import looks_like_date
from nextpick.data.numbers import is_number
from nextpick.reading import headers

SAMPLE_ROWS = 200
LONGEST_PREAMBLE = 30
SEPARATORS = ("\t", "::", ";", ",", "|")  # the first of two that fit alike is taken
SPACES = " "

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    first_row: int  # of data, among the rows sampled
    width: int
    names: list[str] | None


def split_rows(sample: str, separator: str) -> list[tuple[int, list[str]]]:
    """The first rows that are not blank, each with the number of lines above it."""
    if separator == SPACES:
        sample = "\n".join(line.strip() for line in sample.split("\n"))
    # The csv module takes one-character separators, and cells of 128 KB at most.
    lines = (re.sub(r'([^\t:;,|"]{500})[^\t:;,|"]+', r"\1", line) for line in sample.split("\n"))
    reader = csv.reader(
        (line.replace("::", "\x1f") + "\n" if separator == "::" else line + "\n" for line in lines),
        delimiter="\x1f" if separator == "::" else separator,
        skipinitialspace=True,
    )

    def numbered() -> Iterator[tuple[int, list[str]]]:
        above = 0
        try:
            for row in reader:
                if any(cell.strip() for cell in row):
                    yield above, [cell.strip() for cell in row]
                above = reader.line_num
        except csv.Error:
            return

    return list(islice(numbered(), SAMPLE_ROWS))


def find_separator(sample: str) -> str:
    """The separator that cuts most rows into the same number of cells."""

    def fit(separator: str) -> tuple[bool, float, int]:
        rows = [row for _, row in split_rows(sample, separator)]
        width = _usual_width(rows)
        share = sum(len(row) == width for row in rows) / max(len(rows), 1)
        named = any(sum(map(headers.is_usual, row)) > 1 for row in rows[:LONGEST_PREAMBLE])
        return (named, share, width) if width > 1 else (False, 0, 0)

    fits = {separator: fit(separator) for separator in SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    named, share, width = fits[best]
    spaced = fit(SPACES)
    if named or (share >= 0.5 and not (spaced[1] >= share and spaced[2] > width + 1)):
        return best
    one_column = headers.is_usual(sample.strip().partition("\n")[0]) and not spaced[0]
    return SPACES if spaced[1] >= 0.7 and not one_column else best if share else ","


def find_layout(rows: Sequence[Row], known: Collection[str] = ()) -> Layout:
    """Pass over titles above the table. `known` are headers that the user has named."""
    named = {name.casefold() for name in known if not name.isdecimal()}
    width = _usual_width(rows)

    def telling(row: Row) -> int:
        usual = sum(cell.casefold() in named or headers.is_usual(cell) for cell in row)
        values = sum(is_number(cell) or looks_like_date(cell) for cell in row)
        return usual if usual > values and (width == 1 or sum(map(bool, row)) > 1) else 0

    top = rows[:LONGEST_PREAMBLE]
    # Data that happens to hold header words (a "type" of "Movie") looks like the rows around it.
    best = max(range(len(top)), key=lambda row: telling(top[row]), default=0)
    few_tell = sum(bool(telling(row)) for row in top) <= max(3, len(top) // 2)
    if top and telling(top[best]) and few_tell:
        return _headed(rows, best)
    filled = [sum(map(bool, row)) if len(row) == width else 0 for row in top]
    typical = sorted(filled)[len(filled) // 2] if filled else 0
    enough = max(typical - 1, min(2, width))
    first = next((row for row, count in enumerate(filled) if count >= enough), 0)
    if rows and (telling(rows[first]) > 1 or _stands_out(rows[first], rows[first + 1 :])):
        return _headed(rows, first)
    return Layout(first, width, None)


def _headed(rows: Sequence[Row], header: int) -> Layout:
    names = [" ".join(name.split()) for name in rows[header]]
    below = rows[header + 1 :]
    width = _usual_width(below) if below else len(names)
    if width == len(names) + 1 and not any(row[-1] for row in below if len(row) == width):
        names.append("")  # every row but the header ends with a separator
    while len(names) > width and not names[-1]:
        names.pop()
    return Layout(header + 1, len(names), names)


def _stands_out(first: Row, rest: Sequence[Row]) -> bool:
    """Whether a row has words where the rows below have numbers or numbered ids."""
    if any(is_number(cell) or looks_like_date(cell) for cell in first):
        return False
    for position, cell in enumerate(first):
        below = [row[position] for row in rest if len(row) > position and row[position]]
        if not cell or not below or cell in below or cell.casefold() in ("na", "null", "nan"):
            continue
        numbered = sum(bool(re.search(r"\d", each)) for each in below)
        if sum(map(is_number, below)) >= 0.9 * len(below):
            return True
        if numbered == len(below) and not re.search(r"\d", cell):
            return True
    return False


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)
