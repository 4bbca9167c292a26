"""Turning the parts of a score into reasons that are true of what the user did."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.meaning.actions import Action
from nextpick.data.queries import Queries
from nextpick.data.rules.preferences import MET_AT, Preference
from nextpick.kernels.select import main_causes
from nextpick.models.wording import IN_CART, Every, Named, Reason
from nextpick.support.arrays import Floats, Ints
from nextpick.values.dates import DAY

SECOND_CAUSE = 0.5  # of the first, for a second item to be named
FEWEST_FOR_A_HABIT = 4  # picks
_UNITS = ("month", 30.4, 1.5), ("week", 7, 0.9), ("day", 1, 0.9)  # days, and the least count
_PHRASES = {each: (each.verb, "") for each in Action} | {Action.CART: ("put", IN_CART)}

# Given the place of a listed item and the entry of the history that adds most to it, this returns
# a reason of a model's own, or None for the usual one.
Telling = Callable[[int, int], Reason | None]


class Deed(NamedTuple):
    """What a user did with one item of their history."""

    action: Action
    rating: str | None = None
    times: int = 1

    def reason(self, kind: str, **facts: object) -> Reason:
        """Return a reason with these facts, and with the words for the deed."""
        verb, where = _PHRASES[self.action]
        return Reason(kind, verb=verb, where=where, rating=self.rating, **facts)


class History:
    """One query's history, for telling what the user did."""

    def __init__(self, data: Dataset, query: Queries) -> None:
        # Not the query itself, which holds this.
        self.data, self.histories, self.items = data, query.histories, query.taste.columns
        self._viewed, self._stated = query.viewed, query.stated
        self._in_cart = query.histories.focus if query.is_basket else None
        self.titles = data.items.titles.take(self.items)
        self._ids = data.items.product_ids
        self._deeds: dict[int, Deed] = {}

    @classmethod
    def of(cls, data: Dataset, query: Queries) -> "History":
        """Return the query's `History`, which is made once and shared by all models."""
        return query.derived("history", lambda: cls(data, query))

    def _deed(self, entry: int) -> Deed:
        histories, interpretation = self.histories, self.data.interpretation
        item, taste = self.items.item(entry), histories.taste.values.item(entry)
        if self._in_cart is not None and self._in_cart[entry] > 0:
            return Deed(Action.CART)
        if item in self._viewed and taste > 0:
            return Deed(Action.VIEW)
        rating = math.nan if histories.rating is None else histories.rating.item(entry)
        stated = item in self._stated
        is_graded = interpretation.scale and interpretation.scale.high > 1
        if is_graded and not stated and not math.isnan(rating):
            return Deed(Action.UNSTATED, f"{rating:g}")
        if taste < 0:
            return Deed(Action.DISLIKE)
        if stated or (rating > 0 and not interpretation.labelled):
            return Deed(Action.LIKE)
        action, times = histories.main_action(entry, interpretation)
        return Deed(action, None, times)

    def deed(self, entry: int) -> Deed:
        """Return what the user did with an entry's item."""
        return self._deeds.get(entry) or self._deeds.setdefault(entry, self._deed(entry))

    def named(self, entry: int) -> Named:
        """Return an entry's item, as a reason names it."""
        return Named(self._ids[self.items.item(entry)], self.titles[entry])

    def because_of(self, first: int, second: int = -1) -> Reason:
        """Return the reason that names one entry or, where they read well together, two."""
        deed, item = self.deed(first), self.named(first)
        also = self.deed(second) if second >= 0 else None
        if also and deed[:2] == also[:2]:
            kind = "rated both" if deed.rating else "because of both"
            return deed.reason(kind, item=item, other=self.named(second))
        alone = deed.reason("rated" if deed.rating else "because", item=item)
        if not also or bool(deed.rating) != bool(also.rating):
            return alone
        kind = "rated two" if deed.rating else "because of two"
        return also.reason(kind, first=alone, item=self.named(second))

    def again(self, entry: int) -> Reason:
        """Return why an item of the history itself is listed."""
        action, rating, times = deed = self.deed(entry)
        if rating:
            return Reason("rated before", rating=rating)
        if times >= FEWEST_FOR_A_HABIT and action.habit and (pace := self._pace(entry, times)):
            return Reason("habit", verb=action.habit, pace=pace)
        kind = "before" if times < 2 else "twice" if times == 2 else "many times"
        return deed.reason(kind, count=times)

    def _pace(self, entry: int, times: int) -> Every | None:
        """Return the mean gap between an entry's picks, such as "2 weeks".

        It is None where the gap is unknown or under a day, or the picks have stopped.
        """
        histories, data = self.histories, self.data
        if histories.first is None or histories.time is None or not data.interpretation.dated:
            return None
        if times != histories.counts.item(entry):  # the first and last may be mere views
            return None
        last = histories.time.item(entry)
        days = (last - histories.first.item(entry)) / (times - 1) / DAY
        if not (days >= 1 and data.newest - last <= 3 * days * DAY):
            return None
        unit, length = next((u, length) for u, length, least in _UNITS if days >= least * length)
        return Every(round(days / length), unit)

    def without_namesakes(self, shares: Floats, items: Ints) -> Floats:
        """Return the shares less those of entries with the listed item's title."""
        titles = self.data.items.titles.take(items)
        if set(titles.tolist()).isdisjoint(self.titles.tolist()):
            return shares
        return np.where(self.titles[:, None] == titles, 0, shares)


