"""A budget in minutes as a plan. It rests on sizes, not on a clock, so that a run repeats."""

from dataclasses import dataclass

import numpy as np

from nextpick.auto.signals import Signal
from nextpick.data.dataset import Dataset
from nextpick.resources import available_memory

MOST_CASES, MOST_ROUNDS = 20_000, 4  # a case is one user in one round of validation
MOST_TRIALS, TUNING_USERS = 10, 3000
SIGNAL_SHARE, TUNING_SHARE = 0.6, 0.15  # of the budget
MOST_TUNING_SECONDS = 8.0  # for one signal; past that the gain is too small to wait for
CASE_SECONDS, CASE_BYTES = 2.5e-3, 80_000  # for learning to combine
LINK_BYTES = 10_000  # for each item, of a signal that keeps links between items


@dataclass(frozen=True)
class Plan:
    signals: list[Signal]
    left_out: list[str]
    rounds: int
    users: int  # the most in one round
    trials: dict[str, int]


def make_plan(data: Dataset, signals: list[Signal], minutes: float) -> Plan:
    seconds, memory = 60 * minutes, available_memory()
    room = min(0.15 * seconds / CASE_SECONDS, 0.25 * memory / CASE_BYTES)
    cases = int(np.clip(room, 300, MOST_CASES))
    users = min(cases, int(np.count_nonzero(data.histories.likes.lengths)))
    kept: list[Signal] = []
    spent, held = 0.0, 0
    for signal in signals:
        cost = 2 * signal.seconds + 2 * users * signal.per_query  # one round, and the final fit
        size = (LINK_BYTES * int(np.count_nonzero(data.fans))) if signal.seconds else 0
        fits = spent + cost <= SIGNAL_SHARE * seconds and held + size <= 0.6 * memory
        if (fits or len(kept) < 2) and signal.of in (None, *(each.name for each in kept)):
            kept.append(signal)
            spent, held = spent + cost, held + size
    one_round = sum(each.seconds + 2 * users * each.per_query for each in kept)
    affordable = 1 + int(max(SIGNAL_SHARE * seconds - spent, 0) / one_round)
    tunable = [each for each in kept if each.tunable]
    share = TUNING_SHARE * seconds / max(len(tunable), 1)
    allowance, judges = min(share, MOST_TUNING_SECONDS * minutes / 10), min(users, TUNING_USERS)
    trials = {
        each.name: min(int(allowance / (each.seconds + judges * each.per_query)), MOST_TRIALS)
        for each in tunable
    }
    return Plan(
        signals=kept,
        left_out=[each.name for each in signals if each not in kept],
        rounds=min(MOST_ROUNDS, affordable, max(cases // users, 1)),
        users=users,
        trials={name: count for name, count in trials.items() if count >= 3},
    )
