"""What has happened to the users since training: events, facts, merging and forgetting."""

import hashlib
import heapq
import sys
import time
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from nextpick.data.entities import GUEST, Catalogue, Entities
from nextpick.data.events import Events
from nextpick.data.fields import Field, Value
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.data.meaning.weighing import LEFT_OUT, weighed
from nextpick.data.numbering import Numbering
from nextpick.data.posted_facts import PostedFacts
from nextpick.data.results import Coded
from nextpick.support.arrays import Array, Bools, Floats, Ints, Texts, flags, look_up

ADDED = sys.maxsize  # in the place of the number of a change that a program made, and no store
VISIT_GAP = 30 * 60.0  # seconds after its last event for which a visit is still under way
CLOCK_SKEW = 86_400.0  # seconds by which a posted event may lie ahead
# Of one user's events since training, lists go by the newest: so many of a browser's, and in all.
MOST_FROM_BROWSERS, MOST_OF_A_USER = 2000, 20_000


class Say(IntEnum):
    """How far an event counts beyond its own user's lists."""

    FULL = 0  # the backend's
    CAPPED = 1  # a browser's, which cannot create an item or count as a sale
    MUTED = 2  # a browser's, beyond its client's caps


class StoredEvents(NamedTuple):
    """A store's events as columns, in the order in which they were accepted. NaN is a blank."""

    change: Ints
    user_id: Coded
    item_id: Coded
    event: Coded  # None where there is no type
    rating: Floats
    quantity: Floats
    time: Floats
    session: Coded  # None where there is none
    say: Ints

    def take(self, rows: Ints) -> "StoredEvents":
        """Return these rows. The labels stay."""
        columns: list[Any] = [
            Coded(e.labels, e.codes[rows]) if isinstance(e, Coded) else e[rows] for e in self
        ]
        return StoredEvents(*columns)


_NONE, _NOBODY = np.empty(0), Coded(np.empty(0, object), np.empty(0, np.int32))
NO_EVENTS = StoredEvents(
    _NONE.astype(int), _NOBODY, _NOBODY, _NOBODY, _NONE, _NONE, _NONE, _NOBODY, _NONE.astype("i1")
)

_ROW = np.dtype(
    [
        ("change", "i8"),
        ("item", "i4"),
        ("type", "i4"),
        ("rating", "f4"),
        ("quantity", "f4"),
        ("time", "f8"),
        ("session", "i4"),
        ("say", "i1"),
        ("action", "i1"),  # of an added event, whose `quantity` is its weight
    ]
)


def digest(user_id: str) -> str:
    """Return the SHA-256 of a user's id in hexadecimal, given the id or its `erased` form."""
    return user_id[1:] if user_id[:1] == " " else hashlib.sha256(user_id.encode()).hexdigest()


def erased(user_id: str) -> str:
    """Return what a store keeps in the place of a forgotten id: a space and the id's digest.

    It has the same `digest` as the id, and no real id starts with a space.
    """
    return f" {digest(user_id)}"


def ids_with_digests(users: Entities, digests: Iterable[str]) -> list[str]:
    """Return the ids of those of a table's users who have these digests.

    The first call indexes the table, which takes a second for a million users.
    """
    if "_digests" not in vars(users):
        starts = np.array([digest(each)[:16] for each in users.ids.tolist()], "S16")
        vars(users)["_digests"] = starts[order := starts.argsort()], order
    (starts, order), wanted = vars(users)["_digests"], np.array(list(digests), "S16")
    places = starts.searchsorted(wanted)
    return users.ids[order[places[places < starts.searchsorted(wanted, "right")]]].tolist()


def in_current_visits(owners: Ints, rows: Array, at: float | None) -> Ints:
    """Return the positions of the rows in each user's newest session, if that is under way.

    `owners` and `rows` are as `FreshEvents.rows_of` gives them. The result goes user by user, and
    each user's rows from the oldest to the newest. With `at`, it is the visit of that moment.
    """
    places = np.flatnonzero((rows["session"] >= 0) & (at is None or rows["time"] <= at))
    if not len(places):
        return places
    places = places[np.lexsort((rows["time"][places], owners[places]))]
    newest = rows[places[owners[places].searchsorted(owners[places], "right") - 1]]
    is_under_way = newest["time"] >= (time.time() if at is None else at) - VISIT_GAP
    return places[is_under_way & (rows["session"][places] == newest["session"])]


