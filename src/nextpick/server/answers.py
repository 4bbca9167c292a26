"""The rows that answer each kind of question."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nextpick.data.fields import Field, Labels
from nextpick.data.queries import Queries
from nextpick.kernels.masks import unpacked
from nextpick.recommender import Recommender
from nextpick.request import OPTIONS, Request
from nextpick.server.messages import LARGEST_K, Asker, rows_of
from nextpick.support.errors import NextpickError

LISTED_VALUES = 200

Rows = list[dict[str, Any]]


def plain_lists(
    rec: Recommender, askers: Sequence[Asker], k: int, where: Sequence[str]
) -> list[Rows]:
    """Several users' lists at once, which costs far less than one by one."""
    queries = Queries.of_ids(rec.data, [each.id_in(rec.data) for each in askers])
    columns = rec.pipeline.rows(queries, Request(k, where=where), np.arange(len(askers)), True)
    lists: list[Rows] = [[] for _ in askers]
    for row in rows_of(columns):
        lists[row["user_id"]].append(row)
        row["user_id"] = askers[row["user_id"]].user
    return lists


def one_list(rec: Recommender, asked: Any) -> Rows:
    if asked.k + asked.offset > LARGEST_K:
        raise NextpickError(f"k and offset together may be {LARGEST_K} at most.")
    who = Asker.of(asked.user, asked.session)
    request = Request.of(asked.k + asked.offset, {name: getattr(asked, name) for name in OPTIONS})
    history = who.id_in(rec.data)
    # A visitor is new as a matter of course, which needs no note.
    rows = rows_of(rec.one_list(history if who.user or rec.knows(history) else None, request))
    return [row | {"user_id": who.user} for row in rows[asked.offset :]]


def titles_like(rec: Recommender, text: str, k: int) -> Rows:
    """Among the items that anyone may be shown."""
    items = rec.data.items
    anyone = Queries.of_ids(rec.data, [""])
    (permitted,) = unpacked(rec.pipeline.permissions.permitted(anyone, rec.data.shown), len(items))
    found = dict.fromkeys([*items.matches(text), *items.search(text, len(items))])
    shown = [item for item in found if permitted[item]][:k]
    return [{"item_id": items.ids[item], "title": items.titles[item]} for item in shown]


def description(rec: Recommender) -> dict[str, Any]:
    data, model = rec.data, rec.model
    fields = [
        {"name": name, "kind": field.kind, "values": _choices(field)}
        for name, field in data.items.fields.items()
    ]
    return {
        "model": model.name,
        "settings": repr(model),
        "report": model.report(),
        "users": int(data.is_customer.sum()),
        "items": len(data.items),
        "fields": fields,
    }


def _choices(field: Field) -> list[str]:
    if isinstance(field, Labels) and field.kind != "text":
        return sorted(field.labels[field.members.column_counts() > 0])[:LISTED_VALUES]
    return []
