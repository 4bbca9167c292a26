"""Learning the rankers of one task from the rounds of validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nextpick.auto.candidates import CANDIDATES, SignalSet
from nextpick.auto.examples import Examples
from nextpick.auto.features import COUNTER_FEATURES, FeatureNames, FeatureSet, layout_for
from nextpick.auto.live_signals import NEIGHBOURS, POPULAR
from nextpick.auto.new_items import NEW_ITEMS
from nextpick.auto.ranker import TrainedRanker
from nextpick.auto.selection import useful_features, useful_retrieval
from nextpick.auto.signals import Signal, retrievers_among
from nextpick.auto.validation import Validation
from nextpick.models.base import Model, Task
from nextpick.models.sequential.buy_again import BuyAgain
from nextpick.support.arrays import Bools, Floats

FEWEST_USERS, FEWEST_HITS = 50, 100  # to validate at all, and to learn a combination
RIVALS_CASES = 700
FEWEST_TO_DROP = 1000  # users with a liked candidate; fewer cannot show that a signal adds nothing
AS_TRAINED = "the choice without them"
PROGRESS = {
    "unseen": "Learning to rank",
    "repeats": "Learning to rank repeats",
    "basket": "Learning to complete baskets",
}


@dataclass
class Learner:
    """Gathers one task's examples, round by round, and learns its rankers from them."""

    task: Task
    signals: list[Signal]
    enough: int  # cases that teach
    seed: int
    spare: float = 1  # times as many are taken, where a round has them
    base: TrainedRanker | None = None  # whose features and retrievers a live ranker adds to
    ndcgs: dict[str, Floats] = field(default_factory=dict)  # for each case, of what was tried
    rankers: dict[str, TrainedRanker] = field(default_factory=dict)
    _retrieval: tuple[Sequence[str], int] = (), 0  # the retrievers, and the number of candidates
    _layout: FeatureNames = field(default_factory=list)
    _bytes: dict[str, int] = field(default_factory=dict)  # by signal, the least useful first
    _examples: list[Examples] = field(default_factory=list)
    _teaching: list[Bools] = field(default_factory=list)

    @property
    def wanted(self) -> int:
        """How many more cases would help."""
        return self.enough - sum(len(each.users) for each in self._examples)

    def add_round(
        self, fitted: Mapping[str, Model], validation: Validation, rival: Model | None = None
    ) -> None:
        """Add a round's examples and NDCGs, given the signals fitted on its training part.

        The first round also settles the features and the retrievers. A round is skipped if it has
        too few cases, or if few more are wanted. A `rival` is the baseline of a live ranker.
        """
        if self.wanted < 0.1 * self.enough:
            return
        if len(validation := validation.for_task(self.task, self.seed)) < FEWEST_USERS:
            return
        fitted = {each.name: fitted[each.name] for each in self.signals}
        self._bytes = {name: fitted[name].learned_bytes() for name in reversed(fitted)}
        if base := self.base:
            self._layout = base.features + COUNTER_FEATURES
            self._retrieval = [POPULAR, NEIGHBOURS, *(base.retrievers or ())], CANDIDATES
        elif not self._examples:
            self._layout = layout_for(fitted, validation.train, self.task)
            self._retrieval = useful_retrieval(fitted, retrievers_among(self.signals), validation)
        retrievers, count = self._retrieval
        signals = SignalSet(fitted, retrievers, FeatureSet(self._layout), count)
        most = self.wanted + int((self.spare - 1) * self.enough)
        examples, teaching, ndcgs = Examples.of(signals, validation, most)
        baselines = {name: each for name, each in fitted.items() if name.startswith("popular")}
        if self.task == "repeats":
            baselines = {BuyAgain.name: BuyAgain().fitted(validation.train)}
        if rival:
            baselines, ndcgs[AS_TRAINED] = {}, _of_known_users(rival, validation, len(teaching))
        judged = replace(validation, most_users=len(teaching))
        ndcgs |= {name: judged.ndcgs(each) for name, each in baselines.items() if name not in ndcgs}
        self.ndcgs = {name: np.append(self.ndcgs.get(name, ()), ndcgs[name]) for name in ndcgs}
        self._examples += examples
        self._teaching.append(teaching)

    def learn(self, layers: Mapping[str, Sequence[int]], drops_signals: bool) -> None:
        """Learn one of `rankers` for each name and its hidden layers, given enough examples."""
        if not self._examples or not layers:
            return
        examples, layout = Examples.stack(self._examples), self._layout
        retrievers, candidates = self._retrieval
        self._examples.clear()
        if examples.liked.sum() < FEWEST_HITS or len(set(examples.users)) < FEWEST_USERS:
            return
        limits = examples.limits() if POPULAR in retrievers else None
        centre, spread = examples.standardise()
        optional = {n: size for n, size in self._bytes.items() if n not in (*retrievers, NEW_ITEMS)}
        if drops_signals and optional and len(set(examples.users)) >= FEWEST_TO_DROP:
            kept = np.flatnonzero(useful_features(examples, layout, optional, self.seed))
            examples, layout = examples.with_features(kept), [layout[at] for at in kept]
            centre, spread = centre[kept], spread[kept]
            limits = None if limits is None else limits.take(kept, axis=1)
        teaching = np.concatenate(self._teaching)
        thinned = None if limits is None else examples.thinned(self.seed)
        starts = (
            [e.for_standard_features(centre, spread) for e in self.base.networks]
            if self.base
            else []
        )
        for name, hidden in layers.items():
            ndcgs = np.zeros(len(teaching))
            networks, ndcgs[teaching] = examples.learn(
                hidden, self.seed, PROGRESS[self.task], thinned, starts
            )
            self.rankers[name] = TrainedRanker(
                networks=[each.for_raw_features(centre, spread) for each in networks],
                features=layout,
                retrievers=list(retrievers),
                candidates=candidates,
                limits=limits,
            )
            self.ndcgs[name] = ndcgs


def _of_known_users(rival: Model, validation: Validation, cases: int) -> Floats:
    """Return a rival's NDCG for the first cases, with NaN for later ones and for strangers."""
    some, ndcgs = replace(validation, most_users=min(cases, RIVALS_CASES)), np.full(cases, np.nan)
    ndcgs[: len(some)] = np.where(some.queries.likes_anything(), some.ndcgs(rival), np.nan)
    return ndcgs
