"""A small least-squares problem for each row of a sparse matrix, by conjugate gradients.

    (diag(diagonal + ridge[row]) + sum of w * y y') x = sum of t * y

The sums run over the row's entries, and y is the vector of the entry's column. Vectors are padded
with zeros to a multiple of LANES numbers.
"""

from typing import Any, NamedTuple

import numpy as np

from nextpick.arrays import Floats
from nextpick.kernels.jit import helper, kernel
from nextpick.kernels.lanes import LANES, add_product, load, prefetch, spread, store, sum_of
from nextpick.kernels.pool import blocks_by_work, map_blocks
from nextpick.kernels.sparse import Sparse, column, entries

EXACT = 60  # steps; the tolerance ends it long before
_TOLERANCE = 1e-8  # of the squared residual, as a share of the squared right side
_ROUGH_TOLERANCE = 1e-6  # for reasons, which only name the largest shares
_GROUP = 4  # vectors worked on at a time
_AHEAD = 12  # entries, that memory is asked for before it is needed


class Problem(NamedTuple):
    vectors: Floats
    diagonal: Floats
    # Above 0, an entry's value is a taste: w = extra_confidence * |value|, and t = 1 + w if it is
    # liked. At 0 it is a rating: w = 1, and t = value - offsets[column].
    extra_confidence: float
    offsets: Floats = np.empty(0, np.float32)


def padded(height: int, width: int) -> Floats:
    """Zeros with room for `width` numbers a row, each of which starts on a cache line."""
    width = -(-width // LANES) * LANES
    room = np.zeros(height * width + LANES, np.float32)
    skip = -room.ctypes.data // room.itemsize % LANES
    return room[skip : skip + height * width].reshape(height, width)


def improve(solutions: Floats, rows: Sparse, problem: Problem, ridge: Floats, steps: int) -> None:
    """Take up to `steps` steps from the present solutions, in place."""

    def work(block: slice) -> None:
        part = rows.take(block)
        scratch = padded(int(part.lengths.max(initial=0)) + _GROUP, solutions.shape[1])
        _solve_rows(solutions[block], part, problem, ridge[block], steps, scratch, False)

    map_blocks(work, blocks_by_work(20 * (rows.lengths + 10)))


def divided_by_system(sides: Floats, row: Sparse, problem: Problem, ridge: Floats) -> Floats:
    """The solutions of one row's system for other right sides."""
    solutions, scratch = sides.copy(), padded(len(row.columns) + _GROUP, sides.shape[1])
    _solve_rows(solutions, row, problem, ridge, EXACT, scratch, True)
    return solutions


@kernel
def _solve_rows(
    solutions: Floats,
    rows: Sparse,
    problem: Problem,
    ridge: Floats,
    steps: int,
    near: Floats,
    given_sides: bool,
) -> None:
    width = solutions.shape[1]
    weights, work = np.empty(len(near), np.float32), np.empty((6, width), np.float32)
    side, diagonal, guide, residual, direction, image = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
    )
    count = 0
    for row in range(len(solutions)):
        x = solutions[row]
        if row == 0 or not given_sides:
            count = _gather(rows, row, problem, near, weights, side, guide)
            for at in range(width):
                diagonal[at] = problem.diagonal[at] + ridge[row]
                guide[at] = 1 / (guide[at] + diagonal[at])  # the preconditioner
        if given_sides:
            for at in range(width):
                side[at], x[at] = x[at], 0
            image[:] = 0
        else:
            _multiply(near, weights, count, diagonal, x, image)
        size, goal = np.float32(0), np.float32(0)
        for at in range(width):
            residual[at] = side[at] - image[at]
            direction[at] = guide[at] * residual[at]
            size += residual[at] * direction[at]
            goal += side[at] * side[at] * guide[at]
        if goal == 0:
            x[:] = 0
            continue
        for _ in range(steps):
            if size <= (_ROUGH_TOLERANCE if given_sides else _TOLERANCE) * goal:
                break
            _multiply(near, weights, count, diagonal, direction, image)
            curvature = np.float32(1e-30)
            for at in range(width):
                curvature += direction[at] * image[at]
            stride, before, size = size / curvature, size, np.float32(0)
            for at in range(width):
                x[at] += stride * direction[at]
                residual[at] -= stride * image[at]
                size += residual[at] * residual[at] * guide[at]
            for at in range(width):
                direction[at] = guide[at] * residual[at] + size / before * direction[at]


@helper
def _gather(
    rows: Sparse,
    row: int,
    problem: Problem,
    near: Floats,
    weights: Floats,
    side: Floats,
    squares: Floats,
) -> int:
    """Copy a row's vectors side by side, and add up its right side and its system's diagonal."""
    vectors, width, count = problem.vectors, len(side), 0
    last = np.uint64(len(rows.columns) - 1)
    side[:], squares[:] = 0, 0
    for entry in entries(rows, row):
        value: Any = rows.values[entry]
        if problem.extra_confidence > 0:
            weight = np.float32(problem.extra_confidence) * abs(value)
            target = (1 + weight) * (value > 0)
        else:
            weight, target = np.float32(1), value - problem.offsets[column(rows, entry)]
        soon = column(rows, min(entry + np.uint64(_AHEAD), last)) * width
        for at in range(0, width, LANES):
            prefetch(vectors, soon + at)
            y = load(vectors, column(rows, entry) * width + at)
            store(near, count * width + at, y)
            store(side, at, add_product(load(side, at), spread(target), y))
            store(
                squares,
                at,
                add_product(load(squares, at), add_product(spread(0), spread(weight), y), y),
            )
        weights[count] = weight
        count += weight > 0
    weights[count : count + _GROUP] = 0
    return count


@helper
def _multiply(
    near: Floats, weights: Floats, count: int, diagonal: Floats, x: Floats, image: Floats
) -> None:
    """image = diagonal * x + sum of w * y * (y . x)"""
    width = len(x)
    for at in range(0, width, LANES):
        store(image, at, add_product(spread(0), load(diagonal, at), load(x, at)))
    for first in range(0, count, _GROUP):
        a, b, c, d = first * width, (first + 1) * width, (first + 2) * width, (first + 3) * width
        dot_a = dot_b = dot_c = dot_d = spread(0)
        for at in range(0, width, LANES):
            lanes = load(x, at)
            dot_a = add_product(dot_a, load(near, a + at), lanes)
            dot_b = add_product(dot_b, load(near, b + at), lanes)
            dot_c = add_product(dot_c, load(near, c + at), lanes)
            dot_d = add_product(dot_d, load(near, d + at), lanes)
        by_a, by_b = (
            spread(weights[first] * sum_of(dot_a)),
            spread(weights[first + 1] * sum_of(dot_b)),
        )
        by_c, by_d = (
            spread(weights[first + 2] * sum_of(dot_c)),
            spread(weights[first + 3] * sum_of(dot_d)),
        )
        for at in range(0, width, LANES):
            lanes = add_product(load(image, at), load(near, a + at), by_a)
            lanes = add_product(lanes, load(near, b + at), by_b)
            lanes = add_product(lanes, load(near, c + at), by_c)
            store(image, at, add_product(lanes, load(near, d + at), by_d))
