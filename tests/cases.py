"""Small data sets that many tests share."""

import socket
from itertools import pairwise

import numpy as np
import pandas as pd

import nextpick
from nextpick.auto.features import layout_for
from nextpick.auto.network import RankingNetwork
from nextpick.auto.ranker import TrainedRanker
from nextpick.auto.signal_list import signals_for
from nextpick.auto.signals import fit_signals, retrievers_among
from nextpick.lists.askers import Asker, Askers
from nextpick.lists.resolving import resolved
from nextpick.models.layers import Layer
from nextpick.registry import build
from nextpick.request import Request

F = {"u1": "a b", "u2": "a b c", "u3": "b c", "u4": "d e", "u5": "d e f"}


class RankingAuto(nextpick.Auto):
    """`auto` with a ranker of fixed weights, since small data is too little to learn one from."""

    def fit(self, data):
        super().fit(data)
        signals = [each for each in signals_for(data) if "unseen" in each.tasks]
        fitted = fit_signals(signals, data, self.seed, int)
        self.names, self.parts = list(fitted), list(fitted.values())
        self.chosen, self.tried = "ranker", {"ranker": 1.0}
        features, retrievers = layout_for(fitted, data, "unseen"), retrievers_among(signals)
        trusted = [form == "share" and "als" not in name for name, form in features]
        weights = np.linspace(0.05, 0.15, 4) * (0.01 + np.array(trusted))[:, None]
        layers = (weights, np.arange(4)), (np.ones((4, 1)), np.zeros(1))
        layers = [Layer(weights=w.astype("f4"), biases=b.astype("f4")) for w, b in layers]
        networks = [RankingNetwork(layers=layers)]
        self.rankers["unseen"] = TrainedRanker(
            networks=networks, features=features, retrievers=retrievers, candidates=200
        )


def model_for(name, settings):
    return (
        RankingAuto()
        if name == "auto" and settings == {"combine": "ranker"}
        else build(name, settings)
    )


def events(histories, rated=True):
    rows = [(user, item) for user, items in histories.items() for item in items.split()]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id"])
    if rated:
        frame["rating"] = 4 + np.arange(len(frame)) % 2
        frame["timestamp"] = 1_700_000_000 + 3600 * np.arange(len(frame))
    return frame


def catalogue(genres):
    return pd.DataFrame(
        {
            "item_id": list(genres),
            "title": [f"Film{position}" for position in range(len(genres))],
            "genre": list(genres.values()),
            "price": np.arange(len(genres)) + 1.0,
        }
    )


def in_sizes(items):
    """Each item as a product of two sizes in two markets, of which only its own id is in stock."""
    own = items.assign(item_group_id="P" + items["item_id"], size="M", stock=1)
    both = pd.concat([own.assign(item_id=own["item_id"] + "-XL", size="XL", stock=0), own])
    return pd.concat([both.assign(country="DE", stock=0), both.assign(country="SE")])


def small(histories=F, sized=False):
    log = events(histories)
    genres = {
        item: "sea" if item in "abc" else "space" if item in "def" else f"odd{item}"
        for item in sorted(set(log["item_id"]))
    }
    return nextpick.read(log, items=in_sizes(catalogue(genres)) if sized else catalogue(genres))


def two_groups(seed=0):
    """Two groups of 30 users on separate sets of 10 items, as frames of events and items."""
    rng = np.random.default_rng(seed)
    histories = {
        f"{group}{user}": " ".join(f"{group}i{item}" for item in rng.choice(10, 5, replace=False))
        for group in "xy"
        for user in range(30)
    }
    genres = {f"{group}i{item}": f"{group}genre" for group in "xy" for item in range(10)}
    return events(histories), catalogue(genres)


def random_ratings(seed, users=25, items=18, share=0.4):
    """A dense matrix with NaN for unseen and -1 for unrated, and its Dataset."""
    rng = np.random.default_rng(seed)
    matrix = rng.choice([-1, *range(1, 11)], (users, items)).astype(float)
    matrix[rng.random(matrix.shape) > share] = np.nan
    matrix[0, :2] = -1, 10
    user, item = np.nonzero(~np.isnan(matrix))
    log = pd.DataFrame({"user": user, "item": item, "rating": matrix[user, item]})
    everything = {
        "items": pd.DataFrame({"item": range(items)}),
        "users": pd.DataFrame({"user": range(users)}),
    }
    return matrix, nextpick.read(log, liked_at=7, **everything)


def query_for(recommender, user="", **options):
    askers = Askers.of(recommender.data, [Asker.of(user)])
    return resolved(askers, Request(**options), recommender.data, recommender.pipeline.sources)


def ids(frame):
    return frame["item_id"].tolist()


def assert_same_lists(one, other, rounding=1e-4):
    """The same items with the same scores in the same order, as far as rounding lets them be.

    Where a list's scores are identical, so is its order. Otherwise items may swap with those that
    score alike, and one that ties with the last may give way to one from beyond the list's end.
    """
    assert len(one) == len(other)
    ours, theirs = (np.asarray(each["score"], float) for each in (one, other))
    starts = np.flatnonzero(one["rank"] == 1) if "rank" in one else [0]
    our_ids, their_ids = ids(one), ids(other)
    for start, stop in pairwise([*starts, len(one)]):
        items, scores = our_ids[start:stop], ours[start:stop]
        twins, twin_scores = their_ids[start:stop], theirs[start:stop]
        if (scores == twin_scores).all():
            assert items == twins
            continue
        noise = 0.1 * rounding * np.abs(scores).max()
        np.testing.assert_allclose(scores, twin_scores, rtol=rounding, atol=noise)
        assert len(set(items)) == len(set(twins))
        score_of = dict(zip(twins, twin_scores, strict=True))
        elsewhere = [score_of.get(item, twin_scores[-1]) for item in items]
        np.testing.assert_allclose(scores, elsewhere, rtol=rounding, atol=noise, err_msg=str(items))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
