"""Cutting the events into a part to train on and a part to test on."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, Self, get_args

import numpy as np

from nextpick.data.dataset import Dataset, RowRule
from nextpick.data.events import Events
from nextpick.data.histories import Histories
from nextpick.data.pace import turns_over
from nextpick.data.purpose import Purpose, has_baskets, purpose_of
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Bools, Floats, Ints, Texts
from nextpick.support.errors import NextpickError, plural, unknown
from nextpick.validation.lots import Lots
from nextpick.validation.sequences import last_steps, later_sessions, next_clicks
from nextpick.values.dates import format_day, parse_dates

Method = Literal["time", "last", "next", "sessions", "random", "replay", "items"]

TEST_SHARE = 0.2
ENOUGH_KNOWN_USERS = 200  # for a cut in time to be the default
FEWEST_TEST_USERS = 2


@dataclass(frozen=True)
class Split:
    """A training part and a test part, with the queries and the items to find in the test."""

    train: Dataset
    test: Histories  # by user; a test file may add users and items after those of `train`
    description: str
    repeat: bool
    method: Method
    test_events: Events
    # Where a user is tested several times, each row of `test` is a case: its query, and its user.
    asked: Queries | None = None
    askers: Ints | None = None
    among: Texts | None = None  # the ids of the only items that the lists may hold

    @classmethod
    def of(
        cls, train: Dataset, test: Events, description: str, repeat: bool, method: Method = "random"
    ) -> Self:
        """Return a split whose test histories are made of the `test` events that have a user."""
        test = test.copy_with(context=None).take(test.user >= 0)
        users = max(len(train.users), test.user.max(initial=-1) + 1)
        items = max(len(train.items), test.item.max(initial=-1) + 1)
        histories = Histories.merge(test, train.interpretation, int(users), int(items))
        if (share := train.sample_share) < 1:
            description += f", in a sample of {plural(round(share * len(train.users)), 'user')}"
        return cls(train, histories, description, repeat, method, test)

    @classmethod
    def cut(
        cls,
        data: Dataset,
        held_out: RowRule,
        about: str,
        repeat: bool,
        method: Method,
        until: float = np.inf,
    ) -> Self:
        """Return a split that tests on the held-out events before a time, but on no guest's."""
        train, held = training_part(data).parted(held_out)
        tested = data.by_customers(held) & ~(held.filled("time") >= until)
        return cls.of(train, held.take(tested), about, repeat, method)

    def with_cases(self, asked: Queries, askers: Ints, wanted: Sparse) -> Self:
        """Return the split with cases to test: each one's query, user and items to find."""
        return replace(self, test=Histories(taste=wanted), asked=asked, askers=askers)

    @cached_property
    def test_by_user(self) -> Histories:
        """The test histories with a row for each user, even where the rows of `test` are cases."""
        if self.asked is None:
            return self.test
        return self.of(self.train, self.test_events, self.description, self.repeat).test

    @cached_property
    def _wanted(self) -> Sparse:
        liked = self.test.likes
        if self.repeat:
            return liked
        seen = self.train.histories.taste if self.asked is None else self.asked.taste
        return liked.where(~seen.has(liked.rows, liked.columns))

    @cached_property
    def users(self) -> Ints:
        """The rows of `test` with something to find. Where those are cases, see `people`."""
        return np.flatnonzero(self._wanted.lengths).astype(np.int32)

    @cached_property
    def relevant(self) -> Sparse:
        """For each of `users`, the liked test items that they could be given."""
        return self._wanted.take(self.users)

    @cached_property
    def trained_users(self) -> Ints:
        """`users` as the training part numbers them: -1 for one that it does not have."""
        if self.asked is not None:
            return self.asked.users[self.users]
        return np.where(self.users < len(self.train.users), self.users, np.int32(-1))

    def queries(self, rows: Ints | slice = slice(None)) -> Queries:
        """Return the queries for these places among `users`, by default for all."""
        if self.asked is None:
            queries = Queries.of_users(self.train, self.trained_users[rows])
        else:
            queries = self.asked.take(self.users[rows])
        return queries.copy_with(repeat=self.repeat)

    @property
    def people(self) -> Ints:
        """For each of `users`, the user whose case it is."""
        return self.users if self.askers is None else self.askers[self.users]

    @cached_property
    def history_lengths(self) -> Ints:
        """For each of `users`, the number of items in the history that they are asked with."""
        if self.asked is not None:
            return self.asked.taste.lengths[self.users]
        return self._trained_lengths

    @cached_property
    def are_known(self) -> Bools:
        """For each of `users`, whether the training part has a history of theirs."""
        return self._trained_lengths > 0

    @property
    def _trained_lengths(self) -> Ints:
        return np.append(self.train.histories.taste.lengths, 0)[self.trained_users]

    def checked(self) -> Self:
        """Return the split, or raise an error if it has too little to train or to test on."""
        people = len(np.unique(self.people))
        if people < FEWEST_TEST_USERS or not self.train.has_histories:
            raise NextpickError(
                f"There is too little data to evaluate on: {self.description} leaves "
                f"{plural(len(self.train.histories.taste.columns), 'pair')} to train on and "
                f"{plural(people, 'user')} with a liked, unseen item to find."
            )
        return self


