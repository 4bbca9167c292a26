"""Searching: what is found, in which order, for whom, and by which door."""

import numpy as np
import pandas as pd
import pytest
from cases import ids

import nextpick
from nextpick.data.words import index
from nextpick.data.words.language import tokens
from nextpick.data.words.vocabulary import Vocabulary
from nextpick.kernels.masks import packed
from nextpick.models.content.cells import Cells
from nextpick.support.arrays import unit_rows

TITLES = {
    "heater": "Rheem 50 Gal. Gas Water Heater",
    "head": "Moen Showerhead in Bronze",
    "tool": "Power Tool Kit",
    "drill": "RX-100 Drill, 1/2 in. Chuck",
    "drill2": "RX-200 Drill, 3/8 in. Chuck",
    "cafe": "Café Table",
    "it": "It",
    "kr": "서울의 봄",
    "jp": "東京タワーの模型",
}


def catalogue(titles):
    return nextpick.train(None, items=[{"item_id": i, "title": t} for i, t in titles.items()])


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("water heaters", "heater"),
        ("watre haeter", "heater"),
        ("qater ", "heater"),
        ("50 gallon", "heater"),
        ("shower head", "head"),
        ("powertools", "tool"),
        ("show", "head"),
        ("rx200", "drill2"),
        ('drill 1/2"', "drill"),
        ("3/8inch drill", "drill2"),
        ("CAFE", "cafe"),
        ("it", "it"),
        ("서울", "kr"),
        ("タワー", "jp"),
        ("drill2", "drill"),
    ],
)
def test_what_is_meant_is_found(text, first):
    rows = catalogue(TITLES).search(text)
    assert ids(rows)[0] == first
    assert rows.loc[0, ["query", "source"]].tolist() == [text, "search"]


@pytest.mark.parametrize("text", ["xqzzy", "xqzzy in", "", "?!", "x" * 10**6])
def test_a_text_that_matches_nothing_says_so_and_is_not_filled(text, caplog):
    assert catalogue(TITLES).search(text, pin={"cafe": 1}).empty
    assert "No item matches" in caplog.text


def test_a_reason_names_the_words_as_they_were_typed():
    assert (
        catalogue(TITLES).search("Bronce shower head")["reason"][0]
        == "matches 'bronce', 'shower' and 'head'"
    )


def test_one_word_scores_as_bm25(monkeypatch):
    monkeypatch.setattr(index, "OF_COVER", 0)
    monkeypatch.setattr(index, "OF_WHOLE", 0)
    rng = np.random.default_rng(0)
    titles = {n: " ".join(rng.choice(list("bcdfgh"), rng.integers(1, 9))) for n in range(40)}
    lengths = np.array([len(each.split()) for each in titles.values()])
    counts = np.array([each.split().count("b") for each in titles.values()])
    scores = counts / (counts + 0.6 * (0.7 + 0.3 * lengths / lengths.mean()))
    rows = catalogue(titles).search("b", k=40)
    assert len(rows) == np.count_nonzero(counts)
    assert np.allclose(rows["score"], scores[rows["item_id"].astype(int)] / scores.max())


def test_german_and_chinese(shared):
    german, chinese = (
        nextpick.train(None, items=shared / f"exports/{e}/items.csv")
        for e in ("first-order", "chinese-titles")
    )
    assert (
        sorted(ids(german.search("Sommerkleider")))
        == sorted(ids(german.search("Kleid ")))
        == ["1", "2", "3"]
    )
    assert set(german.search("mit Koffer")["reason"]) == {"matches 'koffer'"}
    assert chinese.search("自然语言处理")[["item_id", "reason"]].values.tolist() == [
        ["1", "matches '自然语言处理'"]
    ]


def test_film_titles(shared):
    films = pd.read_csv(shared / "data/movielens/movies.csv")
    rec = nextpick.train(shared / "splits/movielens/train.csv.gz", "popular", items=films)
    toys = rec.search("toy")["title"].tolist()
    assert "Toy Story (1995)" in toys[:2]
    assert "Troy (2004)" not in toys
    assert rec.search("300")["title"].tolist()[:2] == ["300 (2007)", "Quiz Show (1994)"]
    wars = films["title"][films["title"].str.contains("Star Wars")]
    assert len(wars) == 13
    assert set(rec.search("star wars", k=13)["title"]) == set(wars)


