"""Roles in a table without headers: the user, the item, and then what the values look like."""

import re

import numpy as np

from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.joins import best_joining
from nextpick.reading.columns.roles import Roles, free_names, only, option, unclaimed_names
from nextpick.reading.table import Column, Table
from nextpick.support.errors import NextpickError

COUNTS_START_BELOW = 1000  # ids need not
_RECENT_UNIX_TIME = re.compile(r"1\d{9}(\d{3})*(\.\d*)?")


def find_by_place(table: Table, roles: Roles, catalogue: Table | None) -> None:
    """Fill in the roles that are still open, by the columns' places and values, or ask."""
    is_open = "user" not in roles and "item" not in roles
    ids = _id_columns(table, roles)
    joining = best_joining(table, ids[:2], catalogue, "item") if is_open and catalogue else []
    if catalogue and len(joining) == 1:
        roles["item"], table.reasons["item"] = joining, f"it matches {catalogue.source}"
        is_open = False
    for role in ("user", "item") if len(table.columns) > 1 else ("item",):
        free = free_names(table, roles)
        if role not in roles and (first := [name for name in ids if name in free][:1]):
            roles[role], table.reasons[role] = first, "by its place, as there is no header"
    if not roles.get("item"):
        return
    if is_open and roles.get("user"):
        _refuse_other_readings(table, roles)
    found: Roles = {}
    for name in unclaimed_names(table, roles):
        if seeming := _role_by_look(table, table.column(name), roles):
            found.setdefault(seeming, []).append(name)
    has_amounts = "rating" in roles or "weight" in roles
    for role, names in found.items():
        if role not in roles and not (has_amounts and role in ("rating", "weight")):
            roles[role], table.reasons[role] = only(table, role, names), "by the look of its values"


def _id_columns(table: Table, roles: Roles) -> list[str]:
    """All but times, event types, fractions and row numbers, if that leaves enough."""
    free = list(map(table.column, unclaimed_names(table, roles)))
    timed = [each for each in free if evidence.holds_times(each)]
    ids = [
        each
        for each in free
        if not (_holds_events(each, 0.5) or _holds_several_actions(each, free))
        if not evidence.holds_fractions(each)
        if not (timed and _is_surely_time(table, each, timed[-1]))
    ]
    needed = sum(role not in roles for role in ("user", "item"))
    # Users may well be numbered with a row each, so the rest must be words, and no ratings.
    if 0 < needed < len(ids) and _numbers_the_lines(table, ids[0]) and ids[needed].is_text:
        is_own = not evidence.agreement(ids[1], ids[needed]) > 0.9 or needed == 1
        ids = ids[1:] if is_own and not evidence.holds_ratings(ids[needed]) else ids
    return [each.name for each in (ids if len(ids) >= needed or table.implied else free)]


def _role_by_look(table: Table, column: Column, roles: Roles) -> str | None:
    if evidence.holds_times(column):
        return "time"
    is_fixed = evidence.describes(column, table.column(roles["item"][0]))
    if _holds_events(column, 0 if evidence.holds_few_words(column) else 0.2) and not is_fixed:
        return "event"
    may_be_amounts = evidence.varies(column) and evidence.holds_ratings(column)
    if not may_be_amounts or _numbers_the_lines(table, column):
        return None
    is_rated = evidence.is_like_ratings(table, column)
    numbers = evidence.known_numbers(table, column)
    may_be_stars = is_rated and not (numbers % 0.5).any() and numbers.max(initial=0) in (5, 10)
    if is_fixed and not may_be_stars:
        return None  # a category or a price
    if is_rated:
        return "rating"
    are_amounts = evidence.most_cells(column, lambda cell: not cell.startswith("-"))
    return "weight" if are_amounts and numbers.min(initial=np.inf) < COUNTS_START_BELOW else None


def _numbers_the_lines(table: Table, column: Column) -> bool:
    """A line with a list of items has become several rows."""
    if table.implied:
        column = column.take(np.flatnonzero(np.diff(table.line_numbers(), prepend=0)))
    return evidence.numbers_the_rows(column)


def _is_surely_time(table: Table, column: Column, last_timed: Column) -> bool:
    """A long number may be an id. It is not if it seldom repeats, and no later column is a time."""
    is_recent = evidence.most_cells(column, _RECENT_UNIX_TIME.fullmatch)
    is_stamp = is_recent and column is last_timed and len(column.values) > 0.9 * len(table)
    return is_stamp or evidence.holds_dates(column)


def _holds_events(column: Column, known_share: float) -> bool:
    return len(column.values) <= 20 and evidence.known_event_share(column) > known_share


def _holds_several_actions(column: Column, columns: list[Column]) -> bool:
    """Two known names among a few tell events from items, if another column could be those."""
    is_like_events = evidence.has_several_events(column) and evidence.holds_few_words(column)
    return is_like_events and bool(_finer_ids(column, columns))


def _finer_ids(column: Column, columns: list[Column]) -> list[str]:
    """The later ones with more values, that are no times, no ratings and no small counts."""
    later = columns[[each.name for each in columns].index(column.name) + 1 :]
    return [
        each.name
        for each in later
        if len(each.values) > len(column.values) and evidence.repeats(each)
        if not (evidence.holds_times(each) or evidence.holds_fractions(each))
        if not all(len(cell) < 2 or cell == "10" for cell in evidence.sampled_cells(each))
    ]


def _refuse_other_readings(table: Table, roles: Roles) -> None:
    user, item = (table.column(roles[role][0]) for role in ("user", "item"))
    as_placed = f"{option('user', user.name)} {option('item', item.name)}"
    in_order = _looks_like("user", user) + _looks_like("item", item)
    if _looks_like("item", user) + _looks_like("user", item) > in_order:
        swapped = f"{option('item', user.name)} {option('user', item.name)}"
        raise NextpickError(
            f"{table.source} has no header, and its ids look as if the item came first "
            f"({user.cell(0)!r}, then {item.cell(0)!r}). If so, pass {swapped}. If not, pass "
            f"{as_placed}."
        )
    if _may_name_events(user) and len(ids := _finer_ids(user, table.columns)) > 1:
        raise NextpickError(
            f"{table.source} has no header, and its first ids may be the names of events. If so, "
            f"pass {option('event', user.name)} {option('user', ids[0])} {option('item', ids[1])}. "
            f"If not, pass {as_placed}."
        )
    free = list(map(table.column, free_names(table, roles)))
    # The first id may only number the lines, and the second be the user of a later list.
    later = free if evidence.never_repeats(user) else []
    if lists := next(filter(evidence.holds_lists_of_codes, [item, *later]), None):
        owner = user if lists is item else item
        raise NextpickError(
            f"{table.source} has no header, and column {lists.name} may hold lists of items. If "
            f"so, pass {option('user', owner.name)} {option('item', lists.name)}. If not, name "
            "the user and the item in the same way."
        )
    # An artist before a track, or a category before a product, is not the only reading.
    finer = evidence.finer_than(item, free, user)
    if _may_name_events(item):
        finer += _finer_ids(item, table.columns)
    only(table, "item", [*dict.fromkeys([*finer, item.name])])


def _may_name_events(column: Column) -> bool:
    """So few words may be the names of events, in a language that is not known."""
    return evidence.holds_few_words(column) and len(column.values) < evidence.ENOUGH_ROWS


def _looks_like(role: str, column: Column) -> int:
    return int(evidence.most_cells(column, re.compile(headers.LOOKS[role]).fullmatch))
