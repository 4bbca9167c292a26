"""One side of a factorisation, the users or the items: its rows, and a vector for each."""

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.kernels.lanes import padded
from nextpick.kernels.least_squares import Problem, improve, work_of
from nextpick.kernels.pool import blocks_by_work, blocks_of, map_blocks
from nextpick.kernels.sparse import Sparse
from nextpick.models.factors import random_start

ROWS = 1024  # in one matrix product, which then stays in the cache
LEAST_WORK = 300_000  # in a block


class Side:
    vectors: Floats
    gram: Floats  # of the vectors

    def __init__(self, rows: Sparse) -> None:
        self.rows = rows
        self.lengths: Ints = rows.lengths

    def start(self, factors: int, ridge: Floats, seed: int | None, earlier: int = 0) -> None:
        """From random vectors or, without a seed, from zeros."""
        # Each block gives a Gram matrix. They are the same blocks on any number of threads, so
        # that their sum is rounded alike.
        most = int(np.clip(2**22 // factors**2, 8, 128))
        self.ridge, self._blocks = ridge, blocks_by_work(work_of(self.rows), most, LEAST_WORK)
        if seed is None:
            self.vectors, self.gram = padded(len(self.lengths), factors), np.zeros((factors,) * 2)
        else:
            self.vectors = random_start(self.lengths > 0, factors, factors, seed, earlier)
            used = self.vectors[:, :factors]
            self.gram = _total(map_blocks(lambda rows: used[rows].T @ used[rows], self._blocks))

    def turned(self, rotation: Floats) -> Floats:
        """The vectors, once they are turned in place."""
        turn(self.vectors, rotation)
        return self.vectors

    def solve(self, problem: Problem, rotation: Floats, steps: int) -> None:
        """Turn the vectors and improve them, each block while it is in the cache."""

        def work(rows: slice) -> Floats:
            vectors = self.vectors[rows]
            turn(vectors, rotation)
            improve(vectors, self.rows.take(rows), problem, self.ridge[rows], steps)
            return vectors[:, : len(rotation)].T @ vectors[:, : len(rotation)]

        self.gram = _total(map_blocks(work, self._blocks))


def turn(vectors: Floats, rotation: Floats) -> None:
    used = vectors[:, : len(rotation)]

    def work(rows: slice) -> None:
        used[rows] = used[rows] @ rotation

    map_blocks(work, blocks_of(len(vectors), ROWS))


def _total(grams: list[Floats]) -> Floats:
    return sum(grams, np.zeros(grams[0].shape))
