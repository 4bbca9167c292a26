"""From the columns of an event table to ratings, weights and times."""

import time
from collections import Counter
from collections.abc import Callable

import numpy as np

from nextpick.data.events import Events
from nextpick.data.meaning.actions import Action
from nextpick.data.meaning.event_types import action_in_header
from nextpick.data.meaning.interpretation import EventWeights, Interpretation, Scale
from nextpick.data.meaning.weighing import LEFT_OUT, weighed
from nextpick.reading import headers
from nextpick.reading.columns.event_meanings import with_event_types
from nextpick.reading.columns.evidence import as_status
from nextpick.reading.columns.orders import sparing_other_orders
from nextpick.reading.columns.rating_codes import Code, rating_codes, scale_of
from nextpick.reading.columns.roles import Roles
from nextpick.reading.columns.values import (
    as_ids,
    as_numbers,
    as_ratings,
    as_times,
    reject_values,
    unreadable,
)
from nextpick.reading.shapes.lists import WITHOUT_ITEM
from nextpick.reading.table import FEW_BAD_ROWS, Column, Table
from nextpick.support.arrays import Array, Bools, Floats, Ints, Texts, flags, look_up, texts
from nextpick.support.errors import NextpickError
from nextpick.values.dates import DAY

STRAY_SHARE = 0.02  # fewer ratings than this above a standard scale are typing errors
# Times that lie so far ahead of the clock are typing errors too, in under this share of the rows.
STRAY_TIMES = (366 * DAY, 0.5), (2 * DAY, 0.01)

_PARSERS: dict[str, tuple[Callable[[Table, Column], Floats], str]] = {
    "rating": (as_ratings, "a number"),
    "label": (as_ratings, "0 or 1"),
    "weight": (as_numbers, "a number"),
    "age": (as_numbers, "a number of days"),
    "time": (as_times, "a date"),
    "position": (as_numbers, "a number"),
}


