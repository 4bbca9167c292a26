"""What the values of a column show of its part in the table."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from nextpick.data.meaning.event_types import EventType, event_type_of
from nextpick.reading import headers
from nextpick.reading.columns.values import as_numbers, times_by_row
from nextpick.reading.date_words import plain_date
from nextpick.reading.table import Column, Table
from nextpick.support.arrays import Floats, Ints, flags, look_up
from nextpick.support.deferred import pd
from nextpick.values import dates
from nextpick.values.numbers import AmbiguousValues, is_number, is_placeholder
from nextpick.values.verdicts import verdict_in

ENOUGH_ROWS = 10  # fewer show no pattern
COMPARED_ROWS = 200_000  # the first ones, where two columns are compared
MOST_EVENT_TYPES = 100
FEW_WORDS = 20

_HUGE_NUMBER = re.compile(r"\d{9,}(\.\d*)?|\d\.\d+e\+\d+|\d{1,3}([,.\s]\d{3}){3,}")
_FRACTION = re.compile(r"-?\d{1,3}[.,]\d*[1-9]\d*")
_CODES = re.compile(r"[\w-]*\d( [\w-]*\d)+")
_CLOCK = re.compile(r"\d\d?:\d\d.*")


def sampled_cells(column: Column) -> list[str]:
    """Return some cells from all over the column as text, without those such as NULL."""
    return [cell for cell in map(str, column.sample(200)) if not is_placeholder(cell)]


def most_cells(column: Column, test: Callable[[str], object]) -> bool:
    """Return whether more than half of the sampled cells pass a test."""
    return mostly(map(test, sampled_cells(column)))


def filled_share(column: Column) -> float:
    """Return the share of the rows that are filled. A word such as NULL fills none."""
    if not column.is_text:
        return column.filled_share
    blanks = flags(len(value) < 8 and is_placeholder(value) for value in column.values.tolist())
    return (column.without(blanks) if blanks.any() else column).filled_share


def varies(column: Column) -> bool:
    """Return whether it has several values, or too few rows to tell."""
    return len(column.values) > 1 or len(column.codes) < ENOUGH_ROWS


def repeats(column: Column) -> bool:
    """Return whether it has several values, and some of them more than once."""
    return 1 < len(column.values) < int(np.count_nonzero(column.codes >= 0))


def never_repeats(column: Column) -> bool:
    """Return whether no value comes twice, among enough to tell."""
    return ENOUGH_ROWS <= len(column.values) == int(np.count_nonzero(column.codes >= 0))


def numbers_the_rows(column: Column) -> bool:
    """Return whether it has whole numbers that never repeat, and leave few gaps."""
    if not never_repeats(column) or column.values.dtype.kind not in "iuO":
        return False
    if column.is_text and not all(v.isdecimal() and len(v) < 18 for v in column.values.tolist()):
        return False
    return bool(np.ptp(column.values.astype(np.int64)) < 3 * len(column.values))


def agreement(key: Column, other: Column) -> float:
    """Return how often `other` is as before where a value of `key` comes again. NaN if few do.

    So `not agreement(...) < x` holds also where there is too little to tell, and `>= x` does not.
    """
    return agreement_of(key.codes[:COMPARED_ROWS], other.codes[:COMPARED_ROWS])


def agreement_of(keys: Ints, others: Ints) -> float:
    """Return the `agreement` of two arrays of codes."""
    both = (keys >= 0) & (others >= 0)
    order = np.argsort(keys[both], kind="stable")
    keys, others = keys[both][order], others[both][order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    if (again := len(keys) - len(firsts)) < ENOUGH_ROWS:
        return np.nan
    same = others == others[firsts].repeat(np.diff(firsts, append=len(keys)))
    return float((np.count_nonzero(same) - len(firsts)) / again)


def describes(column: Column, owner: Column) -> bool:
    """Return whether it is a fact about the owner, as a price or a category is about an item."""
    if len(column.values) < 2 or not agreement(owner, column) >= 0.95:
        return False
    counts = column.counts()
    return bool(counts.max() < 0.8 * counts.sum())  # or it would agree by chance


def are_alike(one: Column, other: Column) -> bool:
    """Return whether they are two spellings of the same thing, as an id and a code are."""
    return agreement(one, other) >= 0.99 and agreement(other, one) >= 0.99


def are_same_days(table: Table, one: Column, other: Column) -> bool:
    """Return whether two columns tell of the same moments, in whatever zone or spelling."""
    rows = np.arange(0, len(table), len(table) // 200 + 1)
    try:
        ours, theirs = (times_by_row(table, each.take(rows)) for each in (one, other))
    except AmbiguousValues:
        return False
    return bool(np.mean(np.abs(ours - theirs) <= dates.DAY) > 0.9)


def is_a_free_id(column: Column, item: Column) -> bool:
    """Return whether it is an id of something other than a shop, a brand or a fact of the item."""
    is_known = headers.means(column.name, "not_user")
    return headers.looks_like_id(column.name) and not is_known and not describes(column, item)


def finer_than(item: Column, others: Iterable[Column], user: Column | None) -> list[str]:
    """Return the columns whose values it only groups, as an artist groups tracks."""
    return [
        each.name
        for each in others
        if len(each.values) > 1.5 * len(item.values) and not holds_times(each)
        if describes(item, each) and not (user and agreement(each, user) > 0.9)
    ]


def holds_fractions(column: Column) -> bool:
    """Return whether it mostly has small numbers with decimals."""
    return most_cells(column, _FRACTION.fullmatch)


def holds_numbers(column: Column) -> bool:
    """Return whether it mostly has numbers that are too small to be Unix times."""
    cells = sampled_cells(column)
    return mostly(map(is_number, cells)) and not mostly(map(_HUGE_NUMBER.fullmatch, cells))


def holds_ratings(column: Column) -> bool:
    """Return whether it mostly has numbers, stars, thumbs, or yes and no."""
    return most_cells(column, lambda cell: is_number(cell) or verdict_in(cell))


def holds_dates(column: Column) -> bool:
    """Return whether it mostly has written dates."""
    return most_cells(column, lambda cell: dates.looks_like_date(plain_date(cell)))


def holds_times(column: Column) -> bool:
    """Return whether it mostly has written dates or Unix times."""
    return holds_dates(column) or most_cells(column, _HUGE_NUMBER.fullmatch)


def holds_clock_times(column: Column) -> bool:
    """Return whether it mostly has times of day."""
    return most_cells(column, _CLOCK.fullmatch)


def holds_lists_of_codes(column: Column) -> bool:
    """Return whether its cells are mostly several codes with spaces between them."""
    return most_cells(column, _CODES.fullmatch) and not holds_times(column)


def holds_an_order(table: Table, column: Column) -> bool:
    """Return whether it has whole numbers that, as Unix times, would all fall on one day."""
    if not holds_numbers(column) or not len(values := known_numbers(table, column)):
        return False
    are_small = (values % 1 == 0).all() and values.max() < dates.DAY
    return bool(are_small and not dates.calendar_of(dates.without_strays(values)))


def known_numbers(table: Table, column: Column) -> Floats:
    """Return its distinct numbers. There are none where the decimal mark is in doubt."""
    try:
        values = as_numbers(table, column)
    except AmbiguousValues:
        return np.empty(0)
    return values[np.isfinite(values)]


def is_like_ratings(table: Table, column: Column) -> bool:
    """Return whether it stays on a small scale. Counts do not, or are mostly 1."""
    try:
        values = as_numbers(table, column)
    except AmbiguousValues:
        return True
    counts = column.counts()[np.isfinite(values)]
    values = values[np.isfinite(values)]
    on_scale = np.abs(values) <= 10
    is_filler = np.isin(np.abs(values), (99, 999))
    if not on_scale.any() or not (on_scale | is_filler).all():
        return not len(values) and holds_ratings(column)
    if values.min() == 0 and values.max() > 2 and not (values % 1).any():
        return bool(counts[values == 1].sum() <= counts[on_scale & (values > 0)].sum() / 2)
    return bool(values.min() < 1 or counts[values == 1].sum() <= counts[on_scale].sum() / 2)


def is_a_scale(table: Table, column: Column) -> bool:
    """Return whether it has numbers, and those are like ratings."""
    return holds_numbers(column) and is_like_ratings(table, column)


def says_yes_or_no(column: Column) -> bool:
    """Return whether every value is a yes or a no, in any spelling."""
    cells = [cell for cell in map(str, column.values[:50]) if not is_placeholder(cell)]
    return len(cells) > 1 and all(
        cell in ("0", "1", "-1", "0.0", "1.0") or ((v := verdict_in(cell)) and v.is_word)
        for cell in cells
    )


def holds_few_words(column: Column) -> bool:
    """Return whether it has a few words that come again and again, as the names of events do."""
    if not column.is_text or not 1 < len(column.values) <= min(FEW_WORDS, len(column.codes) / 3):
        return False
    return not any(re.search(r"\d", cell) for cell in sampled_cells(column))


def follows(table: Table, column: Column, owner: Column) -> bool:
    """Return whether its numbers hardly vary for one owner, as an item's price hardly does."""
    cells = pd.Series(look_up(as_numbers(table, column), column.codes[:COMPARED_ROWS], np.nan))
    by_owner = cells.groupby(owner.codes[:COMPARED_ROWS])
    if cells.count() - by_owner.ngroups < ENOUGH_ROWS:
        return False
    return bool(by_owner.std().median() < 0.1 * cells.std())


def event_types_in(column: Column) -> list[EventType]:
    """Return each value's event type, or none at all where the values are not a few names."""
    if not column.is_text or len(column.values) > MOST_EVENT_TYPES:
        return []
    return list(map(event_type_of, column.values))


def as_status(name: str) -> str:
    """Return a name that tells a status's meaning, or "" for none. An order that failed is void."""
    if is_telling(event_type_of(name)):
        return name
    return "void" if headers.means(name, "unpaid") else ""


def has_several_events(column: Column) -> bool:
    """Return whether its values name at least two known kinds of event."""
    return len(set(filter(is_telling, event_types_in(column)))) > 1


def is_telling(kind: EventType) -> bool:
    """Return whether an event of this type says anything of its item."""
    return kind.meaning not in ("unknown", "ignored")


def known_event_share(column: Column) -> float:
    """Return the share of the filled rows whose value is a usual name for an event."""
    if not (types := event_types_in(column)):
        return 0.0
    counts = column.counts()
    return float(counts[flags(map(is_telling, types))].sum() / max(counts.sum(), 1))


def mostly(truths: Iterable[object]) -> bool:
    """Return whether more than half are true."""
    found = flags(truths)
    return bool(found.sum() > len(found) / 2)
