"""The routes. Ids travel as parameters, since they may hold slashes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import model_validator
from pydantic_core import to_json

from nextpick import __version__
from nextpick.feedback.database import Unavailable
from nextpick.feedback.store import Store
from nextpick.recommender import Recommender
from nextpick.server import accepting, answers, messages, metrics
from nextpick.server.answers import Rows
from nextpick.server.batching import Overloaded, RequestQueue
from nextpick.server.guard import Guard
from nextpick.server.messages import LARGEST_BATCH, Asker, Id, Length, Text
from nextpick.server.reloading import Watcher
from nextpick.support.errors import NextpickError

_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": messages.Problem, "description": what}
    for status, what in {
        400: "The body is not JSON",
        401: "The API key is missing or wrong",
        403: "The request comes from another web site",
        413: "The body is too large",
        415: "The body is not JSON",
        422: "A mistake in the request; the message names it",
        503: "The server is overloaded, or the feedback store cannot be written",
    }.items()
}

routes = APIRouter(responses=_PROBLEMS)


class _Query(messages.Strict):
    user: Id | None = None
    k: Length = 10
    where: list[Text] = messages.Few

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A form or a template sends `user=` for nobody."""
        return {name: value for name, value in given.items() if value not in ("", [""])}


class WhoQuery(messages.Strict):
    user: Id | None = None
    session: Id | None = None


class ListQuery(_Query):
    session: Id | None = None


class SimilarQuery(_Query):
    item: Text | None = None


@routes.get("/v1/recommend", response_model=messages.Recommendations)
async def recommend(request: Request, asked: Annotated[ListQuery, Query()]) -> Response:
    """The best items for a user, for the visitor that a session is, or for a newcomer."""
    who = Asker.of(asked.user, asked.session)
    return _list(*await _queue(request).ask((asked.k, tuple(asked.where)), who))


@routes.post("/v1/recommend", response_model=messages.Recommendations)
async def recommend_for(request: Request, asked: messages.ListRequest) -> Response:
    """The same, with recent items, a basket, a profile, list controls and paging."""
    return _list(*await _queue(request).ask(lambda rec: answers.one_list(rec, asked)))


@routes.get("/v1/similar", response_model=messages.Similar)
async def similar(request: Request, asked: Annotated[SimilarQuery, Query()]) -> Response:
    """The items most like an item, given by its id or title, or the users most like a user.

    With both, the items like that item that suit that user.
    """
    if asked.item is None and asked.user is None:
        raise NextpickError("Give item, user or both.")

    def find(rec: Recommender) -> Rows:
        if asked.item is None:
            return messages.rows_of(rec.similar_users(asked.user, asked.k, asked.where))
        return messages.rows_of(
            rec.similar_items(asked.item, asked.k, user=asked.user, where=asked.where)
        )

    rows, notes = await _queue(request).ask(find)
    return _json({"items": rows}, notes)


@routes.get("/v1/search", response_model=messages.Titles)
async def search(request: Request, q: Text, k: Length = 10) -> Response:
    """The items whose titles are nearest to a text."""
    rows, _ = await _queue(request).ask(lambda rec: answers.titles_like(rec, q, k))
    return _json({"items": rows})


@routes.get("/v1/model")
async def describe(request: Request) -> dict[str, Any]:
    """The model, how it was chosen, and the catalogue's fields."""
    return (await _queue(request).ask(answers.description))[0]


@routes.post("/v1/events", response_model=messages.Accepted)
async def add_events(
    request: Request, events: Annotated[list[messages.NewEvent], Body(max_length=LARGEST_BATCH)]
) -> Response:
    """Store events. Once they are acknowledged they are on disk, and shape the next answer."""
    queue = _queue(request)
    data, store = queue.live.recommender.data, queue.live.store
    typed = accepting.typed_events(data, events)
    added = await queue.write(lambda: store.add_events(typed))
    metrics.EVENTS.inc(added)
    answer = {"accepted": added, "duplicates": len(typed) - added}
    return _json(answer, accepting.notes_on(data, typed))


