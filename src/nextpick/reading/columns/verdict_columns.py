"""Columns that pass a verdict on their row under a header that does not say so.

To ignore one would turn every dislike and every return into a like. So a plain one is used, a
doubtful one stops the run, and a mere yes or no among many columns is named in the report.
"""

import shlex

import numpy as np

from nextpick.data.meaning.actions import Action
from nextpick.data.meaning.event_types import event_type_of, has_known_word
from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.rated_events import find_rated_events
from nextpick.reading.columns.roles import AS_BEFORE, GIVEN, Roles, only, option, spare_names
from nextpick.reading.table import Column, Table
from nextpick.support.arrays import flags
from nextpick.support.errors import NextpickError, listing
from nextpick.values.numbers import is_placeholder
from nextpick.values.verdicts import verdict_in

MOST_VALUES = 30
NARROW = 2  # columns without a role
_SIDES = ("left", "right")
_TRADE = {Action.CART, Action.PURCHASE}
_CIRCUMSTANCES = "not_user", "fact", "status"


def find_verdicts(table: Table, roles: Roles) -> None:
    """Give the roles `rating` and `event` to columns whose values pass a verdict, or ask."""
    if roles.get("label") or roles.get("rating") == []:
        return
    item = table.column(roles["item"][0])
    free = spare_names(table, roles)
    short = (each for each in map(table.column, free) if 1 < len(each.values) <= MOST_VALUES)
    columns = [each for each in short if not evidence.describes(each, item)]
    if "rating" not in roles and (rated := [c.name for c in columns if _spells_ratings(c)]):
        roles["rating"], table.reasons["rating"] = only(table, "rating", rated), "by its values"
    if "rating" not in roles:
        find_rated_events(table, roles)
    columns = [each for each in columns if [each.name] != roles.get("rating")]
    if "rating" in roles and table.reasons.get("rating") not in GIVEN:
        _refuse_one_flag_of_several(table, table.column(roles["rating"][0]), columns)
    if "event" not in roles and "rating" not in roles:
        _find_events(table, roles, columns)
    columns = [each for each in columns if [each.name] != roles.get("event")]
    # A column of events that was found before counts, or the same table would raise new questions.
    is_narrow = len(free) + (table.reasons.get("event") == AS_BEFORE) <= NARROW
    if not {"event", "rating", "context"} & set(roles):
        _refuse_possible_events(table, roles, columns, is_narrow)
    _doubt_the_rest(table, roles, columns, is_narrow)


def _doubt_the_rest(table: Table, roles: Roles, columns: list[Column], is_narrow: bool) -> None:
    is_plain = not {"rating", "weight", "context"} & set(roles)
    doubtful = [each.name for each in columns if _may_be_verdict(table, each, is_plain)]
    asked = doubtful if is_plain and is_narrow else []
    if not {"rating", "context"} & set(roles) and (is_plain or is_narrow):
        free = map(table.column, spare_names(table, roles))
        asked = asked + [each.name for each in free if _is_graded(table, roles, each, is_narrow)]
    if table.has_header and asked:
        raise NextpickError(
            f"{table.source}: the column {asked[0]} may hold ratings. Pass "
            f"{option('rating', asked[0])} if a yes or a higher number means a like, "
            f"{option('weight', asked[0])} if they are amounts, or else --column rating=none."
        )
    if doubtful:
        role = "event" if _rows_taken_back(table.column(doubtful[0])) else "rating"
        table.notes.append(
            f"Not used, though like a verdict on the row: {listing(doubtful, 5)}. If the first "
            f"says that the item was liked or kept, pass {option(role, doubtful[0])}"
        )


