"""The Dataset: one id space for items and one for users, and what is known about them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nextpick.data.entities import (
    GUEST,
    Catalogue,
    Entities,
    ItemValues,
    are_guests,
    in_id_order,
)
from nextpick.data.events import Events
from nextpick.data.fresh import FreshEvents
from nextpick.data.histories import Histories, taste_of
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.data.products.eligibility import Eligibility
from nextpick.data.products.offers import split_key
from nextpick.data.report import summary
from nextpick.data.report.account import Account
from nextpick.data.report.examples import examples_of
from nextpick.data.rules.conditions import Condition
from nextpick.data.sessions import Sessions
from nextpick.kernels.growing import grown
from nextpick.kernels.sparse import Sparse
from nextpick.records import Record, stored, unsaved
from nextpick.support.arrays import Bools, Floats, Ints, Texts, flags, look_up, tally, texts
from nextpick.support.errors import NextpickError, plural
from nextpick.support.markup import as_html


class Kept(NamedTuple):
    """The conditions of `--keep`, and the ids that they ruled out."""

    on_items: list[Condition]
    on_users: list[Condition]
    on_events: list[Condition]
    other_items: set[str]
    other_users: set[str]


class Place(NamedTuple):
    """Where the users of a cluster's shard stand among all."""

    first_user: int
    all_users: int
    are_all_guests: bool


# It marks rows of the events of one part of the users. A cluster sends it to its workers, so it may
# hold arrays and numbers, but no Dataset.
RowRule = Callable[["Dataset"], Bools]


