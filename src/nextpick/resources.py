"""What this machine can spare."""

from pathlib import Path


def available_memory() -> int:
    """Bytes. In a container that is what its limit leaves, which psutil does not see."""
    import psutil

    free = psutil.virtual_memory().available
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (allowed := limit.read_text().strip()).isdecimal():
        free = min(free, int(allowed) - psutil.Process().memory_info().rss)
    return int(free)
