"""Rows that only inflate an export: copies of all the others, and floods of one-event users."""

import numpy as np

from nextpick.data.meaning.actions import Action
from nextpick.data.meaning.event_types import action_in_header
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.reading.columns.event_values import EventValues
from nextpick.reading.columns.roles import Chosen, chosen_names
from nextpick.support.arrays import Array, Bools, Ints, flags, look_up

COPIED, FLOODED = "copies of other rows", "in a flood of one-event users"

COPIED_SHARE = 0.9  # of the distinct rows
FEWEST_DISTINCT = 50  # rows; fewer may all repeat by chance
PROBED_ROWS = 2_000
FEWEST_IN_FLOOD, FLOOD_FACTOR = 200, 10
FEWEST_REGULARS, REGULAR_SHARE = 20, 0.1  # users with several events, for them to be evidence


def drop_copies(rows: EventValues) -> None:
    """Where nearly every distinct row occurs a multiple of k times, keep one k-th of each."""
    table = rows.table
    # A copy may have a row number or a date of loading of its own.
    names = table.names if "label" in rows.roles else chosen_names(rows.roles)
    columns = list(map(table.column, names))
    widest = max(columns, key=lambda column: len(column.values))
    if len(widest.values) > len(table) / (1 + COPIED_SHARE):
        return
    # The rows of a few values hold all their own copies, so they spare most tables the rest.
    probed = np.flatnonzero(widest.codes <= len(widest.values) * PROBED_ROWS // max(len(table), 1))
    if _copies(_keys([column.codes[probed] for column in columns]), 1) == 1:
        return
    keys = _keys([column.codes for column in columns])
    if (copies := _copies(keys, FEWEST_DISTINCT)) > 1:
        table.drop(_occurrences(keys) % copies > 0, COPIED)


def drop_floods(rows: EventValues, rules: Interpretation, chosen: Chosen | None) -> None:
    """Cut an item's flood of one-event users down to what its other users predict."""
    is_off = "automatic" in (chosen or {}) and "automatic" not in rows.roles
    if is_off or "user" not in rows.roles or "label" in rows.roles:
        return
    users, items = rows.column("user"), rows.column("item")
    lengths = users.counts()
    if np.count_nonzero(lengths == 1) < FEWEST_IN_FLOOD:
        return
    alone = np.flatnonzero(look_up(lengths == 1, users.codes, False))
    if np.bincount(items.codes[alone]).max() < FEWEST_IN_FLOOD:
        return
    alone = alone[~_are_purchases(rows, rules)[alone]]
    singles = np.bincount(items.codes[alone], minlength=len(items.values))
    others = items.counts() - singles
    # The median over the other rows, which no flood can move.
    ratios = (singles + 1) / (others + 1)
    order = np.argsort(ratios)
    usual = ratios[order[others[order].cumsum().searchsorted(others.sum() / 2)]]
    predicted = np.ceil(usual * (others + 1))
    is_flood = singles >= np.maximum(FEWEST_IN_FLOOD, FLOOD_FACTOR * predicted)
    left = len(lengths) - singles[is_flood].sum()
    if is_flood.any() and (lengths > 1).sum() >= max(FEWEST_REGULARS, REGULAR_SHARE * left):
        item, surplus = items.codes[alone], np.zeros(len(rows.table), bool)
        surplus[alone] = is_flood[item] & (_occurrences(item) >= predicted[item])
        rows.table.drop(surplus, FLOODED)


def _are_purchases(rows: EventValues, rules: Interpretation) -> Bools:
    names, codes = rows.event_types(rules)
    usual = rules.usual_action, *map(action_in_header, rows.roles.get("session", []))
    bought = flags(rules.event_type(name).action == Action.PURCHASE for name in names)
    return look_up(bought, codes, Action.PURCHASE in usual)


def _keys(columns: list[Ints]) -> Array:
    """A hash of each row's codes."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for codes in columns:
        keys = (keys + codes.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def _copies(keys: Array, fewest: int) -> int:
    """The largest k of which nearly all the keys' counts are multiples, given so many keys."""
    counts = np.unique(keys, return_counts=True)[1]
    commonest = int(np.bincount(counts).argmax()) if len(counts) >= fewest else 1
    divisors = (k for k in range(commonest, 1, -1) if commonest % k == 0)
    return next((k for k in divisors if np.mean(counts % k == 0) >= COPIED_SHARE), 1)


def _occurrences(keys: Array) -> Ints:
    """For each key, how many equal ones come before it."""
    order, before = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    before[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return before
