"""What someone can do who has read the public key, or their own token, from a page."""

import sqlite3
import time
import uuid
from collections import Counter

import httpx
import jwt
import pandas as pd
import pytest
from asking import asked, eventually, ids, item_ids, post

import nextpick
from nextpick.server.rate_limits import RateLimits, client_at

FULL, PUBLIC, SECRET = "f" * 16, "p" * 16, "s" * 32
PLACEMENTS = """
[home]
k = 5
show = ["price"]
explore = 0
give_way_after = 0
public_reasons = true
[cheap]
where = "price < 0"
"""


class Caller:
    """One key at one address, which a proxy passes on."""

    def __init__(self, client, key, address="203.0.113.1"):
        self.client, self.headers = client, {"x-api-key": key, "x-forwarded-for": address}

    def __getattr__(self, method):
        return lambda *given, **more: getattr(self.client, method)(
            *given, headers=self.headers, **more
        )

    def like(self, key=PUBLIC, address="203.0.113.1"):
        return Caller(self.client, key, address)

    def signed_in(self, user):
        return self.like(asked(self, "tokens", user=user)["token"])

    def status(self, route, body):
        return self.post(f"/v1/{route}", json=body).status_code


@pytest.fixture
def serve(connect, database, tmp_path):
    """Start a worker, and return the backend that calls it."""
    (tmp_path / "p.toml").write_text(PLACEMENTS)

    def start(**more):
        more = {"public_key": PUBLIC, "placements": str(tmp_path / "p.toml")} | more
        more.setdefault("trusted_proxies", ["testclient"])
        return Caller(connect(database, FULL, **more), FULL)

    return start


def session():
    return uuid.uuid4().hex


def history(backend, **who):
    answer = backend.get("/v1/users", params=who)
    return {e["item_id"]: e for e in answer.json()["history"]} if answer.is_success else {}


def test_a_user_is_named_only_with_their_token(serve):
    backend = serve()
    public, ada, bob = backend.like(), backend.signed_in(7), backend.signed_in(8)
    for caller in public, bob:
        for user in 7, "nobody":
            assert caller.status("recommend", {"placement": "home", "user": user}) == 403
            assert caller.get(f"/v1/similar?item=1&placement=home&user={user}").status_code == 403
            assert caller.status("events", [{"user_id": user, "item_id": 1}]) == 403
    assert public.status("recommend", {"placement": "home", "session": "guessable"}) == 403
    assert public.status("events", [{"session": "guessable", "item_id": 1}]) == 403
    own = ids(backend, 7, placement="home")
    assert ids(ada, placement="home") == ids(ada, 7, placement="home") == own
    post(ada, "events", {"item_id": own[0], "event": "dislike"})
    assert own[0] not in ids(backend, 7, placement="home")
    assert ada.get("/v1/users?user=7").status_code == ada.status("tokens", {"user": 8}) == 403


def test_a_token_holds_on_every_worker_until_it_expires(serve, later):
    token = asked(serve(), "tokens", user=7, hours=1)["token"]
    other = serve().like(token)
    assert ids(other, placement="home")
    later(days=0.05)
    assert other.status("recommend", {"placement": "home"}) == 401


def test_a_backend_may_sign_tokens_itself(serve):
    backend, soon = serve(token_secret=SECRET), int(time.time()) + 60
    for claims, secret, algorithm, status in (
        ({"sub": 7, "exp": soon, "iat": soon}, SECRET, "HS256", 200),
        ({"sub": "7", "exp": soon}, "x" * 32, "HS256", 401),
        ({"sub": "7", "exp": soon}, None, "none", 401),
        ({"sub": "7"}, SECRET, "HS256", 401),
        ({"sub": "", "exp": soon}, SECRET, "HS256", 401),
        ({"sub": "(guest) 1", "exp": soon}, SECRET, "HS256", 401),
    ):
        browser = backend.like(jwt.encode(claims, secret, algorithm))
        assert browser.status("recommend", {"placement": "home"}) == status, claims


def test_a_token_merges_only_a_session_and_only_into_its_user(serve):
    backend, visit = serve(), session()
    ada = backend.signed_in("ada")
    post(backend, "events", {"user_id": (victim := session()), "item_id": 2})
    post(backend.like(), "events", {"session": visit, "item_id": 1})
    for caller, body in (
        (backend.like(), {"from": visit, "into": "ada"}),
        (ada, {"from": visit, "into": "bob"}),
        (ada, {"from": victim, "kind": "user"}),
        (ada, {"from": 7}),
    ):
        assert caller.status("users/merge", body) == 403
    for each in victim, visit:
        asked(ada, "users/merge", **{"from": each})
    assert set(history(backend, user="ada")) == {"1"}
    assert set(history(backend, user=victim)) == {"2"}


