"""Tables of facts: the catalogue, and the users."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nextpick.data.entities import Catalogue, Entities
from nextpick.data.fields import Field, Labels, Numbers
from nextpick.data.report.account import Account
from nextpick.reading import headers
from nextpick.reading.columns.evidence import most_cells
from nextpick.reading.columns.joins import LEAST_MATCHED, Join, joined_share, key_columns
from nextpick.reading.columns.repeated_ids import complete_variants, merge_repeated_ids
from nextpick.reading.columns.roles import Chosen, Roles, free_names, given_roles, only
from nextpick.reading.columns.values import as_field, kind_of, unescaped
from nextpick.reading.products.rows import columns_that_part, find_items_of_products, finer_id
from nextpick.reading.products.stock import find_expiry
from nextpick.reading.table import Column, Table, clipped
from nextpick.support.arrays import Texts, texts
from nextpick.support.errors import NextpickError, plural
from nextpick.values.kinds import Kind
from nextpick.values.numbers import AmbiguousValues, is_placeholder

_FLAGS = {"-1", "0", "1", "-1.0", "0.0", "1.0"}
_KIND_OF_ROLE: dict[str, Kind] = {
    "product": "category",
    "market": "category",
    "expires": "date",
    "title": "text",
    "text": "text",
    "tags": "list",
    "votes": "number",
    "score": "number",
    "time": "date",
}


class Rows(NamedTuple):
    """A catalogue as its table has it, in which an id may repeat."""

    items: Catalogue
    roles: Roles  # with those that the user has turned off
    expiry: list[str]  # the column that may get that role


def read_rows(
    table: Table,
    chosen: Chosen | None,
    earlier: Roles,
    join: Join | None,
    kinds: Mapping[str, Kind] | None = None,
) -> Rows:
    """Return a table's rows as a catalogue.

    `earlier` are the roles that are already known. `kinds` are the types of the fields of a
    catalogue that these rows are to be added to, which has settled its products and markets.
    """
    roles = given_roles(table, chosen, earlier, [*headers.ITEM_ROLES, *headers.OFFER_ROLES])
    is_open = not roles.get("id")
    if is_open:
        roles["id"] = _find_key(table, headers.ITEM_ROLES["id"], join, "item")
    complete_variants(table, roles["id"][0], key_columns(table, "item"))
    if is_open and kinds is None and "product" not in roles:
        find_items_of_products(table, roles)
    found = {column.name: kind_of(column) for column in table.columns} | dict(kinds or {})
    expiry = roles.get("expires", []) if kinds or "expires" in roles else find_expiry(table, roles)
    _find_item_roles(table, roles, found)
    parting = columns_that_part(table, roles, may_infer=kinds is None)
    for role, kind in _KIND_OF_ROLE.items():
        found |= dict.fromkeys(expiry if role == "expires" else roles.get(role, []), kind)
    ids = merge_repeated_ids(table, roles["id"][0], roles.get("tags", []), parting)
    names = [n for n in table.names if n not in roles["id"] or n in roles.get("title", [])]
    fields = read_fields(table, {name: found[name] for name in names}, roles | {"expires": expiry})
    return Rows(Catalogue(ids=ids, fields=fields, roles=in_order(roles)), roles, expiry)


def in_order(roles: Roles) -> Roles:
    """Return a catalogue's roles in their usual order, without those that have no column."""
    return {r: roles[r] for r in (*headers.ITEM_ROLES, *headers.OFFER_ROLES) if roles.get(r)}


def read_users(
    table: Table, chosen: Chosen | None, earlier: Roles, join: Join | None
) -> tuple[Entities, Account]:
    """Return a table as the users and their facts, and its account."""
    roles = given_roles(table, chosen, earlier, headers.USER_ROLES)
    if not roles.get("id"):
        roles["id"] = _find_key(table, headers.USER_ROLES["id"], join, "user")
    ids = merge_repeated_ids(table, roles["id"][0])
    kinds = {name: kind_of(table.column(name)) for name in free_names(table, roles)}
    fields = read_fields(table, kinds, roles)
    return Entities(ids=ids, fields=fields), account_of(table, "users", roles, fields)


def read_fields(table: Table, kinds: Mapping[str, Kind], roles: Roles) -> dict[str, Field]:
    """Return columns as fields of these kinds. One in doubt stays text, unless it has a role."""
    fields = {}
    for name, kind in kinds.items():
        if table.is_index(name):
            continue
        try:
            fields[name] = as_field(table, table.column(name), kind)
        except AmbiguousValues as error:
            if any(name in names for names in roles.values()):
                raise
            fields[name] = as_field(table, table.column(name), "category")
            table.notes.append(f"Kept as text: {error}")
        _note_unreadable(table, table.column(name), fields[name])
    return fields


