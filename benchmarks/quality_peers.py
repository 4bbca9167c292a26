"""A peer, tuned on a part of the train file, writes its lists and prints its settings.

quality_peers.py PEER SPLIT LISTS
"""

import json
import os
import sys
from functools import cache

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import WORK, shared

TRIALS = int(os.environ.get("TRIALS", 20))
PENALTIES = (50, 150, 300, 600, 1500)
KINDS = {"knn": "CosineKNNRecommender", "ials": "IALSRecommender", "ease": "DenseSLIMRecommender"}
LIKED_AT = {"anime": 7, "movielens": 3.5}


def held_out(log, split):
    """As the split's test file was cut."""
    if split == "retail":
        times = pd.to_datetime(log["timestamp"])
        return times > times.max() - pd.Timedelta(days=30)
    lots = pd.Series(np.random.default_rng(0).random(len(log)))
    order = log["timestamp"] if split == "movielens" else lots
    return order.groupby(log["user_id"]).rank(method="first", pct=True) > 0.8


def climb_ease(kind, matrices, judge):
    """A fit is dear: choose the rows at the middle penalty, then move it while that helps."""

    @cache
    def ndcg(rows, place):
        return judge.get_score(kind(matrices[rows], reg=PENALTIES[place]).learn())["ndcg"]

    start = place = len(PENALTIES) // 2
    rows = max(matrices, key=lambda rows: ndcg(rows, place))
    for step in 1, -1:
        while 0 <= place + step < len(PENALTIES) and ndcg(rows, place + step) > ndcg(rows, place):
            place += step
        if place != start:
            break
    return {"rows": rows, "reg": PENALTIES[place]}, ndcg(rows, place), ndcg.cache_info().misses


def search(kind, matrices, judge):
    """The best settings, their NDCG@10 on validation, and the number of trials."""

    def some_rows(trial):
        return matrices[trial.suggest_categorical("rows", list(matrices))]

    best, trials = kind.tune(
        None, judge, n_trials=TRIALS, data_suggest_function=some_rows, tuning_random_seed=0
    )
    return best, -trials["value"].min(), len(trials)


def tuned_lists(peer, split, out):
    import irspack
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    path = shared(f"splits/{split}/train.csv.gz")
    log = pd.read_csv(path, dtype={"user_id": str, "item_id": str})
    users, user_ids = pd.factorize(log["user_id"])
    items, item_ids = pd.factorize(log["item_id"])
    everything, late = np.ones(len(log), bool), held_out(log, split).to_numpy()
    liked = everything
    if split in LIKED_AT:
        liked = ((log["rating"] >= LIKED_AT[split]) | (log["rating"] == -1)).to_numpy()

    def matrix(rows):
        shape = len(user_ids), len(item_ids)
        return sp.csr_matrix((np.ones(rows.sum()), (users[rows], items[rows])), shape).sign()

    truth = (matrix(liked & late) > matrix(~late)).astype(float)
    judge = irspack.Evaluator(truth, cutoff=10, masked_interactions=matrix(~late))
    kind = getattr(irspack, KINDS[peer])
    choices = {"all": everything} | ({} if liked.all() else {"liked": liked})
    matrices = {name: matrix(rows & ~late) for name, rows in choices.items()}
    best, ndcg, trials = (climb_ease if peer == "ease" else search)(kind, matrices, judge)
    rows = best.pop("rows")
    model = kind(matrix(choices[rows]), **best).learn()
    scores = np.array(model.get_score_block(0, len(user_ids)))
    scores[matrix(everything).nonzero()] = -np.inf
    popular = np.argsort(-np.bincount(items[liked]))[:10]
    wanted = pd.read_csv(shared(f"splits/{split}/test.csv.gz"), dtype=str)["user_id"].unique()
    lists = [
        np.argsort(-scores[row])[:10] if row >= 0 else popular
        for row in user_ids.get_indexer(wanted)
    ]
    columns = {"user_id": np.repeat(wanted, 10), "rank": np.tile(np.arange(1, 11), len(wanted))}
    columns["item_id"] = item_ids[np.concatenate(lists)]
    pd.DataFrame(columns).to_csv(out, index=False)
    report = best | {"rows": rows, "trials": trials, "validation": ndcg}
    print(json.dumps({name: shortened(value) for name, value in report.items()}))


def shortened(value):
    return float(f"{value:.4g}") if isinstance(value, float) else value


def surprise_rmse():
    from surprise import SVD, Dataset, Reader, accuracy

    log, errors = pd.read_csv(WORK / "folds.csv"), []
    for _, test in log.groupby("fold"):
        rows = log.drop(test.index).iloc[:, :3]
        train = Dataset.load_from_df(rows, Reader(rating_scale=(0.5, 5)))
        model = SVD(random_state=0).fit(train.build_full_trainset())
        predictions = model.test(test.iloc[:, :3].itertuples(index=False))
        errors.append(accuracy.rmse(predictions, verbose=False))
    print(json.dumps({"rmse": np.mean(errors)}))


if __name__ == "__main__":
    surprise_rmse() if sys.argv[1] == "surprise" else tuned_lists(*sys.argv[1:])
