"""The quality of the lists, by the independent scorer: quality.py [PART]..."""

import json
import os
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
    workload,
)

import nextpick

SPLITS = os.environ.get("SPLITS", "anime movielens retail gowalla").split()
GROUPS = ("popularity", "neighbours", "factors", "strongest links", "content", "ratings", "time")


def files(split):
    return shared(f"splits/{split}/train.csv.gz"), shared(f"splits/{split}/test.csv.gz")


def score(lists, split):
    """NDCG@10, or for Gowalla the published Recall@20."""
    scorer = runpy.run_path(shared("tools/score.py"))["score"]
    if split == "gowalla":
        return scorer(lists, files(split)[1], 20)["recall"]
    return scorer(lists, files(split)[1])["ndcg"]


def ours(split, *options):
    (train, test), model, lists = files(split), WORK / "quality.nextpick", WORK / "quality.csv"
    items = ["--items", catalogue(split)] if catalogue(split) else []
    seconds, peak, _ = run(COMMAND, "train", train, *items, *options, "--out", model)
    run(COMMAND, "recommend", model, "--users-from", test, "-k", 20, "--out", lists)
    return score(lists, split), seconds, peak


def auto():
    print_head("Split", "auto", "Training, s", "Peak MB")
    for split in SPLITS:
        quality, seconds, peak = ours(split)
        print_row(split, f"{quality:.4f}", f"{seconds:.0f}", f"{peak:.0f}")


def peers():
    print_head("Tuned irspack", *SPLITS[:3])
    for peer in "knn", "ials", "ease":
        cells = []
        for split in SPLITS[:3]:
            run(PEERS, HERE / "quality_peers.py", peer, split)
            written = WORK.glob(f"peer-{peer}-{split}-*.csv")
            cells.append(max(score(path, split) for path in written))
        print_row(peer, *(f"{each:.4f}" for each in cells))


def singles():
    print_head("Defaults", *SPLITS)
    for name in "popular", "item-knn", "user-knn", "als", "ease":
        results = [ours(split, "--model", name) for split in SPLITS]
        print_row(name, *("{:.4f} ({:.0f} s, {:.0f} MB)".format(*each) for each in results))
    tuned, _, _ = ours("gowalla", "--model", "item-knn", "--tune")
    print_row("item-knn --tune", "", "", "", f"{tuned:.4f}")


def deepfm():
    print_head("Defaults", *SPLITS[:3])
    results = [ours(split, "--model", "deepfm") for split in SPLITS[:3]]
    print_row("deepfm", *("{:.4f} ({:.0f} s)".format(*each) for each in results))


