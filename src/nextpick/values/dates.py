"""Dates as people write them. A time is seconds since 1970 in UTC, and NaN where there is none."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal
from unicodedata import normalize

import numpy as np

from nextpick.support.arrays import Array, Floats
from nextpick.support.deferred import pd
from nextpick.values.numbers import AmbiguousValues, parse_number

DateOrder = Literal["day-first", "month-first"]

DAY = 86_400.0
FURTHEST_ZONE = 15 * 3600.0  # between UTC and a local time, with an hour for clocks that are wrong
_EXCEL_DAYS_TO_1970 = 25_569
_EARLIEST, _LATEST = -30_610_224_000, 253_402_300_800  # the years 1000 and 10000
_FIRST_YEAR, _FIRST_UNIX_TIME = 1500, 1e8  # that is in 1973
_LONGEST = 64
_CYCLE_YEARS, _CYCLE = 400, 146_097 * DAY  # after which the calendar repeats

_YEAR_FIRST = re.compile(
    r"(\d{4})(?:[-/.]|년|年) ?(\d\d?)(?:[-/.]|월|月) ?(\d\d?)[.일日]?(.*)", re.A
)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)((?:[ ,T].*)?)", re.A)
_YEAR_MONTH = re.compile(r"\d{4}-\d\d|\d{8}T\d{6}Z?", re.A)
_CLOCK = re.compile(
    r"[ ,T]+(오전|오후)? ?(\d\d?)(?::(\d\d))?(?::(\d\d)([.,]\d+)?)? ?([ap]\.?m\.?)?"
    r" ?(?:z|utc|gmt)? ?([+-]\d\d(?::?\d\d)?)?(?:(?<=\d) [a-z]{3,4})?",
    re.A | re.I,
)
_MONTH_NAME = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)
_TWO_NUMBERS = re.compile(r"\d{4}|\d\d?\D+\d\d")


def looks_like_date(text: str) -> bool:
    """Return whether a text is shaped like a date, in any order of day and month."""
    if len(text) > _LONGEST:
        return False
    spelled = _YEAR_FIRST.fullmatch(text) or _YEAR_LAST.fullmatch(text)
    return bool(spelled or _YEAR_MONTH.fullmatch(text) or _names_month(text))


def parse_dates(values: Iterable[str], order: DateOrder | None = None) -> Floats:
    """Return one column's times.

    Without an `order`, dates such as 3/15/2016 show which one it uses.
    """
    values = [normalize("NFKC", value) if len(value) <= _LONGEST else "" for value in values]
    order = order or _order_of(values)
    spelled = [_to_iso(value, order) for value in values]
    times = _parse_year_first(spelled, "ISO8601")
    unread = np.flatnonzero(np.isnan(times))
    if named := [position for position in unread if _names_month(values[position])]:
        times[named] = [_parse_named(values[position]) for position in named]
    numbers = np.array([parse_number(values[position]) for position in unread], np.float64)
    if len(unread) < len(values) and calendar_of(numbers) is None:
        numbers[np.abs(numbers) < _FIRST_UNIX_TIME] = np.nan  # among dates, 81 is not in 1970
    if len(unread) == len(values) or np.isfinite(numbers).any():
        times[unread] = np.fmax(times[unread], times_from_numbers(numbers))
    return np.where((times >= _EARLIEST) & (times < _LATEST), times, np.nan)


def parse_clock(text: str) -> float:
    """Return the seconds since midnight of a time such as 9:30 pm, or NaN for any other text."""
    if ":" not in text or not (iso := _to_iso(f"1970-01-01 {text}", "day-first")):
        return np.nan
    hours, minutes, seconds = map(int, iso[11:19].split(":"))
    return 3600 * hours + 60 * minutes + seconds if hours < 24 else np.nan


def times_from_numbers(numbers: Floats) -> Floats:
    """Return the times of years, 20240131, a spreadsheet's days, or Unix times in any unit."""
    numbers = without_strays(numbers)
    match calendar_of(numbers):
        case "days":
            return np.round((numbers - _EXCEL_DAYS_TO_1970) * DAY)
        case "%Y" | "%Y%m%d" as layout:
            digits = np.nan_to_num(numbers).astype(np.int64).astype(str)
            times = _parse_year_first(digits, layout)
            if np.isfinite(times).sum() == np.isfinite(numbers).sum():
                return times
    times = numbers.copy()
    for _ in range(3):
        times[np.abs(times) > 1e11] /= 1000
    return np.where((times >= _EARLIEST) & (times < _LATEST), times, np.nan)


