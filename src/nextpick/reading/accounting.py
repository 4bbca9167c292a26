"""What became of the rows of events, and how much of them a table of facts covers."""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import Entities
from nextpick.data.meaning.actions import Action
from nextpick.data.meaning.event_types import UNKNOWN
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.data.report.account import Account
from nextpick.reading.columns.event_meanings import options_for
from nextpick.reading.columns.event_values import EventValues
from nextpick.reading.columns.joins import LEAST_MATCHED, Join, rows_to_match
from nextpick.reading.columns.roles import unclaimed_names
from nextpick.reading.table import Column
from nextpick.support.arrays import Floats, Texts, look_up
from nextpick.support.errors import NextpickError, listing, plural

NEWER_THAN = 0.7  # of all events, for the median one on a catalogue that is merely current


def account_for_events(event_values: EventValues, data: Dataset) -> Account:
    """Return the account of how the events were read, and of what became of each row."""
    table, interpretation = event_values.table, data.interpretation
    if scale := interpretation.scale:
        parts = [f"Ratings from {scale.low:g} to {scale.high:g}", f"liked from {scale.liked_at:g}"]
        for code, lacking in (interpretation.unrated, "rating"), (interpretation.filler, "event"):
            if code is not None:
                parts.append(f"{code:g} is no {lacking}")
        table.notes.append("; ".join(parts))
    used = {
        *(data.events.context or ()),
        *data.items.roles.get("title", ()),
        *data.items.roles.get("product", ()),
    }
    used |= set() if data.has_catalogue else data.items.offers.fields.keys()
    if unused := [name for name in unclaimed_names(table, event_values.roles) if name not in used]:
        table.notes.append(f"Not used: {listing(unused)}")
    rows, counts = tallies(data, "user" in event_values.roles)
    return table.account("events", event_values.roles, rows).copy_with(counts=table.counts | counts)


def describe_event_types(event_values: EventValues, interpretation: Interpretation) -> list[str]:
    """Return the report's lines on what each event type means."""
    names, codes = event_values.event_types(interpretation)
    if not len(names):
        return []
    used = np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 0
    types = {name: interpretation.event_type(name) for name in sorted(names[used])}
    lines = [f"Event types: {listing((f'{name} = {kind}' for name, kind in types.items()), 30)}"]
    if strange := [name for name, kind in types.items() if kind == UNKNOWN]:
        lines.append(f"To count the unknown ones, pass {options_for(strange)}")
    return lines if types else []


def tallies(data: Dataset, has_users: bool) -> tuple[dict[str, int], dict[str, int]]:
    """Return an Account's `rows` and `counts`. Both add up over parts of the users."""
    log, pairs, returns = data.events, len(data.histories.taste.columns), 0
    nameless = anonymous = len(data.anonymous)
    if log.action is not None and (returns := int(np.count_nonzero(log.undoes))):
        bought = log.take(~log.undoes & (log.user >= 0))
        pairs = len(np.unique(bought.user * np.int64(len(data.items)) + bought.item))
        anonymous = len(log) - returns - len(bought)
    rows = {"used": pairs, "merged": len(log) - returns - anonymous - pairs, "anonymous": anonymous}
    unrated = 0 if log.rating is None else int(np.count_nonzero(np.isnan(log.rating)))
    counts = {
        "Returns without a user": nameless - anonymous if has_users else 0,
        "Without a rating, and so counted as events": unrated,
    }
    undone = "returned" if data.interpretation.usual_action == Action.PURCHASE else "taken back"
    return (rows if has_users else {"used": anonymous}) | {undone: returns}, counts


def with_matched_share(
    account: Account,
    known: Entities,
    join: Join | None,
    allow_few: bool,
    times: Floats | None = None,
) -> Account:
    """Report the share of the events that a table of facts covers, and refuse a stranger's.

    A catalogue may cover few, if those are the newest by their `times`.
    """
    if join is None:
        return account
    table, column = join
    ids, counts = rows_to_match(table, column)
    missing = known.positions(ids) < 0
    share = 1 - counts[missing].sum() / max(counts.sum(), 1)
    shown = f"{np.floor(share * 1000) / 10:g}%"
    if share < LEAST_MATCHED and not allow_few and not _is_current(known, ids, column, times):
        holder = account.holds[:-1]
        raise NextpickError(
            f"{account.source} matches only {shown} of the events, so the ids may come from "
            f"different sources: the events have {ids[np.argmax(counts * missing)]!r} in "
            f"{column.name}, and it has {known.ids[0]!r} in {account.roles['id'][0]}. Pass "
            f"--{holder}-column id=NAME to join on another column, or --allow-unmatched."
        )
    account.notes.append(f"Matches {shown} of the events")
    if account.holds == "items" and not allow_few and (absent := (missing & (ids != "")).sum()):
        account.notes[-1] += f". No list will hold the {plural(int(absent), 'item')} that it lacks"
    return account


def _is_current(known: Entities, ids: Texts, column: Column, times: Floats | None) -> bool:
    """Tell whether a catalogue is of today's items alone, and so lacks most that events name.

    Then the events on its items are far newer than the others, which ids that agree by chance are
    not.
    """
    rows = known.positions(ids)
    if times is None:
        return False
    matched = look_up(rows >= 0, column.codes, False) & ~np.isnan(times)
    return bool(matched.any() and np.median(times[matched]) > np.nanquantile(times, NEWER_THAN))
