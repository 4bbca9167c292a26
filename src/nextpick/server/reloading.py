"""Picking up a replaced model file."""

import threading
from collections.abc import Callable
from pathlib import Path

from nextpick.errors import collected_notes, log, printable
from nextpick.feedback.store import Store, Unavailable
from nextpick.kernels.pool import threads
from nextpick.recommender import load
from nextpick.server.live import Live
from nextpick.server.metrics import RELOADS

INTERVAL = 0.5  # seconds


def opened(path: Path, store: Store) -> Live:
    """Wholly in memory and checked, with its edits applied and its kernels ready."""
    live = Live(load(path, lazily=False), store)
    live.refresh([])
    if not live.store_works:  # it would not know whom to forget and what to hide
        raise Unavailable(f"The feedback store {store.name} cannot be read.")
    data = live.recommender.data
    with threads(1), collected_notes():
        live.lists([None, *data.users.ids[:1]], 10, ())
        live.recommender.recommend(liked=data.items.ids[:1])
    return live


class Watcher(threading.Thread):
    def __init__(self, path: Path, store: Store) -> None:
        super().__init__(daemon=True)
        self.path, self.store, self.stopping = path, store, threading.Event()
        self.refusal: str | None = None
        self.adopt: Callable[[Live], None] = lambda live: None
        self._loaded = self._stamp()

    def run(self) -> None:
        seen = self._loaded
        while not self.stopping.wait(INTERVAL):
            before, seen = seen, self._stamp()
            if seen in (None, self._loaded) or seen != before:  # a copy may still be under way
                continue
            try:
                self.adopt(opened(self.path, self.store))
                self.refusal = None
                log.info(printable(f"Now serving the new {self.path}"))
            except Unavailable:
                continue
            except Exception as error:  # whatever is wrong with it, the old model goes on
                self.refusal = str(error)
                log.warning(printable(f"Still serving the earlier model: {error}"))
            self._loaded = seen
            RELOADS.labels("refused" if self.refusal else "adopted").inc()

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
