"""Picking up replaced files of models and placements, or a store that a backup has replaced."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from nextpick.feedback.database import Unavailable
from nextpick.feedback.live import LiveModel
from nextpick.feedback.store import Store
from nextpick.kernels.pool import threads
from nextpick.kernels.sharing import sharing_through
from nextpick.lists.askers import Asker, Askers
from nextpick.lists.placements import Placements
from nextpick.loading import read_model
from nextpick.recommender import Recommender
from nextpick.request import Request
from nextpick.server.metrics import RELOADS
from nextpick.server.model_checks import check_placements
from nextpick.support.errors import NextpickError, collected_notes, log, printable
from nextpick.support.resources import release_free_memory

INTERVAL, RETRY = 0.5, 2.0  # seconds


def stamp_of(path: Path) -> tuple[int, ...] | None:
    """Return a file's inode, size and time of change, or None if it cannot be found."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


class PlacementsFile:
    """The placements of a file, which is read again when it changes.

    A changed file that is not valid leaves the earlier placements in force. Without a `path` there
    are none, until a file appears at `awaited`.
    """

    def __init__(self, path: str | None, awaited: Path) -> None:
        self.placements = Placements.read(path) if path else Placements({})
        self.path = Path(path).expanduser() if path else awaited
        self.refusal: str | None = None
        self.loaded = self._seen = self._stamps() if path else [None]
        self._looked_at = time.monotonic()

    def refresh(self, models: Iterable[Recommender]) -> None:
        """Adopt the file's placements if it has changed and they work with all these models.

        Call it on the thread that uses the models.
        """
        if time.monotonic() < self._looked_at + INTERVAL:
            return
        self._looked_at, before, self._seen = time.monotonic(), self._seen, self._stamps()
        # An editor may be in the middle of writing, unless that was a while ago.
        is_settled = self._seen == before or all(
            stamp and stamp[-1] < time.time_ns() - INTERVAL * 1e9 for stamp in self._seen
        )
        if self._seen == [None] and not self.placements.files:
            self.refusal = None
        # A refused file may only have lacked a table that is there by now.
        if (self._seen == self.loaded and not self.refusal) or not is_settled:
            return
        try:
            new = Placements.read(self.path)
            for rec in models:
                check_placements(new, rec)
            self.loaded = self._seen if new.files == self.placements.files else []
            self.placements, self.refusal = new, None
            log.info(printable(f"Now serving the new {new.files[0]}"))
        except NextpickError as error:
            if str(error) != self.refusal:
                log.warning(printable(f"Still serving the earlier placements: {error}"))
            self.refusal, self._looked_at = str(error), time.monotonic() + RETRY

    def _stamps(self) -> list[tuple[int, ...] | None]:
        return list(map(stamp_of, self.placements.files or [self.path]))


class Watcher(threading.Thread):
    """The thread that keeps `live` loaded from a model's file.

    `admit` raises to refuse a model. `shared` is the folder of the arrays that workers share.
    """

    def __init__(
        self, path: Path, store: Store, admit: Callable[[Recommender], None], shared: Path | None
    ) -> None:
        super().__init__(daemon=True)
        self.path, self.store, self.stopping = path, store, threading.Event()
        self.refusal: str | None = None
        self._admit, self._shared, self._loaded = admit, shared, stamp_of(path)
        self.live = self._opened()
        self._check_store()

    def run(self) -> None:
        """Load the model again when its file is replaced or its store restored, until stopped."""
        seen = self._loaded
        while not self.stopping.wait(INTERVAL):
            self._check_store()
            before, seen = seen, stamp_of(self.path)
            is_due = seen != self._loaded or (self.live.is_outdated and not self.refusal)
            if seen is None or seen != before or not is_due:  # a copy may still be under way
                continue
            try:
                self.live = self._opened()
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
        """Look for what no worker announces: a restored backup, or a write cut off after commit."""
        with suppress(Unavailable):
            self.store.database.follow_replacement()
            if self.store.check_for_restoring() > self.live.applied:
                self.live.doubt()

    def _opened(self) -> LiveModel:
        """Return the model wholly in memory, checked, warmed up and in step with the store."""
        with sharing_through(self._shared):
            rec, written_at = read_model(self.path, lazily=False), self.path.stat().st_mtime
            with threads(1):
                self._admit(rec)
            rec.warm_up()
            live, data = LiveModel(rec, self.store), rec.data
            rec.warm_up_models()
            with threads(1), collected_notes():
                askers = Askers.of(rec.data, [Asker(), *map(Asker, data.users.ids[:1])])
                rec.pipeline.run(askers, Request())
                user, item = next(iter(data.users.ids), None), data.items.ids[:1]
                rec.rows_for(None, rec.request(None, {"liked": item}))
                rec.rows_for(user, rec.request(None, {"recent": item}))
        release_free_memory()
        self.written_at = written_at
        return live
