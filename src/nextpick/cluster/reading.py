"""Workers read the Parquet files twice: to learn the ids and the rules, and then to shard them."""

import glob
import os
import re
from collections import Counter
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nextpick.arrays import Ints, texts
from nextpick.cluster.sharded import ShardedDataset, Shards
from nextpick.cluster.workers import Workers, result
from nextpick.data.conditions import parse_conditions
from nextpick.data.dataset import Dataset
from nextpick.data.entities import Catalogue, Entities, in_id_order
from nextpick.data.events import Events
from nextpick.data.rules import Rules
from nextpick.errors import NextpickError, plural
from nextpick.reading import dataset
from nextpick.reading.database import connect
from nextpick.reading.meaning import Meanings
from nextpick.reading.roles import Roles, event_roles
from nextpick.reading.table import Spelling, Table
from nextpick.reading.typed import parquet_files, read_parquet
from nextpick.reading.values import as_ids

PIECE_ROWS = 2_000_000  # read by one task, and about as many in one shard
SAMPLE_ROWS = 300_000  # from which this process finds the rules


class Piece(NamedTuple):
    root: Path
    file: Path
    rows: range
    spelling: Spelling

    def table(self) -> Table:
        table = read_parquet(str(self.file), self.root, (self.file, self.rows))
        table.spelling = self.spelling
        return table.tidied()


