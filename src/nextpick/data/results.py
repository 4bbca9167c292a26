"""Results as named columns, and as the data frames that users get."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sized
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from nextpick.support.arrays import Array, Ints, Texts, texts
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError

SHORT_LIST = 100  # rows

_WHOLE = re.compile(r"0|-?[1-9][0-9]*")


@dataclass(slots=True)
class Coded:
    """A column of text as labels and a code for each row, so that each label is handled once."""

    labels: Texts
    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Texts:
        return self.labels[self.codes]

    def mapped(self, function: Callable[[Any], object], dtype: DTypeLike) -> Array:
        """Return an array of `function` of each row's text, calling it once for each label."""
        values = map(function, self.labels.tolist())
        return np.fromiter(values, dtype, len(self.labels))[self.codes]


Columns: TypeAlias = Mapping[str, Array | Coded]


def height_of(columns: Mapping[str, Sized]) -> int:
    """Return the number of rows in some columns."""
    return len(next(iter(columns.values())))


def rows_of(columns: Any) -> list[dict[str, Any]]:
    """Return a frame, or a dict of columns, as a list of rows."""
    names = list(columns)
    cells = [np.asarray(columns[name]).tolist() for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]


def joined(parts: Iterable[Columns]) -> Columns:
    """Return the rows of several sets of the same columns, one set after another."""
    if not (parts := list(parts)):
        raise NextpickError("There is nothing to answer for. Give at least one id.")
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([np.asarray(each[name]) for each in parts]) for name in parts[0]}


def joined_by(name: str, parts: Mapping[str, Columns], is_told: bool) -> Columns:
    """Return the parts joined and, if `is_told`, with each row's key as a first column `name`."""
    columns = joined(parts.values())
    owners = texts(parts).repeat([height_of(each) for each in parts.values()]) if is_told else None
    return columns if owners is None else {name: owners, **columns}


def frame_of(**columns: Array | Coded) -> pd.DataFrame:
    """Return a frame of these columns.

    It avoids the checks of `pd.DataFrame` where it can, as they would double the time of a list.
    """
    if not (from_blocks := _from_blocks()):
        return pd.DataFrame({name: np.asarray(each) for name, each in columns.items()}, copy=False)
    blocks = list(zip(map(_block, columns.values()), _places(len(columns)), strict=True))
    rows = pd.RangeIndex.from_range(range(height_of(columns)))
    return from_blocks(blocks, rows, _header(*columns).view())


def with_numbered_ids(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Turn ids into whole numbers, in place, so that they join to the user's own frames.

    This applies to the columns whose names end in one of `names`. Other ids stay text. Returns the
    frame.
    """
    for name in (each for each in frame.columns if each.endswith(tuple(names))) if names else ():
        codes, ids = pd.factorize(frame[name])
        numbers = [int(each) if _WHOLE.fullmatch(each) else each for each in ids.tolist()]
        if not all(isinstance(each, int) and abs(each) < 2**63 for each in numbers):
            frame[name] = np.array([*numbers, None], object)[codes]
        elif codes.min(initial=0) < 0:
            frame[name] = pd.array([*numbers, None], "Int64").take(codes)
        else:
            frame[name] = np.array(numbers, np.int64)[codes]
    return frame


def columns_of(frame: pd.DataFrame) -> Columns:
    """Return a frame as columns. Text becomes `Coded`, with "" for a blank."""

    def column(cells: pd.Series) -> Array | Coded:
        if cells.dtype.kind != "O":
            return cells.to_numpy()
        codes, labels = pd.factorize(cells)
        return Coded(np.append(np.asarray(labels, object), ""), codes)

    return {str(name): column(cells) for name, cells in frame.items()}


def _block(cells: Array | Coded) -> Any:
    if isinstance(cells, Coded):
        if len(cells.labels) + 64 < len(cells.codes) // 4:
            return _block(cells.labels)[cells.codes]
        cells = cells.labels.take(cells.codes)
    if cells.dtype != object:
        return cells[None]
    if len(cells) > SHORT_LIST:
        return _as_text(cells)
    # pandas' check that these are texts would take a tenth of a list's time.
    np.asarray(block := _blank_text(len(cells)).copy())[:] = cells
    return block


@cache
def _from_blocks() -> Any:
    """Return pandas' quick maker of frames.

    It is None before pandas 3, which has neither this short cut nor "str" as its type for text.
    """
    try:
        from pandas.api.internals import create_dataframe_from_blocks
    except ImportError:
        return None
    return create_dataframe_from_blocks


def _as_text(cells: Texts) -> Any:
    """Return an array of pandas' "str" type, which wraps the strings without copying them."""
    return pd.arrays.StringArray(cells, dtype=pd.StringDtype("python", na_value=np.nan))


@cache
def _blank_text(rows: int) -> Any:
    return _as_text(np.full(rows, "", object))


@cache
def _places(columns: int) -> list[Ints]:
    return list(np.arange(columns)[:, None])


@cache
def _header(*names: str) -> pd.Index:
    return pd.Index(names)