@pytest.fixture(scope="module")
def shop():
    kinds = [
        f"{colour} {thing}"
        for thing in ("shirt", "boots", "lamp")
        for colour in ("red", "blue", "green")
    ]
    items = pd.DataFrame(
        {
            "item_id": kinds,
            "title": kinds,
            "price": range(9),
            "supplier": ["acme", "zeta", "zeta"] * 3,
        }
    )
    items["item_id"] = items["item_id"].str.replace(" ", "-")
    likes = [
        (f"{c}{n}", f"{c}-{thing}")
        for c, count in (("red", 9), ("blue", 5), ("green", 3))
        for n in range(count)
        for thing in ("shirt", "boots")
    ]
    events = pd.DataFrame([*likes, ("fan", "green-shirt")], columns=["user_id", "item_id"])
    users = pd.DataFrame({"user_id": ["fan", "red0"], "age": [30, 12]})
    return nextpick.read(events, items=items, users=users, allow_unmatched=True)


@pytest.fixture
def model(shop, tmp_path):
    rule = nextpick.Knowledge(rules=["age < 18: price != 7"])
    nextpick.train(shop, "item-knn", knowledge=rule, out=tmp_path / "shop.nextpick")
    (tmp_path / "placements.toml").write_text("[box]\nshow = ['price']\n")
    return tmp_path / "shop.nextpick"


def test_relevance_leads_and_then_taste_and_live_popularity(model):
    rec = nextpick.load(model)
    assert ids(rec.search("boots")) == ["red-boots", "blue-boots", "green-boots"]
    assert ids(rec.search("boots", "fan"))[0] == "green-boots"
    assert ids(rec.search("blue boots", "fan"))[0] == "blue-boots"
    assert "green-shirt" in ids(rec.search("shirt", "fan", disliked="red-shirt", k=3))
    rec.add_events([{"user_id": f"new{n}", "item_id": "blue-boots"} for n in range(9)])
    assert ids(rec.search("boots"))[0] == "blue-boots"


def test_it_is_a_list_like_any_other(model):
    rec = nextpick.load(model)
    assert ids(rec.search("boots", where="price > 3", exclude="green-boots")) == ["blue-boots"]
    assert ids(rec.search("boots", pin={"red-lamp": 2}, k=3)) == [
        "red-boots",
        "red-lamp",
        "blue-boots",
    ]
    assert ids(rec.search("boots", boost="price = 5 * 4"))[0] == "green-boots"
    assert ids(rec.search("boots", max_per={"supplier": 1})) == ["red-boots", "blue-boots"]
    for user, is_exempt in ("fan", True), ("red0", False), (None, False):
        assert ("blue-lamp" in ids(rec.search("lamp", user))) == is_exempt
    several = rec.search(["boots", "qqq", "lamp", "boots"], "fan", reasons=True)
    assert several.equals(
        pd.concat([rec.search(e, "fan") for e in ("boots", "lamp")], ignore_index=True)
    )
    rows = rec.recommend("fan", text="shirt", k=4)
    assert rows["source"].tolist()[:3] == ["search", "search", "item-knn"]


def test_posted_items_are_found_at_once_and_pages_follow_each_other(model, connect):
    client = connect()

    def found(**asked):
        return client.get("/v1/search", params=asked).raise_for_status().json()

    assert found(q="wellingtons")["notes"] == ["No item matches 'wellingtons'."]
    new = [{"item_id": f"w{n}", "title": f"wellington boots {n}"} for n in range(70)]
    client.post("/v1/items", json=[*new, {"item_id": "red-boots", "title": "red clogs"}])
    client.post("/v1/items", json=[{"item_id": "w0", "hidden": True}])
    assert [row["item_id"] for row in found(q="clog")["items"]] == ["red-boots"]
    whole = [row["item_id"] for row in found(q="boots", user="fan", k=100)["items"]]
    assert set(whole) == {"blue-boots", "green-boots", *(f"w{n}" for n in range(1, 70))}
    pages = [found(q="boots", user="fan", k=30, offset=n) for n in (0, 30, 60)]
    assert [row["item_id"] for page in pages for row in page["items"]] == whole
    click = {
        "user_id": "fan",
        "item_id": whole[31],
        "event": "click",
        "list_id": pages[1]["list_id"],
    }
    client.post("/v1/events", json=[click]).raise_for_status()
    client.app.state.queue.served.logger.write()
    assert nextpick.results(model).totals["clicks"].sum() == 1


def test_a_browser_cannot_probe_private_fields(model, connect):
    client = connect(
        key="k" * 20, public_key="p" * 20, placements=str(model.with_name("placements.toml"))
    )

    def found(key, text, **more):
        return client.get(
            "/v1/search",
            params={"q": text, **more},
            headers={"Authorization": f"Bearer {key * 20}"},
        )

    assert [row["reason"] for row in found("k", "acme").json()["items"]] == [
        "matches your text"
    ] * 3
    assert found("p", "acme", placement="box").json()["items"] == []
    assert len(found("p", "boots", placement="box").json()["items"]) == 3
    assert found("p", "boots").status_code == 403


