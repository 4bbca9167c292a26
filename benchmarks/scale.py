"""A model on one machine (0 workers) and on loopback clusters: scale.py [WHAT] [MODEL] [WORKERS]...

WHAT is any of quality, large and large10. By default it measures `auto` on all three, with 0 and 2
workers.
"""

import shutil
import sys
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import duckdb
from common import (
    ALL_LIKED,
    ALS_OPTIONS,
    COMMAND,
    ENVIRONMENT,
    THREADS,
    WORK,
    catalogue,
    print_head,
    print_row,
    run,
    run_each,
    workload,
)
from distributed import Client, LocalCluster
from quality_splits import LISTS as SCORED
from quality_splits import MODEL, chosen

LISTS, WORKLOADS = WORK / "scale-lists.parquet", ["large", "large10"]
# The command, with a sample of no more events than its first argument says.
WITH_SAMPLE = """
import runpy, sys
from nextpick.cluster import sharded
sharded.SAMPLE_EVENTS = int(sys.argv.pop(1))
runpy.run_module("nextpick", run_name="__main__")
"""
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def as_parquet(name, csv):
    folder, layout = WORK / name, "format parquet, file_size_bytes '8MB'"
    if not folder.exists():
        WORK.mkdir(exist_ok=True)
        duckdb.sql(f"set enable_progress_bar = false; copy (from '{csv}') to '{folder}' ({layout})")
    return folder


@contextmanager
def cluster_of(workers):
    options = {"threads_per_worker": 1, "memory_limit": None, "env": ENVIRONMENT, **LOOPBACK}
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
        yield client


def usage(dask_worker):
    """Its peak megabytes, and the gigabytes that it has sent to the others."""
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return int(peak) / 1024, dask_worker.transfer_outgoing_bytes_total / 1e9


def measure_quality(model, workers):
    """A cluster's sample holds these splits whole, so it is also cut to a half and a quarter."""
    print_head("Split", "Measure", "One machine", f"{workers} workers", "Half", "Quarter")
    with cluster_of(workers) as client:
        for name, split in chosen(["anime", "gowalla", "retail"]).items():
            events = as_parquet(name, split.file("train"))
            rows = duckdb.sql(f"select count(*) from '{events}/*.parquet'").fetchall()[0][0]
            items = ["--items", catalogue(name)] if catalogue(name) else []
            train, scores = ["train", events, *items, "--model", model, "--out", MODEL], []
            where = f"--cluster={client.scheduler.address}"
            for command in (
                [COMMAND, *train],
                [COMMAND, *train, where],
                *([sys.executable, "-c", WITH_SAMPLE, rows // n, *train, where] for n in (2, 4)),
            ):
                MODEL.unlink(missing_ok=True)
                run(*command)
                split.write_lists()
                scores.append(split.score(SCORED))
            print_row(name, split.label, *scores)


def measure(name, model, workers):
    MODEL.unlink(missing_ok=True)
    settings = ALS_OPTIONS if model == "als" else ["--model", model]
    train = ["train", as_parquet(name, workload(name)), *ALL_LIKED, *settings, "--out", MODEL]
    recommend = ["recommend", MODEL, "--all", "--out", LISTS]
    if workers:
        with cluster_of(workers) as client:
            where = f"--cluster={client.scheduler.address}"
            trained = run_each([*train, where])
            peaks, sent = zip(*client.run(usage).values(), strict=True)
            listed = run_each([*recommend, where])
        shutil.rmtree(LISTS)
        of_workers = f"{max(peaks):.0f}", f"{sum(sent):.1f}"
    else:
        where, of_workers = f"--threads={THREADS}", ("", "")
        trained, listed = run_each([*train, where]), run_each([*recommend, where])
        LISTS.unlink()
    training = f"{trained.seconds:.0f}", f"{trained.peak:.0f}"
    sizes = f"{MODEL.stat().st_size / 2**20:.0f}", f"{listed.seconds:.0f}"
    print_row(name, model, workers or "none", *training, *of_workers, *sizes)


if __name__ == "__main__":
    words, everything = sys.argv[1:], ["quality", *WORKLOADS]
    wanted = [word for word in words if word in everything] or everything
    models = [word for word in words if not (word.isdecimal() or word in everything)] or ["auto"]
    sizes = [int(word) for word in words if word.isdecimal()] or [0, 2]
    for model in models if "quality" in wanted else ():
        measure_quality(model, max(sizes) or 2)
    memory = "Client, peak MB", "Largest worker, peak MB", "Sent, GB", "File, MB"
    if workloads := [name for name in WORKLOADS if name in wanted]:
        print_head("Data", "Model", "Workers", "Training, s", *memory, "Lists, s")
    for each in product(workloads, models, sizes):
        measure(*each)
