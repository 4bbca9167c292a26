"""nextpick against its peers, with the same data, threads and settings: speed.py [JOB[:DATA]]"""

import sys
from statistics import median

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import (
    ALL_LIKED,
    ALS_OPTIONS,
    ALS_SETTINGS,
    HERE,
    PEERS,
    THREADS,
    WORK,
    print_head,
    print_row,
    run,
    run_each,
    workload,
)
from turns import in_turns

JOBS = {
    "knn-fit": ["similaripy", "implicit", "irspack"],
    "als-fit": ["implicit", "irspack"],
    "als-lists": ["implicit"],
    "knn-lists": ["similaripy", "implicit"],
    "ease-fit": ["irspack"],
}
COLUMNS = ["Job", "Data", "nextpick, s", "Peers, s", "Ratio", "Two threads over one"]
COLUMNS += ["Peak MB, ours / theirs", "Of it for the job", "Agreement"]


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
    likes = np.sum(ALS_SETTINGS["confidence"] * (1 - scores) ** 2 - scores**2)
    penalty = ALS_SETTINGS["regularization"] * (np.sum(users**2) + np.sum(items**2))
    return all_pairs + likes + penalty


def agreement(job, name, peer):
    ours, theirs = (np.load(WORK / f"{job}-{name}-{who}.npz") for who in ("nextpick", peer))
    if job == "als-fit":
        excess = als_loss(matrix_of(name), **ours) / als_loss(matrix_of(name), **theirs) - 1
        return f"loss {excess:+.2%} against {peer}'s"
    if job.endswith("lists"):
        same = np.isclose(ours["scores"], theirs["scores"], rtol=1e-4, atol=1e-6) | ~ours["ours"]
        return f"{same.all(axis=1).mean():.2%} of lists score alike"
    (key,) = ours
    what = "weights" if job == "ease-fit" else "each item's sum of similarities"
    return f"{what} within {np.abs(ours[key] - theirs[key]).max():.0e}"


def compare(job, name):
    matrix_of(name)
    our_job, peers = [sys.executable, HERE / "jobs_nextpick.py", job, name], JOBS[job]
    commands = {"ours": [*our_job, THREADS], "alone": [*our_job, 1]}
    commands |= {peer: [PEERS, HERE / "jobs_peers.py", job, name, peer] for peer in peers}
    run(*commands["ours"], lines=1)  # compiles, which would add to the memory
    times = in_turns(commands, rivals=peers)
    ours, best = times["ours"], min(times[peer] for peer in peers)
    print_row(
        job,
        name,
        f"{ours.seconds:.2f}",
        ", ".join(f"{peer} {times[peer].seconds:.2f}" for peer in peers),
        f"{best.seconds / ours.seconds:.1f}×",
        f"{times['alone'].seconds / ours.seconds:.2f}×",
        f"{ours.peak:.0f} / {best.peak:.0f}",
        f"{ours.added:.0f} / {best.added:.0f}",
        agreement(job, name, peers[0]),
    )


def compare_whole(name):
    model, threads = WORK / "als.nextpick", f"--threads={THREADS}"
    train = ["train", workload(name), *ALL_LIKED, *ALS_OPTIONS, threads, "--out", model]
    recommend = ["recommend", model, "--all", threads, "--out", WORK / "lists.csv"]
    peer = [PEERS, HERE / "jobs_peers.py", "whole", name, "implicit"]
    run_each(train, recommend)  # compiles
    turns = [(*run_each(train, recommend)[:2], *run(*peer)[:2]) for _ in range(5)]
    seconds, peak, their_seconds, their_peak = map(median, zip(*turns, strict=True))
    times = f"{seconds:.2f}", f"pandas and implicit {their_seconds:.2f}"
    ratio, peaks = f"{their_seconds / seconds:.1f}×", f"{peak:.0f} / {their_peak:.0f}"
    print_row("whole", name, *times, ratio, "", peaks, "", "")


if __name__ == "__main__":
    print_head(*COLUMNS)
    for asked in sys.argv[1:] or [*JOBS, "whole"]:
        job, _, only = asked.partition(":")
        for name in only.split() or (["large"] if job == "ease-fit" else ["large", "gowalla"]):
            if job == "whole":
                compare_whole(name)
            else:
                compare(job, name)
