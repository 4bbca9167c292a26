"""What similar users liked.

    weighted: score(u, i) = sum over u's nearest users v of similarity(u, v) * value(v, i)
    vote:     score(u, i) = how many of them name i among their best items that u has not seen

Neighbours are found for each query, so there is nothing to train and new events count at once.
"""

from functools import cached_property
from typing import Literal

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.votes import cast_votes
from nextpick.models.neighbours.knn import Neighbours
from nextpick.models.neighbours.neighbourhood import SHRINK_HELP, Neighbourhood
from nextpick.models.reasons import crowd_verb
from nextpick.models.scorers import Graph, GraphScorer, Scorer
from nextpick.models.settings import setting
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Floats, Ints

USUAL_NEIGHBOURS = {"weighted": 50, "vote": 10}


class UserKNN(Neighbours, stored_as="user-knn"):
    plainness = 0.1

    shrink: float = setting(10.0, SHRINK_HELP, least=0, search=(1, 1000))
    neighbors: int | None = setting(
        None,
        "How many similar users count. By default 50, or 10 for a vote.",
        least=1,
        most=100_000,
        search=(10, 500),
    )
    method: Literal["weighted", "vote"] = setting(
        "weighted", "Sum the neighbours' values by similarity, or count their votes."
    )
    votes: int = setting(5, "How many items each neighbour names in a vote.", least=1, most=1000)

    def fit(self, data: Dataset) -> None:
        pass

    def scorer(self, queries: Queries) -> Scorer:
        neighbours = self._neighbours(queries)
        if self.method == "weighted":
            return GraphScorer(self, queries, neighbours, self._graph)
        # The voters' similarity adds less than one vote in all, and so only breaks ties.
        worth = 1 + neighbours.values / (2 * self._count)
        voters = Sparse.of(neighbours.lengths, np.arange(len(worth)), worth, len(worth))
        ballots = Graph(self._ballots(neighbours, queries), self._graph.reachable)
        return _VoteScorer(self, queries, voters, ballots)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        neighbours = self._neighbours(query)
        verb = crowd_verb(self.data) if self.scaling == "none" else "rated highly"
        if self.method == "vote":
            kind, support = "favourite", self._ballots(neighbours, query)
        else:
            kind, support = "similar tastes", self.neighbourhood.by_user.take(neighbours.columns)
        backers = (support.at_columns(items) > 0).sum(axis=0).tolist()
        return [Reason(kind, verb=verb, users=Count(count, "user")) for count in backers]

    def departures(self, queries: Queries, surprises: Sparse) -> tuple[Floats, Floats]:
        neighbours = self._neighbours(queries)
        totals = neighbours.dense_product(self._baseline.surprises)
        return totals, neighbours.dense_product(self._rated)

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return Neighbourhood(self.data, self.scaling, self.shrink)

    @cached_property
    def _rated(self) -> Sparse:
        return self._baseline.surprises.as_ones()

    @property
    def _count(self) -> int:
        return self.neighbors or USUAL_NEIGHBOURS[self.method]

    def _neighbours(self, queries: Queries) -> Sparse:
        # A twin of the history has nothing new to offer, and for a stranger may be the user itself.
        asking = queries.histories, queries.users, self._count
        nearest_users = self.neighbourhood.nearest_users
        return queries.derived(self, lambda: nearest_users(*asking, skip_twins=True))

    def _ballots(self, neighbours: Sparse, queries: Queries) -> Sparse:
        named = cast_votes(neighbours, self._favourites, queries.taste, self.votes)
        cast = named >= 0
        return Sparse.of(cast.sum(axis=1), named[cast], None, len(self._graph.reachable))

    @cached_property
    def _favourites(self) -> Sparse:
        """Each user's liked items, best first; of equals, the one that more people like."""
        histories = self.data.histories
        taste, liked = histories.taste, histories.taste.values > 0
        ratings = histories.rating
        worth = taste.values if ratings is None else np.nan_to_num(ratings, nan=-np.inf)
        likes = taste.with_values(worth).where(liked)
        order = np.lexsort((-self.data.fans[likes.columns], -likes.values, likes.rows))
        return likes._replace(columns=likes.columns[order])

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.neighbourhood.by_user)


class _VoteScorer(GraphScorer):
    def displayed(self, scores: Floats) -> Floats:
        return np.floor(scores)
