"""The calls that work both on this machine and, with `cluster=`, on a Dask cluster.

`cluster` is a scheduler's address or a `distributed.Client`. Nothing here starts one.
"""

import os
from functools import wraps
from importlib import import_module
from typing import Any

from nextpick import recommender
from nextpick.auto import tuning
from nextpick.data.dataset import Dataset
from nextpick.errors import NextpickError, missing_extra
from nextpick.kernels import pool
from nextpick.models.base import Model
from nextpick.models.knowledge import Knowledge
from nextpick.reading import dataset
from nextpick.recommender import Recommender
from nextpick.registry import DEFAULT_MODEL, build

Path = str | os.PathLike[str]


@wraps(dataset.read)
def read(events: Any = None, *, cluster: Any = None, **options: Any) -> Dataset:
    if cluster is None:
        return dataset.read(events, **options)
    return cluster_module("reading").read_sharded(cluster, events, options)


def train(
    data: Dataset | Path,
    model: Model | str | None = None,
    *,
    knowledge: Knowledge | None = None,
    seed: int = 0,
    threads: int | None = None,
    out: Path | None = None,
    cluster: Any = None,
) -> Recommender:
    """Fit a model, by default `auto`, and the fallbacks that answer for new users and items.

    The hard conditions of `knowledge` hold for every list; its preferences serve newcomers. With
    `out` it is saved too. With `cluster`, `data` is the path of Parquet events, or what
    `read(..., cluster=)` gave, and `out` is required.
    """
    if cluster is not None and (type(data) is Dataset or not isinstance(data, Dataset)):
        data = read(data, cluster=cluster)
    if not isinstance(data, Dataset):
        raise NextpickError("train takes a Dataset. Make one with nextpick.read(...).")
    with pool.threads(threads):
        if type(data) is not Dataset:
            fitting = cluster_module("fitting")
            return fitting.train_sharded(data, _as_model(model), knowledge, seed, out)
        trained = recommender.fit(data, _as_model(model), knowledge, seed)
    if out is not None:
        trained.save(out)
    return trained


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


def write_lists(model: Path, folder: Path, *, cluster: Any, **options: Any) -> None:
    """Have the workers write a model file's `recommend_all(**options)` as a folder of Parquet."""
    cluster_module("outputs").write_lists(cluster, model, folder, options)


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
