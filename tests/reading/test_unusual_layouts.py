"""Kinds of misreading that exports written without a look at the reader brought out."""

import numpy as np
import pandas as pd
import pytest
from shop import LIKED, LINES, laid_out, liked_in, pairs, roles_in

import nextpick
from nextpick import NextpickError

ROW = np.arange(60)
PLAIN = {"user_id": "buyer", "item_id": "good"}
RELAYS = [f"r{n}@relay.test" for n in ROW]


@pytest.mark.parametrize(
    ("columns", "user"),
    [
        ({"Buyer Email": "r" + LINES["order"].astype(str), "Buyer Username": ROW // 12}, 1),
        ({"customer_id": ROW, "email": [f"b{n // 12}@shop.test" for n in ROW]}, 1),
        ({"email": RELAYS, "device_id": ROW // 30, "customer_name": ROW // 20}, 0),
        ({"device_id": ROW // 6, "distinct_id": ROW // 12}, 1),
    ],
)
def test_the_user_is_the_id_that_lasts(columns, user):
    data = nextpick.read(laid_out(**columns, item="good"))
    assert data.roles["user"] == [list(columns)[user]]