@pytest.mark.parametrize(
    "money",
    [{"event": "purchase"}, {"event": "Order Refunded"}, {"value": 9e11}, {"quantity": -1}],
)
def test_a_browser_posts_no_money(serve, money):
    backend = serve()
    for browser in backend.like(), backend.signed_in(7):
        assert browser.status("events", [{"session": session(), "item_id": 1} | money]) == 403


def test_an_event_without_a_type_is_money_for_a_model_of_orders(serve, model):
    orders = pd.DataFrame({"user_id": [1, 2], "item_id": 1, "event": "purchase"})
    nextpick.train(orders, "popular", items=pd.DataFrame({"item_id": [1], "price": 2}), out=model)
    public, event = serve().like(), {"session": session(), "item_id": 1}
    assert public.status("events", [event]) == 403
    assert public.status("events", [event | {"event": "view"}]) == 200


def test_a_browser_uses_up_no_id_of_the_backends(serve):
    backend = serve()
    ada, item = backend.signed_in(7), ids(backend, 7)[0]
    shown = {"item_id": item, "event": "impression", "id": "order-1001"}
    assert [post(ada, "events", shown)["accepted"] for _ in range(2)] == [1, 0]
    post(backend, "events", shown | {"user_id": 7, "event": "purchase", "value": 5})
    assert backend.get("/v1/results").json()["items"][0]["revenue"] == 5


def test_a_browsers_event_counts_as_of_its_arrival(serve):
    backend, visit = serve(), session()
    post(backend.like(), "events", {"session": visit, "item_id": 1, "time": time.time() + 80_000})
    when = pd.Timestamp(history(backend, session=visit)["1"]["time"]).timestamp()
    assert when == pytest.approx(time.time(), abs=60)


@pytest.fixture
def from_a_file(model, tmp_path, database):
    """Train `popular` on ratings alone, and return a function that retrains it."""
    nextpick.sample_tables(viewers=200)[0].to_csv(tmp_path / "ratings.csv", index=False)
    nextpick.train(tmp_path / "ratings.csv", "popular", out=model)
    (tmp_path / "p.toml").write_text("[home]\nk = 5\nexplore = 0")
    return lambda: nextpick.retrain(model, database=database)


def test_a_browser_creates_no_item(serve, from_a_file, tmp_path):
    public = serve().like()
    spam = [{"session": session(), "item_id": "spam"} for _ in range(300)]
    assert post(public, "events", *spam)["accepted"] == 0
    assert "spam" not in from_a_file().data.items.ids

    post(public, "events", {"session": session(), "item_id": 12})  # until the export loses it
    ratings = pd.read_csv(tmp_path / "ratings.csv")
    ratings[ratings["film_id"] != 12].to_csv(tmp_path / "ratings.csv", index=False)
    assert "12" not in from_a_file().data.items.ids


def test_one_client_has_the_say_of_a_household(serve, from_a_file, model):
    backend, before = serve(rate_limit=0), nextpick.load(model, database=False).data
    target, wanted = before.items.ids[before.fans.argsort()[:2]]
    visits = [session() for _ in range(330)]
    for some in visits[:2], visits[2:]:
        post(backend.like(), "events", *({"session": s, "item_id": target} for s in some))
    for number in range(8):
        someone = backend.like(address=f"198.51.100.{number}")
        post(someone, "events", {"session": session(), "item_id": wanted})
    after = from_a_file().data
    gains = [
        after.fans[after.items.find(e)] - before.fans[before.items.find(e)]
        for e in (target, wanted)
    ]
    assert gains == [3, 8]
    restarted = serve()
    for visit in visits[0], visits[-1]:  # whose own lists it still shapes
        assert history(restarted, session=visit)[target]["count"] == 1


