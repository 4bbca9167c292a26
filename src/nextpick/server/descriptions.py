"""What the dashboard is told of a model."""

from typing import Any

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field, Labels
from nextpick.lists.cards import card_layout
from nextpick.recommender import Recommender
from nextpick.server.plain_words import choice_of

LISTED_VALUES = 200

Rows = list[dict[str, Any]]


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
