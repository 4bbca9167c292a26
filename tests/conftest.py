import gc
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
from cases import free_port
from clock import later  # noqa: F401 - a fixture
from databases import database, pgbouncer, postgres  # noqa: F401 - fixtures
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, settings

import nextpick
from nextpick.cli import main
from nextpick.server.app import create_app

# Some tests import these libraries themselves.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "fuzz", deadline=None, max_examples=20_000, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")


def pytest_collection_finish():
    gc.freeze()  # or each collection of garbage would search all the imported libraries


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped under --no-skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder with the public data sets, their splits and the independent scorer."""
    if "NEXTPICK_DATA" not in os.environ:
        pytest.skip("set NEXTPICK_DATA to the folder that holds the public data")
    return Path(os.environ["NEXTPICK_DATA"]).resolve()


@pytest.fixture(scope="session")
def anime(shared):
    return nextpick.read(shared / "data/anime/rating.csv", items=shared / "data/anime/anime.csv")


@pytest.fixture(scope="session")
def tmdb(shared):
    return nextpick.read(items=shared / "data/tmdb/tmdb_5000_movies.csv")


@pytest.fixture(scope="session")
def films():
    ratings, items, users = nextpick.sample_tables(viewers=600)
    return nextpick.read(ratings, items=items, users=users)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in a scratch folder, check its exit status, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        actual = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert actual == status, printed.err
        return printed

    return run


@pytest.fixture
def model(films, tmp_path):
    """What `connect` and `launch` serve, unless a test's file has its own."""
    nextpick.train(films, "item-knn").save(tmp_path / "films.nextpick")
    return tmp_path / "films.nextpick"


@pytest.fixture
def connect(model):
    """Start the app in this process, as one more worker."""
    with ExitStack() as stack:

        def start(database=f"{model}.feedback.db", key=None, **more):
            app = create_app(model, database, key, **more)
            return stack.enter_context(TestClient(app, base_url="http://localhost:8000"))

        yield start


@pytest.fixture
def launch(model):
    """Start `nextpick serve`, and return its address and a function that kills it outright."""
    with ExitStack() as stack:

        def start(*options, before=None, **environment):
            port = free_port()
            command = [sys.executable, "-m", "nextpick", "serve", model, f"--port={port}", *options]
            scratch = {"TMPDIR": str(model.parent)}
            process = subprocess.Popen(
                command,
                start_new_session=True,
                env=os.environ | scratch | environment,
                preexec_fn=before,
            )

            def kill():
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()

            stack.callback(kill)
            for _ in range(600):
                with suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}/health", timeout=60).raise_for_status()
                    return f"http://127.0.0.1:{port}", kill
                assert process.poll() is None
                time.sleep(0.1)
            raise AssertionError("the server did not start")

        yield start
