"""Shards: consecutive blocks of users or of items, each held by a worker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from nextpick.cluster.workers import Task, Workers
from nextpick.data.dataset import Dataset, Place
from nextpick.data.entities import Catalogue, Entities, are_guests
from nextpick.data.events import Events
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Array, Bools, Ints

Measure = Callable[[Dataset], Any]  # of one shard


@dataclass(frozen=True)
class Shards:
    """Consecutive blocks of a matrix's rows: a task for each, and the bounds between them."""

    parts: Sequence[Task]
    bounds: Ints

    @property
    def spans(self) -> list[slice]:
        """The rows of each block, as a slice."""
        return [slice(*ends) for ends in pairwise(self.bounds.tolist())]


class OnWorkers(Dataset):
    """What fitting and saving use of a `ShardedDataset`."""

    workers: Workers
    shards: Shards  # each is a Dataset of its users
    is_sampled: Bools  # for each user

    def of_parts(self, measure: Measure) -> Iterator[Any]:
        return of_each(self.workers, self.shards, measure)


def of_each(workers: Workers, shards: Shards, measure: Measure) -> Iterator[Any]:
    """Yield `measure` of each shard of users, in their order."""
    return workers.each([workers.run(_measured, part, measure=measure) for part in shards.parts])


def _measured(part: Dataset, measure: Measure) -> Any:
    return measure(uncached(part))


def of_users(workers: Workers, logs: list[list[Task]], known: Dataset, bounds: Ints) -> Shards:
    """Return shards that are each a Dataset of their users, with the ids of `known`.

    `logs` has the pieces of each shard's events, in which users have their positions among all.
    """
    items, users = workers.hold(known.items), known.users
    everyone = len(users), bool(are_guests(users.ids).all())
    parts = [
        workers.run(
            _merge,
            pieces,
            items,
            users=users.take(np.arange(first, end)),
            place=Place(first, *everyone),
            interpretation=known.interpretation,
        )
        for pieces, (first, end) in zip(logs, pairwise(bounds.tolist()), strict=True)
    ]
    return Shards(parts, bounds)


def _merge(
    pieces: list[Events],
    items: Catalogue,
    users: Entities,
    place: Place,
    interpretation: Interpretation,
) -> Dataset:
    log = Events.joined(pieces)
    log.user[log.user >= 0] -= place.first_user
    return Dataset.of(log, items, users, interpretation).copy_with(place=place)


def even_bounds(sizes: Array, count: int) -> Ints:
    """Return the bounds of up to `count` blocks of rows, whose sizes add up about equally."""
    done = np.cumsum(sizes + 1)
    cuts = np.searchsorted(done, np.arange(1, count) * done[-1] / count)
    return np.unique([0, *cuts, len(sizes)])


def side_by_side(parts: Sequence[Sparse]) -> Sparse:
    """Return as one matrix several of the same shape, whose entries are in different columns."""
    height = parts[0].height
    rows = np.arange(height)[:, None] + height * np.arange(len(parts))
    interleaved = Sparse.stack(parts).take(rows.ravel())
    return interleaved._replace(starts=interleaved.starts[:: len(parts)].copy())


def uncached(part: Dataset) -> Dataset:
    """Return a copy of a shard, so that what is cached on it does not stay in a worker's memory."""
    return part.copy_with(histories=part.histories.copy_with())
