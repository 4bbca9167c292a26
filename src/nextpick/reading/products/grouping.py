"""From a catalogue's rows to its products, by a column in the catalogue or beside the events."""

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Labels
from nextpick.data.products.availability import InStock
from nextpick.data.products.catalogue import Products
from nextpick.data.products.offers import first_alike
from nextpick.reading import headers
from nextpick.reading.columns import evidence
from nextpick.reading.columns.joins import key_columns
from nextpick.reading.columns.roles import CHOSEN, Roles, free_names
from nextpick.reading.columns.values import as_field, as_ids, ids_by_row, kind_of
from nextpick.reading.products.finding import Grouping, completed, find_grouping, may_group
from nextpick.reading.table import Column, Table
from nextpick.support.arrays import Texts, look_up, texts
from nextpick.support.deferred import pd
from nextpick.support.errors import listing, plural

_NO_PARENT = "0", "-1"


def grouping_in(table: Table, items: Catalogue, roles: Roles, may_ask: bool) -> Grouping | None:
    """Return the products that a column of the catalogue's own table names, if one does."""
    if "product" in roles:
        why = table.reasons.get("product", CHOSEN)
        return next((Grouping(n, _parents(table, n, items), why) for n in roles["product"]), None)
    names = filter(may_group, free_names(table, roles))
    candidates = {name: _parents(table, name, items) for name in names}
    return find_grouping(items, candidates, table.source, may_ask)


def grouping_beside(
    events: Table, roles: Roles, items: Catalogue, chosen: str | None
) -> Grouping | None:
    """Return the products that a column of the events names, if one does.

    Any sizes and colours beside it become fields of `items`, in place.
    """
    item, free = events.column(roles["item"][0]), free_names(events, roles)

    def facts(names: list[str]) -> list[Column]:
        columns = map(events.column, names)
        return [each for each in columns if not evidence.agreement(item, each) < 0.95]

    def by_item(column: Column) -> Column:
        codes, filled = np.full(len(item.values) + 1, -1), column.codes >= 0
        codes[item.codes[filled]] = column.codes[filled]
        places = dict(zip(as_ids(events, item).tolist(), range(len(item.values)), strict=True))
        return column.with_codes(codes[[places.get(each, -1) for each in items.ids.tolist()]])

    columns = [events.column(chosen)] if chosen else facts(list(filter(may_group, free)))
    if not columns:
        return None
    named = {c.name: look_up(as_ids(events, c), c.codes, "") for c in map(by_item, columns)}
    options = facts(
        [n for n in free if headers.means(n, "option") and n not in {*items.fields, *named}]
    )
    fields = {c.name: as_field(events, c, kind_of(c)) for c in map(by_item, options)}
    described = items.copy_with(fields=items.fields | fields)
    if chosen:
        found: Grouping | None = Grouping(columns[0].name, named[columns[0].name], CHOSEN)
    else:
        found = find_grouping(described, named, events.source, may_ask=True)
    if found is None:
        return None
    items.fields = described.fields
    return completed(found, items)


def grouped(items: Catalogue, grouping: Grouping | None, notes: list[str]) -> Catalogue:
    """Return the catalogue as products, if any has several rows, and add lines to the report."""
    if grouping:
        codes, labels = pd.factorize(grouping.products)
        field = Labels.single("category", labels, np.where(grouping.products == "", -1, codes))
        roles = items.roles | {"product": [grouping.name]}
        items = items.copy_with(fields=items.fields | {grouping.name: field}, roles=roles)
        items = _without_parents(items, grouping, notes)
    elif "market" not in items.roles and len(items.position) == len(items):
        return items
    products = Products.of(items)
    offers = products.offers
    if grouping:
        differ = f". They differ in {listing(offers.options)}" if offers.options else ""
        size = f"{len(products):,}, of {plural(len(offers.position), 'item')}"
        notes.append(f"Products: {size}, from {grouping.name}, {grouping.why}{differ}")
    if isinstance(markets := offers.role("market"), Labels):
        notes.append(f"Markets: {listing(markets.labels)}")
    return products


def _parents(table: Table, name: str, items: Catalogue) -> Texts:
    """Return each row's product. A parent that is named by another key gets its item's id."""
    names = ids_by_row(table, name)
    names = np.where(pd.Index(names).isin(_NO_PARENT), "", names)
    if "parent" not in headers.key(name):
        return names
    ids: dict[str, str] = {}
    for key in (
        each for each in key_columns(table, "item") if "parent" not in headers.key(each.name)
    ):
        own = ids_by_row(table, key.name).tolist()
        if not headers.fits(key.name, headers.ITEM_ROLES["title"]):
            ids |= dict(zip(own, items.ids.tolist(), strict=True))
    ids |= {"": ""} | {each: each for each in items.ids.tolist()}
    return texts(ids.get(each.removeprefix("id:"), each) for each in names.tolist())


def _without_parents(items: Catalogue, grouping: Grouping, notes: list[str]) -> Catalogue:
    """Return the items with their parents' values in their blanks, and without the parents' rows.

    A parent is no item itself if it lacks something that its first item has, such as a price. Where
    it is off sale by its status, so are its items.
    """
    rows = np.arange(len(items))
    parent = items.positions(grouping.products.tolist())
    is_child = (parent >= 0) & (grouping.products != items.ids)
    is_child[is_child] = grouping.products[parent[is_child]] == ""
    if not is_child.any():
        return items
    parent = np.where(is_child, parent, rows)
    eldest = rows[is_child][np.unique(first_alike(parent[is_child]))]
    own = {name: field for name, field in items.fields.items() if name != grouping.name}
    lacks = np.any([~f.known[parent[eldest]] & f.known[eldest] for f in own.values()], axis=0)
    is_shell = np.isin(rows, parent[eldest][lacks])
    stock, fields = InStock.of(items.roles), dict(items.fields)
    off_sale = stock.ruled_out(own)
    for name, field in own.items():
        inherits = ~field.known
        if name in off_sale and not stock.is_a_count(name, own):
            inherits |= off_sale[name][parent]
        fields[name] = field.take(np.where(inherits & is_shell[parent], parent, rows))
    if count := int(is_shell.sum()):
        notes.append(f"Rows that describe a product, and are no item: {count:,}")
    return items.copy_with(fields=fields).take(np.flatnonzero(~is_shell))
