"""The splits that follow the order of events, against plain loops over the rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t, ttest_rel

import nextpick
from nextpick import NextpickError
from nextpick.validation import metrics
from nextpick.validation.sequences import rests_of_baskets
from nextpick.validation.splits import split, usual_method
from nextpick.validation.verdict import verdict


def walks(users=100, visits=1, days_apart=0, basket=1, seed=0):
    """Each visit walks along a ring of 40 items, a minute or `days_apart` days a step."""
    rng, rows = np.random.default_rng(seed), []
    for visit in range(users * visits):
        items = (rng.integers(40) + rng.integers(1, 4, basket * rng.integers(2, 7)).cumsum()) % 40
        rows += [
            (visit % users, visit, item, 60 * visit + step // basket * (1 + 1440 * days_apart))
            for step, item in enumerate(items)
        ]
    log = pd.DataFrame(rows, columns=["user_id", "session_id", "item_id", "time"])
    return log.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(log["time"], "min"))


def read(log, sessions=False):
    return nextpick.read(log if sessions else log.drop(columns="session_id"))


def items_of(data, matrix, row):
    return frozenset(map(int, data.items.ids[matrix.columns[matrix.span(row)]]))


def pairs(data, events):
    users, items = data.users.ids[events.user], data.items.ids[events.item]
    return sorted(zip(map(int, users), map(int, items), strict=True))


def pairs_in(log):
    return sorted(zip(log["user_id"], log["item_id"], strict=True))


@pytest.mark.parametrize("basket", [1, 3])
@pytest.mark.parametrize("clock", ["time", "position"])
def test_next_holds_out_each_users_last_step(basket, clock):
    log = walks(days_apart=2, basket=basket)
    log.loc[len(log)] = 999, 999, 1, log["time"].max()  # who has nothing before it
    is_last = (log["time"] == log.groupby("user_id")["time"].transform("max")) & (
        log["user_id"] != 999
    )
    if clock == "position":
        log["position"] = log.pop("time").groupby(log["user_id"]).rank(method="dense")
    data = read(log.sample(frac=1, random_state=0))
    parts = split(data, "next")
    assert pairs(data, parts.test_events) == pairs_in(log[is_last])
    assert pairs(data, parts.train.events) == pairs_in(log[~is_last])
    assert parts.description == f"each user's last {'item' if basket == 1 else 'basket'}"


@pytest.mark.parametrize("visits", [1, 3])
@pytest.mark.parametrize("repeat", [False, True])
def test_sessions_asks_for_each_click_with_all_that_came_before(visits, repeat):
    log = walks(visits=visits)
    is_late = log["session_id"] >= 80 * visits
    expected = []
    for _, visit in log[is_late].groupby("session_id"):
        user, clicks = visit["user_id"].iloc[0], visit["item_id"].tolist()
        known = log["item_id"][~is_late & (log["user_id"] == user)].tolist()
        expected += [
            (user, sorted({*known, *clicks[:n]}), clicks[n - 1], clicks[n])
            for n in range(1, len(clicks))
            if repeat or clicks[n] not in known + clicks[:n]
        ]
    data = read(log.sample(frac=1, random_state=0), sessions=visits > 1)
    parts = split(data, "sessions", repeat=repeat)
    queries, cases = parts.queries(), []
    for row, person in enumerate(parts.people):
        history = queries.row(row).histories
        newest = int(data.items.ids[history.taste.columns[history.later.argmin()]])
        seen, (wanted,) = items_of(data, queries.taste, row), items_of(data, parts.relevant, row)
        cases.append((int(data.users.ids[person]), sorted(seen), newest, wanted))
    assert sorted(cases) == sorted(expected)
    assert pairs(data, parts.train.events) == pairs_in(log[~is_late])


def test_the_rest_of_a_basket_is_to_be_found_from_a_part_of_it():
    log = walks(days_apart=2, basket=4)
    parts = split(data := read(log), "next")
    queries, users, wanted = rests_of_baskets(parts.train, parts.test_events, 0, 60)
    shown, last = queries.focus_alone().taste, log.groupby("user_id").tail(4)
    assert len(set(users)) == 60
    for row, user in enumerate(users):
        given, rest = items_of(data, shown, row), items_of(data, wanted, row)
        assert given and rest and not given & rest
        assert given | rest == set(last["item_id"][last["user_id"] == int(data.users.ids[user])])
    assert {*(queries.users == users), *(queries.users == -1)} == {True, False}


def test_the_usual_split_follows_the_purpose(films):
    orders = walks(days_apart=2, basket=3)
    returning = walks(users=300, visits=4)
    for data, method in (
        (read(walks()), "sessions"),
        (read(walks(days_apart=2)), "next"),
        (read(orders), "next"),
        (read(returning), "time"),
        (read(orders.drop(columns="time")), "random"),
        (films, "time"),
    ):
        assert usual_method(data) == split(data).method == method
    assert split(read(walks()), at="2024-01-03").method == "time"
    with pytest.raises(NextpickError, match="times or positions"):
        split(read(orders.drop(columns="time")), "next")


def test_mrr_is_one_over_the_rank_of_the_first_hit_within_k():
    hits = np.array([[1, 0, 1, 0], [0, 0, 1, 1], [0, 0, 0, 1], [0, 0, 0, 0]], bool)
    assert metrics.accuracy(hits, np.full(4, 2), 3)["mrr"].tolist() == [1, 1 / 3, 0, 0]


def test_cases_are_averaged_and_their_interval_is_over_people():
    result = nextpick.evaluate(read(walks(200)), ["item-knn", "ease"], k=5)
    parts = result.measures.split
    (lists,) = (each.lists for each in result.entries if each.name == "ease")
    scores = [
        1 / (own.index(item) + 1) if item in own else 0
        for own, item in zip(lists.tolist(), parts.relevant.columns, strict=True)
    ]
    cases = pd.Series(scores)
    totals = (cases - cases.mean()).groupby(parts.people).sum()
    error = np.sqrt(40 / 39 * (totals**2).sum()) / len(cases)
    row = result.table.set_index("model").loc["ease"]
    assert [row["mrr"], row["mrr_high"]] == pytest.approx(
        [cases.mean(), cases.mean() + t.ppf(0.975, 39) * error]
    )
    assert f"{len(cases)} cases of 40 users" in result.method
    (sentence,) = result.verdicts
    assert sentence.startswith(f"For {len(cases)} cases of 40 new users")
    assert "the runner-up" in sentence
    groups = result.breakdown.query("model == 'ease' and metric == 'ndcg'")
    assert groups["group"].tolist() == ["short histories", "long histories"]
    assert np.average(groups["value"], weights=groups["cases"]) == pytest.approx(row["ndcg"])
    assert groups["users"].iloc[0] == 40


def test_rating_errors_are_over_the_held_out_ratings():
    log = walks()
    log["rating"] = np.random.default_rng(0).integers(1, 6, len(log))
    data, late = read(log), log[log["session_id"] >= 80]
    result = nextpick.evaluate(data, "svd", split="sessions")
    guesses = nextpick.train(result.train, "svd").predict(late[["user_id", "item_id"]])["score"]
    mae = result.table.set_index("model")["mae"]["svd"]
    assert mae == pytest.approx(np.abs(guesses.to_numpy() - late["rating"].to_numpy()).mean())


def test_copies_of_one_persons_case_are_no_further_evidence():
    theirs, ours = np.random.default_rng(1).random((2, 30))
    once = verdict("user", "NDCG", {"m": ours}, {"b": theirs})
    models, baselines = {"m": ours.repeat(50)}, {"b": theirs.repeat(50)}
    often = verdict("user", "NDCG", models, baselines, np.arange(30).repeat(50))
    assert often == once.replace("30 users", "1,500 cases of 30 users")
    assert "too little" in verdict("user", "NDCG", models, baselines, np.arange(3).repeat(500))


def test_the_winner_is_tested_against_the_runner_up():
    rng, outcomes = np.random.default_rng(0), set()
    for gain in np.linspace(0, 0.04, 20):
        second = rng.random(100)
        models = {"c": second / 2, "b": second, "a": second + gain + rng.normal(0, 0.08, 100)}
        clear = ttest_rel(models["a"], second).pvalue < 0.05 / 3
        rival = min("ab", key=lambda name: models[name].mean())
        outcome = "beats" if clear else "is not measurably different from"
        assert f". It {outcome} the runner-up, {rival}: " in verdict(
            "user", "NDCG", models, {"base": second / 3}
        )
        outcomes.add(outcome)
    assert len(outcomes) == 2


def test_the_report_shows_each_case_with_its_own_user_and_clicks(cli):
    log = walks().drop(columns="session_id")
    log.to_csv("log.csv", index=False)
    options = "--model", "item-knn", "--split", "sessions", "--report", "r.html"
    assert "MRR" in cli("evaluate", "log.csv", *options).out
    samples = Path("r.html").read_text().split("<h3>User ")[1:]
    assert samples
    for sample in samples:
        user, liked = int(sample.partition("<")[0]), sample.partition("</ul>")[0].split("<li>")[1:]
        clicks = log["item_id"][log["user_id"] == user].tolist()
        assert user >= 80
        assert [int(each.partition("<")[0]) for each in liked] == clicks[: len(liked)][::-1] != []
