"""A server's feedback as a part of the data for the next model."""

import os
from contextlib import closing

import numpy as np
import pandas as pd

from nextpick.data.dataset import Dataset, Kept, RowRule
from nextpick.data.entities import Entities, are_guests, renumbered
from nextpick.data.events import Events
from nextpick.data.fields import Field, Labels, Numbers
from nextpick.data.fresh import FreshEvents, Say
from nextpick.data.purpose import has_baskets
from nextpick.data.report.account import Account
from nextpick.data.rules.conditions import all_hold
from nextpick.data.sessions import visits_of
from nextpick.feedback.forgotten import since_forgotten, without_their_rejections
from nextpick.feedback.lineage import check_related, fingerprint_of
from nextpick.feedback.matching import LONGEST_DELAY, in_both
from nextpick.feedback.store import Store
from nextpick.live.applying import apply_changes
from nextpick.reading.origin import lasting_address
from nextpick.reading.row_filter import LEFT_OUT
from nextpick.support.arrays import Array, Bools, Ints, flags, look_up, texts
from nextpick.support.errors import NextpickError, log, note
from nextpick.values.dates import DAY
from nextpick.values.numbers import parse_number


def with_feedback(data: Dataset, store: str | os.PathLike[str], *, force: bool = False) -> Dataset:
    """The data with a store's events and item changes, and without the users that it has forgotten.

    A model trained on it knows how far it has read, so a server counts nothing twice.

    Args:
        data: What `read` gave.
        store: The store's file or URL.
        force: Accept a store that seems to belong to another model.
    """
    if data.events.context is not None:
        raise NextpickError("Feedback has no labels or context, so it cannot join rows that do.")
    with closing(Store(os.fspath(store), read_only=True)) as opened:
        if opened.identity in (data.feedback or {}):
            raise NextpickError(f"The feedback of {opened.name} is already in this data.")
        if not force:
            check_related(data, opened)
        changes = opened.changes(0)
    live, kept = data.with_own_items(), data.kept or Kept([], [], [], set(), set())
    live.fresh = fresh = FreshEvents(len(data.items), keeps_all=True)
    are_muted = changes.events.say == Say.MUTED
    changes = changes._replace(events=changes.events.take(np.flatnonzero(~are_muted)))
    fitting = [each for each in changes.facts if each.field in data.users.fields]
    apply_changes(live, changes._replace(facts=fitting), data.users.fields)
    user_ids = texts(fresh.by_user)
    owners, rows = fresh.rows_of(user_ids)

    touched = _touched_by(fresh, rows, data)
    before = data.events_among(touched)
    log_now, gone = since_forgotten(data.copy_with(log=before), changes.forgotten)
    users, places = _users_now(data, fresh, gone)
    items = live.items.admitting(texts(fresh.item_ids(rows[rows["say"] == Say.FULL])))
    exported = _with_users_at(places, log_now)
    stored = fresh.events(users.positions(user_ids)[owners], rows, items, data.interpretation)

    # --keep has been through the data's own items and users, but not through those that are new.
    offers = items.offers
    kept_items = items.having(all_hold(kept.on_items, offers.searchable, len(offers), quiet=True))
    kept_items &= ~flags(each in kept.other_items for each in items.ids)
    kept_items[: len(data.items)] = True
    kept_users = all_hold(kept.on_users, users.fields, len(users), quiet=True)
    kept_users &= ~flags(each in kept.other_users for each in users.ids)
    counting = stored.item >= 0
    wanted = counting & kept_items[stored.item] & kept_users[stored.user]
    wanted &= _meet_conditions(data, kept, fresh, rows, user_ids[owners])
    if offers is not items:
        stored.offer = offers.positions(fresh.item_ids(rows))
    stored = data.timed(stored.take(wanted))
    repeated, surplus = in_both(stored, exported, data, are_guests(users.ids))

    fates = {
        "used": int((~repeated).sum() - surplus.sum()),
        "already in the events": int(repeated.sum() + surplus.sum()),
        LEFT_OUT: int((counting & ~wanted).sum()),
        "merely shown, ignored or of an unknown type": int((~counting).sum()),
        "beyond the say of one browser client": int(are_muted.sum()),
    }
    counts = {
        "For items that the data does not have": int((stored.item >= len(live.items)).sum()),
        "Changes to items": len({each.item_id for each in changes.items}),
        "Left out, of forgotten users": len(before) - len(exported),
    }
    account = Account(
        holds="feedback", source=opened.name, form="feedback store", rows=fates, counts=counts
    )
    log.info("\n".join(account.lines(full=False)))
    exported = exported.take(~surplus) if surplus.any() else exported
    lacks_sessions = exported.session is None and stored.session is not None
    by_moment = lacks_sessions and has_baskets(data)

    def adapted(log: Events) -> Events:
        # Or the few posted sessions would be the only ones, and every basket before them lost.
        return log.copy_with(session=visits_of(log, by_moment)) if lacks_sessions else log

    events = adapted(exported).followed_by(stored.take(~repeated))
    # Whoever was merely shown something is no user.
    is_known = flags(
        each in data.users.position or each in fresh.facts.by_user for each in users.ids
    )
    kept_users &= is_known | np.isin(np.arange(len(users)), events.user)
    events.item = _among(kept_items)[events.item]
    events.user = look_up(_among(kept_users), events.user, -1)
    if events.offer is not None:
        events.offer = look_up(
            _among(kept_items[items.products_of(np.arange(len(offers)))]), events.offer, -1
        )
    items, users = items.take(np.flatnonzero(kept_items)), users.take(np.flatnonzero(kept_users))
    accounts = [*without_their_rejections(data.accounts, changes.forgotten), account]
    joined = data.with_replaced(touched, events, items, users.without_unused_labels(), adapted)
    read_up_to = (data.feedback or {}) | {opened.identity: changes.last}
    return joined.copy_with(
        accounts=accounts,
        hidden=live.hidden,
        removed=live.removed,
        numbered_ids=data.numbered_ids,
        users_written_at=data.users_written_at,
        feedback=read_up_to,
        fingerprint=fingerprint_of(data),
        kept=data.kept,
        origin=data.origin and data.origin | {"feedback": lasting_address(store)},
    )


