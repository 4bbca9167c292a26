"""The dashboard follows the server, and says what really happens there."""

import re
from contextlib import contextmanager

import boutique
import httpx
import pytest
from asking import asked, eventually, ids, post
from playwright.sync_api import expect
from server.test_dashboard import (  # noqa: F401 - browser, page and size are fixtures
    KEY,
    PUBLIC_KEY,
    add_filter,
    assert_fits,
    browser,
    listed,
    on_a_phone,
    page,
    serving,
    size,
    titles,
)

import nextpick
from nextpick.retraining.outcome import record_outcome

# ruff: noqa: F811 - a test's arguments name the imported fixtures

pytestmark = pytest.mark.xdist_group("page")


@pytest.fixture
def opened(page, model):
    """Serves the model with these placements, opens a view, and gives a client."""

    @contextmanager
    def open_with(placements, address, **more):
        file = model.with_name("placements.toml")
        if placements:
            file.write_text(placements, "utf-8")
        with (
            serving(model, placements=placements and str(file), **more) as server,
            httpx.Client(base_url=server, headers={"X-API-Key": KEY}) as client,
        ):
            page.goto(f"{server}/#{address}")
            yield client

    return open_with


def test_the_reason_for_each_trouble_needs_the_full_key(connect, films, model, tmp_path):
    def reasons():
        return {
            each["part"]: each["reason"] for each in client.get("/v1/status").json()["troubles"]
        }

    nextpick.train(films, "popular", out=tmp_path / "other")
    client = connect(key=KEY, public_key=PUBLIC_KEY, variants={"b": (tmp_path / "other", 0.5)})
    assert client.get("/v1/status").status_code == 401
    assert client.get("/v1/status", headers={"X-API-Key": PUBLIC_KEY}).status_code == 403
    client.headers["X-API-Key"] = KEY
    assert reasons() == {}

    ruled = nextpick.Knowledge(rules=["age < 18: genres lacks Horror"])
    nextpick.train(films, "item-knn", knowledge=ruled, out=model)
    (tmp_path / "other").write_text("no model")
    (tmp_path / "placements.toml").write_text("[home]\nwhere = 'prise < 3'")
    record_outcome(model, "failed", "The export is gone.")
    assert eventually(lambda: len(reasons()) == 4)
    said = reasons()
    assert "genres lacks horror" in said["variants"]
    assert "other" in said["model_file"]
    assert "Unknown field 'prise'" in said["placements_file"]
    assert said["retraining"] == "The export is gone."
    health = client.get("/health").json()
    assert {part for part, state in health.items() if state != "ok"} == said.keys()

    (tmp_path / "placements.toml").unlink()
    assert eventually(lambda: "placements_file" not in reasons())


def test_placements_are_followed_from_none_to_a_mistake(page, opened, model):
    file = model.with_name("placements.toml")
    with opened(None, "view=placements") as client:
        expect(page.locator("pre").first).to_have_text("nextpick placements MODEL")
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_role("button", name="Copy the example").click()
        file.write_text(page.evaluate("navigator.clipboard.readText()"))
        expect(page.locator(".placement h3")).to_have_text(["home", "product"])
        expect(page.locator("#view")).to_contain_text("This server has no public key")
        assert len(ids(client, placement="home")) == 8

        file.write_text("[home]\nkk = 3")
        expect(page.locator("#troubles")).to_contain_text("Unknown parameter 'kk'")
        expect(page.locator(".placement").first).to_contain_text("Lists 8 items")
        file.write_text("[home]\nk = 3")
        expect(page.locator(".placement")).to_contain_text(["Lists 3 items"])
        expect(page.locator("#troubles")).to_be_empty()


def test_a_list_follows_an_event_and_leaves_the_viewer_alone(page, opened):
    with opened(None, "user=7") as client:
        expect(titles(page)).to_have_text(listed(client, user=7, k=12))
        best = titles(page).first.inner_text()
        page.locator("#person summary").click()
        page.locator("#value").fill("4.")
        post(client, "events", {"user_id": 7, "item_id": ids(client, 7)[0], "rating": 5})
        expect(page.locator("#history .title").first).to_have_text(best)
        expect(titles(page)).to_have_text(listed(client, user=7, k=12))
        expect(page.locator("#history")).to_be_hidden()
        expect(page.locator("#value")).to_be_focused()
        expect(page.locator("#value")).to_have_value("4.")


@on_a_phone
def test_the_example_of_empty_results_works_and_the_view_follows(page, opened):
    with opened("[home]\nk = 3", "view=results") as client:
        expect(page.locator("pre")).to_have_count(2)
        assert_fits(page)
        asking, clicking = (re.findall("'(.*?)'", e) for e in page.locator("pre").all_inner_texts())
        shown = client.get(asking[0]).json()
        click = clicking[1].replace("ITEM_ID", shown["items"][0]["item_id"])
        click = click.replace("LIST_ID", shown["list_id"])
        client.post(clicking[0], content=click, headers={"Content-Type": "application/json"})
        ids(client, 8, placement="home")
        expect(page.locator(".headline")).to_have_text(
            "The most clicks came from lists without a placement: 1, from 1 list."
        )
        rows = page.locator("section tbody tr")
        expect(rows).to_have_text(["No placement 1100", "home 1000"])
        expect(page.locator("#view")).to_contain_text("Covers all 2 logged lists")
        assert_fits(page)


