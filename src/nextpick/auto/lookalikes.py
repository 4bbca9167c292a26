"""Items that training never saw liked borrow the scores of the trained items most like them.

Likeness is by description at first, and more and more by audience as an item's own events come in.
"""

from typing import Self

import numpy as np

from nextpick.arrays import Bools, Floats, Ints
from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.select import top_k
from nextpick.kernels.sparse import Sparse, reciprocal
from nextpick.models.base import Model
from nextpick.models.neighbours.neighbourhood import Neighbourhood
from nextpick.records import Record, stored

LENDERS = 5
EVEN_FANS = 10  # with this many, an item's audience counts as much as its description


class Lookalikes(Record, stored_as="lookalikes"):
    trained_items: int  # those after them were added
    lenders: Sparse = stored("borrowers", "items")  # their weights add up to how near they are
    unliked: Ints | None = stored("unliked", below="items", default=None)  # in training

    @classmethod
    def none(cls, data: Dataset) -> Self:
        unliked, items = np.flatnonzero(data.fans == 0), len(data.items)
        lenders = Sparse.from_rows([], items).resized(len(unliked), items)
        return cls(trained_items=items, lenders=lenders, unliked=unliked)

    @property
    def borrowers(self) -> Ints:
        """The item of each row of `lenders`."""
        unliked = np.empty(0, int) if self.unliked is None else self.unliked
        return np.append(
            unliked, self.trained_items + np.arange(self.lenders.height - len(unliked))
        )

    def updated(self, data: Dataset, described: Model | None, changed: Ints) -> Self:
        """With new lenders for the changed ones among the borrowers."""
        height = (
            len(data.items) - self.trained_items + len(() if self.unliked is None else self.unliked)
        )
        grown = self.but(lenders=self.lenders.resized(height, len(data.items)))
        borrowers, rows, parts = grown.borrowers, np.arange(height), [grown.lenders]
        trained = data.fans > 0
        trained[borrowers] = False
        taste, by_audience = data.histories.taste, Neighbourhood(data, "none", shrink=0)
        critics = np.bincount(taste.columns[taste.values < 0], minlength=len(trained))
        for row in np.flatnonzero(np.isin(borrowers, changed)).tolist():
            item = borrowers[row]
            if item >= self.trained_items or data.fans[item] or critics[item]:
                rows[row] = height + len(parts) - 1
                lenders = _lenders(data, item, trained, described, by_audience)
                approval = (1 + data.fans[item]) / (1 + data.fans[item] + critics[item])
                parts.append(lenders.holding(lenders.values * approval))
        return self.but(lenders=Sparse.stack(parts).take(rows))

    def filled(self, scores: Floats, queries: Queries) -> Floats:
        """A lender that the user liked counts as much as their best unseen item."""
        if not len(self.lenders.columns):
            return scores
        lent, taste = np.nan_to_num(scores).clip(0), queries.taste
        lent[taste.rows, taste.columns] = 0
        liked = queries.histories.likes
        lent[liked.rows, liked.columns] = lent.max(axis=1)[liked.rows]
        borrowing = np.flatnonzero(self.lenders.lengths)
        borrowed = self.lenders.take(borrowing).times(np.ascontiguousarray(lent.T)).T
        scores[:, self.borrowers[borrowing]] = borrowed
        return scores

    def reasons(self, data: Dataset, items: Ints) -> dict[int, str]:
        """For those of the items that borrow."""
        rows = np.flatnonzero(np.isin(self.borrowers, items) & (self.lenders.lengths > 0))
        nearest = self.lenders.columns[self.lenders.starts[rows]]
        return {
            item: f"new, and popular with fans of {title}"
            if data.fans[item] >= EVEN_FANS
            else f"new, and like {title}"
            for item, title in zip(
                self.borrowers[rows].tolist(), data.items.titles[nearest], strict=True
            )
        }


def _lenders(
    data: Dataset, item: int, trained: Bools, described: Model | None, by_audience: Neighbourhood
) -> Sparse:
    """One row. An item with as many fans as its lenders gets half as much again."""
    fans = data.fans[item]
    by_words = np.nan_to_num(described.similar_items(item)) if described else np.zeros(len(trained))
    likeness = by_words
    if fans and (shared := by_audience.similar_items(item) * trained).any():
        trust = fans / (fans + EVEN_FANS)
        likeness = (1 - trust) * by_words + trust * shared / shared.max()
    (found,), (nearness,) = top_k(likeness[None], trained[None], LENDERS, above=0)
    found, nearness = found[found >= 0], nearness[found >= 0]
    weights = nearness * reciprocal(nearness.sum(keepdims=True)) * nearness[:1]
    weights *= 1 + fans / (fans + data.fans[found])
    return Sparse.of(np.array([len(found)]), found, weights, len(trained))
