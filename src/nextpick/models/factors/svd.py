"""Matrix factorisation of explicit ratings.

    rating(u, i) = mean + bias(u) + bias(i) + x_u . y_i, clipped to the scale

For `predict`. Its lists hold what a user would rate highly, not what they are likely to pick.
"""

from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.histories import Histories
from nextpick.data.queries import Queries
from nextpick.kernels.least_squares import EXACT, Problem, improve
from nextpick.kernels.products import dense_dots_at
from nextpick.kernels.simd import padded
from nextpick.kernels.sparse import Sparse
from nextpick.models.factors.base import Factors, random_start, rounds, vector_length
from nextpick.models.ratings import BIAS_SHRINK, rated_entries
from nextpick.models.reasons import because_of_history
from nextpick.models.scorers import DenseScorer, Scorer
from nextpick.models.settings import learned, rounded, setting
from nextpick.models.wording import Reason
from nextpick.support.arrays import Bools, Floats, Ints, look_up
from nextpick.support.progress import progress

STEPS = 4  # of conjugate gradients, from the last iteration's vectors


class SVD(Factors, stored_as="svd"):
    needs = ("events", "histories")
    signed = False

    factors: int | None = vector_length(search=(8, 128))
    iterations: int = rounds(12)
    regularization: float | None = setting(
        None,
        "The penalty on long vectors, for ratings scaled to a deviation of 1. By default it "
        "follows the data.",
        above=0,
        most=1e9,
        search=(2, 100),
    )

    # After the factors, an item's vector has a 1 that the user's bias multiplies.
    item_biases: Floats = learned("items")
    mean: float = learned()
    deviation: float = learned()

    def lacks(self, data: Dataset) -> str | None:
        if data.has_histories and not len(rated_entries(data.histories).values):
            return "users' ratings. Pass --column rating=NAME."
        return super().lacks(data)

    def fit(self, data: Dataset) -> None:
        ratings = rated_entries(data.histories)
        self.mean = float(ratings.values.mean(dtype=np.float64))
        self.deviation = float(ratings.values.std(dtype=np.float64)) or 1.0
        by_user = self._standardised(ratings)
        by_item = by_user.transposed()
        # With the bias, these fill the lanes of the kernel.
        self.factors = self.factors or (63 if len(ratings.columns) > 20_000 else 15)
        bias = self.factors  # its column
        # About the largest singular value of noise, so that only more than noise is learned.
        noise = sum(np.sqrt(each.lengths[each.lengths > 0].mean()) for each in (by_user, by_item))
        self.regularization = self.regularization or rounded(0.9 * noise)
        users = random_start(by_user.lengths > 0, self.factors, bias + 1, self.seed)
        items = padded(by_item.height, bias + 1)
        with progress("Factorising", self.iterations) as advance:
            for left in reversed(range(self.iterations)):
                user_biases, users[:, bias] = users[:, bias].copy(), 1
                improve(items, *self._system(by_item, users, user_biases), STEPS)
                self.item_biases, items[:, bias] = items[:, bias].copy(), by_item.lengths > 0
                users[:, bias] = user_biases
                steps = STEPS if left else EXACT
                improve(users, *self._system(by_user, items, self.item_biases), steps)
                if left:
                    items[:, bias] = self.item_biases
                advance(1)
        self.item_vectors, self.user_vectors = items, users
        without_ratings = (by_user.lengths == 0) & (data.histories.taste.lengths > 0)
        self.events_added(np.flatnonzero(without_ratings))

    def system(self, histories: Histories) -> tuple[Sparse, Problem, Floats]:
        ratings = self._ratings(histories)
        rows = self._standardised(histories.taste.with_values(ratings).where(~np.isnan(ratings)))
        return self._system(rows, self.item_vectors, self.item_biases)

    def score(self, queries: Queries) -> Floats:
        dots = self.vectors_of(queries) @ self.item_vectors.T
        dots[:, ~self._rated] = np.nan
        return self._as_ratings(dots + self.item_biases, queries)

    def score_at(self, queries: Queries, items: Ints) -> Floats:
        """Return the unclipped ratings of each query's `items`, in their shape, or NaN."""
        dots = dense_dots_at(self.vectors_of(queries), self.item_vectors, self._rated, items)
        return self._as_ratings(dots + self.item_biases.take(items, mode="clip"), queries)

    def _as_ratings(self, standard: Floats, queries: Queries) -> Floats:
        """Turn standardised scores into ratings, in place. A query without likes gets NaN."""
        standard *= self.deviation
        standard += self.mean
        standard[~queries.likes_anything()] = np.nan
        return standard

    def scorer(self, queries: Queries) -> Scorer:
        return _RatingScorer(self, queries, self._clipped)

    def _clipped(self, scores: Floats) -> Floats:
        assert self.data.interpretation.scale
        return scores.clip(self.data.interpretation.scale.low, self.data.interpretation.scale.high)

    def predict(self, queries: Queries, rows: Ints, items: Ints) -> Floats:
        users = self.vectors_of(queries)[rows]
        rated = (items >= 0) & self._rated[items]
        dots = np.einsum("pf,pf->p", users, self.item_vectors[items])
        personal = np.where(rated, dots, users[:, self.factors])
        standard = personal + look_up(self.item_biases, items, 0)
        return self._clipped(self.mean + self.deviation * standard)

    def contributions(self, query: Queries, items: Ints) -> Floats:
        biases = self.deviation * self.item_biases[query.taste.columns]
        surprise = self._ratings(query.histories) - self.mean - biases
        return self.influence(query, items) * np.nan_to_num(surprise)[:, None]

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        shares = self.contributions(query, items)
        general = self.deviation * self.item_biases[items] > shares.max(axis=0, initial=0)
        personal = because_of_history(self.data, query, items, shares)
        return [
            Reason("well rated") if most else why
            for most, why in zip(general, personal, strict=True)
        ]

    def compared_part(self, vectors: Floats) -> Floats:
        return vectors[:, : self.factors]

    def _ratings(self, histories: Histories) -> Floats:
        """Return each entry's rating, or NaN.

        In a history with no ratings, likes and dislikes count as the ends of the scale.
        """
        taste, scale = histories.taste, self.data.interpretation.scale
        assert scale
        no_ratings = rated_entries(histories).lengths == 0
        unrated = np.repeat(no_ratings, taste.lengths) & (taste.values != 0)
        ends = np.where(taste.values > 0, scale.high, scale.low)
        return np.where(unrated, ends, np.nan if histories.rating is None else histories.rating)

    def _standardised(self, ratings: Sparse) -> Sparse:
        return ratings.with_values((ratings.values - self.mean) / self.deviation)

    def _system(
        self, rows: Sparse, vectors: Floats, biases: Floats
    ) -> tuple[Sparse, Problem, Floats]:
        diagonal = np.full(vectors.shape[1], self.regularization, np.float32)
        diagonal[self.factors] = BIAS_SHRINK
        return rows, Problem(vectors, diagonal, 0.0, biases), np.zeros(rows.height, np.float32)

    @cached_property
    def _rated(self) -> Bools:
        return self.item_vectors[:, self.factors] != 0


class _RatingScorer(DenseScorer):
    model: SVD

    def at(self, items: Ints) -> Floats:
        return self.model.score_at(self.queries, items)