def groups():
    """What each group of signals adds: the loss on validation when the ranker goes without it."""
    from dataclasses import replace
    from itertools import islice

    from nextpick.auto.examples import Examples
    from nextpick.auto.features import layout_for
    from nextpick.auto.network import HIDDEN
    from nextpick.auto.signals import fit_signals, signals_for
    from nextpick.auto.validation import validations

    nextpick.auto.examples.FOLDS = 2  # half the time
    print_head("Split", "NDCG@10", *GROUPS)
    for split in SPLITS:
        data = nextpick.read(files(split)[0], items=catalogue(split))
        signals, rounds = signals_for(data), []
        count = min(4, max(1, 8000 // len(data.users)))
        for validation in islice(validations(data, 5000, 0), count):
            fitted = fit_signals(signals, validation.train, 0, int)
            rounds.append(Examples.of(fitted, validation))
        group_of = {each.name: each.group for each in signals}
        cases = Examples.stack(rounds)
        kinds = np.array([group_of.get(name, "") for name, _ in layout_for(fitted, False)])
        whole, cells = cases.learn(HIDDEN, 0)[1].mean(), []
        for group in GROUPS:
            others = np.ascontiguousarray(cases.features[:, :, kinds != group])
            without = replace(cases, features=others).learn(HIDDEN, 0)[1].mean()
            cells.append(f"{whole / without - 1:+.1%}" if group in kinds else "")
        print_row(split, f"{whole:.4f}", *cells)


def reorders():
    orders = nextpick.read(shared("data/retail/online_retail.csv.gz"))
    print(nextpick.evaluate(orders, "auto", split_at="2011-11-09", repeat=True))


def ratings():
    log = pd.read_csv(shared("data/movielens/ratings.csv"))
    log["fold"] = np.random.default_rng(0).permutation(len(log)) % 5
    log.to_csv(WORK / "folds.csv", index=False)
    errors = []
    for _, test in log.groupby("fold"):
        data = nextpick.read(log.drop(test.index).drop(columns="fold"))
        predicted = nextpick.train(data, "svd").predict(test)
        errors.append(np.sqrt(np.mean((predicted["score"].to_numpy() - test["rating"]) ** 2)))
    theirs = answer_of(PEERS, HERE / "quality_peers.py", "surprise", "folds")["rmse"]
    print(
        f"RMSE on five folds: svd {np.mean(errors):.4f}, Surprise's SVD {theirs:.4f} "
        f"({np.mean(errors) / theirs - 1:+.1%})"
    )


def new_items():
    """A tenth of the anime titles lose all their events."""
    items = pd.read_csv(catalogue("anime")).drop(columns=["rating", "members"])
    items = items.sample(frac=1, random_state=1)
    new = items["anime_id"].sample(frac=0.1, random_state=2)
    train, test = map(pd.read_csv, files("anime"))
    data = nextpick.read(train[~train["item_id"].isin(new)], items=items)

    def ndcg(lists, truth):
        table = nextpick.evaluate(data, test=truth, lists={"ours": lists}).table
        return table.set_index("model").loc["ours", "ndcg"]

    among_new = test[test["item_id"].isin(new)]
    wanted, gains = among_new.groupby("user_id").size(), np.cumsum(1 / np.log2(np.arange(10) + 2))
    chance = np.mean(wanted / len(new) * gains[-1] / gains[wanted.clip(upper=10) - 1])
    for name in "content", "hybrid":
        recommender = nextpick.train(data, name)
        times = ndcg(recommender.recommend_all(allow=new), among_new) / chance
        lists = recommender.recommend_all()
        cost = 1 - ndcg(lists, test) / ndcg(recommender.recommend_all(exclude=new), test)
        share = lists["item_id"].isin(new.astype(str)).mean()
        print(
            f"{name}: {times:.1f}× chance among new titles; they fill {share:.1%} of the top 10 "
            f"and cost {cost:.1%} of its NDCG"
        )


def large():
    model = WORK / "auto-large.nextpick"
    training = run(COMMAND, "train", workload("large"), "--out", model)
    listing = run(COMMAND, "recommend", model, "--all", "--out", WORK / "lists.csv")
    print(
        f"auto on the large workload: trains in {training[0]:.0f} s and {training[1]:.0f} MB; "
        f"all lists take {listing[0]:.0f} s"
    )


def overhead():
    from nextpick.evaluation.evaluate import Trial
    from nextpick.evaluation.result import Comparison
    from nextpick.validation.splits import split

    parts = split(nextpick.read(files("anime")[0], items=catalogue("anime")))
    trial, ratios = Trial(parts, 10, 0), {}
    for name in "als", "ease":
        recommender, turns = nextpick.train(parts.train, name), []
        for _ in range(9):
            moments = [time.perf_counter()]
            recommender.recommend_all(users=parts.train.users.ids[parts.users])
            moments.append(time.perf_counter())
            Comparison(trial.measures, [trial.entry(name, recommender)], [10]).sections()
            turns.append(np.diff([*moments, time.perf_counter()]))
        ratios[name] = round(float(np.median([b / a for a, b in turns])), 2)
    print("Evaluating a fitted model, over producing its lists:", json.dumps(ratios))


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    for part in sys.argv[1:] or ["auto", "peers"]:
        globals()[part]()
