"""Reading and removing items, users' facts, and signing in."""

import os
import time
from pathlib import Path

import pytest
from asking import asked, ids, item_ids, listed, post
from cases import assert_same_lists

import nextpick

RULE = "age < 18: genres lacks Horror"
HORROR = {"where": "genres has Horror"}


@pytest.fixture
def train(cli, model):
    for name, table in zip(
        ["ratings", "films", "viewers"], nextpick.sample_tables(viewers=80), strict=True
    ):
        table.to_csv(f"{name}.csv", index=False)

    def run(*options):
        given = "--items", "films.csv", "--model", "item-knn", "--rule", RULE, "--out", model
        cli("train", "ratings.csv", *given, *options)

    return run


def history(client, **who):
    answer = client.get("/v1/users", params=who)
    return answer.status_code == 200 and {row["item_id"] for row in answer.json()["history"]}


def merge(client, visitor, customer):
    kind = {"kind": "user"} if isinstance(visitor, int) else {}
    asked(client, "users/merge", **{"from": visitor, "into": customer}, **kind)


def test_an_item_is_read_as_served_and_removed_until_it_comes_again(connect, database, train):
    train()
    client = connect(database)
    post(client, "items", {"item_id": 1, "price": "2,50"})
    item = client.get("/v1/items?item=1").json()
    assert (item["price"], item["genres"], item["hidden"]) == (2.5, ["History", "Family"], False)
    assert item["release_date"] == "2023-11-05"
    assert client.delete("/v1/items?item=1").status_code == 200
    assert client.delete("/v1/items?item=none").status_code == 422
    train("--feedback", database)  # on a catalogue from before the removal
    for each in client, connect(database):
        assert "removed" in each.get("/v1/items?item=1").json()["detail"]
        assert item_ids(asked(each, allow=[1, 3], pin={"1": 1})) == ["3"]
        assert item_ids(asked(each, "rerank", items=[1, 3])) == ["3"]
    post(client, "items", {"item_id": 1})
    assert "1" in ids(connect(database), k=999)
    client.delete("/v1/items?item=1")
    time.sleep(0.02)
    os.utime("films.csv")
    train()
    assert "1" in ids(connect(database), k=999)


@pytest.mark.parametrize("table", [(), ("--users", "viewers.csv")])
def test_rules_go_by_posted_facts_everywhere(connect, database, train, model, table):
    train(*table)
    client = connect(database)
    assert not ids(client, "ada", **HORROR)
    post(client, "users", {"user_id": "ada", "age": "31"}, {"user_id": 3, "age": 9})
    refused = client.post("/v1/users", json=[{"user_id": 3, "age": 40}, {"user_id": 4, "age": "x"}])
    assert (refused.status_code, "User '4': age" in refused.text) == (422, True)
    for options in (), ("--feedback", database):
        train(*table, *options)
        for each in client, connect(database):
            assert ids(each, "ada", **HORROR)
            assert not ids(each, "3", **HORROR)
            assert each.get("/v1/users?user=ada").json()["facts"]["age"] == 31
        lists = nextpick.load(model, database=database).recommend_all(**HORROR)
        assert set(lists["user_id"]) & {"ada", "3"} == {"ada"}
    client.delete("/v1/users?user=ada")
    assert not ids(client, "ada", **HORROR)
    assert not ids(connect(database), "ada", **HORROR)


def test_a_newer_users_table_overrules_a_posted_fact(connect, train):
    train("--users", "viewers.csv")
    post(connect(), "users", {"user_id": 1, "age": 40})
    time.sleep(0.02)
    os.utime("viewers.csv")
    train("--users", "viewers.csv")
    assert connect().get("/v1/users?user=1").json()["facts"]["age"] == 12


def test_a_visitors_history_becomes_the_customers(connect, database, train):
    train()
    client = connect(database)
    own, other = history(client, user=7), history(client, user=8)
    post(
        client,
        "events",
        {"session": "s", "item_id": 1, "id": 1},
        {"user_id": 7, "item_id": 2, "id": 1},
    )
    train("--feedback", database)  # so the visitor is in the model file too
    later = connect(database)
    post(client, "events", {"session": "s", "item_id": 3})
    merge(client, "s", 7)
    merge(client, 7, 8)
    post(client, "events", {"session": "s", "item_id": 4})
    workers = [client, later, connect(database)]
    for each in workers[1:]:
        assert history(each, user=8) == own | other | {"1", "2", "3"}
    train("--feedback", database)
    for each in *workers, connect(database):
        assert history(each, user=8) == own | other | {"1", "2", "3"}
        assert (history(each, session="s"), history(each, user=7)) == ({"4"}, False)


def test_a_merged_user_gets_the_list_of_one_who_did_it_all(connect):
    client, at = connect(), time.time() - 7200
    for user, items in {"visitor": [5, 9], "ada": [12], "bob": [5, 9, 12]}.items():
        post(client, "events", *({"user_id": user, "item_id": i, "time": at} for i in items))
    merge(client, "visitor", "ada")
    assert_same_lists(*(listed(client, each).drop(columns="user_id") for each in ("ada", "bob")))
    assert client.post("/v1/users/merge", json={"from": 1, "into": "1"}).status_code == 422


def test_a_session_with_a_customers_id_never_gives_that_customer_away(connect):
    client = connect()
    before = history(client, user=7)
    post(client, "events", {"session": "7", "item_id": 1})
    for _ in range(2):
        merge(client, "7", "ada")
    assert (history(client, user=7), history(client, user="ada")) == (before, {"1"})
    assert (
        "kind" in client.post("/v1/users/merge", json={"from": 8, "into": "ada"}).json()["detail"]
    )


def test_forgetting_leaves_no_trace_of_facts_merges_or_lists(connect, train, model):
    train("--users", "viewers.csv")
    client, behind = connect(), connect()
    post(client, "events", {"session": "secret-visit", "item_id": 1})
    ids(behind, session="secret-visit")
    merge(client, "secret-visit", "secret-ada")
    merge(client, 7, "secret-ada")
    post(client, "users", {"user_id": "secret-ada", "country": "secret-land"})
    ids(client, "secret-ada")
    client.get("/v1/results")
    ids(client, "secret-ada")  # which still waits to be logged
    client.delete("/v1/users?user=secret-ada")
    for each in client, behind, connect():
        assert each.get("/v1/results").json()["items"] == []
        assert not any(
            history(each, **who)
            for who in [{"user": "secret-ada"}, {"user": 7}, {"session": "secret-visit"}]
        )
    assert not any(b"secret" in path.read_bytes() for path in Path(model).parent.glob("*.db*"))
    train("--users", "viewers.csv", "--feedback")
    assert b"secret" not in model.read_bytes()
    assert not nextpick.load(model, database=False).knows("7")


def test_one_id_on_several_items_gets_a_note(connect):
    lines = [{"user_id": 7, "item_id": item, "id": "order-9"} for item in (1, 2)]
    assert "each line of an order" in post(connect(), "events", *lines)["notes"][0]
