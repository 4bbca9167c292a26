"""Lists as the data frames that users get."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from nextpick.arrays import Array, Texts, texts
from nextpick.data.queries import Queries
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.models.base import Model
from nextpick.ranking.lists import Lists

LAST_RESORT = "fallback:catalogue"

_TEXT = pd.StringDtype("python", na_value=np.nan)  # pandas' "str", around the objects as they are


def frame_of(**columns: Array) -> pd.DataFrame:
    """As `pd.DataFrame`, which by its checks would double the time of a single list."""
    blocks = [
        (
            pd.arrays.StringArray(cells, dtype=_TEXT) if cells.dtype == object else cells[None],
            np.array([place]),
        )
        for place, cells in enumerate(columns.values())
    ]
    rows = pd.RangeIndex.from_range(range(len(next(iter(columns.values())))))
    return create_dataframe_from_blocks(blocks, rows, _header(*columns).view())


def list_rows(
    lists: Lists,
    model: Model,
    sources: Sequence[Model],
    queries: Queries,
    user_ids: Array,
    reasons: bool,
) -> dict[str, Array]:
    """The columns of the lists. `sources` are the model and its fallbacks, as they were asked."""
    rows, ranks = np.nonzero(lists.items >= 0)
    items, origins = lists.items[rows, ranks], lists.sources[rows, ranks]
    scores = lists.scores[rows, ranks]
    names = [each.name if each is model else f"fallback:{each.name}" for each in sources]
    return {
        "user_id": user_ids[rows],
        "rank": ranks + 1,
        "item_id": model.data.items.ids[items],
        "title": model.data.items.titles[items],
        "score": np.where(origins == 0, sources[0].displayed(scores), scores).astype(np.float64),
        "source": texts([*names, LAST_RESORT])[origins],
        "reason": _reasons(lists, sources, queries)[rows, ranks]
        if reasons
        else np.full(len(rows), "", object),
    }


@cache
def _header(*names: str) -> pd.Index:
    return pd.Index(names)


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
