"""What changes do to a Dataset: for a server, a command, the library and retraining."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from operator import itemgetter

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field, Value
from nextpick.data.fresh import FreshEvents, digest, erased
from nextpick.data.products.offers import split_key
from nextpick.live.changes import EXISTS, HIDDEN, Changes, FactChange, FieldChange, change_at
from nextpick.reading.typed_values import field_kinds, typed
from nextpick.support.arrays import Ints, look_up
from nextpick.support.errors import NextpickError, listing, note, plural
from nextpick.values.dates import format_day
from nextpick.values.kinds import Kind


def apply_changes(data: Dataset, changes: Changes, user_fields: Mapping[str, Field]) -> Ints:
    """Change the data in place, and return the items that have new values.

    The result is the same in any batches. An item with its first events becomes pending.
    """
    data.fresh = fresh = data.fresh or FreshEvents(len(data.items))
    if (counters := vars(data).get("counters")) is None:  # they will count all when first read
        return _apply(data, fresh, changes, user_fields)
    ids = list({split_key(each.item_id)[0] for each in changes.items})
    products = data.items.positions(ids)
    waiting = (each for each, product in zip(ids, products, strict=True) if product < 0)
    users = _users_of(changes, fresh, data).union(*map(fresh.audience, waiting))
    with counters.recounting(list(users)) if users else nullcontext():
        changed = _apply(data, fresh, changes, user_fields)
    if ((data.items.positions(ids) != products) & (products >= 0)).any():
        del vars(data)["counters"]  # an item has taken its events to another product
    return changed


def _users_of(changes: Changes, fresh: FreshEvents, data: Dataset) -> set[str]:
    """Return the ids of the users whose events these changes add, move or erase."""
    merged = {user for each in changes.merges for user in (each.visitor, each.customer)}
    digests = {*changes.forgotten, *(digest(each) for each in merged if each == erased(each))}
    return merged.union(changes.events.user_id.labels, fresh.concerned_by(digests, data.users))


def _apply(
    data: Dataset, fresh: FreshEvents, changes: Changes, user_fields: Mapping[str, Field]
) -> Ints:
    # These are for the rows that are held already. The store has applied them to the new ones.
    steps = [(change, partial(fresh.forget, user)) for user, change in changes.forgotten.items()]
    steps += [
        (n, partial(fresh.merge, v, into, dropped=same)) for n, v, into, same in changes.merges
    ]
    heard = set().union(*(step(change) for change, step in sorted(steps, key=itemgetter(0))))
    if len(changes.events.change):
        fresh.add(changes.events, changes.actions)
        fans = look_up(data.fans, data.items.positions(changes.events.item_id.labels), 0)
        heard |= fresh.note_audiences(changes.events, fans == 0)
    _add_facts(data, fresh, changes.facts, user_fields)
    changed, heard_rows = apply_item_changes(data, changes.items), data.items.positions(heard)
    data.items.pending.update(heard_rows[heard_rows >= 0].tolist())
    return changed


def apply_item_changes(data: Dataset, changes: Sequence[FieldChange]) -> Ints:
    """Change the items in place, and return those that have new values.

    The catalogue is the truth as of its reading, and lacks only what came after its writing.
    """
    if not changes:
        return np.empty(0, np.int32)
    items, kinds, is_listed = data.items, field_kinds(data.items), data.items.offers.listed
    read, written = change_at(items.read_at), change_at(items.written_at)
    values: list[tuple[str, dict[str, Value]]] = []
    listed, hidden, removed, unfit = set(), {}, {}, []
    for change in changes:
        key, field = change.item_id, change.field
        item, market = split_key(key)
        if market and "market" not in items.roles:
            unfit.append(f"item {item!r}: {field} is for a market, and the catalogue has none.")
            continue
        if field == HIDDEN and change.kind is None:
            hidden[item] = bool(change.value)
            continue
        in_catalogue = any(is_listed is None or is_listed[row] for row in items.offers_named(key))
        is_removal = field == EXISTS and change.value is False
        removed[item] = is_removal and (change.change > written or not in_catalogue)
        if not is_removal and (change.change > read or not in_catalogue):
            if not values or values[-1][0] != key:
                values.append((key, {}))
            if change.change > written or in_catalogue:
                listed.add(key)
            try:
                if field != EXISTS:
                    values[-1][1][field] = _value(change, kinds.get(field), data)
            except NextpickError as error:
                unfit.append(f"item {item!r}: {field} {error}")
    _note_unfit(unfit)
    return data.change_items(values, listed, hidden, removed)


def _add_facts(
    data: Dataset, fresh: FreshEvents, changes: Sequence[FactChange], fields: Mapping[str, Field]
) -> None:
    """Add posted facts to the fresh events.

    A users table that was written later overrules a posted fact, unless it has a blank there.
    """
    users, written, unfit = data.users, change_at(data.users_written_at), []
    for change in changes:
        user, name = change.user_id, change.field
        row = users.position.get(user) if name in users.fields else None
        if change.change <= written and row is not None and users.fields[name].shown(row):
            continue
        try:
            value = _value(change, fields[name].kind if name in fields else None, data)
            fresh.add_fact(user, name, value, change.change, fields[name])
        except NextpickError as error:
            unfit.append(f"a user's {name} {error}")
    _note_unfit(unfit)


def _note_unfit(unfit: list[str]) -> None:
    if unfit:
        count = plural(len(unfit), "stored value")
        note(f"Kept, but not applied to this model: {count}. {listing(unfit, 3)}")


def _value(change: FieldChange | FactChange, kind: Kind | None, data: Dataset) -> Value:
    """Return a change's value as it was accepted, or typed again if this model has another kind."""
    value = change.value
    if kind is None:
        raise NextpickError("is no field that it knows.")
    if kind == change.kind:
        return value
    if change.kind == "date" and isinstance(value, float):
        value = format_day(value)
    return typed(value, kind, data.interpretation)