def usual_method(data: Dataset, by_time: Split | None = None) -> Method:
    """Return the method of splitting that is most like the data's real use.

    Passing the cut in time as `by_time` spares making it again.
    """
    purpose = purpose_of(data)
    if turns_over(data):
        return "replay"
    if purpose == "sessions":
        return "sessions"
    if data.histories.time is not None:
        by_time = by_time or split(data, "time")
        if by_time.are_known.sum() >= ENOUGH_KNOWN_USERS:
            return "time"
    return method_by_user(data, purpose)


def method_by_user(data: Dataset, purpose: Purpose) -> Method:
    """Return the way to split each user's history, for data that a cut in time does not suit."""
    if data.histories.moment is None:
        return "random"
    return "last" if purpose == "tastes" else "next"


def split(
    data: Dataset,
    method: Method | None = None,
    *,
    share: float = TEST_SHARE,
    at: str | None = None,
    repeat: bool = False,
    seed: int = 0,
) -> Split:
    """Return the data cut into a training part and a test part, by default by `usual_method`.

    `share` is the part to test on, and `at` is a date for a cut in time. With `repeat`, items that
    a user has already seen count among those to find.
    """
    log, timed = data.events, data.histories.time is not None
    ordered = data.histories.moment is not None
    check_has_users(data)
    if method not in (None, *get_args(Method)):
        raise unknown("split", str(method), get_args(Method))
    if not timed and (at or method == "time"):
        other = "last" if ordered else "random"
        raise NextpickError(f"That split needs times. Pass --column time=NAME, or --split {other}.")
    if method == "replay" and not (timed and data.interpretation.dated):
        raise NextpickError("A replay needs the dates of the events. Pass --column time=NAME.")
    if not ordered and method not in (None, "random", "items"):
        raise NextpickError(
            "That split needs times or positions. Pass --column time=NAME, --column "
            "position=NAME, or --split random."
        )
    if at and method not in (None, "time", "replay"):
        raise NextpickError(f"--split-at is for a cut in time, not for --split {method}.")
    if not 0 < share < 1:
        raise NextpickError(f"The test share must be between 0 and 1, not {share}.")

    def cut(way: Method, tested: RowRule, description: str) -> Split:
        return Split.cut(data, tested, description, repeat, way)

    by_time, why = None, ""
    if timed and method in (None, "time", "replay"):
        moment = moment_of(log.filled("time")[data.by_customers(log)], share, at)
        is_dated = data.interpretation.dated
        when = format_day(moment) if is_dated else f"the last {share:.0%} of events"
        by_time = cut("time", from_time(moment), f"one cut in time, at {when}")
    method = method or ("time" if at and not turns_over(data) else usual_method(data, by_time))
    if by_time is not None:
        if method == "replay":  # guests' events and anonymous ones move the counters too
            later = log.copy_with(context=None).take(log.filled("time") >= moment)
            about = f"the events from {when} on, played in order"
            return replace(by_time, description=about, method=method, test_events=later)
        if method == "time":
            return by_time
        known = plural(int(by_time.are_known.sum()), "known user")
        why = f" (a cut in time would leave only {known} to test on)"
    if method == "items":
        liked = np.random.default_rng(seed).permutation(np.flatnonzero(data.fans))
        new = liked[: round(share * len(liked))]
        about = f"{plural(len(new), 'item')} held out whole, ranked among themselves"
        parts = cut(method, lambda part: np.isin(part.events.item, new), about)
        return replace(parts, among=data.items.ids[new])
    if method == "sessions":
        tested = later_sessions(data, share)
        parts = cut(method, tested, f"each next click of the last {share:.0%} of sessions")
        return parts.with_cases(*next_clicks(parts.train, parts.test_events, seed))
    if method == "next":
        tested = partial(last_steps, seed=seed, baskets=(baskets := has_baskets(data)))
        return cut(method, tested, f"each user's last {'basket' if baskets else 'item'}{why}")
    last_of_each = partial(_last_of_each, share=share, lots=Lots(data, seed))
    if method == "last":
        tested = partial(last_of_each, by_time=True, by_row=repeat)
        return cut("last", tested, f"the last {share:.0%} of each user's events{why}")
    tested = partial(last_of_each, by_time=False, by_row=False)
    return cut("random", tested, f"a random {share:.0%} of each user's items")


