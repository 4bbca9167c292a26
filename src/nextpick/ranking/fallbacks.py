"""Cold start: who answers where the model cannot."""

from collections.abc import Sequence

from nextpick.data.dataset import Dataset
from nextpick.models.base import Model
from nextpick.models.content import Content
from nextpick.models.knowledge import Knowledge
from nextpick.models.popular import Popular
from nextpick.models.weighted_rating import WeightedRating


def fit_fallbacks(data: Dataset, model: Model, fitted: Sequence[Model]) -> list[Model]:
    """In the order in which they are asked. Those already `fitted` are kept, and one that the
    model makes needless or the data cannot feed is left out."""
    kept = {each.name: each for each in fitted}
    wanted: list[tuple[Model, bool]] = [
        (Content(), not model.understands("text")),
        (Knowledge(), not model.understands("preferences")),
        (Popular.now(data), not isinstance(model, Popular)),
        (WeightedRating(), not isinstance(model, WeightedRating)),
    ]
    return [
        kept.get(each.name) or each.fitted(data)
        for each, needed in wanted
        if each.name in kept or (needed and not each.lacks(data))
    ]
