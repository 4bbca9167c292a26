"""Lists of products: which offer stands in a row, and which are left out."""

import time

import numpy as np
import pandas as pd
import pytest
from boutique import catalogue, changed, orders, trained
from cases import ids
from hypothesis import given
from hypothesis import strategies as st

import nextpick
from nextpick import Knowledge, NextpickError

SHOP = changed(catalogue(), "item_group_id == 'p1' or (sku == 'p2-L' and country == 'DE')", stock=0)


@pytest.fixture(scope="module")
def rec():
    return trained(SHOP)


def products(rows):
    return rows["product_id"].tolist()


def test_seen_basket_and_similar_hold_for_the_whole_product(rec):
    bought = {sku[:-2] for sku in orders().query("user_id == 'u0'")["sku"]}
    assert set(products(rec.recommend("u0", k=99))) == set(SHOP["item_group_id"]) - bought - {"p1"}
    for name in "p3", "p3-S", "Dune Dress", "dune dress - L":
        for option in "basket", "liked", "recent", "exclude", "disliked":
            assert len(set(products(rec.recommend(k=99, **{option: name}))) - {"p3"}) == 10
        assert "p3" not in products(rec.similar_items(name, k=99))


def test_a_row_is_in_the_users_size_and_otherwise_the_best_seller(rec):
    assert {each[-1] for each in ids(rec.recommend("u3", k=99))} == {"S"}
    sales = orders()["sku"].value_counts()
    for sku in ids(rec.recommend(k=99)):
        assert sales[sku] == sales[sales.index.str[:-2] == sku[:-2]].max()
    assert {each[-1] for each in ids(rec.recommend(basket="p3-S"))} == {"S"}
    large = rec.recommend(liked="p3-L", allow="p2", show="country")
    assert large[["item_id", "country"]].to_numpy().tolist() == [["p2-L", "SE"]]
    assert ids(rec.recommend(liked="p3-L", allow="p2", where="country = DE")) == ["p2-M"]


def test_a_repeat_is_the_very_item_that_was_bought_and_kept():
    rows = [
        ("p0-L", "purchase"), ("p3-L", "purchase"), ("p4-S", "purchase"), ("p4-M", "view"),
        ("p5-S", "purchase"), ("p5-M", "purchase"), ("p5-M", "refund"),
        ("p6-M", "purchase"), ("p6-S", "purchase"),
    ]  # fmt: skip
    own = pd.DataFrame(rows, columns=["sku", "event"]).assign(user_id="x", time=17e8 + np.arange(9))
    added = trained()
    added.add_events(own)
    wanted = {"repeat": True, "allow": ["p0", "p4", "p5", "p6"]}
    for found in (
        trained(events=pd.concat([orders(), own])).recommend("x", **wanted),
        added.recommend("x", **wanted),
        trained().recommend_all(histories=own, **wanted),
    ):
        assert sorted(ids(found)) == ["p0-L", "p4-S", "p5-S", "p6-S"]
    assert [each["item_id"] for each in added.user("x")["history"]][-2:] == ["p5-S", "p6-S"]


def test_a_request_may_name_the_very_item(rec):
    assert ids(rec.recommend("u0", allow=["p7-L"])) == ["p7-L"]
    assert ids(rec.recommend("u0", pin={"p7-L": 1}))[0] == "p7-L"
    assert ids(rec.recommend("u0", where="id = p7-S")) == ["p7-S"]
    assert ids(rec.recommend("u0", where="product_id = p7")) == ["p7-M"]
    for steering in {"boost": "size = L * 2"}, {"prefer": "size = L"}:
        assert {each[-1] for each in ids(rec.recommend("u0", **steering))} == {"L"}
    assert rec.recommend(max_per={"size": 2}, show="size")["size"].value_counts().max() == 2


def test_what_is_sold_out_is_on_no_route_and_still_teaches(rec):
    assert "p1" not in products(rec.recommend(pin={"p1": 1}, explore=1.0, k=99))
    assert "p1" not in products(rec.recommend_all(repeat=True, k=99))
    assert "p1" not in products(rec.similar_items("p0", k=99))
    assert ids(rec.rerank(["p1-M", "p3-M"])) == ["p3-M"]
    with pytest.raises(NextpickError, match="sold out"):
        rec.audience("p1-M")
    assert products(rec.similar_items("p1", k=4)) == products(trained().similar_items("p1", k=4))
    assert rec.item("p1-M")["on_sale"] is False


def test_reranking_keeps_each_given_item(rec):
    rows = rec.rerank(["p7-S", "p3", "nothing", "p7-L"], user="u0", show="size")
    assert ids(rows) == ["p3-M", "p7-S", "p7-L", "nothing"]
    assert rows["rank"].tolist() == [1, 2, 3, 4]
    assert rows["size"].tolist() == ["M", "S", "L", ""]


def test_an_audience_and_an_evaluation_count_by_product(rec):
    owners = set(orders().loc[orders()["sku"].str.startswith("p3-"), "user_id"])
    assert len(found := set(rec.audience("p3-S", k=99)["user_id"])) and not found & owners
    collapsed = orders().assign(sku=lambda rows: rows["sku"].str[:-2])
    ours, theirs = (
        nextpick.evaluate(events, "item-knn", k=2, items=items).table.filter(like="ndcg")
        for events, items in ((orders(), SHOP), (collapsed, None))
    )
    assert ours.size and np.allclose(ours, theirs)


