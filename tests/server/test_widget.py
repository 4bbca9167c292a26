"""The widget in a shop's pages on another origin, and the storefront, against a real server."""

import json
import shutil
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
import uvicorn
from fastapi.testclient import TestClient
from firefox import firefox_tab
from playwright.sync_api import Error, expect, sync_playwright

import nextpick
from nextpick.server.app import create_app

pytestmark = pytest.mark.xdist_group("widget")

KEY, PUBLIC_KEY = "a-key-that-is-long-enough", "a-public-key-that-is-long"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
NASTY = "<img src=x onerror='window.ran = 1'>" + "W" * 300
PLACEMENTS = """
[home]
shelves = ["picks", "charts", "viewed"]

[viewed]
source = "viewed"

[picks]
k = 10
heading = "For you"
show = ["price", "genres"]

[charts]
k = 10
heading = "Popular"
source = "popular"

[product]
k = 6

[cart]
k = 4

[search]
k = 8

[odd]
k = 4
pin = { "1" = 1, "2" = 2 }
show = ["price", "link", "image"]
"""
HOME = '<nextpick-shelves placement="home"></nextpick-shelves>'
CARDS = "[...document.querySelector('nextpick-shelves').shadowRoot.querySelectorAll('a')]"


@contextmanager
def serving(folder, store, **more):
    placements = str(folder / "placements.toml")
    app = create_app(folder / "model", str(store), placements=placements, **more)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            until(lambda: server.started)
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx.Client(base_url=address, headers={"X-API-Key": KEY}) as client:
                client.post("/v1/shelves", json={"placement": "home", "preview": True}, timeout=60)
                yield client
        finally:
            server.should_exit = True
            thread.join()


def until(found):
    """Return the first true result. A page that is being left has none."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        with suppress(Error, RuntimeError):
            if result := found():
                return result
        time.sleep(0.03)
    pytest.fail("It did not happen.")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("widget")
    ratings, items, _ = nextpick.sample_tables(viewers=600)
    items["link"] = [f"https://shop.example/{each}" for each in items["film_id"]]
    items["image"] = [f"https://shop.example/{each}.png" for each in items["film_id"]]
    items.loc[0, ["title", "link", "image"]] = NASTY, " JavaScript:ran=1", "javascript:ran=1"
    nextpick.train(nextpick.read(ratings, items=items), "item-knn").save(folder / "model")
    (folder / "placements.toml").write_text(PLACEMENTS)
    return folder


@pytest.fixture(scope="module")
def api(folder):
    keys = {"key": KEY, "public_key": PUBLIC_KEY, "rate_limit": 0, "storefront": True}
    with serving(folder, folder / "store.db", **keys) as client:
        yield client


@pytest.fixture
def site(api):
    """A shop. It serves `pages`, and its backend signs users in and posts their purchases."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, asked = urlsplit(self.path).path, dict(parse_qsl(urlsplit(self.path).query))
            if path == "/sign-in":
                text = token_of(api, asked["user"])
            elif path == "/buy":
                text = api.post("/v1/events", json=[asked | {"event": "purchase", "value": 5}]).text
            else:
                text = f"<!doctype html><html lang=en>{shop.script}{shop.pages.get(path, '')}"
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as shop:
        shop.url, shop.pages = f"http://localhost:{shop.server_port}", {}
        shop.script = f'<script src="{api.base_url}/v1/widget.js" data-key="{PUBLIC_KEY}" defer>'
        shop.script += "</script>"
        threading.Thread(target=shop.serve_forever, args=[0.01]).start()
        yield shop
        shop.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """A page, with the routes and bodies of what it has posted in `posted`."""
    with closing(browser.new_page(viewport={"width": 1000, "height": 800})) as page:
        problems, page.posted = [], []

        def note(request):
            if request.method == "POST":
                page.posted.append((request.url.partition("/v1/")[2], request.post_data_json))

        page.on("request", note)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda m: "Content Security" in m.text and problems.append(m.text))
        yield page
        assert not problems


@pytest.fixture
def visit(page, site):
    def show(html):
        site.pages["/"] = html
        page.goto(site.url)
        return page.locator("[part=card]")

    return show


@pytest.fixture(params=["chromium", "firefox"])
def tab(request, tmp_path):
    if request.param == "chromium":
        yield request.getfixturevalue("page")
    elif program := shutil.which("firefox-esr") or shutil.which("firefox"):
        with firefox_tab(program, tmp_path) as tab:
            yield tab
    else:
        pytest.skip("Firefox is not installed")


