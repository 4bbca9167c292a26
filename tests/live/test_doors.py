"""The same rows give the same state or the same refusal, by dicts, a frame or HTTP."""

import tempfile
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

import nextpick
from nextpick.server.app import create_app

DOORS = "dicts", "frame", "http"
ITEMS = pd.DataFrame(
    {
        "item_id": list("abcd"),
        "title": ["Oak Tray", "Tin Box", "Wool Hat", "Blue Mug"],
        "tags": ["home|wood", "home", "wear", "home|tea"],
        "price": [1.5, 20, 3.25, 4],
        "released": ["2024-01-05", "2023-11-30", "2022-02-02", "2024-06-01"],
    }
)
LOG = pd.DataFrame(
    {
        "user_id": list("uuvvw"),
        "item_id": list("ababc"),
        "event": ["view", "purchase"] * 2 + ["view"],
    }
).assign(time=pd.date_range("2024-07-01", periods=5))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("doors") / "shop.nextpick"
    nextpick.train(LOG, "popular", items=ITEMS, out=path)
    return path


@contextmanager
def opened(model, door):
    """A function that sends rows and tells if they were taken, and one that gives the model."""
    if door == "http":
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder, "store.db")
            with TestClient(create_app(model, str(store)), base_url="http://localhost") as client:

                def post(what, rows):
                    status = client.post(f"/v1/{what}", json=rows).status_code
                    assert status in (200, 422)
                    return status == 200

                yield post, lambda: nextpick.load(model, database=store)
        return
    rec = nextpick.load(model)

    def add(what, rows):
        try:
            getattr(rec, f"add_{what}")(pd.DataFrame(rows) if door == "frame" else rows)
        except nextpick.NextpickError:
            return False
        return True

    yield add, lambda: rec


