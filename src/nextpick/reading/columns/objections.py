"""For each role, what in the values speaks against a column whose header proposes it.

An objection completes "not NAME, which ...". Many are raised only if a rival does better, since a
small file shows little and its one candidate is still the best reading.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.evidence import agreement, filled_share, repeats, varies
from nextpick.reading.columns.orders import guest_ids_in
from nextpick.reading.columns.roles import Roles, column_of
from nextpick.reading.table import Column, Table
from nextpick.values.numbers import parse_number


@dataclass(frozen=True)
class Candidate:
    table: Table
    column: Column
    proposed: list[Column]  # all those for the role, with this one
    settled: Roles

    @property
    def rivals(self) -> list[Column]:
        """Return the others that are proposed for the role."""
        return [each for each in self.proposed if each is not self.column]

    def holder_of(self, role: str) -> Column | None:
        return column_of(self.table, self.settled, role)

    def is_fixed_for(self, role: str) -> bool:
        owner = self.holder_of(role)
        return owner is not None and evidence.describes(self.column, owner)

    def is_shared(self, rival: Column) -> bool:
        """Return whether each user has several of its values, and most of those come again."""
        user = self.holder_of("user")
        return bool(user and agreement(user, rival) < 0.5 and np.median(rival.counts()) > 1)


def objection_to(role: str, candidate: Candidate) -> str | None:
    """Return what speaks against the candidate for this role, or None."""
    column, rivals = candidate.column, candidate.rivals
    if not filled_share(column) and (role != "item" or any(map(filled_share, rivals))):
        return "is blank"
    if not varies(column) and any(len(each.values) > 1 for each in rivals):
        return "never varies"
    return _OBJECTIONS[role](candidate)


def objection_to_prefixed(role: str, candidate: Candidate) -> str | None:
    """Return the objection to a header with an unknown prefix, which has more to prove."""
    column = candidate.column
    if role in ("user", "item") and evidence.says_yes_or_no(column):
        return "says yes or no"
    if role == "weight" and (not evidence.holds_numbers(column) or not varies(column)):
        return "holds no amounts"
    if role == "rating" and candidate.is_fixed_for("user"):
        return "is fixed for each user"
    return objection_to(role, candidate)


def _to_item(candidate: Candidate) -> str | None:
    column, share = candidate.column, filled_share(candidate.column)
    cells = column.sample(5).tolist() if column.is_text else []
    if cells and all(cell.startswith(('{"', "[{")) for cell in cells):
        return "holds objects"
    if not varies(column) and headers.means(column.name, "circumstance"):
        return "never varies"
    repeating = [each for each in candidate.rivals if repeats(each)]
    if repeating and evidence.numbers_the_rows(column):
        return "numbers the rows"
    if repeating and candidate.is_fixed_for("user") and any(map(candidate.is_shared, repeating)):
        return "is fixed for each user"
    has_other_id = any(headers.fits(each.name, headers.ITEM_IDS) for each in repeating)
    if has_other_id and evidence.never_repeats(column):
        return "never repeats"
    for rival in repeating:
        if _is_a_place_of(column, rival):
            return f"has one value for many of {rival.name}"
        if share < 0.95 * filled_share(rival) and not agreement(column, rival) < 0.9:
            return _blank_in(share)
    return None


def _is_a_place_of(column: Column, name: Column) -> bool:
    """As a track's number is: a few small numbers, each of which stands beside many names."""
    if not headers.fits(column.name, ["* number|no|num|nr|idx"]):
        return False
    if not headers.fits(name.name, ["GOODS NAME"]) or len(name.values) < 3 * len(column.values):
        return False
    is_small = all(0 <= parse_number(cell) < 100 for cell in evidence.sampled_cells(column))
    return is_small and agreement(column, name) < 0.5 and agreement(name, column) > 0.5


