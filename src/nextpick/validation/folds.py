"""Several splits of the same events, so that no single cut decides."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.support.arrays import Bools
from nextpick.validation.lots import Lots
from nextpick.validation.splits import Split, from_time
from nextpick.values.dates import format_day

TESTED_SHARE = 0.5  # of the events, the latest, by all rolling folds together


def rolling_folds(data: Dataset, count: int, repeat: bool) -> Iterator[Split]:
    """Yield `count` splits, each tested on a stretch of time and trained on all before it."""
    times = data.events.filled("time")
    shares = 1 - TESTED_SHARE * np.arange(count, 0, -1) / count
    cuts = np.nanquantile(times[data.by_customers(data.events)], shares, method="higher")
    for fold, (start, end) in enumerate(zip(cuts, [*cuts[1:], np.inf], strict=True), 1):
        when = f"from {format_day(start)}" if data.interpretation.dated else f"number {fold}"
        yield Split.cut(data, from_time(start), f"the time {when}", repeat, "time", until=end)


def random_folds(data: Dataset, count: int, repeat: bool, seed: int) -> Iterator[Split]:
    """Deal each user's items out to `count` folds, and yield a split that tests on each fold."""
    lots = Lots(data, seed)

    def in_fold(fold: int, part: Dataset) -> Bools:
        drawn, tested = lots.of(part), np.zeros(len(part.events), bool)
        turns = np.empty(len(drawn.lots), int)
        turns[np.lexsort((drawn.lots, drawn.users))] = drawn.earlier + np.arange(len(turns))
        tested[drawn.rows] = turns[drawn.pair] % count == fold
        return tested

    for fold in range(count):
        what = f"random fold {fold + 1} of {count}"
        yield Split.cut(data, partial(in_fold, fold), what, repeat, "random")
