"""Which offers are on sale, by their stock, status and expiry. A blank rules none out."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.data.fields import Field, Numbers
from nextpick.support.arrays import Bools
from nextpick.support.toml_files import packaged_toml

# `unavailable` has a yes for what is ruled out. The last two say whose count of 0 means nothing.
STOCK_ROLES = "available", "unavailable", "backorder", "tracked"

_LISTING = re.compile("publish|activ|enabl|visib|online|live|status", re.I)  # its 0 is no count


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold().rpartition("schema.org/")[2])
    return re.sub(r"[\W_]+", "", letters)


_MEANINGS = {
    _plain(word): meaning
    for meaning, words in packaged_toml(__package__, "availability.toml").items()
    for word in words.split(",")
}


def meaning_of(label: str) -> str | None:
    """Return the entry of `availability.toml` that a value is in, or None."""
    return _MEANINGS.get(_plain(label))


def _says(field: Field, *meanings: str) -> Bools:
    """Return a mask of the rows with one of these meanings. A number above 0 is a yes."""
    if isinstance(field, Numbers):
        return field.values > 0 if "yes" in meanings else field.values <= 0
    return field.rows_with(field.labels_that(meanings, lambda each: meaning_of(each) in meanings))


@dataclass(frozen=True)
class InStock:
    """The test that a catalogue's counts, statuses and flags make of its offers."""

    available: tuple[str, ...]
    unavailable: tuple[str, ...]
    backorder: tuple[str, ...]
    tracked: tuple[str, ...]

    @classmethod
    def of(cls, roles: Mapping[str, list[str]]) -> Self:
        """Return the test for a catalogue's roles."""
        return cls(*(tuple(roles.get(role, ())) for role in STOCK_ROLES))

    def holds(self, fields: Mapping[str, Field]) -> Bools:
        """Return a mask of the rows that no field rules out."""
        return ~np.logical_or.reduce(list(self.ruled_out(fields).values()))

    def ruled_out(self, fields: Mapping[str, Field]) -> dict[str, Bools]:
        """Return, for each field's name, a mask of the rows that it rules out."""
        out = {name: _says(fields[name], "yes") for name in self.unavailable}
        statuses = [name for name in self.available if not isinstance(fields[name], Numbers)]
        for name in self.available:
            out[name] = _says(fields[name], "no", "off_sale")
            if self.is_a_count(name, fields):
                for other in (*statuses, *self.backorder):
                    waivers = ("yes", "to_order") if other in self.backorder else ("to_order",)
                    out[name] &= ~_says(fields[other], *waivers)
                for other in self.tracked:
                    out[name] &= fields[other].known & ~_says(fields[other], "no")
        return out

    def is_a_count(self, name: str, fields: Mapping[str, Field]) -> bool:
        """Tell whether a field counts the stock, and is no status that is written as 0 or 1."""
        is_numeric = name in self.available and isinstance(fields[name], Numbers)
        return is_numeric and not _LISTING.search(name)


@dataclass(frozen=True)
class Unexpired:
    """The test that an offer has not expired at a moment. The time 0 stands for never."""

    field: str
    moment: float

    def holds(self, fields: Mapping[str, Field]) -> Bools:
        """Return a mask of the rows that have no expiry, or a later one."""
        field = fields[self.field]
        assert isinstance(field, Numbers)
        return ~((field.values <= self.moment) & (field.values > 0))