def test_a_product_is_found_once_by_any_of_its_items():
    rows = [
        {
            "sku": f"{style}-{colour}",
            "item_group_id": style,
            "title": f"{style} dress",
            "color": colour,
            "stock": stock,
        }
        for style, colour, stock in [
            ("linen", "red", 1),
            ("linen", "blue", 1),
            ("wool", "blue", 1),
            ("wool", "grey", 1),
            ("silk", "red", 0),
            ("silk", "grey", 0),
        ]
    ]
    rec = nextpick.train(None, items=rows)
    assert rec.search("red dress")["product_id"].tolist() == ["linen", "wool"]
    assert [ids(rec.search(f"{each} linen"))[0] for each in ("red", "blue")] == [
        "linen-red",
        "linen-blue",
    ]
    rec.add_items([{"sku": "wool-teal", "item_group_id": "wool", "color": "teal", "stock": 1}])
    assert rec.search("teal")["product_id"].tolist() == ["wool"]


def test_the_command_takes_a_text_or_a_table(model, cli, tmp_path):
    (tmp_path / "q.csv").write_text('query\n"boots, red"\n007\nlamp\nlamp\n')
    printed = cli("search", model, "--queries-from", "q.csv", "-k", 1, "--format=csv")
    assert printed.out.startswith("query,user_id,rank,item_id,title,score,source,reason\n")
    assert [line.split(",,")[0] for line in printed.out.splitlines()[1:]] == [
        '"boots, red"',
        "lamp",
    ]
    assert "No item matches '007'" in printed.err
    assert "green boots" in cli("search", model, "boots", "--user", "fan", "-k", 1).out


def test_cells_find_nearly_all_the_nearest_vectors(monkeypatch):
    monkeypatch.setattr("nextpick.models.content.cells.FEW", 100)
    rng = np.random.default_rng(0)
    vectors = unit_rows(
        (
            rng.normal(size=(60, 16))[rng.integers(60, size=6000)]
            + 0.6 * rng.normal(size=(6000, 16))
        ).astype("f4")
    )
    cells, allowed = Cells(vectors), rng.random(6000) < 0.7
    vectors[5], allowed[5] = vectors[0], True
    cells.loosen(np.array([5]))
    found, _ = cells.nearest(vectors, vectors[:50], 10, packed(allowed[None]))
    exact = np.argsort(-(vectors[:50] @ vectors.T) * allowed, axis=1)[:, :10]
    assert 5 in found[0]
    assert np.mean([len(set(a) & set(b)) for a, b in zip(found, exact, strict=True)]) > 9.7


def test_a_best_seller_leads_among_hundreds_of_equal_matches():
    items = [{"item_id": n, "title": f"dress {n}"} for n in range(300)]
    rec = nextpick.train([{"user_id": n, "item_id": 299} for n in range(5)], "popular", items=items)
    assert ids(rec.search("dress"))[0] == ids(rec.search("dress", k=300))[0] == "299"
    assert ids(rec.search("dress", k=300))[:70] == ids(rec.search("dress", k=70))


def test_an_item_with_all_the_words_leads_one_with_only_the_main_one():
    items = [{"item_id": n, "title": f"Style{'abcdef'[n]} dress", "color": "red"} for n in range(6)]
    items += [
        {"item_id": f"o{n}", "title": "Sock", "color": "red" if n < 10 else "black"}
        for n in range(60)
    ]
    rec = nextpick.train(
        None, items=[{"item_id": "plain", "title": "Dress", "color": "black"}, *items]
    )
    assert ids(rec.search("dress"))[0] == "plain"
    assert ids(rec.search("red dress"))[6] == "plain"


def test_a_text_is_indexed_by_the_tokens_that_a_search_for_it_has():
    rng, vocabulary = np.random.default_rng(0), Vocabulary("en")
    pieces = [*"aé1,./'\"’″ \t\xa0\u3000\u0301東서ก½ß", "000", "s", "Men", "  "]
    texts = ["".join(rng.choice(pieces, rng.integers(12))) for _ in range(2000)]
    stems = vocabulary.stems_in(texts)
    for row, text in enumerate(texts):
        expected = [vocabulary.stem_of[each] for each in tokens(text)]
        assert stems.columns[stems.span(row)].tolist() == expected, text
