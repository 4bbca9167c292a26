"""Models that score by following weighted links from the items of a history."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse
from nextpick.models.base import Model
from nextpick.models.needs import COLLABORATIVE
from nextpick.models.scorers import Graph, GraphScorer, Scorer
from nextpick.models.settings import learned, setting
from nextpick.support.arrays import Floats, Ints


class ItemGraph(Model):
    needs = COLLABORATIVE
    largest: ClassVar[bool] = False  # only the largest term counts, and not their sum

    @cached_property
    def graph(self) -> Graph:
        """The weighted links from each item of a history to the items that it speaks for."""
        raise NotImplementedError

    def values_of(self, queries: Queries) -> Sparse:
        """Return the weight of each history entry, (queries, items), by default its taste."""
        return queries.taste

    def scorer(self, queries: Queries) -> Scorer:
        return GraphScorer(self, queries, self.values_of(queries), self.graph, self.largest)

    def contributions(self, query: Queries, items: Ints) -> Floats:
        return self.graph.terms(self.values_of(query), items)

    def links_to(self, item: int) -> Floats | None:
        return self.graph.links.at_columns(np.array([item]))[:, 0] if item < self.width else None


class StoredLinks(ItemGraph):
    """An item graph whose `fit` gives the links just as they are followed."""

    links: Sparse = learned("items", "items")

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.links)


def least_fans() -> Any:
    """Declare the setting `least_fans`."""
    return setting(1, "Items with fewer fans keep no links, which makes a smaller file.", least=1)


def among_common(links: Sparse, data: Dataset, fans: int) -> Sparse:
    """Return the links, (items, items), that have at least so many fans at both ends."""
    if fans == 1:
        return links
    is_common = data.fans >= fans
    return links.where(np.repeat(is_common, links.lengths) & is_common[links.columns])
