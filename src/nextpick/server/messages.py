"""What the API takes and gives, with its limits."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    create_model,
    model_validator,
)

from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.request import OPTIONS, Kind, Option, Request
from nextpick.support.errors import unknown

LARGEST_BODY = 2**20  # bytes
LARGEST_BATCH = 1000
LARGEST_K = 1000  # with the offset


def _storable(text: str) -> str:
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise ValueError("text may not hold a zero byte or half of a surrogate pair")
    return text


def _as_id(value: str | int) -> str:
    if not 0 < len(text := id_text(value)) <= 256:
        raise ValueError("an id has 1 to 256 characters")
    return _storable(text)


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("this takes a number, not true or false")
    return value


Number = Annotated[float, BeforeValidator(_no_flag)]
Text = Annotated[str, Field(max_length=2000), AfterValidator(_storable)]
LongText = Annotated[str, Field(max_length=100_000), AfterValidator(_storable)]
Id = Annotated[str | StrictInt, AfterValidator(_as_id)]
Name = Annotated[Text | StrictInt, Field(description="An id or a title.")]
Length = Annotated[int, Field(ge=1, le=LARGEST_K)]
Few: Any = Field(default_factory=list, max_length=20)
Facts = Annotated[dict[Text, Text | float | list[Text]], Field(max_length=100)]


Cell = LongText | StrictBool | StrictInt | StrictFloat
EventType = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_storable)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, given: Any) -> Any:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                raise unknown("parameter", name, cls.model_fields)
        return given


_TYPES: dict[Kind, Any] = {
    "items": Annotated[list[Name], Field(max_length=LARGEST_BATCH)],
    "conditions": Annotated[list[Text], Field(max_length=20)],
    "facts": Facts,
    "limits": Annotated[dict[Text, Length], Field(max_length=5)],
    "text": Text,
    "switch": bool,
    "share": Annotated[float, Field(ge=0, le=1)],
}


def _declared(name: str, option: Option) -> Any:
    kind, default = _TYPES[option.kind], getattr(Request, name)
    if name == "allow":  # a whole shelf may be allowed
        kind = Annotated[list[Name], Field(max_length=50 * LARGEST_BATCH)]
    return kind | None if default is None else kind, Field(default, description=option.help)


ListRequest: Any = create_model(
    "ListRequest",
    __base__=Strict,
    user=(Id | None, None),
    session=(Id | None, Field(None, description="Without a user, the visitor to list for.")),
    k=(Length, Request.k),
    offset=(Annotated[int, Field(ge=0, lt=LARGEST_K)], 0),
    **{name: _declared(name, option) for name, option in OPTIONS.items()},
)


class Asker(NamedTuple):
    """Whom a request is about: a user or, without one, the visitor that a session is."""

    user: str | None = None
    session: str | None = None

    @classmethod
    def of(cls, user: object, session: object) -> Self:
        return cls(*(None if each is None else str(each) for each in (user, session)))

    def id_in(self, data: Dataset) -> str:
        """The id of their history, which is blank for nobody."""
        return self.user or (data.visitor_id(self.session) if self.session else "")


class NewEvent(Strict):
    user_id: Id | None = None
    item_id: Id
    session: Id | None = Field(
        None, description="The visit. Without a user_id, the session is the visitor."
    )
    rating: Number | None = None
    event: EventType | None = None
    quantity: Annotated[Number, Field(gt=-1e9, lt=1e9)] | None = None
    time: Text | StrictFloat | None = Field(
        None, description="ISO 8601 or Unix time. By default, now."
    )
    id: Id | None = Field(
        None, description="An event that its user sends again with this id counts once."
    )

    @model_validator(mode="after")
    def _is_someones(self) -> Self:
        if self.user_id is None and self.session is None:
            raise ValueError("give a user_id, a session or both")
        return self


class NewItem(BaseModel):
    """Any other key is a field of the catalogue. Fields that are left out stay as they are."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)
    __pydantic_extra__: dict[Text, Cell | list[Text | StrictInt] | None] = Field(init=False)

    item_id: Id
    hidden: StrictBool | None = None


class Row(BaseModel):
    user_id: str | None
    rank: int
    item_id: str
    title: str
    score: float
    source: str
    reason: str


class SimilarItem(BaseModel):
    rank: int
    item_id: str
    title: str
    score: float


class SimilarUser(BaseModel):
    rank: int
    user_id: str
    score: float


class Title(BaseModel):
    item_id: str
    title: str


class Answer(BaseModel):
    notes: list[str] = Field(default_factory=list, description="Present only when there are any.")


class Recommendations(Answer):
    items: list[Row]


class Similar(Answer):
    items: list[SimilarItem] | list[SimilarUser]


class Titles(Answer):
    items: list[Title]


class Accepted(Answer):
    accepted: int
    duplicates: int = 0


class Problem(BaseModel):
    detail: str


def rows_of(columns: Any) -> list[dict[str, Any]]:
    """A frame, or a dict of columns, as a list of rows."""
    names = list(columns)
    cells = [np.asarray(columns[name]).tolist() for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]
