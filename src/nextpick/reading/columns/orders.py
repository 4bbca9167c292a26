"""Whose each row is, where the rows are the lines of orders or the steps of visits."""

from collections.abc import Collection

import numpy as np

from nextpick.data.entities import GUEST
from nextpick.data.events import Events
from nextpick.data.meaning.actions import Action
from nextpick.reading import headers
from nextpick.reading.columns.roles import Roles
from nextpick.reading.columns.values import as_ids
from nextpick.reading.table import Column, Table
from nextpick.support.arrays import Bools, Floats, Ints, flags, look_up, texts
from nextpick.support.errors import listing

LATER_LINES = "Later lines, which take their order's customer or time"
GUEST_LINES = "Of guests, each of whose orders is a history of its own"

_MARKS = {*headers.GUESTS["words"], *headers.GUESTS["numbers"]}
FAR_COMMONER = 3  # times the rows of the busiest other user
GUEST_SHARE = 0.05  # of the rows, at the least
FEWEST_OTHERS = 5  # users, for one to stand out
LEDGER_SHARE = 0.8  # of the rows taken back; if so many have a purchase, they are its refund


def guest_ids_in(table: Table, users: Column) -> list[str]:
    """Return the ids that stand for everyone without one.

    0 may also be a user, so it must stand out.
    """
    ids = as_ids(table, users)
    marked = flags(len(each) < 40 and each.casefold() in _MARKS for each in ids.tolist())
    if table.verbatim or not marked.any():
        return []
    counts = users.counts()
    others = counts[~marked & (ids != "")]
    least = max(FAR_COMMONER * others.max(initial=0), GUEST_SHARE * len(table))
    stands_out = (counts >= least) & (len(others) >= FEWEST_OTHERS)
    found = zip(ids[marked], stands_out[marked], strict=True)
    return [each for each, is_far in found if is_far or each not in headers.GUESTS["numbers"]]


def complete_orders(table: Table, roles: Roles, guest_ids: Collection[str]) -> None:
    """Give an order's later lines what its first one says, and a guest's order a history."""
    if "user" not in roles:
        return
    user = _with_blanks(table, roles["user"][0], guest_ids)
    if guest_ids:
        table.notes.append(f"Not one user, but all the guests: {user.name} {listing(guest_ids)}")
    if "session" not in roles:
        return
    sessions = table.column(roles["session"][0])
    has_a_giant = sessions.counts().max(initial=0) >= GUEST_SHARE * len(table)  # such as order 0
    no_order = guest_ids_in(table, sessions) if has_a_giant and sessions.name != user.name else ()
    sessions = _continued(table, roles, _with_blanks(table, sessions.name, no_order))
    shared = [*roles["user"], *roles.get("time", []), *roles.get("position", [])]
    shared += [n for n in roles.get("event", []) if headers.means(n, "status")]
    completed = [_fill_in(table, table.column(name), sessions) for name in shared]
    user = table.column(user.name)
    guests = (user.codes < 0) & (sessions.codes >= 0)
    if guests.any():
        orders = sessions.take(np.flatnonzero(guests))
        codes = user.codes.astype(np.int32)
        codes[guests] = len(user.values) + orders.codes.astype(np.int32)
        ids = [*as_ids(table, user), *(GUEST + each for each in as_ids(table, orders))]
        table.put(Column(user.name, codes, texts(ids)))
    table.counts[LATER_LINES] = int(np.logical_or.reduce(completed).sum())
    table.counts[GUEST_LINES] = int(guests.sum())


def sparing_other_orders(events: Events, quantities: Floats | None) -> Events:
    """Return the events with each cancelled order taking back only itself.

    The same item in an order that was kept stands.
    """
    if events.action is None or events.weight is None:
        return events
    cancelled = events.undoes if quantities is None else events.undoes & ~(quantities < 0)
    kept = ~events.undoes & (events.user >= 0)

    def also_kept(owners: Ints) -> Bools:
        pairs = owners * (np.int64(events.item.max()) + 1) + events.item
        return cancelled & (owners >= 0) & np.isin(pairs, pairs[kept])

    spared = also_kept(events.user)
    if spared.sum() >= LEDGER_SHARE * cancelled.sum():
        return events
    if events.session is not None:
        spared &= ~also_kept(events.session)
    return events.copy_with(
        weight=np.where(spared, np.float32(0), events.weight),
        action=np.where(spared, np.int8(Action.OTHER), events.action),
    )


def _with_blanks(table: Table, name: str, guest_ids: Collection[str]) -> Column:
    """The column, in which whatever is no id has become a blank."""
    column = table.column(name)
    if column.is_text or guest_ids:
        ids = as_ids(table, column)
        if (none := flags(not each or each in guest_ids for each in ids.tolist())).any():
            table.put(column := column.without(none))
    return column


def _continued(table: Table, roles: Roles, sessions: Column) -> Column:
    """Some exports name an order, its customer and its time only in the first of its lines."""
    blank = sessions.codes < 0
    heads = [table.column(name) for name in (*roles["user"], *roles.get("time", []))]
    if "time" not in roles or blank[0] or not blank.any():
        return sessions
    if any((each.codes[blank] >= 0).any() for each in heads):
        return sessions
    above = np.maximum.accumulate(np.where(blank, 0, np.arange(len(blank))))
    table.put(sessions := sessions.take(above))
    return sessions


def _fill_in(table: Table, column: Column, sessions: Column) -> Bools:
    """Blank cells take the value of their session, if it has just one. Which rows did?"""
    blank, in_session = column.codes < 0, sessions.codes >= 0
    if not (blank & in_session).any():
        return np.zeros(len(blank), bool)
    rows = np.flatnonzero(~blank & in_session)
    own = np.full(len(sessions.values), -1, np.int32)
    own[sessions.codes[rows]] = column.codes[rows]
    own[sessions.codes[rows[own[sessions.codes[rows]] != column.codes[rows]]]] = -1
    codes = np.where(blank, look_up(own, sessions.codes, -1), column.codes)
    table.put(column.with_codes(codes))
    return blank & (codes >= 0)
