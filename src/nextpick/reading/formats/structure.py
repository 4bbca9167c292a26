"""The keys that some JSON objects have between them, however deep."""

import ast
import json
import warnings
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:  # a posted value needs this file, and no DuckDB
    from nextpick.reading.formats.duckdb_io import Connection

# As DuckDB writes it: a dict of structures, a list of one, or TEXT.
Structure: TypeAlias = Any

TEXT = "VARCHAR"  # every leaf, so that no spelling is lost
MOST_KEYS = 200  # an object with more is a table by id, and stays whole
DEEPEST = 8

_UNSEEN = ("NULL", "JSON", ["NULL"])  # what DuckDB makes of null, {} and []


def structure_of(connection: "Connection", objects: str) -> Structure:
    """Return the structure of `objects`, a query for one column of JSON.

    Keys come in the order of their first use.
    """
    found = connection.execute(
        "select shape from (select json_structure(cell) as shape, row_number() over () as place "
        f"from ({objects}) as _(cell) where cell is not null) group by shape order by min(place)"
    ).fetchall()
    try:
        return _as_text(reduce(_union, (json.loads(shape) for (shape,) in found), "NULL"), 0)
    except RecursionError:
        return TEXT


def count_leaves(structure: Structure) -> int:
    """Return how many columns a structure opens into."""
    return sum(map(count_leaves, structure.values())) if isinstance(structure, dict) else 1


def as_json(text: str) -> str | None:
    """Return as JSON a list or an object in JSON's or Python's spelling, or else None."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        try:
            with warnings.catch_warnings(action="ignore"):
                return json.dumps(ast.literal_eval(text), default=str)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    return text


def _union(one: Structure, other: Structure) -> Structure:
    if one in _UNSEEN or other in _UNSEEN:
        return other if one in _UNSEEN else one
    if isinstance(one, dict) and isinstance(other, dict):
        one.update({key: _union(one.get(key, "NULL"), inner) for key, inner in other.items()})
        return one
    if isinstance(one, list) and isinstance(other, list):
        return [_union(one[0], other[0])]
    return TEXT


def _as_text(structure: Structure, depth: int) -> Structure:
    """Only objects, and lists of them, are worth opening."""
    if isinstance(structure, list):
        member = _as_text(structure[0], depth + 1)
        return [member] if isinstance(member, dict) else TEXT
    if not isinstance(structure, dict) or len(structure) > MOST_KEYS or depth > DEEPEST:
        return TEXT
    if len({key.casefold() for key in structure} - {""}) < len(structure):
        return TEXT  # DuckDB could not tell the keys apart
    return {key: _as_text(inner, depth + 1) for key, inner in structure.items()}
