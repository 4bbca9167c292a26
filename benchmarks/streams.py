"""Lists as events stream in: streams.py [articles|retail|intake]..."""

import json
import runpy
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
from common import COMMAND, WORK, print_head, print_row, run, shared
from serving import server

import nextpick

EVENTS_A_SECOND, BATCH, SECONDS, TURNS = 5000, 1000, 6, 3
SIZE = 1_000_000  # users and items of wide
ONE_WORKER = ("--workers", "1")
JSON = {"Content-Type": "application/json"}


def articles():
    """Five months are posted one by one by the independent tool, with no retraining."""
    split, model = shared("splits/articles"), WORK / "articles.nextpick"
    model.unlink(missing_ok=True)
    run(COMMAND, "train", split / "train.csv.gz", "--items", split / "items.csv.gz", "--out", model)
    sys.path.append(str(shared("tools")))
    with server(model, options=ONE_WORKER) as (address, _):
        port = int(address.rpartition(":")[2])
        found = runpy.run_path(shared("tools/replay.py"))["replay"](split, port)
    print_head("articles", "Hit rate@10", "MRR@10")
    for name, each in found.items():
        print_row(name, f"{each['hit_rate']:.4f}", f"{each['mrr']:.4f}")


def retail():
    models = {"auto": nextpick.Auto(), "auto without live rankers": nextpick.Auto(live=False)}
    events = shared("data/retail/online_retail.csv.gz")
    print(nextpick.evaluate(events, models, split="replay", split_at="2011-11-09"))


def post_events(host):
    """A process of its own, so that it does not hold up the thread that times the lists."""
    rng = np.random.default_rng()
    drawn = rng.random((EVENTS_A_SECOND * SECONDS // BATCH, BATCH, 2)) ** [1, 3] * SIZE
    bodies = [
        json.dumps([{"user_id": user, "item_id": item} for user, item in batch])
        for batch in drawn.astype(int).tolist()
    ]
    with closing(HTTPConnection(host)) as connection:
        print(flush=True)
        started, accepted = time.perf_counter(), 0
        for body in bodies:
            connection.request("POST", "/v1/events", body, JSON)
            accepted += json.load(connection.getresponse())["accepted"]
            time.sleep(max(started + accepted / EVENTS_A_SECOND - time.perf_counter(), 0))
    print(accepted / (time.perf_counter() - started))


def asked(connection, **request):
    connection.request("POST", "/v1/recommend", json.dumps(request), JSON)
    return [row["item_id"] for row in json.load(connection.getresponse())["items"]]


def milliseconds_of_lists(host, rng):
    with closing(HTTPConnection(host)) as connection:
        end, times = time.perf_counter() + SECONDS, []
        while (started := time.perf_counter()) < end:
            assert asked(connection, user=int(rng.integers(SIZE)))
            times.append(1000 * (time.perf_counter() - started))
    return times


def some_lists(address, at):
    with closing(HTTPConnection(address.removeprefix("http://"))) as connection:
        return [asked(connection, user=user, at=at) for user in [None, *range(0, SIZE, 2000)]]


def intake():
    """One worker on wide takes in events, while one client asks for list after list."""
    folder, model = WORK / "wide-1", WORK / "wide.nextpick"
    if not (folder / "items.csv").exists():
        run(sys.executable, shared("tools/make_wide.py"), folder)
    if not model.exists():
        run(
            COMMAND, "train", folder / "events.csv", "--items", folder / "items.csv", "--out", model
        )
    rng, quiet, busy, rates = np.random.default_rng(0), [], [], []
    with server(model, options=ONE_WORKER) as (address, _):
        host = address.removeprefix("http://")
        for turn in range(TURNS + 1):  # the first warms up
            command = [sys.executable, __file__, "--post", host]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as sender:
                sender.stdout.readline()
                busy += milliseconds_of_lists(host, rng) * bool(turn)
                rates += [float(sender.stdout.read())] * bool(turn)
            quiet += milliseconds_of_lists(host, rng) * bool(turn)
        before = some_lists(address, at := time.time())
    print_head("Lists over HTTP, ms", "Median", "99%", "Longest")
    for name, times in ("Without events", quiet), (f"{np.mean(rates):.0f} a second", busy):
        print_row(name, *(f"{each:.1f}" for each in np.percentile(times, [50, 99, 100])))
    with server(model, store=WORK / "serving.db", options=ONE_WORKER) as (address, _):
        same = np.mean(
            [one == other for one, other in zip(before, some_lists(address, at), strict=True)]
        )
    print(f"After a restart, {same:.1%} of the lists are the same.")


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    if sys.argv[1:2] == ["--post"]:
        post_events(sys.argv[2])
    else:
        for part in sys.argv[1:] or ["articles", "retail", "intake"]:
            globals()[part]()
