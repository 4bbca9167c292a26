"""Catalogues that are XML feeds."""

import gzip

import pytest
from cases import ids

import nextpick
from nextpick import NextpickError

MERCHANT = """<?xml version="1.0" encoding="{}"?>
<rss xmlns:g="http://base.google.com/ns/1.0" version="2.0"><channel><title>Shop</title>
<item><g:id>a-s</g:id><g:item_group_id>a</g:item_group_id><title>Café Mug &amp; Lid</title>
  <g:price>15.00 EUR</g:price><g:availability>out_of_stock</g:availability><g:size>S</g:size></item>
<item><g:id>a-l</g:id><g:item_group_id>a</g:item_group_id><title>Café Mug &amp; Lid</title>
  <g:price>17.50 EUR</g:price><g:availability>in_stock</g:availability><g:size>L</g:size>
  <g:shipping><g:country>DE</g:country><g:price>4.90 EUR</g:price></g:shipping></item>
<item><g:id>b</g:id><g:title><![CDATA[Tray]]></g:title><g:price>9.00 EUR</g:price>
  <g:availability>in stock</g:availability>
  <g:expiration_date>2020-01-01T13:00-0800</g:expiration_date></item>
</channel></rss>"""
TABBED = """id\titem_group_id\ttitle\tprice\tavailability\texpiration_date
a-s\ta\tCafé Mug & Lid\t15.00 EUR\tout of stock\t
a-l\ta\tCafé Mug & Lid\t17.50 EUR\tin stock\t
b\t\tTray\t9.00 EUR\tin stock\t2020-01-01T13:00-0800
"""
RSS = """<rss version="2.0"><channel><title>News</title>
<item><title>Old</title><link>https://news.test/1</link><category>a</category><category>b</category>
  <pubDate>Mon, 01 Jan 2024 10:00:00 GMT</pubDate></item>
<item><title>New</title><link>https://news.test/2</link><category>c</category>
  <pubDate>Mon, 01 Jan 2024 09:00:00 -0500</pubDate></item></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><title>News</title>
<entry><id>tag:1</id><title>Old</title><link rel="edit" href="x"/><link href="https://news.test/1"/>
  <category term="a"/><category term="b"/><updated>2024-01-01T10:00:00Z</updated></entry>
<entry><id>tag:2</id><title>New</title><link href="https://news.test/2"/><category term="c"/>
  <author><name>Desk</name></author><updated>2024-01-01T14:00:00Z</updated></entry></feed>"""


@pytest.mark.parametrize(
    "content",
    [
        *(MERCHANT.format(each).encode(each) for each in ("utf-8", "iso-8859-1", "utf-16")),
        gzip.compress(MERCHANT.format("utf-8").replace("\n", "").encode()),
        TABBED.encode(),
    ],
    ids=["utf-8", "latin", "utf-16", "packed", "tabs"],
)
def test_a_merchant_feed_has_products_prices_stock_and_expiry(content, tmp_path):
    (tmp_path / "feed").write_bytes(content)
    rows = nextpick.train(None, items=tmp_path / "feed").recommend(where="price < 20", show="price")
    found = rows[["item_id", "product_id", "title", "price"]].to_numpy().tolist()
    assert found == [["a-l", "a", "Café Mug & Lid", 17.5]]


@pytest.mark.parametrize("feed", [RSS, ATOM], ids=["rss", "atom"])
def test_a_news_feed_has_dates_and_tags_and_joins_by_its_links(feed, tmp_path):
    (path := tmp_path / "feed.xml").write_text(feed)
    rec = nextpick.train(None, items=path)
    assert rec.recommend()["title"].tolist() == ["New", "Old"]
    assert rec.recommend(where="category has b")["title"].tolist() == ["Old"]
    views = [{"user_id": 1, "item_id": "https://news.test/1"}]
    assert ids(nextpick.train(views, "popular", items=path).recommend(1)) == ["https://news.test/2"]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    ("prologue", "inside", "said"),
    [
        (f'<!DOCTYPE rss [<!ENTITY e0 "ha">{LAUGHS}]>', "<title>&e12;</title>", "entit"),
        ('<!DOCTYPE rss [<!ENTITY e SYSTEM "secret.txt">]>', "<title>&e;</title>", "entit"),
        ("", "<a>" * 5000 + "</a>" * 5000, "depth"),
        ("", "".join(f"<a{n}>x</a{n}>" for n in range(3000)), "limit is 2,000"),
        ("", "<title>Fish & Chips</title>", "not valid XML.*line 1"),
    ],
    ids=["laughs", "a file", "deep", "wide", "broken"],
)
def test_hostile_or_broken_xml_is_refused(prologue, inside, said, tmp_path):
    (tmp_path / "secret.txt").write_text("secret")
    (path := tmp_path / "feed.xml").write_text(f"{prologue}<rss><item>{inside}</item></rss>")
    with pytest.raises(NextpickError, match=said):
        nextpick.read(items=path)


def test_other_xml_is_named(tmp_path):
    (path := tmp_path / "a.xml").write_text('<?xml version="1.0"?><books><book/></books>')
    with pytest.raises(NextpickError, match="no RSS, Atom or Google Merchant feed"):
        nextpick.read(items=path)
