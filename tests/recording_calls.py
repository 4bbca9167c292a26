"""Records the kernels that nextpick's jobs call on the sample, and writes usual_calls.jsonl."""

import json
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from fastapi.testclient import TestClient

from nextpick.cli import main
from nextpick.kernels.ahead import USUAL_CALLS
from nextpick.kernels.jit import Kernel
from nextpick.kernels.signatures import described, name_of
from nextpick.sample import sample_tables
from nextpick.server.app import create_app

TRAIN = "train ratings.csv --items films.csv --users viewers.csv"


def run(*commands):
    for command in commands:
        assert main(command.split()) == 0


def train():
    for name, table in zip(("ratings", "films", "viewers"), sample_tables(0), strict=True):
        table.to_csv(f"{name}.csv", index=False)
    run(f"{TRAIN} --out m.nextpick")


def recommend():
    run("recommend m.nextpick --user 7")


def others():
    run(
        "recommend m.nextpick --user 7 --where price<5 --diversity 0.3",
        "recommend m.nextpick --all --out all.csv",
        "recommend m.nextpick --profile age=14",
        "similar m.nextpick --item 7",
        "search m.nextpick space --user 7",
        "audience m.nextpick --item 7",
        "placements m.nextpick",
        "shelves m.nextpick --placement home --user 7",
        *(f"{TRAIN} --model {name} --out {name}.nextpick" for name in ("als", "ease", "item-knn")),
        *(f"recommend {name}.nextpick --user 7" for name in ("als", "ease", "item-knn")),
        *(f"recommend {name}.nextpick --all --out {name}.csv" for name in ("als", "ease")),
    )


def serve():
    item = {"item_id": "new", "title": "Space"}
    events = [{"user_id": "7", "item_id": each, "rating": 5} for each in ("3", "new")]
    steered = {"user": "7", "where": ["price<5"], "diversity": 0.3}
    app = create_app(Path("m.nextpick"), "store.db")
    with TestClient(app, base_url="http://localhost") as client:
        for route, body in ("items", [item]), ("events", events), ("recommend", steered):
            client.post(f"/v1/{route}", json=body).raise_for_status()
        for address in (
            "recommend?user=7",
            "recommend",
            "similar?item=3",
            "similar?item=new",
            "search?q=space",
            "search?q=space&user=7",
            "audience?item=7",
        ):
            client.get(f"/v1/{address}").raise_for_status()


def _calls_of(job, folder):
    calls, usual = [], Kernel.compile

    def noted(kernel, kinds):
        calls.append(json.dumps([name_of(kernel.py_func), [described(each) for each in kinds]]))
        return usual(kernel, kinds)

    Kernel.compile = noted
    os.chdir(folder)
    job()
    return calls


def calls_of(job, folder):
    """In a new process, since one that has a kernel already does not ask for it again."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_calls_of, job, folder).result()


if __name__ == "__main__":
    jobs_by_call = {}
    with tempfile.TemporaryDirectory() as scratch:
        for each in train, recommend, others, serve:
            for call in dict.fromkeys(calls_of(each, scratch)):
                jobs_by_call.setdefault(call, []).append(each.__name__)
    lines = (json.dumps([jobs, *json.loads(call)]) for call, jobs in jobs_by_call.items())
    USUAL_CALLS.write_text("\n".join(lines) + "\n")
