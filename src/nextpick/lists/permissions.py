"""Which items each query may be given. Masks stay apart from scores, so nothing undoes them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.data.titles.series import Series
from nextpick.kernels.masks import Bits, packed, permitted_items, without
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Bools, Ints

_UNLOCKS_NOTHING = Sparse.from_rows([], 0)


@dataclass(frozen=True)
class Permissions:
    """Decides which items each query may be given, from its history."""

    data: Dataset
    series: Series

    def permitted(self, queries: Queries, allowed: Bools, hold_sequels: bool = False) -> Bits:
        """Return bits, (queries, bytes), of the `allowed` items that each query may be given.

        Left out are the items that the query hides, such as seen ones, and those excluded for its
        user. `hold_sequels` also leaves out sequels that no seen item unlocks.
        """
        seen, hidden = queries.taste, queries.hidden()
        usual = packed(allowed)
        if hold_sequels and self._sequels is not None:
            permitted = permitted_items(hidden, seen, usual & ~self._sequels, self.series.unlocks)
            permitted &= usual
        else:
            permitted = permitted_items(hidden, seen, usual, _UNLOCKS_NOTHING)
        if queries.recipients.excluded is not None:
            permitted = without(permitted, queries.recipients.excluded)
        if queries.recipients.only is not None:
            permitted &= ~without(permitted, queries.recipients.only)
        return permitted

    @cached_property
    def _sequels(self) -> Bits | None:
        return packed(self.series.sequel) if self.series.sequel.any() else None


def are_permitted(permitted: Bits, items: Ints) -> Bools:
    """Return a mask, (queries, n), of the permitted `items`: n for each query, or n for all."""
    rows = np.arange(len(permitted))[:, None]
    return (permitted[rows, items >> 3] >> (items & 7)) & 1 == 1
