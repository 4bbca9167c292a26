"""Retrieval: a few cheap signals propose candidates, and all signals are read at those alone."""

from collections.abc import Container, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from nextpick.auto.features import FeatureSet, history_at
from nextpick.auto.live_signals import Reading
from nextpick.auto.new_items import NEW_ITEMS, NewItems
from nextpick.data.queries import Queries
from nextpick.kernels import scratch
from nextpick.kernels.candidates import Proposals, Walk, merged, walk_to_candidates, with_walk
from nextpick.kernels.features import shaped, signal_scales
from nextpick.kernels.masks import Bits, all_but
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model
from nextpick.models.scorers import GraphScorer
from nextpick.support.arrays import Floats, Ints

CANDIDATES, MANY_CANDIDATES = 128, 208  # multiples of the network's lanes
PROPOSED_SHARE = 0.75  # of that many, from each retriever

_NO_EXTRA = Sparse.from_rows([], 0)


class SignalSet:
    """Fitted signals, of which some propose `count` candidates and some give features."""

    def __init__(
        self,
        signals: Mapping[str, Model],
        retrievers: Sequence[str],
        features: FeatureSet,
        count: int = CANDIDATES,
    ) -> None:
        self.retrievers, self.features, self.count = list(retrievers), features, count
        self.models = {name: signals[name] for name in (*retrievers, *features.signals)}
        self.data = signals[retrievers[0]].data
        self._walks: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_walks": None}  # which Numba cannot pickle

    def walks(self, scorers: Mapping[str, GraphScorer]) -> Any:
        """Return the scorers' links as the list that `walk_to_candidates` takes.

        A signal follows the same links for all queries, so the list is made once.
        """

        def walk(name: str) -> Walk:
            graph, among = scorers[name].graph, (self.retrievers, self.features.signals)
            places = (each.index(name) if name in each else -1 for each in among)
            return Walk(graph.links, scorers[name].largest, graph.reachable, *places)

        if self._walks is None:
            self._walks = reduce(with_walk, map(walk, scorers), None)
        return self._walks


class Evidence:
    """What the signals say to a batch of queries, which hold no dislikes.

    No filter plays a part in the candidates, so that none changes their order.
    """

    candidates: Ints
    proposals: Proposals
    scores: Floats  # by source, query and candidate

    def __init__(self, signals: SignalSet, queries: Queries) -> None:
        if queries.histories.focus is not None:
            queries = queries.copy_with(focus_leads=False)
        if signals.features.counters and (
            queries.repeat or "days idle" in signals.features.of_history
        ):
            queries = Reading.of(signals.data, queries).aged(queries)
        self.signals, self.queries = signals, queries
        self.scorers = {name: each.bound_to(queries) for name, each in signals.models.items()}
        # Most signals follow links. One kernel takes all of those, and walks each only once.
        walking = {name: each for name, each in self.scorers.items() if type(each) is GraphScorer}
        permitted, extra = all_but(self._hidden()), self._repeats()
        self.proposals = self._proposed(signals.count, permitted, walking)
        if isinstance(new := signals.models.get(NEW_ITEMS), NewItems) and new.has_any:
            own, permitted = new.proposed(queries, permitted), new.without_new(permitted)
            extra = Sparse.summed([extra, own]) if extra.height else own
        self.scores = self._room_for_scores(len(queries), signals.count)
        if walking:
            zeros = scratch.zeros((len(signals.retrievers) + 1) * 8 * permitted.shape[1])
            walks, (histories, first_rows) = signals.walks(walking), _histories_of(walking)
            self.candidates = walk_to_candidates(
                walks, histories, first_rows, permitted, self.proposals, extra, self.scores, zeros
            )
        else:
            self.candidates = merged_proposals(self.proposals, signals.count, queries, extra)
        self._fill(self.scores, self.candidates, walking)
        self.scales = signal_scales(self.scores)

    def retrieved(self, count: int, permitted: Bits) -> Ints:
        """Return new candidates among the `permitted` items, (queries, count), padded with -1."""
        return merged_proposals(self._proposed(count, permitted), count, self.queries)

    def scores_at(self, items: Ints) -> Floats:
        """Return every source's scores of each query's `items`, (sources, queries, items)."""
        self._fill(scores := self._room_for_scores(*items.shape), items)
        return scores

    def features_of(self, scores: Floats) -> Floats:
        """Return the ranker's features, (queries, features, items), for the sources' scores."""
        features = self.signals.features
        return shaped(scores, self.scales, features.sources, features.forms)

    def _hidden(self) -> Sparse:
        queries, taste = self.queries, self.queries.taste
        if not queries.repeat:
            return taste
        focus = queries.histories.focus if queries.is_basket else None
        return taste.where((taste.values <= 0) | (False if focus is None else focus > 0))

    def _repeats(self) -> Sparse:
        """Return extra support for the items that each user picks most often, if repeats are
        permitted.

        There is none where `repurchase` is a retriever, since that proposes them.
        """
        if not self.queries.repeat or "repurchase" in self.signals.retrievers:
            return _NO_EXTRA
        taste, counts = self.queries.taste, self.queries.histories.counts
        return taste.with_values(0.25 * np.log2(1 + counts)).where(taste.values > 0)

    def _proposed(self, count: int, permitted: Bits, left_out: Container[str] = ()) -> Proposals:
        retrievers, n = self.signals.retrievers, int(PROPOSED_SHARE * count)
        shape = len(permitted), len(retrievers), n
        items, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        for place, name in enumerate(retrievers):
            if name not in left_out:
                items[:, place], scores[:, place] = self.scorers[name].top(n, permitted)
        return Proposals(items, scores)

    def _room_for_scores(self, queries: int, items: int) -> Floats:
        return np.empty((self.signals.features.size, queries, items), np.float32)

    def _fill(self, scores: Floats, items: Ints, left_out: Container[str] = ()) -> None:
        features, histories = self.signals.features, self.queries.histories
        for place, name in enumerate(features.signals):
            if name not in left_out:
                scores[place] = self.scorers[name].at(items)
        if features.counters:
            counted = Reading.of(self.signals.data, self.queries).at(items)
            scores[len(features.signals) :][: len(features.counters)] = counted[
                features.counter_rows
            ]
        if names := features.of_history:
            history_at(histories, names, items, self.signals.data, scores[-len(names) :])


def merged_proposals(
    proposals: Proposals, count: int, queries: Queries, extra: Sparse = _NO_EXTRA
) -> Ints:
    """Return the candidates that the proposals support most, (queries, count), padded with -1."""
    return merged(proposals, extra, count, scratch.zeros(queries.taste.width))


def _histories_of(scorers: Mapping[str, GraphScorer]) -> tuple[Sparse, Ints]:
    """Return the scorers' distinct histories as one matrix, and each scorer's first row in it."""
    distinct = {id(each.values): each.values for each in scorers.values()}
    parts = list(distinct.values())
    histories, height = Sparse.stack(parts) if parts[1:] else parts[0], parts[0].height
    first_rows = {key: place * height for place, key in enumerate(distinct)}
    return histories, np.array([first_rows[id(each.values)] for each in scorers.values()])
