"""How each model is fitted on a cluster.

One that is not in `FITS` runs its own `fit` on the client, where sums over users come from all the
shards and histories from the sample.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nextpick.cluster.factors import fit_als, user_vectors_of
from nextpick.cluster.neighbours import ShardedColumns, fit_next_item, nearest_items
from nextpick.cluster.shards import OnWorkers
from nextpick.models.base import Model
from nextpick.models.factors.base import Factors
from nextpick.models.linear.ease import EASE
from nextpick.support.errors import NextpickError, listing

# These learn from all users. Any other serves only as a signal of `auto`.
WHOLE = (
    *("auto", "popular", "trending", "weighted-rating", "content", "recent", "strongest"),
    *("item-knn", "random-walk", "ease", "als", "next-item", "bought-together", "repurchase"),
)


def check_model(model: Model) -> None:
    """Refuse a model that would learn from the sample alone, or that is made of one."""
    if model.name not in WHOLE:
        raise NextpickError(
            f"{model.name} does not train on a cluster. Choose from: {listing(WHOLE, 30)}."
        )
    for part in model.given_parts():
        check_model(part)


def _with_sharded_search(model: Any, data: OnWorkers) -> None:
    model.fit(data, nearest_items)


def _fit_ease(model: EASE, data: OnWorkers) -> None:
    model.fit_to(data, ShardedColumns(data, model.items_of(data), model.rows))


def _fit_on_sample(model: Model, data: OnWorkers) -> None:
    """Fit a model of the items on the sampled users. Each of the others then follows from it."""
    histories = data.histories.take(np.flatnonzero(data.is_sampled))
    model.data = data.sample.copy_with(histories=histories)
    model.fit(model.data)
    model.rebind(data)
    if isinstance(model, Factors):
        bare = model.copy_with(data=None, user_vectors=None)

        def solved(part: Any) -> Any:
            return bare.copy_with(data=part).solve(part.histories)

        model.user_vectors = user_vectors_of(model, data, lambda: data.of_parts(solved))


FITS: dict[str, Callable[[Any, Any], None]] = {
    "item-knn": _with_sharded_search,
    "random-walk": _with_sharded_search,
    "bought-together": _with_sharded_search,
    "next-item": fit_next_item,
    "ease": _fit_ease,
    "als": fit_als,
    "svd": _fit_on_sample,
    "graph-filter": _fit_on_sample,
}
