"""Finding the nearest of many unit vectors without comparing all pairs.

The vectors are clustered into cells, and a search reads the cells that are nearest to it.
"""

import numpy as np

from nextpick.kernels.masks import Bits
from nextpick.kernels.pool import blocks_of
from nextpick.kernels.select import top_k
from nextpick.support.arrays import Floats, Ints, unit_rows

FEW = 20_000  # vectors, of which a search reads all
PROBED = 24  # cells
SAMPLED, ROUNDS = 40, 6  # vectors for each cell, that k-means learns from


class Cells:
    """The cells of some vectors, about as many as the root of their number."""

    def __init__(self, vectors: Floats) -> None:
        count = int(len(vectors) ** 0.5) if len(vectors) > FEW else 1
        sample = vectors[:: len(vectors) // (SAMPLED * count) + 1]
        self._centres = sample[np.linspace(0, len(sample) - 1, count).astype(int)]
        for _ in range(ROUNDS):
            sums = 1e-3 * self._centres
            np.add.at(sums, self._cells_of(sample), sample)
            self._centres = unit_rows(sums)
        cells = self._cells_of(vectors)
        order = np.argsort(cells, kind="stable").astype(np.int32)
        self._members = np.split(order, np.bincount(cells, minlength=count).cumsum()[:-1])
        self._loose = order[:0]

    def loosen(self, changed: Ints) -> None:
        """Have every search read these vectors, which are new or have changed."""
        self._loose = np.union1d(self._loose, changed).astype(np.int32)

    def nearest(
        self, vectors: Floats, asked: Floats, n: int, permitted: Bits
    ) -> tuple[Ints, Floats]:
        """Return the n permitted vectors nearest to each asked one, and their cosines."""
        probed = np.argsort(-asked @ self._centres.T, axis=1)[:, :PROBED]
        items = np.full((len(asked), probed.shape[1] + 1, n), -1, np.int32)
        cosines = np.full(items.shape, np.nan, np.float32)

        def read(members: Ints, rows: Ints, places: Ints | int) -> None:
            bits = permitted[rows[:, None] if len(permitted) > 1 else 0, members >> 3]
            allowed = np.broadcast_to(bits >> (members & 7) & 1 == 1, (len(rows), len(members)))
            if len(members):
                found, best = top_k(asked[rows] @ vectors[members].T, allowed.copy(), n, 0)
                items[rows, places], cosines[rows, places] = (
                    np.where(found < 0, -1, members[found]),
                    best,
                )

        for cell in np.unique(probed).tolist():
            read(np.setdiff1d(self._members[cell], self._loose, True), *np.nonzero(probed == cell))
        read(self._loose, np.arange(len(asked)), -1)
        every = items.reshape(len(asked), -1)
        places, best = top_k(cosines.reshape(every.shape), every >= 0, n, 0)
        return np.where(places < 0, -1, np.take_along_axis(every, places, 1)), best

    def _cells_of(self, vectors: Floats) -> Ints:
        blocks = blocks_of(len(vectors), 4096)
        return np.concatenate([(vectors[e] @ self._centres.T).argmax(axis=1) for e in blocks])
