"""`read`: events, items and users become one Dataset."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import numpy as np

from nextpick.data.dataset import Dataset, Kept
from nextpick.data.entities import Catalogue, Entities, in_id_order
from nextpick.data.events import Events
from nextpick.data.meaning.interpretation import Interpretation
from nextpick.data.report.account import Account
from nextpick.data.rules.conditions import Condition
from nextpick.kernels.pool import gathered
from nextpick.keywords import ReadOptions
from nextpick.reading.accounting import account_for_events, describe_event_types, with_matched_share
from nextpick.reading.catalogue import catalogue_of_events, read_catalogue
from nextpick.reading.columns import facts
from nextpick.reading.columns.event_values import EventValues
from nextpick.reading.columns.joins import Join
from nextpick.reading.columns.roles import Roles, chosen_names, free_names
from nextpick.reading.columns.values import as_ids, kind_of
from nextpick.reading.formats.sources import Source, read_table
from nextpick.reading.formats.text import check_encoding
from nextpick.reading.inflation import drop_copies, drop_floods
from nextpick.reading.origin import origin_of
from nextpick.reading.plan import ReadPlan, apply, infer
from nextpick.reading.row_filter import LEFT_OUT, Facts, Keep, meeting, nothing_left
from nextpick.reading.table import Spelling, Table
from nextpick.request import as_list, check_options
from nextpick.support.arrays import Ints, texts
from nextpick.support.errors import NextpickError, listing, unknown

Options = Mapping[str, Any]  # of `read`

_DEFAULTS = {name: get_args(kind)[1] for name, kind in ReadOptions.__annotations__.items()}


def read(events: Source | None = None, plan: ReadPlan | None = None, **given: Any) -> Dataset:
    """Return the Dataset of `nextpick.read`, on this machine. What `plan` has decided stands."""
    options = _DEFAULTS | given
    options.update(events=events, keep=as_list(options["keep"]))
    if events is None and options["items"] is None:
        raise NextpickError("There is nothing to read. Give events, a catalogue (--items) or both.")
    plan, started = plan or ReadPlan(), time.time()
    items, users = fact_tables(options)
    if events is None:
        data = _without_events(plan, items, users, options)
    else:
        table = plan.open(events, options["columns"], spelling_in(options))
        plan = infer(table, options["columns"], plan, items, users)
        data = _with_events(plan, table, items, users, options)
    if items is not None:
        data.items.written_at, data.items.read_at = _written_at(options["items"], started), started
    data.users_written_at = 0.0 if users is None else _written_at(options["users"], started)
    data.origin = origin_of(data, options)
    return data


def _without_events(
    plan: ReadPlan, items: Table | None, users: Table | None, options: Options
) -> Dataset:
    catalogue, people, accounts = _facts(plan, None, items, users, options)
    keep = Keep.of(options["keep"], catalogue, people, [])
    rules = Interpretation(dates=options["dates"], decimal=options["decimal"], separators={})
    catalogue, people, kept = _kept(keep, catalogue, people, None, options)
    numbered = _numbered_ids(options, "items", items, {"item": catalogue.roles["id"]})
    data = Dataset.of(Events.none(), catalogue, people, rules, accounts)
    return data.copy_with(kept=kept, numbered_ids=_with_product_id(numbered, catalogue))


def _with_events(
    plan: ReadPlan, table: Table, items: Table | None, users: Table | None, options: Options
) -> Dataset:
    numbered = _numbered_ids(options, "events", table, plan.roles)
    rows = apply(plan, table)
    if not len(table):
        raise NextpickError(
            f"Every row of {table.source} is a crawler's, or played by itself. To use them all "
            "the same, pass --column automatic=none."
        )
    codes = options["unrated"], options["filler"], options["liked_at"]
    rules = rows.rating_rules(plan.interpretation, *codes)
    catalogue, people, accounts = _facts(plan, rows, items, users, options)
    keep = Keep.of(options["keep"], catalogue, people, table.names)
    keep.narrow(table)
    drop_copies(rows)
    rules = rows.event_rules(rules, options["event_weights"] or {})
    drop_floods(rows, rules, options["columns"])
    event_types = describe_event_types(rows, rules)
    catalogue, people, kept = _kept(keep, catalogue, people, rows, options)
    if not len(log := events_of(rows, rules, catalogue, people)):
        raise NextpickError(f"No row of {table.source} is an event. {' '.join(event_types)}")
    data = Dataset.of(log, catalogue, people, rules.for_events(log), accounts)
    data.kept, data.numbered_ids = kept, _with_product_id(numbered, catalogue)
    table.notes += event_types
    data.accounts.insert(0, account_for_events(rows, data))
    return data


def _facts(
    plan: ReadPlan,
    rows: EventValues | None,
    items: Table | None,
    users: Table | None,
    options: Options,
) -> tuple[Catalogue, Entities, list[Account]]:
    allow_few, accounts = options["allow_unmatched"], []

    def join(role: str) -> Join | None:
        return (rows.table, rows.column(role)) if rows and role in rows.roles else None

    people = Entities(ids=texts([]), fields={})
    if items is not None:
        chosen = options["item_columns"]
        catalogue, account = read_catalogue(items, chosen, plan.item_roles, rows, allow_few)
        accounts.append(account)
    elif rows:
        catalogue = catalogue_of_events(rows, options["item_columns"])
    if users is not None:
        chosen = options["user_columns"]
        people, account = facts.read_users(users, chosen, plan.user_roles, join("user"))
        accounts.append(with_matched_share(account, people, join("user"), allow_few))
    return catalogue, people, accounts


def fact_tables(options: Options) -> tuple[Table | None, Table | None]:
    """Read the catalogue and the users table, and return those that are given."""
    spelling = spelling_in(options)

    def table(name: str, chosen: str) -> Table | None:
        source, named = options.get(name), chosen_names(options.get(chosen))
        return None if source is None else read_table(source, spelling, named)

    return table("items", "item_columns"), table("users", "user_columns")


def as_dataset(data: Any, options: Mapping[str, Any]) -> Dataset:
    """Return a Dataset as it is, or read what was given in its place."""
    check_options(options, ReadOptions.__annotations__)
    if isinstance(data, Dataset):
        if options:
            raise NextpickError(f"The data is read already, so give {listing(options)} to read.")
        return data
    is_file = isinstance(options.get("items") if data is None else data, str | os.PathLike)
    return read(data, **{"numbered_ids": not is_file, **options})


def events_of(
    event_values: EventValues, interpretation: Interpretation, items: Catalogue, users: Entities
) -> Events:
    """Return the rows as events. Those that are none, such as impressions, leave the table."""
    table, roles = event_values.table, event_values.roles
    event_values.drop_non_events(interpretation)
    context = roles.get("context", free_names(table, roles) if "label" in roles else [])
    context = [
        name
        for name in context
        if name not in items.roles.get("title", []) + items.roles.get("product", [])
    ]
    kinds = {name: kind_of(table.column(name)) for name in context}
    events = Events(
        user=positions(table, roles, "user", users),
        item=positions(table, roles, "item", items),
        offer=None if items.offers is items else positions(table, roles, "item", items.offers),
        rating=event_values.ratings(interpretation),
        time=event_values.times(),
        position=event_values.positions(),
        session=event_values.sessions(),
        context=facts.read_fields(table, kinds, {}) if kinds or "label" in roles else None,
    )
    return event_values.weighed(events, interpretation)


def positions(table: Table, roles: Roles, role: str, known: Entities) -> Ints:
    """Return, for each row, the position of its user or item, or -1."""
    if role not in roles:
        return np.full(len(table), -1, np.int32)
    column = table.column(roles[role][0])
    return gathered(np.append(known.positions(as_ids(table, column)), np.int32(-1)), column.codes)


def _numbered_ids(options: Options, source: str, table: Table | None, roles: Roles) -> list[str]:
    """A frame's ids go out as they came. A file's have no type, so its whole numbers do too."""
    if table is None or not options["numbered_ids"]:
        return []
    is_file = isinstance(options[source], str | os.PathLike)
    columns = {role: table.column(roles[role][0]) for role in ("user", "item") if role in roles}
    return [f"{role}_id" for role, each in columns.items() if is_file or not each.is_text]


def _with_product_id(numbered: list[str], items: Catalogue) -> list[str]:
    return numbered + ["product_id"] * ("item_id" in numbered and "product" in items.roles)


def _written_at(source: Source | None, now: float) -> float:
    if isinstance(source, str | os.PathLike):
        with suppress(OSError, ValueError):  # such as a database's URL
            return min(Path(source).expanduser().stat().st_mtime, now)
    return now


def spelling_in(options: Options) -> Spelling:
    """Return what the options say of dates, decimals and the encoding, or refuse it."""
    dates, decimal, encoding = map(options.get, ("dates", "decimal", "encoding"))
    if dates not in (None, "day-first", "month-first"):
        raise unknown("order of dates", str(dates), ["day-first", "month-first"])
    if decimal not in (None, "point", "comma"):
        raise unknown("decimal mark", str(decimal), ["point", "comma"])
    if encoding is not None:
        check_encoding(encoding)
    return Spelling(dates, decimal, encoding)


def _kept(
    keep: Keep, items: Catalogue, users: Entities, rows: EventValues | None, options: Options
) -> tuple[Catalogue, Entities, Kept]:
    items, other_items = _meeting(items, keep.on_items, rows, "item")
    # With --allow-unmatched, the owner knows that the catalogue is partial.
    if options["allow_unmatched"] and items.offers.listed is not None:
        items = items.all_listed()
    users, other_users = _meeting(users, keep.on_users, rows, "user")
    if not len(items) or (rows and not len(rows.table)):
        raise nothing_left()
    return items, users, Kept(*keep, other_items, other_users)


def _meeting(
    known: Facts, conditions: list[Condition], rows: EventValues | None, role: str
) -> tuple[Facts, set[str]]:
    """Everything known or met in the events, less what the conditions rule out; and those ids."""
    met = rows.ids(role) if rows else texts([])
    ids = in_id_order(filter(None, dict.fromkeys([*known.ids, *met[known.positions(met) < 0]])))
    known = meeting(everything := known.covering(ids), conditions)
    if conditions and rows:
        rows.table.drop(positions(rows.table, rows.roles, role, known) < 0, LEFT_OUT)
    return known, everything.position.keys() - known.position.keys() if conditions else set()
