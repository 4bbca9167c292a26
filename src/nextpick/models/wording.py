"""A reason is a kind and its facts. This has the words that each kind is told in."""

from collections.abc import Callable
from string import Formatter
from typing import Any, NamedTuple

import numpy as np

from nextpick.data.meaning.actions import Action
from nextpick.support.errors import plural

IN_CART = " in your cart"

WORDING = {
    # From the history. `where` completes a verb, as in "put it in your cart".
    "because": "because you {verb} {item}{where}",
    "because of both": "because you {verb} {item} and {other}{where}",
    "because of two": "{first} and {verb} {item}{where}",
    "rated": "because of {item}, which you rated {rating}",
    "rated both": "because of {item} and {other}, which you rated {rating}",
    "rated two": "{first}, and {item}, which you rated {rating}",
    "often with": "often {verb} with {item}",
    "with": "{verb} with {item}",
    "often after": "often {verb} after {item}",
    "namesake": "has the same name as an item in your history",
    "whole history": "suits your history as a whole",
    "earlier responses": "suits your earlier responses",
    # Of an item that is in the history itself.
    "rated before": "you rated it {rating}",
    "before": "you {verb} it{where} before",
    "twice": "you {verb} it{where} twice",
    "many times": "you {verb} it{where} {count:,} times",
    "habit": "you {verb} this about every {pace}",
    # From descriptions.
    "shares": "shares {terms} with {item}",
    "similar": "is like {item}",
    "same year": "is from the same year as {item}",
    "described alike": "is described like {item}",
    "matches": "matches {terms}",
    "matches the text": "matches your text",
    "means the text": "is close in meaning to your text",
    "new": "new",
    "new and alike": "new, and like {item}",
    # From other people.
    "similar tastes": "{verb} by {users} with tastes like yours",
    "favourite": "a favourite of {users} with tastes like yours",
    "similar histories": "{verb} by {users} with a history like yours",
    "similar visits": "{verb} in {visits} like yours",
    "segment": "popular with users with {field} {value}",
    "people like you": "popular with people like you",
    "suits": "suits {field} {value}",
    "suits people like you": "suits people like you",
    "popular": "{verb} by {users}",
    "picks": "{verb} {times}",
    "popular now": "popular now: {popularity}, {lately:,} of them lately",
    "popular only now": "popular now: {popularity} lately",
    "often lately": "often {verb} lately",
    "trending": "trending: {verb} by about {users} lately, where {usual:,} would be usual",
    "hot": "{events}, {age} old",
    "published": "published on {day}",
    "reviews": "{share:.0%} positive in {reviews}",
    "votes": "rated {mean:.3g} in {votes}",
    "well rated": "most people rate it highly",
    "does well": "does well with most people",
    "for most people": "a good match for most people",
    # From the request and the owner.
    "meets": "meets {preferences}",
    "our pick": "one of our picks",
    "meets none": "meets no preference well",
    "permitted": "meets the conditions",
    "pinned": "featured",
    "explored": "new here",
    # Of several models, or of none.
    "both": "{first}; {second}",
    "part": "{reason} ({model}, {share:.0%})",
    "scored": "scored highly by {model}",
    "no part": "no part speaks for it",
    "no cause": "little in your history speaks for it",
    "no opinion": "nothing is known for or against it",
}

HEADINGS = {
    "personal": "Picked for you",
    "similar": "Similar items",
    "basket": "Goes with your cart",
    "search": "Results for {query}",
    "popular": "Popular now",
    "trending": "Trending",
    "newest": "New",
    "again": "Your favourites",
    "buy again": "Buy again",
    "viewed": "Recently viewed",
    "because": "Because you {verb} {title}{where}",
    "per": "{value} for you",
}

_NOUNS = "user visit time review rating vote view event hour day week month"
_PHRASES = [
    *(each.verb for each in Action),
    *(each.habit for each in Action),
    "put",
    IN_CART,
    "and",
]
# The words that fill the places above.
WORDS = {
    **{each: each for each in _PHRASES if each},
    **{each: each for noun in _NOUNS.split() for each in (noun, f"{noun}s")},
    "thousands separator": ",",
}
_TOLD = {
    kind: [name for _, name, _, _ in Formatter().parse(text) if name not in (None, "where")]
    for kind, text in WORDING.items()
}


class Reason:
    """Why a row is listed. `str` puts it into words."""

    __slots__ = "facts", "kind"

    def __init__(self, kind: str, /, **facts: Any) -> None:
        self.kind, self.facts = kind, facts

    def __str__(self) -> str:
        return WORDING[self.kind].format_map(self.facts)

    def as_data(self) -> dict[str, Any]:
        """Return its kind and the facts that its sentence tells, for JSON."""
        data: dict[Any, Any] = {"kind": self.kind}
        for name in _TOLD[self.kind]:
            fact = self.facts[name]
            data[name] = _AS_DATA.get(type(fact), _plain)(fact)
        return data


class Named(NamedTuple):
    """An item or a product, which reads as its title."""

    item_id: str
    title: str

    def __str__(self) -> str:
        return self.title


class Count(NamedTuple):
    """A number of things, which reads as "12 users"."""

    number: int
    noun: str

    def __str__(self) -> str:
        return plural(int(self.number), self.noun)


class Every(Count):
    """A span of time, which reads as "week" or "2 weeks"."""

    def __str__(self) -> str:
        return self.noun if self.number == 1 else super().__str__()


class Quoted(tuple[str, ...]):
    """Terms, which read as "'linen' and 'dress'"."""

    def __str__(self) -> str:
        return self.joined_by("and")

    def joined_by(self, conjunction: str) -> str:
        """Return the terms in quotes, with this word before the last."""
        *others, last = (f"'{term}'" for term in self)
        return f"{', '.join(others)} {conjunction} {last}" if others else last


def _plain(fact: Any) -> Any:
    return fact.item() if isinstance(fact, np.generic) else fact


_AS_DATA: dict[type, Callable[[Any], Any]] = {
    Reason: Reason.as_data,
    Named: lambda item: {"item_id": item.item_id, "title": item.title},
    Quoted: list,
    **dict.fromkeys([Count, Every], lambda count: {"number": int(count[0]), "of": count[1]}),
}
