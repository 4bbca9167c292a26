"""A scorer is a model bound to a batch of queries. It does their shared work once.

The default one needs only the model's `score`. The others never touch the whole catalogue unless
they must: a graph of links, a few given scores, a product of factors, and one ranking for everyone.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels import scratch
from nextpick.kernels.graph import values_at, walk_at, walk_terms, walk_top
from nextpick.kernels.growing import grown
from nextpick.kernels.masks import Bits, first_set, unpacked
from nextpick.kernels.pool import blocks_of, rows_per_block
from nextpick.kernels.products import (
    FEWEST_IN_LANES,
    ByLength,
    Quantised,
    dense_dots_at,
    quantised,
    top_arriving,
    top_dots,
    top_dots_of_few,
)
from nextpick.kernels.select import top_k
from nextpick.kernels.sharing import shared
from nextpick.kernels.sparse import Sparse
from nextpick.models.wording import Reason
from nextpick.support.arrays import Bools, Floats, Ints, Texts
from nextpick.support.lazy import lazy

Ranked = tuple[Ints, Floats]  # items, best first and padded with -1, and their scores

# A large batch may go over all links at once. For each query, this many cost as one that is walked.
PULLED_LINKS = 8
HEAD = 2048
FEW_SCANS = 8  # of a whole ranking take less time than sorting it


class Scoring(Protocol):
    """What a scorer needs of its model."""

    signed: ClassVar[bool]
    data: Dataset

    def score(self, queries: Queries) -> Floats: ...
    def reasons(self, query: Queries, items: Ints) -> list[Reason]: ...


class Scorer:
    """A model bound to a batch of queries. It finds their best items, scores and reasons."""

    def __init__(self, model: Scoring, queries: Queries) -> None:
        self.model, self.queries = model, queries
        self.neutral = 0.0 if model.signed else -np.inf  # a score above it speaks for an item

    def top(self, n: int, permitted: Bits) -> Ranked:
        """Return each query's n best permitted items and their scores, each (queries, n).

        Only scores above `neutral` count. The items are best first and padded with -1.
        """
        raise NotImplementedError

    def at(self, items: Ints) -> Floats:
        """Return the scores of `items`, (queries, n). No opinion, and the item -1, give NaN."""
        raise NotImplementedError

    def reasons(self, items: Ints) -> Texts:
        """Return a reason for each of `items`, (queries, n), and None for the item -1."""
        reasons = np.empty(items.shape, object)
        for row, own in enumerate(items):
            if len(listed := own[filled := own >= 0]):
                told = self.model.reasons(self.queries.row(row), listed)
                reasons[row][filled] = np.fromiter(told, object, len(listed))
        return reasons

    def displayed(self, scores: Floats) -> Floats:
        """Return scores as users see them, such as without what was added only to break ties."""
        return scores

    def credited(self, items: Ints) -> Mapping[str, Bools]:
        """Return, for each fallback's name, a mask of the rows that only its kind of evidence
        ranked."""
        return {}


class DenseScorer(Scorer):
    """A scorer that calls the model's `score`, for a few queries at a time."""

    def __init__(
        self, model: Scoring, queries: Queries, displayed: Callable[[Floats], Floats] | None = None
    ) -> None:
        super().__init__(model, queries)
        self._blocks = blocks_of(len(queries), rows_per_block(queries.taste.width))
        self._displayed = displayed

    def top(self, n: int, permitted: Bits) -> Ranked:
        def best(block: slice) -> Ranked:
            scores = self._scores(block)
            return top_k(scores, unpacked(permitted[block], scores.shape[1]), n, self.neutral)

        items, scores = zip(*map(best, self._blocks), strict=True)
        return np.concatenate(items), np.concatenate(scores)

    def at(self, items: Ints) -> Floats:
        def gathered(block: slice) -> Floats:
            scores = self._scores(block)
            known = (items[block] >= 0) & (items[block] < scores.shape[1])
            return np.where(known, np.take_along_axis(scores, items[block] * known, 1), np.nan)

        return np.concatenate([gathered(block) for block in self._blocks], dtype=np.float32)

    def displayed(self, scores: Floats) -> Floats:
        return self._displayed(scores) if self._displayed else scores

    def _scores(self, block: slice) -> Floats:
        return self._whole if len(self._blocks) == 1 else self.model.score(self.queries.take(block))

    @lazy
    def _whole(self) -> Floats:
        return self.model.score(self.queries)


