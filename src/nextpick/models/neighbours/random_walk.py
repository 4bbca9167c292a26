"""Where a walk from the user's likes, through other users, ends (RP3beta; Paudel et al. 2016).

    link(j, i) = sum over users v who like both of (fans(j) * likes(v)) ^ -alpha / fans(i) ^ beta

Strong on very sparse data, and `beta` moves its lists toward the long tail.
"""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.kernels.sparse import Sparse
from nextpick.models.item_graph import StoredLinks, among_common, least_fans
from nextpick.models.neighbours.item_search import ItemSearch, Searcher, nearest_items
from nextpick.models.settings import fraction, learned, neighbour_count, setting


class RandomWalk(StoredLinks, stored_as="random-walk"):
    neighbors: int = neighbour_count(200, search=(30, 500))
    alpha: float = setting(
        0.8,
        "How much less a step counts from a busy item or user.",
        least=0,
        most=2,
        search=(0.3, 1.2),
    )
    beta: float = fraction(0.4, "How much popular items are held back.", search=(0, 0.8))
    least_fans: int = least_fans()

    links: Sparse = learned("items", "items", stored_as="steps")

    def fit(self, data: Dataset, searcher: Searcher = nearest_items) -> None:
        alpha, fans = self.alpha, np.maximum(data.fans, 1).astype(np.float32)

        def onward(part: Dataset) -> Sparse:
            likes = part.histories.likes
            return likes.scaled(np.maximum(likes.lengths, 1.0) ** -alpha)

        found = searcher(data, ItemSearch(onward, self.neighbors, scales=fans**-self.beta))
        self.links = found.scaled(fans ** (0.5 - alpha))  # the search divides by the root

    def prune(self) -> None:
        self.links = among_common(self.links, self.data, self.least_fans)
