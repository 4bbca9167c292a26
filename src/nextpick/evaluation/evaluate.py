"""`evaluate`: models, other systems' lists and the obvious baselines on one split."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

import nextpick
from nextpick.auto.quick_validation import with_validated_settings
from nextpick.data.dataset import Dataset
from nextpick.data.pace import best_half_life
from nextpick.data.titles.series import Series
from nextpick.evaluation.clicks import ClickComparison, compare_on_rows, split_rows
from nextpick.evaluation.measures import Entry, Measures
from nextpick.evaluation.replay import Replay, check_replayable
from nextpick.evaluation.result import Comparison
from nextpick.kernels import pool
from nextpick.keywords import ReadOptions, spelled_out
from nextpick.lists.fallbacks import fit_fallbacks
from nextpick.models.base import Model
from nextpick.models.charts.popular import Popular
from nextpick.models.content.model import Content, content_among
from nextpick.models.deepfm.model import DeepFM
from nextpick.models.sequential.buy_again import BuyAgain
from nextpick.models.settings import rounded
from nextpick.reading.added_events import read_test_events
from nextpick.reading.dataset import as_dataset
from nextpick.reading.formats.sources import Source
from nextpick.reading.pairs import read_lists
from nextpick.recommender import Recommender
from nextpick.registry import DEFAULT_MODEL, build
from nextpick.request import as_list, positive
from nextpick.support.arrays import Ints
from nextpick.support.errors import NextpickError, note, plural
from nextpick.validation import splits
from nextpick.validation.splits import TEST_SHARE, Method, Split

Candidate = Model | Recommender | str


@spelled_out(ReadOptions)
def evaluate(
    data: Any,
    models: Candidate | Iterable[Candidate] | Mapping[str, Candidate] | None = None,
    *,
    k: int | Iterable[int] = 10,
    split: Method | None = None,
    split_at: str | None = None,
    test_share: float = TEST_SHARE,
    test: Source | None = None,
    lists: Mapping[str, Source] | None = None,
    repeat: bool = False,
    seed: int = 0,
    threads: int | None = None,
    cluster: Any = None,
    **reading: Unpack[ReadOptions],
) -> Comparison | ClickComparison:
    """Train each model on one part of the events, and score its lists against the other part.

    Popularity always takes part. On labelled rows, deepfm is judged by its predictions instead,
    beside its FM-only and linear-only versions.

    Args:
        data: What `read` gave, or events for it to read with its options, which follow below.
        models: One or more models or names, or a dict that names each. By default `auto`.
        k: The length of the lists, or several.
        split: "time", "replay", "next", "sessions", "last", "random" or "items". By default
            the data decides. With `test`, only "replay" applies.
        split_at: The date at which to cut in time.
        test_share: The share to test on.
        test: A table of events to test on. All of `data` is then for training, and trained
            Recommenders can be among the models.
        lists: With `test`, other systems' tables of user_id, item_id and rank, by name.
        repeat: Permit and count items that a user has seen.
        seed: Of everything random.
        threads: How many to use. By default one for each core.
        cluster: A Dask scheduler's address or a client. It needs Parquet events, and tests on a
            sample of the users.
    """
    data, ks = read_on(cluster, data, reading), list_lengths(k)
    usual = DeepFM.name if data.interpretation.labelled else DEFAULT_MODEL
    candidates = named(models if models is not None or lists else usual)
    trained = any(isinstance(each, Recommender) for each in candidates.values())
    if test is None and (lists or trained):
        raise NextpickError(
            "Lists and trained models may have seen any part of the data, so they need events "
            "that they have not seen. Pass --test FILE."
        )
    if split == "replay" and (lists or trained):
        raise NextpickError("A replay trains its own models, and cannot change finished lists.")
    if test is not None and (split not in (None, "replay") or split_at):
        raise NextpickError("Give a test file or a split, not both.")
    with pool.threads(threads):
        networks = {
            n: m for n, m in candidates.items() if isinstance(m, Model) and m.predicts_clicks
        }
        if data.interpretation.labelled and networks and len(networks) == len(candidates):
            if test is None:
                rows = split_rows(data, split, test_share, split_at, seed)
            else:
                rows = splits.training_part(data), read_test_events(data, test)[1], "the test file"
            return compare_on_rows(*rows, networks, seed)
        if test is None:
            parts = splits.split(
                data, split, share=test_share, at=split_at, repeat=repeat, seed=seed
            )
            names = data
        else:
            parts, names = _given_split(data, test, repeat)
            if split == "replay":
                parts = _given_replay(parts, data, names)
        if (test is not None and split is None) or parts.method in ("next", "sessions"):
            _note_repeats(parts)
        others = [
            Entry(name, _positions(read_lists(each), parts.checked(), names, max(ks), name))
            for name, each in (lists or {}).items()
        ]
        return compared(parts, candidates, ks, seed, others, is_own_split=test is None)


def read_on(cluster: Any, data: Any, options: Mapping[str, Any]) -> Dataset:
    """Return a Dataset as it is, or read what was given in its place, on the cluster if any."""
    if cluster is None or isinstance(data, Dataset):
        return as_dataset(data, options)
    return nextpick.read(data, cluster=cluster, **options)


def compared(
    parts: Split,
    candidates: Mapping[str, Model | Recommender],
    ks: list[int],
    seed: int,
    others: Iterable[Entry] = (),
    is_own_split: bool = True,
) -> Comparison:
    """Run the baselines and the candidates on a split, and return their comparison.

    `others` are finished lists of other systems. `is_own_split` is False for a given test file.
    """
    for each in candidates.values():
        if isinstance(each, Model):
            parts.train.check_model(each)
    replay = Replay(parts.checked(), seed) if parts.method == "replay" else None
    trial = SplitTest((replay.split if replay else parts).checked(), max(ks), seed)
    baselines = _baselines(parts.train, parts.repeat, is_live=bool(replay))
    if parts.method == "items" and not Content().lacks(parts.train):  # which no chart has met
        baselines = {Content.name: Content()}
    test = parts.method if is_own_split or replay else None, parts.repeat
    tried: list[tuple[str, Model | Recommender, bool]] = [(*e, True) for e in baselines.items()]
    tried += [
        (name, each.for_test(*test) if isinstance(each, Model) else each, False)
        for name, each in candidates.items()
        if repr(baselines.get(name)) != repr(each)
    ]
    entries = trial.replayed(tried, replay) if replay else [trial.entry(*each) for each in tried]
    entries += others
    for place, entry in enumerate(entries):
        if entry.name in [earlier.name for earlier in entries[:place]]:
            entry.name += f" ({place + 1})"
    return Comparison(trial.measures, entries, ks)


class SplitTest:
    """Runs models on one split, through the path that serves, with fallbacks fitted once."""

    def __init__(self, split: Split, k: int, seed: int) -> None:
        self.split, self.k, self.seed = split, k, seed
        self._series = Series.of(split.train)
        self._fallbacks = fit_fallbacks(split.train, BuyAgain(), [])
        self.measures = Measures(split, content_among(self._fallbacks))

    def entry(self, name: str, candidate: Model | Recommender, is_baseline: bool = False) -> Entry:
        """Fit a model, unless it is a Recommender, and return its lists and measurements."""
        recommender, timings = self._trained(name, candidate)
        started = time.perf_counter()
        lists = self.lists(recommender, f"Ranking with {name}")
        timings["query_ms"] = 1000 * (time.perf_counter() - started) / len(lists)
        errors = self.measures.rating_errors(recommender)
        return Entry(name, lists, is_baseline, timings, errors, recommender.model.learning_curve())

    def replayed(
        self, tried: Sequence[tuple[str, Model | Recommender, bool]], replay: Replay
    ) -> list[Entry]:
        """Fit the models, given as `entry` takes each, and play the events to all of them."""
        trained = [self._trained(name, model) for name, model, _ in tried]
        lists = replay.lists([each for each, _ in trained], self.k)
        return [
            Entry(name, own[self.split.users], is_baseline, timings)
            for (name, _, is_baseline), own, (_, timings) in zip(tried, lists, trained, strict=True)
        ]

    def _trained(
        self, name: str, candidate: Model | Recommender
    ) -> tuple[Recommender, dict[str, float]]:
        train, started = self.split.train, time.perf_counter()
        if isinstance(candidate, Recommender):
            pairs = (train.items, candidate.data.items), (train.users, candidate.data.users)
            if not all(np.array_equal(one.ids, other.ids) for one, other in pairs):
                raise NextpickError(f"{name} was trained on other data than the Dataset given.")
            return candidate, {}
        fitted = with_validated_settings(candidate, train, self.seed).fitted(train, self.seed)
        rest: dict[str, Any] = {"fallbacks": self._fallbacks, "series": self._series}
        seconds = time.perf_counter() - started
        return Recommender(data=train, model=fitted, **rest), {"fit_seconds": seconds}

    def lists(self, recommender: Recommender, label: str | None = None) -> Ints:
        """Return the best items of each test user or case: shape (queries, k), padded with -1."""
        queries = replace(self.split, train=recommender.data).queries()
        return recommender.pipeline.best_items(queries, self.k, label, self.split.among)


def list_lengths(k: int | Iterable[int]) -> list[int]:
    """Return one or several values of k as a list, checked and without repeats."""
    return list(dict.fromkeys(positive(each, "k") for each in as_list(k)))


def named(models: Any) -> dict[str, Model | Recommender]:
    """Return one or more models, names or Recommenders as a dict, by their labels in tables."""
    given = list(models.values()) if isinstance(models, Mapping) else as_list(models)
    built = [build(each) if isinstance(each, str) else each for each in given]
    if not all(isinstance(each, Model | Recommender) for each in built):
        raise NextpickError("Give models, such as [nextpick.EASE()], or their names.")
    if isinstance(models, Mapping):
        return dict(zip(models, built, strict=True))
    names = [each.name for each in built if isinstance(each, Model)]

    def label(each: Model | Recommender, place: int) -> str:
        if isinstance(each, Recommender):
            return f"{each.model.name} (trained, {place})"
        is_not_the_baseline = each.name == Popular.name and each.changed_settings()
        return repr(each) if names.count(each.name) > 1 or is_not_the_baseline else each.name

    return {label(each, place): each for place, each in enumerate(built, 1)}


def _baselines(train: Dataset, repeat: bool, is_live: bool) -> dict[str, Model]:
    baselines: dict[str, Model] = {"popular": Popular()}
    if is_live:
        baselines["live-counter"] = Popular(
            half_life=rounded(best_half_life(train)), skip_pause=True
        )
    elif (recent := Popular.now(train)).half_life:
        baselines["recent-popular"] = recent
    return baselines | ({"buy-again": BuyAgain()} if repeat else {})


def _given_split(data: Dataset, test: Source, repeat: bool) -> tuple[Split, Dataset]:
    """Return the split that a test file makes, and a Dataset that has that file's ids as well."""
    splits.check_has_users(data)
    names, events = read_test_events(data, test)
    if (events.user < 0).all():
        raise NextpickError("The test file has no user column.")
    for what, ours, theirs, positions in (
        ("item", data.items, names.items, events.item),
        ("user", data.users, names.users, events.user),
    ):
        if not ((positions >= 0) & (positions < len(ours))).any():
            raise NextpickError(
                f"The test file shares no {what} ids with the training data: it has "
                f"{theirs.ids[positions.max()]!r}, and they have {ours.ids[0]!r}."
            )
    events = events.take(names.by_customers(events))
    known = np.unique(events.user[events.user < len(data.users)])
    data, is_tested = data.sampling(known)
    # New users are tested in the same share as known ones, which is all of them on one machine.
    lots = np.random.default_rng(0).random(len(names.users) - len(data.users))
    is_tested = np.append(is_tested, lots < (is_tested[known].mean() if len(known) else 1))
    train = splits.training_part(data).copy_with(interpretation=names.interpretation)
    return Split.of(train, events.take(is_tested[events.user]), "the test file", repeat), names


