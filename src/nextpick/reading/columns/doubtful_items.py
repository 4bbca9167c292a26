"""Where a header names the item, but the values suggest that another column holds it."""

import numpy as np

from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.roles import Roles, either, only, unclaimed_names
from nextpick.reading.table import Column, Table
from nextpick.support.errors import NextpickError


def refuse_a_doubtful_item(table: Table, roles: Roles) -> None:
    """Ask which column is the item, if an unused one is as likely to be."""
    item = table.column(roles["item"][0])
    owners = [table.column(name) for role in ("user", "session") for name in roles.get(role, [])]
    others = list(map(table.column, unclaimed_names(table, roles)))
    if rivals := _rivals_of_numbers(item, owners, others):
        choices = either("item", (each.name for each in [*rivals[:4], item]))
        raise NextpickError(
            f"{table.source}: {item.name} only numbers the rows, so it may not be the item. "
            f"Pass {choices}."
        )
    rivals = _rivals_of_ranges(item, others)
    if roles.get("rating"):
        rivals += _rivals_of_headlines(item, others)
    only(table, "item", [each.name for each in [*rivals, item]])


def _rivals_of_numbers(item: Column, owners: list[Column], others: list[Column]) -> list[Column]:
    """Where the item only numbers the table's rows or an order's lines, what could name them."""
    if any(_numbers_lines_of(owner, item) for owner in owners):
        named = [each for each in others if not headers.means(each.name, "not_user")]
    elif owners and evidence.numbers_the_rows(item):
        titles = headers.OTHER["item_title"]
        named = [c for c in others if headers.looks_like_id(c.name) or headers.fits(c.name, titles)]
    else:
        return []
    return [
        each
        for each in named
        if evidence.repeats(each) and not evidence.describes(each, item)
        if not any(evidence.agreement(owner, each) > 0.9 for owner in owners)
    ]


def _rivals_of_ranges(item: Column, others: list[Column]) -> list[Column]:
    """Under a bare `product` may stand a range of goods or an app, beside the items' titles."""
    if not headers.fits(item.name, ["GOODS"]) or len(item.values) >= evidence.ENOUGH_ROWS:
        return []
    titles = (each for each in others if headers.means(each.name, "work"))
    least, most = 3 * len(item.values), len(item.codes) / 3
    return [each for each in titles if least < len(each.values) < most]


def _rivals_of_headlines(item: Column, others: list[Column]) -> list[Column]:
    """Beside ratings, a title that seldom repeats may be the review's, and an id the item's."""
    if not headers.fits(item.name, ["TITLE"]) or len(item.values) <= len(item.codes) / 2:
        return []
    return [each for each in others if evidence.is_a_free_id(each, item) and evidence.repeats(each)]


def _numbers_lines_of(owner: Column, column: Column) -> bool:
    """Whether it goes 1, 2, 3 or 10, 20, 30 in each run of an owner's rows."""
    owners, codes = (each.codes[: evidence.COMPARED_ROWS] for each in (owner, column))
    is_first = np.diff(owners, prepend=-2) != 0
    if is_first.sum() < evidence.ENOUGH_ROWS or is_first.all() or np.ptp(codes[is_first]):
        return False
    is_counted = evidence.agreement_of(np.roll(codes, 1)[~is_first], codes[~is_first]) == 1
    return is_counted and evidence.holds_numbers(column)
