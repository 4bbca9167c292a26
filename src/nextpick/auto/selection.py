"""Dropping the signals that add nothing on this data.

A retriever stops proposing if the candidates hold nearly as many liked items without it.

A signal goes if a trained network hardly loses when its features are replaced by their best linear
guess from the others. So of two signals that say the same, one stays.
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
from nextpick.auto.features import FeatureSet, Layout, kind_of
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
KEPT_EACH, KEPT_IN_ALL = 0.993, 0.96  # of the recall
KEPT_WITHOUT_FACTORS = 0.97  # since they read the whole catalogue
FLAT = 0.125  # where a late candidate is liked this share as often as an early one, more are taken
FEWEST_FOUND = 100
EFFORT, MOST_JUDGED = 0.3, 1500


def useful_retrieval(
    signals: Mapping[str, Model], retrievers: Sequence[str], validation: Validation
) -> tuple[list[str], int]:
    """The retrievers, and how many candidates to take.

    Charts cost nothing and stay, and so does the one with the best lists of its own.
    """
    some = slice(0, min(len(validation), MOST_JUDGED))
    queries = validation.queries.take(some).without_dislikes()
    relevant = validation.relevant.take(some)
    proposing = SignalSet(signals, retrievers, FeatureSet([]))
    blocks = blocks_of(len(queries), BLOCK_ROWS // 2)
    parts = map_blocks(lambda block: Evidence(proposing, queries.take(block)).proposals, blocks)
    proposals = Proposals(*map(np.concatenate, zip(*parts, strict=True)))

    def candidates(names: Sequence[str]) -> Ints:
        places = [retrievers.index(name) for name in names]
        theirs = Proposals(proposals.items.take(places, 1), proposals.scores.take(places, 1))
        return merged_proposals(theirs, CANDIDATES, queries)

    def found(items: Ints, among: Sparse = relevant) -> float:
        return float((hits_of(items, among).sum(axis=1) / relevant.lengths).sum())

    # Repeats are easy to retrieve, and would hide what a retriever does for the other items.
    unseen = relevant.where(~queries.taste.has(relevant.rows, relevant.columns))

    def recall(names: Sequence[str]) -> float:
        return found(candidates(names), unseen)

    own_hits = [found(each[:, :K]) for each in proposals.items.swapaxes(0, 1)]
    kept, best = list(retrievers), retrievers[own_hits.index(max(own_hits))]
    most = so_far = recall(kept)
    optional = [
        name
        for name in retrievers
        if signals[name].personal and name not in (best, Repurchase.name)
    ]
    # Words stay, since nothing else finds an item without events.
    optional = [name for name in optional[::-1] if kind_of(signals[name]) != "content"]
    scanning = [name for name in optional if isinstance(signals[name].family()[0], Factors)]
    for name in dict.fromkeys(scanning + optional) if most >= FEWEST_FOUND else ():
        fewer = [each for each in kept if each != name]
        share = KEPT_WITHOUT_FACTORS if name in scanning else KEPT_EACH
        if (left := recall(fewer)) > max(so_far * share, most * KEPT_IN_ALL):
            kept, so_far = fewer, left
    merged = candidates(kept)
    early, late = merged[:, :K], merged[:, -4 * K :]
    is_flat = found(late) / late.shape[1] > FLAT * found(early) / K
    return kept, MANY_CANDIDATES if is_flat else CANDIDATES


def useful_features(
    examples: Examples, layout: Layout, optional: Sequence[str], seed: int
) -> Bools:
    """Of standardised examples. Only the `optional` signals may go, and are tried in turn."""
    is_judged = examples.folds(seed) == 0
    network = examples.trained(~is_judged, HIDDEN, seed, EFFORT)
    judged = examples.take(np.flatnonzero(is_judged)[:MOST_JUDGED])
    sample, owners = examples.sample().astype(float), np.array([name for name, _ in layout])
    covariance = sample.T @ sample / len(sample) + 1e-4 * np.eye(len(layout))
    kept = np.ones(len(layout), bool)
    at_first = so_far = _losses(network, judged)
    for name in optional:
        fewer = kept & (owners != name)
        losses = _losses(_guessing(network, covariance, fewer), judged)
        if _at_most(losses - so_far) < LOSS_EACH and _at_most(losses - at_first) < LOSS_IN_ALL:
            kept, so_far = fewer, losses
    return kept


def _at_most(differences: Floats) -> float:
    """The mean and a standard error, so that few cases drop few signals."""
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
