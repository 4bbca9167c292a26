"""Logging the lists that were shown, on a thread of its own so that none waits for the store."""

import secrets
import threading
import time
from collections import deque
from contextlib import suppress

from pydantic_core import to_json

from nextpick.data.fresh import digest
from nextpick.feedback.database import Database, Unavailable
from nextpick.feedback.list_log import BATCH, ROWS_AT_ONCE, ListLog, ShownList
from nextpick.lists.answer import Origins
from nextpick.live.changes import change_at
from nextpick.server import metrics, paging
from nextpick.server.impressions import REMEMBERED_LISTS, Impressions

INTERVAL = 0.5  # seconds
ID_LENGTH = 33
MOST_WAITING = 100_000  # lists, while the store cannot be written


class ListLogger(threading.Thread):
    """The thread that writes shown lists to the store, and keeps `impressions`."""

    def __init__(self, database: Database, days: int, follows_others: bool) -> None:
        super().__init__(daemon=True)
        self.impressions = Impressions()
        self._log, self._days, self.follows_others = ListLog(database), days, follows_others
        self._worker = secrets.token_hex(4)  # starts each of its ids
        self._waiting: deque[ShownList] = deque()
        self._writing, self._stopping = threading.Lock(), threading.Event()
        self._followed: int | None = None  # the number of a list
        self._users_followed = change_at(time.time())

    def new_id(self, mark: str) -> str:
        """Return an id for a list, which ends in this mark."""
        return (self._worker + secrets.token_hex(13))[: ID_LENGTH - len(mark)] + mark

    def add(
        self,
        list_id: str,
        user_id: str,
        placement: str | None,
        variant: tuple[str, str | None],
        item_ids: list[str],
        origins: Origins,
        client: int | None = None,
    ) -> None:
        """Queue a list for the log, if one is kept. `variant` is a name and a test's label."""
        if not self._days:
            return
        items, sources = (to_json(each).decode() for each in (item_ids, origins.sources))
        chances = to_json(origins.probabilities).decode() if origins.probabilities else None
        whose = list_id, time.time(), user_id or None, placement, *variant
        shown = ShownList(*whose, items, client, sources, chances)
        self.impressions.add(shown)
        if len(self._waiting) < MOST_WAITING:
            self._waiting.append(shown)
        else:
            metrics.UNLOGGED.inc()

    def recent(self, user_id: str | None) -> list[ShownList]:
        """Write what is waiting, and return the user's recent lists, the newest first."""
        self.write()
        since = time.time() - paging.REMEMBERED_SECONDS
        return self._log.of_user(user_id, since, paging.REMEMBERED_LISTS) if user_id else []

    def write(self) -> None:
        """Write the waiting lists to the store. If it is unavailable, keep them and raise."""
        with self._writing:
            for _ in range(0, len(self._waiting), ROWS_AT_ONCE):  # later arrivals wait their turn
                count = min(len(self._waiting), ROWS_AT_ONCE)
                some = [self._waiting.popleft() for _ in range(count)]
                try:
                    self._log.add(some)
                except Unavailable:
                    self._waiting.extendleft(reversed(some))
                    raise

    def run(self) -> None:
        """Write new lists and read those of other workers, until closed."""
        while not self._stopping.wait(INTERVAL):
            self.impressions.expire(time.time())
            for step in self.write, self._follow:
                with suppress(Unavailable):  # which /health tells of
                    step()

    def close(self) -> None:
        """Stop the thread, and write the waiting lists if the store can be reached."""
        self._stopping.set()
        self.join()
        with suppress(Unavailable):
            self.write()

    def _follow(self) -> None:
        """Add to `impressions` the lists that other workers, and earlier ones, have shown."""
        if not (self.follows_others and self._days):
            return
        if self._followed is None:
            self._followed = self._log.number_before_newest(REMEMBERED_LISTS)
        for number, lists in self._log.after(self._followed):
            self._followed = number
            for shown in lists:
                if not shown.list_id.startswith((self._worker, BATCH)):
                    self.impressions.add(shown)
        gone, merged = self._log.changed_users(self._users_followed)
        self.impressions.drop([*gone, *(digest(each.visitor) for each in merged)])
        changes = [*gone.values(), *(each.change for each in merged)]
        self._users_followed = max([self._users_followed, *changes])
