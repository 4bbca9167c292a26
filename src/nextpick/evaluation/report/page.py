"""An evaluation as one page that needs no other file."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.evaluation.clicks import ClickComparison
from nextpick.evaluation.result import Comparison
from nextpick.storage.atomic import check_writable, replacing
from nextpick.support.errors import NextpickError
from nextpick.validation import metrics
from nextpick.validation.verdict import FEWEST_USERS, PairedTest, cases_of

SAMPLE_USERS, SHOWN_ITEMS = 4, 10


def check_report_path(path: str | os.PathLike[str]) -> None:
    """Refuse a path for a report that cannot be written, or is not that of an HTML file."""
    check_writable(path)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise NextpickError(f"Cannot write the report to {path}. End its name with .html.")


def write_report(comparison: Comparison | ClickComparison, path: str | os.PathLike[str]) -> None:
    """Write one page with the verdict, the charts, and some users' lists beside their histories.

    Args:
        comparison: What `evaluate` gave.
        path: The file, whose name ends in `.html`.
    """
    import jinja2

    from nextpick.evaluation.report import charts

    check_report_path(path)
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    figures = comparison.figures()
    figures.pop("leaderboard", None)  # which the page draws itself, so that it fits a phone
    html = environment.from_string(template).render(
        comparison=comparison,
        k=comparison.ks[0] if isinstance(comparison, Comparison) else None,
        winner=_winner(comparison),
        leaders=_leaders(comparison) if isinstance(comparison, Comparison) else [],
        sections=comparison.sections(),
        charts={name: charts.as_data_address(figure) for name, figure in figures.items()},
        samples=_samples(comparison) if isinstance(comparison, Comparison) else [],
        data=comparison.train.summary(),
    )
    with replacing(path) as partial:
        partial.write_text(html, "utf-8")


def _winner(comparison: Comparison | ClickComparison) -> str:
    """Return a sentence that names the best model over all cases and, for lists, how sure it is."""
    first, *others = dict.fromkeys(comparison.table["model"])
    if not isinstance(comparison, Comparison) or not others:
        return f"{first} has the best score."
    split, k = comparison.measures.split, comparison.ks[0]
    start = f"Over all {cases_of(split.people, 'user')}, {first}"
    if len(np.unique(split.people)) < FEWEST_USERS:
        return f"{start} has the best score, but they are too few to name a winner."
    lists = {entry.name: entry.lists for entry in comparison.entries}
    ours, theirs = (
        metrics.ndcg(metrics.hits_of(lists[name], split.relevant), split.relevant.lengths, k)
        for name in (first, others[0])
    )
    pairs = len(lists) * len(others) // 2  # any of which might have come out on top
    difference = PairedTest.of(ours, others[0], theirs, split.people, pairs).difference
    if difference is None:
        return f"{start} and {others[0]} share the best score."
    if difference[1] > 0:
        return f"{start} wins, measurably ahead of {others[0]}."
    return f"{start} has the best score, but its lead over {others[0]} may be chance."


def _leaders(comparison: Comparison) -> list[dict[str, Any]]:
    """Return the leaderboard's rows, with each bar and its interval in percent of the width."""
    table = comparison.table[comparison.table["k"] == comparison.ks[0]]
    ends = table[["ndcg", "ndcg_low", "ndcg_high"]].fillna(0).clip(lower=0).to_numpy()
    baselines = {entry.name for entry in comparison.entries if entry.is_baseline}
    widths = (100 * ends / (ends.max() or 1)).round(1).tolist()
    return [
        {"name": name, "score": score, "is_baseline": name in baselines, "widths": own}
        for name, score, own in zip(table["model"], table["ndcg"], widths, strict=True)
    ]


def _samples(comparison: Comparison) -> list[dict[str, Any]]:
    """Return a few users' likes, and their lists from the best model and the best baseline.

    The users go from short histories to long ones, and are chosen without a look at how their lists
    did.
    """
    split, ranking = comparison.measures.split, comparison.table["model"].tolist()
    entries = sorted(comparison.entries, key=lambda entry: ranking.index(entry.name))
    models, baselines = ([e for e in entries if e.is_baseline == side] for side in (False, True))
    shown = models[:1] + baselines[:1]
    known = np.flatnonzero(split.history_lengths)
    by_length = known[np.argsort(split.history_lengths[known], kind="stable")]
    places = (np.linspace(0.1, 0.9, SAMPLE_USERS) * len(known)).astype(int)
    titles, samples = split.train.items.titles, []
    for row in dict.fromkeys(by_length[places].tolist() if len(known) else []):
        history = split.queries(np.array([row])).histories
        recency = history.taste.values if history.moment is None else np.nan_to_num(history.moment)
        order = np.argsort(-recency, kind="stable")
        liked = history.taste.columns[order][history.taste.values[order] > 0]
        wanted = set(split.relevant.columns[split.relevant.span(row)].tolist())
        lists = {}
        for entry in shown:
            items = entry.lists[row, :SHOWN_ITEMS]
            lists[entry.name] = [(titles[i], i in wanted) for i in items if 0 <= i < len(titles)]
        user, latest = split.train.users.ids[split.people[row]], titles[liked[:SHOWN_ITEMS]]
        samples.append({"user": user, "likes": len(liked), "history": latest, "lists": lists})
    return samples
