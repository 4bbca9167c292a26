"""From the columns of an event table to ratings, weights and times."""

from collections.abc import Callable

import numpy as np

from nextpick.arrays import Array, Bools, Floats, Ints, Texts, flags, look_up
from nextpick.data.actions import Action
from nextpick.data.dates import DAY
from nextpick.data.event_types import action_in_header
from nextpick.data.events import Events
from nextpick.data.rules import EventWeights, Rules, Scale
from nextpick.data.weighing import LEFT_OUT, weighed
from nextpick.errors import NextpickError
from nextpick.reading.columns.event_rules import with_event_types
from nextpick.reading.columns.rating_codes import Code, rating_codes, refuse_a_lone_outlier
from nextpick.reading.columns.roles import Roles
from nextpick.reading.columns.values import as_ids, as_numbers, as_times, unreadable
from nextpick.reading.table import Column, Table, clipped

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

    def rating_rules(self, unrated: Code, filler: Code, liked_at: float | None) -> Rules:
        rules = Rules(dated="age" not in self.roles, labelled="label" in self.roles)
        if "label" in self.roles:
            lowest = min(float(np.nanmin(self.distinct("label"))), 0)
            rules.scale = Scale(low=lowest, high=1.0, liked_at=1.0)
        elif "rating" in self.roles:
            counts = self._column("rating").counts()
            codes = rating_codes(self.distinct("rating"), counts, unrated, filler)
            rules.unrated, rules.filler = codes
            if liked_at is None:
                self._reject_strays(rules)
            ratings = np.unique(self.distinct("rating")[self._are_ratings(rules)])
            if liked_at is None:
                refuse_a_lone_outlier(ratings)
            rules.scale = Scale.of(ratings, liked_at) if len(ratings) else None
        elif liked_at is not None:
            raise NextpickError("--liked-at needs ratings. Pass --column rating=NAME.")
        return rules

    def event_rules(self, rules: Rules, chosen: EventWeights) -> Rules:
        """The rules with what the rows say of event types and quantities."""
        quantities = self.quantities()
        if quantities is not None and (quantities > 0).any():
            rules = rules.but(usual_quantity=float(np.median(quantities[quantities > 0])))
        if "event" in self.roles:
            names, codes = self.event_types(rules)
            by_name = np.bincount(codes + 1, minlength=len(names) + 1)[1:].tolist()
            counts = dict(zip(names, by_name, strict=True))
            return with_event_types(rules, counts, len(self.table), chosen)
        headers = (name for role in ("weight", "time") for name in self.roles.get(role, []))
        action = next(filter(None, map(action_in_header, headers)), Action.UNSTATED)
        if not action and quantities is not None and (quantities < 0).any():
            action = Action.PURCHASE
        usual = Action.UNSTATED if rules.scale else action
        return with_event_types(rules, {}, 0, chosen).but(usual_action=usual.value)

    def drop_non_events(self, rules: Rules) -> None:
        if rules.filler is not None and "rating" in self.roles:
            filled = self.distinct("rating") == rules.filler
            self.table.drop(look_up(filled, self._column("rating").codes, False), "fillers")
        for meaning, fate in LEFT_OUT.items() if "event" in self.roles else ():
            self.table.drop(self.rows_that_mean(meaning, rules), fate)

    def rows_that_mean(self, meaning: str, rules: Rules) -> Bools:
        names, codes = self.event_types(rules)
        chosen = flags(rules.event_type(name).meaning == meaning for name in names)
        if meaning == "ignored":  # the owner's word holds for rated rows too
            codes = self._column("event").codes
        return look_up(chosen, codes, False)

    def event_types(self, rules: Rules) -> tuple[Texts, Ints]:
        """Their names, and each row's place among them: -1 with none, or with a rating."""
        if "event" not in self.roles:
            return np.empty(0, object), np.full(len(self.table), -1, np.int8)
        column = self._column("event")
        names = as_ids(self.table, column)
        codes = look_up(np.where(names == "", -1, np.arange(len(names))), column.codes, -1)
        ratings = self.ratings(rules)
        return names, codes if ratings is None else np.where(np.isnan(ratings), codes, -1)

    def weighed(self, events: Events, rules: Rules) -> Events:
        if "weight" not in self.roles and "event" not in self.roles:
            return events
        names, codes = self.event_types(rules)
        return weighed(events, list(map(rules.event_type, names)), codes, self.quantities(), rules)

    def ratings(self, rules: Rules) -> Floats | None:
        if not (role := self.rating_role) or rules.scale is None:
            return None
        values = self.distinct(role)
        rated = np.where(values == rules.unrated, np.nan, values)
        return look_up(rated.astype(np.float32), self._column(role).codes, np.nan)

    def quantities(self) -> Floats | None:
        if "weight" not in self.roles:
            return None
        values = self.distinct("weight").astype(np.float32)
        return look_up(values, self._column("weight").codes, np.nan)

    def times(self) -> Floats | None:
        for role, factor in (("age", -DAY), ("time", 1)):
            if role in self.roles and np.isfinite(self.distinct(role)).any():
                return look_up(self.distinct(role) * factor, self._column(role).codes, np.nan)
        return None

    def reject_above(self, top: float, rules: Rules) -> None:
        expected = f"on the scale up to {top:g} that the other rows use"
        self._reject("rating", (self.distinct("rating") > top) & self._are_ratings(rules), expected)

    def _column(self, role: str) -> Column:
        return self.table.column(self.roles[role][0])

    def _reject(self, role: str, bad_values: Array, expected: str) -> None:
        column = self._column(role)
        if bad_values.any():
            self.table.reject(
                look_up(bad_values, column.codes, False),
                lambda row: f"{column.name} {clipped(column.cell(row))} is not {expected}",
            )

    def _are_ratings(self, rules: Rules) -> Bools:
        values = self.distinct("rating")
        return np.isfinite(values) & (values != rules.unrated) & (values != rules.filler)

    def _reject_strays(self, rules: Rules) -> None:
        """One 45 typed for 4.5 must not turn a five-star scale into one of 100."""
        values, counts = self.distinct("rating"), self._column("rating").counts()
        rated = self._are_ratings(rules)
        for top in (5, 10):
            above = rated & (values > top)
            few = counts[above].sum() <= STRAY_SHARE * counts[rated].sum()
            if few and values[rated & ~above].max(initial=0) > 0.7 * top:
                self.reject_above(top, rules)
                return