def _session_code(session: str | None) -> int:
    """Return a hash of a session's name, or -1 for none.

    A hash will do, since only one user's sessions must differ, and their names would pile up.
    """
    return -1 if session is None else crc32(session.encode()) >> 1


class FreshEvents:
    """The feedback on users since training: their events and facts, merges and erasures.

    Events keep their items' ids and their types' names, so they count as soon as their item is
    known.
    """

    def __init__(self, trained_items: int = 0, keeps_all: bool = False) -> None:
        self.by_user: dict[str, bytes] = {}  # rows of `_ROW`; an array takes 100 bytes more
        self._keeps_all = keeps_all  # for training, where no query has to carry them
        self.facts = PostedFacts()
        self.trained_items = trained_items  # any further ones have been added since
        self.has_visitors = False  # whether any session has come without a user
        self._ids: dict[str, str] = {}  # by digest, as are the next three
        self._forgotten: set[str] = set()
        self._merged: set[str] = set()
        self._taken_over: dict[str, list[str]] = {}  # whose trained histories a user now has
        self._audiences: dict[str, set[str]] = {}
        self._items, self._types = Numbering(), Numbering()

    def add(self, stored: StoredEvents, actions: Ints | int = 0) -> None:
        """Append events to the rows of their users. Those that were `ADDED` come with actions."""
        rows, users = self.packed(stored), stored.user_id
        rows["action"] = actions
        order = np.argsort(users.codes.astype(np.int64) << 32 | np.arange(len(rows)))
        ends = (np.bincount(users.codes).cumsum() * _ROW.itemsize).tolist()
        packed = rows.take(order).tobytes()
        for user, start, end in zip(users.labels.tolist(), [0, *ends], ends, strict=False):
            if end > start:
                self._append(user, packed[start:end])

    def packed(self, stored: StoredEvents) -> Array:
        """Return events as rows such as `rows_of` gives, without keeping them."""
        rows = np.zeros(len(stored.change), _ROW)
        for name in "change", "rating", "quantity", "time", "say":
            rows[name] = getattr(stored, name)
        rows["item"] = stored.item_id.mapped(self._items.__getitem__, np.int32)
        rows["type"] = stored.event.mapped(self._types.__getitem__, np.int32)
        rows["session"] = stored.session.mapped(_session_code, np.int32)
        return rows

    def drop_added(self, user_ids: Iterable[str]) -> None:
        """Drop these users' events that were `ADDED`, now that the histories hold them."""
        for user in self.by_user.keys() & user_ids:
            rows = np.frombuffer(self.by_user.pop(user), _ROW)
            if len(stored := rows[rows["change"] != ADDED]):
                self.by_user[user] = stored.tobytes()

    def add_fact(self, user_id: str, name: str, value: Value, change: int, field: Field) -> None:
        """Set a fact about a user, as of the numbered change. `field` says how it is typed."""
        self._ids[digest(user_id)] = user_id
        self.facts.put(user_id, name, value, change, field)

    def note_audiences(self, stored: StoredEvents, are_followed: Bools) -> set[str]:
        """Record the users who have events on some items, and return the ids of those items.

        `are_followed` marks the items to record, among the labels of `stored.item_id`.
        """
        items, users = stored.item_id, stored.user_id
        rows = np.flatnonzero(are_followed[items.codes] & (stored.say != Say.MUTED))
        followed = items.labels[items.codes[rows]].tolist()
        for item, user in zip(followed, users.labels[users.codes[rows]].tolist(), strict=True):
            self._audiences.setdefault(item, set()).add(user)
        return set(followed)

    def audience(self, item_id: str, most: int = sys.maxsize) -> list[str]:
        """Return the ids of up to `most` users that `note_audiences` has recorded for an item.

        They are the first in sorted order, so the order in which the events came does not matter.
        """
        return heapq.nsmallest(most, self._audiences.get(item_id, ()))

    def forget(self, user_digest: str, change: int) -> set[str]:
        """Drop a user's trained history, and their events and facts up to a change.

        What the user did after that change stays. Returns the ids of the items whose recorded
        audiences may have shrunk.
        """
        self._forgotten.add(user_digest)
        self._taken_over.pop(user_digest, None)
        if (user := self._ids.get(user_digest)) is None:
            return set()
        self.facts.drop(user, change)
        _, followed = self._remove(user, change)
        if not self.knows(user):
            del self._ids[user_digest]
        return followed

    def merge(self, visitor: str, customer: str, change: int, dropped: Sequence[int]) -> set[str]:
        """Give the customer the visitor's trained history, and their events up to a change.

        `dropped` has the changes of events that both had sent, which then count once. Returns the
        ids of the items whose recorded audiences changed.
        """
        giver, taker = digest(visitor), digest(customer)
        visitor, customer = self._ids.get(giver, visitor), self._ids.setdefault(taker, customer)
        histories = self._taken_over.pop(giver, [])
        if giver not in self._merged:  # or its own has gone to someone already
            histories.append(visitor)
        self._merged.add(giver)
        self._taken_over.setdefault(taker, []).extend(histories)
        rows, followed = self._remove(visitor, change)
        both = np.frombuffer(self.by_user.pop(customer, b"") + rows.tobytes(), _ROW)
        if len(both := both[~np.isin(both["change"], dropped)]):
            self._append(customer, both[np.argsort(both["change"], kind="stable")].tobytes())
        for item in followed:
            self._audiences[item].add(customer)
        return followed

    def knows(self, user_id: str) -> bool:
        """Return whether a user has events or facts here, or has had another merged into them."""
        if user_id in self.by_user or user_id in self.facts.by_user:
            return True
        return bool(self._taken_over) and digest(user_id) in self._taken_over

    @property
    def user_ids(self) -> list[str]:
        """The ids of all the users that `knows` holds for."""
        return list(filter(self.knows, self._ids.values()))

    @property
    def lost_histories(self) -> int:
        """The number of users who were forgotten, plus that of those merged into another."""
        return len(self._forgotten) + len(self._merged)

    @property
    def lost_digests(self) -> set[str]:
        """The digests of those users."""
        return self._forgotten | self._merged

    def concerned_by(self, digests: Collection[str], trained: Entities) -> set[str]:
        """Return the ids of the users with these digests, and of any who took over from them."""
        if not digests:
            return set()
        given = self._merged.intersection(digests)
        takers = self._taken_over.items() if given else ()
        heirs = (heir for heir, of in takers if not given.isdisjoint(map(digest, of)))
        ids = {self._ids[each] for each in (*digests, *heirs) if each in self._ids}
        return ids.union(ids_with_digests(trained, digests))

    def have_lost_history(self, user_ids: Sequence[str] | Texts) -> Array:
        """Return a mask of the users whose trained history is forgotten or is now another's."""
        if not self.lost_histories:
            return np.zeros(len(user_ids), bool)
        digests = map(digest, user_ids)
        return flags(each in self._forgotten or each in self._merged for each in digests)

    def were_merged(self, user_ids: Texts) -> Bools:
        """Return a mask of the users whose trained history is now another's."""
        if not self._merged:
            return np.zeros(len(user_ids), bool)
        return flags(
            each in self._merged and each not in self._forgotten for each in map(digest, user_ids)
        )

    def merged_into(self, user_ids: Sequence[str] | Texts) -> tuple[Ints, list[str]]:
        """Return the trained histories that these users have taken over, as two parallel lists.

        The first has the place in `user_ids` of each history's new owner, and the second the id of
        the visitor whose history it was.
        """
        pairs = [
            (place, visitor)
            for place, user in enumerate(user_ids if self._taken_over else ())
            for visitor in self._taken_over.get(digest(user), ())
            if digest(visitor) not in self._forgotten
        ]
        return np.array([place for place, _ in pairs], np.int32), [each for _, each in pairs]

    def _append(self, user: str, packed: bytes) -> None:
        if user in self.by_user:
            packed = self.by_user[user] + packed
        else:
            self._ids[digest(user)] = user
            self.has_visitors |= user.startswith(GUEST)
        if len(packed) > MOST_FROM_BROWSERS * _ROW.itemsize and not self._keeps_all:
            rows = np.frombuffer(packed, _ROW)
            of_browsers = np.flatnonzero(rows["say"] != Say.FULL)
            packed = np.delete(rows, of_browsers[:-MOST_FROM_BROWSERS])[-MOST_OF_A_USER:].tobytes()
        self.by_user[user] = packed

    def _remove(self, user: str, up_to: int) -> tuple[Array, set[str]]:
        """Remove and return a user's rows up to a change, and their items that have audiences."""
        rows = np.frombuffer(self.by_user.pop(user, b""), _ROW)
        removed, left = rows[rows["change"] <= up_to], rows[rows["change"] > up_to]
        if len(left):
            self.by_user[user] = left.tobytes()
        followed = set(self.item_ids(removed)) & self._audiences.keys()
        for item in followed.difference(self.item_ids(left)):
            self._audiences[item].discard(user)
        return removed, followed

    def rows_of(self, user_ids: Iterable[str]) -> tuple[Ints, Array]:
        """Return `(owners, rows)` for the stored events of these users.

        `rows` is a structured array of `_ROW`, and `owners` has each row's place in `user_ids`.
        """
        own = {at: self.by_user[user] for at, user in enumerate(user_ids) if user in self.by_user}
        owners = np.fromiter(own, np.int32).repeat([len(e) // _ROW.itemsize for e in own.values()])
        return owners, np.frombuffer(b"".join(own.values()), _ROW)

    def item_ids(self, rows: Array) -> list[str]:
        """Return the item's id for each of the rows that `rows_of` gave."""
        return [str(self._items.names[each]) for each in rows["item"].tolist()]

    def type_names(self, rows: Array) -> list[str | None]:
        """Return the event type, or None, for each of the rows that `rows_of` gave."""
        return [self._types.names[each] for each in rows["type"].tolist()]

    def events(
        self, owners: Ints, rows: Array, items: Catalogue, interpretation: Interpretation
    ) -> Events:
        """Return the rows that `rows_of` gave as weighed Events, whose users are `owners`.

        A row that is no event, or whose item is unknown, has the item -1.
        """
        ratings = np.where(rows["rating"] == interpretation.unrated, np.nan, rows["rating"])
        distinct, codes = np.unique(rows["type"], return_inverse=True)
        names = [self._types.names[each] for each in distinct.tolist()]
        types = [interpretation.event_type(name or "") for name in names]
        codes[~np.isnan(ratings) | flags(name is None for name in names)[codes]] = -1
        no_event = look_up(flags(each.meaning in LEFT_OUT for each in types), codes, False)
        if interpretation.scale is None:  # a rating for an earlier model says nothing without one
            no_event |= ~np.isnan(ratings)
        else:
            no_event |= ratings == interpretation.filler
            ratings = ratings.clip(min(interpretation.scale.low, 0), interpretation.scale.high)
        events = Events(
            user=owners,
            item=np.where(no_event, np.int32(-1), items.positions(self.item_ids(rows))),
            rating=ratings if interpretation.scale else None,
            time=rows["time"].copy(),
            session=rows["session"].astype(np.int64) if (rows["session"] >= 0).any() else None,
        )
        events = weighed(events, types, codes, rows["quantity"].copy(), interpretation)
        if (are_weighed := rows["change"] == ADDED).any():
            events.weight = np.where(are_weighed, rows["quantity"], events.filled("weight"))
            events.action = np.where(are_weighed, rows["action"], events.filled("action"))
        return events