class Graph:
    """Weighted links from each item of a history (rows) to each candidate (columns)."""

    def __init__(self, links: Sparse, reachable: Bools | None = None) -> None:
        self.links = links
        if reachable is not None:
            self.reachable = reachable

    @cached_property
    def reachable(self) -> Bools:
        """The items of which the graph can have an opinion."""
        return self.links.column_counts() > 0

    @cached_property
    def arriving(self) -> Sparse:
        """The transposed links, with a row for each candidate."""
        return self.links.transposed()

    @cached_property
    def degrees(self) -> Ints:
        """The number of links that leave each row."""
        return self.links.lengths

    def top(self, values: Sparse, n: int, permitted: Bits, largest: bool = False) -> Ranked:
        """Return each row's n best permitted items and their scores, as `walk_top` does."""
        return walk_top(values, self.links, largest, permitted, n, scratch.zeros(self.links.width))

    def terms(self, history: Sparse, items: Ints) -> Floats:
        """Return what each entry of one history adds to some distinct items, (entries, items)."""
        places = scratch.zeros(max(self.links.width, history.width))
        return walk_terms(history, self.links, items.astype(np.int32, copy=False), places)


class GraphScorer(Scorer):
    """A scorer of values @ links or, with `largest`, of the largest term of that sum."""

    def __init__(
        self, model: Scoring, queries: Queries, values: Sparse, graph: Graph, largest: bool = False
    ) -> None:
        super().__init__(model, queries)
        self.values, self.graph, self.largest = values, graph, largest

    def top(self, n: int, permitted: Bits) -> Ranked:
        values, links, largest = self.values, self.graph.links, self.largest
        if values.height >= FEWEST_IN_LANES and not largest and values.width == links.height:
            steps = self.graph.degrees[values.columns].sum() / values.height
            if steps > len(links.columns) / PULLED_LINKS:
                return top_arriving(values, self.graph.arriving, permitted, n)
        return self.graph.top(values, n, permitted, largest)

    def at(self, items: Ints) -> Floats:
        graph, sums = self.graph, scratch.zeros(self.graph.links.width)
        return walk_at(self.values, graph.links, self.largest, graph.reachable, items, sums)


class SparseScorer(GraphScorer):
    """A scorer that is given a few scores for each query. Every other item has 0."""

    def __init__(self, model: Scoring, queries: Queries, scores: Sparse) -> None:
        # Each score is an entry of its own, with one link of weight 1 to its item.
        entries = np.arange(len(scores.columns) + 1)
        by_entry = Sparse(scores.starts, entries[:-1].astype(np.int32), scores.values, len(entries))
        starts, ones = np.append(entries, entries[-1]), np.ones_like(scores.values)
        links = Sparse(starts, scores.columns, ones, scores.width)
        super().__init__(model, queries, by_entry, Graph(links))
        self.scores = scores

    def top(self, n: int, permitted: Bits) -> Ranked:
        return self.graph.top(self.values, n, permitted)

    def at(self, items: Ints) -> Floats:
        return values_at(self.scores, items, scratch.zeros(self.scores.width))


class Factorisation:
    """A vector for each item. One of zeros is no opinion."""

    def __init__(self, vectors: Floats) -> None:
        self.vectors = vectors

    @cached_property
    def known(self) -> Bools:
        """A mask of the items whose vector is not all zeros."""
        return np.asarray(self.vectors.any(axis=1))

    @cached_property
    def by_length(self) -> ByLength:
        """The vectors with their order by length, for finding the best items."""
        return ByLength.of(self.vectors)

    @cached_property
    def quantised(self) -> Quantised:
        """The vectors at a byte a number, for finding the best items of a few queries."""
        return Quantised(*map(shared, quantised(self.by_length)))


