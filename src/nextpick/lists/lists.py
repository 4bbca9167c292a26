"""A batch of ranked lists, as positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Floats, Ints

PINNED, EXPLORED = -1, -2  # the sources of entries that no model chose
RANK_OFFSET = 10  # so that no list's first item outweighs being near the top of several
FUSED_RANKS = 100  # an item's ranks add up only this far, so that k does not change the order


@dataclass
class Lists:
    """Ranked lists, as three arrays of the shape (queries, k)."""

    items: Ints  # a row for each query, padded with -1
    scores: Floats
    sources: Ints  # which of the model and its fallbacks gave each entry

    @classmethod
    def empty(cls, queries: int, k: int) -> Self:
        """Return lists with room for k items and none in them."""
        shape = queries, k
        return cls.of(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))

    @classmethod
    def of(cls, items: Ints, scores: Floats) -> Self:
        """Return lists of these items and scores, all from the first source."""
        return cls(items, scores, np.zeros(items.shape, np.int8))

    @classmethod
    def fused(cls, several: Sequence["Lists"], weights: Sequence[float], k: int) -> Self:
        """Merge several lists for each query into one of k items, by reciprocal rank.

        An item's score is the weighted sum of its reciprocal ranks, or the largest term if that is
        more.
        """
        fused = cls.empty(len(several[0].items), k)
        ranks = np.arange(1, several[0].items.shape[1] + 1)
        worth = np.outer(weights, 1 / (RANK_OFFSET + ranks))
        summed, by_worth = (
            (worth * (ranks <= FUSED_RANKS)).ravel(),
            np.argsort(-worth, None, "stable"),
        )
        for row in range(len(fused.items)):
            items = np.concatenate([each.items[row] for each in several])
            sources = np.concatenate([each.sources[row] for each in several])
            distinct, first, places = np.unique(
                items[by_worth], return_index=True, return_inverse=True
            )
            first = by_worth[first]  # each item's largest term
            totals = np.maximum(np.bincount(places, summed[by_worth]), worth.flat[first])
            best = np.lexsort((first, -totals))
            best = best[distinct[best] >= 0][:k]
            chosen = distinct[best], totals[best], sources[first[best]]
            for column, values in zip(vars(fused).values(), chosen, strict=True):
                column[row, : len(best)] = values
        return fused

    @property
    def lengths(self) -> Ints:
        """The number of items in each list."""
        return (self.items >= 0).sum(axis=1)

    def take(self, rows: Ints) -> Self:
        """Return a copy of the lists in these rows."""
        return type(self)(self.items[rows], self.scores[rows], self.sources[rows])

    def as_sparse(self, width: int) -> Sparse:
        """Return the scores as a matrix, (queries, width), with an entry for each listed item."""
        return Sparse.of_padded(self.items, self.scores, width)

    def append(self, items: Ints, scores: Floats, source: int) -> None:
        """Add `items`, (queries, n), to the lists' ends, as far as there is room. -1 is skipped."""
        places = self.lengths[:, None] + (items >= 0).cumsum(axis=1) - 1
        fits = (items >= 0) & (places < self.items.shape[1])
        at = np.nonzero(fits)[0], places[fits]
        self.items[at], self.scores[at], self.sources[at] = items[fits], scores[fits], source

    def reordered(self, places: Ints) -> Self:
        """Return lists of the entries at `places`, which has a row for each list or one for all."""
        return type(self)(*(np.take_along_axis(each, places, 1) for each in vars(self).values()))

    def insert(
        self, rows: Ints, place: int, items: Ints | int, source: int, score: float = 0
    ) -> None:
        """Insert an item into each of `rows`, at `place` or at the end of a shorter list.

        A full list loses its last entry.
        """
        lists, every = self.take(rows), np.arange(self.items.shape[1])
        places = np.minimum(lists.lengths, place)[:, None]
        lists, is_new = lists.reordered(every - (every > places)), every == places
        lists.items[:] = np.where(is_new, np.reshape(items, (-1, 1)), lists.items)
        lists.scores[is_new], lists.sources[is_new] = score, source
        self.put(rows, lists)

    def put(self, rows: Ints | slice, other: "Lists") -> None:
        """Replace the lists in `rows` with those of `other`."""
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine[rows] = theirs

    def copy_row(self, row: int, other: "Lists", other_row: int, ranks: Sequence[int]) -> None:
        """Copy the entries at `ranks` of one of `other`'s lists to the start of this row."""
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine[row, : len(ranks)] = theirs[other_row, ranks]


def any_short(items: Ints) -> bool:
    """Tell whether any row of `items` ends in the padding -1."""
    return min(items[:, -1].tolist()) < 0
