"""Prometheus metrics, added up over the workers."""

import os
import time
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_registry = CollectorRegistry()
_REQUESTS = Histogram(
    "nextpick_request_seconds",
    "Time to answer",
    ["route", "status"],
    buckets=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10),
    registry=_registry,
)
EVENTS = Counter("nextpick_events", "Events stored", registry=_registry)
LISTS = Counter(
    "nextpick_lists", "Lists, by the source of their first row", ["source"], registry=_registry
)
RELOADS = Counter("nextpick_model_reloads", "Replaced model files", ["outcome"], registry=_registry)


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(_registry)
    everyone = CollectorRegistry()
    multiprocess.MultiProcessCollector(everyone)
    return generate_latest(everyone)


@cache
def labelled(metric: Any, *labels: object) -> Any:
    return metric.labels(*labels)


class Timing:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self.app(scope, receive, sending)
        finally:
            # The route and not the path, or every mistyped address would be a new series.
            route = getattr(scope.get("route"), "path", "other")
            labelled(_REQUESTS, route, status).observe(time.perf_counter() - started)
