"""Working arrays as wide as the catalogue, kept for each thread so that no query pays for them."""

import threading

import numpy as np

from nextpick.support.arrays import Floats, Ints


class _Scratch(threading.local):
    sums: Floats = np.zeros(0, np.float32)
    keys: Ints = np.zeros(0, np.int64)


_scratch = _Scratch()


def zeros(size: int) -> Floats:
    """At least this many. Whoever uses them leaves them zero."""
    if len(_scratch.sums) < size:
        _scratch.sums = np.zeros(size + size // 8, np.float32)
    return _scratch.sums


def keys(size: int) -> Ints:
    """More than this many, holding anything."""
    if len(_scratch.keys) <= size:
        _scratch.keys = np.empty(size + size // 8 + 1, np.int64)
    return _scratch.keys
