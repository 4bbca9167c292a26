"""The routes that answer with lists."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from nextpick.data.results import rows_of
from nextpick.feedback.database import Unavailable
from nextpick.feedback.list_log import ShownList
from nextpick.lists.askers import Asker
from nextpick.request import USUAL_K
from nextpick.server import messages, metrics
from nextpick.server.batching import Listed, Overloaded, RequestQueue
from nextpick.server.browsers import NOT_PUBLIC, Browser, Forbidden, check_question
from nextpick.server.paging import page_mark, shown_by_rank
from nextpick.server.questions import Question, Shown
from nextpick.server.routes.query_route import QueryRoute
from nextpick.server.routes.responses import (
    PROBLEMS,
    as_json,
    browser_of,
    model_of,
    queue_of,
    refuse_users_as_sessions,
)
from nextpick.support.errors import NextpickError

routes = APIRouter(responses=PROBLEMS, route_class=QueryRoute)


@routes.get("/v1/recommend", response_model=messages.Recommendations)
async def recommend(
    request: Request, asked: Annotated[messages.RecommendQuery, Query()]
) -> Response:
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
        lambda rec: rec.similar_users(asked.user, asked.k or USUAL_K, asked.where)
    )
    return as_json({"items": rows_of(users)}, notes)


@routes.post("/v1/similar", response_model=messages.SimilarItems)
async def similar_to(request: Request, asked: messages.SimilarRequest) -> Response:
    """The items most like an item, with every option that similar items take."""
    return await _list(request, Question.of(asked, "similar"))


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


@routes.post("/v1/shelves", response_model=messages.Shelves)
async def shelves(request: Request, asked: messages.ShelvesRequest) -> Response:
    """The lists of one page, each with its heading. No product stands in two of them."""
    question = replace(Question.of(asked), is_for_shelves=True)
    listed = await queue_of(request).list_for(*await _permitted(request, question))
    shelves = [
        {
            "placement": each.placement,
            "heading": each.heading,
            "list_id": _logged(request, question, listed, each),
            "items": each.rows,
            "card": each.card,
        }
        for each in listed.lists
    ]
    return as_json({"shelves": shelves, "variant": listed.assignment.variant}, listed.notes)


async def _list(request: Request, question: Question) -> Response:
    asked, queue = question.asked, queue_of(request)
    asker, question, browser = await _permitted(request, question)
    mark, is_logged = "", bool(queue.served.setup.log_days and any(asker) and not asked.preview)
    if is_logged and question.use in ("one", "search"):
        mark = page_mark(asked, question.options, question.offset)
    if mark and question.is_page:
        user_id = asker.id_in(model_of(request).data)
        recent = await _written(queue, user_id) if question.offset else []
        question = replace(question, paged=shown_by_rank(mark, recent))
    listed = await queue.list_for(asker, question, browser)
    (shown,), variant = listed.lists, listed.assignment.variant
    list_id = _logged(request, question, listed, shown, mark)
    if mark and question.is_page:  # another worker may be asked for the next one at once
        await _written(queue)
    if question.use == "one" and not asked.preview:
        metrics.count_list(shown.rows)
    return as_json({"items": shown.rows, "list_id": list_id, "variant": variant}, listed.notes)


async def _permitted(
    request: Request, question: Question
) -> tuple[Asker, Question, Browser | None]:
    """Return a question's asker, the question and its browser. Refuse what that may not ask."""
    asked, placements = question.asked, queue_of(request).served.placements
    asker = Asker.of(asked.user, asked.session)
    if not (browser := browser_of(request)):
        return asker, question, None
    asker, rows = browser.asker(*asker), (asked.k or 0) + question.offset
    for placement in placements.shelves_of(asked.placement):
        check_question(model_of(request).data, placement, question.options, rows)
    await refuse_users_as_sessions(request, [] if browser.user else [asker.session])
    return asker, replace(question, is_public=True), browser


def _logged(
    request: Request, question: Question, listed: Listed, shown: Shown, mark: str = ""
) -> str:
    """Log a list unless it is a preview, and return its id."""
    logger, browser = queue_of(request).served.logger, browser_of(request)
    list_id = logger.new_id(mark)
    if not question.asked.preview:
        client = browser.client if browser and browser.key == "public" else None
        whose = listed.user_id, shown.placement, listed.assignment
        logger.add(list_id, *whose, [row["item_id"] for row in shown.rows], shown.origins, client)
    return list_id


async def _written(queue: RequestQueue, user_id: str | None = None) -> list[ShownList]:
    """Write the waiting lists and return this user's newest, if the store can be reached."""
    with suppress(Unavailable, Overloaded):
        return await queue.write(lambda _: queue.served.logger.recent(user_id))
    return []
