"""Baskets: a list of items in a cell, along a line, or in numbered columns."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from nextpick.reading import headers
from nextpick.reading.formats.duckdb_io import connect, fetch_array, fetch_columns, load_texts
from nextpick.reading.formats.structure import as_json
from nextpick.reading.shapes.lists import ListColumn, add_implied, row_numbers, spread, unpivoted
from nextpick.reading.table import Column, Table, clipped
from nextpick.support.arrays import Ints, flags, look_up, texts
from nextpick.support.errors import NextpickError
from nextpick.values.dates import looks_like_date
from nextpick.values.numbers import is_number, is_placeholder

LISTED_SHARE = 0.2  # of the cells must hold a separator

_ITEM = headers.EVENT_ROLES["item"]
_FIELDS = re.compile(r"\w+ ?[:=][^|;,]*([|;,] ?\w+ ?[:=][^|;,]*)+")  # as in sku:A|quantity:2
# As in Coats;A;1;9.50 and in A-0 B-1, where a field is known by its place.
_PLACED_FIELDS = re.compile(r"[^;]*;[^;]+;;;.*|[^;\d]*;[^;]+;\d+;\d+\.\d+.*|\w+-[01]( \w+-[01])*")
_COUNTED = (
    re.compile(r"(?P<count>\d{1,4}) ?[x×] (?P<item>.+)"),
    re.compile(r"(?P<item>.+?) \(?[x×] ?(?P<count>\d{1,4})\)?"),
)


def open_baskets(
    table: Table,
    item: str | None,
    named: Collection[str],
    separators: Mapping[str, str],
    rows_before: int,
) -> bool:
    """Give each item a row if the rows are baskets, and return whether they are."""
    lists = _in_lines(table, item) or _in_columns(table, item) or _in_cells(table, item, separators)
    if lists is None:
        return False
    _refuse_fields_in_cells(table, lists.entries[0], _FIELDS)
    if not table.has_header and len(table.columns) == 1:
        lists = _without_leading_ids(table, lists)
    lists = _with_quantities(table, lists)
    table.put(lists)
    table.implied["item"] = lists.name
    table.notes.append(f"Each {table.unit} has a list of items")
    is_history = headers.means(lists.name, "history")
    if is_history:
        position = Column.of_cells(f"place in {lists.name}", lists.places)
        table.put(lists := replace(lists, entries=[*lists.entries, position]))
        table.implied["position"] = position.name
    if "user" not in table.implied:
        add_implied(table, "visitor" if is_history else "session", row_numbers(table, rows_before))
    spread(table, [lists, *_parallel_lists(table, lists, named)], lists.row_lengths)
    return True


def _in_lines(table: Table, item: str | None) -> ListColumn | None:
    """Lines of different lengths, which a spreadsheet may have padded with blank cells."""
    if table.has_header:
        return None
    first = table.columns[0]
    if len(table.columns) == 1 and first.separator:
        lists = _split(table, first, first.separator)
        if item is None and not _are_of_one_kind(lists):
            raise NextpickError(
                f"{table.source}: the lines have different numbers of cells, but do not seem to be "
                f"baskets. Mend the file or, if each is a basket, pass --column item={first.name}."
            )
        return lists
    if len(table.columns) < 3 or (item is not None and item.isdecimal()):
        return None
    is_padded = 0 < table.columns[-1].filled_share < 0.8 and table.columns[-2].filled_share < 1
    if not is_padded and not all(_holds_words(each) for each in table.columns[1:]):
        return None
    lists, places = _gathered(table, table.columns, "items")
    if (places != lists.places).any() or not _are_of_one_kind(lists):
        return None
    table.columns = [lists]
    return lists


def _in_columns(table: Table, item: str | None) -> ListColumn | None:
    """Under headers such as Item 1, Item 2 and Item 3."""
    stems = {c.name: stem for c in table.columns if (stem := headers.stem_of(c.name))}
    for stem in headers.in_rank_order(set(stems.values()), _ITEM) if table.has_header else ():
        columns = [each for each in table.columns if stems.get(each.name) == stem]
        others = [each for each in table.columns if stems.get(each.name) != stem]
        # A column of its own for the item goes first, unless it only counts them.
        is_named = any(headers.fits(each.name, headers.ITEM_IDS) for each in others)
        if len(columns) > 1 and not is_named and item in (None, stem):
            lists, _ = _gathered(table, columns, stem)
            if not _are_ticks_or_ratings(lists):
                table.columns = [each for each in others if each.name != stem] + [lists]
                return lists
    return None


def _in_cells(table: Table, item: str | None, separators: Mapping[str, str]) -> ListColumn | None:
    tiers = [*_ITEM, *headers.OTHER["basket"], *headers.OTHER["history"]]
    names = headers.in_rank_order(table.names, tiers)
    if not names and (len(table.names) == 2 or not table.has_header):
        # Beside a user and an item, a list is a remark on them.
        ids = [each.name for each in table.columns[1:] if not _is_repeated_id(each)]
        names = ids if len(ids) == len(table.names) - 1 else []
    if item is not None:
        names = [item] if item in table.names else []
    for column in map(table.column, names):
        is_plural = headers.means(column.name, "plural", "basket", "history")
        known = separators.get(column.name) if column.is_text else None
        if separator := _separator(column, is_plural) or known:
            _refuse_fields_in_cells(table, column, _PLACED_FIELDS)
            lists = _split(table, column, separator)
            is_declared = separator in ("[", known, column.separator)
            is_likely = is_plural and separator != " "
            is_pair = not is_plural and set(lists.lengths) == {2}  # as a key in two parts is
            if is_declared or is_likely or (not is_pair and _are_of_one_kind(lists)):
                table.separators = {} if separator == "[" else {column.name: separator}
                return lists
        if headers.fits(column.name, _ITEM) and not is_plural and column.filled_share:
            return None  # a plain column of items, so any list is something else
    return None


def _is_repeated_id(column: Column) -> bool:
    cells = list(map(str, column.sample(50)))
    is_plain = all(re.fullmatch(r"[\w-]+", cell) and not looks_like_date(cell) for cell in cells)
    return is_plain and len(column.values) < 0.5 * len(column.codes)


def _separator(column: Column, is_plural: bool) -> str | None:
    """What may be between the entries of the cells; "[" if they are in brackets."""
    cells = column.sample(300).tolist() if column.is_text else []
    if not cells or column.separator:
        return column.separator
    if np.mean([cell[0] + cell[-1] in ("[]", "{}") for cell in cells]) > 0.9:
        return None if any(re.match(r"[\[\s]*\{.*:", cell) for cell in cells) else "["
    if not is_plural and np.mean([is_number(cell) for cell in cells]) > 0.9:
        return None  # 1,234
    shares = {each: np.mean([each in cell for cell in cells]) for each in "\n|;,、"}
    if all(re.search(r"\d", word) for cell in cells for word in cell.split()):  # codes, not words
        shares[" "] = np.mean([" " in cell for cell in cells])
    return next((each for each, share in shares.items() if share >= LISTED_SHARE), None)


def _split(table: Table, column: Column, separator: str) -> ListColumn:
    cells, parts = column.values, "c0 ->> '$[*]'"
    if separator == "[":
        cells = texts(map(_as_json_array, cells))
    else:
        pattern = rf' *"(?:[^"]|"")*" *|[^{re.escape(separator[0])}]+'
        parts = f"regexp_extract_all(c0, '{pattern}')"
    with connect(table.source) as connection:
        load_texts(connection, cells)
        connection.execute(f"create temp table lists as select {parts} as parts from cells")
        lengths = fetch_array(connection, "select len(parts) from lists")
        connection.execute(
            "create temp table entries as select if(part like '\"%\"', "
            "replace(part[2:-2], '\"\"', '\"'), part) as c0 "
            "from (select trim(unnest(parts)) as part from lists)"
        )
        (entries,) = fetch_columns(connection, [column.name], "entries")
    lists = _without_blanks(column.name, np.asarray(lengths), entries)
    return lists.with_codes(look_up(lists.codes, column.codes, -1))


def _as_json_array(cell: str) -> str:
    """Brackets may also hold bare words, as NumPy and databases print them."""
    inside = cell.strip("[]{}")
    if ("," in inside or " " not in inside.strip()) and (listed := as_json(f"[{inside}]")):
        return listed
    entry = r"""\"[^"]*"|'[^']*'|""" + (r"[^,\s][^,]*" if "," in inside else r"\S+")
    return json.dumps([each.strip("\"'") for each in re.findall(entry, inside)])


