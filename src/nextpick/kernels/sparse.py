"""A sparse matrix by rows that kernels take as one argument, and its products."""

from collections.abc import Sequence

import numpy as np

from nextpick.kernels import scratch
from nextpick.kernels import sparse_loops as loops
from nextpick.kernels.pool import LEAST_BLOCK_WORK, blocks_of, map_blocks, thread_count
from nextpick.kernels.rows import Rows
from nextpick.support.arrays import Array, Bools, Floats, Ints


class Sparse(Rows):
    """A matrix in compressed sparse rows, with the operations that Python calls."""

    __slots__ = ()

    @staticmethod
    def of(lengths: Array, columns: Array, values: Array | None, width: int) -> "Sparse":
        """Return a matrix, given each row's length and all entries. Without values, each is 1."""
        starts = np.zeros(len(lengths) + 1, np.int64)
        np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
        if values is None:
            values = np.ones(len(columns), np.float32)
        return Sparse(starts, _writable(columns, np.int32), _writable(values, np.float32), width)

    @staticmethod
    def empty(height: int, width: int) -> "Sparse":
        """Return a matrix of this shape without entries."""
        return Sparse.of(np.zeros(height, np.int64), np.empty(0, np.int32), None, width)

    @staticmethod
    def from_rows(rows: Sequence[Sequence[int]], width: int) -> "Sparse":
        """Return a matrix of ones, given a list of columns for each row."""
        columns = np.array([column for row in rows for column in row], np.int32)
        return Sparse.of(np.array([len(row) for row in rows], np.int64), columns, None, width)

    @staticmethod
    def of_padded(columns: Ints, values: Floats, width: int) -> "Sparse":
        """Return a matrix, given columns and values of one 2-D shape. The column -1 is padding."""
        cells = _writable(columns, np.int32), _writable(values, np.float32)
        return Sparse(*loops.unpadded(*cells, width))

    @staticmethod
    def stack(parts: Sequence["Sparse"]) -> "Sparse":
        """Return the rows of all parts as one matrix, as wide as the widest."""
        starts, columns, values, widths = zip(*parts, strict=True)
        lengths = np.concatenate([each[1:] - each[:-1] for each in starts])
        return Sparse.of(lengths, np.concatenate(columns), np.concatenate(values), max(widths))

    @staticmethod
    def summed(parts: Sequence["Sparse"], weights: Sequence[float] | None = None) -> "Sparse":
        """Return the weighted sum of matrices of one height."""
        height = parts[0].height
        rows = np.arange(height)[:, None] + height * np.arange(len(parts))
        values = None if weights is None else np.tile(weights, height)
        adder = Sparse.of(np.full(height, len(parts)), rows.ravel(), values, rows.size)
        return adder.sparse_product(Sparse.stack(parts))

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        """The number of entries in each row."""
        return self.starts[1:] - self.starts[:-1]

    @property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(self.height, dtype=np.int32), self.lengths)

    def span(self, row: int) -> slice:
        """Return the slice of `columns` and `values` that holds this row."""
        return slice(self.starts[row], self.starts[row + 1])

    def with_values(self, values: Array) -> "Sparse":
        """Return a matrix with the same entries and these values."""
        return Sparse(self.starts, self.columns, values.astype(np.float32, copy=False), self.width)

    def as_ones(self) -> "Sparse":
        """Return a matrix with the same entries, all of value 1."""
        return self if (self.values == 1).all() else self.with_values(np.ones_like(self.values))

    def entries_of(self, rows: Ints | slice) -> tuple[Ints, Ints | slice]:
        """Return the starts of a matrix made of `rows`, and the entries that it takes from this.

        Row -1 is empty.
        """
        if isinstance(rows, slice):
            starts = self.starts[rows.start : rows.stop + 1]
            return starts - starts[0], slice(starts.item(0), starts.item(-1))
        lengths = np.where(rows < 0, 0, self.starts[rows + 1] - self.starts[rows])
        starts = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(lengths, out=starts[1:])
        return starts, np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], lengths)

    def take(self, rows: Ints | slice) -> "Sparse":
        """Return a matrix of these rows, in their order. Row -1 is empty."""
        if not isinstance(rows, slice) and self.columns.itemsize == 4:
            return Sparse(*loops.take(self, rows.astype(np.int64)))
        starts, entries = self.entries_of(rows)
        return Sparse(starts, self.columns[entries], self.values[entries], self.width)

    def where(self, kept: Bools) -> "Sparse":
        """Return a matrix of the same shape with only the entries that `kept` marks."""
        return self if np.count_nonzero(kept) == len(kept) else Sparse(*loops.compress(self, kept))

    def resized(self, height: int, width: int) -> "Sparse":
        """Return the matrix with empty rows and columns added, up to this shape."""
        starts = np.append(self.starts, np.full(height - self.height, self.starts[-1]))
        return Sparse(starts, self.columns, self.values, width)

    def narrowed(self) -> "Sparse":
        """Return the matrix with 16-bit columns if they fit, so that a walk reads less memory."""
        if self.width > 2**16:
            return self
        return self._replace(columns=self.columns.astype(np.uint16))

    def transposed(self) -> "Sparse":
        """Return the transpose, in which each row's columns are sorted.

        Each thread takes some rows, counts their columns, and then fills its own places.
        """
        shares = min(thread_count(), len(self.columns) // (self.width + LEAST_BLOCK_WORK) or 1)
        ends = np.searchsorted(self.starts, np.arange(shares + 1) * len(self.columns) // shares)
        each, cursors = blocks_of(shares, 1), np.zeros((shares, self.width), np.int64)
        map_blocks(lambda n: loops.tally(self, ends[n.start], ends[n.stop], cursors[n.start]), each)
        room = np.empty_like(self.columns), np.empty_like(self.values)
        turned = Sparse.of(cursors.sum(axis=0), *room, self.height)
        cursors = cursors.cumsum(axis=0) - cursors + turned.starts[:-1]
        map_blocks(
            lambda n: loops.scatter(self, ends[n.start], ends[n.stop], cursors[n.start], turned),
            each,
        )
        return turned

    def row_sums(self) -> Floats:
        """Return the sum of each row."""
        return loops.row_sums(self)

    def row_maxima(self) -> Floats:
        """Return the largest value of each row, or 0 for an empty one."""
        return np.nan_to_num(loops.row_maxima(self.starts, self.values))

    def column_sums(self) -> Floats:
        """Return the sum of each column."""
        return loops.column_sums(self, False)

    def column_counts(self) -> Floats:
        """Return the number of entries in each column, as floats."""
        return loops.column_sums(self, True)

    def norms(self) -> Floats:
        """Return the Euclidean length of each row."""
        return np.sqrt(self.with_values(self.values**2).row_sums()).astype(np.float32)

    def scaled(self, by_row: Array) -> "Sparse":
        """Return the matrix with each row multiplied by its number in `by_row`."""
        return self.with_values(self.values * np.repeat(by_row.astype(np.float32), self.lengths))

    def unit_rows(self) -> "Sparse":
        """Return the matrix with each row scaled to length 1. A row of zeros stays so."""
        return self.with_values(loops.unit_values(self))

    def dot(self, vector: Array) -> Floats:
        """Return the product with a vector: one number for each row."""
        return loops.row_dots(self, vector.astype(np.float64))

    def dense_product(self, other: "Sparse | Floats") -> Floats:
        """Return self @ other as a dense array."""
        if isinstance(other, Sparse):
            return loops.times_sparse(self, other)
        return loops.times_dense(self, other)

    def sparse_product(self, other: "Sparse") -> "Sparse":
        """Return self @ other as a sparse matrix, whose rows are not sorted."""
        return Sparse(*loops.multiply_sparsely(self, other, scratch.zeros(2 * other.width)))

    def has(self, rows: Ints, columns: Ints) -> Bools:
        """Tell, for each row and column given, whether there is an entry. Rows must be sorted."""
        rows, columns = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
        return loops.has(self, rows, columns)

    def at_columns(self, wanted: Ints) -> Floats:
        """Return a few distinct columns as a dense array, (height, len(wanted))."""
        places = np.full(self.width, -1, np.int32)
        places[wanted] = np.arange(len(wanted))
        hits = np.flatnonzero(places[self.columns] >= 0)
        matrix = np.zeros((self.height, len(wanted)), np.float32)
        rows = np.searchsorted(self.starts, hits, "right") - 1
        matrix[rows, places[self.columns[hits]]] = self.values[hits]
        return matrix

    def dense(self) -> Floats:
        """Return the matrix as a dense array, (height, width)."""
        matrix = np.zeros((self.height, self.width), np.float32)
        matrix[self.rows, self.columns] = self.values
        return matrix


def _writable(array: Array, dtype: type) -> Array:
    """Return the array as contiguous and writable, since any other kind would recompile kernels."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()
