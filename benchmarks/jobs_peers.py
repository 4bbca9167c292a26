"""One timed job of a peer's, set up as its docs advise: jobs_peers.py JOB WORKLOAD PEER."""

import sys
import warnings
from importlib import import_module

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import ALS_SETTINGS, THREADS, WORK, workload
from threadpoolctl import threadpool_limits
from turns import on_each_turn

NEIGHBOURS = 101  # the peers count each item as its own nearest neighbour
FACTORS, ITERATIONS, REGULARIZATION, CONFIDENCE = ALS_SETTINGS.values()
QUIET_CSR = {"num_threads": THREADS, "verbose": False, "format_output": "csr"}


def implicit_als():
    from implicit.cpu.als import AlternatingLeastSquares

    threadpool_limits(1, "blas")
    options = {"iterations": ITERATIONS, "num_threads": THREADS, "random_state": 0}
    return AlternatingLeastSquares(FACTORS, REGULARIZATION, CONFIDENCE, **options)


def knn_fit(peer, matrix, name):
    by_item = matrix.T.tocsr()

    def fit():
        if peer == "similaripy":
            return library.cosine(by_item, k=NEIGHBOURS, **QUIET_CSR)
        if peer == "irspack":
            options = {"normalize": True, "top_k": NEIGHBOURS, "n_threads": THREADS}
            return library.CosineKNNRecommender(matrix, **options).learn().W.T
        model = library.nearest_neighbours.CosineRecommender(NEIGHBOURS, THREADS)
        model.fit(matrix, show_progress=False)
        return model.similarity

    similar = on_each_turn(fit)
    return {"sums": np.asarray(similar.sum(axis=1)).ravel() - similar.diagonal()}


def als_fit(peer, matrix, name):
    def fit():
        if peer == "implicit":
            model = implicit_als()
            model.fit(matrix, show_progress=False)
            return model.user_factors, model.item_factors
        # Its loss, divided by CONFIDENCE - 1, is the same one.
        scale = 1 / (CONFIDENCE - 1)
        options = {"nu": 0, "loss_type": "ORIGINAL", "train_epochs": ITERATIONS}
        options |= {"alpha0": scale, "reg": REGULARIZATION * scale, "n_threads": THREADS}
        model = library.IALSRecommender(matrix, FACTORS, **options).learn()
        return model.get_user_embedding(), model.get_item_embedding()

    return dict(zip(("users", "items"), on_each_turn(fit), strict=True))


def ease_fit(peer, matrix, name):
    model = on_each_turn(lambda: library.DenseSLIMRecommender(matrix, reg=500).learn())
    return {"rows": model.W[::100]}


def als_lists(peer, matrix, name):
    model, ours = implicit_als(), np.load(WORK / f"als-fit-{name}-nextpick.npz")
    model.user_factors, model.item_factors = ours["users"], ours["items"]
    everyone = np.arange(matrix.shape[0])
    return {"scores": on_each_turn(lambda: model.recommend(everyone, matrix, N=10))[1]}


def knn_lists(peer, matrix, name):
    weights = sp.csr_matrix(sp.load_npz(WORK / f"neighbours-{name}.npz").T)
    if peer == "implicit":
        model = library.nearest_neighbours.CosineRecommender(NEIGHBOURS, THREADS)
        model.similarity = weights.astype(float)
        model.scorer = library.nearest_neighbours.NearestNeighboursScorer(model.similarity)
        everyone, doubles = np.arange(matrix.shape[0]), matrix.astype(float)
        return {"scores": on_each_turn(lambda: model.recommend(everyone, doubles, N=10))[1]}
    options = {"k": 10, "filter_cols": matrix, **QUIET_CSR}
    best = on_each_turn(lambda: library.dot_product(matrix, weights, **options))
    rows = np.split(best.data, best.indptr[1:-1])
    return {"scores": np.array([np.pad(np.sort(row)[::-1], (0, 10 - len(row))) for row in rows])}


def whole_process(name):
    log = pd.read_csv(workload(name), dtype={"user_id": str, "item_id": str})
    users, user_ids = pd.factorize(log["user_id"])
    items, item_ids = pd.factorize(log["item_id"])
    matrix = sp.csr_matrix((np.ones(len(log), np.float32), (users, items)))
    del log, users, items
    model = implicit_als()
    model.fit(matrix, show_progress=False)
    items, scores = model.recommend(np.arange(matrix.shape[0]), matrix, N=10)
    columns = {"user_id": user_ids.repeat(10), "rank": np.tile(np.arange(1, 11), len(user_ids))}
    columns |= {"item_id": item_ids[items.ravel()], "score": scores.ravel()}
    pd.DataFrame(columns).to_csv(WORK / "lists-implicit.csv", index=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, name, peer = sys.argv[1:]
    if job == "whole":
        whole_process(name)
    else:
        library, matrix = import_module(peer), sp.load_npz(WORK / f"matrix-{name}.npz")
        result = globals()[job.replace("-", "_")](peer, matrix, name)
        np.savez(WORK / f"{job}-{name}-{peer}.npz", **result)
