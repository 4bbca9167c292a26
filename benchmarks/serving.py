"""The server under wrk and schemathesis, on loopback: serving.py MODEL [SECONDS]."""

import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

import psutil
from common import COMMAND, ENVIRONMENT, WORK

import nextpick

SECOND_WORKER = 3  # seconds that it may start after the first
SCRIPT = """users = {{{users}}}
request = function()
  return wrk.format("GET", "/v1/recommend?user=" .. users[math.random(#users)])
end"""


def users_script(model):
    """For wrk, which then asks for random known users."""
    script, users = WORK / "users.lua", nextpick.load(model).data.users.ids[:50_000]
    script.write_text(SCRIPT.format(users=",".join(f'"{user}"' for user in users)))
    return script


def fresh_store():
    for path in WORK.glob("serving.db*"):
        path.unlink()
    return WORK / "serving.db"


@contextmanager
def server(model, program=COMMAND, store=None, options=(), workers=2):
    """Without a store it gets an empty one."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if store is None:
        store = fresh_store()
    command = [
        program,
        "serve",
        model,
        "--port",
        str(port),
        f"--workers={workers}",
        "--database",
        store,
    ]
    process, address = (
        subprocess.Popen([*command, *options], env=ENVIRONMENT),
        f"http://127.0.0.1:{port}",
    )
    try:
        for _ in range(600):
            with suppress(OSError), urllib.request.urlopen(f"{address}/health"):
                break
            time.sleep(0.1)
        time.sleep(SECOND_WORKER)
        yield address, psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()


def load(address, seconds, *options):
    """Requests a second, the median and 99th percentile, and the errors."""
    command = ["wrk", "-t1", "-c64", f"-d{seconds}s", "--latency", *options, address]
    printed = subprocess.check_output(command, text=True)
    errors = sum(map(int, re.findall(r"(?:responses:|connect|read|write|timeout) (\d+)", printed)))
    rate = float(re.search(r"Requests/sec:\s+(\S+)", printed)[1])
    return rate, re.findall(r"(?:50|99)%\s+(\S+)", printed)[-2:], errors


def main(model, seconds="300"):
    script = users_script(model)
    with server(model) as (address, process):
        health = []
        for part in range(1, 4):  # in turns, since the machine's speed drifts
            health.append(load(f"{address}/health", 4)[0])
            rate, latency, errors = load(address, int(seconds) // 3, "-s", script)
            memory = sum(each.memory_info().rss for each in process.children()) / 2**20
            print(
                f"Part {part}: {rate:.0f} lists/s, {rate / health[-1]:.0%} of /health's "
                f"{health[-1]:.0f}; median and 99% {latency}; {errors} errors; {memory:.0f} MB",
                flush=True,
            )
        if checker := shutil.which("schemathesis"):
            options = ["--checks=not_a_server_error", "--max-examples=60"]
            command = [checker, "run", f"{address}/openapi.json", "--phases=coverage,fuzzing"]
            subprocess.run([*command, *options], cwd=WORK, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
