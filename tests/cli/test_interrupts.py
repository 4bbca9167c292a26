import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest

import nextpick
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.reading.formats.duckdb_io import connect
from nextpick.storage.atomic import replacing


def press():
    signal.raise_signal(signal.SIGINT)


def in_a_query():
    with connect("numbers") as connection:
        connection.execute("select 1")
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        connection.execute("select sum(hash(range)) from range(500_000_000)").fetchall()


def in_an_import():
    try:
        press()
    except KeyboardInterrupt:  # as an extension module reports it
        raise ImportError("initialization failed") from None


def in_a_destructor():
    type("Dying", (), {"__del__": lambda _: press()})()
    for _ in range(3000):
        time.sleep(0.01)


def on_the_pool():
    def work(block):
        if block.start == 3:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.01)

    with nextpick.threads(2):
        map_blocks(work, blocks_of(3000, 1))


def again_while_tidying_up():
    folder = tempfile.mkdtemp(dir=".")
    try:
        press()
    finally:
        press()
        Path(folder).rmdir()


@pytest.fixture(autouse=True)
def in_the_foreground():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    "stage", [in_a_query, in_an_import, in_a_destructor, on_the_pool, again_while_tidying_up]
)
def test_ctrl_c_ends_a_command_with_one_line_and_no_file(cli, tmp_path, monkeypatch, stage):
    def run(options):
        with replacing("out.csv"):
            stage()

    monkeypatch.setattr("nextpick.cli.models.run", run)
    assert cli("models", status=130).err == "nextpick: interrupted\n"
    assert not list(tmp_path.iterdir())


def test_in_python_an_interrupted_query_is_a_keyboard_interrupt():
    with pytest.raises(KeyboardInterrupt):
        in_a_query()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_a_process_that_is_stopped_while_it_reads_removes_its_copy(tmp_path, number, status):
    with subprocess.Popen(
        [sys.executable, "-m", "nextpick", "inspect", "/dev/stdin"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        process.stdin.write(b"user,item\n" + b"1,2\n" * 100_000)  # more than a pipe holds
        process.stdin.flush()
        assert list(tmp_path.iterdir())
        process.send_signal(number)
        assert b"Traceback" not in process.communicate()[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (status, [])
