import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from cases import free_port
from fastapi.testclient import TestClient

import nextpick
from nextpick.server.app import create_app


class Postgres:
    """A server of its own, on loopback, in a temporary folder."""

    def __init__(self, programs, folder):
        self.programs, self.folder, self.port = programs, folder, free_port()
        self.owner = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.owner:
            shutil.chown(folder, self.owner)
        self.run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-sync")

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(
            command, user=self.owner, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        self.run(
            "pg_ctl",
            "start",
            "-l",
            self.folder / "log",
            "-o",
            f"-h 127.0.0.1 -p {self.port} -k {self.folder}",
        )

    def stop(self):
        self.run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self):
        import psycopg

        name, server = f"t{uuid.uuid4().hex}", f"postgresql://test@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"create database {name}")
        return f"{server}/{name}"


@pytest.fixture(scope="session")
def postgres():
    found = [
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
        *filter(None, [shutil.which("initdb")]),
    ]
    if not found:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(found[0]).parent, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "feedback.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def model(films, tmp_path):
    nextpick.train(films, "item-knn").save(tmp_path / "films.nextpick")
    return tmp_path / "films.nextpick"


@pytest.fixture
def connect(model):
    """Start the app in this process, as one more worker."""
    with ExitStack() as stack:
        yield lambda database=f"{model}.feedback.db", key=None: stack.enter_context(
            TestClient(create_app(model, database, key), base_url="http://localhost:8000")
        )
