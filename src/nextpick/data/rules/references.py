"""Values in a condition that are known only when a list is asked for: now, this.X and user.X."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nextpick.data.fields import Field

_NOW = re.compile(r"now(?:\s*([+-])\s*(\d*\.?\d+)\s*([a-z]+))?", re.I)
_FIELD = re.compile(r"(this|user)\.(.+)", re.I | re.S)
_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


class Reference(NamedTuple):
    whose: Literal["this", "user"]
    name: str


@dataclass(frozen=True)
class Scope:
    """What the references mean for some lists."""

    at: float | None = None  # None is the present
    this: Mapping[str, Field] = field(default_factory=dict)  # a row for each offer that it is about
    user: Mapping[str, Field] = field(default_factory=dict)  # one row

    def field_of(self, reference: Reference) -> Field | None:
        """Return the field that a reference names, in any case, or None if it is not known."""
        fields, wanted = getattr(self, reference.whose), reference.name.casefold()
        return next((fields[name] for name in fields if name.casefold() == wanted), None)


NO_SCOPE = Scope()


def reference_in(value: str) -> Reference | None:
    """Return the field that a condition's value refers to, or None if it is a plain value."""
    if not (found := _FIELD.fullmatch(value)):
        return None
    return Reference("this" if found[1].lower() == "this" else "user", found[2].strip())


def seconds_from_now(value: str) -> float | None:
    """Return how far from now a value such as `now - 48h` lies, or None for any other value."""
    if not (found := _NOW.fullmatch(value)):
        return None
    if not found[1]:
        return 0.0
    units = (seconds for name, seconds in _UNITS.items() if name.startswith(found[3].lower()))
    return next((float(found[1] + found[2]) * seconds for seconds in units), None)
