"""The large arrays of a ShardedDataset, as they come into a model file one shard at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from nextpick.cluster.shards import Measure, OnWorkers, Shards
from nextpick.data.dataset import Dataset
from nextpick.data.events import BLANKS, Events
from nextpick.data.histories import PAIR_COLUMNS, Histories
from nextpick.data.sessions import Sessions
from nextpick.kernels.sparse import Sparse
from nextpick.storage.model_file import Streamed
from nextpick.support.arrays import Array, Floats

_AT_HAND = "items", "users", "interpretation", "accounts", "users_written_at"
_OF_FEEDBACK = "hidden", "removed", "feedback", "fingerprint"


def streamed(data: OnWorkers) -> Dataset:
    """Return an ordinary Dataset for saving, whose large arrays come one shard at a time."""
    nameless = data.total(lambda part: len(part.anonymous))
    of_nameless = partial(_stream, data, nameless, lambda part: len(part.anonymous))
    by_item = None
    if data.items.offers is not data.items:
        parts = [data.workers.run(Dataset.item_view, part) for part in data.shards.parts]
        view = data.copy_with(items=data.items.offers, shards=Shards(parts, data.shards.bounds))
        by_item = histories_of(view)
    anonymous = {
        name: of_nameless(attrgetter(f"anonymous.{name}"), blank)
        for name, blank in (BLANKS | {"user": np.int32(0), "item": np.int32(0)}).items()
    }
    return Dataset(
        histories=histories_of(data),
        item_histories=by_item,
        sessions=_sessions_of(data),
        anonymous=Events(**anonymous),
        actions=sorted(set().union(*data.of_parts(lambda part: part.actions or ()))),
        log=None,
        **{name: getattr(data, name) for name in (*_AT_HAND, *_OF_FEEDBACK)},
    )


def histories_of(data: OnWorkers) -> Histories:
    """Return the histories of all users, of which only the lengths are at hand."""
    lengths = np.concatenate(list(data.of_parts(lambda part: part.histories.taste.lengths)))
    starts = np.append(0, np.cumsum(lengths))
    pairs = int(starts[-1])
    of_pairs = partial(_stream, data, pairs, lambda part: len(part.histories.taste.columns))
    columns = of_pairs(lambda part: part.histories.taste.columns, np.int32(0))
    values: Any = np.ones(1, np.float32)  # which the file leaves out, however many there are
    if data.total(lambda part: (part.histories.taste.values != 1).any()):
        values = of_pairs(lambda part: part.histories.taste.values, np.float32(0))
    optional = {
        name: of_pairs(attrgetter(f"histories.{name}"), blank)
        for name, blank in (BLANKS | {"count": np.float32(1)}).items()
        if name in PAIR_COLUMNS
    }
    if data.total(lambda part: part.histories.acted is not None):
        optional["acted"] = of_pairs(lambda part: part.histories.action_times(), BLANKS["time"])
    if data.total(lambda part: part.histories.by_action is not None):
        actions = set().union(*data.of_parts(lambda part: set(_standing(part))))
        optional["by_action"] = {
            name: of_pairs(lambda part, name=name: _standing(part).get(name), np.zeros(2, "f4"))  # type: ignore[misc]
            for name in sorted(actions)
        }
        if data.total(lambda part: part.histories.latest is not None):
            optional["latest"] = {
                name: of_pairs(partial(_times_of, name), BLANKS["time"]) for name in sorted(actions)
            }
    return Histories(taste=Sparse(starts, columns, values, len(data.items)), **optional)


def _stream(data: OnWorkers, size: int, count: Measure, pick: Measure, blank: Any) -> Any:
    """Return a column of `size` rows that comes shard by shard, or None if no shard has it.

    `pick` takes it from a shard. One that lacks it gives as many blanks as `count` says.
    """
    if not data.total(lambda part: pick(part) is not None):
        return None

    def filled(part: Dataset) -> Array:
        cells = pick(part)
        return np.full((count(part), *np.shape(blank)), blank) if cells is None else cells

    shape = size, *np.shape(blank)
    return Streamed(shape, np.asarray(blank).dtype, lambda: data.of_parts(filled))


def _sessions_of(data: OnWorkers) -> Sessions | None:
    if not data.total(lambda part: part.sessions is not None):
        return None

    def parts(pick: Callable[[Sessions], Any]) -> Iterator[Array]:
        none = np.empty(0, np.int32)
        return data.of_parts(lambda part: pick(part.sessions) if part.sessions else none)

    def stream(pick: Callable[[Sessions], Any], size: int, kind: type) -> Any:
        return Streamed((size,), np.dtype(kind), lambda: parts(pick))

    starts = np.append(0, np.concatenate(list(parts(lambda own: own.items.lengths))).cumsum())
    columns = stream(lambda own: own.items.columns, int(starts[-1]), np.int32)
    users = zip(parts(lambda own: own.user), data.shards.bounds.tolist(), strict=False)
    start = stream(lambda own: own.start, len(starts) - 1, np.float64)
    return Sessions(
        user=np.concatenate([own + first for own, first in users]),
        items=Sparse(starts, columns, np.ones(1, np.float32), len(data.items)),
        start=start if data.has_order else None,
    )


def _times_of(action: str, part: Dataset) -> Any:
    return part.histories.times_of(action, part.interpretation)


def _standing(part: Dataset) -> dict[str, Floats]:
    return part.histories.standing(part.interpretation)
