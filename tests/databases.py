"""PostgreSQL and PgBouncer of the tests' own, on loopback, and a new database for each test."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest
from cases import free_port

OWNER = "postgres" if os.geteuid() == 0 else None  # both refuse to run as root


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.port = programs, folder, free_port()
        self.run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-sync")
        # Every other role has to give its password.
        rules = "host all test 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (folder / "data/pg_hba.conf").write_text(rules)

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=OWNER, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self.run("pg_ctl", "start", "-l", self.folder / "log", "-o", options)

    def stop(self):
        self.run("pg_ctl", "stop", "-m", "immediate")

    def url(self, name, port=None):
        return f"postgresql://test@127.0.0.1:{port or self.port}/{name}"

    def new_database(self, port=None):
        name = f"t{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"create database {name}")
        return self.url(name, port)


class PgBouncer:
    """In transaction mode, and otherwise as it comes: it refuses `options` in a connection."""

    def __init__(self, program, folder, postgres):
        self.postgres, self.port = postgres, free_port()
        (folder / "pgbouncer.ini").write_text(
            "[databases]\n"
            f"* = host=127.0.0.1 port={postgres.port} user=test\n"
            "[pgbouncer]\n"
            "listen_addr = 127.0.0.1\n"
            f"listen_port = {self.port}\n"
            "unix_socket_dir =\n"
            "auth_type = any\n"
            "pool_mode = transaction\n"
            "server_idle_timeout = 2\n"  # or the pools of past tests fill PostgreSQL's slots
            "server_login_retry = 1\n"
            "logfile = log\n"
        )
        self.process = subprocess.Popen([program, "-q", "pgbouncer.ini"], user=OWNER, cwd=folder)
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.02)
        raise AssertionError("PgBouncer did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_database(self):
        return self.postgres.new_database(self.port)


def installed(program, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    return Path(shutil.which(program, path=path) or pytest.skip(f"{program} is not installed"))


@contextmanager
def owned_folder():
    with tempfile.TemporaryDirectory() as folder:
        if OWNER:
            shutil.chown(folder, OWNER)
        yield Path(folder)


@pytest.fixture(scope="session")
def postgres():
    programs = installed("initdb", *Path("/usr/lib/postgresql").glob("*/bin")).parent
    with owned_folder() as folder:
        server = Postgres(programs, folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    with owned_folder() as folder:
        pooler = PgBouncer(installed("pgbouncer", "/usr/sbin"), folder, postgres)
        yield pooler
        pooler.stop()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """An empty database's address. Parametrize it indirectly to ask for "pgbouncer" too."""
    if request.param == "sqlite":
        return str(tmp_path / "feedback.db")
    return request.getfixturevalue(request.param).new_database()
