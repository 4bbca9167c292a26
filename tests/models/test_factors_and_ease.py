import json

import numpy as np
import pandas as pd
import pytest
from cases import ids, query_for, random_ratings, small, two_groups

import nextpick
from nextpick import ALS, EASE, SVD, NextpickError
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse
from nextpick.models.factors import als_side
from nextpick.models.linear import ease, ease_weights


def everyone(data, as_trained=True):
    return Queries(data.histories, np.arange(len(data.users)), as_trained)


def als_step(fixed, taste, confidence, ridges):
    """The textbook's dense normal equations."""
    weights = 1 + (confidence - 1) * np.abs(taste)
    return np.array(
        [
            np.linalg.solve(
                fixed.T @ (c[:, None] * fixed) + ridge * np.eye(fixed.shape[1]),
                fixed.T @ (c * (p > 0)),
            )
            for c, p, ridge in zip(weights, taste, np.broadcast_to(ridges, len(taste)), strict=True)
        ]
    )


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(als_side, "TILE_NUMBERS", 40)
    monkeypatch.setattr(als_side, "LEAST_ENTRIES", 2)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize(("factors", "power"), [(3, 0), (16, 0), (40, 1)])
def test_als_converges_to_the_dense_normal_equations(factors, power, tiled, request):
    if tiled:
        request.getfixturevalue("small_tiles")
    _, data = random_ratings(factors, users=60, items=45)
    model = ALS(
        factors=factors, iterations=150, regularization=4, confidence=6, frequency_scaling=power
    ).fitted(data)
    taste = data.histories.taste.dense().astype(float)

    def ridges(matrix):
        weight = matrix.shape[1] + 5 * (matrix != 0).sum(axis=1)
        return 4 * (weight / weight.mean()) ** power

    users, items = model.user_vectors.astype(float), model.item_vectors.astype(float)
    np.testing.assert_allclose(users, als_step(items, taste, 6, ridges(taste)), atol=1e-3)
    np.testing.assert_allclose(items, als_step(users, taste.T, 6, ridges(taste.T)), atol=2e-2)


def test_tiles_add_up_to_the_transpose(films, small_tiles):
    taste = films.histories.taste
    tiles = als_side.transposed_tiles(taste, 8)
    assert len(tiles) > 3
    assert np.array_equal(sum(tile.dense() for tile in tiles), taste.dense().T)


def test_tiles_give_the_same_vectors_on_any_number_of_threads(films, small_tiles):
    with nextpick.threads(1):
        alone = ALS(iterations=3).fitted(films)
    with nextpick.threads(4):
        assert np.array_equal(ALS(iterations=3).fitted(films).item_vectors, alone.item_vectors)


def test_svd_converges_to_the_dense_normal_equations():
    matrix, data = random_ratings(3, users=60, items=45)
    model = SVD(factors=5, iterations=200, regularization=3).fitted(data)
    rated = matrix > 0
    standard = (matrix - matrix[rated].mean()) / matrix[rated].std()
    users, items = (
        model.user_vectors[:, :6],
        np.column_stack([model.item_vectors[:, :5], model.item_biases]),
    )
    for solved, fixed, values, known in (
        (users, items, standard, rated),
        (items, users, standard.T, rated.T),
    ):
        for row, vector in enumerate(solved):
            design = np.column_stack([fixed[known[row], :5], np.ones(known[row].sum())])
            target = design.T @ (values[row, known[row]] - fixed[known[row], 5])
            np.testing.assert_allclose(
                vector,
                np.linalg.solve(design.T @ design + np.diag([3] * 5 + [4]), target),
                atol=1e-2,
            )


