"""Fields of the catalogue as further columns of a list."""

from typing import Any

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Field, Numbers
from nextpick.data.results import Coded, Columns
from nextpick.request import as_list
from nextpick.support.arrays import Array, Ints, texts
from nextpick.support.errors import unknown

_TAKEN = {"user_id", "rank", "item_id", "title", "score", "source", "reason"}


def shown_fields(items: Catalogue, names: Any) -> dict[str, Field]:
    """By the name of its column, which starts with "item_" where a list has one of that name."""
    if not (names := as_list(names or None)):
        return {}
    known, fields = {name.casefold(): name for name in items.fields}, {}
    for name in map(str, names):
        own = name if name in items.fields else known.get(name.casefold())
        if own is None and name.casefold() not in ("id", "item_id", "title"):
            raise unknown("field", name, items.fields)
        if own is not None and not (own == items.title_field and own.casefold() == "title"):
            fields[f"item_{own}" if own.casefold() in _TAKEN else own] = items.fields[own]
    return fields


def shown_columns(items: Catalogue, names: Any, rows: Ints) -> Columns:
    return {name: _column(field, rows) for name, field in shown_fields(items, names).items()}


def _column(field: Field, rows: Ints) -> Array | Coded:
    if isinstance(field, Numbers) and field.kind == "number":
        return field.values[rows]
    distinct, codes = np.unique(rows, return_inverse=True)
    return Coded(texts("|".join(field.shown(row)) for row in distinct.tolist()), codes)
