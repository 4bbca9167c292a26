"""How fast the data moves: how long "now" lasts, and whether its items soon go stale."""

import numpy as np

from nextpick.data.counters import counters_of, first_likes, sampled_like_times
from nextpick.data.dataset import Dataset
from nextpick.kernels import scratch
from nextpick.kernels.clock import on_clock
from nextpick.kernels.counters import HALF_LIVES, MARKS, popular_at, read_counters
from nextpick.kernels.masks import all_but
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Floats, tally
from nextpick.values.dates import DAY

RECENT_SHARE, RECENT_LEAST = 0.05, 2000  # of the likes, that "now" should hold
NEWEST_SHARE = 0.2  # of the likes, which tell whether items turn over
FEW_LIKES, FEWEST_IN_ALL = 3, 100  # fewer of an item's may all be among those by chance
TRIED_LIKES, CANDIDATES = 3000, 32
JUST_BEFORE = 1e-4  # seconds


def recent_span(data: Dataset) -> float:
    """Return how many days the newest likes took on the site's clock, or 0 without times."""
    times, step = sampled_like_times(data) if data.has_times else (np.empty(0), 1)
    if not len(times):
        return 0.0
    share = min(1, max(RECENT_SHARE, RECENT_LEAST / step / len(times)))
    start, end = on_clock(
        counters_of(data).clock, np.array([np.quantile(times, 1 - share), data.newest])
    )
    return float(end - start) / DAY


def turns_over(data: Dataset) -> bool:
    """Tell whether most of the newest likes go to items that had none before, as with news."""
    if "_turns_over" not in vars(data):
        vars(data)["_turns_over"] = data.interpretation.dated and data.has_times and _are_new(data)
    return bool(vars(data)["_turns_over"])


def best_half_life(data: Dataset) -> float:
    """Return the days of the half-life at which a plain counter best foresees the newest likes."""
    counters = counters_of(data)
    likes, size = counters.of_site.row(0), len(data.items)
    likes = likes[len(likes) // 2 :: len(likes) // 2 // TRIED_LIKES + 1]
    moments, nobody = likes["time"] - JUST_BEFORE, Sparse.empty(len(likes), size)
    zeros, everything = (
        scratch.zeros(max(size, MARKS * counters.users)),
        all_but(nobody.take(slice(0, 1))),
    )
    rivals = [
        popular_at(counters.of_site, each[None], everything, CANDIDATES, zeros)[0][0]
        for each in moments
    ]
    items = np.column_stack([likes["item"], np.reshape(rivals, (-1, CANDIDATES))]).astype(np.int32)
    nothing = np.empty(0)
    counts = read_counters(counters.counts, nothing, nobody, nothing, moments, items, zeros)
    ranks = (counts[: len(HALF_LIVES), :, 1:] >= counts[: len(HALF_LIVES), :, :1]).sum(axis=2)
    gains = (
        (ranks <= 10) / np.log2(1 + ranks.clip(1)) * (counts[: len(HALF_LIVES), :, 0] > 0)
    ).sum(axis=1)
    return float(HALF_LIVES[::-1][gains[::-1].argmax()]) / DAY


def _are_new(data: Dataset) -> bool:
    if not len(times := sampled_like_times(data)[0]):
        return False
    cut = np.quantile(times, 1 - NEWEST_SHARE, method="higher")

    def before_and_after(part: Dataset) -> Floats:
        times, _, items = first_likes(part)
        return np.stack(
            [tally(items[each], len(part.items)) for each in (~(times >= cut), times >= cut)]
        )

    before, after = data.total(before_and_after)
    after *= after >= FEW_LIKES
    return bool(before.any() and after[before == 0].sum() > max(after.sum() / 2, FEWEST_IN_ALL))
