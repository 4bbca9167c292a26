"""als on ten times the large workload, on one machine and on loopback clusters: scale.py [N]..."""

import sys
from pathlib import Path

import duckdb
from common import COMMAND, ENVIRONMENT, WORK, print_head, print_row, run, workload

SETTINGS = [
    "--column",
    "rating=none",
    "--model",
    "als",
    "--set",
    "factors=64",
    "--set",
    "iterations=5",
]


def events():
    folder = WORK / "large10"
    if not folder.exists():
        duckdb.sql(
            f"copy (from '{workload('large10')}') to '{folder}' (format parquet, "
            "file_size_bytes '8MB')"
        )
    return folder


def peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def train(*options):
    return run(COMMAND, "train", events(), *SETTINGS, "--out", WORK / "scale.nextpick", *options)[
        :2
    ]


def on_cluster(workers):
    from distributed import Client, LocalCluster

    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": scheduler,
        "memory_limit": None,
    }
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, env=ENVIRONMENT, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        seconds, memory = train("--cluster", cluster.scheduler_address)
        moved = sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )
        print_row(
            f"{workers} one-thread workers",
            f"{seconds:.0f}",
            f"{memory:.0f}",
            f"{max(client.run(peak).values()):.0f}",
            f"{moved / 1e9:.1f}",
        )


if __name__ == "__main__":
    print_head(
        "Where", "Seconds", "Client, peak MB", "Largest worker, peak MB", "Sent by workers, GB"
    )
    for count in map(int, sys.argv[1:] or "0214"):
        on_cluster(count) if count else print_row(
            "This machine, two threads", *(f"{each:.0f}" for each in train("--threads", 2)), "", ""
        )
