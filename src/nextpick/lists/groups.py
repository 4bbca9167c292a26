"""A batch's queries in groups, so that the same conditions hold for all of a group.

Conditions differ by the hard rules that bind a user, and by their values for `user.X`. All of them
must hold on one offer, so they cannot be applied one after another.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field, field_of
from nextpick.data.products.eligibility import SomeRows
from nextpick.data.queries import Queries
from nextpick.data.rules.conditions import parse_conditions
from nextpick.data.rules.references import Scope
from nextpick.data.rules.user_rules import Rule
from nextpick.lists.filters import Filters, bound
from nextpick.lists.resolving import offers_meant
from nextpick.request import Request, as_list
from nextpick.support.arrays import Ints, Texts


class Group(NamedTuple):
    rows: Ints  # among the queries
    scope: Scope
    rules: Sequence[str]  # the conditions of the hard rules that bind it
    unknown: Sequence[str]  # the named facts that its users lack, and "this" if that is unknown
    anchor: int | None = None  # of the source `because`, or -1 if its users like nothing


def groups_of(
    data: Dataset,
    queries: Queries,
    ids: Texts,
    rules: Sequence[Rule],
    facts: Mapping[str, Field],
    named: Sequence[str],
) -> list[Group]:
    """Return the groups of the queries of the users with these ids.

    `facts` are those that the `rules` may test, and `named` those that conditions compare with.
    """
    hard = [rule for rule in rules if rule.is_hard]
    if not (hard or named) or not len(queries):
        return [Group(np.arange(len(queries)), queries.scope, (), ())]
    fields = {name: _field(data, queries, ids, name) for name in named}
    columns = [rule.applies(queries, data, facts).tolist() for rule in hard]
    columns += [[tuple(f.shown(row)) for row in range(len(queries))] for f in fields.values()]
    by_key = defaultdict(list)
    for row, key in enumerate(zip(*columns, strict=True)):
        by_key[key].append(row)

    def group(key: tuple[object, ...], rows: Ints) -> Group:
        own = {name: field.take(rows[:1]) for name, field in fields.items()}
        binding = [rule.then for rule, binds in zip(hard, key, strict=False) if binds]
        unknown = [name for name, value in zip(fields, key[len(hard) :], strict=True) if not value]
        return Group(rows, replace(queries.scope, user=own), binding, unknown)

    return [group(key, np.array(rows)) for key, rows in by_key.items()]


def by_anchor(groups: list[Group], anchors: Ints) -> list[Group]:
    """Return the groups split so that each has one of the queries' anchors."""
    split = []
    for group in groups:
        rows = group.rows[np.argsort(anchors[group.rows], kind="stable")]
        distinct, starts = np.unique(anchors[rows], return_index=True)
        parts = zip(distinct.tolist(), np.split(rows, starts[1:]), strict=False)
        split += [group._replace(rows=own, anchor=anchor) for anchor, own in parts]
    return split or groups


def about_items(group: Group, request: Request, filters: Filters) -> Group:
    """Return the group with the offers that `this.X` means in its scope.

    They are those of the item that the list is like, or of the basket, or of the item last viewed.
    If a condition names a market, they are the offers in that market.
    """
    data, items = filters.data, filters.data.items
    names = as_list(request.like) or as_list(request.basket) or as_list(request.recent)[-1:]
    if group.anchor is not None:
        names = [items.ids[group.anchor]] if group.anchor >= 0 else []
    if not len(rows := np.array(offers_meant(items, names), np.int32)):
        return group._replace(unknown=[*group.unknown, "this"])
    fields, markets = items.offers.searchable, items.roles.get("market", ())
    conditions = [*filters.where, *parse_conditions(group.rules, fields)]
    own = (e for e in conditions if e.field in markets and not e.value.lower().startswith("this."))
    in_market = data.eligibility.passing(bound(data, own, group.scope), rows)
    rows = rows[in_market] if in_market.any() else rows
    return group._replace(scope=replace(group.scope, this=SomeRows(fields, rows)))


def _field(data: Dataset, queries: Queries, ids: Texts, name: str) -> Field:
    if name.casefold() == "id":
        return field_of("category", ids.tolist())
    known = (*queries.profile, *queries.recipients.facts, *data.users.fields)
    own = next((each for each in known if each.casefold() == name.casefold()), name)
    field = queries.user_field(data, own)
    return field_of("category", [None] * len(queries)) if field is None else field
