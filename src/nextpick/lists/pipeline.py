"""The one way from a request to its answer: resolve, retrieve, arrange and explain."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.data.fields import Field
from nextpick.data.queries import Queries
from nextpick.data.rules.preferences import Preference
from nextpick.data.rules.user_rules import Rule, check_facts, facts_compared_in, facts_for
from nextpick.data.titles.series import Series
from nextpick.kernels.masks import unpacked
from nextpick.kernels.pool import BLOCK_ROWS, blocks_of, map_blocks
from nextpick.lists.answer import Answer
from nextpick.lists.arranging import arranged
from nextpick.lists.askers import Askers
from nextpick.lists.choosing import best_offers
from nextpick.lists.constraints import Constraints
from nextpick.lists.filters import Filters
from nextpick.lists.for_user import SimilarForUser
from nextpick.lists.groups import Group, about_items, by_anchor, groups_of
from nextpick.lists.lists import Lists
from nextpick.lists.permissions import Permissions
from nextpick.lists.reranking import Reranking, with_each_given
from nextpick.lists.resolving import note_unknown_items, resolved
from nextpick.lists.retrieval import Retrieval
from nextpick.lists.searching import Search, Searching
from nextpick.lists.sources import WHY_EMPTY, Because, OneSource, SourceModels, anchors_of
from nextpick.models.base import Model, members_of
from nextpick.models.knowledge.model import rules_of
from nextpick.models.reasons import preferences_met
from nextpick.models.wording import Reason
from nextpick.request import Request
from nextpick.support.arrays import Array, Floats, Ints, Texts, look_up, texts
from nextpick.support.errors import NextpickError

LAST_RESORT = "fallback:catalogue"
CREDITED = ("content", "knowledge", "popular")  # fallbacks that a scorer may credit its rows to
UNCHOSEN = ("explored", "pinned")  # the last labels, since EXPLORED is -2 and PINNED is -1


@dataclass(frozen=True)
class Pipeline:
    """Answers requests from a model and its fallbacks."""

    data: Dataset
    sources: list[Model]  # the model, and then its fallbacks
    series: Series
    source_models: SourceModels = field(default_factory=SourceModels)

    @cached_property
    def permissions(self) -> Permissions:
        """Which items each query may be given."""
        return Permissions(self.data, self.series)

    @cached_property
    def rules(self) -> list[Rule]:
        """The hard rules and the preferences that the model was trained with."""
        return rules_of(self.sources)

    def run(self, askers: Askers, request: Request, label: str | None = "Ranking") -> Answer:
        """Return each asker's list. A large batch shows its progress under the `label`.

        Similar items, reranking, and the options for one list take a single asker.
        """
        data, common = self.data, Constraints.of(self.data, self.series, request)
        queries = resolved(askers, request, data, self.sources)
        askers = askers.repeated(len(request.searches)) if request.searches else askers
        if not all(rule.is_hard for rule in self.rules):
            queries = queries.copy_with(has_soft_rules=True)
        groups = self.groups(queries, askers.ids, request, common.filters)
        sources, reordering = self._sources_for(queries, request)
        kind, unknown = self._kind_of_retrieval(queries, request, common.filters)

        def work(block: Queries, group: Group) -> Found:
            constraints = common.within(group.scope, group.rules, block.preferences)
            preferences = [Preference.of(each, data.items, group.scope) for each in reordering]
            if preferences or group.scope is not block.scope:
                wishes = () if preferences else block.preferences
                block = block.copy_with(preferences=wishes, scope=group.scope)
            if group.anchor is not None:
                block = block.copy_with(anchor=group.anchor)
            retrieval = kind(sources, self.permissions, block, constraints.sequels)
            if request.scorers is not None and kind is Retrieval and not block.preferences:
                key = request.query_key
                retrieval.first = request.scorers[key] = request.scorers.get(key) or retrieval.first
            lists = arranged(retrieval, constraints, preferences, self.likeness)
            offers = best_offers(data, block, lists.items, constraints)
            if request.among is not None and offers is not lists.items:
                ids = map(id_text, request.among)
                lists, offers = with_each_given(lists, offers, data.items, ids, constraints.offers)
            reasons = self._reasons(retrieval, lists, preferences, request.explained)
            if block.anchor is None:
                _display(lists, retrieval, is_fused=bool(preferences))
            return Found(lists, offers, reasons)

        if len(groups) == 1 and 0 < len(queries) <= BLOCK_ROWS:
            found = work(queries, groups[0])
        else:
            common.within(groups[0].scope, (), ())  # so that even an empty batch meets any mistake
            found = _in_blocks(work, queries, groups, common.k, bool(request.explained), label)
        labels = (
            self._usual_labels if sources is self.sources else self._labels(sources, request.source)
        )
        why_empty = partial(self._why_empty, queries, groups, common.filters, request)
        return Answer(data, askers, queries, request, *found, labels, unknown, groups, why_empty)

    def groups(
        self, queries: Queries, ids: Texts, request: Request, filters: Filters
    ) -> list[Group]:
        """Return the groups of these users' queries, in each of which the same conditions hold."""
        data, written = self.data, request.conditions + [rule.then for rule in self.rules]
        named = list(facts_compared_in(written, data)) if written else []
        if named and data.users.fields:
            check_facts(named, [*data.users.fields, *queries.profile])
        groups = groups_of(data, queries, ids, self.rules, self._facts, named)
        if request.source == "because":
            groups = by_anchor(groups, anchors_of(queries, data, request.past_anchors))
        if not any("this." in each.lower() for each in written):
            return groups
        return [about_items(each, request, filters) for each in groups]

    def best_items(
        self, queries: Queries, k: int, label: str | None = None, among: Texts | None = None
    ) -> Ints:
        """Return the plain lists for a test: a row of k items for each query, padded with -1.

        `among` has the ids of the only items that they may hold.
        """
        ids = look_up(self.data.users.ids, queries.users, "")
        request = Request(k, allow=among, explained=0, is_test=True, at=queries.scope.at)
        return self.run(Askers(queries, ids, ids), request, label).lists.items

    def likeness(self, items: Ints) -> Floats:
        """Return the similarity of each pair of these items, by descriptions if there are any."""
        model = next((each for each in self.sources if each.reads_text), self.sources[0])
        return model.likeness(np.where(items < model.width, items, -1))

    @cached_property
    def _search(self) -> Search:
        return Search.of(self.data, self.sources)

    @cached_property
    def _facts(self) -> Mapping[str, Field]:
        return facts_for(self.rules, self.data)

    def _kind_of_retrieval(
        self, queries: Queries, request: Request, filters: Filters
    ) -> tuple[Callable[..., Retrieval], list[str]]:
        """Return the class that retrieves, and the ids to rerank that are not in the catalogue."""
        data = self.data
        if request.searches:
            return Searching, []
        if request.source not in (None, "personal"):
            return Because if request.source == "because" else OneSource, []
        if request.among is None or filters.given is None:
            is_for_user = queries.anchor is not None and queries.histories.focus is not None
            return SimilarForUser if is_for_user else Retrieval, []
        known = data.items.position, data.hidden, data.removed
        ids = dict.fromkeys(map(id_text, request.among))
        unknown = [each for each in ids if not any(each in some for some in known)]
        note_unknown_items(unknown, "put last", data.items)
        given = dict.fromkeys(data.items.products_of(filters.given).tolist())
        return partial(Reranking, np.fromiter(given, np.int32)), unknown

    def _reasons(
        self, retrieval: Retrieval, lists: Lists, preferences: Sequence[Preference], count: int
    ) -> Array | None:
        """Return the reasons for the first `count` entries of each list, or None if that is 0."""
        if not count:
            return None
        if count < lists.items.shape[1]:
            reasons = np.full(lists.items.shape, "", object)
            reasons[:, :count] = retrieval.reasons(lists.reordered(np.arange(count)[None]))
        else:
            reasons = retrieval.reasons(lists)
        for at in zip(*np.nonzero(lists.items >= 0), strict=True) if preferences else ():
            if met := preferences_met(
                self.data, retrieval.asked, lists.items.item(at), preferences
            ):
                reasons[at] = Reason("both", first=reasons[at], second=met)
        return reasons

    @cached_property
    def _usual_labels(self) -> Texts:
        return self._labels(self.sources)

    def _labels(self, sources: list[Model], named: str | None = None) -> Texts:
        if named not in (None, "personal"):
            return texts([named] * (len(sources) + 1) + list(UNCHOSEN))
        own = (
            each.name
            if each is self.sources[0] or each is self._search
            else f"fallback:{each.name}"
            for each in sources
        )
        return texts([*own, LAST_RESORT, *(f"fallback:{name}" for name in CREDITED), *UNCHOSEN])

    def _sources_for(self, queries: Queries, request: Request) -> tuple[list[Model], Sequence[str]]:
        """Return the sources in the order to ask them, and the preferences that reorder their list.

        A text is answered first by the search, and a preference by the source that reads it. Where
        there is a history or a text to go by, a preference only reorders.
        """
        sources, model = self.sources, self.sources[0]
        preferences: Sequence[str] = ()
        if queries.has_text and request.source not in (None, "personal"):
            raise NextpickError(f"A text cannot go with the source {request.source}.")
        if queries.anchor is not None or request.source == "because":
            alike = [model, *(each for each in sources[1:] if each.reads_text)]
            return alike, queries.preferences
        if request.source and request.source != "personal":
            own = self.source_models.named(request.source, self.data, sources)
            return [own], queries.preferences
        if queries.preferences and not model.reads_preferences:
            if queries.has_text or (model.personal and queries.likes_anything().any()):
                preferences = queries.preferences
            else:
                leader = next(each for each in members_of(sources) if each.reads_preferences)
                sources = [leader, *(each for each in sources if each is not leader)]
        if queries.has_text and (request.searches or not model.reads_meanings):
            sources = [self._search, *(() if request.searches else sources)]
        return sources, preferences

    def _why_empty(
        self, queries: Queries, groups: list[Group], filters: Filters, request: Request, row: int
    ) -> str:
        query, size = queries.row(row), len(self.data.items)
        if request.searches and query.texts is not None:
            which = " that meets the conditions" if filters.narrow else ""
            return f"No item{which} matches {query.texts[0]!r}."
        if query.anchor is not None:
            which = "that meets the conditions " if filters.narrow else ""
            what = "item" if query.histories.focus is None else "unseen item"
            title = self.data.items.titles[query.anchor]
            return f"No {what} {which}has anything in common with {title!r}."
        group = next(each for each in groups if row in each.rows)
        (unseen,) = unpacked(self.permissions.permitted(query, self.data.shown), size)
        if request.source in WHY_EMPTY:
            return WHY_EMPTY[request.source]
        return filters.why_empty(group.scope, group.rules, unseen)


