"""Another model, asked with a history in which older events count less.

    value(u, j) = taste(u, j) * 0.5 ^ (the number of u's later events / half_life)

For tastes that drift. Choose the other model with `--set of=NAME`; by default it is item-knn.
"""

import dataclasses

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.queries import Queries
from nextpick.models.composite.wrapper import Wrapper
from nextpick.models.settings import setting


class Recent(Wrapper, stored_as="recent"):
    name = "recent"
    needs = ("order",)

    half_life: float = setting(
        10.0, "After how many later events one counts half.", above=0, search=(1, 100)
    )

    def score(self, queries: Queries) -> Floats:
        return self.parts[0].score(self._faded(queries))

    def reasons(self, query: Queries, items: Ints) -> list[str]:
        return self.parts[0].reasons(self._faded(query), items)

    def _faded(self, queries: Queries) -> Queries:
        taste, later = queries.taste, queries.histories.later
        if not len(later):
            return queries
        newest = np.minimum.reduceat(later, taste.starts[:-1][taste.lengths > 0])
        later = later - np.repeat(newest, taste.lengths[taste.lengths > 0])
        kept = np.maximum(0.5 ** (later / self.half_life), 1e-6)
        histories = queries.histories.but(taste=taste.holding(taste.values * kept))
        return dataclasses.replace(queries, histories=histories, as_trained=False)
