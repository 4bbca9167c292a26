"""A first placements.toml, with the shelves that a model's data can fill."""

import json
import re

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Labels
from nextpick.data.purpose import has_repeats
from nextpick.lists.cards import Card
from nextpick.models.charts.newest import Newest
from nextpick.models.charts.trending import Trending

ROWS, MATCHES = 12, 24
FEWEST_VALUES, LEAST_ITEMS_A_VALUE = 3, 10  # of a field for `per`

_GROUPING = re.compile(r"genre|categor|topic|type|department|section|brand|author|artist", re.I)


def suggested_placements(data: Dataset) -> str:
    """Return a TOML file with the placements home, product, cart and search."""
    group = _grouping_field(data)
    shelves: dict[str, dict[str, object]] = {"for-you": {}}
    if has_repeats(data):
        shelves["again"] = {"source": "again"}
    shelves["because"] = {"source": "because"}
    if not Trending().lacks(data):
        shelves["trending"] = {"source": "trending"}
    shelves["popular"] = {"source": "popular"}
    if group:
        shelves["favourite-kinds"] = {"per": group}
    if not Newest().lacks(data):
        shelves["newest"] = {"source": "newest"}
    shelves["viewed"] = {"source": "viewed"}
    pages: dict[str, dict[str, object]] = {
        "home": {"shelves": list(shelves)},
        "product": {"shelves": ["similar", "viewed"]},
        "cart": {"k": ROWS // 2},
        "search": {"k": MATCHES},
    }
    lines = [
        "# These hold for every placement. Anyone who opens your pages can read the shown fields.",
        *_lines({"k": ROWS, "show": Card.of(data.items.offers).names}),
    ]
    for about, tables in ("The pages.", pages), ("Their shelves.", shelves | {"similar": {}}):
        lines += ["", f"# {about}"]
        for name, keys in tables.items():
            lines += ["", f"[{name}]", *_lines(keys)]
    return "\n".join(lines) + "\n"


def _lines(keys: dict[str, object]) -> list[str]:
    return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in keys.items()]


def _grouping_field(data: Dataset) -> str | None:
    """Return the field that sorts the items into a few kinds, such as a genre, if there is one."""
    offers = data.items.offers
    for name in filter(_GROUPING.search, offers.fields):
        if isinstance(field := offers.fields[name], Labels) and field.kind != "text":
            sizes = field.members.column_counts()
            if np.count_nonzero(sizes >= LEAST_ITEMS_A_VALUE) >= FEWEST_VALUES:
                return name
    return None
