"""Turning the parts of a score into words that are true of what the user did."""

from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.actions import Action
from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.blend import main_causes

SECOND_CAUSE = 0.5  # of the first, for a second item to be named
NO_CAUSE = "little in your history speaks for it"


class Deed(NamedTuple):
    """What a user did with one item of their history."""

    action: Action
    rating: str | None = None
    times: int = 1


class History:
    """One query's history, for telling what the user did."""

    def __init__(self, data: Dataset, query: Queries) -> None:
        self.data, self.query, self.items = data, query, query.taste.columns
        self.titles = data.items.titles[self.items]
        self._actions, self._times = query.histories.strongest_actions(data.rules)

    def deed(self, entry: int) -> Deed:
        histories, scale = self.query.histories, self.data.rules.scale
        taste = histories.taste.values[entry]
        rating = np.nan if histories.rating is None else float(histories.rating[entry])
        stated = self.items[entry] in self.query.stated
        if scale and not np.isnan(rating) and not stated and scale.high > 1:
            return Deed(Action.UNSTATED, f"{rating:g}")
        if taste < 0:
            return Deed(Action.DISLIKE)
        if stated or (rating > 0 and not self.data.rules.labelled):
            return Deed(Action.LIKE)
        return Deed(Action(self._actions[entry]), None, int(self._times[entry]))

    def because_of(self, *entries: int) -> str:
        deeds = [self.deed(entry)._replace(times=1) for entry in entries]
        titles = [self.titles[entry] for entry in entries]
        if len(set(deeds)) == 1 or bool(deeds[0].rating) != bool(deeds[-1].rating):
            alike = (title for title, deed in zip(titles, deeds, strict=True) if deed == deeds[0])
            deeds, titles = deeds[:1], [" and ".join(alike)]
        told = list(zip(deeds, titles, strict=True))
        if deeds[0].rating:
            rated = (f"{title}, which you rated {deed.rating}" for deed, title in told)
            return f"because of {', and '.join(rated)}"
        return f"because you {' and '.join(deed.action.done_to(title) for deed, title in told)}"

    def again(self, entry: int) -> str:
        """Why an item of the history itself is listed."""
        action, rating, times = self.deed(entry)
        if rating:
            return f"you rated it {rating}"
        return f"you {action.done_to('it')} {f'{times:,} times' if times > 1 else 'before'}"

    def without_namesakes(self, shares: Floats, items: Ints) -> Floats:
        """No reason may name the listed item, nor another one with its title."""
        return np.where(self.titles[:, None] == self.data.items.titles[items], 0, shares)


def because_of_history(data: Dataset, query: Queries, items: Ints, shares: Floats) -> list[str]:
    """Name the one or two entries of the history that add most to each item's score."""
    if not len(shares):
        return ["a good match for most people"] * len(items)
    history, taste = History(data, query), query.taste.values
    others = np.ascontiguousarray(history.without_namesakes(shares, items), np.float32)
    own_entry = (
        dict(zip(history.items.tolist(), range(len(taste)), strict=True)) if query.repeat else {}
    )

    def reason(place: int, first: int, second: int) -> str:
        own = own_entry.get(int(items[place]))
        if own is not None and taste[own] > 0 and shares[own, place] >= others[:, place].max():
            return history.again(own)
        if first < 0:
            return NO_CAUSE
        if second >= 0 and taste[first] > 0 and taste[second] > 0:
            return history.because_of(first, second)
        return history.because_of(first)

    causes = main_causes(others, SECOND_CAUSE).tolist()
    return [reason(place, *cause) for place, cause in enumerate(causes)]


def crowd_verb(data: Dataset) -> str:
    """What can be said of everyone who counts as liking an item."""
    if data.rules.scale and not data.rules.labelled:
        return Action.LIKE.verb
    actions = data.histories.by_action
    if actions is None:
        mixed = not data.has_histories and data.anonymous.filled("action").max(initial=0) > 0
        return Action(Action.UNSTATED if mixed else data.rules.usual_action).verb
    return (Action[next(iter(actions))] if len(actions) == 1 else Action.UNSTATED).verb
