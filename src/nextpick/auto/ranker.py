"""Ranking: trained networks order the candidates, and say which signal mattered most."""

from collections.abc import Mapping

import numpy as np

from nextpick.auto.candidates import Evidence, SignalSet
from nextpick.auto.explaining import Explainer
from nextpick.auto.features import FeatureNames, FeatureSet, kind_of
from nextpick.auto.hits import Hits
from nextpick.auto.live_signals import COUNTERS
from nextpick.auto.network import Ensemble, RankingNetwork
from nextpick.auto.new_items import NEW_ITEMS
from nextpick.data.queries import Queries
from nextpick.kernels import scratch
from nextpick.kernels.features import among, chances_of, have_support
from nextpick.kernels.graph import values_at
from nextpick.kernels.masks import Bits, counts_of, set_items, without
from nextpick.kernels.pool import blocks_of
from nextpick.kernels.simd import LANES
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.top_scores import top_among
from nextpick.lists.lists import Lists, any_short
from nextpick.models.base import Model
from nextpick.models.charts.live import LiveChart
from nextpick.models.scorers import Ranked, Scorer, Scoring
from nextpick.records import Record, stored
from nextpick.support.arrays import Floats, Ints, Texts
from nextpick.support.lazy import lazy

FLOOR = 1e-6  # every candidate scores above it, and every other item below
LEAST_LINK = 1e-4
DISLIKE_PENALTY = 2.0  # off the log of a score, times the similarity to what was disliked
ALL_RANKED = 2048  # up to this many other permitted items are ranked; of more, the best retrieved
MOST_CELLS = 2**17  # queries times items, whose features are held at once


class TrainedRanker(Record, stored_as="ranker"):
    """A ranker as the model file keeps it."""

    networks: list[RankingNetwork]
    features: FeatureNames  # their inputs
    retrievers: list[str] | None  # None is every signal that can be one
    candidates: int
    # Of a live ranker's features, the least and the most that it has seen. Traffic can change.
    limits: Floats | None = stored("ends", "features", default=None)

    @property
    def signals(self) -> set[str]:
        """The names that its features and its retrievers read. Not all are signals'."""
        return {name for name, _ in self.features} | set(self.retrievers or ())


