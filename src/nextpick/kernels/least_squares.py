"""A small least-squares problem for each row of a sparse matrix, by conjugate gradients.

    (diag(diagonal + ridge[row]) + sum of w * y y') x = sum of t * y

The sums run over the row's entries, and y is the vector of the entry's column. Vectors are padded
with zeros to a multiple of LANES numbers, and a kernel holds each as one value.
"""

from typing import Any, NamedTuple

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.kernels.jit import helper, kernel
from nextpick.kernels.lanes import LANES, Size, load, prefetch, size_of, store, sum_of, zeros
from nextpick.kernels.pool import blocks_by_work, map_blocks, thread_count
from nextpick.kernels.sparse import Sparse, column, entries

EXACT = 60  # steps; the tolerance ends it long before
_TOLERANCE = 1e-8  # of the squared residual, as a share of the squared solution
_ROUGH_TOLERANCE = 1e-6  # for reasons, which only name the largest shares
_AHEAD = 12  # entries, that memory is asked for before it is needed


class Problem(NamedTuple):
    vectors: Floats
    diagonal: Floats
    # Above 0, an entry's value is a taste: w = extra_confidence * |value|, and t = 1 + w if it is
    # liked. At 0 it is a rating: w = 1, and t = value - offsets[column].
    extra_confidence: float
    offsets: Floats = np.empty(0, np.float32)


def improve(solutions: Floats, rows: Sparse, problem: Problem, ridge: Floats, steps: int) -> None:
    """Take up to `steps` steps from the present solutions, in place."""
    size = size_of(solutions.shape[1])

    def work(block: slice) -> None:
        _solve(solutions[block], rows.take(block), problem, ridge[block], steps, False, size)

    if thread_count() == 1 or rows.height == 1:
        _solve(solutions, rows, problem, ridge, steps, False, size)
    else:
        map_blocks(work, blocks_by_work(work_of(rows)))


def work_of(rows: Sparse) -> Ints:
    return 10 * (rows.lengths + 10)


def divided_by_system(sides: Floats, row: Sparse, problem: Problem, ridge: Floats) -> Floats:
    """The solutions of one row's system for other right sides."""
    solutions = sides.copy()
    _solve(solutions, row, problem, ridge, EXACT, True, size_of(sides.shape[1]))
    return solutions


@kernel
def _solve(
    solutions: Floats,
    rows: Sparse,
    problem: Problem,
    ridge: Floats,
    steps: int,
    given_sides: bool,
    size: Size,
) -> None:
    diagonal = guide = zeros(size)
    for place in range(len(solutions)):
        row, x, has_side = 0 if given_sides else place, load(solutions, place, size), True
        residual = x
        if place == 0 or not given_sides:
            diagonal = load(problem.diagonal, 0, size) + ridge[row]
            pull, squares, has_side = _pull(rows, row, problem, x, size)
            guide = diagonal + squares  # the system's diagonal, as the preconditioner
            residual = x if given_sides else pull - diagonal * x
        if given_sides:
            x = zeros(size)
        elif not has_side:
            x = residual = zeros(size)
        direction = residual / guide
        error = sum_of(residual * direction)
        for _ in range(steps):
            if error <= (_ROUGH_TOLERANCE if given_sides else _TOLERANCE) * sum_of(x * x * guide):
                break
            image = diagonal * direction + _times(rows, row, problem, direction, size)
            stride = error / (sum_of(direction * image) + np.float32(1e-30))
            x += direction * stride
            residual -= image * stride
            guided = residual / guide
            before, error = error, sum_of(residual * guided)
            direction = guided + direction * (error / before)
        store(solutions, place, x)


@helper
def _pull(rows: Sparse, row: int, problem: Problem, x: Any, size: Size) -> tuple[Any, Any, bool]:
    """The sums of (t - w * y . x) * y and of w * y * y, and whether any t is other than 0."""
    pull, squares, has_side = zeros(size), zeros(size), False
    for entry in entries(rows, row):
        y, weight = _vector(rows, entry, problem, size), _weight(rows, entry, problem)
        if problem.extra_confidence > 0:
            target = (np.float32(1) + weight) * (rows.values[entry] > 0)
        else:
            target = rows.values[entry] - problem.offsets[column(rows, entry)]
        pull += y * (target - weight * sum_of(y * x))
        squares += y * y * weight
        has_side |= target != 0
    return pull, squares, has_side


@helper
def _times(rows: Sparse, row: int, problem: Problem, x: Any, size: Size) -> Any:
    """The sum of w * y * (y . x)"""
    image = zeros(size)
    for entry in entries(rows, row):
        y = _vector(rows, entry, problem, size)
        image += y * (_weight(rows, entry, problem) * sum_of(y * x))
    return image


@helper
def _weight(rows: Sparse, entry: Any, problem: Problem) -> Any:
    if problem.extra_confidence > 0:
        return np.float32(problem.extra_confidence) * abs(rows.values[entry])
    return np.float32(1)


@helper
def _vector(rows: Sparse, entry: Any, problem: Problem, size: Size) -> Any:
    soon = column(rows, min(entry + np.uint64(_AHEAD), np.uint64(len(rows.columns) - 1)))
    for line in range(len(size)):
        prefetch(problem.vectors, (soon * len(size) + line) * LANES)
    return load(problem.vectors, column(rows, entry), size)
