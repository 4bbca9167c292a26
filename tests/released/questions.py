"""What is asked of the files that releases wrote, both when they are made and in the tests."""

import numpy as np

import nextpick
from nextpick.models.settings import learned, setting


class Underdog(nextpick.Model):
    """The plug-in of docs/architecture.md."""

    name = "underdog"
    needs = ("histories", "ratings")
    personal = False

    doubt: float = setting(5.0, "Viewings added to each item's.", least=0, search=(1, 100))
    shares: np.ndarray = learned("items")

    def fit(self, data):
        self.shares = data.fans / (data.histories.taste.column_counts() + self.doubt)

    def score(self, queries):
        return np.tile(self.shares.astype(np.float32), (len(queries), 1))


# Each is a method of the recommender, and its arguments.
USUAL = [
    ("recommend", {"user": "51"}),
    ("recommend", {"user": "68", "where": "price < 7", "exclude": ["3"]}),
    ("recommend", {"user": "65", "repeat": True}),
    ("recommend", {"user": "63", "diversity": 0.3, "k": 5}),
    ("recommend", {"liked": ["12", "40"], "disliked": ["3"]}),
    ("recommend", {"profile": {"age": 14}}),
    ("recommend", {"text": "a heist in space", "k": 5}),
    ("recommend", {"prefer": "genres has Comedy", "k": 5}),
    ("recommend", {}),
    ("similar_items", {"item": "12", "k": 5}),
    ("similar_users", {"user": "51", "k": 5}),
]
PREDICTIONS = [("predict", {"pairs": [{"user_id": 51, "film_id": film} for film in (1, 2, 30)]})]
WITH_AGES = [
    ("recommend", {"user": "51", "k": 30}),
    ("recommend", {"profile": {"age": 14}, "k": 30}),
    ("recommend", {"profile": {"age": 30}, "liked": ["12"], "k": 30}),
]
ADDED = [
    ("recommend", {"user": "ada"}),
    ("recommend", {"user": "51", "allow": ["unwatched"]}),
    ("similar_items", {"item": "unwatched", "k": 5}),
]
ADDRESSES = [
    *(f"/v1/recommend?user={user}" for user in (51, 25, 27, "ada", "bob", "")),
    "/v1/recommend?user=51&where=price<1",
    "/v1/recommend?user=51&where=release_date>=2025-03-01",
    "/v1/similar?item=posted",
    "/v1/similar?user=51",
]


def answer(recommender, method, arguments):
    rows = getattr(recommender, method)(**arguments)
    kept = [name for name in ("item_id", "title", "score", "source") if name in rows]
    return rows[["user_id", *kept] if method == "similar_users" else kept].to_dict("list")
