"""What was in the sessions most like this one (V-SKNN; Ludewig and Jannach 2018).

    similarity(q, s) = sum over shared items of taste * 0.5 ^ (steps back in q / half_life)
                       * rarity(item) * freshness(s) / size(s) ^ 0.5
    score(q, i) = sum of similarity ^ sharpness over the nearest sessions of others that hold i

For visitors of whom only the present visit is known. Without sessions, a history is one.
"""

from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.order import has_visits, visits_in
from nextpick.data.queries import Queries
from nextpick.kernels.masks import all_but
from nextpick.kernels.select import largest_entries
from nextpick.kernels.sequences import faded
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model
from nextpick.models.needs import COLLABORATIVE
from nextpick.models.reasons import crowd_verb
from nextpick.models.scorers import Graph, GraphScorer, Scorer
from nextpick.models.settings import learned, neighbour_count, setting
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Ints

OLDEST_WEIGHT = 0.5  # of the newest session's
LEAST_WEIGHT = 0.02  # of an entry of the query, for its sessions to be looked at


class SessionKNN(Model, stored_as="session-knn"):
    plainness = 0.1
    needs = (*COLLABORATIVE, "order")

    neighbors: int = neighbour_count(100, "How many similar sessions count.", search=(20, 1000))
    sample: int = setting(
        300, "How many sessions each item leads to, the new and short ones first.", least=1
    )
    half_life: float = setting(
        4.0, "After how many later events one counts half.", above=0, search=(1, 30)
    )
    sharpness: float = setting(
        1.3, "Similarities are raised to this power.", above=0, most=8, search=(1, 4)
    )

    sessions: Sparse = learned("visits", "items")
    owners: Ints = learned("visits", below="users")
    are_histories: bool = learned(default=False)  # the data has no sessions

    def fit(self, data: Dataset) -> None:
        visits = visits_in(data)
        several = np.flatnonzero(visits.items.lengths > 1)
        if data.has_times and visits.start is not None:  # and otherwise user by user
            several = several[np.argsort(np.fmax(visits.start[several], -np.inf), kind="stable")]
        self.sessions, self.owners = visits.items.take(several), visits.user[several]
        self.are_histories = not has_visits(data.sessions)

    def scorer(self, queries: Queries) -> Scorer:
        return GraphScorer(self, queries, self._neighbours(queries), self._items_of)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        counts = np.count_nonzero(self._items_of.terms(self._neighbours(query), items), axis=0)
        return list(map(self._backed_by, counts.tolist()))

    def _backed_by(self, count: int) -> Reason:
        if not count:
            return Reason("no cause")
        verb = crowd_verb(self.data)
        if self.are_histories:
            return Reason("similar histories", verb=verb, users=Count(count, "user"))
        return Reason("similar visits", verb=verb, visits=Count(count, "visit"))

    def _neighbours(self, queries: Queries) -> Sparse:
        def find() -> Sparse:
            weights = faded(queries.taste, queries.histories.later, self.half_life)
            recent = queries.taste.with_values(weights).where(weights > LEAST_WEIGHT)
            # A user's own sessions have nothing new to offer.
            own = self._owned.take(np.where(queries.users < self._owned.height, queries.users, -1))
            found, similarities = self._sessions_of.top(recent, self.neighbors, all_but(own))
            return Sparse.of_padded(found, similarities**self.sharpness, self.sessions.height)

        return queries.derived(self, find)

    @cached_property
    def _sessions_of(self) -> Graph:
        sessions = self.sessions
        freshness = np.linspace(OLDEST_WEIGHT, 1, sessions.height)
        by_item = sessions.scaled(freshness / np.sqrt(sessions.lengths)).transposed()
        rarity = np.log1p(sessions.height / by_item.lengths.clip(1)) / np.log(2 + sessions.height)
        return Graph(largest_entries(by_item, self.sample).scaled(rarity))

    @cached_property
    def _owned(self) -> Sparse:
        by_owner = np.argsort(self.owners, kind="stable")
        return Sparse.of(np.bincount(self.owners), by_owner, None, len(self.owners))

    @cached_property
    def _items_of(self) -> Graph:
        return Graph(self.sessions)
