"""A role that takes two columns: a date and its time of day, or a song's name and its artist."""

import numpy as np

from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.roles import GIVEN, Roles, free_names
from nextpick.reading.columns.values import (
    as_ids,
    as_times,
    reject_values,
    times_by_row,
    unreadable,
)
from nextpick.reading.table import Column, Table
from nextpick.support.arrays import Ints, look_up, texts
from nextpick.values.dates import DAY, parse_clock


def find_second_parts(table: Table, roles: Roles, has_catalogue: bool) -> None:
    """Add a second column to the time and to the item, where the first does not tell all."""
    free = list(map(table.column, free_names(table, roles)))
    if roles.get("time") and table.reasons.get("time") not in GIVEN:
        clocks = [each.name for each in free if _is_time_of_day(each)]
        if clocks and _holds_days(table, table.column(roles["time"][0])):
            roles["time"] = [*roles["time"], clocks[0]]
            table.reasons["time"] += f", with the time of day from {clocks[0]}"
    item = table.column(roles["item"][0])
    if not has_catalogue and table.reasons.get("item", "").startswith("by its header"):
        makers = [each.name for each in free if _parts_namesakes(each, item)]
        if makers:
            roles["item"] = [item.name, makers[0]]
            table.reasons["item"] += f", with {makers[0]}, since some share a name"


def join_parts(table: Table, roles: Roles) -> None:
    """Put the whole time and the whole item into the first of their columns."""
    if len(names := roles.get("time", [])) == 2:
        day = table.column(names[0])
        reject_values(table, day, unreadable(day, as_times(table, day)), "is not a date")
        table.put(_moments(table, *map(table.column, names)))
    if len(names := roles.get("item", [])) == 2:
        table.put(_full_names(table, *map(table.column, names)))


def _moments(table: Table, day: Column, clock: Column) -> Column:
    seconds = np.nan_to_num([parse_clock(str(each)) for each in clock.values])
    times = times_by_row(table, day) + look_up(seconds, clock.codes, 0)
    return Column.of_cells(day.name, times.astype("datetime64[s]"))


def _full_names(table: Table, item: Column, maker: Column) -> Column:
    pairs = Column.of_cells(item.name, _pair_numbers(item, maker))
    names, makers = (np.append("", as_ids(table, each)) for each in (item, maker))
    parts = zip(names[pairs.values // len(makers)], makers[pairs.values % len(makers)], strict=True)
    ids = texts(f"{name} ({by})" if name and by else name for name, by in parts)
    return Column.of(item.name, pairs.codes, ids)


def _pair_numbers(one: Column, other: Column) -> Ints:
    return (one.codes.astype(np.int64) + 1) * (len(other.values) + 1) + other.codes + 1


def _is_time_of_day(column: Column) -> bool:
    """A duration is written alike, so its header must not say that it is one."""
    if not column.is_text or headers.means(column.name, "duration"):
        return False
    return evidence.most_cells(column, lambda cell: parse_clock(cell) >= 0)


def _holds_days(table: Table, column: Column) -> bool:
    return not np.nanmax(as_times(table, column) % DAY, initial=0)


def _parts_namesakes(maker: Column, item: Column) -> bool:
    """Most names have one maker, and some have two."""
    are_named = headers.means(maker.name, "maker") and headers.means(item.name, "work")
    if not are_named or evidence.agreement(item, maker) < 0.5:
        return False
    both = (item.codes >= 0) & (maker.codes >= 0)
    return len(np.unique(_pair_numbers(item, maker)[both])) > len(np.unique(item.codes[both]))
