import numpy as np
import pandas as pd
from cases import ids, random_ratings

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
    lists = nextpick.train(nextpick.read(log), nextpick.NextItem(stretch=1)).recommend(liked=2)
    assert ids(lists[lists["source"] == "next-item"]) == ["3"]
