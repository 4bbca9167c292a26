"""Several splits of the same events, so that no single cut decides."""

from collections.abc import Iterator

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.validation.splits import Split
from nextpick.values.dates import format_day

TESTED_SHARE = 0.5  # of the events, the latest, by all rolling folds together


def rolling_folds(data: Dataset, count: int, repeat: bool) -> Iterator[Split]:
    """Yield `count` splits, each tested on a stretch of time and trained on all before it."""
    times = data.events.filled("time")
    shares = 1 - TESTED_SHARE * np.arange(count, 0, -1) / count
    cuts = np.nanquantile(times[data.by_customers(data.events)], shares, method="higher")
    for fold, (start, end) in enumerate(zip(cuts, [*cuts[1:], np.inf], strict=True), 1):
        when = f"from {format_day(start)}" if data.interpretation.dated else f"number {fold}"
        tested = (times >= start) & (times < end)
        yield Split.cut(data, ~(times >= start), tested, f"the time {when}", repeat, "time")


def random_folds(data: Dataset, count: int, repeat: bool, seed: int) -> Iterator[Split]:
    """Deal each user's items out to `count` folds, and yield a split that tests on each fold."""
    log, rng = data.events, np.random.default_rng(seed)
    is_own = data.by_customers(log)
    pairs = log.user[is_own] * np.int64(len(data.items)) + log.item[is_own]
    distinct, pair = np.unique(pairs, return_inverse=True)
    dealt, folds = np.empty(len(distinct), int), np.full(len(log), -1)
    shuffled = np.lexsort((rng.random(len(distinct)), distinct // len(data.items)))
    dealt[shuffled] = np.arange(len(distinct)) % count
    folds[is_own] = dealt[pair]
    for fold in range(count):
        what = f"random fold {fold + 1} of {count}"
        yield Split.cut(data, folds != fold, folds == fold, what, repeat, "random")
