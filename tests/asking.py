"""Asking a server under test."""

import time

import pandas as pd


def listed(client, user=None, **parameters):
    response = client.get("/v1/recommend", params=parameters | ({"user": user} if user else {}))
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["items"])


def ids(client, user=None, **parameters):
    return list(listed(client, user, **parameters).get("item_id", ()))


def eventually(condition):
    for _ in range(200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def post(client, route, *rows):
    answer = client.post(f"/v1/{route}", json=rows)
    assert answer.status_code == 200, answer.text
    return answer.json()


def asked(client, route="recommend", **body):
    answer = client.post(f"/v1/{route}", json=body)
    assert answer.status_code == 200, answer.text
    return answer.json()


def item_ids(answer):
    return [row["item_id"] for row in answer["items"]]
