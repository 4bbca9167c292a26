"""Searching: relevance leads, and taste and popularity decide among items that match alike."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.data.words.index import PUBLIC
from nextpick.data.words.language import tokens
from nextpick.data.words.queries import coverage_of, meanings_of, terms_of
from nextpick.data.words.terms import UNSPACED, plain_text
from nextpick.kernels.masks import Bits, packed, without
from nextpick.kernels.sparse import Sparse
from nextpick.lists.lists import Lists
from nextpick.lists.permissions import are_permitted
from nextpick.lists.retrieval import Retrieval
from nextpick.models.base import Model, members_of
from nextpick.models.charts.popular import Popular
from nextpick.models.content.embeddings import Embeddings
from nextpick.models.content.model import Content
from nextpick.models.scorers import Ranked, Scorer
from nextpick.models.settings import learned
from nextpick.models.wording import Quoted, Reason
from nextpick.support.arrays import Bools, Floats, Ints
from nextpick.support.lazy import lazy

POOL = 48  # of the best matches may change places; any further ones follow in their order
PERSONAL, POPULAR = 128, 500  # items of the user's list and of a chart, whose matches join those
TASTE, POPULARITY = 0.25, 0.2  # the most by which each raises a score, as a share of it
WHOLLY = 0.5  # the same for having all the words
LEAST_RELEVANCE = 0.2  # of the best match's
MEANING, LEAST_COSINE = 1.0, 0.3  # an encoder's weight beside the best match's 1; and its match
NAMED_WORDS = 4

_PIECES = re.compile(rf"[{UNSPACED}]+|[^\s{UNSPACED}]+")


class Search(Model):
    """The source that answers a text. It is made of a model's sources, and is never stored."""

    name = "search"
    personal = False

    sources: Sequence[Model] = learned()

    @classmethod
    def of(cls, data: Dataset, sources: Sequence[Model]) -> Self:
        """Return the search that has these sources' tastes, counts and embeddings."""
        return cls().copy_with(data=data, sources=sources)

    def bound_to(self, queries: Queries) -> Scorer:
        return _SearchScorer(self, queries)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        assert query.texts is not None
        catalogue, index, text = self.data.items, self.data.items.text_index, query.texts[0]
        meant = {word: set(each.weights) for word, each in meanings_of(index, [text])[0]}
        stem_of, quotable = index.vocabulary.stem_of, query.quotable.fields_of(catalogue.offers)
        fields = [catalogue.offers.fields[name] for name in index.fields if name in quotable]
        for pair in pairwise(list(meant)):
            for word in pair if "".join(pair) in stem_of else ():
                meant[word].add(stem_of["".join(pair)])

        def reason(item: int) -> Reason:
            offers = catalogue.offers_of(np.array([item])).columns.tolist()
            shown = {label for field in fields for row in offers for label in field.shown(row)}
            own = set(
                map(stem_of.get, tokens(plain_text(" ".join([catalogue.titles[item], *shown]))))
            )
            found = {word for word, stems in meant.items() if not own.isdisjoint(stems)}
            named = dict.fromkeys(_quoted(text, found - index.vocabulary.stop_words))
            if named:
                return Reason("matches", terms=Quoted([*named][:NAMED_WORDS]))
            return Reason("means the text" if self.embeddings and not found else "matches the text")

        return list(map(reason, items.tolist()))

    @cached_property
    def embeddings(self) -> Embeddings | None:
        """Those of an encoder, if the model was trained with one."""
        spaces = (each.space for each in members_of([*self.sources]) if isinstance(each, Content))
        return next((each for each in spaces if isinstance(each, Embeddings)), None)


class Searching(Retrieval):
    """Retrieves the matches alone. What a user has seen, or disliked, is found like anything."""

    def of_rows(self, rows: Ints) -> Retrieval:
        return Searching(self.sources, self.permissions, self.asked.take(rows), True)

    def in_turn(self, allowed: Bools) -> Bits:
        bits, excluded = (
            packed(allowed)[None].repeat(len(self.asked), 0),
            self.asked.recipients.excluded,
        )
        return bits if excluded is None else without(bits, excluded)

    def may_pin(self, items: Ints, allowed: Bools) -> Bools:
        return are_permitted(self.in_turn(allowed), items) & self._has_matches[:, None]

    def top(self, k: int, allowed: Bools) -> Lists:
        lists = Lists.of(*self.first.top(k, self.in_turn(allowed)))
        self._has_matches = vars(self).get("_has_matches", False) | (lists.items[:, 0] >= 0)
        return lists


