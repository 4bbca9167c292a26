"""Months of visitors and nightly retraining, with nobody watching."""

import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from asking import eventually, ids, post

import nextpick
from nextpick.feedback.store import Store
from nextpick.registry import MODELS
from nextpick.retraining.erasing import erase_forgotten
from nextpick.storage import atomic

RELEASED = Path(__file__).parent.parent / "released"
NAME = "ada.lovelace@shop.example"


@pytest.fixture
def model(tmp_path):
    """Trained on the sample's ratings, with no catalogue."""
    nextpick.sample_tables(viewers=150)[0].to_csv(tmp_path / "ratings.csv", index=False)
    nextpick.train(tmp_path / "ratings.csv", "item-knn", out=tmp_path / "shop.nextpick")
    return tmp_path / "shop.nextpick"


def tidy(client):
    client.app.state.queue.served.housekeeper.tidy()


def stored_users(database):
    with closing(Store(database, read_only=True)) as store:
        return set(store.changes(0).events.user_id.labels)


def files_with(text, folder, but=("csv",)):
    """The names of the files that hold this text, other than the owner's own."""
    own = (each for each in folder.iterdir() if each.is_file() and not each.name.endswith(but))
    try:
        return sorted(each.name for each in own if text.encode() in each.read_bytes())
    except FileNotFoundError:  # a running server renamed it meanwhile
        return files_with(text, folder)


def visitors(client, day, count):
    items = nextpick.sample_tables(viewers=150)[0]["film_id"].unique()[:50]
    picks = np.random.default_rng(day).choice(items, count).tolist()
    events = [{"session": f"{day}-{n}", "item_id": item} for n, item in enumerate(picks)]
    for start in range(0, count, 1000):
        post(client, "events", *events[start : start + 1000])


def test_visitors_do_not_make_the_store_another_models(connect, database, model, tmp_path):
    variants = {"b": (tmp_path / "b", 0.5)}
    nextpick.train(tmp_path / "ratings.csv", "popular", out=tmp_path / "b")
    client = connect(database, variants=variants)
    for night in range(3):
        visitors(client, night, 2000)
        nextpick.retrain(model, database=database)
    assert len(nextpick.load(model, database=False).data.users) == 6150
    nextpick.train(tmp_path / "ratings.csv", "als", out=tmp_path / "new")
    assert ids(connect(database, variants=variants | {"c": (tmp_path / "new", 0.1)}), 7)


def test_a_variant_is_remembered_when_the_export_has_moved_on(connect, database, model, tmp_path):
    shutil.copy(model, tmp_path / "b")
    connect(database, variants=(variants := {"b": (tmp_path / "b", 0.5)}))
    ratings = pd.read_csv(tmp_path / "ratings.csv")
    ratings.assign(user_id=ratings["user_id"] + 1000).to_csv(tmp_path / "ratings.csv", index=False)
    nextpick.retrain(model, database=database, force=True)
    nextpick.retrain(model, database=database)
    assert ids(connect(database, variants=variants), 7)


def test_the_store_and_the_model_level_off(connect, database, model, later):
    client, users = connect(database), []
    post(client, "events", {"user_id": "ada", "item_id": 12, "rating": 5})
    for day in range(6):
        visitors(client, day, 300)
        later(days=12)
        tidy(client)
        users.append(len(nextpick.retrain(model, database=database).data.users))
    assert users == [451, 751, 751, 751, 751, 751]
    assert len(stored_users(database)) == 601


def test_a_model_that_is_never_retrained_lets_go_of_expired_events(connect, database, later):
    client = connect(database, event_days=50)
    post(client, "events", {"session": "s", "item_id": 12}, {"user_id": "ada", "item_id": 12})
    later(days=32)
    tidy(client)
    assert eventually(lambda: client.get("/v1/users?session=s").status_code == 422)
    assert stored_users(database) == {"ada"}
    later(days=20)
    tidy(client)
    assert stored_users(database) == set()


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_upgrade_deletes_nothing_until_a_limit_is_set(release, connect, model, later):
    shutil.copy(RELEASED / release / "item-knn.nextpick", model)
    store = str(shutil.copy(RELEASED / release / "feedback.db", f"{model}.feedback.db"))
    Path(store).chmod(0o644)
    with closing(sqlite3.connect(store, isolation_level=None)) as old:
        if release != "0.1.0":
            as_visitor = "update nextpick_events set user_id = '(guest) x', session = 'x'"
            old.execute(f"{as_visitor} where user_id = '100'")
            old.execute("update nextpick_events set id = 'r1' where event = 'refund'")
    held, client = stored_users(store), connect()
    assert Path(store).stat().st_mode & 0o777 == 0o600
    refund = {"user_id": 105, "item_id": 12, "event": "refund", "id": "r1"}
    assert release == "0.1.0" or post(client, "events", refund)["duplicates"] == 1
    post(client, "events", {"session": "new", "item_id": 12})
    later(days=400)
    tidy(client)
    assert stored_users(store) == held
    tidy(connect(visitor_days=30))
    assert stored_users(store) == {each for each in held if not each.startswith("(guest)")}


