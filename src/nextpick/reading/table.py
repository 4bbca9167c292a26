"""A table as it was read, before any column has a meaning.

A column holds its distinct values once and a code for each row, so everything that interprets
values works on the few distinct ones.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nextpick.data.entities import id_text
from nextpick.data.report.account import Account
from nextpick.kernels.pool import blocks_of, gathered, map_blocks
from nextpick.support.arrays import Array, Bools, Ints, flags, look_up, texts
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError, NoRows, listing, note, unknown
from nextpick.values.dates import DateOrder
from nextpick.values.numbers import DecimalMark

FEW_BAD_ROWS, FEW_BAD_SHARE = 3, 0.05  # past both, the table is refused
LISTED_REJECTIONS = 1_000

_PADDING = " \t\r\n\xa0\u3000\u200b\ufeff\x1a"
_DECLARED_TYPE = re.compile(r"(?<=.):(?:token|float)(_seq)?$")  # as in genres:token_seq
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
TOTAL = re.compile(
    r"(grand |sub-?)?totals?( result)?:?|sum|summe|gesamt|합계|총계|合計|合计|итого", re.I
)


@dataclass(frozen=True)
class Spelling:
    """The user's word on what the values cannot show."""

    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Column:
    name: str
    codes: Ints  # -1 is blank
    values: Array  # text, numbers or datetimes
    separator: str | None = None  # between the entries, where the format says that cells are lists
    readings: dict[str, Array] = field(default_factory=dict, init=False)  # of the values; a cache

    @classmethod
    def of(cls, name: str, codes: Array, values: Array) -> Self:
        """Return a column without the padding of its values. Empty ones become blanks."""
        codes = codes.astype(np.int32) if codes.itemsize > 4 else codes
        if values.dtype == object:
            values = texts([value.strip(_PADDING) for value in values.tolist()])
            if (empty := values == "").any():
                places = np.where(empty, -1, np.cumsum(~empty) - 1).astype(np.int32)
                codes, values = look_up(places, codes, -1), values[~empty]
        return cls(name, codes, values)

    @classmethod
    def of_cells(cls, name: str, cells: Array | pd.Series) -> Self:
        """Return a column with one of these cells in each row."""
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "i" and len(cells):
            low, high = min(int(cells.min()), 0), int(cells.max())
            if high - low < max(len(cells), 2**22):  # a table by value is far quicker than hashing
                return cls(name, *_by_table(cells, low, max(high, 0)))
        codes, values = pd.factorize(cells)
        return cls.of(name, codes, np.asarray(values))

    @classmethod
    def blank(cls, name: str, rows: int) -> Self:
        """Return a column of so many blanks."""
        return cls(name, np.full(rows, -1, np.int8), texts([]))

    @property
    def filled_share(self) -> float:
        """Return the share of the rows that are not blank."""
        return np.count_nonzero(self.codes >= 0) / max(len(self.codes), 1)

    @property
    def is_text(self) -> bool:
        """Return whether the values are text, and not numbers or datetimes."""
        return self.values.dtype == object

    def counts(self) -> Ints:
        """Return how many rows hold each value."""
        counts = np.zeros(len(self.values) + 1, np.int64)
        np.add.at(counts, self.codes, 1)  # unlike bincount, it copies nothing and takes -1
        return counts[:-1]

    def cell(self, row: int) -> str:
        """Return a row's value as text, or "" for a blank."""
        return "" if self.codes[row] < 0 else str(self.values[self.codes[row]])

    def sample(self, most: int = 1000) -> Array:
        """Return the values of rows spread over the table."""
        codes = self.codes[:: len(self.codes) // most + 1]
        codes = codes[codes >= 0]
        return self.values[codes] if len(codes) else self.values[self.counts() > 0][:most]

    def take(self, rows: Ints) -> Self:
        """Return a column of these rows."""
        return self.with_codes(self.codes[rows])

    def with_codes(self, codes: Ints) -> Self:
        """Return the column with other rows, and without the values that none of them has."""
        used = replace(self, codes=codes).counts() > 0
        if used.all():
            return replace(self, codes=codes)
        places = np.cumsum(used, dtype=np.int32) - 1
        return replace(self, codes=look_up(places, codes, -1), values=self.values[used])

    def respelled(self, values: Iterable[str]) -> Self:
        """Return the column with a new text for each value. Those that become equal are one."""
        distinct = Column.of_cells(self.name, texts(values))
        return replace(self, codes=look_up(distinct.codes, self.codes, -1), values=distinct.values)

    def without(self, values: Bools) -> Self:
        """Return the column with blanks in the place of the marked values."""
        return self.with_codes(np.where(look_up(values, self.codes, False), -1, self.codes))


def pooled(columns: Sequence[Column]) -> list[Column]:
    """Return the columns with one list of text values, so that their codes compare."""
    places, values = pd.factorize(texts(id_text(v) for each in columns for v in each.values))
    own = np.split(places.astype(np.int32), np.cumsum([len(each.values) for each in columns]))
    return [
        Column(each.name, look_up(mine, each.codes, -1), values)
        for each, mine in zip(columns, own, strict=False)
    ]


@dataclass
class Table:
    source: str
    form: str
    columns: list[Column]
    lines: range | Ints  # where each row is in the source
    unit: str = "line"
    has_header: bool = True
    verbatim: bool = False  # made by a program, so no id is a misspelling and no row a total
    doubt_points: bool = False  # 1.234 may be a thousand and more
    spelling: Spelling = field(default_factory=Spelling)
    fates: Counter[str] = field(default_factory=Counter)  # of the rows that have left the table
    rejections: list[tuple[int, str]] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # of rows that are worth a remark
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # told even where there is no report
    implied: dict[str, str] = field(default_factory=dict)  # by role, the column that a shape made
    separators: dict[str, str] = field(default_factory=dict)  # by column, where baskets were split
    reasons: dict[str, str] = field(default_factory=dict)  # by role, why its column has it

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        """Return the headers, in order."""
        return [column.name for column in self.columns]

    def column(self, name: str | int) -> Column:
        """Return the column with this header, in any case, or at this 1-based position."""
        wanted = _DECLARED_TYPE.sub("", str(name).strip())
        for spelled in (str, str.casefold):
            for column in self.columns:
                if spelled(column.name) == spelled(wanted):
                    return column
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.columns):
            return self.columns[int(wanted) - 1]
        raise NextpickError(f"{self.source}: {unknown('column', wanted, self.names)}")

    def has_column(self, name: str | None) -> bool:
        """Return whether `column` finds one by this header or position."""
        try:
            return name is not None and bool(self.column(name))
        except NextpickError:
            return False

    def is_index(self, name: str) -> bool:
        """Return whether a header is that of the unnamed index that pandas and R write."""
        return self.has_header and name in ("1", "Unnamed: 0", "index", "__index_level_0__")

    def put(self, column: Column) -> None:
        """Put a column in the place of the one of the same name."""
        self.columns[self.names.index(column.name)] = column

    def add(self, column: Column) -> str:
        """Add a column at the end, under a name that no other has, and return that name."""
        name = _distinct([*self.names, column.name])[-1]
        self.columns.append(replace(column, name=name))
        return name

    def line_numbers(self) -> Ints:
        """Return where each row is in the source."""
        lines = self.lines
        return np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines

    def drop(self, rows: Bools, fate: str) -> None:
        """Leave out the marked rows, and count them under `fate`."""
        if count := int(np.count_nonzero(rows)):
            kept = np.flatnonzero(~rows)
            self.columns = [column.take(kept) for column in self.columns]
            self.lines = self.line_numbers()[kept]
            self.fates[fate] += count

    def reject(self, rows: Bools, reason: Callable[[int], str]) -> None:
        """Set bad rows aside. Too many of them mean that the table is misunderstood."""
        first = np.flatnonzero(rows)[:LISTED_REJECTIONS]
        self.rejections += [(int(self.lines[row]), reason(row)) for row in first.tolist()]
        self.drop(rows, "rejected")
        self._refuse_many_bad_rows()

    def _refuse_many_bad_rows(self) -> None:
        bad = self.fates["rejected"]
        if bad and (not len(self) or bad > max(FEW_BAD_ROWS, FEW_BAD_SHARE * (len(self) + bad))):
            raise NextpickError(
                f"{self.source}: {bad:,} of {len(self) + bad:,} rows cannot be used, too many to "
                f"skip ({'; '.join(self._rejected()[:3])}). Mend the file, or name other columns "
                "with --column ROLE=NAME."
            )

    def tidied(self, spelling: Spelling) -> Self:
        """Return the table without the blank rows, repeated headers and totals of a report."""
        self.spelling = spelling
        self.columns = [_as_declared(c) for c in self.columns if c.name or (c.codes >= 0).any()]
        self.columns = [
            replace(_without_formulas(column), name=name)
            for column, name in zip(self.columns, _distinct(self.names), strict=True)
        ]
        if self.columns and all(column.codes.min(initial=0) < 0 for column in self.columns):
            self.drop(np.logical_and.reduce([c.codes < 0 for c in self.columns]), "blank")
        if not self.verbatim:
            self._drop_repeated_headers()
            self._drop_totals()
        self._refuse_many_bad_rows()
        if not len(self) or not self.columns:
            raise NoRows(f"{self.source} has no rows of data.")
        return self

    def account(
        self,
        holds: str,
        roles: dict[str, list[str]],
        rows: dict[str, int],
        details: Iterable[str] = (),
    ) -> Account:
        """Return the table's account. `rows` counts those that are still in it, by their fate."""
        return Account(
            holds=holds,
            source=self.source,
            form=self.form + ("" if self.has_header else ", no header"),
            roles=roles,
            rows=rows | dict(self.fates),
            rejections=self._rejected()[:LISTED_REJECTIONS],
            reasons=self.reasons,
            counts=self.counts,
            notes=[*self.warnings, *self.notes],
            details=list(details),
        )

    def note_rejections(self) -> None:
        """Tell the user of warnings and rejected rows, for a table that has no report."""
        for warning in self.warnings:
            note(f"{self.source}: {warning}")
        if self.rejections:
            note(f"{self.source}: rejected {listing(self._rejected(), 5)}")

    def _rejected(self) -> list[str]:
        return [f"{self.unit} {line}: {reason}" for line, reason in sorted(self.rejections)]

    def _drop_repeated_headers(self) -> None:
        named = [(c, c.values == c.name) for c in self.columns if c.is_text]
        if len(named) == len(self.columns) > 1 and all(same.any() for _, same in named):
            repeats = [look_up(same, column.codes, False) for column, same in named]
            self.drop(np.logical_and.reduce(repeats), "repeated headers")

    def _drop_totals(self) -> None:
        for position, column in enumerate(self.columns[:3]):
            if not column.is_text or len(self.columns) == 1 or not len(self):
                continue
            # Most ids end in a digit, which spares them the pattern.
            says_total = flags(v[-1] > "9" and TOTAL.fullmatch(v) for v in column.values.tolist())
            if not says_total.any():
                continue
            totals = look_up(says_total, column.codes, False)
            for before in self.columns[:position]:
                totals &= before.codes < 0
            # A user may be called Sum. A total has gaps, or is the last row and the only such one.
            gaps = np.logical_or.reduce([other.codes < 0 for other in self.columns[:3]])
            only_last = totals.sum() == 1 and totals[-1]
            self.drop(totals if only_last else totals & gaps, "totals")
            return


