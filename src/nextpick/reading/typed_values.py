"""Typing values one at a time, so that no value depends on its neighbours."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from nextpick.data.entities import Catalogue, id_text
from nextpick.data.fields import Value
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.reading.columns.values import as_label
from nextpick.reading.table import clipped
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError
from nextpick.values.dates import times_from_numbers
from nextpick.values.kinds import NUMERIC, Kind
from nextpick.values.numbers import is_placeholder

EARLIEST_COUNT = 1e8  # of seconds since 1970. A smaller number is a year, a date or a mistake.


def field_kinds(items: Catalogue) -> dict[str, Kind]:
    """Return the kind of each field that may be given, which always includes a title."""
    kinds = {name: each.kind for name, each in items.offers.fields.items()}
    return {items.title_field: "text", **kinds}


def usual_names(items: Catalogue) -> dict[str, str]:
    """Return the catalogue's own names for the fields that lists call title and product_id."""
    product = {"product_id": items.roles["product"][0]} if "product" in items.roles else {}
    return {"title": items.title_field, **product}


def as_python(cell: object) -> object:
    """Return a cell of NumPy's, pandas' or a database's types as a plain Python value."""
    if isinstance(cell, Decimal) and str(cell).isdigit():  # a float would round a long id
        return int(cell)
    if isinstance(cell, np.floating | Decimal):
        return float(str(cell))  # its shortest spelling, so that a float32 4.7 meets `= 4.7`
    if isinstance(cell, np.datetime64):
        return cell.astype("M8[us]").item()
    return None if cell is pd.NA else cell.item() if isinstance(cell, np.generic) else cell


def typed(value: object, kind: Kind, interpretation: Interpretation) -> Value:
    """Return a value in a field's kind. An error's message goes on from the field's name."""
    if value is None or value != value or (isinstance(value, str) and not value.strip()):
        return None
    if kind == "list" and isinstance(value, list | tuple):
        parts = (typed(each, "category", interpretation) for each in value)
        return list(dict.fromkeys(str(each) for each in parts if each))
    if not isinstance(value, str | Real | date):
        raise NextpickError(f"takes one {kind}, not {clipped(str(value))}.")
    if kind in NUMERIC:
        return None if is_placeholder(str(value)) else number_or_time(value, kind, interpretation)
    return as_label(str(value).lower() if isinstance(value, bool) else id_text(value), kind)


def number_or_time(value: object, kind: Kind, interpretation: Interpretation) -> float:
    """Return a number, or a time in seconds since 1970, or raise an error as `typed` does."""
    try:
        number = _time(value) if kind == "date" else _number(value)
        if number is None:
            spelling = interpretation.decimal, interpretation.dates
            number = float(NUMERIC[kind].parsed(str(value).strip(), *spelling))
    except NextpickError as error:
        advice = (
            "Send a JSON number." if kind == "number" else f"Write it like {NUMERIC[kind].example}."
        )
        raise NextpickError(f"is ambiguous: {str(error).partition(' Pass ')[0]} {advice}") from None
    if isinstance(value, bool) or not abs(number) < 1e30:
        raise NextpickError(f"takes a {kind}, not {clipped(str(value))}.")
    return number


def check_ratings(interpretation: Interpretation, ratings: Iterable[Any]) -> None:
    """Refuse a rating that is off the model's scale. None and NaN are no ratings."""
    scale, codes = interpretation.scale, {None, interpretation.unrated, interpretation.filler}
    for rating in (each for each in set(ratings) - codes if each == each):
        if scale is None:
            raise NextpickError("The model was trained without ratings. Send an event type.")
        if not min(scale.low, 0) <= rating <= scale.high:
            raise NextpickError(
                f"The rating must be from {scale.low:g} to {scale.high:g}, not {rating:g}."
            )


def _number(value: object) -> float | None:
    if isinstance(value, Real):
        with suppress(OverflowError):
            return float(value)
    return None


def _time(value: object) -> float | None:
    """Return a Unix time or one in ISO 8601, or None for any other spelling."""
    text = id_text(value)
    with suppress(ValueError):
        count = float(text)
        seconds = float(times_from_numbers(np.array([count]))[0])
        is_plain = count >= EARLIEST_COUNT or (len(text) in (4, 8) and seconds != count)
        return seconds if is_plain else np.nan
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return None
