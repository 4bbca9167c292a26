"""Totals and maxima over blocks of scores."""

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.kernels.jit import kernel
from nextpick.kernels.sparse import Sparse, column, entries


@kernel
def add_scaled(scores: Floats, scales: Floats, total: Floats, highest: Floats) -> None:
    """Add each row, times its scale, to the total and the maximum. NaN adds nothing."""
    for row in range(len(scores)):
        for item in range(scores.shape[1]):
            scaled = scores[row, item] * scales[row]
            scaled = scaled if scaled == scaled else np.float32(0)
            total[row, item] += scaled
            highest[row, item] = scaled if scaled > highest[row, item] else highest[row, item]


@kernel
def strongest_products(left: Sparse, right: Sparse) -> Floats:
    """As a matrix product, with the largest term in the place of the sum."""
    product = np.zeros((len(left.starts) - 1, right.width), np.float32)
    for row in range(len(product)):
        for outer in entries(left, row):
            for inner in entries(right, column(left, outer)):
                term, target = left.values[outer] * right.values[inner], column(right, inner)
                product[row, target] = max(product[row, target], term)
    return product


@kernel
def main_causes(shares: Floats, least_second: float) -> Ints:
    """For each column, the rows of its two largest positive shares, or -1. The second counts
    only from `least_second` times the first."""
    causes = np.empty((shares.shape[1], 2), np.int64)
    for item in range(shares.shape[1]):
        first, second, most, next_most = -1, -1, 0.0, 0.0
        for row in range(len(shares)):
            share = shares[row, item]
            if share > most:
                first, second, most, next_most = row, first, share, most
            elif share > next_most:
                second, next_most = row, share
        causes[item, 0], causes[item, 1] = first, second if next_most >= least_second * most else -1
    return causes
