"""Matrix factorisation for implicit feedback (Hu, Koren and Volinsky 2008).

    minimise  sum over all pairs of c * (p - x_u . y_i)^2  +  regularization * (|X|^2 + |Y|^2)

p is 1 for a like. c is 1 for an unobserved pair and `confidence` for a plain like. The fastest
to serve, and the choice for a very large catalogue.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.histories import Histories
from nextpick.data.queries import Queries
from nextpick.kernels.least_squares import EXACT, Problem
from nextpick.kernels.pool import serial_blas
from nextpick.kernels.simd import padded
from nextpick.kernels.sparse import Sparse
from nextpick.models.factors.als_side import Side, side_of_items
from nextpick.models.factors.base import Factors, rounds, vector_length
from nextpick.models.needs import COLLABORATIVE
from nextpick.models.scorers import Factorisation, FactorScorer, Scorer
from nextpick.models.settings import fraction, learned, rounded, setting
from nextpick.support.arrays import Floats, Ints
from nextpick.support.progress import progress

STEPS = 2  # of conjugate gradients, from the last iteration's vectors


class ALS(Factors, stored_as="als"):
    needs = COLLABORATIVE

    factors: int | None = vector_length(search=(16, 256))
    iterations: int = rounds(10)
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
    frequency_scaling: float = fraction(
        0.0, "Scale each penalty by the row's total weight to this power (Rendle et al. 2022)."
    )

    gram: Floats = learned("width")  # of the item vectors, which are turned to make it diagonal
    usual_length: float = learned()
    active_items: int = learned()

    def fit(self, data: Dataset) -> None:
        by_user = with_taste(data.histories.taste)
        users = Side(by_user)
        items = self.alternate(data, users, partial(side_of_items, by_user))
        self.item_vectors, self.user_vectors = items.vectors, users.vectors

    def alternate(self, data: Dataset, users: Side, items_for: Callable[[int], Side]) -> Side:
        """Solve for the items and the users in turn, and return the items' side.

        `users` is solved in place, and `items_for` makes the other side for a number of factors.
        The sides may be in this process or on a cluster.
        """
        pairs, active_users = int(users.lengths.sum()), int(np.count_nonzero(users.lengths))
        self.factors = factors = self.factors or (128 if pairs > 20_000 else 32)
        items = items_for(factors)
        self.active_items = int(np.count_nonzero(items.lengths))
        self.usual_length, usual_audience = pairs / active_users, pairs / self.active_items
        self._choose_weights(data, pairs, active_users)

        def solve(side: Side, fixed: Side, steps: int) -> None:
            # Turning both sides changes no score. With the fixed one's Gram matrix diagonal, all
            # the unobserved pairs cost one product for each factor.
            spectrum, axes = np.linalg.eigh(fixed.gram)
            self.gram, axes = padded(1, factors)[0], axes.astype(np.float32)
            self.gram[:factors] = spectrum.clip(0)
            side.solve(Problem(fixed.turned(axes), self.gram, self._extra_confidence), axes, steps)

        with progress("Factorising", self.iterations) as advance, serial_blas():
            ridge = self._ridge(users.lengths, self.usual_length, self.active_items)
            users.start(factors, ridge, self.seed)
            items.start(factors, self._ridge(items.lengths, usual_audience, active_users), None)
            for left in reversed(range(self.iterations)):
                solve(items, users, STEPS)
                solve(users, items, STEPS if left else EXACT)
                advance(1)
        return items

    def system(self, histories: Histories) -> tuple[Sparse, Problem, Floats]:
        rows = with_taste(histories.taste) if self.frequency_scaling else histories.taste
        ridge = self._ridge(rows.lengths, self.usual_length, self.active_items)
        return rows, Problem(self.item_vectors, self.gram, self._extra_confidence), ridge

    def scorer(self, queries: Queries) -> Scorer:
        return FactorScorer(self, queries, self.vectors_of(queries), self._factorisation)

    def contributions(self, query: Queries, items: Ints) -> Floats:
        taste = query.taste.values
        targets = (1 + self._extra_confidence * taste) * (taste > 0)
        return self.influence(query, items) * targets[:, None]

    def _choose_weights(self, data: Dataset, pairs: int, users: int) -> None:
        # The likes together weigh about 3% of the unobserved pairs.
        usual = min(1 + 0.03 * users * self.active_items / pairs, 100)
        self.confidence = self.confidence or rounded(usual)
        if not self.regularization:
            # The root of their product is close to the likes' largest singular value.
            history, audience = data.typical_lengths
            self.regularization = rounded(np.sqrt(self.confidence * np.sqrt(history * audience)))

    @property
    def _extra_confidence(self) -> float:
        assert self.confidence
        return max(self.confidence - 1, 1e-9)

    def _ridge(self, lengths: Ints, usual_length: float, others: int) -> Floats:
        """Return each row's penalty, which is `regularization` for a row of the usual length."""
        ridge = np.full(len(lengths), self.regularization, np.float32)
        if self.frequency_scaling:
            weight = others + self._extra_confidence * lengths
            usual = others + self._extra_confidence * usual_length
            ridge *= (weight / usual) ** self.frequency_scaling
        return ridge

    @cached_property
    def _factorisation(self) -> Factorisation:
        return Factorisation(self.item_vectors)


def with_taste(taste: Sparse) -> Sparse:
    """Return the matrix without its merely seen entries, whose taste is 0."""
    return taste.where(taste.values != 0)
