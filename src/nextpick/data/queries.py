"""A batch of queries. A known user, a stranger's basket and a newcomer are all just histories."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.data.fields import Field
from nextpick.data.fresh import CLOCK_SKEW, FreshEvents, Say, in_current_visits
from nextpick.data.histories import Histories, taste_of
from nextpick.data.meaning.interpretation import DISLIKE
from nextpick.data.quotable import USUAL, Quotable
from nextpick.data.recipients import ANYONE, Recipients
from nextpick.data.rules.references import NO_SCOPE, Scope
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.sparse_loops import have_positive, row_maxima
from nextpick.support.arrays import Array, Bools, Floats, Ints, Texts, reciprocal
from nextpick.support.lazy import lazy

Derived = TypeVar("Derived")

STEP_BACK = 0.7  # in a visit, each item weighs this share of the one after it
OLDER_SHARE = 0.4  # the rest of a history weighs at most this share of its focus


@dataclass(eq=False)
class Queries:
    """A batch of queries: a history for each, and the facts, text and context that go with them.

    It is never changed in place. Freezing it would triple the time of the copies that a list makes.
    """

    histories: Histories
    users: Ints  # each query's user, or -1
    as_trained: Bools | bool = False  # for each, whether the history is the one in the Dataset
    recipients: Recipients = ANYONE
    # These hold for every query of the batch; each field has one row.
    profile: Mapping[str, Field] = field(default_factory=dict)
    context: Mapping[str, Field] = field(default_factory=dict)
    texts: Texts | None = None  # but here each has its own, which it searches for
    is_for_browser: bool = False  # so a search reads only the fields that anyone may see
    repeat: bool = False  # seen items are wanted too
    preferences: Sequence[str] = ()
    has_soft_rules: bool = False  # the owner's, which may prefer some items
    anchor: int | None = None  # the item that the lists are to be like
    is_basket: bool = False  # the focus is in the cart, and is all that the lists must leave out
    focus_leads: bool = True  # False under a ranker, which has learned how far it should
    stated: frozenset[int] = frozenset()  # items that the query itself calls liked or disliked
    viewed: frozenset[int] = frozenset()  # and those that it calls just viewed
    quotable: Quotable = USUAL
    scope: Scope = NO_SCOPE  # of their conditions and preferences
    named_offers: Sequence[int] = ()  # of the items that the request names, which tell a size
    moments: Floats | None = None  # in a replay, each one's own in the place of the scope's
    taste: Sparse = field(init=False)  # the histories'

    def __post_init__(self) -> None:
        self.taste = self.histories.taste

    @classmethod
    def of_users(cls, data: Dataset, users: Ints) -> Self:
        """Return a query for each user's position, with their trained history. -1 is a newcomer."""
        in_a_row = len(users) and users[0] >= 0 and (len(users) == 1 or (np.diff(users) == 1).all())
        if in_a_row:
            return cls(data.histories.take(slice(users[0], users[-1] + 1)), users, True)
        if users.max(initial=-1) < 0:  # newcomers need no history read from the model file
            nothing = Sparse.from_rows([[]] * len(users), len(data.items))
            return cls(Histories(taste=nothing), users, True)
        return cls(data.histories.take(users), users, True)

    @classmethod
    def of_items(cls, items: Ints, width: int) -> Self:
        """Return a query for each item: a new user who likes it alone, among `width` items."""
        taste = Sparse.of(np.ones_like(items), items, None, width)
        return cls(Histories(taste=taste), np.full(len(items), -1, np.int32))

    @classmethod
    def of_ids(
        cls, data: Dataset, user_ids: Sequence[str] | Texts, at: float | None = None
    ) -> Self:
        """Return a query for each user's id, with their posted facts and fresh events.

        A visit that is under way, now or `at` a moment, is the focus. An unknown or forgotten user
        has no history but their fresh events.
        """
        if (fresh := data.fresh) is None:
            return cls.of_users(data, data.users.positions(user_ids))
        owners, rows = fresh.rows_of(user_ids)
        queries, events = cls._with_fresh(data, fresh, user_ids, owners, rows)
        if facts := fresh.facts.fields_of(user_ids, data.users, queries.users):
            queries = queries.for_recipients(facts=facts)
        if events is None or not len(visit := in_current_visits(owners, rows, at)):
            return queries
        events = events.take(visit)
        events = events.take((events.item >= 0) & (taste_of(events, data.interpretation) > 0))
        likes = queries.histories.likes  # which lack what was taken back or disliked since
        events = events.take(likes.has(events.user, events.item))
        lengths = np.bincount(events.user, minlength=len(queries))
        items = Sparse.of(lengths, events.item, None, likes.width)
        return queries._with_focus(items, is_basket=False) if len(events) else queries

    @classmethod
    def for_others(cls, data: Dataset, user_ids: Sequence[str] | Texts) -> Self:
        """Return these users' histories as they count for others: without their muted events.

        An event whose sender's clock runs ahead counts from when it was accepted.
        """
        if (fresh := data.fresh) is None:
            return cls.of_ids(data, user_ids)
        owners, rows = fresh.rows_of(user_ids)
        owners, rows = (each[rows["say"] != Say.MUTED] for each in (owners, rows))
        ahead = rows["time"] - (accepted := rows["change"] / 1e6)
        np.copyto(rows["time"], accepted, where=(ahead > 0) & (ahead <= CLOCK_SKEW))
        return cls._with_fresh(data, fresh, user_ids, owners, rows)[0]

    @classmethod
    def _with_fresh(
        cls,
        data: Dataset,
        fresh: FreshEvents,
        user_ids: Sequence[str] | Texts,
        owners: Ints,
        rows: Array,
    ) -> tuple[Self, Events | None]:
        """Return the users' queries with these of their fresh rows, and the rows as events."""
        users = data.users.positions(user_ids)
        users[fresh.have_lost_history(user_ids)] = -1
        queries, (heirs, visitors) = cls.of_users(data, users), fresh.merged_into(user_ids)
        if visitors:
            earlier = data.histories.take(data.users.positions(visitors)).as_repeats()
            queries = queries.followed_by(data, earlier.copy_with(user=heirs[earlier.user]))
        if not len(rows):
            return queries, None
        events = data.timed(fresh.events(owners, rows, data.items, data.interpretation))
        return queries.followed_by(data, events.take(events.item >= 0)), events

    def __len__(self) -> int:
        return len(self.users)

    def copy_with(self, **changes: Any) -> Self:
        """Return a copy with some fields changed, in a fifth of the time that `replace` takes."""
        own = vars(copy := object.__new__(type(self)))
        own.update(vars(self), **changes)
        for cached in "_derived", "has_dislikes":
            own.pop(cached, None)
        copy.taste = copy.histories.taste
        return copy

    @lazy
    def has_dislikes(self) -> bool:
        """Whether any of the histories holds a dislike."""
        return bool(np.count_nonzero(self.taste.values < 0))

    @property
    def has_text(self) -> bool:
        """Whether they search for texts."""
        return self.texts is not None

    def searched(self, fields: Iterable[str]) -> list[str]:
        """Return those of some fields without a public role that their searches may read."""
        return [e for e in fields if not self.is_for_browser or e.casefold() in self.quotable.shown]

    def likes_anything(self) -> Bools:
        """Return a mask of the queries that like at least one item."""
        return have_positive(self.taste)

    def take(self, rows: Ints | slice) -> Self:
        """Return a batch of the given queries."""
        as_trained = self.as_trained if isinstance(self.as_trained, bool) else self.as_trained[rows]
        return self.copy_with(
            histories=self.histories.take(rows),
            users=self.users[rows],
            as_trained=as_trained,
            recipients=self.recipients.take(rows),
            texts=None if self.texts is None else self.texts[rows],
            moments=None if self.moments is None else self.moments[rows],
        )

    def for_recipients(self, **parts: Any) -> Self:
        """Return a copy with the given fields of its `Recipients` replaced."""
        return self.copy_with(recipients=replace(self.recipients, **parts))

    def row(self, row: int) -> Self:
        """Return a batch of one of the queries."""
        return self if len(self) == 1 else self.derived(row, lambda: self.take(slice(row, row + 1)))

    def with_tastes(self, values: Floats) -> Self:
        """Return a copy with other tastes, one for each entry of the histories."""
        histories = self.histories.copy_with(taste=self.taste.with_values(values))
        return self.copy_with(histories=histories, as_trained=False)

    def followed_by(self, data: Dataset, events: Events) -> Self:
        """Return a copy with later events merged in, whose users are rows of these queries."""
        sizes = len(self), len(data.items)
        histories = self.histories.extended(events, data.interpretation, *sizes)
        untouched = np.bincount(events.user, minlength=len(self)) == 0
        return self.copy_with(histories=histories, as_trained=untouched & self.as_trained)

    def continued_by(self, data: Dataset, events: Events) -> Self:
        """Return a copy with events placed after these histories, whatever their own clock says.

        Their times stand where they can. Without times or positions, the rows are in order.
        """
        if data.interpretation.dated and events.time is not None:
            begins = np.full(len(self), np.nan)
            np.fmin.at(begins, events.user, events.time)
            delays = np.fmax(self._latest_times() + 1 - begins, 0)
            times = events.time + delays[events.user]
            return self.followed_by(data, events.copy_with(time=times, position=None))
        return self._in_steps(data, events, events.steps())

    def with_newest(self, data: Dataset, items: Sparse, together: bool) -> Self:
        """Return a copy with each row of `items` as that query's newest events.

        They share one moment if `together`, and otherwise come in their order.
        """
        events = Events(user=items.rows, item=items.columns)
        if (usual := data.interpretation.usual_quantity) != 1:
            events.weight = np.full(len(events), usual, np.float32)
        steps = np.arange(len(events), dtype=float) - items.starts[events.user]
        return self._in_steps(data, events, np.zeros(len(events)) if together else steps)

    def focused_on(self, data: Dataset, items: Sparse, is_basket: bool) -> Self:
        """Return a copy with each row of `items` as that query's newest events and its focus.

        A row is a basket or else what was just viewed, oldest first.
        """
        return self.with_newest(data, items, together=is_basket)._with_focus(items, is_basket)

    def _in_steps(self, data: Dataset, events: Events, steps: Floats) -> Self:
        """Return a copy with events that lie `steps` after the newest, in seconds or positions."""
        times = positions = None
        if data.has_times:
            times = np.fmax(self._latest_times(), data.newest)[events.user] + 1 + steps
        elif data.has_order:
            positions = steps
        return self.followed_by(data, events.copy_with(time=times, position=positions))

    def _latest_times(self) -> Floats:
        times = self.histories.time
        return np.full(len(self), np.nan) if times is None else row_maxima(self.taste.starts, times)

    def _with_focus(self, items: Sparse, is_basket: bool) -> Self:
        """Return a copy in which each row of `items` is that query's focus.

        Each row's items must be in its history. A row without any has a focus of all 0.
        """
        taste, rows = self.taste, items.rows
        later = items.starts[rows + 1] - 1 - np.arange(len(rows))
        weights = np.ones(len(later)) if is_basket else np.maximum(STEP_BACK**later, 1e-3)
        width, focus = np.int64(taste.width), np.zeros(len(taste.values), np.float32)
        entries = (taste.rows * width + taste.columns).searchsorted(rows * width + items.columns)
        focus[entries] = weights  # of an item that comes twice, the later stands
        histories = self.histories.copy_with(focus=focus)
        return self.copy_with(
            histories=histories, is_basket=is_basket, repeat=is_basket or self.repeat
        )

    def focus_alone(self) -> Self:
        """Return a copy whose histories hold only the focus, with its weights as their tastes."""

        def make() -> Any:
            focus = self.histories.focus
            assert focus is not None
            histories = self.histories.copy_with(taste=self.taste.with_values(focus))
            return self.copy_with(histories=histories.where(focus > 0), as_trained=False)

        return self.derived("focus", make)

    def led_by_focus(self) -> Self:
        """Return a copy whose tastes favour the focus, for a model that does not read a focus.

        The rest of each history is scaled down to at most `OLDER_SHARE` of the focus's weight.
        Without a focus, or unless `focus_leads`, nothing changes.
        """
        taste, focus = self.taste, self.histories.focus
        if focus is None or not self.focus_leads:
            return self
        older = np.where(focus > 0, 0, taste.values)
        leading, rest = (taste.with_values(np.abs(each)).row_sums() for each in (focus, older))
        scale = np.where(leading > 0, np.minimum(1, OLDER_SHARE * leading * reciprocal(rest)), 1)
        led = self.with_tastes(focus + taste.with_values(older).scaled(scale).values)
        return led.copy_with(as_trained=(leading == 0) & self.as_trained)

    def hidden(self) -> Sparse:
        """Return a sparse matrix, queries by items, whose entries the lists must leave out.

        They are all that was seen or, with repeats, only the dislikes and the basket.
        """
        taste, focus = self.taste, self.histories.focus
        if not self.repeat:
            return taste
        in_basket = focus > 0 if self.is_basket and focus is not None else False
        return taste.where((taste.values < 0) | in_basket)

    def within(self, items: int) -> Self:
        """Return the queries cut to the first `items` items, for a model that knows no more."""
        if items >= self.taste.width:
            return self
        return self.derived(
            ("within", items), lambda: self.copy_with(histories=self.histories.within(items))
        )

    def derived(self, key: Hashable, make: Callable[[], Derived]) -> Derived:
        """Return `make()`, cached on this batch under `key`, so that several models share it."""
        known = vars(self).setdefault("_derived", {})
        return known[key] if key in known else known.setdefault(key, make())

    def without_dislikes(self) -> Self:
        """Return the queries with their disliked items as merely seen."""
        if not self.has_dislikes:
            return self
        milder = self.with_tastes(np.maximum(self.taste.values, 0))
        return milder.copy_with(as_trained=self.as_trained)

    @property
    def has_facts(self) -> bool:
        """Whether a profile or posts give any facts, besides those of the users table."""
        return bool(self.profile or self.recipients.facts)

    def are_strangers(self, data: Dataset) -> Bools:
        """Return a mask of the queries of which nothing is known: no like, fact or rule."""
        strangers = ~self.likes_anything() & (not self.has_soft_rules)
        names = {*self.profile, *self.recipients.facts, *data.users.fields}
        for name in names if strangers.any() else ():
            strangers &= (fact := self.user_field(data, name)) is None or ~fact.known
        return strangers

    def user_field(self, data: Dataset, name: str) -> Field | None:
        """Return a fact as a field with a row for each query, or None if there is no such fact.

        It comes from the profile, or else from what was posted, or else from the users table.
        """
        if name in self.profile:
            return self.profile[name].take(np.zeros(len(self), np.int32))
        if name in self.recipients.facts:
            return self.recipients.facts[name]
        return data.users.fields[name].take(self.users) if name in data.users.fields else None

    def with_opinions(self, data: Dataset, liked: Sequence[int], disliked: Sequence[int]) -> Self:
        """Return this single query with likes and dislikes that overrule its history."""
        if not liked and not disliked:
            return self
        old, scale = self.histories, data.interpretation.scale
        in_focus = np.zeros(len(old.taste.values), bool) if old.focus is None else old.focus > 0
        liked = [item for item in liked if item not in old.taste.columns[in_focus]]
        said = dict.fromkeys(liked, 1.0) | dict.fromkeys(disliked, DISLIKE)
        items, taste = np.array(list(said), np.int32), np.array(list(said.values()), np.float32)
        kept = ~np.isin(old.taste.columns, items)
        order = np.argsort(np.append(old.taste.columns[kept], items))

        def joined(column: np.ndarray | None, fresh: object) -> np.ndarray | None:
            if column is None:
                return None
            added = np.full((len(items), *column.shape[1:]), fresh, column.dtype)
            return np.concatenate([column[kept], added])[order]

        # Beside real ratings, a like stands at the top of the scale and a dislike at the bottom.
        rated = scale and old.rating is not None and not np.isnan(old.rating[kept]).all()
        ratings = np.where(taste > 0, scale.high, scale.low) if scale and rated else np.nan
        columns, values = joined(old.taste.columns, items), joined(old.taste.values, taste)
        assert columns is not None
        position = 0.0
        if old.position is not None:  # after the history, but before its focus
            before_focus = old.position[in_focus].min(initial=np.inf) - 0.5
            position = min(np.fmax.reduce(old.position, initial=0) + 1, before_focus)
        histories = Histories(
            taste=Sparse.of(np.array([len(order)]), columns, values, old.taste.width),
            rating=joined(old.rating, ratings),
            time=None if old.time is None else joined(old.time, data.newest),
            position=joined(old.position, position),
            first=joined(old.first, np.nan),
            count=joined(old.count, 1),
            focus=joined(old.focus, 0),
            by_action=old.by_action and {n: joined(each, 0) for n, each in old.by_action.items()},  # type: ignore[misc]
        )
        return self.copy_with(histories=histories, as_trained=False, stated=frozenset(said))
