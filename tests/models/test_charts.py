import json

import pandas as pd
import pytest
from cases import events

import nextpick


def chart(cli, *training, k=3):
    cli("train", *training, "--out", "m")
    return {
        row["title"]: row["score"]
        for row in json.loads(cli("recommend", "m", "-k", k, "--format", "json").out)
    }


def assert_chart(actual, expected, places):
    assert list(actual)[: len(expected)] == list(expected)
    assert [actual[name] for name in expected] == pytest.approx(
        list(expected.values()), abs=10**-places
    )


@pytest.mark.parametrize("columns", [[], ["--column", "age=days_since_review"]])
def test_hacker_news_reference(cli, shared, columns):
    actual = chart(
        cli, shared / "data/hotels/reviews_8_hotels.csv", *columns, "--model", "hacker-news"
    )
    expected = {
        "The Park Grand London Paddington": 508.012,
        "Park Plaza County Hall London": 473.838,
        "Apex Temple Court Hotel": 297.513,
    }
    assert_chart(actual, expected, 3)


def test_steam_reference(cli, shared):
    path = shared / "data/hotels/reviews_sample.csv"
    actual = chart(cli, path, "--model", "steam", k=5000)
    assert_chart(actual, {"Intercontinental London The O2": 81.820, "Hotel Esther a": 81.810}, 3)
    assert len(actual) == 1321
    model = nextpick.load("m").model
    assert model.liked.sum() == 8327
    spotless = set(model.data.items.ids[model.liked == model.reviews])
    assert (len(spotless), len(spotless & set(list(actual)[:10]))) == (665, 6)


def test_weighted_rating_reference(cli, shared):
    actual = chart(
        cli, "--items", shared / "data/tmdb/tmdb_5000_movies.csv", "--model", "weighted-rating"
    )
    assert_chart(
        actual,
        {"The Shawshank Redemption": 8.3961, "The Godfather": 8.2636, "Fight Club": 8.2165},
        4,
    )
    assert "Spirited Away" in cli("recommend", "m", "-k", 1, "--where", "genres has Animation").out


def test_weighted_rating_from_events_leaves_out_the_unrated():
    log = events({"u1": "a b", "u2": "a b", "u3": "a"}).assign(rating=[10, 4, 8, -1, 6])
    lists = nextpick.train(nextpick.read(log), nextpick.WeightedRating(quantile=0.5)).recommend()
    assert lists["score"].tolist() == pytest.approx([(3 * 8 + 2 * 6) / 5, (1 * 4 + 2 * 6) / 3])


def test_popular_counts_distinct_users_who_liked():
    log = events({"u1": "a a a b", "u2": "b c", "u3": "c"}).assign(rating=[5, 5, 5, 5, 4, 1, 2])
    lists = nextpick.train(nextpick.read(log), "popular").recommend(k=2)
    assert lists[["item_id", "score"]].to_numpy().tolist() == [["b", 2], ["a", 1]]


def test_popular_fades_from_the_newest_event():
    log = pd.DataFrame({"item": list("aab"), "date": ["2024-01-01", "2024-01-11", "2024-01-21"]})
    lists = nextpick.train(nextpick.read(log), nextpick.Popular(half_life=10)).recommend()
    assert lists[["item_id", "score"]].to_numpy().tolist() == [["b", 1], ["a", 0.75]]


def test_hacker_news_ages_from_publication():
    log = pd.DataFrame({"user": [1, 1, 2, 3], "item": list("aaab"), "date": "2024-01-21"})
    items = pd.DataFrame({"id": ["a", "b"], "published": ["2024-01-13", None]})
    lists = nextpick.train(
        nextpick.read(log, items=items), nextpick.HackerNews(gravity=2)
    ).recommend()
    assert lists["score"].tolist() == pytest.approx([2 / 100, 0])


@pytest.mark.parametrize(
    ("model", "cure"),
    [
        ("steam", "--column rating="),
        ("hacker-news", "--column time="),
        ("content", "--items"),
        ("item-knn", "--column user="),
    ],
)
def test_a_model_says_which_column_it_lacks(model, cure):
    with pytest.raises(nextpick.NextpickError, match=cure):
        nextpick.train(nextpick.read(pd.DataFrame({"item": list("aab")})), model)


@pytest.mark.parametrize("when", ["2026-12-31", "2099-01-01"])
def test_one_much_later_event_leaves_what_is_popular_now_as_it_was(when):
    ratings = nextpick.sample_tables()[0]
    before = nextpick.train(nextpick.read(ratings), "item-knn")
    usual, late = before.recommend(), ratings.tail(1).assign(user_id=0, time=pd.Timestamp(when))
    again = nextpick.train(nextpick.read(pd.concat([ratings, late])), "item-knn")
    before.add_events(late)
    for rec in before, again:
        assert rec.recommend()["item_id"].tolist()[:5] == usual["item_id"].tolist()[:5]
        assert rec.recommend()["score"][0] == pytest.approx(usual["score"][0], rel=0.1)


def test_popular_now_says_how_many_likes_are_recent():
    log = pd.DataFrame({"user": range(5), "item": list("aaabb")})
    log["time"] = pd.to_datetime(["2024-01-01"] * 4 + ["2024-03-01"])
    rows = nextpick.train(nextpick.read(log), nextpick.Popular(half_life=7)).recommend()
    assert rows["reason"].tolist() == [
        "popular now: picked by 2 users, 1 of them lately",
        "picked by 3 users",
    ]
