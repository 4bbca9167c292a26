"""From options to the library's arguments."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nextpick.cli.options import Options
from nextpick.data.dataset import Dataset
from nextpick.request import OPTIONS, Scope, options_in
from nextpick.support.errors import NextpickError


def read_data(options: Options, cluster: str | None = None) -> Dataset:
    from nextpick.api import read

    tables = {"items": options.items, "users": options.users}
    return read(options.events, **tables, cluster=cluster, **reading_options(options))


def reading_options(options: Options) -> dict[str, Any]:
    return {
        "columns": grouped(options.column),
        "item_columns": grouped(options.item_column),
        "user_columns": grouped(options.user_column),
        "keep": options.keep,
        "unrated": options.unrated,
        "filler": options.filler,
        "liked_at": options.liked_at,
        "event_weights": dict(options.event_weight),
        "dates": options.dates,
        "decimal": options.decimal,
        "encoding": options.encoding,
        "allow_unmatched": options.allow_unmatched,
    }


def grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """NAME=VALUE options as a dict, in which a repeated name has a list."""
    groups: dict[str, list[str]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in groups.items()}


def read_config(path: str | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise NextpickError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise NextpickError(f"{path} is not valid TOML in UTF-8: {error}") from None


def with_settings(config: dict[str, Any], pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A config with --set on top. A dotted key goes into a table, as in content.rerank=20."""
    settings = dict(config)
    for key, value in grouped(pairs).items():
        *path, last = key.split(".")
        table = settings
        for step in path:
            inner = table.get(step, {})
            table[step] = table = dict(inner) if isinstance(inner, dict) else {"weight": inner}
        is_part = isinstance(table.get(last), dict)
        table[last] = table[last] | {"weight": value} if is_part else value
    return settings


def list_options(options: Options, *scopes: Scope) -> dict[str, Any]:
    """Those that were given, as the library's keywords."""
    given = {name: getattr(options, name) for name in options_in(*scopes)}
    if "allow" in given and options.allow_from:
        given["allow"] = given["allow"] + read_ids(options.allow_from, "item")
    joined: dict[str, Any] = {"facts": grouped, "limits": dict}
    return {
        name: joined[kind](value) if (kind := OPTIONS[name].kind) in joined else value
        for name, value in given.items()
        if value
    }


def read_ids(path: str, role: str) -> list[str]:
    from nextpick.reading.pairs import read_id_column

    return read_id_column(path, role)
