"""Roles, and the user's word on which column has which."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from nextpick.reading.table import Column, Table
from nextpick.request import as_list
from nextpick.support.errors import NextpickError, listing, unknown

Chosen: TypeAlias = Mapping[str, str | int | Sequence[str | int] | None]
Roles: TypeAlias = dict[str, list[str]]

REPEATING = ("context", "automatic", "text", "tags", "available", "unavailable")
IN_TWO_PARTS = ("item", "time")

CHOSEN = "as you chose"  # the reason for a role that the user named
AS_BEFORE = "as before"  # and for one that an earlier reading gave
GIVEN = CHOSEN, AS_BEFORE


def chosen_names(chosen: Chosen | None) -> list[str]:
    """Return all the headers or positions that the user has named."""
    return [str(name) for names in (chosen or {}).values() for name in as_list(names)]


def chosen_item(chosen: Chosen | None) -> str | None:
    """Return the column that the user has named for the item, or None."""
    return next(iter(chosen_names({"item": (chosen or {}).get("item")})), None)


def given_roles(
    table: Table, chosen: Chosen | None, earlier: Roles, possible: Collection[str]
) -> Roles:
    """Return the user's choices by header, and the earlier roles that those and the table allow.

    A role set to "none" has no columns.
    """
    chosen = chosen or {}
    named = {table.column(name).name for name in chosen_names(chosen) if table.has_column(name)}
    left = set(table.names) - named
    kept = {role: [name for name in names if name in left] for role, names in earlier.items()}
    roles = {role: names for role, names in kept.items() if names and role not in chosen}
    for role, names in chosen.items():
        if role not in possible:
            raise unknown("role", role, possible)
        roles[role] = [table.column(n).name for n in as_list(names) if str(n).lower() != "none"]
        most = 2 if role in IN_TWO_PARTS and "item" in possible else 1
        if len(roles[role]) > most and role not in REPEATING:
            raise NextpickError(f"Only one column can be the {role}, not {listing(roles[role])}.")
    return roles


def column_of(table: Table, roles: Roles, role: str) -> Column | None:
    """Return the first column of a role, or None if it has none."""
    return table.column(roles[role][0]) if roles.get(role) else None


def free_names(table: Table, roles: Roles) -> list[str]:
    """Return the headers of the columns that have no role."""
    taken = {name for names in roles.values() for name in names}
    return [name for name in table.names if name not in taken]


def spare_names(table: Table, roles: Roles) -> list[str]:
    """Return the free headers, without an index that only numbers the rows."""
    return [name for name in free_names(table, roles) if not table.is_index(name)]


def unclaimed_names(table: Table, roles: Roles) -> list[str]:
    """Return the spare ones, without those that the table's shape made."""
    return [name for name in spare_names(table, roles) if name not in table.implied.values()]


def option(role: str, name: str, flag: str = "--column") -> str:
    """Return the option that gives a column a role, ready to be pasted into a shell."""
    return f"{flag} {shlex.quote(f'{role}={name}')}"


def either(role: str, names: Iterable[str], flag: str = "--column") -> str:
    """Return the `option` for each of these columns, with "or" between them."""
    return " or ".join(option(role, name, flag) for name in names)


def only(
    table: Table, role: str, candidates: Sequence[str], flag: str = "--column", is_one: bool = False
) -> list[str]:
    """Return the one candidate, or refuse several with the options that would settle it.

    A role that repeats may have any number, unless `is_one`.
    """
    if len(candidates) > 1 and (is_one or role not in REPEATING):
        choices = either(role, candidates[:6], flag)
        if role in (
            "rating",
            "weight",
            "event",
            "time",
            "session",
            "market",
            "available",
            "expires",
        ):
            choices += f", or {option(role, 'none', flag)}"
        raise NextpickError(f"{table.source}: several columns could be the {role}. Pass {choices}.")
    return list(candidates)