def _gathered(table: Table, columns: list[Column], name: str) -> tuple[ListColumn, Ints]:
    """The filled cells of each row as a list, and the column of each."""
    blanked = [c.without(flags(map(is_placeholder, c.values))) if c.is_text else c for c in columns]
    lengths, places, entries = unpivoted(table.source, blanked)
    return ListColumn.numbered(name, lengths, [replace(entries, name=name)]), places


def _without_blanks(name: str, lengths: Ints, entries: Column) -> ListColumn:
    filled = np.flatnonzero(entries.codes >= 0)
    lengths = np.bincount(np.arange(len(lengths)).repeat(lengths)[filled], minlength=len(lengths))
    return ListColumn.numbered(name, lengths, [entries.take(filled)])


def _are_ticks_or_ratings(lists: ListColumn) -> bool:
    """Then the numbered columns are those of a grid. A basket seldom holds an item twice."""
    (entries,) = lists.entries
    rows = np.arange(len(lists.lengths)).repeat(lists.lengths)
    return len(np.unique(rows * len(entries.values) + entries.codes)) < 0.9 * len(rows)


def _holds_words(column: Column) -> bool:
    return column.is_text and not any(map(is_number, column.sample(20)))


def _are_of_one_kind(lists: ListColumn) -> bool:
    """An item may stand anywhere in a basket. A value of a record, or of a name, has its place."""
    (entries,), places = lists.entries, lists.places
    first, last = np.full(len(entries.values), np.inf), np.zeros(len(entries.values))
    np.minimum.at(first, entries.codes, places)
    np.maximum.at(last, entries.codes, places)
    counts = entries.counts()
    return bool(counts[last > first].sum() > 0.6 * counts[counts > 1].sum())


