"""One worker's application."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from nextpick import __version__
from nextpick.server import metrics
from nextpick.server.batching import RequestQueue
from nextpick.server.guard import OPEN_PATHS, Guard
from nextpick.server.routes import lists, records, status, widget
from nextpick.server.routes.responses import refuse
from nextpick.server.served import Served
from nextpick.server.setup import Setup
from nextpick.support.errors import NextpickError

KEY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Return the schema with the API keys added, as the guard checks those and not FastAPI."""
        described = super().openapi()
        described["components"]["securitySchemes"] = KEY_SCHEMES
        either: list[dict[str, list[str]]] = [{name: []} for name in KEY_SCHEMES]
        if not self.state.has_key:
            either.append({})
        for path, operations in described["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if path in OPEN_PATHS else either
        return described


def create_app(model: Path, database: str, key: str | None = None, **more: Any) -> FastAPI:
    """Return one worker's application. The arguments are the fields of a Setup."""
    setup = Setup(model, database, key, **more)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        gc.disable()  # a large store's rows would set off one search for garbage after another
        try:
            served = Served(setup)
        finally:
            gc.enable()
        with closing(served), closing(RequestQueue(served)) as app.state.queue:
            yield

    # The interactive docs are left out, since they load scripts from elsewhere.
    app = _App(
        title="nextpick", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.state.has_key = setup.key is not None
    for part in lists, records, status, widget:
        app.include_router(part.routes)
    if setup.storefront:
        app.include_router(widget.storefront_routes)
    app.add_exception_handler(NextpickError, refuse)
    app.add_exception_handler(RequestValidationError, refuse)
    app.add_middleware(Guard, key=setup.key, public_key=setup.public_key)
    if setup.key:  # Keys and tokens are no cookies, so no other site can act for a visitor.
        app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=list(setup.trusted_proxies))
        app.add_middleware(
            CORSMiddleware,
            allow_origins=["*"],
            allow_methods=["GET", "POST"],
            allow_headers=["*"],  # a page's monitoring adds its own, such as traceparent
            expose_headers=["Retry-After"],
        )
    app.add_middleware(metrics.Timing)
    return app
