"""Nothing that the server accepts is lost, changed or ignored, however it is read again."""

import json
import shutil
import sqlite3
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg
import pytest
import sqlalchemy
from asking import eventually, ids, listed, post
from cases import assert_same_lists

import nextpick
from nextpick import NextpickError
from nextpick.data.numbering import coded
from nextpick.feedback.store import Store
from nextpick.live.changes import Event

RULE = "age < 18: genres lacks Horror"
every_database = pytest.mark.parametrize(
    "database", ["sqlite", "postgres", "pgbouncer"], indirect=True
)


@pytest.fixture
def shop(cli, model):
    """Writes a small shop's tables, and returns the command that trains on them."""
    ratings, films, viewers = nextpick.sample_tables(viewers=80)
    ratings.to_csv("ratings.csv", index=False)
    films.assign(brand_name="Acme").to_csv("films.csv", index=False)
    viewers.to_csv("viewers.csv", index=False)

    def train(*options, status=0):
        tables = "ratings.csv", "--items", "films.csv"
        return cli("train", *tables, "--model", "item-knn", "--out", model, *options, status=status)

    train()
    return train


def adopted(client, action):
    before = client.app.state.queue.served.control
    action()
    return eventually(lambda: client.app.state.queue.served.control is not before)


@every_database
def test_each_value_is_read_as_it_would_be_alone_and_stays_so(connect, database):
    client = connect(database)
    post(
        client,
        "items",
        {"item_id": "상품", "price": 2.125, "release_date": "2030-01-02", "genres": ["A, B", "C"]},
        {"item_id": "b", "price": "1,50", "release_date": "31/01/2030", "genres": "A|C"},
        {"item_id": "c", "price": "2.125", "release_date": 20300203, "title": 1984},
    )
    for asked in client, connect(database):
        new = "release_date >= 2030"
        assert set(ids(asked, where=[new, "price = 2.125"])) == {"상품", "c"}
        assert ids(asked, where=["release_date = 2030-01-31", "price = 1.5"]) == ["b"]
        assert ids(asked, where="genres has A, B") == ["상품"]
        assert listed(asked, where="release_date = 2030-02-03")["title"].tolist() == ["1984"]


