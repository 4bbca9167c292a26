"""Which of the catalogue's fields stand for an item on a card, in the dashboard or the widget."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Field, Labels
from nextpick.reading.headers import looks_like_id

MAIN_FIELDS, SAMPLED_ITEMS = 4, 200

_ADDRESS = re.compile(r"https?://", re.I)
_PICTURE_FILE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|svg)(?:$|[?#])", re.I)
_PICTURE_NAME = re.compile(r"image|img|picture|photo|thumb|poster|cover|artwork", re.I)
_LINK_NAME = re.compile(r"link|url|href", re.I)
_PRICE_NAME = re.compile(r"((sale|list|retail|unit|variant|regular|current)[ _]?)?price", re.I)
_DETAIL_NAMES = [
    re.compile(e, re.I) for e in ("brand|author|artist", "genre|categor|type", "colou?r")
]
# What a shopper looks for first, in this order.
_TELLING_NAMES = [
    re.compile(words, re.I)
    for words in (
        r"price|cost",
        r"genre|categor|type|department",
        r"year|release|publi",
        r"brand|author|artist|director",
    )
]


class Card(NamedTuple):
    """The names of the fields that a shop would show. A cost or a supplier is none of them."""

    pictures: list[str]
    links: list[str]
    prices: list[str]
    details: list[str]

    @classmethod
    def of(cls, items: Catalogue) -> Self:
        """Find them by their names and values. In each list, the likeliest comes first."""
        samples, addresses, pictures = _addresses(items)
        links = [name for name in addresses if name not in pictures and _LINK_NAME.search(name)]
        prices = [name for name in samples if _PRICE_NAME.fullmatch(name)]
        labels = [n for n in samples if items.fields[n].kind in ("category", "list")]
        labels = [n for n in labels if n not in addresses and not looks_like_id(n)]
        details = filter(None, (next(filter(sort.search, labels), None) for sort in _DETAIL_NAMES))
        return cls(pictures, links, prices, list(dict.fromkeys(details)))

    @property
    def names(self) -> list[str]:
        """The fields that fill one card."""
        return [*self.pictures[:1], *self.links[:1], *self.prices[:1], *self.details]

    def among(self, shown: Collection[str]) -> dict[str, Any]:
        """Return which of some shown fields is the picture, the link, the price or a detail."""
        kinds = {"picture": self.pictures, "link": self.links, "price": self.prices}
        one = {kind: next((n for n in names if n in shown), None) for kind, names in kinds.items()}
        others = {*self.pictures, *self.links, one["price"]}
        return one | {"details": [name for name in shown if name not in others]}


def card_layout(items: Catalogue) -> dict[str, Any]:
    """Return the names of the fields for a card's title, picture, text and few main fields."""
    samples, addresses, pictures = _addresses(items)
    readable = [n for n in samples if n not in addresses and not _mostly(_PICTURE_FILE, samples[n])]
    short = [n for n in readable if items.fields[n].kind != "text" and not looks_like_id(n)]
    return {
        "title": items.title_field,
        "picture": next(iter(pictures), None),
        "text": next((name for name in items.roles.get("text", []) if name in readable), None),
        "fields": _main_fields(items, short),
    }


def _addresses(items: Catalogue) -> tuple[dict[str, list[str]], list[str], list[str]]:
    """Return a sample of each filled field, those that hold addresses, and those of pictures."""
    samples = {name: _sample(field) for name, field in items.fields.items()}
    samples = {name: each for name, each in samples.items() if each and name != items.title_field}
    addresses = [name for name in samples if _mostly(_ADDRESS, samples[name])]
    pictures = [name for name in addresses if _PICTURE_NAME.search(name)]
    pictures += [name for name in addresses if _mostly(_PICTURE_FILE, samples[name])]
    return samples, addresses, pictures


def _main_fields(items: Catalogue, names: list[str]) -> list[str]:
    """Return the few names to show on a card, led by one for each of `_TELLING_NAMES`.

    So four prices do not crowd out the genre.
    """
    telling = (next(filter(sort.search, names), None) for sort in _TELLING_NAMES)
    with_roles = (n for role in ("tags", "score", "time") for n in items.roles.get(role, []))
    ranked = dict.fromkeys([*telling, *with_roles, *names])
    return [name for name in ranked if name is not None and name in names][:MAIN_FIELDS]


def _sample(field: Field) -> list[str]:
    rows = np.flatnonzero(field.known)
    some = rows[:: len(rows) // SAMPLED_ITEMS + 1].tolist()
    return [field.shown(row)[0] if isinstance(field, Labels) else "" for row in some]


def _mostly(pattern: re.Pattern[str], values: list[str]) -> bool:
    return 2 * sum(pattern.search(value) is not None for value in values) >= len(values)
