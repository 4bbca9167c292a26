"""Leaving a table of events with one event a row."""

from collections.abc import Collection, Mapping

from nextpick.reading.shapes import nested
from nextpick.reading.shapes.baskets import open_baskets
from nextpick.reading.shapes.grid import open_grid
from nextpick.reading.table import Table
from nextpick.support.errors import NextpickError


def with_one_event_a_row(
    table: Table,
    named: Collection[str],
    item: str | None,
    separators: Mapping[str, str],
    rows_before: int,
) -> Table:
    """Open the table's objects, baskets or grid, and return it.

    `named` are the columns that must come out, and `item` the one for the items. `separators` are
    those of an earlier reading. `rows_before` counts the rows of earlier partitions.
    """
    nested.open_json_cells(table, named)
    nested.spread_lists_of_objects(table, named, rows_before)
    if table.has_column(item):
        item = table.column(item or "").name
    if not open_baskets(table, item, named, separators, rows_before) and not table.has_column(item):
        open_grid(table, rows_before)
    if not len(table):
        raise NextpickError(f"{table.source} has no row with an item.")
    return table
