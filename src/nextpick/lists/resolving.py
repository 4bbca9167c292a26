"""From what a request says of someone to a query."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import Catalogue, id_text
from nextpick.data.fields import Field, Labels, field_of, labels_in
from nextpick.data.queries import Queries
from nextpick.data.quotable import Quotable
from nextpick.data.rules.references import Scope
from nextpick.data.rules.user_rules import facts_compared_in, facts_for
from nextpick.kernels.sparse import Sparse
from nextpick.lists.askers import Askers
from nextpick.models.base import Model, members_of
from nextpick.models.knowledge.model import rules_of
from nextpick.request import Request, as_list
from nextpick.support.arrays import texts
from nextpick.support.errors import NextpickError, listing, naming, note, unknown
from nextpick.values.numbers import caseless

LONGEST_CODE = 4  # letters; to hint at a title for a shorter name would be a guess
MOST_SEARCHED = 50_000  # titles, for a hint that would otherwise take longer than the list


def resolved(askers: Askers, request: Request, data: Dataset, sources: list[Model]) -> Queries:
    """Return the askers' queries, with all that the request says of them."""
    items, queries = data.items, askers.queries
    if request.like is not None:
        queries = _like(askers, items.find(request.like), data)
    if own := [each for each in request.exclude_from or () if each.users is not None]:
        tables = [each.of_users(askers.ids, items) for each in own]
        excluded = Sparse.summed([*tables, *filter(None, [queries.recipients.excluded])])
        queries = queries.for_recipients(excluded=excluded)
    if request.explore:
        queries = queries.for_recipients(ids=askers.ids)
    likes = [items.find(item) for item in as_list(request.liked)]
    dislikes = [items.find(item) for item in as_list(request.disliked)]
    if both := set(likes) & set(dislikes):
        raise NextpickError(f"{items.titles[min(both)]!r} is both liked and disliked.")
    queries = _focused(queries, request, data).with_opinions(data, likes, dislikes)
    if request.profile:
        known = {
            **facts_compared_in(request.conditions, data),
            **facts_for(rules_of(sources), data),
        }
        queries = queries.copy_with(profile=_facts(data, request.profile, known, "profile field"))
    if request.context:
        known = context_fields(sources)
        queries = queries.copy_with(context=_facts(data, request.context, known, "context field"))
    preferences = as_list(request.prefer or None)
    if (repeat := request.repeat or request.source in ("again", "viewed")) or preferences:
        repeat = repeat or queries.is_basket
        queries = queries.copy_with(preferences=preferences, repeat=repeat)
    if request.show or preferences or request.is_public:
        shown = frozenset(str(name).casefold() for name in as_list(request.show or None))
        asked = frozenset(preferences).difference(request.owners_preferences)
        queries = queries.copy_with(quotable=Quotable(shown, asked, not request.is_public))
    if items.offers is not items and not request.is_test:
        names = request.liked, request.recent, request.basket, request.like
        named = items.offers.positions(id_text(name) for each in names for name in as_list(each))
        queries = queries.copy_with(named_offers=named[named >= 0].tolist())
    if typed := request.searches or ([request.text] if request.text else ()):
        queries = queries.take(np.zeros(len(typed), np.int32)) if len(typed) > 1 else queries
        searched = texts(typed).repeat(len(queries) // len(typed))
        queries = queries.copy_with(texts=searched, is_for_browser=request.is_for_browser)
    return queries if request.at is None else queries.copy_with(scope=Scope(request.at))


def offers_meant(items: Catalogue, names: Iterable[object]) -> list[int]:
    """Return the offers that some ids or titles mean. An unknown name means none."""
    ids = (each for name in names for each in items.ids_meant(name))
    return [row for each in ids for row in items.offers_named(each)]


def _like(askers: Askers, item: int, data: Dataset) -> Queries:
    """Return the query for items similar to this one, which is its anchor.

    Its history is the item alone or, for a known user, theirs with the item as the newest.
    """
    query = Queries.of_items(np.array([item]), len(data.items))
    if data.knows(askers.ids[0]):
        query = askers.queries.focused_on(data, query.taste, is_basket=False)
    return query.copy_with(anchor=item)


def note_unknown_items(missing: Sequence[str], consequence: str, items: Catalogue) -> None:
    """Make a note that these items, if any, are not in the catalogue, and of the consequence."""
    if missing:
        may_be_a_title = (
            len(items) <= MOST_SEARCHED and sum(map(str.isalpha, missing[0])) > LONGEST_CODE
        )
        nearest = items.search(missing[0], 1) if may_be_a_title else []
        hint = f" Did you mean {items.titles[nearest[0]]!r}?" if nearest else ""
        note(f"Not in the catalogue, so {consequence}: {listing(map(repr, missing), 5)}.{hint}")


def context_fields(models: list[Model]) -> dict[str, Field]:
    """Return the circumstances that a query may give to these models or their parts, by name."""
    return {
        name: field for each in members_of(models) for name, field in each.context_fields().items()
    }


def _focused(queries: Queries, request: Request, data: Dataset) -> Queries:
    """Return the queries with the request's basket or recent items as their focus.

    With both, the basket leads, and the recent items are the history just before it.
    """
    recent = _known(request.recent, "the recent items", data.items)
    basket = _known(request.basket, "the basket", data.items)
    if recent is not None:
        queries = queries.copy_with(viewed=frozenset(recent.columns.tolist()))
    if basket is None:
        return queries if recent is None else queries.focused_on(data, recent, is_basket=False)
    if recent is not None:
        queries = queries.with_newest(data, recent, together=False)
    return queries.focused_on(data, basket, is_basket=True)


def _known(names: Any, what: str, items: Catalogue) -> Sparse | None:
    """Return the named items as one row, or None if none of them is in the catalogue.

    A shop's pages run ahead of its model, so an unknown item gets a note and fails no list.
    """
    found, missing = [], []
    for name in as_list(names):
        if items.matches(name):
            found.append(items.find(name))
        else:
            missing.append(id_text(name))
    note_unknown_items(missing, f"left out of {what}", items)
    return Sparse.from_rows([found], len(items)) if found else None


def _facts(
    data: Dataset, given: Mapping[str, object], known: Mapping[str, Field], what: str
) -> dict[str, Field]:
    """Return FIELD=VALUE pairs as fields of one row, typed as posted values are."""
    from nextpick.reading.typed_values import as_python, typed

    facts, names = {}, {name.casefold(): name for name in known}
    for asked, value in given.items():
        if (name := names.get(asked.casefold())) is None:
            raise unknown(what, asked, known)
        with naming(name):
            fact = typed(as_python(value), (usual := known[name]).kind, data.interpretation)
        facts[name] = field_of(usual.kind, [fact])
        if isinstance(usual, Labels) and usual.kind != "text" and len(usual.labels):
            for label in labels_in(fact):
                if caseless(label) not in usual.caseless:
                    note(str(unknown(name, label, usual.labels[:5000])))
    return facts
