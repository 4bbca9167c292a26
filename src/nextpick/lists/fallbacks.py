"""Cold start: who answers where the model cannot."""

from collections.abc import Sequence

from nextpick.data.dataset import Dataset
from nextpick.models.base import Model
from nextpick.models.charts.popular import Popular
from nextpick.models.charts.weighted_rating import WeightedRating, weighted_ratings
from nextpick.models.composite.hybrid import Hybrid
from nextpick.models.content.model import Content
from nextpick.models.knowledge.model import Knowledge


def fit_fallbacks(data: Dataset, model: Model, fitted: Sequence[Model]) -> list[Model]:
    """In the order in which they are asked. Those already `fitted` are kept, and one that the
    model makes needless or the data cannot feed is left out."""
    kept = {each.name: each for each in fitted}
    own = (m for m in model.family() if isinstance(m, Content) and not m.changed_settings())
    needless: dict[type[Model], bool] = {
        Content: understands(model, Content),
        Knowledge: understands(model, Knowledge),
        Popular: isinstance(model, Popular),
        WeightedRating: isinstance(model, WeightedRating),
    }
    if Content.name not in kept and not needless[Content] and (content := next(own, None)):
        # A copy shares the vectors of the model's own part.
        kept[Content.name] = content.copy_with(data=data, ratings=weighted_ratings(data))
    for kind in needless:
        if kind.name not in kept and not needless[kind]:
            fallback = Popular.now(data) if kind is Popular else kind()
            if not fallback.lacks(data):
                kept[kind.name] = fallback.fitted(data)
    return [kept[kind.name] for kind in needless if kind.name in kept]


def understands(model: Model, kind: type[Model]) -> bool:
    """Whether it takes in what that kind of model does, such as a text or a preference."""
    if isinstance(model, Hybrid):
        return any(understands(part, kind) for part in model.parts)
    return isinstance(model, kind)