def read_sharded(cluster: Any, events: Any, options: dict[str, Any]) -> ShardedDataset:
    if not isinstance(events, str | os.PathLike):
        raise NextpickError("On a cluster the events are the path of a Parquet file or folder.")
    workers, root = Workers(cluster), Path(events).expanduser().resolve()
    workers.check_visible(root)
    spelling = Spelling(options.get("dates"), options.get("decimal"))
    pieces = [
        Piece(root, file, rows, spelling) for file, rows in result(workers.run(_pieces, root=root))
    ]
    total = sum(len(piece.rows) for piece in pieces)
    opening = pieces[0]._replace(rows=pieces[0].rows[:SAMPLE_ROWS])
    roles = result(
        workers.run(
            lambda piece, chosen: event_roles(piece.table(), chosen, None),
            piece=opening,
            chosen=options.get("columns"),
        )
    )
    if "user" not in roles or "label" in roles:
        raise NextpickError("On a cluster the events need a user column, and can have no label.")

    user_ids: set[str] = set()
    sample = pd.DataFrame()
    surveys = [
        workers.run(_survey, piece=piece, roles=roles, step=total // SAMPLE_ROWS + 1)
        for piece in pieces
    ]
    for ids, spread, firsts in workers.each(surveys, f"Reading {events}"):
        user_ids.update(ids)
        if len(sample):
            firsts = firsts[
                ~np.logical_and.reduce([firsts[n].isin(sample[n]) for n in _defining(roles)])
            ]
        sample = pd.concat(
            [each for each in (sample, spread, firsts) if len(each)], ignore_index=True
        )
    del surveys
    small = dataset.read(
        sample, **options | {"columns": roles | dict.fromkeys({"rating"} - set(roles))}
    )
    if any(
        each.field not in small.items.searchable
        for each in parse_conditions(
            options.get("keep", ()), [*sample, *small.users.fields, *small.items.searchable]
        )
    ):
        raise NextpickError("On a cluster, --keep takes conditions on the items only.")
    users = small.users.covering(in_id_order((user_ids | set(small.users.ids)) - {""}))
    del user_ids, sample

    count = min(max(-(-total // PIECE_ROWS), workers.slots), len(users))
    bounds = np.linspace(0, len(users), count + 1).astype(np.int64)
    items, names = (
        workers.run(_same, value=small.items),
        workers.run(_names, joined="\n".join(users.ids)),
    )
    cut = [
        workers.run(_cut, items, names, piece=piece, roles=roles, rules=small.rules, bounds=bounds)
        for piece in pieces
    ]
    *by_shard, tallies = workers.shuffled(cut, count + 1)
    parts = [
        workers.run(
            _merge,
            each,
            items,
            users=users.take(np.arange(*ends)),
            first=int(ends[0]),
            rules=small.rules,
        )
        for each, ends in zip(by_shard, pairwise(bounds), strict=True)
    ]
    del cut, by_shard, names
    workers.finish(parts, "Sharding the events")
    known = {
        "items": small.items,
        "users": users,
        "rules": small.rules,
        "accounts": small.accounts,
        "log": None,
    }
    data = ShardedDataset.restore(known | {"workers": workers, "shards": Shards(parts, bounds)}, {})
    _account(data, str(events), list(workers.each(tallies)))
    return data


def _pieces(root: Path) -> list[tuple[Path, range]]:
    pieces = []
    for file in parquet_files(str(root), root):
        with connect(f"{file} as Parquet, which a cluster needs") as connection:
            (rows,) = connection.execute(
                "select num_rows from parquet_file_metadata(?)", [glob.escape(str(file))]
            ).fetchall()[0]
        pieces += [
            (file, range(start, min(start + PIECE_ROWS, rows)))
            for start in range(0, rows, PIECE_ROWS)
        ]
    if not pieces:
        raise NextpickError(f"{root} has no rows of data.")
    return pieces


def _defining(roles: Roles) -> list[str]:
    """The columns of which the sample must hold every value."""
    return [roles[role][0] for role in ("item", "rating", "event") if role in roles]


def _survey(piece: Piece, roles: Roles, step: int) -> tuple[list[str], pd.DataFrame, pd.DataFrame]:
    """The piece's users, an even sample of its rows, and a row for each value not in that."""
    table = piece.table()
    Meanings(table, roles)
    spread = np.arange(0, len(table), step)
    firsts: set[int] = set()
    for column in map(table.column, _defining(roles)):
        rows = np.zeros(len(column.values) + 1, np.int64)
        rows[column.codes] = np.arange(len(table))
        firsts.update(np.delete(rows, [*column.codes[spread], -1]).tolist())

    def frame(rows: Ints) -> pd.DataFrame:
        return pd.DataFrame({c.name: _cells(c.values, c.codes[rows]) for c in table.columns})

    return (
        as_ids(table, table.column(roles["user"][0])).tolist(),
        frame(spread),
        frame(np.array(sorted(firsts), np.int64)),
    )


def _cells(values: Any, codes: Ints) -> Any:
    """With blanks, in a type that keeps whole numbers whole."""
    return pd.array(values).take(codes.astype(np.int64), allow_fill=True)


def _same(value: Any) -> Any:
    return value


def _names(joined: str) -> Entities:
    return Entities(ids=texts(joined.split("\n")), fields={})


def _cut(
    items: Catalogue, users: Entities, piece: Piece, roles: Roles, rules: Rules, bounds: Ints
) -> list[Any]:
    """The piece's events by shard, and last what became of its rows."""
    table = piece.table()
    meanings = Meanings(table, roles)
    if rules.scale and "rating" in roles:
        meanings.reject_above(rules.scale.high, rules.unrated)
    table.drop(dataset.positions(table, roles, "item", items) < 0, "left out by --keep")
    events = dataset.events_of(meanings, rules, items, users).but(context=None)
    shard = np.where(
        events.user < 0,
        piece.rows.start % (len(bounds) - 1),
        np.searchsorted(bounds, events.user, "right") - 1,
    )
    order = np.argsort(shard.astype(np.uint16 if len(bounds) < 2**16 else np.int32), kind="stable")
    ends = np.cumsum(np.bincount(shard, minlength=len(bounds) - 1))
    account = table.account("events", roles, {"kept": len(table)})
    return [*(events.take(rows) for rows in np.split(order, ends[:-1])), account]


def _merge(
    pieces: list[Events], items: Catalogue, users: Entities, first: int, rules: Rules
) -> Dataset:
    log = Events.joined(pieces)
    log.user = np.where(log.user < 0, log.user, log.user - np.int32(first))
    return Dataset.of(log, items, users, rules).but(log=None)


def _account(data: ShardedDataset, source: str, parts: list[Any]) -> None:
    rows = reduce(Counter.__add__, (Counter(each.rows) for each in parts))
    pairs, nameless = data.total(
        lambda part: np.array([len(part.histories.taste.columns), len(part.anonymous)])
    ).tolist()
    rejections = [f"{Path(each.source).name}, {why}" for each in parts for why in each.rejections]
    sampled = data.accounts[0]
    data.accounts[0] = sampled.but(
        source=source,
        form=f"Parquet, in {plural(len(data.shards.parts), 'shard')}",
        rows={
            "used": pairs,
            "merged": rows.pop("kept") - pairs - nameless,
            "anonymous": nameless,
            **rows,
        },
        rejections=rejections[:1000],
        notes=[
            note for note in sampled.notes if not re.search(r"\brows?\b", note)
        ],  # those count the sample
    )
