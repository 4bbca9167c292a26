"""What a store's changes do to a Dataset: for a server, a command, the library and retraining."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.dates import format_day
from nextpick.data.fields import Kind, Value
from nextpick.data.fresh import FreshEvents
from nextpick.feedback.schema import EXISTS, HIDDEN, FieldChange, change_at
from nextpick.feedback.store import Changes
from nextpick.reading.item_values import field_kinds, typed
from nextpick.support.arrays import Ints
from nextpick.support.errors import NextpickError, listing, note, plural


def apply_changes(data: Dataset, changes: Changes) -> Ints:
    """In place, and with the same result in any batches. Returns the items that have new
    values, or new events that training has none like."""

    def is_untrained(item: str) -> bool:
        return (row := data.items.position.get(item)) is None or not data.fans[row]

    data.fresh = fresh = data.fresh or FreshEvents()
    fresh.add(changes.events)
    heard = fresh.note_audiences(changes.events, is_untrained)
    for user_digest, change in changes.forgotten.items():
        heard |= fresh.forget(user_digest, change)
    changed = np.append(_change_items(data, changes.items), data.items.positions(heard))
    return np.unique(changed[changed >= 0])


def _change_items(data: Dataset, changes: Sequence[FieldChange]) -> Ints:
    """The catalogue is the truth as of its reading, and lacks only what came after its writing."""
    if not changes:
        return np.empty(0, np.int32)
    items, kinds = data.items, field_kinds(data.items)
    read, written = change_at(items.read_at), change_at(items.written_at)
    values: dict[str, dict[str, Value]] = defaultdict(dict)
    listed, hidden, unfit = set(), {}, []
    for change in changes:
        item, field = change.item_id, change.field
        row = items.position.get(item)
        in_catalogue = row is not None and (items.listed is None or items.listed[row])
        if field == HIDDEN:
            hidden[item] = bool(change.value)
        elif change.change > read or not in_catalogue:
            own = values[item]
            if change.change > written or in_catalogue:
                listed.add(item)
            try:
                own |= {} if field == EXISTS else {field: _value(change, kinds.get(field), data)}
            except NextpickError as error:
                unfit.append(f"item {item!r}: {field} {error}")
    if unfit:
        count = plural(len(unfit), "stored value")
        note(f"Kept, but not applied to this model: {count}. {listing(unfit, 3)}")
    return data.change_items(values, listed, hidden)


def _value(change: FieldChange, kind: Kind | None, data: Dataset) -> Value:
    """As it was typed when it was accepted, unless the field has another kind in this model."""
    value = change.value
    if kind is None:
        raise NextpickError("is no field of the catalogue.")
    if kind == change.kind:
        return value
    if change.kind == "date" and isinstance(value, float):
        value = format_day(value)
    return typed(value, kind, data.interpretation)
