"""Keeping the store from growing, on a thread of its own."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from nextpick.feedback.database import Unavailable
from nextpick.feedback.deleting import expire_events
from nextpick.feedback.experiments.records import ABTest, keep_up
from nextpick.feedback.experiments.results import fix_ended_tests
from nextpick.feedback.list_log import ListLog
from nextpick.feedback.store import Store
from nextpick.recommender import Recommender
from nextpick.server.setup import Setup
from nextpick.values.dates import DAY

FIRST_PAUSE, INTERVAL = 0.5, 60.0  # seconds
VISITOR_DAYS = 30


class Housekeeper(threading.Thread):
    """The thread that keeps the records of A/B tests, and deletes old lists and events."""

    def __init__(
        self,
        setup: Setup,
        store: Store,
        test: ABTest | None,
        models: Callable[[], Mapping[str, Recommender]],
    ) -> None:
        super().__init__(daemon=True)
        self._setup, self._store, self._test, self._models = setup, store, test, models
        self.stopping, self._expired_on = threading.Event(), 0.0

    def run(self) -> None:
        """Tidy the store now and then, until stopped."""
        pause = FIRST_PAUSE
        while not self.stopping.wait(pause):
            pause = FIRST_PAUSE * 10
            with suppress(Unavailable):  # which /health tells of
                self.tidy()
                pause = INTERVAL

    def tidy(self) -> None:
        """Do all that is due."""
        setup, store, models, now = self._setup, self._store, self._models(), time.time()
        if self._test:
            keep_up(store, self._test, setup.described(models))
        fix_ended_tests(store, next(iter(models.values())).data)
        while ListLog(store.database).expire(now - setup.log_days * DAY):
            if self.stopping.is_set():
                return
        if (today := now // DAY * DAY) == self._expired_on:
            return
        # Results need the events for as long as they have the lists.
        days = setup.visitor_days or max(VISITOR_DAYS, setup.log_days)
        deleted = expire_events(
            store,
            visitors_before=today - days * DAY,
            all_before=today - setup.event_days * DAY if setup.event_days else 0,
            spares_older=not setup.visitor_days,
        )
        # A model that is not retrained still holds those events in memory.
        if deleted > min((e.data.feedback or {}).get(store.identity, 0) for e in models.values()):
            store.have_models_reloaded()
        self._expired_on = today
