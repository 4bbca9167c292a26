"""What the benchmarks share: the data, and measuring a job in a process of its own."""

import ctypes
import gc
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("NEXTPICK_BENCH_WORK", HERE / "work"))
PEERS = os.environ.get("NEXTPICK_PEERS", HERE.parent / ".venv-peers/bin/python")
COMMAND = Path(sys.executable).with_name("nextpick")
THREADS = 2

# Forcing an old OpenBLAS kernel would slow every library that multiplies matrices.
ENVIRONMENT = {name: value for name, value in os.environ.items() if "OPENBLAS" not in name}

# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - started, usage.ru_maxrss)
sys.exit(status != 0)
"""


def shared(path):
    if "NEXTPICK_DATA" not in os.environ:
        sys.exit("Set NEXTPICK_DATA to the folder that holds the public data.")
    return Path(os.environ["NEXTPICK_DATA"]).resolve() / path


def workload(name):
    """The CSV file of "gowalla", "large" or "large10"."""
    WORK.mkdir(exist_ok=True)
    path = WORK / f"{name}.csv"
    if not path.exists():
        partial = path.with_suffix(".part")
        if name == "gowalla":
            with (
                gzip.open(shared("splits/gowalla/train.csv.gz")) as packed,
                partial.open("wb") as plain,
            ):
                shutil.copyfileobj(packed, plain)
        else:
            scale = name.removeprefix("large") or "1"
            subprocess.run(
                [sys.executable, shared("tools/make_large.py"), partial, scale], check=True
            )
        partial.rename(path)
    return path


def catalogue(split):
    paths = {
        "anime": "data/anime/anime.csv",
        "movielens": "data/movielens/movies.csv",
        "retail": "splits/retail/items.csv",
    }
    return shared(paths[split]) if split in paths else None


def run(*command):
    """Run a whole process. Returns its seconds, its peak megabytes and what it printed."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    printed = subprocess.check_output(launch, env=ENVIRONMENT, text=True)
    seconds, kilobytes = printed.split()[-2:]
    return float(seconds), int(kilobytes) / 1024, printed


def answer_of(*command):
    return json.loads(re.findall(r"\{.*\}", run(*command)[2])[-1])


def megabytes(name):
    return int(Path("/proc/self/status").read_text().split(f"{name}:")[1].split()[0]) / 1024


def measure(job, repeats):
    """Print the job's median seconds and its memory, and return its last result."""
    seconds, peaks, result = [], [], None
    gc.collect()
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak of loading the data
    before = megabytes("VmRSS")
    for _ in range(repeats):
        result = None
        started = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - started)
        peaks.append(megabytes("VmHWM"))
        if sum(seconds) > 12:  # a long job varies little
            break
    print(json.dumps({"seconds": median(seconds), "peak": peaks[0], "added": peaks[0] - before}))
    return result


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
