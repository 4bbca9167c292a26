"""Charts follow every event: as a new training would have them, by whichever door it came."""

import json
import random
import shutil
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import assert_same_lists, ids
from fastapi.testclient import TestClient
from newsroom import DAY, HOUR, START, burst, newsroom

import nextpick
from nextpick.data.counters import counters_of
from nextpick.data.queries import Queries
from nextpick.server.app import create_app

END = START + 30 * DAY
CHARTS = {
    "popular": nextpick.Popular(),
    "fading": nextpick.Popular(half_life=2),
    "pausing": nextpick.Popular(half_life=2, skip_pause=True),
    "hacker-news": nextpick.HackerNews(),
    "steam": nextpick.Steam(),
    "weighted-rating": nextpick.WeightedRating(),
    "trending": nextpick.Trending(half_life=1),
}


def served(model):
    return TestClient(create_app(model, f"{model}.feedback.db"), base_url="http://localhost:8000")


def listed(client, **asked):
    answer = client.post("/v1/recommend", json=asked)
    assert answer.status_code == 200, answer.text
    return pd.DataFrame(answer.json()["items"])


def own_rows(rows):
    return rows[~rows["source"].str.startswith("fallback")]


def counted(data):
    """All that the counters hold, by ids, which do not depend on the order of the changes."""
    counters = counters_of(data)
    counts, names = counters.counts, ["", *data.users.ids, *counters._new_users]

    def row(timelines, number):
        likes = timelines.row(number).tolist() if number < len(timelines.bounds) else []
        return [(time, names[user], data.items.ids[item]) for time, user, item in likes]

    by_item = {item: row(counts.by_item, n) for n, item in enumerate(data.items.ids)}
    by_user = {user: likes for n, user in enumerate(names) if (likes := row(counts.by_user, n))}
    clock = [each.tolist() for each in counts.clock]
    return (
        row(counts.of_site, 0),
        by_item,
        by_user,
        counts.older.tolist()[:20],
        clock,
        counters.newest,
    )


@pytest.mark.parametrize("name", CHARTS)
def test_a_chart_is_as_a_new_training_on_all_that_stands(name, tmp_path, monkeypatch):
    if name not in ("pausing", "trending"):  # whose clock knows only the pauses in the timelines
        monkeypatch.setattr("nextpick.data.counters.TIMED_LIKES", 100)
    rng, model = random.Random(name), tmp_path / "m"
    users, items = [f"u{n}" for n in range(40)], [f"i{n}" for n in range(24)]

    def event(user, item, time):
        return {"user_id": user, "item_id": item, "rating": rng.choice([1, 4, 5]), "time": time}

    rows = [
        event(rng.choice(users[:25]), rng.choice(items[:20]), START + n * 999) for n in range(300)
    ]
    catalogue, now = pd.DataFrame({"item_id": items[:20]}), rows[-1]["time"]
    nextpick.train(rows, CHARTS[name], items=catalogue, out=model, liked_at=4)
    with served(model) as client:
        for step in range(40):
            now += rng.choice([HOUR, HOUR, 9 * HOUR, 5 * DAY])
            times = rng.sample(range(now - 2 * DAY, now), rng.choice([1, 30]))
            new = [event(rng.choice(users), items[int(24 * rng.random() ** 3)], t) for t in times]
            client.post("/v1/events", json=new).raise_for_status()
            rows, one, other = rows + new, rng.choice(users), rng.choice(users)
            if step % 5 == 1:
                client.delete("/v1/users", params={"user": one}).raise_for_status()
                rows = [each for each in rows if each["user_id"] != one]
            elif step % 5 == 3 and one != other:
                merge = {"from": one, "into": other, "kind": "user"}
                client.post("/v1/users/merge", json=merge).raise_for_status()
                rows = [e | {"user_id": other} if e["user_id"] == one else e for e in rows]
                users.remove(one)
            if step == 22:  # their events have waited
                client.post("/v1/items", json=[{"item_id": each} for each in items[20:]])
                catalogue = pd.DataFrame({"item_id": items})
            live = own_rows(listed(client, k=24, at=now))
            data = client.app.state.queue.served.control.recommender.data
            held = counted(data)
            if step % 8 == 7:
                assert held == counted(nextpick.load(model).data)
                assert_same_lists(live, own_rows(nextpick.load(model).recommend(k=24, at=now)))
    known = [each for each in rows if each["item_id"] in set(catalogue["item_id"])]
    again = nextpick.train(known, CHARTS[name], items=catalogue, liked_at=4).recommend(k=24, at=now)
    assert len(live) > 15 or name == "trending"
    assert_same_lists(live, own_rows(again), rounding=1e-3)


