"""Paired tests, as records and in plain sentences."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from nextpick.records import Record
from nextpick.support.arrays import Floats, Ints
from nextpick.support.errors import plural
from nextpick.validation.metrics import Estimate, pooled_estimate

FEWEST_USERS = 10


class PairedTest(Record, stored_as="paired-test"):
    """One model's scores against a rival's, on the same cases."""

    rival: str
    cases: int
    ours: float  # the mean score
    theirs: float
    difference: list[float] | None  # and the ends of its interval; None if every case ties

    @classmethod
    def of(
        cls, ours: Floats, rival: str, theirs: Floats, people: Ints | None = None, among: int = 1
    ) -> Self:
        """Test the scores. The interval is widened if this is the best `among` several tests."""
        people = np.arange(len(ours)) if people is None else people
        differs = (ours != theirs).any()
        difference = [*pooled_estimate(ours - theirs, people, among)] if differs else None
        means = {"ours": float(ours.mean()), "theirs": float(theirs.mean())}
        return cls(rival=rival, cases=len(ours), difference=difference, **means)

    def in_words(self, role: str, metric: str) -> str:
        """Return the rest of a sentence that starts with our model. `role` is the rival's."""
        rival, level = f"{role}, {self.rival}: {metric}", self.theirs
        if self.difference is None:
            return f"scores the same as {rival} {level:.4f}."
        shown = [f"{each / level:+.0%}" if level else f"{each:+.4f}" for each in self.difference]
        return (
            f"{outcome(Estimate(*self.difference))} {rival} {self.ours:.4f} against {level:.4f} "
            f"({shown[0]}; 95% interval {shown[1]} to {shown[2]})."
        )


def verdict(
    who: str,
    metric: str,
    models: Mapping[str, Floats],
    baselines: Mapping[str, Floats],
    people: Ints | None = None,
) -> str:
    """Say how the best model does against the best baseline, and against the second best.

    Each array has a score for each user or, with `people` to say whose they are, for each case.
    """
    baseline = max(baselines, key=lambda name: baselines[name].mean())
    theirs = baselines[baseline]
    people = np.arange(len(theirs)) if people is None else people
    start = f"For {cases_of(people, who)}"
    if len(np.unique(people)) < FEWEST_USERS:
        return f"{start}, there is too little evidence for a verdict."
    if not models:
        return f"{start}, the best baseline is {baseline}, with {metric} {theirs.mean():.4f}."
    winner, *others = sorted(models, key=lambda name: -models[name].mean())
    test = PairedTest.of(models[winner], baseline, theirs, people, len(models))
    first = f"{start}, {winner} {test.in_words('the best baseline', metric)}"
    if not others:
        return first
    pairs = len(models) * len(others) // 2  # any of which might have come out on top
    test = PairedTest.of(models[winner], others[0], models[others[0]], people, pairs)
    return f"{first} It {test.in_words('the runner-up', metric)}"


def cases_of(people: Ints, who: str) -> str:
    """Return words such as "12 users" or, if some have several cases, "40 cases of 12 users"."""
    count = len(np.unique(people))
    cases = f"{plural(len(people), 'case')} of " if count < len(people) else ""
    return cases + plural(count, who)


def outcome(gain: Estimate) -> str:
    """Return "beats", "loses to" or the words for neither, by the interval of a gain."""
    if gain.low > 0:
        return "beats"
    return "loses to" if gain.high < 0 else "is not measurably different from"
