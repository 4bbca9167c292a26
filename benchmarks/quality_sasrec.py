"""RecTools' SASRec writes its lists and prints how far it trained: quality_sasrec.py SPLIT LISTS.

The last train item of a sample of users is kept from the fit, and chooses the epoch.
"""

import ctypes
import json
import os
import sys
import time
from copy import deepcopy

import numpy as np
import pandas as pd
import torch
from common import WORK, shared
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from rectools.models.nn.transformers.lightning import TransformerLightningModule

SETTINGS = {
    "n_blocks": 2,
    "n_heads": 1,
    "n_factors": 64,
    "session_max_len": 20,
    "dropout_rate": 0.3,
    "loss": "softmax",
    "lr": 0.004,
    "batch_size": 128,
}
JUDGES = 2000  # users
PATIENCE = 10  # epochs
CPU_MINUTES = float(os.environ.get("SASREC_MINUTES", 12))
CURVE = WORK / "sasrec-validation.txt"  # a line for each epoch


class WithoutPadding(TransformerLightningModule):
    """RecTools' own loss, but it does not score every item at positions that it then ignores."""

    def training_step(self, batch, batch_idx):
        items, real = self.torch_model.item_model.get_all_embeddings(), batch["y"] != 0
        states = self.torch_model.encode_sessions(batch, items)[real]
        return torch.nn.functional.cross_entropy(states @ items.T, batch["y"][real])


class BestEpoch(Callback):
    """Stops when the judges' NDCG@10 no longer rises or the time is up, at the best weights."""

    def __init__(self):
        self.curve, self.weights = [], None

    def __deepcopy__(self, memo):
        return self  # RecTools copies its trainer

    def on_validation_start(self, trainer, module):
        self.gains = 0.0

    def on_validation_batch_end(self, trainer, module, outputs, batch, batch_idx):
        scores = outputs["logits"].scatter(1, batch["x"], -torch.inf)
        hits = scores.topk(10).indices == batch["y"]
        self.gains += float((hits / torch.log2(torch.arange(10) + 2)).sum())

    def on_validation_end(self, trainer, module):
        self.curve.append(self.gains / JUDGES)
        CURVE.write_text("".join(f"{ndcg:.4f}\n" for ndcg in self.curve))
        if self.best == len(self.curve):
            self.weights = deepcopy(module.state_dict())
        self.converged = len(self.curve) - self.best >= PATIENCE
        trainer.should_stop = self.converged or time.process_time() > 60 * CPU_MINUTES

    def on_train_end(self, trainer, module):
        module.load_state_dict(self.weights)

    @property
    def best(self):
        return int(np.argmax(self.curve)) + 1


def judged_rows(interactions):
    last = interactions.groupby("user_id")["datetime"].idxmax().sample(JUDGES, random_state=0)
    return interactions.index.isin(last)


def get_trainer(callback):
    return Trainer(
        max_epochs=-1,
        accelerator="cpu",
        callbacks=[callback],
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )


def read_log(split):
    log = pd.read_csv(shared(f"splits/{split}/train.csv.gz"))
    return log.assign(weight=1.0, datetime=pd.to_datetime(log.pop("position"), unit="D"))


def spare_the_cpu():
    torch.set_flush_denormal(True)  # the softmax's tiny gradients would slow every product
    # Otherwise glibc maps fresh pages for the logits of every step.
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def main(split, path):
    seed_everything(0)
    spare_the_cpu()
    data, stopper = Dataset.construct(read_log(split)), BestEpoch()
    model = SASRecModel(
        **SETTINGS,
        lightning_module_type=WithoutPadding,
        get_val_mask_func=judged_rows,
        get_trainer_func=lambda: get_trainer(stopper),
    ).fit(data)
    users = pd.read_csv(shared(f"splits/{split}/test.csv.gz"))["user_id"].unique()
    model.recommend(users, data, k=10, filter_viewed=True).to_csv(path, index=False)
    progress = {
        "epoch": f"{stopper.best} of {len(stopper.curve)}",
        "stopped by": "validation" if stopper.converged else "the time limit",
        "validation": round(max(stopper.curve), 4),
    }
    print(json.dumps(SETTINGS | progress))


if __name__ == "__main__":
    main(*sys.argv[1:])
