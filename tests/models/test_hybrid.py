import re

import numpy as np
import pytest
from cases import assert_same_lists, ids, two_groups

import nextpick
from nextpick import Content, Hybrid, ItemKNN
from nextpick.cli.inputs import with_settings
from nextpick.registry import build


def test_random_tags_do_not_spoil_the_best_part():
    log, items = two_groups()
    items["genre"] = np.random.default_rng(0).choice(["p", "q", "r"], len(items))
    lists = nextpick.train(nextpick.read(log, items=items), "hybrid").recommend_all(k=3)
    assert (lists["user_id"].str[0] == lists["item_id"].str[0]).mean() > 0.95


def test_one_part_alone_keeps_its_order(films):
    alone, inside = (
        nextpick.train(films, m).recommend(5) for m in (ItemKNN(), Hybrid(parts=[ItemKNN()]))
    )
    assert_same_lists(inside, alone.assign(score=alone["score"] / alone["score"].mean()))


def test_the_score_is_the_weighted_mean_and_reasons_give_its_shares(films):
    def scaled(model):
        scores = nextpick.train(films, model).recommend(5, k=400).query("source == @model.name")
        return scores.set_index("item_id")["score"] / scores["score"][:10].mean()

    parts = 0.6 * scaled(ItemKNN()), 0.4 * scaled(Content())
    for row in nextpick.train(films, Hybrid(weights=[3, 2])).recommend(5, k=3).itertuples():
        assert row.score == pytest.approx(sum(part[row.item_id] for part in parts), rel=1e-4)
        share = int(re.search(r"because of [^;]* \(item-knn, (\d+)%\)", row.reason)[1])
        assert share == round(100 * parts[0][row.item_id] / row.score)


def test_a_new_item_competes_through_its_content():
    log, items = two_groups()
    rec = nextpick.train(nextpick.read(log, items=items), "hybrid")
    rec.add_items([{"item_id": "new", "genre": "xgenre"}])
    lists = rec.recommend("x1", k=6)
    assert lists.set_index("item_id")["source"]["new"] == "hybrid"
    assert "new" not in ids(rec.recommend("y1", k=5))


def test_parts_and_their_settings_from_options_and_tables():
    config = {"near": {"model": "hybrid", "weight": 2, "user-knn": 1, "popular": {"half_life": 3}}}
    pairs = [("item-knn", "0.7"), ("item-knn.neighbors", "5")]
    assert repr(build("hybrid", with_settings(config, pairs))) == (
        "Hybrid(parts=[Hybrid(parts=[UserKNN(), Popular(half_life=3.0)], weights=[1.0, 1.0]), "
        "ItemKNN(neighbors=5)], weights=[2.0, 0.7])"
    )


@pytest.mark.parametrize("settings", [{"item-knn": 0}, {"item-knn": "much"}, {"itemknn": 1}])
def test_bad_parts_are_refused(settings):
    with pytest.raises(nextpick.NextpickError):
        build("hybrid", settings)
