"""Which column of the events holds what: from the user's word, the headers, and the values."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from nextpick.data.dates import looks_like_date
from nextpick.data.numbers import AmbiguousValues, is_number, is_placeholder
from nextpick.errors import NextpickError, listing, unknown
from nextpick.reading import headers
from nextpick.reading.columns.values import as_ids, as_numbers, kind_of
from nextpick.reading.table import Column, Table

Chosen: TypeAlias = Mapping[str, str | int | Sequence[str | int] | None]
Roles: TypeAlias = dict[str, list[str]]

REPEATING = ("context", "text", "tags")
_HUGE_NUMBER = re.compile(r"\d{9,}(\.\d*)?|\d\.\d+e\+\d+")


def chosen_names(chosen: Chosen | None) -> list[str]:
    return [str(name) for names in (chosen or {}).values() for name in _as_list(names)]


def chosen_roles(table: Table, chosen: Chosen | None, possible: Iterable[str]) -> Roles:
    """The user's choices by header. A role set to "none" has no columns."""
    roles: Roles = {}
    possible = list(possible)
    for role, names in (chosen or {}).items():
        if role not in possible:
            raise unknown("role", role, possible)
        roles[role] = [table.column(n).name for n in _as_list(names) if str(n).lower() != "none"]
        if len(roles[role]) > 1 and role not in REPEATING:
            raise NextpickError(f"Only one column can be the {role}, not {listing(roles[role])}.")
    return roles


def free_names(table: Table, roles: Roles) -> list[str]:
    return [name for name in table.names if not any(name in taken for taken in roles.values())]


def only(table: Table, role: str, candidates: Sequence[str], option: str = "--column") -> list[str]:
    """The one candidate, or a refusal that prints the options that would settle it."""
    if len(candidates) > 1:
        choices = " or ".join(f"{option} {shlex.quote(f'{role}={n}')}" for n in candidates[:6])
        raise NextpickError(f"{table.source}: several columns could be the {role}. Pass {choices}.")
    return list(candidates)


def event_roles(table: Table, chosen: Chosen | None, catalogue: Table | None) -> Roles:
    roles = chosen_roles(table, chosen, [*headers.EVENT_ROLES, "context"])
    if roles.get("user") and roles["user"] == roles.get("item"):
        raise NextpickError(f"The column {roles['user'][0]} cannot be both the user and the item.")
    if table.has_header:
        _from_headers(table, roles, catalogue)
    else:
        _from_positions(table, roles, catalogue)
    if not roles.get("item"):
        raise NextpickError(
            f"{table.source}: cannot tell which column holds the item. The columns are "
            f"{listing(table.names, 30)}. Pass --column item=NAME, and --column user=NAME if "
            "need be."
        )
    order = [*headers.EVENT_ROLES, "context"]
    return {role: roles[role] for role in order if roles.get(role)}


def refuse_a_catalogue(table: Table, roles: Roles) -> None:
    """Events with no users, and with hardly any item twice, say nothing."""
    item = table.column(roles["item"][0])
    if "user" in roles or "label" in roles or len(item.values) < max(20, 0.98 * len(table)):
        return
    described = (headers.ITEM_ROLES[role] for role in ("title", "text", "tags"))
    if any(headers.ranked(free_names(table, roles), tiers) for tiers in described):
        option = shlex.quote(f"item={item.name}")
        raise NextpickError(
            f"{table.source} has a row for each item and no users, so it looks like a catalogue. "
            f"Pass it after --items or, if it holds events, add --column {option}."
        )


def joined_share(events: Table, column: Column, other: Table, key: Column) -> float:
    """The share of the column's rows whose value is among those of `key`."""
    try:
        known = set(as_ids(other, key)) - {""}
        matched = np.fromiter((each in known for each in as_ids(events, column)), bool)
    except NextpickError:  # rounded numbers join nothing
        return 0.0
    counts = column.counts()
    return float(counts[matched].sum() / max(counts.sum(), 1))


def key_columns(table: Table) -> list[Column]:
    """The columns of a catalogue that could identify its rows."""
    named = [
        name
        for tier in ("id", "title")
        for names in headers.ranked(table.names, headers.ITEM_ROLES[tier])
        for name in names
    ]
    named += [name for name in table.names if headers.looks_like_id(name)]
    first = [name for name in table.names[:1] if not is_row_number(table, name)]
    return [table.column(name) for name in dict.fromkeys(named + first)]


def is_row_number(table: Table, name: str) -> bool:
    """Whether it is the unnamed index that pandas and R write."""
    return table.has_header and bool(re.fullmatch(r"1|Unnamed: 0|index|__index_level_0__", name))


