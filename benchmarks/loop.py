"""What a shop's loop costs: loop.py [logging|rerank|audience]..."""

import os
import sys
import time
from unittest.mock import patch

import numpy as np
from common import COMMAND, WORK, print_head, print_row, run, workload
from serving import load, server, users_script

import nextpick
from nextpick.lists import audience as audiences

MODELS = os.environ.get("MODELS", "als item-knn auto").split()


def trained(name):
    """On the large workload."""
    if not (model := WORK / f"large-{name}.nextpick").exists():
        run(COMMAND, "train", workload("large"), "--model", name, "--out", model)
    return model


def milliseconds(job, arguments):
    times = []
    for each in arguments:
        started = time.perf_counter()
        job(each)
        times.append(1000 * (time.perf_counter() - started))
    return times


def logging():
    print_head("Lists a second", "Without the log", "With it", "Cost")
    model, rates = trained("als"), {0: [], 30: []}  # the quickest model, so the largest share
    script = users_script(model)
    for days in [0, 30] * 3:
        with server(model, options=["--log-days", str(days)]) as (address, _):
            load(address, 1, "-s", script)
            rates[days].append(load(address, 8, "-s", script)[0])
    without, logged = map(np.median, rates.values())
    print_row("als", f"{without:.0f}", f"{logged:.0f}", f"{1 - logged / without:.0%}")


def rerank():
    print_head("500 items", "Median, ms", "99%")
    for name in MODELS:
        rec, rng = nextpick.load(trained(name)), np.random.default_rng(0)
        users, items = rec.data.users.ids, rec.data.items.ids
        cases = [
            (rng.choice(items, 500, replace=False).tolist(), rng.choice(users)) for _ in range(320)
        ]
        times = milliseconds(lambda case, rec=rec: rec.rerank(*case), cases)[20:]
        print_row(name, *(f"{each:.1f}" for each in np.percentile(times, [50, 99])))


def audience():
    print_head("100 users", "Median, s", "Longest", "Shared with scoring everyone", "Least")
    for name in MODELS:
        rec = nextpick.load(trained(name))
        items = rec.data.items.ids[np.argsort(-rec.data.fans)[[3, 60, 500, 2500, 8000]]]
        rec.audience(items[0])
        seconds = (
            np.array(milliseconds(lambda item, rec=rec: rec.audience(item, 100), items)) / 1000
        )
        quick = [set(rec.audience(item, 100)["user_id"]) for item in items]
        with patch.object(audiences, "SCORED", 10**9):
            exact = [set(rec.audience(item, 100)["user_id"]) for item in items]
        shared = [len(a & b) / len(b) for a, b in zip(quick, exact, strict=True)]
        times = f"{np.median(seconds):.2f}", f"{seconds.max():.2f}"
        print_row(name, *times, f"{np.mean(shared):.0%}", f"{min(shared):.0%}")


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    for part in sys.argv[1:] or ["logging", "rerank", "audience"]:
        globals()[part]()
