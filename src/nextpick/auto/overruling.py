"""A scorer with other scores for a few items: those that borrow theirs, or the user's repeats."""

from collections.abc import Callable, Mapping

import numpy as np

from nextpick.kernels.masks import Bits, without
from nextpick.models.scorers import Ranked, Scorer, SparseScorer
from nextpick.support.arrays import Bools, Floats, Ints, Texts


class Overruled(Scorer):
    def __init__(
        self, usual: Scorer, own: SparseScorer, rescaled: Callable[[Floats], Floats] = lambda s: s
    ) -> None:
        super().__init__(usual.model, usual.queries)
        self.usual, self.own, self.rescaled = usual, own, rescaled

    def top(self, n: int, permitted: Bits) -> Ranked:
        usual_items, usual_scores = self.usual.top(n, without(permitted, self.own.scores))
        own_items, own_scores = self.own.top(n, permitted)
        scores = np.hstack([own_scores, self.rescaled(usual_scores)])
        best = np.arange(len(scores))[:, None], np.argsort(-scores, axis=1, kind="stable")[:, :n]
        return np.hstack([own_items, usual_items])[best], scores[best]

    def at(self, items: Ints) -> Floats:
        own = self.own.at(items)
        return np.where(own > 0, own, self.rescaled(self.usual.at(items)))

    def reasons(self, items: Ints) -> Texts:
        is_own, none = self.own.at(items) > 0, np.int32(-1)
        usual = self.usual.reasons(np.where(is_own, none, items))
        return np.where(is_own, self.own.reasons(np.where(is_own, items, none)), usual)


class Labelled(Scorer):
    """Another scorer, with a say in what its rows' source is called."""

    def __init__(self, inner: Scorer, stand_ins: Callable[[Ints], Mapping[str, Bools]]) -> None:
        super().__init__(inner.model, inner.queries)
        self.neutral = inner.neutral
        vars(self).update(top=inner.top, at=inner.at, reasons=inner.reasons, stand_ins=stand_ins)
