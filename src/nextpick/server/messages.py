"""What the API takes and gives, with its limits."""

from typing import Annotated, Any, Literal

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

from nextpick.lists.option_types import (
    LARGEST_K,
    Id,
    Labels,
    Length,
    Name,
    Strict,
    Text,
    declared_options,
    storable,
)
from nextpick.live.changes import Sender
from nextpick.request import OPTIONS, OPTIONS_FOR, Source
from nextpick.server.tokens import MOST_HOURS, USUAL_HOURS

LARGEST_BODY = 2**20  # bytes
LARGEST_AUDIENCE = 100_000
MOST_RERANKED = 10_000


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("this takes a number, not true or false")
    return value


Number = Annotated[float, BeforeValidator(_no_flag)]
LongText = Annotated[str, Field(max_length=100_000), AfterValidator(storable)]
Few: Any = Field(default_factory=list, max_length=20)

Cell = LongText | StrictBool | StrictInt | StrictFloat
EventType = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(storable)]
Amount = Annotated[Number, Field(gt=-1e12, lt=1e12)]


class Who(Strict):
    user: Id | None = None
    session: Id | None = Field(None, description="Without a user, the visitor that is meant.")


class _Asked(Who):
    placement: Text | None = None
    preview: bool = Field(False, description="Nobody is shown this list, so it is not logged.")


ListRequest: Any = create_model(
    "ListRequest",
    __base__=_Asked,
    k=(Length | None, Field(None, description="By default the placement's, or 10.")),
    offset=(Annotated[int, Field(ge=0, lt=LARGEST_K)], 0),
    **declared_options(),
)
SimilarRequest: Any = create_model(
    "SimilarRequest",
    __base__=_Asked,
    item=(Name, ...),
    k=(Length | None, None),
    **declared_options(OPTIONS_FOR["similar"]),
)
ShelvesRequest: Any = create_model(
    "ShelvesRequest",
    __base__=_Asked,
    placement=(Text, ...),
    item=(Name | None, Field(None, description="The id or title that the page is about.")),
    q=(Text | None, Field(None, description="What the page is a search for.")),
    k=(Length | None, Field(None, description="The most rows of a shelf.")),
    **declared_options(),
)
RerankRequest: Any = create_model(
    "RerankRequest",
    __base__=_Asked,
    items=(Annotated[list[Id], Field(max_length=MOST_RERANKED)], ...),
    reasons=(bool, Field(False, description="Explain every row, not only the first ten.")),
    **declared_options(OPTIONS_FOR["rerank"]),
)


class ListQuery(_Asked):
    k: Length | None = None
    where: list[Text] = Few
    show: list[Text] = Few

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A form or a template sends `user=` for nobody."""
        if for_post := given.keys() & OPTIONS.keys() - cls.model_fields.keys():
            raise ValueError(f"{min(for_post)} goes in the JSON body of POST /v1/recommend")
        return {name: value for name, value in given.items() if value not in ("", [""])}


class RecommendQuery(ListQuery):
    source: Source | None = None


class SimilarQuery(ListQuery):
    item: Text | None = None
    exclude: list[Text] = Field(default_factory=list, max_length=200)


class SearchQuery(ListQuery):
    q: Text = ""
    offset: Annotated[int, Field(ge=0, lt=LARGEST_K)] = 0


class AudienceQuery(Strict):
    item: Text
    k: Annotated[int, Field(ge=1, le=LARGEST_AUDIENCE)] = 10
    repeat: bool = False


class NewEvent(Strict):
    user_id: Id | None = None
    item_id: Id
    session: Id | None = Field(
        None, description="The visit. Without a user_id, the session is the visitor."
    )
    rating: Number | None = None
    event: EventType | None = None
    quantity: Annotated[Number, Field(gt=-1e9, lt=1e9)] | None = None
    value: Amount | None = Field(None, description="The money for the whole quantity.")
    list_id: Id | None = Field(None, description="Of the list that showed the item.")
    time: Text | StrictFloat | None = Field(
        None, description="ISO 8601 or Unix time. By default, now."
    )
    id: Id | None = Field(
        None, description="An event that its user sends again with this id counts once."
    )


class Deleting(Strict):
    key: Sender = Field(description="The kind of key that sent the events.")
    since: Text = Field(description="ISO 8601 or Unix time.")
    until: Text | None = Field(None, description="By default, now.")


class TokenRequest(Strict):
    user: Id
    hours: Annotated[Number, Field(gt=0, le=MOST_HOURS)] = USUAL_HOURS


class Token(BaseModel):
    token: str
    expires: int = Field(description="Unix time.")


class Deleted(BaseModel):
    deleted: int


class _Fields(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)
    __pydantic_extra__: dict[Text, Cell | Labels | None] = Field(init=False)


class NewItem(_Fields):
    """Any other key is a field of the catalogue. Fields that are left out stay as they are."""

    item_id: Id
    hidden: StrictBool | None = None


class NewUser(_Fields):
    """Any other key is a fact about the user. Facts that are left out stay as they are."""

    user_id: Id


class SigningIn(Strict):
    visitor: Id = Field(alias="from", description="A visitor's session, or the id that they had.")
    into: Id | None = Field(None, description="With a token, its user.")
    kind: Literal["session", "user"] | None = Field(
        None, description="Of `from`, if it may be both."
    )


class Row(BaseModel):
    model_config = ConfigDict(extra="allow")  # the fields of `show`

    user_id: str | None
    rank: int
    item_id: str
    product_id: str | None = Field(None, description="Only where the catalogue has products.")
    title: str
    score: float
    source: str
    reason: str
    reason_data: dict[str, Any] | None = Field(None, description="Its kind, and its facts.")


class SimilarItem(BaseModel):
    model_config = ConfigDict(extra="allow")

    rank: int
    item_id: str
    title: str
    score: float


class SimilarUser(BaseModel):
    rank: int
    user_id: str
    score: float


class Answer(BaseModel):
    notes: list[str] = Field(default_factory=list, description="Present only when there are any.")


class Recommendations(Answer):
    items: list[Row]
    list_id: str
    variant: str


class Shelf(BaseModel):
    placement: str
    heading: str
    list_id: str
    items: list[Row]
    card: dict[str, Any] = Field(description="Which shown field is the picture, link or price.")


class Shelves(Answer):
    shelves: list[Shelf]
    variant: str


class SimilarItems(Answer):
    items: list[SimilarItem]
    list_id: str
    variant: str


class Users(Answer):
    items: list[SimilarUser]


class Results(BaseModel):
    items: list[dict[str, Any]] = Field(description="By variant and placement.")
    days: list[dict[str, Any]]
    comparisons: list[dict[str, Any]]
    verdicts: list[str]
    tests: list[dict[str, Any]] = Field(
        description="The comparisons of every test, with its dates."
    )


class Accepted(Answer):
    accepted: int
    duplicates: int = 0


class Problem(BaseModel):
    detail: str
