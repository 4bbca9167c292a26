import json
import pickle
import subprocess
import sys
import threading

import numpy as np
import optuna
import pandas as pd
import pytest
from cases import assert_same_lists, ids, query_for

import nextpick
from nextpick import Auto
from nextpick.auto import plan, ranker, search, tuning
from nextpick.auto.candidates import Evidence, SignalSet
from nextpick.auto.examples import Examples
from nextpick.auto.features import FeatureSet
from nextpick.auto.learning import Learner
from nextpick.auto.network import Ensemble
from nextpick.auto.selection import useful_features
from nextpick.auto.signal_list import signals_for
from nextpick.auto.validation import validations
from nextpick.data.histories import Histories
from nextpick.data.queries import Queries
from nextpick.kernels import scratch
from nextpick.kernels.masks import all_but
from nextpick.kernels.sparse import Sparse
from nextpick.models.scorers import Graph
from nextpick.models.settings import setting
from nextpick.registry import build
from nextpick.validation.splits import split

QUICK = {"minutes": 0.3, "tuned": {}}


class Myopic(nextpick.ItemKNN):
    neighbors: int = setting(1, "Too few.", least=1, search=(10, 100))


@pytest.fixture(scope="module")
def parts(films):
    return split(films, "last")


@pytest.fixture(scope="module")
def rec(parts):
    return nextpick.train(parts.train, Auto(combine="ranker", **QUICK))


def shop(users=500):
    """Each user keeps to one of 8 aisles."""
    rng, user = np.random.default_rng(0), np.arange(users).repeat(16)
    item, day = user % 8 + 8 * rng.integers(0, 36, len(user)), rng.uniform(0, 360, len(user))
    return pd.DataFrame({"user": user, "item": item, "time": 1.7e9 + day * 86400})