@pytest.mark.parametrize("dense_items", [1000, 1])
@pytest.mark.parametrize("items", [18, 150, 700])
def test_ease_equals_the_dense_formula(dense_items, items):
    matrix, data = random_ratings(items, users=90, items=items)
    liked = ((matrix >= 7) | (matrix == -1)).astype(float)
    inverse = np.linalg.inv(liked.T @ liked + 5 * np.eye(items))
    weights = (np.eye(items) - inverse / np.diag(inverse)) * liked.sum(axis=0)[:, None] ** -0.2
    model = EASE(
        regularization=5, dense_items=dense_items, keep=None if dense_items > 1 else items
    ).fitted(data)
    np.testing.assert_allclose(
        model.score(everyone(data)), data.histories.taste.dense() @ weights, atol=1e-4
    )


def test_ease_for_few_users_inverts_only_their_matrix(monkeypatch):
    liked = np.random.default_rng(0).random((40, 300)) < 0.1
    liked[7] = False
    sizes, invert = [], ease_weights.invert
    monkeypatch.setattr(
        ease_weights, "invert", lambda gram: [sizes.append(len(gram)), invert(gram)]
    )
    by_item = Sparse.of(liked.sum(axis=0), np.nonzero(liked.T)[1], None, 40)
    inverse = np.linalg.inv(liked.T.astype(float) @ liked + 3 * np.eye(300))
    expected = np.eye(300) - inverse / np.diag(inverse)
    np.testing.assert_allclose(ease_weights.dense_weights(by_item, 3), expected, atol=1e-5)
    assert sizes == [39]
    alone = Sparse.from_rows([[0], *[[1]] * 99], 2)
    with pytest.raises(NextpickError, match="too small"):
        ease_weights.dense_weights(alone, 1e-8)


@pytest.mark.parametrize("dense_items", [1, 100])
def test_ease_on_all_rows_equals_the_dense_formula(dense_items):
    matrix, data = random_ratings(3, users=90)
    seen = (~np.isnan(matrix)).astype(float)
    inverse = np.linalg.inv(seen.T @ seen + 5 * np.eye(18))
    taste = data.histories.taste.dense()
    expected = np.where(taste == 0, seen, taste) @ (np.eye(18) - inverse / np.diag(inverse))
    model = EASE(regularization=5, damping=0, dense_items=dense_items, rows="seen").fitted(data)
    np.testing.assert_allclose(model.score(everyone(data)), expected, atol=1e-4)
    shares = model.contributions(everyone(data).row(4), np.arange(18))
    np.testing.assert_allclose(shares.sum(axis=0), expected[4], atol=1e-4)


def test_ease_damps_popular_items_only_without_an_order(films):
    unordered = random_ratings(3)[1]
    assert [EASE().fitted(data).damping for data in (unordered, films)] == [0.2, 0]
    assert EASE(damping=0).fitted(unordered).damping == 0


def test_what_was_merely_seen_gives_way_to_a_basket():
    _, data = random_ratings(3, users=90)
    rec = nextpick.train(data, EASE(rows="seen"))
    user = np.bincount(data.histories.taste.rows[data.histories.taste.values == 0]).argmax()
    query = query_for(rec, str(user), basket=["0"])
    values = rec.model.values_of(rec.model.bound_to(query).queries).dense()[0]
    assert np.abs(values[1:]).sum() < 0.41 * values[0]


def test_ease_in_blocks_stays_close_to_the_exact_weights(films, monkeypatch):
    monkeypatch.setattr(ease_weights, "CORE", 40)
    exact, blocked = (
        np.nan_to_num(EASE(dense_items=n, block=200).fitted(films).score(everyone(films)))
        for n in (1000, 1)
    )
    assert 0.95 < np.corrcoef(exact.ravel(), blocked.ravel())[0, 1] < 0.99999


def test_ease_looks_at_the_memory_before_it_allocates(monkeypatch):
    monkeypatch.setattr(ease, "available_memory", lambda: 100)
    assert EASE().fitted(small()).dense is None
    monkeypatch.setattr(ease_weights, "available_memory", lambda: 100)
    with pytest.raises(NextpickError, match="would need"):
        EASE().fitted(small())


