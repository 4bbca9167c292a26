"""Reading, growth, latency and start-up: limits.py [PART]..."""

import sys
import time
from statistics import median

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import (
    ALL_LIKED,
    ALS_OPTIONS,
    HERE,
    THREADS,
    WORK,
    catalogue,
    run_each,
    shared,
    workload,
)
from turns import in_turns

import nextpick

MODEL, LISTS = WORK / "limits.nextpick", WORK / "lists.csv"
SIZES = "large", "large10"


def seconds(job, repeats=1):
    def once():
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    return median(once() for _ in range(repeats))


def machine():
    square, long = np.ones((4096, 4096), np.float32), np.ones((2**16, 4096), np.float32)
    products = 2 * 4096**3 / seconds(lambda: square @ square, 5)
    reads = long.nbytes / seconds(lambda: long @ square[0], 5)
    print(f"This machine: {products / 1e9:.0f} GFLOP/s, and {reads / 1e9:.0f} GB/s from memory")


def reading():
    def with_pandas():
        log = pd.read_csv(path, dtype={"user_id": str, "item_id": str})
        places = [pd.factorize(log[name])[0] for name in ("user_id", "item_id")]
        return sp.csr_array((log["rating"].to_numpy(np.float32), places))

    path = workload("large")
    turns = [(seconds(lambda: nextpick.read(path)), seconds(with_pandas)) for _ in range(5)]
    ours, theirs = map(median, zip(*turns, strict=True))
    print(f"CSV to Dataset: {ours:.2f} s; pandas, factorize and CSR: {theirs:.2f} s")


def neighbours():
    for name in "item-knn", "user-knn":
        train = ["train", workload("large"), "--model", name, "--out", MODEL]
        one = run_each(train, ["recommend", MODEL, "--user", 3])
        everyone = run_each(["recommend", MODEL, "--all", "--out", LISTS])
        print(f"{name}, from the CSV to one list: {one.seconds:.1f} s, {one.peak:.0f} MB", end="; ")
        print(f"all users' lists: {everyone.seconds:.1f} s")


def content():
    rng, count, path = np.random.default_rng(0), 200_000, WORK / "items.csv"
    words = np.array([f"w{n}" for n in range(100_000)])[(rng.zipf(1.15, (count, 55)) - 1) % 100_000]
    items = {
        "id": range(count),
        "title": [" ".join(row) for row in words[:, :3]],
        "overview": [" ".join(row) for row in words[:, 3:]],
        "genres": ["|".join(f"g{n}" for n in row) for row in rng.integers(0, 40, (count, 3))],
    }
    pd.DataFrame(items).to_csv(path, index=False)
    trained = run_each(["train", "--items", path, "--model", "content", "--out", MODEL])
    recommender = nextpick.load(MODEL)
    query = seconds(lambda: recommender.recommend(liked=rng.integers(0, count, 5)), 41)
    print(f"content on 200,000 items: {trained.seconds:.0f} s, {trained.peak:.0f} MB", end="; ")
    print(f"a query: {1000 * query:.0f} ms")


def latency():
    def one_list(recommender):
        users = iter(np.random.default_rng(0).choice(recommender.data.users.ids, 1001))
        return seconds(lambda: recommender.recommend(next(users)), 1001)

    def command(*words):
        return median(run_each(words).seconds for _ in range(9))

    anime = [shared("data/anime/rating.csv"), "--items", catalogue("anime")]
    for name in "als", "item-knn", "auto":
        run_each(["train", *anime, "--model", name, "--out", MODEL])
        print(
            f"{name} on anime, one list: {1000 * one_list(nextpick.load(MODEL)):.2f} ms", end="; "
        )
        print(f"nextpick recommend: {command('recommend', MODEL, '--user', 3):.2f} s")
    print(f"nextpick --help: {command('--help'):.2f} s")


def growth():
    def report(label, one, ten):
        print(f"{label}, ten times the users: {ten[0] / one[0]:.1f}× the time", end=" ")
        print(f"({ten[0]:.1f} s), {ten[1] / one[1]:.1f}× the memory ({ten[1]:.0f} MB)")

    def whole(size):
        train = ["train", workload(size), *ALL_LIKED, *ALS_OPTIONS, "--out", MODEL]
        return run_each(train, ["recommend", MODEL, "--all", "--out", LISTS])[:2]

    report("whole", *np.median([[whole(size) for size in SIZES] for _ in range(3)], axis=0))
    for job in "knn-fit", "als-fit", "als-lists", "knn-lists":
        commands = {n: [sys.executable, HERE / "jobs_nextpick.py", job, n, THREADS] for n in SIZES}
        report(job, *in_turns(commands).values())


if __name__ == "__main__":
    parts = machine, reading, neighbours, content, latency, growth
    WORK.mkdir(exist_ok=True)
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
