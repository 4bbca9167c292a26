"""A table of facts may have several rows for one id: for its variants, its images or its tags."""

import json
from collections import Counter
from collections.abc import Collection

import numpy as np

from nextpick.data.products.offers import first_alike
from nextpick.reading import headers
from nextpick.reading.columns.values import as_lists, ids_by_row, reject_spoilt_ids
from nextpick.reading.table import Column, Table
from nextpick.support.arrays import Ints, Texts, texts
from nextpick.support.deferred import pd
from nextpick.support.errors import listing


def complete_variants(table: Table, key: str, keys: Collection[Column]) -> None:
    """Give a product's variants what its first row says, where that alone has the title."""
    titles = headers.in_rank_order(table.names, headers.ITEM_ROLES["title"])
    if not titles or not (is_later := table.column(titles[0]).codes < 0).any() or is_later[0]:
        return
    head = np.maximum.accumulate(np.where(is_later, 0, np.arange(len(table))))
    if not any(c.codes.min() >= 0 and (c.codes == c.codes[head]).all() for c in keys):
        return
    for column in table.columns:
        if column.name != key and (column.codes[is_later] < 0).all():
            table.put(column.take(head))
    table.drop(is_later & (table.column(key).codes < 0), "merged")


def merge_repeated_ids(
    table: Table, key: str, lists: Collection[str] = (), parting: Collection[str] = ()
) -> Texts:
    """Leave one row for each id, and return those. The columns in `lists` add up.

    Rows that differ in the `parting` columns stay apart, so then ids may repeat.
    """
    reject_spoilt_ids(table, key)
    table.reject(ids_by_row(table, key) == "", lambda row: f"no {key}")
    ids = ids_by_row(table, key)
    owners = by_id = pd.factorize(ids)[0]
    if parting:
        codes = np.array([table.column(name).codes for name in parting])
        for each in np.where((codes < 0).all(axis=0), codes[:, first_alike(by_id)], codes):
            owners = pd.factorize(owners * np.int64(len(ids) + 1) + each)[0]
    if not (repeated := pd.Index(owners).duplicated(keep="last")).any():
        return ids
    table.notes.append(
        f"Some ids repeat, and their rows are merged: {listing(Counter(ids[repeated]), 3)}"
    )
    for column in table.columns if not table.verbatim else ():  # a program's None erases
        is_added = column.name in lists and column.name != key
        table.put(_united(table, column, by_id) if is_added else _last_filled(column, owners))
    table.drop(repeated, "merged")
    return ids[~repeated]


def _last_filled(column: Column, owners: Ints) -> Column:
    last = np.full(owners.max() + 1, -1)
    np.maximum.at(last, owners, np.where(column.codes >= 0, np.arange(len(owners)), -1))
    return column.with_codes(np.append(column.codes, -1)[last[owners]])


def _united(table: Table, column: Column, owners: Ints) -> Column:
    entries = as_lists(table, column)
    by_owner: list[dict[str, None]] = [{} for _ in range(owners.max() + 1)]
    for owner, code in zip(owners.tolist(), column.codes.tolist(), strict=True):
        by_owner[owner] |= dict.fromkeys(entries[code] if code >= 0 else ())
    cells = texts(json.dumps(list(each)) if each else "" for each in by_owner)
    return Column.of_cells(column.name, cells).take(owners)
