"""The kinds of field, and how a value of each numeric kind is read and shown."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from nextpick.values.dates import DateOrder, format_day, parse_dates
from nextpick.values.numbers import DecimalMark, parse_numbers

Kind = Literal["number", "date", "category", "text", "list"]


class NumericKind(NamedTuple):
    """A kind whose values are kept as numbers, and so can be compared."""

    parsed: Callable[[str, DecimalMark | None, DateOrder | None], float]  # NaN if it is none
    shown: Callable[[float], str]
    example: str


NUMERIC: dict[Kind, NumericKind] = {
    "number": NumericKind(
        lambda text, mark, _: parse_numbers([text], mark)[0], "{:.12g}".format, "4.5"
    ),
    "date": NumericKind(
        lambda text, _, order: parse_dates([text], order)[0], format_day, "2024-01-31"
    ),
}
