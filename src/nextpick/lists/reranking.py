"""Ordering items that the caller has chosen, such as the results of a search."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.queries import Queries
from nextpick.lists.lists import Lists
from nextpick.lists.permissions import Permissions
from nextpick.lists.retrieval import Retrieval, has_opinion
from nextpick.models.base import Model
from nextpick.support.arrays import Bools, Ints
from nextpick.support.lazy import lazy


class Reranking(Retrieval):
    """Orders the given items for one query.

    Seen items stay, disliked ones come last, and ties keep the given order.
    """

    def __init__(
        self,
        given: Ints,
        sources: Sequence[Model],
        permissions: Permissions,
        query: Queries,
        sequels: bool,
    ) -> None:
        super().__init__(sources, permissions, query, sequels)
        self._given = given

    def may_pin(self, items: Ints, allowed: Bools) -> Bools:
        """Return a mask, (1, items), of the items that are among those to order."""
        return allowed[items][None]

    def top(self, k: int, allowed: Bools) -> Lists:
        places = np.flatnonzero(allowed[self._ranked.items[0]])[:k]
        lists = Lists.empty(1, k)
        lists.copy_row(0, self._ranked, 0, places.tolist())
        return lists

    @lazy
    def _ranked(self) -> Lists:
        items, nobody, taste = self._given, len(self.sources), self.asked.taste
        sources, scores = np.full(len(items), nobody, np.int8), np.zeros(len(items), np.float32)
        is_against = np.zeros(len(items), bool)
        for place, source in enumerate(self.sources):
            if not len(rest := np.flatnonzero(sources == nobody)):
                break
            scorer = source.bound_to(self.queries) if place else self.first
            (found,) = scorer.at(items[None, rest])
            rest, found = (each[has_opinion(scorer, found)] for each in (rest, found))
            sources[rest], scores[rest], is_against[rest] = place, found, found < scorer.neutral
        is_disliked = np.isin(items, taste.columns[taste.values < 0])
        order = np.lexsort((-scores, sources, is_against, is_disliked))
        return Lists(items[None], scores[None], sources[None]).reordered(order[None])


def with_each_given(
    lists: Lists, offers: Ints, items: Catalogue, ids: Iterable[str], passing: Bools
) -> tuple[Lists, Ints]:
    """Return one query's list and offers, with a row for each given item of a product.

    The caller chose the items, so two colours of one dress both stay, side by side.
    """
    rows: dict[int, dict[str, int]] = defaultdict(dict)
    for each in filter(items.offers.position.__contains__, ids):
        if own := [row for row in items.offers_named(each) if passing[row]]:
            rows[items.position[each]][each] = own[0]
    best = zip(lists.items[0].tolist(), offers[0].tolist(), strict=True)
    every = [list(rows[product].values()) or [offer] for product, offer in best]
    places = np.arange(len(every)).repeat(list(map(len, every)))
    return lists.reordered(places[None]), np.concatenate(every)[None]
