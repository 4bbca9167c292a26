"""The models that `auto` may draw on. To add one, add a line to its group."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from nextpick.auto.new_items import NEW_ITEMS, NewItems
from nextpick.auto.own_signals import OnFocus, Picks, PopularLast, RepeatRate
from nextpick.auto.signals import Role, Signal, fed_by
from nextpick.data.dataset import Dataset
from nextpick.data.purpose import has_baskets, purpose_of
from nextpick.models.base import Model, Task
from nextpick.models.charts.popular import Popular
from nextpick.models.charts.weighted_rating import WeightedRating
from nextpick.models.composite.recent import Recent
from nextpick.models.composite.strongest import Strongest
from nextpick.models.content.model import Content
from nextpick.models.factors.als import ALS
from nextpick.models.factors.svd import SVD
from nextpick.models.knowledge.model import Knowledge
from nextpick.models.knowledge.segments import segment_fields
from nextpick.models.linear.ease import EASE, usual_regularization
from nextpick.models.linear.graph_filter import GraphFilter
from nextpick.models.neighbours.item_knn import ItemKNN
from nextpick.models.neighbours.random_walk import RandomWalk
from nextpick.models.neighbours.user_knn import UserKNN
from nextpick.models.sequential.bought_together import BoughtTogether
from nextpick.models.sequential.next_item import NextItem
from nextpick.models.sequential.repurchase import Repurchase
from nextpick.models.sequential.session_knn import SessionKNN
from nextpick.models.settings import rounded

MEANING = "content, by meaning"
LINKS = 1.4e7  # that one signal keeps at most, so each item of a large catalogue has fewer
VECTOR_NUMBERS = 1e7  # that one signal keeps for the items at most, unless factors are fewest
FEWEST_FACTORS = 16
SCANNED = 8e6  # numbers that a signal may read for one query
FEW_FANS, SPARSE = 25, 0.005  # of an item on average, and as a share of the users
EXACT_ITEMS, EASE_ITEMS = 4000, 50_000  # the most popular that EASE solves as one, and at all


def signals_for(data: Dataset, on_request: bool = True) -> list[Signal]:
    """Return the signals that the data can feed, the most useful first.

    Those that are used only on request are included if `on_request` is true.
    """
    shape = DataShape(data)
    groups = _basic, _of_order, _of_repeats_and_baskets, _finer
    signals = (signal for group in groups for signal in group(shape))
    return fed_by(data, (each for each in signals if on_request or each.role != "on request"))


def by_meaning(encoder: str) -> Content:
    """Return the unfitted signal of an encoder."""
    return Content(vectors="embedding", encoder=encoder)


def takes_baskets(data: Dataset) -> bool:
    """Tell whether users' events come in orders, or in visits of which each user has several."""
    if has_baskets(data):
        return True
    has_visits = data.sessions is not None and data.sessions.items.lengths.max(initial=0) > 1
    return bool(has_visits) and purpose_of(data) != "sessions"


