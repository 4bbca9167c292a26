"""From the signals' scores for the whole catalogue to a few candidates, and their features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.dates import DAY
from nextpick.data.queries import Queries
from nextpick.kernels.blend import add_scaled
from nextpick.kernels.select import top_k
from nextpick.kernels.sparse import reciprocal
from nextpick.models.base import Model

CANDIDATES = 200
LEADERS = 20  # a signal's scores are scaled so that this many of its best average 1
HISTORY = -1  # in the place of a signal, for the features that come from the history itself


@dataclass(frozen=True)
class Shortlist:
    support: Floats  # for every item: the signals' mean, and a share of their highest
    items: Ints  # the candidates of each query, padded with -1
    features: Floats  # queries, candidates, features
    owners: Ints  # each feature's signal
    scaled: Floats  # queries, candidates, signals


def shortlist(signals: Sequence[Model], queries: Queries, items: Ints | None = None) -> Shortlist:
    """Candidates are chosen before any filter, so that a filter never changes the order."""
    taste, width = queries.taste, queries.taste.width
    wanted = np.ones((len(queries), width), bool)
    unwanted = taste.where(taste.values <= 0) if queries.repeat else taste
    wanted[unwanted.rows, unwanted.columns] = False
    scores = [signal.score(queries) for signal in signals]
    total, highest = np.zeros((2, len(queries), width), np.float32)
    scales = []
    for signal, score in zip(signals, scores, strict=True):
        scales.append(np.ones(len(queries), np.float32))
        if signal.signed:
            _, best = top_k(score, wanted, min(LEADERS, width), above=0)
            leaders = (best > 0).sum(axis=1, dtype=np.float32)
            scales[-1] = leaders * reciprocal(np.nansum(best, axis=1))
            add_scaled(score, scales[-1], total, highest)
    support = total / np.float32(len(signals)) + np.float32(0.3) * highest
    if queries.repeat:  # what a user picks most often is always worth a look
        liked = taste.values > 0
        picks = queries.histories.counts[liked]
        support[taste.rows[liked], taste.columns[liked]] += 0.25 * np.log2(1 + picks)
    if items is None:
        items, _ = top_k(support, wanted, min(CANDIDATES, width), above=0)
    rows = np.arange(len(queries))[:, None]
    raw = [score[rows, items] for score in scores]
    scaled = [np.nan_to_num(each) * scale[:, None] for each, scale in zip(raw, scales, strict=True)]
    columns: list[tuple[int, Floats]] = []
    for place, signal in enumerate(signals):
        if not signal.signed:
            columns.append((place, _centred(raw[place], items)))
        elif not signal.personal:
            columns.append((place, np.log(scaled[place] + 1e-4)))
        else:
            columns += [
                (place, np.arcsinh(4 * scaled[place])),
                (place, np.arcsinh(100 * np.nan_to_num(raw[place]))),
            ]
    columns += [(HISTORY, each) for each in _of_history(signals[0].data.newest, queries, items)]
    features = np.empty((*items.shape, len(columns)), np.float32)
    for place, (_, column) in enumerate(columns):
        features[:, :, place] = column
    owners = np.array([owner for owner, _ in columns])
    return Shortlist(support, items, features, owners, np.stack(scaled, axis=2))


def _centred(scores: Floats, items: Ints) -> Floats:
    known = ~np.isnan(scores) & (items >= 0)
    counts = np.maximum(known.sum(axis=1, keepdims=True), 1)
    mean = np.where(known, scores, 0).sum(axis=1, keepdims=True) / counts
    return np.where(known, scores - mean, 0)


def _of_history(now: float, queries: Queries, items: Ints) -> list[Floats]:
    histories, likes = queries.histories, queries.histories.likes
    columns = [np.log1p(likes.lengths)[:, None]]
    age = np.zeros_like(histories.counts)
    if histories.time is not None:
        age = np.log1p(np.nan_to_num((now - histories.time) / DAY).clip(0))
    if queries.repeat:
        rows, taste = np.arange(len(queries))[:, None], histories.taste
        counts = taste.holding(histories.counts)
        picked, since, strength = (
            m.dense()[rows, items] for m in (counts, taste.holding(age), taste)
        )
        usual = counts.row_sums() / np.maximum(taste.lengths, 1)
        columns += [np.sign(picked), np.log1p(picked), since, strength, np.log1p(usual)[:, None]]
    return columns
