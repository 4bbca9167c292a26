import sqlite3
from contextlib import closing

import psycopg
import pytest

import nextpick
from nextpick import NextpickError

ORDERS = "create table orders as select 'u' || 1 as user_id, 'a;b' as item_id"
WRITES = [
    "DROP TABLE orders",
    "/* select */ drop table orders",
    "select * from orders; commit; drop table orders",
    "with gone as (select 1) delete from orders returning *",
]
READS = [
    "orders",
    "select * from orders where item_id like '%;%' or user_id = '@#';",
    "-- the orders; all of them\n with every as (select * from orders) select * from every",
]


def assert_only_reads(url, writes):
    for query in writes:
        with pytest.raises(NextpickError, match=r"only reads|read-?only|Cannot read"):
            nextpick.read(f"{url}#{query}")
    for query in READS:
        assert nextpick.read(f"{url}#{query}").items.ids.tolist() == ["a;b"]


@pytest.fixture(params=["delete", "wal"])
def shop(request, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute(f"pragma journal_mode = {request.param}")
        connection.execute(ORDERS)
    return tmp_path / "shop.db"


def test_an_sqlite_file_stays_as_it_is(shop):
    before = shop.read_bytes()
    own = ["pragma journal_mode = wal", "pragma journal_mode = off", f"vacuum into '{shop}.copy'"]
    assert_only_reads(f"sqlite:///{shop}", [*WRITES, *own])
    assert shop.read_bytes() == before
    assert list(shop.parent.iterdir()) == [shop]


def test_without_a_read_only_mode_the_words_that_write_are_refused(shop, monkeypatch):
    monkeypatch.setattr("nextpick.reading.formats.read_only._READ_ONLY", {})
    assert_only_reads(f"sqlite:///{shop}", WRITES)


@pytest.mark.parametrize("database", ["postgres", "pgbouncer"], indirect=True)
def test_postgresql_stays_as_it_is(database):
    with psycopg.connect(database) as connection:
        connection.execute(f"{ORDERS}; create sequence numbers")
    own = [
        "select user_id, nextval('numbers') as item_id from orders",  # no rollback undoes this
        "select $$'$$; commit; drop table orders; select $$'$$",
    ]
    assert_only_reads(database, [*WRITES, *own])
    with psycopg.connect(database) as connection:  # which PgBouncer gives the same session
        assert connection.execute("select nextval('numbers')").fetchone() == (1,)
