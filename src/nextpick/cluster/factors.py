"""als with both of its sides in shards. Each task runs one machine's step on its shard."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.cluster.sharded import ShardedDataset, Shards
from nextpick.cluster.workers import Task, Workers, result
from nextpick.data.dataset import Dataset
from nextpick.kernels.lanes import padded
from nextpick.kernels.least_squares import Problem
from nextpick.kernels.sparse import Sparse
from nextpick.models.als import ALS, with_taste
from nextpick.models.als_side import Side, turn
from nextpick.storage.model_file import Streamed


def fit_als(model: ALS, data: ShardedDataset) -> None:
    def rows(part: Dataset) -> Sparse:
        return with_taste(part.histories.taste)

    workers = data.workers
    by_user = Shards([workers.run(rows, part) for part in data.shards.parts], data.shards.bounds)
    lengths = np.concatenate(list(data.of_parts(lambda part: rows(part).lengths)))
    users, items = ShardedSide(workers, by_user, lengths), ShardedSide(workers, *data.by_item(rows))
    model.alternate(data, users, items)
    model.item_vectors = result(items.whole())
    shape, solved = (len(data.users), model.item_vectors.shape[1]), users.parts
    model.user_vectors = Streamed(  # type: ignore[assignment]
        shape, np.dtype(np.float32), lambda: (each.vectors for each in workers.each(solved))
    )


class _Solved(NamedTuple):
    vectors: Floats
    gram: Floats


class ShardedSide(Side):
    """A task must not change its inputs, so vectors are turned only when they are next copied."""

    _pending: Floats  # the rotation that they are owed

    def __init__(self, workers: Workers, rows: Shards, lengths: Ints) -> None:
        self.workers, self.shards, self.lengths = workers, rows, lengths

    def start(self, factors: int, ridge: Floats, seed: int | None, earlier: int = 0) -> None:
        def begin(rows: Sparse, ridge: Floats, earlier: int) -> _Solved:
            side = Side(rows)
            side.start(factors, ridge, seed, earlier)
            return _Solved(side.vectors, side.gram)

        self.factors, self.ridge, active = factors, ridge, np.append(0, np.cumsum(self.lengths > 0))
        self._adopt(
            [
                self.workers.run(begin, rows, ridge=ridge[span], earlier=int(active[span.start]))
                for rows, span in zip(self.shards.parts, self.shards.spans, strict=True)
            ]
        )

    def turned(self, rotation: Floats) -> Task:  # type: ignore[override]
        self._pending = self._pending @ rotation
        return self.whole()

    def whole(self) -> Task:
        def turned(parts: list[_Solved], rotation: Floats) -> Floats:
            turn(vectors := _joined(parts), rotation)
            return vectors

        return self.workers.run(turned, self.parts, rotation=self._pending)

    def solve(self, problem: Problem, rotation: Floats, steps: int) -> None:
        fixed, rest = cast(Task, problem.vectors), problem[1:]  # as `turned` gave them
        rotation = self._pending @ rotation

        def step(rows: Sparse, before: _Solved, fixed: Floats, ridge: Floats) -> _Solved:
            side = Side(rows)
            side.start(len(rotation), ridge, None)
            side.vectors[:] = before.vectors
            side.solve(Problem(fixed, *rest), rotation, steps)
            return _Solved(side.vectors, side.gram)

        shards = zip(self.shards.parts, self.parts, self.shards.spans, strict=True)
        self._adopt(
            [
                self.workers.run(step, rows, before, fixed, ridge=self.ridge[span])
                for rows, before, span in shards
            ]
        )

    def _adopt(self, parts: list[Task]) -> None:
        self.parts = parts
        self._pending = np.eye(self.factors, dtype=np.float32)
        grams = [self.workers.run(lambda solved: solved.gram, part) for part in parts]
        self.gram = result(self.workers.run(sum, grams))


def _joined(parts: Sequence[_Solved]) -> Floats:
    vectors = [each.vectors for each in parts]
    return np.concatenate(vectors, out=padded(sum(map(len, vectors)), vectors[0].shape[1]))
