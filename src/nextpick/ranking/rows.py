"""Lists as rows with ids, titles, sources and reasons."""

from collections.abc import Sequence

import numpy as np

from nextpick.arrays import Array, Texts, texts
from nextpick.data.queries import Queries
from nextpick.data.results import Coded, Columns
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.models.base import Model
from nextpick.ranking.lists import Lists

LAST_RESORT = "fallback:catalogue"


def list_rows(
    lists: Lists,
    model: Model,
    sources: Sequence[Model],
    queries: Queries,
    user_ids: Array,
    reasons: bool,
) -> Columns:
    """The columns of the lists. `sources` are the model and its fallbacks, as they were asked."""
    filled, catalogue = lists.items >= 0, model.data.items
    items, origins, scores = lists.items[filled], lists.sources[filled], lists.scores[filled]
    names = [each.name if each is model else f"fallback:{each.name}" for each in sources]
    unexplained = Coded(texts([""]), np.zeros_like(origins))
    return {
        "user_id": Coded(user_ids, np.arange(len(filled), dtype=np.int32).repeat(lists.lengths)),
        "rank": filled.cumsum(axis=1, dtype=np.int32)[filled].astype(np.int64),
        "item_id": Coded(catalogue.ids, items),
        "title": Coded(catalogue.titles, items),
        "score": np.where(origins == 0, sources[0].displayed(scores), scores).astype(np.float64),
        "source": Coded(texts([*names, LAST_RESORT]), origins),
        "reason": _reasons(lists, sources, queries)[filled] if reasons else unexplained,
    }


def _reasons(lists: Lists, sources: Sequence[Model], queries: Queries) -> Texts:
    reasons = np.full(lists.items.shape, "nothing is known for or against it", object)

    def explain(block: slice) -> None:
        for row in range(block.start, block.stop):
            query = queries if len(queries) == 1 else queries.take(slice(row, row + 1))
            items, origins = lists.items[row], lists.sources[row]
            if items[-1] >= 0 and not any(origins.tolist()):  # the usual case: all the model's
                reasons[row] = sources[0].reasons(query, items)
                continue
            for place in set(origins.tolist()) - {len(sources)}:
                if len(own := np.flatnonzero((origins == place) & (items >= 0))):
                    reasons[row, own] = texts(sources[place].reasons(query, items[own]))

    map_blocks(explain, blocks_of(len(queries), 64), "Explaining")
    return reasons
