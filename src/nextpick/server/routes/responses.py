"""What the routes share: the queue, JSON answers, and errors."""

import re
from collections.abc import Iterable
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json

from nextpick.feedback.database import Unavailable
from nextpick.lists.option_types import in_words
from nextpick.recommender import Recommender
from nextpick.server import messages
from nextpick.server.batching import Overloaded, RequestQueue
from nextpick.server.browsers import NEEDS_A_TOKEN, Browser, Forbidden

PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": messages.Problem, "description": what}
    for status, what in {
        400: "The body is not JSON",
        401: "The key or the token is missing, wrong or expired",
        403: "The request comes from another site or a proxy, or a browser may not make it",
        413: "The body is too large",
        415: "The body is not JSON",
        422: "A mistake in the request; the message names it",
        429: "A browser has asked too much; Retry-After says how long to wait",
        503: "The server is overloaded, or the feedback store cannot be written",
    }.items()
}


def queue_of(request: Request) -> RequestQueue:
    """Return the queue of the worker that handles a request."""
    return request.app.state.queue


def model_of(request: Request) -> Recommender:
    """Return the control's model. Only the thread that uses the models may ask it for lists."""
    return queue_of(request).served.control.recommender


def browser_of(request: Request) -> Browser | None:
    """Return the browser that sent a request, or None if it came with the full key."""
    return request.scope.get("browser")


async def refuse_users_as_sessions(request: Request, sessions: Iterable[str | None]) -> None:
    """Refuse a browser's sessions if one is a user's id.

    That can only be where the model's own users are sessions, so that the two share their ids.
    """
    data = model_of(request).data
    ids = [each for each in sessions if each and data.visitor_id(each) == each]
    if not ids:
        return
    if await queue_of(request).write(lambda store: store.has_signed_in(ids)):
        raise Forbidden(NEEDS_A_TOKEN)


def without_hints(message: str) -> str:
    """Return a message without its hints, which may name a hidden item, a field or a placement."""
    return re.sub(r" (Did you mean|Choose from:) .*", "", message, flags=re.S)


def as_json(content: dict[str, Any], notes: list[str] | None = None, status: int = 200) -> Response:
    """Return a JSON response of the content, and of the notes if there are any. NaN is null."""
    body = to_json(content | {"notes": notes} if notes else content, inf_nan_mode="null")
    return Response(body, status, None, "application/json")


async def refuse(request: Request, error: Exception) -> Response:
    """Return the response to an error: 403, 422 or 503, with its message as `detail`."""
    detail, status = str(error), 403 if isinstance(error, Forbidden) else 422
    if isinstance(error, RequestValidationError):
        detail = in_words(mistake := error.errors()[0])
        if mistake["type"] == "list_type" and mistake["loc"] == ("body",):
            detail = "Send a list of objects, even for one: [{...}]."
    elif isinstance(error, Unavailable | Overloaded):
        status = 503
    if browser_of(request):
        detail = "Try again shortly." if status == 503 else without_hints(detail)
    # It may quote half of a surrogate pair from the request.
    response = as_json({"detail": detail.encode(errors="replace").decode()}, status=status)
    if status == 503:
        response.headers["Retry-After"] = "1"
    return response