def test_ease_copes_with_100_000_items():
    items = np.arange(100_000)
    log = pd.DataFrame({"user": np.append(items // 2, 50_000), "item": np.append(items, 0)})
    assert ids(nextpick.train(nextpick.read(log), "ease").recommend(50_000, k=1)) == ["1"]


@pytest.mark.parametrize("model", [ALS(), EASE(), EASE(dense_items=1), SVD()], ids=repr)
def test_reasons_add_up_to_the_score_and_new_histories_need_no_training(films, model):
    model = model.fitted(films)
    scores = model.score(everyone(films))
    np.testing.assert_allclose(model.score(everyone(films, as_trained=False)), scores, atol=2e-3)
    items = np.flatnonzero(films.fans)[:30]
    constant = model.mean + model.deviation * model.item_biases[items] if model.name == "svd" else 0
    shares = model.contributions(everyone(films).take(slice(4, 5)), items)
    np.testing.assert_allclose(shares.sum(axis=0) + constant, scores[4, items], atol=2e-3)


@pytest.mark.parametrize("name", ["als", "ease", "svd", "item-knn"])
def test_a_dislike_pushes_similar_items_down(films, name):
    rec = nextpick.train(films, name)
    first, second = ids(rec.recommend(k=2))
    near = ids(rec.similar_items(second, k=5, exclude=first))
    with_it, without = (
        rec.model.score(query_for(rec, liked=first, disliked=disliked))[
            0, films.items.positions(near)
        ]
        for disliked in ([second], [])
    )
    assert with_it.sum() < without.sum()


def test_svd_tells_groups_apart_by_their_low_ratings():
    log, _ = two_groups()
    others = log.assign(item_id=log["item_id"].str.translate(str.maketrans("xy", "yx")), rating=1)
    rec = nextpick.train(nextpick.read(pd.concat([log, others])), "svd")
    lists = rec.recommend_all(k=3)
    assert (lists["user_id"].str[0] == lists["item_id"].str[0]).all()
    assert {user[0] for user in rec.similar_users("x1")["user_id"]} == {"x"}


@pytest.mark.parametrize("name", ["svd", "item-knn", "user-knn"])
def test_predictions_keep_their_order_and_unknown_ids_get_means(cli, name):
    ratings = nextpick.sample_tables(viewers=600)[0].sample(frac=1, random_state=0)
    ratings[500:].to_csv("train.csv", index=False)
    strangers = pd.DataFrame(
        {"user_id": ["nobody", 1, "nobody"], "film_id": [1, "nothing", "nothing"]}
    )
    pairs = pd.concat([ratings[:500], strangers, ratings[:1]])
    pairs.to_csv("pairs.csv", index=False)
    cli("train", "train.csv", "--model", name, "--out", "m")
    rows = pd.DataFrame(json.loads(cli("predict", "m", "pairs.csv", "--format", "json").out))
    assert list(rows) == ["user_id", "item_id", "score"]
    assert rows["item_id"].tolist() == pairs["film_id"].astype(str).tolist()
    assert rows["score"].between(1, 5).all()
    assert rows["score"][502] == pytest.approx(ratings["rating"][500:].mean())
    assert (
        np.std(rows["score"][:500] - ratings["rating"][:500].to_numpy())
        < 0.95 * ratings["rating"][:500].std()
    )


def test_a_ranking_model_refuses_to_predict():
    with pytest.raises(NextpickError, match="Train svd"):
        nextpick.train(small(), "als").predict([{"user_id": "u1", "item_id": "a"}])


def test_numbers_that_are_not_finite_never_make_a_model(monkeypatch):
    monkeypatch.setattr(
        ease_weights, "dense_weights", lambda *_: np.full((6, 6), np.nan, np.float32)
    )
    with pytest.raises(NextpickError, match="not finite"):
        nextpick.train(small(), "ease")
