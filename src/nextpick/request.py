"""Everything that may be asked of a list. The keywords, the commands' options, the HTTP body and
a placement's keys derive from this, so a new option is a field here and the step that uses it.

Nothing heavy is imported, so that --help is instant.
"""

import dataclasses
import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias, TypedDict, get_args

from nextpick.support.errors import NextpickError, unknown

USUAL_K = 10

Kind = Literal[
    "items",
    "conditions",
    "fields",
    "facts",
    "limits",
    "pins",
    "table",
    "text",
    "switch",
    "share",
    "time",
    "source",
    "wording",
]
Source = Literal["personal", "popular", "trending", "newest", "again", "viewed", "because"]
# Where an option applies: to one list, a batch of them, similar items, a reranking or a search.
# It is public if a request with the public key may give it.
Use = Literal["one", "batch", "similar", "rerank", "search", "public"]
# What holds where both a placement and a request give an option.
Narrowing = Literal["both", "common", "smaller", "larger", "placement's", "request's"]


class Option(NamedTuple):
    kind: Kind
    narrowing: Narrowing
    uses: Collection[Use]
    placeholder: str
    help: str


def _option(kind: Kind, narrowing: Narrowing, uses: str, placeholder: str, help: str) -> Any:
    blank = {"items": (), "conditions": (), "fields": (), "switch": False, "share": 0.0}.get(kind)
    declared = Option(kind, narrowing, uses.split(), placeholder, help)  # type: ignore[arg-type]
    default = None if (kind, narrowing) == ("items", "common") else blank  # no item is a choice too
    return dataclasses.field(default=default, metadata={"option": declared})


Facts = Mapping[str, object] | None
_PERSONAL, _ANY = "one rerank search public", "one batch similar search"


@dataclasses.dataclass
class Request:
    """What is asked. It is never changed in place, but freezing it would slow every list."""

    k: int = USUAL_K
    liked: Any = _option("items", "both", _PERSONAL, "ITEM", "what the user likes, by id or title")
    disliked: Any = _option(
        "items", "both", _PERSONAL, "ITEM", "what the user dislikes, by id or title"
    )
    recent: Any = _option(
        "items", "request's", _PERSONAL, "ITEM", "just viewed; give the oldest first"
    )
    basket: Any = _option(
        "items", "request's", _PERSONAL, "ITEM", "in the cart now: list what goes with it"
    )
    # It is not public, since it could lift a hard rule.
    profile: Facts = _option(
        "facts", "both", "one rerank search", "FIELD=VALUE", "facts about the user, by field"
    )
    prefer: Any = _option(
        "conditions", "both", "one search", "PREFERENCE", "a wish, such as 'price near 20'"
    )
    text: str | None = _option("text", "request's", "one", "TEXT", "what is wanted, in words")
    context: Facts = _option(
        "facts", "both", "one batch rerank search", "FIELD=VALUE", "a circumstance, for deepfm"
    )
    # It is not public, since it could tell what a user has done.
    source: Source | None = _option(
        "source",
        "request's",
        "one batch",
        "SOURCE",
        "personal (the default), popular, trending, newest, again, viewed or because",
    )
    repeat: bool = _option("switch", "smaller", "one batch rerank", "", "permit items already seen")
    sequels: bool = _option(
        "switch", "smaller", "one batch", "", "do not hold back sequels of series not started"
    )
    explore: float = _option(
        "share",
        "smaller",
        "one batch",
        "0..1",
        "the share of rows that go to items without any event",
    )
    where: Any = _option(
        "conditions",
        "both",
        f"{_ANY} public",
        "CONDITION",
        "what items must meet, such as 'price < 5'",
    )
    exclude: Any = _option("items", "both", f"{_ANY} public", "ITEM", "never these items")
    exclude_from: Any = _option(
        "table", "both", _ANY, "FILE", "never these: a table of user_id and item_id, or of items"
    )
    allow: Any = _option("items", "common", f"{_ANY} public", "ITEM", "only these items")
    diversity: float = _option("share", "larger", _ANY, "0..1", "trade score for variety")
    max_per: Mapping[str, int] | None = _option(
        "limits", "both", _ANY, "FIELD=N", "the most items with one value of a field"
    )
    boost: Any = _option(
        "conditions",
        "both",
        f"{_ANY} rerank",
        "BOOST",
        "a condition and a factor, as in 'price > 20 * 2'",
    )
    pin: Mapping[Any, int] | None = _option(
        "pins",
        "placement's",
        f"{_ANY} rerank",
        "ITEM=RANK",
        "items and the ranks that they stand at, if permitted",
    )
    show: Any = _option(
        "fields",
        "common",
        f"{_ANY} rerank public",
        "FIELD",
        "fields of the catalogue to add to each row",
    )
    at: Any = _option(
        "time", "request's", f"{_ANY} rerank", "TIME", "the moment of the list; by default, now"
    )
    wording: Any = _option(
        "wording", "request's", f"{_ANY} rerank", "FILE.toml", "your own words for the reasons"
    )

    # The rest are no options.
    like: object = None  # the list is of the items most like this one
    among: Sequence[object] | None = None  # the list is all of these ids, in their best order
    searches: Sequence[str] = ()  # there is a list of matches for each of these texts
    is_for_browser: bool = False
    explained: int = sys.maxsize  # rows of each list get a reason
    is_public: bool = False  # a browser reads the reasons, so none names a hidden item
    offset: int = 0  # the list is a page, which starts after this many rows
    paged: Collection[str] = ()  # the ids that its earlier pages have shown, as far as known
    owners_preferences: Collection[str] = ()  # those of `prefer` that a placement has added
    is_test: bool = False  # against past events, of which today's stock says nothing
    is_shelf: bool = False  # so similar items have all the columns of a list
    taken: Collection[int] = ()  # the products that other shelves of the page have
    past_anchors: Collection[int] = ()  # those that `because` has been about there
    having: tuple[str, str] | None = None  # a field, and the value of it that every item has
    scorers: dict[str, Any] | None = None  # of the page's earlier shelves, to be used again
    sold_out: Any = None  # a mask of the offers that a batch has given away

    @classmethod
    def of(cls, k: int | None, options: Mapping[str, Any]) -> Self:
        """Return the request, or raise an error if a number is out of its range."""
        for name, share in options.items():
            is_share = name in OPTIONS and OPTIONS[name].kind == "share"
            if is_share and not (isinstance(share, Real) and 0 <= float(share) <= 1):
                raise NextpickError(f"{name} must be from 0 to 1, not {share!r}.")
        if (source := options.get("source")) not in (None, *get_args(Source)):
            raise unknown("source", str(source), get_args(Source))
        return cls(USUAL_K if k is None else positive(k, "k"), **options)

    @property
    def conditions(self) -> list[str]:
        """The texts of its conditions, boosts and preferences."""
        given = filter(None, (self.where, self.boost, self.prefer))
        return [str(text) for each in given for text in as_list(each)]

    @property
    def query_key(self) -> str:
        """A text that is equal for requests that ask a model the same, whatever their filters."""
        shaping = *FOR_ONE_ALONE, "source", "context", "repeat", "show", "at", "is_public"
        return repr([getattr(self, name) for name in (*shaping, "like", "searches")])

    def reranking(self, item_ids: Sequence[object], explains_all: bool) -> Self:
        """Return the request to put these in order. The first ten get reasons in any case."""
        return dataclasses.replace(
            self, among=item_ids, explained=len(item_ids) if explains_all else 10
        )