@routes.post("/v1/items", response_model=messages.Accepted)
async def change_items(
    request: Request, items: Annotated[list[messages.NewItem], Body(max_length=LARGEST_BATCH)]
) -> Response:
    """Add, change or hide items."""
    queue = _queue(request)
    data, store = queue.live.recommender.data, queue.live.store
    await queue.write(lambda: store.change_items(accepting.typed_items(data, items)))
    return _json({"accepted": len(items)})


@routes.delete("/v1/users", response_model=messages.Accepted)
async def forget(request: Request, asked: Annotated[WhoQuery, Query()]) -> Response:
    """Erase the stored events of a user or a visitor, treat them as new, and leave them out of
    later training."""
    if (asked.user is None) == (asked.session is None):
        raise NextpickError("Give either user or session.")
    queue = _queue(request)
    data, store = queue.live.recommender.data, queue.live.store
    history = Asker.of(asked.user, asked.session).id_in(data)
    await queue.write(lambda: store.forget(history, data.visitor_id))
    return _json({"accepted": 1})


@routes.get("/health")
async def health(request: Request) -> dict[str, str]:
    """200 while the server is up, with the last known state of the store and the model's file."""
    live = _queue(request).live
    store = "writes fail" if live.store.writes_fail else "ok"
    return {
        "status": "ok",
        "feedback_store": store if live.store_works else "unavailable",
        "model_file": "refused" if request.app.state.watcher.refusal else "ok",
    }


@routes.get("/metrics", response_class=Response)
def prometheus() -> Response:
    return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


async def page(request: Request) -> Response:
    name, kind = _PAGE[request.scope["path"]]
    contents = files(__package__).joinpath("page", name).read_bytes()
    return Response(contents, 200, _PAGE_HEADERS, kind)


def create_app(model: Path, database: str, key: str | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        store = Store(database)
        app.state.watcher = watcher = Watcher(model, store)
        app.state.queue = queue = RequestQueue(watcher.live)
        watcher.adopt = lambda live: setattr(queue, "live", live)
        watcher.start()
        yield
        watcher.stopping.set()
        watcher.join()
        queue.close()
        store.close()

    # The interactive docs are left out, since they load scripts from elsewhere.
    app = FastAPI(
        title="nextpick", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.include_router(routes)
    for path in _PAGE:
        app.add_api_route(path, page, include_in_schema=False)
    app.add_exception_handler(NextpickError, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)
    app.add_middleware(Guard, key=key)
    app.add_middleware(metrics.Timing)
    return app


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return _json({"detail": _in_words(error.errors()[0])}, status=422)
    if isinstance(error, Unavailable | Overloaded):
        response = _json({"detail": str(error)}, status=503)
        response.headers["Retry-After"] = "1"
        return response
    return _json({"detail": str(error)}, status=422)


def _in_words(mistake: dict[str, Any]) -> str:
    if mistake["type"] == "list_type" and mistake["loc"] == ("body",):
        return "Send a list of objects, even for one: [{...}]."
    return f"{'.'.join(map(str, mistake['loc']))}: {mistake['msg'].removeprefix('Value error, ')}"


def _queue(request: Request) -> RequestQueue:
    return request.app.state.queue


def _list(rows: Rows, notes: list[str]) -> Response:
    metrics.labelled(metrics.LISTS, rows[0]["source"] if rows else "none").inc()
    return _json({"items": rows}, notes)


def _json(content: dict[str, Any], notes: list[str] | None = None, status: int = 200) -> Response:
    if "detail" in content:  # it may quote half of a surrogate pair from the request
        content["detail"] = content["detail"].encode(errors="replace").decode()
    body = to_json(content | {"notes": notes} if notes else content)
    return Response(body, status, None, "application/json")
