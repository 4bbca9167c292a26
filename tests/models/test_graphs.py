import numpy as np
import pandas as pd
import pytest
from cases import assert_same_lists, ids, random_ratings, small

import nextpick
from nextpick.data.queries import Queries


def test_random_walk_equals_the_dense_formula():
    _, data = random_ratings(2, users=60)
    likes = data.histories.likes.dense().astype(float)
    fans, lengths = likes.sum(axis=0), likes.sum(axis=1).clip(1)
    links = (likes / fans**0.7).T @ (likes / lengths[:, None] ** 0.7) / fans**0.3
    np.fill_diagonal(links, 0)
    np.testing.assert_allclose(
        nextpick.RandomWalk(alpha=0.7, beta=0.3).fitted(data).graph.links.dense(), links, atol=1e-6
    )


def test_strongest_takes_the_largest_term():
    _, data = random_ratings(2, users=60)
    model = nextpick.Strongest().fitted(data)
    terms = data.histories.taste.dense()[:, :, None] * model.parts[0].graph.links.dense()
    np.testing.assert_allclose(
        model.score(Queries.of_users(data, np.arange(60))), terms.max(axis=1).clip(0), atol=1e-6
    )


def test_recent_halves_by_later_events(films):
    model, query = (
        nextpick.Recent(half_life=2).fitted(films),
        Queries.of_users(films, np.array([4])),
    )
    later = (query.histories.time[:, None] < query.histories.time).sum(axis=1)
    expected = (
        query.taste.values
        * 0.5 ** (later / 2)
        @ model.parts[0].graph.links.dense()[query.taste.columns]
    )
    np.testing.assert_allclose(np.nan_to_num(model.score(query)[0]), expected, atol=1e-5)


def test_next_item_points_forward_in_time():
    log = pd.DataFrame(
        [(user, item, 10**9 + item) for user in range(20) for item in range(5)],
        columns=["user", "item", "time"],
    )
    lists = nextpick.train(nextpick.read(log), nextpick.NextItem(stretch=1, backward=0)).recommend(
        liked=2
    )
    assert ids(lists[lists["source"] == "next-item"]) == ["3"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("factors", "neighbors", "power"), [(5, 4, 2), (4, 0, 0), (3, 99, 1)])
def test_graph_filter_equals_the_dense_formula(seed, factors, neighbors, power):
    _, data = random_ratings(seed, users=60)
    likes = data.histories.likes.dense().astype(float)
    fans = likes.sum(axis=0)
    normalised = likes / np.sqrt(np.outer(likes.sum(axis=1).clip(1), fans))
    direct = normalised.T @ normalised
    values, vectors = (each[..., -factors:] for each in np.linalg.eigh(direct))
    smooth = 0.7 * (vectors * values**power) @ vectors.T * fans**0.4
    links = (direct - np.diag(np.diag(direct))) * fans**0.4
    settings = {"factors": factors, "neighbors": neighbors, "power": power, "regularization": 0}
    model = nextpick.GraphFilter(smoothing=0.7, damping=0.2, popularity=0.4, **settings)
    model, queries = model.fitted(data), Queries.of_users(data, np.arange(60))
    kept = model.links.dense() > 0
    assert (kept.sum(axis=1) == np.minimum(neighbors, (links > 0).sum(axis=1))).all()
    assert (np.where(kept, links, np.inf).min(axis=1) > (links * ~kept).max(axis=1) - 1e-6).all()
    expected = data.histories.taste.dense() * fans**-0.2 @ (links * kept + smooth)
    np.testing.assert_allclose(model.all_scores(queries), expected, atol=1e-3)
    shares = model.contributions(queries.row(3), np.arange(18))
    np.testing.assert_allclose(shares.sum(axis=0), expected[3], atol=1e-3)


def test_small_islands_do_not_take_the_graph_filters_directions():
    rng, user = np.random.default_rng(0), np.arange(200).repeat(5)
    rows = [*zip(user, user % 2 * 20 + rng.integers(0, 20, 1000), strict=True)]
    rows += [(1000 + n // 2, 1000 + n) for n in range(400)]
    data = nextpick.read(pd.DataFrame(rows, columns=["user", "item"]))
    rec = nextpick.train(data, nextpick.GraphFilter(neighbors=0, factors=2))
    lists = rec.recommend_all(users=range(200)).astype({"user_id": int, "item_id": int})
    assert set(lists["source"]) == {"graph-filter"}
    assert (lists["item_id"] // 20 == lists["user_id"] % 2).all()


@pytest.mark.parametrize("neighbors", [0, 5])
def test_graph_filter_has_no_opinion_of_an_added_item(neighbors, tmp_path):
    rec = nextpick.train(small(), nextpick.GraphFilter(neighbors=neighbors))
    before = rec.recommend("u1", k=1)
    rec.add_items([{"item_id": "new", "title": "Fresh", "genre": "space", "price": 9}])
    rec.add_events([{"user_id": "u9", "item_id": "new", "rating": 5}])
    rec.save(tmp_path / "m")
    for each in rec, nextpick.load(tmp_path / "m"):
        assert_same_lists(each.recommend("u1", k=1), before)
        assert each.recommend("u9")["source"].str.startswith("fallback:").all()
