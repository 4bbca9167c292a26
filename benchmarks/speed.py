"""nextpick against its peers, with the same data, threads and settings: speed.py [JOB[:DATA]]"""

import sys
from statistics import median

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import (
    COMMAND,
    HERE,
    PEERS,
    THREADS,
    WORK,
    answer_of,
    print_head,
    print_row,
    run,
    workload,
)

JOBS = {
    "knn-fit": ["similaripy", "implicit", "irspack"],
    "als-fit": ["implicit", "irspack"],
    "als-lists": ["implicit"],
    "knn-lists": ["similaripy", "implicit"],
    "ease-fit": ["irspack"],
}
ALS = ["factors=64", "iterations=5", "regularization=10", "confidence=10"]


def matrix_of(name):
    path = WORK / f"matrix-{name}.npz"
    if not path.exists():
        log = pd.read_csv(workload(name))
        places = [pd.factorize(log[column], sort=True)[0] for column in ("user_id", "item_id")]
        sp.save_npz(path, sp.csr_matrix((np.ones(len(log), np.float32), places)), compressed=False)
    return sp.load_npz(path)


def als_loss(matrix, users, items):
    users, items, pairs = users.astype(float), items.astype(float), matrix.tocoo()
    parts = zip(np.array_split(pairs.row, 100), np.array_split(pairs.col, 100), strict=True)
    scores = np.concatenate([np.einsum("pf,pf->p", users[u], items[i]) for u, i in parts])
    all_pairs = np.sum((users.T @ users) * (items.T @ items))
    return (
        all_pairs
        + np.sum(10 * (1 - scores) ** 2 - scores**2)
        + 10 * (np.sum(users**2) + np.sum(items**2))
    )


def agreement(job, name, peer):
    ours, theirs = (np.load(WORK / f"{job}-{name}-{who}.npz") for who in ("nextpick", peer))
    if job == "als-fit":
        matrix = matrix_of(name)
        return (
            f"loss {als_loss(matrix, **ours) / als_loss(matrix, **theirs) - 1:+.2%} against "
            f"{peer}'s"
        )
    if job.endswith("lists"):
        same = np.isclose(ours["scores"], theirs["scores"], rtol=1e-4, atol=1e-6) | ~ours["ours"]
        return f"{same.all(axis=1).mean():.2%} of lists score alike"
    (key,) = ours
    what = "weights" if job == "ease-fit" else "each item's sum of similarities"
    return f"{what} within {np.abs(ours[key] - theirs[key]).max():.0e}"


def compare(job, name):
    matrix_of(name)
    ours, alone = (
        answer_of(sys.executable, HERE / "jobs_nextpick.py", job, name, n) for n in (THREADS, 1)
    )
    peers = {peer: answer_of(PEERS, HERE / "jobs_peers.py", job, name, peer) for peer in JOBS[job]}
    best = min(peers.values(), key=lambda each: each["seconds"])
    print_row(
        job,
        name,
        f"{ours['seconds']:.2f}",
        ", ".join(f"{peer} {each['seconds']:.2f}" for peer, each in peers.items()),
        f"{best['seconds'] / ours['seconds']:.1f}×",
        f"{alone['seconds'] / ours['seconds']:.2f}×",
        *(f"{ours[key]:.0f} / {best[key]:.0f}" for key in ("peak", "added")),
        agreement(job, name, JOBS[job][0]),
    )


def compare_whole(name):
    model, ours, theirs = WORK / "als.nextpick", [], []
    settings = [word for each in ALS for word in ("--set", each)]
    while len(ours) < 3 and sum(each[0] for each in theirs) < 30:
        steps = (
            run(
                COMMAND,
                "train",
                workload(name),
                "--column",
                "rating=none",
                "--model",
                "als",
                *settings,
                "--out",
                model,
                "--threads",
                THREADS,
            ),
            run(
                COMMAND,
                "recommend",
                model,
                "--all",
                "--out",
                WORK / "lists.csv",
                "--threads",
                THREADS,
            ),
        )
        ours.append((sum(step[0] for step in steps), max(step[1] for step in steps)))
        theirs.append(run(PEERS, HERE / "jobs_peers.py", "whole", name, "implicit")[:2])
    (seconds, peak), (their_seconds, their_peak) = (
        map(median, zip(*each, strict=True)) for each in (ours, theirs)
    )
    timing = (
        f"{seconds:.2f}",
        f"pandas and implicit {their_seconds:.2f}",
        f"{their_seconds / seconds:.1f}×",
    )
    print_row("whole", name, *timing, "", f"{peak:.0f} / {their_peak:.0f}", "", "")


if __name__ == "__main__":
    print_head(
        "Job",
        "Data",
        "nextpick, s",
        "Peers, s",
        "Ratio",
        "2 threads over 1",
        "Peak MB, ours / theirs",
        "Of it for the job",
        "Agreement",
    )
    for job in sys.argv[1:] or [*JOBS, "whole"]:
        job, _, only = job.partition(":")
        for name in [only] if only else ["large"] if job == "ease-fit" else ["large", "gowalla"]:
            compare_whole(name) if job == "whole" else compare(job, name)
