"""Which list each click, purchase and refund is owed to."""

from __future__ import annotations

import json
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain
from math import remainder
from typing import Literal, NamedTuple

import numpy as np
from sqlalchemy import exists, func, select

from nextpick.data.dataset import Dataset
from nextpick.data.fresh import Say
from nextpick.data.meaning.actions import Action
from nextpick.data.numbering import Numbering
from nextpick.feedback.list_log import ROWS_AT_ONCE, ListLog, ShownList
from nextpick.feedback.schema import columns_in, events
from nextpick.feedback.store import Store
from nextpick.live.changes import UNDOING, change_at
from nextpick.support.arrays import texts
from nextpick.support.deferred import pd
from nextpick.values.dates import FURTHEST_ZONE

Product = int | str  # its position or, if the model lacks it, the id
Kind = Literal["click", "purchase", "refund"]

CLOCK_SKEW = 3600.0  # seconds, between the hosts of workers
SLOW_CLOCK = 30.0  # by which a backend's may be behind
ZONE_STEP, POSTING = 900.0, 20.0  # zones are quarters of an hour apart, and posting takes seconds
ROUNDING = 1e-6  # of sums of money
MEASURES = ["clicks", "purchases", "revenue"]


class Reaction(NamedTuple):
    """A stored event that counts as a click, a purchase or a refund."""

    time: float
    arrived: float
    user_id: str
    item_id: str
    product: Product
    kind: Kind
    quantity: float | None
    value: float | None
    list_id: str | None
    id: str | None

    @property
    def latest(self) -> float:
        """The latest that it may have happened, if the clock that dated it was slow."""
        return min(self.time + SLOW_CLOCK, self.arrived)


@dataclass(frozen=True)
class Credited:
    """The logged lists with what they achieved, and all the sales.

    Users are numbered alike in both frames, and -1 is no user or one who was shown no list.
    """

    lists: pd.DataFrame  # time, user, client, variant, placement, test and the MEASURES
    sales: pd.DataFrame  # time, user, purchases and revenue, whether or not a list led to them


@dataclass(eq=False)
class _Purchase:
    sent: Reaction
    row: int | None  # of its list
    value: float  # as far as it stands, and so is the quantity
    quantity: float


def credited(store: Store, data: Dataset, window: float, until: float = np.inf) -> Credited | None:
    """Credit a store's events to its logged lists, and return the result, or None without lists.

    An event that names no list goes to the newest that showed its user the product, within `window`
    seconds before it. Only the events that arrived by `until` count.
    """
    log = ListLog(store.database).after(0, store.version) if store.version > 1 else ()
    if not (first := next(parts := (part for _, part in log), None)):
        return None
    since = change_at(first[0].time - CLOCK_SKEW)
    reactions = [e for e in _reactions(store, data, since) if e.arrived <= until]
    reactions.sort(key=lambda each: (each.kind == "refund", each.time))
    users, showings = Numbering(), _Showings(reactions, data.items.position)
    lists = _table(chain([first], parts), users, showings)
    totals, clicked, times = np.zeros((len(lists), len(MEASURES))), set(), lists["time"].to_numpy()
    bought: dict[tuple[str, Product], list[_Purchase]] = defaultdict(list)
    for each in reactions:
        if each.kind == "refund":
            _refund(bought[each.user_id, each.product], each, showings)
        elif each.kind == "purchase":
            purchase = _Purchase(
                each, showings.list_for(each, window), each.value or 0, each.quantity or 1
            )
            bought[each.user_id, each.product].append(purchase)
        elif (row := showings.list_for(each, window)) is not None:
            clicked.add((row, each.product))
    np.add.at(totals[:, 0], [row for row, _ in clicked], 1)
    sales = []
    for purchase in chain.from_iterable(bought.values()):
        sent, row, value = purchase.sent, purchase.row, purchase.value
        time = sent.latest if row is None else max(sent.latest, times[row])
        sales.append((time, users.get(sent.user_id, -1), 1, value))
        if row is not None:
            totals[row, 1:] += 1, value
    lists[MEASURES] = totals
    return Credited(
        lists, pd.DataFrame(sales, columns=["time", "user", *MEASURES[1:]], dtype=float)
    )


def _refund(purchases: list[_Purchase], refund: Reaction, showings: _Showings) -> None:
    """Take a refund off one user's purchases of its product, and remove those that it takes whole.

    The purchase whose id or list it names comes first, then that of its very item, and then the
    newest. The amount is the refund's value, or else
    its quantity, or else the whole of that first purchase.
    """

    def is_named(sent: Reaction) -> tuple[bool, bool]:
        by_id = bool(sent.id and refund.id == f"{UNDOING}{sent.id}")
        return by_id, bool(refund.list_id and refund.list_id == sent.list_id)

    named_row = showings.named_by(refund)
    earlier = [
        p for p in purchases if p.sent.time <= refund.time or p.sent.arrived <= refund.arrived
    ]
    if refund.list_id and named_row is None:  # its purchase may be older than the log
        earlier = [p for p in earlier if any(is_named(p.sent)) or not p.sent.list_id]
    earlier.sort(
        key=lambda p: (
            *is_named(p.sent),
            p.sent.item_id == refund.item_id,
            named_row is not None and p.row == named_row,
            p.sent.time <= refund.time,
        )
    )
    by = "quantity" if refund.value is None else "value"
    asked = getattr(refund, by)
    left = abs(asked) if asked is not None else earlier[-1].quantity if earlier else 0
    for purchase in reversed(earlier):
        if left < ROUNDING:
            return
        standing = getattr(purchase, by)
        share, left = left / standing if standing - left >= ROUNDING else 1, left - standing
        purchase.value, purchase.quantity = (
            (1 - share) * purchase.value,
            (1 - share) * purchase.quantity,
        )
        if share == 1:
            purchases.remove(purchase)


