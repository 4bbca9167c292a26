"""What goes with these items in one order.

    link(j, i) = cosine between the orders that hold j and those that hold i, shrunk for few
    weight of an order = max(0.5 ^ (its age / half_life), 0.02) / its size ^ damping

For a cart, or a product's page. Orders are the sessions or else a user's events of one moment.
"""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.order import baskets_in
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse
from nextpick.models.item_graph import StoredLinks
from nextpick.models.needs import COLLABORATIVE
from nextpick.models.neighbours.item_search import ItemSearch, Searcher, nearest_items
from nextpick.models.reasons import History, because_of_history, crowd_verb
from nextpick.models.settings import learned, neighbour_count, setting
from nextpick.models.wording import Reason
from nextpick.support.arrays import Floats, Ints
from nextpick.values.dates import DAY

LEAST_WEIGHT = 0.02  # of an old order, so that an item that is out of season keeps its links
OFTEN_FANS = 20


class BoughtTogether(StoredLinks, stored_as="bought-together"):
    task = "basket"
    needs = (*COLLABORATIVE, "baskets")

    neighbors: int = neighbour_count(100, search=(30, 500))
    shrink: float = setting(
        3.0,
        "A link that rests on n orders is multiplied by n / (n + shrink).",
        least=0,
        search=(1, 100),
    )
    half_life: float = setting(
        60.0, "Days after which an order counts half.", above=0, search=(7, 1000)
    )
    damping: float = setting(
        0.5, "How much less a large order counts.", least=0, most=2, search=(0, 1)
    )

    links: Sparse = learned("items", "items", stored_as="together")

    def fit(self, data: Dataset, searcher: Searcher = nearest_items) -> None:
        damping, half_life, now = self.damping, self.half_life, data.newest
        is_dated = data.has_times and data.interpretation.dated

        def orders(part: Dataset) -> Sparse:
            baskets = baskets_in(part)
            weights = baskets.items.lengths.clip(1) ** -damping
            if is_dated and baskets.start is not None:
                weights *= np.fmax(0.5 ** ((now - baskets.start) / DAY / half_life), LEAST_WEIGHT)
            return baskets.items.scaled(np.sqrt(weights))

        self.links = searcher(data, ItemSearch(orders, self.neighbors, self.shrink))

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        """Name the item that each goes with, and say "often" only where that is so.

        A weak link with a rare item may rest on one order.
        """
        data, shares = self.data, self.contributions(query, items)
        history = History.of(data, query)

        def together(place: int, entry: int) -> Reason:
            rarer = min(data.fans[items[place]], data.fans[history.items[entry]])
            of_one_order = 1.01 * query.taste.values[entry] / (1 + self.shrink)  # at most
            is_often = rarer >= OFTEN_FANS or shares[entry, place] > of_one_order
            kind = "often with" if is_often else "with"
            return Reason(kind, verb=crowd_verb(data), item=history.named(entry))

        return because_of_history(data, query, items, shares, together)

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        return self.links.take(np.array([item])).dense()[0]
