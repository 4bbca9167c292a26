"""Parts of the training data held out as real use would hold them, and a model's score on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.pace import turns_over
from nextpick.data.purpose import has_baskets, purpose_of
from nextpick.data.queries import Queries
from nextpick.data.titles.series import Series
from nextpick.kernels.pool import BLOCK_ROWS, blocks_of, map_blocks
from nextpick.kernels.sparse import Sparse
from nextpick.lists.permissions import Permissions
from nextpick.models.base import Model
from nextpick.support.arrays import Floats, Ints
from nextpick.validation import metrics
from nextpick.validation.replay import next_steps, play
from nextpick.validation.sequences import rests_of_baskets, rests_of_steps
from nextpick.validation.splits import Method, Split, method_by_user, split

K = 10
SHARES = {"time": 0.12, "last": 0.2, "next": 0.2, "sessions": 0.12, "random": 0.15}
REPLAY, LONGEST_REPLAY = 0.3, 0.95  # of the events at most; the longer where items turn over
EVENTS_A_CASE = 20
ENOUGH_USERS = 130  # for validation in time, as 200 are for a test part of the usual share
FEWEST_BUYERS = 55  # from these on, even a small shop is validated in time
COLD_SHARE = 0.01  # of the items lose their events, so that a ranker learns to place new items


@dataclass(frozen=True)
class Validation:
    """Queries with a history, in a random order, each with something to find."""

    split: Split
    most_users: int

    @property
    def train(self) -> Dataset:
        """The data that models are fitted on for this validation."""
        return self.split.train

    @property
    def is_live(self) -> bool:
        """Whether its cases see the counters as they stood at their own moments."""
        return self.split.method == "replay"

    @cached_property
    def _rows(self) -> Ints:
        split = self.split
        liking = np.append(self.train.histories.likes.lengths, 0)[split.trained_users]
        rows = np.flatnonzero(liking if split.asked is None else split.history_lengths)
        rows = np.arange(len(split.users)) if self.is_live else rows  # strangers too
        return np.random.default_rng(0).permutation(rows)[: self.most_users]

    @cached_property
    def queries(self) -> Queries:
        """The query of each case."""
        return self.split.queries(self._rows)

    @property
    def people(self) -> Ints:
        """The user of each case."""
        return self.split.people[self._rows]

    @cached_property
    def relevant(self) -> Sparse:
        """The items that each case should find, (cases, items)."""
        return self.split.relevant.take(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def for_task(self, task: str, seed: int) -> "Validation":
        """Return this validation with a task's own cases, which for baskets are drawn anew."""
        split = replace(self.split, repeat=task != "unseen")
        if task == "basket" and split.asked is not None and self.is_live:
            assert split.askers is not None
            steps = split.asked, split.askers, split.test.taste
            split = split.with_cases(*rests_of_steps(self.train, steps, seed))
        elif task == "basket":
            cases = rests_of_baskets(self.train, split.test_events, seed, self.most_users)
            split = split.with_cases(*cases)
        return replace(self, split=split)

    def ndcgs(self, fitted: Model) -> Floats:
        """Return a fitted model's NDCG@10 for each case.

        Short lists stay so, since filling them would read every item.
        """
        permissions = Permissions(self.train, Series.none(len(self.train.items)))

        def best(block: slice) -> Ints:
            queries = self.queries.take(block)
            permitted = permissions.permitted(queries, self.train.shown)
            return fitted.bound_to(queries).top(K, permitted)[0]

        lists = np.concatenate(map_blocks(best, blocks_of(len(self), BLOCK_ROWS)))
        return metrics.ndcg(metrics.hits_of(lists, self.relevant), self.relevant.lengths, K)


def validations(
    data: Dataset, most_users: int, seed: int, method: Method | None = None, cold: bool = False
) -> Iterator[Validation]:
    """Yield validations of up to `most_users` cases, for as long as there are events to split.

    With an order each lies further back, and without one each is drawn anew. With `cold`, a few
    items lose their events in each.
    """
    if method == "replay":
        yield from _replayed(data, most_users, seed)
        return
    parts = _first_split(data, method, seed)
    while True:
        method, earlier = parts.method, parts.train
        if cold and parts.train.fans.any():
            parts = replace(parts, train=_with_cold_items(parts.train, seed))
        yield Validation(parts, most_users)
        seed += 1
        if not (data := data if method == "random" else earlier).has_histories:
            return
        parts = split(data, method, share=SHARES[method], seed=seed)


def _replayed(data: Dataset, most_cases: int, seed: int) -> Iterator[Validation]:
    """Yield one long replay. The counters carry it, so the signals need no fit for each part."""
    longest = LONGEST_REPLAY if turns_over(data) else REPLAY
    share = float(np.clip(EVENTS_A_CASE * most_cases / len(data.events), SHARES["time"], longest))
    # Everyone's likes are played, so on a cluster they may be no more than its sample holds.
    parts = split(data, "replay", share=min(share, data.sample_share))
    if parts.train.fans.any() and len(parts.users):
        play(parts.train, parts.test_events, data)
        cases = next_steps(parts.train, parts.test_events, most_cases, seed)
        yield Validation(parts.with_cases(*cases), most_cases)


def _first_split(data: Dataset, method: Method | None, seed: int) -> Split:
    purpose = purpose_of(data)
    if method is None and purpose == "sessions":
        method = "sessions"
    if method in (None, "time") and data.histories.time is not None:
        by_time = split(data, "time", share=SHARES["time"])
        known = len(Validation(by_time, ENOUGH_USERS))
        if known == ENOUGH_USERS or (known >= FEWEST_BUYERS and (method or has_baskets(data))):
            return by_time
        method = None
    method = method or method_by_user(data, purpose)
    return split(data, method, share=SHARES[method], seed=seed)


def _with_cold_items(train: Dataset, seed: int) -> Dataset:
    cold = np.zeros(len(train.items), bool)
    # Not from the head: what a new item can hope for is an ordinary item's audience.
    head = np.quantile(train.fans[train.fans > 0], 0.98)
    ordinary = np.flatnonzero((train.fans > 0) & (train.fans <= head))
    rng = np.random.default_rng(seed)
    cold[rng.choice(ordinary, int(COLD_SHARE * len(ordinary)), replace=False)] = True
    return train.parted(lambda part: cold[part.events.item])[0]


def measurably_better(ours: Floats, theirs: Floats, errors: float = 1) -> bool:
    """Tell whether `ours` leads by more than so many standard errors of the paired difference."""
    difference = ours - theirs
    if len(difference) < 2:
        return False
    return bool(difference.mean() > errors * difference.std(ddof=1) / np.sqrt(len(difference)))
