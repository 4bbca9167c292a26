"""Co-occurrence counts as a dense matrix, and what EASE makes of its inverse."""

import numpy as np

from nextpick.arrays import Floats
from nextpick.kernels.jit import kernel
from nextpick.kernels.pool import blocks_by_work, blocks_of, map_blocks
from nextpick.kernels.sparse import Sparse, column, entries

_TILE = 64


def lower_gram(by_column: Sparse) -> Floats:
    """The lower triangle of X'X, for a matrix X of ones given by its columns."""
    by_row = by_column.transposed()
    gram = np.zeros((by_column.height, by_column.height), np.float32)
    work = by_column.dot(by_row.lengths) * np.linspace(0.1, 1, by_column.height)
    map_blocks(
        lambda block: _count(by_column, by_row, block.start, block.stop, gram), blocks_by_work(work)
    )
    return gram


def inverse_to_weights(matrix: Floats) -> None:
    """From the lower triangle of P to -P / diag(P) by column, with a zero diagonal, in place."""
    scale = -1 / matrix.diagonal()
    map_blocks(
        lambda block: _mirror(matrix, scale, block.start, block.stop),
        blocks_of(len(matrix), 8 * _TILE),
    )


@kernel
def _count(by_column: Sparse, by_row: Sparse, start: int, stop: int, gram: Floats) -> None:
    for own in range(start, stop):
        counts = gram[own]
        for outer in entries(by_column, own):
            for inner in entries(by_row, column(by_column, outer)):
                if column(by_row, inner) > own:
                    break
                counts[column(by_row, inner)] += np.float32(1)


@kernel
def _mirror(matrix: Floats, scale: Floats, start: int, stop: int) -> None:
    for left in range(0, stop, _TILE):
        for row in range(max(start, left), stop):
            for other in range(left, min(left + _TILE, row)):
                value = matrix[row, other]
                matrix[row, other], matrix[other, row] = value * scale[other], value * scale[row]
    for row in range(start, stop):
        matrix[row, row] = 0
