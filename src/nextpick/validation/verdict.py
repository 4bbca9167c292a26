"""Paired tests, in plain sentences."""

from collections.abc import Mapping

import numpy as np

from nextpick.support.arrays import Floats, Ints
from nextpick.support.errors import plural
from nextpick.validation.metrics import Estimate, pooled_estimate

FEWEST_USERS = 10


def verdict(
    who: str,
    metric: str,
    models: Mapping[str, Floats],
    baselines: Mapping[str, Floats],
    people: Ints | None = None,
) -> str:
    """The best model against the best baseline, and against the second best model.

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

    def against(rival: str, theirs: Floats, comparisons: int) -> str:
        ours, level = models[winner], theirs.mean()
        if (ours == theirs).all():
            return f"scores the same as {rival}: {metric} {level:.4f}."
        gain = pooled_estimate(ours - theirs, people, comparisons)
        shown = [f"{each / level:+.0%}" if level else f"{each:+.4f}" for each in gain]
        return (
            f"{outcome(gain)} {rival}: {metric} {ours.mean():.4f} against {level:.4f} "
            f"({shown[0]}; 95% interval {shown[1]} to {shown[2]})."
        )

    first = f"{start}, {winner} {against(f'the best baseline, {baseline}', theirs, len(models))}"
    if not others:
        return first
    pairs = len(models) * len(others) // 2  # any of which might have come out on top
    return f"{first} It {against(f'the runner-up, {others[0]}', models[others[0]], pairs)}"


def cases_of(people: Ints, who: str) -> str:
    """Such as "12 users" or, where some are tested more than once, "40 cases of 12 users"."""
    count = len(np.unique(people))
    cases = f"{plural(len(people), 'case')} of " if count < len(people) else ""
    return cases + plural(count, who)


def outcome(gain: Estimate) -> str:
    if gain.low > 0:
        return "beats"
    return "loses to" if gain.high < 0 else "is not measurably different from"