@pytest.fixture(scope="module")
def news():
    return newsroom()


@pytest.fixture
def model(news, tmp_path):
    nextpick.train(news[0], "item-knn", items=news[1], out=tmp_path / "news.nextpick")
    return tmp_path / "news.nextpick"


def test_the_popular_fallback_follows_events_by_every_door(news, model, connect, cli):
    events, client, added = burst("3", range(500, 560), END), connect(), nextpick.load(model)
    before = listed(client)
    client.post("/v1/events", json=events).raise_for_status()
    added.add_events(events)
    rows = listed(client)
    assert "3" not in ids(before)
    assert rows.loc[0, ["item_id", "source"]].tolist() == ["3", "fallback:popular"]
    assert rows.loc[0, "reason"].endswith("60 of them lately")
    assert ids(rows) == ids(listed(connect())) == ids(added.recommend())
    assert cli("recommend", model, "--format=csv").out.splitlines()[1].split(",")[2] == "3"
    for user in range(500, 560):
        client.delete("/v1/users", params={"user": user}).raise_for_status()
    assert_same_lists(listed(client), before)


def test_a_saved_model_does_not_count_the_stores_events_twice(model, connect):
    connect().post("/v1/events", json=burst("3", range(500, 560), END)).raise_for_status()
    rows = (first := nextpick.load(model)).recommend()
    first.save(model)
    assert nextpick.load(model).recommend()["reason"].tolist() == rows["reason"].tolist()


def test_a_refund_takes_its_count_back(tmp_path):
    sales = [{"user_id": n, "item_id": n % 3, "event": "purchase", "time": START} for n in range(9)]
    nextpick.train(sales, "popular", out=tmp_path / "m")
    with served(tmp_path / "m") as client:
        for kind, users, count in (
            ("purchase", "ab", 5),
            ("refund", ["a", 2], 3),
            ("refund", "b", 2),
        ):
            client.post("/v1/events", json=burst("2", users, END, event=kind)).raise_for_status()
            assert listed(client).set_index("item_id").loc["2", "score"] == count


def test_one_browser_counts_for_three_visitors_at_most(news, tmp_path, connect, model):
    nextpick.train(news[0], "popular", items=news[1], out=model)
    client, full = (
        connect(key="k" * 20, public_key="p" * 20),
        {"Authorization": "Bearer " + "k" * 20},
    )

    def count():
        return client.post("/v1/recommend", json={"allow": ["3"]}, headers=full).json()["items"][0][
            "score"
        ]

    before = count()
    for n in range(20):
        event = [{"session": f"{n:032}", "item_id": "3"}]
        client.post(
            "/v1/events", json=event, headers={"Authorization": "Bearer " + "p" * 20}
        ).raise_for_status()
    assert count() == before + 3


def test_a_new_site_gets_a_chart_from_its_first_events(news, tmp_path):
    nextpick.train(None, items=news[1], out=tmp_path / "m")
    with served(tmp_path / "m") as client:
        client.post("/v1/events", json=burst("3", "abc", END) + burst("9", "ab", END))
        assert ids(listed(client, k=3)) == ["3", "9", "359"]


def test_hacker_news_ages_by_the_moment_of_the_request(news):
    views, articles = news
    rec, published = nextpick.train(views, "hacker-news", items=articles), articles["published"]
    counts = views["item_id"].value_counts().reindex(articles["item_id"]).to_numpy()
    for at, moment in (None, views["time"].max()), (END + 3 * DAY,) * 2, (END + 90 * DAY,) * 2:
        scores = (counts - 1) / ((moment - published).clip(0) / DAY + 2) ** 1.8
        assert np.allclose(rec.recommend(at=at)["score"], scores.nlargest(10), rtol=1e-5)


def test_a_sender_whose_clock_runs_ahead_counts_now_and_ages_nothing(model, connect):
    client, now = connect(), time.time()
    client.post("/v1/events", json=burst("3", range(500, 560), now)).raise_for_status()
    client.post("/v1/events", json=burst("4", [1], now + 20 * HOUR)).raise_for_status()
    assert ids(listed(client))[:2] == ["3", "4"]


