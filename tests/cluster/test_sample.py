"""`auto`, evaluation and feedback on a cluster, whose client holds only a sample of the users."""

import time
from dataclasses import asdict

import boutique
import numpy as np
import pandas as pd
import pytest
from cases import assert_same_lists
from newsroom import DAY, START, burst, newsroom

import nextpick
from nextpick import NextpickError
from nextpick.auto.signal_list import signals_for
from nextpick.auto.signals import fit_signals
from nextpick.auto.validation import validations
from nextpick.cluster import reading, sharded
from nextpick.data.counters import counters_of
from nextpick.data.queries import Queries
from nextpick.validation.splits import split

pytestmark = pytest.mark.xdist_group("cluster")
SUMMED = {
    "popular now",
    "picks",
    "repurchase",
    "next-item",
    "bought-together",
    "random-walk",
    "als",
}


def orders(users=240):
    """Baskets with repeats. Users join in the order of their ids, and a tenth are guests."""
    rng = np.random.default_rng(0)
    user, order = np.arange(users).repeat(24), np.arange(users * 6).repeat(4)
    days = user / 2 + order % 6 * 9
    item = (user % 4 * 20 + rng.zipf(1.3, len(user)) + order % 6) % 80
    rows = {"user_id": np.where(order % 10, user.astype(str), ""), "item_id": item}
    return pd.DataFrame(rows | {"order_id": order, "time": (START + DAY * days).astype(int)})


@pytest.fixture
def both(client, tmp_path, monkeypatch):
    """Read events here and on the cluster, whose sample then has this share of them."""
    monkeypatch.setattr(reading, "PARTITION_ROWS", 2500)

    def read_both(events, share=1.0, **options):
        monkeypatch.setattr(sharded, "SAMPLE_EVENTS", share * len(events))
        nextpick.write_table(events, path := tmp_path / "events.parquet")
        return [nextpick.read(path, **options, cluster=where) for where in (None, client)]

    return read_both


def test_signals_are_fitted_on_all_users_whatever_the_sample(both):
    local, there = both(orders(), 0.3)
    assert 0.2 < there.sample_share < 0.4
    assert there.summary() == local.summary()
    signals = signals_for(there)
    assert [(e.name, e.role, e.seconds) for e in signals] == [
        (e.name, e.role, e.seconds) for e in signals_for(local)
    ]
    # The last shard's users have no events before this cut.
    trains = [split(each, "time", at="2024-02-01").train for each in (local, there)]
    signals = [each for each in signals if each.name in SUMMED]
    ours, theirs = (fit_signals(signals, each, 0, int) for each in trains)
    users = np.flatnonzero(trains[1].histories.taste.lengths).astype(np.int32)
    for name in SUMMED:
        expected, scores = (
            fitted[name].all_scores(Queries.of_users(train, users))
            for fitted, train in zip((ours, theirs), trains, strict=True)
        )
        slack = 0.1 if name == "repurchase" else 1e-3  # which has the sample's usual gap
        np.testing.assert_allclose(scores, expected, slack, 1e-3, err_msg=name)


def test_auto_on_a_sample_is_nearly_as_good_and_its_file_serves(both, connect, model):
    ratings, items, _ = nextpick.sample_tables(viewers=700)
    test = ratings.sample(frac=0.2, random_state=0)
    ratings = ratings.drop(test.index)[["user_id", "film_id", "rating"]]
    local, there = both(ratings, 0.5, items=items)
    auto = nextpick.Auto(combine="linear", signals=["ease", "als", "svd"], minutes=0.1)
    trained = {"here": nextpick.train(local, auto), "there": nextpick.train(there, auto, out=model)}
    assert "in a sample of" in trained["there"].model.report()[0]
    table = nextpick.evaluate(local, trained, test=test.iloc[:, :3]).table.set_index("model")
    assert table["ndcg"]["there"] > 0.97 * table["ndcg"]["here"] > table["ndcg"]["popular"]
    for name in "als", "svd":  # also of the users outside the sample
        part = trained["there"].model._part(name)
        np.testing.assert_allclose(part.user_vectors, part.solve(local.histories), atol=1e-3)
    assert len(connect().get("/v1/recommend?user=7").raise_for_status().json()["items"]) == 10
    with pytest.raises(NextpickError, match="train --feedback"):
        nextpick.retrain(model)


def test_a_replay_on_a_sample_counts_everyone_and_the_model_is_live(both, tmp_path):
    views, articles = newsroom(days=20)
    local, there = both(views, 0.5, items=articles)
    train = next(validations(there, 500, 0, "replay")).train
    assert np.array_equal(counters_of(train).of_site.row(0), counters_of(local).of_site.row(0))
    rec = nextpick.train(there, nextpick.Auto(minutes=0.05), out=tmp_path / "m")
    assert rec.model.live_rankers
    rec.add_items([{"item_id": "scoop"}])
    rec.add_events(burst("scoop", range(1, 60), now := local.newest + 600))
    assert "scoop" in rec.recommend(0, 3, at=now + 1)["item_id"].tolist()
    with pytest.raises(NextpickError, match="--split time"):
        nextpick.evaluate(there, "popular")


