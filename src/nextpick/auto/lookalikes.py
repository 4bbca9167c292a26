"""Cold items, which training never saw liked, take the scores of the trained items most like them.

Likeness is by description at first, and more and more by audience as an item's own events come in.
"""

from functools import cached_property
from typing import Self

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels import scratch
from nextpick.kernels.graph import dots_at
from nextpick.kernels.growing import grown, with_rows
from nextpick.kernels.masks import all_but
from nextpick.kernels.select import largest_entries
from nextpick.kernels.sparse import Sparse
from nextpick.models.content.likenesses import Likenesses
from nextpick.models.reasons import named
from nextpick.models.scorers import Scorer, Scoring, SparseScorer
from nextpick.models.wording import Reason
from nextpick.records import Record, stored
from nextpick.support.arrays import Bools, Ints, Texts, reciprocal

NEIGHBOURS = 5
SCORED_NEIGHBOURS = 200  # of a user's best items pass their scores on
EVEN_FANS = 10  # with this many, an item's audience counts as much as its description
MOST_FRESH_USERS = 200  # of an item are heard, so that an event costs little however popular it is


class Lookalikes(Record, stored_as="lookalikes"):
    """The nearest trained items of each cold item, with their weights."""

    trained_items: int  # those after them were added
    # Each row's weights add up to how near its neighbours are.
    neighbours: Sparse = stored("cold", "items", stored_as="lenders")
    unliked: Ints | None = stored("unliked", below="items", default=None)  # in training

    @classmethod
    def none(cls, data: Dataset) -> Self:
        """Return lookalikes whose cold items are those without fans, with no neighbours yet."""
        unliked, items = np.flatnonzero(data.fans == 0), len(data.items)
        neighbours = Sparse.empty(len(unliked), items)
        return cls(trained_items=items, neighbours=neighbours, unliked=unliked)

    @cached_property
    def cold_items(self) -> Ints:
        """The item of each row of `neighbours`, in order."""
        unliked = np.empty(0, np.int32) if self.unliked is None else self.unliked
        added = self.trained_items + np.arange(self.neighbours.height - len(unliked))
        return np.append(unliked, added).astype(np.int32)

    def are_trained(self, data: Dataset) -> Bools:
        """Return a mask, over the items that training had, of those with fans that are not cold."""
        are_trained = data.fans[: self.trained_items] > 0
        are_trained[self.cold_items[self.cold_items < self.trained_items]] = False
        return are_trained

    def put(self, data: Dataset, by_words: Likenesses | None, changed: Ints) -> None:
        """Find new neighbours for those of the changed items that are cold. In place."""
        known, size = self.cold_items, len(data.items)
        added = len(known) - int(known.searchsorted(np.int32(self.trained_items)))
        first_new = self.trained_items + added
        self.cold_items = grown(known, len(known) + size - first_new, np.arange(first_new, size))
        changed = changed[self._rows_of(changed) >= 0] if data.has_histories else changed[:0]
        neighbours = Sparse.empty(0, size)
        if len(changed):
            tastes, likes = _audience(data, changed)
            speaks = (changed >= self.trained_items) | (tastes.lengths > 0)
            neighbours = self._neighbours(data, changed, by_words, tastes, likes).scaled(speaks)
            neighbours = neighbours.where(neighbours.values > 0)
        wider = self.neighbours._replace(width=size)
        self.neighbours = with_rows(wider, self._rows_of(changed), neighbours, len(self.cold_items))
        vars(self).pop("_linked_rows", None)

    def are_cold(self, items: Ints) -> Bools:
        """Return a mask of the items that training never saw liked."""
        return (items >= self.trained_items) | (self._rows_of(items) >= 0)

    def linked(self) -> Ints:
        """Return the cold items that have neighbours."""
        return self.cold_items[self._linked_rows]

    def scorer(self, usual: Scorer, queries: Queries, wanted: Bools | slice) -> SparseScorer:
        """Return a scorer of the `wanted` of `linked`, from the `usual` scores of their neighbours.

        A neighbour that the user liked counts as much as their best unseen item.
        """
        width = self.neighbours.width
        items, scores = usual.top(SCORED_NEIGHBOURS, all_but(queries.taste._replace(width=width)))
        likes = queries.histories.likes._replace(width=width).scaled(np.nan_to_num(scores[:, 0]))
        given = Sparse.summed([Sparse.of_padded(items, scores, width), likes])
        rows = np.tile(self._linked_rows[wanted], (len(queries), 1))
        taken = dots_at(given, self.neighbours, rows, scratch.zeros(width))
        cold_items = np.where(taken > 0, self.cold_items[rows], -1)
        of_cold_items = Sparse.of_padded(cold_items, taken, width)
        return _FromNeighbours(usual.model, queries, of_cold_items, self)

    def nearest_neighbour(self, item: int) -> int:
        """Return the neighbour of a cold item that has the largest weight."""
        span = self.neighbours.span(self._rows_of(np.array([item]))[0])
        return int(self.neighbours.columns[span][self.neighbours.values[span].argmax()])

    @cached_property
    def _linked_rows(self) -> Ints:
        return np.flatnonzero(self.neighbours.lengths).astype(np.int32)

    def _rows_of(self, items: Ints) -> Ints:
        rows = np.searchsorted(self.cold_items, items.astype(np.int32))
        inside = np.flatnonzero(rows < len(self.cold_items))
        found = np.full(len(items), -1)
        found[inside] = np.where(self.cold_items[rows[inside]] == items[inside], rows[inside], -1)
        return found

    def _neighbours(
        self, data: Dataset, items: Ints, by_words: Likenesses | None, tastes: Sparse, likes: Sparse
    ) -> Sparse:
        """Return the weights of these cold items' neighbours, with a row for each item.

        Where an item has as many fans as a neighbour, that weight is half as large again.
        """
        fans = tastes.with_values(tastes.values > 0).row_sums()
        critics = tastes.with_values(tastes.values < 0).row_sums()
        likeness = by_words.nearest(items, NEIGHBOURS) if by_words else Sparse.empty(len(items), 0)
        if fans.any():
            shared = tastes.where(tastes.values > 0).as_ones().sparse_product(likes)
            shared = shared.where(self._rows_of(shared.columns) < 0)
            shared = shared.with_values(shared.values / np.sqrt(data.fans[shared.columns]))
            shared = largest_entries(shared, NEIGHBOURS)
            trust = fans / (fans + EVEN_FANS) * (shared.lengths > 0)
            by_audience = shared.scaled(trust * reciprocal(shared.row_maxima()))
            both = Sparse.summed([likeness.scaled(1 - trust), by_audience])
            likeness = largest_entries(both, NEIGHBOURS)
        approval = (1 + fans) / (1 + fans + critics)
        weights = likeness.scaled(
            likeness.row_maxima() * reciprocal(likeness.row_sums()) * approval
        )
        own_fans = np.repeat(fans, weights.lengths)
        lift = 1 + own_fans / (own_fans + data.fans[weights.columns])
        return weights.with_values(weights.values * lift)._replace(width=len(data.items))


