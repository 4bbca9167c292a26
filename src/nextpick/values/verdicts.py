"""Ratings that are not written as plain numbers: 4/5, ★★★★☆, thumbs, and yes or no."""

import re
from functools import cache
from typing import NamedTuple

from nextpick.support.toml_files import packaged_toml
from nextpick.values.numbers import caseless, is_number, is_placeholder

TICK = "x"  # in a grid, where it says that there is an event

_NUMBER = r"(\d{1,3}(?:[.,]\d+)?)"
_OUT_OF = re.compile(rf"{_NUMBER} ?(?:/|out of|of|von|de|sur|su|из) ?([1-9]\d{{0,2}})(?: ?\D*)")
_STARS = re.compile(r"([★⭐🌟*]{0,10})(1⁄2|⯨)?[☆✩]{0,10}")  # folding makes 1⁄2 of ½
_COUNTED_STARS = re.compile(
    rf"{_NUMBER} ?(?:[★⭐星分点점]|stars?|sterne?|estrellas?|étoiles?|stelle)"
)
_EMOJI_STYLES = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")


class Verdict(NamedTuple):
    rating: float
    top: float | None = None  # of its scale, where it says so
    is_word: bool = False


def verdict_in(text: str) -> Verdict | None:
    """Return the verdict that a text such as 4/5, ★★★ or yes passes, or None."""
    if not 0 < len(text) < 30:
        return None
    text = _EMOJI_STYLES.sub("", caseless(text))
    if (rating := _words().get(re.sub(r"[\s_-]+", "", text))) is not None:
        return Verdict(rating, is_word=True)
    if match := _OUT_OF.fullmatch(text):
        rating, top = float(match[1].replace(",", ".")), float(match[2])
        return Verdict(rating, top) if rating <= top else None
    if match := _COUNTED_STARS.fullmatch(text):
        return Verdict(float(match[1].replace(",", ".")))
    if text.strip() and (match := _STARS.fullmatch(text.replace(" ", ""))):
        return Verdict(len(match[1]) + 0.5 * bool(match[2]))
    return None


def is_grid_cell(text: str) -> bool:
    """Return whether a text could be a cell in a grid of users by items."""
    return is_placeholder(text) or is_number(text) or text.lower() == TICK or bool(verdict_in(text))


@cache
def _words() -> dict[str, float]:
    table = packaged_toml(__package__, "verdicts.toml")
    return {
        caseless(word).replace(" ", ""): float(rating)
        for rating, languages in table["worth"].items()
        for words in languages.values()
        for word in words
    }
