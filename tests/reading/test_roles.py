"""A header proposes a role, and the values must bear it out."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from shop import LIKED, LINES, ORDERS, baskets_in, laid_out, liked_in, pairs, roles_in

import nextpick
from nextpick import NextpickError

ROW = np.arange(60)
FIRST = ROW % 3 == 0  # line of its order
EMAIL = "b" + LINES["buyer"].astype(str) + "@shop.test"
PLAIN = {"user_id": "buyer", "item_id": "good"}
STEPS = np.array(["view", "cart", "buy"])[ROW % 3]
UNIX = 1_700_000_000 + ROW

EVIDENCE = {
    "a row number is no item": (
        laid_out(user="buyer", item_id=ROW + 1, product_id="good", sku="title"),
        "user=user item=product_id",
    ),
    "a code that is often blank yields to the name": (
        laid_out(user="buyer", sku=LINES["good"].where(LINES["good"] > 72), item_name="title"),
        "user=user item=item_name",
    ),
    "a constant is no item": (
        laid_out(user="buyer", game_id=7, sku="good"),
        "user=user item=sku",
    ),
    "nor is the one app": (
        laid_out(user="buyer", app_id="shop", ti_sku="good"),
        "user=user item=ti_sku",
    ),
    "one time in two spellings": (
        laid_out(**PLAIN, time=pd.to_datetime(UNIX, unit="s").astype(str), timestamp=UNIX),
        "user=user_id item=item_id time=time",
    ),
    "the one id that repeats": (
        laid_out(user="buyer", message_id=[f"m{n}" for n in ROW], widget_id="good"),
        "user=user item=widget_id",
    ),
    "a mostly blank user": (
        laid_out(user_id=LINES["buyer"].where(ROW < 9), anonymous_id="order", item="good"),
        "user=anonymous_id item=item",
    ),
    "one id for all the guests": (
        laid_out(customer_id=LINES["buyer"].where(ROW < 24, 1), email=EMAIL, item="good"),
        "user=email item=item",
    ),
    "a till is no customer": (
        laid_out(customer_id=LINES["buyer"].where(ROW < 45), device_id=ROW // 30, item="good"),
        "user=customer_id item=item",
    ),
    "kilograms are no amount": (
        laid_out(**PLAIN, weight=LINES["good"] / 40),
        "user=user_id item=item_id",
    ),
    "an item's mean is no rating": (
        laid_out(**PLAIN, rating=LINES["good"] / 20),
        "user=user_id item=item_id",
    ),
    "nor is a column of zeros": (laid_out(**PLAIN, rating=0), "user=user_id item=item_id"),
    "the small scale is the rating": (
        laid_out(**PLAIN, score=ROW * 37, grade="stars"),
        "user=user_id item=item_id rating=grade",
    ),
    "the event varies": (
        laid_out(**PLAIN, event="track", type=STEPS),
        "user=user_id item=item_id event=type",
    ),
    "names of events under any header": (
        laid_out(**PLAIN, what=STEPS),
        "user=user_id item=item_id event=what",
    ),
    "the finer time": (
        laid_out(**PLAIN, date="when", timestamp=UNIX),
        "user=user_id item=item_id time=timestamp",
    ),
    "a number that all users share is a position": (
        laid_out(**PLAIN, order_number=ROW % 3 + 1, days_since_last_order=ROW % 7 * 5),
        "user=user_id item=item_id position=order_number",
    ),
    "but not one within an order": (
        laid_out(user=ROW // 12, item="good", order_id="order", position=ROW % 3),
        "user=user item=item session=order_id",
    ),
    "nor beside a time": (
        laid_out(**PLAIN, position=ROW % 3, time="when"),
        "user=user_id item=item_id time=time",
    ),
    "the order groups rows, and the transaction does not": (
        laid_out(**PLAIN, order_id=ROW, invoice="order"),
        "user=user_id item=item_id session=invoice",
    ),
    "an order is its own visitor": (
        laid_out(basket_id="order", item="good"),
        "user=basket_id item=item session=basket_id",
    ),
}


@pytest.mark.parametrize("case", EVIDENCE)
def test_the_evidence_chooses(case):
    frame, roles = EVIDENCE[case]
    assert roles_in(nextpick.read(frame)) == roles


@pytest.mark.parametrize(
    "header",
    [
        "Kunden-Nr.,Artikelnummer,Menge,Bestelldatum,Bestellnummer",
        "ID del cliente,Código de producto,Cantidad,Fecha del pedido,Número de pedido",
        "N° client,Référence produit,Quantité,Date de commande,N° de commande",
        "ID клиента,Код товара,Количество,Дата заказа,Номер заказа",
        "顧客ID,商品コード,数量,注文日時,注文番号",
        "会员编号,商品编码,购买数量,下单时间,订单号",
        "회원번호,상품코드,수량,주문일시,주문번호",
    ],
)
def test_headers_in_other_languages(saved, header):
    body = LINES[["buyer", "good", "units", "when", "order"]].to_csv(index=False, header=False)
    roles = nextpick.read(saved(f"{header}\n{body}")).roles
    assert list(roles) == ["user", "item", "weight", "time", "session"]
    assert [names[0] for names in roles.values()] == header.split(",")


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        (["buyer", "good", "units", 0], "user=1 item=2 rating=3"),
        (["buyer", "good", LINES["good"] % 3 + 40, STEPS, UNIX], "user=1 item=2 event=4 time=5"),
        (["buyer", "when", "good"], "user=1 item=3 time=2"),
        (["buyer", LINES["good"] / 9, "good"], "user=1 item=3"),
        (["buyer", ROW + 9780310000000, "stars"], "user=1 item=2 rating=3"),
        (["buyer", "good", 20 + 7 * ROW], "user=1 item=2 weight=3"),
        ([ROW, EMAIL, "title"], "user=2 item=3"),
        ([ROW, "good", "stars", UNIX], "user=1 item=2 rating=3 time=4"),
        ([UNIX, "buyer", STEPS, "good"], "user=2 item=4 event=3 time=1"),
        ([EMAIL, "title", np.where(ROW == 7, "like", "buy")], "user=1 item=2 event=3"),
    ],
)
def test_without_a_header(saved, columns, roles):
    frame = laid_out(**{f"c{at}": cells for at, cells in enumerate(columns)})
    data = nextpick.read(saved(frame.to_csv(index=False, header=False)))
    assert (roles_in(data), len(data.events)) == (roles, 60)


@pytest.mark.parametrize(
    ("frame", "with_header", "liked"),
    [
        (laid_out(a="good", b=EMAIL), False, 60),
        (laid_out(**PLAIN, mood=LIKED), True, LIKED.sum()),
        (laid_out(asiakas="buyer", item="good"), True, 60),
        (laid_out(steamid="buyer", item="good", store_id=ROW % 11), True, 60),
        (laid_out(user="buyer", item_id=ROW, widget_code="good"), True, 60),
        (laid_out(user="buyer", product_id="good", article_id=ROW % 4), True, 60),
    ],
)
def test_the_first_options_of_a_refusal_can_be_pasted(saved, frame, with_header, liked):
    path = saved(frame.to_csv(index=False, header=with_header))
    with pytest.raises(NextpickError) as refusal:
        nextpick.read(path)
    options = shlex.split(re.search(r"(--column [^ ,.]+ ?)+", str(refusal.value))[0])
    data = nextpick.read(path, columns=dict(each.split("=") for each in options[1::2]))
    assert (len(data.users), len(data.items), len(liked_in(data))) == (20, 7, liked)


STARS = LINES["stars"]
VERDICTS = {
    "4/5": ("rating", STARS.astype(str) + "/5"),
    "two scales": (
        "rating",
        np.where(ROW % 4, STARS.astype(str) + "/5", (2 * STARS).astype(str) + "/10"),
    ),
    "out of": ("remark", STARS.astype(str) + ".0 out of 5 stars"),
    "glyphs": ("shown", ["★" * n + "☆" * (5 - n) for n in STARS]),
    "halves": ("rating", ["★" * (n - 1) + "½" for n in STARS]),
    "emoji": ("x", np.where(LIKED, "👍🏽", "👎")),
    "thumbs": ("x", np.where(LIKED, "Thumbs_Up", "thumbs down")),
    "yes and no": ("would_recommend", np.where(LIKED, "Sí", "No")),
    "booleans": ("voted_up", LIKED),
    "a flag for returns": ("is_returned", ~LIKED),
    "a status": ("order_status", np.where(LIKED, np.where(FIRST, "shipped", "done"), "refunded")),
    "kept and returned": ("fate", np.where(LIKED, "kept", "returned")),
}


@pytest.mark.parametrize("form", VERDICTS)
def test_a_verdict_on_the_row_counts(form):
    name, cells = VERDICTS[form]
    data = nextpick.read(laid_out(**PLAIN, **{name: cells}, a="a", b="b", c="c"))
    assert liked_in(data) == pairs(rows=LIKED)
    assert len(data.histories.taste.columns) == 60


def test_a_doubtful_verdict_in_a_wide_table_is_named():
    report = nextpick.read(laid_out(**PLAIN, mood=LIKED, a="a", b="b")).report(full=False)
    assert re.search("like a verdict on the row: mood.*--column rating=mood", report)


@pytest.mark.parametrize(
    "blanked", [["Email"], ["Email", "Created at"], ["Email", "Created at", "Name"]]
)
def test_an_orders_later_lines_take_its_customer_time_and_status(blanked):
    status = np.where(LINES["order"] == 1001, "refunded", "paid")
    frame = laid_out(Name="#" + LINES["order"].astype(str), Email=EMAIL, sku="good", status=status)
    frame["Created at"] = LINES["when"]
    whole = nextpick.read(frame)
    frame.loc[~FIRST, [*blanked, "status"]] = None
    data = nextpick.read(frame)
    assert liked_in(data) == liked_in(whole)
    assert len(liked_in(data)) == 57
    assert data.events.time.tolist() == whole.events.time.tolist()
    assert "order's customer or time: 40 rows" in data.report()


@pytest.mark.parametrize("guest", ["", "0", "Guest", "NULL"])
def test_each_guests_order_is_a_history(guest):
    buyer = LINES["buyer"].astype(str).where(ROW >= 24, guest)
    people = pd.DataFrame({"id": LINES["buyer"][24::3], "age": 30})
    data = nextpick.read(laid_out(customer=buyer, item="good", invoice_no="order"), users=people)
    assert (data.is_customer.sum(), len(data.users), len(data.anonymous)) == (12, 20, 0)
    assert sorted(baskets_in(data)) == sorted(o["good"].astype(str).tolist() for o in ORDERS)
    assert "Matches 100% of the events" in data.report()
    recommender = nextpick.train(data, "popular")
    recommender.add_events(pd.DataFrame({"customer": [guest], "item": 71, "invoice_no": 9}))
    assert recommender.recommend_all()["user_id"].nunique() == 12


def test_to_a_condition_a_guest_is_a_blank():
    frame = laid_out(customer=LINES["buyer"].where(ROW >= 24), item="good", invoice_no="order")
    for keep, users in ("customer is known", 12), ("customer > 518", 2):
        assert len(nextpick.read(frame, keep=keep).users) == users


def test_user_zero_is_a_user_unless_it_stands_out():
    assert "0" in nextpick.read(laid_out(user=LINES["buyer"] - 501, item="good")).users.ids


def test_small_whole_times_are_positions():
    data = nextpick.read(laid_out(**PLAIN, n=ROW % 3), columns={"time": "n"})
    assert (data.roles["position"], data.has_times, data.has_order) == (["n"], False, True)
    assert nextpick.read(laid_out(**PLAIN, n=ROW % 3 + 2020), columns={"time": "n"}).has_times


@pytest.mark.parametrize("times", [LINES["when"], UNIX, 20240301 + ROW // 3, 45352 + ROW // 3])
def test_a_stray_number_is_no_time(times):
    times = pd.Series(times, dtype=object)
    clean = nextpick.read(laid_out(**PLAIN, time=times))
    data = nextpick.read(laid_out(**PLAIN, time=times.where(ROW != 4, 81)))
    assert data.accounts[0].rejections == ["row 5: time '81' is not a date"]
    assert data.events.time.tolist() == np.delete(clean.events.time, 4).tolist()


def test_one_event_in_2999_is_not_now():
    data = nextpick.read(laid_out(**PLAIN, time=LINES["when"].where(ROW != 4, "2999-01-01")))
    assert data.accounts[0].rejections[0].startswith("row 5: time '2999-01-01'")
    assert data.newest == pd.Timestamp(LINES["when"].max()).timestamp()


def test_the_report_shows_why_and_three_rows(cli, saved):
    frame = laid_out(
        user="buyer", item_id=ROW, product_id="good", name="title", rating="stars", x="a"
    )
    path = saved(frame.to_csv(index=False))
    for printed in cli("inspect", path).out, cli("train", path, "--model=popular", "--out=m").err:
        assert "item: 7 values, by its header; not item_id, which numbers the rows" in printed
        assert "Not used: item_id, x" in printed
        for line in (LINES.iloc[row] for row in (0, 30, 59)):
            verb = "liked" if line.stars > 3 else "disliked" if line.stars < 3 else "merely saw"
            told = f"user {line.buyer} {verb} item {line.good} ({line.title}), rating {line.stars}"
            assert told in printed