class DataShape:
    """What decides which signals suit the data, with which settings, and how long they take."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.purpose = data, purpose_of(data)
        self.pairs, self.items = int(data.seen_by.sum()), len(data.items)
        self.liked = liked = int(np.count_nonzero(data.fans))
        likes, users, history = data.fans.sum(), len(data.users), data.typical_lengths[0]
        self.is_sparse = likes / liked < max(FEW_FANS, SPARSE * users) and 20 * users <= SCANNED
        # Where most items have one fan, a model that holds back popular items finds only those.
        self.has_long_tail = np.count_nonzero(data.fans == 1) > 0.5 * liked
        # The links of an item with one fan only repeat that user's history, which user-knn reads.
        self.least_fans = 2 if self.has_long_tail and self.is_sparse else 1
        self.can_scan = 128 * liked <= SCANNED
        self.to_count = 1e-9 * likes * history * (1 + 8 * min(liked / 1e6, 1)) + 3e-6 * liked
        inverse = min(1 + 1e-4 * min(liked, EASE_ITEMS), 5e-4 * users)  # of items, or of users
        self.to_solve = self.to_count + inverse
        self.to_factorise = 1.2e-6 * self.pairs + 1e-5 * (liked + users)

    def links(self, most: int) -> int:
        """Return how many links each item may keep: `most`, or fewer in a large catalogue."""
        return int(np.clip(LINKS / self.liked, 20, most))

    def factors(self, most: int) -> int:
        """Return the length of a signal's vectors: `most`, halved while they would be too many."""
        while most > FEWEST_FACTORS and most * self.items > VECTOR_NUMBERS:
            most //= 2
        return most

    def random_walk(self, **settings: Any) -> RandomWalk:
        """Return an unfitted random-walk of a size that suits the data."""
        return RandomWalk(neighbors=self.links(100), least_fans=self.least_fans, **settings)

    def item_knn(self, keeper: Literal["candidate", "history"]) -> ItemKNN:
        """Return an unfitted item-knn of a size that suits the data."""
        return ItemKNN(
            neighbors=self.links(100), shrink=10, keeper=keeper, least_fans=self.least_fans
        )

    def ease(self, links: int, **settings: Any) -> EASE:
        """Return an unfitted EASE that keeps up to `links` weights for each item.

        Where a few thousand items have nearly all the likes, it solves only those, and exactly.
        """
        fans = self.data.fans
        most = EXACT_ITEMS if np.sort(fans)[-EXACT_ITEMS:].sum() >= 0.9 * fans.sum() else EASE_ITEMS
        sizes: dict[str, Any] = {"dense_items": EXACT_ITEMS, "most_items": most, "block": 1500}
        return EASE(keep=self.links(links), **sizes | settings)

    def strongest(self, of: str, role: Role, group: str = "strongest links") -> Signal:
        """Return the signal that scores by the strongest single link of the signal `of`."""
        model = Strongest(neighbors=self.links(50))
        return Signal(f"{of}, strongest link", group, model, 1e-5 * self.items, of, role)


def _basic(shape: DataShape) -> Iterator[Signal]:
    factors = shape.factors(128 if shape.pairs < 5e6 else 32)
    als, walk = ALS(iterations=6, factors=None if factors == 128 else factors), shape.random_walk()
    yield Signal("popular", "popularity", Popular(), role="retriever")
    knn = shape.item_knn("candidate")
    yield Signal("item-knn", "neighbours", knn, shape.to_count, role="retriever")
    yield Signal("ease", "factors", shape.ease(200, damping=0), shape.to_solve, role="retriever")
    yield Signal("als", "factors", als, shape.to_factorise, role=_retrieves(shape.can_scan))
    yield shape.strongest("ease", "retriever")
    yield Signal("content", "content", Content(), 2e-5 * shape.items)
    yield shape.strongest("content", "retriever", "content")
    yield Signal(NEW_ITEMS, NEW_ITEMS, NewItems(), 1e-5 * shape.items, "content")
    role = _only(not shape.has_long_tail, "retriever")
    yield Signal("random-walk", "neighbours", walk, shape.to_count, role=role)


def _of_order(shape: DataShape) -> Iterator[Signal]:
    def last(of: str, half_life: float, role: Role = "feature") -> Signal:
        group = "content" if of.startswith("content") else "time"
        return Signal(f"{of}, last {half_life:g}", group, Recent(half_life=half_life), 0, of, role)

    if not shape.data.has_order:
        return
    by_steps, now = shape.purpose in ("next item", "sessions"), Popular.now(shape.data)
    seconds = 1e-6 * shape.pairs + 1e-5 * shape.liked
    yield Signal("next-item", "time", NextItem(neighbors=shape.links(100)), seconds)
    for pace, times in ("now", 1), ("just now", 0.3), ("lately", 4):
        chart: Model = PopularLast(steps=times)
        if now.half_life:
            chart = now.copy_with(half_life=rounded(now.half_life * times))
        elif shape.purpose == "sessions":
            chart = PopularLast(steps=1e9, share=0.05 * times)
        yield Signal(f"popular {pace}", "time", chart, role=_retrieves(pace == "now"))
    yield last("next-item", 3, "retriever")
    yield last("next-item", 0.5, _only(by_steps, "retriever"))
    yield last("ease", 15, _retrieves(not by_steps))
    yield last("ease", 3)
    yield last("next-item", 15)
    yield last("item-knn", 6)
    yield last("content", 6)
    yield last("content", 0.5, _only(by_steps))
    yield last("content, strongest link", 1, _only(by_steps, "retriever"))
    yield last("als", 1, _only(by_steps, _retrieves(shape.can_scan)))
    yield Signal("session-knn", "time", SessionKNN(), 3e-7 * shape.pairs, role=_retrieves(by_steps))


