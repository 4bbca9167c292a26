"""Products on a server: changes, restarts, pages, results, browsers and retraining."""

from pathlib import Path

import pytest
from asking import asked, item_ids, post
from boutique import catalogue, changed, orders

import nextpick

GERMANY = {"where": "country = DE", "show": ["price", "country", "size"], "k": 99}
SESSION = "0123456789abcdef"


@pytest.fixture
def model(cli, tmp_path):
    orders().to_csv("orders.csv", index=False)
    catalogue().to_csv("items.csv", index=False)
    cli("train", "orders.csv", "--items=items.csv", "--model=item-knn", "--out=shop.nextpick")
    return tmp_path / "shop.nextpick"


def offers(client, **options):
    return {row["product_id"]: row for row in asked(client, **GERMANY | options)["items"]}


def test_a_post_changes_one_offer_for_every_worker_and_the_next_model(
    connect, database, model, cli
):
    client = connect(database)
    assert offers(client, user="u4")["p7"]["item_id"] == "p7-L"
    post(client, "items", {"item_id": "p7-L", "country": "DE", "price": 3})
    post(client, "items", {"item_id": "p7-L", "stock": 0}, {"item_id": "p9", "stock": 0})
    post(client, "items", {"item_id": "p7-L", "country": "se", "stock": 2})
    post(client, "items", {"item_id": "p9-XL", "product_id": "p9", "country": "DE", "size": "XL"})
    post(client, "items", {"item_id": "p8-M", "country": "FR", "price": 7})
    post(client, "events", {"user_id": "new", "item_id": "p9-XL", "event": "purchase"})
    post(client, "events", {"user_id": "new", "item_id": "p3-S", "event": "purchase"})

    def check(each):
        found = offers(each, user="u4")
        assert (found["p7"]["item_id"], found["p9"]["title"]) == ("p7-M", "Jade Coat - S")
        assert offers(each, user="u4", where="country = SE")["p7"]["price"] == 180
        french = offers(each, where=["country = FR", "category = coat"])
        assert [(r["item_id"], r["size"], r["price"]) for r in french.values()] == [
            ("p8-M", "M", 7)
        ]
        assert not {"p3", "p9"} & offers(each, user="new").keys()
        assert offers(each, user="new", repeat=True)["p3"]["item_id"] == "p3-S"

    check(client)
    check(connect(database))
    cli("retrain", model, "--force", "--database", database)
    check(connect(database))


def test_an_item_or_a_product_is_hidden_removed_and_moved(connect):
    client = connect()
    post(client, "items", {"item_id": "p7-M", "hidden": True}, {"item_id": "p8", "hidden": True})
    client.delete("/v1/items?item=p9")
    post(client, "items", *({"item_id": f"p10-{size}", "product_id": "p11"} for size in "SML"))
    for each in client, connect():
        found = offers(each)
        assert found["p7"]["item_id"] != "p7-M"
        assert not {"p8", "p9", "p10"} & found.keys()
        assert offers(each, allow=["p10-S"]).keys() == {"p11"}
    post(client, "items", {"item_id": "p9-S"})
    assert offers(client)["p9"]["item_id"] == "p9-S"
    assert len(client.get("/v1/items?item=p7").json()["offers"]) == 6


def test_pages_repeat_no_product_though_its_offer_changes(connect):
    client = connect()
    first = asked(client, user="u0", k=4, offset=0)
    post(client, "items", *({"item_id": each, "stock": 0} for each in item_ids(first)))
    rows = first["items"] + asked(client, user="u0", k=9, offset=4)["items"]
    assert len({row["product_id"] for row in rows}) == len(rows) == 9


def test_a_sale_in_another_size_is_credited_and_a_refund_finds_its_size(connect, model):
    client = connect()
    product = asked(client, user="u0")["items"][0]["product_id"]
    post(client, "items", {"item_id": "huge", "product_id": product})
    for item, event, value in ("huge", "purchase", 30), (f"{product}-S", "purchase", 5):
        post(client, "events", {"user_id": "u0", "item_id": item, "event": event, "value": value})
    post(client, "events", {"user_id": "u0", "item_id": "huge", "event": "refund"})
    (served,) = client.get("/v1/results").json()["items"]
    assert (served["purchases"], served["revenue"]) == (1, 5)
    assert nextpick.results(model).totals["revenue"].tolist() == [5]


def test_a_placement_has_references_and_a_browser_cannot_probe_with_them(connect):
    Path("p.toml").write_text(
        '[page]\nwhere = ["category = this.category", "size = this.size"]\nshow = ["size"]'
    )
    client = connect(key="k" * 32, public_key="p" * 32, placements="p.toml")
    client.headers["Authorization"] = f"Bearer {'p' * 32}"
    found = client.get("/v1/similar?item=p7-L&placement=page").json()
    assert {(row["size"], int(row["product_id"][1:]) > 5) for row in found["items"]} == {
        ("L", True)
    }
    for where in "size = this.stock", "size = user.income":
        body = {"placement": "page", "session": SESSION, "where": where}
        assert client.post("/v1/recommend", json=body).status_code == 403


def test_search_and_the_model_speak_of_products(connect):
    client = connect()
    post(client, "items", {"item_id": "p0", "stock": 0})
    found = client.get("/v1/search?q=Dress&k=20").json()["items"]
    assert {row["product_id"] for row in found} >= {f"p{n}" for n in range(1, 6)}
    assert "p0" not in [row["product_id"] for row in found]
    assert client.get("/v1/model").json()["items"] == 12


def test_retraining_refuses_an_export_whose_stock_has_vanished(model, cli):
    changed(catalogue(), "stock > 0", stock=0).to_csv("items.csv", index=False)
    assert "only 0 products would be on sale" in cli("retrain", model, status=3).err
