"""The result of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nextpick.data.dataset import Dataset
from nextpick.evaluation.measures import Entry, Measures
from nextpick.evaluation.notebook import NotebookDisplay
from nextpick.support.arrays import Bools, Floats
from nextpick.support.errors import plural
from nextpick.validation import metrics
from nextpick.validation.metrics import Estimate
from nextpick.validation.verdict import cases_of, verdict


@dataclass(repr=False)
class Comparison(NotebookDisplay):
    """What `evaluate` found for lists."""

    measures: Measures
    entries: Sequence[Entry]
    ks: Sequence[int]

    @property
    def train(self) -> Dataset:
        """The training part of the split."""
        return self.measures.split.train

    @property
    def losses(self) -> dict[str, list[list[float]]]:
        """The losses by epoch of each model that has any, by its name."""
        return {entry.name: entry.losses for entry in self.entries if entry.losses}

    def figures(self) -> dict[str, Any]:
        """Return the report's charts as Matplotlib figures, by name."""
        from nextpick.evaluation.report import charts

        k, baselines = self.ks[0], {entry.name for entry in self.entries if entry.is_baseline}
        table, counts = self.table[self.table["k"] == k], self.measures.popularity
        return charts.of_lists(table, k, baselines, counts) | charts.of_losses(self.losses)

    @property
    def method(self) -> str:
        """A sentence that says what was tested on."""
        split = self.measures.split
        return (
            f"Tested on {split.description}: {cases_of(split.people, 'user')} with "
            f"{plural(len(split.relevant.columns), 'liked item')} to find"
            f"{', repeats included' if split.repeat else ''}."
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each system and k, best first. X_low and X_high bound the 95% interval of X."""
        rows = []
        for k in self.ks:
            for entry, hits in zip(self.entries, self._hits, strict=True):
                figures = self.measures.figures(entry.lists, hits, k) | entry.errors
                rows.append({"model": entry.name, "k": k, **flattened(figures), **entry.timings})
        table = pd.DataFrame(rows)
        order = np.lexsort((-table["ndcg"], table["k"].map(self.ks.index)))
        return table.iloc[order].reset_index(drop=True)

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """A frame of NDCG by the history's length, and of recall of head, tail and new items.

        All are taken at the first k.
        """
        k, rows = self.ks[0], []
        for entry, hits in zip(self.entries, self._hits, strict=True):
            for group, metric, people, figure in self.measures.breakdown(entry.lists, hits, k):
                row = {"model": entry.name, "group": group, "metric": metric}
                sizes = {"users": len(np.unique(people)), "cases": len(people)}
                rows.append(row | sizes | flattened({"value": figure}))
        return pd.DataFrame(rows)

    @cached_property
    def verdicts(self) -> list[str]:
        """Sentences on the best model against the best baseline and the runner-up.

        Known and new users are judged apart.
        """
        k, split = self.ks[0], self.measures.split
        ndcgs = [metrics.ndcg(hits, split.relevant.lengths, k) for hits in self._hits]
        sentences = []
        for who, users in ("known user", split.are_known), ("new user", ~split.are_known):
            models: dict[str, Floats] = {}
            baselines: dict[str, Floats] = {}
            for entry, gain in zip(self.entries, ndcgs, strict=True):
                (baselines if entry.is_baseline else models)[entry.name] = gain[users]
            if users.any():
                sentences.append(verdict(who, f"NDCG@{k}", models, baselines, split.people[users]))
        return sentences

    def sections(self) -> dict[str, pd.DataFrame]:
        """Return `table` and `breakdown` as frames of text for people to read, by heading."""
        table, k = self.table, self.ks[0]
        first = table[table["k"] == k]
        sections = {
            f"Accuracy at {each}": with_margins(table[table["k"] == each], metrics.ACCURACY)
            for each in self.ks
        }
        if "rmse" in table:
            errors = {"rmse": "RMSE", "mae": "MAE"}
            sections["Rating errors"] = with_margins(first.dropna(subset="rmse"), errors)
        sections["Reach and speed"] = with_margins(first, _BEYOND_ACCURACY)
        whose = "user" if self.measures.split.asked is None else "history"
        for metric, heading in ("ndcg", f"NDCG@{k} by {whose}"), ("recall", f"Recall@{k} by item"):
            long = self.breakdown[self.breakdown["metric"] == metric]
            cells = with_margins(long, {"value": "cell"}).assign(group=long["group"])
            wide = cells.pivot(index="model", columns="group", values="cell")
            sections[heading] = wide.loc[first["model"], long["group"].unique()].reset_index()
        return sections

    @cached_property
    def _hits(self) -> list[Bools]:
        relevant = self.measures.split.relevant
        return [metrics.hits_of(entry.lists, relevant) for entry in self.entries]


_BEYOND_ACCURACY = {
    "coverage": "Coverage",
    "tail_share": "Tail",
    "gini": "Gini",
    "diversity": "Diversity",
    "fit_seconds": "Fit s",
    "query_ms": "ms/list",
}


def flattened(figures: dict[str, Estimate | float]) -> dict[str, float]:
    """Return figures as plain numbers, with each estimate X as X, X_low and X_high."""
    columns: dict[str, float] = {}
    for name, figure in figures.items():
        if isinstance(figure, Estimate):
            columns |= {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}
        else:
            columns[name] = figure
    return {name: float(value) for name, value in columns.items()}


def with_margins(table: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """Return the `model` column and the columns in `labels`, renamed and as text.

    A figure that has an interval is followed by ± and the wider side of it.
    """
    shown = table[["model"]].copy()
    for name in filter(table.__contains__, labels):
        values = table[name]
        low, high = (table.get(f"{name}_{end}", np.nan) for end in ("low", "high"))
        margins = np.maximum(high - values, values - low)
        shown[labels[name]] = list(map(_with_margin, values, margins))
    return shown


def _with_margin(value: float, margin: float) -> str:
    if np.isnan(value):
        return ""
    return f"{value:.3f}" if np.isnan(margin) else f"{value:.4f} ±{margin:.3f}"
