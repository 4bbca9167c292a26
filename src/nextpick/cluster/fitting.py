"""Each model's own steps, run on shards."""

import os
from collections.abc import Callable
from typing import Any

from nextpick.auto.quick_validation import with_validated_settings
from nextpick.cluster.factors import fit_als
from nextpick.cluster.neighbours import ShardedColumns, nearest_items
from nextpick.cluster.sharded import ShardedDataset
from nextpick.data.titles.series import Series
from nextpick.lists.fallbacks import fit_fallbacks
from nextpick.models.base import Model
from nextpick.models.charts.popular import Popular
from nextpick.models.factors.als import ALS
from nextpick.models.knowledge.model import Knowledge
from nextpick.models.linear.ease import EASE
from nextpick.models.neighbours.item_knn import ItemKNN
from nextpick.models.neighbours.neighbourhood import Neighbourhood
from nextpick.recommender import Recommender, read_model
from nextpick.storage.model_file import check_replaceable
from nextpick.support.errors import NextpickError, listing


def train_sharded(
    data: ShardedDataset,
    model: Model,
    knowledge: Knowledge | None,
    seed: int,
    out: str | os.PathLike[str] | None,
    force: bool,
) -> Recommender:
    """Fit a model and its fallbacks on shards, write it to `out`, and return it as read back."""
    check_model(model)
    if out is None:
        raise NextpickError("A cluster streams the model into a file. Pass out=PATH.")
    check_replaceable(out)
    given = [knowledge.fitted(data)] if knowledge else []
    fitted = with_validated_settings(model, data, seed).fitted(data, seed, FITS[model.name])
    fallbacks, series = fit_fallbacks(data, fitted, given), Series.of(data)
    written = data.streamed()
    for each in fitted, *fallbacks:
        each.rebind(written)
    trained = Recommender(data=written, model=fitted, fallbacks=fallbacks, series=series)
    trained.copy_with(forced=force).save(out)
    return read_model(out)


def check_model(model: Model) -> None:
    """Refuse a model that cannot be trained on a cluster."""
    if model.name not in FITS:
        raise NextpickError(
            f"{model.name} does not train on a cluster. Pass --model and one of: {listing(FITS)}."
        )


def _fit_item_knn(model: ItemKNN, data: ShardedDataset) -> None:
    model.fill_defaults(data)
    assert model.shrink is not None
    scaling = model.scaling
    by_item = data.by_item(lambda part: Neighbourhood(part, scaling, 0).by_user)
    model.nearest = nearest_items(data.workers, by_item, model.neighbors, model.shrink)


def _fit_ease(model: EASE, data: ShardedDataset) -> None:
    model.fit_to(data, ShardedColumns(data, model.items_of(data), model.rows))


FITS: dict[str, Callable[[Any, Any], None]] = {
    Popular.name: Popular.fit,
    ItemKNN.name: _fit_item_knn,
    EASE.name: _fit_ease,
    ALS.name: fit_als,
}
