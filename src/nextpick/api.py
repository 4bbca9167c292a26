"""The calls that work both on this machine and, with `cluster=`, on a Dask cluster.

`cluster` is a scheduler's address or a `distributed.Client`. Nothing here starts one.
"""

import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from nextpick.auto import tuning
from nextpick.auto.model import Auto
from nextpick.auto.quick_validation import with_validated_settings
from nextpick.data.dataset import Dataset
from nextpick.data.titles.series import Series
from nextpick.feedback.address import usual_address
from nextpick.kernels import pool
from nextpick.kernels.ahead import compile_ahead
from nextpick.keywords import ReadOptions, spelled_out
from nextpick.lists.fallbacks import fit_fallbacks
from nextpick.lists.placements import file_for
from nextpick.loading import read_model
from nextpick.models.base import Model
from nextpick.models.knowledge.model import Knowledge
from nextpick.recipe import recipe_of
from nextpick.recommender import Recommender
from nextpick.registry import DEFAULT_MODEL, build
from nextpick.request import BatchOptions, check_options
from nextpick.support.errors import NextpickError, missing_extra

if TYPE_CHECKING:
    from nextpick.feedback.experiments.results import Results

Place = str | os.PathLike[str]


@spelled_out(ReadOptions)
def read(events: Any = None, *, cluster: Any = None, **options: Unpack[ReadOptions]) -> Dataset:
    """Read events, a catalogue and users, and work out what their columns mean.

    Args:
        events: Ratings, clicks or orders. Any table may be a path, a database's URL, a pandas or
            Polars frame, a list of dicts or a SciPy sparse matrix.
        cluster: A Dask scheduler's address or a client. The events are then a path to Parquet.
    """
    check_options(options, ReadOptions.__annotations__)
    if cluster is None:
        from nextpick.reading import dataset

        return dataset.read(events, **options)
    return cluster_module("reading").read_sharded(cluster, events, dict(options))


