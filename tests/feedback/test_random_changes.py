"""Random changes in random batches, with restarts and retrains, against a plain dictionary.

Only the documented commands and routes are used. For a long run, set NEXTPICK_ROUNDS.
"""

import os
import random
import time
from contextlib import ExitStack

import pandas as pd
import pytest
from fastapi.testclient import TestClient

import nextpick
from nextpick.server.app import create_app

# What may be sent, and the value that it must have ever after.
SPELLINGS = {
    "price": [(2.125, 2.125), ("1,50", 1.5), ("3.25", 3.25), (1000, 1000), ("1.234,5", 1234.5)],
    "day": [
        ("2024-01-02", "2024-01-02"),
        ("31/01/2024", "2024-01-31"),
        ("02/28/2024", "2024-02-28"),
        (20240305, "2024-03-05"),
    ],
    "tags": [(["a;b", "c"], ("a;b", "c")), ("c|d", ("c", "d")), ("e, f", ("e", "f")), ([], None)],
    "title": [("One", "One"), ("Two, Too", "Two, Too"), (3, "3")],
}
ITEMS, USERS = [f"i{n}" for n in range(8)], [f"u{n}" for n in range(4)]
EXPORTED = {"u0": ["i0", "i1"], "u1": ["i1", "i2"], "u2": ["i0", "i3"]}


