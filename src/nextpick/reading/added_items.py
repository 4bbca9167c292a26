"""More items for a Dataset that exists, read by the rules that it was read by."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any, cast

from nextpick.data.dataset import Dataset
from nextpick.data.entities import Catalogue, id_text
from nextpick.data.fields import Field, Numbers
from nextpick.reading.columns import facts
from nextpick.reading.columns.roles import Chosen, chosen_names
from nextpick.reading.formats.sources import Source, read_table
from nextpick.reading.headers import ITEM_ROLES
from nextpick.reading.table import Column, Spelling
from nextpick.reading.typed_values import as_python, usual_names
from nextpick.support.arrays import texts
from nextpick.support.errors import NextpickError

ItemRow = tuple[str, dict[str, Any]]  # an id, and values by field


def read_item_rows(
    data: Dataset, source: Source, columns: Chosen | None = None
) -> tuple[list[ItemRow], Catalogue]:
    """Return a table's rows, by the catalogue's names, and its fields that are new.

    A program's cells stay as they came, to be typed one by one. A file's are typed by their column.
    """
    known, nothing_new = data.items, Catalogue(ids=texts([]), fields={}, roles={})
    if not columns and (rows := _rows_of_known_fields(known, source)):
        return rows, nothing_new
    spelling = Spelling(data.interpretation.dates, data.interpretation.decimal)
    table = read_table(source, spelling, chosen_names(columns))
    kinds = {name: field.kind for name, field in known.offers.fields.items()}
    read = facts.read_rows(table, columns, known.roles, None, kinds).items
    if (
        table.fates["merged"]
        and "market" not in known.roles
        and len(known.offers.position) < len(known.offers)
    ):
        raise NextpickError(
            f"{table.source} has several rows for one id, and no id says which of the catalogue's "
            "rows each one changes. Train with a column of SKUs, or train again on this table."
        )
    table.note_rejections()
    usual = {name: own for name, own in usual_names(known).items() if name not in kinds}
    names = {name: usual.get(name, name) for name in read.fields}
    for role in (
        "title",
        "votes",
        "score",
        "time",
        "product",
        "market",
    ):  # which may come under another header
        named = zip(read.roles.get(role, []), known.roles.get(role, []), strict=False)
        names |= {theirs: ours for theirs, ours in named if theirs not in kinds}
    cells = {}
    for name, field in read.fields.items():
        as_they_came = name in kinds and table.form == "data frame"
        cells[name] = _cells(table.column(name), field, as_they_came)
    new = {n: f for n, f in read.fields.items() if names[n] not in (*kinds, "hidden")}
    roles = {
        role: own
        for role, own in read.roles.items()
        if new.keys() >= set(own) and role in ITEM_ROLES
    }
    given, rows = _keys_by_item(source, read.roles.get("id", [])), []
    for row, item in enumerate(read.ids.tolist()):
        stated = (n for n in cells if cells[n][row] is not None or n in given.get(item, cells))
        rows.append((item, {names[name]: cells[name][row] for name in stated}))
    return rows, nothing_new.copy_with(fields=new, roles=roles)


def _as_dicts(source: Source) -> list[Mapping[str, Any]]:
    are_dicts = isinstance(source, list) and all(isinstance(row, Mapping) for row in source)
    return cast("list[Mapping[str, Any]]", source) if are_dicts else []


def _keys_by_item(source: Source, id_columns: list[str]) -> dict[str, Collection[str]]:
    """A table has a blank where a dict had no key, and that must not erase a value."""
    return {id_text(row.get(name)): row.keys() for name in id_columns for row in _as_dicts(source)}


def _rows_of_known_fields(items: Catalogue, source: Source) -> list[ItemRow] | None:
    """None unless it is a list of dicts, each with one id and no new field."""
    fields, rows = {"hidden", *usual_names(items), *items.offers.fields}, []
    keys = {"item_id", *items.roles.get("id", [])} - fields
    for given in _as_dicts(source):
        row = {name: as_python(cell) for name, cell in given.items()}
        if len(key := row.keys() & keys) != 1 or not row.keys() - key <= fields:
            return None
        if (item := row.pop(key.pop())) is None or not id_text(item):
            return None
        rows.append((id_text(item), row))
    return rows


def _cells(column: Column, field: Field, as_they_came: bool) -> list[Any]:
    """What the field could not read stays as it came too, so that it is refused and not erased."""
    distinct = [*map(as_python, column.values), None]  # a blank has the code -1
    given = [distinct[code] for code in column.codes.tolist()]
    if as_they_came:
        return given
    typed = [field.plain(row) for row in range(len(field))]
    if isinstance(field, Numbers) and field.kind == "date":
        typed = [
            each and datetime.fromtimestamp(at, UTC)
            for each, at in zip(typed, field.values, strict=True)
        ]
    return [cell if each is None else each for each, cell in zip(typed, given, strict=True)]
