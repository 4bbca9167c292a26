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
from nextpick.data.queries import Queries
from nextpick.data.series import Series
from nextpick.kernels.masks import permitted_items
from nextpick.kernels.pool import blocks_of, map_blocks, rows_per_block
from nextpick.kernels.select import top_k
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model, permitted_by_all
from nextpick.ranking.controls import Controls
from nextpick.ranking.lists import Lists
from nextpick.ranking.variety import pool_size, varied

Scorer = Callable[[Model, Queries], Floats]


@dataclass(frozen=True)
class Ranker:
    sources: Sequence[Model]  # the model and its fallbacks, in order
    series: Series
    likeness: Callable[[Ints], Floats]
    # Similarities in the place of scores. A list is then left short, not filled with the unrelated.
    scorer: Scorer | None = None
    rule_givers: Sequence[Model] = ()

    def rank(self, queries: Queries, controls: Controls, label: str | None = None) -> Lists:
        if controls.repeat:
            queries = replace(queries, repeat=True)

        def work(block: slice) -> Lists:
            part = queries if len(blocks) == 1 else queries.take(block)
            return self._varied(part, controls) if controls.reorders else self._top(part, controls)

        blocks = blocks_of(
            len(queries), rows_per_block(len(controls.allowed) // self.sources[0].thrift + 1)
        )
        parts = map_blocks(work, blocks, label) or [Lists.empty(0, controls.k)]
        return parts[0] if len(parts) == 1 else Lists.stack(parts)

    def permitted(self, queries: Queries, controls: Controls, hold_sequels: bool = False) -> Bools:
        allowed = controls.allowed
        unlocked, unlocks = allowed, self._unlocks_nothing
        if hold_sequels:
            unlocked, unlocks = allowed & ~self.series.sequel, self.series.unlocks
        permitted = permitted_items(queries.taste, not controls.repeat, allowed, unlocked, unlocks)
        if controls.repeat:  # seen items may come back, but not those that the user disliked
            disliked = queries.taste.where(queries.taste.values < 0)
            permitted[disliked.rows, disliked.columns] = False
        if (ruled := permitted_by_all(self.rule_givers, queries)) is not None:
            permitted &= ruled
        return permitted

    def _top(self, queries: Queries, controls: Controls) -> Lists:
        hold = self._holds_sequels and not controls.sequels
        first, in_turn = self.sources[0], self.permitted(queries, controls, hold)
        plain = not self.scorer and not _only_dislikes(queries).any()
        scores = first.quick_score(queries) if plain else self._scores(first, queries)
        items, best = top_k(scores, in_turn, controls.k, self._neutral(first))
        lists = Lists(items, best, np.zeros(items.shape, np.int8))
        if len(short := np.flatnonzero(items[:, -1] < 0)):
            some = queries.take(short)
            rest = scores[short] if isinstance(scores, np.ndarray) else self._scores(first, some)
            self._fill(lists, short, some, controls, rest, in_turn[short])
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
                scores = self._scores(source, queries)
                lists.append(
                    rows,
                    *top_k(scores, undecided & in_turn, controls.k, self._neutral(source)),
                    place,
                )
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
                lists.append(
                    rows, *top_k(scores, items & (favoured == for_them), controls.k), place
                )
        lists.append(rows, *top_k(np.zeros_like(scores), undecided, controls.k), len(self.sources))

    def _scores(self, source: Model, queries: Queries) -> Floats:
        scores = self.scorer(source, queries) if self.scorer else source.score(queries)
        if source.personal and source.signed and (negative := _only_dislikes(queries)).any():
            # Being unlike what someone disliked is no reason to expect that they will like it.
            scores[negative] = np.minimum(scores[negative], 0)
        return scores

    def _varied(self, queries: Queries, controls: Controls) -> Lists:
        lists, everything = Lists.empty(len(queries), controls.k), len(controls.allowed)
        rows, depth = np.arange(len(queries)), pool_size(controls.k)
        while len(rows):  # limits may need a deeper pool to fill a list
            pool = self._top(queries.take(rows), replace(controls, k=min(depth, everything)))
            for at, (row, size) in enumerate(zip(rows.tolist(), pool.lengths, strict=True)):
                entries = pool.items[at, :size], pool.scores[at, :size], pool.sources[at, :size]
                lists.copy_row(row, pool, at, varied(*entries, controls, self.likeness))
            rows = rows[(lists.items[rows, -1] < 0) & (pool.lengths == depth)]
            depth *= 8
        return lists

    def _neutral(self, source: Model) -> float:
        """The score that an item must pass for the source to speak for it."""
        return 0.0 if source.signed or self.scorer else -np.inf

    @cached_property
    def _holds_sequels(self) -> bool:
        return self.sources[0].personal and not self.scorer and bool(self.series.sequel.any())

    @cached_property
    def _unlocks_nothing(self) -> Sparse:
        return Sparse.from_rows([], 0).resized(*[len(self.series.first)] * 2)


def _only_dislikes(queries: Queries) -> Bools:
    taste = queries.taste
    if taste.values.min(initial=0) >= 0 or queries.text or queries.preferences or queries.profile:
        return np.zeros(len(queries), bool)
    return (taste.row_sums() < 0) & (taste.holding(taste.values > 0).row_sums() == 0)
