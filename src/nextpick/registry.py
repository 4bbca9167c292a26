"""Every model by name."""

from collections.abc import Mapping
from typing import Any

from nextpick.data.dataset import Dataset
from nextpick.errors import NextpickError, unknown
from nextpick.models.als import ALS
from nextpick.models.base import Model
from nextpick.models.content import Content
from nextpick.models.ease import EASE
from nextpick.models.hacker_news import HackerNews
from nextpick.models.hybrid import Hybrid
from nextpick.models.item_knn import ItemKNN
from nextpick.models.knowledge import Knowledge
from nextpick.models.popular import Popular
from nextpick.models.settings import declared_settings
from nextpick.models.steam import Steam
from nextpick.models.svd import SVD
from nextpick.models.user_knn import UserKNN
from nextpick.models.weighted_rating import WeightedRating

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        Popular,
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
        Hybrid,
    )
}


DEFAULT_MODEL = ItemKNN.name


def build(name: str, settings: Mapping[str, Any] | None = None) -> Model:
    """A model from its name and settings, as options or a TOML file give them."""
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    if name == Hybrid.name:
        return _hybrid(settings or {})
    return MODELS[name].from_settings(settings or {})


def default_model(data: Dataset) -> Model:
    """The first that the data can feed."""
    choices = (ItemKNN(), Popular(), Content()) if not data.has_histories else (ItemKNN(),)
    return next(
        (model for model in choices if not model.lacks(data)),
        Knowledge() if len(choices) > 1 else choices[0],
    )


def _hybrid(settings: Mapping[str, Any]) -> Hybrid:
    """Any key but the hybrid's own names a part: its weight, or a table with its settings too."""
    own = {key: value for key, value in settings.items() if key in declared_settings(Hybrid)}
    parts, weights = [], []
    for key, value in settings.items():
        if key not in own:
            table = dict(value) if isinstance(value, Mapping) else {"weight": value}
            weights.append(table.pop("weight", 1.0))
            if isinstance(weights[-1], list):
                raise NextpickError(f"The part {key} has several weights. Give it one.")
            parts.append(build(table.pop("model", key), table))
    own |= {"parts": parts, "weights": weights} if parts else {}
    return Hybrid(**own)