def test_the_ranker_beats_every_single_model_where_it_must():
    """Half of the users follow other users, and half a brand that nobody else buys."""
    rng, followers = np.random.default_rng(0), shop(200).drop(columns="time")
    own = np.arange(300, 300 + 200 * 8)
    collectors = pd.DataFrame({"user": 200 + (own - 300) // 8, "item": own})
    strays = collectors[::4].assign(item=rng.integers(0, 288, 400))
    brands = pd.DataFrame({"item": own, "brand": "b" + collectors["user"].astype(str)})
    data = nextpick.read(
        pd.concat([followers, collectors, strays]), items=brands, allow_unmatched=True
    )
    singles = {name: name for name in ("ease", "als", "item-knn", "content")}
    singles["the best on validation"] = Auto(combine="single", **QUICK)
    table = nextpick.evaluate(data, {"auto": Auto(**QUICK)} | singles).table
    assert table["model"][0] == "auto"
    assert table["ndcg"][0] > 1.15 * table["ndcg"][1]


def test_it_takes_the_baseline_where_histories_say_nothing():
    rng = np.random.default_rng(1)
    log = pd.DataFrame({"user": np.arange(6000) // 4, "item": rng.zipf(1.3, 6000) % 900})
    trained = nextpick.train(nextpick.read(log.drop_duplicates()), Auto(**QUICK))
    assert trained.model.chosen == "popular"
    assert set(trained.recommend(5)["source"]) == {"fallback:popular"}


def test_it_takes_the_baseline_where_nearly_everyone_came_once():
    rng = np.random.default_rng(0)
    users = np.append(np.arange(3000), np.arange(600))
    log = pd.DataFrame({"user": users, "item": rng.zipf(1.3, len(users)) % 2000})
    items = pd.DataFrame(
        {"item": range(2000), "category": [f"c{n}" for n in rng.integers(0, 20, 2000)]}
    )
    table = nextpick.evaluate(nextpick.read(log, items=items)).table.set_index("model")
    assert table["ndcg"]["auto"] == table["ndcg"]["popular"]


def test_a_catalogues_ratings_change_nothing_where_the_events_have_none():
    log, items = shop(300), pd.DataFrame({"item": range(384)})
    plain, rated = (
        nextpick.train(nextpick.read(log, items=each), Auto(combine="linear", **QUICK))
        for each in (items, items.assign(rating=np.linspace(1, 5, 384)))
    )
    assert rated.model.rankers
    assert_same_lists(rated.recommend_all(), plain.recommend_all())


@pytest.mark.parametrize("method", ["random", "last", "time"])
def test_under_evaluate_it_validates_as_it_is_tested(films, monkeypatch, method):
    methods, run = [], search.Search.run

    def watched(self):
        run(self)
        methods.append(self.description)

    monkeypatch.setattr(search.Search, "run", watched)
    nextpick.evaluate(films, Auto(signals=["item-knn"], combine="single", **QUICK), split=method)
    assert method in methods[0]


@pytest.mark.parametrize("neighbors", [3, 100], ids=["retraced", "scanned"])
def test_one_pass_over_the_graphs_gives_what_each_scorer_does_alone(films, neighbors):
    rng, size = np.random.default_rng(0), len(films.items)
    rows = [sorted(rng.choice(size, likes, replace=False)) for likes in range(1, 37, 4)]
    queries = Queries(Histories(taste=Sparse.from_rows([*rows, []], size)), np.full(10, -1))
    knn = nextpick.ItemKNN(neighbors=neighbors)
    models = [knn, nextpick.Popular(), nextpick.Strongest(parts=[knn], neighbors=neighbors)]
    models += [nextpick.Recent(parts=[knn]), nextpick.EASE(keep=neighbors), nextpick.ALS()]
    fitted = {each.name: each.fitted(films) for each in models}
    features = FeatureSet([[name, "raw"] for name in fitted if name != "strongest"])
    signals = SignalSet(fitted, ["popular", "strongest", "item-knn", "als"], features)
    Evidence(signals, queries)
    evidence = Evidence(pickle.loads(pickle.dumps(signals)), queries)
    apart = evidence.retrieved(signals.count, all_but(queries.taste))
    np.testing.assert_array_equal(evidence.candidates, apart)
    np.testing.assert_allclose(evidence.scores, evidence.scores_at(apart), rtol=1e-5)
    assert not scratch.zeros(0).any()


@pytest.mark.parametrize("most", [2048, 20])
def test_the_ranker_orders_what_a_narrow_filter_leaves(rec, monkeypatch, most):
    monkeypatch.setattr(ranker, "ALL_RANKED", most)
    model, query = rec.model, query_for(rec, liked=["12", "40"])
    evidence = model._rankers["unseen"].evidence(query)
    beyond = np.setdiff1d(np.flatnonzero(rec.data.fans), [*evidence.candidates[0], 11, 39])[:32]
    values = evidence.features_of(evidence.scores_at(beyond[None].astype(np.int32)))[0].T
    total = 0
    for network in model.rankers["unseen"].networks:
        hidden = values
        for layer in network.layers:
            hidden = (sums := hidden @ layer.weights + layer.biases).clip(0)
        total += sums[:, 0]
    found = rec.recommend(liked=["12", "40"], allow=rec.data.items.ids[beyond], sequels=True)
    assert ids(found) == rec.data.items.ids[beyond[np.argsort(-total)[:10]]].tolist()
    assert set(found["source"]) == {"auto"}


def test_a_signal_that_adds_nothing_is_dropped():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 4, 16)).astype(np.float32)
    features[:, 1] = features[:, 0]
    wanted = (features[:, 0] + features[:, 2] + rng.gumbel(size=(1500, 16))).argmax(axis=1)
    liked, layout = np.arange(16) == wanted[:, None], [[name, "raw"] for name in "abcd"]
    examples = Examples(np.arange(1500), np.ones(1500), features, liked, np.ones_like(liked))
    assert useful_features(examples, layout, dict.fromkeys("dcba", 0), 0)[:3].tolist() == [
        True,
        False,
        True,
    ]


def test_a_signal_that_adds_little_is_kept_only_while_it_is_small():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4000, 2, 16)).astype(np.float32)
    wanted = (2 * features[:, 0] + 0.4 * features[:, 1] + rng.gumbel(size=(4000, 16))).argmax(
        axis=1
    )
    liked, layout = np.arange(16) == wanted[:, None], [[name, "raw"] for name in "ab"]
    examples = Examples(np.arange(4000), np.ones(4000), features, liked, np.ones_like(liked))
    assert useful_features(examples, layout, {"b": 10**6, "a": 10**6}, 0).tolist() == [True, True]
    assert useful_features(examples, layout, {"b": 10**9, "a": 10**9}, 0).tolist() == [True, False]


