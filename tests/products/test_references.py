"""Conditions with now, this.FIELD and user.FIELD."""

import time

import pandas as pd
import pytest
from boutique import catalogue, orders, trained
from cases import ids

import nextpick
from nextpick import Knowledge, NextpickError

NOW = int(time.time())
ADS = pd.DataFrame(
    {
        "item_id": list("abcd"),
        "title": ["Red Bike", "Blue Bike", "Red Sofa", "Buy now"],
        "category": ["bike", "bike", "sofa", None],
        "price": [100, 50, 70, 10],
        "seller": [1, 2, 2, 3],
        "city": ["Oslo", "Bergen", "Oslo", "Bergen"],
        "published": [NOW - hours * 3600 for hours in (1, 30, 100, 400)],
    }
)
PEOPLE = pd.DataFrame(
    {"user_id": [1, 2, 3], "city": ["oslo", "Bergen", None], "budget": [80, 20, 60]}
)


@pytest.fixture(scope="module")
def rec():
    return nextpick.train(None, "content", items=ADS, users=PEOPLE)


@pytest.mark.parametrize(
    ("where", "options", "expected"),
    [
        ("published > now - 48h", {}, "ab"),
        ("published > now-2 days", {}, "ab"),
        ("published <= now - 1w", {}, "d"),
        ("published > now - 90min and published < now", {"at": NOW - 99 * 3600}, "c"),
        ("published < now", {"at": "now - 2d"}, "cd"),
        ("title has now", {}, "d"),
        ("category = this.category", {"recent": "a"}, "b"),
        ("price < this.price", {"basket": "c"}, "bd"),
        ("price < this.price", {"basket": ["b", "a"]}, "cd"),
        ("category != this.category", {"basket": ["a", "c"]}, "d"),
        ("category = this.category", {"basket": "d"}, ""),
        ("city = user.city", {"user": 1}, "ac"),
        ("city = USER.City", {"user": 1, "profile": {"city": "Bergen"}}, "bd"),
        ("price <= user.budget", {"user": 3}, "bd"),
        ("seller != user.id", {"user": 2}, "ad"),
        ("seller != user.id", {"user": "(guest) x"}, "abcd"),
        ("city = 'user.city'", {"user": 1}, ""),
    ],
)
def test_a_reference_has_its_value_as_of_the_request(rec, where, options, expected):
    assert sorted(ids(rec.recommend(where=where, **options))) == list(expected)


@pytest.mark.parametrize(
    ("reference", "said"), [("user.city", "user.city"), ("this.city", "no item")]
)
def test_what_is_unknown_equals_nothing_and_a_note_says_so(rec, reference, said, caplog):
    assert rec.recommend(3, where=f"city = {reference}").empty
    assert said in caplog.text
    assert len(rec.recommend(3, where=f"city != {reference}")) == 4


def test_mistakes_are_named(rec):
    for where, said in (
        ("city = user.town", "Unknown fact"),
        ("price < this.prize", "Did you mean 'price'"),
        ("published > now - 3 fortnights", "now - 48h"),
    ):
        with pytest.raises(NextpickError, match=said):
            rec.recommend(1, where=where)
    with pytest.raises(NextpickError, match="at takes a date"):
        rec.recommend(at="soon")
    with pytest.raises(NextpickError, match="only be a condition on the items of a list"):
        nextpick.read(items=ADS, keep="city = user.city")


def test_boosts_preferences_rules_and_batches_take_references(rec):
    assert ids(rec.recommend(2, boost="city = user.city * 100"))[:2] == ["b", "d"]
    assert ids(rec.recommend(3, prefer="price near user.budget"))[2:] == ["a", "d"]
    assert ids(rec.similar_items("a", where="price < this.price and city = this.city")) == ["c"]
    rows = rec.recommend_all(where=["seller != user.id", "city = user.city"])
    assert list(zip(rows["user_id"], rows["item_id"], strict=True)) == [("1", "c"), ("2", "d")]
    rules = Knowledge(
        require=["seller != user.id", "published > now - 1w"], prefer=["city = user.city"]
    )
    ruled = nextpick.train(None, "content", items=ADS, users=PEOPLE, knowledge=rules)
    assert ids(ruled.recommend(1)) == ["c", "b"]
    assert ids(ruled.recommend(1, at=NOW + 4 * 86_400)) == ["b"]


def test_a_profile_gives_a_fact_that_no_table_has():
    rows = trained().recommend(
        where="country = user.country", profile={"country": "SE"}, show="price"
    )
    assert rows["price"].min() >= 100


def test_this_is_the_named_item_in_the_named_market():
    rec = nextpick.train(orders(), "content", items=catalogue())
    cheaper = rec.similar_items(
        "p2-S", k=99, where="country = DE and price < this.price", show="price"
    )
    assert sorted(cheaper["product_id"]) == ["p0", "p1"]
    assert cheaper["price"].max() < 12
