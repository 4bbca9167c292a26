"""What the dashboard and the title search are told of a model."""

from dataclasses import replace
from typing import Any

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field, Labels
from nextpick.data.results import rows_of
from nextpick.lists.askers import Asker, Askers
from nextpick.lists.choosing import best_offers
from nextpick.lists.constraints import Constraints
from nextpick.lists.resolving import offers_meant
from nextpick.recommender import Recommender
from nextpick.request import Request
from nextpick.server.cards import card_layout
from nextpick.server.plain_words import choice_of

LISTED_VALUES = 200

Rows = list[dict[str, Any]]


def titles_like(rec: Recommender, text: str, k: int) -> Rows:
    """Return the id and title of up to `k` items nearest to `text` that anyone may be shown."""
    data, items, anyone = rec.data, rec.data.items, Askers.of(rec.data, [Asker()])
    named = offers_meant(items, [text])
    common = Constraints.of(data, rec.series, Request())
    (group,) = rec.pipeline.groups(anyone.queries, anyone.ids, Request(), common.filters)
    constraints = common.within(group.scope, group.rules, ())
    found = dict.fromkeys([*items.matches(text), *items.search(text, len(items))])
    products = np.array([each for each in found if constraints.allowed[each]][:k], np.int32)
    queries = replace(anyone.queries, named_offers=named if text in items.offers.position else ())
    (offers,) = best_offers(data, queries, products[None], constraints)
    rows = {"item_id": items.offers.ids[offers], "title": items.titles[products]}
    return rows_of(
        rows | ({"product_id": items.product_ids[products]} if "product" in items.roles else {})
    )


def description(rec: Recommender) -> dict[str, Any]:
    """Return for `/v1/model` a model's settings, sizes, fields and how it was chosen."""
    data, model = rec.data, rec.model
    fields = [
        {"name": name, "kind": field.kind, "values": _choices(field)}
        for name, field in data.items.offers.fields.items()
    ]
    return {
        "model": model.name,
        "settings": repr(model),
        "report": model.report(),
        "users": int(data.is_customer.sum()),
        "items": len(data.items),
        "counts": data.items.noun,
        "fields": fields,
        "card": card_layout(data.items.offers),
        "choice": choice_of(model),
        "example_users": _example_users(data),
    }


def _example_users(data: Dataset) -> list[str]:
    """Return a few users' ids, from a short history to a long one, for the dashboard to offer."""
    lengths = data.histories.taste.lengths
    rows = np.flatnonzero(data.is_customer[: len(lengths)] & (lengths > 0))
    rows = rows[:: len(rows) // 1000 + 1]
    by_length = rows[np.argsort(lengths[rows], kind="stable")]
    some = (by_length[int(share * len(rows))] for share in (0.2, 0.5, 0.8, 0.95) if len(rows))
    return [each for each in dict.fromkeys(data.users.ids[row] for row in some) if data.knows(each)]


def _choices(field: Field) -> list[str]:
    if isinstance(field, Labels) and field.kind != "text":
        return sorted(field.labels[field.members.column_counts() > 0])[:LISTED_VALUES]
    return []
