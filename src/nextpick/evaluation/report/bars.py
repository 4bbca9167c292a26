"""A list as horizontal bars."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from nextpick.evaluation.report.figure import NotebookFigure
from nextpick.models.charts.weighted_rating import weighted_ratings
from nextpick.recommender import Recommender
from nextpick.storage.atomic import replacing
from nextpick.support.arrays import look_up
from nextpick.support.errors import NextpickError, printable

MOST_BARS = 100
LONGEST_LABEL = 48
COLOURS = ("#2563a8", "#c2762b", "#4d8f5b", "#8a5fa8", "#777777")


def plot(
    frame: pd.DataFrame,
    recommender: Recommender | None = None,
    heading: str = "Recommended",
    path: str | os.PathLike[str] | None = None,
) -> Figure:
    """A list's scores as bars, in a Matplotlib figure.

    Args:
        frame: Up to 100 rows from `recommend`, `similar_items` or the like.
        recommender: Whose catalogue gives the weighted ratings to draw beside the scores.
        heading: The figure's title.
        path: A .png, .svg or .pdf file to write it to as well.
    """
    if not isinstance(frame, pd.DataFrame):
        raise NextpickError(
            "plot draws the rows of a list. For an evaluation, call its own .plot()."
        )
    if "rank" in frame and (frame["rank"] == 1).sum() > 1:
        raise NextpickError("plot draws one list, and these rows are of several. Pick one of them.")
    kind = Path(path).suffix.lower()[1:] if path else None
    if kind not in ("png", "svg", "pdf", None):
        raise NextpickError(f"Cannot draw {path}. End its name with .png, .svg or .pdf.")
    if not 0 < len(frame) <= MOST_BARS:
        raise NextpickError(
            f"A plot takes 1 to {MOST_BARS} rows, and this list has {len(frame):,}."
        )
    labels = [_clipped(str(label)) for label in frame["title" if "title" in frame else "user_id"]]
    heading = printable(heading)
    ratings = None
    if recommender and "item_id" in frame and recommender.model.name != "weighted-rating":
        rows = recommender.data.items.positions(map(str, frame["item_id"]))
        ratings = weighted_ratings(recommender.data)
        ratings = None if ratings is None else look_up(ratings, rows, np.nan)
    # An SVG keeps its text as text, so the viewer's fonts draw it.
    fonts = _fonts_for("".join(labels) + heading, required=kind != "svg")
    with rc_context({"font.family": fonts, "text.parse_math": False, "svg.fonttype": "none"}):
        figure = NotebookFigure(
            figsize=(10, 1.3 + 0.34 * len(frame)), dpi=130, layout="constrained"
        )
        figure.suptitle(heading, fontsize=13)
        widths = [3] if ratings is None else [3, 1.3]
        panels = figure.subplots(1, len(widths), sharey=True, squeeze=False, width_ratios=widths)[0]
        _draw_scores(panels[0], frame)
        if ratings is not None:
            _draw(panels[1], np.arange(len(frame)), ratings, "#9aa5b1", "weighted rating")
        panels[0].set_yticks(range(len(frame)), labels)
        panels[0].set_ylim(len(frame) - 0.4, -0.6)
        if path:
            with replacing(path) as partial, warnings.catch_warnings():
                if kind == "svg":
                    warnings.filterwarnings("ignore", "Glyph")
                figure.savefig(partial, format=kind)
    return figure


def _draw_scores(panel: Any, frame: pd.DataFrame) -> None:
    sources = frame["source"] if "source" in frame else pd.Series("", frame.index)
    for place, source in enumerate(sources.unique()):
        rows = np.flatnonzero(sources == source)
        colour = COLOURS[place % len(COLOURS)]
        _draw(panel, rows, frame["score"].to_numpy()[rows], colour, "score", source)
    if sources.nunique() > 1:
        panel.legend(frameon=False)


def _draw(panel: Any, rows: Any, values: Any, colour: str, axis: str, label: str = "") -> None:
    bars = panel.barh(rows, np.nan_to_num(values), color=colour, height=0.7, label=label)
    shown = ["" if np.isnan(v) else f"{v:,.0f}" if abs(v) >= 1000 else f"{v:.3g}" for v in values]
    panel.bar_label(bars, shown, padding=3, fontsize=9)
    panel.set_xlabel(axis)
    panel.margins(x=0.16)
    panel.tick_params(left=False)
    panel.spines[["top", "right"]].set_visible(False)


def _clipped(label: str) -> str:
    label = printable(label)
    return label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"


def _fonts_for(text: str, required: bool) -> list[str]:
    """Return Matplotlib's own font, and installed ones for the characters that it lacks."""
    families = ["DejaVu Sans"]
    missing = {ord(letter) for letter in text if letter.isprintable()}
    missing -= set(FT2Font(font_manager.findfont(families[0])).get_charmap())
    installed = font_manager.findSystemFonts() if missing else []
    installed.sort(key=lambda name: ("Sans" not in name, "Regular" not in name, name))
    for path in installed:
        try:
            font = FT2Font(path)
            if covered := missing & set(font.get_charmap()):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= covered
        except (OSError, RuntimeError):  # bitmap and damaged fonts
            continue
        if not missing:
            break
    if missing and required:
        raise NextpickError(
            f"No installed font has {chr(min(missing))!r}. Install one (fonts-noto-cjk covers "
            "Chinese, Japanese and Korean), or plot to an .svg file."
        )
    return families