@pytest.mark.parametrize(
    ("route", "row", "message"),
    [
        ("items", {"price": "1,234"}, "ambiguous"),
        ("items", {"release_date": "01/02/2030"}, "ambiguous"),
        ("items", {"release_date": 5}, "takes a date"),
        ("items", {"price": True}, "takes a number"),
        ("items", {"price": 10**400}, "takes a number"),
        ("items", {"price": ["1"]}, "takes one number"),
        ("events", {"user_id": 1, "rating": True}, "true or false"),
        ("events", {"user_id": 1, "time": 12}, "takes a date"),
        ("events", {"user_id": 1, "time": True}, "time"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_what_cannot_be_typed_is_refused_with_its_whole_batch(connect, route, row, message):
    client, good = connect(), {"item_id": 1} | ({"user_id": 1} if route == "events" else {})
    answer = client.post(f"/v1/{route}", json=[good, {"item_id": 2} | row])
    assert (answer.status_code, message in answer.text) == (422, True)
    assert client.app.state.queue.served.store.changes(0).last == 0


@pytest.mark.parametrize("sent", ["20240131", 20240131, "2024-01-31", 1706659200, 1706659200000])
def test_an_events_time_is_never_taken_for_1970(connect, sent):
    client = connect()
    post(client, "events", {"user_id": 1, "item_id": 1, "time": sent})
    assert client.app.state.queue.served.store.changes(0).events.time.tolist() == [1706659200]


def test_an_update_changes_only_what_it_names(shop, connect, model):
    client, library = connect(), [nextpick.load(model) for _ in range(2)]
    before = listed(client, 7, k=400)
    post(client, "items", update := {"item_id": before["item_id"][0], "brand_name": "Other"})
    library[0].add_items([update])
    library[1].add_items(pd.DataFrame([update]))
    for after in listed(client, 7, k=400), *(each.recommend(7, k=400) for each in library):
        by_model = after["source"] == "item-knn"
        assert after["title"].tolist()[:50] == before["title"].tolist()[:50]
        assert after["score"][by_model].tolist() == before["score"][by_model].tolist()


@pytest.mark.parametrize("options", [[], ["--feedback"]])
def test_the_catalogue_is_the_truth_as_of_its_training(shop, connect, options):
    client = connect()
    edited, dropped, hidden = ids(client, 7, k=3)
    post(client, "items", {"item_id": edited, "price": 77}, {"item_id": dropped, "price": 77})
    post(client, "items", {"item_id": hidden, "hidden": True}, {"item_id": "gone", "price": 77})
    time.sleep(0.02)  # a file's time is coarser than the clock
    films = pd.read_csv("films.csv", dtype={"film_id": str}).set_index("film_id").drop(dropped)
    films.loc[edited, "price"] = 88
    films.to_csv("films.csv")
    post(client, "items", {"item_id": "since the export", "price": 99})
    assert adopted(client, lambda: shop(*options))
    assert ids(client, where="price > 50") == [edited, "since the export"]
    assert not {dropped, hidden, "gone"} & set(ids(client, k=1000))
    assert (
        client.post("/v1/recommend", json={"liked": [dropped]}).json()["items"][0]["source"]
        == "item-knn"
    )
    post(client, "items", {"item_id": edited, "price": 1}, {"item_id": hidden, "hidden": False})
    assert ids(client, where="price > 50") == ["since the export"]
    assert hidden in ids(client, k=1000)


def test_the_commands_and_the_library_answer_as_the_server_does(connect, database, model, cli):
    client = connect(database, log_days=0)  # or the server itself would write meanwhile
    best, second = ids(client, 7, k=2)
    post(client, "items", {"item_id": best, "hidden": True})
    post(client, "events", *({"user_id": u, "item_id": second, "rating": 5} for u in (7, "ada")))
    client.delete("/v1/users?user=8")
    before = Path(database).read_bytes() if "://" not in database else None

    def rows(*command):
        return pd.DataFrame(
            json.loads(cli(*command, "--database", database, "--format", "json").out)
        )

    everyone = rows("recommend", model, "--all")
    assert {"ada", "8"} & set(everyone["user_id"]) == {"ada"}
    library = nextpick.load(model, database=database)
    for user in "7", "ada", "8":
        served = listed(client, user)
        assert_same_lists(rows("recommend", model, "--user", user), served)
        assert_same_lists(library.recommend(user), served)
        assert user == "8" or everyone.query("user_id == @user")["item_id"].tolist() == ids(
            client, user
        )
    assert best not in set(rows("similar", model, "--item", second, "-k", 400)["item_id"])
    assert "8" not in set(rows("similar", model, "--user", 7, "-k", 600)["user_id"])
    assert before is None or before == Path(database).read_bytes()


def test_the_store_beside_the_model_is_used_unless_told_otherwise(connect, model, cli):
    client = connect()
    post(client, "items", {"item_id": (best := ids(client)[0]), "hidden": True})
    assert best not in set(nextpick.load(model).recommend()["item_id"])
    assert best in set(nextpick.load(model, database=False).recommend()["item_id"])
    told = cli("recommend", model, "--database", "none", "--format", "json").out
    assert json.loads(told)[0]["item_id"] == best
    assert "no feedback store" in cli("recommend", model, "--database", "typo.db", status=2).err


@pytest.mark.parametrize("exported_at", ["2024-05-01 12:00:10", "2024-05-01"])
def test_each_exported_event_stands_for_one_stored_one(connect, model, exported_at):
    orders = pd.DataFrame({"user": list("aab"), "item": list("xyx"), "event": "purchase"})
    data = nextpick.read(orders.assign(time=exported_at))
    nextpick.train(data, "popular").save(model)
    sent = [("x", "purchase", "00"), ("x", "purchase", "30"), ("y", "refund", "20")]
    post(
        connect(),
        "events",
        *(
            {"user_id": "a", "item_id": i, "event": e, "time": f"2024-05-01T12:00:{s}"}
            for i, e, s in sent
        ),
    )
    histories = nextpick.with_feedback(data, f"{model}.feedback.db").histories
    assert histories.weight.tolist() == [2, 0, 1]


def test_keep_holds_for_stored_events_too(connect, model):
    items = pd.DataFrame({"item": list("xyz"), "type": ["TV", "TV", "Movie"]})
    users = pd.DataFrame({"user": list("abc"), "country": ["UK", "UK", "FR"]})
    log = pd.DataFrame({"user": list("abca"), "item": list("xyxz"), "rating": 5})
    nextpick.train(nextpick.read(log, items=items, users=users), "popular").save(model)
    client = connect()
    post(client, "items", {"item_id": "tv", "type": "TV"}, {"item_id": "film", "type": "Movie"})
    sent = [
        ("b", "z", 5),
        ("b", "tv", 5),
        ("b", "film", 5),
        ("c", "y", 5),
        ("a", "y", 2),
        ("d", "y", 4),
    ]
    post(client, "events", *({"user_id": u, "item_id": i, "rating": r} for u, i, r in sent))
    keep = ["type != Movie", "country != FR", "rating >= 4"]
    data = nextpick.read(log, items=items, users=users, keep=keep)
    data = nextpick.with_feedback(data, f"{model}.feedback.db")
    pairs = data.histories.as_events()
    assert set(data.users.ids[pairs.user] + data.items.ids[pairs.item]) == {"ax", "by", "btv", "dy"}
    assert set(data.items.ids) == {"x", "y", "tv"}


@pytest.mark.parametrize("while_serving", [True, False])
def test_changes_take_effect_after_an_older_backup_is_restored(shop, connect, model, while_serving):
    client, store = connect(), f"{model}.feedback.db"
    first, second = ids(client, 7, k=2)
    shutil.copy(store, "backup")
    post(client, "events", *({"user_id": "ada", "item_id": n, "rating": 5} for n in range(1, 50)))
    assert adopted(client, lambda: shop("--feedback"))
    post(client, "items", {"item_id": second, "hidden": True})
    assert adopted(client, lambda: shutil.move("backup", store))
    client = client if while_serving else connect()
    post(client, "items", {"item_id": first, "hidden": True})
    client.delete("/v1/users?user=9")
    for asked in client, connect():
        assert {first, second} & set(ids(asked, 7, k=400)) == {second}
        assert ids(asked, 9) == ids(asked)


def test_an_unrelated_model_is_refused_and_harms_nothing(connect, database, model, cli):
    client = connect(database)
    post(client, "items", {"item_id": 1, "hidden": True})
    before = ids(client, 7, k=400)
    others = nextpick.sample_tables(viewers=600, seed=1)[0]  # whose ids are the same numbers
    nextpick.train(nextpick.read(others), "popular", out="other")
    for command in "serve", "recommend":
        assert "another model" in cli(command, "other", "--database", database, status=2).err
    assert ids(connect(database), 7, k=400) == before
    shutil.copy("other", model)
    assert eventually(lambda: client.get("/health").json()["model_file"] == "refused")


def test_a_model_does_not_drop_a_hard_rule_unless_forced(shop, connect, model, cli):
    guarded = "--users", "viewers.csv", "--rule", RULE
    shutil.copy(model, "unguarded")
    shop(*guarded)
    shop("--users", "viewers.csv", "--rule", "AGE<18:genres lacks horror")
    client = connect()
    assert "lacks the rule 'age < 18: genres lacks horror'" in shop(*guarded[:2], status=2).err
    assert "lacks the users' age" in shop(*guarded[2:], status=2).err
    shutil.copy("unguarded", model)
    assert eventually(lambda: client.get("/health").json()["model_file"] == "refused")
    assert not client.get("/v1/recommend?where=genres has Horror").json()["items"]
    assert "--force" in cli("serve", model, status=2).err
    assert adopted(client, lambda: shop("--force"))
    assert ids(client, where="genres has Horror")


SCHEMA_1 = """
create table nextpick_state (version integer not null, store text not null,
    last_change bigint not null, last_edit bigint not null);
create table nextpick_events (change bigint primary key, user_id text not null,
    item_id text not null, rating double precision, event text, time double precision not null,
    id text);
create unique index nextpick_events_by_user on nextpick_events (user_id, id);
create table nextpick_items (item_id text primary key, change bigint not null,
    fields text not null, hidden boolean not null);
create table nextpick_forgotten (digest text primary key, change bigint not null);
insert into nextpick_state values (1, 'old', 4, 4);
insert into nextpick_events values (1, 'ada', '12', 5, null, 1700000000, 'once');
insert into nextpick_items values
    ('a', 2, '{"price": 2.125, "release_date": "2030-01-02"}', false),
    ('b', 3, '{"price": "1,50", "release_date": "2030-13-45", "colour": "red"}', false),
    ('3', 4, '{}', true);
"""


def test_a_poisoned_store_of_schema_1_migrates_whole(connect, database, model, caplog):
    if "://" in database:
        with psycopg.connect(database) as connection:
            connection.execute(SCHEMA_1)
    else:
        (connection := sqlite3.connect(database)).executescript(SCHEMA_1)
        connection.close()
    ratings, films, _ = nextpick.sample_tables(viewers=80)
    films.to_csv(catalogue := model.with_name("films.csv"), index=False)
    nextpick.train(nextpick.read(ratings, items=catalogue), "item-knn", out=model)
    unmigrated = nextpick.load(model, database=database)
    client = connect(database)
    assert "Kept, but not applied to this model: 2 stored values" in caplog.text
    assert ids(client, where="price in 2.125,1.5", k=400)[-2:] == ["a", "b"]
    assert "3" not in ids(client, k=1000)
    assert_same_lists(listed(client, "ada", k=500), unmigrated.recommend("ada", k=500))
    assert (
        post(client, "events", {"user_id": "ada", "item_id": 12, "id": "once"})["duplicates"] == 1
    )
    assert "2030-13-45" in [each.value for each in Store(database).changes(0).items]


def test_the_prices_that_kept_the_release_from_starting_are_read(connect, model):
    """0.1.0 accepted "1.000" and "3.25" or "1,50" apart, and took them for text together."""
    prices = SCHEMA_1.replace("2.125", '"1.000"').replace("2030-13-45", "2030-01-03")
    (connection := sqlite3.connect(database := model.with_name("old.db"))).executescript(prices)
    connection.close()
    ratings, films, _ = nextpick.sample_tables(viewers=80)
    rec = nextpick.train(nextpick.read(ratings, items=films), "item-knn", out=model)
    assert sorted(ids(connect(str(database)), where="price in 1,1.5", k=400)[-2:]) == ["a", "b"]
    rows = [{"code": "a", "price": "1.000"}, {"code": "b", "price": "1,50"}]
    rec.add_items(rows, columns={"id": "code"})
    assert rec.item("b")["price"] == 1.5


def test_the_options_and_defaults_of_a_postgres_database_hold(connect, postgres):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        name = connection.info.dbname
        connection.execute("create schema shop")
        connection.execute(
            f"alter database {name} set default_transaction_isolation = serializable"
        )
        connection.execute(f"alter database {name} set client_encoding = latin1")
        clients = [connect(f"{url}?options=-csearch_path%3Dshop") for _ in range(2)]
        rows = [(clients[n % 2], "events", {"user_id": "상품", "item_id": n}) for n in range(40)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda row: post(*row), rows))
        assert connection.execute("select count(*) from shop.nextpick_events").fetchone() == (40,)
    assert "notes" not in clients[0].get("/v1/recommend?user=상품").json()


@every_database
def test_a_repeated_event_counts_once_on_every_database(connect, database):
    client = connect(database)
    for round_ in range(8):  # enough for a driver to prepare its statements
        rows = [{"user_id": 1, "item_id": 1, "id": n} for n in (round_, round_ + 1, round_ + 1)]
        assert post(client, "events", *rows)["accepted"] == (1 if round_ else 2)


def test_a_new_store_is_private(connect, model):
    post(connect(), "events", {"user_id": 1, "item_id": 1})
    files = list(model.parent.glob("*.feedback.db*"))
    assert {stat.S_IMODE(each.stat().st_mode) for each in files} == {0o600}


def test_an_old_sqlite_works_or_is_named_at_the_start(tmp_path, monkeypatch):
    statements = []
    store = Store(str(tmp_path / "db"))
    sqlalchemy.event.listen(
        store.database.engine, "before_cursor_execute", lambda *a: statements.append(a[2])
    )
    store.add_events([Event("u", "i", None, None, 0)])
    assert statements
    assert not any("returning" in each.lower() for each in statements)  # which came with 3.35
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(NextpickError, match=r"needs SQLite 3\.24"):
        Store(str(tmp_path / "db"))


def test_many_names_are_numbered_as_few_are():
    for times in 1, 2000:
        names = np.array(["b", None, "a", "b"] * times, object)
        assert np.asarray(coded(names)).tolist() == names.tolist()
        assert coded(names).mapped(bool, bool).tolist() == [True, False, True, True] * times
