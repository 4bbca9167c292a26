"""Where a Dataset came from and how large it was, for retraining. No password is among it."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.request import as_list
from nextpick.support.arrays import Floats
from nextpick.support.database_urls import is_url, recordable
from nextpick.values.dates import DAY

SINGLES = "users with a single item"
SAMPLED_TIMES = 200_000
STRAY_SHARE, STRAY_GAP = 0.05, 7 * DAY  # of the newest times, those after such a gap may be strays

_TABLES = "events", "items", "users"


def origin_of(data: Dataset, options: dict[str, Any]) -> dict[str, Any] | None:
    """Return the tables' addresses, options and sizes, or None if a table was in memory."""
    given = {name: options[name] for name in _TABLES if options[name] is not None}
    if not all(isinstance(each, str | os.PathLike) for each in given.values()):
        return None
    offers = data.items.offers
    sizes = {
        "events": len(data.events),
        "items": len(offers) if offers.listed is None else int(offers.listed.sum()),
        "users": len(data.users),
        "likes": int(data.fans.sum()),
        SINGLES: int(np.count_nonzero(data.histories.taste.lengths == 1)),
    }
    return {
        "tables": {name: lasting_address(each) for name, each in given.items()},
        "options": {name: _plain(each) for name, each in options.items() if name not in _TABLES},
        "sizes": sizes,
        **span_of(data.events.time if data.interpretation.dated else None, time.time()),
    }


def span_of(times: Floats | None, now: float) -> dict[str, Any]:
    """Return the times' percentiles, the newest that is no stray or in the future, and `now`."""
    some = np.empty(0) if times is None else times[:: len(times) // SAMPLED_TIMES + 1]
    if times is None or not len(some := np.sort(some[np.isfinite(some)])):
        return {"newest": None}
    last = some[int((1 - STRAY_SHARE) * (len(some) - 1)) :]
    newest = last[np.argmax(np.diff(last, append=np.inf) > STRAY_GAP)]
    percentiles = [*np.percentile(some, range(100)).tolist(), float(np.nanmax(times))]
    return {"newest": min(float(newest), now), "times": percentiles, "read_at": now}


def lasting_address(source: str | os.PathLike[str]) -> str:
    """Return an address that holds from any folder.

    A link stays one, since it may lead to each day's export.
    """
    if is_url(address := os.fspath(source)):
        return recordable(address)
    return str(Path(address).expanduser().absolute())


def _plain(option: Any) -> Any:
    if option is None or isinstance(option, str | int | float | np.generic):
        return option
    if hasattr(option, "items"):
        return {str(name): _plain(each) for name, each in option.items()}
    return list(map(_plain, as_list(option)))
