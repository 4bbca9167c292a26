"""What `auto` found on validation, as a record and in words."""

from collections.abc import Mapping
from typing import Any

from nextpick.records import Record
from nextpick.support.errors import listing
from nextpick.validation.verdict import PairedTest

_LABELS = {"linear": "a linear blend", "ranker": "the learned ranker"}
_RANKERS = {
    "repeats": "the ranker for repeats",
    "basket": "the ranker for baskets",
    "live": "played in order, the ranker with live counters",
}


class Findings(Record, stored_as="findings"):
    held_out: str  # how, in words
    left_out: list[str]  # signals for which time or memory was lacking
    dropped: list[str]  # signals that added nothing
    tests: dict[str, PairedTest]  # by task, of what answers it against the best baseline

    def lines(
        self, chosen: str, tried: Mapping[str, float], settings: Mapping[str, Mapping[str, Any]]
    ) -> list[str]:
        """Return the report on a choice among what was tried, by its NDCG@10."""
        lines = [f"Validated on {self.held_out}. NDCG@10 of what was tried:"]
        for name in sorted(tried, key=tried.__getitem__, reverse=True):
            given = ", ".join(f"{key}={value}" for key, value in settings.get(name, {}).items())
            lines.append(f"  {tried[name]:.4f}  {_LABELS.get(name, name)}{given and f' ({given})'}")
        if self.left_out:
            lines.append(f"Left out for time or memory: {listing(self.left_out, 30)}.")
        if self.dropped:
            lines.append(f"Dropped, since they added nothing: {'; '.join(self.dropped)}.")
        why = "the simplest that is not measurably worse than the best"
        if chosen.startswith("popular"):
            why = "since nothing personal is measurably better"
        lines.append(f"Chose {(label := _LABELS.get(chosen, chosen))}, {why}.")
        return lines + [
            f"For {test.cases:,} validation cases, {_RANKERS.get(task, label)} "
            f"{test.in_words('the best baseline', 'NDCG@10')}"
            for task, test in self.tests.items()
        ]