def token_of(api, user):
    return api.post("/v1/tokens", json={"user": user}).json()["token"]


def posted(page, route):
    page.evaluate("0")  # which lets Playwright deliver the page's requests
    return [body for each, body in page.posted if each == route]


def events(page, name):
    return [each for body in posted(page, "events") for each in body if each["event"] == name]


def change(tab, script):
    """Run a script with the first element as `it`, and return the shelves that it then loads."""
    return tab.evaluate(f"""new Promise(async (resolve) => {{
        const it = document.querySelector("nextpick-shelves");
        it.addEventListener("nextpick-load", ({{ detail }}) => resolve(detail.shelves));
        {script};
    }})""")


def session_in(tab):
    return tab.evaluate("document.querySelector('nextpick-shelves').session")


def totals(api):
    rows = api.get("/v1/results").json()["items"]
    return {
        name: sum(row[name] for row in rows) for name in ("lists", "clicks", "purchases", "revenue")
    }


def history_of(api, **who):
    return [str(row["item_id"]) for row in api.get("/v1/users", params=who).json()["history"]]


def test_a_visitor_browses_signs_in_and_buys(tab, site, api):
    def links_at(path):
        until(lambda: tab.evaluate(f"location.pathname == '{path}' && {CARDS}.length"))
        return tab.evaluate(f"{CARDS}.map((each) => each.pathname + each.search)")

    user, before = f"buyer {site.server_port}", totals(api)
    site.pages["/"] = """
        <nextpick-shelves placement="home" link="/product?id={item_id}" consent></nextpick-shelves>
        <script>
          addEventListener("nextpick-click", (e) => sessionStorage.list = e.detail.list_id);
        </script>"""
    site.pages["/product"] = f"""
        <nextpick-shelves placement="product" item-param="id" consent></nextpick-shelves>{HOME}"""

    tab.goto(site.url)
    at_first, session = links_at("/"), session_in(tab)
    # A newer list with the same items, to which a view that named no list would go.
    api.post("/v1/shelves", json={"placement": "home", "session": session}).raise_for_status()
    box = tab.evaluate(f"{CARDS}[1].getBoundingClientRect().toJSON()")
    tab.mouse.click(box["x"] + 20, box["y"] + 20)
    item = at_first[1].partition("=")[2]
    similar = api.get("/v1/similar", params={"item": item, "k": 50, "preview": True}).json()
    assert {each.partition("=")[2] for each in links_at("/product")} <= {
        str(row["item_id"]) for row in similar["items"]
    }
    assert (session_in(tab), history_of(api, session=session)) == (session, [item])

    change(tab, f"it.setAttribute('token', await (await fetch('/sign-in?user={user}')).text())")
    assert history_of(api, user=user) == [item]
    bought = f"/buy?user_id={user}&item_id={item}&list_id="
    assert tab.evaluate(f"fetch('{bought}' + sessionStorage.list).then((r) => r.json())") == {
        "accepted": 1,
        "duplicates": 0,
    }
    after = totals(api)
    assert [after[n] - before[n] for n in ("clicks", "purchases", "revenue")] == [1, 1, 5]

    site.pages["/"] = site.pages["/"].replace("consent", f"consent token={token_of(api, user)}")
    tab.goto(site.url)
    at_last = links_at("/")
    assert session_in(tab) == session
    assert at_first[1] not in at_last[:10]
    assert len(set(at_last[:10]) - set(at_first)) >= 3


def test_pasted_snippets_make_a_shop_and_a_click_counts_once_without_consent(visit, page, api):
    before = totals(api)
    product = '<nextpick-shelves placement="product" item-param="item"></nextpick-shelves>'
    cards = visit(product + HOME)
    expect(cards).to_have_count(20)
    cards.first.click()
    expect(cards.nth(25)).to_be_attached()
    assert [each["item_id"] for each in events(page, "view")] == [page.url.partition("?item=")[2]]
    assert until(lambda: totals(api)["clicks"] - before["clicks"]) == 1
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    assert page.evaluate("sessionStorage.length") == 0


def test_only_cards_in_view_are_reported_and_that_is_no_interest(visit, page, api):
    before = totals(api)
    page.set_viewport_size({"width": 640, "height": 300})
    expect(visit(HOME)).to_have_count(20)
    shelf = change(page, "it.reload()")[0]
    seen = until(
        lambda: [e for e in events(page, "impression") if e["list_id"] == shelf["list_id"]]
    )
    assert [each["item_id"] for each in seen] == [row["item_id"] for row in shelf["items"][:3]]
    api.post(
        "/v1/events", json=seen
    ).raise_for_status()  # in case the page's are still on their way
    assert history_of(api, session=session_in(page)) == []
    assert totals(api)["clicks"] == before["clicks"]


