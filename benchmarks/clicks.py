"""DeepFM against deepctr-torch's, on "liked or not" rows with the same fields and sizes."""

import json
import sys
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
from common import PEERS, THREADS, WORK, answer_of, catalogue, print_head, print_row, shared
from sklearn.metrics import roc_auc_score

FACTORS, HIDDEN, BATCH = 16, (64, 32), 512
RATINGS = {"anime": ("anime/rating.csv", 7), "movielens": ("movielens/ratings.csv", 3.5)}


def tables(name):
    """The train rows, the test rows, and the items with their genres and, for anime, type."""
    path, liked_at = RATINGS[name]
    rows = pd.read_csv(shared(f"data/{path}"), usecols=range(3))
    rows.columns = ["user", "item", "rating"]
    rows = rows.query("rating >= 0").sample(frac=1, random_state=0)
    rows["label"] = (rows.pop("rating") >= liked_at).astype(int)
    items = pd.read_csv(catalogue(name))
    genres = items.iloc[:, 2].fillna("").str.replace(", ", "|")
    facts = pd.DataFrame({"item": items.iloc[:, 0], "genres": genres})
    if "type" in items:
        facts["form"] = items["type"].fillna("")
    cut = len(rows) // 5
    return rows[cut:], rows[:cut], facts


def ours(name):
    import nextpick
    from nextpick.models.deepfm.training import Trainer

    train, test, items = tables(name)
    seconds, epoch = [], Trainer.epoch

    def timed(self, batches):
        started = time.perf_counter()
        loss = epoch(self, batches)
        seconds.append(time.perf_counter() - started)
        return loss

    Trainer.epoch = timed
    model = nextpick.DeepFM(factors=FACTORS, hidden=list(HIDDEN), batch_size=BATCH, device="cpu")
    scores = nextpick.train(nextpick.read(train, items=items), model).predict(test)["score"]
    return roc_auc_score(test["label"], scores), np.median(seconds)


def theirs(name):
    # On import it would ask the internet for its newest version.
    sys.modules["deepctr_torch.utils"] = SimpleNamespace(check_version=str)
    import torch
    from deepctr_torch.inputs import SparseFeat, VarLenSparseFeat
    from deepctr_torch.models import DeepFM

    torch.set_num_threads(THREADS)
    train, test, items = tables(name)
    rows = pd.concat([train, test]).merge(items, how="left")
    single = rows.columns.difference(["label", "genres"])
    inputs = {field: pd.factorize(rows[field])[0] for field in single}
    fields = [SparseFeat(field, codes.max() + 1, FACTORS) for field, codes in inputs.items()]
    genres = rows["genres"].str.split("|", expand=True).iloc[:, :12]
    inputs["genres"] = pd.factorize(genres.to_numpy().ravel())[0].reshape(genres.shape) + 1
    genre = SparseFeat("genres", inputs["genres"].max() + 1, FACTORS)
    fields.append(VarLenSparseFeat(genre, genres.shape[1], "mean"))
    labels, held = rows["label"].to_numpy(), min(len(train) // 10, 30_000)
    fitting, judging, testing = (
        {n: each[part] for n, each in inputs.items()}
        for part in (slice(held, len(train)), slice(held), slice(len(train), None))
    )
    model = DeepFM(fields, fields, dnn_hidden_units=HIDDEN)
    model.compile("adam", "binary_crossentropy")
    epochs = []
    while len(epochs) < 3 or max(epochs) in epochs[-2:]:  # its best epoch on validation is kept
        started = time.perf_counter()
        model.fit(dict(fitting), labels[held : len(train)], BATCH, verbose=0)
        seconds = time.perf_counter() - started
        areas = [
            roc_auc_score(truth, model.predict(dict(x), 8192))
            for truth, x in ((labels[:held], judging), (test["label"], testing))
        ]
        epochs.append((*areas, seconds))
    return max(epochs)[1], np.median([each[2] for each in epochs])


if __name__ == "__main__":
    if sys.argv[1:]:
        auc, epoch = globals()[sys.argv[1]](sys.argv[2])
        print(json.dumps({"auc": auc, "epoch": epoch}))
    else:
        WORK.mkdir(exist_ok=True)
        print_head("Data", "AUC, ours / deepctr-torch", "Epoch in s, ours / theirs", "Ratio")
        for name in "anime", "movielens":
            mine = answer_of(sys.executable, __file__, "ours", name)
            peer = answer_of(PEERS, __file__, "theirs", name)
            print_row(
                name,
                f"{mine['auc']:.4f} / {peer['auc']:.4f}",
                f"{mine['epoch']:.2f} / {peer['epoch']:.2f}",
                f"{peer['epoch'] / mine['epoch']:.1f}×",
            )
