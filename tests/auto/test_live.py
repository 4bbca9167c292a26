"""`auto` with live counters: what it learns from, and the lists that it gives as events come."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cases import assert_same_lists, ids
from fastapi.testclient import TestClient
from newsroom import DAY, HOUR, START, burst, newsroom

import nextpick
from nextpick.auto.candidates import Evidence, SignalSet
from nextpick.auto.features import FeatureSet, layout_for
from nextpick.auto.live_signals import COUNTERS, Reading
from nextpick.auto.replay_plans import LIVE_SIGNALS
from nextpick.data.pace import turns_over
from nextpick.data.queries import Queries
from nextpick.data.rules.references import Scope
from nextpick.kernels.counters import HALF_LIVES
from nextpick.live.changes import Changes
from nextpick.reading.added_events import read_added
from nextpick.retraining.trial import trial
from nextpick.server.app import create_app
from nextpick.support.errors import NextpickError
from nextpick.validation.replay import next_steps, play
from nextpick.validation.splits import split

pytestmark = pytest.mark.xdist_group("live")
END, CUT = START + 30 * DAY, "2023-12-05"
VIEWS, ARTICLES = newsroom()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("news") / "news.nextpick"
    nextpick.train(VIEWS, items=ARTICLES, out=path)
    return path


@pytest.fixture
def model(trained, tmp_path):
    (tmp_path / "m").write_bytes(trained.read_bytes())
    return tmp_path / "m"


def listed(client, **asked):
    return pd.DataFrame(client.post("/v1/recommend", json=asked).raise_for_status().json()["items"])


def features_of(train, queries, task):
    models = {each.name: each.model.fitted(train) for each in LIVE_SIGNALS}
    models["repurchase"] = nextpick.Repurchase().fitted(train)
    signals = SignalSet(models, list(models), FeatureSet(layout_for(models, train, task)))
    evidence = Evidence(signals, replace(queries, repeat=task == "repeats"))
    return evidence.candidates, evidence.features_of(evidence.scores)


@pytest.mark.parametrize("task", ["unseen", "repeats"])
def test_no_feature_sees_its_own_answer_or_the_future(task):
    """Each case has just the features that a model gives which has had only the earlier events."""
    rng = np.random.default_rng(0)
    views = VIEWS.assign(time=VIEWS["time"] // 600 * 600)  # so that some share their moment
    views = views[~views["time"].between(START + 24 * DAY, START + 27 * DAY)]
    data = nextpick.read(views, items=ARTICLES)
    parts = split(data, "replay", at=CUT)
    play(parts.train, later := parts.test_events)
    asked, users, _ = next_steps(parts.train, later, 10_000, 0)
    candidates, features = features_of(parts.train, asked, task)
    after_the_silence = np.flatnonzero(asked.moments > START + 27 * DAY)
    first = after_the_silence[asked.moments[after_the_silence].argmin()]
    rec = nextpick.train(split(data, "replay", at=CUT).train, "popular")
    done = later.time.min()
    for case in sorted([first, *rng.choice(len(asked), 25)], key=asked.moments.item):
        moment = asked.moments[case]
        if len(since := views[(views["time"] >= done) & (views["time"] < moment)]):
            apply_unmerged(rec, since)
        done, user = moment, data.users.ids[users[case]] if asked.taste.lengths[case] else "nobody"
        query = replace(Queries.of_ids(rec.data, [user]), scope=Scope(moment))
        (own_candidates,), (own,) = features_of(rec.data, query, task)
        assert own_candidates.tolist() == candidates[case].tolist()
        assert np.allclose(own, features[case], atol=1e-4)


def apply_unmerged(rec, events):
    """As a server takes events in, which leaves the trained histories as they are."""
    rec.apply(Changes.adding(rec.data, read_added(rec.data, events, None)))


def test_the_counters_are_those_of_a_plain_count():
    data, moment = nextpick.read(VIEWS, items=ARTICLES), END - 3 * DAY
    query = replace(Queries.of_ids(data, ["nobody"]), scope=Scope(moment))
    counts = Reading(data, query).at(np.arange(324, dtype=np.int32)[None])[:, 0]
    firsts = VIEWS[VIEWS["time"] <= moment].drop_duplicates(["user_id", "item_id"])
    ago = (moment - firsts["time"]).groupby(data.items.positions(firsts["item_id"]))
    items = list(ago.groups)
    for row, seconds in enumerate(HALF_LIVES):
        exact = ago.apply(lambda each, seconds=seconds: (0.5 ** (each / seconds)).sum())
        assert np.allclose(counts[row, items], exact, rtol=0.1, atol=0.03)
    for name, exact in {
        "users in all": ago.size(),
        "since its last user": ago.min() / 60,
        "age": ago.max() / 60,
    }.items():
        assert np.allclose(counts[COUNTERS[name].row, items], exact)


def test_items_turn_over_in_news_alone(films):
    assert turns_over(nextpick.read(VIEWS))
    assert not turns_over(films)
    assert not turns_over(
        nextpick.read(VIEWS.assign(time=VIEWS["time"].sample(frac=1, random_state=0).values))
    )


def test_a_new_article_competes_at_once_and_finds_its_readers(model, connect):
    client, now = connect(), END + 60
    client.post("/v1/items", json=[{"item_id": each, "published": END} for each in "ab"])
    sport, money = range(0, 24, 4), range(1, 25, 4)
    client.post("/v1/events", json=burst("a", sport, now) + burst("b", money, now))
    ranks = lambda user: ids(listed(client, user=user, at=now, k=20))  # noqa: E731
    assert all(ranks(user).index("a") < min(3, ranks(user).index("b")) for user in (100, 104, 108))
    assert all(ranks(user).index("b") < min(3, ranks(user).index("a")) for user in (101, 105, 109))
    stranger = listed(client, at=now, k=5).set_index("item_id")
    assert stranger.loc["a", "source"] == "fallback:popular"
    assert stranger.loc["a", "reason"] == "popular now: picked by 6 users lately"
    alike = client.get("/v1/similar?item=a&k=5").json()["items"]
    assert [int(row["item_id"]) % 4 for row in alike] == [0] * 5
    client.post("/v1/events", json=burst("356", sport, now + 9))
    assert "a" in [row["item_id"] for row in client.get("/v1/similar?item=356").json()["items"]]


def test_workers_a_restart_and_added_events_give_the_same_lists(model, connect):
    views, articles = newsroom(days=33)
    later = views[views["time"] > END].to_dict("records")
    client, added = connect(), nextpick.load(model)
    client.post("/v1/items", json=articles[360:].to_dict("records")).raise_for_status()
    added.add_items(articles[360:])
    for start in range(0, len(later), 97):
        client.post("/v1/events", json=later[start : start + 97]).raise_for_status()
        added.add_events(later[start : start + 97])
        listed(client, user=1)
    others = connect(), nextpick.load(model)
    for asked in (
        {"user": "7"},
        {},
        {"user": "8", "where": "published < 2023-12-17"},
        {"recent": ["390"]},
    ):
        rows = listed(client, **asked)
        assert sum(int(item) >= 360 for item in ids(rows)) >= 7
        assert_same_lists(rows, listed(others[0], **asked))
        assert_same_lists(rows, others[1].recommend(**asked))
        assert ids(rows)[:5] == ids(added.recommend(**asked))[:5]


def test_pages_filters_and_batches_keep_one_order(model, connect):
    client, rec = connect(), nextpick.load(model)
    whole = listed(client, user=7, k=300)
    pages = [listed(client, user=7, k=50, offset=n) for n in range(0, 200, 50)]
    assert ids(pd.concat(pages)) == ids(whole)[:200]
    older = [item for item in ids(whole) if int(item) < 324]
    assert ids(listed(client, user=7, where=f"published < {END - 3 * DAY}")) == older[:10]
    both = rec.recommend_all(users=[7, "nobody"], reasons=True)
    assert (
        both["reason"].tolist() == pd.concat([rec.recommend(7), rec.recommend()])["reason"].tolist()
    )


@pytest.mark.parametrize("silence", [7 * DAY, 400 * DAY])
def test_lists_stay_sensible_after_a_long_silence(model, silence):
    rec = nextpick.load(model)
    for events in [], burst("3", [1], END + silence):
        if events:
            rec.add_events(events)
        for user in None, 7:
            rows = rec.recommend(user, at=END + silence + HOUR)
            assert sum(int(item) >= 330 for item in ids(rows)) >= 7


def test_an_owners_preferences_still_lead_for_a_stranger(trained):
    rec = nextpick.load(trained)
    rule = nextpick.Knowledge(prefer=["published < 2023-11-20"])
    assert all(int(item) < 70 for item in ids(rec.recommend(prefer=rule.prefer)))
    rec = rec.copy_with(fallbacks=[rule.fitted(rec.data)])
    assert all(int(item) < 70 for item in ids(rec.recommend()))


def test_a_film_site_ranks_as_it_was_trained_until_events_come(films, tmp_path):
    rec, frozen = (nextpick.train(films, nextpick.Auto(live=each)) for each in (None, False))
    assert rec.model.live_rankers and not frozen.model.live_rankers
    assert "played in order, the ranker with live counters" in rec.model.report()[-1]
    before = rec.recommend_all()
    pd.testing.assert_frame_equal(before, frozen.recommend_all())
    rec.add_events([{"user_id": 1, "item_id": 3, "rating": 5, "time": films.newest + HOUR}])
    assert 0.6 < len(rec.recommend_all().merge(before, on=["user_id", "item_id"])) / len(before) < 1


def test_a_replay_is_the_default_for_news_and_scores_as_a_plain_loop(monkeypatch):
    views = VIEWS[VIEWS["time"] > END - 20 * DAY].drop_duplicates("time")
    found = nextpick.evaluate(
        views, {"counter": nextpick.Popular(half_life=0.25), "auto": "auto"}, test_share=0.1
    )
    assert "played in order" in found.method
    cut, counts, seen, hits = views["time"].quantile(0.9, "higher"), {}, {}, []
    for user, item, time in views.itertuples(index=False):
        own = seen.setdefault(user, set())
        if time >= cut and item in counts and item not in own:
            scores = {
                each: sum(by_user.values()) for each, by_user in counts.items() if each not in own
            }
            hits.append(item in sorted(scores, key=scores.get)[-10:])
        counts.setdefault(item, {})[user] = 2 ** ((time - END) / DAY / 0.25)
        own.add(item)
    table = found.table.set_index("model") if "model" in found.table else found.table
    assert f"{len(hits)} cases" in found.method
    assert table.loc["counter", "hit_rate"] == pytest.approx(np.mean(hits))
    assert table.loc["auto", "ndcg"] > 1.15 * table.loc["live-counter", "ndcg"]
    assert table.loc["live-counter", "ndcg"] > 5 * table.loc["popular", "ndcg"]


def test_a_test_file_can_be_replayed_and_data_without_dates_cannot():
    earlier, later = (VIEWS[(VIEWS["time"] > END - DAY) == each] for each in (False, True))
    found = nextpick.evaluate(
        earlier, "hacker-news", items=ARTICLES[:348], test=later, split="replay"
    )
    table = found.table.set_index("model") if "model" in found.table else found.table
    assert table.loc["live-counter", "hit_rate"] > 0.7
    with pytest.raises(NextpickError, match="needs the dates"):
        nextpick.evaluate(VIEWS.drop(columns="time"), split="replay")


def test_retraining_is_judged_by_a_replay(tmp_path, caplog):
    export, model = tmp_path / "views.csv", tmp_path / "m"
    VIEWS[VIEWS["time"] < END - 2 * DAY].to_csv(export, index=False)
    nextpick.train(export, nextpick.Popular(half_life=0.25), out=model)
    VIEWS.to_csv(export, index=False)
    served = nextpick.load(model)
    with caplog.at_level("INFO", "nextpick"):
        nextpick.retrain(model)
    assert "played in order" in caplog.text
    assert "+0.0000 to +0.0000" in caplog.text  # since both have counted the same events
    verdict = trial(served, nextpick.read(export), lambda data: nextpick.train(data, "popular"))
    assert verdict.is_worse


def test_a_servers_first_event_and_item_do_not_go_through_all_the_histories(
    films, tmp_path, monkeypatch
):
    def refuse(*_):
        raise AssertionError("The lists would have waited for this.")

    nextpick.train(films, out=tmp_path / "m")
    with TestClient(
        create_app(tmp_path / "m", str(tmp_path / "store.db")), base_url="http://localhost"
    ) as client:
        before = listed(client, user="7")
        monkeypatch.setattr("nextpick.data.counters.first_likes", refuse)
        monkeypatch.setattr("nextpick.auto.new_items.Likenesses", refuse)
        item = {"item_id": "new", "title": films.items.titles[3]}
        client.post("/v1/items", json=[item]).raise_for_status()
        event = {"user_id": "7", "item_id": before["item_id"][0], "rating": 5}
        client.post("/v1/events", json=[event]).raise_for_status()
        assert event["item_id"] not in ids(listed(client, user="7"))
