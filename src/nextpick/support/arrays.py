"""Names for the array types that the whole package passes around, and a few small helpers."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Texts: TypeAlias = NDArray[np.object_]


def texts(values: Iterable[str]) -> Texts:
    """Return strings as a one-dimensional array of objects."""
    return np.fromiter(values, dtype=object)


def flags(values: Iterable[object]) -> Bools:
    """Return the truth of each value as an array of booleans."""
    return np.fromiter(map(bool, values), dtype=bool)


def tally(positions: Ints, size: int, weights: Array | None = None) -> Floats:
    """Return, for each of `size` positions, how often it occurs or the sum of its weights."""
    return np.bincount(positions, weights, size).astype(np.float64, copy=False)


def look_up(values: Array, positions: Ints, missing: object) -> Array:
    """Return `values[positions]`, where position -1 gives `missing`."""
    if len(values) > 4096 + 8 * positions.size:  # which are not worth copying
        return np.where(positions < 0, np.array(missing, values.dtype), values[positions])
    return np.concatenate([values, np.array([missing], values.dtype)])[positions]


def round_to_16_bits(values: Floats) -> None:
    """Round each float32 to its upper 16 bits in place, so that a model file stores only those."""
    bits = values.view(np.uint32)
    bits += np.uint32(0x8000)
    bits &= np.uint32(0xFFFF0000)


def reciprocal(values: Array) -> Floats:
    """Return 1 / values, with 0 for 0."""
    return np.divide(1, values, out=np.zeros(values.shape, np.float32), where=values != 0)


def unit_rows(matrix: Floats) -> Floats:
    """Return a dense matrix with each row scaled to length 1. A row of zeros stays so."""
    return matrix * reciprocal(np.linalg.norm(matrix, axis=1, keepdims=True))