class _FromNeighbours(SparseScorer):
    def __init__(
        self, model: Scoring, queries: Queries, scores: Sparse, lookalikes: Lookalikes
    ) -> None:
        super().__init__(model, queries, scores)
        self._lookalikes = lookalikes

    def reasons(self, items: Ints) -> Texts:
        reasons, catalogue = np.empty(items.shape, object), self.model.data.items
        for at in zip(*np.nonzero(items >= 0), strict=True):
            neighbour = self._lookalikes.nearest_neighbour(items.item(at))
            other = named(self.model.data, neighbour)
            may_name = self.queries.quotable.hidden_items or self.model.data.shown[neighbour]
            is_told = may_name and other.title != catalogue.titles[items[at]]
            reasons[at] = Reason("new and alike", item=other) if is_told else Reason("new")
        return reasons


def _audience(data: Dataset, items: Ints) -> tuple[Sparse, Sparse]:
    """Return the tastes for these items, (items, users), and those users' likes, a row for each.

    The users are those who have seen any of the items. Of fresh events, only those on the items
    themselves play a part.
    """
    histories, fresh = data.histories, data.fresh
    users = np.empty(0, int)
    if data.seen_by[items].any():
        entries = np.flatnonzero(np.isin(histories.taste.columns, items))
        users = np.unique(np.searchsorted(histories.taste.starts, entries, "right") - 1)
    heard: list[str] = []
    if fresh:
        for product in map(data.items.ids_of_product, data.items.ids[items]):
            heard += [user for each in product for user in fresh.audience(each, MOST_FRESH_USERS)]
    if not len(users) and not heard:
        return Sparse.empty(len(items), 0), Sparse.empty(0, len(data.items))
    queries = Queries.for_others(data, list(dict.fromkeys([*data.users.ids[users], *heard])))
    order = np.argsort(items)
    places = np.searchsorted(items, queries.taste.columns, sorter=order).clip(max=len(items) - 1)
    by_user = queries.taste._replace(columns=order[places].astype(np.int32), width=len(items))
    tastes = by_user.where(items[by_user.columns] == queries.taste.columns).transposed()
    return tastes, histories.take(queries.users).likes
