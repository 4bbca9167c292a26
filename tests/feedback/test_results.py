"""The log of lists, crediting, and A/B tests."""

import json
import sqlite3
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from asking import asked, eventually, ids, item_ids, post

import nextpick
from nextpick.feedback.experiments import comparing
from nextpick.feedback.experiments.variants import Shares
from nextpick.feedback.list_log import ListLog
from nextpick.feedback.store import Store

COUNTS = ["users", "lists", "clicks", "purchases", "revenue"]


def totals(client, **parameters):
    rows = client.get("/v1/results", params=parameters).json()["items"]
    return {(r["variant"], r["placement"]): [r[name] for name in COUNTS] for r in rows}


@pytest.mark.parametrize("database", ["sqlite", "postgres", "pgbouncer"], indirect=True)
def test_events_are_credited_by_id_or_else_by_user_item_and_time(
    connect, database, tmp_path, cli, model
):
    (tmp_path / "p.toml").write_text("[home]\nexplore = 0\n[cart]\nexplore = 0")
    client = connect(database, placements=str(tmp_path / "p.toml"))
    home, cart = (asked(client, user=7, placement=name) for name in ("home", "cart"))
    visit = asked(client, session="s")
    asked(client, user=8, preview=True)
    a, b, c, d = item_ids(home)[:4]
    post(
        client,
        "events",
        *[{"user_id": 7, "item_id": a, "event": "click", "list_id": home["list_id"]}] * 2,
        {"user_id": 7, "item_id": a, "event": "purchase", "value": 30, "list_id": home["list_id"]},
        {"user_id": 7, "item_id": a, "event": "refund", "value": 10},
        {"user_id": 7, "item_id": b, "event": "purchase", "value": 5.5},  # the later list's
        {"user_id": 7, "item_id": c, "event": "click", "time": time.time() - 60},  # before both
        {"user_id": 7, "item_id": d, "event": "click", "time": time.time() + 7500},
        {"user_id": 7, "item_id": c, "event": "dislike", "list_id": cart["list_id"]},
        {"user_id": 9, "item_id": b, "event": "purchase", "value": 99},
    )
    asked(client, "users/merge", **{"from": "s", "into": "ada"})
    post(client, "events", {"user_id": "ada", "item_id": item_ids(visit)[0], "event": "purchase"})
    assert totals(client) == {
        ("control", "home"): [1, 1, 1, 1, 20],
        ("control", "cart"): [1, 1, 1, 1, 5.5],
        ("control", None): [1, 1, 0, 1, 0],
    }
    assert totals(client, window=1)["control", "cart"][2] == 0
    rows = json.loads(cli("results", model, "--database", database, "--days", "--format=json").out)
    assert [(row["day"], row["revenue"]) for row in rows] == [
        (time.strftime("%Y-%m-%d", time.gmtime()), revenue) for revenue in (0, 5.5, 20)
    ]
    assert "20.00" in cli("results", model, "--database", database).out


def test_lists_go_on_without_the_store_and_are_logged_once_it_is_back(connect, model):
    client = connect()
    with sqlite3.connect(f"{model}.feedback.db", isolation_level=None) as other:
        other.execute("alter table nextpick_lists rename to away")
        assert all(ids(client, user) for user in range(1, 6))
        assert client.get("/v1/results").status_code == 503
        other.execute("alter table away rename to nextpick_lists")
    assert eventually(lambda: nextpick.results(model).totals["lists"].sum() == 5)


def test_old_lists_are_deleted(connect, model):
    client = connect()
    ids(client, 7)
    assert totals(client)
    log = ListLog(Store(f"{model}.feedback.db").database)
    log.expire(time.time() - 60)
    assert totals(client)
    ids(unlogged := connect(log_days=0), 7)
    assert eventually(lambda: not totals(unlogged))


def test_each_user_keeps_one_variant_with_its_model(connect, films, model, tmp_path):
    other = nextpick.train(films, "popular", out=tmp_path / "other")
    one, two = (connect(variants={"plain": (tmp_path / "other", 0.3)}) for _ in range(2))
    answers = {user: asked(one, user=user) for user in range(1, 301)}
    assert Counter(each["variant"] for each in answers.values())["plain"] == pytest.approx(
        90, abs=25
    )
    models = {"plain": other, "control": nextpick.load(model)}
    for user in range(1, 20):
        assert asked(two, user=user)["variant"] == (variant := answers[user]["variant"])
        assert item_ids(answers[user]) == models[variant].recommend(user)["item_id"].tolist()
    assert asked(one)["variant"] == "control"
    assert "too early to tell" in one.get("/v1/results").json()["verdicts"][0]
    answers |= {user: asked(one, user=user) for user in range(301, 500)}
    clicks = [
        {"user_id": user, "item_id": item_ids(each)[0], "event": "click"}
        for user, each in answers.items()
        if user % (2 if each["variant"] == "plain" else 10) == 0
    ]
    post(one, "events", *clicks)
    outcomes = [each["outcome"] for each in one.get("/v1/results").json()["comparisons"]]
    assert outcomes == ["better", "too early", "too early"]


