"""Which column of the events holds what: by the user's word, the shape, headers and values."""

from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.automatic import find_automatic
from nextpick.reading.columns.by_header import find_by_header
from nextpick.reading.columns.by_place import find_by_place
from nextpick.reading.columns.roles import (
    AS_BEFORE,
    CHOSEN,
    Chosen,
    Roles,
    free_names,
    given_roles,
    only,
)
from nextpick.reading.columns.two_parts import find_second_parts
from nextpick.reading.columns.unnamed_user import ME, add_me
from nextpick.reading.columns.verdict_columns import find_verdicts
from nextpick.reading.table import Column, Table
from nextpick.support.errors import NextpickError, listing, plural

ROLES = (*headers.EVENT_ROLES, "context", "automatic")

_BY_SHAPE = "by the table's shape"


def event_roles(
    table: Table,
    chosen: Chosen | None,
    earlier: Roles,
    catalogue: Table | None = None,
    users: Table | None = None,
) -> Roles:
    """Return the columns of each role. The reason for each goes to `table.reasons`."""
    chosen = chosen or {}
    if chosen.get("user") == ME and not table.has_column(ME):
        add_me(table)
    roles = given_roles(table, chosen, earlier, ROLES)
    if roles.get("user") and roles["user"] == roles.get("item"):
        raise NextpickError(f"The column {roles['user'][0]} cannot be both the user and the item.")
    table.reasons |= {
        role: CHOSEN if role in chosen else AS_BEFORE for role in roles if roles[role]
    }
    has_chosen_session = bool(roles.get("session"))
    _take_implied(table, roles, "user", "item", "time", "weight")
    _take_grid_values(table, roles)
    if table.has_header:
        facts = {role: each for role, each in (("item", catalogue), ("user", users)) if each}
        find_by_header(table, roles, facts)
    else:
        find_by_place(table, roles, catalogue)
    if not roles.get("item"):
        raise NextpickError(
            f"{table.source}: cannot tell which column holds the item. The columns are "
            f"{listing(table.names, 30)}. Pass --column item=NAME, and --column user=NAME if "
            "need be."
        )
    _take_implied(table, roles, "session", "position")
    _find_unnamed_time(table, roles)
    if not roles.get("user") and ("user" not in roles or has_chosen_session):
        _find_visitors(table, roles)
    _settle_order(table, roles)
    find_second_parts(table, roles, catalogue is not None)
    find_automatic(table, roles)
    find_verdicts(table, roles)
    found = {role: roles[role] for role in ROLES if roles.get(role)}
    table.reasons = {role: table.reasons[role] for role in ROLES if role in table.reasons}
    for role in found.keys() & table.reasons.keys() - {"context"}:
        table.reasons[role] = f"{_extent(table, found[role][0])}, {table.reasons[role]}"
    return found


def _take_implied(table: Table, roles: Roles, *wanted: str) -> None:
    for role in wanted:
        if role not in roles and table.implied.get(role) in free_names(table, roles):
            roles[role], table.reasons[role] = [table.implied[role]], _BY_SHAPE


def _take_grid_values(table: Table, roles: Roles) -> None:
    if (name := table.implied.get("value", "")) in free_names(table, roles):
        role = "rating" if evidence.is_like_ratings(table, table.column(name)) else "weight"
        if role not in roles:
            roles[role], table.reasons[role] = [name], "the grid's cells, by their look"


def _find_visitors(table: Table, roles: Roles) -> None:
    if visitors := roles.get("session"):
        roles["user"], table.reasons["user"] = visitors, "as each session is a visitor"
    elif "visitor" in table.implied:
        roles["user"], table.reasons["user"] = [table.implied["visitor"]], _BY_SHAPE


def _settle_order(table: Table, roles: Roles) -> None:
    """A history has one order: by its times or, where those are no times, by positions."""
    times = roles.get("time")
    may_be_positions = not roles.get("position")
    if times and may_be_positions and evidence.holds_an_order(table, table.column(times[0])):
        roles["position"] = roles.pop("time")
        del table.reasons["time"]
        table.reasons["position"] = "since small whole numbers are an order, and not a calendar"
    elif (times or roles.get("age")) and roles.pop("position", None):
        table.reasons["position"] = "none, since the times give the order"


def _find_unnamed_time(table: Table, roles: Roles) -> None:
    """Without a time nothing is recent, so dates under an unknown header are taken for it."""
    if {"time", "age", "position", "label"} & set(roles):
        return
    owners = [table.column(roles[role][0]) for role in ("user", "item") if roles.get(role)]
    dated = [
        each
        for each in map(table.column, free_names(table, roles))
        if not headers.means(each.name, "not_time", "other_time") and _is_full_of_times(each)
        if not any(evidence.describes(each, owner) for owner in owners)
    ]
    if dated:  # a start and an end tell the same
        rivals = [c.name for c in dated[1:] if not evidence.are_same_days(table, dated[0], c)]
        roles["time"] = only(table, "time", [dated[0].name, *rivals])
        table.reasons["time"] = "by its values"


def _is_full_of_times(column: Column) -> bool:
    """Long numbers may be ids, unless the header ends as a time's does."""
    is_named = headers.fits(column.name, ["* TIME|at|epoch|uts ms|utc?"])
    holds = evidence.holds_times if is_named else evidence.holds_dates
    return holds(column) and evidence.varies(column) and evidence.filled_share(column) > 0.9


def _extent(table: Table, name: str) -> str:
    column = table.column(name)
    blank = 1 - column.filled_share
    blanks = f" and {blank:.0%} blanks" if blank > 0.005 else ""
    return plural(len(column.values), "value") + blanks
