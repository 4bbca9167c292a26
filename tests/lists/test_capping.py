"""Batch lists that offer no item to more users than it has units."""

from collections import Counter

import boutique
import numpy as np
import pytest

import nextpick
from nextpick.lists import capping
from nextpick.support.errors import NextpickError, collected_notes


def stocked(most, seed=0):
    ratings, items, _ = nextpick.sample_tables(viewers=80)
    units = np.random.default_rng(seed).integers(1, most + 1, len(items))
    rec = nextpick.train(ratings, "item-knn", items=items.assign(units=units))
    return rec, dict(zip(items.iloc[:, 0].astype(str), units.tolist(), strict=True))


@pytest.mark.parametrize(("most", "seed"), [(1, 0), (3, 1), (10, 2)])
def test_it_is_the_greedy_choice_by_score(most, seed):
    rec, units = stocked(most, seed)
    every = rec.recommend_all(1000).astype({"item_id": str})
    every = every[every["source"] == "item-knn"].sort_values("rank", kind="stable")
    wanted, left, expected = Counter(), dict(units), set()
    for user, item in every.sort_values("score", ascending=False, kind="stable")[
        ["user_id", "item_id"]
    ].values.tolist():
        if wanted[user] < 3 and left[item]:
            wanted[user], left[item] = wanted[user] + 1, left[item] - 1
            expected.add((user, item))
    rows = rec.recommend_all(3, cap="units", sequels=False).astype({"item_id": str})
    own = rows[rows["source"] == "item-knn"]
    assert set(zip(own["user_id"], own["item_id"], strict=True)) == expected
    assert rows["item_id"].tolist() != rec.recommend_all(3)["item_id"].tolist()


def test_shallow_rounds_fill_the_lists_and_keep_the_limits(monkeypatch):
    monkeypatch.setattr(capping, "MOST_CELLS", 1)
    rec, units = stocked(2)
    rows = rec.recommend_all(4, cap="units", max_per={"genres": 2}, pin={12: 1}, show="genres")
    assert all(n <= units[str(item)] for item, n in Counter(rows["item_id"]).items())
    assert rows["rank"][rows["item_id"].astype(str) == "12"].tolist() == [1] * units["12"]
    for _, own in rows.groupby("user_id"):
        assert max(Counter("|".join(own["genres"]).split("|")).values()) <= 2
    assert len(rec.recommend_all(4, cap="units")) == 4 * 80


def test_each_size_has_its_own_units_and_a_blank_is_no_limit():
    items = boutique.catalogue(markets=None).assign(stock=1)
    with collected_notes() as notes:
        rows = boutique.trained(items).recommend_all(3, cap="stock", reasons=True)
    assert sorted(rows["item_id"]) == sorted(items["sku"])
    assert not rows.duplicated(["user_id", "product_id"]).any()
    assert all(rows["reason"])
    assert "too few items are left" in notes[-1]
    rec = boutique.trained(items.assign(units=[30] + [None] * 35))
    assert rec.recommend_all(3, cap="units").equals(rec.recommend_all(3))
    with pytest.raises(NextpickError, match="field of numbers"):
        rec.recommend_all(cap="size")
