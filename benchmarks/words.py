"""Searching, and items without events: words.py [searches|for_the_user|new_items|speed|wide]..."""

import runpy
import sys
import time

import numpy as np
import pandas as pd
from common import (
    COMMAND,
    HERE,
    PEERS,
    WORK,
    answer_of,
    catalogue,
    print_head,
    print_row,
    run,
    shared,
)

import nextpick
from nextpick.data.words.terms import words

MODEL, LISTS, PART = (WORK / f"words.{ending}" for ending in ("nextpick", "csv", "part.csv"))
SETTINGS = {"none": [], "MiniLM": ["--set", "encoder=Xenova/all-MiniLM-L6-v2"]}


def ndcg(test, k=10):
    return f"{runpy.run_path(shared('tools/score.py'))['score'](LISTS, test, k)['ndcg']:.4f}"


def train(*options):
    MODEL.unlink(missing_ok=True)
    return run(COMMAND, "train", *options, "--out", MODEL)


def searches():
    """The constants were chosen on every third query, in sorted order."""
    print_head("NDCG@10", "Encoder", "All queries", "The third chosen on", "The other two thirds")
    for split in "film-search", "tools-search":
        items, test = (shared(f"splits/{split}/{name}.csv.gz") for name in ("items", "test"))
        wanted = pd.read_csv(test, dtype=str, keep_default_na=False)
        is_chosen = wanted["query"].isin(sorted(set(wanted["query"]))[::3])
        for name, options in SETTINGS.items():
            train("--items", items, *options)
            run(COMMAND, "search", MODEL, "--queries-from", test, "--out", LISTS)
            parts = (
                wanted[each].to_csv(PART, index=False) or ndcg(PART)
                for each in (is_chosen, ~is_chosen)
            )
            print_row(split, name, ndcg(test), *parts)


def for_the_user():
    """Each user searches for a held-out like: by one of its genres, or by a word of its title."""
    rec = nextpick.train(shared("splits/anime/train.csv.gz"), items=catalogue("anime"))
    test = pd.read_csv(shared("splits/anime/test.csv.gz"), dtype=str).sample(frac=1, random_state=0)
    rng, found = np.random.default_rng(0), {"A genre": [], "A word of the title": []}
    for user, item in test.drop_duplicates("user_id")[["user_id", "item_id"]].values[:1500]:
        fields = rec.item(item)
        for kind, choices in zip(found, (fields["genre"], words(fields["title"])), strict=True):
            if choices:
                text = rng.choice(choices)
                found[kind].append(
                    [item in set(rec.search(text, who)["item_id"]) for who in (user, None)]
                )
    print_head("Hit rate@10 on anime", "For the user", "For nobody")
    for kind, hits in found.items():
        print_row(kind, *(f"{each:.3f}" for each in np.mean(hits, axis=0)))


def new_items():
    print_head("beauty-new", "Encoder", "NDCG@20", "Training, s")
    events, test, new = (shared(f"splits/beauty-new/{e}.csv.gz") for e in ("train", "test", "new"))
    for name, options in SETTINGS.items():
        seconds = train(events, "--items", catalogue("beauty"), *options).seconds
        run(
            COMMAND,
            "recommend",
            MODEL,
            "--users-from",
            test,
            "--allow-from",
            new,
            "-k",
            20,
            "--out",
            LISTS,
        )
        print_row("auto", name, ndcg(test, 20), f"{seconds:.0f}")


def speed():
    """From texts to ten items each. A word is looked up once, and is then remembered."""
    print_head("A batch, ms", "bm25s", "New words", "Ratio", "Known words", "Ratio")
    for split in "film-search", "tools-search":
        items, test = (shared(f"splits/{split}/{name}.csv.gz") for name in ("items", "test"))
        texts = sorted(set(pd.read_csv(test, dtype=str, keep_default_na=False)["query"]))
        rec, turns = nextpick.train(None, items=items), []
        for turn in range(12):
            if turn % 2 == 0:
                rec.data.items.text_index.meanings.clear()
            started = time.perf_counter()
            rec.search(texts)
            turns.append(1000 * (time.perf_counter() - started))
        theirs, cells = answer_of(PEERS, HERE / "words_peer.py", items, test)["ms"], []
        for ours in np.median(turns[2::2]), np.median(turns[3::2]):
            cells += [f"{ours:.0f}", f"{theirs / ours:.2f}×"]
        print_row(split, f"{theirs:.0f}", *cells)


def wide():
    """On the model that streams.py leaves."""
    rec, rng = nextpick.load(WORK / "wide.nextpick", database=False), np.random.default_rng(0)
    started, titles = time.perf_counter(), rec.data.items.titles
    rec.search("warm up")
    print(f"The first search, which builds the index, took {time.perf_counter() - started:.1f} s")
    calls = {
        "A plain list": lambda user, _: rec.recommend(user),
        "A search": lambda _, text: rec.search(text),
        "A search with a typo": lambda _, text: rec.search(text[:3] + text[4:]),
        "A search for the user": lambda user, text: rec.search(text, user),
    }
    times = {name: [] for name in calls}
    for _ in range(300):
        for name, call in calls.items():
            asked = rng.integers(len(titles)), " ".join(rng.choice(titles).split()[:2])
            started = time.perf_counter()
            call(*asked)
            times[name].append(1000 * (time.perf_counter() - started))
    print_head("On a million items", "Median, ms", "Over a plain list")
    for name, each in times.items():
        print_row(
            name,
            f"{np.median(each):.2f}",
            f"{np.median(each) / np.median(times['A plain list']):.1f}",
        )


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    for part in sys.argv[1:] or ["searches", "for_the_user", "new_items", "speed", "wide"]:
        globals()[part]()
