"""The parts of quality.py that each answer one question, outside the splits' protocols."""

import json
import os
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
from quality_splits import SPLITS

import nextpick
from nextpick.validation import metrics
from nextpick.validation.splits import split

ANIME = SPLITS["anime"]


def reorders():
    orders = nextpick.read(shared("data/retail/online_retail.csv.gz"))
    print(nextpick.evaluate(orders, "auto", split_at="2011-11-09", repeat=True))


def one_item():
    """Strangers who name one like, on a validation part of each train file."""
    print_head("Split", "Model", "NDCG@10", "Led by one of the two biggest hits")
    for name in "anime", "books", "retail":
        parts = split(nextpick.read(SPLITS[name].file("train"), items=catalogue(name)), seed=1)
        data, rng = parts.train, np.random.default_rng(0)
        likes = data.histories.likes.take(parts.trained_users)
        cases = rng.permutation(np.flatnonzero(likes.lengths))[:2000]
        named = likes.columns[likes.starts[cases] + rng.integers(likes.lengths[cases])]
        ordinary = rng.choice(np.flatnonzero(data.fans >= 10), 300, replace=False)
        relevant, hits = parts.relevant.take(cases), np.argsort(-data.fans)[:2]
        models = {each: nextpick.train(data, each) for each in ("popular", "item-knn", "auto")}
        free = models["auto"].model.copy_with(hits=None)
        models["auto, with hits left in front"] = models["auto"].copy_with(model=free)
        for label, model in models.items():
            found = metrics.hits_of(_lists_for_one(model, named), relevant)
            ndcg = metrics.ndcg(found, relevant.lengths, 10).mean()
            led = np.isin(_lists_for_one(model, ordinary)[:, 0], hits).mean()
            print_row(name, label, f"{ndcg:.4f}", f"{led:.0%}")


def _lists_for_one(model, items):
    catalogue = model.data.items
    lists = (model.recommend(liked=each)["item_id"] for each in catalogue.ids[items])
    return np.array([catalogue.positions(each) for each in lists])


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
    train, test = (pd.read_csv(ANIME.file(name)) for name in ("train", "test"))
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
    from nextpick.evaluation.evaluate import SplitTest
    from nextpick.evaluation.result import Comparison
    from nextpick.validation.splits import split

    parts = split(nextpick.read(ANIME.file("train"), items=catalogue("anime")))
    trial, ratios = SplitTest(parts, 10, 0), {}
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


def fashion():
    """Six days teach, and each order of the seventh is asked for its last product.

    $SEED is that of the trainings.
    """
    orders, articles = (
        pd.read_csv(shared(f"data/fashion/{name}.csv.gz"), dtype=str)
        for name in ("orders", "articles")
    )
    product = articles.set_index("article_id")["product_code"]
    orders["product"] = orders["article_id"].map(product)
    is_last = orders["date"] == orders["date"].max()
    earlier, last = orders[~is_last], orders[is_last].drop_duplicates(["customer_id", "product"])
    wanted = last[last.duplicated("customer_id") & ~last.duplicated("customer_id", keep="last")]
    baskets = last.drop(wanted.index).groupby("customer_id")
    sales = earlier.drop_duplicates(["customer_id", "article_id"])["article_id"].value_counts()
    best_sellers = set(sales.groupby(product[sales.index]).idxmax())
    collapsed = articles.drop_duplicates("product_code").drop(columns="article_id")
    sides = {
        "article_id": (earlier.drop(columns="product"), articles),
        "product": (
            earlier.drop(columns="article_id").rename(columns={"product": "item_id"}),
            collapsed.rename(columns={"product_code": "item_id"}),
        ),
    }
    print_head("Trained on", "Hit rate@12", "MRR@12", "Right colour", "The best-seller's")
    for ids, (events, items) in sides.items():
        rec = nextpick.train(events, items=items, seed=int(os.environ.get("SEED", 0)))
        rows = pd.concat(
            rec.recommend(user, 12, basket=list(baskets.get_group(user)[ids]))
            for user in wanted["customer_id"]
        )
        listed = ["user_id", "product_id" if "product_id" in rows else "item_id"]
        hits = wanted.merge(rows, left_on=["customer_id", "product"], right_on=listed)
        shares = [len(hits) / len(wanted), (1 / hits["rank"]).sum() / len(wanted)]
        if ids == "article_id":
            shares += [(hits[ids] == hits["item_id"]).mean(), hits[ids].isin(best_sellers).mean()]
        print_row(ids, *(f"{each:.4f}" for each in shares))
