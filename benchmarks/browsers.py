"""What browsers cost the server: browsers.py [tokens|flood]...

Both serve `auto` on anime from two workers, with wrk on loopback as the proxy.
"""

import http.client
import json
import resource
import subprocess
import sys
import time
from urllib.parse import urlsplit

import jwt
import numpy as np
from common import COMMAND, WORK, catalogue, print_head, print_row, run, shared
from serving import load, server

import nextpick

FULL, PUBLIC, SECRET = "f" * 32, "p" * 32, "s" * 32
MODEL, MEMORY_CAP = WORK / "browsers.nextpick", 2 * 2**30  # for each process
JSON = "application/json"
TURNS, SECONDS, LISTS_A_SECOND = 5, 5, 100


def options(*more):
    files = {"api-key": FULL, "public-key": PUBLIC, "token-secret": SECRET}
    for name, text in files.items():
        (WORK / name).write_text(text)
    (WORK / "browsers.toml").write_text("[home]\nk = 10\ngive_way_after = 0\npublic_reasons = true")
    keys = [f"--{name}-file={WORK / name}" for name in files]
    return [*keys, f"--placements={WORK / 'browsers.toml'}", *more]


def script(name, requests):
    """For wrk, which then sends random ones of these: a key, a path and perhaps a body."""

    def in_lua(key, path, body):
        headers = {"X-API-Key": key, "X-Forwarded-For": "203.0.113.1", "Content-Type": JSON}
        table = ", ".join(f'["{name}"] = "{each}"' for name, each in headers.items())
        method, text = ("POST", f"[==[{json.dumps(body)}]==]") if body else ("GET", "nil")
        return f'wrk.format("{method}", "{path}", {{Host = "shop", {table}}}, {text})'

    lines = (in_lua(*each) for each in requests)
    picking = "request = function() return all[math.random(#all)] end"
    (WORK / f"{name}.lua").write_text(
        f"init = function() all = {{{','.join(lines)}}} end\n{picking}"
    )
    return WORK / f"{name}.lua"


def tokens(data):
    """The limit is raised so that it is checked, and refuses nothing."""
    users, expires = data.users.ids[:2000], int(time.time()) + 3600
    path = "/v1/recommend?placement=home&user={}".format
    own = [jwt.encode({"sub": user, "exp": expires}, SECRET) for user in users]
    scripts = [
        script(name, [(key, path(user), None) for key, user in zip(keys, users, strict=True)])
        for name, keys in (("full", [FULL] * len(users)), ("tokens", own))
    ]
    with server(MODEL, options=options("--rate-limit=100000")) as (address, _):
        turns = [[load(address, SECONDS, "-s", each) for each in scripts] for _ in range(2 * TURNS)]
    assert not any(errors for turn in turns for _, _, errors in turn)
    rates = np.array([[rate for rate, _, _ in turn] for turn in turns[1:]])
    print_head("Lists a second with the full key", "With tokens", "Cost, median of the turns")
    print_row(
        *(f"{each:.0f}" for each in np.median(rates, 0)),
        f"{np.median(rates[:, 0] / rates[:, 1]):.2f}",
    )


def others_lists(address, items):
    """The milliseconds of lists for many other clients, who each view an item first."""
    connection, times, rng = (
        http.client.HTTPConnection(urlsplit(address).netloc),
        [],
        np.random.default_rng(),
    )
    for _ in range(SECONDS * LISTS_A_SECOND):
        client = ".".join(["198", "18", *map(str, rng.integers(256, size=2))])
        headers = {
            "X-API-Key": PUBLIC,
            "X-Forwarded-For": client,
            "Content-Type": JSON,
        }
        body = json.dumps({"placement": "home", "recent": rng.choice(items, 3).tolist()})
        started = time.perf_counter()
        connection.request("POST", "/v1/recommend", body, headers)
        answer = connection.getresponse()
        assert answer.read() and answer.status == 200
        times.append(time.perf_counter() - started)
        time.sleep(max(1 / LISTS_A_SECOND - times[-1], 0))
    return 1000 * np.array(times)


def flood(data):
    """One client on 64 connections, in turns with no flood, under the default limits."""
    items, visitor = data.items.ids[np.argsort(-data.fans)[:1000]].tolist(), "v" * 32
    home = {"placement": "home", "session": visitor}
    views = [{"session": visitor, "item_id": each} for each in items[:800]]
    floods = {
        "lists": [(PUBLIC, f"/v1/recommend?placement=home&session={visitor}", None)],
        "the heaviest lists": [
            (
                PUBLIC,
                "/v1/recommend",
                home
                | {
                    "liked": items[n : n + 200],
                    "where": [f"title lacks w{n}x{m}" for m in range(20)],
                },
            )
            for n in range(100)
        ],
        "events, and lists on them": [
            (PUBLIC, "/v1/events", views),
            (PUBLIC, "/v1/recommend", home),
        ],
        "bodies of 1 MB": [(PUBLIC, "/v1/recommend", home | {"exclude_from": [1] * 330_000})],
    }
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    print_head(
        "Flood of", "Others' 99th percentile, ms", "Without it", "Ratio", "Most MB in a worker"
    )
    for name, requests in floods.items():
        wrk = [
            "wrk",
            "-t1",
            "-c64",
            f"-d{SECONDS}s",
            "--timeout=30s",
            "-s",
            script("flood", requests),
        ]
        with server(MODEL, options=options()) as (address, process):
            calm, flooded = [], []
            others_lists(address, items)
            for _ in range(TURNS):
                calm.append(others_lists(address, items))
                with subprocess.Popen([*wrk, address], stdout=subprocess.DEVNULL):
                    flooded.append(others_lists(address, items))
                time.sleep(2)  # for the refusals that are still held back
            memory = max(each.memory_info().rss for each in process.children()) / 2**20
        under, usual = (np.percentile(each, 99) for each in (flooded, calm))
        print_row(name, f"{under:.1f}", f"{usual:.1f}", f"{under / usual:.2f}", f"{memory:.0f}")


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    if not MODEL.exists():
        events = shared("splits/anime/train.csv.gz")
        run(COMMAND, "train", events, "--items", catalogue("anime"), "--out", MODEL)
    for part in sys.argv[1:] or ["tokens", "flood"]:
        globals()[part](nextpick.load(MODEL).data)
