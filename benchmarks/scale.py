"""Ten times the large workload, here (0) and on loopback clusters: scale.py [MODEL] [WORKERS]..."""

import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb
from common import (
    ALL_LIKED,
    ALS_OPTIONS,
    ENVIRONMENT,
    THREADS,
    WORK,
    print_head,
    print_row,
    run_each,
    workload,
)
from distributed import Client, LocalCluster

MODEL, LISTS = WORK / "scale.nextpick", WORK / "scale-lists.parquet"
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def events():
    folder, layout = WORK / "large10", "format parquet, file_size_bytes '8MB'"
    if not folder.exists():
        duckdb.sql(f"copy (from '{workload('large10')}') to '{folder}' ({layout})")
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


def measure(model, workers):
    settings = ALS_OPTIONS if model == "als" else ["--model", model]
    train = ["train", events(), *ALL_LIKED, *settings, "--out", MODEL]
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
    print_row(model, workers or "none", *training, *of_workers, *sizes)


if __name__ == "__main__":
    memory = "Client, peak MB", "Largest worker, peak MB"
    print_head("Model", "Workers", "Training, s", *memory, "Sent, GB", "File, MB", "Lists, s")
    for model in [word for word in sys.argv[1:] if not word.isdecimal()] or ["als"]:
        for workers in [int(word) for word in sys.argv[1:] if word.isdecimal()] or [0, 2, 4, 1]:
            measure(model, workers)
