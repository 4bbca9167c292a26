import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
from asking import eventually, ids, listed, post
from cases import assert_same_lists

import nextpick
from nextpick.feedback.live import LiveModel
from nextpick.feedback.store import Store
from nextpick.live.changes import Event
from nextpick.server import batching

KEY = "a-key-that-is-long-enough"


def test_rows_equal_the_command_lines(connect, cli, model):
    client = connect()
    for address, command in [
        ("recommend?user=7&k=3&where=price<5", "recommend --user 7 -k 3 --where price<5"),
        ("recommend?user=&k=&where=", "recommend"),
        (
            "recommend?where=price>2&where=price<5&show=price&k=9&k=4",
            "recommend --where price>2 --where price<5 --show price -k 4",
        ),
        ("similar?item=3", "similar --item 3"),
        ("similar?user=3", "similar --user 3"),
    ]:
        name, *options = command.split()
        answer = client.get(f"/v1/{address}").json()
        if "similar?user" not in address:
            assert (answer.pop("variant"), len(answer.pop("list_id"))) == ("control", 33)
        for row in answer["items"] if name == "recommend" else ():
            assert row.pop("reason_data")["kind"]
        assert answer == {"items": json.loads(cli(name, model, *options, "--format", "json").out)}


def test_baskets_paging_search_and_notes(connect, films):
    client, basket = (
        connect(),
        {"liked": [films.items.titles[4]], "disliked": [9], "diversity": 0.3},
    )
    whole, second = (
        client.post("/v1/recommend", json=basket | page).json()["items"]
        for page in ({}, {"k": 5, "offset": 5})
    )
    assert second == whole[5:]
    assert (
        client.get("/v1/search", params={"q": films.items.titles[4][:-1].lower()}).json()["items"][
            0
        ]["item_id"]
        == "5"
    )
    assert "'a/b #1'" in client.get("/v1/recommend", params={"user": "a/b #1"}).json()["notes"][0]


def test_requests_that_share_a_batch_get_their_own_lists(connect):
    client, users = connect(), [*map(str, range(1, 40)), "nobody", "7", "7"]
    client.post("/v1/events", json=[{"user_id": 7, "item_id": 1, "rating": 5}])
    with ThreadPoolExecutor(16) as pool:
        for user, together in zip(
            users, pool.map(lambda user: listed(client, user), users), strict=True
        ):
            assert set(together["user_id"]) == {user}
            assert_same_lists(together, listed(client, user))


def test_an_empty_list_comes_with_its_own_advice_in_any_batch(connect):
    client, users = connect(), [*map(str, range(1, 40)), "nobody"]

    def notes(user):
        asked = {"user": user, "where": "price < 0"}
        return client.get("/v1/recommend", params=asked).json()["notes"]

    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(notes, users))
    assert together == list(map(notes, users))
    assert "Without 'price < 0' there would be 400 items" in together[-1][-1]


def test_an_event_shapes_the_next_answer_on_every_worker_and_counts_once(connect, database, model):
    one, other = connect(database), connect(database)
    events = [
        {"user_id": user, "item_id": ids(one, 7)[0], "rating": 5, "id": "e1"} for user in (7, "a/b")
    ]
    assert one.post("/v1/events", json=events).json() == {"accepted": 2, "duplicates": 0}
    assert other.post("/v1/events", json=events).json() == {"accepted": 0, "duplicates": 2}
    expected = nextpick.load(model, database=False)
    expected.add_events(
        [{key: event[key] for key in ("user_id", "item_id", "rating")} for event in events]
    )
    for user in 7, "a/b":
        assert_same_lists(listed(other, user), expected.recommend(user))


def test_an_event_for_an_unknown_item_is_kept_with_a_note(connect):
    answer = connect().post("/v1/events", json=[{"user_id": 7, "item_id": "A Title"}]).json()
    assert answer["accepted"] == 1
    assert "'A Title'" in answer["notes"][0]


def test_an_item_that_was_just_posted_is_known_to_every_worker(connect, database):
    workers = [connect(database), connect(database)]
    for number, worker in enumerate(workers):
        post(workers[0], "items", {"item_id": f"new{number}"})
        assert "notes" not in post(worker, "events", {"user_id": 7, "item_id": f"new{number}"})


def test_items_can_be_added_changed_and_hidden(connect, database):
    one, other = connect(database), connect(database)
    best = ids(one, 7)[0]
    changes = [
        {"item_id": "new", "title": "Fresh", "genres": ["Crime"], "price": 99},
        {"item_id": best, "hidden": True},
    ]
    assert one.post("/v1/items", json=changes).status_code == 200
    assert ids(other, 7, where="price > 50") == ["new"]
    assert best not in ids(other, 7, k=400) + ids(other, k=400)
    other.post(
        "/v1/items", json=[{"item_id": "new", "price": 0.5}, {"item_id": best, "hidden": False}]
    )
    assert listed(one, where=["price < 1", "genres has Crime"])["title"].tolist() == ["Fresh"]
    assert ids(connect(database), 7)[0] == best


