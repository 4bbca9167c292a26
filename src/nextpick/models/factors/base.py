"""What the two factor models share: a vector for each item, and one solved from each history."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from nextpick.data.histories import Histories
from nextpick.data.queries import Queries
from nextpick.kernels.least_squares import EXACT, Problem, divided_by_system, improve
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.kernels.simd import padded
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model
from nextpick.models.settings import learned, setting
from nextpick.support.arrays import Bools, Floats, Ints, unit_rows


def vector_length(search: tuple[int, int]) -> Any:
    """Declare the setting `factors`, with the range that tuning searches."""
    about = "The length of the vectors. By default it grows with the data."
    return setting(None, about, least=1, most=2048, search=search)


def rounds(default: int) -> Any:
    """Declare the setting `iterations`."""
    about = "Rounds of solving for the items and then the users."
    return setting(default, about, least=1, most=10_000)


class Factors(Model):
    plainness = 0.1

    item_vectors: Floats = learned("items", "width")  # zeros for an item with no events
    user_vectors: Floats = learned("users", "width")  # as `solve` gives them, kept to save time

    def system(self, histories: Histories) -> tuple[Sparse, Problem, Floats]:
        """Return the rows, the problem and the ridges that solve to these histories' vectors."""
        raise NotImplementedError

    def solve(self, histories: Histories) -> Floats:
        """Solve for each history's vector, and return them, (histories, width)."""
        vectors = padded(len(histories), self.item_vectors.shape[1])
        improve(vectors, *self.system(histories), EXACT)
        return vectors

    def vectors_of(self, queries: Queries) -> Floats:
        """Return each query's vector, (queries, width).

        It is the stored one for a user whose history is as trained, and is otherwise solved for.
        """
        if queries.as_trained is True and min(queries.users.tolist(), default=0) >= 0:
            return self.user_vectors.take(queries.users, axis=0)
        known = (queries.users >= 0) & queries.as_trained
        if not known.any():
            return self.solve(queries.histories)
        vectors = self.user_vectors[queries.users]
        if len(others := np.flatnonzero(~known)):
            vectors[others] = self.solve(queries.histories.take(others))
        return vectors

    def influence(self, query: Queries, items: Ints) -> Floats:
        """Return how far a unit of each entry's target moves each score, (entries, items)."""
        row, problem, ridge = self.system(query.histories)
        divided = divided_by_system(problem.vectors[items], row, problem, ridge)
        return problem.vectors[query.taste.columns] @ divided.T

    def events_added(self, users: Ints) -> None:
        if len(users):
            self.user_vectors[users] = self.solve(self.data.histories.take(users))

    def audience_features(self, queries: Queries, item: int) -> list[Floats]:
        if item >= self.width:
            return []
        return [(self.user_vectors @ self.item_vectors[item])[queries.users]]

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        return self._unit_items @ self._unit_items[item]

    def similar_users(self, user: int) -> Floats:
        return self._unit_users @ self._unit_users[user]

    def likeness(self, items: Ints) -> Floats:
        vectors = self._unit_items[items] * (items >= 0)[:, None]
        return vectors @ vectors.T

    def compared_part(self, vectors: Floats) -> Floats:
        """Return the columns of the vectors that similarities compare."""
        return vectors

    @cached_property
    def _unit_items(self) -> Floats:
        return unit_rows(self.compared_part(self.item_vectors))

    @cached_property
    def _unit_users(self) -> Floats:
        return unit_rows(self.compared_part(self.user_vectors))


def random_start(active: Bools, factors: int, width: int, seed: int, earlier: int = 0) -> Floats:
    """Return small random vectors for the active rows, and zeros for the others.

    Only active rows draw numbers, so that empty ones change nothing. After `earlier` active rows,
    the vectors are the same as if all had been drawn together. They are `padded` to `width`.
    """
    vectors, places = padded(len(active), width), np.flatnonzero(active)

    def draw(block: slice) -> None:
        rng = np.random.Generator(np.random.PCG64(seed).advance((earlier + block.start) * factors))
        rows = places[block]
        vectors[rows, :factors] = rng.uniform(-0.05, 0.05, (len(rows), factors))

    map_blocks(draw, blocks_of(len(places), 2048))
    return vectors


def factors_among(models: Iterable[Model]) -> Factors | None:
    """Return the first of these that has a vector for each user and item."""
    return next((each for each in models if isinstance(each, Factors)), None)
