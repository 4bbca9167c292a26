"""Each model's own steps, run on shards."""

import os
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.cluster.sharded import ShardedDataset, Shards, side_by_side
from nextpick.cluster.workers import Task, Workers, result
from nextpick.data.dataset import Dataset
from nextpick.data.series import Series
from nextpick.errors import NextpickError, listing
from nextpick.kernels.gram import lower_gram
from nextpick.kernels.least_squares import Problem, improve, padded
from nextpick.kernels.neighbours import Index, nearest
from nextpick.kernels.select import top_k
from nextpick.kernels.sparse import Sparse
from nextpick.models.als import ALS, with_taste
from nextpick.models.als_side import Side, first_vectors, gram_of, turn_into
from nextpick.models.base import Model
from nextpick.models.ease import EASE
from nextpick.models.ease_weights import ItemColumns, weights_from_gram
from nextpick.models.item_knn import ItemKNN
from nextpick.models.knowledge import Knowledge
from nextpick.models.neighbourhood import Neighbourhood
from nextpick.models.popular import Popular
from nextpick.ranking.fallbacks import fit_fallbacks
from nextpick.recommender import Recommender, load
from nextpick.storage.model_file import Streamed, check_replaceable


def train_sharded(
    data: ShardedDataset,
    model: Model,
    knowledge: Knowledge | None,
    seed: int,
    out: str | os.PathLike[str] | None,
) -> Recommender:
    check_model(model)
    if out is None:
        raise NextpickError("A cluster streams the model into a file. Pass out=PATH.")
    check_replaceable(out)
    given = [knowledge.fitted(data)] if knowledge else []
    fitted = model.fitted(data, seed, FITS[model.name])
    fallbacks, series, written = (
        fit_fallbacks(data, fitted, given),
        Series.of(data),
        data.streamed(),
    )
    for each in fitted, *fallbacks:
        each.rebind(written)
    Recommender(data=written, model=fitted, fallbacks=fallbacks, series=series).save(out)
    return load(out)


def check_model(model: Model) -> None:
    if model.name not in FITS:
        raise NextpickError(
            f"{model.name} does not train on a cluster. Pass --model and one of: {listing(FITS)}."
        )


def _fit_item_knn(model: ItemKNN, data: ShardedDataset) -> None:
    scaling = model.scaling
    by_item, _ = data.by_item(lambda part: Neighbourhood(part, scaling, 0).by_user)
    model.nearest = _nearest(data.workers, by_item, model.neighbors, model.shrink)


def _fit_ease(model: EASE, data: ShardedDataset) -> None:
    model.fit_to(data, _ShardedColumns(data))


def _fit_als(model: ALS, data: ShardedDataset) -> None:
    def rows(part: Dataset) -> Sparse:
        return with_taste(part.histories.taste)

    workers = data.workers
    by_user = Shards([workers.run(rows, part) for part in data.shards.parts], data.shards.bounds)
    lengths = np.concatenate(
        list(workers.each([workers.run(lambda m: m.lengths, part) for part in by_user.parts]))
    )
    users, items = (
        _ShardedSide(workers, by_user, lengths),
        _ShardedSide(workers, *data.by_item(rows)),
    )
    model.alternate(data, users, items)
    model.item_vectors, solved = result(items.whole()), users.parts
    shape = len(data.users), model.item_vectors.shape[1]
    model.user_vectors = Streamed(shape, np.dtype(np.float32), lambda: workers.each(solved))  # type: ignore[assignment]


FITS: dict[str, Callable[[Any, Any], None]] = {
    Popular.name: Popular.fit,
    ItemKNN.name: _fit_item_knn,
    EASE.name: _fit_ease,
    ALS.name: _fit_als,
}


def _nearest(workers: Workers, by_item: Shards, k: int, shrink: float) -> Sparse:
    """Each shard of items is compared with each, and keeps the best of all."""
    width = int(by_item.bounds[-1])

    def search(queries: Sparse, index: Index, first: int, offset: int) -> Sparse:
        found = nearest(queries, index, k, shrink, np.arange(queries.height) + first - offset)
        return found._replace(columns=found.columns + np.int32(offset), width=width)

    def best(parts: list[Sparse]) -> Sparse:
        joined = side_by_side(parts)
        anything = np.broadcast_to(True, (joined.height, width))
        columns, values = top_k(joined, anything, min(k, width), above=0)
        return Sparse.of(
            (columns >= 0).sum(axis=1), columns[columns >= 0], values[columns >= 0], width
        )

    indexes = [
        workers.run(lambda part: Index.of(part.transposed()), part) for part in by_item.parts
    ]
    firsts = by_item.bounds.tolist()
    rows = [
        workers.run(
            best,
            [
                workers.run(search, part, index, first=first, offset=offset)
                for index, offset in zip(indexes, firsts, strict=False)
            ],
        )
        for part, first in zip(by_item.parts, firsts, strict=False)
    ]
    return Sparse.stack(list(workers.each(rows, "Comparing items")))


