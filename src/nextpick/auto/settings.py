"""What `auto` can be told, and the rankers that its searches go on from."""

from typing import Any

from nextpick.auto.ranker import TrainedRanker
from nextpick.auto.search import Combine
from nextpick.models.base import Composite
from nextpick.models.content.embeddings import DEFAULT_ENCODER
from nextpick.models.settings import learned, setting
from nextpick.validation.splits import Method


class AutoSettings(Composite):
    minutes: float = setting(
        10.0,
        "The most time to plan for, on two cores. Most data needs far less.",
        above=0,
        most=10_000,
    )
    combine: Combine | None = setting(
        None, "single, linear or ranker. By default validation decides."
    )
    signals: list[str] | None = setting(
        None, "The signals, or groups of them, to use. By default all that fit."
    )
    tuned: dict[str, dict[str, Any]] | None = setting(
        None, "Settings by signal, in the place of those that follow from the data."
    )
    repeat: bool | None = setting(None, "Learn reorders too. By default where users repeat items.")
    split: Method | None = setting(
        None,
        "How to validate, as evaluate splits. By default as the data is used.",
    )
    live: bool | None = setting(
        None, "Learn to rank with the live counters. By default where events have dates."
    )

    encoder: str | None = setting(
        None, f"Match by meaning too, with this Hugging Face model or folder, as {DEFAULT_ENCODER}."
    )

    names: list[str] = learned()  # of the parts
    rankers: dict[str, TrainedRanker] = learned()  # by task; without one, a part stands in
    live_rankers: dict[str, TrainedRanker] = learned(default={})  # which read the counters too
    # These answer once an event is newer than this. Where items turn over, they always do.
    live_after: float | None = learned(default=None)
    repeats_first: bool = learned(default=False)  # under --repeat, where no ranker learned them
