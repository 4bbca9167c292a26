"""Histories: a row for each user, with one entry for each item that they have seen."""

from typing import Self

import numpy as np

from nextpick.data.events import Events
from nextpick.data.meaning.actions import Action
from nextpick.data.meaning.interpretation import DISLIKE, Interpretation
from nextpick.data.merging import ByAction, main_actions, merged
from nextpick.kernels.sequences import later_entries
from nextpick.kernels.sparse import Sparse
from nextpick.records import Record, stored, unsaved
from nextpick.support.arrays import Array, Bools, Floats, Ints
from nextpick.support.lazy import lazy

_ACTIONS = list(Action)  # by number, which is quicker than Action(number)
UNBOUGHT = 0.1  # the worth of a view or a like, in purchases, as evidence of a size or a colour
PAIR_COLUMNS = ("rating", "weight", "time", "position", "first", "count", "acted")


class Histories(Record, stored_as="histories"):
    """A sparse matrix of tastes, users by items, and columns with a value for each entry."""

    # Above 0 is liked, and how strongly; below 0 is disliked; a stored 0 is merely seen.
    taste: Sparse = stored("users", "items", "pairs")
    rating: Floats | None = stored("pairs", blanks=True, default=None)  # the latest
    weight: Floats | None = stored("pairs", default=None)  # of what stands; below 0 is a dislike
    time: Floats | None = stored("pairs", blanks=True, default=None)  # the latest
    position: Floats | None = stored("pairs", blanks=True, default=None)  # the latest
    first: Floats | None = stored("pairs", blanks=True, default=None)  # moment, if not the latest
    acted: Floats | None = stored("pairs", blanks=True, default=None)  # see `action_times`
    count: Floats | None = stored("pairs", default=None)  # of the events that stand
    by_action: ByAction | None = stored("pairs", default=None)  # None if all are the usual action
    # By action, the time of its latest event, for when the main one is undone. See `times_of`.
    latest: ByAction | None = stored("pairs", blanks=True, default=None)
    # In a query, how much each entry leads the list: those of a basket or of the visit under way.
    focus: Floats | None = unsaved()

    @classmethod
    def merge(
        cls,
        events: Events,
        interpretation: Interpretation,
        users: int,
        items: int,
        earlier: tuple[Floats, Floats] | None = None,
    ) -> Self:
        """Return the histories that events make, of shape (users, items).

        No event may be anonymous. `earlier` is as `merged` takes it.
        """
        pairs, count, by_action, acted, latest = merged(
            events, interpretation, users, items, earlier
        )
        starts = pairs.user.searchsorted(np.arange(users + 1, dtype=np.int32))
        lengths = starts[1:] - starts[:-1]
        return cls(
            taste=Sparse.of(lengths, pairs.item, taste_of(pairs, interpretation), items),
            rating=pairs.rating,
            weight=pairs.weight,
            time=pairs.time,
            position=pairs.position,
            first=pairs.first,
            acted=acted,
            count=count,
            by_action=by_action,
            latest=latest,
        )

    def __len__(self) -> int:
        return self.taste.height

    @lazy
    def likes(self) -> Sparse:
        """A sparse matrix of the shape of `taste`, with a 1 for each liked item."""
        return self.taste.where(self.taste.values > 0).as_ones()

    @property
    def counts(self) -> Floats:
        """For each entry, the number of its events that stand."""
        return np.ones_like(self.taste.values) if self.count is None else self.count

    @property
    def moment(self) -> Floats | None:
        """What puts a history in order: its times, or else its positions."""
        return self.position if self.time is None else self.time

    @lazy
    def later(self) -> Floats:
        """For each entry, how many of its history are newer. Entries of one moment share a mean."""
        taste = self.taste
        if self.moment is None:
            return np.zeros_like(taste.values)
        return later_entries(taste.starts, self.moment)

    def take(self, rows: Ints | slice) -> Self:
        """Return the histories of the given users, in which -1 gives an empty one."""
        taste = self.taste
        starts, entries = taste.entries_of(rows)
        return self._of_entries(
            Sparse(starts, taste.columns[entries], taste.values[entries], taste.width), entries
        )

    def within(self, items: int) -> Self:
        """Return the histories cut down to the first `items` items."""
        known = self.where(self.taste.columns < items)
        return known.copy_with(taste=known.taste._replace(width=items))

    def where(self, kept: Bools) -> Self:
        """Return the histories with only the entries that a mask marks."""
        return self._of_entries(self.taste.where(kept), kept)

    def _of_entries(self, taste: Sparse, entries: Array | slice) -> Self:
        fields = {
            name: None if (each := getattr(self, name)) is None else each[entries]
            for name in (*PAIR_COLUMNS, "focus")
        }
        by_action = self.by_action and {n: each[entries] for n, each in self.by_action.items()}
        latest = self.latest and {n: each[entries] for n, each in self.latest.items()}
        return self.restore(fields | {"taste": taste, "by_action": by_action, "latest": latest}, {})

    def widened(self, items: int) -> Self:
        """Return the same histories in a matrix that is `items` wide."""
        wider = self.copy_with(taste=self.taste._replace(width=items))
        if "likes" in vars(self):
            vars(wider)["likes"] = self.likes._replace(width=items)
        return wider

    def standing(self, interpretation: Interpretation) -> ByAction:
        """Return `by_action`, or build it if it is None because all events are the usual action.

        By the action's name, it has an array of shape (entries, 2): the weight and the number of
        the events that stand.
        """
        if self.by_action is not None:
            return self.by_action
        weights = self.as_events().filled("weight").clip(0)
        both = np.column_stack([weights, self.counts * (weights > 0)])
        return {Action(interpretation.usual_action).name: both}

    def picks(self) -> Sparse:
        """Return `taste` with 1 for what was bought, less for other likes, and 0 for the rest.

        Where all the events are of one action, any like is 1.
        """
        liked, bought = self.taste.values > 0, (self.by_action or {}).get(Action.PURCHASE.name)
        if self.by_action is None:
            return self.taste.with_values(liked)
        return self.taste.with_values(
            liked * np.where(bought is not None and bought[:, 0] > 0, 1, UNBOUGHT)
        )

    def main_action(self, entry: int, interpretation: Interpretation) -> tuple[Action, int]:
        """Return the action that says most about an entry, and how often the user took it."""
        if self.by_action is None:
            count = 1 if self.count is None else int(self.count.item(entry))
            return _ACTIONS[interpretation.usual_action], count
        done = {name: each[entry, None] for name, each in self.by_action.items() if each[entry, 0]}
        if not done:
            return Action.UNSTATED, 1
        action = _ACTIONS[main_actions(done).item()] if len(done) > 1 else Action[next(iter(done))]
        return action, int(done[action.name][0, 1])

    def first_times(self) -> Floats:
        """Return the time of each entry's first event. NaN is unknown."""
        if self.time is None:
            return np.full(len(self.taste.values), np.nan)
        return self.time if self.first is None else np.fmin(self.first, self.time)

    def action_times(self) -> Floats:
        """Return the time of each entry's rating, dislike or main action. NaN is unknown."""
        if self.acted is not None:
            return self.acted
        actions = sum(each[:, 0] > 0 for each in (self.by_action or {}).values())
        return np.where(actions > 1, np.nan, self.as_events().filled("time"))

    def times_of(self, action: str, interpretation: Interpretation) -> Floats:
        """Return the time of each entry's latest event of an action. NaN is unknown."""
        if self.latest is not None:
            return self.latest.get(action, np.full(len(self.taste.values), np.nan))
        is_main = main_actions(self.standing(interpretation)) == Action[action]
        return np.where(is_main, self.action_times(), np.nan)

    def as_events(self) -> Events:
        """Return one event for each entry, in the order of the entries."""
        return Events(
            user=self.taste.rows,
            item=self.taste.columns,
            rating=self.rating,
            weight=self.weight,
            time=self.time,
            position=self.position,
            first=self.first,
        )

    def as_repeats(self) -> Events:
        """Return as many events for each entry as it counts, which share its weight."""
        events, counts = self.as_events(), self.counts
        if events.weight is not None:
            events.weight = events.weight / counts
        return events.take(np.arange(len(counts)).repeat(counts.astype(int)))

    def extended(
        self, events: Events, interpretation: Interpretation, users: int, items: int
    ) -> Self:
        """Return histories of shape (users, items) with later events merged into these."""
        pairs, counts = [self.as_events()], [self.counts]
        acted = [self.action_times()]
        events = events.placed_after(pairs[0])
        if self.by_action is not None:
            whole, is_rated = pairs[0], ~np.isnan(pairs[0].filled("rating"))
            pairs = [whole.copy_with(weight=whole.filled("weight").clip(max=0))]
            for name, each in self.by_action.items():
                done = np.flatnonzero(each[:, 0])
                action = np.full(len(done), Action[name], np.int8)
                pairs.append(whole.take(done).copy_with(weight=each[done, 0], action=action))
                counts.append(each[done, 1])
                acted.append(
                    np.where(is_rated, acted[0], self.times_of(name, interpretation))[done]
                )
        earlier = np.concatenate(counts), np.concatenate(acted)
        return self.merge(Events.joined([*pairs, events]), interpretation, users, items, earlier)


def taste_of(events: Events, interpretation: Interpretation) -> Floats:
    """Return the taste that each event gives by itself.

    A rating decides its row's taste, unless the row has a weight below 0, as after a later dislike.
    A row that undoes an event has the taste 0.
    """
    if events.rating is None or interpretation.scale is None:
        if events.weight is None:
            return np.ones(len(events), np.float32)
        taste = interpretation.strength(events.weight.clip(0))
    else:
        taste = interpretation.scale.taste(events.rating)
        if events.weight is not None:
            taste[np.isnan(events.rating) & (events.weight == 0)] = 0
    if events.weight is not None:
        taste[events.weight < 0] = DISLIKE
    if events.action is not None:
        taste[events.undoes] = 0
    return taste
