"""The site's clock, on which a silence lasts a day at most.

Counts age by it. So an old export and today's events lie a day apart, and a closed week does not
wipe out what was popular before it.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba.extending import overload

from nextpick.kernels.jit import helper_or_python
from nextpick.support.arrays import Floats

LONGEST_SILENCE = 86_400.0
_LONG_AGO = -1e18


class Clock(NamedTuple):
    """The spans in which the clock stands. The last one starts a day after the newest event."""

    starts: Floats
    ends: Floats
    skipped: Floats  # before each

    def with_newest(self, times: Floats, are_all: bool) -> Self:
        """Return the clock of a site whose newest events are at these times, in order.

        Unless they `are_all`, the earlier ones are as this clock knows them.
        """
        kept = 1 if are_all else int(self.starts.searchsorted(times[0], "right"))
        nexts = np.append(times[1:], np.inf)[: len(times)]
        is_silent = nexts - times > LONGEST_SILENCE
        starts = np.append(self.starts[:kept], times[is_silent] + LONGEST_SILENCE)
        ends = np.append(self.ends[:kept], nexts[is_silent])
        return type(self)(starts, ends, np.append(0.0, (ends - starts)[:-1].cumsum()))


RUNNING = Clock(np.array([_LONG_AGO]), np.array([_LONG_AGO]), np.zeros(1))  # which never stands


def last_pause(clock: Clock, times: Any) -> Any:
    """Return the last span that starts before each time or, in a kernel, before one time."""
    return np.searchsorted(clock.starts, times) - 1


@overload(last_pause)
def _last_pause(clock, times):  # type: ignore[no-untyped-def]  # Numba wants two equal signatures
    def bisect(clock, times):  # type: ignore[no-untyped-def]
        low, high = 0, len(clock.starts)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if clock.starts[middle] >= times else (middle, high)
        return low

    return bisect


@helper_or_python
def on_clock(clock: Clock, times: Any) -> Any:
    """Return what the clock shows at some times. It depends on no later event."""
    span = last_pause(clock, times)
    stood = np.minimum(times, clock.ends[span]) - clock.starts[span]
    return times - clock.skipped[span] - stood
