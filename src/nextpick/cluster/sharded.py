"""A Dataset whose histories stay on the workers, in shards of consecutive users."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from nextpick.cluster.workers import Task, Workers
from nextpick.data.dataset import Dataset
from nextpick.data.events import BLANKS, Events
from nextpick.data.histories import PAIR_COLUMNS, Histories
from nextpick.data.sessions import Sessions
from nextpick.kernels.sparse import Sparse
from nextpick.storage.model_file import Streamed
from nextpick.support.arrays import Array, Floats, Ints
from nextpick.support.errors import NextpickError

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


class ShardedDataset(Dataset):
    """A Dataset that answers only what adds up over its shards of users.

    It has no `histories` or `anonymous` of its own.
    """

    workers: Workers
    shards: Shards  # each is a Dataset of its users
    sampled_examples: list[str]

    def __repr__(self) -> str:
        return f"<Dataset on a cluster: {len(self.users):,} users, {len(self.items):,} items>"

    @property
    def events(self) -> Events:
        """Always an error, since no one machine holds the events."""
        raise NextpickError("That needs all the events on one machine. Read them without cluster=.")

    def examples(self) -> list[str]:
        return self.sampled_examples

    def of_parts(self, measure: Measure) -> Iterator[Any]:
        tasks = [self.workers.run(_measured, part, measure=measure) for part in self.shards.parts]
        return self.workers.each(tasks)

    @property
    def has_histories(self) -> bool:
        return True

    @cached_property
    def has_times(self) -> bool:
        return bool(self.total(lambda part: part.has_times))

    @cached_property
    def newest(self) -> float:
        return float(np.fmax.reduce(list(self.of_parts(lambda part: part.newest))))

    def by_item(self, rows: Callable[[Dataset], Sparse]) -> Shards:
        """Return a users-by-items matrix transposed, as even shards.

        `rows` gives the matrix's rows for one shard of users.
        """
        lengths = self.total(lambda part: rows(part).column_counts()).astype(np.int64)
        count, done = len(self.shards.parts), np.cumsum(lengths + 1)
        cuts = np.searchsorted(done, np.arange(1, count) * done[-1] / count)
        bounds = np.unique([0, *cuts, len(lengths)])
        spans, users = Shards([], bounds).spans, len(self.users)

        def cut(part: Dataset, first: int) -> list[Sparse]:
            matrix = rows(uncached(part)).transposed()
            matrix = matrix._replace(columns=matrix.columns + np.int32(first), width=users)
            return [matrix.take(np.arange(span.start, span.stop)) for span in spans]

        partitions = [
            self.workers.run(cut, part, first=span.start)
            for part, span in zip(self.shards.parts, self.shards.spans, strict=True)
        ]
        by_span = self.workers.shuffled(partitions, len(spans))
        return Shards([self.workers.run(side_by_side, each) for each in by_span], bounds)

    def streamed(self) -> Dataset:
        """Return an ordinary Dataset for saving, whose large arrays come one shard at a time."""
        nameless = self.total(lambda part: len(part.anonymous))
        of_nameless = partial(self._stream, nameless, lambda part: len(part.anonymous))
        by_item = None
        if self.items.offers is not self.items:
            parts = [self.workers.run(Dataset.item_view, part) for part in self.shards.parts]
            view = self.copy_with(items=self.items.offers, shards=Shards(parts, self.shards.bounds))
            by_item = view._streamed_histories()
        anonymous = {
            name: of_nameless(attrgetter(f"anonymous.{name}"), blank)
            for name, blank in (BLANKS | {"user": np.int32(0), "item": np.int32(0)}).items()
        }
        return Dataset(
            items=self.items,
            users=self.users,
            histories=self._streamed_histories(),
            item_histories=by_item,
            sessions=self._streamed_sessions(),
            anonymous=Events(**anonymous),
            interpretation=self.interpretation,
            accounts=self.accounts,
            actions=sorted(set().union(*self.of_parts(lambda part: part.actions or ()))),
            log=None,
            users_written_at=self.users_written_at,
        )

    def _streamed_histories(self) -> Histories:
        lengths = np.concatenate(list(self.of_parts(lambda part: part.histories.taste.lengths)))
        starts = np.append(0, np.cumsum(lengths))
        pairs = int(starts[-1])
        of_pairs = partial(self._stream, pairs, lambda part: len(part.histories.taste.columns))
        columns = of_pairs(lambda part: part.histories.taste.columns, np.int32(0))
        values: Any = np.ones(1, np.float32)  # which the file leaves out, however many there are
        if self.total(lambda part: (part.histories.taste.values != 1).any()):
            values = of_pairs(lambda part: part.histories.taste.values, np.float32(0))
        optional = {
            name: of_pairs(attrgetter(f"histories.{name}"), blank)
            for name, blank in (BLANKS | {"count": np.float32(1)}).items()
            if name in PAIR_COLUMNS
        }
        if self.total(lambda part: part.histories.acted is not None):
            optional["acted"] = of_pairs(lambda part: part.histories.action_times(), BLANKS["time"])
        if self.total(lambda part: part.histories.by_action is not None):
            actions = set().union(*self.of_parts(lambda part: set(_standing(part))))
            optional["by_action"] = {
                name: of_pairs(lambda part, name=name: _standing(part).get(name), np.zeros(2, "f4"))  # type: ignore[misc]
                for name in sorted(actions)
            }
            if self.total(lambda part: part.histories.latest is not None):
                optional["latest"] = {
                    name: of_pairs(partial(_times_of, name), BLANKS["time"])
                    for name in sorted(actions)
                }
        return Histories(taste=Sparse(starts, columns, values, len(self.items)), **optional)

    def _stream(self, size: int, count: Measure, pick: Measure, blank: Any) -> Any:
        """Return a column of `size` rows that comes shard by shard, or None if no shard has it.

        `pick` takes it from a shard. One that lacks it gives as many blanks as `count` says.
        """
        if not self.total(lambda part: pick(part) is not None):
            return None

        def filled(part: Dataset) -> Array:
            cells = pick(part)
            return np.full((count(part), *np.shape(blank)), blank) if cells is None else cells

        shape = size, *np.shape(blank)
        return Streamed(shape, np.asarray(blank).dtype, lambda: self.of_parts(filled))

    def _streamed_sessions(self) -> Sessions | None:
        if not self.total(lambda part: part.sessions is not None):
            return None

        def parts(pick: Callable[[Sessions], Any]) -> Iterator[Array]:
            none = np.empty(0, np.int32)
            return self.of_parts(lambda part: pick(part.sessions) if part.sessions else none)

        def stream(pick: Callable[[Sessions], Any], size: int, kind: type) -> Any:
            return Streamed((size,), np.dtype(kind), lambda: parts(pick))

        starts = np.append(0, np.concatenate(list(parts(lambda own: own.items.lengths))).cumsum())
        columns = stream(lambda own: own.items.columns, int(starts[-1]), np.int32)
        users = zip(parts(lambda own: own.user), self.shards.bounds.tolist(), strict=False)
        start = stream(lambda own: own.start, len(starts) - 1, np.float64)
        return Sessions(
            user=np.concatenate([own + first for own, first in users]),
            items=Sparse(starts, columns, np.ones(1, np.float32), len(self.items)),
            start=start if self.has_order else None,
        )


def side_by_side(parts: Sequence[Sparse]) -> Sparse:
    """Return as one matrix several of the same shape, whose entries are in different columns."""
    height = parts[0].height
    rows = np.arange(height)[:, None] + height * np.arange(len(parts))
    interleaved = Sparse.stack(parts).take(rows.ravel())
    return interleaved._replace(starts=interleaved.starts[:: len(parts)].copy())


def _times_of(action: str, part: Dataset) -> Any:
    return part.histories.times_of(action, part.interpretation)


def _standing(part: Dataset) -> dict[str, Floats]:
    return part.histories.standing(part.interpretation)


def uncached(part: Dataset) -> Dataset:
    """Return a copy of a shard, so that what is cached on it does not stay in a worker's memory."""
    return part.copy_with(histories=part.histories.copy_with())


def _measured(part: Dataset, measure: Measure) -> Any:
    return measure(uncached(part))
