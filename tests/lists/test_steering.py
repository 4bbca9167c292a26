"""Boosts, pins, shown fields, tables of exclusions, new items' chances and placements."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import RankingAuto, assert_same_lists, ids

import nextpick
from nextpick import NextpickError

RULE = "age < 18: genres lacks Horror"
CHILD, ADULT = 1, 3


@pytest.fixture(scope="module", params=["popular", "item-knn", "als", "hybrid", "auto"])
def any_model(request, films):
    model = RankingAuto(minutes=0.01) if request.param == "auto" else request.param
    return nextpick.train(films, model, knowledge=nextpick.Knowledge(rules=[RULE]))


@pytest.fixture(scope="module")
def rec(films):
    return nextpick.train(films, "item-knn", knowledge=nextpick.Knowledge(rules=[RULE]))


def horror(rec):
    return ids(rec.recommend(profile={"age": 30}, where="genres has Horror", k=500))


@pytest.mark.parametrize(("cheap", "comedy"), [(2, 1), (0.1, 1), (7.5, 0.5), (1000, 3)])
def test_a_boost_divides_the_rank(any_model, cheap, comedy):
    whole = any_model.recommend(ADULT, 10_000, show=["price", "genres"])
    factor = np.where(whole["price"] < 4, cheap, 1)
    factor = (factor * np.where(whole["genres"].str.contains("Comedy"), comedy, 1)).clip(max=1000)
    expected = whole.assign(rank=(whole["rank"] / factor).round(4), tie=-factor)
    boost = [f"price < 4 * {cheap}", f"genres has Comedy*{comedy}"]
    boosted = any_model.recommend(ADULT, 8, boost=boost)
    assert ids(boosted) == ids(expected.sort_values(["rank", "tie"]))[:8] != ids(whole)[:8]
    assert ids(any_model.recommend_all(8, users=[9, ADULT], boost=boost))[8:] == ids(boosted)


def test_a_pin_takes_its_rank_and_the_others_keep_their_order(any_model):
    plain = ids(any_model.recommend(ADULT, 40))
    rows = any_model.recommend(ADULT, 5, pin={plain[30]: 2, plain[0]: 5, plain[1]: 9})
    assert ids(rows) == [plain[2], plain[30], plain[3], plain[4], plain[0]]
    assert rows["source"][[1, 4]].tolist() == ["pinned", "pinned"]
    assert rows["reason"].str.len().min() > 0
    assert ids(any_model.recommend(ADULT, 5, allow=plain[:2], pin={plain[0]: 4})) == plain[1::-1]


def test_no_control_brings_back_what_is_forbidden(any_model):
    scary = horror(any_model)
    push = {"pin": {scary[0]: 1}, "boost": "genres has Horror * 1000"}
    assert ids(any_model.recommend(ADULT, **push))[0] == scary[0]
    for user, options in [
        (CHILD, {"explore": 1}),
        (None, {}),
        (ADULT, {"where": "genres lacks Horror"}),
        (ADULT, {"exclude": scary}),
        (ADULT, {"exclude_from": pd.DataFrame({"user_id": ADULT, "item_id": scary})}),
        (ADULT, {"exclude_from": pd.DataFrame({"item_id": scary})}),
    ]:
        rows = any_model.recommend(user, **push, **options)
        assert len(rows) == 10
        assert not set(ids(rows)) & set(scary)
    assert not set(ids(any_model.similar_items(12, **push))) & set(scary)
    assert ids(any_model.rerank([scary[0], 1], CHILD, **push)) == ["1"]
    for about in "basket", "recent", "disliked":
        assert scary[0] not in ids(any_model.recommend(ADULT, **push, **{about: scary[0]}))


def test_each_user_of_a_batch_has_their_own_exclusions(rec):
    before = rec.recommend_all(4)
    table = before.query("rank < 3")[["user_id", "item_id"]].iloc[::3].sample(frac=1)
    after = rec.recommend_all(2, exclude_from=table)
    left = before.merge(table, how="left", indicator=True).query("_merge == 'left_only'")
    assert ids(after) == ids(left.groupby("user_id", sort=False).head(2))


def test_shown_fields_are_the_catalogues(rec):
    films = nextpick.sample_tables(viewers=600)[1].astype({"film_id": str}).set_index("film_id")
    for rows in (
        rec.recommend(7, show=["PRICE", "genres"]),
        rec.similar_items(7, show=["price", "genres"]),
    ):
        assert rows["price"].tolist() == films["price"][ids(rows)].tolist()
        assert [set(each.split("|")) for each in rows["genres"]] == [
            set(each.split("|")) for each in films["genres"][ids(rows)]
        ]


def test_a_shown_field_does_not_replace_a_column():
    items = pd.DataFrame({"item_id": ["a", "b"], "source": ["farm", "sea"]})
    log = pd.DataFrame({"user_id": [1, 2, 2], "item_id": ["a", "a", "b"]})
    rows = nextpick.train(nextpick.read(log, items=items), "popular").recommend(show="source")
    assert rows[["source", "item_source"]].iloc[0].tolist() == ["popular", "farm"]


def test_new_items_get_their_share_of_the_rows(films):
    rec = nextpick.train(films, "popular")
    rec.add_items([{"item_id": f"new{n}", "price": 1 + 8 * (n % 2)} for n in range(20)])
    rows = rec.recommend_all(10, explore=0.03, where="price < 8")
    explored = rows[rows["source"] == "explored"]
    assert len(explored) / len(rows) == pytest.approx(0.03, abs=0.009)
    assert set(explored["rank"]) == {10}
    assert {f"new{n}" for n in range(0, 20, 2)} <= set(ids(explored))
    assert not {f"new{n}" for n in range(1, 20, 2)} & set(ids(explored))
    user, item = explored.iloc[0][["user_id", "item_id"]]
    assert ids(rec.recommend(user, explore=0.03, where="price < 8"))[-1] == item


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boost": "price < 5"}, "a condition and a factor"),
        ({"boost": "price < 5 * 0"}, "a condition and a factor"),
        ({"boost": "prise < 5 * 2"}, "price"),
        ({"pin": {1: 0}}, "1 or more"),
        ({"pin": {1: 2, 3: 2}}, "same rank"),
        ({"show": "prise"}, "Did you mean 'price'"),
        ({"exclude_from": pd.DataFrame({"user_id": [1]})}, "needs a column item_id"),
        ({"placement": "home"}, "no file of them"),
    ],
)
def test_mistakes_name_their_cause(rec, options, message):
    with pytest.raises(NextpickError, match=message):
        rec.recommend(7, **options)


def test_a_request_narrows_a_placement_and_never_widens_it(rec, tmp_path, caplog):
    plain = ids(rec.recommend(ADULT, 30, where="price < 6"))
    (tmp_path / "never.csv").write_text(f"item_id\n{plain[0]}\n")
    (file := tmp_path / "p.toml").write_text(
        f'[home]\nk = 4\nwhere = "price < 6"\nshow = ["price"]\nexplore = 0\n'
        f'exclude_from = "never.csv"\nallow = {json.dumps(plain[:8])}'
    )

    def home(**options):
        return rec.recommend(ADULT, placement="home", placements=file, **options)

    assert ids(home()) == plain[1:5]
    assert ids(home(k=2, exclude=plain[1])) == plain[2:4]
    assert ids(home(allow=plain[6:])) == plain[6:8]
    assert not caplog.text
    seen = rec.user(ADULT)["history"][0]["item_id"]
    wider = home(k=9, where="price < 99", repeat=True, show=["blurb"], pin={seen: 1}, explore=1)
    assert wider.equals(home())
    assert caplog.text.count("cannot widen") == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[home]\nwher = 'x'", "placement home: .*Did you mean 'where'"),
        ("[home]\nk = 0", "placement home: k"),
        ("k = 3", "has no placement"),
        ("[home", "not valid TOML"),
        ("[hom]", "Did you mean 'hom'"),
    ],
)
def test_a_mistake_in_the_placements_is_named(rec, tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(NextpickError, match=message):
        rec.recommend(placement="home", placements=tmp_path / "p.toml")


def test_the_command_line_steers_as_the_library_does(rec, cli):
    rec.save("m")
    Path("placements.toml").write_text('[mail]\nk = 3\nshow = ["price"]\npin = {"40" = 2}')
    Path("none.csv").write_text("user_id,item_id\n")
    options = "--boost", "price < 4 * 3", "--exclude-from", "none.csv", "--format", "json"
    rows = json.loads(cli("recommend", "m", "--user", 3, "--placement", "mail", *options).out)
    expected = nextpick.load("m").recommend(3, placement="mail", boost="price < 4 * 3")
    assert [row["item_id"] for row in rows] == ids(expected)
    assert (len(rows), rows[1]["item_id"], rows[1]["price"]) == (3, "40", rec.item(40)["price"])
    cli("recommend", "m", "--all", "--pin", "1=1", "--show", "genres", "--out", "all.csv")
    pinned = pd.read_csv("all.csv").query("source == 'pinned'")
    assert set(pinned["genres"]) == {"History|Family"}
    taste = rec.data.histories.taste
    assert len(pinned) == 600 - np.count_nonzero(taste.values[taste.columns == 0] < 0)
    assert "ITEM=RANK" in cli("recommend", "m", "--pin", "40", status=2).err


def test_a_batch_of_several_blocks_has_each_users_own_list(any_model):
    users = ["1", "300", "600"]
    batch = any_model.recommend_all().query("user_id in @users").reset_index(drop=True)
    assert_same_lists(batch, pd.concat(map(any_model.recommend, users), ignore_index=True))
