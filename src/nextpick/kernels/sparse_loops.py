"""The compiled loops behind the methods of `Sparse`, and two reductions of its rows."""

from typing import TypeAlias

import numpy as np

from nextpick.kernels.jit import kernel, span
from nextpick.kernels.rows import Rows, ask_ahead_with_values, column, entries
from nextpick.support.arrays import Bools, Floats, Ints

Parts: TypeAlias = tuple[Ints, Ints, Floats, int]  # the fields of `Rows`, in their order


@kernel
def compress(matrix: Rows, kept: Bools) -> Parts:
    """Return the matrix of the entries that `kept` marks."""
    starts = np.zeros_like(matrix.starts)
    room = 1  # the loop below writes one entry ahead, to need no branch
    for entry in range(len(kept)):
        room += kept[entry]
    columns, values = np.empty(room, np.int32), np.empty(room, np.float32)
    count = 0
    for row in range(len(starts) - 1):
        for entry in entries(matrix, row):
            columns[count], values[count] = matrix.columns[entry], matrix.values[entry]
            count += kept[entry]
        starts[row + 1] = count
    return starts, columns[:count], values[:count], matrix.width


@kernel
def unpadded(columns: Ints, values: Floats, width: int) -> Parts:
    """Return the matrix of these 2-D columns and values, less the entries whose column is -1."""
    starts, count = np.zeros(len(columns) + 1, np.int64), 0
    kept, kept_values = np.empty(columns.size, np.int32), np.empty(columns.size, np.float32)
    for row in range(len(columns)):
        for place in span(0, columns.shape[1]):
            kept[count], kept_values[count] = columns[row, place], values[row, place]
            count += columns[row, place] >= 0
        starts[row + 1] = count
    return starts, kept[:count], kept_values[:count], width


@kernel
def take(matrix: Rows, rows: Ints) -> Parts:
    """Return the matrix of these rows, in their order. Row -1 is empty."""
    starts = np.zeros(len(rows) + 1, np.int64)
    for place, row in enumerate(rows):
        if row >= len(matrix.starts) - 1:
            raise IndexError("the matrix has no such row")
        starts[place + 1] = starts[place] + (len(entries(matrix, row)) if row >= 0 else 0)
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for place, row in enumerate(rows):
        shift = np.uint64(matrix.starts[row] - starts[place])
        for entry in span(starts[place], starts[place + 1]):
            columns[entry] = matrix.columns[entry + shift]
            values[entry] = matrix.values[entry + shift]
    return starts, columns, values, matrix.width


@kernel
def tally(matrix: Rows, start: int, stop: int, counts: Ints) -> None:
    """Add the number of each column's entries in these rows to `counts`."""
    for entry in span(matrix.starts[start], matrix.starts[stop]):
        counts[column(matrix, entry)] += 1


@kernel
def scatter(matrix: Rows, start: int, stop: int, cursors: Ints, turned: Rows) -> None:
    """Write these rows' entries into the transpose, each at its column's moving cursor."""
    for row in range(start, stop):
        for entry in entries(matrix, row):
            place = np.uint64(cursors[column(matrix, entry)])
            cursors[column(matrix, entry)] += 1
            turned.columns[place], turned.values[place] = row, matrix.values[entry]


@kernel
def has(matrix: Rows, rows: Ints, columns: Ints) -> Bools:
    """Tell, for each row and column given, whether there is an entry. Rows must be sorted."""
    found = np.zeros(len(rows), np.bool_)
    for place in range(len(rows)):
        if rows[place] < len(matrix.starts) - 1:
            low, end = matrix.starts[rows[place]], matrix.starts[rows[place] + 1]
            size = end - low
            while size > 1:
                half = size // 2
                low += half * (matrix.columns[low + half] <= columns[place])
                size -= half
            found[place] = low < end and matrix.columns[low] == columns[place]
    return found


@kernel
def row_sums(matrix: Rows) -> Floats:
    """Return the sum of each row."""
    sums = np.zeros(len(matrix.starts) - 1)
    for row in range(len(sums)):
        for entry in entries(matrix, row):
            sums[row] += matrix.values[entry]
    return sums


