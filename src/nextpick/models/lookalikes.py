"""Items added after training borrow the scores of the trained items described most like them."""

from typing import Self

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.dataset import Dataset
from nextpick.kernels.select import top_k
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model
from nextpick.records import Record, stored

LENDERS = 5


class Lookalikes(Record, stored_as="lookalikes"):
    trained_items: int
    lenders: Sparse = stored("added", "items")  # their weights add up to the nearest's similarity

    @classmethod
    def none(cls, items: int) -> Self:
        return cls(trained_items=items, lenders=Sparse.from_rows([], items))

    def widened(self, items: int) -> Self:
        return self.but(lenders=self.lenders.resized(self.lenders.height, items))

    def extended(self, described: Model, changed: Ints) -> Self:
        data = described.data
        lenders = [self.lenders.resized(len(data.items) - self.trained_items, len(data.items))]
        rows, trained = np.arange(lenders[0].height), (data.fans > 0)[None]
        trained[0, self.trained_items :] = False
        for item in changed[changed >= self.trained_items].tolist():
            similarities = described.similar_items(item)[None]
            (found,), (likeness,) = top_k(similarities, trained, LENDERS, above=0)
            found, likeness = found[found >= 0], likeness[found >= 0]
            weights = likeness / (likeness.sum() or 1) * likeness[:1]
            rows[item - self.trained_items] = lenders[0].height + len(lenders) - 1
            lenders.append(Sparse.of(np.array([len(found)]), found, weights, len(data.items)))
        return self.but(lenders=Sparse.stack(lenders).take(rows))

    def filled(self, scores: Floats, taste: Sparse) -> Floats:
        """A lender that the user liked counts as much as their best unseen item."""
        if not self.lenders.height:
            return scores
        lent = np.nan_to_num(scores).clip(0)
        lent[taste.rows, taste.columns] = 0
        liked = taste.where(taste.values > 0)
        lent[liked.rows, liked.columns] = lent.max(axis=1)[liked.rows]
        borrowed = self.lenders.times(np.ascontiguousarray(lent.T)).T
        scores[:, self.trained_items : self.trained_items + self.lenders.height] = borrowed
        return scores

    def reasons(self, data: Dataset, items: Ints) -> list[str]:
        nearest = self.lenders.take(items - self.trained_items)
        return [
            f"new, and like {data.items.titles[nearest.columns[start]]}" if length else "new"
            for start, length in zip(nearest.starts, nearest.lengths, strict=False)
        ]
