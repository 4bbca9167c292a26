"""One timed job of a peer's, set up as its docs advise: jobs_peers.py JOB WORKLOAD PEER."""

import sys
import warnings
from importlib import import_module

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import THREADS, WORK, measure, workload
from threadpoolctl import threadpool_limits

NEIGHBOURS = 101  # the peers count each item as its own nearest neighbour
REPEATS = 5
FACTORS, ITERATIONS, REGULARIZATION, CONFIDENCE = 64, 5, 10, 10


def read(name):
    log = pd.read_csv(workload(name), dtype={"user_id": str, "item_id": str})
    (users, user_ids), (items, item_ids) = (
        pd.factorize(log["user_id"]),
        pd.factorize(log["item_id"]),
    )
    return sp.csr_matrix((np.ones(len(log), np.float32), (users, items))), user_ids, item_ids


def implicit_als():
    from implicit.cpu.als import AlternatingLeastSquares

    threadpool_limits(1, "blas")
    return AlternatingLeastSquares(
        FACTORS,
        REGULARIZATION,
        CONFIDENCE,
        iterations=ITERATIONS,
        num_threads=THREADS,
        random_state=0,
    )


def knn_fit(peer, matrix, name):
    by_item = matrix.T.tocsr()

    def fit():
        if peer == "similaripy":
            options = {"num_threads": THREADS, "verbose": False, "format_output": "csr"}
            return library.cosine(by_item, k=NEIGHBOURS, **options)
        if peer == "irspack":
            options = {"normalize": True, "top_k": NEIGHBOURS, "n_threads": THREADS}
            return library.CosineKNNRecommender(matrix, **options).learn().W.T
        model = library.nearest_neighbours.CosineRecommender(NEIGHBOURS, THREADS)
        model.fit(matrix, show_progress=False)
        return model.similarity

    similar = measure(fit, REPEATS)
    return {"sums": np.asarray(similar.sum(axis=1)).ravel() - similar.diagonal()}


def als_fit(peer, matrix, name):
    def fit():
        if peer == "implicit":
            model = implicit_als()
            model.fit(matrix, show_progress=False)
            return model.user_factors, model.item_factors
        # Its loss, divided by CONFIDENCE - 1, is the same one.
        scale = 1 / (CONFIDENCE - 1)
        options = {
            "nu": 0,
            "loss_type": "ORIGINAL",
            "train_epochs": ITERATIONS,
            "n_threads": THREADS,
        }
        model = library.IALSRecommender(
            matrix, FACTORS, scale, REGULARIZATION * scale, **options
        ).learn()
        return model.get_user_embedding(), model.get_item_embedding()

    return dict(zip(("users", "items"), measure(fit, REPEATS), strict=True))


def ease_fit(peer, matrix, name):
    return {
        "rows": measure(lambda: library.DenseSLIMRecommender(matrix, reg=500).learn(), 1).W[::100]
    }


def als_lists(peer, matrix, name):
    model, ours = implicit_als(), np.load(WORK / f"als-fit-{name}-nextpick.npz")
    model.user_factors, model.item_factors = ours["users"], ours["items"]
    everyone = np.arange(matrix.shape[0])
    return {"scores": measure(lambda: model.recommend(everyone, matrix, N=10), REPEATS)[1]}


def knn_lists(peer, matrix, name):
    weights = sp.csr_matrix(sp.load_npz(WORK / f"neighbours-{name}.npz").T)
    if peer == "implicit":
        model = library.nearest_neighbours.CosineRecommender(NEIGHBOURS, THREADS)
        model.similarity = weights.astype(float)
        model.scorer = library.nearest_neighbours.NearestNeighboursScorer(model.similarity)
        everyone, doubles = np.arange(matrix.shape[0]), matrix.astype(float)
        return {"scores": measure(lambda: model.recommend(everyone, doubles, N=10), REPEATS)[1]}
    options = {
        "filter_cols": matrix,
        "num_threads": THREADS,
        "verbose": False,
        "format_output": "csr",
    }
    best = measure(lambda: library.dot_product(matrix, weights, k=10, **options), REPEATS)
    rows = np.split(best.data, best.indptr[1:-1])
    return {"scores": np.array([np.pad(np.sort(row)[::-1], (0, 10 - len(row))) for row in rows])}


def whole_process(name):
    matrix, user_ids, item_ids = read(name)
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
    elif job == "read":
        measure(lambda: read(name), REPEATS)
    else:
        library = import_module(peer)
        result = globals()[job.replace("-", "_")](
            peer, sp.load_npz(WORK / f"matrix-{name}.npz"), name
        )
        np.savez(WORK / f"{job}-{name}-{peer}.npz", **result)
