"""The models that `auto` may draw on. To add one, add a line to `signals_for`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from nextpick.auto.own_signals import OnFocus, PopularLast, RepeatRate
from nextpick.data.dataset import Dataset
from nextpick.data.purpose import has_baskets, purpose_of
from nextpick.models.base import Model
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

# What a ranker is for: lists of unseen items, lists that permit repeats, or what goes in a basket.
Task = Literal["unseen", "repeats", "basket"]
Role = Literal["retriever", "feature", "on request"]

LINKS = 2.5e7  # that one signal keeps at most, so each item of a large catalogue has fewer
SCANNED = 8e6  # numbers that a signal may read for one query
EXACT_ITEMS, EASE_ITEMS = 4000, 50_000  # the most popular that EASE solves as one, and at all


@dataclass(frozen=True)
class Signal:
    name: str
    group: str
    model: Model
    seconds: float = 0.0  # to fit, on two cores; an estimate from sizes, so that plans repeat
    of: str | None = None  # the signal whose fitted model is this one's part
    # A retriever proposes candidates too. What is on request is used only if `signals` names it.
    role: Role = "feature"
    tasks: tuple[Task, ...] = get_args(Task)


def signals_for(data: Dataset) -> list[Signal]:
    """Those that the data can feed, the most useful first."""
    pairs, items = len(data.histories.taste.columns), len(data.items)
    liked = int(np.count_nonzero(data.fans))
    history, audience = data.typical_lengths
    walk = 1e-9 * data.fans.sum() * history * (1 + 8 * min(liked / 1e6, 1)) + 3e-6 * liked
    solve, factorise = (
        1 + 1e-4 * min(liked, EASE_ITEMS),
        1.2e-6 * pairs + 1e-5 * (liked + len(data.users)),
    )
    purpose, now = purpose_of(data), Popular.now(data)
    is_stepwise = purpose in ("next item", "sessions")

    def links(most: int) -> int:
        return int(np.clip(LINKS / liked, 20, most))

    def where(condition: bool, role: Role = "feature", otherwise: Role = "on request") -> Role:
        return role if condition else otherwise

    def faded(of: str, half_life: float, role: Role = "feature", group: str = "time") -> Signal:
        return Signal(f"{of}, last {half_life:g}", group, Recent(half_life=half_life), 0, of, role)

    def strongest(of: str, role: Role = "feature", group: str = "strongest links") -> Signal:
        model = Strongest(neighbors=links(50))
        return Signal(f"{of}, strongest link", group, model, 1e-5 * items, of, role)

    def on_focus(of: str, role: Role = "feature") -> Signal:
        return Signal(f"{of}, in basket", "basket", OnFocus(), 0, of, role, ("basket",))

    def again(name: str, model: Model, role: Role = "feature") -> Signal:
        return Signal(name, "repeats", model, 0, None, role, ("repeats", "basket"))

    def paced(speed: str, times: float, role: Role = "feature") -> list[Signal]:
        if now.half_life:
            chart: Model = now.copy_with(half_life=rounded(now.half_life * times))
        elif purpose == "sessions":
            chart = PopularLast(steps=1e9, share=0.05 * times)
        else:
            chart = PopularLast(steps=times)
        return [Signal(f"popular {speed}", "time", chart, role=role)] * data.has_order

    ease = EASE(keep=links(200), dense_items=EXACT_ITEMS, most_items=_ease_items(data), block=1500)
    sharp = ease.copy_with(regularization=usual_regularization(data) / 6, keep=links(100))
    on_all_rows = ease.copy_with(rows="seen", keep=links(100))
    # Where there is an order, the last few items give what a sharper EASE would.
    unless_ordered = where(not data.has_order)
    # Similar users and a few broad factors help on sparse data, where they are cheap too.
    if_sparse = where(300 * history * audience + 20 * len(data.users) <= SCANNED)
    als = ALS(iterations=6, factors=None if pairs < 5e6 else 64)
    can_scan = where(128 * liked <= SCANNED, "retriever", "feature")
    knn = ItemKNN(neighbors=links(100), shrink=10, keeper="candidate")
    walker, plain = (
        RandomWalk(neighbors=links(100)),
        RandomWalk(neighbors=links(100), alpha=1, beta=0),
    )
    together = BoughtTogether(neighbors=links(100))
    segments = Signal("segments", "profiles", Knowledge(), role=where(100 * items <= SCANNED))
    signals = [
        Signal("popular", "popularity", Popular(), role="retriever"),
        Signal("item-knn", "neighbours", knn, walk, role="retriever"),
        Signal("ease", "factors", ease, walk + solve, role="retriever"),
        Signal("als", "factors", als, factorise, role=can_scan),
        strongest("ease", "retriever"),
        Signal("content", "content", Content(), 2e-5 * items),
        strongest("content", "retriever", "content"),
        Signal("random-walk", "neighbours", walker, 2 * walk, role="retriever"),
        Signal("next-item", "time", NextItem(neighbors=links(100)), 1e-6 * pairs + 1e-5 * liked),
        Signal("bought-together", "basket", together, walk, role=where(takes_baskets(data))),
        *paced("now", 1, "retriever"),
        *paced("just now", 0.3),
        *paced("lately", 4),
        faded("next-item", 3, "retriever"),
        faded("next-item", 0.5, where(is_stepwise, "retriever")),
        faded("ease", 15, where(is_stepwise, "feature", "retriever")),
        faded("ease", 3),
        faded("next-item", 15),
        faded("item-knn", 6),
        faded("content", 6, group="content"),
        faded("content", 0.5, where(is_stepwise), "content"),
        faded("content, strongest link", 1, where(is_stepwise, "retriever"), "content"),
        faded("als", 1, where(is_stepwise, can_scan)),
        Signal(
            "session-knn",
            "time",
            SessionKNN(),
            3e-7 * pairs,
            role=where(is_stepwise, "retriever", "feature"),
        ),
        again("repurchase", Repurchase(), "retriever"),
        again("repeat rate", RepeatRate()),
        on_focus("bought-together", "retriever"),
        on_focus("next-item", "retriever"),
        on_focus("ease"),
        on_focus("content"),
        on_focus("content, strongest link", "retriever"),
        Signal("item-knn by history", "neighbours", knn.copy_with(keeper="history")),
        Signal("weighted-rating", "ratings", WeightedRating()),
        *([segments] if segment_fields(data) else []),
        Signal(
            "ease, all rows",
            "ratings",
            on_all_rows,
            walk + solve,
            role=where(data.fans.sum() < 0.95 * pairs),
        ),
        Signal("ease, sharp", "factors", sharp, walk + solve, role=unless_ordered),
        strongest("ease, sharp", unless_ordered),
        Signal("random-walk, plain", "neighbours", plain, 2 * walk),
        Signal("user-knn", "neighbours", UserKNN(), role=if_sparse),
        Signal("als, broad", "factors", als.copy_with(factors=16), factorise / 4, role=if_sparse),
        Signal("graph-filter", "factors", GraphFilter(neighbors=0, factors=128), factorise),
        Signal("svd", "ratings", SVD(), factorise),
    ]
    return fed_by(data, signals)


def takes_baskets(data: Dataset) -> bool:
    """Whether users' events come in orders, or in visits of which each user has several."""
    if has_baskets(data):
        return True
    has_visits = data.sessions is not None and data.sessions.items.lengths.max(initial=0) > 1
    return bool(has_visits) and purpose_of(data) != "sessions"


