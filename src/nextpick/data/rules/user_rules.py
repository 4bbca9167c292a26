"""Rules such as `age < 18: genre lacks Horror`: from facts about a user to items."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field, Labels, Numbers, field_of
from nextpick.data.queries import Queries
from nextpick.data.rules.conditions import Condition, named_fields, parse_conditions
from nextpick.data.rules.references import seconds_from_now
from nextpick.support.arrays import Bools, texts
from nextpick.support.errors import NextpickError, unknown
from nextpick.values.numbers import is_number

_FACTOR = re.compile(r"\*\s*[+-]?[\d.]+\s*$")


@dataclass(frozen=True)
class Rule:
    """A hard rule or a preference on items, for the users whose facts meet some conditions."""

    when: str  # conditions on the user; "" holds for everyone
    then: str  # conditions on items, or a preference
    is_hard: bool

    @classmethod
    def of(cls, text: str) -> "Rule":
        """Parse a rule. It is hard, unless the part after its colon starts with "prefer"."""
        halves = [each.strip() for each in re.split(r":\s|:(?!\d)", text, maxsplit=1)]
        if len(halves) < 2 or not halves[0]:
            raise NextpickError(
                f"Cannot read the rule {text!r}. Write it like 'age < 18: genre lacks Horror'."
            )
        when, then = halves
        if then.lower().startswith("prefer "):
            return cls(when, then[len("prefer ") :], is_hard=False)
        return cls(when, then, is_hard=True)

    def conditions(self, facts: Collection[str]) -> list[Condition]:
        """Return the parsed conditions on the user, which may name these facts."""
        return parse_conditions(self.when, facts) if self.when else []

    def applies(self, queries: Queries, data: Dataset, facts: Mapping[str, Field]) -> Bools:
        """Return a mask of the queries that the rule applies to.

        A hard rule binds everyone not known to be exempt. A preference applies only where its facts
        are known.
        """
        applies = np.ones(len(queries), bool)
        for condition in self.conditions(facts):
            known = queries.user_field(data, condition.field)
            if known is None:
                known = facts[condition.field].take(np.full(len(queries), -1))
            fields = {condition.field: known}
            holds = condition.bound(queries.scope, fields).holds(fields)
            applies &= np.where(condition.undecided(fields), self.is_hard, holds)
        return applies


def facts_for(rules: Sequence[Rule], data: Dataset) -> Mapping[str, Field]:
    """Return, by name, the fields that a profile may give.

    They are those of the users table or, without one, empty fields typed by the rules that name
    them.
    """
    if data.users.fields:
        return data.users.fields
    facts: dict[str, Field] = {}
    for rule in rules:
        for condition in rule.conditions(named_fields(rule.when)):
            if condition.operator != "is" or condition.field not in facts:
                facts[condition.field] = _empty_field_for(condition)
    return facts_compared_in((rule.then for rule in rules), data) | facts


def facts_compared_in(written: Iterable[str], data: Dataset) -> dict[str, Field]:
    """Return an empty field for each `user.X` in some conditions, boosts or preferences.

    It is typed like the items' field that it is compared with.
    """
    fields, facts = data.items.offers.searchable, dict[str, Field]()
    for text in (str(each) for each in written if "user." in str(each).lower()):
        for condition in parse_conditions(_FACTOR.sub("", text), fields):
            if (named := condition.reference) and named.whose == "user":
                kind = fields[condition.field].kind
                is_several = condition.operator in ("in", "not in")
                facts[named.name] = field_of(
                    "list" if is_several and kind != "number" else kind, []
                )
    return facts


def check_facts(names: Iterable[str], known: Collection[str]) -> None:
    """Refuse a `user.X` that is neither the id nor among the known facts."""
    for name in names:
        if name.casefold() not in ("id", *map(str.casefold, known)):
            raise unknown("fact about a user", name, ["id", *known])


def in_words(rules: Sequence[Rule], data: Dataset) -> set[str]:
    """Return a phrase for each hard rule, and for each fact in the users table that one names.

    Case and spacing are made uniform, so that two models' rules can be compared.
    """
    hard = [rule for rule in rules if rule.is_hard]
    known = {name.casefold() for name in data.users.fields}
    named = [name for rule in hard for name in named_fields(rule.when)]
    named += facts_compared_in((rule.then for rule in hard), data)
    facts = set(map(str.casefold, named)) & known
    joined = (": ".join(filter(None, (rule.when, rule.then))).casefold() for rule in hard)
    spelled = (" ".join(re.findall(r"[<>=!]+|[^\s<>=!]+", each)) for each in joined)
    return {*(f"the rule '{each}'" for each in spelled), *(f"the users' {name}" for name in facts)}


def _empty_field_for(condition: Condition) -> Field:
    if condition.operator[0] in "<>" and seconds_from_now(condition.value) is not None:
        return Numbers(kind="date", values=np.empty(0))
    if all(map(is_number, condition.choices)):
        return Numbers(kind="number", values=np.empty(0))
    kind = "list" if condition.operator in ("has", "lacks") else "category"
    return Labels.single("category", texts([]), np.empty(0, int)).copy_with(kind=kind)
