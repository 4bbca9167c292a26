"""Workers read the Parquet files twice: to learn the ids and what rows mean, then to shard them."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nextpick.cluster.partitions import Partition, Survey, bundled, partitions_of
from nextpick.cluster.sharded import ShardedDataset
from nextpick.cluster.shards import of_users
from nextpick.cluster.workers import Workers, result
from nextpick.data.dataset import Dataset, Kept
from nextpick.data.entities import Catalogue, Entities, in_id_order
from nextpick.data.events import Events
from nextpick.data.report.account import Account
from nextpick.reading import dataset
from nextpick.reading.accounting import tallies
from nextpick.reading.columns import facts
from nextpick.reading.columns.event_roles import ROLES
from nextpick.reading.columns.event_values import EventValues
from nextpick.reading.columns.orders import LATER_LINES
from nextpick.reading.columns.roles import IN_TWO_PARTS
from nextpick.reading.plan import ReadPlan
from nextpick.reading.row_filter import LEFT_OUT, Keep, meeting, nothing_left
from nextpick.reading.table import LISTED_REJECTIONS, Table
from nextpick.support.arrays import Ints, look_up, texts
from nextpick.support.database_urls import is_url
from nextpick.support.errors import NextpickError, plural

PARTITION_ROWS = 2_000_000  # read at a time, and the fewest that are worth another shard
SAMPLE_ROWS = 300_000  # from which this process finds what the rows mean
SHARDS_PER_THREAD = 4  # so that the work on one needs little memory beside what a worker holds
MOST_SHARDS = 256  # since a shuffle takes a task for each pair of them


class Reader(NamedTuple):
    """What makes a partition's events, as one machine would have made them."""

    plan: ReadPlan
    keep: Keep

    def users_in(self, partitions: Sequence[Partition]) -> set[str]:
        """Return the users who have a row that is kept."""
        return {user for partition in partitions for user in self._kept(partition).ids("user")}

    def _kept(self, partition: Partition) -> EventValues:
        rows, rules = partition.values(self.plan), self.plan.interpretation
        if rules.scale and "rating" in rows.roles:
            rows.reject_above(rules.scale.high, rules)
        self.keep.narrow(rows.table)
        return rows

    def events(
        self, partition: Partition, items: Catalogue, users: Entities
    ) -> tuple[Events, Table]:
        """Return a partition's events, and its table with the account of the other rows."""
        rows = self._kept(partition)
        table, keep = rows.table, self.keep
        for role, known, limits in ("item", items, keep.on_items), ("user", users, keep.on_users):
            if limits:
                table.drop(dataset.positions(table, rows.roles, role, known) < 0, LEFT_OUT)
        events = dataset.events_of(rows, self.plan.interpretation, items, users)
        events = events.copy_with(context=None)
        if events.session is not None:  # every partition must give a session the same number
            numbers = pd.util.hash_array(rows.ids("session"), categorize=False) >> 2
            events.session = look_up(numbers.astype(np.int64), events.session, -1)
        return events, table


