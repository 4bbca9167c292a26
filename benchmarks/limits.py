"""Reading, growth, latency and start-up: limits.py [PART]..."""

import json
import os
import sys
import tempfile
import time
from statistics import median

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import (
    COMMAND,
    ENVIRONMENT,
    HERE,
    WORK,
    answer_of,
    catalogue,
    measure,
    run,
    shared,
    workload,
)

import nextpick


def seconds(job, repeats=1):
    def once():
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    return median(once() for _ in range(repeats))


def with_pandas(path):
    log = pd.read_csv(path, dtype={"user_id": str, "item_id": str})
    places = [pd.factorize(log[name])[0] for name in ("user_id", "item_id")]
    return sp.csr_array((log["rating"].to_numpy(np.float32), places))


def reading():
    path = workload("large")
    turns = [
        (seconds(lambda: nextpick.read(path)), seconds(lambda: with_pandas(path))) for _ in range(5)
    ]
    ours, theirs = map(median, zip(*turns, strict=True))
    print(
        f"CSV to Dataset: {ours:.2f} s; pandas, factorize and CSR: {theirs:.2f} s; ratio "
        f"{theirs / ours:.2f}"
    )


def growth():
    def report(label, one, ten):
        print(
            f"{label}, ten times the users: {ten['seconds'] / one['seconds']:.1f}× the time "
            f"({ten['seconds']:.1f} s), {ten['peak'] / one['peak']:.1f}× the memory "
            f"({ten['peak']:.0f} MB)"
        )

    report(
        "read",
        *(
            answer_of(sys.executable, __file__, "read", workload(name))
            for name in ("large", "large10")
        ),
    )
    for job in "knn-fit", "als-fit":
        report(
            job,
            *(
                answer_of(sys.executable, HERE / "jobs_nextpick.py", job, name, 2)
                for name in ("large", "large10")
            ),
        )


def neighbours():
    for name in "item-knn", "user-knn":
        steps = [
            run(
                COMMAND, "train", workload("large"), "--model", name, "--out", WORK / "knn.nextpick"
            ),
            run(COMMAND, "recommend", WORK / "knn.nextpick", "--user", 3),
        ]
        everyone = run(
            COMMAND, "recommend", WORK / "knn.nextpick", "--all", "--out", WORK / "lists.csv"
        )
        print(
            f"{name}, from the CSV to one list: {sum(s[0] for s in steps):.1f} s, "
            f"{max(s[1] for s in steps):.0f} MB; all users' lists: {everyone[0]:.1f} s"
        )


def content():
    rng, count = np.random.default_rng(0), 200_000
    words = np.array([f"w{n}" for n in range(100_000)])[(rng.zipf(1.15, (count, 55)) - 1) % 100_000]
    items = {
        "id": range(count),
        "title": map(" ".join, words[:, :3]),
        "overview": map(" ".join, words[:, 3:]),
    }
    items["genres"] = ["|".join(f"g{n}" for n in row) for row in rng.integers(0, 40, (count, 3))]
    pd.DataFrame({name: list(cells) for name, cells in items.items()}).to_csv(
        WORK / "items.csv", index=False
    )
    took, peak, _ = run(
        COMMAND,
        "train",
        "--items",
        WORK / "items.csv",
        "--model",
        "content",
        "--out",
        WORK / "content.nextpick",
    )
    recommender = nextpick.load(WORK / "content.nextpick")
    query = seconds(lambda: recommender.recommend(liked=rng.integers(0, count, 5)), 41)
    print(
        f"content on 200,000 items: trains in {took:.0f} s and {peak:.0f} MB; a query takes "
        f"{1000 * query:.0f} ms"
    )


def latency():
    ratings, model = shared("data/anime/rating.csv"), WORK / "anime.nextpick"
    for name in os.environ.get("MODELS", "als item-knn auto").split():
        run(
            COMMAND,
            "train",
            ratings,
            "--items",
            catalogue("anime"),
            "--model",
            name,
            "--out",
            model,
        )
        recommender = nextpick.load(model)
        users = iter(np.random.default_rng(0).choice(recommender.data.users.ids, 1001))
        one = seconds(lambda: recommender.recommend(next(users)), 1001)  # noqa: B023
        whole = median(run(COMMAND, "recommend", model, "--user", 3)[0] for _ in range(7))
        print(
            f"{name} on anime: one list with reasons {1000 * one:.2f} ms; nextpick recommend "
            f"{whole:.2f} s"
        )
    print(f"nextpick --help: {median(run(COMMAND, '--help')[0] for _ in range(9)):.2f} s")


def first_run():
    with tempfile.TemporaryDirectory() as cache:
        ENVIRONMENT["NUMBA_CACHE_DIR"] = cache
        first, second = (run(COMMAND, "demo")[0] for _ in range(2))
        del ENVIRONMENT["NUMBA_CACHE_DIR"]
    print(
        f"nextpick demo: {first:.1f} s at first and {second:.1f} s then, so "
        f"{first - second:.1f} s of compiling"
    )


def machine():
    square, long = np.ones((4096, 4096), np.float32), np.ones(2**28, np.float32)
    products, sums = (
        seconds(lambda: square @ square, 5),
        seconds(lambda: long.reshape(-1, 4096) @ square[0], 5),
    )
    print(
        json.dumps(
            {
                "GFLOP/s": round(2 * 4096**3 / products / 1e9),
                "GB/s": round(long.nbytes / sums / 1e9),
            }
        )
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["read"]:
        # One read in a fresh process at either size: a repeat would find its memory ready.
        nextpick.read(shared("data/movielens/ratings.csv"))
        measure(lambda: nextpick.read(sys.argv[2]), 1)
    else:
        for part in sys.argv[1:] or [
            "machine",
            "reading",
            "neighbours",
            "content",
            "latency",
            "first_run",
            "growth",
        ]:
            globals()[part]()
