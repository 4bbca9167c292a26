"""Signs that an export is too small, too large or too old, beside the last accepted ones."""

from collections.abc import Iterator
from statistics import median_high, median_low
from typing import Any

import numpy as np

from nextpick.reading.origin import SINGLES
from nextpick.values.dates import DAY, format_day

Export = dict[str, Any]  # its sizes and times, as `origin_of` gives them

LEAST = {"events": 0.85, "likes": 0.85, "items": 0.75, "users": 0.75}
MOST = 3
FEW_SINGLES, FEW_SINGLES_SHARE = 100, 0.2  # of the users; fewer may multiply without harm
LEAST_OVERLAP = 0.25  # of an earlier export's events, for the two to be compared by their times
SEASON = 2  # by which the sizes may differ besides, where no export has that overlap
ROUNDING = 0.005  # of a share that is read off percentiles


def signs_of_another_size(record: list[Export], now: Export) -> Iterator[str]:
    """Yield each way in which an export is far from most of the record, whose newest is last."""
    last = record[-1]
    compared = [(each, *growth) for each in record if (growth := _growth(each, now))]
    compared = compared or [(each, 1 / SEASON, SEASON) for each in record]
    for what in last["sizes"]:
        sizes, least, most = [], [], []
        for each, low, high in (one for one in compared if what in one[0]["sizes"]):
            sizes.append(size := each["sizes"][what])
            # Growth raises the demand no further than last time's size, as rows may get new times.
            least.append(min(size * low, max(size, last["sizes"][what])))
            few = max(FEW_SINGLES, FEW_SINGLES_SHARE * each["sizes"]["users"])
            most.append(max(size, few if what == SINGLES else 1) * max(high, 1))
        size, had, due = now["sizes"][what], median_low(sizes), median_low(least)
        sign = f"the data has {size:,} {what}, where it had {had:,}"
        if size < LEAST.get(what, 0) * due:
            yield sign + (f" and should have grown to about {due:,.0f}" if due > had else "")
        elif size > MOST * median_high(most):
            yield sign
    if last["newest"] and now["newest"] and now["times"][-1] < last["newest"] - DAY:
        ends = format_day(now["times"][-1]), format_day(last["newest"])
        yield f"the events end on {ends[0]}, where they went up to {ends[1]}"


def _growth(old: Export, now: Export) -> tuple[float, float] | None:
    """The least and the most factor of size that the window's moving or growing explains.

    It is None where the window has moved too far to tell.
    """
    if "times" not in old or "times" not in now or old["times"][1] >= old["newest"]:
        return 1, 1
    # The start may move as far as the end or the clock has. Any more of it is a loss.
    moved = max(now["times"][-1] - old["newest"], now["read_at"] - old["read_at"], 0)
    start = np.clip(now["times"][1], old["times"][1], old["times"][1] + moved)
    before, after = (
        float(np.diff(np.interp([start, old["newest"]], each["times"], np.linspace(0, 1, 101)))[0])
        for each in (old, now)
    )
    if before < LEAST_OVERLAP:
        return None
    return before / (after + ROUNDING), before / max(after - ROUNDING, 1e-6)
