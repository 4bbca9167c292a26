"""The routes that answer with lists."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from nextpick.data.results import rows_of
from nextpick.feedback.database import Unavailable
from nextpick.feedback.list_log import ShownList
from nextpick.lists.askers import Asker
from nextpick.request import Request as Defaults
from nextpick.server import messages, metrics
from nextpick.server.batching import Overloaded, RequestQueue
from nextpick.server.browsers import NOT_PUBLIC, Forbidden, check_question
from nextpick.server.paging import page_mark, shown_by_rank
from nextpick.server.questions import Question
from nextpick.server.routes.responses import (
    PROBLEMS,
    as_json,
    browser_of,
    model_of,
    queue_of,
    refuse_users_as_sessions,
)
from nextpick.support.errors import NextpickError

routes = APIRouter(responses=PROBLEMS)


@routes.get("/v1/recommend", response_model=messages.Recommendations)
async def recommend(request: Request, asked: Annotated[messages.ListQuery, Query()]) -> Response:
    """The best items for a user, for the visitor that a session is, or for a newcomer."""
    return await _list(request, Question.of(asked))


@routes.post("/v1/recommend", response_model=messages.Recommendations)
async def recommend_for(request: Request, asked: messages.ListRequest) -> Response:
    """The same, with recent items, a basket, a profile, list controls and paging."""
    return await _list(request, Question.of(asked))


@routes.get("/v1/similar", response_model=messages.SimilarItems | messages.Users)
async def similar(request: Request, asked: Annotated[messages.SimilarQuery, Query()]) -> Response:
    """The items most like an item, given by its id or title, or the users most like a user.

    With both, the items like that item that suit that user.
    """
    if asked.item is not None:
        return await _list(request, Question.of(asked, "similar"))
    if browser_of(request):
        raise Forbidden(NOT_PUBLIC)
    if asked.user is None or asked.placement or asked.show:
        raise NextpickError("Give item, user or both. A placement and show need an item.")
    users, notes = await queue_of(request).ask(
        lambda rec: rec.similar_users(asked.user, asked.k or Defaults.k, asked.where)
    )
    return as_json({"items": rows_of(users)}, notes)


@routes.post("/v1/rerank", response_model=messages.Recommendations)
async def rerank(request: Request, asked: messages.RerankRequest) -> Response:
    """All of the given items, best first. Only hard rules, hiding, stock and expiry remove any."""
    return await _list(request, Question.of(asked, "rerank"))


@routes.get("/v1/audience", response_model=messages.Users)
async def audience(request: Request, asked: Annotated[messages.AudienceQuery, Query()]) -> Response:
    """The users most likely to want an item that they have not seen."""
    users, notes = await queue_of(request).ask(
        lambda rec: rec.audience(asked.item, asked.k, repeat=asked.repeat)
    )
    return as_json({"items": rows_of(users)}, notes)


@routes.get("/v1/search", response_model=messages.Recommendations)
async def search(request: Request, asked: Annotated[messages.SearchQuery, Query()]) -> Response:
    """The items that match a text. The user's taste decides among those that match alike."""
    return await _list(request, Question.of(asked, "search"))


async def _list(request: Request, question: Question) -> Response:
    asked, queue = question.asked, queue_of(request)
    asker, logger = Asker.of(asked.user, asked.session), queue.served.logger
    if browser := browser_of(request):
        asker, question = browser.asker(*asker), replace(question, is_public=True)
        placement, data = queue.served.placements.named(asked.placement), model_of(request).data
        check_question(data, placement, question.options, (asked.k or 0) + question.offset)
        await refuse_users_as_sessions(request, [] if browser.user else [asker.session])
    mark, is_logged = "", bool(queue.served.setup.log_days and any(asker) and not asked.preview)
    if is_logged and question.use in ("one", "search"):
        mark = page_mark(asked, question.options, question.offset)
    if mark and question.is_page:
        user_id = asker.id_in(model_of(request).data)
        recent = await _written(queue, user_id) if question.offset else []
        question = replace(question, paged=shown_by_rank(mark, recent))
    rows, origins, notes, user_id, assignment = await queue.list_for(asker, question, browser)
    list_id = logger.new_id(mark)
    if not asked.preview:
        client = browser.client if browser and browser.key == "public" else None
        item_ids = [row["item_id"] for row in rows]
        logger.add(list_id, user_id, asked.placement, assignment, item_ids, origins, client)
    if mark and question.is_page:  # another worker may be asked for the next one at once
        await _written(queue)
    if question.use == "one" and not asked.preview:
        metrics.count_list(rows)
    return as_json({"items": rows, "list_id": list_id, "variant": assignment.variant}, notes)


async def _written(queue: RequestQueue, user_id: str | None = None) -> list[ShownList]:
    """Write the waiting lists and return this user's newest, if the store can be reached."""
    with suppress(Unavailable, Overloaded):
        return await queue.write(lambda _: queue.served.logger.recent(user_id))
    return []
