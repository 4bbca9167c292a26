"""Trying signals and ways to combine them, and choosing the simplest that is good enough."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Literal

import numpy as np

from nextpick.auto.findings import Findings
from nextpick.auto.learning import AS_TRAINED, FEWEST_USERS, Learner
from nextpick.auto.network import HIDDEN
from nextpick.auto.plan import Plan
from nextpick.auto.ranker import TrainedRanker
from nextpick.auto.signals import fed_by, fit_signals
from nextpick.auto.validation import Validation, measurably_better, validations
from nextpick.data.dataset import Dataset
from nextpick.kernels.pool import in_background
from nextpick.models.base import Model, Task
from nextpick.models.sequential.buy_again import BuyAgain
from nextpick.support.arrays import Floats
from nextpick.support.progress import progress
from nextpick.validation.splits import Method
from nextpick.validation.verdict import PairedTest

Combine = Literal["single", "linear", "ranker"]

BEST_OF_MANY = 2  # standard errors over the baseline, since luck alone gives that signal one
LAYERS: dict[str, tuple[int, ...]] = {"linear": (), "ranker": HIDDEN}
# For a task besides lists of unseen items, what its ranker must match.
RIVALS: dict[Task, str] = {"repeats": BuyAgain.name, "basket": "bought-together, in basket"}


@dataclass
class Search:
    """One search for the best way to rank some data.

    Its results grow as it runs, so that what an interruption leaves can still be used.
    """

    data: Dataset
    plan: Plan
    combine: Combine | None
    seed: int
    method: Method | None = None
    drops_signals: bool = True
    # For a replay: given fitted signals, the model that ranks without the counters.
    rival: Callable[[dict[str, Model], Dataset], Model] | None = None
    description: str = ""
    was_interrupted: bool = False
    of_catalogue: dict[str, Model] = field(default_factory=dict)  # signals that need no new fit
    learners: dict[Task, Learner] = field(default_factory=dict)

    @property
    def ndcgs(self) -> dict[str, Floats]:
        """Each validation case's NDCG for lists of unseen items, by the name of what was tried."""
        return self.learners["unseen"].ndcgs if self.learners else {}

    def run(self) -> None:
        """Try the signals in as many rounds of validation as help, and then learn the rankers."""
        has_words = any(each.name == "content" for each in self.plan.signals)
        held_out = validations(self.data, self.plan.most_cases, self.seed, self.method, has_words)
        for number, validation in enumerate(islice(held_out, self.plan.rounds)):
            fed = fed_by(validation.train, self.plan.signals)
            if len(validation) < FEWEST_USERS or (number and fed != self.plan.signals):
                break
            if not number:
                self._start(replace(self.plan, signals=fed), validation)
            self._try(validation, number)
            if not self._is_worth_another_round(len(validation)):
                break
        self._learn()

    def choice(self) -> str | None:
        """Return the simplest choice that is not measurably worse than the best.

        It is a signal's name, "linear" or "ranker", or None if nothing could be validated. The best
        chart wins unless something is measurably better, or `combine` names a learned ranker.
        """
        if not self.ndcgs:
            return None
        ndcgs, rankers = self.ndcgs, self.learners["unseen"].rankers
        if self.combine in rankers:
            return self.combine
        tried = [each for each in self.plan.signals if each.name in ndcgs]
        baseline = max((each.name for each in tried if not each.model.personal), key=self._mean)
        personal = [each.name for each in tried if each.model.personal]
        errors = {max(personal, key=self._mean): BEST_OF_MANY} if personal else {}
        errors |= dict.fromkeys(rankers, 1)
        better = [n for n in errors if measurably_better(ndcgs[n], ndcgs[baseline], errors[n])]
        if not better:
            return baseline
        best = max(better, key=self._mean)
        return next(name for name in better if not measurably_better(ndcgs[best], ndcgs[name]))

    def rankers(self, choice: str) -> dict[str, TrainedRanker]:
        """Return the rankers to keep, by task.

        For unseen items it is the `choice`, if that is a ranker. A ranker that has a rival is kept
        unless that is measurably better.
        """
        rankers: dict[str, TrainedRanker] = {}
        for task, learner in self.learners.items():
            ranker = learner.rankers.get(choice if task == "unseen" else "ranker")
            has_rival = self.rival or task != "unseen"
            if ranker and not (has_rival and self._is_beaten(task)):
                rankers[task] = ranker
        return rankers

    def findings(self, choice: str, dropped: list[str]) -> Findings:
        """Return the record of the search, with each task's answer tested against its baseline."""
        charts = (name for name in self.ndcgs if name.startswith("popular"))
        chart = max(charts, key=lambda name: self.ndcgs[name].mean())
        tests = {"unseen": PairedTest.of(self.ndcgs[choice], chart, self.ndcgs[chart])}
        tests |= {task: self.test(task) for task in RIVALS if task in self.rankers(choice)}
        return Findings(
            held_out=self.description, left_out=self.plan.left_out, dropped=dropped, tests=tests
        )

    def test(self, task: Task) -> PairedTest:
        """Return the test of a task's ranker against its rival."""
        return PairedTest.of(*self._paired(task))

    def _is_beaten(self, task: Task) -> bool:
        ours, _, theirs = self._paired(task)
        return measurably_better(theirs, ours)

    def _paired(self, task: Task) -> tuple[Floats, str, Floats]:
        """Return a task's ranker's NDCGs, its rival's name, and that one's on the same cases."""
        ndcgs, name = self.learners[task].ndcgs, AS_TRAINED if self.rival else RIVALS[task]
        if name not in ndcgs:
            name = max(ndcgs.keys() - {"ranker"}, key=lambda each: (ndcgs[each].mean(), each))
        judged = ~np.isnan(ndcgs[name])
        return ndcgs["ranker"][judged], name.removesuffix(", in basket"), ndcgs[name][judged]

    def _mean(self, name: str) -> tuple[float, str]:
        return float(self.ndcgs[name].mean()), name

    def _start(self, plan: Plan, validation: Validation) -> None:
        self.plan, self.description = plan, validation.split.description
        for task in plan.teaching:
            if task != "unseen" and validation.split.method == "random":
                continue  # a random part of each history holds neither repeats nor whole baskets
            signals = [each for each in plan.signals if task in each.tasks]
            spare = 1 if task == "basket" else plan.spare
            self.learners[task] = Learner(
                task, signals, plan.teaching[task], self.seed, spare, plan.bases.get(task)
            )

    def _try(self, validation: Validation, number: int) -> None:
        signals = self.plan.signals
        with progress(f"Trying signals, round {number + 1}", len(signals) + 1) as advance:
            fitted = fit_signals(signals, validation.train, self.seed, advance, self.of_catalogue)
            self.of_catalogue = {
                each.name: fitted[each.name].copy_with(data=self.data)
                for each in signals
                if each.group == "content" and "order" not in each.model.needs
            }
            rival = self.rival(fitted, validation.train) if self.rival else None
            for learner in self.learners.values():
                learner.add_round(fitted, validation, rival)

    def _learn(self) -> None:
        """Learn all tasks' rankers side by side, since choosing one's features takes one thread."""
        others: dict[str, Callable[[], None]] = {
            task: partial(learner.learn, {"ranker": HIDDEN}, self.drops_signals)
            for task, learner in self.learners.items()
            if task != "unseen"
        }
        layers = {name: each for name, each in LAYERS.items() if self.combine in (None, name)}
        with in_background(others) as learning:
            if learner := self.learners.get("unseen"):
                learner.learn(layers, self.drops_signals)
            for finish in learning.values():
                finish()

    def _is_worth_another_round(self, cases_a_round: int) -> bool:
        learner = self.learners["unseen"]
        cases = len(next(iter(learner.ndcgs.values())))
        has_room = cases + cases_a_round <= self.plan.most_cases
        return has_room and learner.wanted > 0.2 * learner.enough
