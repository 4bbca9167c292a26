"""All that one worker serves: the model and its variants, the placements, and the log."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from nextpick.feedback.database import Unavailable
from nextpick.feedback.experiments import records
from nextpick.feedback.experiments.variants import CONTROL
from nextpick.feedback.live import LiveModel
from nextpick.feedback.store import Store
from nextpick.lists.placements import USUAL_NAME, Placements
from nextpick.recommender import Recommender
from nextpick.server.housekeeping import Housekeeper
from nextpick.server.list_logger import ListLogger
from nextpick.server.model_checks import admit, check_placements
from nextpick.server.rate_limits import RateLimits
from nextpick.server.reloading import PlacementsFile, Watcher
from nextpick.server.setup import Setup
from nextpick.support.hashing import stable_hash


class Assignment(NamedTuple):
    """The variant that answers a user, and the label of the test that is running, if any."""

    variant: str
    test: str | None


class Served:
    """One worker's store, models, placements and log of lists. Making it starts their threads."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.store = setup, Store(setup.database)
        self.placements_file = PlacementsFile(setup.placements, setup.model.with_name(USUAL_NAME))
        self.watchers = {
            name: Watcher(path, self.store, partial(self._admit, name), setup.shared_arrays)
            for name, path in setup.models.items()
        }
        self.logger = ListLogger(self.store.database, setup.log_days, bool(setup.placements))
        self.limits = RateLimits(setup.rate_limit, setup.limits_file)
        self.token_secret = setup.token_secret or self.store.signing_key
        self.test = records.begin(self.store, setup.shares.label, setup.described(self.models()))
        self.housekeeper = Housekeeper(setup, self.store, self.test, self.models)
        self._checked: list[LiveModel] = []
        self._kept_variants: dict[str, str] = {}  # of those who have signed in during the test
        self._merges_seen: object = None
        self._last_merge = 0
        self.lacked_rules: dict[str, set[str]] = {}  # the control's hard rules, by variant
        for thread in (*self.watchers.values(), self.logger, self.housekeeper):
            thread.start()

    def close(self) -> None:
        """Stop the threads, write the waiting lists, and close the store."""
        threads: list[Watcher | Housekeeper] = [*self.watchers.values(), self.housekeeper]
        for thread in threads:
            thread.stopping.set()
            thread.join()
        self.logger.close()
        self.store.close()

    @property
    def control(self) -> LiveModel:
        """The control's model, which is the only one where there are no variants."""
        return self.watchers[CONTROL].live

    @property
    def placements(self) -> Placements:
        """The placements that are in force."""
        return self.placements_file.placements

    @property
    def is_paused(self) -> bool:
        """Whether the test waits for a variant to get a hard rule that the control has gained."""
        return bool(self.lacked_rules)

    @property
    def revision(self) -> str:
        """A text that changes with the models, the placements and the feedback that is applied."""
        models = [(each.written_at, each.live.applied) for each in self.watchers.values()]
        return f"{stable_hash(repr((models, self.placements_file.loaded))):x}"

    def models(self) -> dict[str, Recommender]:
        """Return the models by variant, with the control first."""
        return {name: each.live.recommender for name, each in self.watchers.items()}

    def refreshed(self) -> dict[str, Recommender]:
        """Bring the models and the placements up to date, and return the models by variant."""
        lives = [each.live for each in self.watchers.values()]
        for live in lives:
            live.refresh()
        models = dict(zip(self.watchers, (live.recommender for live in lives), strict=True))
        if lives != self._checked:
            self._checked, rules = lives, models[CONTROL].hard_rules()
            lacked = {name: rules - each.hard_rules() for name, each in models.items()}
            self.lacked_rules = {name: each for name, each in lacked.items() if each}
        self.placements_file.refresh(models.values())
        self.logger.follows_others = bool(self.placements.by_name)
        seen = id(lives[0]), lives[0].merges
        if self.test and lives[0].store_works and self._merges_seen != seen:
            with suppress(Unavailable):
                for row in records.kept_variants(self.store, self.test, self._last_merge):
                    self._last_merge, self._kept_variants[row.customer] = row.change, row.variant
                self._merges_seen = seen
        return models

    def apply_more(self, count: int) -> None:
        """Apply so many more of the events whose sender this worker has yet to answer."""
        for each in self.watchers.values():
            each.live.refresh(count)

    def assign(self, user_id: str) -> Assignment:
        """Return a user's variant and the test's label. While it is paused, all get the control."""
        if self.is_paused:
            return Assignment(CONTROL, None)
        return Assignment(self._variant_of(user_id), self.setup.shares.label)

    def merge(self, visitor: str, customer: str) -> None:
        """Merge a visitor into a customer. In a test, they keep the variant of their first list."""
        first = self.test and records.first_variant(self.store, self.test, [visitor, customer])
        self.store.merge(visitor, customer, self.test and (first or self._variant_of(visitor)))

    def _variant_of(self, user_id: str) -> str:
        kept = self._kept_variants.get(user_id)
        return kept if kept in self.watchers else self.setup.shares.variant_of(user_id)

    def _admit(self, variant: str, rec: Recommender) -> None:
        check_placements(self.placements, rec)
        admit(variant, rec, self.setup, self.store)
