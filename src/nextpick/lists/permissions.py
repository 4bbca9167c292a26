"""Which items each query may be given. Masks stay apart from scores, so nothing undoes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpick.data.conditions import parse_conditions
from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field
from nextpick.data.queries import Queries
from nextpick.data.rules import Rule, facts_for
from nextpick.data.series import Series
from nextpick.kernels.masks import Bits, packed, permitted_items
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Bools

_UNLOCKS_NOTHING = Sparse.from_rows([], 0)


@dataclass(frozen=True)
class Permissions:
    data: Dataset
    series: Series
    rules: Sequence[Rule] = ()

    def permitted(self, queries: Queries, allowed: Bools, hold_sequels: bool = False) -> Bits:
        """Allowed, within the owner's hard rules, and not seen."""
        seen, hidden = queries.taste, queries.hidden()
        if hold_sequels and self._has_sequels:
            started = packed(allowed & ~self.series.sequel)
            permitted = permitted_items(hidden, seen, started, self.series.unlocks) & packed(
                allowed
            )
        else:
            permitted = permitted_items(hidden, seen, packed(allowed), _UNLOCKS_NOTHING)
        for rule in self.rules:
            if rule.is_hard and (bound := rule.applies(queries, self.data, self._facts)).any():
                permitted[bound] &= packed(self._meeting(rule.then))
        return permitted

    def _meeting(self, conditions: str) -> Bools:
        items = self.data.items
        met = [
            items.meeting(each, quiet=True)
            for each in parse_conditions(conditions, items.searchable)
        ]
        return np.logical_and.reduce(met)

    @cached_property
    def _facts(self) -> Mapping[str, Field]:
        return facts_for(self.rules, self.data)

    @cached_property
    def _has_sequels(self) -> bool:
        return bool(self.series.sequel.any())
