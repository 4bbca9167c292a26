"""The mean rating, drawn toward the mean of all items where there are few votes.

    score(i) = (v * R + m * C) / (v + m), for v votes of mean R

C is the mean of R over items, and m a quantile of v. It works from a catalogue alone.
"""

from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Chart
from nextpick.models.settings import fraction, learned
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Floats, Ints


class WeightedRating(Chart, stored_as="weighted-rating"):
    signed = False

    quantile: float = fraction(
        0.6, "The quantile of the vote counts at which an item's own mean counts half."
    )

    votes: Floats = learned("items")
    means: Floats = learned("items", blanks=True)
    of_catalogue: bool | None = learned(default=None)

    def lacks(self, data: Dataset) -> str | None:
        if data.interpretation.scale is None and data.items.numbers("score") is None:
            return (
                "ratings. Pass --column rating=NAME or, for a catalogue, "
                "--item-column score=NAME and --item-column votes=NAME."
            )
        return None

    def fit(self, data: Dataset) -> None:
        if self.of_catalogue is None:
            self.of_catalogue = _catalogue_ratings(data) is not None
        found = _catalogue_ratings(data) if self.of_catalogue else None
        self.votes, self.means = found or _means(*data.total(_votes_and_totals))
        vars(self).pop("_prior", None)
        self.scores = self._weighted(slice(None))

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        """Rescore the changed items alone, since the prior stays until new events come."""
        if self.of_catalogue is False:
            return
        if found := _catalogue_ratings(self.data, items):
            prior = self._prior
            self.widen()  # which drops what is cached
            self._prior = prior
            self.votes[items], self.means[items] = found
            self.scores[items] = self._weighted(items)

    def _weighted(self, items: Ints | slice) -> Floats:
        prior_votes, prior_mean = self._prior
        votes = self.votes[items]
        return (votes * self.means[items] + prior_votes * prior_mean) / (votes + prior_votes)

    @cached_property
    def _prior(self) -> tuple[float, float]:
        if not (rated := ~np.isnan(self.means)).any():
            return 1e-9, 0.0
        votes = float(np.quantile(self.votes[rated], self.quantile)) or 1e-9
        return votes, float(self.means[rated].mean())

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        return [
            Reason("votes", mean=mean, votes=Count(votes, "vote"))
            for mean, votes in zip(self.means[items], self.votes[items], strict=True)
        ]


def weighted_ratings(data: Dataset) -> Floats | None:
    """Return each item's weighted rating or NaN, or None if the data has no ratings."""
    model = WeightedRating()
    return None if model.lacks(data) else model.fitted(data).scores


def _catalogue_ratings(
    data: Dataset, items: Ints | slice = slice(None)
) -> tuple[Floats, Floats] | None:
    votes, means = data.items.numbers("votes"), data.items.numbers("score")
    if means is None or (votes is None and data.interpretation.scale is not None):
        return None
    means = means[items].copy()
    return np.ones(len(means)) if votes is None else np.nan_to_num(votes[items]).clip(0), means


def _votes_and_totals(data: Dataset) -> Floats:
    votes, totals = np.zeros((2, len(data.items)))
    histories, anonymous = data.histories, data.anonymous
    for items, ratings in (
        (histories.taste.columns, histories.rating),
        (anonymous.item, anonymous.rating),
    ):
        if ratings is not None:
            by_item = Sparse.of(np.array([len(items)]), items, ratings, len(votes))
            by_item = by_item.where(~np.isnan(ratings))
            votes += by_item.column_counts()
            totals += by_item.column_sums()
    return np.stack([votes, totals])


def _means(votes: Floats, totals: Floats) -> tuple[Floats, Floats]:
    return votes, totals / np.where(votes > 0, votes, np.nan)
