"""Items as sparse unit vectors of terms. No items-by-items array is ever built."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np

from nextpick.arrays import Floats, Ints, Texts, texts
from nextpick.data.entities import Catalogue
from nextpick.data.fields import Labels
from nextpick.data.numbers import folded
from nextpick.kernels.sparse import Sparse
from nextpick.models.content.terms import as_text, counted, phrases, words
from nextpick.records import Record, stored

LONGEST_TAG = 3  # in words, that a free-text query can match


class TermVectors(Record, stored_as="term-vectors"):
    weights: dict[str, float]  # of the fields
    ngrams: int
    stop_words: list[str]
    pooled: bool
    terms: Texts = stored("terms")
    rarity: Floats = stored("terms")
    vectors: Sparse = stored("items", "terms")

    @classmethod
    def of(
        cls,
        items: Catalogue,
        weights: dict[str, float],
        *,
        by_rarity: bool,
        ngrams: int,
        stop_words: list[str],
        min_frequency: float,
        pooled: bool,
    ) -> Self:
        settings = {
            "weights": weights,
            "ngrams": ngrams,
            "stop_words": stop_words,
            "pooled": pooled,
        }
        space = cls.restore(settings, {})
        vocabulary: dict[str, int] = {}
        counts = space._counts(items, vocabulary)
        frequency = counts.column_counts()
        kept = frequency >= max(min_frequency * (len(items) if min_frequency < 1 else 1), 1)
        counts = counts.where(kept[counts.columns])
        places = np.cumsum(kept, dtype=np.int32) - 1
        counts = counts._replace(columns=places[counts.columns], width=int(kept.sum()))
        space.terms = texts(vocabulary)[kept]
        rarity = np.log((1 + len(items)) / (1 + frequency[kept])) + 1
        space.rarity = (rarity if by_rarity else np.ones_like(rarity)).astype(np.float32)
        space.vectors = space._weighted(counts)
        return space

    def updated(self, items: Catalogue, changed: Ints) -> Self:
        """With vectors for the changed items. A new term is taken to be as rare as any."""
        vocabulary = dict(self._vocabulary)
        counts = self._counts(items.take(changed), vocabulary)
        room = (0, len(vocabulary) - len(self.terms))
        rarity = np.pad(self.rarity, room, constant_values=self.rarity.max(initial=1))
        space = self.but(terms=texts(vocabulary), rarity=rarity)
        rows = np.arange(len(items))
        rows[changed] = self.vectors.height + np.arange(len(changed))
        space.vectors = Sparse.stack([self.vectors, space._weighted(counts)]).take(rows)
        return space

    def cosines(self, tastes: Sparse, text: str | None) -> Floats:
        """Of every item with each row's sum of item vectors, to which a text counts equally."""
        profiles = tastes.times_sparsely(self.vectors).unit_rows()
        if text:
            with_text = [[row, tastes.height] for row in range(tastes.height)]
            both = Sparse.stack([profiles, self._of_text(text)])
            profiles = Sparse.from_rows(with_text, both.height).times_sparsely(both).unit_rows()
        scores = profiles.times(self._postings)
        scores[:, self._blank] = np.nan
        return scores

    def between(self, some: Ints, others: Ints) -> Floats:
        return self.vectors.take(some).times(self.vectors.take(others).transposed())

    def shared(self, one: int, other: int) -> list[str]:
        return self._strongest(self.vectors.take(np.array([one])), other)

    def shared_with_text(self, text: str, item: int) -> list[str]:
        return self._strongest(self._of_text(text), item)

    def _strongest(self, vector: Sparse, item: int) -> list[str]:
        span = self.vectors.span(item)
        others = self.vectors.columns[span]
        common, left, right = np.intersect1d(vector.columns, others, return_indices=True)
        products = vector.values[left] * self.vectors.values[span][right]
        return list(self.terms[common[np.argsort(-products, kind="stable")]])

    def _of_text(self, text: str) -> Sparse:
        longest = max(self.ngrams, LONGEST_TAG)
        asked = {*phrases(text, longest, self._stop_words), *folded(text).split()}
        asked |= {word.removesuffix("s") for word in words(text) if word not in self._vocabulary}
        known = sorted(self._vocabulary[term] for term in asked if term in self._vocabulary)
        return self._weighted(Sparse.from_rows([known], len(self.terms)))

    def _weighted(self, counts: Sparse) -> Sparse:
        return counts.holding(counts.values * self.rarity[counts.columns]).unit_rows()

    def _counts(self, items: Catalogue, vocabulary: dict[str, int]) -> Sparse:
        """Each item's terms, summed over the fields by their weights."""
        fields = {n: f for n in self.weights if isinstance(f := items.fields[n], Labels)}
        if self.pooled:
            documents = (self._phrases(as_text(fields.values(), row)) for row in range(len(items)))
            parts, weights = [counted(documents, vocabulary)], [1.0]
        else:
            parts = [self._field_counts(name, field, vocabulary) for name, field in fields.items()]
            weights = [self.weights[name] for name in fields]
        return Sparse.summed(parts, weights)

    def _field_counts(self, name: str, field: Labels, vocabulary: dict[str, int]) -> Sparse:
        def terms_of(label: str) -> Iterable[str]:
            if field.kind == "text":
                return self._phrases(label)
            return [folded(label) if field.kind == "list" else f"{name} {label}"]

        used = field.members.column_counts() > 0
        by_label = (
            terms_of(label) if in_use else ()
            for label, in_use in zip(field.labels, used, strict=True)
        )
        return field.members.times_sparsely(counted(by_label, vocabulary))

    def _phrases(self, text: str) -> list[str]:
        return phrases(text, self.ngrams, self._stop_words)

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms.tolist())}

    @cached_property
    def _postings(self) -> Sparse:
        return self.vectors.transposed()

    @cached_property
    def _blank(self) -> Ints:
        return np.flatnonzero(self.vectors.lengths == 0)
