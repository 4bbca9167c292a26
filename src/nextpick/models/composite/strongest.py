"""The one item of the history that speaks most for a candidate, by another model.

    score(u, i) = max over the items j of u's history of taste(u, j) * that model's score of i for j

A sum drowns one strong link, such as to a sequel or a refill, in many weak ones. This does not.
Choose the other model with `--set of=NAME`; by default it is item-knn.
"""

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.data.dataset import Dataset
from nextpick.data.histories import Histories
from nextpick.data.queries import Queries
from nextpick.kernels.blend import strongest_products
from nextpick.kernels.pool import blocks_of, map_blocks, rows_per_block
from nextpick.kernels.select import top_entries
from nextpick.kernels.sparse import Sparse
from nextpick.models.composite.wrapper import Wrapper
from nextpick.models.settings import learned, setting


class Strongest(Wrapper, stored_as="strongest"):
    name = "strongest"

    neighbors: int = setting(
        50, "How many links each item keeps.", least=1, most=100_000, search=(10, 200)
    )

    links: Sparse = learned("items", "items")

    def fit(self, data: Dataset) -> None:
        super().fit(data)
        items = len(data.items)

        def links_of(block: slice) -> Sparse:
            own = np.arange(block.start, block.stop)
            alone = Histories(taste=Sparse.of(np.ones_like(own), own, None, items))
            scores = self.parts[0].score(Queries(alone, np.full(len(own), -1)))
            scores[own - block.start, own] = 0
            return top_entries(scores, self.neighbors)

        blocks = blocks_of(items, rows_per_block(items))
        self.links = Sparse.stack(map_blocks(links_of, blocks, "Linking items"))

    def score(self, queries: Queries) -> Floats:
        return strongest_products(queries.taste, self.links)

    def contributions(self, query: Queries, items: Ints) -> Floats:
        links = self.links.take(query.taste.columns).at_columns(items)
        shares = query.taste.values[:, None] * links
        if not len(shares):
            return shares
        return shares * (np.arange(len(shares))[:, None] == shares.argmax(axis=0))
