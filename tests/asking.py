"""Asking a server under test."""

import time

import pandas as pd


def listed(client, user=None, **parameters):
    response = client.get("/v1/recommend", params=parameters | ({"user": user} if user else {}))
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["items"])


def ids(client, user=None, **parameters):
    return listed(client, user, **parameters)["item_id"].tolist()


def eventually(condition):
    for _ in range(200):
        if condition():
            return True
        time.sleep(0.05)
    return False
