"""Prometheus metrics, added up over the workers."""

import os
import time
from collections.abc import Mapping
from functools import cache
from typing import Any, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    generate_latest,
    multiprocess,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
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
    """Count a list by the source of its first row, and its rows as the model's or a fallback's."""
    labelled(LISTS, rows[0]["source"] if rows else "none").inc()
    fallbacks = sum(row["source"].startswith("fallback:") for row in rows)
    for by, count in ("fallback", fallbacks), ("model", len(rows) - fallbacks):
        if count:
            labelled(ROWS, by).inc(count)


def exposition(written_at: Mapping[str, float], retraining: Outcome | None) -> bytes:
    """Return all the metrics in Prometheus' text format.

    `written_at` has the time of each variant's file, and `retraining` the last retraining's
    outcome.
    """
    counted = _registry
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(counted := CollectorRegistry())
    fallbacks, others = (
        counted.get_sample_value("nextpick_rows_total", {"by": by}) or 0
        for by in ("fallback", "model")
    )
    ages = {variant: time.time() - moment for variant, moment in written_at.items()}
    endings = {each: bool(retraining and retraining.ending == each) for each in get_args(Ending)}
    share = fallbacks / (fallbacks + others or 1)
    now = _Now(
        _gauge("nextpick_model_age_seconds", "Since its file was written", "variant", ages),
        _gauge("nextpick_last_retrain", "1 for how it ended", "outcome", endings),
        GaugeMetricFamily(
            "nextpick_failed_retrains", "In a row", retraining.failures if retraining else 0
        ),
        GaugeMetricFamily("nextpick_fallback_row_share", "Of rows, since the start", share),
    )
    if retraining:
        about = "When the last retraining ended"
        now.gauges.append(
            GaugeMetricFamily("nextpick_last_retrain_time_seconds", about, retraining.time)
        )
    return generate_latest(counted) + generate_latest(now)


class _Now(Collector):
    """A collector of gauges that are computed for one scrape.

    A Gauge would leave each worker's last value among the counters.
    """

    def __init__(self, *gauges: GaugeMetricFamily) -> None:
        self.gauges = list(gauges)

    def collect(self) -> list[GaugeMetricFamily]:
        return self.gauges


def _gauge(name: str, about: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, about, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


@cache
def labelled(metric: Any, *labels: object) -> Any:
    """Return a metric's series with these labels, from a cache."""
    return metric.labels(*labels)


class Timing:
    """Middleware that records how long each request takes, by route and status."""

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
