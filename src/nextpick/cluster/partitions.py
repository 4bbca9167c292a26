"""Parquet files as partitions for workers to read, and what a first reading finds in them."""

import glob
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from nextpick.data.report.account import Account
from nextpick.reading.columns.event_values import EventValues
from nextpick.reading.columns.roles import Chosen, Roles
from nextpick.reading.columns.unnamed_user import ME
from nextpick.reading.formats.duckdb_io import connect
from nextpick.reading.formats.parquet import (
    ParquetRows,
    count_cells,
    is_parquet,
    parquet_files,
)
from nextpick.reading.plan import ReadPlan, apply, infer
from nextpick.reading.table import Spelling, Table
from nextpick.support.arrays import Ints
from nextpick.support.errors import NextpickError


class Partition(NamedTuple):
    root: Path
    file: Path
    rows: range
    spelling: Spelling
    rows_before: int  # in the files before this one

    def table(self, plan: ReadPlan, chosen: Chosen | None) -> Table:
        """Read its rows, and return them with one event a row."""
        source = ParquetRows(self.root, self.file, self.rows)
        return plan.open(source, chosen, self.spelling, self.rows_before)

    def plan(
        self, chosen: Chosen | None, facts: Sequence[Table | None]
    ) -> tuple[ReadPlan, Account]:
        """Return the plan that its rows settle for all the partitions, and their account."""
        plan = infer(table := self.table(ReadPlan(), chosen), chosen, ReadPlan(), *facts)
        if plan.roles.get("user", [ME]) == [ME] or "label" in plan.roles:
            raise NextpickError(
                "On a cluster the events need a user column, and can have no label."
            )
        return plan, apply(plan, table).table.account("events", plan.roles, {})

    def values(self, plan: ReadPlan) -> EventValues:
        """Return the values of its usable rows."""
        return apply(plan, self.table(plan, plan.roles))


def partitions_of(root: Path, spelling: Spelling, most_rows: int) -> list[Partition]:
    """Return the partitions of a Parquet file or folder, each of at most so many rows."""
    partitions: list[Partition] = []
    before = 0
    if root.is_file() and not is_parquet(root):
        raise NextpickError(f"A cluster reads events as Parquet, and {root} is not. Convert it.")
    with connect(str(root)) as connection:
        files, _ = parquet_files(str(root), root)
        count_cells(connection, str(root), files)
        for file in files:
            asked = "select num_rows from parquet_file_metadata(?)", [glob.escape(str(file))]
            rows = range(connection.execute(*asked).fetchall()[0][0])
            for at in rows[::most_rows]:
                partitions.append(Partition(root, file, rows[at:][:most_rows], spelling, before))
            before += len(rows)
    if not partitions:
        raise NextpickError(f"{root} has no rows of data.")
    return partitions


def bundled(partitions: Sequence[Partition], most: int) -> list[list[Partition]]:
    """Return runs of consecutive partitions, with about as many rows in each."""
    sizes = np.array([len(partition.rows) for partition in partitions])
    places = (sizes.cumsum() - sizes) * most // sizes.sum()
    ends = [*np.unique(places, return_index=True)[1].tolist(), len(partitions)]
    return [list(partitions[start:stop]) for start, stop in pairwise(ends)]


class Survey(NamedTuple):
    users: set[str]
    spread: pd.DataFrame  # an even sample of the rows
    rare: pd.DataFrame  # a row for each item, rating and event type that `spread` may lack

    @classmethod
    def of(cls, partitions: Iterable[Partition], plan: ReadPlan, step: int) -> "Survey":
        """Return the survey of some partitions, whose sample takes every `step`-th row."""
        return cls.joined((cls._of_one(each.values(plan), step) for each in partitions), plan.roles)

    @classmethod
    def joined(cls, surveys: Iterable["Survey"], roles: Roles) -> "Survey":
        """Return the survey of all the partitions that these cover."""
        users: set[str] = set()
        spreads, rare = [], pd.DataFrame()
        for each in surveys:
            users |= each.users
            spreads.append(each.spread)
            rare = pd.concat([rare, each.rare], ignore_index=True)
            rare = rare[~np.all([rare[name].duplicated() for name in _defining(roles)], axis=0)]
        return cls(users, pd.concat(spreads, ignore_index=True), rare)

    def sample(self, roles: Roles) -> pd.DataFrame:
        """Return the even sample, with a row for each item, rating and event type that it lacks."""
        known = [self.rare[name].isin(self.spread[name]) for name in _defining(roles)]
        return pd.concat([self.spread, self.rare[~np.all(known, axis=0)]], ignore_index=True)

    @classmethod
    def _of_one(cls, values: EventValues, step: int) -> "Survey":
        table = values.table
        spread, rare = np.arange(0, len(table), step), []
        for column in map(table.column, _defining(values.roles)):
            rows = np.zeros(len(column.values) + 1, np.int64)
            rows[column.codes] = np.arange(len(table))
            rare.append(np.delete(rows, np.append(column.codes[spread], -1)))
        users = set(values.ids("user"))
        return cls(users, _rows(table, spread), _rows(table, np.unique(np.concatenate(rare))))


def _defining(roles: Roles) -> list[str]:
    """The columns of which the sample must hold every value."""
    return [roles[role][0] for role in ("item", "rating", "event") if role in roles]


def _rows(table: Table, rows: Ints) -> pd.DataFrame:
    """With blanks, in types that keep whole numbers whole."""
    cells = (
        pd.array(each.values).take(each.codes[rows], allow_fill=True) for each in table.columns
    )
    return pd.DataFrame(dict(zip(table.names, cells, strict=True)))
