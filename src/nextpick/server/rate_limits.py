"""How much each browser client may ask, on all the workers of a host together.

Each limit is a leaky bucket, kept as the time at which it will be empty (GCRA). The limiters on
PyPI share that between processes through Redis or a file lock, which would cost as much as a list.
Here it is a number in shared memory, and two workers that race at worst let one request more pass.
"""

import hashlib
import ipaddress
import mmap
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

USUAL_RATE = 10  # requests a second
SLOTS = 2**18  # for each limit; clients whose numbers fall on one slot share it
BYTES_A_REQUEST = 1000  # of a body count as one request more
FREE_SECONDS, SECONDS_A_REQUEST = 0.005, 0.001  # and so does the time that a slow list takes
MOST_CHARGED = 100  # requests for one list, which may have had to build an index for everyone
LONGEST_HOLD = 5.0  # seconds


class _Limit(NamedTuple):
    place: int
    per_second: float
    burst: float


_REFUSALS = _Limit(0, per_second=50, burst=100)


class RateLimits:
    """The limits of all clients. Workers that are given the same `file` share them."""

    def __init__(self, per_second: float, file: Path | None) -> None:
        self._requests = _Limit(1, per_second, burst=30 * per_second)
        self._events = _Limit(2, per_second / 2, burst=200 * per_second)
        size = 3 * SLOTS * 8
        memory = mmap.mmap(-1, size)
        if file is not None:  # whose folder is gone if the server has ended meanwhile
            with suppress(FileNotFoundError), file.open("ab+") as opened:
                opened.truncate(size)
                memory = mmap.mmap(opened.fileno(), size)
        self._empty_at = memoryview(memory).cast("d")

    def wait_to_ask(self, client: int, body_bytes: int) -> float:
        """Count a request and return 0, or return the seconds after which it would be allowed."""
        return self._wait(self._requests, client, 1 + body_bytes / BYTES_A_REQUEST)

    def wait_to_post(self, client: int, events: int) -> float:
        """Count some events and return 0, or return the seconds after which they are allowed."""
        return self._wait(self._events, client, events)

    def overdue(self, client: int) -> float:
        """Return the seconds by which a client's slow lists have taken it over its limit."""
        return self._wait(self._requests, client, 0)

    def charge(self, client: int, seconds: float) -> None:
        """Count the time that a client's list took, if that was long."""
        if seconds > FREE_SECONDS:
            cost = min((seconds - FREE_SECONDS) / SECONDS_A_REQUEST, MOST_CHARGED)
            self._wait(self._requests, client, cost, patience=float("inf"))

    def hold(self, client: int) -> float:
        """Return the seconds to hold back an answer that no limit counts, such as a refusal.

        A client that asks again at once would otherwise keep a worker busy refusing it.
        """
        return min(self._wait(_REFUSALS, client, 1, LONGEST_HOLD), LONGEST_HOLD)

    def _wait(self, limit: _Limit, client: int, cost: float, patience: float = 0) -> float:
        """Return the seconds until `cost` fits the bucket, and add it if they are few enough."""
        if not self._requests.per_second:
            return 0
        slot, now = limit.place * SLOTS + client % SLOTS, time.monotonic()
        empty_at = max(self._empty_at[slot], now) + min(cost, limit.burst) / limit.per_second
        if (wait := round(empty_at - now - limit.burst / limit.per_second, 6)) <= patience:
            self._empty_at[slot] = empty_at
        return max(wait, 0)


@lru_cache(10_000)
def client_at(address: str, key: bytes) -> int:
    """Return the number of the client at an IP address. An IPv6 client has a whole /64."""
    with suppress(ValueError):
        parsed = ipaddress.IPv6Address(address)
        address = str(parsed.ipv4_mapped or int(parsed) >> 64)
    return client_named(f"at {address}", key)


@lru_cache(10_000)
def client_named(name: str, key: bytes) -> int:
    """Return a client's number, from which nobody without the key can tell who it is."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=4, key=key[:64]).digest())
