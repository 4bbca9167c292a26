"""A model's settings, declared once: options, validation, tuning and the docs derive from this."""

import dataclasses
import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cache
from types import UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    Self,
    SupportsFloat,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
)

from nextpick.keywords import argument
from nextpick.records import Record, Shape, default_of
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError, unknown

_PARTS = "The models that it is made of."


@dataclasses.dataclass(frozen=True)
class Setting:
    help: str
    least: float | None = None
    above: float | None = None
    most: float | None = None
    # For tuning: a (low, high) pair, searched on a log scale unless low is 0, or a list of choices.
    search: tuple[float, float] | Sequence[Any] | None = None


def setting(
    default: Any,
    help: str,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    search: tuple[float, float] | Sequence[Any] | None = None,
) -> Any:
    """Declare a setting: return a dataclass field with its default, help text and bounds.

    `least` and `most` are inclusive, and `above` is not. `search` has what tuning tries, as in
    `Setting`.
    """
    metadata = {"setting": Setting(help, least, above, most, search)}
    if isinstance(default, list | dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def fraction(default: float | None, help: str, search: tuple[float, float] = (0, 1)) -> Any:
    """Declare a `setting` from 0 to 1. By default tuning searches all of that range."""
    return setting(default, help, least=0, most=1, search=search)


def neighbour_count(
    default: int, help: str = "How many links each item keeps.", *, search: tuple[int, int]
) -> Any:
    """Declare a `setting` for how many neighbours or links a model keeps."""
    return setting(default, help, least=1, most=100_000, search=search)


def learned(
    *axes: str,
    below: str | None = None,
    blanks: bool = False,
    shares: str | None = None,
    stored_as: str | None = None,
    default: Any = dataclasses.MISSING,
    init: Literal[False] = False,
) -> Any:
    """Declare a field that `fit` fills and the model file keeps. `records.stored` has the axes."""
    metadata = {"shape": Shape(axes, below, blanks, shares), "stored_as": stored_as}
    if default is dataclasses.MISSING:
        return dataclasses.field(init=init, metadata=metadata)
    return dataclasses.field(init=init, default_factory=lambda: copy(default), metadata=metadata)


def rounded(value: SupportsFloat) -> float:
    """Return a default that was worked out from the data, rounded to two significant digits."""
    return float(f"{float(value):.2g}")


def declared_settings(model: Any) -> dict[str, dataclasses.Field[Any]]:
    """Return the fields of a model, or of its class, that are settings, by name."""
    return {field.name: field for field in dataclasses.fields(model) if "setting" in field.metadata}


def checked(model_name: str, field: dataclasses.Field[Any], value: Any) -> Any:
    """Return the value in the setting's type, or raise an error if it is not valid.

    Text from a command line is converted.
    """
    if (plain := _plainly_valid(field, value)) is not dataclasses.MISSING:
        return plain
    from pydantic import ValidationError

    candidates = [value]
    if isinstance(value, str):  # "none" may be a choice or no value, and one text may be a list
        candidates += [None, []] if value.lower() == "none" else [[value]]
    complaints = []
    for candidate in candidates:
        try:
            return _validator(field)(candidate)
        except ValidationError as error:
            complaints.append(error.errors()[0]["msg"])
    raise NextpickError(
        f"{model_name} cannot take {field.name}={value!r}. {complaints[0]}. "
        f"({field.metadata['setting'].help})"
    )


def _plainly_valid(field: dataclasses.Field[Any], value: Any) -> Any:
    """Return the value if it is the default, a choice or a number in bounds, or else MISSING.

    This spares most commands the import of pydantic.
    """
    if type(value) is type(default_of(field)) and value == default_of(field):
        return value
    bounds = field.metadata["setting"]
    kinds = get_args(field.type) if get_origin(field.type) in (Union, UnionType) else [field.type]
    if any((value is None and kind is type(None)) or _is_choice(kind, value) for kind in kinds):
        return value
    for kind in {int, float}.intersection(kinds):
        if type(value) in (int, kind) or re.fullmatch(r"[0-9]{1,9}", str(value)):
            number = kind(value)
            low = number >= (bounds.least or 0) if bounds.above is None else number > bounds.above
            if low and number <= (1e9 if bounds.most is None else bounds.most):
                return number
    return dataclasses.MISSING


def _is_choice(kind: Any, value: Any) -> bool:
    return get_origin(kind) is Literal and isinstance(value, str) and value in get_args(kind)


@cache
def _validator(field: dataclasses.Field[Any]) -> Callable[[Any], Any]:
    from pydantic import ConfigDict, Field, TypeAdapter

    declared = field.metadata["setting"]
    bounds = Field(ge=declared.least, gt=declared.above, le=declared.most)
    kind: Any = Annotated[field.type, bounds]
    return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False)).validate_python


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(learned,))
class Configurable(Record):
    """A record with declared settings. Its `learned` fields are no arguments."""

    name: ClassVar[str]  # by default its stored name

    def __init_subclass__(cls, stored_as: str | None = None) -> None:
        """Name the class, and document it by its own or its module's docstring and its settings."""
        if stored_as and not hasattr(cls, "name"):
            cls.name = stored_as
        about = inspect.cleandoc(
            cls.__doc__ or getattr(sys.modules.get(cls.__module__), "__doc__", "") or ""
        )
        cls.__doc__ = about or cls.__name__  # or the dataclass would take long to make one up
        super().__init_subclass__(stored_as)
        lines = [argument("parts", _PARTS)] if "parts" in cls.__dataclass_fields__ else []
        for name, field in declared_settings(cls).items():
            lines.append(argument(name, field.metadata["setting"].help))
        cls.__doc__ += "\n".join(["\n\nArgs:", *lines]) if lines else ""

    def __new__(cls, **settings: Any) -> Self:
        made = super().__new__(cls)
        vars(made)["_given"] = set(settings)
        return made

    def __post_init__(self) -> None:
        for name, field in declared_settings(self).items():
            setattr(self, name, checked(self.name, field, getattr(self, name)))

    def __repr__(self) -> str:
        changed = ", ".join(f"{name}={value!r}" for name, value in self.changed_settings().items())
        return f"{type(self).__name__}({changed})"

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Return a model with these settings, or raise an error that names an unknown one."""
        for name in settings:
            if name not in declared_settings(cls):
                mistake = unknown(f"{cls.name} setting", name, declared_settings(cls))
                raise NextpickError(f"{mistake} For another model's, pass --model NAME.")
        return cls(**settings)

    @property
    def trials(self) -> "pd.DataFrame":
        """For a model that `tune` gave: the settings and NDCG@10 of each, the untuned one first."""
        if "_trials" not in vars(self):
            raise NextpickError("Only a model that nextpick.tune returns has trials.")
        return vars(self)["_trials"]

    def settings(self) -> dict[str, Any]:
        """Return the value of every setting, by name."""
        return {name: getattr(self, name) for name in declared_settings(self)}

    def changed_settings(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults, by name."""
        fields = declared_settings(self)
        return {n: value for n, value in self.settings().items() if value != default_of(fields[n])}

    def given_settings(self) -> set[str]:
        """Return the names of the settings that the user chose, even if they chose the default."""
        return {*vars(self).get("_given", ()), *self.changed_settings()}

    def as_config(self) -> dict[str, Any]:
        """Return what a --config file would hold to make this model again."""
        return {"model": self.name} | self.changed_settings()
