"""What a ranker knows of each item. The model file lists the features by these names."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.auto.candidates import Evidence
from nextpick.data.dates import DAY
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model

HISTORY = "history"  # in the place of a signal, for the features that come from the history itself
OF_THE_USER = ("likes", "usual picks")  # the same for all of a query's items
OF_REPEATS = ("picked", "picks", "days since", "taste", "usual picks")

# For each input of a ranker, in order: its signal, and the form that it takes.
Layout = list[list[str]]


def layout_for(signals: Mapping[str, Model], repeat: bool) -> Layout:
    def forms(signal: Model) -> Sequence[str]:
        if not signal.signed:
            return ["centred"]
        return ["share", "raw"] if signal.personal else ["log share"]

    of_history = ["likes", *(OF_REPEATS if repeat else ())]
    layout = [[name, form] for name, signal in signals.items() for form in forms(signal)]
    return layout + [[HISTORY, form] for form in of_history]


def features_at(evidence: Evidence, items: Ints, layout: Layout) -> Floats:
    """Queries, items, features. `items` has a row for each query."""
    features = np.empty((*items.shape, len(layout)), np.float32)
    source = _Source(evidence, items)
    for place, (signal, form) in enumerate(layout):
        features[:, :, place] = FORMS[form](source, signal)
    return features


class _Source:
    """The signals and the history, at some items."""

    def __init__(self, evidence: Evidence, items: Ints) -> None:
        self.evidence, self.histories = evidence, evidence.queries.histories
        self._at = np.arange(len(items))[:, None], items
        self.raw = {name: np.nan_to_num(each[self._at]) for name, each in evidence.scores.items()}

    def share(self, signal: str) -> Floats:
        return self.raw[signal] * self.evidence.scales[signal][:, None]

    def centred(self, signal: str) -> Floats:
        """Less the candidates' mean, whichever items are asked about."""
        scores, candidates = self.evidence.scores[signal], self.evidence.candidates
        usual = scores[self._at[0], candidates]
        known = ~np.isnan(usual) & (candidates >= 0)
        counts = np.maximum(known.sum(axis=1, keepdims=True), 1)
        mean = np.where(known, usual, 0).sum(axis=1, keepdims=True) / counts
        return np.nan_to_num(scores[self._at] - mean)

    def of_entries(self, values: Floats) -> Floats:
        return self.histories.taste.holding(values).dense()[self._at]

    @cached_property
    def picks(self) -> Floats:
        return self.of_entries(self.histories.counts)

    def days_since(self) -> Floats:
        times = self.histories.time
        if times is None:
            return np.zeros_like(self.picks)
        return self.of_entries(np.nan_to_num((self.evidence.now - times) / DAY).clip(0))

    def usual_picks(self) -> Floats:
        counts: Sparse = self.histories.taste.holding(self.histories.counts)
        return (counts.row_sums() / np.maximum(counts.lengths, 1))[:, None]


# Stored networks were trained on these. Give a changed formula a new name.
FORMS: Mapping[str, Callable[[_Source, str], Floats]] = {
    "share": lambda at, signal: np.arcsinh(4 * at.share(signal)),
    "raw": lambda at, signal: np.arcsinh(100 * at.raw[signal]),
    "log share": lambda at, signal: np.log(at.share(signal) + 1e-4),
    "centred": lambda at, signal: at.centred(signal),
    "likes": lambda at, _: np.log1p(at.histories.likes.lengths)[:, None],
    "picked": lambda at, _: np.sign(at.picks),
    "picks": lambda at, _: np.log1p(at.picks),
    "days since": lambda at, _: np.log1p(at.days_since()),
    "taste": lambda at, _: at.of_entries(at.histories.taste.values),
    "usual picks": lambda at, _: np.log1p(at.usual_picks()),
}
