"""What a browser may ask and post. Whatever has the public key or a token is taken for one."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from nextpick.data.dataset import Dataset
from nextpick.data.meaning.actions import Action
from nextpick.data.products.offers import IN_MARKET
from nextpick.data.rules.conditions import Condition, parse_conditions
from nextpick.lists.askers import Asker
from nextpick.lists.placements import Placement
from nextpick.live.changes import Event
from nextpick.live.validating import validate_events
from nextpick.request import OPTIONS, OPTIONS_FOR, as_list
from nextpick.support.errors import NextpickError, listing, note

SHORTEST_SESSION = 16  # characters
MOST_ROWS = 50  # of a placement without k
MOST_NAMED, MOST_CONDITIONS = 200, 20  # in one option
MOST_QUANTITY = 100  # times the usual one

NOT_PUBLIC = "This key may only ask for placements and post events."
NEEDS_A_TOKEN = "To act for a user, send their token, from POST /v1/tokens."


class Forbidden(NextpickError):
    """The caller's key does not permit this."""


class Browser(NamedTuple):
    """The sender of a request that came with the public key or a token."""

    client: int  # a number for its address or, with a token, for its user
    user: str | None = None  # whom its token acts for

    @property
    def key(self) -> Literal["public", "token"]:
        """The kind of key that it sent."""
        return "public" if self.user is None else "token"

    def asker(self, user: str | None, session: str | None) -> Asker:
        """Return whom a request is for, or refuse someone that this browser may not act for."""
        if user is not None and user != self.user:
            raise Forbidden(NEEDS_A_TOKEN)
        if self.user is None and session is not None:
            check_session(session)
        return Asker(self.user, session)

    def events(self, data: Dataset, rows: Sequence[dict[str, Any]]) -> list[Event]:
        """Return the rows as this browser's events, as of now, or refuse them all."""
        rules, own = data.interpretation, []
        for row in rows:
            user, _ = self.asker(row["user_id"], row["session"])
            if row["value"] is not None or (row["quantity"] or 0) < 0 or _is_of_a_sale(data, row):
                raise Forbidden(
                    "Purchases, refunds and values need the full key, so post them from your "
                    "backend. Give any other event a type, such as view."
                )
            quantity = row["quantity"] and min(
                row["quantity"], MOST_QUANTITY * rules.usual_quantity
            )
            own.append(row | {"user_id": user, "time": None, "quantity": quantity})

        def marked(event: Event) -> Event:
            is_shown = event.rating is None and rules.event_type(event.event or "")[0] == "shown"
            return event._replace(
                id=event.id and f" browser {event.id}",  # no id of the backend's starts so
                sender=self.key,
                client=None if is_shown else self.client,  # which has no say to use up
            )

        return list(map(marked, validate_events(data, own)))


def check_session(session: str) -> None:
    """Refuse a session's id that is short enough to be guessed."""
    if len(session) < SHORTEST_SESSION:
        raise Forbidden(
            f"A browser's session needs a random id of {SHORTEST_SESSION} characters or more, "
            "such as from crypto.randomUUID()."
        )


def on_shown_items(data: Dataset, events: Sequence[Event]) -> list[Event]:
    """Return the events on items that a list may hold, and make a note of the others."""
    are_kept = [_is_shown(data, each.item_id) for each in events]
    _note_unknown([e.item_id for e, kept in zip(events, are_kept, strict=True) if not kept], "kept")
    return [each for each, kept in zip(events, are_kept, strict=True) if kept]


def check_question(data: Dataset, placement: Placement, options: dict[str, Any], rows: int) -> None:
    """Refuse the options that a browser may not give, and a list that ends after too many rows."""
    if not placement.name:
        raise Forbidden(f"{NOT_PUBLIC} Name a placement.")
    for name, value in options.items():
        if value and name not in OPTIONS_FOR["public"]:
            raise Forbidden(f"{NOT_PUBLIC} It may not set {name}.")
        if OPTIONS[name].kind == "items" and name != "allow" and len(value) > MOST_NAMED:
            raise NextpickError(f"A browser may name {MOST_NAMED} items at most in {name}.")
    if placement.k is None and rows > MOST_ROWS:
        raise Forbidden(f"This key gets {MOST_ROWS} rows at most, unless the placement sets k.")
    if where := options.get("where"):
        shown = {
            name.casefold()
            for name in ("id", "product_id", "title", *placement.options.get("show", ()))
        }
        try:
            conditions = parse_conditions(where, data.items.offers.searchable)
        except NextpickError:  # whose message would tell an unknown field from a private one
            conditions = [Condition("", "=", "")]
        named = {each.field.casefold() for each in conditions}
        for whose, name in filter(None, (each.reference for each in conditions)):
            named.add(name.casefold() if whose == "this" or name.casefold() == "id" else "")
        if len(conditions) > MOST_CONDITIONS or not shown.issuperset(named):
            raise Forbidden(
                f"This key may give {MOST_CONDITIONS} conditions such as 'price < 5', on the "
                "fields that the placement shows."
            )


def with_shown_items(data: Dataset, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with their items as ids. To a browser, a hidden item is an unknown one."""
    options = dict(options)
    for option in [name for name in options if OPTIONS[name].kind == "items"]:
        found = {name: _shown_ids(data, name) for name in as_list(options[option])}
        _note_unknown([str(name) for name, ids in found.items() if not ids], f"used for {option}")
        most = None if option in ("allow", "exclude") else 1  # of the items with one title
        options[option] = [each for name in options[option] for each in found[name][:most]]
    return options


def shown_item(data: Dataset, name: str) -> str:
    """Return the id of the item that a browser names, or refuse one that is unknown or hidden."""
    if not (ids := _shown_ids(data, name)):
        raise NextpickError(f"No item is called {name!r}.")
    return ids[0]


def _shown_ids(data: Dataset, name: object) -> list[str]:
    return [each for each in data.items.ids_meant(name) if _is_shown(data, each)]


def _is_shown(data: Dataset, item_id: str) -> bool:
    return IN_MARKET not in item_id and any(
        data.eligibility.shown.offers[data.items.offers_named(item_id)]
    )


def _note_unknown(names: list[str], use: str) -> None:
    if names:
        note(f"Not in the catalogue, so not {use}: {listing(map(repr, dict.fromkeys(names)), 5)}.")


def _is_of_a_sale(data: Dataset, row: dict[str, Any]) -> bool:
    if row["event"] is None:
        return row["rating"] is None and data.interpretation.usual_action == Action.PURCHASE
    return data.interpretation.event_type(row["event"]).action == Action.PURCHASE
