"""Objects become columns, such as `properties.product_id`, and a list of them becomes rows."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nextpick.reading import headers, limits
from nextpick.reading.columns.roles import either
from nextpick.reading.formats.duckdb_io import Connection, connect, fetch_columns, load_texts
from nextpick.reading.formats.structure import TEXT, as_json, count_leaves, structure_of
from nextpick.reading.shapes.lists import ListColumn, add_implied, row_numbers, spread
from nextpick.reading.table import Column, Table, pooled
from nextpick.support.arrays import flags, look_up, texts
from nextpick.support.errors import NextpickError, plural

_ITEM = headers.EVENT_ROLES["item"]
_NO_ITEM = len(_ITEM)  # the rank of columns among which none proposes one
_TYPE_NAME = re.compile(
    r"\$(oid|date|number\w+)|[SN]|BOOL|NULL"
    r"|(string|int|integer|long|float|double|bool|boolean|null)(_?[vV]alue)?|timestampValue"
)


class _Cell(NamedTuple):
    name: str
    sql: str
    kind: Any = None  # DuckDB's type; None is text

    def parts(self) -> "list[_Cell]":
        """Return the fields of an object."""
        fields = self.kind.children if self.kind is not None and self.kind.id == "struct" else []
        return [
            _Cell(f"{self.name}.{key}", f"struct_extract({self.sql}, {_literal(key)})", kind)
            for key, kind in fields
        ]

    def is_typed_value(self) -> bool:
        """Whether its keys only name the type of one value, as in {"$oid": ...}."""
        keys = [part.name.removeprefix(f"{self.name}.") for part in self.parts()]
        return bool(keys) and all(map(_TYPE_NAME.fullmatch, keys))

    def value(self) -> str:
        """Return SQL for its text.

        Of an object with a field for each type, it is the filled one.
        """
        parts = ", ".join(part.value() for part in self.parts())
        return f"coalesce({parts})" if parts else f"{self.sql}::varchar"

    def entry(self) -> "_Cell | None":
        """Return any one entry of a list of objects, or None for any other cell."""
        if self.kind is None or self.kind.id != "list" or self.kind.child.id != "struct":
            return None
        return _Cell(self.name, "entry", self.kind.child)


def fetch_nested(
    connection: Connection, names: Sequence[str], named: Collection[str], table: str = "cells"
) -> list[Column]:
    """Return the columns c0, c1, ... with their objects opened, and any that are `named`."""
    kinds = connection.sql(f"from {table}").types
    cells = (_Cell(name, f"c{at}", kinds[at]) for at, name in enumerate(names))
    leaves = [leaf for cell in cells for leaf in _leaves(connection, table, cell, named)]
    limits.check_width("With its objects opened, the table", len(leaves))
    lists = {at: leaf for at, leaf in enumerate(leaves) if _may_hold_items(leaf, leaves, named)}
    selected = ", ".join(
        f"coalesce(len({leaf.sql}), 0) as c{at}" if at in lists else f"{leaf.sql} as c{at}"
        for at, leaf in enumerate(leaves)
    )
    # What is picked out of a list is worth keeping, since each column is scanned a few times.
    kind = "table" if any(leaf.kind is None for leaf in leaves) else "view"
    connection.execute(
        f"create or replace temp {kind} {table}_flat as select {selected} from {table}"
    )
    columns = fetch_columns(connection, [leaf.name for leaf in leaves], f"{table}_flat")
    for at, leaf in lists.items():
        inner = f"{table}_{at}"
        connection.execute(
            f"create or replace temp table {inner} as select unnest({leaf.sql}) as c0 from {table}"
        )
        entries = fetch_nested(connection, [leaf.name], named, inner)
        columns[at] = ListColumn.numbered(leaf.name, columns[at].values[columns[at].codes], entries)
    return columns


def open_json_cells(table: Table, named: Collection[str]) -> None:
    """Open the objects that are text in a cell, as a CSV file or a data frame has them."""
    for column in list(table.columns):
        if column.name not in named and (opened := _opened(table, column, named)):
            at = table.names.index(column.name)
            table.columns[at : at + 1] = opened
    limits.check_width(table.source, len(table.columns))


def spread_lists_of_objects(table: Table, named: Collection[str], rows_before: int) -> None:
    """Give each entry a row, in the list that holds the items and in any list inside that."""
    while lists := _list_of_items(table, named):
        is_filled = lists.codes >= 0
        # A tracker may have a list in an order, and the same fields once in a view.
        twins = {
            entry.name: twin
            for entry in lists.entries
            for twin in table.columns
            if twin.name == _beside(lists, entry) and not (twin.codes[is_filled] >= 0).any()
            if not isinstance(entry, ListColumn) and not isinstance(twin, ListColumn)
        }
        counts = lists.row_lengths
        for twin in (each for each in twins.values() if headers.fits(each.name, _ITEM)):
            counts = np.maximum(counts, twin.codes >= 0)
        is_dated = headers.surest(_names_in(lists), headers.EVENT_ROLES["time"])
        if not is_dated and "session" not in table.implied:
            add_implied(table, "session", row_numbers(table, rows_before))
        table.notes.append(f"Each entry of {lists.name} is a row")
        spread(table, [lists], counts)
        for name, twin in twins.items():
            entry, own = pooled([table.column(name), table.column(twin.name)])
            table.put(entry.with_codes(np.maximum(entry.codes, own.codes)))
            del table.columns[table.names.index(twin.name)]
    for column in table.columns:
        if isinstance(column, ListColumn):  # the report names it among the unused columns
            table.put(Column.blank(column.name, len(table)))


def _opened(table: Table, column: Column, named: Collection[str]) -> list[Column]:
    some = column.values[:200].tolist() if column.is_text else []
    if not any(cell.lstrip("[ \n").startswith("{") and as_json(cell) for cell in some):
        return []
    with connect(table.source) as connection:
        load_texts(connection, column.values)
        (valid,) = connection.execute("select json_valid(c0) from cells").fetchnumpy().values()
        odd, cells = ~np.asarray(valid), column.values.copy()
        if odd.any():
            cells[odd] = texts(as_json(cell) or "null" for cell in cells[odd])
            load_texts(connection, cells)
        structure = structure_of(connection, "select c0 from cells")
        if structure == TEXT:
            return []
        rows = len(table) * count_leaves(structure)
        limits.check_swelling(table.source, rows, len(table), f"{column.name} has too many keys.")
        connection.execute(
            "create temp table typed as select json_transform(c0, ?) as c0 from cells",
            [json.dumps(structure)],
        )
        parts = fetch_nested(connection, [column.name], named, "typed")
    is_unopened = [(type(each), each.name) for each in parts] == [(Column, column.name)]
    if isinstance(structure, list) and is_unopened:
        return []  # a list that holds no items stays as it was
    if lost := int(column.counts()[odd & flags(cell == "null" for cell in cells)].sum()):
        table.warnings.append(f"Left blank, as no JSON: {plural(lost, 'cell')} of {column.name}")
    return [part.with_codes(look_up(part.codes, column.codes, -1)) for part in parts]


def _leaves(
    connection: Connection, table: str, cell: _Cell, named: Collection[str]
) -> Iterator[_Cell]:
    if cell.kind.id == "map" and cell.name not in named:
        entries = f"map_entries({cell.sql})"
        cell = _Cell(cell.name, entries, connection.sql(f"select {entries} from {table}").types[0])
    if cell.is_typed_value():
        yield _Cell(cell.name, cell.value())
        return
    entry = cell.entry()
    fields = {each.name.rpartition(".")[2]: each for each in entry.parts()} if entry else {}
    has_pairs = set(fields) in ({"key", "value"}, {"name", "value"})
    if cell.name in named or not (cell.parts() or has_pairs):
        yield cell
    elif not fields:
        for part in cell.parts():
            yield from _leaves(connection, table, part, named)
    else:  # a list of keys and values is an object by another spelling
        value = fields.pop("value")
        (key,) = (f"{each.sql}::varchar" for each in fields.values())
        keys = connection.execute(
            f"select distinct {key} as key from (select unnest({cell.sql}) as entry from {table}) "
            "where key is not null order by key"
        ).fetchall()
        wanted = {n.removeprefix(f"{cell.name}.") for n in named if n.startswith(cell.name)}
        wanted |= {each for (each,) in keys if headers.is_usual(each)}
        for each in sorted(wanted):
            pairs = f"list_filter({cell.sql}, lambda entry: {key} = {_literal(each)})"
            sql = f"list_transform({pairs}, lambda entry: {value.value()})[1]"
            yield _Cell(f"{cell.name}.{each}", sql)
        if len(wanted) < len(keys) or not wanted:
            yield _Cell(cell.name, "null::varchar")  # for the report to name as unused


def _may_hold_items(cell: _Cell, leaves: Sequence[_Cell], named: Collection[str]) -> bool:
    """Any other list stays JSON text."""
    if cell.entry() is None or cell.name in named:
        return False
    inside = _names_below(cell)
    if not set(inside).isdisjoint(named) or _item_rank(inside) < _NO_ITEM:
        return True
    # The only list may hold them under a name that is not known.
    others = [name for leaf in leaves if leaf is not cell for name in _names_below(leaf)]
    return sum(leaf.entry() is not None for leaf in leaves) == 1 and _item_rank(others) == _NO_ITEM


def _list_of_items(table: Table, named: Collection[str]) -> ListColumn | None:
    lists = [each for each in table.columns if isinstance(each, ListColumn) and each.filled_share]
    if wanted := [each for each in lists if not set(_names_in(each)).isdisjoint(named)]:
        return wanted[0]
    ranks = {each.name: min(map(_rank_and_depth, _names_in(each))) for each in lists}
    best = [each for each in lists if ranks[each.name] == min(ranks.values())]
    if not best or any(_has_own_item(column, best[0], named) for column in table.columns):
        return None
    if len(best) > 1:
        choices = either("item", (min(_names_in(each), key=_rank_and_depth) for each in best))
        raise NextpickError(f"{table.source}: several lists could hold the items. Pass {choices}.")
    return best[0]


def _has_own_item(column: Column, lists: ListColumn, named: Collection[str]) -> bool:
    """Whether the rows have an item beside the list, as a view has beside its suggestions."""
    if isinstance(column, ListColumn) or not headers.fits(column.name, _ITEM):
        return False
    is_surer = column.name in named or _item_rank([column.name]) <= _item_rank(_names_in(lists))
    return is_surer and len(column.values) > 1 and bool((column.codes[lists.codes >= 0] >= 0).any())


def _names_below(cell: _Cell) -> list[str]:
    parts = (cell.entry() or cell).parts()
    return [name for part in parts for name in _names_below(part)] or [cell.name]


def _names_in(column: Column) -> list[str]:
    if not isinstance(column, ListColumn):
        return [column.name]
    return [name for entry in column.entries for name in _names_in(entry)]


def _beside(lists: ListColumn, entry: Column) -> str:
    """The name that an entry's field would have outside the list."""
    parent, dot, _ = lists.name.rpartition(".")
    return parent + dot + entry.name.removeprefix(f"{lists.name}.")


def _item_rank(names: Sequence[str]) -> int:
    return min((_rank_and_depth(name)[0] for name in names), default=_NO_ITEM)


def _rank_and_depth(name: str) -> tuple[int, int]:
    tier = headers.tier_of(name, _ITEM)
    return _NO_ITEM if tier is None else tier, name.count(".")


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
