"""What the owner and the user have said, and what the user's segment likes.

    score(u, i) = sum of the weights of the preferences that i meets
                  + a little for how well u's segment, or everyone, likes i

Hard conditions filter, and rules turn facts about the user into conditions or preferences. A hard
rule binds everyone who is not known to be exempt. It needs no events.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field
from nextpick.data.queries import Queries
from nextpick.data.rules.conditions import all_hold, parse_conditions
from nextpick.data.rules.preferences import Preference
from nextpick.data.rules.references import NO_SCOPE, Scope
from nextpick.data.rules.user_rules import Rule, check_facts, facts_compared_in, facts_for
from nextpick.models.base import Model, members_of
from nextpick.models.charts.weighted_rating import weighted_ratings
from nextpick.models.knowledge.segments import Segments, segment_fields
from nextpick.models.reasons import preferences_met
from nextpick.models.scorers import DenseScorer, RankingScorer, Scorer
from nextpick.models.settings import learned, setting
from nextpick.models.wording import Reason
from nextpick.support.arrays import Bools, Floats, Ints
from nextpick.support.errors import unknown

TIE_BREAK = 0.01  # the most that popularity adds to a score made of preferences


class Knowledge(Model, stored_as="knowledge"):
    signed = False
    reads_preferences = True

    require: list[str] = setting([], "Conditions that every item in every list must meet.")
    prefer: list[str] = setting(
        [], "Preferences, such as 'genre has Comedy * 2' or 'price near 20'."
    )
    rules: list[str] = setting(
        [],
        "Rules, such as 'age < 18: genre lacks Horror' or 'age < 18: prefer genre has Family'.",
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
        self._check_rules()

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        self.widen()

    def events_added(self, users: Ints) -> None:
        self.fit(self.data)

    def widen(self) -> None:
        super().widen()
        self.groups = [g.copy_with(likes=g.likes._replace(width=self.width)) for g in self.groups]

    def scorer(self, queries: Queries) -> Scorer:
        has_segments = self.groups and (queries.has_facts or queries.users.max(initial=-1) >= 0)
        has_opinion = has_segments or queries.preferences or self._preferring
        return DenseScorer(self, queries) if has_opinion else RankingScorer(self, queries)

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

    def all_rules(self) -> list[Rule]:
        """Return its rules, with `require` and `prefer` as rules that apply to everyone."""
        for_everyone = [Rule("", each, is_hard=True) for each in self.require]
        for_everyone += [Rule("", each, is_hard=False) for each in self.prefer]
        return [*for_everyone, *map(Rule.of, self.rules)]

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        wanted = [p for p, applies in self._preferences(query) if applies[0] and p.weight > 0]
        lifts = [(g, facts, lift[0]) for g, facts, lift, size in self._lifts(query) if size[0]]

        def reason(item: int) -> Reason:
            if wanted or not lifts:
                usual = Reason("meets none" if wanted else "permitted")
                return preferences_met(self.data, query, item, wanted) or usual
            group, facts, _ = max(lifts, key=lambda each: each[2][item])
            if group.field not in query.profile:  # what is on file is not for the user to read
                return Reason("people like you")
            return Reason("segment", field=group.field, value=group.names_of(facts))

        return list(map(reason, items.tolist()))

    def _lifts(self, queries: Queries) -> list[tuple[Segments, Field, Floats, Floats]]:
        return [
            (group, facts, *group.lift(facts, self.overall, self.shrink))
            for group in self.groups
            if (facts := queries.user_field(self.data, group.field)) is not None
        ]

    def _segment_shares(self, queries: Queries) -> tuple[Floats, Bools]:
        """Return the chance that someone of each query's segments likes each item.

        That is (queries, items). The second result marks the queries that are in any segment.
        """
        odds = np.tile(self.overall, (len(queries), 1))
        in_segment = np.zeros(len(queries), bool)
        for _, _, lift, size in self._lifts(queries):
            odds *= lift
            in_segment |= size > 0
        return odds / np.maximum(odds.max(axis=1, keepdims=True), 1), in_segment

    def _preferences(self, queries: Queries) -> list[tuple[Preference, Bools]]:
        asked = [Rule("", text, is_hard=False) for text in queries.preferences]
        return [
            (self._measured(rule, queries.scope), rule.applies(queries, self.data, self._facts))
            for rule in (*self._preferring, *asked)
        ]

    def _measured(self, rule: Rule, scope: Scope) -> Preference:
        """Return a rule's preference. Its own are kept for as long as no offer changes."""
        changes, kept = self.data.eligibility.shown.changes, vars(self).setdefault("_kept", {})
        as_of, preference = kept.get(rule, (None, None))
        if as_of != changes:
            preference = Preference.of(rule.then, self.data.items, scope)
            if preference.is_fixed and rule in self._preferring:
                kept[rule] = changes, preference
        return preference

    @cached_property
    def _preferring(self) -> list[Rule]:
        return [rule for rule in self.all_rules() if not rule.is_hard]

    @cached_property
    def _facts(self) -> Mapping[str, Field]:
        return facts_for(self.all_rules(), self.data)

    def _check_rules(self) -> None:
        """Evaluate every rule once, so that a bad one is refused in training."""
        offers = self.data.items.offers
        fields, facts = offers.searchable, self._facts
        for rule in self.all_rules():
            for condition in rule.conditions(facts):
                condition.holds(facts)
                if self.data.users.fields:
                    condition.note_strange_value(facts)
            check_facts(facts_compared_in([rule.then], self.data), facts)
            if rule.is_hard:
                conditions = parse_conditions(rule.then, fields)
                all_hold((each.bound(NO_SCOPE, fields) for each in conditions), fields, len(offers))
            else:
                Preference.of(rule.then, self.data.items)


def rules_of(models: list[Model]) -> list[Rule]:
    """Return the rules of every knowledge model among these models and their parts."""
    givers = (each for each in members_of(models) if isinstance(each, Knowledge))
    return [rule for each in givers for rule in each.all_rules()]
