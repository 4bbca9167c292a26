"""Starting the server."""

import asyncio
import gc
import ipaddress
import logging
import os
import shutil
import socket
import sys
import threading
import webbrowser
from contextlib import closing, suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn

from nextpick.auto.model import Auto
from nextpick.feedback.experiments.variants import CONTROL
from nextpick.feedback.store import Store
from nextpick.kernels.ahead import compile_first
from nextpick.lists.placements import Placements
from nextpick.loading import read_model
from nextpick.recommender import Recommender
from nextpick.retraining.schedule import maintaining
from nextpick.server.connections import KEEP_ALIVE, Connection
from nextpick.server.model_checks import admit, check_placements
from nextpick.server.origins import is_loopback
from nextpick.server.processes import keep_running
from nextpick.server.setup import STOREFRONT_PLACEMENTS, Setup
from nextpick.server.tokens import SHORTEST_SECRET
from nextpick.storage.atomic import check_writable
from nextpick.support.errors import NextpickError, log, printable
from nextpick.support.resources import release_free_memory

SHORTEST_KEY = 16
NO_KEY = "There is no API key, so whoever reaches that port has full access: put no proxy in front."
GRACE = 5  # seconds, for the requests that are under way when the server is stopped


def serve(
    setup: Setup,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    open_page: bool = False,
    force: bool = False,
    retrain_every: float | None = None,
) -> None:
    """Run the server until it is stopped.

    The keys, the port, the models, the placements and the store are checked before any worker
    starts. `retrain_every` is in seconds.
    """
    _check_setup(setup, host)
    if not 1 <= workers <= 1024:
        raise NextpickError("--workers must be from 1 to 1024.")
    model, port = setup.model, _free_port(host, port)
    models = {name: read_model(setup.models[name]) for name in (CONTROL, *setup.shares.variants)}
    store_name = _check_files(setup, models, force, retrains=bool(retrain_every))
    if any(isinstance(rec.model, Auto) for rec in models.values()):
        compile_first("serve")  # or all lists would wait for seconds at the first event
    del models
    gc.collect()  # those models hold their files open, which on Windows stops their replacement
    release_free_memory()
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    serving = f"Serving {model} at {address}, with feedback in {store_name}."
    if setup.key is None:
        serving += f" {NO_KEY}"
    log.info(printable(f"{serving} Stop with Ctrl-C."))
    if setup.storefront:
        log.info(f"Storefront: {address}/shop\nDashboard:  {address}")
    if open_page:
        opening = threading.Timer(2, webbrowser.open, [address + "/shop" * setup.storefront])
        opening.daemon = True
        opening.start()
    with (
        suppress(KeyboardInterrupt),
        # Prometheus never closes its files, so Windows refuses to delete them.
        TemporaryDirectory(prefix="nextpick-", ignore_cleanup_errors=True) as counters,
        maintaining([*setup.models.values()], setup.database, retrain_every),
    ):
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counters  # before the import that reads it
        arrays = Path(counters) if workers > 1 else None
        config = uvicorn.Config(
            partial(
                _app, replace(setup, limits_file=Path(counters, "limits"), shared_arrays=arrays)
            ),
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_level="warning",
            access_log=False,  # addresses hold user ids
            proxy_headers=False,
            http=Connection,
            ws="none",
            timeout_keep_alive=KEEP_ALIVE,
            timeout_graceful_shutdown=GRACE,
        )
        if workers == 1:
            _work(config)
        else:
            with config.bind_socket() as listener:
                tidy_up = partial(shutil.rmtree, counters, ignore_errors=True)
                keep_running(partial(_work, config, [listener]), workers, 2 * GRACE, tidy_up)


def _check_setup(setup: Setup, host: str) -> None:
    if setup.key is None and (setup.public_key is not None or not is_loopback(host)):
        why = f"Serving on {host} opens the model to the network, so it needs an API key."
        if is_loopback(host):
            why = "A public key needs a full one beside it."
        raise NextpickError(f"{why} Set NEXTPICK_API_KEY, or pass --api-key-file FILE.")
    for key in setup.key, setup.public_key:
        if key is not None and (len(key) < SHORTEST_KEY or not key.isascii()):
            raise NextpickError(
                f"The API key must have at least {SHORTEST_KEY} characters, all ASCII."
            )
    if setup.key and setup.key == setup.public_key:
        raise NextpickError("The public key must differ from the full one.")
    if setup.storefront and setup.key and not setup.public_key:
        raise NextpickError("With an API key, --storefront needs NEXTPICK_PUBLIC_KEY too.")
    secret = setup.token_secret
    if secret is not None and (
        len(secret) < SHORTEST_SECRET or secret in (setup.key, setup.public_key)
    ):
        raise NextpickError(
            f"The secret for tokens must have at least {SHORTEST_SECRET} characters, and differ "
            "from both keys."
        )
    for proxy in setup.trusted_proxies:
        try:
            ipaddress.ip_network(proxy)
        except ValueError as error:
            raise NextpickError(
                f"--trusted-proxy takes an address or a network: {error}."
            ) from None
    if setup.rate_limit < 0 or 0 in (setup.visitor_days, setup.event_days):
        raise NextpickError(
            "--rate-limit cannot be negative, and events are kept for a day or more."
        )


def _check_files(setup: Setup, models: dict[str, Recommender], force: bool, retrains: bool) -> str:
    """Check the models and the placements, admit the models to the store, and return its name."""
    placements = Placements.read(setup.placements) if setup.placements else Placements({})
    missing = [name for name in STOREFRONT_PLACEMENTS if name not in placements.by_name]
    if setup.storefront and missing:
        raise NextpickError(
            f"--storefront needs placements that are missing: {', '.join(missing)}. "
            f"`nextpick placements {setup.model}` suggests them."
        )
    if retrains:
        from nextpick.retraining.retrain import recipe_in  # which no worker needs in its memory

        recipe_in(models[CONTROL], setup.model)
        check_writable(setup.model)
    with closing(Store(setup.database)) as store:
        for name, rec in models.items():
            check_placements(placements, rec, quiet=True)
            admit(name, rec, setup, store, force)
    return store.name


def _work(config: uvicorn.Config, listeners: list[socket.socket] | None = None) -> None:
    config.configure_logging()
    logging.getLogger("uvicorn.error").addFilter(_is_not_a_cut_off_request)
    server = uvicorn.Server(config)
    server.run(listeners)
    if not server.started:
        sys.exit(1)


def _is_not_a_cut_off_request(record: logging.LogRecord) -> bool:
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


def _app(setup: Setup) -> Any:
    from nextpick.server.app import create_app

    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
    gc.set_threshold(20_000)  # a batch of rows would set off several searches for garbage
    return create_app(**{field.name: getattr(setup, field.name) for field in fields(setup)})


def _free_port(host: str, port: int) -> int:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as trial:
            return int(trial.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise NextpickError(
            f"Cannot listen on {host} at port {port}: {error}. Try another --port."
        ) from None
