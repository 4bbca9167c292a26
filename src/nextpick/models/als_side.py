"""One side of a factorisation, the users or the items: its rows, and a vector for each."""

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.kernels.least_squares import Problem, improve, padded
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.kernels.sparse import Sparse
from nextpick.models.factors import random_start

ROWS = 4096  # in one matrix product


class Side:
    vectors: Floats

    def __init__(self, rows: Sparse) -> None:
        self.rows = rows
        self.lengths: Ints = rows.lengths

    def start(self, factors: int, ridge: Floats, seed: int | None) -> None:
        """From random vectors or, without a seed, from zeros."""
        self.factors, self.ridge = factors, ridge
        self.vectors = first_vectors(self.lengths, factors, seed)

    def gram(self) -> Floats:
        return gram_of(self.vectors, self.factors)

    def turn(self, rotation: Floats) -> None:
        turn_into(self.vectors, self.vectors, rotation)

    def solve(self, fixed: "Side", gram: Floats, extra_confidence: float, steps: int) -> None:
        improve(
            self.vectors,
            self.rows,
            Problem(fixed.vectors, gram, extra_confidence),
            self.ridge,
            steps,
        )


def first_vectors(lengths: Ints, factors: int, seed: int | None, earlier: int = 0) -> Floats:
    if seed is None:
        return padded(len(lengths), factors)
    return random_start(lengths > 0, factors, factors, seed, earlier)


def gram_of(vectors: Floats, factors: int) -> Floats:
    used = vectors[:, :factors]
    grams = map_blocks(lambda rows: used[rows].T @ used[rows], blocks_of(len(used), ROWS))
    return sum(grams, np.zeros((factors, factors)))


def turn_into(target: Floats, vectors: Floats, rotation: Floats) -> None:
    def work(rows: slice) -> None:
        target[rows, : len(rotation)] = vectors[rows, : len(rotation)] @ rotation

    map_blocks(work, blocks_of(len(vectors), ROWS))
