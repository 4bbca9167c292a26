"""Reading a table of events, and leaving it with one event a row."""

from collections.abc import Collection
from functools import partial

from nextpick.reading.formats.hints import Hints
from nextpick.reading.formats.sources import Source, read_source
from nextpick.reading.shapes import nested
from nextpick.reading.shapes.baskets import open_baskets
from nextpick.reading.shapes.grid import open_grid
from nextpick.reading.table import Spelling, Table
from nextpick.support.errors import NextpickError


def read_event_table(
    source: Source, spelling: Spelling, named: Collection[str] = (), item: str | None = None
) -> Table:
    """`named` are the columns that the user has named, and `item` the one for the items."""
    table = read_source(source, hints_for_events(named, spelling)).tidied(spelling)
    return with_one_event_a_row(table, named, item)


def hints_for_events(named: Collection[str], spelling: Spelling) -> Hints:
    return Hints(named, spelling.encoding, True, partial(nested.fetch_nested, named=named))


def with_one_event_a_row(
    table: Table, named: Collection[str], item: str | None, rows_before: int = 0
) -> Table:
    """`rows_before` counts the rows of earlier partitions, so that row numbers differ."""
    nested.open_json_cells(table, named)
    nested.spread_lists_of_objects(table, named, rows_before)
    if table.has_column(item):
        item = table.column(item or "").name
    if not open_baskets(table, item, named, rows_before) and not table.has_column(item):
        open_grid(table, rows_before)
    if not len(table):
        raise NextpickError(f"{table.source} has no row with an item.")
    return table
