"""A ranked item's reason comes from the kind of signal without which it would lose most.

Signals of one kind stand in for each other, so no single one would ever be missed. A hit to
which the history does not lead is only said to be popular.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from nextpick.auto.candidates import Evidence
from nextpick.auto.features import HISTORY, OF_THE_USER, FeatureSet, kind_of
from nextpick.auto.hits import CHARTS, Hits
from nextpick.auto.live_signals import COUNTERS, POPULAR
from nextpick.auto.network import Ensemble
from nextpick.kernels.features import strongest_sources
from nextpick.models.base import Model
from nextpick.models.sequential.buy_again import BuyAgain
from nextpick.models.wording import Reason
from nextpick.support.arrays import Floats, Ints, Texts

# Popularity helps nearly every item, so it is named only where it leads clearly.
KIND_WEIGHTS = {"charts": 0.3, "basket": 3.0}
LIVE_WEIGHTS = KIND_WEIGHTS | {"charts": 1.0}  # since what is hot now is no matter of course
ORDINARY_SHARE = 0.1  # of a chart's leaders, for an item that it does not speak for


class Explainer:
    """Chooses the signal that explains each ranked item, and asks it for the reason."""

    def __init__(
        self,
        models: Mapping[str, Model],
        features: FeatureSet,
        network: Ensemble,
        hits: Hits | None,
    ) -> None:
        self._network, self._layout = network.arrays, (features.sources, features.forms)
        self._repeats = BuyAgain().fitted(next(iter(models.values())).data)
        self._names = [
            *features.signals,
            *(COUNTERS[each].signal or "" for each in features.counters),
        ]
        signals = [*map(models.get, self._names), *(None for _ in features.of_history)]
        kinds = [_kind(each) if each else HISTORY for each in signals]
        strengths = [_strength(each) if each else 0 for each in signals]
        liked = [at for at, form in enumerate(features.of_history) if form == "taste"]
        self._liked = len(self._names) + liked[0] if liked else None
        self._strengths = np.array(strengths, np.float32)
        told = sorted({kind for kind, strength in zip(kinds, strengths, strict=True) if strength})
        self._kinds = np.array([told.index(kind) if kind in told else -1 for kind in kinds])
        weights = LIVE_WEIGHTS if features.counters else KIND_WEIGHTS
        self._weights = np.array([weights.get(kind, 1) for kind in told], np.float32)
        forms = np.array([form for _, form in features.layout])
        blanked = np.where(np.isin(forms, OF_THE_USER), -1, self._kinds[features.sources])
        ceilings = np.where(forms == "log share", np.log(ORDINARY_SHARE), np.nan)
        self._blanks = blanked, ceilings.astype(np.float32)
        self._charts = np.flatnonzero(np.isin(self._names, [*CHARTS, POPULAR]))
        # A signal's counters give one kind of reason, and so are asked together.
        later = range(len(self._names), len(signals))
        self._first_of_signal = np.array([*map(self._names.index, self._names), *later, -1])
        self._hits = hits if len(self._charts) else None

    def reasons(self, evidence: Evidence, items: Ints, scores: Floats) -> Texts:
        """Return a reason for each of `items`, (queries, n), and None for the item -1.

        `scores` has the sources' scores at these items, (sources, queries, n).
        """
        ranker = self._network, self._layout, self._blanks
        sources = strongest_sources(
            *ranker, scores, evidence.scales, self._strengths, self._kinds, self._weights
        )
        hits = self._hits.merely_popular(evidence.queries.taste, items) if self._hits else None
        if hits is not None and np.count_nonzero(hits):
            np.copyto(sources, self._leading_chart(evidence, scores), "unsafe", hits)
        if self._liked is not None:  # no reason is plainer than having picked it before
            sources[scores[self._liked] > 0] = self._liked
        reasons: list[Reason | None] = []
        for row, own in enumerate(self._first_of_signal.take(sources).tolist()):
            by_source, listed = defaultdict(list), items[row]
            for place, item in enumerate(listed.tolist()):
                if item >= 0:
                    by_source[own[place]].append(place)
            told: dict[int, Reason] = {}
            for source, places in by_source.items():
                some = self._told(evidence, source, row, listed.take(places))
                told.update(zip(places, some, strict=True))
            reasons += map(told.get, range(len(own)))
        return np.fromiter(reasons, object, items.size).reshape(items.shape)

    def _leading_chart(self, evidence: Evidence, scores: Floats) -> Ints:
        """Return the source of the chart that speaks most for each item."""
        if len(self._charts) == 1:
            return self._charts
        shares = (scores * evidence.scales[:, :, :1]).take(self._charts, axis=0)
        return self._charts.take(np.fmax(shares, 0, out=shares).argmax(axis=0))

    def _told(self, evidence: Evidence, source: int, row: int, items: Ints) -> list[Reason]:
        if source < 0:
            return [Reason("no cause")] * len(items)
        if source == self._liked:
            return self._repeats.reasons(evidence.queries.row(row), items)
        scorer = evidence.scorers[self._names[source]]
        return scorer.model.reasons(scorer.queries.row(row), items)


def _strength(signal: Model) -> float:
    return signal.family()[0].plainness if signal.signed else 0


def _kind(signal: Model) -> str:
    return "basket" if signal.reads_focus else kind_of(signal)
