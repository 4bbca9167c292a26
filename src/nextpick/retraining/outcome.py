"""How the last retraining ended, in a small file beside the model."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from nextpick.storage.atomic import replacing

Ending = Literal["replaced", "refused", "failed"]


class Outcome(NamedTuple):
    ending: Ending
    time: float
    reason: str
    failures: int = 0  # of the retrainings in a row up to this one that left the model as it was


def record_outcome(model: Path, ending: Ending, reason: str) -> None:
    """Record how a retraining ended, in a file beside the model."""
    before = last_outcome(model)
    failures = 0 if ending == "replaced" else 1 + (before.failures if before else 0)
    _write(model, Outcome(ending, time.time(), reason, failures))


def last_outcome(model: str | os.PathLike[str]) -> Outcome | None:
    """Return how the last retraining ended, or None if there was none since a model was trained."""
    with suppress(OSError):
        outcome = _read(model)
        is_mended = outcome and outcome.failures and Path(model).stat().st_mtime > outcome.time
        return None if is_mended else outcome
    return None


def withhold_reason(model: Path, is_private: Callable[[str], bool]) -> None:
    """Take the reason out of the record if it is private, as when it quotes a user's row."""
    if (outcome := _read(model)) and is_private(outcome.reason):
        _write(model, outcome._replace(reason="The reason named a user who is forgotten."))


def _read(model: str | os.PathLike[str]) -> Outcome | None:
    try:
        return Outcome(**json.loads(_file_of(model).read_text("utf-8")))
    except (OSError, ValueError, TypeError):
        return None


def _write(model: Path, outcome: Outcome) -> None:
    with replacing(_file_of(model)) as partial:
        partial.write_text(json.dumps(outcome._asdict()), "utf-8")


def _file_of(model: str | os.PathLike[str]) -> Path:
    return Path(f"{model}.retrain.json")
