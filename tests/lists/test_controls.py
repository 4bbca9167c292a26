import numpy as np
import pandas as pd
import pytest
from cases import assert_same_lists, ids, small

import nextpick
from nextpick import NextpickError


@pytest.fixture(scope="module")
def rec(films):
    return nextpick.train(films, "item-knn")


def genres(rec, lists):
    return [rec.data.items.fields["genres"].shown(rec.data.items.find(item)) for item in ids(lists)]


@pytest.mark.parametrize("model", ["als", "item-knn", nextpick.ItemKNN(neighbors=2)], ids=str)
@pytest.mark.parametrize(
    "options", [{}, {"where": "price < 4", "k": 60}, {"repeat": True}, {"diversity": 0.3}]
)
def test_lists_made_in_bulk_equal_single_ones(films, model, options):
    rules = nextpick.Knowledge(rules=["age < 30: genres lacks Horror"])
    rec, users = nextpick.train(films, model, knowledge=rules), [*range(1, 40), "nobody"]
    singly = pd.concat([rec.recommend(user, **options) for user in users], ignore_index=True)
    in_bulk = rec.recommend_all(users=users, **options)
    assert_same_lists(in_bulk, singly)
    assert in_bulk["source"].tolist() == singly["source"].tolist()


def test_max_per_keeps_the_first_items_that_fit(rec):
    whole, counts, expected = rec.recommend(3, k=400), {}, []
    for item, own in zip(ids(whole), genres(rec, whole), strict=True):
        if all(counts.get(genre, 0) < 2 for genre in own):
            counts |= {genre: counts.get(genre, 0) + 1 for genre in own}
            expected.append(item)
    assert ids(rec.recommend(3, k=50, max_per={"genres": 2})) == expected


def test_diversity_makes_lists_less_alike(rec):
    def likeness(diversity):
        lists = rec.recommend_all(users=range(1, 30), diversity=diversity).groupby("user_id")[
            "item_id"
        ]
        return np.mean(
            [rec.pipeline.likeness(rec.data.items.positions(each)).mean() for _, each in lists]
        )

    assert likeness(0) > likeness(0.4) > likeness(0.9)
    assert ids(rec.recommend(3, diversity=1e-9)) == ids(rec.recommend(3))


def test_repeat_permits_seen_items_but_not_disliked_ones():
    rec = nextpick.train(small(), "popular")
    assert sorted(ids(rec.recommend("u1", disliked="f", repeat=True))) == list("abcde")


def test_an_empty_allow_list_allows_nothing():
    assert nextpick.train(small(), "popular").recommend(allow=[]).empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"diversity": 2}, "from 0 to 1"),
        ({"max_per": {"genre": 1}}, "Did you mean 'genres'"),
        ({"max_per": {"genres": 0}}, "1 or more"),
        ({"wher": "price < 3"}, "Did you mean 'where'"),
        ({"liked": 1, "disliked": 1}, "both liked and disliked"),
    ],
)
def test_bad_controls(rec, options, message):
    with pytest.raises(NextpickError, match=message):
        rec.recommend(**options)


def test_each_cold_start_case_has_its_source(films, rec):
    def sources(recommender, **query):
        return set(recommender.recommend(k=3, **query)["source"])

    assert sources(rec) == {"fallback:popular"}
    assert sources(rec, profile={"age": 14}) == {"fallback:knowledge"}
    assert sources(rec, liked=rec.recommend(k=1)["item_id"]) == {"item-knn"}
    unreleased = films.items.ids[films.fans.argmin()]
    assert sources(rec, liked=unreleased) == {"fallback:content"}
    community = nextpick.train(
        nextpick.read(items=nextpick.sample_tables(viewers=1)[1].assign(score=range(400)))
    )
    assert ids(community.recommend(k=2)) == ["400", "399"]
    assert sources(community) == {"fallback:weighted-rating"}
    assert sources(community, liked=1) == {"fallback:content"}


def test_a_newcomer_gets_what_is_popular_now():
    old = pd.DataFrame({"user": range(50_000), "item": "old", "time": pd.Timestamp("2020-01-01")})
    times = pd.date_range("2024-01-01", periods=5000, freq="10min")
    new = pd.DataFrame({"user": range(5000), "item": "new", "time": times})
    assert ids(nextpick.train(nextpick.read(pd.concat([old, new])), "user-knn").recommend()) == [
        "new",
        "old",
    ]


def test_a_batch_of_empty_lists_says_which_condition_to_drop(films, caplog):
    assert nextpick.train(films, "als").recommend_all(where=["price > 0", "price > 99"]).empty
    assert "Without 'price > 99' there would be" in caplog.text


def test_a_rule_that_empties_a_list_is_named(films, caplog):
    rule = nextpick.Knowledge(rules=["age < 18: genres lacks Horror"])
    rec = nextpick.train(films, "popular", knowledge=rule)
    assert rec.recommend(profile={"age": 12}, where="genres has Horror").empty
    assert "The rules that the model was trained with" in caplog.text


def test_a_condition_without_a_catalogue_says_where_fields_come_from():
    with pytest.raises(NextpickError, match="--items FILE"):
        nextpick.train(nextpick.read([{"user": 1, "item": 2}]), "popular").recommend(where="a < 2")
