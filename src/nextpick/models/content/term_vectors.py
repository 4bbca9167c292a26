"""Items as sparse unit vectors of terms. No items-by-items array is ever built."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Labels
from nextpick.data.words.terms import as_text, counted, label_terms, phrases, plain_text
from nextpick.kernels import scratch
from nextpick.kernels.graph import cosines_of_sums, dots_at
from nextpick.kernels.growing import grown, with_rows
from nextpick.kernels.sparse import Sparse
from nextpick.records import Record, stored
from nextpick.support.arrays import Floats, Ints, Texts, texts

LEAST_SHARE = 0.1  # of the strongest term that two items share, for another to be worth naming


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
        """Count the terms in the fields that `weights` names, and return every item's vector."""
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

    def put(self, items: Catalogue, changed: Ints) -> None:
        """Update the changed items in place, by giving them new rows of `vectors`.

        A new term counts as rare as the rarest known one.
        """
        vocabulary, known, rarest = self._vocabulary, len(self.terms), self._rarest
        counts = self._counts(items.descriptions(changed), vocabulary)
        new_terms = texts(islice(reversed(vocabulary), len(vocabulary) - known))[::-1]
        self.terms = grown(self.terms, len(vocabulary), new_terms)
        self.rarity = grown(self.rarity, len(vocabulary), rarest)
        self._row_of = grown(self._row_of, len(items), -1)
        new, old = self._weighted(counts), self.of_items(changed)
        if not all(map(np.array_equal, new[:3], old[:3])):  # whatever their widths
            rows = self.vectors.height + np.arange(len(changed))
            self.vectors = with_rows(self.vectors, rows, new, rows[-1] + 1)
            self._row_of[changed] = rows

    def compact(self) -> None:
        """Go back to one row of `vectors` for each item, as the model file holds them."""
        if not np.array_equal(self._row_of, np.arange(self.vectors.height)):
            vectors = self.of_items(np.arange(len(self._row_of)))
            self.__dict__ = vars(self.copy_with(vectors=vectors))  # without what is cached

    def of_items(self, items: Ints) -> Sparse:
        """Return these items' vectors, (items, terms). The item -1 gives an empty row."""
        return self.vectors.take(self._rows(items))._replace(width=len(self.terms))

    def profiles(self, tastes: Sparse) -> Sparse:
        """Return the direction of each row's sum of items' vectors by taste, (rows, terms)."""
        rows = self._row_of[tastes.columns]
        by_row = Sparse(tastes.starts, rows, tastes.values, self.vectors.height).where(rows >= 0)
        return by_row.sparse_product(self.vectors).unit_rows()

    def cosines_at(self, profiles: Sparse, items: Ints) -> Floats:
        """Return each profile's cosines with its `items`, in their shape.

        An item that is -1 or has no terms gives NaN.
        """
        return dots_at(profiles, self.vectors, self._rows(items), scratch.zeros(len(self.terms)))

    def cosines_of_tastes(self, tastes: Sparse, items: Ints) -> Floats:
        """Return `cosines_at` for the `profiles` of these tastes, in one pass."""
        zeros = scratch.zeros(len(self.terms))
        return cosines_of_sums(tastes, self._row_of, self.vectors, items, zeros)

    def cosines(self, profiles: Sparse) -> Floats:
        """Return the cosines, (profiles, items), with NaN for an item that has no terms.

        Items that have changed since the postings were made are scored separately.
        """
        postings, blank, indexed_rows = self._postings
        scores = profiles.where(profiles.columns < postings.height).dense_product(postings)
        scores[:, blank] = np.nan
        if self.vectors.height > indexed_rows or len(self._row_of) > postings.width:
            added = len(self._row_of) - postings.width
            scores = np.pad(scores, [(0, 0), (0, added)], constant_values=np.nan)
            changed = np.flatnonzero(self._row_of >= indexed_rows)
            scores[:, changed] = self.cosines_at(profiles, np.tile(changed, (len(scores), 1)))
        return scores

    def between(self, some: Ints, others: Ints) -> Floats:
        """Return the cosines between two sets of items, (some, others). The item -1 gives 0."""
        cosines = self.cosines_at(self.of_items(some), others[None].repeat(len(some), axis=0))
        return np.fmax(cosines, 0)

    def shared(self, one: int, other: int) -> list[str]:
        """Return the terms that do most to make two items alike, the strongest first."""
        own = dict(self._terms_of(one))
        products = sorted([(-own[t] * w, t) for t, w in self._terms_of(other) if t in own])
        return [self.terms[t] for product, t in products if product <= LEAST_SHARE * products[0][0]]

    def _terms_of(self, item: int) -> Iterable[tuple[int, float]]:
        return _entries(self.vectors, row) if (row := self._row_of.item(item)) >= 0 else ()

    def _rows(self, items: Ints) -> Ints:
        return np.where(items < 0, np.int32(-1), self._row_of[items])

    def _weighted(self, counts: Sparse) -> Sparse:
        return counts.with_values(counts.values * self.rarity[counts.columns]).unit_rows()

    def _counts(self, items: Catalogue, vocabulary: dict[str, int]) -> Sparse:
        """Return the counts, (items, terms), summed over the fields by their weights."""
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
                return self._phrases(plain_text(label))
            return label_terms(name, field, label)

        used, places = np.unique(field.members.columns, return_inverse=True)
        members = Sparse.of(field.members.lengths, places, field.members.values, len(used))
        return members.sparse_product(counted(map(terms_of, field.labels[used]), vocabulary))

    def _phrases(self, text: str) -> list[str]:
        return phrases(text, self.ngrams, self._stop_words)

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms.tolist())}

    @cached_property
    def _rarest(self) -> float:
        return float(self.rarity.max(initial=1))

    @cached_property
    def _row_of(self) -> Ints:
        return np.arange(self.vectors.height, dtype=np.int32)

    @cached_property
    def _postings(self) -> tuple[Sparse, Ints, int]:
        """The vectors by term, the items without terms, and how many rows `vectors` then had."""
        by_item = self.of_items(np.arange(len(self._row_of)))
        return by_item.transposed(), np.flatnonzero(by_item.lengths == 0), self.vectors.height


def _entries(vectors: Sparse, row: int) -> Iterable[tuple[int, float]]:
    span = vectors.span(row)
    return zip(vectors.columns[span].tolist(), vectors.values[span].tolist(), strict=True)
