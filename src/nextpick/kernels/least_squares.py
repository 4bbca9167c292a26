"""A small least-squares problem for each row of a sparse matrix, by conjugate gradients.

    (diag(diagonal + ridge[row]) + sum of w * y y') x = sum of t * y

The sums run over the row's entries, and y is the vector of the entry's column. Vectors are padded
with zeros to a multiple of LANES numbers, and a kernel holds each as one value.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nextpick.kernels.descent import advance, begin, finish
from nextpick.kernels.jit import helper, kernel, span
from nextpick.kernels.pool import blocks_by_work, map_blocks, thread_count
from nextpick.kernels.rows import column, entries
from nextpick.kernels.simd import (
    LANES,
    Size,
    four_sizes,
    four_sums,
    lane,
    load,
    prefetch,
    size_of,
    store,
    sum_of,
    zeros,
)
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Floats, Ints

EXACT = 60  # steps; the tolerance ends it long before
_TOLERANCE = 1e-8  # of the squared residual, as a share of the squared solution
_ROUGH_TOLERANCE = 1e-6  # for reasons, which only name the largest shares
_AHEAD = 12  # entries, that memory is asked for before it is needed


class Problem(NamedTuple):
    """What the systems of all rows share: the vectors y, the diagonal, and how w and t are read."""

    vectors: Floats
    diagonal: Floats
    # Above 0, an entry's value is a taste: w = extra_confidence * |value|, and t = 1 + w if it is
    # liked. At 0 it is a rating: w = 1, and t = value - offsets[column].
    extra_confidence: float
    offsets: Floats = np.empty(0, np.float32)


def improve(solutions: Floats, rows: Sparse, problem: Problem, ridge: Floats, steps: int) -> None:
    """Improve `solutions`, (rows, width), in place by up to `steps` steps."""
    size = size_of(solutions.shape[1])

    def work(block: slice) -> None:
        _solve(solutions[block], rows.take(block), problem, ridge[block], steps, False, size)

    if thread_count() == 1 or rows.height == 1:
        _solve(solutions, rows, problem, ridge, steps, False, size)
    else:
        map_blocks(work, blocks_by_work(work_of(rows.lengths)))


def work_of(lengths: Ints) -> Ints:
    """Return the estimated work of solving rows of these lengths, for `blocks_by_work`."""
    return 10 * (lengths + 10)


def improve_by_tiles(
    solutions: Floats, tiles: Sequence[Sparse], problem: Problem, ridge: Floats, steps: int
) -> None:
    """Do as `improve` does on the sum of the tiles, reading one tile's vectors at a time.

    It always takes all the steps.
    """
    now = begin(solutions, problem.diagonal + ridge[:, None], *pulls(tiles, problem, solutions))
    for _ in range(steps - 1):
        now = advance(now, products(tiles, problem, now.direction))
    curvatures = np.zeros((len(solutions), 1), np.float32)
    for tile in tiles:
        _add_curvatures(tile, problem, now.direction, curvatures, size_of(solutions.shape[1]))
    solutions[:] = finish(now, curvatures)


def pulls(tiles: Sequence[Sparse], problem: Problem, x: Floats) -> Floats:
    """Return the `pull` and the `squares` that `begin` takes at x, (2, rows, width)."""
    sums = np.zeros((2, *x.shape), np.float32)
    for tile in tiles:
        _add_pulls(tile, problem, x, sums[0], sums[1], size_of(x.shape[1]))
    return sums


def products(tiles: Sequence[Sparse], problem: Problem, x: Floats) -> Floats:
    """Return each row's sum of w * y * (y . x), (rows, width), which `advance` takes."""
    sums = np.zeros_like(x)
    for tile in tiles:
        _add_products(tile, problem, x, sums, size_of(x.shape[1]))
    return sums


def divided_by_system(sides: Floats, row: Sparse, problem: Problem, ridge: Floats) -> Floats:
    """Solve one row's system for each row of `sides`, and return the solutions in that shape."""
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
    tolerance, squares = _ROUGH_TOLERANCE if given_sides else _TOLERANCE, zeros(size)
    for place in range(len(solutions)):
        row, x = 0 if given_sides else place, load(solutions, place, size)
        pull, has_side = x, True
        if place == 0 or not given_sides:
            pull, squares, has_side = _pull(rows, row, problem, x, size)
        if given_sides:
            pull, x = x, zeros(size)
        elif not has_side:
            pull = x = zeros(size)
        now = begin(x, load(problem.diagonal, 0, size) + ridge[row], pull, squares)
        for left in range(steps, 0, -1):
            if now.error <= tolerance * sum_of(x * x * now.guide):
                break
            if left == 1:
                x = finish(now, _curvature(rows, row, problem, now.direction, size))
            else:
                now = advance(now, _product(rows, row, problem, now.direction, size))
                x = now.x
        store(solutions, place, x)


