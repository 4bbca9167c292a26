"""The mean rating, drawn toward the mean of all items where there are few votes.

    score(i) = (v * R + m * C) / (v + m), for v votes of mean R

C is the mean of R over items, and m a quantile of v. It works from a catalogue alone.
"""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse
from nextpick.models.charts.live import LiveChart, Tally
from nextpick.models.scorers import RankingScorer, Scorer
from nextpick.models.settings import fraction, learned
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Array, Floats, Ints

FEW_ITEMS = 20_000  # among more, new ratings hardly move C and m, which stay as they were trained


class WeightedRating(LiveChart, stored_as="weighted-rating"):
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
        self.scores = _weighted(self.votes, self.means, *self._prior)

    def scorer(self, queries: Queries) -> Scorer:
        if self.of_catalogue:
            return RankingScorer(self, queries, self._ranking)
        return super().scorer(queries)

    def trained_sums(self, basis: Hashable) -> Floats:
        return np.column_stack([self.votes, np.nan_to_num(self.votes * self.means)])

    def parts_of(self, pairs: Array, basis: Hashable) -> Floats:
        return np.column_stack([~np.isnan(pairs["rating"]), np.nan_to_num(pairs["rating"])])

    def terms(self, tally: Tally, at: float | None) -> Hashable:
        return tally.done if len(tally.sums) <= FEW_ITEMS else None

    def scores_of(self, tally: Tally, items: Ints | slice) -> Floats:
        prior = self._prior_of(*_means(*tally.sums.T)) if tally.terms else self._prior
        return _weighted(*_means(*tally.sums[items].T), *prior)

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        """Rescore the changed items alone, since the prior stays until new events come."""
        if self.of_catalogue is not False and (found := _catalogue_ratings(self.data, items)):
            prior = self._prior
            self.widen()  # which drops what is cached
            self._prior = prior
            self.votes[items], self.means[items] = found
            self.scores[items] = _weighted(*found, *prior)

    @cached_property
    def _prior(self) -> tuple[float, float]:
        return self._prior_of(self.votes, self.means)

    def _prior_of(self, votes: Floats, means: Floats) -> tuple[float, float]:
        if not (rated := ~np.isnan(means)).any():
            return 1e-9, 0.0
        return float(np.quantile(votes[rated], self.quantile)) or 1e-9, float(means[rated].mean())

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        if self.is_live and not self.of_catalogue:
            votes, means = _means(*self.tally().sums[items].T)
        else:
            votes, means = self.votes[items], self.means[items]
        return [
            Reason("votes", mean=mean, votes=Count(count, "vote"))
            for mean, count in zip(means, votes, strict=True)
        ]


def _weighted(votes: Floats, means: Floats, prior_votes: float, prior_mean: float) -> Floats:
    return (votes * means + prior_votes * prior_mean) / (votes + prior_votes)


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
