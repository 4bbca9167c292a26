"""Trying signals and ways to combine them, and choosing the simplest that is good enough."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal

import numpy as np

from nextpick.arrays import Floats
from nextpick.auto import tuning
from nextpick.auto.examples import Examples
from nextpick.auto.network import HIDDEN, RankingNetwork
from nextpick.auto.plan import TUNING_USERS, Plan
from nextpick.auto.signals import Signal, fed_by, fit_signals, with_settings
from nextpick.auto.validation import Validation, measurably_better, validations, with_cold_items
from nextpick.data.dataset import Dataset
from nextpick.models.sequential.buy_again import BuyAgain
from nextpick.progress import progress
from nextpick.validation.splits import Method
from nextpick.validation.verdict import verdict

Combine = Literal["single", "linear", "ranker"]

FEWEST_USERS, FEWEST_HITS = 50, 100  # to validate at all, and to learn a combination
BEST_OF_MANY = 2  # standard errors over the baseline, since luck alone gives that signal one
LAYERS: dict[str, tuple[int, ...]] = {"linear": (), "ranker": HIDDEN}


@dataclass
class Search:
    """Its results grow as it runs, so that what an interruption leaves can still be used."""

    data: Dataset
    plan: Plan
    combine: Combine | None
    repeat: bool
    seed: int
    method: Method | None = None
    description: str = ""
    tuned: dict[str, dict[str, Any]] = field(default_factory=dict)
    gains: dict[str, Floats] = field(default_factory=dict)  # for each case, of what was tried
    networks: dict[str, list[RankingNetwork]] = field(default_factory=dict)
    reorder_gains: dict[str, Floats] = field(default_factory=dict)
    reorder_networks: list[RankingNetwork] = field(default_factory=list)

    @property
    def signals(self) -> list[Signal]:
        return with_settings(self.plan.signals, self.tuned)

    def run(self) -> None:
        cases: list[Examples] = []
        reorders: list[Examples] = []
        rounds: dict[str, list[Floats]] = defaultdict(list)
        held_out = validations(self.data, self.plan.users, self.seed, self.method)
        for validation in islice(held_out, self.plan.rounds):
            fed = fed_by(validation.train, self.plan.signals)
            if len(validation) < FEWEST_USERS or (cases and fed != self.plan.signals):
                break
            if not cases:
                self.plan = replace(self.plan, signals=fed)
                self.description = validation.split.description
                self._tune(validation)
            if any(each.name == "content" for each in self.signals):
                validation = with_cold_items(validation, self.seed + len(cases))
            doing = f"Trying signals, round {len(cases) + 1} of {self.plan.rounds}"
            with progress(doing, 2 * len(self.signals)) as advance:
                fitted = fit_signals(self.signals, validation.train, self.seed, advance)
                for name, model in fitted.items():
                    rounds[name].append(validation.gains(model))
                    if not cases:
                        self.gains[name] = rounds[name][0]
                    advance(1)
                self.gains = {name: np.concatenate(each) for name, each in rounds.items()}
                cases.append(Examples.of(fitted, validation))
                if self.repeat and validation.split.method != "random":  # which parts no repeats
                    again = validation.with_repeats()
                    reorders.append(Examples.of(fitted, again))
                    earlier = self.reorder_gains.get(BuyAgain.name, np.empty(0))
                    gains = again.gains(BuyAgain().fitted(again.train))
                    self.reorder_gains[BuyAgain.name] = np.append(earlier, gains)
        if cases:
            self._learn(cases, reorders)

    def choice(self) -> str | None:
        """A signal's name, "linear" or "ranker". None if nothing could be validated."""
        if not self.gains:
            return None
        tried = [each for each in self.signals if each.name in self.gains and each.model.signed]
        charts = [each.name for each in tried if not each.model.personal]
        personal = [each.name for each in tried if each.model.personal]
        baseline = max(charts, key=self._mean)
        if self.combine in self.networks:
            return self.combine
        errors = {max(personal, key=self._mean): BEST_OF_MANY} if personal else {}
        errors |= dict.fromkeys(self.networks, 1)
        gains = self.gains
        candidates = [n for n in errors if measurably_better(gains[n], gains[baseline], errors[n])]
        if not candidates:
            return baseline
        best = max(candidates, key=self._mean)
        as_good = (n for n in candidates if not measurably_better(self.gains[best], self.gains[n]))
        return next(as_good)

    def verdicts(self, choice: str) -> list[str]:
        charts = {name: gains for name, gains in self.gains.items() if name.startswith("popular")}
        ours = {label(choice): self.gains[choice]}
        sentences = [verdict("validation case", "NDCG@10", ours, charts)]
        if self.reorder_networks:
            baseline = {BuyAgain.name: self.reorder_gains[BuyAgain.name]}
            ours = {"the ranker for repeats": self.reorder_gains["ranker"]}
            sentences.append(verdict("validation case", "NDCG@10", ours, baseline))
        return sentences

    def _mean(self, name: str) -> tuple[float, str]:
        return float(self.gains[name].mean()), name

    def _tune(self, validation: Validation) -> None:
        some = Validation(validation.split, TUNING_USERS)
        for signal in self.plan.signals:
            if trials := self.plan.trials.get(signal.name):
                best, _, _ = tuning.search(signal.model, some, trials, self.seed, tuning.run_here)
                if best is not signal.model:
                    self.tuned[signal.name] = best.changed_settings()

    def _learn(self, rounds: list[Examples], reorder_rounds: list[Examples]) -> None:
        cases = Examples.stack(rounds)
        rounds.clear()
        if _can_teach(cases):
            for name, hidden in LAYERS.items():
                if self.combine in (None, name):
                    networks, self.gains[name] = cases.learn(hidden, self.seed)
                    self.networks[name] = networks
        if reorder_rounds and _can_teach(cases := Examples.stack(reorder_rounds)):
            networks, gains = cases.learn(HIDDEN, self.seed)
            if not measurably_better(self.reorder_gains[BuyAgain.name], gains):
                self.reorder_networks, self.reorder_gains["ranker"] = networks, gains


def label(name: str) -> str:
    return {"linear": "a linear blend", "ranker": "the learned ranker"}.get(name, name)


def _can_teach(cases: Examples) -> bool:
    teachers = set(cases.users[cases.liked.any(axis=1)])
    return cases.liked.sum() >= FEWEST_HITS and len(teachers) >= FEWEST_USERS
