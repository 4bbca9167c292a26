"""Jobs wait in processes of their own and take turns, so that a drift in speed hits all alike."""

import ctypes
import gc
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from common import ENVIRONMENT, megabytes

FEWEST_ROUNDS, MOST_ROUNDS, ENOUGH_SECONDS = 3, 15, 40
REST = 0.2  # seconds, in which the last job's idle threads stop spinning
MARK = "turn:"


class Measured(NamedTuple):
    seconds: float
    peak: float  # megabytes of the whole process, during the first turn
    added: float  # of those, for the job


def on_each_turn(job):
    """In the job's process: run it for each line of input, and return its last result."""
    gc.collect()
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak of loading the data
    before, result = megabytes("VmRSS"), None
    print(MARK, "[]", flush=True)
    for _ in sys.stdin:
        result = None
        started = time.perf_counter()
        result = job()
        seconds, peak = time.perf_counter() - started, megabytes("VmHWM")
        print(MARK, json.dumps([seconds, peak, peak - before]), flush=True)
    return result


def in_turns(commands, rivals=(), fewest=FEWEST_ROUNDS, enough=ENOUGH_SECONDS):
    """Each command's median. Of the `rivals`, one that takes twice the best's time drops out."""
    processes = {name: _start(command) for name, command in commands.items()}
    turns, playing, started = {name: [] for name in commands}, list(commands), time.perf_counter()
    for done in range(1, MOST_ROUNDS + 1):
        for name in playing:
            time.sleep(REST)
            print(file=processes[name].stdin, flush=True)
            turns[name].append(Measured(*_answer(processes[name])))
        if done >= fewest and time.perf_counter() - started > enough:
            break
        best = {name: min(turns[name]).seconds for name in rivals}
        playing = [name for name in playing if best.get(name, 0) <= 2 * min(best.values() or [0])]
    for process in processes.values():
        process.communicate()
    return {
        name: each[0]._replace(seconds=median(turn.seconds for turn in each))
        for name, each in turns.items()
    }


def _start(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, text=True, **pipes)
    _answer(process)
    return process


def _answer(process):
    for line in process.stdout:
        if MARK in line:
            return json.loads(line.split(MARK)[1])
    sys.exit(f"{process.args} failed.")
