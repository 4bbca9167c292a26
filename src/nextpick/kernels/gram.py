"""Co-occurrence counts as a dense matrix, and its inverse."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.extending import get_cython_function_address

from nextpick.kernels.jit import kernel, span
from nextpick.kernels.pool import blocks_by_work, blocks_of, map_blocks, shared_blas
from nextpick.kernels.rows import ask_ahead, column, entries
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Floats
from nextpick.support.progress import progress

_TILE = 64


def lower_gram(by_column: Sparse) -> Floats:
    """Return the lower triangle of X'X, dense, for a matrix X of ones given by its columns."""
    by_row = by_column.transposed()
    work = by_column.dot(by_row.lengths) * np.linspace(0.1, 1, by_column.height)
    # Each entry learns its place in its row, which is where its part of the triangle ends.
    _number_entries(by_row)
    by_column, by_row = by_row.transposed(), by_row.narrowed()
    gram = np.zeros((by_column.height, by_column.height), np.float32)
    blocks = blocks_by_work(work)
    map_blocks(lambda block: _count(by_column, by_row, block.start, block.stop, gram), blocks)
    return gram


def invert(matrix: Floats) -> None:
    """Replace the lower triangle of a positive definite matrix with that of its inverse.

    It uses a Cholesky factorisation, and raises LinAlgError if that fails.
    """
    factorise, inverse = _lapack("spotrf"), _lapack("spotri")
    with progress("Inverting the item matrix"), shared_blas():
        if factorise(matrix) or inverse(matrix):
            raise np.linalg.LinAlgError


def load_lapack() -> None:
    """Load LAPACK now. Call it before limiting BLAS, if other threads are going to `invert`.

    Those threads cannot limit a library that they load themselves.
    """
    _lapack("spotrf")


@cache
def _lapack(name: str) -> Callable[[Floats], bool]:
    """Return a call of this LAPACK routine, which works in place and tells whether it failed.

    It goes through ctypes, since SciPy's own wrappers hold the GIL.
    """
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)

    def call(matrix: Floats) -> bool:
        assert matrix.dtype == np.float32
        assert matrix.flags.c_contiguous  # LAPACK sees the transpose, and so an upper triangle
        size, failed = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
        routine(b"U", size, matrix.ctypes.data, size, ctypes.byref(failed))
        return bool(failed.value)

    return call


def mirror(matrix: Floats, scale: Floats) -> None:
    """Complete a symmetric matrix from its lower triangle, and scale each column, in place."""
    longest_first = blocks_of(len(matrix), 2 * _TILE)[::-1]
    map_blocks(lambda block: _mirror(matrix, scale, block.start, block.stop), longest_first)


@kernel
def _number_entries(matrix: Sparse) -> None:
    for row in range(len(matrix.starts) - 1):
        for place, entry in enumerate(entries(matrix, row)):
            matrix.values[entry] = place


@kernel
def _count(by_column: Sparse, by_row: Sparse, start: int, stop: int, gram: Floats) -> None:
    counts = np.zeros(stop, np.int32)
    for own in range(start, stop):
        for outer in entries(by_column, own):
            ask_ahead(by_column, outer, by_row)
            first = by_row.starts[column(by_column, outer)]
            for inner in span(first, first + int(by_column.values[outer]) + 1):
                counts[column(by_row, inner)] += 1
        for other in range(own + 1):
            gram[own, other], counts[other] = counts[other], 0


@kernel
def _mirror(matrix: Floats, scale: Floats, start: int, stop: int) -> None:
    for left in range(0, stop, _TILE):
        for row in range(max(start, left), stop):
            for other in range(left, min(left + _TILE, row)):
                value = matrix[row, other]
                matrix[row, other], matrix[other, row] = value * scale[other], value * scale[row]
    for row in range(start, stop):
        matrix[row, row] *= scale[row]
