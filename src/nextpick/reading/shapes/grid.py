"""A grid has a row for each user and a column for each item, or the other way round."""

from dataclasses import replace

import numpy as np

from nextpick.data.entities import id_text
from nextpick.reading import headers
from nextpick.reading.shapes.lists import ListColumn, add_implied, row_numbers, spread, unpivoted
from nextpick.reading.table import TOTAL, Column, Table
from nextpick.support.arrays import Floats, flags, texts
from nextpick.support.errors import NextpickError
from nextpick.values.numbers import is_placeholder, parse_number
from nextpick.values.verdicts import TICK, is_grid_cell, verdict_in

FEWEST_ITEMS = 3
FEWEST_WITHOUT_HEADER = 6  # fewer numbers in a row may be a user, an item, a rating and so on
STRAY_SHARE = 0.02  # of the rows
MOST_VALUES = 5000  # distinct, in one column


def open_grid(table: Table, rows_before: int) -> None:
    """Give each filled cell a row if the table is a grid."""
    if len(table) < 2 or not (cells := _cell_columns(table)):
        return
    if not table.has_header:
        _refuse_without_header(table, cells)
        return
    others = [each for each in table.columns if each.name not in {c.name for c in cells}]
    user, session, item = (
        next((each for each in others if headers.proposes(each.name, role)), None)
        for role in ("user", "session", "item")
    )
    undated = (each for each in others if not headers.proposes(each.name, "time"))
    owner = user or session or item or next(undated, None)
    if ((user or session) and item) or (owner and len(owner.values) < 0.9 * len(table)):
        return
    rows_are_items = item is not None
    if not (lists := _as_lists(table, cells, "user" if rows_are_items else "item")):
        return
    table.columns = others
    if owner is None:
        add_implied(table, "user", row_numbers(table, rows_before))
    else:
        table.implied["item" if rows_are_items else "user"] = owner.name
    table.implied |= {each.name: each.name for each in lists.entries}
    across = lists.entries[0]
    name = table.add(lists)
    table.notes.append(f"A grid with a column for each of {len(cells):,} {across.name}s")
    spread(table, [replace(lists, name=name)], lists.row_lengths)


def _cell_columns(table: Table) -> list[Column]:
    """Those that hold ratings, counts or ticks on one scale, if most of the columns do."""
    if len(table.columns) < (FEWEST_ITEMS if table.has_header else FEWEST_ITEMS + 1):
        return []
    first, *rest = table.columns
    # The first column is one of the cells only where it cannot be the ids.
    is_unnamed = not headers.is_usual(first.name) and len(first.values) <= min(11, len(table) / 2)
    columns = [first, *rest] if is_unnamed else rest
    if sum(headers.is_usual(each.name) for each in columns) > 0.2 * len(columns):
        return []
    columns = [each for each in columns if _holds_cells(each) and not TOTAL.fullmatch(each.name)]
    tops = np.array([np.fmax.reduce(np.abs(_numbers(each)), initial=0) for each in columns])
    if len(columns) and (usual := np.quantile(tops, 0.75)) <= 10:  # so that an age is no item
        columns = [each for each, top in zip(columns, tops, strict=True) if top <= 10 + usual]
    return columns if len(columns) >= max(FEWEST_ITEMS, 0.7 * len(rest)) else []


def _holds_cells(column: Column) -> bool:
    if len(column.values) > MOST_VALUES or headers.looks_like_id(column.name):
        return False
    if not column.is_text:
        return column.values.dtype.kind != "M"
    # A stray word is a row to reject later, and no reason to lose the item.
    odd = ~flags(map(is_grid_cell, column.values.tolist()))
    return bool(column.counts()[odd].sum() <= max(1, STRAY_SHARE * len(column.codes)))


def _numbers(column: Column) -> Floats:
    """Roughly: the ratings are read later, by the user's options."""

    def number(text: str) -> float:
        if verdict := verdict_in(text):
            return verdict.rating
        return 1 if text.lower() == TICK else parse_number(text.replace(",", "."))

    return np.array([number(id_text(each)) for each in column.values], float)


def _as_lists(table: Table, cells: list[Column], across: str) -> ListColumn | None:
    """None where the cells are not of one kind, as the measurements of a user are not."""
    lengths, places, value = unpivoted(table.source, cells)
    numbers, counts = _numbers(value), value.counts()
    absent = flags(map(is_placeholder, value.values))
    if counts[~absent].sum() > 0.99 * len(table) * len(cells):
        absent |= numbers == 0  # where nothing is blank, 0 says that there is no event
    usual = max(len(table) * len(cells) - counts[~absent].sum(), counts.max(initial=0))
    is_sparse = usual >= 0.2 * len(table) * len(cells)
    is_wordy = counts[~absent & np.isnan(numbers)].sum() > 0.1 * counts.sum()
    if absent.all() or is_wordy or (not is_sparse and (np.abs(numbers[~absent]) > 10).any()):
        return None
    kept = ~absent[value.codes]
    lengths = np.bincount(np.arange(len(table)).repeat(lengths)[kept], minlength=len(table))
    names = [each.name for each in cells]
    objects = {name.rpartition(".")[0] for name in names}  # whose keys they may be
    ids = texts(name.rpartition(".")[2] if len(objects) == 1 else name for name in names)
    entries = [Column(across, places[kept], ids)]
    if (numbers[~absent] != 1).any():
        entries.append(replace(value.take(np.flatnonzero(kept)), name="value"))
    return ListColumn.numbered("grid", lengths, entries)


def _refuse_without_header(table: Table, cells: list[Column]) -> None:
    """The columns of a grid share their values. Those of a log, and padded baskets, do not."""
    if len(cells) < FEWEST_WITHOUT_HEADER:
        return
    lengths, places, value = unpivoted(table.source, cells)
    commonest = value.codes == value.counts().argmax() if len(value.values) else places < 0
    has_filler = commonest.mean() > 0.2 and len(set(places[commonest])) > 0.8 * len(cells)
    has_gaps = (places >= lengths.repeat(lengths)).mean() > 0.2
    if has_filler or has_gaps:
        raise NextpickError(
            f"{table.source} looks like a grid of users by items, with {len(cells):,} columns of "
            "like numbers and no header. Add a header that names the items, put the users' ids in "
            "the first column, and delete any column of counts."
        )
