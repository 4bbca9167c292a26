"""In large data, added events wait beside the histories. They must count as if merged."""

import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick.live import trained

TYPES = ["view", "purchase", "refund", "dislike", "add_to_cart", "impression", "frob"]


def random_log(seed, rows, users, items, order, types=TYPES):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(
        {
            "user_id": [f"u{each}" for each in rng.integers(users, size=rows)],
            "item_id": [f"i{each}" for each in rng.integers(items, size=rows)],
            "event": rng.choice(types, rows),
            "quantity": rng.integers(1, 4, rows),
            "session_id": rng.integers(3, size=rows) + 10 * seed,
        }
    )
    if order == "times":
        log["time"] = pd.date_range(f"2024-{seed + 1:02}-01", periods=rows, freq="h")
    elif order == "positions":
        log["position"] = np.arange(rows) + 1000 * seed
    return log


def trained_on(order, model="item-knn", items=None):
    return nextpick.train(random_log(0, 300, 20, 15, order, TYPES[:2]), model, items=items)


def histories(rec):
    users = [f"u{each}" for each in range(24) if rec.knows(f"u{each}")]
    return {u: sorted(rec.user(u)["history"], key=lambda each: each["item_id"]) for u in users}


@pytest.fixture
def waiting(monkeypatch):
    """Make all data count as large, from when it is called."""
    return lambda: monkeypatch.setattr(trained, "FEW_PAIRS", -(10**9))


@pytest.mark.parametrize("order", ["times", "positions", None])
@pytest.mark.parametrize("has_catalogue", [False, True])
def test_waiting_events_count_as_merged_ones_do(order, has_catalogue, waiting, tmp_path):
    items = pd.DataFrame({"item_id": [f"i{n}" for n in range(15)]}) if has_catalogue else None
    merged, rec = trained_on(order, items=items), trained_on(order, items=items)
    tables = [random_log(seed, 25, 24, 15 if has_catalogue else 17, order) for seed in (1, 2, 3)]
    for table in tables:
        merged.add_events(table)
    waiting()
    before = rec.data.histories.taste.values
    for table in tables:
        rec.add_events(table)
    assert rec.data.histories.taste.values is before
    assert histories(rec) == histories(merged)
    for user in "u1", "u2", "u3":
        ours, theirs = (each.recommend(user, k=3, repeat=True) for each in (rec, merged))
        pd.testing.assert_frame_equal(ours, theirs)

    rec.save(tmp_path / "m")
    for each in rec, nextpick.load(tmp_path / "m"):
        assert histories(each) == histories(merged)
        assert len(each.data.sessions) == len(merged.data.sessions)
    for each in rec, merged:
        each.add_events(event_weights={"frob": 2})
    assert histories(rec) == histories(merged)


def test_a_chart_counts_waiting_events_in_its_next_list(waiting):
    rec = trained_on("times", "popular")
    waiting()
    rec.add_events([{"user_id": f"new{n}", "item_id": "hit", "event": "view"} for n in range(30)])
    assert rec.recommend(k=1)["item_id"].tolist() == ["hit"]


def test_waiting_events_are_merged_once_there_are_enough(monkeypatch):
    rec = trained_on("times")
    pairs = len(rec.data.histories.taste.columns)
    monkeypatch.setattr(trained, "FEW_PAIRS", pairs - 3 * trained.PAIRS_PER_ADDED)
    for count in 1, 2, 3:
        rec.add_events([{"user_id": f"new{count}", "item_id": "i1", "event": "view"}])
        assert len(rec.data.histories.taste.columns) == pairs + 3 * (count == 3)