class Ranker:
    """A trained ranker that is joined to its fitted signals, and so is ready to score."""

    def __init__(
        self, trained: TrainedRanker, signals: Mapping[str, Model], repeat: bool, hits: Hits | None
    ) -> None:
        networks, layout = trained.networks, trained.features
        if trained.limits is not None:  # it has learned what the counters add to the charts
            signals = {n: e.frozen() if isinstance(e, LiveChart) else e for n, e in signals.items()}
        features, count = FeatureSet(layout), -(-trained.candidates // LANES) * LANES
        retrievers = trained.retrievers or [name for name, each in signals.items() if each.signed]
        self.signals, self.repeat = SignalSet(signals, retrievers, features, count), repeat
        self.item_knn = signals.get("item-knn")  # for weighing dislikes
        self.hits, self.networks = hits, Ensemble(networks, len(layout))
        used = [signals[name] for name in features.signals]
        self.limits, self.is_live = trained.limits, bool(features.counters)
        sources = {name: at for at, name in enumerate([*features.signals, *features.counters])}
        self._new_items, self._users = sources.get(NEW_ITEMS), sources.get("users in all")
        of_counters = (COUNTERS[name].signal is not None for name in features.counters)
        self.signed = np.array([*(each.signed for each in used), *of_counters])
        self.of_histories = np.flatnonzero([kind_of(each) == "histories" for each in used])
        self.explainer = Explainer(signals, features, Ensemble(networks[:1], len(layout)), hits)

    def logits(self, evidence: Evidence, scores: Floats) -> Floats:
        """Return the logits, (queries, items), of the sources' scores of some items."""
        features = evidence.features_of(scores)
        if self.limits is not None:
            np.minimum(features, self.limits[1, :, None], out=features)
            np.maximum(features, self.limits[0, :, None], out=features)
        return self.networks(features)

    def new_items(self, scores: Floats) -> Floats | None:
        """Return any signal of the items that nobody has liked, with NaN for the others."""
        if self._new_items is None:
            return None
        own = scores[self._new_items]
        return own if self._users is None else np.where(scores[self._users] == 0, own, np.nan)

    def evidence(self, queries: Queries) -> Evidence:
        """Return the queries' candidates and the signals' scores, with dislikes as merely seen.

        The networks might otherwise learn that a dislike signals interest.
        """
        queries = queries.without_dislikes()
        if queries.repeat != self.repeat:
            queries = queries.copy_with(repeat=self.repeat)
        return Evidence(self.signals, queries)


class RankerScorer(Scorer):
    """A candidate's score is its share of the chance of being the next like.

    Where too few of them are permitted, other permitted items are ranked too, and follow them.
    """

    def __init__(self, model: Scoring, queries: Queries, ranker: Ranker) -> None:
        super().__init__(model, queries)
        self.ranker, self.evidence = ranker, ranker.evidence(queries)
        candidates, evidence = self.evidence.candidates, self.evidence
        logits = ranker.logits(evidence, evidence.scores)
        self._logits = _in_order_of(ranker.new_items(evidence.scores), logits)
        chances, self._log_total = chances_of(logits, candidates)
        if ranker.hits and queries.stated and len(queries.stated) == len(queries.taste.columns):
            # A stranger who names what they like is asking for more of that.
            chances = ranker.hits.held_back(queries.taste, candidates, chances)
        # A history that the events link to nothing is left to the fallbacks.
        self._has_opinion = have_support(queries.taste, evidence.scales, ranker.of_histories)
        if ranker.is_live:  # which ranks for a stranger too
            self._has_opinion = queries.likes_anything() | queries.are_strangers(model.data)
        self._chances = self._lowered(np.float32(FLOOR) + chances, candidates)

    def top(self, n: int, permitted: Bits) -> Ranked:
        candidates = self.evidence.candidates
        items, scores = top_among(candidates, self._chances, permitted, n)
        if not any_short(items):
            return items, scores
        lists, width = Lists.of(items, scores), self.queries.taste.width
        short = np.flatnonzero((items[:, -1] < 0) & self._has_opinion)
        for block in blocks_of(len(short), max(1, MOST_CELLS // max(n, ALL_RANKED))):
            rows = short[block]
            own = self
            if len(rows) < len(items):
                own = RankerScorer(self.model, self.queries.take(rows), self.ranker)
            left = without(
                permitted[rows], Sparse.of_padded(candidates[rows], self._chances[rows], width)
            )
            longer = lists.take(rows)
            longer.append(*own._top_of_others(n, left), 0)
            lists.put(rows, longer)
        return lists.items, lists.scores

    def at(self, items: Ints) -> Floats:
        candidates, scores = self.evidence.candidates, self._of_others(items)
        chances = Sparse.of_padded(candidates, self._chances, self.queries.taste.width)
        as_candidates = values_at(chances, items, scratch.zeros(chances.width))
        return np.where(as_candidates > 0, as_candidates, scores)

    def reasons(self, items: Ints) -> Texts:
        evidence = self.evidence
        scores, are_candidates = among(evidence.scores, evidence.candidates, items)
        if not are_candidates:
            scores = evidence.scores_at(items)
        return self.ranker.explainer.reasons(evidence, items, scores)

    def _top_of_others(self, n: int, left: Bits) -> Ranked:
        """Return the n best of the items that are `left`, which are no candidates, and their
        scores.

        It retrieves in two rounds whose sizes do not follow n, so that a longer list starts as a
        shorter one does.
        """
        lists, ceiling = Lists.empty(len(left), n), np.float32(FLOOR)
        for count in 2 * self.ranker.signals.count, max(2 * n, ALL_RANKED):
            most = int(counts_of(left).max())
            is_all = most <= max(n, ALL_RANKED)
            others = (
                set_items(left, max(most, 1)) if is_all else self.evidence.retrieved(count, left)
            )
            items, scores = top_among(
                others, self._of_others(others), left, min(n, others.shape[1])
            )
            lists.append(items, np.fmin(scores, ceiling), 0)
            if is_all or not any_short(lists.items):
                break
            left = without(left, lists.as_sparse(self.queries.taste.width))
            ceiling = np.where(items < 0, ceiling, scores).min(axis=1, keepdims=True)
        return lists.items, lists.scores

    def _of_others(self, items: Ints) -> Floats:
        scores = np.full(items.shape, np.nan, np.float32)
        step = max(1, MOST_CELLS // len(items) // LANES) * LANES
        for block in blocks_of(items.shape[1], step) if self._has_opinion.any() else ():
            size = block.stop - block.start
            some = np.pad(items[:, block], [(0, 0), (0, -size % LANES)], constant_values=-1)
            signals = self.evidence.scores_at(some)
            logits = self.ranker.logits(self.evidence, signals)
            if (new := self.ranker.new_items(signals)) is not None:
                logits = np.where(new == new, self._level_of_new + np.log(new + LEAST_LINK), logits)
            odds = np.exp((logits - self._log_total).clip(-30, 10))
            supported = (signals[: len(self.ranker.signed)][self.ranker.signed] > 0).any(axis=0)
            ranked = self._lowered(np.where(supported, FLOOR * odds / (1 + odds), np.nan), some)
            scores[:, block] = ranked[:, :size]
        return scores

    def _lowered(self, scores: Floats, items: Ints) -> Floats:
        if self._against is not None:
            taste = self.queries.taste
            likes = taste.with_values(taste.values > 0).row_sums()[:, None]
            scores = scores * np.exp(
                DISLIKE_PENALTY * np.fmin(self._against.at(items), 0) / np.sqrt(likes + 1)
            )
        if np.count_nonzero(self._has_opinion) < len(scores):
            scores[~self._has_opinion] = np.nan
        return scores.astype(np.float32, copy=False)

    @lazy
    def _level_of_new(self) -> Floats:
        """What makes a new item's logit of its signal's log, as for the last new candidate."""
        new, rows = self.ranker.new_items(self.evidence.scores), np.arange(len(self._logits))
        assert new is not None
        last = np.where(new > 0, new, np.inf).argmin(axis=1)
        levels = self._logits[rows, last] - np.log(new[rows, last] + LEAST_LINK)
        return np.where(levels == levels, levels, self._logits.min(axis=1))[:, None]

    @lazy
    def _against(self) -> Scorer | None:
        tastes, similar = self.queries.taste.values, self.ranker.item_knn
        if similar is None or not self.queries.has_dislikes:
            return None
        dislikes = self.queries.with_tastes(np.minimum(tastes, 0))
        return similar.bound_to(dislikes.copy_with(focus_leads=False))


def _in_order_of(signal: Floats | None, logits: Floats) -> Floats:
    """Deal the new candidates' logits out among them in the order of their signal, in place.

    The few items that validation holds out teach the networks how high such items stand, but the
    networks order them worse than the signal does.
    """
    if signal is not None and len((new := np.nonzero(signal == signal))[0]) > 1:
        by_signal, by_logit = (np.lexsort((-each[new], new[0])) for each in (signal, logits))
        logits[new[0], new[1][by_signal]] = logits[new[0], new[1][by_logit]]
    return logits
