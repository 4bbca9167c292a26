"""Everything that may be asked of a list. The keywords, the commands' options and the HTTP body
all derive from this, so a new option is one field here and the step that uses it.

Nothing heavy is imported, so that --help is instant.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, Literal, NamedTuple, Self

from nextpick.support.errors import NextpickError, unknown

Kind = Literal["items", "conditions", "facts", "limits", "text", "switch", "share"]
# Where an option may go: in one list alone, in any recommendations, or in similar items too.
Scope = Literal["one", "batch", "similar"]


class Option(NamedTuple):
    kind: Kind
    scope: Scope
    placeholder: str
    help: str


def option(default: Any, kind: Kind, scope: Scope, placeholder: str, help: str) -> Any:
    return dataclasses.field(
        default=default, metadata={"option": Option(kind, scope, placeholder, help)}
    )


Facts = Mapping[str, object] | None


@dataclasses.dataclass(frozen=True)
class Request:
    k: int = 10
    liked: Any = option((), "items", "one", "ITEM", "an id or a title")
    disliked: Any = option((), "items", "one", "ITEM", "an id or a title")
    recent: Any = option((), "items", "one", "ITEM", "just viewed; give the oldest first")
    basket: Any = option((), "items", "one", "ITEM", "in the cart now: list what goes with it")
    profile: Facts = option(None, "facts", "one", "FIELD=VALUE", "a fact about the user")
    prefer: Any = option(
        (), "conditions", "one", "PREFERENCE", "such as 'genre has Comedy * 2' or 'price near 20'"
    )
    text: str | None = option(None, "text", "one", "TEXT", "what is wanted, in words")
    context: Facts = option(None, "facts", "batch", "FIELD=VALUE", "a circumstance, for deepfm")
    repeat: bool = option(False, "switch", "batch", "", "permit items already seen")
    sequels: bool = option(
        False, "switch", "batch", "", "do not hold back sequels of series not started"
    )
    where: Any = option(
        (), "conditions", "similar", "CONDITION", "such as 'price < 5' or 'genre has Comedy'"
    )
    exclude: Any = option((), "items", "similar", "ITEM", "never this item")
    allow: Any = option(None, "items", "similar", "ITEM", "only these items")
    diversity: float = option(0.0, "share", "similar", "0..1", "trade score for variety")
    max_per: Mapping[str, int] | None = option(
        None, "limits", "similar", "FIELD=N", "such as genre=3 or series=1"
    )

    @classmethod
    def of(cls, k: int, options: Mapping[str, Any], for_one: bool = True) -> Self:
        for name in options:
            if name not in OPTIONS or (OPTIONS[name].scope == "one" and not for_one):
                raise unknown(
                    "option", name, OPTIONS if for_one else options_in("batch", "similar")
                )
        request = cls(positive(k, "k"), **options)
        if not 0 <= request.diversity <= 1:
            raise NextpickError(f"diversity must be from 0 to 1, not {request.diversity}.")
        return request


OPTIONS: Mapping[str, Option] = {
    field.name: field.metadata["option"] for field in dataclasses.fields(Request) if field.metadata
}


def options_in(*scopes: Scope) -> dict[str, Option]:
    return {name: each for name, each in OPTIONS.items() if each.scope in scopes}


def positive(count: object, what: str) -> int:
    if not isinstance(count, Integral) or int(count) < 1:
        raise NextpickError(f"{what} must be a whole number, 1 or more, not {count!r}.")
    return int(count)


def as_list(values: Any) -> list[Any]:
    """One id or title, or any collection of them."""
    if values is None:
        return []
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if is_many else [values]
