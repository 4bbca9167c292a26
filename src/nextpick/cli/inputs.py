"""From options to the library's arguments."""

from collections.abc import Iterable
from typing import Any

from nextpick.api import read, with_store
from nextpick.cli.options import Options
from nextpick.data.dataset import Dataset
from nextpick.keywords import ReadOptions
from nextpick.loading import read_model
from nextpick.recommender import Recommender
from nextpick.request import OPTIONS
from nextpick.support.errors import NextpickError
from nextpick.support.toml_files import read_toml


def read_data(options: Options, cluster: str | None = None) -> Dataset:
    """Read the events, the catalogue and the users that the options name into a Dataset."""
    keywords = ReadOptions.__annotations__  # most have an option of the same name
    given = {name: value for name, value in vars(options).items() if name in keywords}
    return read(
        options.events,
        cluster=cluster,
        columns=grouped(options.column),
        item_columns=grouped(options.item_column),
        user_columns=grouped(options.user_column),
        event_weights=dict(options.event_weight),
        **given,
    )


def grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return NAME=VALUE options as a dict, in which a repeated name has a list."""
    groups: dict[str, list[str]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in groups.items()}


def read_config(path: str | None) -> dict[str, Any]:
    """Return the contents of a `--config` file, or an empty dict without one."""
    return {} if path is None else read_toml(path)


def with_settings(config: dict[str, Any], pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return a config with `--set` on top. A dotted key such as content.rerank goes in a table."""
    settings = dict(config)
    for key, value in grouped(pairs).items():
        *path, last = key.split(".")
        table = settings
        for step in path:
            inner = table.get(step, {})
            table[step] = dict(inner) if isinstance(inner, dict) else {"weight": inner}
            table = table[step]
        is_part = isinstance(table.get(last), dict)
        table[last] = table[last] | {"weight": value} if is_part else value
    return settings


def list_options(options: Options, names: Iterable[str]) -> dict[str, Any]:
    """Return those of the named list options that were given, as the library's keywords."""
    given = {name: getattr(options, name) for name in names}
    if "allow" in given and options.allow_from:
        given["allow"] = given["allow"] + read_ids(options.allow_from, "item")
    if len(dict(given.get("pin", ()))) < len(given.get("pin", ())):
        raise NextpickError("An item is pinned twice. Give it one rank.")
    joined: dict[str, Any] = {"facts": grouped, "limits": dict, "pins": dict}
    return {
        name: joined[kind](value) if (kind := OPTIONS[name].kind) in joined else value
        for name, value in given.items()
        if value or isinstance(value, float)  # a share of 0 was given too
    }


def placement_of(options: Options) -> dict[str, Any]:
    """Return `--placement` and `--placements` as the library's keywords."""
    if options.placements and not options.placement:
        raise NextpickError("--placements goes with --placement NAME.")
    return {"placement": options.placement, "placements": options.placements}


def opened(options: Options) -> Recommender:
    """Return the options' model, with its store's feedback applied."""
    return with_store(read_model(options.model), options.model, options.database)


def read_ids(path: str, role: str) -> list[str]:
    """Return the ids in a table's column of users or of items, as `role` says."""
    from nextpick.reading.pairs import read_id_column

    return read_id_column(path, role)
