"""Signals combined by trained networks, at the time of a query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nextpick.arrays import Bools, Floats, Ints
from nextpick.auto.candidates import Evidence, kind_of
from nextpick.auto.features import HISTORY, OF_THE_USER, Layout, features_at
from nextpick.auto.network import RankingNetwork
from nextpick.data.queries import Queries
from nextpick.kernels.pool import blocks_of, rows_per_block
from nextpick.kernels.select import top_k
from nextpick.kernels.sparse import reciprocal
from nextpick.models.base import Model
from nextpick.models.sequential.buy_again import BuyAgain

FLOOR = 1e-6  # every candidate scores above it, and every other item below
UNRANKED = 1e-20  # the most for an item that the networks have not seen
MOST_RANKED = 5000  # beside the candidates
DISLIKE_PENALTY = 2.0  # off the log of a score, times the similarity to what was disliked


@dataclass(frozen=True)
class Combination:
    signals: Mapping[str, Model]
    networks: Sequence[RankingNetwork]
    layout: Layout
    repeat: bool = False

    def score(self, queries: Queries) -> Floats:
        return self.score_for_lists(queries, np.ones((len(queries), queries.taste.width), bool), 0)

    def score_for_lists(self, queries: Queries, permitted: Bools, k: int) -> Floats:
        """Each candidate's share of the chance of being the next like.

        Where fewer than k are permitted, the other permitted items are ranked too, and follow them.
        """
        size = rows_per_block(queries.taste.width * len(self.signals) // 4)
        if len(blocks := blocks_of(len(queries), size)) > 1:
            parts = [self.score_for_lists(queries.take(b), permitted[b], k) for b in blocks]
            return np.concatenate(parts)
        evidence = Evidence.of(self.signals, self._as_learned(queries))
        items = evidence.candidates
        real = items >= 0
        at = np.nonzero(real)[0], items[real]
        logits = np.where(real, self._logits(features_at(evidence, items, self.layout)), -1e30)
        total = np.logaddexp.reduce(logits, axis=1, keepdims=True)
        scores = evidence.support * reciprocal(evidence.support.max(axis=1, keepdims=True).clip(0))
        scores *= UNRANKED
        scores[at] = FLOOR + np.exp(logits - total)[real]
        on_offer = (real & np.take_along_axis(permitted, items, 1)).sum(axis=1)
        for row in np.flatnonzero(on_offer < k).tolist():
            others = permitted[row] & (scores[row] < FLOOR)
            (rest,), _ = top_k(evidence.support[[row]], others[None], MOST_RANKED, above=0)
            rest = rest[rest >= 0]
            features = features_at(evidence.take(row), rest[None], self.layout)
            odds = np.exp((self._logits(features)[0] - total[row]).clip(-30, 10))
            scores[row, rest] = FLOOR * odds / (1 + odds)
        scores[~queries.likes_anything() | ~evidence.linked] = np.nan
        return self._lowered(scores, queries)

    def reasons(self, query: Queries, items: Ints) -> list[str]:
        """From the kind of signal without which each item would lose most, its strongest one.

        Signals of one kind stand in for each other, so no single one would ever be missed.
        """
        query = self._as_learned(query)
        evidence = Evidence.of(self.signals, query)
        features = features_at(evidence, items[None], self.layout)[0]
        data = next(iter(self.signals.values())).data
        tellers = [*self.signals.values(), BuyAgain().fitted(data)]
        kinds = {name: kind_of(each) for name, each in self.signals.items()} | {HISTORY: "repeats"}
        shares = [evidence.scores[name][0, items] * evidence.scales[name] for name in self.signals]
        picked = query.histories.likes.at_columns(items)[0] * self.repeat
        strength = np.nan_to_num([*shares, picked]) * [[each.signed] for each in tellers]
        distinct, kind = np.unique(list(kinds.values()), return_inverse=True)
        feature_kinds = np.array([kinds[signal] for signal, _ in self.layout])
        of_kind = (feature_kinds == distinct[:, None])[:, None]
        without = np.where(of_kind, _blank(features, self.layout), features)
        losses = self._logits(features) - self._logits(without)
        # Popularity helps nearly every item, so it is named only where it leads clearly.
        losses[distinct == "charts"] *= 0.3
        best = np.lexsort((strength, np.where(strength > 0, losses[kind], -np.inf)), axis=0)[-1]
        best[strength.max(axis=0) <= 0] = 0
        reasons = np.empty(len(items), object)
        for place in set(best.tolist()):
            reasons[best == place] = tellers[place].reasons(query, items[best == place])
        return list(reasons)

    def _as_learned(self, queries: Queries) -> Queries:
        return replace(queries.without_dislikes(), repeat=self.repeat)

    def _logits(self, features: Floats) -> Floats:
        return np.mean([network(features) for network in self.networks], axis=0)

    def _lowered(self, scores: Floats, queries: Queries) -> Floats:
        """Dislikes are kept from the networks, which might learn that they signal interest."""
        taste = queries.taste
        judge = next((each for each in self.signals.values() if each.name == "item-knn"), None)
        if judge is None or taste.values.min(initial=0) >= 0:
            return scores
        dislikes = queries.histories.but(taste=taste.holding(taste.values.clip(max=0)))
        against = np.nan_to_num(judge.score(replace(queries, histories=dislikes)), copy=False)
        against *= reciprocal(np.sqrt(queries.histories.likes.lengths + 1.0))[:, None]
        lowered = scores + np.abs(scores) * np.expm1(DISLIKE_PENALTY * against)
        return np.where(queries.likes_anything()[:, None], lowered, against)


def _blank(features: Floats, layout: Layout) -> Floats:
    """The features of an item that no signal speaks for, and of a chart's ordinary item."""
    forms = np.array([form for _, form in layout])
    blank = np.where(forms == "log share", np.minimum(features, np.float32(np.log(0.1))), 0)
    return np.where(np.isin(forms, OF_THE_USER), features, blank)
