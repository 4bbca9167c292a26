"""`read`: events, items and users become one Dataset."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np

from nextpick.arrays import Ints, Texts, look_up
from nextpick.data.account import Account, unused_columns
from nextpick.data.conditions import Condition, all_hold, parse_conditions
from nextpick.data.dataset import Dataset
from nextpick.data.dates import DateOrder
from nextpick.data.entities import Catalogue, Entities, in_id_order
from nextpick.data.events import Events
from nextpick.data.numbers import DecimalMark
from nextpick.data.rules import Rules
from nextpick.errors import NextpickError, plural, unknown
from nextpick.reading import facts
from nextpick.reading.meaning import Meanings, Unrated
from nextpick.reading.roles import Chosen, Roles, chosen_names, event_roles, free_names
from nextpick.reading.sources import Source, read_table
from nextpick.reading.table import Spelling, Table
from nextpick.reading.values import as_field, as_ids, kind_of

Facts = TypeVar("Facts", bound=Entities)

LEAST_MATCHED = 0.5


def read(
    events: Source | None = None,
    *,
    items: Source | None = None,
    users: Source | None = None,
    columns: Chosen | None = None,
    item_columns: Chosen | None = None,
    user_columns: Chosen | None = None,
    keep: str | Iterable[str] = (),
    unrated: Unrated = "auto",
    liked_at: float | None = None,
    event_weights: Mapping[str, float] | None = None,
    dates: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    allow_unmatched: bool = False,
) -> Dataset:
    """Read events, a catalogue and users, from files, databases or frames.

    `columns`, `item_columns` and `user_columns` map roles to headers or 1-based positions, where
    the headers do not tell. `keep` holds conditions on any of the three tables.
    """
    if events is None and items is None:
        raise NextpickError("There is nothing to read. Give events, a catalogue (--items) or both.")
    spelling = _spelling(dates, decimal)
    table, item_table, user_table = (
        None if source is None else read_table(source, spelling, chosen_names(chosen))
        for source, chosen in ((events, columns), (items, item_columns), (users, user_columns))
    )
    roles = {} if table is None else event_roles(table, columns, item_table)
    meanings = None if table is None else Meanings(table, roles)
    rules = meanings.find_rules(unrated, liked_at, event_weights) if meanings else Rules()
    rules.dates, rules.decimal = dates, decimal

    def join(role: str) -> facts.Join | None:
        return (table, table.column(roles[role][0])) if table and role in roles else None

    accounts = []
    catalogue, people = (
        Catalogue(ids=_NO_IDS, fields={}, roles={}),
        Entities(ids=_NO_IDS, fields={}),
    )
    if item_table is not None:
        catalogue, account = facts.read_catalogue(item_table, item_columns, join("item"))
        accounts.append(_matched(account, catalogue, join("item"), allow_unmatched))
    elif table is not None:
        catalogue = facts.catalogue_from_events(table, roles, _ids(table, roles, "item"))
    if user_table is not None:
        people, account = facts.read_users(user_table, user_columns, join("user"))
        accounts.append(_matched(account, people, join("user"), allow_unmatched))

    on_items, on_users, on_events = _sort_conditions(keep, catalogue, people, table)
    if table is not None and on_events:
        kinds = {each.field: kind_of(table.column(each.field)) for each in on_events}
        fields = {name: as_field(table, table.column(name), kind) for name, kind in kinds.items()}
        table.drop(~all_hold(on_events, fields, len(table)), "left out by --keep")
    catalogue = _kept(catalogue, on_items, table, roles, "item")
    people = _kept(people, on_users, table, roles, "user")
    if not len(catalogue) or (table is not None and not len(table)):
        raise NextpickError("Nothing is left after --keep. Loosen its conditions.")

    log = events_of(meanings, rules, catalogue, people) if meanings else Events.none()
    data = Dataset.of(log, catalogue, people, rules, accounts)
    if meanings:
        data.accounts.insert(0, _account_for_events(meanings, data))
    return data


def events_of(meanings: Meanings, rules: Rules, items: Catalogue, users: Entities) -> Events:
    table, roles = meanings.table, meanings.roles
    context = roles.get("context", free_names(table, roles) if "label" in roles else [])
    context = [name for name in context if name not in items.roles.get("title", [])]
    kinds = {name: kind_of(table.column(name)) for name in context}
    return Events(
        user=positions(table, roles, "user", users),
        item=positions(table, roles, "item", items),
        rating=meanings.ratings(rules),
        weight=meanings.weights(rules),
        time=meanings.times(),
        context=facts.read_fields(table, kinds, {}) if kinds or "label" in roles else None,
    )


def positions(table: Table, roles: Roles, role: str, known: Entities) -> Ints:
    """For each row, the position of its user or item, or -1."""
    if role not in roles:
        return np.full(len(table), -1, np.int32)
    codes = table.column(roles[role][0]).codes
    return look_up(known.positions(_ids(table, roles, role)), codes, -1)


_NO_IDS: Texts = np.empty(0, object)


def _ids(table: Table | None, roles: Roles, role: str) -> Texts:
    if table is None or role not in roles:
        return _NO_IDS
    return as_ids(table, table.column(roles[role][0]))


def _spelling(dates: DateOrder | None, decimal: DecimalMark | None) -> Spelling:
    if dates not in (None, "day-first", "month-first"):
        raise unknown("order of dates", str(dates), ["day-first", "month-first"])
    if decimal not in (None, "point", "comma"):
        raise unknown("decimal mark", str(decimal), ["point", "comma"])
    return Spelling(dates, decimal)


def _matched(account: Account, known: Entities, join: facts.Join | None, allow: bool) -> Account:
    """Report the share of the events that a table of facts covers, and refuse a stranger's."""
    if join is None:
        return account
    table, column = join
    ids = as_ids(table, column)
    counts, missing = column.counts() * (ids != ""), known.positions(ids) < 0
    share = 1 - counts[missing].sum() / max(counts.sum(), 1)
    shown = f"{np.floor(share * 1000) / 10:g}%"
    if share < LEAST_MATCHED and not allow:
        holder = account.holds[:-1]
        raise NextpickError(
            f"{account.source} matches only {shown} of the events, so the ids may come from "
            f"different sources: the events have {ids[np.argmax(counts * missing)]!r} in "
            f"{column.name}, and it has {known.ids[0]!r} in {account.roles['id'][0]}. Pass "
            f"--{holder}-column id=NAME to join on another column, or --allow-unmatched."
        )
    account.notes.append(f"Matches {shown} of the events")
    return account


