"""The models that `auto` may draw on. To add one, add a line to `signals_for`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nextpick.data.dataset import Dataset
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
from nextpick.models.neighbours.item_knn import ItemKNN
from nextpick.models.neighbours.random_walk import RandomWalk
from nextpick.models.neighbours.user_knn import UserKNN
from nextpick.models.sequential.next_item import NextItem
from nextpick.models.settings import rounded


@dataclass(frozen=True)
class Signal:
    name: str
    group: str
    model: Model
    seconds: float = 0.0  # to fit, on two cores; an estimate from sizes, so that plans repeat
    per_query: float = 0.0  # likewise
    of: str | None = None  # the signal whose fitted model is this one's part
    tunable: bool = False


def signals_for(data: Dataset) -> list[Signal]:
    """Those that the data can feed, the most useful first."""
    pairs, items = len(data.histories.taste.columns), len(data.items)
    liked = np.count_nonzero(data.fans)
    history, audience = data.typical_lengths
    walk, scan = 1e-9 * data.fans.sum() * history + 1e-5 * liked, 3e-9 * items + 1e-5
    inverse = 4.5e-12 * liked**3 if liked <= EASE().dense_items else 5e-4 * liked
    now = Popular.now(data)
    pace = now.half_life

    def faded(of: str, half_life: float, group: str = "time") -> Signal:
        name = f"{of}, last {half_life:g}"
        return Signal(name, group, Recent(half_life=half_life), 0, 3 * scan, of)

    def strongest(of: str, group: str) -> Signal:
        return Signal(f"{of}, strongest link", group, Strongest(), 1.5 * items * scan, scan, of)

    factorise = 1.2e-6 * pairs + 2e-5 * (liked + len(data.users))
    find_users = 2e-9 * len(data.users) + 3e-10 * history * audience
    sharp = EASE(regularization=usual_regularization(data) / 6, keep=200)
    segments = Signal("segments", "profiles", Knowledge(), 0, 5 * scan)
    signals = [
        Signal("popular", "popularity", Popular(), 0, scan),
        Signal("item-knn", "neighbours", ItemKNN(), walk, 2 * scan, tunable=True),
        Signal("ease", "factors", EASE(keep=500), walk + inverse, 3 * scan, tunable=True),
        Signal("als", "factors", ALS(), factorise, scan, tunable=True),
        strongest("ease", "strongest links"),
        Signal("content", "content", Content(), 5e-5 * items, 3 * scan),
        Signal("random-walk", "neighbours", RandomWalk(), 2 * walk, scan, tunable=True),
        Signal("user-knn", "neighbours", UserKNN(), 0, scan + find_users, tunable=True),
        Signal("item-knn by history", "neighbours", ItemKNN(keeper="history"), walk, scan),
        Signal("ease, sharp", "factors", sharp, walk + inverse, 3 * scan),
        strongest("content", "content"),
        strongest("ease, sharp", "strongest links"),
        Signal("random-walk, plain", "neighbours", RandomWalk(alpha=1, beta=0), 2 * walk, scan),
        Signal("weighted-rating", "ratings", WeightedRating(), 0, scan),
        Signal("svd", "ratings", SVD(), 1.2e-6 * pairs, scan),
        *([segments] if segment_fields(data) else []),
        *(
            Signal(f"popular {speed}", "time", now.but(half_life=rounded(pace * n)), 0, scan)
            for speed, n in (("just now", 0.3), ("now", 1), ("lately", 4))
            if pace
        ),
        Signal("next-item", "time", NextItem(), 3e-7 * pairs + 1e-5 * liked, scan),
        *(faded(of, half_life) for of in ("ease", "next-item") for half_life in (3, 15)),
        faded("item-knn", 6),
        faded("content", 6, "content"),
    ]
    return fed_by(data, signals)


def fed_by(data: Dataset, signals: Iterable[Signal]) -> list[Signal]:
    fed = {signal.name: signal for signal in signals if not signal.model.lacks(data)}
    return [signal for signal in fed.values() if signal.of is None or signal.of in fed]


def with_settings(
    signals: Iterable[Signal], tuned: Mapping[str, Mapping[str, Any]]
) -> list[Signal]:
    def settled(signal: Signal) -> Signal:
        settings = signal.model.settings() | dict(tuned[signal.name])
        return replace(signal, model=signal.model.from_settings(settings), tunable=False)

    return [settled(each) if each.name in tuned else each for each in signals]


def fit_signals(
    signals: Iterable[Signal], data: Dataset, seed: int, after_each: Callable[[int], None]
) -> dict[str, Model]:
    fitted: dict[str, Model] = {}
    for signal in signals:
        model = signal.model.but(parts=[fitted[signal.of]]) if signal.of else signal.model
        fitted[signal.name] = model.fitted(data, seed)
        after_each(1)
    return fitted