def catalogue_from_events(table: Table, roles: Roles, ids: Texts) -> Catalogue:
    """Return a catalogue of the titles beside the events.

    Of an item's several, the commonest wins.
    """
    item = table.column(roles["item"][0])
    if headers.means(item.name, "work"):  # a name is its own title
        return Catalogue(ids=ids, fields={}, roles={})
    for name in headers.in_rank_order(free_names(table, roles), headers.OTHER["item_title"]):
        column = table.column(name)
        titled = np.flatnonzero(column.codes >= 0)
        if not column.is_text or not len(titled):
            continue
        pair = item.codes[titled] * np.int64(len(column.values)) + column.codes[titled]
        pairs, counts = np.unique(pair, return_counts=True)
        items, titles = np.divmod(pairs, len(column.values))
        by_text = np.argsort(np.argsort(column.values))
        order = np.lexsort((-by_text[titles], counts))
        best, agreeing = np.full(len(ids), -1), np.zeros(len(ids))
        best[items[order]], agreeing[items[order]] = titles[order], counts[order]
        if agreeing.sum() >= 0.7 * len(titled):  # otherwise it describes the event, not the item
            field = Labels.single("text", texts(map(unescaped, column.values)), best)
            table.notes.append(f"Titles come from {name}")
            return Catalogue(ids=ids, fields={name: field}, roles={"title": [name]})
    return Catalogue(ids=ids, fields={}, roles={})


def _find_key(table: Table, tiers: Sequence[str], join: Join | None, holder: str) -> list[str]:
    option, keys = f"--{holder}-column", key_columns(table, holder)
    names = [key.name for key in keys]
    is_matched = False
    if join is not None and keys:
        shares = {key.name: joined_share(*join, table, key) for key in keys}
        if is_matched := max(shares.values()) >= LEAST_MATCHED:
            names = [name for name in names if shares[name] >= max(shares.values()) - 0.02]
        namesakes = [name for name in names if headers.key(name) == headers.key(join[1].name)]
        names = namesakes or names
    # An id that only some rows have, as a variant's, goes after one that all have.
    named = headers.in_rank_order(names, tiers)
    full = [name for name in named if table.column(name).filled_share > 0.95]
    surest = headers.surest(full or named, tiers)
    if sure := [name for name in surest if is_matched or not headers.means(name, "circumstance")]:
        finer = [finer_id(table, table.column(name), sure) for name in sure]
        return only(table, "id", [n for n, own in zip(sure, finer, strict=True) if not own], option)
    if not names:
        raise NextpickError(f"{table.source}: no column holds ids. Pass {option} id=NAME.")
    # The id of a row's company or artist repeats, and the row's own does not.
    ids = [*surest, *filter(headers.looks_like_id, names)]
    if not is_matched:  # as in POSITIONID
        unique = (each.name for each in table.columns if len(each.values) == len(table))
        ids += [name for name in unique if headers.key(name).endswith("id")]
    return [max(ids or names[:1], key=lambda name: len(table.column(name).values))]


def _find_item_roles(table: Table, roles: Roles, kinds: Mapping[str, Kind]) -> None:
    fitting = {"votes": ["number"], "score": ["number"], "time": ["date", "number"]}
    for role, tiers in headers.ITEM_ROLES.items():
        if role in roles:
            continue
        free = free_names(table, roles) + (roles["id"] if role == "title" else [])
        free = [name for name in free if kinds[name] in fitting.get(role, kinds.values())]
        if role == "text":
            free = [name for name in free if _may_describe(table.column(name))]
        if role == "time":  # `published` may be a yes or a no
            free = [n for n in free if not set(map(str, table.column(n).values[:9])) <= _FLAGS]
        candidates = headers.surest(free, tiers)
        if role == "title":
            candidates = candidates or _unnamed_title(table, free_names(table, roles), kinds)
            candidates = (_namesakes(roles["id"][0], free) or candidates)[:1]
        roles[role] = only(table, role, candidates, "--item-column")


def _may_describe(column: Column) -> bool:
    """Reasons quote a description to customers, so one with a prefix has more to prove."""
    if headers.tier_of(column.name, headers.ITEM_ROLES["text"]) != 1:
        return True
    if headers.means(column.name, "private", "about_others"):
        return False
    return most_cells(column, lambda cell: len(cell.split()) >= 4)


def _namesakes(key: str, free: list[str]) -> list[str]:
    """Beside the id `positionId`, the title is `positionName`."""
    stem = headers.key(key).removesuffix("id")
    return [name for name in free if stem and headers.key(name) in (f"{stem}name", f"{stem}title")]


def _unnamed_title(table: Table, free: list[str], kinds: Mapping[str, Kind]) -> list[str]:
    """A short description, or without a header the first column of words, serves as the title."""
    for name in free:
        column = table.column(name)
        could_be = not table.has_header or headers.key(name) == "description"
        short = column.is_text and np.mean([len(cell) for cell in column.sample()] or [0]) < 60
        if could_be and short and kinds[name] in ("text", "category"):
            return [name]
    return []


def _note_unreadable(table: Table, column: Column, field: Field) -> None:
    if isinstance(field, Numbers) and column.is_text:
        blanked = np.flatnonzero(np.isnan(field.values) & (column.codes >= 0))
        if odd := [row for row in blanked.tolist() if not is_placeholder(column.cell(row))]:
            table.notes.append(
                f"Left blank, as no {field.kind}: {plural(len(odd), 'cell')} of {column.name}, "
                f"such as {clipped(column.cell(odd[0]))} in {table.unit} {table.lines[odd[0]]}"
            )


def account_of(table: Table, holds: str, roles: Roles, fields: Mapping[str, Field]) -> Account:
    """Return the account of a table of items or users."""
    kinds = ", ".join(f"{name} ({field.kind})" for name, field in fields.items())
    return table.account(holds, roles, {"used": len(table)}, [f"Fields: {kinds}"] if fields else [])
