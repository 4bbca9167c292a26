"""The routes that say how the server is doing, and its page."""

import threading
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from nextpick.feedback.results import LONGEST_WINDOW, results_in
from nextpick.retraining.outcome import last_outcome
from nextpick.server import answers, messages, metrics
from nextpick.server.batching import LONGEST_WAIT, Overloaded
from nextpick.server.routes.responses import PROBLEMS, as_json, queue_of

_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_one_at_a_time = threading.Lock()  # since each holds the whole log in memory

routes = APIRouter(responses=PROBLEMS)


@routes.get("/v1/results", response_model=messages.Results)
def results(
    request: Request, window: Annotated[float, Query(ge=0, le=LONGEST_WINDOW)] = 24
) -> Response:
    """What the lists have achieved. An event without a list_id is credited to a list from up to
    `window` hours before it."""
    served = queue_of(request).served
    if not _one_at_a_time.acquire(timeout=LONGEST_WAIT):
        raise Overloaded
    try:
        served.logger.write()
        found = results_in(served.store, served.control.recommender.data.interpretation, window)
    finally:
        _one_at_a_time.release()
    tables = {"items": found.totals, "days": found.days, "comparisons": found.comparisons}
    rows = {name: messages.rows_of(table) for name, table in tables.items()}
    for row in rows["items"] + rows["days"]:
        row["placement"] = row["placement"] or None
    return as_json({**rows, "verdicts": found.verdicts})


@routes.get("/v1/model")
async def describe(request: Request) -> dict[str, Any]:
    """The model, how it was chosen, the catalogue's fields, the placements and the variants."""
    served = queue_of(request).served
    described, _ = await queue_of(request).ask(answers.description)
    around = {"placements": [*served.placements.by_name], "variants": served.setup.shares.everyone}
    return described | around


@routes.get("/health")
async def health(request: Request) -> dict[str, str]:
    """200 while the server is up, with the last known state of the store and of its files."""
    served = queue_of(request).served
    store = "writes fail" if served.store.writes_fail else "ok"
    state = {
        "status": "ok",
        "feedback_store": store if served.control.store_works else "unavailable",
        "model_file": "refused" if any(w.refusal for w in served.watchers.values()) else "ok",
    }
    if served.setup.placements:
        state["placements_file"] = "refused" if served.placements_file.refusal else "ok"
    if served.setup.variants:
        state["variants"] = "paused" if served.is_paused else "ok"
    return state


@routes.get("/metrics", response_class=Response)
def prometheus(request: Request) -> Response:
    served = queue_of(request).served
    written_at = {name: each.written_at for name, each in served.watchers.items()}
    text = metrics.exposition(written_at, last_outcome(served.setup.model))
    return Response(text, media_type=CONTENT_TYPE_LATEST)


async def page(request: Request) -> Response:
    name, kind = _PAGE[request.scope["path"]]
    contents = files("nextpick.server").joinpath("page", name).read_bytes()
    return Response(contents, 200, _PAGE_HEADERS, kind)


for _path in _PAGE:
    routes.add_api_route(_path, page, include_in_schema=False)