def test_one_client_wins_no_ab_test(serve, model):
    backend = serve(variants={"same": (model, 0.5)}, rate_limit=0)
    for _ in range(40):
        answer = asked(backend.like(), session=(visit := session()), placement="home")
        clicks = [{"session": visit, "item_id": e, "event": "click"} for e in item_ids(answer)]
        post(backend.like(), "events", *(clicks if answer["variant"] == "same" else ()))
    for number in range(6):
        asked(backend.like(address=f"198.51.100.{number}"), session=session(), placement="home")
    results = backend.get("/v1/results").json()
    assert results["comparisons"][0]["users"] + results["comparisons"][0]["control_users"] == 3 + 6
    assert sum(row["clicks"] for row in results["items"]) == 3 * 5


def test_a_hidden_item_is_an_unknown_one(serve):
    backend = serve()
    post(backend, "events", {"user_id": "ada", "item_id": 12, "rating": 5})
    ada, title = backend.signed_in("ada"), backend.get("/v1/items?item=12").json()["title"]
    assert title in str(asked(ada, placement="home"))
    post(backend, "items", {"item_id": 12, "hidden": True})
    assert title not in str(asked(ada, placement="home"))

    def told(item):
        answers = [
            ada.get("/v1/similar", params={"item": item, "placement": "home"}),
            ada.post("/v1/events", json=[{"item_id": item}]),
            *(
                ada.post("/v1/recommend", json={"placement": "home"} | options)
                for options in (
                    {"liked": [item], "disliked": [item]},
                    {"basket": [item], "allow": [item]},
                    {"where": f"title = '{item}'"},
                )
            ),
        ]
        bodies = [each.json() | {"list_id": 0} for each in answers]
        return str(bodies).replace(item, "?")

    assert told(title) == told(title[:-1])
    assert title not in told("12")


def test_nothing_tells_of_fields_that_are_not_shown(serve):
    public = serve().like()
    assert "price" not in str(asked(public, placement="cheap"))
    private, unknown = (
        public.post("/v1/recommend", json={"placement": "home", "where": f"{name} has x"})
        for name in ("blurb", "blurp")
    )
    assert (private.status_code, private.text) == (403, unknown.text)


def test_a_client_that_asks_too_much_waits_and_others_do_not(serve, tmp_path):
    one, two = (serve(rate_limit=0.2, limits_file=tmp_path / "limits") for _ in range(2))
    answers = [each.like().get("/v1/recommend?placement=home") for each in [one, two] * 5]
    assert Counter(each.status_code for each in answers)[200] <= 7
    assert answers[-1].status_code == 429
    assert int(answers[-1].headers["retry-after"]) >= 1
    assert ids(one, placement="home")
    assert ids(two.like(address="203.0.113.2"), placement="home")
    forged = one.like(address="198.51.100.9, 203.0.113.1")  # the proxy adds the last
    assert forged.get("/v1/recommend?placement=home").status_code == 429


def test_only_a_trusted_proxy_names_the_client(serve):
    backend = serve(rate_limit=0.1, trusted_proxies=["10.0.0.1"])
    callers = (backend.like(address=f"198.51.100.{n}") for n in range(6))
    assert [each.get("/v1/recommend?placement=home") for each in callers][-1].status_code == 429


def test_a_flood_of_events_and_a_huge_body_are_refused(serve):
    backend = serve()
    batch = [{"session": "s" * 16, "item_id": 1}] * 1000
    assert [backend.like().status("events", batch) for _ in range(3)] == [200, 200, 429]
    for caller, count in (backend.like(), 100_000), (backend, 10_001):
        assert caller.status("recommend", {"exclude_from": [{"item_id": 1}] * count}) == 422
    assert (
        backend.like(address="::9").status("recommend", {"placement": "home", "liked": [1] * 201})
        == 422
    )


def test_a_query_carries_only_the_newest_events(serve, monkeypatch):
    monkeypatch.setattr("nextpick.data.fresh.MOST_FROM_BROWSERS", 3)
    monkeypatch.setattr("nextpick.data.fresh.MOST_OF_A_USER", 5)
    backend = serve()
    post(backend, "events", {"user_id": "ada", "item_id": 20})
    post(backend.signed_in("ada"), "events", *({"item_id": n} for n in range(1, 10)))
    post(backend, "events", *({"user_id": "bob", "item_id": n} for n in range(1, 10)))
    for each in backend, serve():
        assert set(history(each, user="ada")) == {"20", "7", "8", "9"}
        assert set(history(each, user="bob")) == set("56789")