class EventValues:
    """The numeric roles of an event table. Making one rejects the rows that cannot be read."""

    def __init__(self, table: Table, roles: Roles) -> None:
        self.table, self.roles = table, roles
        self._drop_rows_without_items()
        for role, (_, expected) in _PARSERS.items():
            if role in roles:
                self._reject(role, self._unreadable(role), expected)
        if "time" in roles:
            self._reject_the_future()
        if "label" in roles:
            table.reject(self.column("label").codes < 0, lambda row: "no label")

    @property
    def rating_role(self) -> str | None:
        """Return `label` or `rating`, whichever the table has, or None."""
        return next((role for role in ("label", "rating") if role in self.roles), None)

    def column(self, role: str) -> Column:
        """Return the column of a role that the table has."""
        return self.table.column(self.roles[role][0])

    def distinct(self, role: str) -> Floats:
        """Return the number that each distinct value of a role's column stands for."""
        column = self.column(role)
        if role not in column.readings:
            column.readings[role] = _PARSERS[role][0](self.table, column)
        return column.readings[role]

    def ids(self, role: str) -> Texts:
        """Return the id that each distinct value of a role's column spells, if there is one."""
        return as_ids(self.table, self.column(role)) if role in self.roles else texts([])

    def rating_rules(
        self, rules: Interpretation, unrated: Code, filler: Code, liked_at: float | None
    ) -> Interpretation:
        """Return the rules with the ratings' scale and codes, and reject stray ratings."""
        interpretation = rules.copy_with()
        unrated = rules.unrated if unrated == "auto" and rules.unrated is not None else unrated
        filler = rules.filler if filler == "auto" and rules.filler is not None else filler
        if "label" in self.roles:
            lowest = min(float(np.nanmin(self.distinct("label"))), 0)
            interpretation.scale = Scale(low=lowest, high=1.0, liked_at=1.0)
        elif "rating" in self.roles:
            counts = self.column("rating").counts()
            is_own = headers.means(self.roles["rating"][0], "own")
            if unrated == filler == "auto" and is_own and np.nanmin(self.distinct("rating")) == 0:
                unrated = 0  # a person's shelf also holds what they have not rated
            codes = rating_codes(self.distinct("rating"), counts, unrated, filler)
            interpretation.unrated, interpretation.filler = codes
            if liked_at is None:
                self._reject_strays(interpretation)
            if (rated := self._are_ratings(interpretation)).any():
                ratings, counts = self.distinct("rating"), self.column("rating").counts()
                interpretation.scale = scale_of(ratings[rated], counts[rated], liked_at)
        elif liked_at is not None:
            raise NextpickError("--liked-at needs ratings. Pass --column rating=NAME.")
        return interpretation

    def event_rules(self, interpretation: Interpretation, chosen: EventWeights) -> Interpretation:
        """Return the rules with what the rows say of event types and quantities."""
        quantities = self.quantities()
        if quantities is not None and (quantities > 0).any():
            median = float(np.median(quantities[quantities > 0]))
            interpretation = interpretation.copy_with(usual_quantity=median)
        if "event" in self.roles:
            names, codes = self.event_types(interpretation.with_event_weights(chosen))
            by_name = np.bincount(codes + 1, minlength=len(names) + 1)[1:].tolist()
            counts = Counter[str]()
            for name, count in zip(names, by_name, strict=True):  # several states may be "void"
                counts[name] += count
            return with_event_types(interpretation, counts, len(self.table), chosen)
        named = (name for role in ("weight", "time") for name in self.roles.get(role, []))
        action = next(filter(None, map(action_in_header, named)), Action.UNSTATED)
        if not action and quantities is not None and (quantities < 0).any():
            action = Action.PURCHASE
        usual = Action.UNSTATED if interpretation.scale else action
        return with_event_types(interpretation, {}, 0, chosen).copy_with(usual_action=usual.value)

    def drop_non_events(self, interpretation: Interpretation) -> None:
        """Leave out fillers, and the rows whose types are only shown, ignored or unknown."""
        if interpretation.filler is not None and "rating" in self.roles:
            filled = self.distinct("rating") == interpretation.filler
            self.table.drop(look_up(filled, self.column("rating").codes, False), "fillers")
        for meaning, fate in LEFT_OUT.items() if "event" in self.roles else ():
            self.table.drop(self.rows_that_mean(meaning, interpretation), fate)

    def rows_that_mean(self, meaning: str, interpretation: Interpretation) -> Bools:
        """Return a mask of the rows whose event type has this meaning."""
        names, codes = self.event_types(interpretation)
        chosen = flags(interpretation.event_type(name).meaning == meaning for name in names)
        if meaning == "ignored":  # the owner's word holds for rated rows too
            codes = self.column("event").codes
        return look_up(chosen, codes, False)

    def event_types(self, interpretation: Interpretation) -> tuple[Texts, Ints]:
        """Return the types' names, and each row's place among them: -1 with none, or a rating."""
        if "event" not in self.roles:
            return np.empty(0, object), np.full(len(self.table), -1, np.int8)
        column = self.column("event")
        names = as_ids(self.table, column)
        if headers.means(column.name, "taken_back"):
            names = texts(column.name if yes else "" for yes in as_ratings(self.table, column) == 1)
        elif headers.fits(column.name, headers.FLAGS):
            void = 0 if headers.means(column.name, "valid") else 1
            names = texts("void" if n == void else "" for n in as_ratings(self.table, column))
        elif headers.means(column.name, "status"):  # a row is an event in any state
            chosen = interpretation.event_weights or {}
            names = texts(n if n.casefold() in chosen else as_status(n) for n in names)
        codes = look_up(np.where(names == "", -1, np.arange(len(names))), column.codes, -1)
        ratings = self.ratings(interpretation)
        return names, codes if ratings is None else np.where(np.isnan(ratings), codes, -1)

    def weighed(self, events: Events, interpretation: Interpretation) -> Events:
        """Return the events with the weights and actions of their types and quantities."""
        if "weight" not in self.roles and "event" not in self.roles:
            return events
        names, codes = self.event_types(interpretation)
        types, quantities = list(map(interpretation.event_type, names)), self.quantities()
        events = weighed(events, types, codes, quantities, interpretation)
        states = [*headers.OTHER["status"], *headers.FLAGS]
        if any(headers.fits(name, states) for name in self.roles.get("event", [])):
            return sparing_other_orders(events, quantities)
        return events

    def ratings(self, interpretation: Interpretation) -> Floats | None:
        """Return each row's rating, NaN where it has none, or None without ratings."""
        if not (role := self.rating_role) or interpretation.scale is None:
            return None
        values = self.distinct(role)
        rated = np.where(values == interpretation.unrated, np.nan, values)
        return look_up(rated.astype(np.float32), self.column(role).codes, np.nan)

    def quantities(self) -> Floats | None:
        """Return each row's quantity, or None without such a column."""
        if "weight" not in self.roles:
            return None
        values = self.distinct("weight").astype(np.float32)
        return look_up(values, self.column("weight").codes, np.nan)

    def times(self) -> Floats | None:
        """Return each row's time in seconds, or None. An age counts back from 0."""
        for role, factor in (("age", -DAY), ("time", 1)):
            if role in self.roles and np.isfinite(self.distinct(role)).any():
                return look_up(self.distinct(role) * factor, self.column(role).codes, np.nan)
        return None

    def positions(self) -> Floats | None:
        """Return each row's place in its user's history, or None without such a column."""
        if "position" not in self.roles:
            return None
        return look_up(self.distinct("position"), self.column("position").codes, np.nan)

    def sessions(self) -> Ints | None:
        """Return a number for each row's session, or None without such a column."""
        return self.column("session").codes if "session" in self.roles else None

    def reject_above(self, top: float, interpretation: Interpretation) -> None:
        """Reject the rows whose rating lies above the top of the scale."""
        expected = f"on the scale up to {top:g} that the other rows use"
        above = (self.distinct("rating") > top) & self._are_ratings(interpretation)
        self._reject("rating", above, expected)

    def _reject(self, role: str, bad_values: Array, expected: str) -> None:
        if bad_values.any():
            reject_values(self.table, self.column(role), bad_values, f"is not {expected}")

    def _unreadable(self, role: str) -> Bools:
        column, values = self.column(role), self.distinct(role)
        if role == "label":
            return ~np.isin(values, (-1, 0, 1))
        bad = unreadable(column, values)
        if role == "time":  # there 0 is a blank
            bad[bad] = [str(value) not in ("0", "0.0") for value in column.values[bad]]
        return bad

    def _drop_rows_without_items(self) -> None:
        """An event of a type that has no items, such as a page view, is no fault."""
        table, item = self.table, self.column("item")
        no_id = as_ids(table, item) == ""
        if not no_id.any() and item.codes.min(initial=0) >= 0:
            return
        itemless = look_up(no_id, item.codes, True)
        if "event" in self.roles and not itemless.all():
            types = self.column("event").codes + 1
            usually_none = np.bincount(types, itemless) > 0.5 * np.bincount(types)
            usually_none[0] = False
            table.drop(expected := itemless & usually_none[types], WITHOUT_ITEM)
            itemless = itemless[~expected]
        # Too many to be slips are such as postage, or goods that were since deleted.
        if FEW_BAD_ROWS < itemless.sum() < len(table) / 2:
            table.drop(itemless, WITHOUT_ITEM)
        else:
            table.reject(itemless, lambda row: "no item")

    def _reject_the_future(self) -> None:
        """One event dated 2999 must not become the "now" from which all the others age."""
        for furthest, share in STRAY_TIMES:
            if (ahead := self.distinct("time") > time.time() + furthest).any():
                counts = self.column("time").counts()
                if counts[ahead].sum() < share * counts.sum():
                    self._reject("time", ahead, "a date that has come")

    def _are_ratings(self, rules: Interpretation) -> Bools:
        values, unrated, filler = self.distinct("rating"), rules.unrated, rules.filler
        return np.isfinite(values) & (values != unrated) & (values != filler)

    def _reject_strays(self, interpretation: Interpretation) -> None:
        """One 45 typed for 4.5 must not turn a five-star scale into one of 100."""
        values, counts = self.distinct("rating"), self.column("rating").counts()
        rated = self._are_ratings(interpretation)
        for top in (5, 10):
            above = rated & (values > top)
            few = counts[above].sum() <= STRAY_SHARE * counts[rated].sum()
            if few and values[rated & ~above].max(initial=0) > 0.7 * top:
                self.reject_above(top, interpretation)
                return