@pytest.mark.parametrize("settings", [{"combine": "single"}, {}])
@pytest.mark.parametrize("timed", [True, False])
def test_repeat_holds_whatever_is_chosen(settings, timed):
    log = shop(100)
    staples = log.groupby("user").head(1).assign(item=lambda rows: 300 + rows["user"] % 80)
    log = pd.concat([log, *(staples.assign(time=1.7e9 + week * 2e6) for week in range(16))])
    data = nextpick.read(log if timed else log.drop(columns="time"))
    trained = nextpick.train(data, Auto(repeat=True, signals=["item-knn"], **settings, **QUICK))
    lists = trained.recommend_all(k=3, repeat=True)
    assert (lists["item_id"].astype(int) == 300 + lists["user_id"].astype(int) % 80).sum() > 95


def test_an_added_items_own_events_count(rec, tmp_path):
    rec.save(tmp_path / "m")
    favourite = rec.data.fans.argmax()
    fans = rec.data.users.ids[
        rec.data.histories.likes.transposed().take(np.array([favourite])).columns
    ]

    def mean_rank(rating):
        grown = nextpick.load(tmp_path / "m")
        grown.add_items([{"film_id": "new", "title": "Nameless", "genres": "Drama"}])
        if rating:
            grown.add_events(
                pd.DataFrame({"user_id": fans[:50], "film_id": "new", "rating": rating})
            )
        return (
            grown.recommend_all(k=401, users=fans[50:80]).query("item_id == 'new'")["rank"].mean()
        )

    assert 2 * mean_rank(5) < mean_rank(None) < mean_rank(1)


def test_rows_found_by_words_alone_are_labelled_as_content(rec):
    unreleased = rec.data.items.ids[rec.data.histories.taste.column_counts() == 0]
    assert set(rec.recommend(liked=unreleased[0], k=3)["source"]) == {"fallback:content"}
    lists = rec.recommend(5, liked=unreleased[0], k=400)
    by_words = lists["item_id"].isin(rec.data.items.ids[rec.data.fans == 0])
    assert "auto" not in set(lists["source"][by_words])
    assert set(lists["source"][~by_words][:10]) == {"auto"}


def test_the_ranker_keeps_the_contract(rec, tmp_path):
    whole = rec.recommend(5, k=1000)
    assert len(whole) == 400 - rec.data.histories.taste.lengths[4]
    assert whole["score"][:200].is_monotonic_decreasing
    cheap = set(ids(rec.recommend(k=1000, where="price < 3")))
    assert ids(rec.recommend(5, k=1000, where="price < 3")) == [
        item for item in ids(whole) if item in cheap
    ]
    assert set(rec.recommend("nobody")["source"]) == {"fallback:popular"}
    singles = pd.concat([rec.recommend(user) for user in (9, 5, "nobody")], ignore_index=True)
    rec.save(tmp_path / "m")
    assert_same_lists(nextpick.load(tmp_path / "m").recommend_all(users=[9, 5, "nobody"]), singles)


def test_reasons_name_only_what_the_user_liked(rec):
    named = 0
    for user in range(1, 20):
        history = rec.data.histories.take(np.array([user - 1])).likes
        for reason in rec.recommend(user)["reason"]:
            if reason.startswith(("because", "shares")):
                named += 1
                assert any(title in reason for title in rec.data.items.titles[history.columns])
    assert named > 60


def test_a_dislike_lowers_what_is_like_it_and_raises_nothing(rec):
    liked, disliked = ids(rec.recommend(k=2))
    query = query_for(rec, liked=liked, disliked=disliked)
    with_it, merely_seen = rec.model.score(query)[0], rec.model.score(query.without_dislikes())[0]
    assert np.array_equal(np.isnan(with_it), np.isnan(merely_seen))
    with_it, merely_seen = np.nan_to_num([with_it, merely_seen])
    near = rec.data.items.positions(ids(rec.similar_items(disliked, k=3, exclude=liked)))
    assert (with_it[near] < merely_seen[near]).all()
    assert (with_it <= merely_seen + 1e-9).all()