def outcome(model, door, *batches):
    """Whether each batch was taken, what may be listed with its fields, and the histories."""
    with opened(model, door) as (send, current):
        taken = [send(*each) for each in batches]
        rec = current()
        listed = {each: rec.item(each) for each in rec.recommend(k=99)["item_id"]}
        histories = {
            user: {e["item_id"]: e for e in rec.user(user)["history"] if e["item_id"] in listed}
            for user in "uvw"
        }
        return taken, listed, histories


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize(
    "batch",
    [
        ("items", [{"item_id": "a", "price": "abc"}]),
        ("items", [{"item_id": "a", "price": "1,234"}]),
        ("items", [{"item_id": "a", "released": 5}]),
        ("items", [{"item_id": "b", "price": 7}, {"item_id": "a", "price": "abc"}]),
        ("events", [{"user_id": "u", "item_id": "c", "rating": 1}]),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(model, door, batch):
    assert outcome(model, door, batch) == ([False], *outcome(model, "dicts")[1:])


@pytest.mark.parametrize("door", DOORS)
def test_an_event_on_an_unknown_item_is_kept_for_later(model, door):
    event = "events", [{"user_id": "u", "item_id": "new", "event": "view", "time": "2024-08-01"}]
    assert "new" not in outcome(model, door, event)[1]
    _, listed, histories = outcome(model, door, event, ("items", [{"item_id": "new"}]))
    assert "new" in listed
    assert histories["u"]["new"]["event"] == "view"


@pytest.mark.parametrize("door", DOORS)
def test_a_view_keeps_its_date_when_a_later_purchase_is_refunded(model, door):
    events = [
        ("events", [{"user_id": "u", "item_id": "a", "event": name, "time": f"2024-08-0{day}"}])
        for day, name in enumerate(["purchase", "refund"], 1)
    ]
    entry = outcome(model, door, *events)[2]["u"]["a"]
    assert (entry["event"], entry["time"][:10]) == ("view", "2024-07-01")


def test_a_file_is_typed_by_its_columns_and_what_cannot_be_read_is_refused(model, tmp_path):
    rec, file = nextpick.load(model), tmp_path / "more.csv"
    file.write_text(
        "item_id;price;released;colour\na;1,234;01/02/2024;red\nn;2,50;25/02/2024;tan\n"
    )
    rec.add_items(file)
    assert [rec.item("a")[name] for name in ("price", "released")] == [1.234, "2024-02-01"]
    assert rec.recommend(where="colour = tan")["item_id"].tolist() == ["n"]
    file.write_text("item_id,price\na,abc\nb,3\nc,4\n")
    with pytest.raises(nextpick.NextpickError, match="Item 'a': price takes a number"):
        rec.add_items(file)
    assert rec.item("b")["price"] == 20


@pytest.mark.parametrize("as_dicts", [False, True])
@pytest.mark.parametrize(("no", "yes"), [(False, True), ("no", "yes"), (0, 1)])
def test_a_catalogue_with_a_column_named_hidden(as_dicts, no, yes):
    items = ITEMS.assign(hidden=no)
    rec = nextpick.train(LOG, "popular", items=items)
    items["hidden"] = [no, yes, no, no]
    rec.add_items(items.to_dict("records") if as_dicts else items)
    assert set(rec.recommend()["item_id"]) == set("acd")
    rec.add_items([{"item_id": "b", "price": 2}])
    assert set(rec.recommend(where=f"hidden = {no}")["item_id"]) == set("acd")
    rec.add_items([{"item_id": "b", "hidden": no}])
    assert set(rec.recommend(where=f"hidden = {no}")["item_id"]) == set("abcd")


def test_a_field_named_item_id_is_not_taken_for_the_id():
    items = ITEMS.rename(columns={"item_id": "sku"}).assign(item_id=["g1", "g1", "g2", "g2"])
    rec = nextpick.train(LOG, "popular", items=items, item_columns={"id": "sku"})
    rec.add_items(items.assign(price=9))
    rec.add_items([{"sku": "a", "item_id": "g3"}])
    assert set(rec.recommend(where="price = 9")["item_id"]) == set("abcd")
    assert rec.recommend(where="item_id = g3")["item_id"].tolist() == ["a"]


def test_dicts_with_a_new_field_keep_what_they_leave_out(model):
    rec = nextpick.load(model)
    rec.add_items([{"item_id": "a", "title": "New"}, {"item_id": "b", "price": 5, "colour": "red"}])
    assert (rec.item("a")["price"], rec.item("b")["title"]) == (1.5, "Tin Box")
    assert (rec.item("a")["title"], rec.item("b")["price"]) == ("New", 5)


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("price", [np.float32(3.99), Decimal("3.99"), pd.NA])
def test_the_number_types_of_programs(model, as_frame, price):
    rec, columns = nextpick.load(model), {"item_id": ["a"], "price": np.array([price])}
    rec.add_items(pd.DataFrame(columns) if as_frame else [{"item_id": "a", "price": price}])
    assert rec.item("a").get("price") == (None if price is pd.NA else 3.99)


def test_a_long_decimal_id_keeps_its_digits(model):
    rec = nextpick.load(model)
    rec.add_items([{"item_id": Decimal("12345678901234567891"), "price": 77}])
    assert rec.recommend(where="price = 77")["item_id"].tolist() == ["12345678901234567891"]


VALUES = {
    "title": ["Red Pen", "R&amp;D Kit", "N/A", "", None, " 7 "],
    "tags": ["wood", "home, tea", "a|b, c", ["x", "y"], "", None],
    "price": [2, 2.125, "1,50", "1,234", "$3", "abc", "", None, "n/a", 1e3],
    "released": [
        "2021-03-04",
        "2021-03-04T05:06:07Z",
        "01/02/2024",
        "25/02/2024",
        2020,
        5,
        "",
        None,
    ],
    "hidden": [True, False],
}
EVENTS = {
    "user_id": list("uvw"),
    "item_id": list("abcdn"),
    "event": ["view", "purchase", "refund", "dislike", "impression", "add_to_cart"],
    "quantity": [1, 3],
}


def rows_of(values):
    return st.lists(
        st.fixed_dictionaries({n: st.sampled_from(v) for n, v in values.items()}),
        min_size=1,
        max_size=3,
    )


@st.composite
def batches(draw):
    """Each batch has the same fields in all rows, since a frame cannot leave a cell out."""
    found = []
    for day in range(1, draw(st.integers(1, 4)) + 1):
        if draw(st.booleans()):
            names = draw(st.sets(st.sampled_from(sorted(VALUES))))
            rows = draw(
                rows_of({"item_id": list("abn")} | {name: VALUES[name] for name in sorted(names)})
            )
            found.append(("items", list({row["item_id"]: row for row in rows}.values())))
        else:
            rows = enumerate(draw(rows_of(EVENTS)))
            found.append(
                ("events", [row | {"time": f"2024-08-0{day}T0{n}:00:00"} for n, row in rows])
            )
    return found


@settings(max_examples=settings().max_examples // 2)
@given(batches())
def test_any_rows_do_the_same_through_each_door(model, sent):
    dicts, frame, http = (outcome(model, door, *sent) for door in DOORS)
    assert dicts == http
    assert frame == http
