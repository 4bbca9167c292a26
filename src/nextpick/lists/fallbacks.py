"""Cold start: who answers where the model cannot."""

from collections.abc import Sequence

from nextpick.data.dataset import Dataset
from nextpick.models.base import Model
from nextpick.models.charts.newest import Newest
from nextpick.models.charts.popular import Popular
from nextpick.models.charts.weighted_rating import WeightedRating, weighted_ratings
from nextpick.models.content.model import Content, content_among
from nextpick.models.knowledge.model import Knowledge


def fit_fallbacks(data: Dataset, model: Model, fitted: Sequence[Model]) -> list[Model]:
    """Return the model's fitted fallbacks, in the order in which they are asked.

    Those already `fitted` are kept. One that the model makes needless, or that the data cannot
    feed, is left out.
    """
    kept = {e.name: e for e in fitted if not isinstance(e, Popular) or e.likes.any()}
    own = content_among(each for each in model.family() if not each.changed_settings())
    needless: dict[type[Model], bool] = {
        Content: model.reads_text,
        Knowledge: model.reads_preferences,
        Popular: model.name == Popular.name,
        WeightedRating: model.name == WeightedRating.name,
        Newest: data.has_histories or len(data.anonymous) > 0,
    }
    if Content.name not in kept and not needless[Content] and own:
        # A copy shares the vectors of the model's own part.
        kept[Content.name] = own.copy_with(data=data, ratings=weighted_ratings(data))
    for kind in needless:
        if kind.name not in kept and not needless[kind]:
            fallback = Popular.now(data) if kind is Popular else kind()
            if not fallback.lacks(data):
                kept[kind.name] = fallback.fitted(data)
            elif kind is Popular:
                kept[kind.name] = Popular.awaiting_events(data)
    return [kept[kind.name] for kind in needless if kind.name in kept]