def _is_graded(table: Table, roles: Roles, column: Column, is_narrow: bool) -> bool:
    """Whether it fills a usual scale with numbers that are neither the item's nor the user's."""
    if headers.means(column.name, "fact") or not evidence.holds_numbers(column):
        return False
    some = column.take(np.arange(0, len(table), len(table) // 1000 + 1))
    if len(numbers := evidence.known_numbers(table, some)) < 3 or evidence.numbers_the_rows(some):
        return False
    is_small = round(numbers.max()) in (5, 10) and evidence.is_like_ratings(table, some)
    is_percent = is_narrow and 90 <= numbers.max() <= 100 and not (numbers % 1).any()
    owners = (name for role in ("user", "item", "session") for name in roles.get(role, []))
    is_fixed = (evidence.describes(column, table.column(name)) for name in owners)
    return (is_small or is_percent) and not any(is_fixed)


def _refuse_possible_events(
    table: Table, roles: Roles, columns: list[Column], is_narrow: bool
) -> None:
    """A few words may name events, though most of them or all are not known."""
    for column in filter(evidence.holds_few_words, columns):
        actions = {t.action for t in evidence.event_types_in(column) if evidence.is_telling(t)}
        is_trade = len(actions) > 1 and bool(actions & _TRADE)
        if _is_a_foreign_status(table, roles, column):
            raise NextpickError(
                f"{table.source}: it is not known which values of {column.name} take a row back: "
                f"{listing(column.values)}. Pass {option('event', column.name)} and, for each that "
                "is cancelled, returned or unpaid, --event-weight VALUE=cancel. If none is, pass "
                "--column event=none."
            )
        is_strange = is_narrow and _is_strange(table, roles, column)
        if is_trade or _rows_taken_back(column) or is_strange:
            raise NextpickError(
                f"{table.source}: the column {column.name} may say what happened, with values such "
                f"as {listing(column.values, 4)}. If so, pass {option('event', column.name)}. If "
                "not, pass --column event=none."
            )


def _is_a_foreign_status(table: Table, roles: Roles, column: Column) -> bool:
    """One known word shows that a cancellation would be known too. A state may be a place."""
    if not headers.means(column.name, "status") or evidence.says_yes_or_no(column):
        return False
    if not roles.get("user") or evidence.describes(column, table.column(roles["user"][0])):
        return False
    is_plain = (headers.means(each, "standing") for each in column.values)
    return not any(is_plain) and not any(map(has_known_word, column.values))


def _is_strange(table: Table, roles: Roles, column: Column) -> bool:
    """Whether neither its header nor its values show what it is."""
    if not roles.get("user") or evidence.says_yes_or_no(column):
        return False
    is_known = headers.is_usual(column.name) or headers.means(column.name, *_CIRCUMSTANCES)
    return not is_known and not evidence.describes(column, table.column(roles["user"][0]))


def _refuse_one_flag_of_several(table: Table, rating: Column, others: list[Column]) -> None:
    """Beside a flag for a click or a dislike, a like's "no" may only mean no press."""
    deeds = {c.name: event_type_of(c.name).action for c in others if evidence.says_yes_or_no(c)}
    rivals = [name for name, action in deeds.items() if action in (Action.CLICK, Action.DISLIKE)]
    if rivals and evidence.says_yes_or_no(rating):
        wanted = next((name for name in rivals if deeds[name] == Action.CLICK), rating.name)
        yes = next(v for v in table.column(wanted).values if str(v).lower()[0] not in "0fn-")
        raise NextpickError(
            f"{table.source}: {listing([rating.name, *rivals])} each say yes or no, so a no in "
            f"{rating.name} need not be a dislike. To learn from the rows with a yes, pass --keep "
            f"{shlex.quote(f'{wanted} = {yes}')} --column rating=none. If it is a dislike, pass "
            f"{option('rating', rating.name)}."
        )


def _find_events(table: Table, roles: Roles, columns: list[Column]) -> None:
    flagged = [each for each in columns if headers.fits(each.name, headers.FLAGS)]
    statuses = [each for each in columns if headers.means(each.name, "status")]
    named = [c.name for c in columns if _names_events(c) and not any(c is s for s in statuses)]
    if flagged := [each for each in flagged if evidence.says_yes_or_no(each)]:
        roles["event"], why = [flagged[0].name], "its yes or no says whether the row stands"
    elif statuses := [each for each in statuses if _rows_taken_back(each)]:
        status = max(statuses, key=_rows_taken_back)
        roles["event"], why = [status.name], "a status, of which some values take a row back"
        if plain := sorted(v for v in status.values if not evidence.as_status(v)):
            why += f"; these are plain rows: {listing(plain)}"
    elif named:
        roles["event"], why = only(table, "event", named), "its values are names of events"
    else:
        return
    table.reasons["event"] = why


def _spells_ratings(column: Column) -> bool:
    """Stars, 4/5, or like and dislike. A mere yes or no may be about anything."""
    cells = [cell for cell in column.values if not is_placeholder(cell)] if column.is_text else []
    found = [verdict for cell in cells if (verdict := verdict_in(cell))]
    if len(found) < max(len(cells), 2):
        return False
    if any(cell.casefold() in _SIDES for cell in cells):  # a hand or a place, as often as a swipe
        return False
    tops = {each.top for each in found}
    return any(each.rating < 0 or not each.is_word for each in found) and len(tops) == 1


def _names_events(column: Column) -> bool:
    return evidence.has_several_events(column) and evidence.known_event_share(column) >= 0.9


def _rows_taken_back(column: Column) -> int:
    """Those whose value names a return or a dislike."""
    types = evidence.event_types_in(column)
    if types and headers.means(column.name, "status"):
        types = [event_type_of(evidence.as_status(each)) for each in column.values]
    against = flags(t.meaning == "dislike" or t[:2] == ("undo", Action.PURCHASE) for t in types)
    return int(column.counts()[against].sum()) if types else 0


def _may_be_verdict(table: Table, column: Column, with_numbers: bool) -> bool:
    if _spells_ratings(column) or _rows_taken_back(column):
        return True
    if headers.means(column.name, "fact"):
        return False
    return evidence.says_yes_or_no(column) or (with_numbers and evidence.is_a_scale(table, column))
