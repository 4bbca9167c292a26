"""Order lines that are probably no products: postage, fees and manual adjustments.

Only the owner can rule them out, so they are pointed at and never removed.
"""

import re
import shlex

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.titles.search import plain_title
from nextpick.support.arrays import Ints, flags
from nextpick.support.errors import listing
from nextpick.support.toml_files import packaged_toml

MOST_NAMED = 20
NUMBERED_SHARE = 0.95  # of the ids must hold a digit, for one without to stand out

_WORDS = packaged_toml(__package__, "non_products.toml")
_CHARGES, _BESIDE_A_CHARGE = set(_WORDS["charges"].split()), set(_WORDS["beside"].split())


def likely_non_products(data: Dataset) -> Ints:
    """Return the positions of the items that look like charges, the commonest first.

    Such an item's title names a charge and no more, or names one and its id is unlike the others.
    """
    if data.interpretation.scale or not data.has_histories:
        return np.empty(0, int)
    items, buyers = data.items, data.histories.taste.column_counts()
    buyers = buyers + np.bincount(data.anonymous.item, minlength=len(items))
    numbered = flags(map(re.compile(r"\d").search, items.ids))
    odd_id = ~numbered & (numbered.mean() >= NUMBERED_SHARE)
    short = flags(title.count(" ") < 4 and not title.isdecimal() for title in items.titles.tolist())
    asked = np.flatnonzero(short & (buyers > 0))
    found = asked[flags(map(_is_a_charge, items.titles[asked], odd_id[asked]))]
    return found[np.argsort(-buyers[found], kind="stable")]


def hint_at_non_products(data: Dataset) -> list[str]:
    """Return lines that name the likely non-products and the `--keep` that drops them, if any."""
    found, items = likely_non_products(data)[:MOST_NAMED], data.items
    if not len(found):
        return []
    pairs = zip(items.ids[found], items.titles[found], strict=True)
    named = (each if each == title else f"{each} ({title})" for each, title in pairs)
    ids = (each if each.isalnum() else f'"{each}"' for each in items.ids[found])
    conditions = f"item_id not in {','.join(ids)}"
    return [
        f"Perhaps no products: {listing(named, MOST_NAMED)}",
        f"  To leave them out, pass --keep {shlex.quote(conditions)}",
    ]


def _is_a_charge(title: str, has_odd_id: bool) -> bool:
    words = set(plain_title(title).split())
    return bool(words & _CHARGES) and (has_odd_id or words - _CHARGES <= _BESIDE_A_CHARGE)
