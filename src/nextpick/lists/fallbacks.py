"""Cold start: who answers where the model cannot."""

from collections.abc import Sequence

from nextpick.data.dataset import Dataset
from nextpick.models.base import Model
from nextpick.models.charts.popular import Popular
from nextpick.models.charts.weighted_rating import WeightedRating
from nextpick.models.content.model import Content
from nextpick.models.knowledge.model import Knowledge


def fit_fallbacks(data: Dataset, model: Model, fitted: Sequence[Model]) -> list[Model]:
    """In the order in which they are asked. Those already `fitted` are kept, and one that the
    model makes needless or the data cannot feed is left out."""
    kept = {each.name: each for each in fitted}
    needless: dict[type[Model], bool] = {
        Content: model.understands("text"),
        Knowledge: model.understands("preferences"),
        Popular: isinstance(model, Popular),
        WeightedRating: isinstance(model, WeightedRating),
    }
    for kind in needless:
        if kind.name not in kept and not needless[kind]:
            fallback = Popular.now(data) if kind is Popular else kind()
            if not fallback.lacks(data):
                kept[kind.name] = fallback.fitted(data)
    return [kept[kind.name] for kind in needless if kind.name in kept]
