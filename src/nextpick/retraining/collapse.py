"""Signs that an export is broken, from a comparison with the one that the served model had."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Numbers
from nextpick.reading.plan import ReadPlan
from nextpick.support.arrays import Bools, Ints
from nextpick.support.errors import plural

LEAST_KEPT = 0.5  # of the pairs of a user and an item, in the time that both exports cover
LEAST_FILLED = 0.5  # of the rows that had a value in a field
LEAST_ON_SALE = 0.2  # of the products that were
FEWEST_PAIRS = 100


def signs_of_another_reading(before: ReadPlan, now: ReadPlan) -> Iterator[str]:
    """Yield each way in which an export did not fit the plan of the served model."""
    if lost := [role for role in before.roles if role not in now.roles]:
        yield f"the events no longer have a column for the {' or '.join(lost)}"
    if not before.is_whole:
        return
    old, new = _decisions(before), _decisions(now)
    for what in new:
        if new[what] != old.get(what, "none"):
            yield f"{what} would now be {new[what]}, where it was {old.get(what, 'none')}"
    # Where no standard scale holds the ratings, its top is the highest of them.
    was, scale = before.interpretation.scale, now.interpretation.scale
    if was and scale and not math.isclose(was.high, scale.high, rel_tol=0.15):
        yield f"the ratings' scale would now end at {scale.high:g}, where it ended at {was.high:g}"


def _decisions(plan: ReadPlan) -> dict[str, str]:
    rules = plan.interpretation
    decided: dict[str, Iterable[object]] = {
        **{f"the {role}": names for role, names in plan.roles.items()},
        "the catalogue's id": plan.item_roles.get("id", []),
        "the users' id": plan.user_roles.get("id", []),
        "the separator of a basket's items": map(repr, plan.separators.values()),
        "the id of guests": rules.guest_ids or [],
        "the code for no rating": {rules.unrated} - {None},
        "the code for no event": {rules.filler} - {None},
    }
    return {what: " and ".join(map(str, each)) or "none" for what, each in decided.items()}


def signs_of_lost_fields(before: Dataset, now: Dataset) -> Iterator[str]:
    """Yield each field that is gone, emptied or of another kind, and a stock that has vanished.

    Rules and placements go by fields, and a blank one can let anything through.
    """
    for whose, old, new in (
        ("items'", before.items.offers, now.items.offers),
        ("users'", before.users, now.users),
    ):
        rows = new.positions(old.ids)
        for name, field in old.fields.items():
            had = field.known & (rows >= 0)
            if name not in new.fields:
                yield f"the {whose} field {name} is gone"
            elif had.any() and new.fields[name].known[rows[had]].mean() < LEAST_FILLED:
                yield f"the {whose} field {name} has lost most of its values"
            elif had.any() and isinstance(field, Numbers) != isinstance(new.fields[name], Numbers):
                yield f"the {whose} field {name} is no longer a {field.kind}"
    yield from _sign_of_lost_stock(before, now)


def _sign_of_lost_stock(before: Dataset, now: Dataset) -> Iterator[str]:
    had, has = (
        int(each.eligibility.of(each.eligibility.on_sale(each.items.read_at)).products.sum())
        for each in (before, now)
    )
    if has < LEAST_ON_SALE * had and has < now.shown.sum() / 2:
        yield f"only {plural(has, now.items.noun)} would be on sale, where {had:,} were"


def sign_of_other_data(before: Dataset, now: Dataset) -> str | None:
    """Return a sign that most earlier pairs are gone, as when ids are spelled anew, or None."""
    pairs = before.histories.as_events()
    pairs = pairs.take(before.by_customers(pairs))  # visitors' events expire
    if pairs.time is not None and now.events.time is not None:  # an export may be a moving window
        pairs = pairs.take(~(pairs.time < np.nanmin(now.events.time)))
    if len(pairs) < FEWEST_PAIRS:
        return None
    if (kept := has_pairs(now, before, pairs.user, pairs.item).mean()) >= LEAST_KEPT:
        return None
    return f"only {kept:.0%} of the earlier pairs of a user and an item are still in the data"


def has_pairs(data: Dataset, other: Dataset, users: Ints, items: Ints) -> Bools:
    """Return a mask of the pairs, numbered as in the other Dataset, that its histories have."""
    users = data.users.positions(other.users.ids)[users]
    items = data.items.positions(other.items.ids)[items]
    known = (users >= 0) & (items >= 0)
    known[known] = data.histories.taste.has(users[known], items[known])
    return known
