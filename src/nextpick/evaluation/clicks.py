"""Evaluation on labelled rows: AUC, log loss and calibration."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.data.histories import taste_of
from nextpick.evaluation.notebook import NotebookDisplay
from nextpick.evaluation.result import flattened, with_margins
from nextpick.kernels.auc import placements
from nextpick.models.base import Model
from nextpick.support.arrays import Bools, Floats, tally
from nextpick.support.errors import NextpickError, plural
from nextpick.validation.metrics import Estimate, estimate
from nextpick.validation.splits import moment_of, training_part
from nextpick.validation.verdict import outcome

BASE_RATE = "base rate"
BINS = 10
Z = 1.959964


@dataclass(repr=False)
class ClickComparison(NotebookDisplay):
    """What `evaluate` found for labelled rows."""

    train: Dataset
    description: str
    labels: Bools
    chances: dict[str, Floats] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    losses: dict[str, list[list[float]]] = field(default_factory=dict)

    def figures(self) -> dict[str, Any]:
        """Return the report's charts as Matplotlib figures, by name."""
        from nextpick.evaluation.report import charts

        calibrations = {name: self.calibration(name) for name in self.losses}
        return charts.of_chances(calibrations) | charts.of_losses(self.losses)

    @property
    def method(self) -> str:
        """A sentence that says what was tested on."""
        return (
            f"Tested on {self.description}: {plural(len(self.labels), 'row')}, "
            f"{self.labels.mean():.1%} of them labelled 1."
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each model, best first. X_low and X_high bound the 95% interval of X."""
        rows = []
        for name, chances in self.chances.items():
            said, seen, counts = self.calibration(name)
            of_label = np.where(self.labels, chances, 1 - chances)
            figures: dict[str, Estimate | float] = {
                "auc": _area(*placements(chances, self.labels)),
                "log_loss": estimate(-np.log(of_label.clip(1e-15))),
                "calibration_error": float(np.abs(said - seen) @ counts / counts.sum()),
                "predicted_over_observed": float(chances.mean() / self.labels.mean()),
            }
            seconds = self.seconds.get(name, 0.0)
            rows.append({"model": name, **flattened(figures), "fit_seconds": seconds})
        table = pd.DataFrame(rows)
        return table.sort_values("auc", ascending=False, kind="stable", ignore_index=True)

    def calibration(self, name: str) -> tuple[Floats, Floats, Floats]:
        """Return the mean chance, the share of 1s and the size of each tenth of the rows.

        The rows are binned by the model's chance, and empty bins are left out.
        """
        chances = self.chances[name]
        bins = np.searchsorted(np.quantile(chances, np.arange(1, BINS) / BINS), chances)
        counts, said, seen = (tally(bins, BINS, each) for each in (None, chances, self.labels))
        used = counts > 0
        return said[used] / counts[used], seen[used] / counts[used], counts[used]

    @property
    def verdicts(self) -> list[str]:
        """Sentences that compare the first model with each other one, by DeLong's paired test."""
        first, *others = self.chances
        ours, sentences = placements(self.chances[first], self.labels), []
        for name in others:
            theirs = placements(self.chances[name], self.labels)
            gain = _area(ours[0] - theirs[0], ours[1] - theirs[1])
            sentences.append(
                f"{first} {outcome(gain)} {name}: AUC {ours[0].mean():.4f} against "
                f"{theirs[0].mean():.4f} "
                f"({gain.value:+.4f}; 95% interval {gain.low:+.4f} to {gain.high:+.4f})."
            )
        losses = self.table.set_index("model")["log_loss"]
        if losses[first] > losses[BASE_RATE]:
            sentences.append(f"{first}'s chances are worse than the base rate, by log loss.")
        return sentences

    def sections(self) -> dict[str, pd.DataFrame]:
        """Return `table` as text for people to read, under its heading."""
        labels = {"auc": "AUC", "log_loss": "Log loss", "calibration_error": "Calibration error"}
        labels |= {"predicted_over_observed": "Predicted / observed", "fit_seconds": "Fit s"}
        return {"Prediction": with_margins(self.table, labels)}


def split_rows(
    data: Dataset, method: str | None, share: float, at: str | None, seed: int
) -> tuple[Dataset, Events, str]:
    """Split labelled rows, and return the training data, the test rows and words for the latter.

    Each row is an example of its own, so a user and item may be on both sides.
    """
    log = data.events
    by_user = method not in (None, "time", "random")
    if by_user or ((method == "time" or at) and log.time is None) or not 0 < share < 1:
        raise NextpickError(
            "Labelled rows are split at random or, with times, in time, by a share between 0 and 1."
        )
    if log.time is not None and method != "random":
        tested, description = log.time >= moment_of(log.time, share, at), "the latest rows"
    else:
        tested = np.random.default_rng(seed).random(len(log)) < share
        description = f"a random {share:.0%} of the rows"
    return training_part(data, log.take(~tested)), log.take(tested), description


def compare_on_rows(
    train: Dataset, test: Events, description: str, models: Mapping[str, Model], seed: int
) -> ClickComparison:
    """Fit the models, and return the comparison of their chances on the test rows.

    The first model's FM-only and linear-only versions take part too, and so does the base rate.
    """
    labels = taste_of(test, train.interpretation) > 0
    if min(labels.sum(), (~labels).sum()) < 2 or not len(train.events):
        raise NextpickError(
            f"There is too little data to evaluate on: {description} must hold rows of both labels."
        )
    test = test.copy_with(
        user=np.where(test.user < len(train.users), test.user, -1),
        item=np.where(test.item < len(train.items), test.item, -1),
    )
    simpler = next(iter(models.values())).simpler_versions()
    result = ClickComparison(train, description, labels)
    for name, model in {**models, **simpler}.items():
        started = time.perf_counter()
        fitted = model.fitted(train, seed)
        result.seconds[name] = time.perf_counter() - started
        result.losses[name] = fitted.learning_curve()
        result.chances[name] = fitted.chances(test)
    base_rate = np.mean(taste_of(train.events, train.interpretation) > 0)
    result.chances[BASE_RATE] = np.full(len(test), base_rate)
    return result


def _area(positives: Floats, negatives: Floats) -> Estimate:
    value = float(positives.mean())
    variance = sum(each.var(ddof=1) / len(each) for each in (positives, negatives))
    margin = Z * float(np.sqrt(variance))
    return Estimate(value, value - margin, value + margin)
