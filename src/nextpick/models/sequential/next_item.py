"""What others liked right after the items of the user's history.

    link(j, i) = cosine between the stretches of histories that hold j and those, up to one
                 stretch later, that hold i

For data with times or positions, where order matters. It is at its best inside `recent`.
"""

from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.kernels.neighbours import Index, nearest
from nextpick.kernels.sparse import Sparse
from nextpick.models.item_graph import ItemGraph
from nextpick.models.needs import COLLABORATIVE
from nextpick.models.scorers import Graph
from nextpick.models.settings import learned, setting
from nextpick.support.arrays import Ints

SHRINK = 3


class NextItem(ItemGraph, stored_as="next-item"):
    name = "next-item"
    needs = (*COLLABORATIVE, "order")

    neighbors: int = setting(
        200, "How many links each item keeps.", least=1, most=100_000, search=(30, 500)
    )
    stretch: int = setting(
        10, "How many events make one stretch of a history.", least=1, search=(2, 50)
    )

    following: Sparse = learned("items", "items")

    def fit(self, data: Dataset) -> None:
        taste = data.histories.taste
        # Numbered from each user's newest stretch to their oldest, with a gap between users.
        firsts = np.cumsum(np.append(0, taste.lengths // self.stretch + 2))
        stretches = firsts[taste.rows] + (data.histories.later // self.stretch).astype(int)

        def by_stretch(places: Ints, items: Ints) -> Sparse:
            by_place = Sparse.of(
                np.array([len(places)]), places, items.view(np.float32), firsts[-1]
            )
            starts, _, ordered, _ = by_place.transposed()  # a counting sort
            return Sparse.of(np.diff(starts), ordered.view(np.int32), None, taste.width)

        before = by_stretch(stretches[taste.values >= 0], taste.columns[taste.values >= 0])
        places, liked = stretches[taste.values > 0], taste.columns[taste.values > 0]
        after = by_stretch(np.append(places, places + 1), np.tile(liked, 2))
        own = np.arange(taste.width)
        self.following = nearest(before.transposed(), Index.of(after), self.neighbors, SHRINK, own)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.following)
