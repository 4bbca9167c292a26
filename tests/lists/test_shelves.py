"""Sources, shelves, and the placements that are written for a model."""

import boutique
import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick.lists.suggested_placements import suggested_placements
from nextpick.support.errors import NextpickError, collected_notes

DAY, START = 86_400, 1_700_000_000
HOME = """
k = 5
[home]
shelves = ["own", "because", "popular", "kinds", "viewed"]
where = "price < 8"
[own]
[because]
source = "because"
heading = "Because you played {title}"
[popular]
source = "popular"
where = "price > 1"
[kinds]
per = "genres"
[viewed]
source = "viewed"
"""


@pytest.fixture(scope="module", params=["ease", "auto"])
def rec(films, request):
    return nextpick.train(films, nextpick.Auto(minutes=0.2) if request.param == "auto" else "ease")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "placements.toml").write_text(HOME)
    return tmp_path / "placements.toml"


def ids(rows):
    return rows["item_id"].tolist()


def shop(*more, items=None):
    """Everyone has bought `a` and some of the others, long ago."""
    rows = [
        (f"u{user}", item, "purchase", START + user * DAY)
        for user in range(30)
        for item in ["a", "bcdef"[user % 5], "ghi"[user % 3]]
    ]
    events = pd.DataFrame([*rows, *more], columns=["user_id", "item_id", "event", "time"])
    return nextpick.train(events, "item-knn", items=items)


def test_the_popular_source_is_the_chart_less_what_was_seen(rec):
    seen = {each["item_id"] for each in rec.user(7)["history"]}
    chart = ids(rec.recommend(k=len(seen) + 10, source="popular"))
    rows = rec.recommend(7, source="popular")
    assert ids(rows) == [each for each in chart if each not in seen][:10]
    assert set(rows["source"]) == {"popular"}
    assert ids(rows) != ids(rec.recommend(7)) == ids(rec.recommend(7, source="personal"))


@pytest.mark.parametrize("source", ["popular", "trending", "newest", "again", "because"])
def test_a_batch_of_a_source_is_its_single_lists(rec, source):
    options = {"source": source, "where": "price < 7", "max_per": {"genres": 3}}
    users = [str(n) for n in range(1, 30)] + ["nobody"]
    batch = rec.recommend_all(users=users, reasons=True, **options)
    singles = pd.concat([rec.recommend(user, **options) for user in users])
    columns = ["user_id", "item_id", "reason"]
    assert batch[columns].values.tolist() == singles[columns].values.tolist()
    assert len(batch) or source == "trending"


def test_again_has_purchases_and_viewed_has_views_with_the_newest_first():
    late = START + 40 * DAY
    views = [("u0", item, "view", late + n) for n, item in enumerate("cde")]
    rec = shop(*views, ("u0", "g", "purchase", late), ("u0", "f", "cart", late))
    assert ids(rec.recommend("u0", source="again")) == ["g", "a", "b"]
    assert ids(rec.recommend("u0", source="viewed")) == ["e", "d", "c"]
    assert ids(rec.recommend("u0", source="viewed", recent=["h", "c"])) == ["c", "h", "e", "d"]
    assert "h" not in ids(rec.recommend("u0", source="again", recent="h"))
    assert ids(rec.recommend("u0", source="viewed", disliked="d")) == ["e", "c"]
    with collected_notes() as notes:
        assert rec.recommend("u1", source="viewed").empty
    assert notes == ["The user has viewed nothing that could be listed."]


def test_again_is_the_very_item_that_was_bought():
    bought = boutique.orders().query("user_id == 'u3'")["sku"]
    assert ids(boutique.trained().recommend("u3", source="again")) == bought.tolist()[::-1]


def test_trending_and_newest_follow_additions_and_are_not_filled():
    rec = shop()
    assert rec.recommend(source="trending").empty
    assert ids(rec.recommend(source="newest", k=1)) == ["f"]  # the last to get its first event
    late = START + 30 * DAY
    rush = [{"user_id": f"v{n}", "item_id": "c", "event": "view", "time": late} for n in range(20)]
    rec.add_events(rush)
    rec.add_items([{"item_id": "z"}])
    assert ids(rec.recommend(source="trending", at=late)) == ["c"]
    assert ids(rec.recommend(source="newest", k=2)) == ["z", "f"]


def test_newest_leaves_out_what_is_not_published_yet():
    days = pd.date_range("2023-01-01", periods=9)
    rec = shop(items=pd.DataFrame({"item_id": [*"abcdefghi"], "published": days}))
    assert ids(rec.recommend(source="newest", k=2)) == ["i", "h"]
    assert ids(rec.recommend(source="newest", k=2, at="2023-01-04 12:00")) == ["d", "c"]


def test_because_goes_by_strength_and_by_recency():
    def anchor(*history):
        rows = [(f"u{u}", f"i{(u + n) % 40}", 1, START) for u in range(200) for n in range(3)]
        rows += [("me", f"i{n}", plays, START + n * DAY) for n, plays in enumerate(history)]
        events = pd.DataFrame(rows, columns=["user_id", "item_id", "plays", "time"])
        rec = nextpick.train(events, "item-knn")
        (reason,) = set((rows := rec.recommend("me", source="because"))["reason"])
        seen, item = [f"i{n}" for n in range(len(history))], reason.split()[-1]
        assert ids(rows) == ids(rec.similar_items(item, exclude=seen))
        return item

    assert anchor(1, 1, 1) == "i2"
    assert anchor(50, 1, 1) == "i0"
    assert anchor(50, *[1] * 29) == "i29"


