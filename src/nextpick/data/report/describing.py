"""An item or a user as lists see them, in plain values."""

import time
from datetime import UTC, datetime
from typing import Any

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.meaning.actions import Action
from nextpick.data.queries import Queries
from nextpick.support.errors import NextpickError


def described_item(data: Dataset, item: object) -> dict[str, Any]:
    """Return an item's id, title, whether it is hidden, and its fields, given its id or title.

    For a product, or an item in several markets, they are those of its first offer, and `offers`
    has each one's.
    """
    items, offers, name = data.items, data.items.offers, data.items.id_of(item)
    rows = [row for row in items.offers_named(name) if offers.ids[row] not in data.removed]
    if not rows:
        raise NextpickError(f"The item {name!r} has been removed.")
    tests, shown = data.eligibility.on_sale(time.time()), data.eligibility.shown.offers

    def described(row: int, is_on_sale: bool) -> dict[str, Any]:
        fields = {name: field.plain(row) for name, field in offers.fields.items()}
        own = {"item_id": offers.ids[row], "title": offers.titles[row], "hidden": not shown[row]}
        if "product" in items.roles:
            own["product_id"] = items.product_ids[items.position[name]]
        own |= {"on_sale": is_on_sale} if tests else {}
        return own | fields | own  # these come first, and no field of the same name replaces one

    every = list(map(described, rows, data.eligibility.passing(tests, np.array(rows)).tolist()))
    return every[0] | ({"offers": every} if len(every) > 1 else {})


def described_user(data: Dataset, user_id: str) -> dict[str, Any]:
    """Return a user's id, facts and history, which has an entry for each item, oldest first."""
    if not data.knows(user_id):
        raise NextpickError(f"No user has the id {user_id!r}.")
    query = Queries.of_ids(data, [user_id])
    names = dict.fromkeys([*data.users.fields, *query.recipients.facts])
    facts = {n: field.plain(0) for n in names if (field := query.user_field(data, n)) is not None}
    histories, interpretation = query.histories, data.interpretation
    events = histories.as_events()
    ratings, times = events.filled("rating").tolist(), histories.action_times().tolist()
    picked = _picked_items(data, user_id)

    def entry(at: int) -> dict[str, Any]:
        item, taste = events.item[at], histories.taste.values.item(at)
        action, count = histories.main_action(at, interpretation)
        is_dated = interpretation.dated and not np.isnan(times[at])
        return {
            "item_id": picked.get(item, data.items.product_ids[item]),
            **(
                {"product_id": data.items.product_ids[item]}
                if "product" in data.items.roles
                else {}
            ),
            "title": data.items.titles[item],
            "opinion": "liked" if taste > 0 else "disliked" if taste < 0 else "seen",
            "event": action.name.lower() if taste > 0 and action != Action.UNSTATED else None,
            "count": count,
            "rating": None if np.isnan(ratings[at]) else float(f"{ratings[at]:g}"),
            "time": datetime.fromtimestamp(times[at], UTC).isoformat() if is_dated else None,
        }

    moments = np.zeros(len(events)) if events.moment is None else np.fmax(events.moment, -np.inf)
    moments = np.where(np.isnan(times), moments, times)
    history = list(map(entry, np.argsort(moments, kind="stable").tolist()))
    return {"user_id": user_id, "facts": facts, "history": history}


def _picked_items(data: Dataset, user_id: str) -> dict[int, str]:
    """Return, by product, the id of the item that a user bought last, or else met last."""
    if (by_item := data.item_view()) is None:
        return {}
    histories = Queries.of_ids(by_item, [user_id]).histories
    offers = histories.taste.columns[np.lexsort((-histories.later, histories.picks().values))]
    products = data.items.products_of(offers).tolist()
    return dict(zip(products, by_item.items.ids[offers].tolist(), strict=True))