@kernel
def _add_pulls(
    rows: Sparse, problem: Problem, x: Floats, pulls: Floats, squares: Floats, size: Size
) -> None:
    for row in range(len(x)):
        pull, square, _ = _pull(rows, row, problem, load(x, row, size), size)
        store(pulls, row, load(pulls, row, size) + pull)
        store(squares, row, load(squares, row, size) + square)


@kernel
def _add_products(rows: Sparse, problem: Problem, x: Floats, sums: Floats, size: Size) -> None:
    for row in range(len(x)):
        product = _product(rows, row, problem, load(x, row, size), size)
        store(sums, row, load(sums, row, size) + product)


@kernel
def _add_curvatures(rows: Sparse, problem: Problem, x: Floats, sums: Floats, size: Size) -> None:
    for row in range(len(x)):
        sums[row, 0] += _curvature(rows, row, problem, load(x, row, size), size)


@helper
def _pull(rows: Sparse, row: int, problem: Problem, x: Any, size: Size) -> tuple[Any, Any, bool]:
    """Return the sums of (t - w * y . x) * y and of w * y * y, and whether any t is not 0."""
    pull, squares, has_side = zeros(size), zeros(size), False
    for entry in entries(rows, row):
        y, weight = _vector(rows, entry, problem, size), _weight(abs(rows.values[entry]), problem)
        if problem.extra_confidence > 0:
            target = (np.float32(1) + weight) * (rows.values[entry] > 0)
        else:
            target = rows.values[entry] - problem.offsets[column(rows, entry)]
        pull += y * (target - weight * sum_of(y * x))
        squares += y * y * weight
        has_side |= target != 0
    return pull, squares, has_side


@helper
def _product(rows: Sparse, row: int, problem: Problem, x: Any, size: Size) -> Any:
    """Return the sum of w * y * (y . x) over the row's entries."""
    image, entry, stop = zeros(size), rows.starts[row], rows.starts[row + 1]
    while entry + 4 <= stop:  # adding up lanes is the main cost, and four entries can share it
        a, b, c, d = _four_vectors(rows, entry, problem, size)
        dots = four_sums(a * x, b * x, c * x, d * x) * _weight(
            four_sizes(rows.values, entry), problem
        )
        image += a * lane(dots, 0) + b * lane(dots, 1) + c * lane(dots, 2) + d * lane(dots, 3)
        entry += 4
    for last in span(entry, stop):
        y = load(problem.vectors, column(rows, last), size)
        image += y * (_weight(abs(rows.values[last]), problem) * sum_of(y * x))
    return image


@helper
def _curvature(rows: Sparse, row: int, problem: Problem, x: Any, size: Size) -> Any:
    """Return the sum of w * (y . x)^2, which is x . `_product` for half the work."""
    entry, stop, total = rows.starts[row], rows.starts[row + 1], np.float32(0)
    sums = four_sums(x, x, x, x) * total
    while entry + 4 <= stop:
        a, b, c, d = _four_vectors(rows, entry, problem, size)
        dots = four_sums(a * x, b * x, c * x, d * x)
        sums += dots * dots * _weight(four_sizes(rows.values, entry), problem)
        entry += 4
    for last in span(entry, stop):
        dot = sum_of(load(problem.vectors, column(rows, last), size) * x)
        total += dot * dot * _weight(abs(rows.values[last]), problem)
    return total + sum_of(sums)


@helper
def _four_vectors(rows: Sparse, entry: int, problem: Problem, size: Size) -> Any:
    vectors, at, one = problem.vectors, np.uint64(entry), np.uint64(1)
    a, b = column(rows, at), column(rows, at + one)
    c, d = column(rows, at + one + one), column(rows, at + one + one + one)
    return (
        load(vectors, a, size),
        load(vectors, b, size),
        load(vectors, c, size),
        load(vectors, d, size),
    )


@helper
def _weight(sizes: Any, problem: Problem) -> Any:
    """Return w for the absolute value of an entry, or for lanes of several."""
    return sizes * np.float32(problem.extra_confidence) + np.float32(problem.extra_confidence == 0)


@helper
def _vector(rows: Sparse, entry: Any, problem: Problem, size: Size) -> Any:
    soon = column(rows, min(entry + np.uint64(_AHEAD), np.uint64(len(rows.columns) - 1)))
    for line in range(len(size)):
        prefetch(problem.vectors, (soon * len(size) + line) * LANES)
    return load(problem.vectors, column(rows, entry), size)