class Dataset(Record, stored_as="dataset"):
    """Events, items and users as they were understood. `nextpick.read` makes one."""

    items: Catalogue = stored(rename={"rows": "items"})
    users: Entities = stored(rename={"rows": "users"})
    histories: Histories
    # The same by item, where `items` are products of several. It tells sizes and colours.
    item_histories: Histories | None = stored(rename={"items": "offers"}, default=None)
    sessions: Sessions | None = None  # where the events have sessions or positions
    anonymous: Events
    interpretation: Interpretation = stored(stored_as="rules")
    accounts: list[Account]
    hidden: set[str] = field(default_factory=set)  # ids of items that no list may hold
    removed: set[str] = field(default_factory=set)  # the same, until they are sent again
    users_written_at: float = 0.0  # when the users table was; 0 where there is none
    numbered_ids: list[str] = field(default_factory=list)  # user_id or item_id, to go out as such
    feedback: dict[str, int] | None = None  # by store, the number of its last change in here
    fingerprint: dict[str, list[int]] | None = None  # of the export, once the data differs from it
    actions: list[int] | None = None  # those among the events, and negative for undoing one
    # Added events by their unknown types, with quantities for weights, until those get a meaning.
    unexplained: dict[str, Events] | None = None
    log: Events | None  # the rows as they came; a model file keeps only the histories
    fresh: FreshEvents | None = unsaved()  # from a feedback store, on top of the histories
    kept: Kept | None = unsaved()
    saved_at: float | None = unsaved()  # when the model file that it came from was
    origin: dict[str, Any] | None = unsaved()  # how to read it again, unless it came from frames
    place: Place | None = unsaved()

    def __post_init__(self) -> None:
        self.hidden, self.removed = set(self.hidden), set(self.removed)

    @classmethod
    def of(
        cls,
        log: Events,
        items: Catalogue,
        users: Entities,
        interpretation: Interpretation,
        accounts: Iterable[Account] = (),
    ) -> Self:
        """Build a Dataset from an event log, merging its rows into histories and sessions."""
        nameless = log.user < 0
        known = log.take(~nameless) if nameless.any() else log
        sizes = len(users), len(items.offers)
        by_item = None if log.offer is None else known.by_offer()
        return cls(
            item_histories=None
            if by_item is None
            else Histories.merge(by_item, interpretation, *sizes),
            items=items,
            users=users,
            histories=Histories.merge(known, interpretation, len(users), len(items)),
            sessions=Sessions.of(known, interpretation, len(items)),
            anonymous=log.copy_with(context=None).take(nameless),
            interpretation=interpretation,
            accounts=list(accounts),
            actions=[] if log.action is None else np.unique(log.action).tolist(),
            log=log,
        )

    def __repr__(self) -> str:
        pairs = plural(len(self.histories.taste.columns), "pair")
        users, items = plural(len(self.users), "user"), self.items.counted
        return f"<Dataset: {users}, {items}, {pairs}>"

    def _repr_html_(self) -> str:
        return as_html("Dataset", self.summary(), self.report(full=False).splitlines())

    def report(self, full: bool = True) -> str:
        """How the tables were read, with every row accounted for.

        Args:
            full: Also give each table's format and fields, and every rejected row.
        """
        lines = (
            account.lines(full, self.examples() if account.holds == "events" else ())
            for account in self.accounts
        )
        return "\n".join(line for some in lines for line in some)

    def summary(self) -> list[str]:
        """Return lines on the size, sparsity, cold users and items, long tail and time span."""
        items = self.items
        lengths, sessions, oldest = map(np.hstack, zip(*self.of_parts(_extent), strict=True))
        lines = summary.of_users(lengths, self.fans.sum(), self.is_customer, len(items), items.noun)
        lines += summary.of_items(items.ids, self.audience_sizes, sessions, items.noun)
        if self.has_times:
            lines.append(summary.of_times(oldest.min(), self.newest, self.interpretation.dated))
        return lines

    @property
    def audience_sizes(self) -> Ints:
        """For each item, the number of its users or, in data without users, of its rows."""
        items = self.histories.taste.columns if self.has_histories else self.anonymous.item
        return np.bincount(items, minlength=len(self.items))

    def examples(self) -> list[str]:
        """Return a few events in words, as they were understood.

        A model file gives none, as it keeps no rows.
        """
        if self.log is None:
            return []
        if self.log.offer is not None and len(by_item := self.log.by_offer()):
            return examples_of(by_item, self.items.offers, self.users, self.interpretation)
        return examples_of(self.log, self.items, self.users, self.interpretation)

    @property
    def events(self) -> Events:
        """The event log. Asking for it is an error where none is kept, as in a trained model."""
        if self.log is None:
            raise NextpickError("A trained model keeps no event log. Read the events again.")
        return self.log

    @property
    def roles(self) -> dict[str, list[str]]:
        """The columns of the events that had each role."""
        return next((each.roles for each in self.accounts if each.holds == "events"), {})

    @property
    def has_catalogue(self) -> bool:
        """Whether a table of items was read."""
        return any(each.holds == "items" for each in self.accounts)

    @property
    def has_histories(self) -> bool:
        """Whether any event belongs to a user."""
        return len(self.histories.taste.columns) > 0

    @property
    def has_times(self) -> bool:
        """Whether the events have times."""
        return self.histories.time is not None or self.anonymous.time is not None

    @property
    def has_order(self) -> bool:
        """Whether it is known what came first in a history, by times or by positions."""
        return self.has_times or bool(self.total(lambda part: part.histories.position is not None))

    @cached_property
    def is_customer(self) -> Bools:
        """For each user, whether they are no guest. Where all are guests, all count as customers.

        A guest's history teaches the models, but no list is made for it or tested on it.
        """
        guests = are_guests(self.users.ids)
        return guests if (self.place.are_all_guests if self.place else guests.all()) else ~guests

    @property
    def customer_ids(self) -> Texts:
        """The ids of everyone who gets a batch list, including users known only from feedback."""
        ids = self.users.ids[self.is_customer]
        if self.fresh is None:
            return ids
        ids = ids[~self.fresh.have_lost_history(ids)]
        new = in_id_order(self.fresh.user_ids)
        return texts(dict.fromkeys([*ids, *new[~are_guests(new)]]))

    def knows(self, user_id: str) -> bool:
        """Return whether the user is known, from training or feedback.

        Training no longer counts for a user who was forgotten, or merged into another.
        """
        fresh = self.fresh
        if fresh and fresh.knows(user_id):
            return True
        if user_id not in self.users.position:
            return False
        return not (fresh and fresh.have_lost_history([user_id])[0])

    def visitor_id(self, session: str) -> str:
        """Return the user id for a session without a user, as reading would have given it."""
        roles = self.roles
        sessions_are_users = "session" in roles and roles["session"] == roles.get("user")
        return session if sessions_are_users else GUEST + session

    @cached_property
    def eligibility(self) -> Eligibility:
        """Which offers pass conditions and are on sale."""
        items, listed = self.items, self.items.offers.listed
        offered = np.ones(len(items.offers), bool) if listed is None else listed.copy()
        offered[
            [row for each in self.hidden | self.removed for row in items.offers_named(each)]
        ] = False
        return Eligibility(items, offered)

    @property
    def shown(self) -> Bools:
        """For each product, whether it has an offer that is listed, and not hidden or removed."""
        return self.eligibility.shown.products

    def is_hidden(self, offer: int) -> bool:
        """Tell whether an offer's item, or its whole product, is hidden or removed."""
        items = self.items
        own, product = items.offers.ids[offer], items.ids[items.products_of(np.array(offer))]
        names = {own} if product in items.offers.position else {own, product}
        return not (self.hidden.isdisjoint(names) and self.removed.isdisjoint(names))

    def item_view(self) -> Self | None:
        """Return the same users with their histories by item, or None without several offers."""
        if (offers := self.items.offers) is self.items:
            return None
        histories = self.item_histories
        if histories is None:
            histories = Histories(taste=Sparse.empty(len(self.users), len(offers)))
        view = self.copy_with(items=offers, histories=histories, item_histories=None)
        view.sessions, view.anonymous, view.newest = None, Events.none(), self.newest
        return view

    @cached_property
    def item_sales(self) -> Floats:
        """For the first offer of each item, how many users picked it. See `Histories.picks`."""
        nameless = self.anonymous.by_offer()
        liked = nameless.item[taste_of(nameless, self.interpretation) > 0]
        sales = tally(liked, len(self.items.offers))
        if self.item_histories is None:
            return sales
        return sales + self.item_histories.picks().column_sums()

    def timed(self, events: Events) -> Events:
        """Return events that have calendar times, with those times adapted to this data.

        If the data's times have no calendar, each event gets the newest of them. If the data has no
        times, they become positions or, where it has no order at all, are dropped.
        """
        if self.has_times and not self.interpretation.dated:
            return events.copy_with(time=np.full(len(events), self.newest))
        if self.has_times:
            return events
        return events.copy_with(time=None, position=events.time if self.has_order else None)

    def change_items(
        self,
        values: ItemValues,
        listed: Iterable[str],
        hidden: Mapping[str, bool],
        removed: Mapping[str, bool],
    ) -> Ints:
        """Add, change, hide or remove items, and return the products that have new values.

        It works in place, at a cost that follows the change. `listed` has the ids that now count as
        in the catalogue. `hidden` and `removed` set or clear those marks, by id.
        """
        eligibility, items, before = self.eligibility, self.items, len(self.items)
        keys = {*(key for key, _ in values), *hidden, *removed}
        products = {items.position.get(split_key(key)[0], -1) for key in keys}
        changed, size, offers = items.put(values, listed), len(items), items.offers
        for marked, marks in (self.hidden, hidden), (self.removed, removed):
            marked.difference_update(marks)
            marked.update(item for item, is_marked in marks.items() if is_marked)
        named = {row for key in keys for row in items.offers_named(split_key(key)[0])}
        rows = np.fromiter(named, np.int32)
        offered = ~flags(map(self.is_hidden, named))
        offered &= offers.listed is None or offers.listed[rows]
        products = products.union(items.products_of(rows).tolist()) - {-1}
        items.note_new_words(products, {name for _, own in values for name in own})
        eligibility.change(rows, offered, np.fromiter(products, np.int32))
        if self.item_histories is not None and self.item_histories.taste.width < len(offers):
            self.item_histories = self.item_histories.widened(len(offers))
        if len(vars(self).get("item_sales", offers)) < len(offers):
            self.item_sales = grown(self.item_sales, len(offers), 0)
        if size > before:
            self.histories = self.histories.widened(size)
            if self.sessions is not None:
                wider = self.sessions.items._replace(width=size)
                self.sessions = self.sessions.copy_with(items=wider)
            for counts in vars(self).keys() & {"fans", "seen_by"}:
                setattr(self, counts, grown(getattr(self, counts), size, 0))
        return changed

    def with_own_items(self) -> Self:
        """Return a copy whose items can be changed in place without changing this Dataset."""
        return self.copy_with(
            items=self.items.copy(), hidden=set(self.hidden), removed=set(self.removed)
        )

    def by_customers(self, events: Events) -> Bools:
        """Return a mask of the events that belong to a customer, and not to a guest or nobody."""
        return look_up(self.is_customer, events.user, False)

    @property
    def first_user(self) -> int:
        """The position of its first user among all, which is above 0 only for a cluster's shard."""
        return self.place.first_user if self.place else 0

    @property
    def sample_share(self) -> float:
        """The share of the users whose events are at hand. Only a cluster has fewer than all."""
        return 1.0

    @property
    def sample(self) -> "Dataset":
        """An ordinary Dataset of the events at hand."""
        return self

    def sampling(self, users: Ints) -> tuple[Self, Bools]:
        """Return the data with these users first in line for its sample, and a mask of that."""
        return self, np.ones(len(self.users), bool)

    def check_model(self, model: Any) -> None:
        """Refuse a model that cannot be trained where the events are."""

    def fit(self, model: Any) -> None:
        """Fill a model's learned fields. A cluster runs some of its steps on the shards."""
        model.fit(self)

    def parted(self, held_out: RowRule) -> tuple[Self, Events]:
        """Return the data without the marked events, and those of them that are at hand."""
        log, marked = self.events, held_out(self)
        return self.with_log(log.take(~marked).copy_with(offer=None)), log.take(marked)

    def events_among(self, needed: RowRule) -> Events:
        """Return events that include the needed ones: all here, and no others on a cluster."""
        return self.events

    def with_replaced(
        self,
        needed: RowRule,
        log: Events,
        items: Catalogue,
        users: Entities,
        adapted: Callable[[Events], Events],
    ) -> Self:
        """Return a Dataset of other items and users, in which `log` replaces `events_among`.

        Any other events stay, as `adapted` makes them. Known items must keep their positions, and
        known users their order.
        """
        return self.of(log, items, users, self.interpretation)

    def of_parts(self, measure: Callable[["Dataset"], Any]) -> Iterable[Any]:
        """Return `measure` of each part of the users: one part here, and many on a cluster."""
        return [measure(self)]

    def total(self, measure: Callable[["Dataset"], Any]) -> Any:
        """Return the sum of `measure` over the parts of the users, here or on a cluster."""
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

    @cached_property
    def seen_by(self) -> Floats:
        """How many users have seen each item."""
        return self.total(lambda part: part.histories.taste.column_counts())

    @cached_property
    def typical_lengths(self) -> tuple[float, float]:
        """For a like picked at random: how many likes its user has, and how many its item has."""

        def squared_lengths(part: Dataset) -> float:
            return np.square(part.histories.likes.lengths, dtype=float).sum()

        squares = self.total(squared_lengths)
        return float(squares / self.fans.sum()), float(self.fans @ self.fans / self.fans.sum())

    def reviews(self) -> tuple[Events, Floats]:
        """Return an event for each history entry and each anonymous row, and the taste of each."""
        tastes = self.histories.taste.values, taste_of(self.anonymous, self.interpretation)
        return self.histories.as_events().followed_by(self.anonymous), np.concatenate(tastes)

    def with_log(self, log: Events) -> Self:
        """Return a Dataset of the same items and users with other events, as a split needs."""
        interpretation = self.interpretation.for_events(log)
        return self.of(log, self.items, self.users, interpretation, self.accounts)

    def extended(self, items: Catalogue, users: Entities, events: Events) -> Self:
        """Return a copy with these items and users, and with `events` merged into the histories.

        Known items and users must keep their positions. The copy has no event log.
        """
        nameless = events.user < 0
        taste = self.histories.taste.resized(len(users), len(items))
        histories = self.histories.copy_with(taste=taste)
        sessions = self.sessions
        if sessions is not None:
            sessions = sessions.copy_with(items=sessions.items.resized(len(sessions), len(items)))
        if not nameless.all():
            known = events.take(~nameless).placed_after(histories.as_events())
            if fresh := Sessions.of(known, self.interpretation, len(items)):
                sessions = fresh if sessions is None else sessions.followed_by(fresh)
            histories = histories.extended(known, self.interpretation, len(users), len(items))
        by_item = None
        if (view := self.item_view()) is not None:
            by_item = view.extended(items.offers, users, events.by_offer()).histories
        return self.copy_with(
            items=items,
            users=users,
            histories=histories,
            item_histories=by_item,
            sessions=sessions,
            anonymous=self.anonymous.followed_by(events.copy_with(context=None).take(nameless)),
            log=None,
        )


def _extent(part: Dataset) -> tuple[Ints, Ints, float]:
    """Return the lengths of the histories and of the sessions, and the oldest time."""
    times = (part.reviews()[0] if part.log is None else part.log).time if part.has_times else None
    sessions = part.sessions.items.lengths if part.sessions else np.empty(0, int)
    oldest = np.inf if times is None else np.fmin.reduce(times, initial=np.inf)
    return part.histories.taste.lengths, sessions, oldest
