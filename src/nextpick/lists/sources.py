"""The lists that `source` asks for in the place of the model's: charts, and the user's own items.

None of them is filled from the fallbacks, since its heading would then be untrue.
"""

import threading
from collections.abc import Collection

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.masks import without
from nextpick.lists.lists import Lists, any_short
from nextpick.lists.retrieval import Retrieval
from nextpick.models.base import Model
from nextpick.models.charts.newest import FirstSeen, Newest
from nextpick.models.charts.popular import Popular
from nextpick.models.charts.trending import Trending
from nextpick.models.reasons import History
from nextpick.models.sequential.own_items import Again, Viewed
from nextpick.models.wording import Reason
from nextpick.support.arrays import Bools, Ints
from nextpick.support.errors import NextpickError

HALF_LIFE = 10  # later items of a history, after which one counts half

WHY_EMPTY = {
    "trending": "Nothing that could be listed is rising above its usual level.",
    "again": "The user has picked nothing that could be listed again.",
    "viewed": "The user has viewed nothing that could be listed.",
    "because": "The user likes no item that others have anything in common with.",
}

_fitting = threading.Lock()


class SourceModels(dict[str, Model]):
    """The models of the sources that have been asked for. Each is fitted at its first use."""

    def named(self, source: str, data: Dataset, fitted: list[Model]) -> Model:
        """Return a source's model: one of those that are `fitted` already, or its own."""
        if same := next((each for each in fitted if each.name == source), None):
            return same
        with _fitting:
            if source not in self:
                model = _unfitted(source, data)
                if model.needs and (lacking := model.lacks(data)):
                    raise NextpickError(f"The source {source} needs {lacking}")
                self[source] = model.fitted(data)
        return self[source]


def _unfitted(source: str, data: Dataset) -> Model:
    if source == "newest":
        return FirstSeen() if Newest().lacks(data) else Newest()
    if source == "popular":
        return Popular.now(data)
    return {"trending": Trending, "again": Again, "viewed": Viewed}[source]()


class OneSource(Retrieval):
    """Retrieves what the first source speaks for, and nothing else."""

    def top(self, k: int, allowed: Bools) -> Lists:
        lists = Lists.of(*self.first.top(k, self.in_turn(allowed)))
        if any_short(lists.items):  # then what was held back
            permitted = self.permissions.permitted(self.asked, allowed)
            lists.append(*self.first.top(k, without(permitted, lists.as_sparse(len(allowed)))), 0)
        return lists


class Because(Retrieval):
    """Retrieves the unseen items that are like one of each user's own, the queries' anchor."""

    def top(self, k: int, allowed: Bools) -> Lists:
        if self.asked.anchor == -1:
            return Lists.empty(len(self.asked), k)
        return super().top(k, allowed)

    def why_alike(self, row: int) -> Reason:
        history = History.of(self.permissions.data, self.asked.row(row))
        entry = int(history.items.searchsorted(self.asked.anchor or 0))
        return history.because_of(entry)


def interests(queries: Queries) -> np.ndarray:
    """Return, for each entry of the histories, its strength as a like, faded by its age."""
    return queries.taste.values.clip(0) * 0.5 ** np.minimum(queries.histories.later / HALF_LIFE, 99)


def anchors_of(queries: Queries, data: Dataset, passed_over: Collection[int]) -> Ints:
    """Return each query's strongest recent item, or -1. It is never a hidden one."""
    taste = queries.taste
    is_fit = data.shown[taste.columns] & ~np.isin(taste.columns, list(passed_over))
    worth = taste.with_values(interests(queries) * is_fit)
    best = worth.where((worth.values > 0) & (worth.values == worth.row_maxima()[worth.rows]))
    # Of equals, the one with the most fans has the surest neighbours.
    order = np.argsort(data.fans[best.columns], kind="stable")
    anchors = np.full(len(queries), -1, np.int32)
    anchors[best.rows[order]] = best.columns[order]
    return anchors
