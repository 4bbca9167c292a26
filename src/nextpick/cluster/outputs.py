"""Lists and histories, written by the workers as a folder of Parquet that appears whole."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from nextpick.cluster.sharded import ShardedDataset
from nextpick.cluster.workers import Task, Workers
from nextpick.data.dataset import Dataset
from nextpick.data.results import frame_of
from nextpick.errors import NextpickError, collected_notes, log, plural, printable
from nextpick.kernels.pool import blocks_of
from nextpick.recommender import Recommender, load
from nextpick.storage.atomic import new_folder
from nextpick.storage.tables import write_table

USERS_IN_PART = 50_000


def write_lists(
    cluster: Any,
    model: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    options: dict[str, Any],
) -> None:
    path = Path(model).expanduser().resolve()
    stamp, recommender = _stamp(path), load(path)
    recommender.recommend_all(users=[], **options)  # a mistake in the options is found here
    users, workers = len(recommender.data.users), Workers(cluster)
    if not users:
        raise NextpickError("The model knows no users.")
    workers.check_visible(path)
    with new_folder(folder) as partial:
        workers.check_visible(partial)
        blocks = blocks_of(users, min(USERS_IN_PART, -(-users // workers.slots)))
        tasks = [
            workers.run(
                _write_lists,
                model=path,
                stamp=stamp,
                users=block,
                options=options,
                target=_part(partial, n),
            )
            for n, block in enumerate(blocks)
        ]
        try:
            _wait(workers, tasks, partial)
        finally:
            workers.client.run(_forget_model)
    log.info(printable(f"Wrote lists for {plural(users, 'user')} to {folder}"))


def write_histories(data: Dataset, folder: str | os.PathLike[str]) -> None:
    assert isinstance(data, ShardedDataset)
    with new_folder(folder) as partial:
        data.workers.check_visible(partial)
        tasks = [
            data.workers.run(_write_history, part, target=_part(partial, n))
            for n, part in enumerate(data.shards.parts)
        ]
        _wait(data.workers, tasks, partial)


def _wait(workers: Workers, tasks: Sequence[Task], folder: Path) -> None:
    try:
        workers.finish(tasks, "Writing")
    except BaseException:
        workers.client.cancel(tasks)
        raise
    for unfinished in folder.glob(".*"):  # left by a worker that died
        unfinished.unlink()


def _part(folder: Path, number: int) -> Path:
    return folder / f"part-{number:05}.parquet"


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, int(path.stat().st_mtime)) if path.exists() else None


@lru_cache(1)
def _opened(model: Path, stamp: tuple[int, int] | None) -> Recommender:
    if _stamp(model) != stamp:
        raise NextpickError(
            f"{model} changed while its lists were written, or differs on a worker."
        )
    return load(model)


def _forget_model() -> None:
    _opened.cache_clear()


def _write_lists(
    model: Path, stamp: tuple[int, int] | None, users: slice, options: dict[str, Any], target: Path
) -> None:
    recommender = _opened(model, stamp)
    with collected_notes():  # the client has shown them
        write_table(
            recommender.recommend_all(users=recommender.data.users.ids[users], **options), target
        )


def _write_history(part: Dataset, target: Path) -> None:
    pairs = part.histories.as_events()
    columns = {
        "user_id": part.users.ids[pairs.user],
        "item_id": part.items.ids[pairs.item],
        "weight": pairs.filled("weight"),
    }
    frame = frame_of(**columns, **({"rating": pairs.filled("rating")} if part.rules.scale else {}))
    write_table(
        frame if pairs.time is None else frame.assign(time=pd.to_datetime(pairs.time, unit="s")),
        target,
    )
