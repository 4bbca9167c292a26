"""What a ranker knows of each item. The model file lists the features by these names."""

from collections.abc import Mapping, Sequence

import numpy as np

from nextpick.auto.live_signals import COUNTERS, NEIGHBOURS, POPULAR
from nextpick.data.dataset import Dataset
from nextpick.data.histories import Histories
from nextpick.kernels import features as forms
from nextpick.kernels import scratch
from nextpick.kernels.graph import values_at
from nextpick.models.base import Model
from nextpick.models.sequential.repurchase import own_gaps, time_since
from nextpick.support.arrays import Floats, Ints
from nextpick.values.dates import DAY

HISTORY = "history"  # in the place of a signal, for the features that come from the history itself
_IN_ONE_PASS = "likes", "popularity", "recent popularity", "days idle"  # in the kernel's order
# These are the same for all of a query's items. They tell the ranker which signals to trust.
OF_THE_USER = (*_IN_ONE_PASS, "usual picks", "in focus")

# For each input of a ranker, in order: its signal, and the form that it takes.
FeatureNames = list[list[str]]

# Stored networks were trained on these. Give a changed formula a new name.
FORMS = {
    "share": forms.SHARE,
    "raw": forms.RAW,
    "log share": forms.LOG_SHARE,
    "centred": forms.CENTRED,
    "log": forms.LOG,
    "plain": forms.PLAIN,
    "likes": forms.LOG,
    "popularity": forms.PLAIN,
    "recent popularity": forms.PLAIN,
    "days idle": forms.LOG,
    "picked": forms.SIGN,
    "picks": forms.LOG,
    "days since": forms.LOG,
    "taste": forms.PLAIN,
    "usual picks": forms.LOG,
    "steps since": forms.LOG,
    "gaps since": forms.LOG,
    "in focus": forms.LOG,
}


COUNTER_FEATURES = [[name, form] for name, each in COUNTERS.items() for form in each.forms]


class FeatureSet:
    """A layout as the kernels take it. Its sources are signals, counters and the history's."""

    def __init__(self, layout: FeatureNames) -> None:
        self.layout = layout
        names = dict.fromkeys(name for name, _ in layout if name != HISTORY)
        self.signals = [name for name in names if name not in COUNTERS]
        self.counters = [name for name in names if name in COUNTERS]
        self.counter_rows = np.array([COUNTERS[name].row for name in self.counters], int)
        self.of_history = [form for name, form in layout if name == HISTORY]
        sources = [*self.signals, *self.counters, *((HISTORY, form) for form in self.of_history)]
        self.size = len(sources)
        read = [(name, form) if name == HISTORY else name for name, form in layout]
        self.sources = np.array([sources.index(each) for each in read])
        self.forms = np.array([FORMS[form] for _, form in layout])


def layout_for(signals: Mapping[str, Model], data: Dataset, task: str) -> FeatureNames:
    """Return the signal and the form of each feature that a ranker takes for this data and task."""

    def forms_of(signal: Model) -> Sequence[str]:
        if not signal.signed:
            return ["centred"]
        return ["share", "raw"] if signal.personal else ["log share"]

    with_repeats, is_live = task != "unseen", POPULAR in signals
    is_used = {
        "likes": True,
        "popularity": not is_live,  # as training counted it
        "recent popularity": data.has_order and not is_live,
        "days idle": data.has_times and not is_live,
        "in focus": task == "basket",
        **dict.fromkeys(["picked", "picks", "taste", "usual picks"], with_repeats),
        "days since": with_repeats and data.has_times,
        **dict.fromkeys(["steps since", "gaps since"], with_repeats and data.has_order),
    }
    trained = {name: each for name, each in signals.items() if name not in (POPULAR, NEIGHBOURS)}
    layout = [[name, form] for name, signal in trained.items() for form in forms_of(signal)]
    layout += COUNTER_FEATURES if is_live else []
    return layout + [[HISTORY, form] for form, used in is_used.items() if used]


def history_at(
    histories: Histories, names: Sequence[str], items: Ints, data: Dataset, scores: Floats
) -> None:
    """Fill `scores`, (names, queries, items), with the named features of the histories."""
    known = histories.taste, histories.later, histories.time, data.fans, data.newest
    of_users = forms.user_features(*known)
    for place, name in enumerate(names):
        if name in _IN_ONE_PASS:
            scores[place] = of_users[_IN_ONE_PASS.index(name)]
        else:
            scores[place] = _of_entries(histories, name, items, data)


def _of_entries(histories: Histories, form: str, items: Ints, data: Dataset) -> Floats:
    taste, times, now = histories.taste, histories.time, data.newest
    values = taste.values
    match form:
        case "usual picks":
            return (taste.with_values(histories.counts).row_sums() / taste.lengths.clip(1))[:, None]
        case "in focus":
            assert histories.focus is not None
            return taste.with_values(histories.focus).row_sums()[:, None]
        case "steps since":
            values = histories.later
        case "gaps since":
            gaps = own_gaps(histories)
            values = time_since(histories, data) / np.where(gaps > 0, gaps, np.inf)
        case "days since":
            values = np.zeros_like(values) if times is None else np.fmax((now - times) / DAY, 0)
        case "picked" | "picks":
            values = histories.counts
    return values_at(taste.with_values(values), items, scratch.zeros(taste.width))


def kind_of(signal: Model) -> str:
    """Return the kind of evidence that a signal gives: "charts", "content" or "histories"."""
    if not signal.personal or not signal.signed:
        return "charts"
    return "content" if any(each.name == "content" for each in signal.family()) else "histories"
