"""What this machine can spare. In a container that is what its control groups allow."""

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

MEMBERSHIPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")

# In version 2 and in version 1: the limit, the use, and the prefix of the totals in memory.stat.
_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]


def available_memory() -> int:
    """Return the bytes of memory that are free, within the limits of any container."""
    import psutil

    free = [psutil.virtual_memory().available]
    for group in _own_groups("memory"):
        for limit, use, total in _MEMORY_FILES:
            if allowed := _numbers(group / limit):
                words = _text(group / "memory.stat").split()
                stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
                # The kernel gives up cached files before it refuses memory.
                cached = sum(stat.get(f"{total}{age}_file", 0) for age in ("active", "inactive"))
                free.append(allowed[0] - sum(_numbers(group / use)) + cached)
    return max(0, int(min(free)))


def usable_cores() -> int:
    """Return how many cores this process may use, by its affinity and its container's quota."""
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    cores = len(usable) or os.cpu_count() or 1
    return min(cores, core_quota() or cores)


@cache
def core_quota() -> int | None:
    """Return the cores' worth of time that the container may use, rounded up; None for no limit."""
    quotas = []
    for group in _own_groups("cpu"):
        files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
        match [number for name in files for number in _numbers(group / name)]:
            case [quota, period]:
                quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def _own_groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control group and of those above it.

    A container may see its own group as the top one.
    """
    for line in _text(MEMBERSHIPS).splitlines():
        _, controllers, place = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = GROUPS / controller if controllers else GROUPS  # version 1, or version 2
            own = PurePosixPath(place[1:])
            yield from (top / each for each in (own, *own.parents))


def _numbers(file: Path) -> list[int]:
    """Return the numbers in a file, without `max` and -1, which mean that there is no limit."""
    return [int(word) for word in _text(file).split() if word.isdecimal()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""


def release_free_memory() -> None:
    """Give freed memory back to the system. Only glibc keeps it for a process that lives on."""
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
