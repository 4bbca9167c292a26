"""The user's own items, for the sources `again` and `viewed`."""

from collections.abc import Collection

import numpy as np

from nextpick.data.meaning.actions import Action
from nextpick.data.queries import Queries
from nextpick.models.scorers import SparseScorer
from nextpick.models.sequential.buy_again import BuyAgain
from nextpick.support.arrays import Bools

BROWSING = {Action.VIEW, Action.CLICK, Action.CART, Action.SAVE}
VIEWING = {Action.VIEW, Action.CLICK, Action.READ, Action.WATCH, Action.PLAY}


class Again(BuyAgain):
    """What the user has bought or used. Browsing counts only in data that has nothing else."""

    needs = ()

    def scorer(self, queries: Queries) -> SparseScorer:
        scores, data = super().scorer(queries).scores, self.data
        actions = {abs(each) for each in data.actions or [data.interpretation.usual_action]}
        if actions - BROWSING - {Action.DISLIKE}:
            was_used = self._did(queries, set(Action) - BROWSING)
            was_used &= ~_just_viewed(queries) | (queries.histories.counts > 1)
            scores = scores.where(was_used[queries.taste.values > 0])
        return SparseScorer(self, queries, scores)

    def _did(self, queries: Queries, actions: Collection[Action]) -> Bools:
        """Return a mask of the histories' entries that have an event of one of these actions."""
        did = np.zeros(len(queries.taste.values), bool)
        for name, events in queries.histories.standing(self.data.interpretation).items():
            did |= (events[:, 1] > 0) & (Action[name] in actions)
        return did


class Viewed(Again):
    """What the user has viewed, the newest first."""

    def scorer(self, queries: Queries) -> SparseScorer:
        scores = queries.taste.with_values(1 / (1 + queries.histories.later))
        return SparseScorer(
            self, queries, scores.where(self._did(queries, VIEWING) | _just_viewed(queries))
        )


def _just_viewed(queries: Queries) -> Bools:
    return np.isin(queries.taste.columns, list(queries.viewed))
