"""The calls that work both on this machine and, with `cluster=`, on a Dask cluster.

`cluster` is a scheduler's address or a `distributed.Client`. Nothing here starts one.
"""

import os
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from nextpick import recommender
from nextpick.auto import tuning
from nextpick.data.dataset import Dataset
from nextpick.feedback.address import usual_address
from nextpick.kernels import pool
from nextpick.lists.placements import file_for
from nextpick.models.base import Model
from nextpick.models.knowledge.model import Knowledge
from nextpick.reading import dataset
from nextpick.recommender import Recommender
from nextpick.registry import DEFAULT_MODEL, build
from nextpick.support.errors import NextpickError, missing_extra

if TYPE_CHECKING:
    from nextpick.feedback.results import Results

Place = str | os.PathLike[str]


@wraps(dataset.read)
def read(events: Any = None, *, cluster: Any = None, **options: Any) -> Dataset:
    if cluster is None:
        return dataset.read(events, **options)
    return cluster_module("reading").read_sharded(cluster, events, options)


def train(
    data: Any,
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

    `data` is a Dataset, or events as `read` takes them. The hard conditions of `knowledge` hold
    for every list; its preferences serve newcomers. With `out` it is saved too. With `cluster`,
    `data` is the path of Parquet events, or what `read(..., cluster=)` gave, and `out` is required.
    With `force`, a server accepts it in the place of a model that has other data or more hard
    rules.
    """
    if cluster is not None and (type(data) is Dataset or not isinstance(data, Dataset)):
        data = read(data, cluster=cluster)
    if not isinstance(data, Dataset):
        data = read(data)
    with pool.threads(threads):
        if type(data) is not Dataset:
            fitting = cluster_module("fitting")
            return fitting.train_sharded(data, _as_model(model), knowledge, seed, out, force)
        trained = recommender.fit(data, _as_model(model), knowledge, seed).copy_with(forced=force)
    if out is not None:
        trained.save(out)
    return trained


def load(
    path: Place,
    *,
    database: Place | bool = True,
    placements: Place | None = None,
    lazily: bool = True,
) -> Recommender:
    """Open a model file, with what its server has been sent so far.

    `database` is a store's file or URL, True for the usual one if it exists, or False for none.
    The store is only read. `placements` is their file, by default placements.toml beside the
    model. With `lazily`, large arrays are read when a query first needs them.
    """
    return with_store(recommender.read_model(path, lazily=lazily), path, database, None, placements)


def with_store(
    model: Recommender,
    path: Place,
    database: Place | bool,
    only_user: str | None = None,
    placements: Place | None = None,
) -> Recommender:
    model.placements_file = file_for(path, placements)
    if address := store_address(path, database):
        from nextpick.feedback.live import read_feedback

        read_feedback(model, address, database is not True, only_user)
    return model


def results(model: Place, *, database: Place | bool = True, window: float = 24) -> "Results":
    """What a server's lists have achieved, and how its variants compare.

    An event without a `list_id` is credited to a list from up to `window` hours before it.
    """
    from nextpick.feedback.results import read_results

    if (address := store_address(model, database)) is None:
        raise NextpickError(f"{model} has no feedback store. Serve it, or pass --database.")
    return read_results(recommender.read_model(model).data.interpretation, address, window)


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
    address = store_address(model, database)  # the workers may have another environment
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


def store_address(model: Place, database: Place | bool) -> str | None:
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