def _without_leading_ids(table: Table, lists: ListColumn) -> ListColumn:
    """A line may start with its user or its date, which are not among the items."""
    (entries,), is_first = lists.entries, lists.places == 0
    leading, rest = entries.codes[is_first], entries.codes[~is_first]
    if len(leading) < 10 or not len(rest):
        return lists
    names = list(map(str, entries.values[leading]))
    is_dated = all(map(looks_like_date, names[:200]))
    numbers = np.array([int(name) if name.isdecimal() and len(name) < 18 else -1 for name in names])
    are_counted = numbers.min() >= 0 and (np.diff(numbers) > 0).all()
    if not (is_dated or are_counted or np.isin(leading, rest).mean() < 0.02):
        return lists
    by_list = np.full(len(lists.lengths), -1)
    by_list[lists.lengths > 0] = leading
    role = "time" if is_dated else "user"
    own = entries.with_codes(look_up(by_list[lists.values], lists.codes, -1))
    add_implied(table, role, replace(own, name="first cell"))
    lengths = (lists.lengths - 1).clip(0)
    return replace(lists, lengths=lengths, entries=[entries.take(np.flatnonzero(~is_first))])


def _with_quantities(table: Table, lists: ListColumn) -> ListColumn:
    """Entries such as "2 x Mug" are an item and a quantity."""
    (entries,) = lists.entries
    for pattern in _COUNTED if entries.is_text else ():
        found = [pattern.fullmatch(each) for each in entries.values]
        if entries.counts()[flags(found)].sum() > 0.2 * len(entries.codes):
            items = (m["item"] if m else v for m, v in zip(found, entries.values, strict=True))
            counts = np.array([int(match["count"]) if match else 1 for match in found])
            table.implied["weight"] = f"quantity in {lists.name}"
            count = Column.of_cells(table.implied["weight"], counts).take(entries.codes)
            return replace(lists, entries=[entries.respelled(items), count])
    return lists


def _parallel_lists(table: Table, lists: ListColumn, named: Collection[str]) -> list[ListColumn]:
    """Other columns with as many entries in every row, such as the quantities or the ratings."""
    found = []
    for column in (each for each in table.columns if not isinstance(each, ListColumn)):
        singular = re.sub("(?<=it)ies$", "y", column.name).removesuffix("s")
        is_wanted = column.name in named or headers.is_usual(singular)
        if is_wanted and (between := _separator(column, True)):
            split = _split(table, column, between)
            if (split.row_lengths == lists.row_lengths).all():
                table.put(split)
                found.append(split)
    return found


def _refuse_fields_in_cells(table: Table, column: Column, packed: re.Pattern[str]) -> None:
    cells = [str(each) for each in column.sample(50)]
    if cells and all(map(packed.fullmatch, cells)):
        raise NextpickError(
            f"{table.source}: each item is packed into one cell with its other fields, as in "
            f"{clipped(cells[0])}. Export the orders with a row for each item."
        )
