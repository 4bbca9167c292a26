"""Nested objects, grids and baskets give what a table with one event a row gives."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from shop import LIKED, LINES, ORDERS, baskets_in, laid_out, liked_in, pairs, roles_in

import nextpick
from nextpick import NextpickError
from nextpick.reading.formats import json_objects

TITLES = [order["title"].tolist() for order in ORDERS]
GOODS = [order["good"].tolist() for order in ORDERS]
BUYERS = LINES["buyer"][::3].tolist()
UNEVEN = [basket[: 1 + n % 3] for n, basket in enumerate(TITLES)]
PADDED = [[*basket, None, None][:3] for basket in UNEVEN]

NESTED = [
    {
        "customer": {"id": buyer, "created_at": "2020-01-01"},
        "params": [
            {"key": "session_id", "value": {"text": None, "number": buyer + 7}},
            {"key": "colour", "value": {"text": "red", "number": None}},
        ],
        "taxes": [{"title": "VAT", "rate": 0.2}],
        "created_at": order["when"].iloc[0],
        "lines": [{"product": {"id": n.good}, "qty": n.units} for n in order.itertuples()],
    }
    for buyer, order in zip(BUYERS, ORDERS, strict=True)
]
NESTED.insert(3, NESTED[0] | {"lines": []})


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_parquet(saved):
    path = saved(as_lines(NESTED))
    duckdb.sql(f"copy (from read_json('{path}')) to '{path}.parquet'")
    return f"{path}.parquet"


@pytest.mark.parametrize(
    "source",
    [
        lambda saved: saved(as_lines(NESTED)),
        lambda saved: saved(as_lines(NESTED) + "{broken\n"),
        lambda saved: saved(json.dumps(NESTED, indent=1)),
        lambda saved: saved(json.dumps({"count": 21, "data": {"orders": NESTED}})),
        lambda saved: saved("\n".join(json.dumps(row, indent=2) for row in NESTED)),
        lambda saved: saved(pd.DataFrame(NESTED).to_csv(index=False)),
        lambda saved: NESTED,
        lambda saved: pl.DataFrame(NESTED),
        as_parquet,
    ],
    ids=["lines", "broken", "array", "wrapped", "indented", "csv", "dicts", "polars", "parquet"],
)
def test_nested_orders(saved, source):
    data = nextpick.read(source(saved))
    assert roles_in(data) == (
        "user=customer.id item=lines.product.id weight=lines.qty time=created_at "
        "session=params.session_id"
    )
    assert liked_in(data) == pairs()
    assert data.events.weight.tolist() == LINES["units"].tolist()
    assert data.accounts[0].rows["without an item"] == 1


def test_a_key_that_comes_late_is_read_exactly(saved, monkeypatch):
    monkeypatch.setattr(json_objects, "_FIRST_OBJECTS", 2)
    rows = [{"user": n, "p": {"item": 7}} for n in range(5)]
    data = nextpick.read(saved(as_lines([*rows, {"user": 9, "p": {"item": "007", "rating": 3.5}}])))
    assert (data.items.ids.tolist(), data.events.rating[-1]) == (["7", "007"], 3.5)


def test_an_item_alone_in_a_view_and_in_a_list_in_an_order(saved):
    rows = [{"user": "ada", "event": "page"}]
    for buyer, (first, *rest) in zip(BUYERS, GOODS, strict=True):
        rows.append({"user": buyer, "event": "view", "p": {"sku": first}})
        rows.append(
            {"user": buyer, "event": "order", "p": {"products": [{"sku": n} for n in rest]}}
        )
    assert liked_in(nextpick.read(saved(as_lines(rows)))) == pairs()


def test_a_value_that_is_wrapped_in_its_type():
    rows = [
        {"user": {"$oid": n.buyer}, "item": {"S": n.good}, "rating": {"$numberInt": str(n.stars)}}
        for n in LINES.itertuples()
    ]
    assert liked_in(nextpick.read(rows)) == pairs(rows=LIKED)


def test_a_list_beside_the_rows_own_item_is_not_opened():
    rows = [{"user": n.buyer, "sku": n.good, "also": [{"sku": 1}]} for n in LINES.itertuples()]
    assert liked_in(nextpick.read(rows)) == pairs()


def test_two_lists_of_items_must_be_chosen_from():
    rows = [{"user": 1, "seen": [{"sku": "a"}], "bought": [{"sku": "b"}]}]
    with pytest.raises(NextpickError, match=r"item=seen\.sku or --column item=bought\.sku"):
        nextpick.read(rows)
    assert liked_in(nextpick.read(rows, columns={"item": "bought.sku"})) == {("1", "b")}


def test_events_of_a_type_without_items_are_counted_and_left_out():
    frame = laid_out(user="buyer", item="good", event="view")
    data = nextpick.read(pd.concat([frame, frame.assign(item=None, event="scroll")]))
    assert (liked_in(data), data.accounts[0].rows["without an item"]) == (pairs(), 60)


GRID = LINES.pivot(index="buyer", columns="title", values="stars")
NUMBERED = LINES.pivot(index="buyer", columns="good", values="stars")


@pytest.mark.parametrize(
    ("grid", "item", "rows"),
    [
        (GRID, "title", LIKED),
        (GRID.fillna(0), "title", LIKED),
        (GRID.fillna(99), "title", LIKED),
        (GRID.rename_axis(None), "title", LIKED),
        (GRID.assign(age=range(20, 40), Total=GRID.sum(axis=1)), "title", LIKED),
        (GRID.T.rename_axis("product"), "title", LIKED),
        (NUMBERED, "good", LIKED),
        (NUMBERED.rename_axis(None), "good", LIKED),
        (GRID.notna(), "title", slice(None)),
        (GRID.map(lambda cell: "x" if cell > 0 else ""), "title", slice(None)),
        (GRID * 40, "title", slice(None)),
    ],
)
def test_a_grid(saved, grid, item, rows):
    data = nextpick.read(saved(grid.to_csv()))
    assert liked_in(data) == pairs(item=item, rows=rows)
    assert len(data.events) == 60


def test_a_stray_word_in_a_grid_is_one_rejected_row(saved):
    data = nextpick.read(saved(GRID.to_csv().replace(",,", ",oops,", 1)))
    assert liked_in(data) == pairs(item="title", rows=LIKED)
    assert data.accounts[0].rejections == ["line 2: value 'oops' is not a number"]


def test_a_grid_in_a_frame_a_sheet_or_an_object(tmp_path):
    GRID.to_excel(tmp_path / "grid.xlsx")
    rows = [{"user": user, "ratings": row.dropna().to_dict()} for user, row in GRID.iterrows()]
    for source in GRID, tmp_path / "grid.xlsx", rows:
        assert liked_in(nextpick.read(source)) == pairs(item="title", rows=LIKED)


@pytest.mark.parametrize("blank", [np.nan, 0, 99])
def test_a_grid_without_a_header_is_refused(saved, blank):
    with pytest.raises(NextpickError, match="looks like a grid"):
        nextpick.read(saved(GRID.fillna(blank).to_csv(header=False)))


@pytest.mark.parametrize(
    "content",
    [
        *(
            "".join(each.join(basket) + "\n" for basket in UNEVEN)
            for each in (",", ";", "\t", ", ")
        ),
        "".join(",".join(f'"{item}"' for item in basket) + "\n" for basket in UNEVEN),
        *(top + "\n".join(map(",".join, UNEVEN)) for top in ("sep=,\n", "Baskets, March\n\n")),
        "\n".join(map(",".join, [*UNEVEN[:2], [], *UNEVEN[2:]])),
        pd.DataFrame(PADDED).to_csv(index=False, header=False),
        pd.DataFrame(PADDED, columns=["Item 1", "Item 2", "Item 3"]).to_csv(index=False),
        pd.DataFrame({"items": map(",".join, UNEVEN)}).to_csv(index=False),
    ],
)
def test_a_line_is_a_basket(saved, content):
    data = nextpick.read(saved(content))
    assert (baskets_in(data), len(data.users)) == (UNEVEN, 20)


def test_lines_of_numbers_may_start_with_their_user(saved):
    baskets = [list(map(str, basket[: 1 + n % 3])) for n, basket in enumerate(GOODS)]
    assert baskets_in(nextpick.read(saved("\n".join(map(" ".join, baskets))))) == baskets
    lines = (" ".join([str(user), *each]) for user, each in zip(BUYERS, baskets, strict=True))
    expected = {(str(user), n) for user, each in zip(BUYERS, baskets, strict=True) for n in each}
    assert liked_in(nextpick.read(saved("\n".join(lines)))) == expected


@pytest.mark.parametrize(
    "spell",
    [
        *(lambda goods, each=each: each.join(map(str, goods)) for each in ("|", ", ", ";", " ")),
        json.dumps,
        lambda goods: str(list(map(str, goods))),
        lambda goods: str(np.array(goods)),
        lambda goods: "{" + ",".join(map(str, goods)) + "}",
        lambda goods: "; ".join(f"2 x {good}" for good in goods),
        list,
    ],
)
@pytest.mark.parametrize("header", ["product_ids", "basket"])
def test_a_list_in_a_cell(spell, header):
    data = nextpick.read(pd.DataFrame({"customer": BUYERS, header: map(spell, GOODS)}))
    assert liked_in(data) == pairs()
    assert baskets_in(data) == [list(map(str, goods)) for goods in GOODS]


def test_a_list_in_a_cell_without_a_header(saved):
    lines = (
        f"{n}\tu{user}\t2024-03-01 09:00\t{' '.join(f'N{good}' for good in goods)}\n"
        for n, (user, goods) in enumerate(zip(BUYERS, GOODS, strict=True))
    )
    assert liked_in(nextpick.read(saved("".join(lines)))) == {
        (f"u{u}", f"N{i}") for u, i in pairs()
    }


def test_a_history_in_a_cell_is_in_order_and_takes_its_ratings():
    stars = [order["stars"].tolist() for order in ORDERS]
    data = nextpick.read(pd.DataFrame({"user": BUYERS, "history": GOODS, "ratings": stars}))
    assert liked_in(data) == pairs(rows=LIKED)
    assert data.events.position.tolist() == [0, 1, 2] * 20


@pytest.mark.parametrize(
    "items",
    [LINES["title"] + ", The", "Mug | " + LINES["title"], "1,0" + LINES["good"].astype(str)],
)
def test_a_name_with_a_separator_is_no_list(items):
    assert set(nextpick.read(laid_out(user="buyer", item=items)).items.ids) == set(items)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "".join(f"u{n},a,{n % 5}" + ",so,good"[: n % 3 * 3] + "\n" for n in range(30)),
            "item=items",
        ),
        ("1:\n7,5,2004-05-15\n8,3,2004-05-16\n2:\n7,1,2004-05-17\n", "in blocks"),
        ("user,item_1,item_2\n1,sku:a|qty:1,sku:b|qty:2\n", "packed into one cell"),
        ("{'user': 1, 'item': 2}\n", "Python dictionaries"),
        (laid_out(user="buyer", item="good").to_json(), 'orient="records"'),
    ],
    ids=range(5),
)
def test_other_shapes_are_refused_by_name(saved, content, message):
    with pytest.raises(NextpickError, match=message):
        nextpick.read(saved(content))