def _to_user(candidate: Candidate) -> str | None:
    """A rival must tell people apart at least as well, which a till or a name does not."""
    column = candidate.column
    if _is_a_fact_on_people(candidate):
        return "tells of people, and names none"
    # An id made anew each time joins no history. A device may be shared, so it proves nothing.
    repeating, share = list(filter(repeats, candidate.rivals)), filled_share(column)
    own_ids = (each for each in repeating if headers.means(each.name, "own_id"))
    lasting = [each for each in own_ids if filled_share(each) >= 0.9 * share]
    if evidence.never_repeats(column) and any(np.median(each.counts()) > 1 for each in lasting):
        return "never repeats"
    fewer = (each for each in lasting if len(each.values) < len(column.values))
    if any(not guest_ids_in(candidate.table, each) for each in fewer):
        orders = headers.in_rank_order(candidate.table.names, headers.EVENT_ROLES["session"][:1])
        if any(_are_one_to_one(column, candidate.table.column(name)) for name in orders):
            return "is new for each order"
    unnamed = (each for each in repeating if not headers.means(each.name, "person_name"))
    people = [each for each in unnamed if not agreement(each, column) < 0.8]
    if not people:
        return None
    commonest = column.codes == column.counts().argmax()
    for rival in people:
        behind = len(np.unique(rival.codes[commonest & (rival.codes >= 0)]))
        is_shared = bool(guest_ids_in(candidate.table, column)) or behind >= 0.2 * len(rival.values)
        if behind >= 5 and is_shared and not agreement(column, rival) > 0.9:
            return f"has one value for {behind:,} people"
        if share < 0.9 * filled_share(rival):
            return _blank_in(share)
    return None


def _are_one_to_one(one: Column, other: Column) -> bool:
    return len(one.values) == len(other.values) and evidence.are_alike(one, other)


def _is_a_fact_on_people(candidate: Candidate) -> bool:
    """Such as a yes or no under `member`, a count under `guests`, or iOS under `client`."""
    column, name = candidate.column, candidate.column.name
    if len(column.values) > evidence.FEW_WORDS or not headers.fits(name, ["PERSON|VISITOR s?"]):
        return False
    if evidence.most_cells(column, lambda cell: headers.means(cell, "platform")):
        return True
    if len(column.codes) < 3 * evidence.ENOUGH_ROWS:
        return False
    has_more = any(len(each.values) > 3 * len(column.values) for each in candidate.rivals)
    if headers.fits(name, ["PERSON s"]) and evidence.holds_numbers(column):
        return has_more
    return evidence.says_yes_or_no(column) or (has_more and len(column.values) <= 3)


def _to_rating(candidate: Candidate) -> str | None:
    table, column = candidate.table, candidate.column
    numbers = evidence.known_numbers(table, column)
    if not varies(column) and numbers.tolist() == [0]:
        return "is always 0"
    is_sure = headers.tier_of(column.name, headers.EVENT_ROLES["rating"]) == 0
    is_mean = bool((numbers % 0.5).any()) or not evidence.holds_ratings(column)
    if (is_mean or not is_sure) and candidate.is_fixed_for("item"):
        return "is fixed for each item"
    if not evidence.holds_ratings(column) and (not is_sure or candidate.rivals):
        return "holds no ratings"
    is_weak = not headers.proposes(column.name, "rating")
    is_proven = len(table) >= evidence.ENOUGH_ROWS and evidence.is_like_ratings(table, column)
    if is_weak and len(numbers) and not is_proven:
        return "may hold any numbers"
    if not is_sure and len(numbers) and _is_like_prices(candidate):
        return "is like a price"
    on_scale = any(evidence.is_like_ratings(table, each) for each in candidate.rivals)
    if on_scale and not is_sure and not evidence.is_like_ratings(table, column):
        return "is on no small scale"
    return None


def _is_like_prices(candidate: Candidate) -> bool:
    """Off any scale of stars, and either beside a quantity or much the same for each item."""
    table, column, item = candidate.table, candidate.column, candidate.holder_of("item")
    has_cents = (evidence.known_numbers(table, column) % 0.5).any()
    if evidence.is_like_ratings(table, column) and not has_cents:
        return False
    has_quantities = headers.surest(table.names, headers.EVENT_ROLES["weight"][:1])
    return bool(has_quantities or (item and evidence.follows(table, column, item)))


def _to_weight(candidate: Candidate) -> str | None:
    column = candidate.column
    tier = headers.tier_of(column.name, headers.EVENT_ROLES["weight"])
    is_quantity, is_called_weight = tier == 0, tier == 1
    if not evidence.holds_numbers(column) and (
        candidate.rivals or is_called_weight or candidate.is_fixed_for("item")
    ):
        return "holds no amounts"
    if headers.means(column.name, "about_others"):
        return "is about something else"
    return "is fixed for each item" if not is_quantity and candidate.is_fixed_for("item") else None


def _to_event(candidate: Candidate) -> str | None:
    column, known = candidate.column, evidence.known_event_share(candidate.column)
    if len(column.values) > evidence.MOST_EVENT_TYPES:
        return "has too many values"
    if not known and not varies(column):
        return "never varies"
    is_sure = headers.proposes(column.name, "event")
    is_beaten = any(evidence.known_event_share(c) >= 0.5 and varies(c) for c in candidate.rivals)
    if known < 0.5 and (is_beaten or not is_sure):
        return "holds few names of events"
    return "is fixed for each item" if not is_sure and candidate.is_fixed_for("item") else None