def test_ids_are_taken_as_they_are_sent(connect):
    client, odd = connect(), ["5.0", "NULL", "Total", "'=x", "1.5E+15"]
    for item in odd:
        client.post("/v1/items", json=[{"item_id": item, "price": 99}])
        assert item in ids(client, where="price > 50")


def test_a_forgotten_user_is_new_everywhere(connect, database):
    one, other = connect(database), connect(database)
    neighbour = one.get("/v1/similar?user=7").json()["items"][0]["user_id"]
    one.post("/v1/events", json=[{"user_id": neighbour, "item_id": 1, "id": "private-mark"}])
    assert one.delete("/v1/users", params={"user": neighbour}).status_code == 200
    assert ids(other, neighbour) == ids(other)
    assert neighbour not in [
        row["user_id"] for row in other.get("/v1/similar?user=7").json()["items"]
    ]
    assert not len(Store(database).changes(0).events.change)
    if "://" not in database:
        assert not any(
            b"private-mark" in path.read_bytes()
            for path in Path(database).parent.glob("feedback.db*")
        )


def test_training_folds_feedback_in_once(connect, database, cli, model):
    orders = pd.DataFrame({"user": list("aabbcc"), "item": list("xyxzyz"), "time": 1_700_000_000})
    orders.to_csv("orders.csv", index=False)
    cli("train", "orders.csv", "--model", "item-knn", "--out", model)
    client = connect(database)
    exported_too = {"user_id": "a", "item_id": "x", "time": 1_700_000_002}
    client.post(
        "/v1/events",
        json=[exported_too, {"user_id": "a", "item_id": "y"}, {"user_id": "d", "item_id": "w"}],
    )
    client.post(
        "/v1/items", json=[{"item_id": "z", "hidden": True}, {"item_id": "w", "title": "Wool"}]
    )
    client.delete("/v1/users?user=c")
    told = cli(
        "train", "orders.csv", "--model", "item-knn", "--feedback", database, "--out", model
    ).err
    assert "2 used, 1 already in the events" in told
    rec = nextpick.load(model)
    assert list(rec.data.users.ids) == ["a", "b", "d"]
    assert rec.data.histories.counts.tolist() == [1, 2, 1, 1, 1]
    assert set(rec.recommend()["title"]) == {"x", "y", "Wool"}
    repeats = (
        connect(database).post("/v1/recommend", json={"user": "a", "repeat": True}).json()["items"]
    )
    assert_same_lists(pd.DataFrame(repeats), rec.recommend("a", repeat=True))


def test_a_replaced_model_is_adopted_and_a_damaged_one_refused(connect, model, films):
    client = connect()
    model.write_bytes(model.read_bytes()[:5000])
    assert eventually(
        lambda: (
            len(ids(client, 7)) == 10 and client.get("/health").json()["model_file"] == "refused"
        )
    )
    nextpick.train(films, "popular").save(model)
    assert eventually(lambda: listed(client, 7)["source"][0] == "popular")
    assert 'nextpick_model_reloads_total{outcome="refused"}' in client.get("/metrics").text


def test_a_lost_database_fails_writes_while_lists_keep_coming(connect, postgres):
    client, event = connect(postgres.new_database()), [{"user_id": 7, "item_id": 1}]
    postgres.stop()
    try:
        assert client.post("/v1/events", json=event).status_code == 503
        assert len(ids(client, 7)) == 10
        assert client.get("/health").json()["feedback_store"] == "unavailable"
    finally:
        postgres.start()
    assert client.post("/v1/events", json=event).status_code == 200


def test_a_full_disk_fails_writes_while_lists_keep_coming(connect):
    import sqlalchemy

    client = connect()
    engine = client.app.state.queue.served.store.database.engine
    engine.dispose()
    sqlalchemy.event.listen(
        engine, "connect", lambda connection, _: connection.execute("pragma max_page_count = 1")
    )
    response = client.post("/v1/events", json=[{"user_id": n, "item_id": 1} for n in range(1000)])
    assert (response.status_code, "full" in response.text) == (503, True)
    assert len(ids(client, 7)) == 10
    assert client.app.state.queue.served.store.changes(0).last == 0
    assert client.get("/health").json()["feedback_store"] == "writes fail"


