"""The comparison that many tests rest on must itself be able to fail."""

import pandas as pd
import pytest
from cases import assert_same_lists


def listed(items, scores):
    return pd.DataFrame({"rank": [1, 2, 3], "item_id": list(items), "score": scores})


@pytest.mark.parametrize("items", ["abc", "bac"])
def test_a_swap_by_rounding_is_excused(items):
    assert_same_lists(listed("abc", [2, 2 - 1e-7, 1]), listed(items, [2 + 1e-7, 2, 1]))


@pytest.mark.parametrize(
    ("items", "scores"),
    [
        ("bac", [2, 2, 1]),  # ties break by a fixed rule
        ("abx", [2, 2, 1]),
        ("xbc", [2 + 1e-7, 2, 1]),
        ("acb", [2 + 1e-7, 2, 1]),
        ("aac", [2 + 1e-7, 2, 1]),
        ("abc", [2.002, 2, 1]),
    ],
)
def test_any_other_difference_is_not(items, scores):
    with pytest.raises(AssertionError):
        assert_same_lists(listed("abc", [2, 2, 1]), listed(items, scores))
