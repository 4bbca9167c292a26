"""The quality of the lists, by the independent scorer: quality.py [PART]...

The parts are auto and peers unless others are named. $SPLITS, $MODELS and $PEERS choose what a
part runs: SPLITS="beauty tmall" MODELS=item-knn quality.py auto
"""

import os
import sys
import time

import quality_studies as studies
from common import HERE, PEERS, WORK, answer_of, print_head, print_row
from quality_splits import SPLITS, chosen

RECTOOLS = os.environ.get("NEXTPICK_RECTOOLS", HERE.parent / ".venv-rectools/bin/python")

TASTES = ("anime", "movielens", "retail")
ORDERED = ("movielens", "retail", "beauty", "beauty-last-two", "tafeng", "tmall", "retail-baskets")

# Each model's options, and the splits that suit it.
SINGLES = {
    "popular": ([], SPLITS),
    "item-knn": ([], SPLITS),
    "user-knn": ([], SPLITS),
    "als": ([], SPLITS),
    "ease": ([], SPLITS),
    "graph-filter": ([], SPLITS),
    "recent": (["--set", "of=next-item"], ORDERED),
    "session-knn": ([], ORDERED),
    "bought-together": ([], ("retail", "tafeng", "retail-baskets")),
    "repurchase": ([], ("tafeng", "tmall", "retail-baskets")),
}

# Each peer's title, its command before the split and the file of lists, and its splits.
RIVALS = {
    "knn": ("irspack's cosine kNN", [PEERS, HERE / "quality_peers.py", "knn"], TASTES),
    "ials": ("irspack's iALS", [PEERS, HERE / "quality_peers.py", "ials"], TASTES),
    "ease": ("irspack's EASE", [PEERS, HERE / "quality_peers.py", "ease"], TASTES),
    "sasrec": ("RecTools' SASRec", [RECTOOLS, HERE / "quality_sasrec.py"], ("beauty",)),
}


def models(*usual):
    return os.environ.get("MODELS", "").split() or usual


def print_results(cases):
    """Each case is a split's name, a model and its options."""
    print_head("Split", "Measure", "Model", "Quality", "Training, s", "Peak MB", "File MB")
    for name, model, options in cases:
        quality, *costs = SPLITS[name].measure("--model", model, *options)
        title = " ".join([model, *options])
        print_row(name, SPLITS[name].label, title, quality, *(f"{cost:.0f}" for cost in costs))


def auto():
    print_results((name, model, []) for name in chosen() for model in models("popular", "auto"))


def singles():
    cases = []
    for name in chosen():
        for model in models(*SINGLES):
            options, suited = SINGLES.get(model, ([], SPLITS))
            if name in suited:
                cases.append((name, model, options))
    print_results(cases)


def tuned():
    print_results((name, "item-knn", ["--tune"]) for name in chosen(["gowalla"]))


def deepfm():
    print_results((name, "deepfm", []) for name in chosen(TASTES))


def peers():
    print_head("Split", "Measure", "Peer", "Quality", "Tuning and lists, s", "Settings")
    for peer in os.environ.get("PEERS", "").split() or RIVALS:
        title, command, suited = RIVALS[peer]
        for name, split in chosen(suited).items():
            lists, started = WORK / f"peer-{peer}-{name}.csv", time.perf_counter()
            settings = answer_of(*command, name, lists)
            seconds = f"{time.perf_counter() - started:.0f}"
            described = ", ".join(f"{key} {value}" for key, value in settings.items())
            print_row(name, split.label, title, split.score(lists), seconds, described)


PARTS = {
    part.__name__: part
    for part in (
        *(auto, peers, singles, tuned, deepfm),
        *(
            studies.one_item,
            studies.reorders,
            studies.ratings,
            studies.new_items,
            studies.fashion,
            studies.large,
            studies.overhead,
        ),
    )
}

if __name__ == "__main__":
    wanted = sys.argv[1:] or ["auto", "peers"]
    if not set(wanted) <= set(PARTS):
        sys.exit(f"{__doc__}\nParts: {' '.join(PARTS)}")
    WORK.mkdir(exist_ok=True)
    for part in wanted:
        PARTS[part]()
