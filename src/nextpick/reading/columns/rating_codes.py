"""The scale of a column of ratings, and its values that stand for "no rating"."""

import re
from typing import Literal

import numpy as np

from nextpick.data.meaning.interpretation import STANDARD_TOPS, Scale
from nextpick.support.arrays import Floats, Ints
from nextpick.support.errors import NextpickError

Code = float | Literal["auto", "none"] | None

FEWEST_ZEROS = 5  # fewer show no pattern
ENOUGH_RATINGS = 30  # among fewer, the top of the scale may be missing by chance
SHORT_TOPS = (2, 3, 4, 7, 20)  # of the other scales in common use
FEWEST_LIKED = 0.02  # of the ratings; below it, they are counts or the scale is another
FAR = 3  # times the largest other rating, for a value to lie outside their scale


def rating_codes(ratings: Floats, counts: Ints, unrated: Code, filler: Code) -> list[float | None]:
    """Return the code for "seen, not rated", and the one that fills a grid and is no event.

    They are those that were given and, for "auto", those that the ratings show.
    """
    values, places = np.unique(ratings[np.isfinite(ratings)], return_inverse=True)
    counts = np.bincount(places, counts[np.isfinite(ratings)], len(values)).astype(int)
    if filler == "auto":
        filler = None if unrated == "none" else _filler(values[values != unrated])
    if unrated == "auto":
        unrated = _unrated(values[values != filler], counts[values != filler])
    return [None if c is None or c == "none" else float(c) for c in (unrated, filler)]


def scale_of(ratings: Floats, counts: Ints, liked_at: float | None) -> Scale:
    """Return the scale of ratings that come so many times each, or ask if hardly any is liked."""
    if liked_at is None:
        _refuse_a_lone_outlier(np.unique(ratings))
    if counts.sum() < ENOUGH_RATINGS:
        return Scale.of(ratings, liked_at)
    high = ratings.max()
    is_short = high in SHORT_TOPS and (high == 20 or not (ratings % 1).any())
    scale = Scale.of(ratings, liked_at, (high,) if is_short else STANDARD_TOPS)
    are_few_liked = counts[ratings >= scale.liked_at].sum() < FEWEST_LIKED * counts.sum()
    if liked_at is None and are_few_liked and scale.high > 1 and len(ratings) > 1:
        raise NextpickError(
            f"The ratings run from {ratings.min():g} to {high:g}, and hardly any reaches "
            f"{scale.liked_at:g}. Say which count as liked with --liked-at RATING or, if they "
            "are amounts, use --column weight=NAME."
        )
    return scale


def _refuse_a_lone_outlier(values: Floats) -> None:
    """Refuse a value such as 255 beside ratings up to 5, which would make a scale of its own."""
    if len(values) > 3 and values[-2] <= 10 and values[-1] >= FAR * values[-2] > 0:
        raise NextpickError(
            f"The rating {values[-1]:g} lies far above all the others, which end at "
            f"{values[-2]:g}. {_choices(values[-1])}, or --liked-at RATING if it is a rating."
        )


def _filler(values: Floats) -> float | None:
    """Nines, such as 99 or -999, far outside the scale."""
    if len(values) < 2:
        return None
    farthest = values[np.abs(values).argmax()]
    is_far = abs(farthest) >= FAR * np.abs(values[values != farthest]).max()
    return float(farthest) if is_far and re.fullmatch(r"-?99+", f"{farthest:g}") else None


def _unrated(values: Floats, counts: Ints) -> float | None:
    if len(values) < 2 or values[-1] <= 1:
        return None
    if values[0] == -1 and values[1] >= 0:
        return -1
    if values[0] != 0 or counts[0] < FEWEST_ZEROS:
        return None
    # On a scale that truly starts at 0, zeros are about as common as the ratings just above.
    zeros, lowest = counts[0], counts[1:][values[1:] <= max(0.3 * values[-1], 1)].max(initial=0)
    is_commonest = zeros > counts[1:].max()
    if is_commonest and zeros >= 3 * lowest and len(values) > 3 and values[-1] >= 4:
        return 0
    if is_commonest or (zeros >= 3 * lowest and zeros >= 0.05 * counts.sum()):
        raise NextpickError(
            f"{zeros / counts.sum():.0%} of the ratings are 0, which may be the lowest rating or "
            f"may mean that there is none. {_choices(0)}, or --unrated none if it is a rating."
        )
    return None


def _choices(value: float) -> str:
    return (
        f"Pass --unrated {value:g} if it means seen but not rated, --filler {value:g} if it means "
        "not seen"
    )