def _given_replay(given: Split, data: Dataset, names: Dataset) -> Split:
    """Return a test file's split as a replay, whose training part has room for that file's ids."""
    check_replayable(data)
    if not (data.interpretation.dated and data.has_times) or given.test_events.time is None:
        raise NextpickError("A replay needs the dates of the events. Pass --column time=NAME.")
    train = splits.training_part(names.copy_with(items=names.items.all_listed()), data.events)
    return replace(
        given, train=train, method="replay", description="the test file, played in order"
    )


def _note_repeats(split: Split) -> None:
    if seen := len(split.test.likes.columns) - len(split.relevant.columns):
        what = plural(seen, "pair" if split.asked is None else "case")
        note(f"Left out of the test as already seen: {what}. --repeat counts them.")


def _positions(lists: pd.DataFrame, split: Split, names: Dataset, k: int, name: str) -> Ints:
    if "product" in names.items.roles:  # a second size takes a place, and cannot be a second hit
        products = pd.Series(names.items.positions(lists["item"]), lists.index)
        lists = lists[(products < 0) | ~lists.assign(item=products).duplicated(["user", "item"])]
    lists = lists[lists["rank"] < k]
    users, items = names.users.positions(lists["user"]), names.items.positions(lists["item"])
    rows = np.searchsorted(split.users, users).clip(max=len(split.users) - 1)
    tested = split.users[rows] == users
    if not tested.any() or (items < 0).all():
        raise NextpickError(f"{name} has no list for any test user, or no item that the data has.")
    positions = np.full((len(split.users), lists["rank"].max() + 1), -1, np.int32)
    positions[rows[tested], lists["rank"].to_numpy()[tested]] = items[tested]
    if missing := len(split.users) - len(np.unique(rows[tested])):
        note(f"{name} has no list for {plural(missing, 'test user')}, who score 0.")
    return positions
