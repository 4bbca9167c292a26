"""The routes that say how the server is doing, and its dashboard."""

import threading
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from nextpick.data.results import rows_of
from nextpick.feedback.experiments.results import LONGEST_WINDOW, results_in
from nextpick.lists.placements import Placement
from nextpick.request import OPTIONS_FOR
from nextpick.retraining.outcome import last_outcome
from nextpick.server import dashboard_files, descriptions, messages, metrics
from nextpick.server.batching import LONGEST_WAIT, Overloaded
from nextpick.server.plain_words import model_in_words
from nextpick.server.routes.responses import PROBLEMS, as_json, queue_of
from nextpick.server.troubles import troubles_of

KEEPS_FAILING = 2  # retrainings in a row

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
        found = results_in(served.store, served.control.recommender.data, window)
    finally:
        _one_at_a_time.release()
    tables = {
        "items": found.totals,
        "days": found.days,
        "comparisons": found.comparisons,
        "tests": found.tests,
    }
    rows = {name: rows_of(table) for name, table in tables.items()}
    for row in rows["items"] + rows["days"]:
        row["placement"] = row["placement"] or None
    return as_json({**rows, "verdicts": found.verdicts})


@routes.get("/v1/model")
async def describe(request: Request) -> dict[str, Any]:
    """The model, how it was chosen, the catalogue's fields, the placements and the variants."""
    served = queue_of(request).served
    described, _ = await queue_of(request).ask(descriptions.description)
    placements, watchers = served.placements.by_name, served.watchers
    return described | {
        "placements": [*placements],
        "placement_options": {name: _options_of(each) for name, each in placements.items()},
        "shelf_options": {
            name: [*map(_options_of, each)] for name, each in served.placements.by_page.items()
        },
        "options_for": {use: OPTIONS_FOR[use] for use in ("similar", "search")},
        "public_key": served.setup.public_key,
        "storefront": served.setup.storefront,
        "log_days": served.setup.log_days,
        "variants": served.setup.shares.everyone,
        "variant_methods": {
            name: model_in_words(each.live.recommender.model) for name, each in watchers.items()
        },
    }


def _options_of(placement: Placement) -> dict[str, Any]:
    """Return a placement's options. Its tables of exclusions and of wording become True."""
    options = {n: n in ("exclude_from", "wording") or each for n, each in placement.options.items()}
    own = "k", "give_way_after", "public_reasons", "shelves", "heading", "per"
    return {name: getattr(placement, name) for name in own} | options


@routes.get("/v1/status")
async def status(request: Request) -> dict[str, Any]:
    """What is wrong and why, and a revision that changes with the models, the placements and the
    feedback."""
    served = queue_of(request).served
    revision, _ = await queue_of(request).ask(lambda _: served.revision)
    return {"revision": revision, "troubles": [each._asdict() for each in troubles_of(served)]}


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
    if served.placements.files or served.placements_file.refusal:
        state["placements_file"] = "refused" if served.placements_file.refusal else "ok"
    if served.setup.variants:
        state["variants"] = "paused" if served.is_paused else "ok"
    if outcome := last_outcome(served.setup.model):
        state["retraining"] = "ok" if outcome.ending == "replaced" else outcome.ending
        state["status"] = "degraded" if outcome.failures >= KEEPS_FAILING else "ok"
    return state


@routes.get("/metrics", response_class=Response)
def prometheus(request: Request) -> Response:
    served = queue_of(request).served
    written_at = {name: each.written_at for name, each in served.watchers.items()}
    text = metrics.exposition(written_at, last_outcome(served.setup.model))
    return Response(text, media_type=CONTENT_TYPE_LATEST)


async def page(request: Request) -> Response:
    file = dashboard_files.BY_PATH[request.scope["path"]]
    return Response(
        file.read_bytes(), 200, dashboard_files.HEADERS, dashboard_files.media_type(file)
    )


for _path in dashboard_files.BY_PATH:
    routes.add_api_route(_path, page, include_in_schema=False)
