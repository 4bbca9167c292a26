"""The Dataset: one id space for items and one for users, and what is known about them."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from nextpick.arrays import Bools, Floats, look_up
from nextpick.data.account import Account
from nextpick.data.entities import Catalogue, Entities, are_guests
from nextpick.data.events import Events
from nextpick.data.histories import Histories, taste_of
from nextpick.data.rules import Rules
from nextpick.data.sessions import Sessions
from nextpick.errors import NextpickError, plural
from nextpick.records import Record, stored


class Dataset(Record, stored_as="dataset"):
    items: Catalogue = stored(rename={"rows": "items"})
    users: Entities = stored(rename={"rows": "users"})
    histories: Histories
    sessions: Sessions | None = None  # where the events have sessions or positions
    anonymous: Events
    rules: Rules
    accounts: list[Account]
    hidden: tuple[str, ...] | list[str] = ()  # ids of items that no list may hold
    feedback: dict[str, int] | None = None  # by store, the number of its last change in here
    # Added events by their unknown types, with quantities for weights, until those get a meaning.
    unexplained: dict[str, Events] | None = None
    log: Events | None  # the rows as they came; a model file keeps only the histories

    @classmethod
    def of(
        cls,
        log: Events,
        items: Catalogue,
        users: Entities,
        rules: Rules,
        accounts: Iterable[Account] = (),
    ) -> Self:
        nameless = log.user < 0
        known = log.take(~nameless) if nameless.any() else log
        return cls(
            items=items,
            users=users,
            histories=Histories.merge(known, rules, len(users), len(items)),
            sessions=Sessions.of(known, rules, len(items)),
            anonymous=log.but(context=None).take(nameless),
            rules=rules,
            accounts=list(accounts),
            log=log,
        )

    def __repr__(self) -> str:
        pairs = plural(len(self.histories.taste.columns), "pair")
        users, items = plural(len(self.users), "user"), plural(len(self.items), "item")
        return f"<Dataset: {users}, {items}, {pairs}>"

    def report(self, full: bool = True) -> str:
        """How the tables were read, with every row accounted for."""
        return "\n".join(line for account in self.accounts for line in account.lines(full))

    @property
    def events(self) -> Events:
        if self.log is None:
            raise NextpickError("A trained model keeps no event log. Read the events again.")
        return self.log

    @property
    def roles(self) -> dict[str, list[str]]:
        """The columns of the events that had each role."""
        return next((each.roles for each in self.accounts if each.holds == "events"), {})

    @property
    def has_histories(self) -> bool:
        return len(self.histories.taste.columns) > 0

    @property
    def has_times(self) -> bool:
        return self.histories.time is not None or self.anonymous.time is not None

    @property
    def has_order(self) -> bool:
        """Whether it is known what came first in a history, by times or by positions."""
        return self.has_times or bool(self.total(lambda part: part.histories.position is not None))

    @cached_property
    def is_customer(self) -> Bools:
        """For each user, whether they are more than one guest's order, or all are such orders.

        A guest's history teaches the models, but no list is made for it or tested on it.
        """
        guests = are_guests(self.users.ids)
        return guests if guests.all() else ~guests

    def by_customers(self, events: Events) -> Bools:
        return look_up(self.is_customer, events.user, False)

    def of_parts(self, measure: Callable[["Dataset"], Any]) -> Iterable[Any]:
        """A measure of each part of the users. Here there is one part; a cluster holds many."""
        return [measure(self)]

    def total(self, measure: Callable[["Dataset"], Any]) -> Any:
        return sum(self.of_parts(measure))

    @cached_property
    def newest(self) -> float:
        """The time of the newest event, which is "now" for everything that ages; NaN if none."""
        logs = [time for time in (self.histories.time, self.anonymous.time) if time is not None]
        return float(np.fmax.reduce([np.fmax.reduce(t, initial=np.nan) for t in logs] + [np.nan]))

    @cached_property
    def fans(self) -> Floats:
        """How many users like each item."""
        return self.total(lambda part: part.histories.likes.column_sums())

    @property
    def typical_lengths(self) -> tuple[float, float]:
        """For a like picked at random: how many likes its user has, and how many its item has."""

        def squared_lengths(part: Dataset) -> float:
            return np.square(part.histories.likes.lengths, dtype=float).sum()

        squares = self.total(squared_lengths)
        return float(squares / self.fans.sum()), float(self.fans @ self.fans / self.fans.sum())

    def reviews(self) -> tuple[Events, Floats]:
        """Each user's standing view of each item, and every anonymous row, with their tastes."""
        tastes = self.histories.taste.values, taste_of(self.anonymous, self.rules)
        return self.histories.as_events().followed_by(self.anonymous), np.concatenate(tastes)

    def with_log(self, log: Events) -> Self:
        """The same items and users with other events, as a split needs."""
        rules = self.rules.for_events(log)
        return self.of(log, self.items, self.users, rules, self.accounts)

    def extended(self, items: Catalogue, users: Entities, events: Events) -> Self:
        """With more items, users and events. Known ones keep their positions."""
        nameless = events.user < 0
        histories = self.histories.but(taste=self.histories.taste.resized(len(users), len(items)))
        sessions = self.sessions
        if sessions is not None:
            sessions = sessions.but(items=sessions.items.resized(len(sessions), len(items)))
        if not nameless.all():
            known = events.take(~nameless).placed_after(histories.as_events())
            if fresh := Sessions.of(known, self.rules, len(items)):
                sessions = fresh if sessions is None else sessions.followed_by(fresh)
            histories = histories.extended(known, self.rules, len(users), len(items))
        return self.but(
            items=items,
            users=users,
            histories=histories,
            sessions=sessions,
            anonymous=self.anonymous.followed_by(events.but(context=None).take(nameless)),
            log=None,
        )
