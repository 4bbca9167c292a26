"""What the user picks again and again, and is due to pick now.

    score(u, i) = faded picks(u, i) * repeat rate(i) ^ 0.5 * clip(since / gap(u, i), 0.05, 1) ^ due

A pick counts half after `half_life` usual gaps of the whole data. gap(u, i) is the mean of the
user's own gaps and the item's usual one. For groceries and supplies, with repeats permitted.
"""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.histories import Histories
from nextpick.data.queries import Queries
from nextpick.kernels.sparse_loops import row_maxima
from nextpick.models.needs import COLLABORATIVE
from nextpick.models.scorers import SparseScorer
from nextpick.models.sequential.buy_again import BuyAgain
from nextpick.models.settings import learned, setting
from nextpick.support.arrays import Floats, Ints, tally

SHRINK = 10  # users who behave as is usual, added to each item's
LEAST_RATE = 1e-3


class Repurchase(BuyAgain, stored_as="repurchase"):
    name = "repurchase"
    task = "repeats"
    needs = (*COLLABORATIVE, "order")

    half_life: float = setting(
        4.0, "After how many usual gaps a pick counts half.", above=0, search=(0.3, 20)
    )
    due: float = setting(
        0.1, "How much an item is held back until its usual gap has passed.", least=0, search=(0, 1)
    )

    # Both are 0 for an item that was added later, which is taken to be as is usual.
    rates: Floats = learned("items")  # the share of an item's users who picked it again
    gaps: Floats = learned("items")  # between two picks, in seconds or in positions
    usual_gap: float = learned()
    usual_rate: float = learned(default=LEAST_RATE)

    def fit(self, data: Dataset) -> None:
        gaps, size = own_gaps(data.sample.histories), len(data.items)
        self.usual_gap = usual_gap = (
            float(np.median(gaps[gaps > 0])) if gaps.max(initial=0) else 1.0
        )

        def count(part: Dataset) -> Floats:
            gaps = own_gaps(part.histories)
            items, logs = part.histories.taste.columns[gaps > 0], np.log(gaps[gaps > 0] / usual_gap)
            return np.stack([tally(items, size), tally(items, size, logs)])

        repeaters, logs = data.total(count)
        self.usual_rate = max(float(repeaters.sum() / data.seen_by.sum()), LEAST_RATE)
        rates = (repeaters + SHRINK * self.usual_rate) / (data.seen_by + SHRINK)
        self.rates = rates.astype(np.float32)
        self.gaps = (usual_gap * np.exp(logs / (repeaters + SHRINK))).astype(np.float32)

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        self.width = len(self.data.items)

    def scorer(self, queries: Queries) -> SparseScorer:
        histories, taste = queries.histories, queries.taste
        half_life, gaps = self.half_life * self.usual_gap, own_gaps(histories)
        since = np.nan_to_num(time_since(histories, self.data), nan=10 * half_life)
        # The picks are taken to lie evenly between the first and the last.
        kept, counts = 0.5 ** np.maximum(gaps / half_life, 1e-6), histories.counts
        picks = 0.5 ** np.minimum(since / half_life, 30) * (1 - kept**counts) / (1 - kept)
        usual = (gaps * (counts - 1) + _or_usual(self.gaps, taste.columns, self.usual_gap)) / counts
        due = np.clip(since / usual.clip(1e-9), 0.05, 1) ** self.due
        rates = _or_usual(self.rates, taste.columns, self.usual_rate)
        scores = taste.with_values(picks * np.sqrt(rates) * due)
        return SparseScorer(self, queries, scores.where(taste.values > 0))


def _or_usual(by_item: Floats, items: Ints, usual: float) -> Floats:
    values = by_item.take(items, mode="clip")
    return np.where((items < len(by_item)) & (values > 0), values, np.float32(usual))


def own_gaps(histories: Histories) -> Floats:
    """Return each entry's mean gap between its picks, or 0. A refund or a dislike is no pick."""
    if histories.first is None or histories.moment is None:
        return np.zeros(len(histories.counts))
    gaps = (histories.moment - histories.first) / (histories.counts - 1).clip(1)
    return np.nan_to_num(gaps) * ((histories.counts > 1) & (histories.taste.values > 0))


def time_since(histories: Histories, data: Dataset) -> Floats:
    """Return the time since each entry's last pick, or NaN if it is unknown.

    It is in seconds until the data's or the history's newest event or, without times, in positions
    until the history's next one.
    """
    taste, moments = histories.taste, histories.moment
    if moments is None:
        return np.full(len(taste.columns), np.nan)
    last = row_maxima(taste.starts, moments)
    now = last + 1 if histories.time is None else np.fmax(last, data.newest)
    return np.repeat(now, taste.lengths) - moments