def without_forgotten(data: Dataset, store: str) -> Dataset:
    """Return the data without the users that a store has forgotten, and with no other feedback."""
    with closing(Store(store, read_only=True)) as opened:
        forgotten = opened.forgotten_users()
    log, gone = since_forgotten(data, forgotten)
    kept, accounts = np.flatnonzero(~gone), without_their_rejections(data.accounts, forgotten)
    log = _with_users_at(renumbered(kept, len(data.users)), log)
    left = Dataset.of(
        log,
        data.items,
        data.users.take(kept).without_unused_labels(),
        data.interpretation,
        accounts,
    )
    return left.copy_with(users_written_at=data.users_written_at, origin=data.origin)


def _touched_by(fresh: FreshEvents, rows: Array, data: Dataset) -> RowRule:
    """Return the rule for the exported events that the stored `rows` and the rest bear on.

    It marks a user's events all or none, so that a cluster can leave the others where they are.
    """
    ids = {*fresh.user_ids, *fresh.concerned_by(fresh.lost_digests, data.users)}
    named, visits = data.users.positions(ids), rows["time"][rows["session"] >= 0]
    since = visits.min(initial=np.inf) - LONGEST_DELAY
    is_dated = data.interpretation.dated

    def touched(part: Dataset) -> Bools:
        log = part.events
        # A guest's order may be a posted visit's sale.
        marked = look_up(are_guests(part.users.ids), log.user, True) & (len(visits) > 0)
        marked &= ~(is_dated & (log.filled("time") < since))
        # These two rows tell the export's last position, and whether it has times of day.
        for telling in (log.filled("position"), log.filled("time") % DAY) if len(log) else ():
            marked[np.nan_to_num(telling, nan=-np.inf).argmax()] = True
        users = np.append(log.user[marked], named[named >= 0] - part.first_user)
        return marked | np.isin(log.user, users[users >= 0])

    return touched


def _users_now(data: Dataset, fresh: FreshEvents, gone: Bools) -> tuple[Entities, Ints]:
    """Return the users after feedback, with their posted facts, and where each history went.

    The second has, for each of the data's users, the position of the user who now owns their
    history, or -1. `gone` marks those who were forgotten and have not come back.
    """
    kept, known = np.flatnonzero(~gone & ~fresh.were_merged(data.users.ids)), texts(fresh.user_ids)
    users, places = data.users.take(kept).admitting(known), renumbered(kept, len(data.users))
    heirs, visitors = fresh.merged_into(known)
    exported = data.users.positions(visitors)
    places[exported[exported >= 0]] = users.positions(known[heirs[exported >= 0]])
    posted = fresh.facts.fields_of(users.ids, users, np.arange(len(users)))
    return users.copy_with(fields={**users.fields, **posted}), places


def _with_users_at(places: Ints, log: Events) -> Events:
    """Return the log with its users renumbered by `places`, less the rows of those placed at -1."""
    moved = log.copy_with(user=look_up(places, log.user, -1))
    return moved.take((moved.user >= 0) | (log.user < 0))


def _among(kept: Bools) -> Ints:
    return renumbered(np.flatnonzero(kept), len(kept))


def _meet_conditions(
    data: Dataset, kept: Kept, fresh: FreshEvents, rows: Array, user_ids: Array
) -> Bools:
    """Return a mask of the stored rows that meet the conditions of `--keep` on events.

    A condition on a column that the store has no counterpart of leaves all the rows in.
    """

    def labels(names: list[str | None]) -> Labels:
        codes, distinct = pd.factorize(np.array(names, object))
        return Labels.single("category", distinct, codes)

    by_role: dict[str, Field] = {}
    if kept.on_events:
        by_role = {
            "user": labels(user_ids.tolist()),
            "item": labels([*fresh.item_ids(rows)]),
            "event": labels(fresh.type_names(rows)),
            "rating": Numbers(kind="number", values=rows["rating"].astype(str).astype(float)),
            "weight": Numbers(kind="number", values=rows["quantity"].astype(float)),
            "time": Numbers(kind="date", values=rows["time"]),
        }
    fields = {names[0]: by_role[role] for role, names in data.roles.items() if role in by_role}
    met = np.ones(len(rows), bool)
    for condition in kept.on_events:
        if condition.field not in fields:
            note(f"Stored events have no {condition.field}, so '{condition}' leaves them all in.")
            continue
        field = fields[condition.field]
        if isinstance(field, Labels) and condition.operator in ("<", "<=", ">", ">="):
            fields[condition.field] = field = _as_numbers(field)
        unstated = ~field.known & (condition.field in data.roles.get("weight", ()))
        met &= condition.holds(fields) | unstated
    return met


def _as_numbers(ids: Labels) -> Numbers:
    numbers = np.array(list(map(parse_number, ids.labels)), float)
    return Numbers(kind="number", values=np.where(ids.known, ids.members.dot(numbers), np.nan))
