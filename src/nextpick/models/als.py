"""Matrix factorisation for implicit feedback (Hu, Koren and Volinsky 2008).

    minimise  sum over all pairs of c * (p - x_u . y_i)^2  +  regularization * (|X|^2 + |Y|^2)

p is 1 for a like. c is 1 for an unobserved pair and `confidence` for a plain like. The fastest
to serve, and the choice for a very large catalogue.
"""

from functools import cached_property

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.dataset import Dataset
from nextpick.data.histories import Histories
from nextpick.data.queries import Queries
from nextpick.kernels.least_squares import EXACT, Problem, improve, padded
from nextpick.kernels.pool import blocks_of, map_blocks, serial_blas
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import COLLABORATIVE
from nextpick.models.factors import Factors, random_start
from nextpick.models.settings import learned, rounded, setting
from nextpick.progress import progress

STEPS = 2  # of conjugate gradients, from the last iteration's vectors
ROTATED_ROWS = 4096

_NO_OFFSETS = np.empty(0, np.float32)


class ALS(Factors):
    name = "als"
    needs = COLLABORATIVE

    factors: int | None = setting(
        None,
        "The length of the vectors. By default it grows with the data.",
        least=1,
        most=2048,
        search=(16, 256),
    )
    iterations: int = setting(
        10, "Rounds of solving for the items and then the users.", least=1, most=10_000
    )
    regularization: float | None = setting(
        None,
        "The penalty on long vectors. By default it follows the data.",
        above=0,
        most=1e9,
        search=(0.3, 300),
    )
    confidence: float | None = setting(
        None,
        "The weight of a like against an unobserved pair. By default it grows with sparsity.",
        least=1,
        most=1e6,
        search=(1.5, 100),
    )
    frequency_scaling: float = setting(
        0.0,
        "Scale each penalty by the row's total weight to this power (Rendle et al. 2022).",
        least=0,
        most=1,
        search=(0, 1),
    )

    gram: Floats = learned("width")  # of the item vectors, which are turned to make it diagonal
    usual_length: float = learned()
    active_items: int = learned()

    def fit(self, data: Dataset) -> None:
        by_user = data.histories.taste.where(data.histories.taste.values != 0)
        by_item = by_user.transposed()
        active_users, self.active_items = (
            int(np.count_nonzero(m.lengths)) for m in (by_user, by_item)
        )
        self.usual_length = len(by_user.columns) / active_users
        self._choose_defaults(data, len(by_user.columns), active_users)
        assert self.factors
        users = random_start(by_user, self.factors, self.factors, self.seed)
        items = padded(by_item.height, self.factors)
        user_ridge = self._ridge(by_user, self.usual_length, self.active_items)
        item_ridge = self._ridge(by_item, len(by_item.columns) / self.active_items, active_users)
        with progress("Factorising", self.iterations) as advance, serial_blas():
            for left in reversed(range(self.iterations)):
                gram = diagonalise(users, items, self.factors)
                improve(items, by_item, self._problem(users, gram), item_ridge, STEPS)
                self.gram = diagonalise(items, users, self.factors)
                improve(
                    users,
                    by_user,
                    self._problem(items, self.gram),
                    user_ridge,
                    STEPS if left else EXACT,
                )
                advance(1)
        self.item_vectors, self.user_vectors = items, users

    def system(self, histories: Histories) -> tuple[Sparse, Problem, Floats]:
        ridge = self._ridge(histories.taste, self.usual_length, self.active_items)
        return histories.taste, self._problem(self.item_vectors, self.gram), ridge

    def score(self, queries: Queries) -> Floats:
        return self.vectors_of(queries) @ self._columns

    def contributions(self, query: Queries, items: Ints) -> Floats:
        taste = query.taste.values
        return (
            self.influence(query, items)
            * ((1 + self._extra_confidence * taste) * (taste > 0))[:, None]
        )

    def _choose_defaults(self, data: Dataset, pairs: int, users: int) -> None:
        self.factors = self.factors or (128 if pairs > 20_000 else 32)
        # The likes together weigh about 3% of the unobserved pairs.
        self.confidence = self.confidence or rounded(
            min(1 + 0.03 * users * self.active_items / pairs, 100)
        )
        if not self.regularization:
            # The root of their product is close to the likes' largest singular value.
            history, audience = data.typical_lengths
            self.regularization = rounded(np.sqrt(self.confidence * np.sqrt(history * audience)))

    @property
    def _extra_confidence(self) -> float:
        assert self.confidence
        return max(self.confidence - 1, 1e-9)

    def _problem(self, vectors: Floats, gram: Floats) -> Problem:
        return Problem(vectors, gram, self._extra_confidence, _NO_OFFSETS)

    def _ridge(self, rows: Sparse, usual_length: float, others: int) -> Floats:
        """`regularization` for a row of the usual length."""
        ridge = np.full(rows.height, self.regularization, np.float32)
        if self.frequency_scaling:
            weight = others + self._extra_confidence * rows.where(rows.values != 0).lengths
            ridge *= (
                weight / (others + self._extra_confidence * usual_length)
            ) ** self.frequency_scaling
        return ridge

    @cached_property
    def _columns(self) -> Floats:
        """The item vectors for a product, with NaN for items that nobody likes."""
        return np.ascontiguousarray(
            np.where(self.item_vectors.any(axis=1), self.item_vectors.T, np.nan)
        )


def diagonalise(fixed: Floats, solved: Floats, factors: int) -> Floats:
    """Turn both sets of vectors, which changes no score, so that the Gram matrix of `fixed` is
    diagonal. The sum over all unobserved pairs then costs one product for each factor."""
    fixed, solved, width = fixed[:, :factors], solved[:, :factors], fixed.shape[1]
    grams = map_blocks(
        lambda rows: fixed[rows].T @ fixed[rows], blocks_of(len(fixed), ROTATED_ROWS)
    )
    spectrum, axes = np.linalg.eigh(np.sum(grams, axis=0, dtype=np.float64))
    turn = axes.astype(np.float32)
    parts = [each[rows] for each in (fixed, solved) for rows in blocks_of(len(each), ROTATED_ROWS)]

    def rotate(one: slice) -> None:
        parts[one.start][:] = parts[one.start] @ turn

    map_blocks(rotate, blocks_of(len(parts), 1))
    return np.pad(spectrum.clip(0), (0, width - factors)).astype(np.float32)