def _from_headers(table: Table, roles: Roles, catalogue: Table | None) -> None:
    for role, tiers in headers.EVENT_ROLES.items():
        if role in roles or (role in ("time", "age") and (roles.get("time") or roles.get("age"))):
            continue
        if role == "label" and roles.get("rating"):
            continue
        if role in ("rating", "weight", "event") and roles.get("label"):
            continue  # beside a label, they are context
        for candidates in headers.ranked(free_names(table, roles), tiers):
            if len(candidates) > 1 or role in ("time", "event", "label"):
                candidates = [name for name in candidates if _fits(table, name, role, candidates)]
            if role == "item" and len(candidates) > 1 and catalogue:
                candidates = _best_joining(table, candidates, catalogue) or candidates
            if candidates:
                roles[role] = only(table, role, candidates)
                break
    rest = [name for name in free_names(table, roles) if not is_row_number(table, name)]
    ids = [name for name in rest if headers.looks_like_id(name)]
    if "item" not in roles:
        joining = _best_joining(table, ids or rest, catalogue) if catalogue else []
        pair = rest if len(rest) == 1 and roles.get("user") else []
        roles["item"] = only(table, "item", joining or ids or pair)
    rest = [name for name in rest if name not in roles["item"]]
    if "user" not in roles and len(rest) == 1 and rest[0] in ids:
        roles["user"] = [rest.pop()]
    if roles["item"] and not {"rating", "weight", "label", "context"} & set(roles):
        _refuse_possible_ratings(table, rest)


def _refuse_possible_ratings(table: Table, unclaimed: list[str]) -> None:
    """Passing over a column of ratings would turn every dislike into a like."""
    numbers = [name for name in unclaimed if kind_of(table.column(name)) == "number"]
    if len(unclaimed) <= 2 and len(numbers) == 1 and _like_ratings(table, table.column(numbers[0])):
        rating, weight = (shlex.quote(f"{role}={numbers[0]}") for role in ("rating", "weight"))
        raise NextpickError(
            f"{table.source}: the column {numbers[0]} may hold ratings. Pass --column {rating}, "
            f"--column {weight} if they are amounts, or --column rating=none."
        )


def _from_positions(table: Table, roles: Roles, catalogue: Table | None) -> None:
    """Without a header: user, item, and then whatever the values look like."""
    if "item" not in roles and "user" not in roles and catalogue:
        joining = _best_joining(table, free_names(table, roles)[:2], catalogue)
        roles |= {"item": joining} if len(joining) == 1 else {}
    for role in ("user", "item") if len(table.columns) > 1 else ("item",):
        roles.setdefault(role, free_names(table, roles)[:1])
    found: Roles = {}
    for name in free_names(table, roles):
        column = table.column(name)
        if _fits(table, name, "time") and not _fits(table, name, "weight"):
            found.setdefault("time", []).append(name)
        elif _fits(table, name, "weight") and not {"rating", "weight"} & set(roles):
            role = "rating" if _like_ratings(table, column) else "weight"
            found.setdefault(role, []).append(name)
        elif _fits(table, name, "event") and len(column.values) <= 10:
            found.setdefault("event", []).append(name)
    for role, names in found.items():
        if role not in roles:
            roles[role] = only(table, role, names)


def _fits(table: Table, name: str, role: str, rivals: Sequence[str] = ()) -> bool:
    column = table.column(name)
    cells = [cell for cell in map(str, column.sample(200)) if not is_placeholder(cell)]
    if not cells:
        return False
    numeric = np.mean([is_number(cell) for cell in cells]) > 0.5
    huge = np.mean([bool(_HUGE_NUMBER.fullmatch(cell)) for cell in cells]) > 0.5
    match role:
        case "time":
            dated = huge or np.mean([looks_like_date(cell) for cell in cells]) > 0.5
            clock = re.fullmatch(r"\d\d?:\d\d.*", cells[0])
            return bool(dated or (table.has_header and len(rivals) == 1 and not clock))
        case "rating" | "weight" | "age":
            return bool(numeric and not huge)
        case "event":
            return len(column.values) <= 100
        case "label":
            return len(set(cells)) <= 2
    return True


def _like_ratings(table: Table, column: Column) -> bool:
    """Ratings stay on a small scale. Counts do not, or are mostly 1."""
    try:
        values = as_numbers(table, column)
    except AmbiguousValues:
        return True
    known = np.isfinite(values)
    values, counts = values[known], column.counts()[known]
    if not len(values) or values.max() > 10 or values.min() < -10:
        return False
    return bool(values.min() < 1 or counts[values == 1].sum() <= counts.sum() / 2)


def _best_joining(table: Table, names: Sequence[str], catalogue: Table) -> list[str]:
    keys = key_columns(catalogue)
    shares = {
        name: max((joined_share(table, table.column(name), catalogue, k) for k in keys), default=0)
        for name in names
    }
    best = max(shares.values(), default=0)
    return [name for name in names if shares[name] >= max(0.5, best - 0.02)]


def _as_list(names: str | int | Sequence[str | int] | None) -> list[str | int]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)
