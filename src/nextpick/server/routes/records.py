"""The routes that read and change events, items and users."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request, Response

from nextpick.feedback.deleting import delete_events
from nextpick.feedback.list_log import ListLog
from nextpick.feedback.store import Store
from nextpick.kernels.pool import blocks_of
from nextpick.lists.askers import Asker
from nextpick.lists.option_types import LARGEST_BATCH, Id, Text
from nextpick.live import validating
from nextpick.reading.typed_values import number_or_time
from nextpick.server import messages, metrics
from nextpick.server.batching import Overloaded
from nextpick.server.browsers import Forbidden, check_session, on_shown_items
from nextpick.server.guard import Refusal
from nextpick.server.routes.responses import (
    PROBLEMS,
    as_json,
    browser_of,
    model_of,
    queue_of,
    refuse_users_as_sessions,
)
from nextpick.server.signing_in import meant_by
from nextpick.server.tokens import token_for
from nextpick.support.errors import NextpickError, naming

routes = APIRouter(responses=PROBLEMS)
_BATCH = Body(max_length=LARGEST_BATCH)
VALIDATED_AT_A_TIME, TURN = 250, 0.002  # events, and seconds between, which are for lists
EVENTS_A_MERGE = 50  # as which it counts in a rate limit


@routes.post("/v1/events", response_model=messages.Accepted)
async def add_events(
    request: Request, events: Annotated[list[messages.NewEvent], _BATCH]
) -> Response:
    """Store events. Once they are acknowledged they are on disk, and shape the next answer."""
    queue, data, rows = queue_of(request), model_of(request).data, list(map(vars, events))
    if browser := browser_of(request):
        typed = browser.events(data, rows)
        Refusal.check_wait(queue.served.limits.wait_to_post(browser.client, len(typed)))
        await refuse_users_as_sessions(request, [] if browser.user else (e.session for e in typed))
        kept, notes = await queue.ask(lambda rec: on_shown_items(rec.data, typed))
        added = await queue.write(lambda store: store.add_events(kept))
        metrics.EVENTS.inc(added)
        return as_json({"accepted": added, "duplicates": len(kept) - added}, notes)
    typed = []
    for block in blocks_of(len(rows), VALIDATED_AT_A_TIME):
        await asyncio.sleep(TURN * (len(rows) > VALIDATED_AT_A_TIME))
        typed += validating.validate_events(data, rows[block], block.start)
    added = await queue.add_events(typed)
    metrics.EVENTS.inc(added)
    if notes := validating.notes_on(data, typed):
        # In the queue, the model first takes in the items that have just been posted.
        with suppress(Overloaded):
            notes, _ = await queue.ask(lambda rec: validating.notes_on(rec.data, typed))
    return as_json({"accepted": added, "duplicates": len(typed) - added}, notes)


@routes.delete("/v1/events", response_model=messages.Deleted)
def delete(request: Request, asked: Annotated[messages.Deleting, Query()]) -> Response:
    """Delete the events of a span of time that one kind of key sent, as after a flood."""
    served, span = queue_of(request).served, []
    for name, given in ("since", asked.since), ("until", asked.until or time.time()):
        with naming(name):
            span.append(number_or_time(given, "date", model_of(request).data.interpretation))
    served.logger.write()
    return as_json({"deleted": delete_events(served.store, asked.key, *span)})


@routes.post("/v1/tokens", response_model=messages.Token)
async def new_token(request: Request, asked: messages.TokenRequest) -> Response:
    """A token, with which a browser acts for this user alone."""
    expires, secret = int(time.time() + 3600 * asked.hours), queue_of(request).served.token_secret
    return as_json({"token": token_for(str(asked.user), expires, secret), "expires": expires})


@routes.get("/v1/items", response_model=dict[str, Any])
async def read_item(request: Request, item: Text) -> Response:
    """An item's fields as they are served, by its id or title."""
    return as_json(*await queue_of(request).ask(lambda rec: rec.item(item)))


@routes.post("/v1/items", response_model=messages.Accepted)
async def change_items(
    request: Request, items: Annotated[list[messages.NewItem], _BATCH]
) -> Response:
    """Add, change or hide items."""
    queue, data = queue_of(request), model_of(request).data
    rows = [(str(each.item_id), each.model_dump(exclude={"item_id"})) for each in items]
    await queue.write(lambda store: store.change_items(validating.validate_items(data, rows)))
    return as_json({"accepted": len(items)})


@routes.delete("/v1/items", response_model=messages.Accepted)
async def remove_item(request: Request, item: Annotated[Id, Query()]) -> Response:
    """Remove an item or a product, until it is posted again or a newer catalogue has it."""
    queue, item_id = queue_of(request), str(item)
    removals, _ = await queue.ask(lambda rec: validating.validate_removal(rec.data, item_id))
    await queue.write(lambda store: store.change_items(removals))
    return as_json({"accepted": 1})


@routes.get("/v1/users", response_model=dict[str, Any])
async def read_user(request: Request, asked: Annotated[messages.Who, Query()]) -> Response:
    """The facts and the history of a user or a visitor, as they are served."""
    user_id = _id_of(asked, request)
    return as_json(*await queue_of(request).ask(lambda rec: rec.user(user_id)))


@routes.post("/v1/users", response_model=messages.Accepted)
async def change_users(
    request: Request, users: Annotated[list[messages.NewUser], _BATCH]
) -> Response:
    """Add or change facts about users. Rules go by them from the next answer on."""
    queue, rec = queue_of(request), model_of(request)
    facts = validating.validate_facts(rec.data, map(dict, users), rec.user_fields)
    await queue.write(lambda store: store.change_users(facts))
    return as_json({"accepted": len(users)})


@routes.post("/v1/users/merge", response_model=messages.Accepted)
async def merge_users(request: Request, asked: messages.SigningIn) -> Response:
    """A visitor has signed in: all that they have done becomes the customer's."""
    queue, browser = queue_of(request), browser_of(request)
    if browser:  # its token's user takes over a session that it knows the id of
        asked.into, _ = browser.asker(*Asker.of(asked.into))
        if asked.kind == "user":
            raise Forbidden("A token may merge only a session.")
        check_session(str(asked.visitor))
        Refusal.check_wait(queue.served.limits.wait_to_post(browser.client, EVENTS_A_MERGE))
        await refuse_users_as_sessions(request, [str(asked.visitor)])
        asked.kind = "session"
    if (customer := str(asked.into or "")) == "":
        raise NextpickError("into: give the customer's id.")
    (known, ids), _ = await queue.ask(lambda rec: meant_by(rec.data, asked))

    def merge(store: Store) -> None:
        queue.served.logger.write()
        was_shown = filter(ListLog(store.database).has_lists_for, ids)
        if (meant := known or next(was_shown, ids[0])) != customer:
            queue.served.merge(meant, customer)

    await queue.write(merge)
    return as_json({"accepted": 1})


@routes.delete("/v1/users", response_model=messages.Accepted)
async def forget(request: Request, asked: Annotated[messages.Who, Query()]) -> Response:
    """Erase all that is stored of a user or a visitor, treat them as new, and leave them out of
    later training."""
    user_id, data = _id_of(asked, request), model_of(request).data
    await queue_of(request).write(lambda store: store.forget(user_id, data.visitor_id))
    return as_json({"accepted": 1})


def _id_of(asked: messages.Who, request: Request) -> str:
    if (asked.user is None) == (asked.session is None):
        raise NextpickError("Give either user or session.")
    return Asker.of(asked.user, asked.session).id_in(model_of(request).data)
