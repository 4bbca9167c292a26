"""Picking up a replaced model file, or a store that a backup has replaced."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nextpick.feedback.address import beside
from nextpick.feedback.database import Unavailable
from nextpick.feedback.line import join_line
from nextpick.feedback.live import LiveModel
from nextpick.feedback.store import Store
from nextpick.kernels.pool import threads
from nextpick.recommender import read_model
from nextpick.server.answers import plain_lists
from nextpick.server.messages import Asker
from nextpick.server.metrics import RELOADS
from nextpick.support.errors import collected_notes, log, printable

INTERVAL = 0.5  # seconds


def opened(path: Path, store: Store) -> LiveModel:
    """Wholly in memory and checked, with the store's changes applied and its kernels ready."""
    recommender = read_model(path, lazily=False)
    join_line(recommender, store, force=False, if_unused=store.name == beside(path))
    recommender.prepare_for_changes()
    live, data = LiveModel(recommender, store), recommender.data
    with threads(1), collected_notes():
        plain_lists(recommender, [Asker(), *map(Asker, data.users.ids[:1])], 10, ())
        recommender.recommend(liked=data.items.ids[:1])
        recommender.recommend(*data.users.ids[:1], recent=data.items.ids[:1])
    return live


class Watcher(threading.Thread):
    def __init__(self, path: Path, store: Store) -> None:
        super().__init__(daemon=True)
        self.path, self.store, self.stopping = path, store, threading.Event()
        self.refusal: str | None = None
        self.adopt: Callable[[LiveModel], None] = lambda live: None
        self._loaded = self._stamp()
        self.live = opened(path, store)
        self._check_store()

    def run(self) -> None:
        seen = self._loaded
        while not self.stopping.wait(INTERVAL):
            self._check_store()
            before, seen = seen, self._stamp()
            is_due = seen != self._loaded or (self.live.is_outdated and not self.refusal)
            if seen is None or seen != before or not is_due:  # a copy may still be under way
                continue
            try:
                self.live = opened(self.path, self.store)
                self.adopt(self.live)
                self.refusal = None
                log.info(printable(f"Now serving the new {self.path}"))
            except Unavailable:
                continue
            except Exception as error:  # whatever is wrong with it, the old model goes on
                self.refusal = str(error)
                log.warning(printable(f"Still serving the earlier model: {error}"))
            self._loaded = seen
            RELOADS.labels("refused" if self.refusal else "adopted").inc()

    def _check_store(self) -> None:
        """For what no worker announces: a backup, or a write that was cut off after its commit."""
        with suppress(Unavailable):
            self.store.database.follow_replacement()
            if self.store.check_for_restoring() > self.live.applied:
                self.live.doubt()

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
