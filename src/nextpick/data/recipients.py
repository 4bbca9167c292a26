"""What differs among a batch of queries besides their histories."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from nextpick.data.fields import Field
from nextpick.data.histories import Histories
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Array, Ints


@dataclass(frozen=True)
class Recipients:
    """The ids, facts and items to avoid of a batch's users. Each has a row for each query."""

    ids: Array | None = None
    facts: Mapping[str, Field] = field(default_factory=dict)  # in the place of the users table's
    excluded: Sparse | None = None
    only: Sparse | None = None  # all that each may be given
    ignored: Sparse | None = None  # shown many times in vain, so others come first
    by_item: Histories | None = None  # their histories, where the queries' are by product

    def take(self, rows: Ints | slice) -> "Recipients":
        """Return the recipients of the given queries."""
        if self is ANYONE:
            return self
        if isinstance(rows, slice):
            rows = np.arange(rows.start, rows.stop)
        return Recipients(
            None if self.ids is None else self.ids[rows],
            {name: each.take(rows) for name, each in self.facts.items()},
            self.excluded and self.excluded.take(rows),
            self.only and self.only.take(rows),
            self.ignored and self.ignored.take(rows),
            None if self.by_item is None else self.by_item.take(rows),
        )


ANYONE = Recipients()
