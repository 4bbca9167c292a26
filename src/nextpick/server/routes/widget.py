"""The routes of the widget's script, and of the storefront that is made of the widget."""

import html
import json
from functools import cache
from importlib.resources import files
from string import Template

from fastapi import APIRouter, Request, Response

from nextpick.lists.placements import Placement
from nextpick.server import dashboard_files
from nextpick.server.routes.responses import queue_of
from nextpick.server.setup import STOREFRONT_PLACEMENTS

SCRIPT_PATH = "/v1/widget.js"
STOREFRONT_FILES = {"/shop": "index.html", "/shop/shop.js": "shop.js", "/shop/shop.css": "shop.css"}

_FOLDER = files("nextpick.server") / "widget"
_SOURCES = "visitor.js", "requests.js", "cards.js", "impressions.js", "element.js"
_NEED_A_HISTORY = "again", "because", "viewed"
_SCRIPT_HEADERS = {
    "Cache-Control": "max-age=600",
    "Cross-Origin-Resource-Policy": "cross-origin",
    "X-Content-Type-Options": "nosniff",
}

routes, storefront_routes = APIRouter(include_in_schema=False), APIRouter(include_in_schema=False)


@routes.get(SCRIPT_PATH)
async def script(request: Request) -> Response:
    """The widget's sources as one script, with the number of shelves to keep room for."""
    placements = queue_of(request).served.placements
    # Anyone may read this, so it tells of no placement with a name of the owner's own.
    counts = {name: _counts(placements.by_page.get(name, [])) for name in STOREFRONT_PLACEMENTS}
    lines = ["(() => {", '"use strict";', f"const SHELF_COUNTS = {json.dumps(counts)};"]
    text = "\n".join([*lines, _joined(), "})();"])
    return Response(text, 200, _SCRIPT_HEADERS, "text/javascript")


def _counts(shelves: list[Placement]) -> dict[str, int]:
    """Return how many of the shelves a newcomer gets, and how many someone with a history."""
    for_all = (not (e.per or e.options.get("source") in _NEED_A_HISTORY) for e in shelves)
    return {"newcomer": sum(for_all), "known": len(shelves)}


@cache
def _joined() -> str:
    style = json.dumps((_FOLDER / "widget.css").read_text("utf-8"))
    sources = ((_FOLDER / name).read_text("utf-8") for name in _SOURCES)
    return "\n".join([f"const STYLE = {style};\n", *sources])


async def storefront(request: Request) -> Response:
    file = _FOLDER / "shop" / STOREFRONT_FILES[request.scope["path"]]
    key = html.escape(queue_of(request).served.setup.public_key or "")
    text = Template(file.read_text("utf-8")).safe_substitute(public_key=key)
    return Response(text, 200, dashboard_files.HEADERS, dashboard_files.media_type(file))


for _path in STOREFRONT_FILES:
    storefront_routes.add_api_route(_path, storefront)