def _of_repeats_and_baskets(shape: DataShape) -> Iterator[Signal]:
    def in_basket(of: str, role: Role = "feature") -> Signal:
        return Signal(f"{of}, in basket", "basket", OnFocus(), 0, of, role, ("basket",))

    again: tuple[Task, ...] = "repeats", "basket"
    together, role = BoughtTogether(neighbors=shape.links(100)), _only(takes_baskets(shape.data))
    yield Signal("bought-together", "basket", together, shape.to_count, role=role)
    yield Signal("repurchase", "repeats", Repurchase(), role="retriever", tasks=again)
    if shape.data.has_order:
        yield Signal("repeat rate", "repeats", RepeatRate(), tasks=again)
        yield Signal("picks", "repeats", Picks(), tasks=again)
        yield in_basket("bought-together", "retriever")
        yield in_basket("next-item", "retriever")
        yield in_basket("ease")
        yield in_basket("content")
        yield in_basket("content, strongest link", "retriever")


def _finer(shape: DataShape) -> Iterator[Signal]:
    data, if_small = shape.data, _only(shape.can_scan)
    yield Signal("item-knn by history", "neighbours", shape.item_knn("history"))
    yield shape.strongest("item-knn", if_small)
    yield Signal("weighted-rating", "ratings", WeightedRating())
    if segment_fields(data):
        yield Signal("segments", "profiles", Knowledge(), role=if_small)
    role = _only(data.fans.sum() < 0.95 * shape.pairs)
    on_all_rows = shape.ease(100, rows="seen", regularization=usual_regularization(data) / 3)
    yield Signal("ease, all rows", "ratings", on_all_rows, shape.to_solve, role=role)
    # Where there is an order, the last few items give what a sharper EASE would.
    role = _only(not (data.has_order or shape.has_long_tail), "retriever")
    sharp = shape.ease(100, regularization=usual_regularization(data) / 6)
    yield Signal("ease, sharp", "factors", sharp, shape.to_solve, role=role)
    yield shape.strongest("ease, sharp", _only(role == "retriever"))
    plain = shape.random_walk(alpha=1, beta=0)
    role = "retriever" if shape.has_long_tail else if_small
    yield Signal("random-walk, plain", "neighbours", plain, shape.to_count, role=role)
    users, broad = UserKNN(neighbors=150, shrink=3), ALS(iterations=6, factors=FEWEST_FACTORS)
    yield Signal("user-knn", "neighbours", users, role=_only(shape.is_sparse, "retriever"))
    role = _only(shape.is_sparse and shape.factors(128) > FEWEST_FACTORS)
    yield Signal("als, broad", "factors", broad, shape.to_factorise / 4, role=role)
    smooth = GraphFilter(neighbors=0, factors=shape.factors(128 if shape.can_scan else 64))
    yield Signal("graph-filter", "factors", smooth, shape.to_factorise, role=_only(shape.is_sparse))
    yield Signal("svd", "ratings", SVD(), shape.to_factorise)


def _only(where: object, role: Role = "feature") -> Role:
    return role if where else "on request"


def _retrieves(where: object) -> Role:
    return "retriever" if where else "feature"
