import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import F, events, small

import nextpick
from nextpick import NextpickError
from nextpick.kernels.sparse import Sparse
from nextpick.validation import metrics
from nextpick.validation.splits import split
from nextpick.validation.verdict import verdict


def pairs(data):
    taste = data.histories.taste
    return set(zip(taste.rows.tolist(), taste.columns.tolist(), strict=True))


def row(comparison, name):
    return comparison.table.set_index("model").loc[name]


@pytest.fixture(scope="module")
def ratings():
    return nextpick.sample_tables(viewers=600)[0]


def test_the_worked_example():
    figures = metrics.accuracy(np.array([[False, True, True]]), np.array([5]), 3)
    expected = {"ndcg": 0.5307, "precision": 0.6667, "recall": 0.4, "map": 0.3889, "hit_rate": 1}
    expected["mrr"] = 0.5
    assert {name: each[0] for name, each in figures.items()} == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("name", ["movielens", "retail"])
def test_metrics_equal_the_independent_scorer(cli, shared, name):
    train, test = (shared / "splits" / name / f"{part}.csv.gz" for part in ("train", "test"))
    cli("train", train, "--model", "item-knn", "--out", "m")
    cli("recommend", "m", "--users-from", test, "-k", 20, "--out", "lists.csv")
    options = [
        "--model",
        "item-knn",
        "--model",
        "m",
        "--lists",
        "lists.csv",
        "-k",
        "10,20",
        "--format",
        "json",
    ]
    rows = [
        each
        for each in json.loads(cli("evaluate", train, "--test", test, *options).out)
        if "popular" not in each["model"]
    ]
    assert len(rows) == 6
    score = runpy.run_path(shared / "tools/score.py")["score"]
    for each in rows:
        expected = score("lists.csv", test, each["k"])
        assert {metric: each[metric] for metric in expected} == pytest.approx(expected, abs=1e-6)


def test_a_perfect_list_and_an_empty_one_have_recall_one_half():
    test = events({"u1": "c", "u4": "f"}, rated=False)
    comparison = nextpick.evaluate(small(), test=test, lists={"theirs": test[:1]})
    assert row(comparison, "theirs")["recall"] == 0.5


def test_a_constant_scorer_gains_nothing_from_the_order_of_rows():
    train, test = (
        events({f"u{n}": "i0" for n in range(20)}, False),
        events({f"u{n}": "i25" for n in range(20)}, False),
    )
    for order in [25, *range(25)], range(26):
        data = nextpick.read(train, items=pd.DataFrame({"id": [f"i{n}" for n in order]}))
        assert row(nextpick.evaluate(data, "knowledge", test=test), "knowledge")["ndcg"] == 0


def test_nothing_trained_knows_an_item_that_appears_after_the_cut():
    log = events({f"u{n}": f"a{n % 7} b{n % 5} c{n % 3} d" for n in range(30)})
    later = events({f"u{n}": "z" for n in range(30)}).assign(timestamp=1_800_000_000)
    items = pd.DataFrame(
        {"id": [*sorted(set(log["item_id"])), "z"], "votes": [1] * 16 + [999], "score": range(17)}
    )
    data = nextpick.read(pd.concat([log, later]), items=items)
    comparison = nextpick.evaluate(data, ["weighted-rating", "ease", "als"], split="time", k=3)
    assert len(comparison.table) == 5
    assert (comparison.table["hit_rate"] == 0).all()


@pytest.mark.parametrize("method", ["random", "last"])
def test_no_pair_is_on_both_sides(ratings, method):
    data = nextpick.read(pd.concat([ratings] * 3))
    parts = split(data, method)
    tested = set(
        zip(parts.test.taste.rows.tolist(), parts.test.taste.columns.tolist(), strict=True)
    )
    assert not tested & pairs(parts.train)
    assert tested | pairs(parts.train) == pairs(data)
    assert len(tested) / len(ratings) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("repeat", [False, True])
def test_each_users_test_events_come_after_their_training_events(ratings, repeat):
    again = ratings[::3].assign(time=ratings["time"][::3] + pd.Timedelta(days=200))
    parts = split(nextpick.read(pd.concat([ratings, again])), "last", repeat=repeat)
    latest = pd.Series(parts.train.events.time).groupby(parts.train.events.user).max()
    assert (parts.test.time >= latest[parts.test.taste.rows].to_numpy()).all()