@pytest.mark.parametrize("user", [7, 8, 9, 10])
def test_shelves_have_no_item_twice_and_keep_their_conditions(rec, file, user):
    rows = rec.shelves("home", user, placements=file, show=[])
    assert list(rows)[:3] == ["shelf", "heading", "user_id"]
    assert rows["item_id"].is_unique
    assert list(dict.fromkeys(rows["shelf"])) == ["own", "because", "popular", "kinds"]
    first = rec.recommend(user, 5, where="price < 8")
    assert ids(rows.query("shelf == 'own'")) == ids(first)
    items = {each: rec.item(each) for each in ids(rows)}
    assert all(each["price"] < 8 for each in items.values())
    assert all(items[each]["price"] > 1 for each in ids(rows.query("shelf == 'popular'")))
    for heading, shelf in rows.query("shelf == 'kinds'").groupby("heading"):
        assert all(heading.removesuffix(" for you") in items[e]["genres"] for e in ids(shelf))
    assert rows.query("shelf == 'kinds'")["heading"].nunique() == 3
    (heading,) = set(rows.query("shelf == 'because'")["heading"])
    liked = [e["title"] for e in rec.user(user)["history"] if e["opinion"] == "liked"]
    assert heading.removeprefix("Because you played ") in liked


def test_a_newcomer_gets_only_the_shelves_that_can_be_filled(rec, file):
    assert set(rec.shelves("home", placements=file)["shelf"]) == {"own", "popular"}
    for recent, is_there in ([1, 2], False), ([1, 2, 3], True):
        file.write_text(HOME.replace('where = "price < 8"', ""))
        rows = rec.shelves("home", recent=recent, placements=file)
        assert ("viewed" in set(rows["shelf"])) == is_there


def test_a_later_shelf_keeps_its_pin_and_two_of_because_differ(rec, file):
    best = ids(rec.recommend(7))[0]
    file.write_text(
        f"[home]\nshelves = ['a', 'b', 'c', 'c']\npin = {{'12' = 1}}\n[a]\n"
        f"[b]\nsource = 'popular'\npin = {{'{best}' = 2}}\n[c]\nsource = 'because'"
    )
    rows = rec.shelves("home", 7, placements=file)
    pinned = rows.query("source == 'pinned'")[["shelf", "rank", "item_id"]].values.tolist()
    assert pinned == [["a", 1, "12"], ["b", 2, best]]
    assert rows["item_id"].is_unique
    assert rows.query("shelf == 'c'")["heading"].nunique() == 2


def test_the_shelves_of_a_products_page(file):
    file.write_text(
        "where = 'country = DE'\nk = 3\n[page]\nshelves = ['like', 'kind']\n[like]\n"
        "[kind]\nsource = 'popular'\nwhere = 'category != this.category'\nshow = ['price']"
    )
    rec = boutique.trained()
    rows = rec.shelves("page", item="p1-S", placements=file)
    like, kind = (rows[rows["shelf"] == name] for name in ("like", "kind"))
    assert ids(like) == ids(rec.similar_items("p1-S", 3, where="country = DE"))
    assert set(like["reason"]) == {"is like Birch Dress"}
    assert all("Coat" in each for each in kind["title"])
    assert kind["price"].max() < 30
    assert np.isnan(like["price"]).all()


def test_a_search_without_matches_gives_no_shelf_and_says_so(rec, file):
    with collected_notes() as notes:
        rows = rec.shelves("own", query="qqqqzzz", placements=file)
    assert (rows.empty, notes) == (True, ["No item matches 'qqqqzzz'."])
    assert "item_id" in rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[home]\nshelves = ['hom']", "Did you mean"),
        ("[home]\nshelves = ['home']", "may not have shelves itself"),
        ("[home]\nshelves = ['a']\nsource = 'popular'\n[a]", "to its shelves"),
        ("[home]\nheading = '{title.__class__}'", "may have only"),
        ("[home]\nheading = '{title:>999999999}'", "may have only"),
        ("[home]\nsource = 'hot'", "source"),
        ("[home]\nper = 'price'", "field of labels"),
        ("heading = 'Hi'\n[home]", "belongs to one placement"),
    ],
)
def test_mistakes_are_named(films, file, text, message):
    file.write_text(text)
    with pytest.raises(NextpickError, match=message):
        nextpick.train(films, "popular").shelves("home", 7, placements=file)


def test_one_list_cannot_be_asked_of_shelves(rec, file):
    with pytest.raises(NextpickError, match="Ask for its shelves"):
        rec.recommend(7, placement="home", placements=file)


def test_the_written_placements_work_and_show_nothing_private(cli, tmp_path):
    items = boutique.catalogue().assign(cost_price=1, supplier="Acme", image="https://a.test/a.jpg")
    boutique.trained(items).save("m.nextpick")
    cli("placements", "m.nextpick")
    assert 'show = ["image", "price", "category"]' in (tmp_path / "placements.toml").read_text()
    assert "--force" in cli("placements", "m.nextpick", status=2).err
    asked = {"home": "--user=u1", "product": "--item=p1", "cart": "--basket=p1"}
    for name, option in (asked | {"search": "--query=coat"}).items():
        printed = cli("shelves", "m.nextpick", "--placement", name, option, "--format=csv").out
        assert printed.startswith("shelf,heading,user_id,rank,item_id,product_id")
        assert printed.count("\n") > 3


@pytest.mark.parametrize("part", ["events", "items"])
def test_placements_are_written_for_half_of_the_data_too(file, part):
    ratings, items, _ = nextpick.sample_tables(viewers=100)
    given = {"events": ratings[ratings.columns[:3]]} if part == "events" else {"items": items}
    rec = nextpick.train(nextpick.read(**given), "item-knn" if part == "events" else "content")
    file.write_text(suggested_placements(rec.data))
    rows = rec.shelves("home", liked=12, placements=file)
    assert rows["item_id"].is_unique
    assert {"for-you", "because"} <= set(rows["shelf"])
