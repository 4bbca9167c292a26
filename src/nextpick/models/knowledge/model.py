"""What the owner and the user have said, and what the user's segment likes.

    score(u, i) = sum of the weights of the preferences that i meets
                  + a little for how well u's segment, or everyone, likes i

Hard conditions filter, and rules turn facts about the user into conditions or preferences. A hard
rule binds everyone who is not known to be exempt. It needs no events.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpick.arrays import Bools, Floats, Ints, texts
from nextpick.data.conditions import Condition, all_hold, named_fields, parse_conditions
from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field, Labels, Numbers
from nextpick.data.numbers import is_number
from nextpick.data.preferences import Preference, met_by
from nextpick.data.queries import Queries
from nextpick.errors import NextpickError, unknown
from nextpick.models.base import Model
from nextpick.models.charts.weighted_rating import weighted_ratings
from nextpick.models.knowledge.segments import Segments, segment_fields
from nextpick.models.settings import learned, setting

TIE_BREAK = 0.01  # the most that popularity adds to a score made of preferences


@dataclass(frozen=True)
class Rule:
    when: list[Condition]
    allowed: Bools | None
    preference: Preference | None


class Knowledge(Model, stored_as="knowledge"):
    name = "knowledge"
    signed = False

    require: list[str] = setting([], "Conditions that every item in every list must meet.")
    prefer: list[str] = setting(
        [], "Preferences, such as 'genre has Comedy * 2' or 'price near 20'."
    )
    rules: list[str] = setting(
        [], "Rules, such as 'age < 18: genre lacks Horror' or 'age < 18: prefer genre has Family'."
    )
    segments: list[str] | None = setting(
        None, "The user fields to group by. By default all that make groups."
    )
    shrink: float = setting(
        20.0, "A segment of this many users counts half against everyone.", above=0, search=(2, 500)
    )

    groups: list[Segments] = learned()
    overall: Floats = learned("items")  # the share of users who like each item
    standing: Floats = learned("items")  # from 0 to 1, by that or by the catalogue's ratings

    def fit(self, data: Dataset) -> None:
        names = segment_fields(data) if self.segments is None else self.segments
        for name in names:
            if name not in data.users.fields:
                raise unknown("user field", name, data.users.fields)
        self.groups = [Segments.of(data, name) for name in names] if data.has_histories else []
        users = data.total(lambda part: np.count_nonzero(part.histories.likes.lengths))
        self.overall = data.fans / (users or 1)
        merit = self.overall if self.overall.any() else weighted_ratings(data)
        if merit is None or np.isnan(merit).all():
            merit = np.zeros(len(data.items))
        merit = np.nan_to_num(merit - np.nanmin(merit))
        self.standing = merit / (merit.max() or 1)
        self._rules = self._read_rules()  # so that a bad one is refused now

    def update(self, items: Ints, users: Ints) -> None:
        self.fit(self.data)

    def score(self, queries: Queries) -> Floats:
        merit, in_segment = self._segment_shares(queries)
        met, has_preferences = np.zeros_like(merit), np.zeros(len(queries), bool)
        for preference, applies in self._preferences(queries):
            met[applies] += preference.weight * preference.fit
            has_preferences |= applies
        merit[~in_segment] = self.standing
        scores = np.where(has_preferences[:, None], met + TIE_BREAK * merit, merit)
        scores[~has_preferences[:, None] & (~in_segment[:, None] | (merit == 0))] = np.nan
        return scores.astype(np.float32)

    def permitted(self, queries: Queries) -> Bools | None:
        hard = [rule for rule in self._rules if rule.allowed is not None]
        if not hard:
            return None
        permitted = np.ones((len(queries), len(self.data.items)), bool)
        for rule in hard:
            permitted[self._applies(rule, queries)] &= rule.allowed
        return permitted

    def hard_rules(self, data: Dataset) -> set[str]:
        """In words that two spellings of one rule share."""
        halves = [each for each in map(_halves, self.rules) if not _only_prefers(each[1])]
        rules = [*self.require, *map(": ".join, halves)]
        known = {name.casefold() for name in data.users.fields}
        facts = {name.casefold() for when, _ in halves for name in named_fields(when)} & known
        spelled = (" ".join(re.findall(r"[<>=!]+|[^\s<>=!]+", rule.casefold())) for rule in rules)
        return {*(f"the rule '{rule}'" for rule in spelled), *(f"the users' {f}" for f in facts)}

    def understands(self, part: str) -> bool:
        return part == "preferences"

    def profile_fields(self) -> Mapping[str, Field]:
        """Without a table of users, the rules themselves say which facts there are."""
        if self.data.users.fields:
            return self.data.users.fields
        facts: dict[str, Field] = {}
        for when, _ in map(_halves, self.rules):
            for condition in parse_conditions(when, named_fields(when)):
                if condition.operator == "is" and condition.field in facts:
                    continue
                kind = "list" if condition.operator in ("has", "lacks") else "category"
                facts[condition.field] = (
                    Numbers(kind="number", values=np.empty(0))
                    if all(map(is_number, condition.choices))
                    else Labels.single("category", texts([]), np.empty(0, int)).but(kind=kind)
                )
        return facts

    def reasons(self, query: Queries, items: Ints) -> list[str]:
        wanted = [p for p, applies in self._preferences(query) if applies[0] and p.weight > 0]
        lifts = {
            group.described(facts): lift[0]
            for group, facts, lift, size in self._lifts(query)
            if size[0]
        }
        reasons = []
        for item in items.tolist():
            if met := met_by(item, wanted):
                reasons.append(met)
            elif wanted:
                reasons.append("meets no preference well")
            elif lifts:
                reasons.append(f"popular with {max(lifts, key=lambda name: lifts[name][item])}")
            else:
                reasons.append("meets the conditions")
        return reasons

    def _lifts(self, queries: Queries) -> list[tuple[Segments, Field, Floats, Floats]]:
        return [
            (group, facts, *group.lift(facts, self.overall, self.shrink))
            for group in self.groups
            if (facts := queries.user_field(self.data, group.field)) is not None
        ]

    def _segment_shares(self, queries: Queries) -> tuple[Floats, Bools]:
        """The chance that someone of each query's segments likes each item."""
        odds = np.tile(self.overall, (len(queries), 1))
        in_segment = np.zeros(len(queries), bool)
        for _, _, lift, size in self._lifts(queries):
            odds *= lift
            in_segment |= size > 0
        return odds / np.maximum(odds.max(axis=1, keepdims=True), 1), in_segment

    def _preferences(self, queries: Queries) -> list[tuple[Preference, Bools]]:
        asked = [Rule([], None, self._preference(text)) for text in queries.preferences]
        return [
            (r.preference, self._applies(r, queries)) for r in self._rules + asked if r.preference
        ]

    def _applies(self, rule: Rule, queries: Queries) -> Bools:
        """Where a fact is missing, a hard rule applies and a preference does not."""
        applies = np.ones(len(queries), bool)
        for condition in rule.when:
            facts = queries.user_field(self.data, condition.field)
            if facts is None:
                facts = self.profile_fields()[condition.field].take(np.full(len(queries), -1))
            fields = {condition.field: facts}
            holds = condition.holds(fields, quiet=True)
            applies &= np.where(condition.undecided(fields), rule.allowed is not None, holds)
        return applies

    @cached_property
    def _rules(self) -> list[Rule]:
        return self._read_rules()

    def _read_rules(self) -> list[Rule]:
        rules = [Rule([], self._allowed(text), None) for text in self.require]
        rules += [Rule([], None, self._preference(text)) for text in self.prefer]
        facts = self.profile_fields()
        for when, then in map(_halves, self.rules):
            conditions = parse_conditions(when, facts)
            for condition in conditions:
                condition.holds(facts, quiet=not self.data.users.fields)
            if _only_prefers(then):
                rules.append(Rule(conditions, None, self._preference(then[len("prefer ") :])))
            else:
                rules.append(Rule(conditions, self._allowed(then), None))
        return rules

    def _allowed(self, text: str) -> Bools:
        fields = self.data.items.searchable
        return all_hold(parse_conditions(text, fields), fields, len(self.data.items))

    def _preference(self, text: str) -> Preference:
        return Preference.of(text, self.data.items)


def hard_rules_of(models: Iterable[Model], data: Dataset) -> set[str]:
    """In words, with the facts about users that they depend on."""
    members = (member for each in models for member in each.family())
    return {rule for m in members if isinstance(m, Knowledge) for rule in m.hard_rules(data)}


def _only_prefers(consequence: str) -> bool:
    return consequence.lower().startswith("prefer ")


def _halves(rule: str) -> tuple[str, str]:
    halves = re.split(r":\s|:(?!\d)", rule, maxsplit=1)
    if len(halves) < 2:
        raise NextpickError(
            f"Cannot read the rule {rule!r}. Write it like 'age < 18: genre lacks Horror'."
        )
    return halves[0].strip(), halves[1].strip()