def _ease_items(data: Dataset) -> int:
    """Where a few thousand items have nearly all the likes, solving those exactly is best."""
    head = np.sort(data.fans)[-EXACT_ITEMS:].sum()
    return EXACT_ITEMS if head >= 0.9 * data.fans.sum() else EASE_ITEMS


def fed_by(data: Dataset, signals: Iterable[Signal]) -> list[Signal]:
    return with_their_parts(signal for signal in signals if not signal.model.lacks(data))


def with_their_parts(signals: Iterable[Signal]) -> list[Signal]:
    """Without those whose part is not among them."""
    kept: dict[str, Signal] = {}
    for signal in signals:
        if signal.of is None or signal.of in kept:
            kept[signal.name] = signal
    return list(kept.values())


def with_parts(signals: Iterable[Signal], names: Iterable[str]) -> list[Signal]:
    """The named signals, and those that they are made of."""
    signals, names = list(signals), set(names)
    for each in reversed(signals):
        names |= {each.of} if each.name in names and each.of else set()
    return [each for each in signals if each.name in names]


def retrievers_among(signals: Iterable[Signal]) -> list[str]:
    able = [each for each in signals if each.model.signed]
    usual = [each for each in able if each.role == "retriever"]
    return [each.name for each in (usual if any(e.model.personal for e in usual) else able)]


def with_settings(
    signals: Iterable[Signal], tuned: Mapping[str, Mapping[str, Any]]
) -> list[Signal]:
    def settled(signal: Signal) -> Signal:
        settings = signal.model.changed_settings() | dict(tuned[signal.name])
        settings.pop("parts", None)
        return replace(signal, model=signal.model.from_settings(settings))

    return [settled(each) if each.name in tuned else each for each in signals]


def fit_signals(
    signals: Iterable[Signal],
    data: Dataset,
    seed: int,
    after_each: Callable[[int], None],
    earlier: Mapping[str, Model] | None = None,
) -> dict[str, Model]:
    """What the `earlier` signals learned from the catalogue alone is not learned again."""
    fitted: dict[str, Model] = {}
    for signal in signals:
        model = signal.model.copy_with(parts=[fitted[signal.of]]) if signal.of else signal.model
        twin = fitted.get("item-knn") if isinstance(model, ItemKNN) else None
        if earlier and signal.name in earlier:
            parts = {"parts": [fitted[signal.of]]} if signal.of else {}
            fitted[signal.name] = earlier[signal.name].copy_with(data=data, **parts)
        elif twin and twin.settings() | {"keeper": ""} == model.settings() | {"keeper": ""}:
            fitted[signal.name] = twin.copy_with(keeper=model.settings()["keeper"])
        else:
            fitted[signal.name] = model.fitted(data, seed)
        after_each(1)
    return fitted