class Found(NamedTuple):
    lists: Lists
    offers: Ints
    reasons: Array | None


def _in_blocks(
    work: Callable[[Queries, Group], Found],
    queries: Queries,
    groups: list[Group],
    k: int,
    explains: bool,
    label: str | None,
) -> Found:
    lists = Lists.empty(len(queries), k)
    offers, reasons = lists.items.copy(), np.empty((len(queries), k), object) if explains else None
    parts = [(each, rows) for each in groups for rows in blocks_of(len(each.rows), BLOCK_ROWS)]

    def put(part: slice) -> None:
        group, block = parts[part.start]
        rows = block if len(groups) == 1 else group.rows[block]
        found = work(queries.take(rows), group)
        lists.put(rows, found.lists)
        offers[rows] = found.offers
        if reasons is not None:
            reasons[rows] = found.reasons

    map_blocks(put, blocks_of(len(parts), 1), label)
    return Found(lists, offers, reasons)


def _display(lists: Lists, retrieval: Retrieval, is_fused: bool) -> None:
    """In place, give the first source's entries the scores and the sources that users see."""
    first_credited = len(retrieval.sources) + 1  # among the labels, after LAST_RESORT
    scorer = retrieval.first
    displayed = lists.scores if is_fused else scorer.displayed(lists.scores)
    credited = scorer.credited(lists.items)
    if displayed is lists.scores and not any(map(np.count_nonzero, credited.values())):
        return
    own = (lists.sources == 0) & (lists.items >= 0)
    lists.scores[own] = displayed[own]
    for name, rows in credited.items():
        lists.sources[own & rows] = first_credited + CREDITED.index(name)