def test_after_a_year_one_view_does_not_outweigh_the_export(films, tmp_path):
    rec = nextpick.train(films, "item-knn")
    before = ids(rec.recommend(k=30))
    rec.add_events([{"user_id": "new", "item_id": before[-1], "rating": 5, "time": time.time()}])
    assert ids(rec.recommend()) == before[:10]


def test_what_trends_has_risen_against_its_own_level():
    steady = [
        event
        for day in range(30)
        for item, users in (("hit", 200), ("also", 200), ("niche", 2), ("rare", day == 3))
        for event in burst(item, [f"{day}-{n}" for n in range(users)], START + day * DAY)
    ]
    rec, now = nextpick.train(steady, nextpick.Trending(half_life=1)), START + 29 * DAY + HOUR
    assert own_rows(rec.recommend(at=now)).empty
    rec.add_events(burst("niche", range(40), now) + burst("rare", range(3), now))
    rec.add_events(burst("hit", range(40), now))
    rows = rec.recommend(at=now)
    assert rows["source"].tolist() == ["trending", *["fallback:popular"] * 3]
    assert rows["reason"][0] == "trending: picked by about 44 users lately, where 4 would be usual"
    assert rec.recommend(at=now + 20 * HOUR)["score"][0] < 0.8 * rows["score"][0]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_events_of_a_released_store_count(release, tmp_path):
    folder = Path(__file__).parent.parent / "released" / release
    store = shutil.copy(folder / "feedback.db", tmp_path)
    rec = nextpick.load(folder / "item-knn.nextpick", database=store)
    frozen = nextpick.load(folder / "item-knn.nextpick", database=False).recommend(k=20)
    with closing(sqlite3.connect(store)) as opened:
        posted = {user for (user,) in opened.execute("select user_id from nextpick_events")}
    users = list(posted.union(rec.data.users.ids))
    likes = Queries.of_ids(rec.data, users).histories.likes
    fans, rows = Counter(rec.data.items.ids[likes.columns]), rec.recommend(k=20)
    assert rows["reason"].tolist() != frozen["reason"].tolist()
    for item, reason in zip(rows["item_id"], rows["reason"], strict=True):
        assert f"by {fans[str(item)]} users" in reason


def test_the_log_keeps_each_rows_source_and_the_probability_of_a_draw(model, connect):
    client = connect()
    client.post("/v1/items", json=[{"item_id": f"new{n}"} for n in range(3)]).raise_for_status()
    asked = {"k": 4, "explore": 0.1, "pin": {"5": 1}, "exclude": ["new2"]}
    answers = [listed(client, user=user, **asked) for user in range(200)]
    client.get("/v1/similar?item=3&k=2").raise_for_status()
    client.app.state.queue.served.logger.write()
    with closing(sqlite3.connect(f"{model}.feedback.db")) as store:
        log = pd.read_sql("select * from nextpick_lists order by number", store)
    sources, items = (log[name].map(json.loads) for name in ("sources", "items"))
    assert sources.tolist() == [*(each["source"].tolist() for each in answers), ["item-knn"] * 2]
    assert sources.map(lambda each: "explored" in each).equals(log["probabilities"].notna())
    drawn = log.dropna(subset="probabilities")
    chances = {items[row][3]: json.loads(text) for row, text in drawn["probabilities"].items()}
    assert chances["new0"][:3] == [None] * 3
    assert sum(each[3] for each in chances.values()) == pytest.approx(0.4, abs=1e-4)
    assert (items.str[3] == "new0").mean() == pytest.approx(chances["new0"][3], abs=0.1)
    assert all(each["score"][each["source"] == "explored"].sum() == 0 for each in answers)


def test_a_large_batch_is_applied_in_parts_and_wholly_before_it_is_confirmed(model, connect):
    client, sizes = connect(), []
    live = client.app.state.queue.served.control
    apply = live.recommender.apply
    live.recommender.apply = lambda changes: (
        sizes.append(len(changes.events.change)),
        apply(changes),
    )
    with ThreadPoolExecutor(3) as pool:
        for item in "3", "4", "5":  # which overlap, so that some are applied at once
            pool.submit(client.post, "/v1/events", json=burst(item, range(500, 800), END))
    assert sum(sizes) == 900
    sizes.clear()
    client.post("/v1/events", json=burst("6", range(500, 1000), END)).raise_for_status()
    assert sum(sizes) == 500 > 10 * max(sizes)
    assert ids(listed(client, k=4)) == ids(listed(connect(), k=4)) == ["6", "3", "4", "5"]
