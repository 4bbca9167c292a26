"""Starting the server."""

import gc
import json
import logging
import os
import socket
import threading
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn

from nextpick.errors import NextpickError, log, printable
from nextpick.feedback.store import Store, usual_address
from nextpick.recommender import load
from nextpick.server.guard import is_loopback

SHORTEST_KEY = 16
MOST_CONNECTIONS = 4096  # for each worker

_SETTINGS = "NEXTPICK_WORKER_SETTINGS"


def serve(
    model: Path,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    database: str | None = None,
    key: str | None = None,
    open_page: bool = False,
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
    load(model)
    port = _free_port(host, port)
    store = Store(database := database or usual_address(model))
    store.close()
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    serving = f"Serving {model} at {address}, with feedback in {store.name}."
    log.info(printable(f"{serving} Stop with Ctrl-C."))
    if open_page:
        opening = threading.Timer(2, webbrowser.open, [address])
        opening.daemon = True
        opening.start()
    with TemporaryDirectory(prefix="nextpick-") as counters:
        os.environ[_SETTINGS] = json.dumps([str(model), database, key])
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counters
        uvicorn.run(
            f"{__name__}:worker",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_level="warning",
            access_log=False,  # addresses hold user ids
            proxy_headers=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_worker_healthcheck=120,  # loading a large model can hold the interpreter
        )


def worker() -> Any:
    from nextpick.server.app import create_app

    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
    gc.set_threshold(20_000)  # a batch of rows would set off several searches for garbage
    model, database, key = json.loads(os.environ[_SETTINGS])
    return create_app(Path(model), database, key)


def _free_port(host: str, port: int) -> int:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as trial:
            return int(trial.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise NextpickError(
            f"Cannot listen on {host} at port {port}: {error}. Try another --port."
        ) from None