def _sort_conditions(
    keep: str | Iterable[str], items: Catalogue, users: Entities, table: Table | None
) -> tuple[list[Condition], list[Condition], list[Condition]]:
    """The conditions on items, on users and on events. A name in two tables is the events' own."""
    columns = table.names if table else []
    conditions = parse_conditions(keep, [*users.fields, *items.searchable, *columns])
    on_events = [c for c in conditions if c.field in columns and not _names_item(c, items)]
    on_items = [c for c in conditions if c not in on_events and c.field in items.searchable]
    return on_items, [c for c in conditions if c not in on_events + on_items], on_events


def _names_item(condition: Condition, items: Catalogue) -> bool:
    return condition.field in ("item_id", *items.roles.get("id", []), *items.roles.get("title", []))


def _kept(
    known: Facts, conditions: list[Condition], table: Table | None, roles: Roles, role: str
) -> Facts:
    """Everything known or met in the events, less what the conditions rule out, with its events."""
    known = known.covering(in_id_order({*known.ids, *_ids(table, roles, role)} - {""}))
    if conditions:
        fields = known.searchable if isinstance(known, Catalogue) else known.fields
        known = known.take(np.flatnonzero(all_hold(conditions, fields, len(known))))
        if table is not None:
            table.drop(positions(table, roles, role, known) < 0, "left out by --keep")
    return known


def _account_for_events(meanings: Meanings, data: Dataset) -> Account:
    table, log, rules = meanings.table, data.events, data.rules
    quantities = meanings.quantities()
    returned = np.zeros(len(log), bool) if quantities is None else quantities < 0
    pairs = len(data.histories.taste.columns)
    if returned.any():
        bought = log.take(~returned & (log.user >= 0))
        pairs = len(np.unique(bought.user * np.int64(len(data.items)) + bought.item))
    anonymous = int(np.count_nonzero((log.user < 0) & ~returned))
    rest = len(log) - int(np.count_nonzero(returned)) - anonymous
    rows = {"used": pairs, "merged": rest - pairs, "anonymous": anonymous}
    if "user" not in meanings.roles:
        rows = {"used": anonymous}
    elif nameless_returns := np.count_nonzero((log.user < 0) & returned):
        total = anonymous + nameless_returns
        table.notes.append(f"{total:,} rows have no user; {nameless_returns:,} of them are returns")
    if scale := rules.scale:
        table.notes.append(
            f"Ratings from {scale.low:g} to {scale.high:g}; liked from {scale.liked_at:g}"
            + ("" if rules.unrated is None else f"; {rules.unrated:g} is no rating")
        )
        if unrated := int(np.count_nonzero(np.isnan(log.filled("rating")))):
            table.notes.append(f"Without a rating, and so seen and liked: {plural(unrated, 'row')}")
    if rules.event_weights:
        weights = ", ".join(f"{name}={weight:g}" for name, weight in rules.event_weights.items())
        table.notes.append(f"Event weights: {weights}")
    used = [*(log.context or ()), *data.items.roles.get("title", ())]
    table.notes += unused_columns([n for n in free_names(table, meanings.roles) if n not in used])
    rows["returned"] = int(np.count_nonzero(returned))
    return table.account("events", meanings.roles, rows)