def without_strays(numbers: Floats) -> Floats:
    """Return the numbers with NaN for a few small ones far below others that spell dates."""
    is_small = np.abs(numbers) < _FIRST_YEAR
    rest = np.where(is_small, np.nan, numbers)
    if not 0 < is_small.sum() < np.isfinite(rest).sum() or not calendar_of(rest):
        return numbers
    return rest if np.nanmin(rest) > 10 * numbers[is_small].max() else numbers


def calendar_of(numbers: Floats) -> Literal["%Y", "%Y%m%d", "days", "unix"] | None:
    """Return how numbers would spell dates, by their range, or None if they are too small."""
    if not len(known := numbers[np.isfinite(numbers)]):
        return None
    low, high = known.min(), known.max()
    if low >= _FIRST_UNIX_TIME:
        return "unix"
    if (known % 1 == 0).all():
        if low >= _FIRST_YEAR and high <= 2200:
            return "%Y"
        if low >= 19_000_101 and high <= 29_991_231:
            return "%Y%m%d"
    return "days" if low > 20_000 and high < 80_000 else None


def seconds(moments: pd.DatetimeIndex | Array) -> Floats:
    """Return datetimes as seconds since 1970 in UTC, and NaN for none."""
    index = pd.DatetimeIndex(moments)
    micro = (index.tz_convert(None) if index.tz else index).to_numpy("datetime64[us]")
    return np.where(np.isnat(micro), np.nan, micro.astype(np.int64) / 1e6)


def format_day(time: float) -> str:
    """Return a time's day as 2024-01-31."""
    return str(np.datetime64(int(time), "s").astype("datetime64[D]"))


def _parse_year_first(spelled: list[str] | Array, layout: str) -> Floats:
    def parse(some: list[str] | Array) -> Floats:
        return seconds(pd.to_datetime(some, format=layout, utc=True, errors="coerce"))

    times = parse(spelled)
    # pandas 2 reads only the years 1677 to 2262, so the others are moved there and back.
    if unread := [at for at in np.flatnonzero(np.isnan(times)) if len(spelled[at]) >= 4]:
        cycles, years = np.divmod([int(spelled[at][:4]) - 1800 for at in unread], _CYCLE_YEARS)
        moved = [f"{1800 + year}{spelled[at][4:]}" for year, at in zip(years, unread, strict=True)]
        times[unread] = parse(moved) + cycles * _CYCLE
    return times


def _names_month(text: str) -> bool:
    return bool(_MONTH_NAME.search(text) and _TWO_NUMBERS.search(text))


def _parse_named(text: str) -> float:
    try:
        moment = pd.Timestamp(text)
    except (ValueError, OverflowError):
        return np.nan
    return np.nan if pd.isna(moment) else float(moment.timestamp())


def _order_of(values: list[str]) -> DateOrder:
    day_first = month_first = 0
    doubtful = None
    for match in filter(None, map(_YEAR_LAST.fullmatch, values)):
        first, second = int(match[1]), int(match[2])
        day_first += second <= 12 < first <= 31
        month_first += first <= 12 < second <= 31
        if first != second and min(first, second) >= 1 and max(first, second) <= 12:
            doubtful = doubtful or match[0]
    # A stray date in the other order is rejected as a bad row; more than that is a mixed column.
    if doubtful and max(day_first, month_first) <= 20 * min(day_first, month_first):
        one, other = (_to_iso(doubtful, order)[:10] for order in ("day-first", "month-first"))
        raise AmbiguousValues(
            f"{doubtful!r} can be {one} (day first) or {other} (month first). "
            "Pass --dates day-first or --dates month-first."
        )
    return "day-first" if day_first > month_first else "month-first"


def _to_iso(text: str, order: str) -> str:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, rest = match.groups()
    elif match := _YEAR_LAST.fullmatch(text):
        day, month, year, rest = match.groups()
        if order == "month-first":
            day, month = month, day
        if len(year) == 2:
            year = ("19" if year >= "69" else "20") + year  # as POSIX has it
    else:
        return text if _YEAR_MONTH.fullmatch(text) else ""
    date = f"{year}-{month:0>2}-{day:0>2}"
    if not rest:
        return date
    if not (clock := _CLOCK.fullmatch(rest)):
        return ""
    korean_half, hour, minute, second, fraction, half, zone = clock.groups("")
    if half or korean_half:
        hour = str(int(hour) % 12 + 12 * (half.lower().startswith("p") or korean_half == "오후"))
    fraction = fraction.replace(",", ".")[:7]
    return f"{date}T{hour:0>2}:{minute:0>2}:{second:0>2}{fraction}{zone}"
