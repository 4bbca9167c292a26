"""Everything that is measured of one system's lists on one split."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nextpick.data.report.summary import head_of
from nextpick.kernels.sparse import Sparse
from nextpick.lists.predicting import predictions
from nextpick.models.base import Model
from nextpick.models.content.model import Content
from nextpick.models.content.term_vectors import TermVectors
from nextpick.models.ratings import rated_entries
from nextpick.recommender import Recommender
from nextpick.support.arrays import Array, Bools, Floats, Ints, look_up
from nextpick.validation import metrics
from nextpick.validation.metrics import Estimate, pooled_estimate
from nextpick.validation.splits import Split

DIVERSITY_SAMPLE = 100  # lists


@dataclass
class Entry:
    """One system in a comparison."""

    name: str
    lists: Ints  # a row for each test user or case, padded with -1
    is_baseline: bool = False
    timings: dict[str, float] = field(default_factory=dict)  # by their columns in the table
    errors: dict[str, Estimate] = field(default_factory=dict)
    losses: list[list[float]] = field(default_factory=list)


class Measures:
    """Measures lists against the test part of one split."""

    def __init__(self, split: Split, described: Content | None) -> None:
        self.split, self._described = split, described
        self.popularity = split.train.audience_sizes

    @cached_property
    def user_groups(self) -> dict[str, Bools]:
        lengths = self.split.history_lengths
        median = np.median(lengths[lengths > 0]) if lengths.any() else 0
        if self.split.asked is not None:  # a case always has the clicks before it
            return {"short histories": lengths <= median, "long histories": lengths > median}
        return {
            "new users": lengths == 0,
            "light users": (lengths > 0) & (lengths <= median),
            "heavy users": lengths > median,
        }

    @cached_property
    def item_groups(self) -> dict[str, Bools]:
        """Masks of the head, tail and new items. Each ends in a False for the padding, -1."""
        counts = np.pad(self.popularity, (0, self.split.relevant.width - len(self.popularity)))
        head = np.pad(head_of(self.popularity), (0, len(counts) - len(self.popularity)))
        groups = {"head items": head, "tail items": ~head & (counts > 0), "new items": counts == 0}
        return {name: np.append(members, False) for name, members in groups.items()}

    def figures(self, lists: Ints, hits: Bools, k: int) -> dict[str, Estimate | float]:
        """Return, by name, the accuracy, tail share, diversity, coverage and Gini at `k`.

        `lists` has a row of items for each test user or case, padded with -1, and `hits` marks its
        hits.
        """
        lists, items = lists[:, :k], len(self.popularity)
        lists = np.where(lists < items, lists, -1)
        counts = np.bincount(lists.ravel() + 1, minlength=items + 1)[1:]
        sizes = np.count_nonzero(lists >= 0, axis=1)
        in_head = np.count_nonzero(self.item_groups["head items"][lists], axis=1)
        accuracy = metrics.accuracy(hits, self.split.relevant.lengths, k)
        means = {name: self._mean(each, slice(None)) for name, each in accuracy.items()}
        means["tail_share"] = self._mean(1 - in_head[sizes > 0] / sizes[sizes > 0], sizes > 0)
        some = np.arange(0, len(lists), len(lists) // DIVERSITY_SAMPLE + 1)
        variety = metrics.diversity(lists[some], self._unit_vectors)
        means["diversity"] = self._mean(variety, some[sizes[some] > 1])
        return means | {"coverage": np.count_nonzero(counts) / items, "gini": metrics.gini(counts)}

    def breakdown(self, lists: Ints, hits: Bools, k: int) -> list[tuple[str, str, Ints, Estimate]]:
        """Return NDCG for each group of users, and recall for each group of items.

        Each entry has the group, the metric, the user of each case that counts, and the estimate.
        """
        ndcgs = metrics.ndcg(hits, self.split.relevant.lengths, k)
        parts = [(name, "ndcg", ndcgs[rows], rows) for name, rows in self.user_groups.items()]
        for name, members in self.item_groups.items():
            wanted = self.split.relevant.dot(members)
            in_group = members[lists[:, :k].clip(max=len(members) - 1)]
            found = np.count_nonzero(hits[:, :k] & in_group, axis=1)
            parts.append((name, "recall", found[wanted > 0] / wanted[wanted > 0], wanted > 0))
        return [
            (name, metric, self.split.people[rows], self._mean(each, rows))
            for name, metric, each, rows in parts
            if len(each)
        ]

    def _mean(self, values: Floats, rows: Array | slice) -> Estimate:
        """Return the mean, with an interval from 0 to 1 over people, whose own cases are alike."""
        mean, low, high = pooled_estimate(values, self.split.people[rows])
        return Estimate(mean, max(low, 0.0), min(high, 1.0))

    def rating_errors(self, recommender: Recommender) -> dict[str, Estimate]:
        """Return the RMSE and MAE on the test ratings of pairs that training has not seen.

        The dict is empty where there are no such ratings, or the model predicts none.
        """
        ratings, train = rated_entries(self.split.test_by_user), self.split.train
        ratings = ratings.where(~train.histories.taste.has(ratings.rows, ratings.columns))
        predicts = type(recommender.model).predict is not Model.predict
        if not len(ratings.values) or not predicts or train.histories.rating is None:
            return {}
        users, items = ratings.rows, ratings.columns
        ids = look_up(train.users.ids, np.where(users < len(train.users), users, -1), "")
        known_items = np.where(items < len(train.items), items, -1)
        predicted = predictions(recommender.data, recommender.model, ids, known_items)
        errors: Floats = np.abs(predicted - ratings.values)
        squared = pooled_estimate(errors**2, users)
        return {
            "rmse": Estimate(*np.sqrt(np.maximum(squared, 0)).tolist()),
            "mae": pooled_estimate(errors, users),
        }

    @cached_property
    def _unit_vectors(self) -> Sparse:
        """A unit vector for each item, for diversity: of its terms if any, or else of its fans."""
        if self._described and isinstance(self._described.space, TermVectors):
            return self._described.space.vectors
        likes = self.split.train.histories.likes
        some = np.arange(0, likes.height, len(likes.columns) // 200_000 + 1)
        return likes.take(some).transposed().unit_rows()
