"""Small tables of ids that commands take."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field
from nextpick.reading import headers
from nextpick.reading.added_events import read_context, table_like_events
from nextpick.reading.columns.event_roles import event_roles
from nextpick.reading.columns.roles import Chosen, only
from nextpick.reading.columns.two_parts import join_parts
from nextpick.reading.columns.values import as_numbers, ids_by_row
from nextpick.reading.formats.sources import Source, read_table
from nextpick.reading.plan import ReadPlan
from nextpick.reading.table import Spelling, Table
from nextpick.support.arrays import Texts, look_up
from nextpick.support.deferred import pd
from nextpick.support.errors import NextpickError

_IDS_ONLY = dict.fromkeys(["rating", "weight", "time", "age", "event", "label", "position"], "none")


def read_pairs(
    source: Source, columns: Chosen | None, data: Dataset, context: Mapping[str, Field]
) -> tuple[Texts, Texts, dict[str, Field]]:
    """Return every row's user, item and context, in order. A blank id is ""."""
    table, plan = table_like_events(source, _IDS_ONLY | dict(columns or {}), data)
    roles = plan.roles
    if "user" not in roles and data.has_histories:
        raise NextpickError(f"{table.source} has no user column. Pass --column user=NAME.")
    join_parts(table, roles)
    table.note_rejections()
    users = np.full(len(table), "", object)
    if "user" in roles:
        users = ids_by_row(table, roles["user"][0])
    return users, ids_by_row(table, roles["item"][0]), read_context(table, context)


def read_queries(source: Source) -> list[str]:
    """Return the texts in a table's column `query`, less the blank ones."""
    table = read_table(source, known=["query"])
    if not (named := headers.surest(table.names, ["query"])):
        raise NextpickError(f"{table.source} needs the column query.")
    table.note_rejections()
    return list(filter(None, ids_by_row(table, named[0]).tolist()))


def read_lists(source: Source) -> pd.DataFrame:
    """Return another system's lists as user, item and rank.

    They are ordered by its ranks, its scores or its rows.
    """
    table = ReadPlan().open(source, None, Spelling())
    roles = event_roles(table, _IDS_ONLY, {})
    if "user" not in roles:
        raise NextpickError(f"{table.source} needs the columns user_id, item_id and rank.")
    table.note_rejections()
    lists = pd.DataFrame({role: ids_by_row(table, roles[role][0]) for role in ("user", "item")})
    for pattern, sign in (("rank|position|pos", 1), ("score|prediction|relevance", -1)):
        if named := headers.surest(table.names, [pattern]):
            column = table.column(named[0])
            order = sign * look_up(as_numbers(table, column), column.codes, np.nan)
            if np.isnan(order).any():
                line = table.lines[int(np.isnan(order).argmax())]
                raise NextpickError(
                    f"{table.source}, {table.unit} {line}: {column.name} is not a number."
                )
            lists = lists.iloc[np.argsort(order, kind="stable")]
            break
    if (repeats := lists.duplicated()).any():
        user, item = lists[repeats].iloc[0]
        raise NextpickError(f"{table.source}: the list of user {user!r} holds {item!r} twice.")
    return lists.assign(rank=lists.groupby("user").cumcount())


def read_id_column(source: Source, role: str) -> list[str]:
    """Return the distinct users or items of a table, in order."""
    table = read_table(source)
    table.note_rejections()
    visitors = headers.EVENT_ROLES["session"] if role == "user" else []
    name = _column_for(table, role, [*headers.EVENT_ROLES[role], *visitors, "id"])
    return [each for each in dict.fromkeys(ids_by_row(table, name or table.names[0])) if each]


def read_ids_by_row(source: Source, role: str) -> tuple[Texts, Texts | None]:
    """Return every row's user or item, as `role` says, and the other if the table has that too."""
    table = read_table(source)
    table.note_rejections()
    other_role = "item" if role == "user" else "user"
    tiers = headers.ITEM_IDS if role == "user" else headers.EVENT_ROLES["user"]
    other = _column_for(table, other_role, tiers)
    bare_id = ["id"] if role == "user" or not other else []
    own = _column_for(table, role, [*headers.EVENT_ROLES[role], *bare_id])
    if not own and (other or len(table.names) > 1):
        raise NextpickError(
            f"{table.source} needs a column {role}_id, with or without {other_role}_id."
        )
    return ids_by_row(table, own or table.names[0]), ids_by_row(table, other) if other else None


def _column_for(table: Table, role: str, tiers: headers.Tiers) -> str | None:
    return next(iter(only(table, role, headers.surest(table.names, tiers))), None)
