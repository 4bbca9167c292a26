import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick import NextpickError

LOG = pd.DataFrame(
    {"user": [1, 1, 2, 2], "item": [10, 20, 30, 40], "country": ["UK", "UK", "FR", "UK"]}
)


@pytest.mark.parametrize(
    "cells",
    [
        ["Sci Fi|Drama", "Drama"],
        ["Sci Fi, Drama", "Drama"],
        ['["Sci Fi", "Drama"]', '["Drama"]'],
        ["[' Sci Fi ', 'Drama']", "['Drama']"],
        [
            '[{"id": 1, "name": "Sci Fi"}, {"id": 2, "name": "Drama"}]',
            '[{"id": 2, "name": "Drama"}]',
        ],
        [["Sci Fi", "Drama"], ["Drama"]],
    ],
)
def test_lists_in_any_spelling(cells):
    field = nextpick.read(items=pd.DataFrame({"id": [1, 2], "genres": cells})).items.fields[
        "genres"
    ]
    assert [field.shown(0), field.shown(1)] == [["Sci Fi", "Drama"], ["Drama"]]


def test_the_id_is_the_column_that_joins():
    items = pd.DataFrame({"id": [1, 2, 3, 4], "shop_code": [10, 20, 30, 99], "name": list("wxyz")})
    data = nextpick.read(LOG, items=items)
    assert data.items.roles["id"] == ["shop_code"]
    assert "Matches 75% of the events" in data.report()
    assert dict(zip(data.items.ids, data.items.titles, strict=True)) == {
        "10": "w",
        "20": "x",
        "30": "y",
        "40": "40",
        "99": "z",
    }


def test_a_catalogue_from_another_source_is_refused():
    items = pd.DataFrame({"id": [7, 8, 10], "name": list("xyz")})
    with pytest.raises(NextpickError, match=r"only 25%.*'20'.*'7'.*--allow-unmatched"):
        nextpick.read(LOG, items=items)
    assert len(nextpick.read(LOG, items=items, allow_unmatched=True).items) == 6


@pytest.mark.parametrize(
    ("keep", "events", "items"),
    [
        ("price < 3", 2, 2),
        ("country = UK", 3, 4),
        ("age > 30", 2, 4),
        ("item_id != 10", 3, 3),
        ("item_id not in 10,99", 3, 3),
    ],
)
def test_keep_applies_to_any_of_the_tables(keep, events, items):
    facts = {
        "items": pd.DataFrame({"id": LOG["item"], "price": [1, 2, 3, 4]}),
        "users": pd.DataFrame({"id": [1, 2], "age": [20, 40]}),
    }
    data = nextpick.read(LOG, keep=keep, **facts)
    assert (len(data.events), len(data.items)) == (events, items)
    assert sum(data.accounts[0].rows.values()) == 4


def test_anime(anime):
    assert np.isnan(anime.histories.rating).mean() == pytest.approx(0.19, abs=0.005)
    assert anime.items.titles[anime.items.find("Gintama'")] == "Gintama'"
    assert not any("&#" in title or "&amp;" in title for title in anime.items.titles)
    assert anime.items.fields["episodes"].kind == "number"
    assert anime.items.roles["score"] == ["rating"]


def test_movielens(shared):
    data = nextpick.read(
        shared / "data/movielens/ratings.csv", items=shared / "data/movielens/movies.csv"
    )
    expected = pd.read_csv(shared / "data/movielens/ratings.csv")
    assert data.events.rating.tolist() == expected["rating"].tolist()
    assert data.events.time.tolist() == expected["timestamp"].tolist()
    assert set(data.items.titles) == set(
        pd.read_csv(shared / "data/movielens/movies.csv")["title"].str.strip()
    )


