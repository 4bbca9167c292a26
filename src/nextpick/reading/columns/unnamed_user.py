"""Events in which no header names the user: one person's, anonymous, or a matter for a question."""

import re

import numpy as np

from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.roles import AS_BEFORE, Chosen, Roles, free_names, option, spare_names
from nextpick.reading.table import Column, Table
from nextpick.support.errors import NextpickError
from nextpick.values.numbers import is_number

ME = "me"  # the user of a table that is one person's history
FEWEST_CUSTOMERS = 5  # fewer values beside orders are shops or ways to pay
_IP_ADDRESS = re.compile(r"\d+(\.\d+){3}")
_DECIMALS = re.compile(r"^-?\d{1,3}[.,]\d*[1-9]|[.,](?!00)\d\d\b")  # of a measure, or of money
_NEEDS_MORE = "a catalogue that describes the items (--items), or other people's events"

# Headers that say what else their column holds.
_KNOWN = [
    *(tier for role, tiers in headers.EVENT_ROLES.items() if role != "user" for tier in tiers),
    *(tier for role in ("text", "tags", "votes", "score") for tier in headers.ITEM_ROLES[role]),
]


def add_me(table: Table) -> str:
    """Give every row to one user, and return the name of that column."""
    return table.add(Column(ME, np.zeros(len(table), np.int8), np.array([ME], object)))


def with_user_settled(table: Table, roles: Roles, chosen: Chosen, has_catalogue: bool) -> Roles:
    """Return the roles, with the user `me` for one person's table. Ask where that is in doubt."""
    is_open = "user" not in chosen and AS_BEFORE not in table.reasons.get("user", "")
    if is_open and _is_one_persons(table, roles):
        roles = {"user": [add_me(table)]} | roles
    is_catalogue = not has_catalogue and _is_like_a_catalogue(table, roles)
    if is_catalogue and not chosen:
        as_events = option("item", roles["item"][0])
        raise NextpickError(
            f"{table.source} has a row for each item and no users, so it looks like a catalogue. "
            f"Pass it after --items or, if it holds events, add {as_events}. "
            f"If it is one person's history, add --column user={ME}: that needs {_NEEDS_MORE}."
        )
    if is_open and not is_catalogue:
        _refuse_a_possible_user(table, roles)
    if not has_catalogue and (is_open or "user" in roles):
        table.notes += _remarks(table, roles)
    return roles


def _refuse_a_possible_user(table: Table, roles: Roles) -> None:
    """Ask about any column that may be the users, since events without them teach little."""
    if "label" in roles or not table.has_header or not (possible := _possible_users(table, roles)):
        return
    choices = " or ".join(option("user", name) for name in possible[:5])
    otherwise = (
        f"{option('user', roles['user'][0])} if no other column tells who it was"
        if "user" in roles
        else f"--column user=none if the rows have no users, or --column user={ME} if they are "
        f"one person's history, which needs {_NEEDS_MORE}"
    )
    raise NextpickError(
        f"{table.source}: it is not clear which column is the user. Pass {choices}, or {otherwise}."
    )


def _is_like_a_catalogue(table: Table, roles: Roles) -> bool:
    """Events with no users, and with hardly any item twice, say nothing."""
    item = table.column(roles["item"][0])
    if "user" in roles or "label" in roles or len(item.values) < max(20, 0.98 * len(table)):
        return False
    described = (headers.ITEM_ROLES[role] for role in ("title", "text", "tags"))
    return any(headers.surest(free_names(table, roles), tiers) for tiers in described)


def _is_one_persons(table: Table, roles: Roles) -> bool:
    """Whether events without users are like what a service gives out as "your data"."""
    if "user" in roles or "label" in roles:
        return False
    is_listed_once = len(table.column(roles["item"][0]).values) > 0.9 * len(table)
    if is_listed_once and headers.surest(table.names, headers.OTHER["own"]):
        return True
    if "time" not in roles or _possible_users(table, roles):
        return False
    if "rating" not in roles:
        return any(headers.means(name, "played") for name in roles.get("weight", []))
    # In a catalogue each item has one rating too, but that is a mean, beside a description.
    is_mean = (evidence.known_numbers(table, table.column(roles["rating"][0])) % 0.5).any()
    is_described = headers.surest(table.names, [*headers.ITEM_ROLES["text"], "* price"])
    return evidence.never_repeats(table.column(roles["item"][0])) and not (is_mean or is_described)


def _remarks(table: Table, roles: Roles) -> list[str]:
    """What the report should say of events that have one user or none."""
    if "label" in roles or len(table) < evidence.ENOUGH_ROWS:
        return []
    if "user" not in roles:
        return [
            "No column names a user, so the rows make charts only. If they are one person's "
            f"history, pass --column user={ME}: that needs {_NEEDS_MORE}"
        ]
    is_alone = len(table.column(roles["user"][0]).values) == 1
    return [f"This is one person's history. To find new items, it needs {_NEEDS_MORE}"] * is_alone


def _possible_users(table: Table, roles: Roles) -> list[str]:
    """The unused columns that could tell people apart, the likeliest first."""
    user, item, session = (
        table.column(roles[role][0]) if role in roles else None
        for role in ("user", "item", "session")
    )
    columns = list(map(table.column, spare_names(table, roles)))
    if user and user is not session:
        columns = [each for each in columns if session and _are_served_by(each, user)]
    possible = [
        each
        for each in columns
        if not _is_known(each.name) and _holds_names(each)
        if not (item and evidence.describes(each, item))
        if not session or _owns(each, session)
    ]
    possible.sort(key=lambda each: (_holds_addresses(each), -len(each.values)))
    return [each.name for each in possible]


def _holds_addresses(column: Column) -> bool:
    """One person has many IP addresses, so they are the last resort."""
    return evidence.most_cells(column, _IP_ADDRESS.fullmatch)


def _is_known(header: str) -> bool:
    is_other = headers.means(header, "not_user", "not_time", "duration", "status")
    is_known = is_other or headers.fits(header, _KNOWN)
    return is_known and not headers.fits(header, ["* account"])  # no count


def _holds_names(column: Column) -> bool:
    """Names, codes or whole numbers that repeat, in any language."""
    cells = evidence.sampled_cells(column)
    if not evidence.repeats(column) or evidence.holds_dates(column) or not cells:
        return False
    if evidence.holds_clock_times(column) or evidence.says_yes_or_no(column):
        return False
    if evidence.mostly(map(is_number, cells)):
        is_stamp = evidence.holds_times(column) and len(column.values) > 0.9 * len(column.codes)
        return not is_stamp and not any(map(_DECIMALS.search, cells))
    is_prose = evidence.mostly(cell.count(" ") > 4 or cell[0] in "[{" for cell in cells)
    return not is_prose and evidence.known_event_share(column) < 0.9


def _are_served_by(column: Column, user: Column) -> bool:
    """A few users beside many more ids may be the staff, unless those ids are of devices."""
    is_few = len(user.values) <= evidence.FEW_WORDS and 3 * len(user.values) < len(column.values)
    may_be_staff = is_few and headers.means(user.name, "operator")
    return may_be_staff and not headers.fits(column.name, ["PERSON? VISITOR ID?, ip *, * address"])


def _owns(column: Column, sessions: Column) -> bool:
    """Whether each session has one of its values, and some values have several sessions."""
    if not FEWEST_CUSTOMERS <= len(column.values) < len(sessions.values):
        return False
    return not evidence.agreement(sessions, column) < 0.98
