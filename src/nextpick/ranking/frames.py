"""Lists as the data frames that users get."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nextpick.arrays import Texts, texts
from nextpick.data.dataset import Dataset
from nextpick.data.queries import Queries
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.models.base import Model
from nextpick.ranking.lists import Lists

LAST_RESORT = "fallback:catalogue"

_TEXT = pd.StringDtype(na_value=np.nan)  # pandas' own type for text


def text_column(values: Any) -> Any:
    return pd.array(values, dtype=_TEXT)


class Presenter:
    def __init__(self, data: Dataset, model: Model) -> None:
        self.data, self.model = data, model

    def recommendations(
        self, lists: Lists, sources: Sequence[Model], queries: Queries, user_ids: Any, reasons: bool
    ) -> pd.DataFrame:
        rows, ranks = np.nonzero(lists.items >= 0)
        items, origins = lists.items[rows, ranks], lists.sources[rows, ranks]
        scores = lists.scores[rows, ranks]
        scores = np.where(origins == 0, sources[0].displayed(scores), scores)
        names = [s.name if s is self.model else f"fallback:{s.name}" for s in sources]
        why = _reasons(lists, sources, queries)[rows, ranks] if reasons else None
        columns = {
            "user_id": text_column(user_ids).take(rows),
            "rank": ranks + 1,
            "item_id": self._ids.take(items),
            "title": self._titles.take(items),
            "score": scores.astype(np.float64),
            "source": text_column([*names, LAST_RESORT]).take(origins),
            "reason": text_column([""]).take(origins * 0) if why is None else text_column(why),
        }
        return pd.DataFrame(columns, copy=False)

    def similar_items(self, lists: Lists) -> pd.DataFrame:
        found = lists.items[0] >= 0
        items = lists.items[0, found]
        return pd.DataFrame(
            {
                "rank": np.arange(len(items)) + 1,
                "item_id": self._ids.take(items),
                "title": self._titles.take(items),
                "score": lists.scores[0, found].astype(np.float64),
            }
        )

    @cached_property
    def _ids(self) -> Any:
        return text_column(self.data.items.ids)

    @cached_property
    def _titles(self) -> Any:
        return text_column(self.data.items.titles)


def _reasons(lists: Lists, sources: Sequence[Model], queries: Queries) -> Texts:
    reasons = np.full(lists.items.shape, "nothing is known for or against it", object)

    def explain(block: slice) -> None:
        for row in range(block.start, block.stop):
            query = queries if len(queries) == 1 else queries.take(slice(row, row + 1))
            items, origins = lists.items[row], lists.sources[row]
            for place in set(origins.tolist()) - {len(sources)}:
                if len(own := np.flatnonzero((origins == place) & (items >= 0))):
                    reasons[row, own] = texts(sources[place].reasons(query, items[own]))

    map_blocks(explain, blocks_of(len(queries), 64), "Explaining")
    return reasons