class _Showings:
    """Where the reactions' items were shown. Other items are passed over, to spare memory."""

    def __init__(self, reactions: list[Reaction], products: Mapping[str, int]) -> None:
        self._products = products
        self._of_user: dict[str | None, set[Product]] = defaultdict(set)
        self._of_list: dict[str | None, set[Product]] = defaultdict(set)
        for each in reactions:
            self._of_user[each.user_id].add(each.product)
            self._of_list[each.list_id].add(each.product)
        self._by_id: dict[tuple[str | None, Product], int] = {}
        self._by_user: dict[tuple[str | None, Product], list[tuple[float, int]]] = defaultdict(list)

    def add(self, row: int, shown: ShownList) -> None:
        """Record which of the reactions' items the list in this row showed."""
        of_user = self._of_user.get(shown.user_id, ())
        of_list = self._of_list.get(shown.list_id, ())
        ids = json.loads(shown.items) if of_user or of_list else ()
        for item in map(self._products.get, ids, ids):
            if item in of_list:
                self._by_id[shown.list_id, item] = row
            if item in of_user:
                insort(self._by_user[shown.user_id, item], (shown.time, row))

    def named_by(self, reaction: Reaction) -> int | None:
        """Return the row of the list that a reaction names, if that list showed its item."""
        return self._by_id.get((reaction.list_id, reaction.product))

    def list_for(self, reaction: Reaction, window: float) -> int | None:
        """Return the row of the list that a reaction is credited to, or None."""
        if (named := self.named_by(reaction)) is not None:
            return named
        showings = self._by_user.get((reaction.user_id, reaction.product), [])
        # A time in whole seconds may have been rounded down.
        for latest in reaction.time + reaction.time.is_integer(), reaction.latest:
            before = bisect_right(showings, (latest, np.inf))
            if before and reaction.time - showings[before - 1][0] <= window:
                return showings[before - 1][1]
        return None


def _table(parts: Iterable[list[ShownList]], users: Numbering, showings: _Showings) -> pd.DataFrame:
    names = {column: Numbering() for column in ("variant", "placement", "test")}
    frames, count = [], 0
    for part in parts:
        for row, shown in enumerate(part, count):
            showings.add(row, shown)
        count += len(part)
        columns = {
            "time": [each.time for each in part],
            "user": [-1 if each.user_id is None else users[each.user_id] for each in part],
            "client": [-1 if each.client is None else each.client for each in part],
        }
        coded = {c: n.of(texts(getattr(each, c) or "" for each in part)) for c, n in names.items()}
        frames.append(pd.DataFrame(columns | coded))
    table = pd.concat(frames, ignore_index=True)
    return table.assign(
        **{c: pd.Categorical.from_codes(table[c], n.names) for c, n in names.items()}
    )


def _reactions(store: Store, data: Dataset, after: int) -> Iterator[Reaction]:
    interpretation = data.interpretation

    @cache
    def kind_of(name: str | None, rating: float | None, is_negative: bool) -> Kind | None:
        usual, scale = Action(interpretation.usual_action), interpretation.scale
        if name is None and rating is not None:
            return "click" if scale and rating >= scale.liked_at else None
        meaning, action, _ = (
            ("interest", usual, 1) if name is None else interpretation.event_type(name)
        )
        if action == Action.PURCHASE and meaning in ("interest", "undo"):
            return "refund" if meaning == "undo" or is_negative else "purchase"
        return "click" if meaning == "interest" and not is_negative else None

    names = "change", "time", "user_id", "item_id", "event", "rating", "quantity", "value"
    query = select(*columns_in(store.version, events, *names, "list_id", "id", "say"))
    old, undone = events.alias(), func.substr(events.c.id, len(UNDOING) + 1)
    is_of_an_old_sale = exists().where(
        events.c.id.startswith(UNDOING),
        old.c.user_id == events.c.user_id,
        old.c.id == undone,
        old.c.change <= after,
    )
    query = query.where(~is_of_an_old_sale).order_by(events.c.change)
    while True:
        with store.database.transaction() as connection:
            rows = connection.execute(
                query.where(events.c.change > after).limit(ROWS_AT_ONCE)
            ).all()
        for change, at, user, item, name, rating, quantity, value, list_id, own_id, say in rows:
            kind, arrived = kind_of(name, rating, min(quantity or 0, value or 0) < 0), change / 1e6
            if kind and (not say or (say == Say.CAPPED and kind == "click")):
                yield Reaction(
                    _in_utc(at, arrived),
                    arrived,
                    user,
                    item,
                    data.items.position.get(item, item),
                    kind,
                    quantity,
                    value,
                    list_id,
                    own_id,
                )
        if len(rows) < ROWS_AT_ONCE:
            return
        after = rows[-1][0]


def _in_utc(time: float, arrived: float) -> float:
    """Return the time of an event's arrival if its own is that moment in some zone."""
    late = arrived - time
    is_zoned = POSTING < abs(late) <= FURTHEST_ZONE and abs(remainder(late, ZONE_STEP)) <= POSTING
    return arrived if is_zoned else time
