"""The types and limits of a list's options, where they come as JSON or TOML."""

from datetime import date, datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    model_validator,
)

from nextpick.data.entities import id_text
from nextpick.request import OPTIONS, Kind, Request, Source
from nextpick.support.errors import unknown

LARGEST_BATCH = 1000
LARGEST_K = 1000  # with the offset


def storable(text: str) -> str:
    """Return the text, or raise ValueError if it holds a zero byte or cannot be encoded."""
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise ValueError("text may not hold a zero byte or half of a surrogate pair")
    return text


def as_id(value: str | int) -> str:
    """Return an id as text, or raise ValueError if it is blank, too long or cannot be stored."""
    if not 0 < len(text := id_text(value)) <= 256:
        raise ValueError("an id has 1 to 256 characters")
    return storable(text)


def _one_or_more(given: Any) -> Any:
    return [given] if isinstance(given, str | int) else given


Text = Annotated[str, Field(max_length=2000), AfterValidator(storable)]
Id = Annotated[str | StrictInt, AfterValidator(as_id)]
Name = Annotated[Text | StrictInt, Field(description="An id or a title.")]
Labels = Annotated[list[Text | StrictInt], Field(max_length=LARGEST_BATCH, fail_fast=True)]
Length = Annotated[int, Field(ge=1, le=LARGEST_K)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, given: Any) -> Any:
        names = {field.alias or name: field for name, field in cls.model_fields.items()}
        for name in given if isinstance(given, dict) else ():
            if name not in names:
                raise unknown("parameter", name, names)
        return given


class ExcludedPair(Strict):
    user_id: Id | None = None
    item_id: Id


def _several(kind: Any, most: int) -> Any:
    return Annotated[
        list[kind], Field(max_length=most, fail_fast=True), BeforeValidator(_one_or_more)
    ]


_TYPES: dict[Kind, Any] = {
    "items": _several(Name, LARGEST_BATCH),
    "conditions": _several(Text, 20),
    "fields": _several(Text, 100),
    "facts": Annotated[dict[Text, Text | float | Labels], Field(max_length=100)],
    "limits": Annotated[dict[Text, Length], Field(max_length=5)],
    "pins": Annotated[dict[Text, Length], Field(max_length=100)],
    # Never a path, which would have a server read its files.
    "table": Annotated[list[ExcludedPair], Field(max_length=10 * LARGEST_BATCH, fail_fast=True)],
    "text": Text,
    "time": Text | float | datetime | date,
    "source": Source,
    "wording": dict[Text, dict[Text, Text]],  # never a path either
    "switch": bool,
    "share": Annotated[float, Field(ge=0, le=1)],
}


def declared_options(names: Any = OPTIONS) -> dict[str, Any]:
    """Return the type and the field of each named option, for pydantic's `create_model`."""

    def declared(name: str) -> Any:
        kind, default = _TYPES[OPTIONS[name].kind], getattr(Request, name)
        if name == "allow":  # a whole shelf may be allowed
            kind = _several(Name, 50 * LARGEST_BATCH)
        described = Field(default, description=OPTIONS[name].help)
        return kind | None if default is None else kind, described

    return {name: declared(name) for name in names}


def in_words(mistake: Any) -> str:
    """Return one of the errors that pydantic reports as "place: message"."""
    message = mistake["msg"].removeprefix("Value error, ")
    place = ".".join(str(each) for each in mistake["loc"] if "[" not in str(each))  # a union's arm
    return f"{place}: {message}" if place else message
