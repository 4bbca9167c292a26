"""Charts that count every event since training, at a cost that follows the events."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.data.counters import Counters, counters_of
from nextpick.data.queries import Queries
from nextpick.kernels.growing import grown
from nextpick.models.base import Chart
from nextpick.models.scorers import Ranking, RankingScorer, Scorer
from nextpick.support.arrays import Array, Floats, Ints

_catching_up = threading.Lock()  # the blocks of a batch all come at once


@dataclass
class Tally:
    """A chart's sums for each item, (items, sums), as of so many of the counters' recounts."""

    counters: Counters | None
    basis: Hashable
    sums: Floats
    totals: Floats  # over the items
    done: int = 0
    terms: Hashable = None
    ranking: Ranking | None = None


class LiveChart(Chart):
    """A chart whose scores follow from sums over the pairs of users and items.

    Its learned fields stay as they were trained, so a model file never holds a store's events.
    """

    def trained_sums(self, basis: Hashable) -> Floats:
        """Return each item's sums as training left them, (items, sums)."""
        raise NotImplementedError

    def parts_of(self, pairs: Array, basis: Hashable) -> Floats:
        """Return what each of some recounted pairs adds to its item's sums, (pairs, sums)."""
        raise NotImplementedError

    def scores_of(self, tally: Tally, items: Ints | slice) -> Floats:
        """Return the scores of some items."""
        raise NotImplementedError

    def basis(self, counters: Counters | None) -> Hashable:
        """Return what the sums depend on. When that changes, they are all added up again."""
        return None

    def terms(self, tally: Tally, at: float | None) -> Hashable:
        """Return what else the scores depend on. When that changes, they are all made again."""
        return None

    @property
    def is_live(self) -> bool:
        """Whether there may be events since training, which it is to count."""
        return self.data.fresh is not None and "_is_frozen" not in vars(self)

    def frozen(self) -> Self:
        """Return a copy that stays as it was trained."""
        copy = self.copy_with()
        vars(copy)["_is_frozen"] = True
        return copy

    def scorer(self, queries: Queries) -> Scorer:
        if not self.is_live:
            return super().scorer(queries)
        return self.live_scorer(queries)

    def live_scorer(self, queries: Queries) -> RankingScorer:
        """Return the scorer of the sums as they stand."""
        ranking = self.tally(queries.scope.at).ranking
        assert ranking is not None
        return RankingScorer(self, queries, ranking)

    def tally(self, at: float | None = None) -> Tally:
        """Return the sums and the ranking as they stand, for lists of the moment `at`."""
        counters = counters_of(self.data) if self.data.fresh else None
        basis = self.basis(counters)
        with _catching_up:
            tally = vars(self).get("_tally")
            if tally is None or tally.counters is not counters or tally.basis != basis:
                sums = self.trained_sums(basis).astype(float)
                tally = vars(self)["_tally"] = Tally(counters, basis, sums, sums.sum(axis=0))
            changed: Ints = np.empty(0, np.int32)
            if counters and tally.done < len(counters.recounts):
                changed = self.count(tally, counters.recounts[tally.done :])
                tally.done = len(counters.recounts)
            if (terms := self.terms(tally, at)) != tally.terms or tally.ranking is None:
                tally.terms = terms
                tally.ranking = Ranking(self.scores_of(tally, slice(None)), self.neutral)
            elif len(changed):
                tally.ranking.change(changed, self.scores_of(tally, changed))
        return tally

    def count(self, tally: Tally, recounts: Array) -> Ints:
        """Add recounts to the sums, and return their items."""
        if len(tally.sums) < len(self.data.items):
            tally.sums = grown(tally.sums, len(self.data.items), 0)
        parts = self.parts_of(recounts, tally.basis) * recounts["sign"][:, None]
        for sums, each in zip(tally.sums.T, parts.astype(float).T, strict=True):
            np.add.at(sums, recounts["item"], each)
        tally.totals += parts.sum(axis=0)
        return np.unique(recounts["item"])
