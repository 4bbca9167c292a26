"""Folding a server's feedback into the data for the next model."""

import os

import numpy as np
import pandas as pd

from nextpick.arrays import Bools, flags, look_up, texts
from nextpick.data.account import Account
from nextpick.data.dataset import Dataset
from nextpick.data.entities import renumbered
from nextpick.data.events import Events
from nextpick.errors import NextpickError, log
from nextpick.feedback.meaning import as_events, hidden_after, item_tables
from nextpick.feedback.store import Store, digest
from nextpick.reading.additions import with_items

SAME_MOMENT = 60.0  # seconds between a shop's own record of an event and the server's


def with_feedback(data: Dataset, store: str | os.PathLike[str]) -> Dataset:
    """The data with a store's events and item changes, and without the users that it has forgotten.

    A model trained on it knows how far it has read, so a server counts nothing twice.
    """
    if data.events.context is not None:
        raise NextpickError("Feedback has no labels or context, so it cannot join rows that do.")
    opened = Store(os.fspath(store), create=False)
    try:
        last, stored, edits = opened.everything()
    finally:
        opened.close()
    if opened.identity in (data.feedback or {}):
        raise NextpickError(f"The feedback of {opened.name} is already in this data.")
    for table in item_tables(data, edits.items):
        data = with_items(data, table, {"id": "item_id"})[0]

    kept = np.flatnonzero(~flags(digest(each) in edits.forgotten for each in data.users.ids))
    users = look_up(renumbered(kept, len(data.users)), data.events.user, -1)
    earlier = data.events.but(user=users).take((users >= 0) | (data.events.user < 0))
    user_ids = texts(each.user_id for each in stored)
    grown = data.but(
        users=data.users.take(kept).admitting(user_ids),
        items=data.items.admitting(texts(each.item_id for each in stored)),
    )
    fresh = as_events(grown, stored, grown.users.positions(user_ids))
    fresh = fresh.take(fresh.item >= 0)
    repeated = _already_there(fresh, earlier)

    counts = {
        "For items that the data does not have": int((fresh.item >= len(data.items)).sum()),
        "Changes to items": len(edits.items),
        "Left out, of forgotten users": len(data.events) - len(earlier),
    }
    rows = {"used": int((~repeated).sum()), "already in the events": int(repeated.sum())}
    rows["merely shown, ignored or of an unknown type"] = len(stored) - len(fresh)
    account = Account(
        holds="feedback", source=opened.name, form="feedback store", rows=rows, counts=counts
    )
    log.info("\n".join(account.lines(full=False)))
    events = earlier.followed_by(fresh.take(~repeated))
    folded = Dataset.of(events, grown.items, grown.users, data.rules, [*data.accounts, account])
    return folded.but(
        hidden=hidden_after(data.hidden, edits.items),
        feedback=(data.feedback or {}) | {opened.identity: last},
    )


def _already_there(fresh: Events, earlier: Events) -> Bools:
    """Those with a row of the same user, item and rating, at the same moment if there are times."""

    def table(events: Events) -> pd.DataFrame:
        rating, time = (np.nan_to_num(events.filled(n), nan=-1e18) for n in ("rating", "time"))
        keys = pd.DataFrame(
            {"user": events.user, "item": events.item, "rating": rating.astype(str)}
        )
        return keys.assign(time=time, row=keys.index).sort_values("time", kind="stable")

    nearby = earlier.take(np.isin(earlier.user, fresh.user) & np.isin(earlier.item, fresh.item))
    if not len(nearby):
        return np.zeros(len(fresh), bool)
    matches = pd.merge_asof(
        table(fresh),
        table(nearby),
        on="time",
        by=["user", "item", "rating"],
        tolerance=SAME_MOMENT,
        direction="nearest",
    )
    return np.isin(np.arange(len(fresh)), matches.dropna(subset="row_y")["row_x"])