@spelled_out(ReadOptions)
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
    **reading: Unpack[ReadOptions],
) -> Recommender:
    """Fit a model, and the fallbacks that answer for new users and items.

    Args:
        data: What `read` gave, or events for it to read with its options, which follow below.
            Ids that come as numbers in a frame then go out as numbers.
        model: A model such as `EASE()`, or its name. By default `auto`.
        knowledge: Hard rules for every list, and preferences for newcomers.
        seed: Of everything random.
        threads: How many to use. By default one for each core.
        out: A file to save it to as well.
        force: Let a server accept it in the place of a model with other data or more hard rules.
        cluster: A Dask scheduler's address or a client. It needs Parquet events, and `out`.
    """
    if cluster is not None and not _is_sharded(data):
        data = read(data, cluster=cluster, **reading)
    else:
        data = _as_dataset(data, reading)
    with pool.threads(threads):
        if _is_sharded(data):
            fitting = cluster_module("fitting")
            return fitting.train_sharded(data, _as_model(model), knowledge, seed, out, force)
        trained = _train_here(data, _as_model(model), knowledge, seed).copy_with(forced=force)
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

    Args:
        path: The model file.
        database: A store's file or URL, True for the usual one if it exists, or False for none.
            The store is only read.
        placements: Their file. By default placements.toml beside the model.
        lazily: Read large arrays only when a query first needs them.
    """
    model = read_model(path, lazily=lazily, numbered_ids=True)
    return with_store(model, path, database, placements)


def with_store(
    model: Recommender,
    path: Place,
    database: Place | bool,
    placements: Place | None = None,
    events: bool = True,
) -> Recommender:
    """Apply a store's feedback to a loaded model, note its placements file, and return it.

    `path` is the model's file, and `database` and `placements` are as for `load`. Without `events`,
    only the changes to items and users are read.
    """
    if isinstance(model.model, Auto) and (model.model.rankers or model.model.live_rankers):
        compile_ahead("recommend")
    model.placements_file = file_for(path, placements)
    if database is not False:
        named = usual_address(path) if database is True else os.fspath(database)
        model.log_lists = partial(_log_lists, Path(path).expanduser(), named)
    if address := store_address(path, database):
        from nextpick.feedback.live import read_feedback

        read_feedback(model, address, was_named=database is not True, events=events)
    return model


def _log_lists(path: Path, address: str, model: Recommender, *lists: Any) -> Any:
    from nextpick.feedback.batch_log import log_lists

    return log_lists(model, path, address, *lists)


def results(model: Place, *, database: Place | bool = True, window: float = 24) -> "Results":
    """What a server's lists have achieved, and how its variants compare.

    Args:
        model: The served model's file.
        database: Its store's file or URL, or True for the usual one.
        window: For how many hours after a list an event without a `list_id` is credited to it.
    """
    from nextpick.feedback.experiments.results import read_results

    if (address := store_address(model, database)) is None:
        raise NextpickError(f"{model} has no feedback store. Serve it, or pass --database.")
    served = read_model(model)
    if "product" in served.data.items.roles:  # sizes may have been posted since training
        with_store(served, model, address, events=False)
    return read_results(served.data, address, window)


@spelled_out(ReadOptions)
def tune(
    data: Any,
    model: Model | str,
    trials: int = tuning.TRIALS,
    *,
    seed: int = 0,
    cluster: Any = None,
    **reading: Unpack[ReadOptions],
) -> Model:
    """The model with the best settings on a validation part. Its `trials` has all that were tried.

    Args:
        data: What `read` gave, or events for it to read with its options, which follow below.
        model: A model or its name. Settings that it was given stay as they are.
        trials: How many sets of settings to try.
        seed: Of everything random.
        cluster: A Dask scheduler's address or a client, to run several trials at a time.
    """
    data = _as_dataset(data, reading)
    if cluster is None and not _is_sharded(data):
        return tuning.tune(data, _as_model(model), trials, seed)
    return cluster_module("trials").tune_on(cluster, data, _as_model(model), trials, seed)


@spelled_out(BatchOptions)
def write_lists(
    model: Place,
    folder: Place,
    *,
    cluster: Any,
    database: Place | bool = True,
    k: int | None = None,
    reasons: bool = False,
    **options: Any,
) -> None:
    """Have a cluster's workers write every user's list as a folder of Parquet.

    Args:
        model: A model file that the workers can see.
        folder: A new folder that they can write to.
        cluster: A Dask scheduler's address or a client.
        database: As for `load`.
        k: The length of a list. By default the placement's, or 10.
        reasons: Explain each row.
    """
    options |= {"k": k, "reasons": reasons}
    if options.pop("histories", None) is not None:
        raise NextpickError("A cluster lists the known users. For histories, use recommend_all.")
    address = store_address(model, database)  # the workers may have another environment
    if address and "://" not in address:
        address = str(Path(address).expanduser().resolve())
    cluster_module("outputs").write_lists(
        cluster, model, folder, _Opening(address or False), options
    )


class _Opening(NamedTuple):
    """A function that loads a model with a store.

    Unlike a partial it equals its copies, so that a worker opens the model once.
    """

    database: Place | bool

    def __call__(self, path: Place) -> Recommender:
        return load(path, database=self.database)


def store_address(model: Place, database: Place | bool) -> str | None:
    """Return the address of the store that `database` means, as for `load`, or None for none."""
    if not isinstance(database, bool):
        return os.fspath(database)
    usual = usual_address(model)
    return usual if database and ("://" in usual or Path(usual).exists()) else None


def cluster_module(name: str) -> Any:
    """Import and return a module of `nextpick.cluster`, or say that its extra is missing."""
    try:
        import_module("distributed")
    except ImportError:
        raise missing_extra("--cluster", "cluster") from None
    return import_module(f"nextpick.cluster.{name}")


def _as_dataset(data: Any, options: ReadOptions) -> Dataset:
    from nextpick.reading.dataset import as_dataset  # which a loaded model never needs

    return as_dataset(data, options)


def _is_sharded(data: Any) -> bool:
    """Return whether data is a ShardedDataset, without importing that class, which needs Dask."""
    return isinstance(data, Dataset) and type(data) is not Dataset


def _train_here(data: Dataset, model: Model, knowledge: Knowledge | None, seed: int) -> Recommender:
    answering = data.with_own_items().copy_with(log=None, kept=None)
    given = [knowledge.fitted(answering)] if knowledge else []  # first, so a bad rule fails early
    fitted = with_validated_settings(model, data, seed).fitted(data.copy_with(), seed)
    for member in fitted.family():
        member.rebind(answering)
    fallbacks, series = fit_fallbacks(answering, fitted, given), Series.of(answering)
    trained = Recommender(data=answering, model=fitted, fallbacks=fallbacks, series=series)
    return trained.copy_with(recipe=recipe_of(data, model, knowledge, seed))


def _as_model(model: Model | str | None) -> Model:
    built = build(model or DEFAULT_MODEL) if isinstance(model, str | None) else model
    if not isinstance(built, Model):
        raise NextpickError("Give a model, such as nextpick.ItemKNN(), or its name.")
    return built