@pytest.mark.parametrize("name", ["als", "ease", "item-knn"])
def test_altered_test_rows_change_no_list(ratings, name):
    late = ratings["time"] >= "2024-10-01"
    altered = ratings.copy()
    altered.loc[late, "rating"] = 6 - altered["rating"][late]
    altered.loc[late, "film_id"] = np.roll(altered["film_id"][late], 1)
    one, other = (
        nextpick.train(split(nextpick.read(log), at="2024-10-01").train, name)
        for log in (ratings, altered)
    )
    assert repr(one.model) == repr(other.model)
    assert one.recommend_all().equals(other.recommend_all())


def test_the_default_split_follows_the_data(ratings):
    assert "one cut in time" in split(nextpick.read(ratings)).description
    assert "random" in split(nextpick.read(ratings.drop(columns="time"))).description
    assert "would leave only" in split(nextpick.read(ratings[ratings["user_id"] < 100])).description


def test_movielens_has_too_few_known_users_for_a_cut_in_time(shared):
    assert (
        "only 28 known users"
        in split(nextpick.read(shared / "data/movielens/ratings.csv")).description
    )


def test_baselines_errors_and_groups(films):
    comparison = nextpick.evaluate(films, ["ease", "svd"], repeat=True)
    assert set(comparison.table["model"]) == {
        "ease",
        "svd",
        "popular",
        "recent-popular",
        "buy-again",
    }
    svd = row(comparison, "svd")
    assert svd["rmse_low"] < svd["rmse"] < svd["rmse_high"]
    assert svd["mae"] < svd["rmse"] < films.histories.rating.std()
    users = comparison.breakdown.query("model == 'ease' and metric == 'ndcg'")
    assert users["group"].tolist() == ["new users", "light users", "heavy users"]
    assert np.average(users["value"], weights=users["users"]) == pytest.approx(
        row(comparison, "ease")["ndcg"]
    )
    assert ["known users" in comparison.verdicts[0], "new users" in comparison.verdicts[1]] == [
        True,
        True,
    ]


def test_gini_and_diversity_equal_their_definitions():
    rng = np.random.default_rng(0)
    counts, vectors = rng.integers(0, 9, 30), rng.random((8, 5))
    assert metrics.gini(counts) == pytest.approx(
        np.abs(counts[:, None] - counts).mean() / (2 * counts.mean())
    )
    unit = Sparse.of(np.full(8, 5), np.tile(np.arange(5), 8), vectors.ravel(), 5).unit_rows()
    cosines = (unit.dense() @ unit.dense().T)[[1, 1, 4], [4, 6, 6]]
    assert metrics.diversity(np.array([[1, 4, 6, -1]]), unit) == pytest.approx(
        [1 - cosines.mean()], abs=1e-6
    )


def test_the_verdict_is_a_paired_t_test():
    from scipy.stats import ttest_rel

    rng, outcomes = np.random.default_rng(0), set()
    for gain in np.linspace(-0.03, 0.03, 30):
        theirs = rng.random(100)
        ours = theirs + gain + rng.normal(0, 0.08, 100)
        test = ttest_rel(ours, theirs)
        expected = (
            "not measurably" if test.pvalue > 0.05 else "beats" if test.statistic > 0 else "loses"
        )
        assert expected in verdict("user", "NDCG", {"m": ours}, {"weak": theirs / 2, "b": theirs})
        outcomes.add(expected)
    assert len(outcomes) == 3


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (events({"u1": "a", "u2": "b"}), {}, "too little data"),
        (events(F), {"test": events({"u1": "x y"})}, "shares no item ids"),
        (events(F), {"test": events({"x": "a"})}, "shares no user ids"),
        (events(F, rated=False), {"split": "time"}, "needs times"),
        (events(F), {"lists": {"theirs": events(F)}}, "--test"),
        (
            events(F),
            {"test": events({"u1": "c", "u4": "f"}), "lists": {"x": events({"u1": "c c"})}},
            "twice",
        ),
    ],
)
def test_refusals(log, options, message):
    with pytest.raises(NextpickError, match=message):
        nextpick.evaluate(nextpick.read(log), "item-knn", **options)


def test_the_report_is_one_page_in_which_titles_stay_text(cli):
    ratings, items, _ = nextpick.sample_tables(viewers=300)
    ratings.to_csv("log.csv", index=False)
    items.assign(title="<script>" + items["title"]).to_csv("items.csv", index=False)
    settings = ["--set", "als.factors=8", "--set", "regularization=9"]
    printed = cli(
        "evaluate",
        "log.csv",
        "--items",
        "items.csv",
        "--model",
        "ease",
        "--model",
        "als",
        *settings,
        "--report",
        "r.html",
    ).out
    page = Path("r.html").read_text()
    assert next(line for line in printed.splitlines() if line.startswith("For ")) in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:') == 2
    assert page.count('class="bar"') == 4
    assert "has the best score, but its lead over" in page