def test_an_added_item_surfaces_for_those_who_like_its_kind(rec, tmp_path):
    rec.save(tmp_path / "m")
    grown = nextpick.load(tmp_path / "m")
    model = rec.data.fans.argmax()
    facts = {
        name: rec.data.items.fields[name].shown(model) for name in ("title", "blurb", "genres")
    }
    grown.add_items(
        [
            {
                "film_id": "new",
                "title": facts["title"][0] + " Returns",
                "blurb": facts["blurb"][0],
                "genres": facts["genres"],
            }
        ]
    )
    lists = grown.recommend_all(reasons=True).query("item_id == 'new'")
    assert 10 < len(lists) < 300
    assert set(lists["reason"]) == {f"new, and like {facts['title'][0]}"}
    grown.save(tmp_path / "grown")
    assert (tmp_path / "grown").stat().st_size < 1.05 * (tmp_path / "m").stat().st_size


def test_the_seed_and_not_the_threads_decides_the_model(parts, rec):
    again = nextpick.train(parts.train, Auto(combine="ranker", **QUICK), threads=1)
    assert_same_lists(again.recommend_all(), rec.recommend_all())


def test_it_learns_reorders():
    rng = np.random.default_rng(0)
    staples = rng.integers(0, 80, (300, 4))
    rows = [
        (
            user,
            staples[user, rng.integers(4)] if rng.random() < 0.6 else rng.integers(80),
            10**9 + day * 86400,
        )
        for user in range(300)
        for day in range(30)
    ]
    trained = nextpick.train(
        nextpick.read(pd.DataFrame(rows, columns=["user", "item", "time"])), Auto(**QUICK)
    )
    lists = trained.recommend_all(k=3, repeat=True, reasons=True)
    assert (
        np.mean([int(row.item_id) in staples[int(row.user_id)] for row in lists.itertuples()]) > 0.9
    )
    assert lists["reason"].str.match("you pick(ed it| this)").mean() > 0.8


def test_what_teaches_a_network_does_not_judge_it():
    """With features that are pure noise, only a leak could beat chance."""
    rng = np.random.default_rng(0)
    features = np.tile(rng.normal(size=(60, 30, 48)).astype(np.float32), (2, 1, 1))
    liked = np.tile(np.arange(48) == rng.integers(0, 48, (60, 1)), (2, 1))
    cases = Examples(
        np.tile(np.arange(60), 2), np.ones(120, int), features, liked, np.ones_like(liked)
    )
    networks, gains = cases.learn((64, 32), 0)
    assert gains.mean() < 0.2
    assert liked[np.arange(120), Ensemble(networks[:1], 30)(features).argmax(axis=1)].mean() > 0.6


def test_the_simplest_that_is_not_measurably_worse_is_chosen(films):
    rng = np.random.default_rng(0)
    base, noise = rng.random(400), rng.normal(0, 0.1, 400)
    noise -= noise.mean()
    planned = plan.make_plan(films, signals_for(films), 1, ["unseen"])
    learner = Learner("unseen", [], 1, 0, rankers={"linear": None, "ranker": None})
    found = search.Search(films, planned, None, 0, learners={"unseen": learner})
    for linear, network, expected in (
        (0.001, 0.002, "ease"),
        (0.05, 0.051, "linear"),
        (0.01, 0.05, "ranker"),
    ):
        learner.ndcgs = {
            "popular": base / 2,
            "ease": base,
            "linear": base + linear - noise,
            "ranker": base + network + noise,
        }
        assert found.choice() == expected


def test_a_small_budget_or_memory_leaves_signals_out(anime, monkeypatch):
    def kept(minutes):
        planned = plan.make_plan(anime, signals_for(anime), minutes, ["unseen"])
        return {each.name for each in planned.signals}

    everything = kept(10)
    assert {"popular", "item-knn"} <= kept(0.05) < everything
    monkeypatch.setattr(plan, "available_memory", lambda: 10**8)
    assert "ease" in everything - kept(10)


def test_interrupted_it_keeps_the_best_so_far(films, monkeypatch, caplog):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Examples, "learn", interrupt)
    trained = nextpick.train(films, Auto(**QUICK))
    assert "best so far" in caplog.text
    assert set(trained.recommend(5)["source"]) == {"auto"}
    assert type(build(*(lambda c: (c.pop("model"), c))(trained.model.as_config()))) is type(
        trained.model.parts[-1]
    )


