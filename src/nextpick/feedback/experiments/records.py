"""The store's record of each A/B test: when it ran, with which models, and how it came out."""

import json
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from nextpick.feedback.schema import ab_tests, lists, merges, state, tests_in_the_log
from nextpick.feedback.store import Store
from nextpick.live.changes import change_at

MOST_MODELS = 20  # that one variant's record names


class ABTest(NamedTuple):
    """One test. Its lists are those with its label from its start to its end."""

    started: float
    ended: float | None
    label: str  # the variants' shares
    models: dict[str, list[str]]  # by variant, each that has answered under its name
    outcome: dict[str, Any] | None = None  # its comparisons and warnings, once they are fixed


def all_tests(store: Store) -> list[ABTest]:
    """Return a store's tests, the oldest first."""
    with store.database.transaction() as connection:
        if store.version >= 3:
            return _tests(connection)
        rows = tests_in_the_log(connection) if store.version == 2 else []
    return [ABTest(row["started"], row["ended"], row["label"], {}) for row in rows]


def begin(store: Store, label: str | None, models: Mapping[str, str]) -> ABTest | None:
    """Return the test that a server with these shares runs, if any, and end any other."""
    with store.database.transaction(writing=True) as connection:
        connection.execute(select(state.c.version).with_for_update())  # workers start together
        tests = _tests(connection)
        running = next((each for each in tests if each.ended is None), None)
        if running and running.label == label:
            return running
        now = max([time.time(), *(each.started + 1e-3 for each in tests)])
        connection.execute(ab_tests.update().where(ab_tests.c.ended.is_(None)).values(ended=now))
        if label is None:
            return None
        test = ABTest(now, None, label, {name: [each] for name, each in models.items()})
        connection.execute(ab_tests.insert(), test._asdict() | {"models": json.dumps(test.models)})
        return test


def keep_up(store: Store, test: ABTest, models: Mapping[str, str]) -> None:
    """Bring up to date the record of the test that this server runs.

    A model may have taken a variant's place. And another server may have ended the test, which
    then lasts until its last list.
    """
    *_, now = (each for each in [test, *all_tests(store)] if each.label == test.label)
    if now.started != test.started:
        return
    known = {name: [*now.models.get(name, ()), each] for name, each in models.items()}
    known = {name: [*dict.fromkeys(each)][-MOST_MODELS:] for name, each in known.items()}
    if known != now.models:
        amend(store, test, models=json.dumps(known))
    if now.ended is not None:
        since = lists.c.number > change_at(now.ended), lists.c.test == test.label
        with store.database.transaction() as connection:
            last = connection.scalar(select(func.max(lists.c.time)).where(*since))
        if last is not None and last > now.ended:
            amend(store, test, ended=last, outcome=None)


def amend(store: Store, test: ABTest, **columns: object) -> None:
    """Set some columns of a test's record."""
    with store.database.transaction(writing=True) as connection:
        connection.execute(ab_tests.update().where(ab_tests.c.started == test.started), columns)


def first_variant(store: Store, test: ABTest, user_ids: list[str]) -> str | None:
    """Return the variant of the first list that any of these users got in a test, or None."""
    own = select(lists.c.variant).where(lists.c.user_id.in_(user_ids), lists.c.test == test.label)
    first = own.where(lists.c.time >= test.started).order_by(lists.c.time).limit(1)
    with store.database.transaction() as connection:
        return connection.execute(first).scalar()


def kept_variants(store: Store, test: ABTest, after: int) -> list[Any]:
    """Return the test's sign-ins after a change: their change, the customer and their variant."""
    rows = select(merges.c.change, merges.c.customer, merges.c.variant).order_by(merges.c.change)
    later = merges.c.change > max(after, change_at(test.started))
    with store.database.transaction() as connection:
        return list(connection.execute(rows.where(later, merges.c.variant.is_not(None))))


def _tests(connection: Connection) -> list[ABTest]:
    rows = connection.execute(ab_tests.select().order_by(ab_tests.c.started))
    return [
        ABTest(started, ended, label, json.loads(models), json.loads(outcome or "null"))
        for started, ended, label, models, outcome in rows
    ]
