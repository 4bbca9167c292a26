"""Records: dataclasses that say what shape their arrays have, and so can be stored and checked.

`stored("items", "factors")` declares a matrix. The axes `items` and `users` have the sizes of the
Dataset; any other name must agree wherever it occurs in a record and the records inside it.

The model file knows a record and its fields by their `stored_as` names, so code can be renamed
without touching the format. A field that declares none is stored under its own name.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, dataclass_transform


@dataclasses.dataclass(frozen=True)
class Shape:
    """What a field declares of its array: the names of its axes, and the values that it allows."""

    axes: tuple[str, ...] = ()
    below: str | None = None  # the values are positions on this axis
    blanks: bool = False  # -1 among positions, or NaN among numbers, is allowed
    shares: str | None = None  # an axis of the record inside that the outer one uses too
    rename: Mapping[str, str] = dataclasses.field(default_factory=dict)  # inner axis: outer axis


def stored(
    *axes: str,
    below: str | None = None,
    blanks: bool = False,
    rename: Mapping[str, str] | None = None,
    stored_as: str | None = None,
    default: Any = dataclasses.MISSING,
) -> Any:
    """Declare a field that holds an array or a sparse matrix, with the names of its axes.

    A sparse matrix's axes are its rows, its columns and, optionally, its entries. `Shape` explains
    `below`, `blanks` and `rename`.
    """
    shape = Shape(axes, below, blanks, rename=rename or {})
    return dataclasses.field(default=default, metadata={"shape": shape, "stored_as": stored_as})


def unsaved() -> Any:
    """Declare a field that the model file leaves out. It is None in a record that was read."""
    return dataclasses.field(default=None, metadata={"unsaved": True})


def saved_fields(record: Any) -> list[dataclasses.Field[Any]]:
    """Return the fields of a record that the model file holds."""
    return [field for field in dataclasses.fields(record) if "unsaved" not in field.metadata]


def shape_of(field: dataclasses.Field[Any]) -> Shape:
    """Return the Shape that a field declares, or an empty one."""
    return field.metadata.get("shape", Shape())


def stored_name(field: dataclasses.Field[Any]) -> str:
    """Return a field's name in the model file."""
    return field.metadata.get("stored_as") or field.name


def default_of(field: dataclasses.Field[Any]) -> Any:
    """Return a field's default, or `dataclasses.MISSING` if it has none."""
    factory = field.default_factory
    return field.default if factory is dataclasses.MISSING else factory()


class _Unread:
    """A field that a record does not hold yet. A `__getattr__` would slow all its attributes."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, record: Any, owner: type) -> Any:
        name = self._name
        if record is None or (read := vars(record).get("_unread", {}).get(name)) is None:
            raise AttributeError(f"This {owner.__name__} has no {name}.", name=name)
        return vars(record).setdefault(name, read())


@dataclass_transform(kw_only_default=True, eq_default=False)
class Record:
    """A dataclass whose large fields may stay in a model file until they are first used."""

    kinds: ClassVar[dict[str, type["Record"]]] = {}  # by stored name
    stored_as: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls, stored_as: str | None = None) -> None:
        dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)
        for field in dataclasses.fields(cls):
            setattr(cls, field.name, _Unread(field.name))
        # A plug-in goes by its class, which cannot clash with nextpick's lower-case names.
        cls.stored_as = stored_as or cls.__name__
        if not stored_as and cls.__module__.startswith("nextpick."):  # a base class, never stored
            return
        if Record.kinds.get(cls.stored_as, cls).__module__ != cls.__module__:
            raise TypeError(f"A model file could not tell the two {cls.stored_as} records apart.")
        Record.kinds[cls.stored_as] = cls

    @classmethod
    def restore(cls, values: Mapping[str, Any], unread: Mapping[str, Callable[[], Any]]) -> Self:
        """Return a record with these values, without running `__init__` or `__post_init__`.

        `unread` has, for each other field, a function that reads it at its first use.
        """
        record = object.__new__(cls)
        vars(record).update(values, _unread=unread)
        return record

    def copy_with(self, **changes: Any) -> Self:
        """Return a shallow copy with some fields changed, and without anything cached."""
        names = self.__dataclass_fields__
        values = {name: value for name, value in vars(self).items() if name in names}
        return self.restore(values | changes, vars(self).get("_unread", {}))