def test_inspect_tells_the_choice_and_writes_a_config_that_repeats_it(cli):
    nextpick.sample_tables(viewers=500)[0].to_csv("log.csv", index=False)
    told = cli(
        "train",
        "log.csv",
        "--set",
        "minutes=0.3",
        "--set",
        "signals=popularity",
        "--set",
        "signals=time",
        "--out",
        "m",
    ).err
    choice = next(line for line in told.splitlines() if line.startswith("Chose"))
    assert "95% interval" in told
    assert choice in cli("inspect", "m", "--config", "again.toml").out
    cli("train", "log.csv", "--config", "again.toml", "--out", "again")
    one, other = (
        pd.DataFrame(json.loads(cli("recommend", m, "--user", 5, "--format", "json").out))
        for m in ("m", "again")
    )
    assert_same_lists(one, other)


def test_tuning_searches_only_what_was_not_given(films, caplog):
    caplog.set_level("INFO", "nextpick")
    given = nextpick.RandomWalk(beta=1, neighbors=5)
    assert tuning.searchable(given) == ["alpha"]
    assert tuning.searchable(build("random-walk", {"neighbors": "200"})) == ["alpha", "beta"]
    assert tuning.searchable(build("recent", {"of": "ease"})) == ["half_life"]
    assert nextpick.tune(films, given, trials=4).beta == 1
    tuned = nextpick.tune(films, Myopic(), trials=6)
    assert tuned.neighbors >= 10
    assert "untuned" in caplog.text
    assert repr(nextpick.tune(films, Myopic(), trials=6)) == repr(tuned)


def test_tuning_silences_optuna_only_while_it_runs(films, caplog):
    optuna.logging.get_verbosity()  # which sets up its logger
    caplog.set_level("DEBUG", "optuna")
    levels = []

    def interrupted(*_):
        levels.append(optuna.logging.get_verbosity())
        raise KeyboardInterrupt

    nextpick.tune(films, Myopic(), trials=1)
    assert optuna.logging.get_verbosity() == optuna.logging.DEBUG
    with pytest.raises(KeyboardInterrupt):
        tuning.tune(films, Myopic(), runner=interrupted)
    assert levels == [optuna.logging.ERROR]
    assert optuna.logging.get_verbosity() == optuna.logging.DEBUG


@pytest.mark.parametrize(("seconds_apart", "method"), [(0, "time"), (1, "last")])
def test_a_small_shop_is_validated_in_time_so_that_no_basket_is_split(seconds_apart, method):
    rng, lines = np.random.default_rng(0), np.arange(150 * 6 * 8)
    log = pd.DataFrame({"user": lines // 48, "item": rng.integers(0, 500, len(lines))})
    log["time"] = 1.7e9 + rng.integers(0, 3e7, 900)[lines // 8] + seconds_apart * (lines % 8)
    assert next(validations(nextpick.read(log), 1000, 0)).split.method == method


def test_threads_answer_their_blocks_at_the_same_time(rec, monkeypatch):
    meeting, top = threading.Barrier(2, timeout=20), Graph.top
    met = set()

    def top_once_both_are_here(*arguments):
        if threading.get_ident() not in met:
            met.add(threading.get_ident())
            meeting.wait()
        return top(*arguments)

    monkeypatch.setattr(Graph, "top", top_once_both_are_here)
    with nextpick.threads(2):
        rec.recommend_all()
    assert len(met) == 2


FIRST_TRAINING = """
import nextpick, threadpoolctl
from nextpick.models.linear import ease_weights

def watched(gram, invert=ease_weights.invert):
    invert(gram)
    seen.update(each["num_threads"] for each in threadpoolctl.threadpool_info())

seen, ease_weights.invert = set(), watched
nextpick.train(nextpick.sample_tables(viewers=200)[0], nextpick.{}, threads=2)
print(*seen)
"""


@pytest.mark.parametrize("model", ["Auto()", "EASE(dense_items=1, block=30)"])
def test_a_process_holds_lapack_to_one_thread_from_its_first_training(model):
    """Or the first would round otherwise, and learn another ranker than any later one."""
    printed = subprocess.check_output([sys.executable, "-c", FIRST_TRAINING.format(model)])
    assert set(printed.split()) == {b"1"}
