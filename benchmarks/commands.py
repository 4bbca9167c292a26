"""The commands and routes of a shop, on a small and a large catalogue: commands.py [DATA]..."""

import json
import sys
import time
from statistics import median

import httpx
from common import COMMAND, WORK, print_head, print_row, run, shared
from serving import server

import nextpick

PLACEMENTS, USERS, OUT = WORK / "commands.toml", WORK / "commands-users.csv", WORK / "commands.csv"


def model_of(name):
    """A model of "sample", or of the wide workload at a scale, as in "wide-0.1"."""
    model, folder = WORK / f"commands-{name}.nextpick", WORK / name
    tables = folder / "events.csv", "--items", folder / "items.csv"
    if name == "sample":
        folder.mkdir(exist_ok=True)
        for path, table in zip(tables[::2], nextpick.sample_tables(), strict=False):
            table.to_csv(path, index=False)
    elif not tables[-1].exists():
        run(sys.executable, shared("tools/make_wide.py"), folder, name.removeprefix("wide-"))
    if not model.exists():
        run(COMMAND, "train", *tables, "--out", model)
    return model


def command_seconds(model, user, item, word, number):
    batch = "--users-from", USERS, "--out", OUT
    commands = {
        "placements": ["placements", "--out", PLACEMENTS, "--force"],
        "recommend --user": ["recommend", "--user", user],
        "recommend --source because": ["recommend", "--user", user, "--source", "because"],
        "recommend --source trending": ["recommend", "--source", "trending"],
        "search": ["search", word, "--user", user],
        "shelves": ["shelves", "--placements", PLACEMENTS, "--placement", "home", "--user", user],
        "2,000 users": ["recommend", *batch],
        "2,000 users, --cap": ["recommend", *batch, "--cap", number],
        "2,000 users, --log": ["recommend", *batch, "--log"],
    }
    for store in WORK.glob(f"{model.name}.feedback.db*"):
        store.unlink()
    return {
        f"`{name}`, s": min(run(COMMAND, command, model, *more).seconds for _ in range(2))
        for name, (command, *more) in commands.items()
    }


def route_milliseconds(model, user, item, word, number):
    routes = {
        "GET /v1/recommend": {"params": {"user": user}},
        "GET /v1/search": {"params": {"q": word, "user": user}},
        "POST /v1/similar": {"json": {"item": item}},
        "POST /v1/shelves": {"json": {"placement": "home", "user": user}},
        "POST /v1/tokens": {"json": {"user": user}},
        "GET /v1/widget.js": {},
        "GET /v1/status": {},
    }
    with (
        server(model, options=["--placements", PLACEMENTS]) as (address, _),
        httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
    ):

        def timed(route, given):
            started = time.perf_counter()
            client.request(*route.split(), **given).raise_for_status()
            return 1000 * (time.perf_counter() - started)

        return {
            f"`{route}`, ms": median(timed(route, given) for _ in range(99))
            for route, given in routes.items()
        }


def measured(name):
    data = nextpick.load(model := model_of(name)).data
    users, item = data.customer_ids[:2000], data.fans.argmax()
    USERS.write_text("\n".join(["user_id", *map(json.dumps, users)]))
    number = next(name for name, field in data.items.fields.items() if field.kind == "number")
    asked = model, users[7], data.items.ids[item], data.items.titles[item].split()[0], number
    return command_seconds(*asked) | route_milliseconds(*asked)


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    names = sys.argv[1:] or ["sample", "wide-1"]
    columns = [measured(name) for name in names]
    print_head("Job", *names)
    for job in columns[0]:
        print_row(job, *(f"{column[job]:.1f}" for column in columns))
