"""From a file to a Dataset, against the least that pandas and DuckDB must do: reading.py"""

import time
from statistics import median

import duckdb
import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import THREADS, WORK, print_head, print_row, workload

import nextpick

TURNS = 5

# A tracker's events: each has a few parameters, and one or three items.
NESTED = """
select (1709283600000000 + n * 1000003)::varchar as event_timestamp,
    ['view_item', 'add_to_cart', 'purchase'][1 + n % 3] as event_name,
    [{'key': 'session_id', 'value': {'int_value': (1709283600 + n // 5)::varchar}}] as event_params,
    (1000000 + hash(n // 5) % 50000) || '.1700000000' as user_pseudo_id,
    'WEB' as platform,
    {'category': 'mobile'} as device,
    [{'item_id': 'SKU-' || i, 'item_name': 'Thing ' || i, 'price': i % 50, 'quantity': 1 + i % 3}
        for i in [(hash(n, k) % 5000)::integer for k in range(if(n % 3 = 2, 3, 1))]] as items
from range(1000000) as _(n)
"""
UNNESTED = "select * exclude (items), unnest(items, recursive := true) from read_json(?)"
FLAT = """
select * exclude (items, device, event_params), unnest(device), unnest(items, recursive := true),
    event_params[1].value.int_value as session_id
from read_json(?)
"""


def nested_events():
    WORK.mkdir(exist_ok=True)
    if not (path := WORK / "nested.jsonl").exists():
        duckdb.execute(f"copy ({NESTED}) to '{path}.part' (format json)")
        path.with_suffix(".jsonl.part").rename(path)
    return path


def pandas_matrix(path):
    log = pd.read_csv(path, dtype={"user_id": str, "item_id": str})
    places = [pd.factorize(log[name])[0] for name in ("user_id", "item_id")]
    return sp.csr_matrix((log["rating"].to_numpy(np.float32), places))


def duckdb_frame(path):
    with duckdb.connect(config={"threads": THREADS}) as connection:
        return connection.execute(FLAT, [str(path)]).df()


def duckdb_table(path):
    with duckdb.connect(config={"threads": THREADS}) as connection:
        connection.execute(f"create table events as {UNNESTED}", [str(path)])


def seconds(job, path):
    """By the clock, and of processor time."""
    started = np.array([time.perf_counter(), time.process_time()])
    job(path)
    return np.array([time.perf_counter(), time.process_time()]) - started


def compare(name, path, peers):
    jobs = [nextpick.read, *peers.values()]
    with nextpick.threads(THREADS):
        nextpick.read(path)  # compiles, and fills the page cache
        turns = np.array([[seconds(job, path) for job in jobs] for _ in range(TURNS)])
    for place, peer in enumerate(peers, 1):
        ours, theirs = turns[:, 0], turns[:, place]
        times = (f"{median(each[:, 0]):.1f} / {median(each[:, 1]):.1f}" for each in (ours, theirs))
        print_row(name, peer, *times, " / ".join(f"{r:.2f}" for r in np.median(ours / theirs, 0)))


if __name__ == "__main__":
    print_head("Data", "Against", "nextpick, s", "The other, s", "Ours over theirs")
    compare("large", workload("large"), {"pandas, to a CSR matrix": pandas_matrix})
    peers = {"DuckDB, to a data frame": duckdb_frame, "DuckDB, to its own table": duckdb_table}
    compare("a million nested events", nested_events(), peers)
