"""The share of good reviews, drawn toward a half where there are few.

    score(i) = 100 * (p - (p - 0.5) * 2 ^ -log10(n + 1)), for n reviews of which a share p are liked

For a "best reviewed" chart from thumbs or ratings.
"""

from collections.abc import Hashable

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.models.charts.live import LiveChart, Tally
from nextpick.models.settings import learned
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Array, Floats, Ints, tally


class Steam(LiveChart, stored_as="steam"):
    needs = ("events", "ratings")
    signed = False

    reviews: Floats = learned("items")
    liked: Floats = learned("items")

    def fit(self, data: Dataset) -> None:
        events, taste = data.reviews()
        rated = ~np.isnan(events.filled("rating"))
        self.reviews = tally(events.item, len(data.items), rated)
        self.liked = tally(events.item, len(data.items), rated & (taste > 0))
        self.scores = _scores(self.reviews, self.liked)

    def trained_sums(self, basis: Hashable) -> Floats:
        return np.column_stack([self.reviews, self.liked])

    def parts_of(self, pairs: Array, basis: Hashable) -> Floats:
        rated = ~np.isnan(pairs["rating"])
        return np.column_stack([rated, rated & pairs["is_liked"]])

    def scores_of(self, tally: Tally, items: Ints | slice) -> Floats:
        return _scores(*tally.sums[items].T)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        return [
            Reason("reviews", share=liked / reviews, reviews=Count(reviews, "review"))
            for reviews, liked in self.tally().sums[items]
        ]


def _scores(reviews: Floats, liked: Floats) -> Floats:
    share = liked / np.where(reviews > 0, reviews, np.nan)
    return 100 * (share - (share - 0.5) * 2 ** -np.log10(reviews + 1))
