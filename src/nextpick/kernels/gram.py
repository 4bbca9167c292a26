"""Co-occurrence counts as a dense matrix, and what EASE makes of its inverse."""

import numpy as np

from nextpick.arrays import Floats
from nextpick.kernels.jit import kernel, span
from nextpick.kernels.pool import blocks_by_work, blocks_of, map_blocks, serial_blas
from nextpick.kernels.sparse import Sparse, ask_ahead, column, entries
from nextpick.progress import progress

_TILE, _PIVOT = 64, 512


def lower_gram(by_column: Sparse) -> Floats:
    """The lower triangle of X'X, for a matrix X of ones given by its columns."""
    by_row = by_column.transposed()
    work = by_column.dot(by_row.lengths) * np.linspace(0.1, 1, by_column.height)
    # Each entry learns its place in its row, which is where its part of the triangle ends.
    places = np.arange(len(by_row.columns)) - np.repeat(by_row.starts[:-1], by_row.lengths)
    by_column, by_row = by_row.holding(places).transposed(), by_row.narrowed()
    del places
    gram = np.zeros((by_column.height, by_column.height), np.float32)
    map_blocks(
        lambda block: _count(by_column, by_row, block.start, block.stop, gram), blocks_by_work(work)
    )
    return gram


def negated_inverse(matrix: Floats) -> None:
    """The lower triangle of a positive definite matrix becomes that of minus its inverse.

    Pivot blocks are swept out in turn, each by its Cholesky factor. That is as much arithmetic as
    LAPACK's inverse, all of it matrix products, and its rounding does not depend on the threads.
    """
    blocks = blocks_of(len(matrix), _PIVOT if len(matrix) > 10 * _PIVOT else _PIVOT // 2)
    with progress("Inverting the item matrix", len(blocks)) as advance, serial_blas():
        for pivot in blocks:
            _sweep(matrix, pivot, blocks)
            advance(1)


def _sweep(matrix: Floats, pivot: slice, blocks: list[slice]) -> None:
    root = np.linalg.inv(np.linalg.cholesky(matrix[pivot, pivot].astype(np.float64))).astype(
        np.float32
    )
    reduced = np.zeros((len(matrix), len(root)), np.float32)
    others = [block for block in blocks if block != pivot]

    def reduce(rows: slice) -> None:
        stored = matrix[rows, pivot] if rows.start > pivot.start else matrix[pivot, rows].T
        np.matmul(stored, root.T, out=reduced[rows])
        stored[:] = reduced[rows] @ root

    def update(rows: slice) -> None:
        for first, last in (0, min(pivot.start, rows.stop)), (pivot.stop, rows.stop):
            for start in range(first, last, 4 * _PIVOT):
                part = slice(start, min(start + 4 * _PIVOT, last))
                matrix[rows, part] -= reduced[rows] @ reduced[part].T

    map_blocks(reduce, others)
    map_blocks(update, others[::-1])  # the longest rows first
    matrix[pivot, pivot] = -(root.T @ root)


def inverse_to_weights(matrix: Floats) -> None:
    """From the lower triangle of P, or -P, to -P / diag(P) by column with a zero diagonal."""
    scale = -1 / matrix.diagonal()
    map_blocks(
        lambda block: _mirror(matrix, scale, block.start, block.stop),
        blocks_of(len(matrix), 8 * _TILE),
    )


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
        matrix[row, row] = 0
