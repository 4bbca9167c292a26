"""The calls that work both on this machine and, with `cluster=`, on a Dask cluster.

`cluster` is a scheduler's address or a `distributed.Client`. Nothing here starts one.
"""

import os
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from nextpick import recommender
from nextpick.auto import tuning
from nextpick.data.dataset import Dataset
from nextpick.feedback.address import usual_address
from nextpick.kernels import pool
from nextpick.models.base import Model
from nextpick.models.knowledge.model import Knowledge
from nextpick.reading import dataset
from nextpick.recommender import Recommender
from nextpick.registry import DEFAULT_MODEL, build
from nextpick.support.errors import NextpickError, missing_extra

Place = str | os.PathLike[str]


@wraps(dataset.read)
def read(events: Any = None, *, cluster: Any = None, **options: Any) -> Dataset:
    if cluster is None:
        return dataset.read(events, **options)
    return cluster_module("reading").read_sharded(cluster, events, options)


def train(
    data: Dataset | Place,
    model: Model | str | None = None,
    *,
    knowledge: Knowledge | None = None,
    seed: int = 0,
    threads: int | None = None,
    out: Place | None = None,
    force: bool = False,
    cluster: Any = None,
) -> Recommender:
    """Fit a model, by default `auto`, and the fallbacks that answer for new users and items.

    The hard conditions of `knowledge` hold for every list; its preferences serve newcomers. With
    `out` it is saved too. With `cluster`, `data` is the path of Parquet events, or what
    `read(..., cluster=)` gave, and `out` is required. With `force`, a server accepts it in the
    place of a model that has other data or more hard rules.
    """
    if cluster is not None and (type(data) is Dataset or not isinstance(data, Dataset)):
        data = read(data, cluster=cluster)
    if not isinstance(data, Dataset):
        raise NextpickError("train takes a Dataset. Make one with nextpick.read(...).")
    with pool.threads(threads):
        if type(data) is not Dataset:
            fitting = cluster_module("fitting")
            return fitting.train_sharded(data, _as_model(model), knowledge, seed, out, force)
        trained = recommender.fit(data, _as_model(model), knowledge, seed).copy_with(forced=force)
    if out is not None:
        trained.save(out)
    return trained


def load(path: Place, *, database: Place | bool = True, lazily: bool = True) -> Recommender:
    """Open a model file, with what its server has been sent so far.

    `database` is a store's file or URL, True for the usual one if it exists, or False for none.
    The store is only read. With `lazily`, large arrays are read when a query first needs them.
    """
    return with_store(recommender.read_model(path, lazily=lazily), path, database)


def with_store(
    model: Recommender, path: Place, database: Place | bool, only_user: str | None = None
) -> Recommender:
    if address := _store_address(path, database):
        from nextpick.feedback.live import read_feedback

        read_feedback(model, address, database is not True, only_user)
    return model


def tune(
    data: Dataset,
    model: Model | str,
    trials: int = tuning.TRIALS,
    *,
    seed: int = 0,
    cluster: Any = None,
) -> Model:
    """The model with the best settings on a validation part. Settings that were given stay."""
    if cluster is None and type(data) is Dataset:
        return tuning.tune(data, _as_model(model), trials, seed)
    return cluster_module("trials").tune_on(cluster, data, _as_model(model), trials, seed)


def write_lists(
    model: Place, folder: Place, *, cluster: Any, database: Place | bool = True, **options: Any
) -> None:
    """Have the workers write a model file's `recommend_all(**options)` as a folder of Parquet."""
    if options.get("histories") is not None:
        raise NextpickError("A cluster lists the known users. For histories, use recommend_all.")
    address = _store_address(model, database)  # the workers may have another environment
    if address and "://" not in address:
        address = str(Path(address).expanduser().resolve())
    cluster_module("outputs").write_lists(
        cluster, model, folder, _Opening(address or False), options
    )


class _Opening(NamedTuple):
    """Unlike a partial it equals its copies, so that a worker opens the model once."""

    database: Place | bool

    def __call__(self, path: Place) -> Recommender:
        return load(path, database=self.database)


def _store_address(model: Place, database: Place | bool) -> str | None:
    if not isinstance(database, bool):
        return os.fspath(database)
    usual = usual_address(model)
    return usual if database and ("://" in usual or Path(usual).exists()) else None


def cluster_module(name: str) -> Any:
    try:
        import_module("distributed")
    except ImportError:
        raise missing_extra("--cluster", "cluster") from None
    return import_module(f"nextpick.cluster.{name}")


def _as_model(model: Model | str | None) -> Model:
    built = build(model or DEFAULT_MODEL) if isinstance(model, str | None) else model
    if not isinstance(built, Model):
        raise NextpickError("Give a model, such as nextpick.ItemKNN(), or its name.")
    return built
