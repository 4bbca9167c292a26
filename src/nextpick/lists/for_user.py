"""The items that are similar to one, in an order that suits a user."""

import numpy as np

from nextpick.lists.lists import Lists
from nextpick.lists.retrieval import Retrieval
from nextpick.support.arrays import Bools

POOL = 50  # of the most similar items may change places; any further ones follow in their order


class SimilarForUser(Retrieval):
    """Retrieves similar items, and fuses their order with that of the user's own scores.

    It takes one query, which is the user's history with the anchor as its focus.
    """

    def top(self, k: int, allowed: Bools) -> Lists:
        similar = super().top(min(max(k, POOL), len(allowed)), allowed)
        pool = min(POOL, int(similar.lengths[0]))
        if not pool:
            return Lists.empty(1, k)
        # Were the anchor to lead these scores too, they would only repeat the order of similarity.
        scorer = self.sources[0].bound_to(self.asked.copy_with(anchor=None, focus_leads=False))
        (scores,) = scorer.at(similar.items[:, :pool])
        scores = np.where(np.isnan(scores), scorer.neutral, scores)
        # An item moves only among those with the same kind of evidence.
        kinds = (np.diff(similar.sources[0, :pool], prepend=0) != 0).cumsum()
        order = np.lexsort((-scores, kinds))
        personal = Lists.empty(*similar.items.shape)
        personal.copy_row(0, similar, 0, order.tolist())
        return Lists.fused([similar, personal], [1.0, 1.0], k)
