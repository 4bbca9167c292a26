import json
from pathlib import Path

import pandas as pd
import pytest
from cases import events, ids

import nextpick
from nextpick import Knowledge, NextpickError

ITEMS = pd.DataFrame(
    {
        "id": list("abcd"),
        "genre": ["Comedy", "Horror|Comedy", "Horror", "Drama"],
        "price": [5, 30, 18, 21],
        "rating": [7, 9, 8, 6],
        "votes": 50,
    }
)
NO_HORROR = "age < 18: genre lacks Horror"


def test_preferences_rank_by_weight_without_events():
    model = Knowledge(prefer=["genre has Comedy * 2", "price near 20"])
    lists = nextpick.train(nextpick.read(items=ITEMS), model).recommend()
    assert ids(lists) == list("badc")
    assert lists["reason"].tolist()[1:3] == ["meets genre has Comedy", "meets price near 20"]


def test_rules_follow_the_profile_without_a_users_table():
    model = Knowledge(rules=[NO_HORROR, "mood = sad: prefer genre has Drama"])
    rec = nextpick.train(nextpick.read(items=ITEMS), model)
    assert ids(rec.recommend(profile={"age": 12})) == list("ad")
    assert ids(rec.recommend(profile={"age": "40", "mood": "Sad"})) == list("dbca")
    with pytest.raises(NextpickError, match="Did you mean 'age'"):
        rec.recommend(profile={"agee": 12})
    with pytest.raises(NextpickError, match="age takes a number"):
        rec.recommend(profile={"age": "young"})


@pytest.mark.parametrize("model", ["item-knn", "popular", "content", "hybrid", "inside a hybrid"])
def test_a_hard_rule_holds_for_every_model_and_fallback(model):
    users = pd.DataFrame({"user_id": ["kid", "adult", "newkid"], "age": [10, 40, 9]})
    data = nextpick.read(events({"kid": "a", "adult": "a b c"}), items=ITEMS, users=users)
    rules = Knowledge(rules=[NO_HORROR])
    if model == "inside a hybrid":
        rec = nextpick.train(data, nextpick.Hybrid(parts=[nextpick.ItemKNN(), rules]))
    else:
        rec = nextpick.train(data, model, knowledge=rules)
    rec.add_items([{"id": "e", "genre": "Horror"}])
    lists = rec.recommend_all(diversity=0.5).groupby("user_id")["item_id"].agg(set).to_dict()
    assert lists == {"kid": {"d"}, "newkid": {"a", "d"}, "adult": {"d", "e"}}
    assert ids(rec.recommend(liked="a", profile={"age": 17}, text="horror")) == ["d"]


def test_a_required_condition_holds_for_similar_items_too():
    rec = nextpick.train(
        nextpick.read(items=ITEMS), "content", knowledge=Knowledge(require=["price < 20"])
    )
    assert set(ids(rec.similar_items("b"))) == {"a", "c"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rules": ["age < 18: gnere lacks Horror"]}, "Did you mean 'genre'"),
        ({"rules": ["aeg < 18: genre lacks Horror"]}, "Did you mean 'age'"),
        ({"rules": ["genre lacks Horror"]}, "Cannot read the rule"),
        ({"prefer": ["genre near 3"]}, "needs a number"),
        ({"require": ["__import__('os').getcwd()"]}, "Cannot read the condition"),
    ],
)
def test_a_bad_rule_is_refused_when_it_is_loaded(settings, message):
    data = nextpick.read(items=ITEMS, users=pd.DataFrame({"user_id": [1], "age": [3]}))
    with pytest.raises(NextpickError, match=message):
        nextpick.train(data, Knowledge(**settings))


def test_a_segment_is_shrunk_toward_everyone():
    histories = (
        {f"uk{n}": "a" for n in range(60)} | {f"fr{n}": "b" for n in range(30)} | {"nz0": "c"}
    )
    users = pd.DataFrame({"user_id": list(histories), "country": [user[:2] for user in histories]})
    rec = nextpick.train(nextpick.read(events(histories), users=users), "item-knn")
    french = rec.recommend(profile={"country": "FR"}, k=1).iloc[0]
    assert (french["item_id"], french["source"]) == ("b", "fallback:knowledge")
    assert french["score"] == pytest.approx((30 + 20 * 30 / 91) / (30 + 20))
    assert french["reason"] == "popular with users with country fr"
    assert ids(rec.recommend(profile={"country": "nz"}, k=1)) == ["a"]


def test_an_empty_list_says_what_to_relax(caplog):
    rec = nextpick.train(nextpick.read(items=ITEMS), "knowledge")
    assert rec.recommend(where=["genre has Horror", "price < 10"]).empty
    assert "Without 'price < 10' there would be 2 items" in caplog.text


@pytest.mark.parametrize("heading", ['model = "knowledge"', 'model = "content"\n[knowledge]'])
def test_rules_from_a_toml_file(cli, heading):
    ITEMS.to_csv("items.csv", index=False)
    Path("rules.toml").write_text(
        f'{heading}\nrules = ["{NO_HORROR}"]\nprefer = ["genre has Drama"]\n'
    )
    cli("train", "--items", "items.csv", "--config", "rules.toml", "--out", "m")
    rows = json.loads(cli("recommend", "m", "--profile", "age=9", "--format", "json").out)
    assert [row["item_id"] for row in rows] == ["d", "a"]
