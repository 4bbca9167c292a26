"""What the data is for, judged by its shape."""

from typing import Literal

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.kernels.sparse_loops import row_maxima
from nextpick.values.dates import DAY

Purpose = Literal["tastes", "next item", "sessions", "next basket"]

BASKET_SIZE = 2  # items at one moment on average, from which events come in baskets
SHORT_HISTORY = 20  # items of the median user; of longer histories, the last item says little
REPEATED_SHARE = 0.05  # of the pairs, for repeats to be a part of how the items are used
RETURNING_SHARE = 0.01  # of the users, for there to be next baskets to learn from
ONE_VISIT_SHARE = 0.8  # of the users with several items, for all of them to be mere visitors


def purpose_of(data: Dataset) -> Purpose:
    """Return what the data is for, judged by its order, its baskets and its histories' lengths."""
    histories = data.sample.histories
    if histories.moment is None:
        return "tastes"
    if has_baskets(data):
        return "next basket" if _come_back(data) else "sessions"
    lengths = histories.taste.lengths
    if np.median(lengths[lengths > 0]) > SHORT_HISTORY:
        return "tastes"
    return "sessions" if _are_visitors(data) else "next item"


def has_baskets(data: Dataset) -> bool:
    """Return whether a user's items tend to come several at one moment. Ratings never count."""
    histories = data.sample.histories
    if histories.moment is None or histories.rating is not None:
        return False
    some = histories.take(np.arange(0, len(histories), len(histories.moment) // 500_000 + 1))
    assert some.moment is not None
    # A complex number holds the pair of a user and a moment.
    baskets = np.unique(some.taste.rows + 1j * some.moment, equal_nan=False)
    return len(some.moment) >= BASKET_SIZE * len(baskets)


def has_repeats(data: Dataset) -> bool:
    """Return whether more than `REPEATED_SHARE` of the histories' entries have several events."""
    counts = data.sample.histories.counts
    return data.has_histories and bool(np.mean(counts > 1) > REPEATED_SHARE)


def _come_back(data: Dataset) -> bool:
    """Return whether users have a next basket. At a till, each order is a visitor of its own."""
    starts, moments = data.sample.histories.taste.starts, data.sample.histories.moment
    assert moments is not None
    spans = row_maxima(starts, moments) + row_maxima(starts, -moments)
    return bool(np.mean(spans > 0) > RETURNING_SHARE * data.sample_share)


def _are_visitors(data: Dataset) -> bool:
    """Return whether the histories are single visits: most of them span less than a day.

    Without a calendar, going back to an item shows a visit.
    """
    histories = data.sample.histories
    if histories.rating is not None:
        return False
    if histories.time is None or not data.interpretation.dated:
        return has_repeats(data)
    starts, times = histories.taste.starts, histories.time
    spans = (row_maxima(starts, times) + row_maxima(starts, -times))[histories.taste.lengths > 1]
    return bool(len(spans) and np.mean(spans < DAY) >= ONE_VISIT_SHARE)