def check_has_users(data: Dataset) -> None:
    """Raise an error if the data has no events with users, which evaluation needs."""
    if not data.has_histories:
        raise NextpickError("Evaluation needs events with users. Pass --column user=NAME.")


def training_part(data: Dataset, log: Events | None = None) -> Dataset:
    """Return the data without the catalogue's votes and scores, and with `log` as its events.

    Those may have been counted from the test part. Without a `log`, the events stay.
    """
    counted = {name for role in ("votes", "score") for name in data.items.roles.get(role, [])}
    fields = {name: field for name, field in data.items.fields.items() if name not in counted}
    data = data.copy_with(items=data.items.copy_with(fields=fields)) if counted else data
    if data.log is not None and data.shown[data.log.item].mean() < 0.5:
        data = data.copy_with(items=data.items.all_listed())  # today's few were not there then
    return data if log is None else data.with_log(log.copy_with(offer=None))


def from_time(moment: float) -> RowRule:
    """Return the rule that marks the events from a moment on."""
    return lambda part: part.events.filled("time") >= moment


def moment_of(times: Floats, share: float, at: str | None) -> float:
    """Return the time of a cut: the date `at`, or else where the last `share` of `times` starts."""
    if at is None:
        return float(np.nanquantile(times, 1 - share, method="higher"))
    if np.isnan(moment := parse_dates([str(at)])[0]):
        raise NextpickError(f"Cannot read {at!r} as a date. Write one like 2024-01-31.")
    return float(moment)


def _last_of_each(data: Dataset, share: float, lots: Lots, by_time: bool, by_row: bool) -> Bools:
    """Return a mask of the events to test on: each user's last `share`, or a random one.

    Unless `by_row`, the share is of a user's items, and not of their events.
    """
    log, (rows, unit, users, lot, _) = data.events, lots.of(data)  # the lot breaks ties
    if by_time:
        assert log.moment is not None
        times = np.nan_to_num(log.moment[rows], nan=-np.inf)
        if by_row:
            users, lot, unit, first = users[unit], lot[unit], np.arange(len(rows)), times
        else:
            first = np.full(len(users), np.inf)
            np.minimum.at(first, unit, times)
        order = np.lexsort((lot, first, users))
    else:
        order = np.argsort(users + lot)
    counts = np.bincount(users)
    held = np.minimum(np.maximum(np.round(counts * share), 1), counts - 1)
    tested_units = np.empty(len(users), bool)
    tested_units[order] = np.arange(len(users)) >= (np.cumsum(counts) - held)[users[order]]
    tested = np.zeros(len(log), bool)
    tested[rows] = tested_units[unit]
    if by_time:
        user, (begin, cut) = log.user[rows], np.full((2, len(counts)), np.inf)
        np.minimum.at(cut, log.user[tested], times[tested[rows]])
        tested[rows] |= times > cut[user]  # a later repeat of a trained pair is tested too
        if log.time is None:  # equal positions are one basket, whose rest would be too easy
            np.minimum.at(begin, user, times)
            tested[rows] |= (times == cut[user]) & (times > begin[user])
    return tested
