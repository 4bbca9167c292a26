"""A model with the feedback that has come since it was trained. One thread at a time uses it."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nextpick.data.fields import Field, Labels
from nextpick.data.queries import Queries
from nextpick.errors import NextpickError, log, note, printable, unknown
from nextpick.feedback.meaning import as_events, hidden_after, item_tables
from nextpick.feedback.store import Event, ItemChange, Store, Unavailable, digest
from nextpick.ranking.controls import ListOptions
from nextpick.reading.additions import read_facts
from nextpick.recommender import Recommender
from nextpick.server.messages import LARGEST_K, NewEvent, NewItem, Request, rows_of

SLOW_FAILURE, PAUSE = 0.5, 10.0  # seconds; a store that fails this slowly is left alone that long
CLOCK_SKEW = 86_400.0
LISTED_VALUES = 200

Rows = list[dict[str, Any]]


class Live:
    def __init__(self, recommender: Recommender, store: Store) -> None:
        self.recommender, self.store = recommender, store
        self.folded = (recommender.data.feedback or {}).get(store.identity, 0)
        self.store_works = True
        self._edited, self._retry_at = self.folded, 0.0
        self._forgotten: set[str] = set()
        self._fresh: dict[str, list[Event]] = {}

    def refresh(self, users: Collection[str]) -> None:
        """Read what the next answers depend on. Without the store, they go on from the model."""
        self._fresh, started = defaultdict(list), time.monotonic()
        if started < self._retry_at:
            return
        try:
            last_edit, events = self.store.fresh(users, self.folded)
            if last_edit > self._edited:
                edits = self.store.edits(self._edited)
                self._forgotten |= set(edits.forgotten)
                self._change_items(edits.items)
                self._edited = last_edit
        except Unavailable as error:
            if self.store_works:
                log.warning(printable(f"{error}. Lists go on without fresh feedback."))
            self.store_works = False
            if time.monotonic() - started > SLOW_FAILURE:
                self._retry_at = time.monotonic() + PAUSE
            return
        self.store_works = True
        for event in events:
            self._fresh[event.user_id].append(event)

    def lists(self, users: Sequence[str | None], k: int, where: Sequence[str]) -> list[Rows]:
        """Several users' lists at once, which costs far less than one by one."""
        rec = self.recommender
        controls = rec.controls(k, {"where": where})
        columns = rec.answer(self._queries(users), controls, np.arange(len(users)))
        lists: list[Rows] = [[] for _ in users]
        for row in rows_of(columns):
            lists[row["user_id"]].append(row)
            row["user_id"] = users[row["user_id"]]
        return lists

    def recommend(self, asked: Request) -> Rows:
        if asked.k + asked.offset > LARGEST_K:
            raise NextpickError(f"k and offset together may be {LARGEST_K} at most.")
        rec, user = self.recommender, None if asked.user is None else str(asked.user)
        options: ListOptions = {name: getattr(asked, name) for name in ListOptions.__annotations__}  # type: ignore[assignment]
        wishes = asked.liked, asked.disliked, asked.profile, asked.text, asked.prefer, asked.context
        query = rec.query(self._queries([user]), *wishes)
        controls = rec.controls(asked.k + asked.offset, options)
        if not self.knows(user):
            note(unknown_user(user))
        return rows_of(rec.answer(query, controls, np.array([user], object)))[asked.offset :]

    def knows(self, user: str | None) -> bool:
        return user is None or user in self._fresh or self._position(user) >= 0

    def similar_users(self, user: str, k: int, where: Sequence[str]) -> Rows:
        if self._position(user) < 0:
            raise NextpickError(f"The model has no user with the id {user!r}.")
        rows = rows_of(self.recommender.similar_users(user, k + len(self._forgotten), where))
        kept = [row for row in rows if digest(row["user_id"]) not in self._forgotten][:k]
        return [row | {"rank": rank} for rank, row in enumerate(kept, 1)]

    def search(self, text: str, k: int) -> Rows:
        """Among the items that anyone may be shown."""
        rec, items = self.recommender, self.recommender.data.items
        (permitted,) = rec.ranker.permitted(rec.query(), rec.controls(1, {}))
        found = dict.fromkeys([*items.matches(text), *items.search(text, len(items))])
        shown = [item for item in found if permitted[item]][:k]
        return [{"item_id": items.ids[item], "title": items.titles[item]} for item in shown]

    def description(self) -> dict[str, Any]:
        data, model = self.recommender.data, self.recommender.model
        fields = [
            {"name": name, "kind": field.kind, "values": _choices(field)}
            for name, field in data.items.fields.items()
        ]
        sizes = {"users": len(data.users), "items": len(data.items)}
        return {
            "model": model.name,
            "settings": repr(model),
            "report": model.report(),
            **sizes,
            "fields": fields,
        }

    def checked_events(self, events: Sequence[NewEvent]) -> list[Event]:
        rules, now = self.recommender.data.rules, time.time()
        for place, event in enumerate(events):
            if event.rating is not None and event.rating not in (rules.unrated, rules.filler):
                if rules.scale is None:
                    raise NextpickError(
                        f"Event {place} has a rating, and the model was trained without any. "
                        "Send an event type."
                    )
                if not min(rules.scale.low, 0) <= event.rating <= rules.scale.high:
                    raise NextpickError(
                        f"Event {place}: the rating must be from {rules.scale.low:g} to "
                        f"{rules.scale.high:g}."
                    )
            if not 0 <= event.seconds(now) <= now + CLOCK_SKEW:
                raise NextpickError(f"Event {place}: its time is before 1970 or in the future.")
        return [
            Event(
                str(e.user_id),
                str(e.item_id),
                e.rating,
                e.event,
                e.seconds(now),
                None if e.id is None else str(e.id),
            )
            for e in events
        ]

    def checked_items(self, items: Sequence[NewItem]) -> list[ItemChange]:
        """Only what every worker will be able to apply is stored."""
        catalogue, changes = self.recommender.data.items, []
        title = catalogue.roles.get("title", ["title"])[0]
        known = {title: catalogue.searchable["title"]} if title not in catalogue.fields else {}
        known |= catalogue.fields
        for item in items:
            fields = {
                title if name == "title" else name: value
                for name, value in (item.model_extra or {}).items()
            }
            for name in fields.keys() - known.keys():
                raise unknown("item field", name, known)
            if fields:
                read_facts(fields, known, "item field")
            changes.append(ItemChange(str(item.item_id), fields, item.hidden))
        return changes

    def _position(self, user: str | None) -> int:
        if user is None or (self._forgotten and digest(user) in self._forgotten):
            return -1
        return self.recommender.data.users.position.get(user, -1)

    def _queries(self, users: Sequence[str | None]) -> Queries:
        data = self.recommender.data
        positions = np.array([self._position(user) for user in users], np.int32)
        queries = Queries.of_users(data, positions)
        fresh = [self._fresh.get(user or "", []) for user in users]
        if not any(fresh):
            return queries
        rows = np.arange(len(users), dtype=np.int32).repeat(list(map(len, fresh)))
        events = as_events(data, [event for own in fresh for event in own], rows)
        known = events.take(events.item >= 0)
        histories = queries.histories.extended(known, data.rules, len(users), len(data.items))
        return replace(queries, histories=histories, as_trained=False)

    def _change_items(self, changes: list[ItemChange]) -> None:
        if not changes:
            return
        rec = self.recommender.but()  # other threads go on reading the one that is in place
        for table in item_tables(rec.data, changes):
            try:
                rec.add_items(table, {"id": "item_id"})
            except NextpickError as error:
                first = table[0]["item_id"]
                log.warning(printable(f"Cannot apply the changes to {first!r}: {error}"))
        self.recommender = rec.but(data=rec.data.but(hidden=hidden_after(rec.data.hidden, changes)))


def _choices(field: Field) -> list[str]:
    if isinstance(field, Labels) and field.kind != "text":
        return list(field.labels[:LISTED_VALUES])
    return []


def unknown_user(user: str | None) -> str:
    return f"Unknown user {user!r}: treated as new."
