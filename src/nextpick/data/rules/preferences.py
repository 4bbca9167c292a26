"""Soft wishes about items, such as `genre has Comedy * 2` and `price near 20`."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.rules.conditions import parse_conditions
from nextpick.data.rules.references import NO_SCOPE, Scope
from nextpick.support.arrays import Bools, Floats

MET_AT = 0.5  # the least fit that counts as meeting a preference

_WEIGHTED = re.compile(r"(.*\S)\s+\*\s*([+-]?\d*\.?\d+)", re.S)


@dataclass(frozen=True)
class Preference:
    """A parsed preference, with its weight and how well each item fits it."""

    written: str
    text: str  # without the weight
    weight: float
    fields: frozenset[str]  # that it names, in lower case
    fit: Floats  # from 0 to 1, for each product
    offer_fit: Floats
    is_fixed: bool  # it is the same in any scope

    @classmethod
    def of(cls, written: str, items: Catalogue, scope: Scope = NO_SCOPE) -> Self:
        """Parse a preference, and measure how well each product fits it by its best offer."""
        weighted, rows = _WEIGHTED.fullmatch(written.strip()), items.offers.searchable
        text, weight = (weighted[1], float(weighted[2])) if weighted else (written.strip(), 1.0)
        conditions = [each.bound(scope, rows) for each in parse_conditions(text, rows)]
        fit = np.prod([condition.closeness(rows) for condition in conditions], axis=0)
        fields = frozenset(condition.field.casefold() for condition in conditions)
        fields |= {each.reference.name.casefold() for each in conditions if each.reference}
        is_fixed = all(each.meant is None for each in conditions)
        return cls(written, text, weight, fields, items.highest(fit), fit, is_fixed)

    @property
    def met(self) -> Bools:
        """For each item, whether it fits well enough to count as meeting the preference."""
        return self.fit >= MET_AT
