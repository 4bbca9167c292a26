"""A made-up shop's 20 orders of three lines, to be laid out in many ways."""

import numpy as np
import pandas as pd

_GOODS = ["Red Mug", "Oak Tray", "Tin Pot", "Wax Lamp", "Fig Soap", "Ash Bowl", "Jet Comb"]
_rng = np.random.default_rng(3)
_bought = np.concatenate([_rng.permutation(len(_GOODS))[:3] for _ in range(20)])
_order = np.arange(20).repeat(3)

LINES = pd.DataFrame(
    {
        "order": _order + 1001,
        "buyer": _order + 501,
        "good": _bought + 71,
        "title": np.array(_GOODS)[_bought],
        "stars": _rng.integers(1, 6, 60),
        "units": _rng.integers(1, 4, 60),
        "when": (pd.Timestamp("2024-03-01 09:00") + pd.to_timedelta(_order, "D")).astype(str),
    }
)
ORDERS = [lines for _, lines in LINES.groupby("order")]
LIKED = LINES["stars"] >= 4


def laid_out(**columns):
    """A frame with these headers. A value names a column of LINES, or gives the cells."""
    cells = (LINES[v] if isinstance(v, str) and v in LINES else v for v in columns.values())
    return pd.DataFrame(dict(zip(columns, cells, strict=True)))


def pairs(user="buyer", item="good", rows=slice(None)):
    return set(zip(LINES[user][rows].astype(str), LINES[item][rows].astype(str), strict=True))


def liked_in(data):
    likes = data.histories.likes
    return set(zip(data.users.ids[likes.rows], data.items.ids[likes.columns], strict=True))


def baskets_in(data):
    items = data.sessions.items
    return [data.items.ids[items.columns[items.span(n)]].tolist() for n in range(items.height)]


def roles_in(data):
    return " ".join(f"{role}={names[0]}" for role, names in data.roles.items())
