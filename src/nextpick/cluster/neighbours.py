"""What the models of links between items ask of the items' columns, answered from shards."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from nextpick.cluster.shards import OnWorkers, Shards, even_bounds, side_by_side, uncached
from nextpick.cluster.workers import Task, Workers, result
from nextpick.data.dataset import Dataset
from nextpick.data.order import events_in_order
from nextpick.kernels.gram import lower_gram
from nextpick.kernels.neighbours import Index
from nextpick.kernels.sparse import Sparse
from nextpick.models.linear.ease import pairs_of
from nextpick.models.linear.ease_weights import ItemColumns, weights_from_gram
from nextpick.models.neighbours.item_search import ItemSearch
from nextpick.models.sequential.next_item import NextItem
from nextpick.support.arrays import Bools, Floats, Ints

SPARE_LINKS = 5  # times as many as next-item keeps come from each shard, to be added up


def nearest_items(data: OnWorkers, search: ItemSearch) -> Sparse:
    """Return each item's strongest links to the others, (items, items), as one machine would."""
    return _compared(data.workers, _by_item(data, search.rows), search)


def fit_next_item(model: NextItem, data: OnWorkers) -> None:
    """Fit `next-item` in place. A link lacks the share of any shard in which it is a weak one."""
    bare, k, width, workers = (
        model.copy_with(data=None),
        model.neighbors,
        len(data.items),
        data.workers,
    )
    totals = data.total(lambda part: np.bincount(events_in_order(part)[0].item, minlength=width))
    spans = Shards([], even_bounds(totals.clip(max=k), len(data.shards.parts))).spans

    def cut(part: Dataset) -> list[tuple[Sparse, Sparse]]:
        links, often_after = bare.links_in(uncached(part), SPARE_LINKS * k, totals)
        marked = links.with_values(links.values * (1 + often_after))
        return [(links.take(span), marked.take(span)) for span in spans]

    def added(parts: list[tuple[Sparse, Sparse]]) -> tuple[Sparse, Bools]:
        links, marked = (Sparse.summed(each) for each in zip(*parts, strict=True))
        kept = _are_strongest(links, k)
        return links.where(kept), (marked.values >= 1.5 * links.values)[kept]  # by most of it

    by_span = workers.shuffled([workers.run(cut, part) for part in data.shards.parts], len(spans))
    sums = workers.each([workers.run(added, each) for each in by_span], "Linking")
    links, marks = zip(*sums, strict=True)
    model.links, model.often_after = Sparse.stack(links), np.concatenate(marks)


def _by_item(data: OnWorkers, rows: Callable[[Dataset], Sparse]) -> Shards:
    """Return the transpose of the matrix whose `rows` each shard of users gives, as even shards."""
    sizes = data.of_parts(lambda part: ((own := rows(part)).height, own.column_counts()))
    firsts, lengths, workers = [0], np.zeros(len(data.items)), data.workers
    for height, counts in sizes:
        firsts, lengths = [*firsts, firsts[-1] + height], lengths + counts
    bounds = even_bounds(lengths, len(data.shards.parts))
    spans, width = Shards([], bounds).spans, firsts.pop()

    def cut(part: Dataset, first: int) -> list[Sparse]:
        matrix = rows(uncached(part)).transposed()
        matrix = matrix._replace(columns=matrix.columns + np.int32(first), width=width)
        return [matrix.take(np.arange(span.start, span.stop)) for span in spans]

    shards = zip(data.shards.parts, firsts, strict=True)
    by_span = workers.shuffled(
        [workers.run(cut, part, first=at) for part, at in shards], len(spans)
    )
    return Shards([workers.run(side_by_side, each) for each in by_span], bounds)


def _compared(workers: Workers, by_item: Shards, search: ItemSearch) -> Sparse:
    """Compare each shard of items with every shard, and return the best links of all."""
    width, firsts = int(by_item.bounds[-1]), by_item.bounds[:-1].tolist()

    def index(part: Sparse, items: slice) -> Index:
        return search.index_of(part.transposed(), items)

    def links(part: Sparse, index: Index, first: int, offset: int) -> Sparse:
        found = search.links(part, index, np.arange(part.height) + first - offset)
        return found._replace(columns=found.columns + np.int32(offset), width=width)

    def best(parts: list[Sparse]) -> Sparse:
        joined = side_by_side(parts)
        return joined.where(_are_strongest(joined, search.k))

    def compared(part: Task, first: int) -> Task:
        against = zip(indexes, firsts, strict=True)
        found = [workers.run(links, part, index, first=first, offset=at) for index, at in against]
        return workers.run(best, found)

    shards = zip(by_item.parts, by_item.spans, strict=True)
    indexes = [workers.run(index, part, items=span) for part, span in shards]
    rows = list(map(compared, by_item.parts, firsts))
    return Sparse.stack(list(workers.each(rows, "Comparing items")))


def _are_strongest(links: Sparse, k: int) -> Bools:
    order = np.lexsort((links.columns, -links.values, links.rows))
    kept = np.empty(len(order), bool)
    kept[order] = np.arange(len(order)) - links.starts[:-1].repeat(links.lengths) < k
    return kept


class ShardedColumns(ItemColumns):
    """The `ItemColumns` of the items in `liked`, computed from shards."""

    def __init__(self, data: OnWorkers, liked: Ints, rows: str) -> None:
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

        self._by_item = _by_item(self.data, pairs)
        found = _compared(self.workers, self._by_item, ItemSearch(pairs, k)).take(self.liked)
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