@pytest.fixture
def orders(model, tmp_path, connect, database):
    """A shop whose customers have each posted a purchase, and a function that exports them."""
    now = pd.Timestamp.now("UTC").tz_localize(None).floor("s")
    old = pd.DataFrame({"user_id": range(600), "item_id": np.arange(600) % 7, "event": "purchase"})
    old["time"] = now - pd.to_timedelta(np.arange(600) + 2000, "min")
    old["user_id"] //= 3
    new = pd.DataFrame({"user_id": range(100), "item_id": 99, "event": "purchase"})
    new["time"] = now - pd.Timedelta("20h")

    def export(*more):
        pd.concat([old, *more]).to_csv(tmp_path / "orders.csv", index=False)
        return tmp_path / "orders.csv"

    nextpick.train(export(), "item-knn", out=model)
    post(connect(database), "events", *new.astype({"time": str}).to_dict("records"))
    return new, export


@pytest.mark.parametrize("is_plain", [False, True])
@pytest.mark.parametrize("off", ["-11h", "90s", "330min"])
def test_a_posted_purchase_that_is_exported_counts_once(orders, model, database, off, is_plain):
    new, export = orders
    new = new.assign(time=new["time"] + pd.Timedelta(off))
    file = export(
        new[:90], new[:1].assign(event="refund", time=new["time"][0] + pd.Timedelta("1h"))
    )
    if is_plain:
        nextpick.train(file, "item-knn", out=model)
    else:
        nextpick.retrain(model, database=database)
    rec = nextpick.load(model, database=database)
    entries = [e for user in range(100) for e in rec.user(user)["history"] if e["item_id"] == "99"]
    assert [(e["opinion"], e["count"]) for e in entries] == [("seen", 1)] + [("liked", 1)] * 99


def test_a_guests_purchase_counts_once_though_the_export_knows_no_session(
    orders, model, database, connect
):
    new, export = orders
    guests = new[:20].assign(item_id=98, order_id=range(20))
    posted = guests.drop(columns=["user_id", "order_id"]).astype({"time": str})
    post(connect(database), "events", *posted.assign(session=range(20)).to_dict("records"))
    frame = pd.read_csv(export()).assign(order_id=lambda rows: 100 + rows.index)
    data = nextpick.read(pd.concat([frame, guests[:15].assign(user_id=None).astype({"time": str})]))
    data = nextpick.with_feedback(data, database)
    assert data.fans[data.items.find(98)] == 20
    assert len(nextpick.train(data, "popular").user("(guest) 3")["history"]) == 1  # the visitor's


def test_what_the_export_lacks_counts_after_a_plain_training(model, database, connect):
    now = pd.Timestamp.now("UTC").tz_localize(None).floor("s") - pd.Timedelta("1h")
    rows = ["ada a view", "ada b purchase", "bob a purchase", "bob a refund", "bob b view"]
    log = pd.DataFrame(map(str.split, rows), columns=["user_id", "item_id", "event"]).assign(
        time=now
    )
    nextpick.train(log, "popular", out=model)
    for item, event in ("a", "purchase"), ("b", "refund"):
        post(connect(database), "events", {"user_id": "ada", "item_id": item, "event": event})
    nextpick.train(log, "popular", out=model)
    history = nextpick.load(model, database=database).user("ada")["history"]
    assert {each["item_id"]: each["event"] for each in history} == {"a": "purchase", "b": None}


def test_a_visitors_sale_counts_once_where_the_export_has_no_types(model, database, connect):
    log = pd.DataFrame({"user_id": ["ada", "bob", None], "item_id": list("aab")})
    log = log.assign(session_id=["S0", "S1", "S2"], time=pd.Timestamp.now("UTC"))
    nextpick.train(log[:2], "popular", out=model)
    post(connect(database), "events", {"session": "S2", "item_id": "b", "event": "purchase"})
    assert len(nextpick.with_feedback(nextpick.read(log), database, force=True).events) == 3


def test_a_purchase_after_the_training_counts_again(orders, model, database, connect):
    new, export = orders
    nextpick.train(export(new), "item-knn", out=model)
    again = {"user_id": 1, "item_id": 99, "event": "purchase", "time": time.time() - 19 * 3600}
    post(client := connect(database), "events", again)
    assert client.get("/v1/users?user=1").json()["history"][-1]["count"] == 2


