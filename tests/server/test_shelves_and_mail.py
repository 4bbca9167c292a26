"""Shelves, reasons as data and similar items over HTTP, and logged batch lists."""

import io

import pandas as pd
import pytest
from asking import asked, item_ids, post

import nextpick

FULL, PUBLIC, SESSION = "f" * 16, "p" * 16, "s" * 16
PLACEMENTS = """
k = 4
show = ["price", "genres"]
[home]
shelves = ["own", "because", "popular", "viewed"]
[own]
give_way_after = 2
[because]
source = "because"
[popular]
source = "popular"
[viewed]
source = "viewed"
[first]
shelves = ["viewed", "own"]
"""


@pytest.fixture
def client(connect, tmp_path):
    (tmp_path / "placements.toml").write_text(PLACEMENTS)
    client = connect(key=FULL, public_key=PUBLIC, placements=str(tmp_path / "placements.toml"))
    client.headers["X-API-Key"] = FULL
    return client


def shelves(client, key=FULL, status=200, **body):
    answer = client.post("/v1/shelves", json=body, headers={"X-API-Key": key})
    assert answer.status_code == status, answer.text
    return {each["placement"]: each for each in answer.json().get("shelves", ())}


def test_shelves_are_the_librarys_and_each_is_credited(client, model):
    found = shelves(client, placement="home", user=7)
    rows = nextpick.load(model).shelves("home", 7)
    assert [(e["heading"], i) for e in found.values() for i in item_ids(e)] == [
        *zip(rows["heading"], rows["item_id"], strict=True)
    ]
    popular = found["popular"]
    assert popular["card"] == {
        "picture": None,
        "link": None,
        "price": "price",
        "details": ["genres"],
    }
    click = {"user_id": 7, "item_id": item_ids(popular)[0], "list_id": popular["list_id"]}
    post(client, "events", click | {"event": "click"})
    results = client.get("/v1/results").json()["items"]
    clicks = {each["placement"]: (each["lists"], each["clicks"]) for each in results}
    assert clicks == {"own": (1, 0), "because": (1, 0), "popular": (1, 1)}


def test_items_give_way_on_their_own_shelf(client):
    first, _, third = (shelves(client, placement="home", user=7) for _ in range(3))
    assert set(item_ids(first["own"])).isdisjoint(item_ids(third["own"]))


def test_a_browser_gets_its_own_shelves_and_no_hidden_title(client):
    for item in "1", "2", "3", "4":
        view = [{"session": SESSION, "item_id": item, "event": "view"}]
        client.post("/v1/events", json=view, headers={"X-API-Key": PUBLIC}).raise_for_status()
    found = shelves(client, PUBLIC, placement="first", session=SESSION)
    assert item_ids(found["viewed"]) == ["4", "3", "2", "1"]
    assert not any(row["reason"] or "reason_data" in row for row in found["own"]["items"])
    title = found["viewed"]["items"][0]["title"]
    assert (
        shelves(client, PUBLIC, placement="because", session=SESSION)["because"]["heading"]
        == f"Because you viewed {title}"
    )
    client.post("/v1/items", json=[{"item_id": 4, "hidden": True}]).raise_for_status()
    assert title not in str(shelves(client, PUBLIC, placement="home", session=SESSION))
    shelves(client, PUBLIC, 422, placement="home", item=4)
    shelves(client, PUBLIC, 403, placement="home", user=7)
    shelves(client, PUBLIC, 403, placement="own", session=SESSION, source="again")
    shelves(client, PUBLIC, 403, placement="home", where="runtime > 1")


def test_pages_of_a_source_add_up(client):
    whole = item_ids(client.get("/v1/recommend?user=7&source=popular&k=12").json())
    pages = (asked(client, user=7, source="popular", k=4, offset=n) for n in (0, 4, 8))
    assert [item for page in pages for item in item_ids(page)] == whole


def test_a_reason_is_data_too(client, model):
    rec = nextpick.load(model)
    (row,) = asked(client, liked=12, k=1)["items"]
    item = {"item_id": "12", "title": rec.item(12)["title"]}
    assert row["reason_data"] == {"kind": "because", "verb": "liked", "item": item}
    (row,) = asked(client, k=1, wording={"reasons": {"popular": "top"}})["items"]
    assert row["reason_data"]["users"]["number"] > 100
    assert "top" in row["reason"]
    (row,) = client.get("/v1/search?q=heist&k=1").json()["items"]
    assert row["reason_data"] == {"kind": "matches", "terms": ["heist"]}
    assert client.post("/v1/recommend", json={"wording": "de.toml"}).status_code == 422


def test_posted_similar_items_take_the_commands_options(client, model):
    options = {"diversity": 0.5, "max_per": {"genres": 2}, "boost": "price > 4 * 3", "k": 6}
    options |= {"pin": {"40": 2}, "user": 7}
    answer = client.post("/v1/similar", json={"item": 12} | options).json()
    assert item_ids(answer) == nextpick.load(model).similar_items(12, **options)["item_id"].tolist()
    assert client.post("/v1/similar", json={"item": 12, "repeat": True}).status_code == 422


def test_a_logged_campaign_shows_in_the_results(cli, connect, model):
    printed = cli(
        "recommend", model, "--all", "--log", "-k=2", "--format=csv"
    ).out  # makes the store
    rows = pd.read_csv(io.StringIO(printed), dtype=str)
    assert rows.groupby("user_id")["list_id"].nunique().max() == 1
    assert rows["list_id"].nunique() == rows["user_id"].nunique() == 600
    sale = rows.iloc[5][["user_id", "item_id", "list_id"]].to_dict()
    post(connect(), "events", sale | {"event": "purchase", "value": 9})
    (found,) = nextpick.results(model, window=0).totals.to_dict("records")
    assert (found["placement"], found["lists"], found["revenue"]) == ("batch", 600, 9)
    assert "goes with --all" in cli("recommend", model, "--log", status=2).err
    assert "store" in cli("recommend", model, "--all", "--log", "--database=none", status=2).err
