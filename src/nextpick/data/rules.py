"""What a row means: which ratings are likes, which are no rating at all, and how events add up."""

import numpy as np

from nextpick.arrays import Floats
from nextpick.data.dates import DateOrder
from nextpick.data.numbers import DecimalMark
from nextpick.errors import NextpickError
from nextpick.records import Record

STANDARD_TOPS = (1, 5, 10, 100)
LIKED_SHARE = 0.7
DISLIKE = -1.0  # the taste for an item with the lowest rating; a plain like is 1


class Scale(Record, stored_as="scale"):
    low: float
    high: float
    liked_at: float

    @classmethod
    def of(cls, ratings: Floats, liked_at: float | None = None) -> "Scale":
        """The scale that holds these distinct ratings."""
        low, high = float(ratings.min()), float(ratings.max())
        if low < 0 and (low == -1 == high or abs(low + high) <= 0.05 * high):
            top = max(high, -low)
            liked = ratings[ratings > 0].min(initial=top) if liked_at is None else liked_at
            return cls(low=-top, high=top, liked_at=float(liked))
        top = next((top for top in STANDARD_TOPS if high <= top), np.inf)
        if liked_at is not None:
            high = top if np.isfinite(top) and low >= -1 else high
        elif low < -1 or np.isinf(top):
            raise NextpickError(
                f"The ratings run from {low:g} to {high:g}, which is no standard scale. Say which "
                "count as liked with --liked-at RATING or, if they are amounts, use "
                "--column weight=NAME."
            )
        else:
            high = top
            liked_at = 1 if set(ratings.tolist()) <= {0, 1} else round(LIKED_SHARE * top, 1)
        return cls(low=min(low, float(high > 1)), high=float(high), liked_at=float(liked_at))

    def taste(self, ratings: Floats) -> Floats:
        """1 for a liked or unrated entry; 0 down to the middle of the scale; then down to -1."""
        middle = min((self.low + self.high) / 2, self.liked_at)
        taste = np.subtract(ratings, middle, dtype=np.float32)
        taste /= np.float32(middle - self.low or 1)
        taste[np.isnan(taste)] = 0
        taste.clip(DISLIKE, 0, out=taste)
        taste += ~(ratings < np.float32(self.liked_at))
        return taste


class Rules(Record, stored_as="reading-rules"):
    scale: Scale | None = None
    unrated: float | None = None  # the rating that means "seen, not rated"
    event_weights: dict[str, float] | None = None
    usual_weight: float = 1.0  # of one event, so that the damping does not depend on the unit
    dated: bool = True  # False where times come from ages, and have no calendar
    labelled: bool = False  # each row is an example, with 1 or 0 for its rating
    # What the user said of the spelling holds for later tables too.
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None

    def for_weights(self, weights: Floats | None) -> "Rules":
        positive = () if weights is None else weights[weights > 0]
        return self.but(usual_weight=float(np.median(positive)) if len(positive) else 1.0)

    def strength(self, total_weights: Floats) -> Floats:
        """Interest from summed events: 1 for one usual event, and one more for each doubling."""
        return np.log2(1 + total_weights / np.float32(self.usual_weight), dtype=np.float32)


def lone_minus_one(ratings: Floats) -> bool:
    """Whether -1 stands alone below an otherwise positive scale, and so means "not rated"."""
    return bool(ratings[ratings < 0].tolist() == [-1] and ratings.max() > 1)
