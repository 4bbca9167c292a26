"""The one item of the history that speaks most for a candidate, by another model.

    score(u, i) = max over the items j of u's history of taste(u, j) * that model's score of i for j

A sum drowns one strong link, such as to a sequel or a refill, in many weak ones. This does not.
Choose the other model with `--set of=NAME`; by default it is item-knn.
"""

from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.masks import all_but
from nextpick.kernels.pool import BLOCK_ROWS, blocks_of, map_blocks
from nextpick.kernels.select import largest_entries
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model
from nextpick.models.composite.wrapper import Wrapper
from nextpick.models.content.likenesses import Likenesses
from nextpick.models.content.model import Content
from nextpick.models.item_graph import ItemGraph
from nextpick.models.scorers import Graph
from nextpick.models.settings import learned, neighbour_count
from nextpick.support.arrays import Floats, Ints


class Strongest(Wrapper, ItemGraph, stored_as="strongest"):
    needs = ()
    largest = True

    neighbors: int = neighbour_count(50, search=(10, 200))

    links: Sparse = learned("items", "items")

    def fit(self, data: Dataset) -> None:
        super().fit(data)
        part = self.parts[0]
        if isinstance(part, Content) and not part.rerank:
            likenesses = Likenesses(part, np.argsort(-data.fans, kind="stable"))
            self.links = likenesses.nearest(np.arange(part.width), self.neighbors)
        elif isinstance(part, ItemGraph) and getattr(part, "dense", None) is None:
            self.links = largest_entries(part.graph.links, self.neighbors)
        else:
            self.links = _links_by_asking(part, self.neighbors)

    def contributions(self, query: Queries, items: Ints) -> Floats:
        shares = super().contributions(query, items)
        return shares * (shares == shares.max(axis=0, initial=0))

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.links, np.ones(self.links.width, bool))


def _links_by_asking(model: Model, most: int) -> Sparse:
    def links_of(block: slice) -> Sparse:
        alone = Queries.of_items(np.arange(block.start, block.stop), model.width)
        return Sparse.of_padded(*model.bound_to(alone).top(most, all_but(alone.taste)), model.width)

    return Sparse.stack(map_blocks(links_of, blocks_of(model.width, BLOCK_ROWS), "Linking items"))
