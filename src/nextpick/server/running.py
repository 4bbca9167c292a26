"""Starting the server."""

import asyncio
import gc
import logging
import os
import shutil
import socket
import sys
import threading
import webbrowser
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn

from nextpick.feedback.address import beside, usual_address
from nextpick.feedback.line import join_line
from nextpick.feedback.store import Store
from nextpick.recommender import read_model
from nextpick.server.guard import is_loopback
from nextpick.server.processes import keep_running
from nextpick.support.errors import NextpickError, log, printable

SHORTEST_KEY = 16
MOST_CONNECTIONS = 4096  # for each worker
GRACE = 5  # seconds, for the requests that are under way when the server is stopped


def serve(
    model: Path,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    database: str | None = None,
    key: str | None = None,
    open_page: bool = False,
    force: bool = False,
) -> None:
    """Whatever can be wrong is found here, before any worker starts."""
    if key is None and not is_loopback(host):
        raise NextpickError(
            f"Serving on {host} opens the model to the network, so it needs an API key. Set "
            "NEXTPICK_API_KEY, or pass --api-key-file FILE."
        )
    if key is not None and (len(key) < SHORTEST_KEY or not key.isascii()):
        raise NextpickError(f"The API key must have at least {SHORTEST_KEY} characters, all ASCII.")
    if not 1 <= workers <= 1024:
        raise NextpickError("--workers must be from 1 to 1024.")
    recommender = read_model(model)
    port = _free_port(host, port)
    with closing(Store(database := database or usual_address(model))) as store:
        join_line(recommender, store, force, if_unused=store.name == beside(model))
    del recommender
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    serving = f"Serving {model} at {address}, with feedback in {store.name}."
    log.info(printable(f"{serving} Stop with Ctrl-C."))
    if open_page:
        opening = threading.Timer(2, webbrowser.open, [address])
        opening.daemon = True
        opening.start()
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="nextpick-") as counters:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counters
        config = uvicorn.Config(
            partial(_app, model, database, key),
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_level="warning",
            access_log=False,  # addresses hold user ids
            proxy_headers=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=GRACE,
        )
        if workers == 1:
            _work(config)
        else:
            with config.bind_socket() as listener:
                tidy_up = partial(shutil.rmtree, counters, ignore_errors=True)
                keep_running(partial(_work, config, [listener]), workers, 2 * GRACE, tidy_up)


def _work(config: uvicorn.Config, listeners: list[socket.socket] | None = None) -> None:
    config.configure_logging()
    logging.getLogger("uvicorn.error").addFilter(_is_not_a_cut_off_request)
    server = uvicorn.Server(config)
    server.run(listeners)
    if not server.started:
        sys.exit(1)


def _is_not_a_cut_off_request(record: logging.LogRecord) -> bool:
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


def _app(model: Path, database: str, key: str | None) -> Any:
    from nextpick.server.app import create_app

    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
    gc.set_threshold(20_000)  # a batch of rows would set off several searches for garbage
    return create_app(model, database, key)


def _free_port(host: str, port: int) -> int:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as trial:
            return int(trial.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise NextpickError(
            f"Cannot listen on {host} at port {port}: {error}. Try another --port."
        ) from None
