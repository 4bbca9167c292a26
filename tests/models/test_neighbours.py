import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cases import events, ids, random_ratings

import nextpick
from nextpick.data.queries import Queries

SCALINGS = ["none", "mean", "range"]


def scaled(matrix, scaling):
    """The textbook values, and which entries count as present."""
    if scaling == "none":
        liked = (matrix >= 7) | (matrix == -1)
        return liked.astype(float), liked
    rated = matrix > 0
    values = np.zeros_like(matrix)
    for user, row in enumerate(matrix):
        if len(own := row[rated[user]]) and np.ptp(own):
            values[user, rated[user]] = (own - own.mean()) / (
                np.ptp(own) if scaling == "range" else 1
            )
    return values, rated


def cosines(values, present, shrink):
    norms = np.linalg.norm(values, axis=1)
    shared = present.astype(float) @ present.T
    similar = (
        values
        @ values.T
        / np.maximum(np.outer(norms, norms), 1e-12)
        * shared
        / np.maximum(shared + shrink, 1e-12)
    )
    np.fill_diagonal(similar, 0)
    return similar.clip(0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scaling", SCALINGS)
def test_item_knn_equals_the_dense_formula(seed, scaling):
    matrix, data = random_ratings(seed)
    values, present = scaled(matrix, scaling)
    similar = cosines(values.T, present.T, shrink=3)
    model = nextpick.ItemKNN(scaling=scaling, shrink=3).fitted(data)
    np.testing.assert_allclose([model.similar_items(i) for i in range(18)], similar, atol=1e-5)
    weights = data.histories.taste.dense() if scaling == "none" else values
    spread = np.abs(values).sum(axis=1) > 0
    queries = Queries.of_users(data, np.arange(25))
    scores = np.nan_to_num(model.score(queries))
    np.testing.assert_allclose(scores[spread], (weights @ similar)[spread], atol=1e-4)
    shares = model.contributions(queries.take(slice(3, 4)), np.arange(18))
    np.testing.assert_allclose(shares.sum(axis=0), scores[3], atol=1e-4)


@pytest.mark.parametrize("keeper", ["candidate", "history"])
def test_who_keeps_the_neighbours(keeper):
    matrix, data = random_ratings(9, users=200)
    values, present = scaled(matrix, "mean")
    similar = cosines(values.T, present.T, shrink=0)
    kept = np.where(similar >= np.sort(similar)[:, [-3]], similar, 0)
    weights = kept.T if keeper == "candidate" else kept / kept.sum(axis=1, keepdims=True)
    model = nextpick.ItemKNN(scaling="mean", shrink=0, neighbors=3, keeper=keeper).fitted(data)
    spread = np.flatnonzero(np.abs(values).sum(axis=1))
    np.testing.assert_allclose(
        model.score(Queries.of_users(data, spread)), values[spread] @ weights, atol=1e-4
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scaling", SCALINGS)
def test_user_knn_equals_the_dense_formula(seed, scaling):
    matrix, data = random_ratings(seed, items=40)
    values, present = scaled(matrix, scaling)
    similar = cosines(values, present, shrink=2)
    model = nextpick.UserKNN(scaling=scaling, shrink=2).fitted(data)
    np.testing.assert_allclose([model.similar_users(u) for u in range(25)], similar, atol=1e-5)
    scores = np.nan_to_num(model.score(Queries.of_users(data, np.arange(25))))
    np.testing.assert_allclose(scores, similar @ values, atol=1e-4)


@pytest.mark.parametrize(
    ("users", "items", "rated", "expected"),
    [
        (6000, 1000, False, ("history", 40)),
        (6000, 1000, True, ("candidate", 10)),
        (6000, 100, False, ("candidate", 10)),  # dense
        (6000, 9000, False, ("candidate", 10)),  # with too few fans for each item
    ],
)
def test_item_knns_defaults_follow_the_data(users, items, rated, expected, tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user": np.arange(users).repeat(3), "item": rng.choice(items, 3 * users)})
    data = nextpick.read(log.assign(rating=rng.choice([4, 5], len(log))) if rated else log)
    nextpick.train(data, "item-knn", out=tmp_path / "m")
    model = nextpick.load(tmp_path / "m").model
    assert (model.keeper, model.shrink) == expected
    given = nextpick.ItemKNN(keeper="candidate", shrink=0).fitted(data)
    assert (given.keeper, given.shrink) == ("candidate", 0)


def test_votes_are_counted():
    data = nextpick.read(events({"u1": "a b", "u2": "a b c d", "u3": "b c"}, rated=False))
    lists = nextpick.train(data, nextpick.UserKNN(method="vote")).recommend("u1")
    assert lists[["item_id", "score"]].to_numpy().tolist() == [["c", 2], ["d", 1]]
    assert lists["reason"].tolist() == [
        "a favourite of 2 users with tastes like yours",
        "a favourite of 1 user with tastes like yours",
    ]


def test_a_voter_names_only_their_best_items():
    log = events({"u1": "a", "u2": "a b c d"}).assign(rating=[9, 9, 7, 10, 8])
    lists = nextpick.train(nextpick.read(log), nextpick.UserKNN(method="vote", votes=2)).recommend(
        "u1"
    )
    assert ids(lists[lists["source"] == "user-knn"]) == ["c", "d"]


@pytest.mark.parametrize("scaling", ["mean", "range"])
def test_a_basket_without_ratings_is_read_as_plus_and_minus_one(scaling):
    _, data = random_ratings(1, users=80)
    rec = nextpick.train(data, nextpick.ItemKNN(scaling=scaling))
    best = rec.recommend(liked=[1, 2], disliked=3, k=1).iloc[0]
    similar = rec.model.similar_items(int(best["item_id"]))
    assert best["score"] == pytest.approx(similar[1] + similar[2] - similar[3], abs=1e-6)


@pytest.mark.parametrize(
    ("file", "extra", "asked", "expected"),
    [
        (
            "rating.csv",
            [],
            ["--item", "Cowboy Bebop"],
            {
                "Samurai Champloo": "0.3071",
                "Fullmetal Alchemist: Brotherhood": "0.2147",
                "Mushishi": "0.2087",
                "Tengen Toppa Gurren Lagann": "0.1926",
                "Neon Genesis Evangelion": "0.1921",
            },
        ),
        (
            "rating_first_1036_users.csv",
            [],
            ["--user", 3],
            {"656": "0.352346", "298": "0.342740", "969": "0.301612"},
        ),
        (
            "rating_first_1036_users.csv",
            ["--unrated", "none"],
            ["--user", 3],
            {"934": "0.414209", "298": "0.268355", "2": "0.117331", "5": "0.054561"},
        ),
    ],
)
def test_reference_similarities(cli, shared, file, extra, asked, expected):
    folder = shared / "data/anime"
    settings = [
        "--model",
        "item-knn",
        "--set",
        "scaling=range",
        "--set",
        "shrink=0",
        "--keep",
        "type = TV",
    ]
    cli("train", folder / file, "--items", folder / "anime.csv", *settings, *extra, "--out", "m")
    printed = cli("similar", "m", *asked, "-k", 1000, "--format", "csv").out
    scores = pd.read_csv(io.StringIO(printed), dtype={"user_id": str}).iloc[:, -2:]
    found = dict(scores.to_numpy())
    assert list(found)[:2] == list(expected)[:2]
    for name, value in expected.items():
        assert found[name] == pytest.approx(float(value), abs=10.0 ** -(len(value) - 2))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_one_item_shared_by_everyone_needs_little_memory():
    script = """
import numpy as np, pandas as pd, nextpick
users = np.arange(30_000)  # whose similarities would take 3.6 GB
log = pd.DataFrame({"user": np.tile(users, 2), "item": np.append(users * 0, users + 1)})
assert len(nextpick.train(nextpick.read(log), "user-knn").recommend_all()) == 300_000
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 1_000_000
