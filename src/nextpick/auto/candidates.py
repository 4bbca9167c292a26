"""From the signals' scores for the whole catalogue to a few candidates for each query."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.arrays import Bools, Floats, Ints
from nextpick.data.queries import Queries
from nextpick.kernels.blend import add_scaled
from nextpick.kernels.select import top_k
from nextpick.kernels.sparse import reciprocal
from nextpick.models.base import Model

CANDIDATES = 200
LEADERS = 20  # a signal's scores are scaled so that this many of its best average 1


@dataclass(frozen=True)
class Evidence:
    """What the signals say to a batch of queries."""

    queries: Queries
    now: float
    scores: Mapping[str, Floats]  # by signal, for every item
    scales: Mapping[str, Floats]  # by signal, for each query; 0 where it speaks for no item
    linked: Bools  # for each query, whether the events link its history to any item
    support: Floats  # for every item: the scaled signals' mean, and a share of their highest
    candidates: Ints  # padded with -1

    @classmethod
    def of(cls, signals: Mapping[str, Model], queries: Queries) -> Self:
        """Candidates are chosen before any filter, so that a filter never changes the order."""
        taste, width = queries.taste, queries.taste.width
        wanted = np.ones((len(queries), width), bool)
        unwanted = taste.where(taste.values <= 0) if queries.repeat else taste
        wanted[unwanted.rows, unwanted.columns] = False
        scores = {name: signal.score(queries) for name, signal in signals.items()}
        scales = dict.fromkeys(signals, np.ones(len(queries), np.float32))
        total, highest = np.zeros((2, len(queries), width), np.float32)
        for name in (name for name, signal in signals.items() if signal.signed):
            _, best = top_k(scores[name], wanted, min(LEADERS, width), above=0)
            leaders = (best > 0).sum(axis=1, dtype=np.float32)
            scales[name] = leaders * reciprocal(np.nansum(best, axis=1))
            add_scaled(scores[name], scales[name], total, highest)
        support = total / np.float32(len(signals)) + np.float32(0.3) * highest
        if queries.repeat:  # what a user picks most often is always worth a look
            liked = taste.values > 0
            picks = queries.histories.counts[liked]
            support[taste.rows[liked], taste.columns[liked]] += 0.25 * np.log2(1 + picks)
        candidates, _ = top_k(support, wanted, min(CANDIDATES, width), above=0)
        now = next(iter(signals.values())).data.newest
        links = [scales[name] > 0 for name, each in signals.items() if kind_of(each) == "histories"]
        linked = np.any(links, axis=0) if links else queries.likes_anything()
        return cls(queries, now, scores, scales, linked, support, candidates)

    def take(self, row: int) -> Self:
        rows = slice(row, row + 1)
        scores, scales = (
            {n: v[rows] for n, v in each.items()} for each in (self.scores, self.scales)
        )
        by_row = self.linked[rows], self.support[rows], self.candidates[rows]
        return type(self)(self.queries.take(rows), self.now, scores, scales, *by_row)


def kind_of(signal: Model) -> str:
    if not signal.personal or not signal.signed:
        return "charts"
    return "content" if any(each.name == "content" for each in signal.family()) else "histories"
