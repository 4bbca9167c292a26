"""Training on shards, into a model file."""

import os

from nextpick.auto.quick_validation import with_validated_settings
from nextpick.cluster.sharded import ShardedDataset
from nextpick.cluster.streaming import streamed
from nextpick.data.titles.series import Series
from nextpick.lists.fallbacks import fit_fallbacks
from nextpick.loading import read_model
from nextpick.models.base import Model, members_of
from nextpick.models.knowledge.model import Knowledge
from nextpick.recommender import Recommender
from nextpick.storage.model_file import check_replaceable
from nextpick.support.errors import NextpickError


def train_sharded(
    data: ShardedDataset,
    model: Model,
    knowledge: Knowledge | None,
    seed: int,
    out: str | os.PathLike[str] | None,
    force: bool,
) -> Recommender:
    """Fit a model and its fallbacks on shards, write it to `out`, and return it as read back."""
    data.check_model(model)
    if out is None:
        raise NextpickError("A cluster streams the model into a file. Pass out=PATH.")
    check_replaceable(out)
    given = [knowledge.fitted(data)] if knowledge else []
    fitted = with_validated_settings(model, data, seed).fitted(data, seed)
    fallbacks, series = fit_fallbacks(data, fitted, given), Series.of(data)
    written = streamed(data)
    for each in members_of([fitted, *fallbacks]):
        each.rebind(written)
    trained = Recommender(data=written, model=fitted, fallbacks=fallbacks, series=series)
    trained.copy_with(forced=force).save(out)
    return read_model(out)