OPTIONS: Mapping[str, Option] = {
    field.name: field.metadata["option"] for field in dataclasses.fields(Request) if field.metadata
}
OPTIONS_FOR: Mapping[Use, list[str]] = {
    use: [name for name, each in OPTIONS.items() if use in each.uses] for use in get_args(Use)
}
FOR_ONE_ALONE = [name for name in OPTIONS if name not in OPTIONS_FOR["batch"]]

# The same once more, since editors and type checkers cannot read the above. A test compares them.

Items: TypeAlias = str | int | Iterable[str | int]  # ids or titles
Texts: TypeAlias = str | Iterable[str]


class _Steering(TypedDict, total=False):
    boost: Texts
    pin: Mapping[Any, int] | None
    show: Texts
    at: Any
    wording: str | os.PathLike[str] | Mapping[str, Mapping[str, str]] | None
    placement: Annotated[str | None, None, "The name of a placement, whose options then hold."]
    placements: Annotated[
        str | os.PathLike[str] | None,
        None,
        "The file of placements. By default the one beside the model's file.",
    ]


class _Situation(TypedDict, total=False):
    context: Mapping[str, object] | None
    repeat: bool


class _Opinions(TypedDict, total=False):
    liked: Items
    disliked: Items
    recent: Items
    basket: Items
    profile: Mapping[str, object] | None


class SimilarOptions(_Steering, total=False):
    where: Texts
    exclude: Items
    exclude_from: Any
    allow: Items | None
    diversity: float
    max_per: Mapping[str, int] | None


class BatchOptions(SimilarOptions, _Situation, total=False):
    source: Source | None
    sequels: bool
    explore: float


class ListOptions(BatchOptions, _Opinions, total=False):
    prefer: Texts
    text: str | None


class SearchOptions(SimilarOptions, _Opinions, total=False):
    prefer: Texts
    context: Mapping[str, object] | None


class RerankOptions(_Opinions, _Situation, _Steering, total=False):
    pass


def applying_to(use: Use, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of some options that a kind of list has."""
    return {name: each for name, each in options.items() if name in OPTIONS_FOR[use]}


def check_options(given: Iterable[str], known: Collection[str]) -> None:
    """Raise an error that names the first unknown option."""
    for name in given:
        if name not in known:
            raise unknown("option", name, known)


def positive(count: object, what: str) -> int:
    """Return a count of 1 or more, or raise an error that calls it `what`."""
    if not isinstance(count, Integral) or int(count) < 1:
        raise NextpickError(f"{what} must be a whole number, 1 or more, not {count!r}.")
    return int(count)


def is_many(values: object) -> bool:
    """Tell whether this is a collection, and not one id or title."""
    return not isinstance(values, str) and isinstance(values, Iterable)


def as_list(values: Any) -> list[Any]:
    """Return a list of one id or title, or of any collection of them."""
    if values is None or type(values) is tuple:
        return list(values or ())
    return list(values) if is_many(values) else [values]
