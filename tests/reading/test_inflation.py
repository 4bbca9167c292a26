import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick.reading.inflation import COPIED, FLOODED


@pytest.fixture
def log():
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**7, 6000), "s")
    users, items = rng.integers(1, 500, 6000), rng.integers(1, 60, 6000)
    return pd.DataFrame({"user": users, "item": items, "time": times})


def fates(frame, **options):
    return nextpick.read(frame, **options).accounts[0].rows


def with_visitors(log, items, **columns):
    visitors = {"user": 10_000 + np.arange(len(items)), "item": items, "time": log["time"].max()}
    return pd.concat([log, pd.DataFrame(visitors | columns)])


@pytest.mark.parametrize("copies", [2, 3, 4])
@pytest.mark.parametrize("columns", [["user", "item", "time"], ["user", "item"]])
def test_copies_go_and_real_repeats_stay(log, copies, columns):
    log = pd.concat([log, log[:60]])[columns]
    assert COPIED not in fates(log)
    copied = pd.concat([log] * copies).sample(frac=1, random_state=0)
    copied["row"] = np.arange(len(copied)) + 0.5
    assert fates(copied) == fates(log) | {COPIED: (copies - 1) * len(log)}


def test_rows_that_came_after_the_copying_stay(log):
    assert fates(pd.concat([log, log[:5800]])) == fates(log) | {COPIED: 5800}


def test_a_log_of_plays_without_times_stays(log):
    plays = np.random.default_rng(0).geometric(0.2, len(log)) + 1
    assert COPIED not in fates(log.loc[log.index.repeat(plays), ["user", "item"]])


@pytest.mark.parametrize(("days", "rows", "rejected"), [(200, 1, 1), (1, 1, 0), (200, 600, 0)])
def test_only_a_few_rows_in_the_future_are_typing_errors(log, days, rows, rejected):
    log.loc[: rows - 1, "time"] = pd.Timestamp.now("UTC").tz_localize(None).floor("s")
    log.loc[: rows - 1, "time"] += pd.Timedelta(days=days)
    assert fates(log).get("rejected", 0) == rejected


def test_a_flood_is_cut_to_the_usual_number(log):
    usual = np.tile(np.arange(1, 60), 20)
    assert FLOODED not in fates(with_visitors(log, usual))
    flooded = with_visitors(log, np.append(usual, np.full(4000, 7)))
    data = nextpick.read(flooded)
    assert data.accounts[0].rows[FLOODED] == pytest.approx(4000, abs=10)
    assert len(data.users) == flooded["user"].nunique() - data.accounts[0].rows[FLOODED]
    assert FLOODED not in fates(flooded, columns={"automatic": "none"})


def test_purchases_are_no_flood(log):
    viewed, flood = log.assign(event="view"), np.full(4000, 7)
    assert FLOODED in fates(with_visitors(viewed, flood, event="view"))
    assert FLOODED not in fates(with_visitors(viewed, flood, event="purchase"))
    orders = with_visitors(log, flood)
    assert FLOODED not in fates(orders.assign(quantity=1 + np.arange(len(orders)) % 2))
    assert FLOODED not in fates(orders.assign(order_id=orders["user"] + 50_000))


def test_where_nearly_everyone_has_one_event_nothing_is_a_flood(log):
    items = np.append(np.tile(np.arange(1, 60), 100), np.full(4000, 7))
    assert FLOODED not in fates(with_visitors(log, items))