@kernel
def have_positive(matrix: Rows) -> Bools:
    """Return a mask of the rows that have a positive value."""
    found = np.zeros(len(matrix.starts) - 1, np.bool_)
    for row in range(len(found)):
        for entry in entries(matrix, row):
            found[row] |= matrix.values[entry] > 0
    return found


@kernel
def row_dots(matrix: Rows, vector: Floats) -> Floats:
    """Return each row's dot product with a vector."""
    dots = np.empty(len(matrix.starts) - 1)
    for row in range(len(dots)):
        dot = 0.0
        for entry in entries(matrix, row):
            dot += matrix.values[entry] * vector[column(matrix, entry)]
        dots[row] = dot
    return dots


@kernel
def unit_values(matrix: Rows) -> Floats:
    """Return the values, scaled so that each row has length 1. A row of zeros stays so."""
    values = np.zeros_like(matrix.values)
    for row in range(len(matrix.starts) - 1):
        square = 0.0
        for entry in entries(matrix, row):
            square += matrix.values[entry] ** 2
        for entry in entries(matrix, row):
            values[entry] = matrix.values[entry] / np.sqrt(square) if square > 0 else 0
    return values


@kernel
def column_sums(matrix: Rows, as_ones: bool) -> Floats:
    """Return the sum of each column or, with `as_ones`, its number of entries."""
    sums = np.zeros(matrix.width)
    for entry in range(len(matrix.columns)):
        sums[column(matrix, entry)] += 1 if as_ones else matrix.values[entry]
    return sums


@kernel
def times_sparse(left: Rows, right: Rows) -> Floats:
    """Return left @ right as a dense array."""
    product = np.zeros((len(left.starts) - 1, right.width), np.float32)
    for row in range(len(product)):
        sums = product[row]
        for outer in entries(left, row):
            weight = left.values[outer]
            if weight != 0:
                for inner in entries(right, column(left, outer)):
                    sums[column(right, inner)] += weight * right.values[inner]
    return product


@kernel
def multiply_sparsely(left: Rows, right: Rows, zeros: Floats) -> Parts:
    """Return left @ right, sparse and unsorted. `zeros` is scratch of twice the product's width."""
    starts, room = np.zeros_like(left.starts), 0
    for row in range(len(starts) - 1):
        steps = 0
        for outer in entries(left, row):
            steps += len(entries(right, column(left, outer)))
        room += min(steps, right.width)
    columns, values = np.empty(room + 1, np.int32), np.empty(room, np.float32)
    sums, met = zeros[: right.width], zeros[right.width :]
    count = np.uint64(0)
    for row in range(len(starts) - 1):
        for outer in entries(left, row):
            ask_ahead_with_values(left, outer, right)
            weight = left.values[outer]
            for inner in entries(right, column(left, outer)):
                target = column(right, inner)
                columns[count] = target
                count += np.uint64(met[target] == 0)
                met[target] = 1
                sums[target] += weight * right.values[inner]
        starts[row + 1] = count
        for entry in span(starts[row], count):
            target = np.uint32(columns[entry])
            values[entry], sums[target], met[target] = sums[target], 0, 0
    return starts, columns[:count], values[:count], right.width


@kernel
def times_dense(left: Rows, right: Floats) -> Floats:
    """Return left @ right as a dense array."""
    product = np.zeros((len(left.starts) - 1, right.shape[1]), np.float32)
    for row in range(len(product)):
        for entry in entries(left, row):
            weight, source = left.values[entry], column(left, entry)
            if weight != 0:
                for position in range(right.shape[1]):
                    product[row, position] += weight * right[source, position]
    return product


@kernel
def row_maxima(starts: Ints, values: Floats) -> Floats:
    """Return the largest value of each row, ignoring NaN. A row without a number gives NaN."""
    maxima = np.full(len(starts) - 1, np.nan)
    for row in range(len(maxima)):
        for entry in span(starts[row], starts[row + 1]):
            if not values[entry] <= maxima[row] and values[entry] == values[entry]:
                maxima[row] = values[entry]
    return maxima