def clipped(text: str, most: int = 60) -> str:
    """Return text in quotes for a message, cut short if it is long."""
    return repr(text if len(text) <= most else text[:most] + "...")


def _as_declared(column: Column) -> Column:
    """A type after the header is no part of the name."""
    if not (declared := _DECLARED_TYPE.search(column.name)):
        return column
    name = column.name[: declared.start()]
    return replace(column, name=name, separator=" " if declared[1] else None)


def _without_formulas(column: Column) -> Column:
    """Exports write ="0100" to keep a spreadsheet from taking it for a number."""
    some = column.values[:: len(column.values) // 200 + 1].tolist() if column.is_text else []
    if not any(map(_TEXT_FORMULA.fullmatch, some)):
        return column
    return column.respelled(m[1] if (m := _TEXT_FORMULA.fullmatch(v)) else v for v in column.values)


def _by_table(numbers: Ints, low: int, high: int) -> tuple[Ints, Ints]:
    """Codes and distinct values. A negative number indexes the table from its end."""
    present = np.zeros(high + 1 - low, bool)
    map_blocks(lambda block: present.put(numbers[block], True), blocks_of(len(numbers), 2**17))
    places = np.flatnonzero(present)
    codes = (present.cumsum() - 1).astype(np.min_scalar_type(-len(places) - 1))
    return gathered(codes, numbers), np.where(places > high, places - len(present), places)


def _distinct(names: list[str]) -> list[str]:
    """A blank header becomes its position, and a repeated one gets it added."""
    taken: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = name or str(position)
        while name in taken:
            name = f"{name}_{position}"
        taken[name] = None
    return list(taken)
