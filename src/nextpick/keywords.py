"""The keywords that several functions share, typed for editors and described for `help`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, TypeVar, get_args

from nextpick.request import OPTIONS, Request, Texts

Function = TypeVar("Function", bound=Callable[..., Any])

Roles: TypeAlias = Mapping[str, Any] | None
Code: TypeAlias = float | Literal["auto", "none"] | None


class ReadOptions(TypedDict, total=False):
    items: Annotated[Any, None, "The catalogue: a table with a row for each item."]
    users: Annotated[Any, None, "A table of facts about the users."]
    columns: Annotated[
        Roles, None, "For each role in the events, its header or its position from 1."
    ]
    item_columns: Annotated[Roles, None, "The same for the catalogue."]
    user_columns: Annotated[Roles, None, "The same for the users' id."]
    keep: Annotated[Texts, (), "Conditions that the items, users or events to use must meet."]
    unrated: Annotated[Code, "auto", "The rating that means seen but not rated, or 'none'."]
    filler: Annotated[Code, "auto", "The rating that means not seen, or 'none'."]
    liked_at: Annotated[float | None, None, "The lowest rating that counts as liked."]
    event_weights: Annotated[
        Mapping[str, float | str] | None,
        None,
        "For each event type a weight, 'ignore', or a type that it is like.",
    ]
    dates: Annotated[Literal["day-first", "month-first"] | None, None, "How to read 01/02/2024."]
    decimal: Annotated[Literal["point", "comma"] | None, None, "How to read 1,234."]
    encoding: Annotated[str | None, None, "That of the text files. By default it is detected."]
    allow_unmatched: Annotated[
        bool, False, "Accept a catalogue that covers under half of the events."
    ]

    numbered_ids: Annotated[
        bool,
        False,
        "Give ids back as whole numbers where a frame had them so, or a file has only digits, so "
        "that results join to your own frames. Otherwise they are text.",
    ]


def spelled_out(keywords: type) -> Callable[[Function], Function]:
    """Return a decorator that lists a function's `**options` in its signature and docstring.

    `keywords` is the TypedDict of the options. The function's docstring must end with its `Args:`.
    """

    def spell_out(function: Function) -> Function:
        signature, lines = inspect.signature(function), []
        *parameters, _ = signature.parameters.values()
        for name, kind in keywords.__annotations__.items():
            if name in signature.parameters:
                continue
            if name in OPTIONS:
                said = OPTIONS[name].help
                default, about = getattr(Request, name), f"{said[0].upper()}{said[1:]}."
            else:
                _, default, about = get_args(kind)
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
            )
            lines.append(argument(name, about))
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), *lines])
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        return function

    return spell_out


def argument(name: str, about: str) -> str:
    """Return a line for a docstring's `Args:` section."""
    return f"    {name}: {about}"