@pytest.fixture
def with_ada(model, tmp_path):
    """The model and a variant have a user by the name of NAME, and a rejected row of hers."""
    ratings = pd.read_csv(tmp_path / "ratings.csv", dtype=str).replace({"user_id": {"7": NAME}})
    (file := tmp_path / "ratings.csv").write_text(
        ratings.to_csv(index=False) + f"{NAME},1,2,3,4,5\n"
    )
    for name, out in ("item-knn", model), ("als", tmp_path / "variant"):
        nextpick.train(file, name, out=out)
    assert NAME in nextpick.load(model).data.report()
    return {"b": (tmp_path / "variant", 0.5)}


def test_a_forgotten_user_is_in_no_file(with_ada, connect, database, model, tmp_path, cli):
    client = connect(database, variants=with_ada)
    post(client, "events", {"user_id": NAME, "item_id": 12})
    shutil.copy(model, tmp_path / ".nextpick-0123456789ab.part")
    others = nextpick.load(tmp_path / "variant", database=False).recommend(8)
    client.delete("/v1/users", params={"user": NAME})
    printed = cli("retrain", model, "--database", database)
    assert NAME not in printed.out + printed.err
    assert files_with(NAME, tmp_path) == []
    assert nextpick.load(tmp_path / "variant", database=False).recommend(8).equals(others)
    assert len(nextpick.load(f"{model}.previous", database=False).recommend_all(k=1)) == 149
    assert ids(connect(database, variants=with_ada), 8)


def test_a_server_erases_without_any_retraining(with_ada, launch, model, tmp_path):
    address, _ = launch(f"--variant=b={tmp_path / 'variant'}:0.5")
    trained_at = model.stat().st_mtime
    httpx.delete(f"{address}/v1/users", params={"user": NAME}).raise_for_status()
    assert any(eventually(lambda: not files_with(NAME, tmp_path)) for _ in range(6))
    assert model.stat().st_mtime == trained_at


@pytest.mark.parametrize("name", ["auto", "deepfm", "user-knn", "ease", "session-knn", "knowledge"])
def test_any_model_can_lose_a_user(name, tmp_path):
    ratings, items, users = nextpick.sample_tables(viewers=120)
    ratings, users = (
        e.astype({"user_id": str}).replace({"user_id": {"7": NAME}}) for e in (ratings, users)
    )
    users.loc[users["user_id"] == NAME, "country"] = "Adaland"
    model = MODELS[name](**{"deepfm": {"epochs": 1}, "auto": {"combine": "ranker"}}.get(name, {}))
    nextpick.train(ratings, model, items=items, users=users, out=(path := tmp_path / "m"))
    with closing(Store(str(tmp_path / "db"))) as store:
        store.forget(NAME)
    erase_forgotten(path, str(tmp_path / "db"))
    assert files_with(NAME, tmp_path) == files_with("Adaland", tmp_path) == []
    assert nextpick.load(path).recommend_all()["user_id"].nunique() == 119


def test_what_a_forgotten_user_does_later_counts(
    with_ada, connect, database, model, tmp_path, later
):
    connect(database).delete("/v1/users", params={"user": NAME})
    later(days=2)
    ratings = pd.read_csv(tmp_path / "ratings.csv", on_bad_lines="skip")
    again = ratings[:1].assign(
        user_id=NAME, time=time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time()))
    )
    pd.concat([ratings, again]).to_csv(tmp_path / "ratings.csv", index=False)
    nextpick.retrain(model, database=database)
    history = nextpick.load(model, database=database).user(NAME)["history"]
    assert [each["item_id"] for each in history] == [str(again["film_id"][0])]


def test_a_file_that_is_being_written_is_not_taken_for_abandoned(tmp_path):
    with atomic.replacing(tmp_path / "file") as partial:
        partial.write_text("whole")
        atomic.remove_abandoned(tmp_path)
    assert (tmp_path / "file").read_text() == "whole"


def test_a_save_that_fails_leaves_the_previous_model(model, monkeypatch):
    nextpick.retrain(model)
    before = [each.read_bytes() for each in (model, Path(f"{model}.previous"))]
    assert before[0] != before[1]

    def full_disk(*_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr("numpy.lib.format.write_array", lambda *a, **k: full_disk())
    with pytest.raises(nextpick.NextpickError, match="No space"):
        nextpick.retrain(model)
    assert [each.read_bytes() for each in (model, Path(f"{model}.previous"))] == before


def test_health_shows_a_retraining_that_keeps_failing(connect, database, model, tmp_path):
    def state():
        health, metrics = client.get("/health").json(), client.get("/metrics").text
        return (
            health["status"],
            health["retraining"],
            metrics.split("\nnextpick_failed_retrains ")[1][0],
        )

    client, good = connect(database), (export := tmp_path / "ratings.csv").read_text()
    export.write_text("\n".join(good.splitlines()[:500]))
    for expected in ("ok", "refused", "1"), ("degraded", "refused", "2"):
        with pytest.raises(nextpick.Refused):
            nextpick.retrain(model, database=database)
        assert state() == expected
    export.write_text(good)
    nextpick.retrain(model, database=database)
    assert state() == ("ok", "ok", "0")
