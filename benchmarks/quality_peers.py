"""A peer, tuned on a part of the train file, writes its lists: quality_peers.py PEER SPLIT."""

import json
import sys

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import WORK, shared

TRIALS = 20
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


def tuned_lists(peer, split):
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
    for label, rows in {"all": everything, "liked": liked}.items():
        if label == "liked" and rows.all():
            continue
        if peer == "ease":
            tried = {reg: kind(matrix(rows & ~late), reg=reg) for reg in (50, 150, 300, 600, 1500)}
            best = {"reg": max(tried, key=lambda reg: judge.get_score(tried[reg].learn())["ndcg"])}
        else:
            best = kind.tune(matrix(rows & ~late), judge, n_trials=TRIALS, random_seed=0)[0]
        scores = np.array(kind(matrix(rows), **best).learn().get_score_block(0, len(user_ids)))
        scores[matrix(everything).nonzero()] = -np.inf
        popular = np.argsort(-np.bincount(items[liked]))[:10]
        wanted = pd.read_csv(shared(f"splits/{split}/test.csv.gz"), dtype=str)["user_id"].unique()
        lists = [
            np.argsort(-scores[row])[:10] if row >= 0 else popular
            for row in user_ids.get_indexer(wanted)
        ]
        columns = {"user_id": np.repeat(wanted, 10), "rank": np.tile(np.arange(1, 11), len(wanted))}
        columns["item_id"] = item_ids[np.concatenate(lists)]
        pd.DataFrame(columns).to_csv(WORK / f"peer-{peer}-{split}-{label}.csv", index=False)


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