def test_retail(shared):
    data = nextpick.read(shared / "data/retail/online_retail.csv.gz")
    (account,) = data.accounts
    assert (sum(account.rows.values()), account.rows["returned"]) == (541_909, 10_624)
    assert (len(data.anonymous), data.is_customer.sum()) == (0, 4372)
    assert np.count_nonzero(~data.by_customers(data.events)) == 135_080
    assert data.items.titles[data.items.find("85123A")] == "WHITE HANGING HEART T-LIGHT HOLDER"
    assert not {"damaged", "check"} & set(data.items.titles[data.fans > 0])


def test_hotel_dates_are_all_month_first(shared):
    path = shared / "data/hotels/reviews_8_hotels.csv"
    dated, aged = nextpick.read(path), nextpick.read(path, columns={"age": "days_since_review"})
    assert np.array_equal(dated.events.time - dated.newest, aged.events.time)


def test_tmdb(tmdb):
    assert len(tmdb.items) == 4803
    assert "Science Fiction" in tmdb.items.fields["genres"].shown(tmdb.items.find("Avatar"))
    with pytest.raises(NextpickError, match=r"2 items are called 'Batman'.*id 268.*id 2661"):
        tmdb.items.find("Batman")
    with pytest.raises(NextpickError, match=r"Did you mean 'The Dark Knight' \(id 155\)"):
        tmdb.items.find("The Drak Knight")


def test_a_title_is_found_without_its_year_or_with_its_article_in_front():
    titles = ["Matrix, The (1999)", "Heat (1995)", "Heat (1972)", "1984 (1956)", "Up", "Up (2009)"]
    items = nextpick.read(items=pd.DataFrame({"id": list("abcdef"), "title": titles})).items
    for text, row in ("The Matrix", 0), ("the matrix (1999)", 0), ("Matrix", 0), ("Up", 4):
        assert items.find(text) == row
    assert items.matches("Heat") == [1, 2]
    assert items.matches("The Matrix (2021)") == items.matches(1984) == []
    with pytest.raises(NextpickError, match=r"Did you mean 'Matrix, The"):
        items.find("The Matrx")


@pytest.mark.parametrize("name", ["movielens/movies.csv", "tmdb/tmdb_5000_movies.csv"])
def test_a_catalogue_in_the_place_of_the_events_is_recognised(shared, name):
    with pytest.raises(NextpickError, match="looks like a catalogue"):
        nextpick.read(shared / "data" / name)
    assert nextpick.read(shared / "data" / name, columns={"item": "title"}).anonymous


VARIANTS = pd.DataFrame(
    [
        ["mug", "Mug", "tea, blue", "10", 5, None],
        ["mug", None, None, "20", 6, "a.jpg"],
        ["mug", None, None, None, None, "b.jpg"],
        ["pot", "Pot", "tea", "30", 9, None],
    ],
    columns=["Handle", "Title", "Tags", "Variant SKU", "Price", "Image"],
)


def test_the_rows_of_a_product_are_kept_as_its_items():
    items = nextpick.read(items=VARIANTS).items
    assert (items.ids.tolist(), items.titles.tolist()) == (["mug", "pot"], ["Mug", "Pot"])
    assert items.offers.fields["Price"].values[:2].tolist() == [5, 6]
    by_variant = nextpick.read(LOG, items=VARIANTS)
    assert by_variant.items.offers.titles.tolist() == ["Mug", "Mug", "Pot", "40"]
    assert "rejected" not in by_variant.report()


def test_tags_on_several_rows_add_up():
    rows = pd.DataFrame({"id": [1, 2, 1], "title": ["Up", "It", "Up"], "genre": list("abc")})
    assert nextpick.read(items=rows).items.fields["genre"].shown(0) == ["a", "c"]


def test_a_type_after_a_header_is_no_part_of_it(saved):
    path = saved("id:token\ttitle:token_seq\tclass:token_seq\n1\tRed Mug\tTea Blue\n")
    items = nextpick.read(items=path, item_columns={"id": "id:token"}).items
    assert (items.titles[0], items.fields["class"].shown(0)) == ("Red Mug", ["Tea", "Blue"])
