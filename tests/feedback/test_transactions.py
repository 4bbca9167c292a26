"""PostgreSQL ends a transaction that idles, so no work that grows with the data is done in one."""

import json
from contextlib import closing, contextmanager

import psycopg
import pytest

import nextpick
from nextpick.data.fresh import digest
from nextpick.feedback import lineage, list_log, schema, store
from nextpick.feedback.database import Database
from nextpick.feedback.list_log import ListLog, ShownList
from nextpick.feedback.store import Store
from nextpick.live.changes import Event, FactChange, FieldChange


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def watch(url, monkeypatch):
    """Wrap a function, and return a list that tells for each call if a transaction was open."""
    query = (
        "select count(*) > 0 from pg_stat_activity"
        " where datname = current_database() and state = 'idle in transaction'"
    )
    with psycopg.connect(url, autocommit=True) as connection:

        def start(module, name):
            function, calls = getattr(module, name), []

            def watched(*arguments):
                calls.extend(connection.execute(query).fetchone())
                return function(*arguments)

            monkeypatch.setattr(module, name, watched)
            return calls

        yield start


def test_changes_are_decoded_outside_of_transactions(url, watch, model, cli):
    with closing(Store(url)) as opened:
        opened.add_events([Event("ada", "12", 5, None, 1.7e9)])
        opened.change_items([FieldChange("12", "price", 8.5, "number")])
        opened.change_users([FactChange("ada", "age", 31.0, "number")])
    watched = [watch(store, name) for name in ("coded", "FieldChange", "FactChange")]
    rec = nextpick.load(model, database=url)
    assert (rec.knows("ada"), rec.item(12)["price"]) == (True, 8.5)
    assert json.loads(cli("recommend", model, "--database", url, "--format=json").out)
    assert [set(calls) for calls in watched] == [{False}] * 3


def test_a_model_is_sampled_before_the_store_is_locked(url, watch, connect):
    connect(url).post("/v1/events", json=[{"user_id": 7, "item_id": 1}])
    calls = watch(lineage, "fingerprint_of")
    connect(url)
    assert set(calls) == {False}


def test_a_transaction_reads_few_rows_and_none_is_lost_between_two(database, monkeypatch):
    with closing(Store(database)) as opened:
        opened.add_events([Event("u", str(n), None, None, 0) for n in range(9)])
        opened.change_items([FieldChange(str(n), "price", n, "number") for n in range(9)])
        opened.change_users([FactChange(str(n), "age", n, "number") for n in range(9)])
        for n in range(4):
            opened.merge(f"visitor{n}", "u")
            opened.forget(f"gone{n}")
        with opened.database.transaction(writing=True) as connection:  # as a migration leaves them
            connection.execute(
                schema.item_fields.update().where(schema.item_fields.c.item_id < "5"), {"change": 1}
            )
        whole, transaction, begun = opened.changes(0), Database.transaction, []

        @contextmanager
        def counted(self):
            begun.append(self)
            with transaction(self) as connection:
                yield connection

        monkeypatch.setattr(Database, "transaction", counted)
        monkeypatch.setattr(store, "ROWS_AT_ONCE", 2)
        parts = opened.changes(0)
    assert parts.events.change.tolist() == whole.events.change.tolist()
    assert sorted(parts.items) == sorted(whole.items)
    assert parts[4:] == whole[4:]
    assert list(map(len, (parts.events.change, *parts[3:7]))) == [9, 9, 9, 4, 4]
    assert len(begun) > 12


def test_lists_that_waited_are_logged_without_going_through_every_merge(url, watch):
    shown = [ShownList(f"l{n}", 1.7e9, f"v{n}", None, "control", None, "[]") for n in range(30)]
    with closing(Store(url)) as opened:
        opened.merge("ada", "somebody else")  # before she was given any list
        for each in shown:
            opened.merge(each.user_id, "ada" if each.user_id < "v2" else "bo")
        opened.merge("bo", "cy")
        log, digests = ListLog(opened.database), watch(list_log, digest.__name__)
        log.add(shown)
        ((_, logged),) = log.after(0)
    assert [each.user_id for each in logged] == ["ada" if e.user_id < "v2" else "cy" for e in shown]
    assert len(digests) < 5 * len(shown)


def test_a_migration_takes_as_long_as_it_needs(url, monkeypatch):
    def step(connection):
        for name in "statement_timeout", "idle_in_transaction_session_timeout", "lock_timeout":
            limits.append(connection.exec_driver_sql(f"show {name}").scalar_one())

    limits = []
    Store(url).close()
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, step])
    monkeypatch.setattr(schema, "VERSION", schema.VERSION + 1)
    Store(url).close()
    assert limits == ["0", "0", "5s"]
