"""Soft wishes about items, such as `genre has Comedy * 2` and `price near 20`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.data.conditions import parse_conditions
from nextpick.data.entities import Catalogue
from nextpick.support.arrays import Bools, Floats

MET_AT = 0.5  # the least fit that counts as meeting a preference

_WEIGHTED = re.compile(r"(.*\S)\s+\*\s*([+-]?\d*\.?\d+)", re.S)


@dataclass(frozen=True)
class Preference:
    text: str
    weight: float
    fit: Floats  # from 0 to 1, for each item

    @classmethod
    def of(cls, text: str, items: Catalogue) -> Self:
        weighted = _WEIGHTED.fullmatch(text.strip())
        text, weight = (weighted[1], float(weighted[2])) if weighted else (text.strip(), 1.0)
        conditions = parse_conditions(text, items.searchable)
        fits = [condition.closeness(items.searchable) for condition in conditions]
        return cls(text, weight, np.prod(fits, axis=0))

    @property
    def met(self) -> Bools:
        return self.fit >= MET_AT


def met_by(item: int, preferences: Iterable[Preference]) -> str:
    """In words, or "" if it meets none."""
    met = [each.text for each in preferences if each.weight > 0 and each.fit[item] >= MET_AT]
    return f"meets {', '.join(met)}" if met else ""
