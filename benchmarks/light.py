"""First commands, and a large sparse model, beside 0.2.0 in turns: light.py [first|books]..."""

import sys
import tempfile
import time
import urllib.request
from statistics import median

from common import ENVIRONMENT, WORK, print_head, print_row, run
from quality_splits import LISTS, SPLITS
from release import SIDES, compared
from serving import server

import nextpick

MODELS = {side: WORK / f"light-{side}.nextpick" for side in SIDES}
SLOWEST_START = 20  # seconds, for all four workers


def medians(command, turns):
    """Each side's seconds and peak megabytes."""
    ran = [[command(side)[:2] for side in SIDES] for _ in range(turns)]
    return [[median(turn[side][part] for turn in ran) for side in (0, 1)] for part in (0, 1)]


def with_empty_cache(side, *words):
    with tempfile.TemporaryDirectory() as cache:
        ENVIRONMENT["NUMBA_CACHE_DIR"] = cache
        try:
            return run(SIDES[side] / "nextpick", *words)
        finally:
            del ENVIRONMENT["NUMBA_CACHE_DIR"]


def first():
    tables = [WORK / f"sample-{name}.csv" for name in ("ratings", "films", "viewers")]
    for path, table in zip(tables, nextpick.sample_tables(), strict=True):
        table.to_csv(path, index=False)
    data = tables[0], "--items", tables[1], "--users", tables[2], "--force"
    commands = {
        "train": lambda side: with_empty_cache(side, "train", *data, "--out", MODELS[side]),
        "recommend": lambda side: with_empty_cache(side, "recommend", MODELS[side], "--user", 7),
    }
    for name, command in commands.items():
        print_row(f"The first {name}, s", compared(*medians(command, 2)[0]))


def served_megabytes(side):
    with server(MODELS[side], SIDES[side] / "nextpick", workers=4) as (address, process):
        time.sleep(SLOWEST_START)
        for user in range(1, 400):
            urllib.request.urlopen(f"{address}/v1/recommend?user={user}").close()
        return sum(each.memory_full_info().pss for each in (process, *process.children())) / 2**20


def books():
    split, quality = SPLITS["books"], []
    for side, model in MODELS.items():
        run(SIDES[side] / "nextpick", "train", *split.events(), "--force", "--out", model)
        run(SIDES[side] / "nextpick", "recommend", model, *split.whom(), "--out", LISTS)
        quality.append(float(split.score(LISTS)))
    print_row(f"books: {split.label}", compared(*quality, ".4f"))
    sizes = (model.stat().st_size / 1e6 for model in MODELS.values())
    print_row("books: the file, MB", compared(*sizes, ".0f"))
    seconds, peaks = medians(
        lambda side: run(SIDES[side] / "nextpick", "recommend", MODELS[side], "--user", 7), 9
    )
    print_row("books: one recommend, s", compared(*seconds, ".2f"))
    print_row("books: one recommend, peak MB", compared(*peaks, ".0f"))
    print_row("books: four workers, PSS in MB", compared(*map(served_megabytes, SIDES), ".0f"))


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    print_head("Job", "0.2.0 / now")
    for part in sys.argv[1:] or ["first", "books"]:
        globals()[part]()
