"""Which fields say that an item is sold out, off sale or expired, and how many they rule out."""

import time
from collections.abc import Callable, Mapping

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Field, Labels, Numbers
from nextpick.data.products.availability import InStock, Unexpired, meaning_of
from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.roles import Roles, free_names, only, option
from nextpick.reading.table import Table
from nextpick.support.arrays import Bools, Floats, flags
from nextpick.support.errors import NextpickError, note, plural
from nextpick.values.dates import DAY

COUNT, FLAG, STATUS = range(3)  # the tiers of `available`
LEAST_TO_COME = 0.1  # of the dates under a header such as end_date, which a series has too
ALARMING = 0.9  # of the rows, ruled out


def find_expiry(table: Table, roles: Roles) -> list[str]:
    """Return the column that may hold an expiry, by its header and the look of its cells."""
    tiers, columns = headers.OFFER_ROLES["expires"], map(table.column, free_names(table, roles))
    dated = [c.name for c in columns if headers.fits(c.name, tiers) and evidence.holds_times(c)]
    return only(table, "expires", headers.surest(dated, tiers), "--item-column")


def with_stock_roles(table: Table, fields: Mapping[str, Field], roles: Roles) -> Roles:
    """Return the roles with those of stock filled in, where they are still open.

    A field that would rule out every row gets no role, and the report says so.
    """
    if roles.get("available") == []:
        return roles
    free = [name for name in free_names(table, roles) if name in fields]

    def fitting(role: str, test: Callable[[str, Field], bool]) -> list[str]:
        named = headers.in_rank_order(free, headers.OFFER_ROLES[role])
        return [name for name in named if test(name, fields[name])]

    found = {
        "backorder": fitting("backorder", _is_yes_or_no),
        "tracked": fitting("tracked", lambda _, field: True),  # it may name whoever tracks it
    } | roles
    if given := roles.get("available"):
        opposite = [n for n in given if headers.fits(n, headers.OFFER_ROLES["unavailable"])]
        found["available"] = [name for name in given if name not in opposite]
        found["unavailable"] = roles.get("unavailable", []) + opposite
        _check_understood(table, fields, given)
    else:
        found["available"] = _with_one_count(table, fields, fitting("available", _tells_stock))
        found.setdefault("unavailable", fitting("unavailable", _is_yes_or_no))
        for name, out in InStock.of(found).ruled_out(fields).items():
            if out.all() and name in free:
                found["available" if name in found["available"] else "unavailable"].remove(name)
                _leave_aside(table, "available", name, "it would rule out every item")
    if not any(InStock.of(found).is_a_count(name, fields) for name in found["available"]):
        found["backorder"] = found["tracked"] = []
    return found


def checked_expiry(table: Table, name: str, field: Field, last_events: Floats | None) -> list[str]:
    """Return the name if these dates are an expiry, and otherwise have the report say why not.

    `last_events` has the time of each row's newest event.
    """
    assert isinstance(field, Numbers)
    ends, now = field.values, time.time()
    if not Unexpired(name, now).holds({name: field}).any():
        _leave_aside(table, "expires", name, "every item would have expired, as in an old export")
        return []
    is_sure = headers.tier_of(name, headers.OFFER_ROLES["expires"]) == 0
    if is_sure or (ends[field.known] > now).mean() >= LEAST_TO_COME:
        return [name]
    late = (
        np.empty(0) if last_events is None else (last_events - ends)[~np.isnan(last_events - ends)]
    )
    if len(late) and (late <= DAY).mean() >= 0.9:
        return [name]
    _leave_aside(table, "expires", name, "its dates are past, and events do not end with them")
    return []


def ruled_out_in_words(items: Catalogue, source: str) -> list[str]:
    """Return the report's lines on how many rows each field rules out. Nearly all gives a note."""
    offers, test = items.offers, InStock.of(items.roles)
    out: dict[str, Bools] = {}
    for name, rows in test.ruled_out(offers.fields).items():
        out[f"Not available, by {name}"] = rows
    for name in items.roles.get("expires", []):
        out[f"Expired, by {name}"] = ~Unexpired(name, time.time()).holds(offers.fields)
    if out and (share := np.logical_or.reduce(list(out.values())).mean()) >= ALARMING:
        note(
            f"{source}: {share:.0%} of the rows are sold out, off sale or expired, and no list "
            "will hold them. If that is wrong, pass --item-column available=none or "
            "--item-column expires=none."
        )
    noun = "item" if len(offers.position) == len(offers) else "row"
    return [f"{why}: {plural(int(rows.sum()), noun)}" for why, rows in out.items()]


def _check_understood(table: Table, fields: Mapping[str, Field], names: list[str]) -> None:
    for name in names:
        field = fields[name]
        if (
            isinstance(field, Labels)
            and field.known.any()
            and not any(map(meaning_of, field.labels))
        ):
            raise NextpickError(
                f"{table.source}: {name} has values such as {field.labels[0]!r}, which say nothing "
                "of stock. It needs counts, yes and no, or words such as in stock, sold out, "
                "active and draft. For other words, use --require with a condition."
            )


def _with_one_count(table: Table, fields: Mapping[str, Field], names: list[str]) -> list[str]:
    """Beside a stock, a bare quantity is what a pack holds. Two stocks need the user's word."""
    counts = [n for n in names if isinstance(f := fields[n], Numbers) and (f.values > 1).any()]
    stocks = [name for name in counts if not headers.fits(name, ["QUANTITY"])] or counts
    only(table, "available", stocks, "--item-column", is_one=True)
    return [name for name in names if name in stocks or name not in counts]


def _tier(name: str) -> int | None:
    return headers.tier_of(name, headers.OFFER_ROLES["available"])


def _tells_stock(name: str, field: Field) -> bool:
    if isinstance(field, Numbers):
        values = field.values[field.known]
        if _tier(name) == COUNT:
            return field.kind == "number"
        is_usual = _tier(name) == FLAG or values.mean() > 0.5
        return len(values) > 0 and bool(np.isin(values, (-1, 0, 1)).all()) and is_usual
    meanings = list(map(meaning_of, field.labels))
    understood = flags(meanings)[field.members.columns]
    # Any series has a status, and may have ended. A shop's has a word for what is on sale.
    is_a_shops = _tier(name) != STATUS or {"on_sale", "to_order", "yes"} & set(meanings)
    return bool(len(understood) and understood.mean() >= 0.5 and is_a_shops)


def _is_yes_or_no(name: str, field: Field) -> bool:
    if isinstance(field, Numbers):
        return bool(np.isin(field.values[field.known], (0, 1)).all())
    return any(meaning_of(each) in ("yes", "no", "to_order") for each in field.labels)


def _leave_aside(table: Table, role: str, name: str, why: str) -> None:
    table.reasons[role] = (
        f"not {name}, since {why}. To go by it, pass {option(role, name, '--item-column')}"
    )
