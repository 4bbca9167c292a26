"""What it means when a catalogue's id repeats: items of a product, markets, or one thing twice."""

import numpy as np

from nextpick.data.products.offers import first_alike
from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.roles import Roles, free_names, only
from nextpick.reading.columns.values import as_ids, ids_by_row, kind_of
from nextpick.reading.table import Column, Table, pooled

MOSTLY = 0.8  # of the ids that repeat
FEWEST_REPEATED = 5  # ids, to show that a column under any header tells rows apart


def finer_id(table: Table, key: Column, names: list[str]) -> Column | None:
    """Return the column that has the ids of the items, if `key` turns out to hold products.

    Its values must not be those of other rows' products, or events could mean either.
    """
    if not evidence.repeats(key) or headers.fits(key.name, headers.ITEM_ROLES["title"]):
        return None
    for column in map(table.column, headers.in_rank_order(names, headers.OTHER["finer_id"])):
        if len(column.values) > len(key.values) and not evidence.agreement(column, key) < 0.99:
            ours, theirs = pooled([key, column])
            if not np.isin(
                theirs.codes[theirs.codes != ours.codes], ours.codes[ours.codes >= 0]
            ).any():
                return column
    return None


def find_items_of_products(table: Table, roles: Roles) -> None:
    """Where the id repeats and another column tells its rows apart, let that one be the id."""
    key = table.column(roles["id"][0])
    if (finer := finer_id(table, key, free_names(table, roles))) is None:
        return
    is_first, is_blank = (
        first_alike(key.codes) == np.arange(len(table)),
        ids_by_row(table, finer.name) == "",
    )
    if is_blank[is_first].mean() > 0.05:
        return
    if is_blank.any():
        ids = np.where(is_blank, ids_by_row(table, key.name), ids_by_row(table, finer.name))
        table.put(Column.of_cells(finer.name, ids))
        table.drop(is_blank & ~is_first, "merged")  # such as a row for one more picture
    roles["id"], roles["product"] = [finer.name], [key.name]
    table.reasons["product"] = f"since {finer.name} tells its rows apart"


def columns_that_part(table: Table, roles: Roles, may_infer: bool) -> list[str]:
    """Return the columns by which rows of one id stay apart. A market among them gets its role."""
    key = table.column(roles["id"][0])
    if not may_infer or len(set(as_ids(table, key))) == np.count_nonzero(key.codes >= 0):
        return roles.get("market", [])
    first = first_alike(key.codes)
    repeated = len(np.unique(first[first != np.arange(len(first))]))

    def share(name: str) -> float:
        codes = table.column(name).codes
        differ = (codes != codes[first]) & (codes >= 0) & (codes[first] >= 0)
        return len(np.unique(first[differ])) / max(repeated, 1)

    free = free_names(table, roles)
    if "market" not in roles:
        tiers = headers.OFFER_ROLES["market"]
        markets = [name for name in headers.in_rank_order(free, tiers) if share(name) >= 0.5]
        markets = headers.surest(markets, tiers)
        first_and_unlike = markets[:1] + [
            name
            for name in markets[1:]
            if not evidence.are_alike(*map(table.column, (markets[0], name)))
        ]
        roles["market"] = only(table, "market", first_and_unlike, "--item-column")

    def parts(name: str) -> bool:
        if headers.means(name, "option", "finer_id"):
            return share(name) > 0
        is_state = any(headers.fits(name, tiers) for tiers in headers.OFFER_ROLES.values())
        if is_state or repeated < FEWEST_REPEATED or kind_of(table.column(name)) != "category":
            return False
        return share(name) >= MOSTLY and not evidence.most_cells(table.column(name), _is_a_file)

    return [
        *roles["market"],
        *(name for name in free if name not in roles["market"] and parts(name)),
    ]


def _is_a_file(cell: str) -> bool:
    return "://" in cell or cell.lower().endswith((".jpg", ".jpeg", ".png", ".webp", ".gif"))
