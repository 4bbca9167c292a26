"""Results as named columns, and as the data frames that users get."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from nextpick.support.arrays import Array, Ints, Texts
from nextpick.support.deferred import pd


@dataclass(frozen=True)
class Coded:
    """A column of text. What has to look at the text looks at each label once."""

    labels: Texts
    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Texts:
        return self.labels[self.codes]


Columns: TypeAlias = Mapping[str, Array | Coded]


def height_of(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def frame_of(**columns: Array | Coded) -> pd.DataFrame:
    """As `pd.DataFrame`, which by its checks would double the time of a single list."""
    from pandas.api.internals import create_dataframe_from_blocks

    blocks = [(_block(cells), np.array([place])) for place, cells in enumerate(columns.values())]
    rows = pd.RangeIndex.from_range(range(height_of(columns)))
    return create_dataframe_from_blocks(blocks, rows, _header(*columns).view())


def columns_of(frame: pd.DataFrame) -> Columns:
    def column(cells: pd.Series) -> Array | Coded:
        if cells.dtype.kind != "O":
            return cells.to_numpy()
        codes, labels = pd.factorize(cells)
        return Coded(np.append(np.asarray(labels, object), ""), codes)

    return {str(name): column(cells) for name, cells in frame.items()}


def _block(cells: Array | Coded) -> Any:
    if isinstance(cells, Coded) and len(cells.labels) < len(cells) // 4:
        return _block(cells.labels)[cells.codes]
    cells = np.asarray(cells)
    return pd.arrays.StringArray(cells, dtype=_text()) if cells.dtype == object else cells[None]


@cache
def _text() -> pd.StringDtype:
    """pandas' "str", around the objects as they are."""
    return pd.StringDtype("python", na_value=np.nan)


@cache
def _header(*names: str) -> pd.Index:
    return pd.Index(names)
