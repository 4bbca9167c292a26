"""The steps from a request to its rows, on positions. The Recommender puts ids around them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from nextpick.arrays import Array, Floats, Ints, texts
from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.data.events import Events
from nextpick.data.fields import Field, Labels
from nextpick.data.numbers import folded
from nextpick.data.preferences import Preference
from nextpick.data.queries import Queries
from nextpick.data.results import Columns
from nextpick.data.series import Series
from nextpick.errors import NextpickError, listing, note, plural, unknown
from nextpick.kernels.pool import blocks_of, map_blocks, rows_per_block
from nextpick.lists.controls import Controls, ListOptions, as_list
from nextpick.lists.lists import Lists
from nextpick.lists.ranker import Ranker
from nextpick.lists.rows import list_rows
from nextpick.models.base import Model
from nextpick.models.content.model import Content
from nextpick.models.deepfm.model import DeepFM
from nextpick.models.knowledge.model import hard_rules_of
from nextpick.records import Record


class Engine(Record):
    data: Dataset
    model: Model
    fallbacks: list[Model]
    series: Series
    forced: bool = False  # it may replace a model with other data, or with more hard rules

    def __post_init__(self) -> None:
        self.series = self.series or Series.of(self.data)  # which a migration may have dropped

    @cached_property
    def ranker(self) -> Ranker:
        sources = [self.model, *self.fallbacks]
        described = next((each for each in sources if isinstance(each, Content)), self.model)
        return Ranker(sources, self.series, described.likeness, rule_givers=sources)

    def controls(self, k: int, options: ListOptions) -> Controls:
        controls = Controls.of(self.data, self.series, k, options)
        return replace(controls, allowed=controls.allowed & self.data.shown)

    def queries_for(self, user_ids: Any) -> Queries:
        queries = Queries.of_ids(self.data, user_ids)
        if queries.users.min(initial=0) < 0:
            absent = (user_ids[at] for at in np.flatnonzero(queries.users < 0))
            if new := list(dict.fromkeys(repr(each) for each in absent if not self.knows(each))):
                who = "user" if len(new) == 1 else "users"
                note(f"Unknown {who} {listing(new, 3)}: treated as new.")
        return queries

    def knows(self, user_id: str) -> bool:
        fresh = self.data.fresh
        if fresh and (user_id in fresh.by_user or fresh.are_forgotten([user_id])[0]):
            return user_id in fresh.by_user
        return user_id in self.data.users.position

    def hard_rules(self) -> set[str]:
        return hard_rules_of([self.model, *self.fallbacks], self.data)

    def query(
        self,
        start: Queries | None = None,
        liked: Any = (),
        disliked: Any = (),
        profile: Mapping[str, object] | None = None,
        text: str | None = None,
        prefer: str | Iterable[str] = (),
        context: Mapping[str, object] | None = None,
    ) -> Queries:
        """What is said of someone, on top of a user's history or of none."""
        items = self.data.items
        likes = [items.find(item) for item in as_list(liked)]
        dislikes = [items.find(item) for item in as_list(disliked)]
        if both := set(likes) & set(dislikes):
            raise NextpickError(f"{items.titles[min(both)]!r} is both liked and disliked.")
        if start is None:
            start = Queries.of_users(self.data, np.array([-1], np.int32))
        query = start.with_opinions(self.data, likes, dislikes)
        if profile or context:
            models = [member for each in self.ranker.sources for member in each.family()]
            if profile:
                known = {name: f for each in models for name, f in each.profile_fields().items()}
                query = replace(query, profile=_checked_facts(profile, known, "profile field"))
            if context:
                known = {name: f for each in models for name, f in each.context_fields().items()}
                query = replace(query, context=_checked_facts(context, known, "context field"))
        return replace(query, text=text, preferences=as_list(prefer)) if text or prefer else query

    def answer(
        self, queries: Queries, controls: Controls, user_ids: Array, reasons: bool = True
    ) -> Columns:
        """The columns of the queries' lists."""
        queries = replace(queries, repeat=True) if controls.repeat else queries
        ranker, queries = self._ranker_for(queries)
        lists = ranker.rank(queries, controls, "Ranking")
        if len(queries) and lists.items[:, 0].max() < 0:
            note(self._why_empty(queries.take(slice(0, 1)), controls))
        elif queries.text and lists.sources[0, 0] != 0:
            note(f"No item matches the text {queries.text!r}.")
        return list_rows(lists, self.model, ranker, queries, user_ids, reasons)

    def batch(
        self,
        k: int = 10,
        *,
        users: Iterable[object] | None = None,
        reasons: bool = False,
        context: Mapping[str, object] | None = None,
        **options: Unpack[ListOptions],
    ) -> Columns:
        """`recommend_all` as columns, which go to a file quicker than a frame does."""
        controls = self.controls(k, options)
        if users is None:
            if not len(ids := self.data.customer_ids):
                raise NextpickError("The model knows no users. Ask for one list, or name some.")
            if self.data.fresh:
                queries = Queries.of_ids(self.data, ids)
            else:  # which spares looking every id up
                queries = Queries.of_users(self.data, np.flatnonzero(self.data.is_customer))
        else:
            ids = texts(map(id_text, as_list(users)))
            queries = self.queries_for(ids)
        return self.answer(self.query(queries, context=context), controls, ids, reasons)

    def nearest_items(self, item: int, controls: Controls) -> Lists:
        """By the model and, where the events say nothing, by content."""
        query = self.query(liked=[self.data.items.ids[item]])
        controls = replace(controls, repeat=False)
        others = len(controls.allowed) - 1
        narrowed = controls.reorders or self.ranker.permitted(query, controls).sum() < others

        def similarities(model: Model, _: Queries) -> Floats:
            return model.similar_items(item, None if narrowed else controls.k)[None]

        sources = [self.model, *(each for each in self.fallbacks if isinstance(each, Content))]
        lists = replace(self.ranker, sources=sources, scorer=similarities).rank(query, controls)
        if lists.items[0, 0] < 0:
            which = "that meets the conditions " if controls.filters else ""
            note(f"No item {which}has anything in common with {self.data.items.titles[item]!r}.")
        elif len(described := np.flatnonzero((lists.items[0] >= 0) & (lists.sources[0] > 0))):
            which = f"From rank {described[0] + 1}, items" if described[0] else "These items"
            note(f"{which} are alike by their descriptions, since the events do not link them.")
        return lists

    def predictions(
        self, users: Ints, items: Ints, context: Mapping[str, Field] | None = None
    ) -> Floats:
        if isinstance(self.model, DeepFM) and self.data.rules.labelled:
            return self.model.chances(Events(user=users, item=items, context=dict(context or {})))
        distinct, rows = np.unique(users, return_inverse=True)
        order, scores = np.argsort(rows), np.empty(len(users))
        starts = np.searchsorted(rows[order], np.arange(len(distinct) + 1))

        def work(block: slice) -> None:
            pairs = order[starts[block.start] : starts[block.stop]]
            queries = Queries.of_users(self.data, distinct[block])
            scores[pairs] = self.model.predict(queries, rows[pairs] - block.start, items[pairs])

        size = rows_per_block(len(self.data.items))
        map_blocks(work, blocks_of(len(distinct), size), "Predicting")
        return scores

    def _why_empty(self, query: Queries, controls: Controls) -> str:
        if unruled := int(replace(self.ranker, rule_givers=()).permitted(query, controls).sum()):
            return (
                f"The rules that the model was trained with rule out {plural(unruled, 'item')} "
                "here, and no other is left. nextpick inspect MODEL shows them."
            )
        unfiltered = replace(controls, allowed=self.controls(1, {}).allowed)
        return controls.advice(self.ranker.permitted(query, unfiltered)[0])

    def _ranker_for(self, queries: Queries) -> tuple[Ranker, Queries]:
        """A text or a preference is answered first by the source that understands it.

        Where there is a history or a text to go by, a preference only tilts their list.
        """
        ranker = self.ranker
        unheard = queries.preferences and not self.model.understands("preferences")
        if unheard and (queries.text or (self.model.personal and queries.likes_anything().any())):
            tilts = [Preference.of(each, self.data.items) for each in queries.preferences]
            ranker, queries = replace(ranker, tilts=tilts), replace(queries, preferences=())
        for part in ("preferences", "text"):
            if getattr(queries, part):
                sources = sorted(ranker.sources, key=lambda each: not each.understands(part))
                if not sources[0].understands(part):
                    raise NextpickError(
                        "A text query needs a catalogue with text. Train with --items."
                    )
                ranker = replace(ranker, sources=sources)
        return ranker, queries


def _checked_facts(
    given: Mapping[str, object], known: Mapping[str, Field], what: str
) -> dict[str, Field]:
    from nextpick.reading.additions import read_facts

    facts = read_facts(given, known, what)
    for name, fact in facts.items():
        usual = known[name]
        if isinstance(usual, Labels) and usual.kind != "text" and len(usual.labels):
            for value in fact.shown(0):
                if folded(value) not in usual.folded:
                    note(str(unknown(name, value, usual.labels[:5000])))
    return facts
