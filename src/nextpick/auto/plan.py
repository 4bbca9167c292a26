"""A budget in minutes as a plan. It rests on sizes, not on a clock, so that a run repeats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from nextpick.auto.ranker import TrainedRanker
from nextpick.auto.signal_list import LINKS
from nextpick.auto.signals import Signal, without_orphans
from nextpick.data.dataset import Dataset
from nextpick.models.base import Task
from nextpick.support.resources import available_memory

MOST_CASES, MOST_ROUNDS = 60_000, 6  # a case is one query in one round of validation
# Past this many cases with a liked candidate, a ranker gains too little for another round. A round
# that is made anyway gives up to twice as many, unless the catalogue's signals need the memory,
# or the process is a cluster's client, which should stay small.
TEACHING: dict[Task, int] = {"unseen": 14_000, "repeats": 14_000, "basket": 6000}
SIGNAL_SHARE = 0.6  # of the budget
ROUND_SHARE = 0.03  # of it, for the rounds after the first, whose gain is small
CASE_SECONDS, CASE_BYTES = 1e-3, 50_000  # for learning to combine
LINK_BYTES = 8


@dataclass(frozen=True)
class Plan:
    signals: list[Signal]
    left_out: list[str]
    rounds: int  # at most
    most_cases: int  # that are looked at, for one task
    teaching: dict[Task, int]  # for each task to learn, how many cases are enough
    spare: float  # how many times that many are taken where they come at little cost
    room: int  # for one task's cases, in the memory
    bases: Mapping[str, TrainedRanker] = field(default_factory=dict)  # for live rankers, by task


def make_plan(data: Dataset, signals: list[Signal], minutes: float, tasks: Sequence[Task]) -> Plan:
    """Return the signals, rounds and cases that fit in these minutes and in the free memory.

    The signals are taken in their order, and the first two whatever they cost.
    """
    seconds, memory = 60 * minutes, available_memory()
    cases = int(np.clip(0.15 * seconds / CASE_SECONDS, 300, MOST_CASES))
    room = int(max(0.25 * memory / CASE_BYTES / len(tasks), 300))
    signals = without_orphans(each for each in signals if set(each.tasks) & set(tasks))
    links = 2 * LINK_BYTES * min(LINKS, 200.0 * int(np.count_nonzero(data.fans)))
    kept: list[Signal] = []
    spent, held = 0.0, 0.0
    for signal in signals:
        cost = 2 * signal.seconds  # one round, and the final fit
        size = links if signal.seconds else 0
        working = signal.model.working_bytes()
        fits = spent + cost <= SIGNAL_SHARE * seconds and held + size + working <= 0.6 * memory
        if (fits or len(kept) < 2) and signal.of in (None, *(each.name for each in kept)):
            kept.append(signal)
            spent, held = spent + cost, held + size
    affordable = 1 + int(max(ROUND_SHARE * seconds, 3) / max(spent / 2, 1e-3))
    has_spare = links < 2 * LINK_BYTES * LINKS and room >= 2 * max(TEACHING.values())
    return Plan(
        signals=kept,
        left_out=[each.name for each in signals if each not in kept],
        rounds=min(MOST_ROUNDS, affordable),
        most_cases=cases,
        room=room,
        teaching={task: min(TEACHING[task], room) for task in tasks},
        spare=2 if has_spare and data.sample_share == 1 else 1,
    )
