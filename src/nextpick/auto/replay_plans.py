"""The plans for learning live rankers, which read the counters, from a replay of the events."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from nextpick.auto.live_signals import NEIGHBOURS, POPULAR, LiveNeighbours, LivePopular
from nextpick.auto.plan import Plan
from nextpick.auto.ranker import TrainedRanker
from nextpick.auto.signals import Signal
from nextpick.models.base import Task
from nextpick.models.sequential.repurchase import Repurchase

LIVE_SIGNALS = [
    Signal(POPULAR, "live", LivePopular(), role="retriever"),
    Signal(NEIGHBOURS, "live", LiveNeighbours(), role="retriever"),
]
# Cases that teach: where live rankers are the only ones, and where the others have had their time.
ALONE: dict[Task, int] = {"unseen": 36_000, "repeats": 4000, "basket": 4000}
BESIDE: dict[Task, int] = {"unseen": 3000, "repeats": 1500, "basket": 1500}
LOOKED_AT = 1.5  # cases for each that teaches


def plan_alone(plan: Plan) -> Plan:
    """Return the plan for data whose items turn over.

    What events teach of such items is stale within days, so only descriptions and the user's own
    repeats stand beside the counters.
    """
    lasting = [e for e in plan.signals if e.group == "content" or e.name == Repurchase.name]
    return _with_cases(replace(plan, signals=LIVE_SIGNALS + lasting, left_out=[]), ALONE)


def plan_beside(
    plan: Plan, kept: Iterable[Signal], rankers: Mapping[str, TrainedRanker], tasks: Iterable[Task]
) -> Plan:
    """Return the plan that adds the counters to other rankers, and goes on from their networks."""
    bases = {task: each for task, each in rankers.items() if len(each.networks[0].layers) > 1}
    teaching = {task: plan.teaching[task] for task in tasks}
    plan = replace(plan, signals=[*LIVE_SIGNALS, *kept], bases=bases, teaching=teaching)
    return _with_cases(plan, BESIDE)


def _with_cases(plan: Plan, wanted: Mapping[Task, int]) -> Plan:
    teaching = {task: min(wanted[task], plan.room) for task in plan.teaching}
    most = min(plan.most_cases, int(LOOKED_AT * teaching["unseen"]))
    return replace(plan, teaching=teaching, most_cases=most, spare=1)
