"""Prometheus metrics, added up over the workers."""

import os
import time
from collections.abc import Mapping
from functools import cache
from typing import Any, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextpick.retraining.outcome import Ending, Outcome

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
ROWS = Counter("nextpick_rows", "Rows of lists, by who gave them", ["by"], registry=_registry)
UNLOGGED = Counter("nextpick_unlogged_lists", "Lists that the log has lost", registry=_registry)


def count_list(rows: list[dict[str, Any]]) -> None:
    labelled(LISTS, rows[0]["source"] if rows else "none").inc()
    fallbacks = sum(row["source"].startswith("fallback:") for row in rows)
    for by, count in ("fallback", fallbacks), ("model", len(rows) - fallbacks):
        if count:
            labelled(ROWS, by).inc(count)


def exposition(written_at: Mapping[str, float], retraining: Outcome | None) -> bytes:
    """`written_at` has the time of each variant's file."""
    counted, now = _registry, CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(counted := CollectorRegistry())
    age = Gauge("nextpick_model_age_seconds", "Since it was written", ["variant"], registry=now)
    for variant, moment in written_at.items():
        age.labels(variant).set(time.time() - moment)
    fallbacks, others = (
        counted.get_sample_value("nextpick_rows_total", {"by": by}) or 0
        for by in ("fallback", "model")
    )
    about = "The share of rows that a fallback gave, since the start"
    Gauge("nextpick_fallback_row_share", about, registry=now).set(
        fallbacks / (fallbacks + others or 1)
    )
    ended = Gauge("nextpick_last_retrain", "1 for how it ended", ["outcome"], registry=now)
    for ending in get_args(Ending):
        ended.labels(ending).set(retraining is not None and retraining.ending == ending)
    if retraining:
        about = "When the last retraining ended"
        Gauge("nextpick_last_retrain_time_seconds", about, registry=now).set(retraining.time)
    return generate_latest(counted) + generate_latest(now)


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
