"""One timed job of nextpick's, through its public calls: jobs_nextpick.py JOB WORKLOAD THREADS."""

import sys

import numpy as np
import scipy.sparse as sp
from common import ALS_SETTINGS, WORK, workload
from turns import on_each_turn

import nextpick

MODELS = {
    "knn": nextpick.ItemKNN(neighbors=100, shrink=0, keeper="candidate"),
    "als": nextpick.ALS(**ALS_SETTINGS),
    "ease": nextpick.EASE(regularization=500, damping=0),
}


def main(job, name, threads):
    kind, step = job.split("-")
    data = nextpick.read(workload(name), columns={"rating": "none"})
    few = nextpick.read(nextpick.sample_tables(viewers=100)[0], columns={"rating": "none"})
    nextpick.train(few, MODELS[kind]).recommend_all()  # loads the compiled kernels
    with nextpick.threads(int(threads)):
        if step == "lists":
            recommender = nextpick.train(data, MODELS[kind])
            lists = on_each_turn(recommender.recommend_all)
            result = {"scores": lists["score"].to_numpy().reshape(-1, 10)}
            result["ours"] = (lists["source"] == recommender.model.name).to_numpy().reshape(-1, 10)
        else:
            model = on_each_turn(lambda: nextpick.train(data, MODELS[kind])).model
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
