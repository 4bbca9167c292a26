"""An evaluation's charts."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from nextpick.data.report.summary import HEAD_SHARE, head_of
from nextpick.evaluation.report.figure import NotebookFigure
from nextpick.support.arrays import Ints

MODEL, BASELINE = "#2563a8", "#8b95a1"
LEADER_LINE = {"arrowstyle": "-", "color": "#ccc", "relpos": (0, 0.5)}  # from a label to its point
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "nextpick",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.size": 12,  # a phone shows a chart at about its own size
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def of_losses(losses: Mapping[str, list[list[float]]]) -> dict[str, Figure]:
    """Return the chart of each model's losses by epoch, by its name, or none without any."""
    figures: dict[str, Figure] = {}
    if losses:
        with chart(figures, "losses") as axes:
            for name, epochs in losses.items():
                numbers = np.arange(len(epochs)) + 1
                (line,) = axes.plot(numbers, [each[-1] for each in epochs], marker=".", label=name)
                axes.plot(numbers, [each[0] for each in epochs], ":", color=line.get_color())
            axes.set(xlabel="Epoch", ylabel="Loss on validation (dotted: training)")
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figures


def of_chances(calibrations: Mapping[str, Any]) -> dict[str, Figure]:
    """Return the chart of each model's predicted chances against the observed shares."""
    figures: dict[str, Figure] = {}
    with chart(figures, "calibration") as axes:
        axes.axline((0, 0), slope=1, color=BASELINE, linewidth=1)
        for name, (predicted, observed, *_) in calibrations.items():
            axes.plot(predicted, observed, marker=".", label=name)
        axes.set(xlabel="Predicted chance", ylabel="Observed share")
        axes.legend(frameon=False)
    return figures


def of_lists(table: Any, k: int, baselines: set[str], counts: Ints) -> dict[str, Figure]:
    """Return the charts of a leaderboard at one k. `counts` has each item's popularity."""
    figures: dict[str, Figure] = {}
    colours = [BASELINE if name in baselines else MODEL for name in table["model"]]
    metric = f"NDCG@{k}"

    with chart(figures, "leaderboard", (9, 0.9 + 0.4 * len(table))) as axes:
        margins = table["ndcg"] - table["ndcg_low"], table["ndcg_high"] - table["ndcg"]
        bars = axes.barh(
            table["model"], table["ndcg"], 0.62, color=colours, xerr=margins, capsize=3
        )
        axes.bar_label(bars, [f"{each:.4f}" for each in table["ndcg"]], padding=5)
        axes.set(xlabel=f"{metric}, with its 95% interval (baselines in grey)")
        axes.margins(x=0.12)
        axes.invert_yaxis()

    with chart(figures, "tail") as axes:
        share = np.append(0, np.cumsum(np.sort(counts)[::-1])) / counts.sum()
        places = np.unique(np.linspace(0, 1, 300) ** 2 * len(counts)).astype(int)
        in_head = counts[head_of(counts)].sum() / counts.sum()
        axes.plot(places / len(counts), share[places], color=MODEL)
        axes.axvspan(0, HEAD_SHARE, color=MODEL, alpha=0.08)
        said = f"The most popular {HEAD_SHARE:.0%} of items\nhave {in_head:.0%} of the events"
        axes.text(HEAD_SHARE + 0.03, 0.08, said)
        axes.set(xlabel="Items, most popular first", xlim=(0, 1))
        axes.set(ylabel="Share of events", ylim=(0, 1.02))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    with chart(figures, "coverage") as axes:
        axes.scatter(table["coverage"], table["ndcg"], color=colours, s=45, clip_on=False)
        top, label_height = 1.15 * (table["ndcg"].max() or 1), np.inf
        for name, x, y in zip(table["model"], table["coverage"], table["ndcg"], strict=True):
            label_height = min(y, label_height - 0.07 * top)  # so that labels never overlap
            place = 1.1 * table["coverage"].max(), label_height  # to the right of every point
            axes.annotate(name, (x, y), place, va="center", arrowprops=LEADER_LINE)
        axes.set(xlabel="Share of the catalogue recommended", ylabel=metric, ylim=(0, top))
        axes.set_xlim(0, 1.75 * (table["coverage"].max() or 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figures


@contextmanager
def chart(
    figures: dict[str, Figure], name: str, size: tuple[float, float] = (4.8, 3.4)
) -> Iterator[Any]:
    """Add a figure to `figures` under `name`, and yield its axes, in the report's style."""
    with rc_context(STYLE):
        figures[name] = NotebookFigure(figsize=size, layout="constrained")
        yield figures[name].subplots()


def as_data_address(figure: Figure) -> str:
    """Return a figure as a `data:` URL of SVG, to embed in a page."""
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