def named(data: Dataset, item: int) -> Named:
    """Return an item or a product, as a reason names it."""
    return Named(data.items.product_ids[item], data.items.titles[item])


def because_of_history(
    data: Dataset, query: Queries, items: Ints, shares: Floats, own: Telling | None = None
) -> list[Reason]:
    """Return, for each item, a reason that names the one or two entries that add most to it.

    `shares` has a row for each entry of the history, and a column for each item.
    """
    if not len(shares):
        return [Reason("for most people")] * len(items)
    history, taste = History.of(data, query), query.taste.values.tolist()
    shares = np.ascontiguousarray(shares, np.float32)
    if not query.quotable.hidden_items:
        shares = shares * data.shown[history.items, None]
    others = history.without_namesakes(shares, items)

    def reason(place: int, first: int, second: int) -> Reason:
        # Only a namesake can be the item itself, or another size or colour of it.
        if others is not shares:
            most = others[:, place].max()
            for entry in np.flatnonzero(history.items == items[place]).tolist():
                if taste[entry] > 0 and shares[entry, place] >= most:
                    return history.again(entry)
            if shares[:, place].max() > max(most, 0):
                return Reason("namesake")
        if first < 0:
            return Reason("no cause")
        if own and taste[first] > 0 and (told := own(place, first)):
            return told
        return history.because_of(first, second if min(taste[first], taste[second]) > 0 else -1)

    causes = main_causes(others, SECOND_CAUSE).tolist()
    return [reason(place, *cause) for place, cause in enumerate(causes)]


def preferences_met(
    data: Dataset, query: Queries, item: int, preferences: Iterable[Preference]
) -> Reason | None:
    """Return the reason that an item meets some of these. The owner's may name private fields."""
    if not (met := [each for each in preferences if each.weight > 0 and each.fit[item] >= MET_AT]):
        return None
    public = {"id", "title", "price", *map(str.casefold, query.quotable.fields_of(data.items))}
    told = [e.text for e in met if e.written in query.quotable.preferences or e.fields <= public]
    return Reason("meets", preferences=", ".join(told)) if told else Reason("our pick")


def crowd_verb(data: Dataset) -> str:
    """Return what can be said of everyone who counts as liking an item, such as "bought"."""
    if data.interpretation.scale and not data.interpretation.labelled:
        return Action.LIKE.verb
    actions = data.histories.by_action
    if actions is None:
        mixed = not data.has_histories and data.anonymous.filled("action").max(initial=0) > 0
        return Action(Action.UNSTATED if mixed else data.interpretation.usual_action).verb
    return (Action[next(iter(actions))] if len(actions) == 1 else Action.UNSTATED).verb