def test_a_hard_rule_and_a_condition_hold_on_one_offer():
    users = pd.DataFrame({"user_id": ["u0", "u1"], "country": ["DE", "SE"]})
    rules = Knowledge(require=["country = user.country"])
    rec = trained(SHOP, users=users, knowledge=rules, allow_unmatched=True)
    assert rec.recommend("u0", where="price > 50").empty
    rows = rec.recommend_all(users=["u1", "u0", "u2", "u1"], k=2, show="country")
    assert rows["user_id"].tolist() == ["u1", "u1", "u0", "u0", "u1", "u1"]
    assert rows["country"].tolist() == ["SE", "SE", "DE", "DE", "SE", "SE"]
    assert set(rec.audience("p2-L", k=99, repeat=True)["user_id"]) <= {"u1"}


def test_an_expiry_counts_at_its_moment(later):
    start = time.time()
    items = catalogue(()).assign(expires=np.nan)
    rec = trained(changed(items, "item_group_id == 'p3'", expires=int(start) + 100))
    assert "p3" in products(rec.recommend(k=99))
    assert "p3" in products(rec.recommend(k=99, at=int(start) + 99.5))
    assert "p3" not in products(rec.recommend(k=99, at=int(start) + 100))
    rec.add_items([{"item_id": "p4", "expires": start + 50}])
    later(60 / 86_400)
    assert {"p3", "p4"} & set(products(rec.recommend(k=99))) == {"p3"}
    later(60 / 86_400)
    assert not {"p3", "p4"} & set(products(rec.recommend(k=99, pin={"p3": 1})))


CHANGES = st.fixed_dictionaries(
    {"item_id": st.sampled_from(["p0-S", "p0-M", "p0-L", "p2-L", "p2", "p0-XL", "q-S"])},
    optional={
        "country": st.sampled_from(["DE", "SE", "FR"]),
        "stock": st.integers(0, 1),
        "price": st.sampled_from([1, 500]),
        "hidden": st.booleans(),
    },
)


def after(rows, hidden, change):
    """The plain meaning of a change, on a frame."""
    item, values = change["item_id"], {n: v for n, v in change.items() if n in ("stock", "price")}
    if "hidden" in change:
        hidden = hidden | {item} if change["hidden"] else hidden - {item}
        if not values:
            return rows, hidden
    named = (rows["sku"] == item) | (rows["item_group_id"] == item)
    named &= (
        rows["country"] == change.get("country", rows["country"]) if "country" in change else True
    )
    if not named.any():
        new = {"sku": item, "item_group_id": item.split("-")[0], "country": change.get("country")}
        return pd.concat([rows, pd.DataFrame([new | values])], ignore_index=True), hidden
    return changed(rows.assign(named=named), "named", **values), hidden


@given(st.lists(CHANGES, max_size=6))
def test_after_any_changes_a_list_holds_what_a_plain_filter_gives(changes):
    rows, hidden = SHOP[SHOP["item_group_id"].isin(["p0", "p1", "p2"])], set()
    rec = nextpick.train(None, "knowledge", items=rows)
    for change in (e for e in changes if e["item_id"] != "p2" or e.get("country") != "FR"):
        is_new = change["item_id"] not in {*rows["sku"], "p2"}
        change = change | {"stock": change.get("stock", 1)} if is_new else change
        rec.add_items(
            [change | ({"product_id": change["item_id"].split("-")[0]} if is_new else {})]
        )
        rows, hidden = after(rows, hidden, change)
        fit = rows[~(rows["stock"] <= 0) & ~rows[["sku", "item_group_id"]].isin(hidden).any(axis=1)]
        for where, query in (
            ((), "sku != ''"),
            ("country = DE and price < 12", "country == 'DE' and price < 12"),
        ):
            found, right = rec.recommend(where=where, show="country"), fit.query(query)
            assert sorted(products(found)) == sorted(set(right["item_group_id"]))
            offers = set(zip(right["sku"], right["country"].fillna(""), strict=True))
            assert set(zip(found["item_id"], found["country"], strict=True)) <= offers


def test_a_weeks_fashion_is_completed_by_product_and_colour(shared):
    bought, items = (
        pd.read_csv(shared / f"data/fashion/{name}.csv.gz", dtype=str)
        for name in ("orders", "articles")
    )
    product = items.set_index("article_id")["product_code"]
    earlier, last = (bought[(bought["date"] == "2020-09-22") == each] for each in (False, True))
    rec = nextpick.train(earlier, nextpick.ItemKNN(neighbors=50), items=items)
    lists = rec.recommend_all(users=earlier["customer_id"].unique()[:2000])
    assert lists["item_id"].map(product).equals(lists["product_id"])
    assert not lists.duplicated(["user_id", "product_id"]).any()
    alike = rec.similar_items(items["article_id"][::500])
    assert not (alike["to_item_id"].map(product) == alike["product_id"]).any()

    sales = earlier.drop_duplicates(["customer_id", "article_id"])["article_id"].value_counts()
    best_sellers = set(sales.groupby(product[sales.index]).idxmax())
    last = last[~last.assign(p=last["article_id"].map(product)).duplicated(["customer_id", "p"])]
    wanted = last[last.duplicated("customer_id") & ~last.duplicated("customer_id", keep="last")]
    given = rec.recommend_all(k=50, histories=last.drop(wanted.index), repeat=True)
    found = wanted.assign(product_id=wanted["article_id"].map(product)).merge(
        given, left_on=["customer_id", "product_id"], right_on=["user_id", "product_id"]
    )
    assert len(found) > 1000
    assert (found["article_id"] == found["item_id"]).mean() > found["article_id"].isin(
        best_sellers
    ).mean()
