"""Items without events stand where the items that are described like them are picked."""

import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick.auto.new_items import NewItems
from nextpick.data.queries import Queries


@pytest.fixture(scope="module")
def workshop():
    """Whoever has a maker's drill buys its batteries, which share no word with it."""
    rng = np.random.default_rng(0)
    items = (
        pd.DataFrame(
            [
                (maker, kind, f"{kind}{maker} colour{rng.integers(4)} model{maker}x{kind}{n}")
                for maker in range(12)
                for kind in ("drill", "battery")
                for n in range(25)
            ],
            columns=["maker", "kind", "title"],
        )
        .rename_axis("item_id")
        .reset_index()
    )
    rows = [
        (user, 50 * (user % 12) + start + n)
        for user in range(1500)
        for start in (0, 25)
        for n in rng.choice(24, 2, replace=False)
    ]
    return nextpick.read(
        pd.DataFrame(rows, columns=["user_id", "item_id"]), items=items[["item_id", "title"]]
    )


def test_a_new_battery_is_linked_to_its_makers_drills(workshop):
    model = NewItems(parts=[nextpick.Content()]).fitted(workshop)
    drills, new_batteries = np.arange(0, 600, 50), np.arange(49, 600, 50, dtype=np.int32)
    scorer = model.scorer(Queries.of_items(drills, 600))
    assert np.nanargmax(scorer.at(np.tile(new_batteries, (12, 1))), axis=1).tolist() == [*range(12)]
    assert np.isnan(scorer.at(np.tile(new_batteries - 1, (12, 1)))).all()
    weights = dict(zip(model.parts[0].space.terms, model.weights, strict=True))
    assert weights["battery3"] > 1.3 * weights["colour1"]


def test_auto_ranks_new_and_added_items_by_it(workshop, tmp_path):
    rec = nextpick.train(workshop, nextpick.Auto(combine="ranker"), out=tmp_path / "m")
    rec = nextpick.load(tmp_path / "m")
    rec.add_items([{"item_id": f"added{n}", "title": f"battery{n} colour0"} for n in range(12)])
    rec.save(tmp_path / "m")
    for each in rec, nextpick.load(tmp_path / "m"):
        for maker in range(12):
            for pool in [str(50 * n + 49) for n in range(12)], [f"added{n}" for n in range(12)]:
                rows = each.recommend(liked=[50 * maker, 50 * maker + 1], allow=pool, k=1)
                assert str(rows["item_id"][0]) == pool[maker]


def test_evaluate_holds_out_whole_items(workshop):
    found = nextpick.evaluate(workshop, "content", split="items")
    held = found.measures.split.among
    assert "115 items held out whole" in found.method
    assert not found.measures.split.train.fans[workshop.items.positions(held)].any()
    table = found.table.set_index("model")
    assert table.index.tolist() == ["content"]
    assert table.loc["content", "recall"] > 5 * 10 / len(held)
