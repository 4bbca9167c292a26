"""A recommender that follows a store. One thread at a time uses it."""

import time
from contextlib import closing

from nextpick.feedback.database import Unavailable
from nextpick.feedback.lineage import Unrelated, check_related
from nextpick.feedback.matching import not_in_export
from nextpick.feedback.store import NoFeedback, Store
from nextpick.live.changes import change_at
from nextpick.recommender import Recommender
from nextpick.support.errors import log, note, printable

SLOW_FAILURE, PAUSE = 0.5, 10.0  # seconds; a store that fails this slowly is left alone that long


class LiveModel:
    """A recommender with a store's changes applied."""

    def __init__(self, recommender: Recommender, store: Store, events: bool = True) -> None:
        self.recommender, self.store = recommender, store
        data = recommender.data
        self.applied = (data.feedback or {}).get(store.identity, 0)  # the number of a change
        store.known_change = max(store.known_change, self.applied)
        store.earliest = max(store.earliest, change_at(data.items.read_at))
        self.store_works, self._retry_at = True, 0.0
        self.merges = 0  # that it has applied
        self._announcement = store.database.announcement
        self._restored = self._catch_up(events, is_first=True)
        self.is_outdated = False  # it holds changes that the store no longer has

    def refresh(self, more: int = 0) -> None:
        """Apply the store's new changes. If it cannot be reached, the model stays as it is.

        Of the events whose sender this worker has yet to answer, it applies only `more`.
        """
        started, announcement = time.monotonic(), self.store.database.announcement
        if (announcement and announcement == self._announcement) or started < self._retry_at:
            return
        own = self.store.unconfirmed
        later = own[max(self.applied + 1 - own.start, 0) + more :]
        try:
            self.is_outdated |= self._catch_up(later=later) != self._restored
            self.store_works, self._announcement = True, None if later else announcement
        except Unavailable as error:
            if self.store_works:
                log.warning(printable(f"{error}. Lists go on without fresh feedback."))
            self.store_works = False
            if time.monotonic() - started > SLOW_FAILURE:
                self._retry_at = time.monotonic() + PAUSE

    @property
    def is_behind(self) -> bool:
        """Whether it still lacks some events whose sender this worker has yet to answer."""
        return self.store_works and self.applied < self.store.unconfirmed.stop - 1

    def doubt(self) -> None:
        """Have the next refresh ask the database, even if nothing was announced."""
        self._announcement = None

    def _catch_up(
        self, events: bool = True, is_first: bool = False, later: range = range(0)
    ) -> int | None:
        changes, rec = (
            self.store.changes(self.applied, events, is_first, later),
            self.recommender,
        )
        if changes.last > self.applied or changes.items or changes.facts or len(changes.events[0]):
            rec.apply(changes._replace(events=not_in_export(rec.data, changes.events)))
            self.merges += len(changes.merges)
            self.applied = max(self.applied, changes.last)
            self.store.known_change = max(self.store.known_change, changes.last)
        return changes.restored


def read_feedback(recommender: Recommender, address: str, was_named: bool, events: bool) -> None:
    """Apply what a store holds now, without writing to it."""
    try:
        with closing(Store(address, read_only=True)) as store:
            check_related(recommender.data, store)
            LiveModel(recommender, store, events)
    except (NoFeedback, Unrelated) as error:
        if was_named:
            raise
        if isinstance(error, Unrelated):
            note(f"Not using {store.name}, which holds the feedback of another model.")
    except Unavailable as error:
        raise Unavailable(f"{error}. To do without it, pass --database none.") from None
