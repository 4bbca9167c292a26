"""The searches that `auto` runs under its settings: for how to rank, and for what counters add."""

from nextpick.auto.plan import make_plan
from nextpick.auto.replay_plans import plan_alone, plan_beside
from nextpick.auto.search import RIVALS, Search
from nextpick.auto.settings import AutoSettings
from nextpick.auto.signal_list import MEANING, by_meaning, signals_for, takes_baskets
from nextpick.auto.signals import Signal, with_parts, with_settings
from nextpick.data.dataset import Dataset
from nextpick.data.purpose import has_baskets
from nextpick.kernels.ahead import compile_ahead
from nextpick.kernels.gram import load_lapack
from nextpick.kernels.pool import serial_blas
from nextpick.models.base import Model, Task
from nextpick.support.errors import note, unknown
from nextpick.validation.splits import training_part

FEWEST_EVENTS = 3000  # to learn what the counters add


def first_search(auto: AutoSettings, data: Dataset, is_live: bool) -> Search:
    """Run and return the search among all signals or, if `is_live`, among the counters."""
    compile_ahead("train")
    signals = signals_for(training_part(data), on_request=auto.signals is not None)
    if auto.encoder:
        signals.insert(2, Signal(MEANING, "content", by_meaning(auto.encoder)))
    wanted = _wanted(with_settings(signals, auto.tuned or {}), auto.signals)
    tasks: list[Task] = ["unseen"]
    if auto.repeats_first:
        tasks.append("repeats")
    with_baskets = has_baskets(data) if is_live else takes_baskets(data)
    if with_baskets and any(each.model.reads_focus for each in wanted):
        tasks.append("basket")
    plan = make_plan(data, wanted, auto.minutes, tasks)
    plan = plan_alone(plan) if is_live else plan
    method = "replay" if is_live else None if auto.split in ("replay", "items") else auto.split
    return _run(Search(data, plan, auto.combine, auto.seed, method, auto.signals is None))


def live_search(auto: AutoSettings, first: Search, kept: list[Signal]) -> Search | None:
    """Run the search that adds the counters to the first one's choice. Return it if they help."""
    data = first.data
    if first.was_interrupted or len(data.events) < FEWEST_EVENTS:
        return None
    tasks: list[Task] = ["unseen", *(each for each in RIVALS if each in auto.rankers)]
    tasks = [each for each in tasks if each != "basket" or has_baskets(data)]

    def as_trained(fitted: dict[str, Model], train: Dataset) -> Model:
        return auto.copy_with(data=train, names=list(fitted), parts=list(fitted.values()))

    plan = plan_beside(first.plan, kept, auto.rankers, tasks)
    search = Search(data, plan, "ranker", auto.seed, "replay", False, as_trained)
    search.of_catalogue = first.of_catalogue
    return search if "unseen" in _run(search).rankers("ranker") else None


def _run(search: Search) -> Search:
    load_lapack()
    try:
        with serial_blas():  # rounding that changed with the threads would change the ranker
            search.run()
    except KeyboardInterrupt:
        if not (search.ndcgs or search.rival):
            raise
        search.was_interrupted = True
        note("Interrupted: fitting the best so far. Interrupt again to stop.")
    return search


def _wanted(signals: list[Signal], names: list[str] | None) -> list[Signal]:
    if names is None:
        return signals
    known = [name for each in signals for name in (each.name, each.group)]
    for name in names:
        if name not in known:
            raise unknown("signal", name, known)
    named = (each.name for each in signals if {each.name, each.group} & set(names))
    return with_parts(signals, {"popular", MEANING, *named})
