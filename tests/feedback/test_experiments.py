"""Each sale and refund counts once, on the right list, and an A/B test is a record."""

import time

import pytest
from asking import asked, item_ids, post

import nextpick

DAY = 86_400


def revenue(client):
    rows = client.get("/v1/results").json()["items"]
    return {row["placement"]: (row["purchases"], row["revenue"]) for row in rows}


def count_of(client, user, item):
    history = client.get("/v1/users", params={"user": user}).json()["history"]
    return next(each["count"] for each in history if each["item_id"] == item)


@pytest.fixture
def shop(connect, database, tmp_path):
    (tmp_path / "p.toml").write_text("[home]\nrepeat = true\n[cart]\nrepeat = true")
    return lambda **more: connect(database, placements=str(tmp_path / "p.toml"), **more)


@pytest.mark.parametrize("order", ["vcm", "cvm", "vmc", "cmv", "mvc", "mcv"])
def test_a_sale_sent_as_visitor_and_as_customer_counts_once(shop, order):
    client = shop()
    item = item_ids(asked(client, session="s", placement="home"))[0]
    sale = {"item_id": item, "event": "purchase", "value": 10, "id": "order-1"}
    for step in order:
        if step == "m":
            asked(client, "users/merge", **{"from": "s", "into": "ada"})
        else:
            post(client, "events", sale | ({"session": "s"} if step == "v" else {"user_id": "ada"}))
        asked(client, preview=True)  # so that this worker holds each step in memory
    assert revenue(client) == {"home": (1, 10)}
    assert count_of(client, "ada", item) == count_of(shop(), "ada", item) == 1
    assert client.get("/v1/users?session=s").status_code == 422


@pytest.mark.parametrize(
    ("refund", "left"),
    [
        ({"list_id": "home"}, {"home": (0, 0), "cart": (1, 30)}),
        ({"id": "line-home"}, {"home": (0, 0), "cart": (1, 30)}),
        ({"id": "line-home", "value": 4}, {"home": (1, 6), "cart": (1, 30)}),
        ({"time": "today"}, {"home": (1, 10), "cart": (0, 0)}),
        ({"list_id": "of a list that has expired"}, {"home": (1, 10), "cart": (1, 30)}),
    ],
)
def test_a_refund_comes_off_its_own_purchase(shop, refund, left):
    client, named = shop(), {"today": time.strftime("%Y-%m-%d", time.gmtime())}
    for placement, value in ("home", 10), ("cart", 30):
        named[placement] = asked(client, user=7, placement=placement, allow=[12])["list_id"]
        sale = {"user_id": 7, "item_id": 12, "event": "purchase", "id": f"line-{placement}"}
        post(client, "events", sale | {"value": value, "list_id": named[placement]})
    refund = {"user_id": 7, "item_id": 12, "event": "refund"} | {
        n: named.get(e, e) for n, e in refund.items()
    }
    assert post(client, "events", refund)["accepted"] == 1
    assert revenue(client) == left
    if "id" in refund:
        assert post(client, "events", refund)["duplicates"] == 1


@pytest.mark.parametrize(
    ("off", "names_list"), [(-8 * 3600, True), (-1234, True), (-5, False), (-5 * 3600, False)]
)
def test_a_sale_dated_by_another_clock_counts(shop, model, off, names_list):
    client = shop(variants={"same": (model, 0.5)})
    answer = asked(client, user=7, placement="home")
    sale = {"user_id": 7, "item_id": item_ids(answer)[0], "event": "purchase", "value": 10}
    more = {"list_id": answer["list_id"]} if names_list else {}
    post(client, "events", sale | more | {"time": time.time() + off})
    assert revenue(client) == {"home": (1, 10)}
    compared = client.get("/v1/results").json()["comparisons"][2]
    assert 10 in (compared["value"], compared["control_value"])


def test_an_ended_test_keeps_its_figures_dates_and_models(shop, database, films, model, later, cli):
    def everyone_buys(client, value):
        for user in range(1, 21):
            item = item_ids(asked(client, user=user, placement="home"))[0]
            post(
                client, "events", {"user_id": user, "item_id": item, "event": "buy", "value": value}
            )
        return client.get("/v1/results").json()

    nextpick.train(films, "popular", out="chart")
    variants = {"b": (model.with_name("chart"), 0.5)}
    during = everyone_buys(shop(variants=variants), 10)
    assert during["comparisons"][2]["value"] == 10
    later(days=2)
    after = everyone_buys(client := shop(), 99)
    assert after["comparisons"] == during["comparisons"]
    assert after["verdicts"][0].startswith("This test ended on")

    later(days=40)
    client.app.state.queue.served.housekeeper.tidy()
    assert client.get("/v1/results").json()["items"] == []
    everyone_buys(shop(variants=variants), 7)  # the same names and shares, in a new test
    tests = nextpick.results(model, database=database).tests.query("measure == 'revenue per user'")
    assert tests["value"].tolist() == [10, 7]
    assert tests["ended"].isna().tolist() == [False, True]
    assert tests["started"].iloc[0] == during["tests"][0]["started"]
    assert set(tests["model"]) == {"popular (chart)"}
    assert (
        "item-knn" in cli("results", model, "--database", database, "--tests", "--format=csv").out
    )


def test_whoever_signs_in_keeps_their_variant(shop, model):
    one, two = (shop(variants={"same": (model, 0.5)}) for _ in range(2))
    first = [asked(one, session=f"s{n}")["variant"] for n in range(16)]
    for n in range(16):
        asked(one, "users/merge", **{"from": f"s{n}", "into": f"u{n}"})
    for client in one, two, shop(variants={"same": (model, 0.5)}):
        assert [asked(client, user=f"u{n}")["variant"] for n in range(16)] == first
    for n in range(16):  # on another device, where the first list of the test still decides
        asked(two, session=f"t{n}")
        asked(two, "users/merge", **{"from": f"t{n}", "into": f"u{n}"})
    assert [asked(one, user=f"u{n}")["variant"] for n in range(16)] == first


def test_the_refund_of_a_sale_before_the_log_leaves_a_newer_sale(shop, later):
    client, sale = shop(), {"user_id": 7, "item_id": 12, "event": "purchase"}
    post(client, "events", sale | {"id": "line-1", "value": 10})
    later(days=31)
    asked(client, user=7, placement="home", allow=[12])
    post(client, "events", sale | {"id": "line-2", "value": 30})
    post(client, "events", sale | {"id": "line-1", "event": "refund"})
    assert revenue(client) == {"home": (1, 30)}


def test_a_test_lasts_while_any_server_runs_it(shop, model):
    testing = shop(variants={"same": (model, 0.5)})
    shop()
    for user in range(10):
        asked(testing, user=user)
    testing.get("/v1/results")
    testing.app.state.queue.served.housekeeper.tidy()
    compared = testing.get("/v1/results").json()["comparisons"][0]
    assert compared["users"] + compared["control_users"] == 10
