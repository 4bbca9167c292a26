import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextpick


def tastes(**columns):
    log = pd.DataFrame(
        {"user": "u", "item": list("abcdef")[: len(next(iter(columns.values())))]} | columns
    )
    return nextpick.read(log).histories.taste.values.tolist()


def test_a_lone_minus_one_is_seen_and_liked_but_not_rated():
    data = nextpick.read(pd.DataFrame({"user": "u", "item": list("abc"), "rating": [-1, 8, 6]}))
    assert data.histories.taste.values.tolist() == [1, 1, 0]
    np.testing.assert_array_equal(data.histories.rating, [np.nan, 8, 6])


def test_minus_one_beside_plus_one_is_a_dislike():
    assert tastes(rating=[1, -1]) == [1, -1]


def test_a_rating_of_zero_is_seen():
    rec = nextpick.train(
        nextpick.read(pd.DataFrame({"user": [1, 1, 2], "item": list("abb"), "rating": [5, 0, 5]}))
    )
    assert rec.recommend(1).empty


def test_events_add_up_damped_and_a_return_is_no_interest():
    usual, _, _, huge, returned = tastes(quantity=[2, 2, 2, 80_995, -3])
    assert (usual, returned) == (1, 0)
    assert 1 < huge < 20
    assert tastes(item=list("aaab"), quantity=[1, 1, 1, 1]) == [2, 1]


def test_event_types_have_weights_that_can_be_set():
    log = pd.DataFrame(
        {
            "user": "u",
            "item": list("abcd"),
            "event": ["view", "add_to_cart", "Buy", "remove_from_cart"],
        }
    )
    assert nextpick.read(log).histories.weight.tolist() == [1, 3, 5, 0]
    assert nextpick.read(log, event_weights={"buy": 9}).histories.weight.tolist() == [1, 3, 9, 0]
    with pytest.raises(nextpick.NextpickError, match="Did you mean 'view'"):
        nextpick.read(log, event_weights={"veiw": 1})


@given(
    st.lists(st.tuples(*[st.integers(1, 4)] * 4), min_size=1, max_size=40),
    st.sampled_from([None, "time", "position"]),
)
def test_merging_equals_a_group_by(rows, timed):
    log = pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"])
    log["timestamp"] += 1_700_000_000 * (timed == "time")
    histories = nextpick.read(log if timed else log.drop(columns="timestamp")).histories
    pairs = (log.sort_values("timestamp", kind="stable") if timed else log).groupby(
        ["user", "item"]
    )
    assert histories.rating.tolist() == pairs["rating"].last().tolist()
    assert histories.counts.tolist() == pairs.size().tolist()
    if timed:
        assert getattr(histories, timed).tolist() == pairs["timestamp"].max().tolist()
