"""Rows of events, items and facts are checked and typed here, before anything is changed."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field
from nextpick.data.fresh import CLOCK_SKEW
from nextpick.data.meaning.event_types import UNKNOWN
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.data.products.offers import IN_MARKET, offer_key
from nextpick.lists.askers import Asker
from nextpick.live.changes import EXISTS, HIDDEN, UNDOING, Event, FactChange, FieldChange
from nextpick.reading.typed_values import (
    check_ratings,
    field_kinds,
    number_or_time,
    typed,
    usual_names,
)
from nextpick.support.errors import NextpickError, listing, naming, unknown
from nextpick.values.kinds import Kind

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

Row = Mapping[str, Any]


def validate_events(data: Dataset, rows: Iterable[Row], first: int = 0) -> list[Event]:
    """Return the rows as events, or raise an error that names the first bad one, from `first`."""
    events, now = [], time.time()
    for place, row in enumerate(rows, first):
        with naming(f"Event {place}:"):
            seconds = now
            if row["time"] is not None:
                with naming("time"):
                    seconds = number_or_time(row["time"], "date", data.interpretation)
            if not 0 <= seconds <= now + CLOCK_SKEW:
                raise NextpickError("its time is before 1970 or in the future.")
            check_ratings(data.interpretation, [row["rating"]])
            if not any(who := Asker.of(row["user_id"], row["session"])):
                raise NextpickError("give a user_id, a session or both.")
        event = Event._make(map(row.get, Event._fields))
        if event.id is not None and _undoes(data.interpretation, event):
            event = event._replace(id=UNDOING + event.id)
        events.append(event._replace(user_id=who.id_in(data), time=seconds))
    return events


def _undoes(interpretation: Interpretation, event: Event) -> bool:
    is_negative = min(event.quantity or 0, event.value or 0) < 0
    return is_negative or interpretation.event_type(event.event or "").meaning == "undo"


def notes_on(data: Dataset, events: Sequence[Event]) -> list[str]:
    """Return notes on the events that will not count, or not yet.

    They share an id with another, or have an unknown item or type.
    """
    notes = []
    pairs = {(each.user_id, each.id, each.item_id) for each in events if each.id is not None}
    if len({pair[:2] for pair in pairs}) < len(pairs):
        notes.append(
            "Events on different items have the same id, so only the first of them counts. Give "
            "each line of an order its own id, and send the others again."
        )
    notes += notes_on_items(data, dict.fromkeys(each.item_id for each in events))
    types = dict.fromkeys(each.event for each in events if each.event and each.rating is None)
    if strange := [repr(name) for name in types if data.interpretation.event_type(name) == UNKNOWN]:
        notes.append(
            f"Unknown event types: {listing(strange, 5)}. They are stored, and count once the "
            "model is trained with an --event-weight for them."
        )
    return notes


def notes_on_items(data: Dataset, item_ids: Iterable[str]) -> list[str]:
    """Return the note, if one is due, on events whose items the catalogue lacks."""
    strange = [repr(item) for item in item_ids if item not in data.items.position]
    return (
        [f"Not ids in the catalogue, so kept for later: {listing(strange, 5)}."] if strange else []
    )


def validate_items(
    data: Dataset, rows: Iterable[tuple[str, Row]], new_fields: Mapping[str, Kind] | None = None
) -> list[FieldChange]:
    """Return what the rows change. Each comes with its item's id, and has `hidden` or any fields.

    "title" always names the title, and "product_id" the product. A row that names a market changes
    the item's offer there, and any other row all its offers.
    """
    changes, kinds = list[FieldChange](), field_kinds(data.items) | dict(new_fields or {})
    usual, market = usual_names(data.items), data.items.roles.get("market", [None])[0]
    for item_id, row in rows:
        before = len(changes)
        with naming(f"Item {item_id!r}:"):
            if IN_MARKET in item_id:
                raise NextpickError("an id may not hold the control character 31.")
            with naming(str(market)):
                where = market and typed(row.get(market), "category", data.interpretation)
            key = offer_key(item_id, str(where or ""))
            for name, value in row.items():
                field = name if name in kinds else usual.get(name, name)
                with naming(name):
                    if name == HIDDEN:
                        changes += _hiding(data, item_id, value, kinds.get(HIDDEN))
                    elif field in kinds and field != market:
                        value = typed(value, kinds[field], data.interpretation)
                        changes.append(FieldChange(key, field, value, kinds[field]))
                if field not in kinds and name != HIDDEN:
                    raise unknown("item field", name, kinds)
        if len(changes) == before:
            changes.append(FieldChange(key, EXISTS, None, None))
    return changes


def validate_removal(data: Dataset, item_id: str) -> list[FieldChange]:
    """Return the changes that remove an item, or each item of a product. Refuse an unknown id."""
    if item_id not in data.items.position and item_id not in data.removed:
        raise NextpickError(f"No item has the id {item_id!r}.")
    ids = dict.fromkeys(
        data.items.offers.ids[data.items.offers_named(item_id)].tolist() or [item_id]
    )
    return [FieldChange(each, EXISTS, False, None) for each in ids]


def _hiding(data: Dataset, item_id: str, value: object, kind: Kind | None) -> list[FieldChange]:
    """A catalogue may have a field of this name too. The flag comes last, so a store keeps it."""
    if not (text := str(typed(value, "category", data.interpretation) or "").lower()):
        return []
    flag = [FieldChange(item_id, HIDDEN, _FLAGS[text], None)] if text in _FLAGS else []
    if kind is None and not flag:
        raise NextpickError(f"takes true or false, not {text!r}.")
    if kind is None:
        return flag
    value = int(_FLAGS[text]) if flag and kind == "number" else value
    return [FieldChange(item_id, HIDDEN, typed(value, kind, data.interpretation), kind), *flag]


def validate_facts(
    data: Dataset, rows: Iterable[Row], fields: Mapping[str, Field]
) -> list[FactChange]:
    """Return what the rows change. Each has a `user_id`, and any of these fields."""
    changes, names = [], {name.casefold(): name for name in fields}
    for row in rows:
        for given in (each for each in row if each != "user_id"):
            if not fields:
                raise NextpickError("The model uses no facts about users. Train it with --users.")
            with naming(f"User {row['user_id']!r}:"):
                if (name := names.get(given.casefold())) is None:
                    raise unknown("fact", given, fields)
                with naming(name):
                    fact = typed(row[given], fields[name].kind, data.interpretation)
            changes.append(FactChange(row["user_id"], name, fact, fields[name].kind))
    return changes