class Shop:
    def __init__(self, seed, folder, database):
        self.rng, self.folder, self.database = random.Random(seed), folder, database
        self.model, self.workers = folder / "model", ExitStack()
        self.edits, self.hidden, self.sent, self.forgotten = {}, set(), {}, set()
        self.removed, self.holders = set(), {}  # for a merged user, who has their exported rows
        self.merged_into = {user: set() for user in USERS}
        self.catalogue = {
            item: {"title": f"Film {item}", "price": 7.0, "day": "2020-01-01", "tags": ("x", "y")}
            for item in ITEMS[:5]
        }
        self.train(False)

    def train(self, with_feedback):
        """On a new export of the catalogue, which drops whatever it does not have."""
        time.sleep(0.01)
        rows = [
            {"item_id": i} | f | {"tags": "|".join(f["tags"])} for i, f in self.catalogue.items()
        ]
        pd.DataFrame(rows).to_csv(self.folder / "items.csv", index=False)
        log = pd.DataFrame(
            [(u, i) for u in EXPORTED for i in EXPORTED[u]], columns=["user", "item"]
        )
        data = nextpick.read(log, items=self.folder / "items.csv")
        data = nextpick.with_feedback(data, self.database) if with_feedback else data
        nextpick.train(data, self.rng.choice(["item-knn", "content", "hybrid"]), out=self.model)
        # An item that the catalogue lacks keeps its sent values, for when it is sent again.
        self.items = {item: dict(fields) for item, fields in (self.edits | self.catalogue).items()}
        self.listed, self.removed = set(self.catalogue), set()
        self.restart()

    def restart(self):
        self.workers.close()
        apps = (create_app(self.model, self.database) for _ in range(2))
        base = "http://localhost:8000"
        self.clients = [self.workers.enter_context(TestClient(app, base_url=base)) for app in apps]

    def send(self, method, route, **request):
        self.rng.choice(self.clients).request(method, f"/v1/{route}", **request).raise_for_status()

    def change_items(self):
        batch = []
        for item in self.rng.choices(ITEMS, k=self.rng.randint(1, 4)):
            batch.append(row := {"item_id": item})
            if self.rng.random() < 0.3:
                row["hidden"] = self.rng.random() < 0.6
                (self.hidden.add if row["hidden"] else self.hidden.discard)(item)
                continue
            self.listed.add(item)
            self.removed.discard(item)
            for field in self.rng.sample(list(SPELLINGS), self.rng.randint(1, 3)):
                row[field], value = self.rng.choice([*SPELLINGS[field], (None, None)])
                for fields in self.items, self.edits:
                    fields.setdefault(item, {})[field] = value
        self.send("POST", "items", json=batch)

    def add_events(self):
        pairs = [(self.rng.choice(USERS), self.rng.choice(ITEMS)) for _ in range(3)]
        self.send("POST", "events", json=[{"user_id": u, "item_id": i} for u, i in pairs])
        for user, item in pairs:
            self.sent.setdefault(user, set()).add(item)

    def forget(self):
        gone = {user := self.rng.choice(USERS)}
        for _ in USERS:
            gone = gone.union(*(self.merged_into[each] for each in gone))
        if any(gone & visitors for each, visitors in self.merged_into.items() if each not in gone):
            return  # how much of a merged history the customer then keeps depends on the training
        self.send("DELETE", "users", params={"user": user})
        for each in gone:
            self.forgotten.add(each)
            self.sent.pop(each, None)
        self.forgotten |= {each for each, holder in self.holders.items() if holder in gone}
        for each, visitors in self.merged_into.items():
            self.merged_into[each] = set() if each in gone else visitors - gone

    def merge(self):
        visitor, customer = self.rng.sample(USERS, 2)
        self.send("POST", "users/merge", json={"from": visitor, "into": customer, "kind": "user"})
        self.sent.setdefault(customer, set()).update(self.sent.pop(visitor, ()))
        self.merged_into[customer].add(visitor)
        for user in USERS:
            if self.holders.get(user, user) == visitor:
                self.holders[user] = customer

    def remove_item(self):
        self.removed.add(item := self.rng.choice(sorted(self.listed)))
        self.send("DELETE", "items", params={"item": item})

    def retrain(self):
        self.catalogue[self.rng.choice(ITEMS[:4])]["price"] += 1
        self.catalogue.pop("i4", None)
        self.train(self.rng.random() < 0.5)

    def check(self):
        def served(**asked):
            answer = self.rng.choice(self.clients).post("/v1/recommend", json=asked | {"k": 99})
            return {
                row["item_id"]: row["title"] for row in answer.raise_for_status().json()["items"]
            }

        shown = {item: self.items[item] for item in self.listed - self.hidden - self.removed}
        assert served() == {item: fields.get("title") or item for item, fields in shown.items()}
        for field in "price", "day":
            for value in {fields.get(field) for fields in shown.values()} - {None}:
                having = {item for item, fields in shown.items() if fields.get(field) == value}
                assert served(where=[f"{field} = {value}"]).keys() == having
        for tag in "a;b", "c", "f", "x":
            having = {item for item, fields in shown.items() if tag in (fields.get("tags") or ())}
            assert served(where=[f"tags has {tag}"]).keys() == having
        for user in USERS:
            own = (u for u in EXPORTED.keys() - self.forgotten if self.holders.get(u, u) == user)
            seen = self.sent.get(user, set()).union(*map(EXPORTED.get, own))
            assert served(user=user).keys() == shown.keys() - seen

    def check_the_library(self):
        library = nextpick.load(self.model, database=self.database)
        for user in USERS:
            rows = self.clients[0].get("/v1/recommend", params={"user": user}).json()["items"]
            ours = library.recommend(user)
            assert dict(zip(ours["item_id"], ours["score"], strict=True)) == pytest.approx(
                {row["item_id"]: row["score"] for row in rows}, abs=1e-5
            )


@pytest.mark.parametrize("seed", range(int(os.environ.get("NEXTPICK_ROUNDS", "2"))))
def test_the_state_equals_a_plain_dictionary(seed, tmp_path, database):
    shop = Shop(seed, tmp_path, database)
    steps = [shop.change_items, shop.add_events, shop.forget, shop.restart, shop.retrain]
    steps += [shop.merge, shop.remove_item]
    with shop.workers:
        for step in shop.rng.choices(steps, [8, 4, 1, 1, 2, 3, 1], k=25):
            step()
            shop.check()
            shop.check_the_library()
