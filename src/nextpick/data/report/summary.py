"""The shape of a Dataset: its size, sparsity, time span, long tail and cold users and items."""

from collections.abc import Iterator

import numpy as np

from nextpick.support.arrays import Bools, Ints, Texts
from nextpick.support.errors import plural
from nextpick.values.dates import DAY, format_day

HEAD_SHARE = 0.2
FEW_EVENTS = 5


def head_of(counts: Ints) -> Bools:
    """Return a mask of the head: the fifth of the items with the highest counts, if above 0."""
    head = np.zeros(len(counts), bool)
    head[np.argsort(-counts, kind="stable")[: int(np.ceil(HEAD_SHARE * len(counts)))]] = True
    return head & (counts > 0)


def of_users(lengths: Ints, likes: float, is_customer: Bools, items: int, noun: str) -> list[str]:
    """Return the lines on the size, the sparsity and the cold users. Items go by `noun`."""
    users, customers = len(is_customer), int(is_customer.sum())
    guests = f" and {plural(users - customers, 'guest')}" if customers < users else ""
    size = f"Size: {plural(customers, 'user')}{guests}, {plural(items, noun)}"
    if not (pairs := int(lengths.sum())):
        return [size]
    return [
        f"{size}, {plural(pairs, 'pair')}, {likes / pairs:.0%} of them liked",
        f"Sparsity: {100 * (1 - pairs / users / items):.5g}% of all pairs are empty; "
        f"the median user has {plural(int(np.median(lengths)), noun)}",
        f"Cold users: {_cold(lengths[is_customer])}",
    ]


def of_items(ids: Texts, counts: Ints, sessions: Ints, noun: str) -> Iterator[str]:
    """Yield the lines on the ids, the sessions' lengths, the cold items and the long tail."""
    if twins := _twins_by_case(ids):
        yield (
            f"Item ids that differ only by case, and count as two items: {len(twins):,}, such as "
            f"{' and '.join(twins[0])}"
        )
    if len(sessions):
        usual = plural(int(np.median(sessions)), noun)
        yield f"Sessions: {len(sessions):,}; the median one has {usual}"
    if counts.any():
        yield f"Cold {noun}s: {_cold(counts)}"
        share = counts[head_of(counts)].sum() / counts.sum()
        head = f"the most popular {HEAD_SHARE:.0%} of {noun}s"
        yield f"Long tail: {head} have {share:.0%} of the events"


def of_times(oldest: float, newest: float, are_dated: bool) -> str:
    """Return the line on the time span."""
    days = f", from {format_day(oldest)} to {format_day(newest)}" if are_dated else ""
    return f"Time span: {plural(round((newest - oldest) / DAY), 'day')}{days}"


def _twins_by_case(ids: Texts) -> list[tuple[str, str]]:
    first: dict[str, str] = {}
    pairs = ((first.setdefault(each.casefold(), each), each) for each in ids.tolist())
    return [pair for pair in pairs if pair[0] != pair[1]]


def _cold(counts: Ints) -> str:
    few = np.count_nonzero((counts > 0) & (counts < FEW_EVENTS))
    return f"{np.count_nonzero(counts == 0):,} with no events, {few:,} with under {FEW_EVENTS}"
