import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

KEY = "a-key-that-is-long-enough"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page(
            viewport={"width": 360, "height": 740}
        )
        problems = []
        page.on("pageerror", problems.append)
        expect.set_options(timeout=30_000)
        yield page
        assert not problems


def test_exploring_by_keyboard_on_a_phone(page, launch, films):
    address, _ = launch(NEXTPICK_API_KEY=KEY)
    nasty = "<script>alert(1)</script><img src=x>"
    httpx.post(
        f"{address}/v1/items",
        json=[{"item_id": "x", "title": nasty, "price": 99}],
        headers={"X-API-Key": KEY},
    )
    page.goto(address)
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    rows, title = page.locator("#list li"), films.items.titles[films.fans.argmax()]
    expect(rows.first).to_contain_text("popular now")

    page.get_by_label("Search titles").fill(title)
    expect(page.locator("#found li").first).to_contain_text(title)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(rows.first).to_contain_text(f"because you liked {title}")

    best = rows.first.locator(".title").inner_text()
    rows.first.get_by_role("button", name="Dislike").press("Enter")
    expect(rows.first.locator(".title")).not_to_have_text(best)
    expect(rows.first.get_by_role("button", name="Dislike")).to_be_focused()
    rows.first.get_by_role("button", name="Similar").press("Enter")
    expect(page.locator("#list-heading")).to_contain_text("Similar to")

    page.get_by_label("View as user").fill("7")
    page.keyboard.press("Enter")
    expect(page.locator("#list-heading")).to_have_text("For user 7")
    page.locator("#field").select_option("price")
    page.locator("#operator").select_option(">")
    page.locator("#value").fill("50")
    page.keyboard.press("Enter")
    expect(rows.locator(".title")).to_have_text([nasty])
    assert page.locator("main img, main script").count() == 0
    assert page.locator("html").evaluate("element => element.scrollWidth") <= 360