def _to_label(candidate: Candidate) -> str | None:
    values = set(evidence.sampled_cells(candidate.column))
    return "has more than two values" if len(values) > 2 else None


def _to_time(candidate: Candidate) -> str | None:
    column = candidate.column
    if headers.means(column.name, "not_time"):
        return "is not when the event happened"
    if evidence.holds_clock_times(column):
        return "has no days"
    if evidence.holds_few_words(column) or _holds_durations(candidate):
        return "holds no times"
    rivals = (each for each in candidate.rivals if not headers.means(each.name, "not_time"))
    dated = list(filter(evidence.holds_times, rivals))
    if not evidence.holds_times(column) and (dated or not evidence.holds_numbers(column)):
        is_sure = headers.fits(column.name, headers.EVENT_ROLES["time"][:2])
        return None if is_sure and not dated else "holds no full dates"
    share = filled_share(column)
    others = (each for each in dated if not headers.means(each.name, "last_change"))
    if headers.means(column.name, "last_change") and any(filled_share(c) >= share for c in others):
        return "is when the row was last changed"
    return _blank_in(share) if any(share < 0.1 * filled_share(each) for each in dated) else None


def _holds_durations(candidate: Candidate) -> bool:
    """Small fractions, in no order."""
    if not evidence.holds_fractions(candidate.column):
        return False
    numbers = [parse_number(cell) for cell in evidence.sampled_cells(candidate.column)]
    return len(numbers) >= evidence.ENOUGH_ROWS and float(np.mean(np.diff(numbers) < 0)) > 0.4


def _to_age(candidate: Candidate) -> str | None:
    if headers.means(candidate.column.name, "not_age"):
        return "counts from another event"
    return None if evidence.holds_numbers(candidate.column) else "holds no numbers"


def _to_session(candidate: Candidate) -> str | None:
    column, user = candidate.column, candidate.holder_of("user")
    is_sure = headers.proposes(column.name, "session")
    may_count = headers.proposes(column.name, "position")
    if user and (may_count or not is_sure) and agreement(column, user) < 0.9:
        return "is shared by several users"
    if not varies(column):
        return "never varies"
    if evidence.holds_few_words(column) and len(column.codes) > 10 * len(column.values):
        return "holds a few words"
    if not is_sure:
        is_named = headers.fits(column.name, headers.PREFIXED["session"]) and repeats(column)
        is_order = is_named or _is_like_order_numbers(candidate)
        return None if is_order else "is not like an order's number"
    rivals = (c for c in candidate.rivals if headers.proposes(c.name, "session") and repeats(c))
    grouping = [each for each in rivals if not (user and agreement(each, user) < 0.9)]
    if grouping and evidence.never_repeats(column):
        return "never repeats"
    share = filled_share(column)
    return _blank_in(share) if any(share < 0.5 * filled_share(each) for each in grouping) else None


def _to_position(candidate: Candidate) -> str | None:
    column, user, session = candidate.column, *map(candidate.holder_of, ("user", "session"))
    if not evidence.holds_numbers(column) or not varies(column):
        return "holds no order"
    if user and session and user.name != session.name:
        rows = slice(evidence.COMPARED_ROWS)
        pairs = user.codes[rows].astype(np.int64) * len(column.values) + column.codes[rows]
        if evidence.agreement_of(pairs, session.codes[rows]) < 0.9:
            return "starts again in each session"
    return None


def _is_like_order_numbers(candidate: Candidate) -> bool:
    """Codes such as #1001, each on a run of rows with several items."""
    column, item = candidate.column, candidate.holder_of("item")
    cells = evidence.sampled_cells(column)
    if not all(" " not in cell and any(map(str.isdigit, cell)) for cell in cells):
        return False
    blank, user = column.codes < 0, candidate.holder_of("user")
    if user and blank.any() and not blank[0] and (blank == (user.codes < 0)).all():
        return True  # it is on each order's first line, with the customer
    codes = column.codes[~blank]
    is_in_runs = int(np.count_nonzero(np.diff(codes))) < 1.1 * len(column.values)
    return repeats(column) and is_in_runs and not (item and agreement(column, item) > 0.5)


def _blank_in(filled: float) -> str:
    return f"is blank in {1 - filled:.0%} of the rows"


_OBJECTIONS: Mapping[str, Callable[[Candidate], str | None]] = {
    "user": _to_user,
    "item": _to_item,
    "rating": _to_rating,
    "label": _to_label,
    "weight": _to_weight,
    "event": _to_event,
    "time": _to_time,
    "age": _to_age,
    "session": _to_session,
    "position": _to_position,
}
