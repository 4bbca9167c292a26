"""What is wrong with a running server, and why, for its owner."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from nextpick.retraining.outcome import last_outcome
from nextpick.server.served import Served
from nextpick.support.errors import listing


class Trouble(NamedTuple):
    part: str  # its key in /health
    summary: str
    reason: str  # it may name files, rules and rows, so it is for the full key alone


def troubles_of(served: Served) -> Iterator[Trouble]:
    """Yield a trouble for each thing that /health would not call ok."""
    if not served.control.store_works:
        reason = "Lists come from what was known before, and new events are refused."
        yield Trouble("feedback_store", "The feedback store cannot be reached.", reason)
    elif served.store.writes_fail:
        reason = "New events are refused. Its disk may be full, or read-only."
        yield Trouble("feedback_store", "The feedback store cannot be written.", reason)
    for watcher in served.watchers.values():
        if watcher.refusal:
            summary = f"The file {watcher.path.name} was refused, so the earlier model serves."
            yield Trouble("model_file", summary, watcher.refusal)
    if refusal := served.placements_file.refusal:
        in_force = "the earlier ones still hold" if served.placements.by_name else "there are none"
        yield Trouble("placements_file", f"The placements were refused, so {in_force}.", refusal)
    for variant, rules in served.lacked_rules.items():
        reason = (
            f"The variant {variant} lacks what the control has: {listing(sorted(rules))}. "
            "Train it with the same rules."
        )
        yield Trouble("variants", "The A/B test is paused, so everyone gets the control.", reason)
    if (outcome := last_outcome(served.setup.model)) and outcome.ending != "replaced":
        when = datetime.fromtimestamp(outcome.time, UTC)
        ending = "failed" if outcome.ending == "failed" else "was refused"
        run = f" That makes {outcome.failures} in a row." if outcome.failures > 1 else ""
        summary = f"The retraining of {when:%Y-%m-%d %H:%M} UTC {ending}, so the old model stays."
        yield Trouble("retraining", summary + run, outcome.reason)
