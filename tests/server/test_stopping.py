"""The server as a process: however it is stopped, it ends, and leaves nothing behind."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import psutil
import pytest
from cases import free_port

GIVE_UP = 60  # seconds; each fault that is tested here was a wait without an end


def wait_for(condition):
    deadline = time.monotonic() + GIVE_UP
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Served:
    def __init__(self, model, workers, scratch):
        self.port, self.scratch = free_port(), scratch
        options = f"--port={self.port}", f"--workers={workers}"
        self.process = subprocess.Popen(
            [sys.executable, "-m", "nextpick", "serve", model, *options],
            env=os.environ | {"TMPDIR": str(scratch)},
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
        )

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        with suppress(psutil.NoSuchProcess):
            return [each for each in children if "--multiprocessing-fork" in each.cmdline()]
        return []

    def are_importing(self):
        return ["numpy" in str(each.memory_maps()) for each in self.workers()] == [True, True]

    def answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/health", timeout=GIVE_UP).is_success
        return False

    def ending(self):
        """The status and the messages. The pipe stays open for as long as any worker lives."""
        told = self.process.communicate(timeout=GIVE_UP)[1]
        assert not list(self.scratch.iterdir())
        return self.process.returncode, told


@pytest.fixture
def serve(model, tmp_path_factory):
    started = []

    def start(workers):
        started.append(Served(model, workers, tmp_path_factory.mktemp("scratch")))
        return started[-1]

    yield start
    for server in started:
        with suppress(ProcessLookupError):
            os.killpg(server.process.pid, signal.SIGKILL)
        server.process.wait()


def test_sigterm_does_not_wait_for_a_client_that_stalls(serve):
    server = serve(workers=1)
    wait_for(server.answers)
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(
            b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Content-Length: 99\r\nExpect: 100-continue\r\n\r\n"
        )
        assert b"100 Continue" in client.recv(99)
        server.process.terminate()
        status, told = server.ending()
    assert status == 0
    assert "Traceback" not in told


def test_dead_workers_are_replaced_and_none_outlives_the_parent(serve):
    server = serve(workers=2)
    first = wait_for(lambda: len(found := server.workers()) == 2 and found)
    for worker in first:
        worker.kill()
    wait_for(lambda: len(set(server.workers()) - set(first)) == 2)
    wait_for(server.answers)
    server.process.kill()
    assert "Traceback" not in server.ending()[1]


def test_a_worker_that_cannot_start_fails_the_server(serve, model):
    server = serve(workers=2)
    wait_for(server.workers)
    model.unlink()
    status, told = server.ending()
    assert status != 0
    assert "A worker failed" in told


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_it_quietly(serve, workers):
    server = serve(workers)
    wait_for(server.answers if workers == 1 else server.are_importing)
    os.killpg(server.process.pid, signal.SIGINT)
    status, told = server.ending()
    assert (status, told.splitlines()[1:]) == (0, [])
