"""The models of order, sessions and repeats, against plain loops over random logs."""

import re
from collections import defaultdict
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from cases import assert_same_lists, ids

import nextpick
from nextpick import BoughtTogether, NextItem, NextpickError, Repurchase, SessionKNN, read
from nextpick.data.fresh import FreshEvents, digest
from nextpick.data.queries import Queries
from nextpick.values.dates import DAY

USERS, ITEMS, START = 30, 14, 1_700_000_000
seeds = pytest.mark.parametrize("seed", range(4))
every_model = pytest.mark.parametrize("kind", [NextItem, SessionKNN, BoughtTogether, Repurchase])


def shopping(seed):
    """Orders of one to four items, with repeats, of which no two have the same time."""
    rng, rows = np.random.default_rng(seed), []
    for order, day in enumerate(np.sort(rng.choice(900, 120, replace=False))):
        bought = rng.choice(ITEMS, rng.integers(1, 5), replace=False)
        rows += [(order % USERS, item, order, START + day * int(DAY)) for item in bought]
    log = pd.DataFrame(rows, columns=["user", "item", "order_id", "time"])
    return log.sample(frac=1, random_state=seed)


def of_days(*rows):
    """From rows of a user, an item, a day and an event type."""
    log = pd.DataFrame(rows, columns=["user", "item", "time", "event"])
    return log.assign(time=START + log["time"] * int(DAY))


def everyone(data):
    return Queries.of_users(data, np.arange(len(data.users)))


def assert_keeps_the_largest(kept, whole, count):
    np.testing.assert_allclose(kept[kept > 0], whole[kept > 0], rtol=1e-4)
    np.testing.assert_allclose(np.sort(kept)[:, -count:], np.sort(whole)[:, -count:], rtol=1e-4)
    assert (kept > 0).sum(axis=1).max() <= count