def read_sharded(cluster: Any, events: Any, options: dict[str, Any]) -> ShardedDataset:
    """Read Parquet events on a cluster, and return a Dataset whose shards stay on its workers."""
    if not isinstance(events, str | os.PathLike) or is_url(str(events)):
        raise NextpickError("On a cluster the events are the path of a Parquet file or folder.")
    workers, root = Workers(cluster), Path(events).expanduser().resolve()
    workers.check_visible(root)
    spelling = dataset.spelling_in(options)
    partitions = result(
        workers.run(partitions_of, root=root, spelling=spelling, most_rows=PARTITION_ROWS)
    )
    total = sum(len(partition.rows) for partition in partitions)
    most = min(SHARDS_PER_THREAD, MOST_SHARDS // workers.slots) or 1
    count = workers.slots * min(total // (workers.slots * PARTITION_ROWS) + 1, most)
    bundles = bundled(partitions, count)
    reader, known, sampled, examples = _survey(workers, bundles, total // SAMPLE_ROWS + 1, options)
    even = np.sort(sampled)[np.arange(1, count) * len(sampled) // count] if len(sampled) else []
    bounds = np.unique([0, *even, len(known.users)])
    data = _shard(workers, bundles, reader, known, bounds, str(events))
    data.sampled_examples = examples
    if len(partitions) > 1 and data.accounts[0].counts.get(LATER_LINES):
        data.accounts[0].notes.append(
            f"An order's lines share its customer only within each of {len(partitions):,} "
            "partitions"
        )
    return data


def _survey(
    workers: Workers, bundles: list[list[Partition]], step: int, options: dict[str, Any]
) -> tuple[Reader, Dataset, Ints, list[str]]:
    """How to read; a sample's Dataset with all the items and users; its rows' users; examples."""
    opening, tables = bundles[0][0], dataset.fact_tables(options)
    opening = opening._replace(rows=opening.rows[:SAMPLE_ROWS])
    plan, first = result(workers.run(opening.plan, chosen=options.get("columns"), facts=tables))
    roles, user_table = plan.roles, tables[1]
    surveys = [workers.run(Survey.of, partitions=each, plan=plan, step=step) for each in bundles]
    survey = Survey.joined(workers.each(surveys, "Reading the events"), roles)
    sample, user_ids = survey.sample(roles), survey.users
    # The sample's rows are past the steps that join two columns and that leave out crawlers.
    columns = dict.fromkeys(ROLES) | roles | {"automatic": None}
    columns |= {role: roles[role][:1] for role in IN_TWO_PARTS if role in roles}
    untyped: dict[str, Any] = {"keep": (), "event_weights": None}
    untyped["columns"] = columns | {"event": None}
    small = dataset.read(sample, **options | untyped)
    examples = small.examples()
    keep = Keep.of(options.get("keep", ()), small.items, small.users, list(sample))
    if keep.on_events or "event" in roles or options.get("event_weights"):
        # The types are settled on the rows that are kept
        kept: dict[str, Any] = {"columns": columns, "keep": list(map(str, keep.on_events))}
        typed = dataset.read(sample, **options | kept)
        small = small.copy_with(interpretation=typed.interpretation, accounts=typed.accounts)
        examples = typed.examples()
    small.interpretation.guest_ids = plan.interpretation.guest_ids
    small.interpretation.separators = plan.interpretation.separators
    # The sample was read with its roles given, so its account lacks the reasons for them.
    reasons = {role: f"in the first rows, {why}" for role, why in first.reasons.items()}
    notes = list(dict.fromkeys([*first.notes, *small.accounts[0].notes]))
    small.accounts[0] = small.accounts[0].copy_with(roles=roles, reasons=reasons, notes=notes)
    reader = Reader(ReadPlan.of(small), keep)
    if keep.on_events:  # a user with no event left is not known
        tasks = [workers.run(reader.users_in, partitions=each) for each in bundles]
        user_ids = {user for some in workers.each(tasks) for user in some}
    if user_table is not None:
        user_ids.update(facts.read_users(user_table, None, reader.plan.user_roles, None)[0].ids)
    everyone = small.users.covering(in_id_order(filter(None, user_ids)))
    users = meeting(everyone, keep.on_users)
    if not len(users) or not len(items := meeting(small.items, keep.on_items)):
        raise nothing_left()
    spread = small.events.user[: len(survey.spread)]
    sampled = look_up(users.positions(small.users.ids), spread, -1)
    others = (
        set(before.ids[after.positions(before.ids) < 0]) if after is not before else set()
        for before, after in ((small.items, items), (everyone, users))
    )
    known = small.copy_with(items=items, users=users, log=None, kept=Kept(*keep, *others))
    return reader, known, sampled[sampled >= 0], examples


def _shard(
    workers: Workers,
    bundles: list[list[Partition]],
    reader: Reader,
    known: Dataset,
    bounds: Ints,
    source: str,
) -> ShardedDataset:
    items, users = workers.hold(known.items), known.users
    names = workers.run(_users_named, ids="\n".join(users.ids))  # one text travels far quicker
    *by_shard, of_partitions = workers.shuffled(
        [
            workers.run(_cut, items, names, partitions=each, reader=reader, bounds=bounds, number=n)
            for n, each in enumerate(bundles)
        ],
        len(bounds),
    )
    shards = of_users(workers, by_shard, known, bounds)
    del by_shard, names  # so that Dask frees each partition once it is merged
    workers.finish(shards.parts, "Sharding the events")
    data = ShardedDataset.on(workers, shards, known)
    accounts = list(data.of_parts(_account_of))
    accounts += [account for some in workers.each(of_partitions) for account in some]
    form = f"Parquet, in {plural(len(shards.parts), 'shard')}"
    data.accounts[0] = _added_up(known.accounts[0].copy_with(source=source, form=form), accounts)
    if not data.accounts[0].rows["used"]:
        raise nothing_left()
    return data


def _users_named(ids: str) -> Entities:
    return Entities(ids=texts(ids.split("\n")), fields={})


def _cut(
    items: Catalogue,
    users: Entities,
    partitions: Sequence[Partition],
    reader: Reader,
    bounds: Ints,
    number: int,
) -> list[Any]:
    """The partitions' events by shard, and last the accounts of the rows that were left out."""
    by_shard: list[list[Events]] = [[] for _ in bounds[1:]]
    # The last place is for the rows without a user, which each task gives to another shard.
    shard_of = np.append(np.arange(len(by_shard)).repeat(np.diff(bounds)), number % len(by_shard))
    shard_of, accounts = shard_of.astype(np.uint16), []
    for partition in partitions:
        events, table = reader.events(partition, items, users)
        shards = shard_of[events.user]
        ends = np.bincount(shards, minlength=len(by_shard)).cumsum()
        groups = np.split(shards.argsort(kind="stable"), ends[:-1])
        for parts, rows in zip(by_shard, groups, strict=True):
            parts.append(events.take(rows))
        accounts.append(table.account("events", {}, {}))
    return [*map(Events.joined, by_shard), accounts]


def _account_of(shard: Dataset) -> Account:
    rows, counts = tallies(shard, has_users=True)
    return Account(holds="events", source="", form="", rows=rows, counts=counts)


def _added_up(sampled: Account, parts: Sequence[Account]) -> Account:
    rows: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for each in parts:
        rows.update(each.rows)
        counts.update(each.counts)
    rejections = [f"{Path(each.source).name}, {why}" for each in parts for why in each.rejections]
    return sampled.copy_with(
        rows=dict(rows), counts=dict(counts), rejections=rejections[:LISTED_REJECTIONS]
    )