class _ShardedColumns(ItemColumns):
    def __init__(self, data: ShardedDataset) -> None:
        self.data, self.workers, self.liked = data, data.workers, np.flatnonzero(data.fans)
        self._by_item: Shards | None = None

    def all_weights(self, regularization: float) -> Floats:
        liked = self.liked

        def add(part: Dataset, *earlier: Floats) -> Floats:
            gram = lower_gram(part.histories.but().likes.transposed().take(liked))
            return np.add(gram, earlier[0], out=gram) if earlier else gram

        def invert(grams: list[Floats]) -> Floats:
            return weights_from_gram(sum(grams[1:], grams[0].copy()), regularization)

        # A chain of shards for each worker, so that few of these large matrices exist at once.
        chains: list[list[Task]] = [[] for _ in self.data.shards.parts[: self.workers.slots]]
        for place, part in enumerate(self.data.shards.parts):
            chain = chains[place % len(chains)]
            chain[:] = [self.workers.run(add, part, *chain)]
        return result(self.workers.run(invert, [chain[0] for chain in chains]))

    def nearest(self, k: int) -> Sparse:
        self._by_item, _ = self.data.by_item(lambda part: part.histories.likes)
        found = _nearest(self.workers, self._by_item, k, 0).take(self.liked)
        return found._replace(
            columns=np.searchsorted(self.liked, found.columns).astype(np.int32),
            width=len(self.liked),
        )

    def map(self, work: Callable[[int, Sparse], Sparse], groups: list[Ints]) -> list[Sparse]:
        assert self._by_item is not None

        def gathered(pieces: list[Sparse], number: int, places: Ints) -> Sparse:
            return work(number, Sparse.stack(pieces).take(places))

        solved = []
        for number, group in enumerate(groups):
            items = np.sort(self.liked[group])
            ends = pairwise(np.searchsorted(items, self._by_item.bounds))
            pieces = [
                self.workers.run(Sparse.take, part, rows=items[start:stop] - span.start)
                for part, span, (start, stop) in zip(
                    self._by_item.parts, self._by_item.spans, ends, strict=True
                )
            ]
            solved.append(
                self.workers.run(
                    gathered,
                    pieces,
                    number=number,
                    places=np.searchsorted(items, self.liked[group]),
                )
            )
        return list(self.workers.each(solved, "Solving blocks of items"))


class _ShardedSide(Side):
    """A task must not change its inputs, so each step copies vectors, and turns them then."""

    def __init__(self, workers: Workers, rows: Shards, lengths: Ints) -> None:
        self.workers, self.shards, self.lengths = workers, rows, lengths

    def start(self, factors: int, ridge: Floats, seed: int | None) -> None:
        def begin(rows: Sparse, earlier: int) -> Floats:
            return first_vectors(rows.lengths, factors, seed, earlier)

        shards, run = list(zip(self.shards.parts, self.shards.spans, strict=True)), self.workers.run
        self.factors = factors
        self._pending: Floats = np.eye(factors, dtype=np.float32)
        self._ridges = [ridge[span] for _, span in shards]
        self.parts = [
            run(begin, rows, earlier=int(np.count_nonzero(self.lengths[: span.start])))
            for rows, span in shards
        ]

    def gram(self) -> Floats:
        grams = [self.workers.run(gram_of, part, factors=self.factors) for part in self.parts]
        return self._pending.T @ sum(self.workers.each(grams)) @ self._pending

    def turn(self, rotation: Floats) -> None:
        self._pending = self._pending @ rotation

    def whole(self) -> Task:
        return self.workers.run(_turned, self.parts, rotation=self._pending)

    def solve(self, fixed: Side, gram: Floats, extra_confidence: float, steps: int) -> None:
        assert isinstance(fixed, _ShardedSide)

        def step(
            rows: Sparse, before: Floats, others: Floats, rotation: Floats, ridge: Floats
        ) -> Floats:
            vectors = _turned([before], rotation)
            improve(vectors, rows, Problem(others, gram, extra_confidence), ridge, steps)
            return vectors

        others = fixed.whole()
        self.parts = [
            self.workers.run(step, rows, before, others, rotation=self._pending, ridge=ridge)
            for rows, before, ridge in zip(self.shards.parts, self.parts, self._ridges, strict=True)
        ]
        self._pending = np.eye(self.factors, dtype=np.float32)


def _turned(parts: Sequence[Floats], rotation: Floats) -> Floats:
    whole = padded(sum(map(len, parts)), len(rotation))
    for part, target in zip(
        parts,
        np.split(whole, np.cumsum([len(each) for each in parts[:-1]], dtype=int)),
        strict=True,
    ):
        turn_into(target, part, rotation)
    return whole
