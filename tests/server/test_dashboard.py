"""The dashboard in Chromium, against a real server."""

import re
import shutil
import socket
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import httpx
import pandas as pd
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

import nextpick
from nextpick.auto.model import Auto
from nextpick.lists.cards import card_layout
from nextpick.registry import MODELS
from nextpick.server.app import create_app
from nextpick.server.plain_words import METHODS, choice_of

pytestmark = pytest.mark.xdist_group("page")

KEY, PUBLIC_KEY = "a-key-that-is-long-enough", "a-public-key-that-is-long"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
NASTY = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>" + "W" * 80
PLACEMENTS = """
[home]
k = 5
pin = { "12" = 1 }
boost = ["price > 5 * 2"]
show = ["genres"]
exclude_from = "never.csv"

[product]
k = 4

[cart]
k = 3
where = ["price < 5"]
"""

both_widths = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
on_a_phone = pytest.mark.parametrize("size", [PHONE], ids=["phone"])


@contextmanager
def serving(model, **more):
    app = create_app(model, f"{model}.feedback.db", **more)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while not server.started:
                assert thread.is_alive()
                time.sleep(0.02)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def picture_host():
    """Its address, and the headers of the requests that it has had."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="60"/>')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.fixture(scope="module")
def shop(tmp_path_factory, picture_host):
    """A client of a server with pictures, placements, and an A/B test that the control wins."""
    folder = tmp_path_factory.mktemp("shop")
    ratings, items, users = nextpick.sample_tables(viewers=600)
    items["poster"] = [f"{picture_host[0]}/{each}.svg" for each in items["film_id"]]
    data = nextpick.read(ratings, items=items, users=users)
    nextpick.train(data, Auto(signals=["item-knn"], combine="single")).save(folder / "shop")
    nextpick.train(data, "popular").save(folder / "charts")
    (folder / "placements.toml").write_text(PLACEMENTS)
    (folder / "never.csv").write_text("item_id\n399\n")
    around = {
        "placements": str(folder / "placements.toml"),
        "variants": {"charts": (folder / "charts", 0.5)},
    }
    with serving(folder / "shop", **around) as address, httpx.Client(base_url=address) as client:
        clicks = []
        for user in range(1000, 1260):
            shown = client.get("/v1/recommend", params={"user": user, "placement": "home"}).json()
            if shown["variant"] == "control":
                item = shown["items"][0]["item_id"]
                clicks.append({"user_id": user, "item_id": item, "event": "click"})
        client.post("/v1/events", json=clicks).raise_for_status()
        yield client


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def size():
    return DESKTOP


@pytest.fixture
def page(browser, size):
    with closing(browser.new_page(viewport=size)) as page:
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda m: "Content Security" in m.text and problems.append(m.text))
        yield page
        assert not problems


@pytest.fixture
def visit(page, shop):
    def open_at(**state):
        page.goto(f"{shop.base_url}/#{urlencode(state, doseq=True)}")
        expect(page.locator("#heading")).not_to_be_empty()

    return open_at


def titles(page):
    return page.locator("#list .title")


def listed(shop, route="/v1/recommend", **asked):
    answer = shop.get(route, params=asked | {"preview": True})
    return [row["title"] for row in answer.json()["items"]]


def unfold(page, selector):
    """On a phone the history and the controls start folded."""
    if page.locator(selector).get_attribute("open") is None:
        page.locator(f"{selector} > summary").click()


def add_filter(page, field, test, value):
    unfold(page, "#controls")
    page.locator("#field").select_option(field)
    page.locator("#operator").select_option(test)
    page.locator("#value").fill(value)
    page.keyboard.press("Enter")


def assert_fits(page):
    assert page.locator("html").evaluate("e => e.scrollWidth <= e.clientWidth")


@both_widths
def test_a_users_cards_show_their_fields_beside_the_history(page, visit, shop):
    visit()
    page.get_by_label("View as user", exact=True).fill("7")
    page.keyboard.press("Enter")
    expect(titles(page)).to_have_text(listed(shop, user=7, k=12))

    user = shop.get("/v1/users?user=7").json()
    expect(page.locator("#person")).to_contain_text(user["facts"]["country"])
    unfold(page, "#person details")
    page.get_by_role("button", name="Show earlier").click()
    newest_first = [entry["title"] for entry in reversed(user["history"])]
    expect(page.locator("#history .title")).to_have_text(newest_first[:33])

    add_filter(page, "price", "<", "4")
    asked = {"user": 7, "k": 12, "where": "price < 4", "show": ["price", "genres"], "preview": True}
    rows = shop.get("/v1/recommend", params=asked).json()["items"]
    fields = [f"Price{row['price']:.2f}Genres{', '.join(row['genres'])}" for row in rows]
    expect(page.locator("#list .fields")).to_contain_text(fields)
    assert not re.search(r"\d\.\d{3}|fallback|auto", page.locator("#list").inner_text())
    assert_fits(page)


def test_reload_and_back_keep_the_likes_filters_and_user(page, visit):
    visit(user=7)
    chips, liked = page.locator(".chip span"), titles(page).first.inner_text()
    page.get_by_role("button", name=f"Like: {liked}", exact=True).click()
    expect(chips).to_have_text([f"Like: {liked}"])
    unfiltered = titles(page).all_inner_texts()
    add_filter(page, "genres", "has", "Horror")
    expect(chips).to_have_count(2)
    filtered = titles(page).all_inner_texts()
    assert liked not in unfiltered != filtered

    page.reload()
    expect(titles(page)).to_have_text(filtered)
    expect(chips).to_have_text([f"Like: {liked}", "genres has Horror"])
    expect(page.locator("#user")).to_have_value("7")
    page.go_back()
    expect(titles(page)).to_have_text(unfiltered)


def test_a_double_click_likes_one_title(page, visit):
    visit(user=7)
    # With cards of one height, the next title's button is sure to move under the pointer.
    page.evaluate("document.styleSheets[0].insertRule('.card { height: 24rem }')")
    page.locator("#list button").first.hover()
    for clicks in 1, 2:
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        expect(page.locator("#opinions li").first).to_be_visible()
    assert page.evaluate("location.hash").count("like=") == 1


def test_a_slow_answer_does_not_replace_a_newer_one(page, visit, shop):
    visit()
    held = []
    page.route("**/v1/recommend", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/recommend"):
        visit(user=7)
    visit(user=8)
    expect(page.locator("#heading")).to_have_text("For user 8")
    with page.expect_response("**/v1/recommend"):
        held[0].continue_()
    page.wait_for_timeout(500)
    expect(titles(page)).to_have_text(listed(shop, user=8, k=12))


@on_a_phone
def test_mistakes_and_notes_are_said_where_they_are_seen(page, visit):
    visit()
    page.get_by_label("Search titles").fill("zzqqxx")
    expect(page.locator("#search-status")).to_have_text("No title matches “zzqqxx”.")

    add_filter(page, "price", "<", "cheap")
    expect(page.locator("#filter-problem")).to_contain_text("'cheap' is not a number")
    expect(page.locator("#filter-problem")).to_be_in_viewport(ratio=1)
    assert page.locator(".chip").count() == 0
    assert "cheap" not in page.url

    visit(where="price < cheap")
    expect(page.locator("#problem")).to_contain_text("'cheap' is not a number")
    assert titles(page).count() == 0

    visit(user="nobody")
    expect(page.locator("#notes")).to_contain_text("Unknown user")
    for row in titles(page).first, titles(page).last:
        row.scroll_into_view_if_needed()
        expect(page.locator("#notes")).to_be_in_viewport(ratio=1)


def test_the_key_is_asked_for_and_a_stopped_server_leaves_no_list(page, model):
    with serving(model, key=KEY, public_key=PUBLIC_KEY) as address:
        page.goto(f"{address}/#user=7")
        for key, said in ("wrong", "is wrong"), (PUBLIC_KEY, "public key"), ("ключ", "is wrong"):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator("#key-problem")).to_contain_text(said)
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        expect(page.locator("#heading")).to_have_text("For user 7")
        assert KEY not in page.evaluate("JSON.stringify([location, localStorage, sessionStorage])")
    page.locator("#list button").first.click()
    expect(page.locator("#problem")).to_contain_text("The server does not answer")
    assert titles(page).count() == 0


@on_a_phone
def test_exploring_by_keyboard_alone(page, visit, films):
    def tab_to(target):
        for _ in range(80):
            if target.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {target}")

    visit()
    title, first = films.items.titles[films.fans.argmax()], page.locator("#list .card").first
    tab_to(page.get_by_label("Search titles"))
    page.keyboard.type(title)
    tab_to(page.locator("#found").get_by_role("button", name=f"Like: {title}", exact=True))
    page.keyboard.press("Enter")
    expect(first).to_contain_text(f"Because you liked {title}")
    expect(page.get_by_label("Search titles")).to_be_focused()

    best = titles(page).first.inner_text()
    tab_to(first.get_by_role("button", name="Dislike"))
    page.keyboard.down("Enter")
    expect(titles(page).first).not_to_have_text(best)
    expect(first.get_by_role("button", name="Dislike")).to_be_focused()
    page.keyboard.down("Enter")  # it is still held
    page.keyboard.up("Enter")
    assert page.evaluate("location.hash").count("dislike=") == 1

    opened = titles(page).first.inner_text()
    for key in "Shift+Tab", "Shift+Tab", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name=opened, level=2)).to_be_focused()


@both_widths
def test_from_a_placement_to_a_product_and_the_cart_logs_nothing(page, visit, shop):
    before = shop.get("/v1/results").json()["items"]
    visit(view="placements", user=7)
    pinned = shop.get("/v1/items?item=12").json()["title"]
    words = ["Lists 5 items", "table of exclusions", f"Pins {pinned} at place 1", "Moves up"]
    expect(page.locator(".placement").first.locator("li")).to_contain_text(words)
    assert_fits(page)

    page.get_by_role("link", name="Preview home as: List").click()
    expect(titles(page)).to_have_text(listed(shop, user=7, placement="home"))
    # The placement does not send the price, but its owner needs to see it.
    expect(page.locator("#list .card").first).to_contain_text(re.compile("Pinned.*Price"))

    titles(page).first.click()
    similar = listed(shop, "/v1/similar", item=12, user=7, placement="product")
    expect(titles(page)).to_have_text(similar)
    assert_fits(page)

    page.locator("#lead").get_by_role("button", name="Add to cart").click()
    page.get_by_role("link", name="Cart (1)").click()
    expect(page.locator("#cart .title")).to_have_text([pinned])
    asked = {"user": 7, "basket": [12], "placement": "cart", "preview": True}
    rows = shop.post("/v1/recommend", json=asked).json()["items"]
    expect(titles(page)).to_have_text([row["title"] for row in rows])
    assert_fits(page)
    page.get_by_role("button", name="Remove from cart").click()
    expect(page.locator("#heading")).to_have_text("The cart is empty")
    assert shop.get("/v1/results").json()["items"] == before


def test_pictures_load_only_when_asked_for_and_without_a_referrer(page, visit, picture_host):
    _, asked = picture_host
    asked.clear()
    visit(user=7, pictures="on")
    assert page.locator("img").count() == len(asked) == 0
    page.get_by_label("Show pictures").check()
    expect(page.locator("#list img").first).to_have_js_property("naturalWidth", 40)
    assert {headers["Referer"] for headers in asked} == {None}
    page.get_by_label("Show pictures").uncheck()
    expect(page.locator("img")).to_have_count(0)


@on_a_phone
def test_a_script_in_a_title_or_a_picture_address_stays_text(page, visit, shop):
    addresses = [
        "javascript:window.ran=1",
        "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' onload='window.ran=1'/>",
        'x" onerror="window.ran=1',
        f"{shop.base_url}/v1/recommend?user=7",
    ]
    items = [
        {"item_id": f"x{n}", "title": NASTY, "blurb": NASTY, "price": 99, "poster": address}
        for n, address in enumerate(addresses)
    ]
    shop.post("/v1/items", json=items).raise_for_status()
    pictures = []
    page.on("request", lambda sent: sent.resource_type == "image" and pictures.append(sent.url))
    visit(where="price > 50", user=NASTY)
    page.get_by_label("Show pictures").check()
    expect(page.locator("#list .pictured")).to_have_count(len(items))
    expect(titles(page)).to_have_text([NASTY] * len(items))
    assert page.locator("body img, body script").count() == 0
    assert_fits(page)

    visit(view="product", item="x0", where="price > 50")
    page.locator("#lead summary").click()
    expect(page.locator("#lead h2")).to_have_text(NASTY)
    expect(page.locator("#lead").get_by_text(addresses[0])).to_be_visible()
    assert_fits(page)
    assert not pictures
    assert page.evaluate("window.ran") is None


@both_widths
def test_results_are_charts_with_their_verdicts(page, visit, shop):
    found = shop.get("/v1/results").json()
    found["verdicts"].insert(0, "The split is lopsided.")
    for day, clicks in ("2001-01-02", 10), ("2001-01-01", 30):
        found["days"].insert(0, found["days"][-1] | {"day": day, "lists": 10, "clicks": clicks})
    page.route("**/v1/results?window=1", lambda route: route.fulfill(json=found))

    visit(view="results")
    clicks = sum(row["clicks"] for row in found["items"])
    expect(page.locator(".totals .total")).to_have_text(["260", str(clicks), "0", "0"])
    won = "“control” wins the A/B test, with more clicks per list than “charts”."
    expect(page.locator(".headline")).to_have_text(won)
    expect(page.locator("section tbody tr")).to_have_text([f"home 260{clicks}00"])
    expect(page.locator(".verdict")).to_have_text(["Worse", *["Too early to tell"] * 2])
    expect(page.locator(".comparison").first).to_contain_text("−100% against control")
    expect(page.locator(".comparison").last).to_contain_text("must have any revenue")
    loser, control = (bar.bounding_box() for bar in page.locator(".comparison .bar").all()[:2])
    assert control["width"] > 10 * loser["width"]

    page.get_by_label("A list gets the credit").select_option("for an hour")
    expect(page.locator(".problem")).to_have_text("The split is lopsided.")
    expect(page.locator(".headline")).to_contain_text("No winner of the A/B test can be named")
    expect(page.locator(".comparison").last).to_contain_text("must have any revenue")
    line = page.locator(".series line")  # only between the two days that follow each other
    assert [line.get_attribute("y1"), line.get_attribute("y2")] == ["0.00%", "66.67%"]
    page.get_by_label("Measure").select_option("Revenue")
    expect(page.get_by_role("heading", name="Revenue per list, by day")).to_be_visible()
    page.get_by_text("All figures", exact=True).click()
    assert_fits(page)


@on_a_phone
def test_the_choice_of_the_model_is_told_in_words(page, visit, shop):
    gain = re.search(r"\(\+(\d+)%", shop.get("/v1/model").json()["report"][-1])[1]
    visit(view="model")
    expect(page.locator(".chosen h3")).to_have_text("Items that the same people like")
    expect(page.locator(".total")).to_have_text(f"{gain}% better")
    expect(page.locator(".bars li").first).to_contain_text(f"Chosen{1 + int(gain) / 100:.1f}×")
    assert not re.search(r"Auto|NDCG|knn|\d\.\d{3}", page.locator("body").inner_text())
    assert_fits(page)


def test_a_model_without_a_catalogue_placements_or_results(page, tmp_path):
    events = pd.DataFrame({"user_id": ["a", "b", "b"], "item_id": ["p", "p", "q"]})
    nextpick.train(events, "popular").save(tmp_path / "bare")
    with serving(tmp_path / "bare") as address:
        page.goto(address)
        expect(titles(page)).to_have_text(["p", "q"])
        expect(page.get_by_label("Show pictures")).to_be_hidden()
        expect(page.locator("#filter-form")).to_be_hidden()
        for view, said in {
            "Placements": "No placements yet",
            "Results": "No list has been logged yet",
            "Model": "asked for this method",
        }.items():
            page.get_by_role("link", name=view, exact=True).click()
            expect(page.locator("#view")).to_contain_text(said)


@on_a_phone
def test_a_phone_shows_every_figure_of_the_evaluation_report(page, films, tmp_path):
    nextpick.write_report(nextpick.evaluate(films, "item-knn"), tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    edges = page.locator("td").evaluate_all("all => all.map(e => e.getBoundingClientRect().right)")
    assert max(edges) <= PHONE["width"]
    label = page.locator("td").nth(1).evaluate("e => getComputedStyle(e, '::before').content")
    assert label == '"NDCG"'
    expect(page.locator(".winner")).to_have_text(re.compile(r"^Over all \d+ users, item-knn wins"))
    expect(page.locator(".winner")).to_be_in_viewport(ratio=1)
    expect(page.locator(".leaders li").first).to_contain_text("item-knn")
    # The charts' text is 12 points, which are 16 pixels at their own size.
    scales = page.locator("img").evaluate_all("all => all.map(e => e.width / e.naturalWidth)")
    assert 16 * min(scales) >= 11
    assert_fits(page)


def test_a_card_takes_the_telling_fields_of_a_wide_catalogue():
    ids = range(30)
    items = pd.DataFrame(
        {"item_id": ids, "title": [f"Thing {n}" for n in ids], "supplier_id": 5}
        | {f"size {n}": 1.5 for n in range(6)}
        | {
            "link": [f"https://shop.example/{n}" for n in ids],
            "file": [f"https://shop.example/{n}.jpg?width=200" for n in ids],
            "price": 2.5,
            "old price": 3.5,
            "category": ["tools", "toys"] * 15,
        }
    )
    data = nextpick.read(pd.DataFrame({"user_id": "a", "item_id": ids}), items=items)
    layout = card_layout(data.items)
    assert layout["picture"] == "file"
    assert layout["fields"] == ["price", "category", "size 0", "size 1"]


def test_every_model_has_plain_words_and_an_untested_choice_says_so():
    assert MODELS.keys() <= METHODS.keys()
    events = pd.DataFrame({"user_id": ["a", "b", "b"], "item_id": ["p", "p", "q"]})
    assert choice_of(nextpick.train(events).model)["how"] == "untested"


def test_a_forgotten_user_is_no_example(connect):
    client = connect()
    first, *others = client.get("/v1/model").json()["example_users"]
    client.delete("/v1/users", params={"user": first}).raise_for_status()
    assert others
    assert first not in client.get("/v1/model").json()["example_users"]


@pytest.mark.parametrize(
    "state",
    [
        {"view": "cart"},
        {"view": "cart", "cart": 12},
        {"view": "product"},
        {"view": "product", "item": 12},
    ],
)
def test_a_disliked_item_is_in_no_view(page, visit, films, state):
    visit(**state)
    best = titles(page).first.inner_text()
    visit(**state, dislike=films.items.ids[films.items.find(best)])
    expect(titles(page).first).not_to_have_text(best)
    assert best not in titles(page).all_inner_texts()