class FactorScorer(Scorer):
    """A scorer of the dot products between a vector for each query and the items' vectors."""

    def __init__(
        self, model: Scoring, queries: Queries, vectors: Floats, items: Factorisation
    ) -> None:
        super().__init__(model, queries)
        self._vectors, self._items = vectors, items

    def top(self, n: int, permitted: Bits) -> Ranked:
        items = self._items
        if len(self._vectors) < FEWEST_IN_LANES:
            return top_dots_of_few(self._vectors, items.by_length, items.quantised, permitted, n)
        return top_dots(self._vectors, items.by_length, permitted, n)

    def at(self, items: Ints) -> Floats:
        return dense_dots_at(self._vectors, self._items.vectors, self._items.known, items)


class Ranking:
    """One score for each item, whoever asks. Only its head is kept in order."""

    def __init__(self, scores: Floats, neutral: float = 0.0) -> None:
        # The last place is for -1, and for items that came after these.
        self.scores, self._neutral = np.append(scores, np.nan).astype(np.float32), neutral
        self._is_changing = self._is_all_head = False

    @cached_property
    def head(self) -> Ints:
        """Up to HEAD of the items that score above neutral, best first."""
        favoured = np.flatnonzero(self.scores > self._neutral)
        self._is_all_head, scores = len(favoured) <= HEAD, self.scores[favoured]
        if not self._is_all_head:
            favoured = favoured[scores >= np.partition(scores, -HEAD)[-HEAD]]
        return self._in_order(favoured)[:HEAD]

    def top(self, n: int, permitted: Bits) -> Ints:
        """Return each row's n best permitted items, (rows, n), padded with -1."""
        items = first_set(permitted, self.head, n)
        if self._is_all_head or not len(short := np.flatnonzero(items[:, -1] < 0)):
            return items
        if self._is_changing and len(short) <= FEW_SCANS:
            scores = self.scores[:-1][: 8 * permitted.shape[1]]
            scores = np.tile(scores, (len(short), 1))
            allowed = unpacked(permitted[short], scores.shape[1])
            items[short] = top_k(scores, allowed, n, self._neutral)[0]
        else:
            items[short] = first_set(permitted[short], self._order, n)
        return items

    def change(self, items: Ints, scores: Floats) -> None:
        """Give some items, in order, new scores, in a time that follows their number."""
        if len(items) and items[-1] >= len(self.scores) - 1:
            self.scores = grown(self.scores, items[-1] + 2, np.nan)
        head, self._is_changing = vars(self).pop("head", None), True
        last = None if head is None or self._is_all_head else (self.scores[head[-1]], head[-1])
        self.scores[items] = scores
        vars(self).pop("_order", None)
        if head is None:
            return
        head = np.union1d(head, items)
        scores = self.scores[head]
        if last is None:
            head = head[scores > self._neutral]
        else:  # what is now behind the old last may be behind others too
            head = head[(scores > last[0]) | ((scores == last[0]) & (head <= last[1]))]
        if last is None or len(head) > HEAD // 2:
            self.head = self._in_order(head)[:HEAD]
            self._is_all_head &= len(head) <= HEAD

    @cached_property
    def _order(self) -> Ints:
        return self._in_order(np.flatnonzero(self.scores > self._neutral))

    def _in_order(self, items: Ints) -> Ints:
        return items[np.argsort(-self.scores[items], kind="stable")].astype(np.int32)


NO_OPINION = Ranking(np.empty(0))


class RankingScorer(Scorer):
    """A scorer that gives every query the same scores. Without a ranking it has no opinion."""

    def __init__(self, model: Scoring, queries: Queries, ranking: Ranking = NO_OPINION) -> None:
        super().__init__(model, queries)
        self.ranking = ranking

    def top(self, n: int, permitted: Bits) -> Ranked:
        items = self.ranking.top(n, permitted)
        return items, self.ranking.scores.take(items)

    def at(self, items: Ints) -> Floats:
        scores = self.ranking.scores
        return scores.take(np.minimum(items, len(scores) - 1))
