"""Parquet files as pieces for workers to read, and what a first reading finds in them."""

import glob
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from nextpick.arrays import Ints
from nextpick.errors import NextpickError
from nextpick.reading.columns.meaning import Meanings
from nextpick.reading.columns.roles import Roles
from nextpick.reading.columns.values import as_ids
from nextpick.reading.formats.duckdb_io import connect
from nextpick.reading.formats.typed import is_parquet, parquet_files, read_parquet
from nextpick.reading.table import Spelling, Table


class Piece(NamedTuple):
    root: Path
    file: Path
    rows: range
    spelling: Spelling

    def table(self) -> Table:
        table = read_parquet(str(self.file), self.root, (self.file, self.rows))
        table.spelling = self.spelling
        return table.tidied()


def pieces_of(root: Path, spelling: Spelling, most_rows: int) -> list[Piece]:
    pieces = []
    if root.is_file() and not is_parquet(root):
        raise NextpickError(f"A cluster reads events as Parquet, and {root} is not. Convert it.")
    with connect(str(root)) as connection:
        for file in parquet_files(str(root), root):
            asked = "select num_rows from parquet_file_metadata(?)", [glob.escape(str(file))]
            rows = range(connection.execute(*asked).fetchall()[0][0])
            starts = rows[::most_rows]
            pieces += [Piece(root, file, rows[at:][:most_rows], spelling) for at in starts]
    if not pieces:
        raise NextpickError(f"{root} has no rows of data.")
    return pieces


def bundled(pieces: Sequence[Piece], most: int) -> list[list[Piece]]:
    """Runs of consecutive pieces, with about as many rows in each."""
    sizes = np.array([len(piece.rows) for piece in pieces])
    places = (sizes.cumsum() - sizes) * most // sizes.sum()
    ends = [*np.unique(places, return_index=True)[1].tolist(), len(pieces)]
    return [list(pieces[start:stop]) for start, stop in pairwise(ends)]


class Survey(NamedTuple):
    users: set[str]
    spread: pd.DataFrame  # an even sample of the rows
    rare: pd.DataFrame  # a row for each item, rating and event type that `spread` may lack

    @classmethod
    def of(cls, pieces: Iterable[Piece], roles: Roles, step: int) -> "Survey":
        return cls.joined((cls._of_one(piece.table(), roles, step) for piece in pieces), roles)

    @classmethod
    def joined(cls, surveys: Iterable["Survey"], roles: Roles) -> "Survey":
        users: set[str] = set()
        spreads, rare = [], pd.DataFrame()
        for each in surveys:
            users |= each.users
            spreads.append(each.spread)
            rare = pd.concat([rare, each.rare], ignore_index=True)
            rare = rare[~np.all([rare[name].duplicated() for name in _defining(roles)], axis=0)]
        return cls(users, pd.concat(spreads, ignore_index=True), rare)

    def sample(self, roles: Roles) -> pd.DataFrame:
        known = [self.rare[name].isin(self.spread[name]) for name in _defining(roles)]
        return pd.concat([self.spread, self.rare[~np.all(known, axis=0)]], ignore_index=True)

    @classmethod
    def _of_one(cls, table: Table, roles: Roles, step: int) -> "Survey":
        Meanings(table, roles)  # which rejects the rows that cannot be read
        spread, rare = np.arange(0, len(table), step), []
        for column in map(table.column, _defining(roles)):
            rows = np.zeros(len(column.values) + 1, np.int64)
            rows[column.codes] = np.arange(len(table))
            rare.append(np.delete(rows, np.append(column.codes[spread], -1)))
        users = as_ids(table, table.column(roles["user"][0]))
        return cls(set(users), _rows(table, spread), _rows(table, np.unique(np.concatenate(rare))))


def _defining(roles: Roles) -> list[str]:
    """The columns of which the sample must hold every value."""
    return [roles[role][0] for role in ("item", "rating", "event") if role in roles]


def _rows(table: Table, rows: Ints) -> pd.DataFrame:
    """With blanks, in types that keep whole numbers whole."""
    cells = (
        pd.array(each.values).take(each.codes[rows], allow_fill=True) for each in table.columns
    )
    return pd.DataFrame(dict(zip(table.names, cells, strict=True)))