def test_consent_keeps_the_session_and_withdrawing_it_erases_that(visit, page):
    expect(visit(HOME + HOME)).to_have_count(40)
    (session,) = {each["session"] for each in posted(page, "shelves")}
    assert page.evaluate("localStorage.length") == 0
    page.evaluate("document.querySelector('nextpick-shelves').setAttribute('consent', '')")
    assert session in until(lambda: page.evaluate("localStorage.nextpick"))

    expect(visit(HOME)).to_have_count(20)  # a page that learns of the consent late
    assert session_in(page) != session
    change(page, "it.setAttribute('consent', '')")
    assert session_in(page) == session
    change(page, "it.removeAttribute('consent')")
    assert (page.evaluate("localStorage.length"), session_in(page) == session) == (0, False)

    change(page, "localStorage.nextpick = 'broken'; it.setAttribute('consent', ''); it.reload()")
    expect(visit(HOME.replace("placement", 'consent="false" placement'))).to_have_count(20)
    assert page.evaluate("localStorage.length") == 0


def test_a_session_is_merged_once_and_never_passes_to_another_user(visit, page, api):
    expect(visit(HOME)).to_have_count(20)
    renewed = api.post("/v1/tokens", json={"user": "ada", "hours": 1}).json()["token"]
    sessions = [session_in(page)]
    for token in token_of(api, "ada"), renewed, token_of(api, "bo"), "":
        change(page, f"it.setAttribute('token', '{token}'); it.reload()")
        sessions.append(session_in(page))
    assert [sessions.index(each) for each in sessions] == [0, 0, 0, 3, 4]
    assert posted(page, "users/merge") == [{"from": sessions[0]}]


def test_an_expired_token_falls_back_to_the_public_key(visit, page, api):
    token = api.post("/v1/tokens", json={"user": "ada", "hours": 1e-9}).json()["token"]
    listening = "<script>document.addEventListener('nextpick-expired', () => told = 1)</script>"
    expect(visit(listening + HOME.replace("placement", f"token={token} placement"))).to_have_count(
        20
    )
    assert page.evaluate("told") == 1


def test_titles_stay_text_and_links_are_http(visit, page, site):
    page.route("https://shop.example/**", lambda route: route.fulfill(path=__file__))
    cards = visit('<nextpick-shelves placement="odd" currency="EUR"></nextpick-shelves>')
    expect(cards.first).to_contain_text(NASTY)
    expect(cards.first).to_contain_text("€")
    assert cards.first.locator("img").count() == 0
    assert cards.first.bounding_box()["width"] == cards.last.bounding_box()["width"]

    def links(template):
        page.locator("nextpick-shelves").evaluate("(e, t) => e.setAttribute('link', t)", template)
        return page.evaluate(f"{CARDS}.slice(0, 2).map((each) => each.href)")

    own = [f"{site.url}/?item={each}" for each in (1, 2)]
    assert links("") == [own[0], "https://shop.example/2"]
    assert links("javascript:{item_id}") == links("/{missing}") == own
    assert links("/p/{link}")[1] == f"{site.url}/p/https%3A%2F%2Fshop.example%2F2"
    assert page.evaluate("window.ran") is None


def test_a_basket_is_a_list_or_json_and_an_empty_one_asks_nothing(visit, page, site):
    site.script = site.script.replace("defer", 'type="module"')
    cards = visit('<nextpick-shelves placement="cart" basket="3, 4"></nextpick-shelves>')
    expect(cards).to_have_count(4)
    change(page, f"it.setAttribute('basket', '{json.dumps(['5', 'a,b'])}')")
    assert change(page, "it.setAttribute('basket', '')") == []
    assert [each["basket"] for each in posted(page, "shelves")] == [["3", "4"], ["5", "a,b"]]


