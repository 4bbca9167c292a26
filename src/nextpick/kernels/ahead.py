"""Compiling a job's kernels on the other cores, before it gets to them.

`usual_calls.jsonl` lists the kernels and argument types that each job of `auto` called on the
sample, in order. `make usual-calls` writes it. A call that it lacks is compiled when it is made.
"""

import atexit
import gc
import json
import multiprocessing
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from nextpick.kernels.pool import thread_count
from nextpick.kernels.signatures import named, typed
from nextpick.support.errors import log

Job = Literal["train", "recommend", "serve", "all"]

USUAL_CALLS = Path(__file__).with_name("usual_calls.jsonl")
MOST_PROCESSES = 4  # each takes 250 MB


class Call(NamedTuple):
    kernel: str
    arguments: list[Any]  # their described types

    def is_compiled(self) -> bool:
        """Tell whether the cache has this call's code, or could never have it."""
        kept = named(self.kernel).cache
        return kept is None or kept.file_for(self.arguments).exists()


def usual_calls(job: Job) -> list[Call]:
    """Return the calls that a job usually makes, in their order."""
    lines = map(json.loads, USUAL_CALLS.read_text("utf-8").splitlines())
    return [Call(*call) for jobs, *call in lines if job == "all" or job in jobs]


@cache
def compile_ahead(job: Job) -> None:
    """Have other processes compile a job's kernels, if the cache lacks most of them."""
    calls = usual_calls(job)
    if 2 * sum(map(Call.is_compiled, calls)) < len(calls):
        _start(job, thread_count() - 1)


def compile_first(job: Job) -> None:
    """Have other processes compile what the cache lacks of a job's kernels, and wait for them.

    This process then keeps none of the compiler's memory.
    """
    if not all(map(Call.is_compiled, usual_calls(job))):
        log.info(f"Compiling the kernels that `{job}` needs, once for this machine.")
        for process in _start(job, thread_count()):
            process.wait()


def compile_all() -> int:
    """Compile all the usual calls that the cache lacks, on every core, and return their number."""
    lacking = [call for call in usual_calls("all") if not call.is_compiled()]
    if lacking:
        _start("all", thread_count() - 1)
    _compile(lacking)
    return len(lacking)


def _start(job: Job, cores: int) -> "list[subprocess.Popen[bytes]]":
    """Start and return processes that compile a job from its last kernel, which it needs last."""
    is_python = Path(sys.executable).name.startswith("python")  # and no program that embeds it
    if not is_python or multiprocessing.parent_process():
        return []
    count, quiet, processes = min(cores, MOST_PROCESSES), subprocess.DEVNULL, []
    for place in range(count):
        command = [sys.executable, "-P", "-m", __name__, job, str(place), str(count)]
        processes.append(subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet))
        atexit.register(_end, processes[-1])
    return processes


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()


def _compile(calls: list[Call]) -> None:
    for call in calls:
        if not call.is_compiled():  # by another process, meanwhile
            named(call.kernel).compile(tuple(map(typed, call.arguments)))


if __name__ == "__main__":
    gc.set_threshold(500_000)
    wanted, first, step = sys.argv[1:]
    _compile(usual_calls(cast(Job, wanted))[::-1][int(first) :: int(step)])