def test_the_owner_cleans_up_after_a_flood(serve, later):
    backend, other, (early, flood, late) = serve(), serve(), (session() for _ in range(3))
    post(backend.like(), "events", {"session": early, "item_id": 1})
    later(days=1)
    since = time.time()
    post(backend.like(), "events", {"session": flood, "item_id": 1})
    ids(backend.like(), session=flood, placement="home")
    post(backend, "events", {"user_id": "ada", "item_id": 1})
    post(backend.signed_in("ada"), "events", {"item_id": 2})
    span = {"key": "public", "since": since, "until": time.time()}
    post(backend.like(), "events", {"session": late, "item_id": 1})
    assert history(other, session=flood)
    assert backend.like().delete("/v1/events", params=span).status_code == 403
    assert backend.delete("/v1/events", params=span).json() == {"deleted": 1}
    assert eventually(lambda: not history(other, session=flood))
    assert [len(history(other, session=each)) for each in (early, late)] == [1, 1]
    assert len(history(other, user="ada")) == 2
    assert backend.get("/v1/results").json()["items"] == []


def test_limits_refill_and_slow_lists_count_as_several(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    limits = RateLimits(10, None)
    assert [limits.wait_to_ask(1, 0) > 0 for _ in range(301)] == [False] * 300 + [True]
    now[0] += 1
    assert sum(limits.wait_to_ask(1, 0) == 0 for _ in range(50)) == 10
    limits.charge(1, seconds=0.055)
    assert limits.overdue(1) == pytest.approx(5)
    assert [limits.hold(2) for _ in range(150)][99::50] == [0, pytest.approx(1)]


def test_an_ipv6_client_is_its_network():
    def number(address):
        return client_at(address, b"key")

    assert number("2001:db8::1") == number("2001:db8::2") != number("2001:db8:0:1::1")
    assert number("::ffff:203.0.113.1") == number("203.0.113.1") != number("::ffff:203.0.113.2")


def test_two_real_workers_share_the_limit_and_store_no_address(launch, model, tmp_path):
    (tmp_path / "placements.toml").write_text(PLACEMENTS)
    keys = {"NEXTPICK_API_KEY": FULL, "NEXTPICK_PUBLIC_KEY": PUBLIC}
    address, _ = launch("--workers=2", "--rate-limit=0.2", **keys)
    public, started = Caller(httpx, PUBLIC, "203.0.113.77"), time.monotonic()
    event = [{"session": session(), "item_id": 1}]
    statuses = Counter(
        public.post(f"{address}/v1/events", json=event).status_code for _ in range(25)
    )
    assert 0 < statuses[200] <= 6 + 0.2 * (time.monotonic() - started)
    assert statuses[200] + statuses[429] == 25
    assert public.like(address="203.0.113.78").post(f"{address}/v1/events", json=event).is_success
    with sqlite3.connect(f"{model}.feedback.db") as store:
        assert set(store.execute("select sender from nextpick_events")) == {("public",)}
        assert "203.0.113" not in "".join(store.iterdump())


def test_a_session_is_never_a_users_id_where_the_models_users_are_sessions(serve, model, tmp_path):
    clicks = pd.DataFrame({"session_id": list("aabbc"), "item_id": [1, 2, 1, 3, 2]})
    nextpick.train(clicks, "item-knn", out=model)
    (tmp_path / "p.toml").write_text("[home]\nk = 2")
    backend, ada, visit = serve(), "ada.lovelace@shop.example", session()
    post(backend, "events", {"user_id": ada, "item_id": 1}, {"session": visit, "item_id": 1})
    for name, status in (ada, 403), (visit, 200):
        assert backend.like().status("recommend", {"placement": "home", "session": name}) == status
        assert backend.like().status("events", [{"session": name, "item_id": 2}]) == status
        assert backend.signed_in("bob").status("users/merge", {"from": name}) == status


def test_impressions_make_no_users_and_a_muted_event_overrules_no_later_one(serve, from_a_file):
    backend, visits = serve(), [session() for _ in range(4)]
    post(
        backend.like(),
        "events",
        *({"session": s, "item_id": 12, "event": "dislike"} for s in visits),
    )
    post(backend.like(), "events", {"session": session(), "item_id": 12, "event": "impression"})
    asked(backend, "users/merge", **{"from": visits[-1], "into": "zed"})
    post(backend, "events", {"user_id": "zed", "item_id": 12, "event": "purchase"})
    assert len(from_a_file().data.users) == 200 + 3 + 1
    assert history(serve(), user="zed")["12"]["opinion"] == "liked"
