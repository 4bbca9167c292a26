"""One timed job of nextpick's, through its public calls: jobs_nextpick.py JOB WORKLOAD THREADS."""

import sys

import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import WORK, measure, workload

import nextpick

MODELS = {
    "knn": nextpick.ItemKNN(neighbors=100, shrink=0),
    "als": nextpick.ALS(factors=64, iterations=5, regularization=10, confidence=10),
    "ease": nextpick.EASE(regularization=500),
}


def main(job, name, threads):
    kind, step = job.split("-")
    # Every row counts as a like, as it does for the peers.
    data = nextpick.read(workload(name), columns={"rating": "none"})
    few = pd.DataFrame({"user": np.arange(600) // 3, "item": np.arange(600) % 41})
    nextpick.train(nextpick.read(few), MODELS[kind]).recommend_all()  # loads the compiled kernels
    repeats = 1 if kind == "ease" or name == "large10" else 5
    with nextpick.threads(int(threads)):
        if step == "lists":
            recommender = nextpick.train(data, MODELS[kind])
            lists = measure(recommender.recommend_all, repeats)
            result = {"scores": lists["score"].to_numpy().reshape(-1, 10)}
            result["ours"] = (lists["source"] == recommender.model.name).to_numpy().reshape(-1, 10)
        else:
            model = measure(lambda: nextpick.train(data, MODELS[kind]), repeats).model
            result = fitted(kind, name, model)
    np.savez(WORK / f"{job}-{name}-nextpick.npz", **result)


def fitted(kind, name, model):
    if kind == "als":
        return {"users": model.user_vectors, "items": model.item_vectors}
    if kind == "ease":
        return {"rows": model.dense[::100]}
    starts, columns, values, width = model.nearest
    nearest = sp.csr_array((values, columns, starts), (width, width))
    sp.save_npz(WORK / f"neighbours-{name}.npz", nearest, compressed=False)
    return {"sums": nearest.sum(axis=1)}


if __name__ == "__main__":
    main(*sys.argv[1:])
