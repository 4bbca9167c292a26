"""Which column groups items into products. A brand, a category or a series of films does not."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Labels
from nextpick.data.products.offers import SIZE, first_alike
from nextpick.reading import headers
from nextpick.reading.columns.roles import option
from nextpick.support.arrays import Texts, texts
from nextpick.support.errors import NextpickError

SURE, DOUBTFUL = 0.7, 0.35  # of the compared items, that are alike
COMPARED_ITEMS = 1000
PARENT, NAMED, POSSIBLE = range(3)  # the tiers of headers. Any other id is in none.
LEAST_GROUPED = 0.1  # of the items, under a header that says nothing

_WORD = re.compile(r"[^\W_]+")
_COPY = re.compile(r"\s*\(\d\)$")
_SUFFIX = re.compile(r"\s[-–—/|]\s.*|[,(].*", re.S)


class Grouping(NamedTuple):
    name: str
    products: Texts  # for each row, with "" for none
    why: str


def may_group(header: str) -> bool:
    """Tell whether a column's header leaves it possible that it holds products."""
    if headers.fits(header, headers.OFFER_ROLES["product"]):
        return True
    return headers.looks_like_id(header) and not headers.means(header, "not_product")


def find_grouping(
    items: Catalogue, candidates: Mapping[str, Texts], source: str, may_ask: bool
) -> Grouping | None:
    """Return the candidate column that holds the products, if one does. Ask if it is unclear."""
    found, unclear = [], []
    for name, products in candidates.items():
        tier = headers.tier_of(name, headers.OFFER_ROLES["product"])
        share, why = _evidence(items, products, tier)
        if share >= SURE:
            order = len(headers.OFFER_ROLES["product"]) if tier is None else tier
            found.append((order, len(set(products)), Grouping(name, products, why)))
        elif share >= DOUBTFUL and tier is not None:
            unclear.append(name)
    if found:
        return min(found, key=lambda each: each[:2])[2]
    if unclear and may_ask:
        raise NextpickError(
            f"{source}: {unclear[0]} may group items that are one product in several sizes or "
            f"colours. If it does, pass {option('product', unclear[0], '--item-column')}, and no "
            "list will hold two of them. If not, pass --item-column product=none."
        )
    return None


def completed(grouping: Grouping, items: Catalogue) -> Grouping:
    """Return the grouping in which an item without a product has joined the one with its title.

    Events name no product for a size that nobody has bought yet.
    """
    if items.role("title") is None or "" not in grouping.products:
        return grouping
    stems = [_stem(items, row, cuts_suffix=False) for row in range(len(items))]
    named: dict[tuple[str, ...], str] = {}
    for stem, product in zip(stems, grouping.products.tolist(), strict=True):
        if stem and product and named.setdefault(stem, product) != product:
            named[stem] = ""  # several have it
    pairs = zip(grouping.products.tolist(), stems, strict=True)
    return grouping._replace(products=texts(own or named.get(stem, "") for own, stem in pairs))


def _evidence(items: Catalogue, products: Texts, tier: int | None) -> tuple[float, str]:
    """Return how sure it is that a column holds products, from 0 to 1, and what says so."""
    ids, names = items.ids, np.where(products == "", items.ids, products)
    first = first_alike(names)
    later = np.flatnonzero(ids != ids[first])
    if not len(later) or len(later) == len(ids) - 1 > 30:
        return 0, ""
    if tier == PARENT:
        return 1, "by its header"
    if tier is None and (len(later) < LEAST_GROUPED * len(ids) or len(set(first[later])) < 3):
        return 0, ""
    later = later[:: len(later) // COMPARED_ITEMS + 1]

    def share_alike(key_of: Callable[[int], object]) -> float:
        """A text that many groups share is a placeholder or a category."""
        leaders = {row: key_of(row) for row in set(first[later].tolist())}
        if len(set(leaders.values())) < len(leaders) / 2:
            return 0
        keys = ((key_of(row), leaders[first[row]]) for row in later.tolist())
        return float(np.mean([bool(own) and own == leader for own, leader in keys]))

    shares = {}
    if items.role("title") is not None:
        shares["titles"] = share_alike(lambda row: _stem(items, row, tier == NAMED))
    if isinstance(text := items.role("text"), Labels):
        shares["descriptions"] = share_alike(lambda row: tuple(text.shown(row)))
    if shares and max(shares.values()) >= SURE:
        return 1, f"since its items share their {max(shares, key=shares.__getitem__)}"
    extend = [ids[row].startswith(names[row]) and len(names[row]) > 2 for row in later.tolist()]
    if tier is not None and np.mean(extend) >= SURE and (tier == NAMED or not shares):
        return 1, "since its items' ids start with it"
    if not shares and tier is not None:  # a word under `style` is a category
        has_digits = all(any(map(str.isdigit, names[row])) for row in later.tolist())
        return 1 if tier == NAMED and has_digits else DOUBTFUL * has_digits, "by its header"
    return max(shares.values(), default=0), ""


def _stem(items: Catalogue, row: int, cuts_suffix: bool) -> tuple[str, ...]:
    """Return a title's words, without sizes, colours and the values of the row's options."""
    title = _COPY.sub("", items.titles[row]).casefold()
    title = (_SUFFIX.sub("", title) or title) if cuts_suffix else title
    options = (field for name, field in items.fields.items() if headers.means(name, "option"))
    own = {word for each in options for word in _WORD.findall(" ".join(each.shown(row)).casefold())}
    words = (each for each in _WORD.findall(title) if each not in own)
    return tuple(
        each for each in words if not (SIZE.fullmatch(each) or headers.means(each, "colour"))
    )