@seeds
@pytest.mark.parametrize(("stretch", "backward", "neighbors"), [(2, 0.3, 99), (1, 0, 3), (9, 1, 5)])
def test_next_item_equals_the_loop(seed, stretch, backward, neighbors):
    log = shopping(seed)
    log["step"] = log.groupby("user")["time"].rank("dense")
    log["worth"] = log.groupby("order_id")["item"].transform("size") ** -0.25
    links, met, after = np.zeros((3, ITEMS, ITEMS))
    for _, own in log.groupby("user"):
        for j, i in permutations(own.itertuples(), 2):
            apart = i.step - j.step
            share = 1 if apart > 0 else backward if apart < 0 else (1 + backward) / 2
            if abs(apart) <= stretch and i.item != j.item and share:
                links[j.item, i.item] += j.worth * i.worth * share / max(abs(apart), 1) ** 0.9
                met[j.item, i.item] += 1
                after[j.item, i.item] += apart > 0
    events = np.bincount(log["item"]) + 3
    links /= np.outer(events**0.5, events**0.3)
    settings = {"stretch": stretch, "backward": backward, "neighbors": neighbors}
    data = read(log[["user", "item", "time"]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nextpick.models.sequential.next_item.EVENTS_A_STEP", 99)
        model = NextItem(decay=0.9, damping=0.3, **settings).fitted(data)
    found = model.links
    assert_keeps_the_largest(found.dense(), links, min(neighbors, ITEMS))
    often = (after >= 2) & (3 * after >= met)
    assert model.often_after.tolist() == often[found.rows, found.columns].tolist()


def test_often_after_is_said_only_of_what_often_came_after():
    rows = [(user, item, day, "view") for user in range(9) for day, item in enumerate("abc")]
    rec = nextpick.train(
        read(of_days(*rows, (9, "b", 0, "view"), (9, "z", 1, "view"))), "next-item"
    )
    lists = rec.recommend(liked="b", k=3)
    assert dict(zip(ids(lists), lists["reason"], strict=True)) == {
        "c": "often viewed after b",
        "a": "because you liked b",
        "z": "because you liked b",
    }


@seeds
@pytest.mark.parametrize("with_order_ids", [True, False])
@pytest.mark.parametrize("neighbors", [3, ITEMS])
def test_bought_together_equals_the_dense_formula(seed, with_order_ids, neighbors):
    log = shopping(seed)
    orders = pd.crosstab(log["order_id"], log["item"]).to_numpy()
    ages = (log["time"].max() - log.groupby("order_id")["time"].min().to_numpy()) / DAY
    weights = np.maximum(0.5 ** (ages / 100), 0.02) / orders.sum(axis=1) ** 0.7
    products, shared = (orders.T * weights) @ orders, orders.T @ orders
    links = products / np.sqrt(np.outer(*[np.diag(products)] * 2)) * shared / (shared + 2)
    np.fill_diagonal(links, 0)
    data = read(log if with_order_ids else log.drop(columns="order_id"))
    model = BoughtTogether(neighbors=neighbors, shrink=2, half_life=100, damping=0.7).fitted(data)
    assert_keeps_the_largest(model.links.dense(), links, neighbors)


def test_bought_together_goes_by_the_order_and_not_by_the_customer():
    days = {"tea": 0, "cup": 0, "saw": 1}
    rows = [(user, item, day, "purchase") for user in range(5) for item, day in days.items()]
    lists = nextpick.train(read(of_days(*rows)), "bought-together").recommend(basket="tea")
    own = lists[lists["source"] == "bought-together"]
    assert own[["item_id", "reason"]].to_numpy().tolist() == [["cup", "often bought with tea"]]


def test_bought_together_needs_orders():
    log = of_days(*[(user, item, item, "purchase") for user in range(5) for item in range(3)])
    for each in log, log.drop(columns="time"):
        with pytest.raises(NextpickError, match="--column session="):
            nextpick.train(read(each), "bought-together")


@seeds
@pytest.mark.parametrize(("neighbors", "sample"), [(500, 500), (4, 500), (6, 7)])
def test_session_knn_equals_the_loop(seed, neighbors, sample):
    log = shopping(seed)
    sessions = [own for _, own in log.groupby("order_id") if len(own) > 1]  # the oldest first
    holds = np.array([np.isin(range(ITEMS), own["item"]) for own in sessions], float)
    owners, count = np.array([own["user"].iloc[0] for own in sessions]), len(sessions)
    leads = holds.T * np.linspace(0.5, 1, count) / np.sqrt(holds.sum(axis=1))
    leads *= leads >= np.sort(leads)[:, [-min(sample, count)]]
    leads *= (np.log1p(count / holds.sum(axis=0)) / np.log(2 + count))[:, None]
    data, expected = read(log), []
    for user, own in log.groupby("user"):
        last = own.groupby("item")["time"].max()
        back = last.rank(ascending=False) - last.rank(ascending=False).min()
        weights = np.log2(1 + own.groupby("item").size()) * 0.5 ** (back / 1.5)
        similar = weights.where(weights > 0.02, 0).to_numpy() @ leads[last.index] * (owners != user)
        nearest = np.argsort(-similar)[:neighbors]
        expected.append(similar[nearest] ** 2 @ holds[nearest])
    model = SessionKNN(neighbors=neighbors, sample=sample, half_life=1.5, sharpness=2).fitted(data)
    np.testing.assert_allclose(np.nan_to_num(model.score(everyone(data))), expected, atol=1e-4)


def test_a_regulars_own_visits_do_not_crowd_out_the_others():
    rows = [("regular", item, day, "view") for day in range(1, 21) for item in "ab"]
    log = of_days(*rows, ("other", "a", 0, "view"), ("other", "c", 0, "view"))
    data = read(log.assign(session_id=log["time"] % 997), columns={"session": "session_id"})
    lists = nextpick.train(data, SessionKNN(neighbors=2)).recommend("regular")
    assert ids(lists[lists["source"] == "session-knn"]) == ["c"]


def test_session_knn_counts_visits_or_else_users():
    rows = [(user, item, user, "view") for user in range(3) for item in "ab"]
    log = of_days(*rows, (3, "a", 3, "view"), (3, "c", 3, "view"))
    for each, reasons in [
        (log.assign(session_id=log["user"] + 50), "viewed in {} visit{} like yours"),
        (log, "viewed by {} user{} with a history like yours"),
    ]:
        lists = nextpick.train(read(each), "session-knn").recommend(recent="a")
        assert lists["reason"].tolist() == [reasons.format(3, "s"), reasons.format(1, "")]


def test_a_forgotten_user_is_a_stranger_to_session_knn():
    rec = nextpick.train(read(shopping(0)), "session-knn")
    other = rec.recommend(4)
    rec.data.fresh = FreshEvents()
    rec.data.fresh.forget(digest("3"), 0)
    assert_same_lists(rec.recommend(3), rec.recommend())
    assert_same_lists(rec.recommend(3, recent=[1, 2]), rec.recommend(recent=[1, 2]))
    assert_same_lists(rec.recommend(4), other)


@seeds
@pytest.mark.parametrize("clock", ["time", "position"])
def test_repurchase_equals_the_loop(seed, clock):
    log = shopping(seed).drop(columns="order_id")
    if clock == "position":
        log["position"] = log.pop("time").groupby(log["user"]).rank("dense").astype(int)
    picks = {pair: sorted(own) for pair, own in log.groupby(["user", "item"])[clock]}
    gaps = {pair: np.diff(own).mean() for pair, own in picks.items() if len(own) > 1}
    usual_gap, usual_rate = np.median(list(gaps.values())), len(gaps) / len(picks)
    by_item = defaultdict(list)
    for (_, item), gap in gaps.items():
        by_item[item].append(gap)
    users, last = log.groupby("item")["user"].nunique(), log.groupby("user")[clock].max()
    expected = np.zeros((USERS, ITEMS))
    for (user, item), own in picks.items():
        now = last.max() if clock == "time" else last[user] + 1
        faded = (0.5 ** ((now - np.linspace(own[0], own[-1], len(own))) / 2 / usual_gap)).sum()
        rate = (len(by_item[item]) + 10 * usual_rate) / (users[item] + 10)
        items_gap = np.exp(np.log(by_item[item] + 10 * [usual_gap]).mean())
        gap = np.mean([*np.diff(own), items_gap])
        expected[user, item] = faded * rate**0.5 * np.clip((now - own[-1]) / gap, 0.05, 1) ** 0.6
    data = read(log)
    scores = Repurchase(half_life=2, due=0.6).fitted(data).score(everyone(data))
    np.testing.assert_allclose(scores, expected, rtol=1e-4)


@pytest.mark.parametrize("undoing", ["refund", "dislike"])
def test_a_refund_or_a_dislike_is_no_repeat(undoing):
    rows = [(user, item, 0, "purchase") for user in range(9) for item in ("kept", "sent back")]
    data = read(of_days(*rows, *[(user, "sent back", 3, undoing) for user in range(9)]))
    rec = nextpick.train(data, "repurchase")
    assert rec.model.rates[0] == rec.model.rates[1] < 0.01
    lists = rec.recommend(0, repeat=True)
    assert ids(lists[lists["source"] == "repurchase"]) == ["kept"]


@pytest.mark.parametrize(
    ("days", "reason"),
    [
        (range(0, 84, 21), "you buy this about every 3 weeks"),
        (range(0, 28, 7), "you buy this about every week"),
        (range(0, 8, 2), "you buy this about every 2 days"),
        (range(0, 244, 61), "you buy this about every 2 months"),
        (range(0, 63, 21), "you bought it 3 times"),
        (range(-300, -200, 25), "you bought it 4 times"),  # and then stopped
        ([0, 0, 0, 0], "you bought it 4 times"),
        ([0], "you bought it before"),
    ],
)
def test_a_habit_is_told_as_it_is(days, reason, tmp_path):
    rows = [("ada", "tea", day, "purchase") for day in days]
    data = read(of_days(*rows, ("bob", "cup", 0, "purchase"), ("bob", "tea", 0, "purchase")))
    rec = nextpick.train(data, "repurchase", out=tmp_path / "m")
    for each in rec, nextpick.load(tmp_path / "m"):
        assert each.recommend("ada", repeat=True)["reason"][0] == reason


def test_an_item_that_came_after_training_is_bought_again_too(tmp_path):
    log = shopping(0).drop(columns="order_id")
    rec = nextpick.train(read(log), "repurchase")
    times = log["time"].max() + int(DAY) * np.arange(0, 28, 7)
    rec.add_events(pd.DataFrame({"user": "ada", "item": "new", "time": times}))
    rec.save(tmp_path / "m")
    for each in rec, nextpick.load(tmp_path / "m"):
        first = each.recommend("ada", repeat=True).iloc[0]
        assert first[["item_id", "source"]].tolist() == ["new", "repurchase"]
        assert first["reason"] == "you pick this about every week"


@every_model
@pytest.mark.parametrize("undoing", ["refund", "dislike"])
@pytest.mark.parametrize("with_order_ids", [True, False])
def test_nothing_leads_to_what_was_always_undone(kind, undoing, with_order_ids):
    rows = [(user, item, user, "purchase") for user in range(9) for item in ("a", "b", "bad")]
    log = of_days(*rows, *[(user, "bad", user + 20, undoing) for user in range(9)])
    log = log.assign(order_id=(log["time"] - START) // int(DAY) + 500) if with_order_ids else log
    lists = nextpick.train(read(log), kind()).recommend(liked="a", repeat=True)
    own = ids(lists[lists["source"] == kind.name])
    assert own
    assert "bad" not in own


@every_model
def test_additions_are_saved_and_change_no_one_elses_list(kind, tmp_path):
    log = shopping(1)
    rec = nextpick.train(read(log), kind())
    ask = {"users": [0, 1, 2], "k": 3, "repeat": True, "reasons": True}
    before = rec.recommend_all(**ask)
    added = {"user": "ada", "item": ["new", "3"], "order_id": 999, "time": log["time"].max()}
    rec.add_events(pd.DataFrame(added))
    rec.save(tmp_path / "m")
    loaded = nextpick.load(tmp_path / "m", lazily=False)
    for each in rec, loaded:
        assert_same_lists(each.recommend_all(**ask), before)
        assert each.recommend_all(**ask)["reason"].tolist() == before["reason"].tolist()
        assert each.recommend("ada", repeat=True)["source"][0] == kind.name
    assert_same_lists(loaded.recommend("ada", basket="new"), rec.recommend("ada", basket="new"))


@every_model
def test_a_large_batch_equals_its_single_answers(kind):
    rec = nextpick.train(
        read(shopping(2)), kind(**({} if kind is Repurchase else {"neighbors": 5}))
    )
    singles = pd.concat([rec.recommend(user, repeat=True) for user in range(USERS)])
    assert_same_lists(rec.recommend_all(repeat=True), singles.reset_index(drop=True))


@every_model
def test_rows_without_a_time_or_a_user_do_no_harm(kind):
    log = shopping(3).drop(columns="order_id").astype("Int64").reset_index(drop=True)
    log.loc[::9, "time"], log.loc[::13, "user"] = None, None
    lists = nextpick.train(read(log), kind()).recommend_all(repeat=True, reasons=True)
    assert np.isfinite(lists["score"]).all()
    assert (lists["source"] == kind.name).any()
    assert not any(re.search(r"\bnan\b| 0 ", reason) for reason in lists["reason"])


@pytest.mark.parametrize("kind", [NextItem, SessionKNN, Repurchase])
def test_data_without_an_order_is_refused(kind):
    with pytest.raises(NextpickError, match="times or positions"):
        nextpick.train(read(shopping(0)[["user", "item"]]), kind())


@pytest.mark.parametrize("name", ["next-item", "session-knn", "bought-together", "graph-filter"])
def test_they_can_be_tuned(name):
    log = pd.concat(
        shopping(seed).eval(f"user = user + {USERS * seed}").drop(columns="order_id")
        for seed in range(3)
    )
    data = read(log)
    assert len(nextpick.train(data, nextpick.tune(data, name, trials=3)).recommend(0, repeat=True))
