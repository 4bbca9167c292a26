"""What item-knn and ease ask of the items' columns, answered from shards."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from nextpick.cluster.sharded import ShardedDataset, Shards, side_by_side, uncached
from nextpick.cluster.workers import Task, Workers, result
from nextpick.data.dataset import Dataset
from nextpick.kernels.gram import lower_gram
from nextpick.kernels.neighbours import Index, nearest
from nextpick.kernels.sparse import Sparse
from nextpick.models.linear.ease import pairs_of
from nextpick.models.linear.ease_weights import ItemColumns, weights_from_gram
from nextpick.support.arrays import Floats, Ints


def nearest_items(workers: Workers, by_item: Shards, k: int, shrink: float) -> Sparse:
    """Return a sparse matrix, items by items, of the similarities of each item's `k` nearest.

    Each shard of items is compared with every shard, and keeps the best of all.
    """
    width = int(by_item.bounds[-1])

    def search(queries: Sparse, index: Index, first: int, offset: int) -> Sparse:
        found = nearest(queries, index, k, shrink, np.arange(queries.height) + first - offset)
        return found._replace(columns=found.columns + np.int32(offset), width=width)

    def best(parts: list[Sparse]) -> Sparse:
        joined = side_by_side(parts)
        order = np.lexsort((joined.columns, -joined.values, joined.rows))
        kept = np.empty(len(order), bool)
        kept[order] = np.arange(len(order)) - joined.starts[:-1].repeat(joined.lengths) < k
        return joined.where(kept)

    def compared(part: Task, first: int) -> Task:
        against = zip(indexes, firsts, strict=True)
        found = [workers.run(search, part, index, first=first, offset=at) for index, at in against]
        return workers.run(best, found)

    indexes = [workers.run(lambda part: Index.of(part.transposed()), p) for p in by_item.parts]
    firsts = by_item.bounds[:-1].tolist()
    rows = list(map(compared, by_item.parts, firsts))
    return Sparse.stack(list(workers.each(rows, "Comparing items")))


class ShardedColumns(ItemColumns):
    """The `ItemColumns` of the items in `liked`, computed from shards."""

    def __init__(self, data: ShardedDataset, liked: Ints, rows: str) -> None:
        self.data, self.workers, self.liked, self.rows = data, data.workers, liked, rows
        self._by_item: Shards | None = None

    def all_weights(self, regularization: float) -> Floats:
        """Return EASE's dense weights, of shape (liked, liked), from the shards' Gram matrices."""
        liked, rows = self.liked, self.rows

        def add(part: Dataset, *earlier: Floats) -> Floats:
            gram = lower_gram(pairs_of(uncached(part), rows).transposed().take(liked))
            return np.add(gram, earlier[0], out=gram) if earlier else gram

        def invert(grams: list[Floats]) -> Floats:
            return weights_from_gram(sum(grams[1:], grams[0].copy()), regularization)

        # A chain of shards for each worker, so that few of these large matrices exist at once.
        chains: list[list[Task]] = [[] for _ in self.data.shards.parts[: self.workers.slots]]
        for place, part in enumerate(self.data.shards.parts):
            chain = chains[place % len(chains)]
            chain[:] = [self.workers.run(add, part, *chain)]
        return result(self.workers.run(invert, [chain[0] for chain in chains]))

    def nearest(self, k: int) -> Sparse:
        """Return each item's `k` nearest, as a sparse matrix of shape (liked, liked).

        It must be called before `map`, which uses the shards of items that it makes.
        """
        wanted, rows = np.zeros(len(self.data.items), bool), self.rows
        wanted[self.liked] = True

        def pairs(part: Dataset) -> Sparse:
            every = pairs_of(part, rows)
            return every.where(wanted[every.columns])

        self._by_item = self.data.by_item(pairs)
        found = nearest_items(self.workers, self._by_item, k, 0).take(self.liked)
        columns = np.searchsorted(self.liked, found.columns).astype(np.int32)
        return found._replace(columns=columns, width=len(self.liked))

    def map(self, work: Callable[[int, Sparse], Sparse], groups: list[Ints]) -> list[Sparse]:
        assert self._by_item is not None

        def gathered(partitions: list[Sparse], number: int, places: Ints) -> Sparse:
            return work(number, Sparse.stack(partitions).take(places))

        solved = []
        for number, group in enumerate(groups):
            items = np.sort(self.liked[group])
            ends = pairwise(np.searchsorted(items, self._by_item.bounds))
            shards = zip(self._by_item.parts, self._by_item.spans, ends, strict=True)
            partitions = [
                self.workers.run(Sparse.take, part, rows=items[start:stop] - span.start)
                for part, span, (start, stop) in shards
            ]
            places = np.searchsorted(items, self.liked[group])
            solved.append(self.workers.run(gathered, partitions, number=number, places=places))
        return list(self.workers.each(solved, "Solving blocks of items"))