class _SearchScorer(Scorer):
    model: Search

    def __init__(self, model: Search, queries: Queries) -> None:
        super().__init__(model, queries)
        assert queries.texts is not None
        self.texts, self.index = queries.texts.tolist(), model.data.items.text_index
        groups = (self.index.fields[name] for name in queries.searched(self.index.fields))
        self.groups = {PUBLIC, *groups}
        self.terms = terms_of(self.index, self.texts, self.groups)

    def top(self, n: int, permitted: Bits) -> Ranked:
        items, scores = self.index.top(self.terms, max(n, POOL), permitted)
        best = scores[:, :1].copy()
        pool: Ranked = items[:, :POOL], scores[:, :POOL] / best
        later: Ranked = items[:, POOL:], scores[:, POOL:] / best
        if (are_broad := pool[1][:, -1] > 1 / (1 + TASTE + POPULARITY)).any():
            favoured = self._favourites(permitted) * are_broad[:, None]
            items, scores = self.index.top(self.terms, 2 * POOL, favoured)
            pool = _joined(pool, (items, scores / best))
        if self.model.embeddings:
            pool = self._with_meanings(self.model.embeddings, pool, permitted)
        pool, later = (
            (np.where(s >= LEAST_RELEVANCE, i, np.int32(-1)), s) for i, s in (pool, later)
        )
        coverage = coverage_of(self.index, self.texts, self.groups, pool[0])
        lifts = POPULARITY * self._popularity(pool[0]) + TASTE * self._taste(pool[0])
        raised = pool[1] * (1 + WHOLLY * coverage**4) * (1 + lifts)
        items, scores = _in_order(*_joined((pool[0], raised), later))
        scores /= 1 + WHOLLY
        for row, text in enumerate(self.texts):
            if (item := self.model.data.items.position.get(text.strip())) is not None:
                _add_named(
                    items[row],
                    scores[row],
                    item,
                    are_permitted(permitted[[row]], np.array([item])).item(),
                )
        return np.ascontiguousarray(items[:, :n]), np.ascontiguousarray(scores[:, :n], np.float32)

    def at(self, items: Ints) -> Floats:
        return np.full(items.shape, np.nan, np.float32)  # what it does not list is for the others

    def _favourites(self, permitted: Bits) -> Bits:
        """Return the bits of the user's best items and the charts', for when many match alike."""
        charts = [each for each in self.model.sources if not each.personal]
        found = [each.bound_to(self.queries).top(POPULAR, permitted) for each in charts]
        found += [self._personal.top(PERSONAL, permitted)] if self._personal else []
        others, width = permitted, len(self.model.data.items)
        for each in found:
            others = without(others, Sparse.of_padded(*each, width))
        return permitted & ~others

    def _with_meanings(self, embeddings: Embeddings, pool: Ranked, permitted: Bits) -> Ranked:
        """Return the matches with their cosines added, and items that match by meaning alone."""
        asked, (items, scores) = embeddings.of_texts(self.texts), pool
        scores = scores + MEANING * np.fmax(embeddings.cosines_at(asked, items.copy()), 0)
        near, cosines = embeddings.nearest(asked, POOL, permitted)
        return _joined(
            (items, scores), (np.where(cosines >= LEAST_COSINE, near, -1), MEANING * cosines)
        )

    @lazy
    def _personal(self) -> Scorer | None:
        model, queries = self.model.sources[0], self.queries
        is_known = model.personal and queries.likes_anything().any()
        return model.bound_to(queries.copy_with(texts=None)) if is_known else None

    def _popularity(self, items: Ints) -> Floats | float:
        """Return each item's likes or else its votes, from 0 to 1 for the most in its row."""
        chart = next((each for each in self.model.sources if isinstance(each, Popular)), None)
        counts = None if chart is None else chart.bound_to(self.queries).at(items)
        if counts is None or not (counts > 0).any():
            if (votes := self.model.data.items.numbers("votes")) is None:
                return 0.0
            counts = votes[items]
        logs = np.log1p(np.fmax(counts, 0)) * (items >= 0)
        return logs / logs.max(axis=1, keepdims=True).clip(1)

    def _taste(self, items: Ints) -> Floats | float:
        """Return each item's place in its row by the user's own scores, from 0 to 1."""
        if not (scorer := self._personal):
            return 0.0
        queries = self.queries
        scores = scorer.at(items)
        is_liked = queries.histories.likes.has(
            np.arange(len(items)).repeat(items.shape[1]), items.clip(0).ravel()
        )
        scores = np.where(scores > scorer.neutral, scores, -np.inf)
        better = (scores[:, None] > scores[:, :, None]).sum(axis=2)
        return np.where(
            is_liked.reshape(items.shape), 0.5, (scores > -np.inf) / np.sqrt(1 + better)
        )


def _joined(first: Ranked, second: Ranked) -> Ranked:
    """Return two sets of lists side by side. An item that is in both stays in the first."""
    if not second[0].size:
        return first
    rows = np.arange(len(first[0]))[:, None] << 32
    others = np.where(np.isin(rows + second[0], rows + first[0]), -1, second[0])
    return np.hstack([first[0], others], dtype=np.int32), np.hstack([first[1], second[1]])


def _in_order(items: Ints, scores: Floats) -> Ranked:
    best = np.argsort(np.where(items < 0, np.inf, -scores), axis=1, kind="stable")
    return np.take_along_axis(items, best, 1), np.take_along_axis(scores, best, 1)


def _add_named(items: Ints, scores: Floats, item: int, is_permitted: bool) -> None:
    """Put the item whose id was typed second in one list, unless it is first or all there is."""
    if is_permitted and items[0] != item:
        kept = np.flatnonzero(items != item)[: len(items) - 1]
        place, score = int(items[0] >= 0), np.nan_to_num(scores[0], nan=1)
        items[:], scores[:] = (
            np.insert(items[kept], place, item),
            np.insert(scores[kept], place, score),
        )


def _quoted(text: str, found: set[str]) -> list[str]:
    """Return the pieces of a text that have these words. A run without spaces stays whole."""
    pieces = (each.strip(".,;:!?\"'()").casefold() for each in _PIECES.findall(text))
    return [
        each
        for each in pieces
        if 2 * len(found.intersection(own := tokens(each))) >= len(set(own)) > 0
    ]
