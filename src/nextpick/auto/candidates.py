"""Retrieval: a few cheap signals propose candidates, and all signals are read at those alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nextpick.auto.features import FeatureSet, history_at
from nextpick.data.queries import Queries
from nextpick.kernels import scratch
from nextpick.kernels.features import merge_lists, shaped, yardsticks
from nextpick.kernels.masks import Bits, all_but
from nextpick.kernels.select import empty_keys, ranked
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model
from nextpick.models.scorers import Ranked
from nextpick.support.arrays import Floats, Ints
from nextpick.support.lazy import lazy

CANDIDATES, MANY_CANDIDATES = 128, 208  # multiples of the network's lanes
PROPOSED_SHARE = 0.75  # of that many, from each retriever


class Evidence:
    """What the signals say to a batch of queries, which hold no dislikes."""

    def __init__(
        self,
        signals: Mapping[str, Model],
        retrievers: Sequence[str],
        features: FeatureSet,
        queries: Queries,
        count: int = CANDIDATES,
    ) -> None:
        if queries.histories.focus is not None:
            queries = replace(queries, focus_leads=False)
        self.queries, self.features, self.retrievers = queries, features, retrievers
        self._count, self._data = count, signals[retrievers[0]].data
        names = dict.fromkeys([*retrievers, *features.signals])
        self.scorers = {name: signals[name].bound_to(queries) for name in names}

    @lazy
    def proposals(self) -> list[Ranked]:
        """Each retriever's best. No filter plays a part, so that none changes the order."""
        queries, taste = self.queries, self.queries.taste
        if queries.repeat:
            focus = queries.histories.focus if queries.is_basket else None
            taste = taste.where((taste.values <= 0) | (False if focus is None else focus > 0))
        return self._proposed(self._count, all_but(taste))

    @lazy
    def candidates(self) -> Ints:
        taste, histories = self.queries.taste, self.queries.histories
        if not self.queries.repeat or "repurchase" in self.retrievers:
            return self.merged(self.proposals, self._count)
        # What a user picks most often is always worth a look.
        repeats = taste.with_values(0.25 * np.log2(1 + histories.counts)).where(taste.values > 0)
        return self.merged(self.proposals, self._count, repeats)

    @lazy
    def scores(self) -> Floats:
        """At the candidates."""
        return self.scores_at(self.candidates)

    @lazy
    def yardsticks(self) -> Floats:
        return yardsticks(self.scores)

    def retrieved(self, count: int, permitted: Bits) -> Ints:
        return self.merged(self._proposed(count, permitted), count)

    def scores_at(self, items: Ints) -> Floats:
        """Sources, queries, items."""
        signals, of_history = self.features.signals, self.features.of_history
        scores = np.empty((len(signals) + len(of_history), *items.shape), np.float32)
        for place, name in enumerate(signals):
            scores[place] = self.scorers[name].at(items)
        for place, form in enumerate(of_history, len(signals)):
            scores[place] = history_at(self.queries.histories, form, items, self._data)
        return scores

    def features_of(self, scores: Floats) -> Floats:
        """Queries, features, items."""
        return shaped(scores, self.yardsticks, self.features.sources, self.features.forms)

    def _proposed(self, count: int, permitted: Bits) -> list[Ranked]:
        n = int(PROPOSED_SHARE * count)
        return [self.scorers[name].top(n, permitted) for name in self.retrievers]

    def merged(self, lists: list[Ranked], count: int, extra: Sparse | None = None) -> Ints:
        taste, best = self.queries.taste, empty_keys(len(self.queries), count)
        items, scores = map(np.array, zip(*lists, strict=True))
        merge_lists(items, scores, extra, best, scratch.zeros(taste.width))
        return ranked(best)[0]
