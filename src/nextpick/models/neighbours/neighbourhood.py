"""Similar items and similar users by cosine, found when asked for and never all held at once."""

from functools import cached_property
from typing import Literal

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.histories import Histories
from nextpick.kernels.neighbours import Index, nearest
from nextpick.kernels.sharing import shared_matrix
from nextpick.kernels.sparse import Sparse
from nextpick.models.ratings import rated_entries
from nextpick.support.arrays import Floats, Ints, reciprocal
from nextpick.support.errors import NextpickError

Scaling = Literal["none", "mean", "range"]

SCALING_HELP = (
    "none: liked or not. mean: the rating less the user's mean. "
    "range: that, divided by the user's highest less lowest rating."
)
SHRINK_HELP = "A similarity that rests on n shared entries is multiplied by n / (n + shrink)."


def centred(histories: Histories, scaling: Scaling) -> tuple[Sparse, Floats]:
    """Return the ratings less their user's mean, and each user's highest less lowest rating.

    With the scaling "range", the first are divided by the second.
    """
    rated = rated_entries(histories)
    lengths, spread = rated.lengths, np.zeros(rated.height, np.float32)
    if len(firsts := rated.starts[:-1][lengths > 0]):
        highest, lowest = (f.reduceat(rated.values, firsts) for f in (np.maximum, np.minimum))
        spread[lengths > 0] = highest - lowest
    means = (rated.row_sums() / np.maximum(lengths, 1)).astype(np.float32)
    deviations = rated.with_values(rated.values - np.repeat(means, lengths))
    return deviations.scaled(reciprocal(spread) if scaling == "range" else np.sign(spread)), spread


def query_values(histories: Histories, scaling: Scaling) -> Sparse:
    """Return the histories with a value for every entry: its taste, or its `centred` rating.

    Under a scaling, a history with no spread in its ratings is read as +1 and -1.
    """
    taste = histories.taste
    if scaling == "none":
        return taste
    deviations, spread = centred(histories, scaling)
    values = np.zeros_like(taste.values)
    if histories.rating is not None:
        values[~np.isnan(histories.rating)] = deviations.values
    has_spread = np.repeat(spread, taste.lengths) > 0
    return taste.with_values(np.where(has_spread, values, np.sign(taste.values)))


class Neighbourhood:
    """Finds the nearest items and users in a Dataset, by shrunk cosine."""

    def __init__(self, data: Dataset, scaling: Scaling, shrink: float) -> None:
        self.data, self.scaling, self.shrink = data, scaling, shrink

    @cached_property
    def by_user(self) -> Sparse:
        """The vectors, (users, items): the likes or, under a scaling, the centred ratings."""
        histories = self.data.histories
        return histories.likes if self.scaling == "none" else centred(histories, self.scaling)[0]

    @cached_property
    def by_item(self) -> Sparse:
        """The transpose of `by_user`, (items, users)."""
        return shared_matrix(self.by_user.transposed())

    @cached_property
    def _items(self) -> Index:
        return Index.of(self.by_user)

    @cached_property
    def _users(self) -> Index:
        return Index.of(self.by_item)

    def nearest_users(self, histories: Histories, users: Ints, k: int, skip_twins: bool) -> Sparse:
        """Return each history's k highest similarities with users, (histories, users).

        `users` has each history's own user, who is left out, or -1. `skip_twins` also leaves out
        those who have exactly the history's items.
        """
        return nearest(self._as_vectors(histories), self._users, k, self.shrink, users, skip_twins)

    def similar_items(self, item: int) -> Floats:
        """Return each item's similarity to this one, with 0 for itself and where it is negative."""
        one = np.array([item])
        found = nearest(self.by_item.take(one), self._items, self.by_user.width, self.shrink, one)
        return found.dense()[0]

    def similar_users(self, user: int) -> Floats:
        """Return each user's similarity to this one, with 0 for itself and where it is negative."""
        if not self.data.has_histories:
            raise NextpickError("Similar users need events with a user column.")
        one = np.array([user])
        found = self.nearest_users(self.data.histories.take(one), one, len(self.data.users), False)
        return found.dense()[0]

    def _as_vectors(self, histories: Histories) -> Sparse:
        if self.scaling == "none":
            return histories.likes
        values = query_values(histories, self.scaling)
        rated = False if histories.rating is None else ~np.isnan(histories.rating)
        return values.where(rated | (values.values != 0))
