"""Scoring in blocks, masking, taking the top k and filling short lists.

Every query has one order over the whole catalogue, and a filter only removes items from it:

1. what the model speaks for, and then what each fallback speaks for;
2. what they held back: sequels of series not started, and items with evidence against them;
3. what nobody has an opinion of.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextpick.arrays import Bools, Floats, Ints
from nextpick.data.preferences import Preference
from nextpick.data.queries import Queries
from nextpick.data.series import Series
from nextpick.kernels.masks import Bits, packed, permitted_items, unpacked
from nextpick.kernels.pool import BLOCK_ROWS, blocks_of, map_blocks, rows_per_block
from nextpick.kernels.products import top_of
from nextpick.kernels.select import top_k
from nextpick.kernels.sparse import Sparse
from nextpick.lists.controls import Controls
from nextpick.lists.lists import Lists
from nextpick.lists.variety import pool_size, varied
from nextpick.models.base import Model, permitted_by_all

NEAR_A_DISLIKE = 5  # items, for someone who has only disliked

Scorer = Callable[[Model, Queries], Floats]


@dataclass(frozen=True)
class Ranker:
    sources: Sequence[Model]  # the model and its fallbacks, in order
    series: Series
    likeness: Callable[[Ints], Floats]
    # Similarities in the place of scores. A list is then left short, not filled with the unrelated.
    scorer: Scorer | None = None
    rule_givers: Sequence[Model] = ()
    tilts: Sequence[Preference] = ()  # for a model that knows nothing of preferences

    def rank(self, queries: Queries, controls: Controls, label: str | None = None) -> Lists:
        if controls.repeat:
            queries = replace(queries, repeat=True)

        rank = self._varied if controls.reorders else self._tilted
        return _in_blocks(rank, queries, controls, BLOCK_ROWS, label)

    def permitted(self, queries: Queries, controls: Controls, hold_sequels: bool = False) -> Bools:
        return unpacked(self._permitted(queries, controls, hold_sequels), len(controls.allowed))

    def _permitted(self, queries: Queries, controls: Controls, hold_sequels: bool) -> Bits:
        seen, usual, unlocks = queries.taste, controls.allowed, self._unlocks_nothing
        if hold_sequels:
            usual, unlocks = usual & ~self.series.sequel, self.series.unlocks
        # With repeats seen items may come back, but not those that the user disliked.
        hidden = seen.where(seen.values < 0) if controls.repeat else seen
        permitted = permitted_items(hidden, seen, packed(usual), unlocks)
        if hold_sequels:
            permitted &= packed(controls.allowed)
        if (ruled := permitted_by_all(self.rule_givers, queries)) is not None:
            permitted &= packed(ruled)
        return permitted

    def _tilted(self, queries: Queries, controls: Controls) -> Lists:
        """The list, fused with the same user's list among the items that meet each preference."""
        if not self.tilts:
            return self._top(queries, controls)
        deep = replace(controls, k=min(pool_size(controls.k), len(controls.allowed)))
        lists, weights = [self._top(queries, deep)], [1.0]
        for each in self.tilts:
            wanted = controls.allowed & (each.met == (each.weight > 0))
            lists.append(self._top(queries, replace(deep, allowed=wanted)))
            weights.append(abs(each.weight))
        return Lists.fused(lists, weights, controls.k)

    def _top(self, queries: Queries, controls: Controls) -> Lists:
        """From a product where the model offers one, but for the lists that need filling."""
        size = rows_per_block(len(controls.allowed))
        if self.scorer or (product := self.sources[0].as_product(queries)) is None:
            return _in_blocks(self._top_of_scores, queries, controls, size)
        in_turn = self._permitted(queries, controls, self._holds_sequels(controls))
        lists = Lists.of(*top_of(product, in_turn, controls.k))
        if len(rest := np.flatnonzero((lists.items[:, -1] < 0) | _only_dislikes(queries))):
            lists.put(rest, _in_blocks(self._top_of_scores, queries.take(rest), controls, size))
        return lists

    def _top_of_scores(self, queries: Queries, controls: Controls) -> Lists:
        in_turn = self.permitted(queries, controls, self._holds_sequels(controls))
        scores = self._scores(self.sources[0], queries, in_turn, controls.k)
        lists = Lists.of(*top_k(scores, in_turn, controls.k, self._neutral(self.sources[0])))
        if len(short := np.flatnonzero(lists.items[:, -1] < 0)):
            self._fill(lists, short, queries.take(short), controls, scores[short], in_turn[short])
        return lists

    def _fill(
        self,
        lists: Lists,
        rows: Ints,
        queries: Queries,
        controls: Controls,
        scores: Floats,
        in_turn: Bools,
    ) -> None:
        undecided = self.permitted(queries, controls)
        held = []
        for place, source in enumerate(self.sources):
            if place:
                scores = self._scores(source, queries, in_turn, controls.k)
                best = top_k(scores, undecided & in_turn, controls.k, self._neutral(source))
                lists.append(rows, *best, place)
                if (lists.items[rows, -1] >= 0).all():
                    return
            decided = undecided & ~np.isnan(scores) & (scores != self._neutral(source))
            held.append((scores, decided & ~(in_turn & (scores > self._neutral(source)))))
            undecided &= ~decided
        if self.scorer:
            return
        for for_them in (True, False):
            for place, (scores, items) in enumerate(held):
                favoured = scores > self._neutral(self.sources[place])
                best = top_k(scores, items & (favoured == for_them), controls.k)
                lists.append(rows, *best, place)
        lists.append(rows, *top_k(np.zeros_like(scores), undecided, controls.k), len(self.sources))

    def _scores(self, source: Model, queries: Queries, permitted: Bools, k: int) -> Floats:
        if self.scorer:
            return self.scorer(source, queries)
        scores = source.score_for_lists(queries, permitted, k)
        if source.personal and source.signed:
            for row in np.flatnonzero(_only_dislikes(queries)):
                taste = queries.taste.take(slice(row, row + 1))
                scores[row] = self._against(scores[row], taste.columns[taste.values < 0])
        return scores

    def _against(self, scores: Floats, disliked: Ints) -> Floats:
        """Dislikes alone speak against their series and their nearest items, and for nothing.

        Nearly every popular item is a little like any other, so a longer reach would bury them all.
        """
        others = np.ones((1, len(scores)), bool)
        others[0, disliked] = False
        reach = min(NEAR_A_DISLIKE * len(disliked), len(scores))
        (nearest,), (likeness,) = top_k(-scores[None], others, reach, above=0)
        against = np.full_like(scores, np.nan)
        against[np.isin(self.series.first, self.series.first[disliked])] = -1
        against[nearest[nearest >= 0]] = -likeness[nearest >= 0]
        return against

    def _varied(self, queries: Queries, controls: Controls) -> Lists:
        lists, everything = Lists.empty(len(queries), controls.k), len(controls.allowed)
        rows, depth = np.arange(len(queries)), pool_size(controls.k)
        while len(rows):  # limits may need a deeper pool to fill a list
            pool = self._tilted(queries.take(rows), replace(controls, k=min(depth, everything)))
            for at, (row, size) in enumerate(zip(rows.tolist(), pool.lengths, strict=True)):
                entries = pool.items[at, :size], pool.scores[at, :size], pool.sources[at, :size]
                lists.copy_row(row, pool, at, varied(*entries, controls, self.likeness))
            rows = rows[(lists.items[rows, -1] < 0) & (pool.lengths == depth)]
            depth *= 8
        return lists

    def _neutral(self, source: Model) -> float:
        """The score that an item must pass for the source to speak for it."""
        return 0.0 if source.signed or self.scorer else -np.inf

    def _holds_sequels(self, controls: Controls) -> bool:
        if controls.sequels or self.scorer or not self.sources[0].personal:
            return False
        return bool(self.series.sequel.any())

    @cached_property
    def _unlocks_nothing(self) -> Sparse:
        return Sparse.from_rows([], 0).resized(*[len(self.series.first)] * 2)


def _in_blocks(
    rank: Callable[[Queries, Controls], Lists],
    queries: Queries,
    controls: Controls,
    size: int,
    label: str | None = None,
) -> Lists:
    if 0 < len(queries) <= size:
        return rank(queries, controls)
    lists = Lists.empty(len(queries), controls.k)
    map_blocks(
        lambda block: lists.put(block, rank(queries.take(block), controls)),
        blocks_of(len(queries), size),
        label,
    )
    return lists


def _only_dislikes(queries: Queries) -> Bools:
    taste = queries.taste
    if taste.values.min(initial=0) >= 0 or queries.text:
        return np.zeros(len(queries), bool)
    return (taste.row_sums() < 0) & (taste.holding(taste.values > 0).row_sums() == 0)
