"""Which roles a header proposes, by the words and patterns of `headers.toml`."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from nextpick.support.toml_files import packaged_toml

Tiers = Sequence[str]

_TABLE = packaged_toml(__package__, "headers.toml")
EVENT_ROLES: Mapping[str, Tiers] = _TABLE["events"]
WEAK: Mapping[str, Tiers] = _TABLE["weak"]
PREFIXED: Mapping[str, Tiers] = _TABLE["prefixed"]
ITEM_ROLES: Mapping[str, Tiers] = _TABLE["items"]
OFFER_ROLES: Mapping[str, Tiers] = _TABLE["offers"]
USER_ROLES: Mapping[str, Tiers] = _TABLE["users"]
OTHER: Mapping[str, Tiers] = _TABLE["other"]
LOOKS: Mapping[str, str] = _TABLE["looks"]
GUESTS: Mapping[str, Sequence[str]] = _TABLE["guests"]
ITEM_IDS = EVENT_ROLES["item"][:3]  # the tiers that surely name an item
FLAGS = [*OTHER["taken_back"], *OTHER["deleted"], *OTHER["valid"]]  # that can take a row back

_LONGEST = 60


class _Step(NamedTuple):
    words: frozenset[str] | None  # None is any text
    is_optional: bool


def key(header: str) -> str:
    """Return a header without case, accents, punctuation or a remark in brackets.

    `Reviewer_Score`, `reviewerScore` and `reviewer score (1-10)` are one header.
    """
    bare = re.sub(r"(?<=.)[(\[][^()\[\]]*[)\]]$|:(token|float)(_seq)?$", "", header[:200].strip())
    letters = unicodedata.normalize("NFKD", bare.casefold().replace("#", "no").replace("°", "o"))
    unaccented = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", letters))
    return re.sub(r"[\W_]+", "", unaccented)


def tier_of(header: str, tiers: Tiers) -> int | None:
    """Return the place of the first tier that the header fits."""
    return next((place for place, tier in enumerate(tiers) if _fits(header, tier)), None)


def fits(header: str, tiers: Tiers) -> bool:
    """Return whether the header fits any of the tiers."""
    return tier_of(header, tiers) is not None


def proposes(header: str, *roles: str) -> bool:
    """Return whether the header is a usual one for any of these roles of the events."""
    return any(fits(header, EVENT_ROLES[role]) for role in roles)


def means(header: str, *kinds: str) -> bool:
    """Return whether the header fits any of these entries of `[other]`."""
    return any(fits(header, OTHER[kind]) for kind in kinds)


def in_rank_order(headers: Iterable[str], tiers: Tiers) -> list[str]:
    """Return the headers that fit a tier, the surest first."""
    places = {header: at for header in headers if (at := tier_of(header, tiers)) is not None}
    return sorted(places, key=places.__getitem__)


def surest(headers: Iterable[str], tiers: Tiers) -> list[str]:
    """Return the headers of the first tier that any of them fits."""
    fitting = in_rank_order(headers, tiers)
    return [header for header in fitting if tier_of(header, tiers) == tier_of(fitting[0], tiers)]


@lru_cache(8192)
def is_usual(header: str) -> bool:
    """Return whether the header proposes any role, in the events or in a catalogue."""
    if len(header) >= 40 or not any(map(str.isalpha, header)):
        return False
    return any(fits(header, tiers) for tiers in (*EVENT_ROLES.values(), *ITEM_ROLES.values()))


def stem_of(header: str) -> str | None:
    """Return what stands before the number of a header such as `Item 2`, or None."""
    stem = header.rstrip("0123456789")
    return stem.rstrip(" _#.-") or None if stem != header else None


def looks_like_id(header: str) -> bool:
    """Return whether the header's last word is `id` or `code`."""
    return bool(re.search(r"(?:[\W_](?i:id|code)|[a-z](?:Id|ID|Code))$", header))


def _fits(header: str, tier: str) -> bool:
    return any(_matches(each, pattern) for each in _keys(header) for pattern in _patterns(tier))


@lru_cache(8192)
def _keys(header: str) -> set[str]:
    """A nested column, such as order.customer.id, goes by its last name or by its last two."""
    path = re.split(r"[./](?=\S)", header) if "(" not in header else [header]
    return {key("".join(each))[:_LONGEST] for each in (path, path[-2:], path[-1:])}


def _matches(text: str, steps: Sequence[_Step]) -> bool:
    if not steps:
        return not text
    (words, is_optional), rest = steps[0], steps[1:]
    if is_optional and _matches(text, rest):
        return True
    starts = _beginnings(text) if words is None else words.intersection(_beginnings(text))
    return any(_matches(text[len(start) :], rest) for start in starts)


@lru_cache(8192)
def _beginnings(text: str) -> frozenset[str]:
    return frozenset(text[: end + 1] for end in range(len(text)))


@cache
def _patterns(tier: str) -> list[list[_Step]]:
    return [list(map(_step, pattern.split())) for pattern in tier.split(",")]


@cache
def _step(spelled: str) -> _Step:
    names = spelled.removesuffix("?").split("|")
    if names == ["*"]:
        return _Step(None, True)
    lists = (_TABLE["words"][name].values() if name.isupper() else [name] for name in names)
    words = (word for languages in lists for each in languages for word in each.split())
    return _Step(frozenset(map(key, words)), spelled.endswith("?"))