def test_a_search_is_logged_once_and_a_quick_click_on_it_is_credited(visit, page, api):
    before = totals(api)
    page.clock.install()
    words = json.dumps({"search": "Suche", "found": "{count} Treffer"})
    cards = visit(f"<nextpick-shelves placement=search search words='{words}'></nextpick-shelves>")
    page.clock.pause_at(time.time() + 60)
    for part in "dra", "gon":
        page.get_by_role("searchbox", name="Suche").press_sequentially(part)
        with page.expect_response("**/shelves"):
            page.clock.run_for(300)
    expect(page.get_by_role("status")).to_have_text("6 Treffer")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    with page.expect_navigation():
        cards.first.click()
    asked = [(each["q"], each.get("preview", False)) for each in posted(page, "shelves")]
    assert asked == [("dra", True), ("dragon", True), ("dragon", False)]
    until(lambda: totals(api)["clicks"] > before["clicks"])
    assert totals(api)["lists"] == before["lists"] + 1


@pytest.mark.parametrize("width", [1000, 360])
def test_the_page_does_not_jump_or_grow_wider(visit, page, width):
    held = []
    page.set_viewport_size({"width": width, "height": 1200})
    page.route("**/shelves", lambda route: held.append(route))
    product = '<nextpick-shelves placement="product" item="3"></nextpick-shelves>'
    cards = visit(f"{HOME}{product}<footer>Below</footer>")
    until(lambda: page.evaluate("true") and len(held) == 2)
    before = page.locator("footer").bounding_box()
    for route in held:
        route.continue_()
    expect(cards).to_have_count(26)
    assert page.locator("footer").bounding_box() == before
    assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize("failing", ["widget.js", "shelves"])
def test_the_page_is_whole_when_the_server_is_down(visit, page, failing):
    page.route(f"**/v1/{failing}", lambda route: route.abort())
    visit('<nextpick-shelves placement="home"><p>Our own picks</p></nextpick-shelves>')
    expect(page.get_by_text("Our own picks")).to_be_visible()
    assert page.locator("nextpick-shelves").bounding_box()["height"] < 60


def test_a_search_box_says_when_the_server_is_down(visit, page):
    page.route("**/shelves", lambda route: route.abort())
    visit('<nextpick-shelves placement="search" search q="dragon"></nextpick-shelves>')
    expect(page.get_by_role("status")).to_have_text("Search is unavailable")


def test_the_keyboard_reaches_and_opens_every_card(visit, page):
    cards = visit(HOME)
    expect(cards).to_have_count(20)
    for key in "Tab", "Tab", *["ArrowRight"] * 9, "ArrowLeft":
        page.keyboard.press(key)
    expect(cards.nth(8)).to_be_focused()
    expect(cards.nth(8)).to_be_in_viewport(ratio=0.9)
    link = cards.nth(8).evaluate("(card) => card.href")
    page.keyboard.press("Enter")
    page.wait_for_url(link)
    assert [each["item_id"] for each in events(page, "click")] == [link.partition("=")[2]]


def test_a_click_in_the_storefront_shows_up_in_results(page, folder, tmp_path):
    with serving(folder, tmp_path / "store.db", storefront=True) as keyless:
        page.goto(f"{keyless.base_url}/shop")
        card = page.locator("[part=card]").first
        title = card.locator("[part=title]").inner_text()
        card.click()
        expect(page.locator("h1")).to_have_text(title)
        expect(page.locator("[part=card]")).to_have_count(6)
        page.get_by_role("button", name="Add to cart").click()
        expect(page.locator("[part=card]")).to_have_count(4)
        assert totals(keyless)["clicks"] == 1
        assert page.evaluate("localStorage.length") == 0
        foreign = {"Sec-Fetch-Site": "cross-site"}
        assert keyless.get("/v1/widget.js", headers=foreign).status_code == 200
        assert keyless.get("/shop", headers=foreign).status_code == 403


def test_the_storefront_is_served_on_request_and_only_with_the_public_key(api, folder, tmp_path):
    text = httpx.get(f"{api.base_url}/shop").text
    assert (PUBLIC_KEY in text, KEY in text) == (True, False)
    with TestClient(create_app(folder / "model", str(tmp_path / "store.db"), KEY)) as client:
        assert client.get("/v1/widget.js").status_code == 200
        assert client.get("/shop").status_code == 404


def test_serve_says_what_the_storefront_lacks(cli, folder, monkeypatch):
    monkeypatch.setattr("nextpick.server.running._work", lambda *_: pytest.fail("it would serve"))
    command = "serve", shutil.copy(folder / "model", "model"), "--storefront", "--port", 0
    assert "missing: home, product, cart, search" in cli(*command, status=2).err
    monkeypatch.setenv("NEXTPICK_API_KEY", KEY)
    assert "NEXTPICK_PUBLIC_KEY" in cli(*command, status=2).err
