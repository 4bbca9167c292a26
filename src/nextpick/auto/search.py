"""Trying signals and ways to combine them, and choosing the simplest that is good enough."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from nextpick.auto.examples import Examples
from nextpick.auto.features import Layout, layout_for
from nextpick.auto.network import HIDDEN, RankingNetwork
from nextpick.auto.plan import Plan
from nextpick.auto.selection import useful_features, useful_retrievers
from nextpick.auto.signals import fed_by, fit_signals, retrievers_among
from nextpick.auto.validation import Validation, measurably_better, validations, with_cold_items
from nextpick.data.dataset import Dataset
from nextpick.models.base import Model
from nextpick.models.sequential.buy_again import BuyAgain
from nextpick.support.arrays import Floats
from nextpick.support.progress import progress
from nextpick.validation.splits import Method
from nextpick.validation.verdict import verdict

Combine = Literal["single", "linear", "ranker"]

FEWEST_USERS, FEWEST_HITS = 50, 100  # to validate at all, and to learn a combination
FEWEST_TO_DROP = 1000  # cases with a liked candidate; fewer cannot show that a signal adds nothing
BEST_OF_MANY = 2  # standard errors over the baseline, since luck alone gives that signal one
LAYERS: dict[str, tuple[int, ...]] = {"linear": (), "ranker": HIDDEN}


class Learned(NamedTuple):
    networks: list[RankingNetwork]
    layout: Layout


@dataclass
class Search:
    """Its results grow as it runs, so that what an interruption leaves can still be used."""

    data: Dataset
    plan: Plan
    combine: Combine | None
    repeat: bool
    seed: int
    method: Method | None = None
    drops_signals: bool = True
    description: str = ""
    retrievers: list[str] = field(default_factory=list)
    described: dict[str, Model] = field(default_factory=dict)  # what was fitted to the catalogue
    ndcgs: dict[str, Floats] = field(default_factory=dict)  # for each case, of what was tried
    learned: dict[str, Learned] = field(default_factory=dict)
    reorder_ndcgs: dict[str, Floats] = field(default_factory=dict)
    for_reorders: Learned | None = None

    def run(self) -> None:
        rounds: dict[bool, list[Examples]] = {False: [], True: []}  # by whether repeats are wanted
        held_out = validations(self.data, self.plan.cases, self.seed, self.method)
        for number, validation in enumerate(islice(held_out, self.plan.rounds)):
            fed = fed_by(validation.train, self.plan.signals)
            if len(validation) < FEWEST_USERS or (number and fed != self.plan.signals):
                break
            if not number:
                self.plan, self.description = (
                    replace(self.plan, signals=fed),
                    validation.split.description,
                )
            if any(each.name == "content" for each in fed):
                validation = with_cold_items(validation, self.seed + number)
            with progress(f"Trying signals, round {number + 1}", len(fed)) as advance:
                self._try(validation, advance, rounds)
            if sum(len(each.users) for each in rounds[False]) + len(validation) > self.plan.cases:
                break
        if rounds[False]:
            self._learn(rounds)

    def choice(self) -> str | None:
        """A signal's name, "linear" or "ranker". None if nothing could be validated."""
        if not self.ndcgs:
            return None
        if self.combine in self.learned:
            return self.combine
        tried = [each for each in self.plan.signals if each.name in self.ndcgs]
        baseline = max((each.name for each in tried if not each.model.personal), key=self._mean)
        personal = [each.name for each in tried if each.model.personal]
        errors = {max(personal, key=self._mean): BEST_OF_MANY} if personal else {}
        errors |= dict.fromkeys(self.learned, 1)
        ndcgs = self.ndcgs
        better = [n for n in errors if measurably_better(ndcgs[n], ndcgs[baseline], errors[n])]
        if not better:
            return baseline
        best = max(better, key=self._mean)
        return next(name for name in better if not measurably_better(ndcgs[best], ndcgs[name]))

    def verdicts(self, choice: str) -> list[str]:
        charts = {name: each for name, each in self.ndcgs.items() if name.startswith("popular")}
        ours = {label(choice): self.ndcgs[choice]}
        sentences = [verdict("validation case", "NDCG@10", ours, charts)]
        if self.for_reorders:
            baseline = {BuyAgain.name: self.reorder_ndcgs[BuyAgain.name]}
            ours = {"the ranker for repeats": self.reorder_ndcgs["ranker"]}
            sentences.append(verdict("validation case", "NDCG@10", ours, baseline))
        return sentences

    def _mean(self, name: str) -> tuple[float, str]:
        return float(self.ndcgs[name].mean()), name

    def _try(
        self,
        validation: Validation,
        advance: Callable[[int], None],
        rounds: dict[bool, list[Examples]],
    ) -> None:
        signals = self.plan.signals
        fitted = fit_signals(signals, validation.train, self.seed, advance, self.described)
        self.described = {
            e.name: fitted[e.name].copy_with(data=self.data)
            for e in signals
            if e.group == "content"
        }
        self.retrievers = retrievers = self.retrievers or useful_retrievers(
            fitted, retrievers_among(signals), validation
        )
        examples, ndcgs = Examples.of(fitted, retrievers, self._layout(False), validation)
        charts = (name for name in fitted if name.startswith("popular") and name not in ndcgs)
        ndcgs |= {name: validation.ndcgs(fitted[name]) for name in list(charts)}
        self.ndcgs = {
            name: np.append(self.ndcgs.get(name, ()), each) for name, each in ndcgs.items()
        }
        rounds[False].append(examples)
        if self.repeat and validation.split.method != "random":  # which parts no repeats
            again = validation.with_repeats()
            rounds[True].append(Examples.of(fitted, retrievers, self._layout(True), again)[0])
            earlier, baseline = (
                self.reorder_ndcgs.get(BuyAgain.name, ()),
                BuyAgain().fitted(again.train),
            )
            self.reorder_ndcgs[BuyAgain.name] = np.append(earlier, again.ndcgs(baseline))

    def _layout(self, repeat: bool) -> Layout:
        return layout_for({each.name: each.model for each in self.plan.signals}, self.data, repeat)

    def _learn(self, rounds: dict[bool, list[Examples]]) -> None:
        wanted = {n: hidden for n, hidden in LAYERS.items() if self.combine in (None, n)}
        for name, learned, ndcgs in self._rankers(rounds.pop(False), False, wanted):
            self.learned[name], self.ndcgs[name] = learned, ndcgs
        for name, learned, ndcgs in self._rankers(rounds.pop(True), True, {"ranker": HIDDEN}):
            if not measurably_better(self.reorder_ndcgs[BuyAgain.name], ndcgs):
                self.for_reorders, self.reorder_ndcgs[name] = learned, ndcgs

    def _rankers(
        self, rounds: list[Examples], repeat: bool, layers: Mapping[str, Sequence[int]]
    ) -> Iterator[tuple[str, Learned, Floats]]:
        if not rounds or not layers:
            return
        examples, layout = Examples.stack(rounds), self._layout(repeat)
        rounds.clear()
        teaching = examples.liked.any(axis=1)
        if examples.liked.sum() < FEWEST_HITS or len(set(examples.users[teaching])) < FEWEST_USERS:
            return
        centre, spread = examples.standardise()
        if self.drops_signals and teaching.sum() >= FEWEST_TO_DROP:
            retrievers = self.retrievers
            optional = [
                each.name for each in self.plan.signals[::-1] if each.name not in retrievers
            ]
            kept = np.flatnonzero(useful_features(examples, layout, optional, self.seed))
            examples, layout = examples.with_features(kept), [layout[at] for at in kept]
            centre, spread = centre[kept], spread[kept]
        for name, hidden in layers.items():
            networks, ndcgs = examples.learn(hidden, self.seed)
            yield (
                name,
                Learned([each.for_raw_features(centre, spread) for each in networks], layout),
                ndcgs,
            )


def label(name: str) -> str:
    return {"linear": "a linear blend", "ranker": "the learned ranker"}.get(name, name)