def test_kill_9_loses_no_acknowledged_event(launch, database):
    address, kill = launch("--workers", "2", "--database", database)
    acknowledged = []

    def stream(name):
        with httpx.Client(base_url=address, timeout=60) as client:
            for number in range(5000):
                try:
                    if client.post(
                        "/v1/events", json=[{"user_id": name, "item_id": 1, "id": number}]
                    ).is_success:
                        acknowledged.append((name, str(number)))
                except httpx.TransportError:
                    return

    with ThreadPoolExecutor(6) as pool:
        pool.map(stream, "abcdef")
        assert eventually(lambda: len(acknowledged) > 150)
        kill()
    with Store(database).database.transaction() as connection:
        stored = connection.exec_driver_sql("select user_id, id from nextpick_events").all()
    assert set(acknowledged) <= set(stored)


def test_overload_is_shed(connect, monkeypatch):
    client, released = connect(), threading.Event()
    monkeypatch.setattr(batching, "MOST_WAITING", 2)
    monkeypatch.setattr(batching, "BATCH", 1)
    monkeypatch.setattr(LiveModel, "refresh", lambda *_: released.wait(30))
    with ThreadPoolExecutor(8) as pool:
        asked = [pool.submit(client.get, "/v1/recommend") for _ in range(8)]
        assert eventually(lambda: sum(each.done() for each in asked) >= 5)
        released.set()
    assert {each.result().status_code for each in asked} == {200, 503}


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("recommend?k=1001", None, 422, "1000"),
        ("recommend?k=few", None, 422, "query.k: "),
        ("audience?k=3", None, 422, "query.item: Field required"),
        ("recommend?user_id=1", None, 422, "Did you mean 'user'"),
        ("recommend?where=price<2 or price>5", None, 422, "no 'or'"),
        ("events", {"user_id": 1, "item_id": 1}, 422, "Send a list"),
        ("recommend?where=colour=red", None, 422, "Unknown field"),
        ("similar", None, 422, "both"),
        ("recommend", {"liked": ["No Such Film"]}, 422, "No item is called"),
        ("recommend", {"k": 600, "offset": 600}, 422, "1000"),
        ("events", [{"user_id": 1, "item_id": 1}] * 1001, 422, "1000"),
        (
            "events",
            [{"user_id": 1, "item_id": 1}, {"user_id": 1, "item_id": 1, "rating": 11}],
            422,
            "from 1 to 5",
        ),
        ("events", [{"user_id": 1, "item_id": 1, "time": "2999-01-01"}], 422, "future"),
        ("events", [{"user_id": "\0", "item_id": 1}], 422, "zero byte"),
        ("events", [{"user_id": 1, "item_id": "x" * 2**20}], 413, "limit"),
        ("items", [{"item_id": 1, "prise": 3}], 422, "Did you mean 'price'"),
        ("items", [{"item_id": 1, "price": "cheap"}], 422, "takes a number"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_mistake_is_named_and_stores_nothing(connect, path, body, status, message):
    client = connect()
    response = client.request("POST" if body else "GET", f"/v1/{path}", json=body)
    assert (response.status_code, message in response.json()["detail"]) == (status, True)
    assert client.app.state.queue.served.store.changes(0).last == 0


def test_a_body_in_chunks_has_the_same_limit(connect):
    response = connect().post(
        "/v1/events", content=iter([b" " * 2**19] * 3), headers={"Content-Type": "application/json"}
    )
    assert response.status_code == 413


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Origin": "https://shop.example"},
        {"Origin": "http://localhost:9"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_can_neither_read_nor_write(connect, headers):
    client = connect()
    assert client.get("/v1/recommend", headers=headers).status_code == 403
    assert client.post("/v1/events", json=[], headers=headers).status_code == 403
    assert (
        client.post("/v1/events", content="[]", headers={"Content-Type": "text/plain"}).status_code
        == 415
    )


def test_a_key_guards_every_route_with_data(connect):
    client = connect(key=KEY)
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            status = client.request(
                method, path, headers={"Authorization": "Bearer wrong"}
            ).status_code
            assert status == (200 if path == "/health" else 401)
    assert (
        client.get("/v1/recommend", headers={"Authorization": f"Bearer {KEY}"}).status_code == 200
    )


def test_another_address_needs_a_key(cli, model, monkeypatch):
    monkeypatch.setattr(
        "nextpick.server.running._free_port", lambda *_: pytest.fail("it would listen")
    )
    monkeypatch.delenv("NEXTPICK_API_KEY", raising=False)
    assert "needs an API key" in cli("serve", model, "--host", "0.0.0.0", status=2).err


def test_a_store_from_a_newer_version_is_left_alone(tmp_path):
    Store(str(tmp_path / "db")).add_events([Event("u", "i", None, None, 0)])
    connection = sqlite3.connect(tmp_path / "db", isolation_level=None)
    connection.execute("update nextpick_state set version = 99")
    with pytest.raises(nextpick.NextpickError, match="Upgrade"):
        Store(str(tmp_path / "db"))
    assert connection.execute("select count(*) from nextpick_events").fetchone() == (1,)
    connection.close()