def test_someone_who_signs_in_counts_once(connect, model):
    client = connect(variants={"same": (model, 0.5)})
    for number in range(12):
        asked(client, session=f"s{number}")
        asked(client, "users/merge", **{"from": f"s{number}", "into": f"u{number}"})
        asked(client, user=f"u{number}")
        post(client, "events", {"user_id": f"u{number}", "item_id": 1, "event": "buy", "value": 10})
    revenue = client.get("/v1/results").json()["comparisons"][2]
    assert revenue["users"] + revenue["control_users"] == 12
    assert revenue["value"] == revenue["control_value"] == 10


@pytest.mark.parametrize(("refund", "left"), [({}, 10), ({"quantity": 1}, 30), ({"value": 35}, 5)])
def test_a_refund_takes_back_its_share(connect, refund, left):
    client = connect()
    event = {"user_id": 7, "item_id": ids(client, 7)[0], "event": "purchase"}
    purchases = event | {"value": 10}, event | {"value": 30, "quantity": 3}
    post(client, "events", *purchases, event | {"event": "refund"} | refund)
    assert totals(client)["control", None][-1] == left


def test_a_variant_may_not_drop_a_hard_rule(cli, films, connect, model, tmp_path):
    nextpick.train(films, "popular", out="other")
    client = connect(variants={"b": (tmp_path / "other", 0.9)})
    ruled = nextpick.Knowledge(rules=["age < 18: genres lacks Horror"])
    nextpick.train(films, "item-knn", knowledge=ruled, out=model)
    assert eventually(lambda: ids(client) and client.get("/health").json()["variants"] == "paused")
    assert {asked(client, user=user)["variant"] for user in range(9)} == {"control"}
    for variant, message in ("b=other:0.5", "variant b lacks the rule"), ("b=other:50", "share"):
        assert message in cli("serve", model, "--port=0", "--variant", variant, status=2).err


def is_ever_called(seed, lift, days=30, users_a_day=400):
    """Daily looks. Users come back, differ in how much they click, and buy for skewed sums."""
    rng, shares = np.random.default_rng(seed), Shares({"b": 0.5})
    count = days * users_a_day
    is_b, keenness = rng.random(count) < 0.5, rng.gamma(2, 0.05, count)
    variants = pd.Categorical.from_codes(is_b * 1, ["control", "b"])
    lists, clicks, purchases, revenue = np.zeros((4, count))
    for day in range(1, days + 1):
        known = day * users_a_day
        shown = rng.poisson(0.3, known) + (np.arange(known) >= known - users_a_day)
        clicked = rng.poisson(shown * keenness[:known] * (1 + lift * is_b[:known]))
        bought = rng.binomial(clicked, 0.2)
        lists[:known] += shown
        clicks[:known] += clicked
        purchases[:known] += bought
        revenue[:known] += bought * rng.lognormal(3, 1.2, known)
        users = {"clicks": clicks / lists.clip(1), "purchases": purchases, "revenue": revenue}
        users = pd.DataFrame(users | {"variant": variants}, copy=False)
        if called := set(comparing.compared(users[:known], shares)["outcome"]) - {"too early"}:
            return called.pop()
    return None


def test_equal_variants_are_seldom_called_different():
    assert sum(is_ever_called(seed, 0) is not None for seed in range(200)) <= 10


def test_a_lift_of_a_fifth_is_found_with_12000_users():
    assert Counter(is_ever_called(seed, 0.2) for seed in range(50))["better"] >= 45


def test_a_lopsided_split_is_warned_of():
    shares = Shares({"b": 0.2})
    users = pd.DataFrame({"variant": [shares.variant_of(str(user)) for user in range(5000)]})
    assert not comparing.lopsided(users, shares)
    cached = users[(users["variant"] != "b") | (users.index % 3 > 0)]
    assert "lopsided" in comparing.lopsided(cached, shares)[0]
