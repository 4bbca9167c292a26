"""Storing an array in the narrowest type that holds every one of its values exactly."""

import numpy as np

from nextpick.storage.checks import require
from nextpick.support.arrays import Array

BFLOAT16 = "bfloat16"  # the upper half of a float32, stored as a uint16
WIDE_TYPES = "int32", "int64", "float32", "float64"
NARROW_TYPES = "uint8", "int8", "uint16", "int16", "uint32", "int32", "float32"
LEAST_BYTES = 2**14  # a smaller array is not worth the search
_TRIED_FIRST = 1024  # values, which rule out most types


def narrowed(array: Array) -> tuple[Array, str | None]:
    """Return the array to store, and the type that `widened` makes of it, or None for its own."""
    if array.dtype.name in WIDE_TYPES and array.nbytes >= LEAST_BYTES:
        first = array.flat[:_TRIED_FIRST]
        for kind in map(np.dtype, NARROW_TYPES):
            if kind.itemsize < array.itemsize and _holds(kind, first) and _holds(kind, array):
                return array.astype(kind), array.dtype.name
    if array.dtype == np.float32 and array.size:
        bits = array.view(np.uint32)
        if not np.bitwise_or.reduce(bits, axis=None) & 0xFFFF:
            return (bits >> 16).astype(np.uint16), BFLOAT16
    return array, None


def widened(stored: Array, holds: str | None) -> Array:
    """Return the array that `narrowed` was given, in this machine's byte order."""
    if holds == BFLOAT16:
        return np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
    require(holds is None or holds in WIDE_TYPES, "an array has an unknown type")
    return np.ascontiguousarray(stored, holds or stored.dtype.newbyteorder("="))


def _holds(kind: np.dtype[np.generic], values: Array) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        again = values.astype(kind).astype(values.dtype)
    return np.array_equal(again, values, equal_nan=kind.kind == values.dtype.kind == "f")
