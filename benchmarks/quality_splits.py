"""Each split's protocol: what nextpick trains on, how it is asked, and how lists are scored."""

import os
import runpy
import sys
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from common import COMMAND, WORK, catalogue, run, shared

import nextpick

MODEL, LISTS = WORK / "quality.nextpick", WORK / "quality.csv"
LABELS = {
    "ndcg": "NDCG",
    "recall": "Recall",
    "precision": "Precision",
    "hit_rate": "Hit rate",
    "map": "MRR",  # they are equal where one item is relevant
}


class Result(NamedTuple):
    quality: str
    seconds: float  # of training
    peak: float  # megabytes, in training
    size: float  # megabytes, of the file


@dataclass(frozen=True)
class Split:
    """Train on the train file, and list items for the users of the test file."""

    folder: str
    measures: tuple[str, ...] = ("ndcg",)
    k: int = 10
    repeat: bool = False

    @property
    def label(self):
        return "; ".join(f"{LABELS[name]}@{self.k}" for name in self.measures)

    def file(self, name):
        return shared(f"splits/{self.folder}/{name}.csv.gz")

    def events(self):
        return [self.file("train")]

    def whom(self):
        return ["--users-from", self.file("test")]

    def write_lists(self):
        repeat = ["--repeat"] if self.repeat else []
        run(COMMAND, "recommend", MODEL, *self.whom(), *repeat, "-k", self.k, "--out", LISTS)

    def score(self, lists):
        scores = runpy.run_path(shared("tools/score.py"))["score"](lists, self.file("test"), self.k)
        return "; ".join(f"{scores[name]:.4f}" for name in self.measures)

    def measure(self, *options):
        """`options` are those of `nextpick train`."""
        items = ["--items", catalogue(self.folder)] if catalogue(self.folder) else []
        MODEL.unlink(missing_ok=True)  # train refuses to replace a model of other data
        training = run(COMMAND, "train", *self.events(), *items, *options, "--out", MODEL)
        self.write_lists()
        size = MODEL.stat().st_size / 2**20
        return Result(self.score(LISTS), training.seconds, training.peak, size)


class Visitors(Split):
    """Each prefix of a test session is a visitor, and none of them enters the model."""

    def whom(self):
        return ["--histories-from", self.file("histories")]


class LastTwoOut(Split):
    """Each user's last train item is kept from the fit too, and given back with the query."""

    def events(self):
        return [self._part(last=False)]

    def whom(self):
        return ["--histories-from", self._part(last=True)]

    def _part(self, last):
        log, path = pd.read_csv(self.file("train")), WORK / f"{self.folder}-part.csv"
        is_last = log["position"] == log.groupby("user_id")["position"].transform("max")
        log[is_last == last].to_csv(path, index=False)
        return path


class Baskets(Split):
    """Complete each order, given its customer and three of its items."""

    def events(self):
        return [shared("data/retail/online_retail.csv.gz"), "--keep", "InvoiceDate < 2011-11-09"]

    def write_lists(self):
        cases = pd.read_csv(shared(f"splits/{self.folder}/cases.csv"), dtype=str)
        model = nextpick.load(MODEL)
        lists = [
            model.recommend(customer, self.k, basket=basket.split("|")).assign(user_id=order)
            for order, customer, basket in cases.itertuples(index=False)
        ]
        pd.concat(lists)[["user_id", "rank", "item_id"]].to_csv(LISTS, index=False)


SPLITS = {
    "anime": Split("anime"),
    "movielens": Split("movielens"),
    "retail": Split("retail"),
    "gowalla": Split("gowalla", ("recall",), 20),
    "books": Split("books"),
    "beauty": Split("beauty"),
    "beauty-last-two": LastTwoOut("beauty"),
    "tafeng": Split("tafeng", ("recall",), repeat=True),
    "tmall": Visitors("tmall", ("hit_rate", "map"), 20, repeat=True),
    "retail-baskets": Baskets("retail-baskets", ("precision",), 5),
}


def chosen(among=SPLITS):
    """Those of some splits that $SPLITS names, or all of them."""
    names = os.environ.get("SPLITS", "").split() or SPLITS
    if unknown := [name for name in names if name not in SPLITS]:
        sys.exit(f"No split is called {unknown[0]}. Choose from: {' '.join(SPLITS)}.")
    return {name: SPLITS[name] for name in names if name in among}
