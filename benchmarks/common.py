"""What the benchmarks share: the data, whole processes, and Markdown tables."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("NEXTPICK_BENCH_WORK", HERE / "work"))
PEERS = os.environ.get("NEXTPICK_PEERS", HERE.parent / ".venv-peers/bin/python")
COMMAND = Path(sys.executable).with_name("nextpick")
THREADS = 2

# Every row counts as a like, as it does for the peers.
ALL_LIKED = ["--column", "rating=none"]
ALS_SETTINGS = {"factors": 64, "iterations": 5, "regularization": 10, "confidence": 10}
ALS_OPTIONS = ["--model", "als", *(f"--set={name}={value}" for name, value in ALS_SETTINGS.items())]

# Forcing an old OpenBLAS kernel would slow every library that multiplies matrices, and an
# installed package has its bytecode.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if "OPENBLAS" not in name and name != "PYTHONDONTWRITEBYTECODE"
}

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
    if path.exists():
        return path
    partial = path.with_suffix(".part")
    if name == "gowalla":
        with gzip.open(shared("splits/gowalla/train.csv.gz")) as packed, partial.open("wb") as out:
            shutil.copyfileobj(packed, out)
    else:
        run(sys.executable, shared("tools/make_large.py"), partial, name.removeprefix("large") or 1)
    return partial.rename(path)


def catalogue(split):
    paths = {
        "anime": "data/anime/anime.csv",
        "movielens": "data/movielens/movies.csv",
        "retail": "splits/retail/items.csv",
        "beauty": "splits/beauty/items.csv.gz",
    }
    return shared(paths[split]) if split in paths else None


class Ran(NamedTuple):
    seconds: float
    peak: float  # megabytes
    printed: str = ""


def run(*command, lines=0):
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    ended = subprocess.run(
        launch, env=ENVIRONMENT, input="\n" * lines, text=True, capture_output=True
    )
    if ended.returncode:
        sys.exit(ended.stderr)
    seconds, kilobytes = ended.stdout.split()[-2:]
    return Ran(float(seconds), int(kilobytes) / 1024, ended.stdout)


def run_each(*commands):
    """nextpick's commands, one after the other."""
    steps = [run(COMMAND, *words) for words in commands]
    return Ran(sum(step.seconds for step in steps), max(step.peak for step in steps))


def answer_of(*command):
    return json.loads(re.findall(r"\{.*\}", run(*command).printed)[-1])


def megabytes(name):
    return int(Path("/proc/self/status").read_text().split(f"{name}:")[1].split()[0]) / 1024


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
