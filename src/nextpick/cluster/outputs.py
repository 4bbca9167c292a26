"""Lists and histories, written by the workers as a folder of Parquet that appears whole."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from nextpick.cluster.sharded import ShardedDataset
from nextpick.cluster.workers import Task, Workers
from nextpick.data.dataset import Dataset
from nextpick.kernels.pool import blocks_of
from nextpick.recommender import Recommender
from nextpick.request import OPTIONS_FOR
from nextpick.storage.atomic import new_folder
from nextpick.storage.tables import write_table
from nextpick.support.arrays import Texts
from nextpick.support.errors import NextpickError, collected_notes, log, plural, printable

USERS_IN_PART = 50_000

Opening = Callable[[Path], Recommender]

# What a client raises once it has lost its scheduler. Tidying up must not hide the first error.
_NO_SCHEDULER = OSError, RuntimeError


def write_lists(
    cluster: Any,
    model: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    load: Opening,
    options: dict[str, Any],
) -> None:
    """Have the workers write every customer's list into a new folder of Parquet.

    `load` opens the model file, here and on each worker. `options` are those of `recommend_all`.
    """
    if Path(folder).suffix.lower() in (".csv", ".jsonl"):
        raise NextpickError(f"A cluster writes a folder of Parquet, not {folder}. Name a folder.")
    path = Path(model).expanduser().resolve()
    stamp, recommender = _stamp(path), load(path)
    # Workers may not see the files that the options name, so those are read here.
    k, reasons = options.pop("k", None), options.pop("reasons", False)
    request = recommender.request(k, options, "batch")
    options = {name: getattr(request, name) for name in (*OPTIONS_FOR["batch"], "k")}
    options["reasons"] = reasons
    recommender.recommend_all(users=[], **options)  # a mistake in the options is found here
    ids, workers = recommender.data.customer_ids, Workers(cluster)
    users = len(ids)
    if not users:
        raise NextpickError("The model knows no users.")
    workers.check_visible(path)
    blocks = blocks_of(users, min(USERS_IN_PART, -(-users // workers.slots)))
    opening = partial(_opened, path, stamp, load)
    write = partial(workers.run, _write_lists, opening=opening, options=options)
    try:
        _fill(workers, folder, [partial(write, users=ids[block]) for block in blocks])
    finally:
        with suppress(*_NO_SCHEDULER):
            workers.client.run(_forget_model)
    log.info(printable(f"Wrote lists for {plural(users, 'user')} to {folder}"))


def write_histories(data: Dataset, folder: str | os.PathLike[str]) -> None:
    """Have the workers write a ShardedDataset's merged histories into a new folder of Parquet."""
    assert isinstance(data, ShardedDataset)
    writers = [partial(data.workers.run, _write_history, part) for part in data.shards.parts]
    _fill(data.workers, folder, writers)


def _fill(
    workers: Workers, folder: str | os.PathLike[str], writers: Sequence[Callable[..., Task]]
) -> None:
    """Make the folder. Each writer submits a task that writes one part to its `target`."""
    with new_folder(folder) as filling:
        workers.check_visible(filling)
        tasks = [write(target=filling / f"part-{n:05}.parquet") for n, write in enumerate(writers)]
        try:
            workers.finish(tasks, "Writing")
        except BaseException:
            with suppress(*_NO_SCHEDULER):
                workers.client.cancel(tasks)
            raise
        for unfinished in filling.glob(".*"):  # left by a worker that died
            unfinished.unlink()


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, int(path.stat().st_mtime)) if path.exists() else None


@lru_cache(1)
def _opened(model: Path, stamp: tuple[int, int] | None, load: Opening) -> Recommender:
    if _stamp(model) != stamp:
        raise NextpickError(
            f"{model} changed while its lists were written, or differs on a worker."
        )
    return load(model)


def _forget_model() -> None:
    _opened.cache_clear()


def _write_lists(
    opening: Callable[[], Recommender], users: Texts, options: dict[str, Any], target: Path
) -> None:
    with collected_notes():  # the client has shown them
        write_table(opening().batch(users=users, **options), target)


def _write_history(part: Dataset, target: Path) -> None:
    pairs = part.histories.as_events()
    columns: dict[str, Any] = {
        "user_id": part.users.ids[pairs.user],
        f"{part.items.noun}_id": part.items.product_ids[pairs.item],
        "weight": pairs.filled("weight"),
    }
    if part.interpretation.scale:
        columns["rating"] = pairs.filled("rating")
    if pairs.time is not None:
        columns["time"] = pd.to_datetime(pairs.time, unit="s").to_numpy()
    elif pairs.position is not None:
        columns["position"] = pairs.position
    write_table(columns, target)
