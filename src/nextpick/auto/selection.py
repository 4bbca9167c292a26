"""Dropping the signals that add nothing on this data.

A retriever stops proposing if the candidates hold nearly as many liked items without it.

A signal goes if a trained network hardly loses when its features are replaced by their best linear
guess from the others. So of two signals that say the same, one stays. The larger a signal is, the
more it must add.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from nextpick.auto.candidates import (
    CANDIDATES,
    MANY_CANDIDATES,
    Evidence,
    SignalSet,
    merged_proposals,
)
from nextpick.auto.examples import Examples
from nextpick.auto.features import FeatureNames, FeatureSet, kind_of
from nextpick.auto.live_signals import NEIGHBOURS
from nextpick.auto.network import HIDDEN, Ensemble, RankingNetwork
from nextpick.auto.validation import K, Validation
from nextpick.kernels.candidates import Proposals
from nextpick.kernels.pool import BLOCK_ROWS, blocks_of, map_blocks
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model
from nextpick.models.factors.base import Factors
from nextpick.models.sequential.repurchase import Repurchase
from nextpick.support.arrays import Bools, Floats, Ints
from nextpick.validation.metrics import hits_of

LOSS_EACH, LOSS_IN_ALL = 1e-3, 4e-3  # in nats for each liked item
LOSS_A_BYTE = 1e-10  # that a large signal must spare besides, to be worth its memory
KEPT_EACH, KEPT_IN_ALL = 0.993, 0.96  # of the recall that is left after the factors
# Of the recall of the leading candidates. Factors read the whole catalogue, and a late candidate
# that they alone propose is seldom ranked high.
KEPT_WITHOUT_FACTORS = 0.98
FLAT = 0.125  # where a late candidate is liked this share as often as an early one, more are taken
FEWEST_FOUND = 100
EFFORT, MOST_JUDGED = 0.3, 1500


def useful_retrieval(
    signals: Mapping[str, Model], retrievers: Sequence[str], validation: Validation
) -> tuple[list[str], int]:
    """Return the retrievers that are worth keeping, and how many candidates to take.

    Charts cost nothing and stay, and so does the retriever with the best lists of its own. Content
    and the live neighbours stay too, since nothing else finds a new item.
    """
    trial = _RetrievalTrial(SignalSet(signals, retrievers, FeatureSet([])), validation)
    kept, staying = list(retrievers), (trial.best_alone(), Repurchase.name, NEIGHBOURS)
    optional = [n for n in kept[::-1] if kind_of(signals[n]) == "histories" and n not in staying]
    if trial.recall(trial.candidates(kept)) < FEWEST_FOUND:
        optional = []
    leading = trial.candidates(kept)[:, : CANDIDATES // 2]
    for name in (each for each in optional if isinstance(signals[each].family()[0], Factors)):
        fewer = [each for each in kept if each != name]
        stay = (leading[:, :, None] == trial.candidates(fewer)[:, None]).any(axis=2)
        if trial.recall(np.where(stay, leading, -1)) > KEPT_WITHOUT_FACTORS * trial.recall(leading):
            kept = fewer
    most = so_far = trial.recall(trial.candidates(kept))
    for name in (each for each in optional if each in kept):
        fewer = [each for each in kept if each != name]
        left = trial.recall(trial.candidates(fewer))
        if left > max(so_far * KEPT_EACH, most * KEPT_IN_ALL):
            kept, so_far = fewer, left
    candidates = trial.candidates(kept)
    early, late = trial.found(candidates[:, :K]), trial.found(candidates[:, -4 * K :]) / 4
    return kept, MANY_CANDIDATES if late > FLAT * early else CANDIDATES


class _RetrievalTrial:
    """What every retriever proposes to some of the validation's queries."""

    def __init__(self, signals: SignalSet, validation: Validation) -> None:
        some = slice(0, min(len(validation), MOST_JUDGED))
        self.names, self.relevant = signals.retrievers, validation.relevant.take(some)
        self.queries = queries = validation.queries.take(some).without_dislikes()
        blocks = blocks_of(len(queries), BLOCK_ROWS // 2)
        parts = map_blocks(lambda block: Evidence(signals, queries.take(block)).proposals, blocks)
        self.items, self.scores = map(np.concatenate, zip(*parts, strict=True))
        seen = queries.taste.has(self.relevant.rows, self.relevant.columns)
        self.unseen = self.relevant.where(~seen)

    def candidates(self, names: Sequence[str]) -> Ints:
        """Return the candidates that these retrievers alone would give, (queries, CANDIDATES)."""
        places = [self.names.index(name) for name in names]
        proposals = Proposals(self.items.take(places, 1), self.scores.take(places, 1))
        return merged_proposals(proposals, CANDIDATES, self.queries)

    def best_alone(self) -> str:
        found = [self.found(each[:, :K]) for each in self.items.swapaxes(0, 1)]
        return self.names[found.index(max(found))]

    def found(self, items: Ints, among: Sparse | None = None) -> float:
        """Return the sum over the queries of the share of their liked items that `items` holds."""
        hits = hits_of(items, self.relevant if among is None else among)
        return float((hits.sum(axis=1) / self.relevant.lengths).sum())

    def recall(self, items: Ints) -> float:
        """Return `found` for the unseen items alone.

        Repeats are easy to retrieve, and would hide what a retriever does for other items.
        """
        return self.found(items, self.unseen)


def useful_features(
    examples: Examples, layout: FeatureNames, optional: Mapping[str, int], seed: int
) -> Bools:
    """Return a mask of the features that are worth keeping, given standardised examples.

    Only the `optional` signals may go. They come with their bytes, and are tried in turn.
    """
    is_judged = examples.folds(seed) == 0
    network = examples.trained(~is_judged, HIDDEN, seed, EFFORT)
    judged = examples.take(np.flatnonzero(is_judged)[:MOST_JUDGED])
    sample, owners = examples.sample().astype(float), np.array([name for name, _ in layout])
    covariance = sample.T @ sample / len(sample) + 1e-4 * np.eye(len(layout))
    kept = np.ones(len(layout), bool)
    at_first = so_far = _losses(network, judged)
    in_all = LOSS_IN_ALL
    for name, size in optional.items():
        fewer, price = kept & (owners != name), LOSS_A_BYTE * size
        losses = _losses(_guessing(network, covariance, fewer), judged)
        is_slight = _at_most(losses - so_far) < LOSS_EACH + price
        if is_slight and _at_most(losses - at_first) < in_all + price:
            kept, so_far, in_all = fewer, losses, in_all + price
    return kept


def _at_most(differences: Floats) -> float:
    """Return the mean plus one standard error, so that few cases drop few signals."""
    return float(differences.mean() + differences.std() / np.sqrt(len(differences)))


def _guessing(network: RankingNetwork, covariance: Floats, kept: Bools) -> RankingNetwork:
    first, weights = network.layers[0], np.zeros_like(network.layers[0].weights)
    weights[kept] = np.linalg.solve(
        covariance[np.ix_(kept, kept)], covariance[kept] @ first.weights
    )
    return network.with_first(weights, first.biases)


def _losses(network: RankingNetwork, examples: Examples) -> Floats:
    logits = Ensemble([network], examples.features.shape[1])(examples.features)
    logits = np.where(examples.real, logits - logits.max(axis=1, keepdims=True), -50)
    surprise = np.log(np.exp(logits).sum(axis=1, keepdims=True)) - logits
    weights = examples.liked / np.sqrt(examples.liked.sum(axis=1, keepdims=True))
    return (surprise * weights).sum(axis=1) / weights.sum(axis=1).mean()
