"""Which columns are products, markets, stock and expiry, and which are not."""

import time

import numpy as np
import pandas as pd
import pytest
from boutique import WORDS, catalogue, changed, orders
from cases import ids

import nextpick
from nextpick import NextpickError


def listed(items, events=None, **options):
    return nextpick.train(events, "knowledge", items=items, **options).recommend(k=999)


def roles(items, events=None, **options):
    return nextpick.read(events, items=items, **options).items.roles


def plain(**columns):
    return pd.DataFrame({"item_id": list("abcd"), "title": WORDS[:4], **columns})


@pytest.mark.parametrize(
    "header", ["item_group_id", "parent_sku", "Handle", "product_id", "style", "group_id", "x_code"]
)
@pytest.mark.parametrize("with_events", [True, False])
def test_a_repeating_id_whose_items_share_a_title_is_the_product(header, with_events):
    items = catalogue(()).rename(columns={"item_group_id": header})
    items[header] = items[header].str.replace("p", "77")
    rows = listed(items, orders() if with_events else None)
    assert sorted(rows["product_id"].astype(str)) == sorted(set(items[header]))
    assert set(rows["item_id"]) <= set(items["sku"])


@pytest.mark.parametrize(
    "header", ["brand_id", "category_id", "series_id", "collection_code", "group_id", "x_code"]
)
def test_a_brand_a_category_or_a_series_is_no_product(header):
    titles = [f"{word} Story{part}" for word in WORDS for part in ("", " 2", ": The Return")]
    films = pd.DataFrame({"item_id": range(36), "title": titles, header: np.arange(36) // 3 + 50})
    assert "product" not in roles(films)


def test_an_unclear_column_is_asked_about_and_the_answer_settles_it():
    items = pd.DataFrame({"sku": [f"s{n}" for n in range(12)], "parent_id": np.arange(12) // 3 + 1})
    with pytest.raises(NextpickError, match=r"product=parent_id.*product=none"):
        roles(items)
    assert len(listed(items, item_columns={"product": "parent_id"})) == 4
    assert len(listed(items, item_columns={"product": "none"})) == 12


@pytest.mark.parametrize("header", ["product_id", "Style", "parent_sku"])
@pytest.mark.parametrize("with_catalogue", [True, False])
def test_the_product_may_stand_beside_the_events(header, with_catalogue):
    items = catalogue(())
    lines = orders().merge(items[["sku", "item_group_id", "title", "size"]])
    lines = lines.rename(columns={"item_group_id": header})
    given = items.drop(columns="item_group_id") if with_catalogue else None
    rows = nextpick.train(lines, "item-knn", items=given).recommend("u4", k=99)
    large = (rows["product_id"] + "-L").isin((items if with_catalogue else lines)["sku"])
    assert len(rows) == 9
    assert rows["item_id"].str.endswith("L").equals(large)
    alone = nextpick.read(lines, items=given, item_columns={"product": "none"})
    assert "product" not in alone.items.roles


def test_events_may_name_the_product_the_item_or_both():
    by_product = orders().assign(sku=lambda rows: rows["sku"].str[:-2])
    mixed = pd.concat([orders()[:30], by_product[30:]])
    lists = [
        nextpick.train(each, "item-knn", items=catalogue()).recommend_all()
        for each in (orders(), by_product, mixed)
    ]
    assert all(each["product_id"].equals(lists[0]["product_id"]) for each in lists)
    assert lists[1]["item_id"].isin(catalogue()["sku"]).all()


def test_an_item_keeps_an_id_that_another_product_has_too():
    items = catalogue(()).assign(sku=np.arange(36) + 1, item_group_id=np.arange(36) // 3 + 1)
    lines = orders().assign(
        sku=orders()["sku"].map(dict(zip(catalogue(())["sku"], range(1, 37), strict=True)))
    )
    rec = nextpick.train(lines, "item-knn", items=items)
    rows = rec.recommend(liked=4, k=99)  # an item of product 2
    assert sorted(rows["product_id"]) == [1, *range(3, 13)]
    assert ((rows["item_id"] - 1) // 3 + 1).equals(rows["product_id"])


def test_a_parents_row_describes_its_items_and_is_none_itself():
    columns = (
        "ID",
        "Type",
        "SKU",
        "Name",
        "Published",
        "Description",
        "In stock?",
        "Price",
        "Parent",
    )
    rows = [
        (1, "variable", "hood", "Hoodie", 1, "Warm and soft", 1, None, None),
        (2, "variation", "hood-r", "Hoodie - Red", 1, None, 0, 40, "hood"),
        (3, "variation", "hood-b", "Hoodie - Blue", 1, None, 1, 42, "id:1"),
        (4, "simple", "cap", "Cap", 1, "Keeps the sun off", 1, 9, None),
        (5, "variable", "tee", "Tee", -1, "Not ready yet", 1, None, None),
        (6, "variation", "tee-r", "Tee - Red", 1, None, 1, 15, "tee"),
    ]
    rec = nextpick.train(None, "content", items=pd.DataFrame(rows, columns=columns))
    found = rec.recommend(show="Description").set_index("item_id")["Description"]
    assert found.to_dict() == {"cap": "Keeps the sun off", "hood-b": "Warm and soft"}


def test_shopifys_rows_of_variants_and_pictures():
    columns = ["Handle", "Title", "Status", "Option1 Value", "Variant SKU"]
    columns += ["Variant Inventory Tracker", "Variant Inventory Qty", "Variant Inventory Policy"]
    rows = [
        ("shirt", "Shirt", "active", "S", "sh-s", "shopify", 0, "deny", "a.jpg"),
        ("shirt", None, None, "M", "sh-m", "shopify", 2, "deny", None),
        ("shirt", None, None, None, None, None, None, None, "b.jpg"),
        ("gone", "Gone", "active", "S", "go-s", "shopify", 0, "deny", "c.jpg"),
        ("gone", None, None, None, None, None, None, None, "d.jpg"),
        ("untracked", "Print", "active", "S", "un", None, 0, "deny", None),
        ("later", "Boots", "active", "S", "la", "shopify", -3, "continue", None),
        ("draft", "Draft", "draft", "S", "dr-s", "shopify", 9, "deny", None),
        ("draft", None, None, "M", "dr-m", "shopify", 9, "deny", None),
    ]
    items = pd.DataFrame(rows, columns=[*columns, "Image Src"])
    assert sorted(ids(listed(items))) == ["la", "sh-m", "un"]
    assert sorted(ids(listed(items.drop(columns="Variant SKU")))) == ["later", "shirt", "untracked"]


def test_a_row_that_is_merely_given_twice_is_still_merged():
    items = pd.concat([plain(price=1), plain(price=2)[:1]])
    assert nextpick.train(None, "content", items=items).item("a")["price"] == 2


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("stock", [0, -1, 3, None]),
        ("Qty in stock", [0, 0, 3, 12]),
        ("Lagerbestand", [0, 0, 3, 12]),
        ("status", ["draft", "Archived", "active", "active"]),
        ("availability", ["out_of_stock", "https://schema.org/SoldOut", "in stock", "backorder"]),
        ("in_stock", [False, False, True, True]),
        ("is_active", [0, 0, 1, 1]),
        ("published", ["no", "no", "yes", None]),
        ("discontinued", [1, 1, 0, 0]),
        ("sold_out", ["yes", "yes", "no", None]),
        ("expires_at", ["2020-01-01", "2021-01-01", "2099-01-01", None]),
        ("valid_until", [1_600_000_000, 1_600_000_000, 4_000_000_000, 0]),
        ("end_date", ["2020-01-01", "2021-01-01", "2099-01-01", None]),
    ],
)
def test_what_is_not_on_sale_is_counted_and_in_no_list(header, values):
    items = plain(**{header: values})
    assert sorted(ids(listed(items))) == ["c", "d"]
    assert f"by {header}: 2 items" in nextpick.read(items=items).report()
    assert len(listed(items, item_columns={"available": "none", "expires": "none"})) == 4


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("status", ["Released", "Rumored", "Released", "Post Production"]),
        ("status", ["Ended", "Returning Series", "Ended", "Canceled"]),
        ("state", ["OR", "IN", "NY", "OK"]),
        ("on_sale", [0, 0, 1, 1]),
        ("sold", [0, 5, 120, 3]),
        ("end_date", ["2003-01-01", "2011-01-01", None, "2019-01-01"]),
        ("sale_price_end_date", ["2020-01-01", "2021-01-01", "2099-01-01", None]),
    ],
)
def test_other_columns_rule_nothing_out(header, values):
    assert len(listed(plain(**{header: values}))) == 4


@pytest.mark.parametrize(
    ("header", "value", "option"),
    [("stock", 0, "available=stock"), ("expires", "2020-01-01", "expires=expires")],
)
def test_a_field_that_would_empty_the_catalogue_is_left_aside_and_named(
    header, value, option, caplog
):
    items = plain(**{header: value})
    assert len(listed(items)) == 4
    assert option in nextpick.read(items=items).report(full=False)
    assert listed(items, item_columns=dict([option.split("=")])).empty
    assert "100% of the rows are sold out, off sale or expired" in caplog.text
    assert "Nothing that could be listed is on sale: 4 items" in caplog.text


def test_goods_on_back_order_stay_on_sale():
    items = plain(
        stock=[0, 0, 0, 4], availability=["backorder", "preorder", "in stock", "in stock"]
    )
    assert sorted(ids(listed(items))) == ["a", "b", "d"]
    assert sorted(ids(listed(plain(stock=[0, 0, 0, 4], backorders=[1, 0, 0, 0])))) == ["a", "d"]


def test_two_stocks_and_strange_words_are_asked_about():
    with pytest.raises(NextpickError, match=r"available=stock or .*available=inventory"):
        roles(plain(stock=[0, 2, 3, 4], inventory=[4, 0, 3, 4]))
    with pytest.raises(NextpickError, match="say nothing of stock"):
        roles(plain(phase=list("PQPQ")), item_columns={"available": "phase"})


@pytest.mark.parametrize("prefix", ["", "story-"])
def test_a_catalogue_of_this_weeks_articles_is_accepted_and_alone_is_listed(prefix):
    rng, day = np.random.default_rng(0), np.arange(3650) // 10
    read = (day - rng.integers(0, 3, len(day))).clip(0)
    events = pd.DataFrame({"user_id": rng.integers(0, 50, len(day)), "item_id": read})
    events = events.assign(item_id=prefix + events["item_id"].astype(str), time=16e8 + 86_400 * day)
    items = pd.DataFrame({"item_id": [f"{prefix}{n}" for n in range(358, 365)], "title": WORDS[:7]})
    rec = nextpick.train(events, "item-knn", items=items)
    assert set(ids(rec.recommend_all(repeat=True))) == set(items["item_id"])
    with pytest.raises(NextpickError, match="matches only"):  # ids that agree by chance
        nextpick.read(events.assign(time=rng.permutation(events["time"])), items=items)


def test_without_events_the_newest_come_first():
    dates = ["2024-01-02", "2024-03-01", None, "2024-02-01"]
    rec = nextpick.train(None, items=plain(published=dates))
    assert ids(rec.recommend()) == list("bdac")
    rec.add_items([{"item_id": "e", "published": time.time()}])
    assert ids(rec.recommend(k=2)) == list("eb")
    assert rec.recommend()["reason"][1] == "published on 2024-03-01"


def test_keep_holds_on_one_row():
    items = changed(catalogue(), "country == 'DE' and category == 'coat'", stock=0)
    data = nextpick.read(orders(), items=items, keep="country = DE and stock > 0 and size != S")
    assert sorted(data.items.ids) == [f"p{n}" for n in range(6)]
    assert len(data.items.offers) == 12


@pytest.mark.parametrize(
    ("export", "where", "show", "expected"),
    [
        (
            "shopify-variants",
            "Variant Inventory Qty > 0",
            "Variant Price",
            {"shirt": 40, "hat": 20},
        ),
        ("stock-by-country", "country = DE and stock > 0", "price", {"a": 40}),
    ],
)
def test_exports_with_several_rows_for_an_id(shared, export, where, show, expected):
    rec = nextpick.train(None, items=shared / "exports" / export / "items.csv")
    assert rec.recommend(where=where, show=show).set_index("item_id")[show].to_dict() == expected


def test_the_exports_of_sizes_and_of_expiry(shared):
    def trained(name):
        folder = shared / "exports" / name
        return nextpick.train(folder / "orders.csv", "item-knn", items=folder / "items.csv")

    products = set(trained("variants-fill-list").recommend("u0")["product_id"])
    assert len(products - {"tea0", "tea3", "tea5", "tea9"}) == 10
    deals = trained("expiry-relative-date")
    assert "tea3" not in ids(deals.recommend(k=99))
    assert "tea3" in ids(deals.recommend(k=99, at="2026-05-31", where="ends_at > now"))


@pytest.mark.parametrize(
    "path",
    [
        "data/anime/anime.csv",
        "data/movielens/movies.csv",
        "splits/beauty/items.csv.gz",
        "splits/retail/items.csv",
        "data/tmdb/tmdb_5000_movies.csv",
    ],
)
def test_catalogues_of_films_and_single_goods_have_no_product_and_no_stock(shared, path):
    assert not roles(shared / path).keys() & {"product", "market", "available", "expires"}
