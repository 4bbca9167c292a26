"""Items described like the ones that the user liked.

    score(u, i) = cosine(sum over u's history of taste * vector(j), vector(i))

It needs no events, so it serves a new community and new items.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import Catalogue
from nextpick.data.fields import Labels
from nextpick.data.queries import Queries
from nextpick.data.quotable import USUAL
from nextpick.data.words.described import described_fields
from nextpick.data.words.terms import english_stop_words
from nextpick.kernels.growing import grown
from nextpick.kernels.select import top_k
from nextpick.models.base import Model
from nextpick.models.charts.weighted_rating import weighted_ratings
from nextpick.models.content.embeddings import DEFAULT_ENCODER, Embeddings
from nextpick.models.content.quotes import Quotes, Terms
from nextpick.models.content.term_vectors import TermVectors
from nextpick.models.reasons import History, because_of_history, named
from nextpick.models.scorers import DenseScorer, RankingScorer, Scorer
from nextpick.models.settings import learned, setting
from nextpick.models.wording import Quoted, Reason
from nextpick.support.arrays import Floats, Ints, unit_rows
from nextpick.support.errors import NextpickError, unknown

TIE_BREAK = 1e-4  # the most that the weighted rating changes a score, as a share of it
NAMED_TERMS = 3

_BARE_NUMBER = re.compile(r"^[\d ]+$|\b(?:18|19|20)\d\ds?\b")


class Content(Model, stored_as="content"):
    reads_text = True

    vectors: Literal["count", "tfidf", "embedding"] = setting(
        "tfidf", "Counts of terms, counts weighted by rarity, or sentence embeddings."
    )
    rerank: int = setting(0, "Re-order this many of the nearest items by weighted rating.", least=0)
    fields: dict[str, float] = setting(
        {},
        "The fields to use and their weights. By default text, tags and title at 1, other "
        "lists and categories at 0.5.",
    )
    ngrams: int = setting(1, "The longest run of words that is a term.", least=1, most=4)
    stop_words: Literal["english"] | list[str] = setting(
        "english", "Words to leave out: english, none, or a list."
    )
    min_frequency: float = setting(
        1.0, "Drop terms that are in fewer items than this; below 1 it is a share.", least=0
    )
    pooled: bool = setting(
        False, "Join all fields into one text, so that tags count as their words."
    )
    encoder: str = setting(
        DEFAULT_ENCODER, "For embeddings: a Hugging Face model with ONNX weights, or its folder."
    )

    space: TermVectors | Embeddings = learned()
    ratings: Floats | None = learned("items", blanks=True)

    def lacks(self, data: Dataset) -> str | None:
        if self.fields or described_fields(data.items):
            return None
        return (
            "text, tags or categories. Give a catalogue with --items, and --item-column "
            "text=NAME if need be."
        )

    def fit(self, data: Dataset) -> None:
        weights = self._checked_fields(data.items) or described_fields(data.items)
        if self.vectors == "embedding":
            self.space = Embeddings.of(data.items, list(weights), self.encoder)
        else:
            self.space = TermVectors.of(
                data.items,
                weights,
                by_rarity=self.vectors == "tfidf",
                ngrams=self.ngrams,
                stop_words=self._stop_words(),
                min_frequency=self.min_frequency,
                pooled=self.pooled,
            )
        self.ratings = weighted_ratings(data)
        if self.rerank and self.ratings is None:
            raise NextpickError("content needs ratings for rerank. Pass --item-column score=NAME.")

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        if not len(reworded):
            return
        self.space.put(self.data.items, reworded)
        if "_quotes" in vars(self):
            self._quotes.remembered.clear()
        self.width = len(self.data.items)
        if self.ratings is not None:
            self._standing = grown(self._standing, self.width, self._standing_of_the_unrated)

    def widen(self) -> None:
        if isinstance(self.space, TermVectors):
            self.space.compact()
        super().widen()

    def score(self, queries: Queries) -> Floats:
        scores = self.space.cosines(self.profiles(queries))
        if self.ratings is None:
            return scores
        scores *= self.tie_breaks(slice(None))
        if self.rerank:
            unseen = np.ones(scores.shape, bool)
            unseen[queries.taste.rows, queries.taste.columns] = False
            best, _ = top_k(scores, unseen, min(self.rerank, scores.shape[1]), above=0)
            rows, ranks = np.nonzero(best >= 0)
            scores[rows, best[rows, ranks]] = 1 + self._standing[best[rows, ranks]]
        return scores

    def scorer(self, queries: Queries) -> Scorer:
        if not len(queries.taste.columns) and not self._reads(queries):
            return RankingScorer(self, queries)
        return DenseScorer(self, queries) if self.rerank else _ContentScorer(self, queries)

    def profiles(self, queries: Queries) -> Any:
        """Return each query's unit vector, from its history and text. It is made once a batch."""

        def make() -> Any:
            profiles: Any = self.space.profiles(queries.taste)
            if not isinstance(self.space, Embeddings) or queries.texts is None:
                return profiles
            return unit_rows(profiles + self.space.of_texts(queries.texts.tolist()))

        return queries.derived(self, make)

    @property
    def reads_meanings(self) -> bool:
        return self.vectors == "embedding"

    def _reads(self, queries: Queries) -> bool:
        return queries.has_text and self.reads_meanings

    def tie_breaks(self, items: Ints | slice) -> Floats | float:
        """Return a factor near 1 for each item, by which the weighted rating settles ties."""
        return 1.0 if self.ratings is None else 1 - TIE_BREAK * (1 - self._standing[items])

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        return self.score(Queries.of_items(np.array([item]), self.width))[0]

    def likeness(self, items: Ints) -> Floats:
        return self.space.between(items, items)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        data, history = self.data, History.of(self.data, query)
        quotable = partial(
            self._quotes.terms, data.items, tuple(query.quotable.fields_of(data.items))
        )

        def alike(place: int, entry: int) -> Reason:
            return self._likeness(history.items.item(entry), items.item(place), quotable)

        shares = query.taste.values[:, None] * self.space.between(history.items, items)
        reasons = because_of_history(data, query, items, shares, alike)
        vague = ("no cause", "for most people") if self._reads(query) else ()
        return [Reason("means the text") if each.kind in vague else each for each in reasons]

    def _likeness(self, source: int, item: int, quotable: Callable[[int], Terms]) -> Reason:
        """Return the reason that `item` is like `source`, naming the terms that they share.

        A bare number, such as the year in a title, is not named.
        """
        titles, shared = self.data.items.titles, self.space.shared(source, item)
        other = named(self.data, source)
        terms = _among(shared, quotable(item).subjects) if shared else []
        terms = _among(terms, quotable(source).shown) if terms else []
        if terms := [term for term in terms if not _BARE_NUMBER.search(term)]:
            return Reason("shares", terms=Quoted(terms[:NAMED_TERMS]), item=other)
        is_of_year = any(f"({t})" in titles[source] and f"({t})" in titles[item] for t in shared)
        return Reason("same year" if is_of_year else "described alike", item=other)

    @cached_property
    def _quotes(self) -> Quotes:
        return Quotes(self.data.items, USUAL.fields_of(self.data.items))

    @cached_property
    def _standing(self) -> Floats:
        """Each item's place by weighted rating, from near 0 to 1."""
        assert self.ratings is not None
        ratings = np.nan_to_num(self.ratings, nan=-np.inf)
        places = np.searchsorted(np.sort(ratings), ratings, "right")
        return (places / len(ratings)).astype(np.float32)

    @cached_property
    def _standing_of_the_unrated(self) -> float:
        assert self.ratings is not None
        return float(np.isnan(self.ratings).mean())

    def _checked_fields(self, items: Catalogue) -> dict[str, float]:
        usable = [name for name, field in items.fields.items() if isinstance(field, Labels)]
        for name, weight in self.fields.items():
            if name not in usable:
                raise unknown("text, list or category field", name, usable)
            if weight <= 0:
                raise NextpickError(f"The weight of the field {name} must be above 0.")
        return self.fields

    def _stop_words(self) -> list[str]:
        if self.stop_words != "english":
            return [word.casefold() for word in self.stop_words]
        return sorted(english_stop_words())


def content_among(models: Iterable[Model]) -> Content | None:
    """Return the first of these that is a content model."""
    return next((each for each in models if isinstance(each, Content)), None)


class _ContentScorer(DenseScorer):
    model: Content

    def at(self, items: Ints) -> Floats:
        model, space, queries = self.model, self.model.space, self.queries
        if isinstance(space, TermVectors):
            cosines = space.cosines_of_tastes(queries.taste, items)
        else:
            cosines = space.cosines_at(model.profiles(queries), items)
        return cosines if model.ratings is None else cosines * model.tie_breaks(items)


def _among(terms: list[str], quotable: set[str]) -> list[str]:
    return [term for term in terms if term in quotable or quotable.issuperset(term.split())]
