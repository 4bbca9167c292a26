"""A million items in 200,000 products and five markets, as stock changes: products.py [MODEL]."""

import json
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pandas as pd
from common import COMMAND, WORK, print_head, print_row, run
from serving import server

import nextpick

PRODUCTS, USERS, EVENTS = 200_000, 200_000, 2_000_000
SIZES, MARKETS = ["XS", "S", "M", "L", "XL"], ["DE", "SE", "FR", "PL", "NL"]
CHANGES_A_SECOND, SECONDS, TURNS = 100, 5, 3
JSON = {"Content-Type": "application/json"}


def trained(name):
    rng, model = np.random.default_rng(0), WORK / f"products-{name}.nextpick"
    items, events = WORK / "products-items.csv", WORK / "products-events.csv"
    if not events.exists():
        levels = [range(PRODUCTS), SIZES, MARKETS]
        rows = pd.MultiIndex.from_product(levels, names=["item_group_id", "size", "country"])
        rows = rows.to_frame(index=False)
        group = rows["item_group_id"]
        rows.assign(
            sku=group.astype(str) + "-" + rows["size"],
            title="Style " + group.astype(str),
            category="kind" + (group % 500).astype(str),
            price=rng.integers(5, 200, len(rows)),
            stock=rng.poisson(1, len(rows)),
        ).to_csv(items, index=False)
        user = rng.integers(USERS, size=EVENTS)
        product = (400 * rng.random(EVENTS) ** 3).astype(int) * 500 + user % 500
        sku = pd.Series(product).astype(str) + "-" + np.array(SIZES)[user // 500 % 5]
        pd.DataFrame({"user_id": user, "sku": sku}).to_csv(events, index=False)
    model.unlink(missing_ok=True)
    ran = run(COMMAND, "train", events, "--items", items, "--model", name, "--out", model)
    print(f"Trained {name} in {ran.seconds:.0f} s and {ran.peak:,.0f} MB")
    return model


def in_the_library(model):
    rec, rng = nextpick.load(model, database=False), np.random.default_rng(0)
    kinds = {
        "Plain": dict,
        "A market and stock": lambda: {"where": f"country = {rng.choice(MARKETS)} and stock > 0"},
        "Cheaper than this": lambda: {
            "where": "country = DE and price < this.price",
            "recent": f"{rng.integers(PRODUCTS)}-M",
        },
    }
    times = {kind: [] for kind in kinds}
    for _ in range(400):
        for kind, options in kinds.items():
            user, given, started = rng.integers(USERS), options(), time.perf_counter()
            rec.recommend(user, **given)
            times[kind].append(1000 * (time.perf_counter() - started))
    print_head("One list", "Median, ms", "Over plain")
    for kind, each in times.items():
        print_row(
            kind, f"{np.median(each):.2f}", f"{np.median(each) / np.median(times['Plain']):.2f}"
        )


def change_stock(host):
    """A process of its own, so that it does not hold up the thread that times the lists."""
    rng, started = np.random.default_rng(), time.perf_counter()
    with closing(HTTPConnection(host)) as connection:
        print(flush=True)
        for sent in range(CHANGES_A_SECOND * SECONDS):
            time.sleep(max(started + sent / CHANGES_A_SECOND - time.perf_counter(), 0))
            change = {"item_id": f"{rng.integers(PRODUCTS)}-M", "stock": int(rng.integers(2))}
            body = json.dumps([change | {"country": rng.choice(MARKETS)}])
            connection.request("POST", "/v1/items", body, JSON)
            assert json.load(connection.getresponse())["accepted"]
    print(sent / (time.perf_counter() - started))


def milliseconds_of_lists(host, rng):
    with closing(HTTPConnection(host)) as connection:
        end, times = time.perf_counter() + SECONDS, []
        while (started := time.perf_counter()) < end:
            where = f"country = {rng.choice(MARKETS)} and stock > 0"
            body = json.dumps({"user": int(rng.integers(USERS)), "where": where})
            connection.request("POST", "/v1/recommend", body, JSON)
            assert json.load(connection.getresponse())["items"]
            times.append(1000 * (time.perf_counter() - started))
    return times


def while_stock_changes(model):
    rng, quiet, changing, rates = np.random.default_rng(0), [], [], []
    with server(model) as (address, _):
        milliseconds_of_lists(host := address.removeprefix("http://"), rng)
        for _ in range(TURNS):
            quiet += milliseconds_of_lists(host, rng)
            command = [sys.executable, __file__, "--change", host]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as sender:
                sender.stdout.readline()
                changing += milliseconds_of_lists(host, rng)
                rates.append(float(sender.stdout.read()))
    print_head("Lists over HTTP, ms", "Median", "99%", "Longest")
    for name, times in ("Without changes", quiet), (f"{np.mean(rates):.0f} a second", changing):
        print_row(name, *(f"{each:.1f}" for each in np.percentile(times, [50, 99, 100])))


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    if sys.argv[1:2] == ["--change"]:
        change_stock(sys.argv[2])
    else:
        served = trained(*sys.argv[1:] or ["item-knn"])
        in_the_library(served)
        while_stock_changes(served)