@pytest.mark.parametrize("method", ["time", "last", "next", "sessions", "random", "items"])
def test_splits_are_those_of_one_machine(both, method):
    local, there = (split(each, method, seed=3) for each in both(orders()))
    assert there.description == local.description
    for ours, theirs in (
        (there.train.histories, local.train.histories),
        (there.test_by_user, local.test_by_user),
    ):
        np.testing.assert_equal((*ours.taste, ours.time), (*theirs.taste, theirs.time))


def test_evaluation_gives_the_measures_of_one_machine(both, client, cli, tmp_path):
    local, there = both(events := orders())
    tables = [
        nextpick.cross_validate(each, "ease", 2, split="random").table for each in (local, there)
    ]
    pd.testing.assert_frame_equal(*(each.iloc[:, :-2] for each in tables), atol=1e-3)
    asked = "evaluate", tmp_path / "events.parquet", "--model", "next-item", "--out"
    cli(*asked, "here.csv")
    cli(*asked, "there.csv", "--cluster", client.scheduler.address, "--report", "report.html")
    tables = [pd.read_csv(f"{each}.csv").iloc[:, :-2] for each in ("here", "there")]
    pd.testing.assert_frame_equal(*tables, atol=1e-3)
    # A test file's users go first into the sample.
    test = pd.DataFrame({"user_id": np.repeat([5, 60, 200], 20), "item_id": range(60)})
    tables = [nextpick.evaluate(each, "ease", test=test).table for each in both(events, 0.2)]
    pd.testing.assert_series_equal(*(each["ndcg"] for each in tables))


def assert_same_data(stored, expected):
    assert stored.users.ids.tolist() == expected.users.ids.tolist()
    assert stored.items.offers.ids.tolist() == expected.items.offers.ids.tolist()
    for name in "hidden", "feedback", "fingerprint":
        assert getattr(stored, name) == getattr(expected, name)
    assert stored.accounts[-1].rows == expected.accounts[-1].rows
    assert stored.accounts[-1].counts == expected.accounts[-1].counts
    for name in "histories", "item_histories", "sessions":
        ours, theirs = (getattr(each, name) for each in (stored, expected))
        np.testing.assert_equal(ours and asdict(ours), theirs and asdict(theirs))


@pytest.mark.parametrize("columns", ["time", "time order_id", "position"])
def test_feedback_joins_the_shards_as_it_does_on_one_machine(
    both, client, cli, connect, model, tmp_path, columns
):
    events = orders(120).assign(event="purchase", position=lambda rows: rows["order_id"])
    events["time"] += int(time.time()) - 2 * DAY - events["time"].max()
    guest, known = (events[events["user_id"] == each].iloc[-1] for each in ("", "90"))
    _, there = both(events[["user_id", "item_id", "event", *columns.split()]], 0.2)
    nextpick.train(there, "popular", out=model)
    server = connect()
    sent = [
        {"user_id": "90", "item_id": int(known["item_id"]), "time": int(known["time"])},
        {"session": "a", "item_id": int(guest["item_id"]), "time": int(guest["time"])},
        {"user_id": "new", "item_id": "novel", "session": "b"},
        {"user_id": "3", "item_id": 5, "event": "view"},
        {"user_id": "4", "item_id": 6},
    ]
    for route, body in (
        ("items", [{"item_id": "novel"}, {"item_id": 2, "hidden": True}]),
        ("events", [{"event": "purchase"} | each for each in sent]),
        ("users/merge", {"from": "7", "into": "110", "kind": "user"}),
        ("users/merge", {"from": "a", "into": "8"}),
    ):
        server.post(f"/v1/{route}", json=body).raise_for_status()
    for user in "4", "100":
        server.delete(f"/v1/users?user={user}").raise_for_status()
    train = "train", tmp_path / "events.parquet", "--model=item-knn", "--keep", "item_id != 9"
    train += "--feedback", f"{model}.feedback.db", "--out"
    cli(*train, "here")
    cli(*train, "there", "--cluster", client.scheduler.address)
    assert_same_data(*(nextpick.load(each, lazily=False).data for each in ("there", "here")))


def test_feedback_on_sizes_and_products_is_as_on_one_machine(both, connect, model, tmp_path):
    local, there = both(boutique.orders(), 0.5, items=boutique.catalogue())
    nextpick.train(local, "popular", out=model)
    server = connect()
    size = {"item_id": "p1-XL", "item_group_id": "p1", "country": "DE", "stock": 3}
    server.post("/v1/items", json=[size]).raise_for_status()
    sales = [{"user_id": "u2", "item_id": each, "event": "purchase"} for each in ("p1-XL", "p9-S")]
    server.post("/v1/events", json=sales).raise_for_status()
    local, there = (nextpick.with_feedback(each, f"{model}.feedback.db") for each in (local, there))
    ours, theirs = (nextpick.train(each, out=tmp_path / "m") for each in (local, there))
    assert_same_data(theirs.data, local)
    assert_same_lists(theirs.recommend_all(), ours.recommend_all())
