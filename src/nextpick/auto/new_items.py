"""What events teach about items that have none, through the words that they share with others.

A term weighs more the more often it recurs within users' histories. By those weights, a new item
is a ridge regression on the known items that are described most like it. It is linked to those,
and borrows their links to what is picked with them.
"""

from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels import scratch
from nextpick.kernels.graph import dots_at
from nextpick.kernels.growing import grown, with_rows
from nextpick.kernels.masks import Bits, packed
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.kernels.select import largest_entries
from nextpick.kernels.sharing import shared_matrix
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Composite
from nextpick.models.content.likenesses import Likenesses
from nextpick.models.content.model import Content
from nextpick.models.content.term_vectors import TermVectors
from nextpick.models.scorers import Graph, Scorer
from nextpick.models.settings import learned
from nextpick.models.wording import Reason
from nextpick.support.arrays import Floats, Ints, reciprocal

NEW_ITEMS = "new items"
PROPOSED, SUPPORT = 8, 0.5  # items for a list's candidates, and the support of the best
NEIGHBOURS, RIDGE = 32, 1.0
MOST_LINKS, ALL_LINKS = 150, 5e6  # of one item, and of all
HEARD_FANS, HEARD_LIKES = 100, 200  # of a neighbour, and of each of those fans
SAMPLED_TERMS = 3e6  # of the likes, that tell which recur
BORROWED = 0.6  # the weight of borrowed links in all, beside that of the described ones


