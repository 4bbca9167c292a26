"""Lists as rows with ids, titles, sources and reasons."""

import numpy as np

from nextpick.arrays import Array, Texts, texts
from nextpick.data.preferences import met_by
from nextpick.data.queries import Queries
from nextpick.data.results import Coded, Columns
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.lists.lists import Lists
from nextpick.lists.ranker import Ranker
from nextpick.models.base import Model

LAST_RESORT = "fallback:catalogue"


def list_rows(
    lists: Lists,
    model: Model,
    ranker: Ranker,
    queries: Queries,
    user_ids: Array,
    reasons: bool,
) -> Columns:
    """The columns of the lists."""
    filled, catalogue, sources = lists.items >= 0, model.data.items, ranker.sources
    items, origins, scores = lists.items[filled], lists.sources[filled], lists.scores[filled]
    if not ranker.tilts:
        scores = np.where(origins == 0, sources[0].displayed(scores), scores)
    names = [each.name if each is model else f"fallback:{each.name}" for each in sources]
    names, labels = [*names, LAST_RESORT], origins.copy()
    for name, standing_in in model.stand_ins(queries).items():
        labels[standing_in[items] & (origins == names.index(model.name))] = len(names)
        names.append(f"fallback:{name}")
    unexplained = Coded(texts([""]), np.zeros_like(origins))
    return {
        "user_id": Coded(user_ids, np.arange(len(filled), dtype=np.int32).repeat(lists.lengths)),
        "rank": filled.cumsum(axis=1, dtype=np.int32)[filled].astype(np.int64),
        "item_id": Coded(catalogue.ids, items),
        "title": Coded(catalogue.titles, items),
        "score": scores.astype(np.float64),
        "source": Coded(texts(names), labels),
        "reason": _reasons(lists, ranker, queries)[filled] if reasons else unexplained,
    }


def _reasons(lists: Lists, ranker: Ranker, queries: Queries) -> Texts:
    sources = ranker.sources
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
    if ranker.tilts:
        met = texts(met_by(item, ranker.tilts) for item in lists.items.ravel().tolist())
        reasons += np.where(met == "", "", "; " + met).reshape(reasons.shape)
    return reasons
