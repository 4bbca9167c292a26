"""als on shards of users. Their vectors stay where they are, and only item-sized sums travel."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nextpick.cluster.shards import OnWorkers
from nextpick.cluster.workers import Task, result
from nextpick.data.dataset import Dataset
from nextpick.kernels.descent import Descent, advance, begin
from nextpick.kernels.least_squares import Problem, products, pulls
from nextpick.kernels.simd import padded
from nextpick.kernels.sparse import Sparse
from nextpick.models.factors.als import ALS, with_taste
from nextpick.models.factors.als_side import Side, gram_of, transposed_tiles, turn
from nextpick.models.factors.base import Factors
from nextpick.storage.model_file import Streamed
from nextpick.support.arrays import Floats, Ints


def fit_als(model: ALS, data: OnWorkers) -> None:
    """Fit `als` in place on the shards. The users' vectors stay there until they are saved."""
    users, items = ShardedUsers(data), SummedItems(data)
    model.alternate(data, users, lambda factors: items)
    model.item_vectors, solved = result(items.whole), users.parts
    model.user_vectors = user_vectors_of(
        model, data, lambda: (each.vectors for each in data.workers.each(solved))
    )


def user_vectors_of(model: Factors, data: Dataset, parts: Callable[[], Iterator[Floats]]) -> Any:
    """Return what stands for a model's `user_vectors`, of which `parts` yields each shard's."""
    shape = len(data.users), model.item_vectors.shape[1]
    model = model.copy_with(user_vectors=None)  # or a cycle would keep the shards on the workers
    return _UserVectors(
        shape, np.dtype(np.float32), parts, lambda users: model.solve(data.histories.take(users))
    )


@dataclass(frozen=True)
class _UserVectors(Streamed):
    """Validation asks only for sampled users, whose vectors are solved again from the sample."""

    solve: Callable[[Ints], Floats]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def take(self, users: Ints, axis: int = 0) -> Floats:
        return self.solve(users)

    __getitem__ = take


class Solved(NamedTuple):
    vectors: Floats
    gram: Floats


class ShardedUsers(Side):
    """The users' side of `als`, with a task for each shard.

    A task takes the step that one machine would take, on a copy of its shard's vectors.
    """

    parts: list[Task]

    def __init__(self, data: OnWorkers) -> None:
        self.run, self.shards = data.workers.run, data.shards
        self.lengths = np.concatenate(list(data.of_parts(lambda part: _rows(part).lengths)))

    def start(self, factors: int, ridge: Floats, seed: int | None, earlier: int = 0) -> None:
        def first(part: Dataset, ridge: Floats, earlier: int) -> Solved:
            side = Side(_rows(part))
            side.start(factors, ridge, seed, earlier)
            return Solved(side.vectors, side.gram)

        self.ridge, active = ridge, np.append(0, np.cumsum(self.lengths > 0)).tolist()
        shards = zip(self.shards.parts, self.shards.spans, strict=True)
        self._adopt(
            [
                self.run(first, part, ridge=ridge[at], earlier=active[at.start])
                for part, at in shards
            ]
        )

    def turned(self, rotation: Floats) -> Any:
        """Rotate the vectors, and return the tasks that hold each shard's."""

        def turned(before: Solved) -> Solved:
            return before._replace(vectors=_turned_copy(before.vectors, rotation))

        self.parts = [self.run(turned, part) for part in self.parts]
        return self.parts

    def solve(self, problem: Problem, rotation: Floats, steps: int) -> None:
        items, rest = _as_tasks(problem)

        def step(part: Dataset, before: Solved, items: Floats, ridge: Floats) -> Solved:
            side = Side(_rows(part))
            side.start(len(rotation), ridge, None)
            side.vectors[:] = before.vectors
            side.solve(Problem(_aligned(items), *rest), rotation, steps)
            return Solved(side.vectors, side.gram)

        shards = zip(self.shards.parts, self.parts, self.shards.spans, strict=True)
        self._adopt(
            [self.run(step, part, was, items, ridge=self.ridge[at]) for part, was, at in shards]
        )

    def _adopt(self, parts: list[Task]) -> None:
        self.parts = parts
        self.gram = result(self.run(sum, [self.run(lambda each: each.gram, p) for p in parts]))


class SummedItems(Side):
    """The items' side of `als`, solved as a `TiledSide` whose tiles are spread over the shards."""

    def __init__(self, data: OnWorkers) -> None:
        self.run, self.shards = data.workers.run, data.shards
        self.lengths: Ints = data.total(lambda part: _rows(part).column_counts()).astype(np.int64)

    def start(self, factors: int, ridge: Floats, seed: int | None, earlier: int = 0) -> None:
        def tiles(part: Dataset) -> list[Sparse]:
            return transposed_tiles(_rows(part), factors)

        self.ridge, self.tiles = ridge, [self.run(tiles, part) for part in self.shards.parts]
        self.whole = self.run(padded, height=len(ridge), width=factors)

    def turned(self, rotation: Floats) -> Any:
        """Rotate the vectors, and return the task that holds them."""
        self.whole = self.run(_turned_copy, self.whole, rotation=rotation)
        return self.whole

    def solve(self, problem: Problem, rotation: Floats, steps: int) -> None:
        """Rotate the vectors and improve them by `steps` steps, each summed over the shards."""
        (users, rest), ridge = _as_tasks(problem), self.ridge

        def over_shards(sums: Any, x: Task) -> list[Task]:
            def partial_sums(tiles: list[Sparse], solved: Solved, x: Floats) -> Floats:
                return sums(tiles, Problem(solved.vectors, *rest), x)

            return [
                self.run(partial_sums, *each, x) for each in zip(self.tiles, users, strict=True)
            ]

        def first(x: Floats, parts: list[Floats]) -> Descent:
            return begin(x, rest[0] + ridge[:, None], *sum(parts[1:], parts[0]))

        now = self.run(first, x := self.turned(rotation), over_shards(pulls, x))
        for _ in range(steps):
            parts = over_shards(products, self.run(lambda now: now.direction, now))
            now = self.run(lambda now, parts: advance(now, sum(parts)), now, parts)
        self.whole = self.run(lambda now: now.x, now)
        self.gram = result(self.run(gram_of, self.whole, factors=len(rotation)))


def _as_tasks(problem: Problem) -> tuple[Any, Any]:
    """Return the tasks that a problem holds in the place of its vectors, and its other fields."""
    return problem.vectors, problem[1:]


def _rows(part: Dataset) -> Sparse:
    return with_taste(part.histories.taste)


def _aligned(vectors: Floats) -> Floats:
    return np.positive(vectors, out=padded(*vectors.shape))


def _turned_copy(vectors: Floats, rotation: Floats) -> Floats:
    turn(copy := _aligned(vectors), rotation)
    return copy
