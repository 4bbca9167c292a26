"""From the columns of an event table to ratings, weights and times."""

import re
from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np

from nextpick.arrays import Array, Bools, Floats, look_up
from nextpick.data.dates import DAY
from nextpick.data.rules import Rules, Scale, lone_minus_one
from nextpick.errors import NextpickError, unknown
from nextpick.reading.headers import key
from nextpick.reading.roles import Roles
from nextpick.reading.table import Column, Table, clipped
from nextpick.reading.values import as_ids, as_numbers, as_times, unreadable

Unrated = float | Literal["auto", "none"] | None

# The first pattern that an event's name holds gives its weight. Any other name weighs 1.
EVENT_WEIGHTS = {
    "remove|return|refund|cancel|dislike|unlike|thumbsdown|skip|hide|impression|unfollow": 0.0,
    "buy|bought|purchase|order|transaction|checkout|paid|subscribe|booking": 5.0,
    "cart|basket|wish|fav|like|save|share|bookmark|thumbsup": 3.0,
}
STRAY_SHARE = 0.02  # fewer ratings than this above a standard scale are typing errors

_PARSERS: dict[str, tuple[Callable[[Table, Column], Floats], str]] = {
    "rating": (lambda table, column: as_numbers(table, column, words=True), "a number"),
    "label": (lambda table, column: as_numbers(table, column, words=True), "0 or 1"),
    "weight": (as_numbers, "a number"),
    "age": (as_numbers, "a number of days"),
    "time": (as_times, "a date"),
}


class Meanings:
    """The numeric roles of an event table. Making one rejects the rows that cannot be read."""

    def __init__(self, table: Table, roles: Roles) -> None:
        self.table, self.roles = table, roles
        item = self._column("item")
        itemless = as_ids(table, item) == ""
        if itemless.any() or item.codes.min() < 0:
            table.reject(look_up(itemless, item.codes, True), lambda row: "no item")
        for role in ("user", "item"):
            if role in roles and (column := self._column(role)).is_text:
                broken = np.array(["\n" in value for value in column.values], bool)
                self._reject(role, broken, "an id: a quote is left open")
        for role, (_, expected) in _PARSERS.items():
            if role in roles:
                values = self.distinct(role)
                bad = unreadable(self._column(role), values)
                bad = ~np.isin(values, (-1, 0, 1)) if role == "label" else bad
                self._reject(role, bad, expected)
        if "label" in roles:
            table.reject(self._column("label").codes < 0, lambda row: "no label")

    @property
    def rating_role(self) -> str | None:
        return next((role for role in ("label", "rating") if role in self.roles), None)

    def distinct(self, role: str) -> Floats:
        column = self._column(role)
        if role not in column.readings:
            column.readings[role] = _PARSERS[role][0](self.table, column)
        return column.readings[role]

    def find_rules(
        self, unrated: Unrated, liked_at: float | None, event_weights: Mapping[str, float] | None
    ) -> Rules:
        rules = Rules(dated="age" not in self.roles, labelled="label" in self.roles)
        if role := self.rating_role:
            if liked_at is None and role == "rating":
                self._reject_strays(unrated)
            ratings = np.unique(self.distinct(role))
            ratings = ratings[np.isfinite(ratings)]
            if unrated == "auto":
                unrated = -1 if len(ratings) and lone_minus_one(ratings) else None
            rules.unrated = None if unrated is None or unrated == "none" else float(unrated)
            if role == "label":
                rules.scale = Scale(low=min(float(ratings.min()), 0), high=1.0, liked_at=1.0)
            elif len(ratings := ratings[ratings != rules.unrated]):
                rules.scale = Scale.of(ratings, liked_at)
        elif liked_at is not None:
            raise NextpickError("--liked-at needs ratings. Pass --column rating=NAME.")
        if "event" in self.roles:
            rules.event_weights = self._event_weights(event_weights or {})
        elif event_weights:
            raise NextpickError("--event-weight needs event types. Pass --column event=NAME.")
        return rules.for_weights(self.weights(rules))

    def ratings(self, rules: Rules) -> Floats | None:
        if not (role := self.rating_role) or rules.scale is None:
            return None
        values = self.distinct(role)
        rated = np.where(values == rules.unrated, np.nan, values)
        return look_up(rated.astype(np.float32), self._column(role).codes, np.nan)

    def quantities(self) -> Floats | None:
        if "weight" not in self.roles:
            return None
        values = np.nan_to_num(self.distinct("weight"), nan=1).astype(np.float32)
        return look_up(values, self._column("weight").codes, 1)

    def returned(self) -> Bools | None:
        return None if (quantities := self.quantities()) is None else quantities < 0

    def weights(self, rules: Rules) -> Floats | None:
        """Each row's quantity times the weight of its event type. A return weighs nothing."""
        weights = self.quantities()
        if "event" in self.roles:
            column, known = self._column("event"), rules.event_weights or {}
            names = as_ids(self.table, column)
            by_name = [known.get(name.casefold(), usual_weight_of(name)) for name in names]
            by_type = look_up(np.array(by_name, np.float32), column.codes, 1)
            weights = by_type if weights is None else weights * by_type
        return None if weights is None else np.maximum(weights, 0)

    def times(self) -> Floats | None:
        for role, factor in (("age", -DAY), ("time", 1)):
            if role in self.roles and np.isfinite(self.distinct(role)).any():
                return look_up(self.distinct(role) * factor, self._column(role).codes, np.nan)
        return None

    def reject_above(self, top: float, unrated: Unrated) -> None:
        values = self.distinct("rating")
        expected = f"on the scale up to {top:g} that the other rows use"
        self._reject("rating", (values > top) & (values != unrated), expected)

    def _column(self, role: str) -> Column:
        return self.table.column(self.roles[role][0])

    def _reject(self, role: str, bad_values: Array, expected: str) -> None:
        column = self._column(role)
        if bad_values.any():
            self.table.reject(
                look_up(bad_values, column.codes, False),
                lambda row: f"{column.name} {clipped(column.cell(row))} is not {expected}",
            )

    def _reject_strays(self, unrated: Unrated) -> None:
        """One 45 typed for 4.5 must not turn a five-star scale into one of 100."""
        values, counts = self.distinct("rating"), self._column("rating").counts()
        rated = np.isfinite(values) & (values != unrated)
        for top in (5, 10):
            above = rated & (values > top)
            few = counts[above].sum() <= STRAY_SHARE * counts[rated].sum()
            if few and values[rated & ~above].max(initial=0) > 0.7 * top:
                self.reject_above(top, unrated)
                return

    def _event_weights(self, chosen: Mapping[str, float]) -> dict[str, float]:
        spelled = as_ids(self.table, self._column("event"))
        names = sorted({name.casefold() for name in spelled} - {""})
        weights = {name: usual_weight_of(name) for name in names}
        for name, weight in chosen.items():
            if name.casefold() not in weights:
                raise unknown("event type", name, names)
            if not 0 <= weight < 1e9:
                raise NextpickError(f"The weight of {name} must be 0 or more, not {weight}.")
            weights[name.casefold()] = float(weight)
        return weights


def usual_weight_of(event: str) -> float:
    return next((w for pattern, w in EVENT_WEIGHTS.items() if re.search(pattern, key(event))), 1.0)
