"""Every model by name."""

from collections.abc import Mapping
from typing import Any

from nextpick.auto.model import Auto
from nextpick.models.base import Model
from nextpick.models.charts.hacker_news import HackerNews
from nextpick.models.charts.popular import Popular
from nextpick.models.charts.steam import Steam
from nextpick.models.charts.trending import Trending
from nextpick.models.charts.weighted_rating import WeightedRating
from nextpick.models.composite.hybrid import Hybrid
from nextpick.models.composite.recent import Recent
from nextpick.models.composite.strongest import Strongest
from nextpick.models.composite.wrapper import Wrapper
from nextpick.models.content.model import Content
from nextpick.models.deepfm.model import DeepFM
from nextpick.models.factors.als import ALS
from nextpick.models.factors.svd import SVD
from nextpick.models.knowledge.model import Knowledge
from nextpick.models.linear.ease import EASE
from nextpick.models.linear.graph_filter import GraphFilter
from nextpick.models.neighbours.item_knn import ItemKNN
from nextpick.models.neighbours.random_walk import RandomWalk
from nextpick.models.neighbours.user_knn import UserKNN
from nextpick.models.sequential.bought_together import BoughtTogether
from nextpick.models.sequential.next_item import NextItem
from nextpick.models.sequential.repurchase import Repurchase
from nextpick.models.sequential.session_knn import SessionKNN
from nextpick.models.settings import declared_settings
from nextpick.support.errors import NextpickError, unknown

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        Popular,
        Trending,
        HackerNews,
        Steam,
        WeightedRating,
        Knowledge,
        Content,
        ItemKNN,
        UserKNN,
        ALS,
        SVD,
        EASE,
        DeepFM,
        RandomWalk,
        GraphFilter,
        NextItem,
        SessionKNN,
        BoughtTogether,
        Repurchase,
        Recent,
        Strongest,
        Hybrid,
        Auto,
    )
}


DEFAULT_MODEL = Auto.name


def build(name: str, settings: Mapping[str, Any] | None = None) -> Model:
    """Return an unfitted model from its name and settings, as options or a TOML file give them."""
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    if name == Hybrid.name:
        return _hybrid(settings or {})
    if issubclass(MODELS[name], Wrapper) and settings and "of" in settings:
        part = settings["of"] if isinstance(settings["of"], Mapping) else {"model": settings["of"]}
        own = {key: value for key, value in settings.items() if key != "of"}
        MODELS[name].from_settings(own)  # which refuses unknown names
        inner = {key: value for key, value in part.items() if key != "model"}
        return MODELS[name](parts=[build(part.get("model", ItemKNN.name), inner)], **own)  # type: ignore[call-arg]
    return MODELS[name].from_settings(settings or {})


def _hybrid(settings: Mapping[str, Any]) -> Hybrid:
    """Return a hybrid, with a part for each key that is not one of its own settings.

    The key's value is the part's weight, or a table with its settings too.
    """
    own = {key: value for key, value in settings.items() if key in declared_settings(Hybrid)}
    parts, weights = [], []
    for key, value in settings.items():
        if key not in own:
            table = dict(value) if isinstance(value, Mapping) else {"weight": value}
            weights.append(table.pop("weight", 1.0))
            if isinstance(weights[-1], list):
                raise NextpickError(f"The part {key} has several weights. Give it one.")
            parts.append(build(table.pop("model", key), table))
    if parts:
        own |= {"parts": parts, "weights": weights}
    return Hybrid(**own)
