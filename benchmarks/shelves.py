"""Four shelves against one list of the same model: shelves.py [DATA]..."""

import sys
import time
from functools import partial
from statistics import median

import httpx
from common import COMMAND, WORK, print_head, print_row, run, shared
from serving import server

import nextpick

PLACEMENTS = """
[home]
shelves = ["own", "because", "popular", "newest"]
[own]
[because]
source = "because"
[popular]
source = "popular"
[newest]
source = "newest"
"""
TABLES = {
    "fashion": lambda: [
        shared("data/fashion/orders.csv.gz"),
        shared("data/fashion/articles.csv.gz"),
    ],
    "retail": lambda: [shared("splits/retail/train.csv.gz"), shared("splits/retail/items.csv")],
    "wide": lambda: [WORK / "wide-1/events.csv", WORK / "wide-1/items.csv"],
}


def medians(jobs, users):
    """Each job's median milliseconds for a user. They take turns."""
    times = [[] for _ in jobs]
    for user in users:
        for job, own in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job(user)
            own.append(1000 * (time.perf_counter() - started))
    return [median(each) for each in times]


def compare(name):
    model, placements = WORK / f"shelves-{name}.nextpick", WORK / "shelves.toml"
    events, items = TABLES[name]()
    if not model.exists():
        run(COMMAND, "train", events, "--items", items, "--out", model)
    placements.write_text(PLACEMENTS)
    rec = nextpick.load(model, placements=placements)
    users = (ids := rec.data.customer_ids)[:: len(ids) // 400]
    pairs = [
        medians([partial(rec.recommend, placement="own"), partial(rec.shelves, "home")], users)
    ]
    with (
        server(model, options=["--placements", placements]) as (address, _),
        httpx.Client(base_url=f"{address}/v1", trust_env=False) as client,
    ):

        def ask(route, placement, user):
            client.post(route, json={"placement": placement, "user": user}).raise_for_status()

        jobs = partial(ask, "recommend", "own"), partial(ask, "shelves", "home")
        pairs.append(medians(jobs, users))
    print_row(name, *(f"{four:.2f} / {one:.2f}, {four / one:.2f}" for one, four in pairs))


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    print_head("Four shelves / one list, ms", "In Python", "Over HTTP")
    for each in sys.argv[1:] or TABLES:
        compare(each)
