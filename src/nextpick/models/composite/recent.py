"""Another model, asked with a history in which older events count less.

    value(u, j) = taste(u, j) * 0.5 ^ (the number of u's later events / half_life)

For tastes that drift. Choose the other model with `--set of=NAME`; by default it is item-knn.
"""

from nextpick.data.queries import Queries
from nextpick.kernels.sequences import faded
from nextpick.models.composite.wrapper import Wrapper
from nextpick.models.scorers import Scorer
from nextpick.models.settings import setting
from nextpick.models.wording import Reason
from nextpick.support.arrays import Ints


class Recent(Wrapper, stored_as="recent"):
    needs = ("order",)

    half_life: float = setting(
        10.0, "After how many later events one counts half.", above=0, search=(1, 100)
    )

    def scorer(self, queries: Queries) -> Scorer:
        return self.parts[0].bound_to(self._faded(queries))

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        part = self.parts[0]
        return part.reasons(self._faded(query).within(part.width), items)

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        self.width = len(self.data.items)

    def _faded(self, queries: Queries) -> Queries:
        def with_faded_tastes() -> Queries:
            tastes = faded(queries.taste, queries.histories.later, self.half_life)
            return queries.with_tastes(tastes)

        return queries.derived((self.name, self.half_life), with_faded_tastes)
