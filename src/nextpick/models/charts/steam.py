"""The share of good reviews, drawn toward a half where there are few.

    score(i) = 100 * (p - (p - 0.5) * 2 ^ -log10(n + 1)), for n reviews of which a share p are liked

For a "best reviewed" chart from thumbs or ratings.
"""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.models.base import Chart
from nextpick.models.settings import learned
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Floats, Ints, tally


class Steam(Chart, stored_as="steam"):
    needs = ("events", "ratings")
    signed = False

    reviews: Floats = learned("items")
    liked: Floats = learned("items")

    def fit(self, data: Dataset) -> None:
        events, taste = data.reviews()
        rated = ~np.isnan(events.filled("rating"))
        self.reviews = tally(events.item, len(data.items), rated)
        self.liked = tally(events.item, len(data.items), rated & (taste > 0))
        share = self.liked / np.where(self.reviews > 0, self.reviews, np.nan)
        self.scores = 100 * (share - (share - 0.5) * 2 ** -np.log10(self.reviews + 1))

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        return [
            Reason("reviews", share=liked / reviews, reviews=Count(reviews, "review"))
            for liked, reviews in zip(self.liked[items], self.reviews[items], strict=True)
        ]
