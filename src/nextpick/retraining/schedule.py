"""What a server does to its model files now and then, each time in a process of its own."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from nextpick.feedback.store import Store
from nextpick.retraining.outcome import last_outcome, record_outcome
from nextpick.support.errors import NextpickError, log

# So that lists come first. Windows has classes in the place of niceness.
PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10)
POLL = 0.5  # seconds
ERASING_SHARE = (
    0.05  # of the time, at most, since each erasing has the workers load the model again
)


@contextmanager
def maintaining(models: list[Path], database: str, retrain_every: float | None) -> Iterator[None]:
    """While the context lasts, erase forgotten users from the models, and retrain the first."""
    with closing(Store(database, read_only=True)) as store:
        thread = _Maintenance(models, database, store, retrain_every)
        thread.start()
        try:
            yield
        finally:
            thread.stopping.set()
            thread.join()


class _Maintenance(threading.Thread):
    def __init__(
        self, models: list[Path], database: str, store: Store, every: float | None
    ) -> None:
        super().__init__(daemon=True)
        self.stopping, self._models, self._every = threading.Event(), models, every
        self._database, self._store = database, store
        self._retrained_at = self._may_erase_at = 0.0
        self._erased: object = None

    def run(self) -> None:
        while not self.stopping.wait(POLL):
            for step in self._erase_if_due, self._retrain_if_due:
                with suppress(OSError, NextpickError):
                    step()

    def _erase_if_due(self) -> None:
        """A model that is trained without the store has the forgotten users again."""
        if (started := time.monotonic()) < self._may_erase_at:
            return
        self._may_erase_at = started + 4 * POLL
        self._store.database.follow_replacement()
        state = self._store.last_forgotten(), [each.stat().st_mtime for each in self._models]
        if state[0] and state != self._erased:
            self._erased = None if self._command("erase") else state
            self._may_erase_at = started + (time.monotonic() - started) / ERASING_SHARE

    def _retrain_if_due(self) -> None:
        """The time counts from the last training or attempt, so restarts do not put it off."""
        model = self._models[0]
        outcome = last_outcome(model) if self._every else None
        since = max(self._retrained_at, model.stat().st_mtime, outcome.time if outcome else 0)
        if self._every and time.time() >= since + self._every:
            self._retrained_at = time.time()
            log.info("Retraining.")
            if (status := self._command("retrain")) < 0:
                record_outcome(model, "failed", f"It was ended by signal {-status}.")

    def _command(self, name: str) -> int:
        """Run a command on the model, and return its status, which is 0 if the server stops."""
        command = [sys.executable, "-P", "-m", "nextpick", name, str(self._models[0].absolute())]
        environment = os.environ | {"NEXTPICK_DATABASE": self._database}  # it may hold a password
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment) as process:
            with suppress(psutil.Error):
                psutil.Process(process.pid).nice(PRIORITY)
            while process.poll() is None:
                if self.stopping.wait(POLL):
                    process.terminate()
                    return 0
        return process.returncode