def test_back_keeps_the_cart_and_returns_to_the_card(page, opened):
    with opened(None, "user=7&more=2"):
        card = titles(page).nth(30)
        card.click()
        page.locator("#lead").get_by_role("button", name="Add to cart").click()
        expect(page.get_by_role("link", name="Cart (1)")).to_be_visible()
        page.go_back()
        expect(page.locator("#heading")).to_have_text("For user 7")
        expect(page.get_by_role("link", name="Cart (1)")).to_be_attached()
        expect(card).to_be_in_viewport()
        expect(card).to_be_focused()

        page.go_forward()
        page.locator("#lead").get_by_role("button", name="Remove from cart").click()
        page.go_back()
        expect(page.locator("#heading")).to_have_text("For user 7")
        assert "cart=" not in page.url


def test_descriptions_say_what_really_happens(page, opened, films):
    placements = """
        [home]
        k = 8
        explore = 0.5
        where = ["price is known", "price < 4"]
        exclude = ["3"]
        pin = { "1" = 1, "40" = 2, "3" = 3, "4" = 9, "5" = 4 }
        [product]
        give_way_after = 3
        [side]
        k = 5
    """
    with opened(placements, "view=list") as client:
        client.post("/v1/items", json=[{"item_id": 5, "hidden": True}]).raise_for_status()
        page.get_by_role("link", name="Placements").click()
        home, product, side = (page.locator(".placement").nth(n).locator("li") for n in range(3))
        title = dict(zip(films.items.ids, films.items.titles, strict=True))
        expect(home).to_contain_text(
            [
                f"The pin of {title['1']} has no effect: it does not meet price < 4.",
                "has no effect: the placement leaves it out.",
                "has no effect: the list ends before place 9.",
                "has no effect: it is hidden.",
                f"Pins {title['40']} at place 2.",
                "Ends every full list with one new item",
            ]
        )
        rows = client.get("/v1/recommend?placement=home").json()["items"]
        assert [row["item_id"] for row in rows if row["source"] == "pinned"] == ["40"]
        expect(product).to_have_text(
            [
                "Lists what is like the product. Nothing gives way, and no new item is drawn.",
                "Lists 10 items at most.",
                "give_way_after has no effect beside a product.",
            ]
        )
        expect(side).to_contain_text(["Ends 10% of its full lists with one new", "give way"])


def test_a_removed_item_and_a_doubtful_date_are_told_in_words(page, opened):
    with opened(None, "view=product&item=40&cart=40") as client:
        client.delete("/v1/items?item=40").raise_for_status()
        removed = "The item '40' has been removed."
        expect(page.locator("#view")).to_contain_text(removed)
        expect(page.get_by_role("button", name="Add to cart")).to_have_count(0)
        page.get_by_role("link", name="Cart (1)").click()
        expect(page.locator("#cart")).to_contain_text(removed)

        add_filter(page, "release_date", ">=", "01/02/2024")
        expect(page.locator("#filter-problem")).to_contain_text("Write it like 2024-01-31.")
        assert "--" not in page.locator("#filter-problem").inner_text()


@on_a_phone
def test_shelves_are_described_and_previewed_and_have_their_snippet(page, opened):
    placements = """
        ['a "<home>"']
        k = 4
        shelves = ["for-you", "because", "genre"]
        [for-you]
        heading = "Just for you"
        [because]
        source = "because"
        [genre]
        per = "genres"
        [cart]
        [search]
        k = 3
    """
    name, keys = 'a "<home>"', {"key": KEY, "public_key": PUBLIC_KEY, "storefront": True}
    with opened(placements, "view=placements&user=7", **keys) as client:
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        script = client.base_url.join("/v1/widget.js")
        expect(page.locator("pre")).to_have_text(
            [
                f'<script src="{script}" data-key="{PUBLIC_KEY}" defer></script>',
                '<nextpick-shelves placement="a &#34;&#60;home&#62;&#34;"></nextpick-shelves>',
                '<nextpick-shelves placement="cart" basket="ID,ID"></nextpick-shelves>',
                '<nextpick-shelves placement="search" search></nextpick-shelves>',
            ]
        )
        assert KEY not in page.content()
        assert client.get(page.get_by_role("link", name="Shop").get_attribute("href")).is_success
        expect(page.locator(".placement > .points").first).to_contain_text("Lists 4 items")
        expect(page.locator(".shelf")).to_contain_text(["Just for you", "strongest", "genres"])
        expect(page.locator(".shelf").filter(has_text="one new item")).to_have_count(2)
        assert_fits(page)

        page.get_by_role("link", name=f"Preview {name} as: List").click()
        shelves = asked(client, "shelves", placement=name, user=7, preview=True)["shelves"]
        expect(page.locator("#list > h3")).to_contain_text([each["heading"] for each in shelves])
        expect(titles(page)).to_have_text([row["title"] for e in shelves for row in e["items"]])
        assert_fits(page)
        page.get_by_role("link", name="View as a new visitor").click()
        expect(page.locator("#about")).to_contain_text("too little to show here: because and genre")

        page.get_by_role("link", name="Search", exact=True).click()
        page.get_by_label("Search as your visitors do").fill("colony")
        page.keyboard.press("Enter")
        matches = listed(client, "/v1/search", q="colony", k=12)
        expect(titles(page)).to_have_text(matches[:3])
        page.evaluate("location.hash = 'view=search&q=colony'")
        expect(titles(page)).to_have_text(matches)
        assert client.get("/v1/results").json()["items"] == []


def test_a_card_shows_the_offer_that_was_listed(page, opened, model):
    boutique.trained().save(model)
    with opened(None, "user=u1&where=country = SE") as client:
        price = asked(client, user="u1", where=["country = SE"], show=["price"])["items"][0][
            "price"
        ]
        fields = page.locator("#list .fields").first
        expect(fields).to_contain_text(re.compile(f"Price{price:.2f}C.*CountrySE"))