class NewItems(Composite, stored_as="new-items"):
    """Its one part is `content`. It has no opinion of an item that had fans in training."""

    needs = ("histories", "likes")
    proposes = False

    weights: Floats = learned("weighed terms")
    borrowing: float = learned()  # what borrowed links are multiplied by
    trained: int = learned()  # how many items there were
    known: Ints = learned("known", below="items")  # the items with fans, the most liked first
    rows: Ints = learned("linked", blanks=True)  # each item's row of `links`, or -1
    links: Sparse = learned("new", "trained items")

    def fit(self, data: Dataset) -> None:
        super().fit(data)
        order = np.argsort(-data.fans, kind="stable").astype(np.int32)
        self.known, new = np.split(order, [np.count_nonzero(data.fans)])
        self.weights, self.borrowing = _recurrence(data, self._space), 0.0
        self.trained = len(data.items)
        self.rows = np.full(len(data.items), -1, np.int32)
        self.rows[new] = np.arange(len(new))
        most = int(np.clip(ALL_LINKS / max(len(new), 1), NEIGHBOURS, MOST_LINKS))
        described, borrowed = self._links(self.known[:: len(self.known) // 200 + 1], most)
        self.borrowing = BORROWED * float(described.values.sum() / (borrowed.values.sum() or 1))
        self.links = self._summed(new, most)
        for cached in "_likenesses", "_by_item":  # which only a later item needs
            vars(self).pop(cached, None)

    def scorer(self, queries: Queries) -> Scorer:
        return _NewScorer(self, queries)

    def proposed(self, queries: Queries, permitted: Bits) -> Sparse:
        """Return each query's best few of training's new items, as support for being candidates."""
        items, scores = self._graph.top(queries.within(self.trained).taste, PROPOSED, permitted)
        return Sparse.of_padded(items, SUPPORT * scores / scores[:, :1], queries.taste.width)

    def without_new(self, permitted: Bits) -> Bits:
        """Return the bits less those of the items that were new in training."""
        others = permitted.copy()
        others[:, : len(self._known_bits)] &= self._known_bits
        return others

    @property
    def has_any(self) -> bool:
        """Whether any item was new in training."""
        return len(self.known) < self.trained

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.links.take(self.rows[: self.trained]).transposed())

    @cached_property
    def _known_bits(self) -> Bits:
        return packed(self.rows[: self.trained] < 0)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        return self.parts[0].reasons(query, items)

    def warm_up(self) -> None:
        self._likenesses, self._by_item  # noqa: B018

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        self.width = len(self.data.items)
        self.rows = grown(self.rows, self.width, -1)
        if len(new := reworded[(self.rows[reworded] >= 0) | (reworded >= self.trained)]):
            first = new[self.rows[new] < 0]
            self.rows[first] = self.links.height + np.arange(len(first))
            changed, height = self._summed(new, MOST_LINKS), self.links.height + len(first)
            self.links = with_rows(self.links, self.rows[new], changed, height)

    def _summed(self, items: Ints, most: int) -> Sparse:
        parts = [Sparse.empty(0, self.trained)]
        for block in blocks_of(len(items), 20_000):
            both = Sparse.summed(self._links(items[block], most), [1.0, self.borrowing])
            parts.append(largest_entries(both, most)._replace(width=self.trained))
        return Sparse.stack(parts)

    def _links(self, items: Ints, most: int) -> tuple[Sparse, Sparse]:
        """Return some items' links by description, and those that they borrow."""
        alike = self._likenesses.nearest(items, most)
        near = largest_entries(alike, NEIGHBOURS)
        lenders, places = np.unique(near.columns, return_inverse=True)
        shares = self._regressed(
            Sparse.of(near.lengths, places, near.values, len(lenders)), lenders
        )
        borrowed = largest_entries(shares.sparse_product(self._picked_with(lenders)), most)
        return alike.with_values(alike.values**2), borrowed.where(borrowed.values > 0)

    def _regressed(self, near: Sparse, lenders: Ints) -> Sparse:
        """Return the weights by which each item's neighbours best make up its terms."""
        is_real = np.arange(NEIGHBOURS) < near.lengths[:, None]
        places, cosines = np.full(is_real.shape, -1, np.int32), np.zeros(is_real.shape, np.float32)
        places[is_real], cosines[is_real] = near.columns, near.values
        vectors, others = self._likenesses.vectors(lenders), places.repeat(NEIGHBOURS, axis=0)
        among = dots_at(vectors.take(places.ravel()), vectors, others, scratch.zeros(vectors.width))
        among = np.nan_to_num(among).reshape(-1, NEIGHBOURS, NEIGHBOURS)
        among += RIDGE * np.eye(NEIGHBOURS, dtype=np.float32)
        return near.with_values(np.linalg.solve(among, cosines[..., None])[..., 0][is_real])

    def _picked_with(self, items: Ints) -> Sparse:
        """Return each item's cosines with others by their fans, of whom busy ones count less."""
        likes, fans = self.data.histories.likes, self.data.fans

        def of_block(block: slice) -> Sparse:
            heard = _thinned(self._by_item.take(items[block]), HEARD_FANS)
            users, places = np.unique(heard.columns, return_inverse=True)
            theirs = _thinned(likes.take(users), HEARD_LIKES)
            both = Sparse.of(heard.lengths, places, None, len(users)).sparse_product(
                theirs.scaled(reciprocal(theirs.lengths))
            )
            both = both.with_values(both.values / np.sqrt(fans[both.columns].clip(1)))
            both = both.where(
                (both.columns != items[block][both.rows]) & (both.columns < self.trained)
            )
            return largest_entries(both, 100).scaled(
                np.sqrt(fans[items[block]]) * reciprocal(heard.lengths)
            )

        return Sparse.stack(
            [Sparse.empty(0, likes.width), *map_blocks(of_block, blocks_of(len(items), 512))]
        )

    @property
    def _space(self) -> TermVectors:
        described = self.parts[0]
        assert isinstance(described, Content) and isinstance(described.space, TermVectors)
        return described.space

    @cached_property
    def _likenesses(self) -> Likenesses:
        assert isinstance(self.parts[0], Content)
        return Likenesses(self.parts[0], self.known, self.weights)

    @cached_property
    def _by_item(self) -> Sparse:
        return shared_matrix(self.data.histories.likes.transposed())


class _NewScorer(Scorer):
    model: NewItems

    def at(self, items: Ints) -> Floats:
        model, taste = self.model, self.queries.taste
        if not model.links.height:
            return np.full(items.shape, np.nan, np.float32)
        rows = model.rows.take(items, mode="clip")
        rows[items < 0] = -1
        sums = dots_at(taste, model.links, rows, scratch.zeros(taste.width))
        return sums / np.sqrt(np.maximum(taste.lengths, 1), dtype=np.float32)[:, None]


def _recurrence(data: Dataset, space: TermVectors) -> Floats:
    """Return a weight for each term, by how far beyond chance users meet it again."""
    likes, terms = data.histories.likes, space.of_items(np.arange(len(data.items))).as_ones()
    step = int(data.sample.fans @ terms.lengths / SAMPLED_TERMS) + 1
    likes = likes.take(np.arange(0, likes.height, step))
    met, lengths = likes.sparse_product(terms), likes.lengths
    again = met.with_values(met.values * (met.values - 1)).scaled(reciprocal(lengths)).column_sums()
    expected = (met.column_sums() / max(lengths.sum(), 1)) ** 2 * (lengths - 1).clip(0).sum()
    return (((again + 0.3) / (expected + 0.3)) ** 0.25).astype(np.float32)


def _thinned(matrix: Sparse, most: int) -> Sparse:
    """Return the matrix with up to `most` entries of each row, spread over it."""
    steps = (matrix.lengths // most + 1)[matrix.rows]
    return matrix.where((np.arange(len(steps)) - matrix.starts[matrix.rows]) % steps == 0)
