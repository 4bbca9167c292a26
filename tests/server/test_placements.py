"""Placements over HTTP, the public key, and items that give way."""

import pytest
from asking import asked, eventually, ids, item_ids, post

import nextpick

FULL, PUBLIC, SESSION = "f" * 16, "p" * 16, "s" * 16
PLACEMENTS = """
[home]
k = 3
where = "price < 6"
show = ["price", "genres"]
explore = 0
give_way_after = 4

[product]
k = 2
pin = {"40" = 2}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "placements.toml").write_text(PLACEMENTS)
    return tmp_path / "placements.toml"


def test_a_placement_answers_as_in_the_library(connect, file, model):
    client, rec = connect(placements=str(file)), nextpick.load(model)
    answer = asked(client, user=7, placement="home")
    assert item_ids(answer) == ids(client, 7, placement="home")
    assert item_ids(answer) == rec.recommend(7, placement="home")["item_id"].tolist()
    assert answer["items"][0]["genres"] == rec.item(item_ids(answer)[0])["genres"]
    assert item_ids(asked(client, user=7, placement="home", offset=2)) == item_ids(answer)[2:]
    similar = client.get("/v1/similar?item=12&placement=product").json()
    assert item_ids(similar) == [rec.similar_items(12, exclude=40)["item_id"][0], "40"]
    assert len({each["list_id"] for each in (answer, similar)}) == 2
    assert client.get("/v1/recommend?placement=hom").status_code == 422
    assert client.post("/v1/recommend", json={"exclude_from": str(file)}).status_code == 422
    pairs = [{"item_id": item, "user_id": 7 + n} for n, item in enumerate(item_ids(answer))]
    assert (
        item_ids(asked(client, user=7, where="price < 6", k=2, exclude_from=pairs))
        == item_ids(answer)[1:]
    )


def test_pages_of_a_placement_add_up_to_its_list(connect, file):
    file.write_text("[home]\nk = 4\nexplore = 1\ngive_way_after = 0")
    client = connect(placements=str(file))
    post(client, "items", {"item_id": "new"})
    whole = asked(client, user=7, placement="home")
    assert whole["items"][-1]["source"] == "explored"
    pages = [asked(client, user=7, placement="home", k=2, offset=each) for each in (0, 2)]
    assert item_ids(pages[0]) + item_ids(pages[1]) == item_ids(whole)


def test_a_changed_file_is_taken_up_unless_it_is_wrong(connect, file):
    client = connect(placements=str(file))
    file.write_text("[home]\nk = 5")
    assert eventually(lambda: len(ids(client, placement="home")) == 5)
    file.write_text("[home]\nwhere = 'prise < 3'")
    assert eventually(
        lambda: ids(client) and client.get("/health").json()["placements_file"] != "ok"
    )
    assert len(ids(client, placement="home")) == 5


def test_a_wrong_file_stops_the_start(cli, file, model):
    file.write_text("[home]\nshow = 'prise'")
    assert "placement home: Unknown field 'prise'" in cli("serve", model, "--port=0", status=2).err


def test_an_ignored_item_gives_way_on_every_worker(connect, file, database):
    one, other = (connect(database, placements=str(file)) for _ in range(2))
    plain = ids(one, 7, where="price < 6", k=6)
    assert [ids(one, 7, placement="home") for _ in range(5)] == [plain[:3]] * 4 + [plain[3:]]
    for each in other, connect(database, placements=str(file)):
        assert eventually(lambda c=each: ids(c, 7, placement="home", preview=True) == plain[3:])
    assert ids(one, 7, where="price < 6", k=6) == plain
    assert item_ids(asked(one, user=7, placement="home", allow=plain[:4])) == [plain[3], *plain[:2]]


def test_the_public_key_gets_placements_and_nothing_else(connect, file):
    client = connect(key=FULL, public_key=PUBLIC, placements=str(file))
    client.headers["authorization"] = f"Bearer {PUBLIC}"
    answer = asked(
        client, session=SESSION, placement="home", where=["price < 5"], basket=["Divided Sieg"]
    )
    assert {row["reason"] for row in answer["items"]} == {""}
    assert answer["notes"] == ["Not in the catalogue, so not used for basket: 'Divided Sieg'."]
    post(client, "events", {"session": SESSION, "item_id": 1, "list_id": answer["list_id"]})
    for more in (
        {"placement": None},
        {"profile": {"age": 30}},
        {"where": ["price < 5 and blurb has x"]},
    ):
        assert client.post("/v1/recommend", json={"placement": "home"} | more).status_code == 403
    allowed = {("post", "/v1/events"), ("post", "/v1/shelves"), ("get", "/health")}
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in (each for each in methods if (each, path) not in allowed):
            body = (
                {"json": {"item": 1} if path == "/v1/similar" else {}} if method == "post" else {}
            )
            assert client.request(method, path, **body).status_code == 403, path
    asking = {"origin": "https://shop.example", "access-control-request-method": "POST"}
    assert (
        client.options("/v1/events", headers=asking).headers["access-control-allow-origin"] == "*"
    )
