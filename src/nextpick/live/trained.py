"""A model with its fallbacks and its data, which it keeps in step as the data changes."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from nextpick.data.added import AddedEvents, merged_with
from nextpick.data.dataset import Dataset
from nextpick.data.entities import Catalogue
from nextpick.data.fields import Field
from nextpick.data.fresh import ADDED, NO_EVENTS, ids_with_digests
from nextpick.data.meaning.interpretation import EventWeights
from nextpick.data.rules.user_rules import facts_for, in_words
from nextpick.data.titles.series import Series
from nextpick.lists.cards import Card
from nextpick.lists.fallbacks import fit_fallbacks
from nextpick.lists.pipeline import Pipeline
from nextpick.lists.sources import SourceModels
from nextpick.live.applying import apply_changes, apply_item_changes
from nextpick.live.changes import EXISTS, Changes, FieldChange
from nextpick.live.validating import notes_on_items
from nextpick.models.base import Model, members_of
from nextpick.models.knowledge.model import rules_of
from nextpick.reading.typed_values import check_ratings
from nextpick.records import Record
from nextpick.support.arrays import Ints
from nextpick.support.errors import note

# Added events are merged once they number one for so many pairs, which keeps the mean cost of an
# event constant. In small data a merge takes milliseconds, and they are merged at once.
PAIRS_PER_ADDED, FEW_PAIRS = 200, 100_000


class Trained(Record):
    """A fitted model with its fallbacks and its data.

    It alone tells the models of changes, gives their arrays room, and drops what is cached.
    """

    data: Dataset
    model: Model
    fallbacks: list[Model]
    series: Series
    _added_rows = 0  # of the tables in `_added`

    def __post_init__(self) -> None:
        self.series = self.series or Series.of(self.data)  # which a migration may have dropped
        for model in self._models:
            model.width = len(self.data.items)

    @cached_property
    def pipeline(self) -> Pipeline:
        """The pipeline that answers its requests."""
        return Pipeline(self.data, [self.model, *self.fallbacks], self.series, self._source_models)

    @cached_property
    def user_fields(self) -> Mapping[str, Field]:
        """The facts that may be given about a user."""
        return facts_for(rules_of([self.model, *self.fallbacks]), self.data)

    @cached_property
    def card(self) -> Card:
        """The fields that may stand for an item on a shop's page."""
        return Card.of(self.data.items.offers)

    def knows(self, user_id: str) -> bool:
        """Tell whether it has a history or facts for this user."""
        return self.data.knows(user_id)

    def hard_rules(self) -> set[str]:
        """Return the hard rules as texts that can be compared with another model's."""
        return in_words(rules_of([self.model, *self.fallbacks]), self.data)

    def apply(self, changes: Changes) -> None:
        """Take in a store's changes, at a cost that follows their size."""
        self._tell_models(apply_changes(self.data, changes, self.user_fields))

    def warm_up(self) -> None:
        """Do now what the first change or search would have to do."""
        ids_with_digests(self.data.users, ())
        if self.data.has_catalogue:  # bare ids are seldom searched, and their index is large
            self.data.items.search("", 1)
        self.data.items.prepare_for_changes()
        self.data.items.pending.add(0)
        self._tell_models()

    def warm_up_models(self) -> None:
        """Do now what the first event or new item would have the models do.

        It is quickest once the store's changes have been applied.
        """
        for model in self._models:
            model.warm_up()

    def _change_items(self, changes: Sequence[FieldChange], new: Catalogue) -> None:
        """Apply changes to items, after adding the fields of `new`, which the catalogue lacks."""
        self.data.items.add_fields(new)
        if self.data.fresh:  # whose events may have waited for these items
            self.apply(Changes(0, None, NO_EVENTS, list(changes), [], [], {}))
        else:
            self._tell_models(apply_item_changes(self.data, changes))
        if new.fields:  # which may feed another fallback
            self._widen(self.data)
            self.fallbacks = fit_fallbacks(self.data, self.model, self.fallbacks)

    def _add_events(self, table: AddedEvents) -> None:
        """Apply a table's events as posted ones are applied, and keep them for `_merge_added`."""
        data = self.data
        if data.has_histories or len(data.anonymous):  # or it takes its scale from these
            check_ratings(data.interpretation, np.unique(table.events.filled("rating")))
        data.interpretation = table.interpretation
        if data.has_catalogue:
            for each in notes_on_items(data, table.item_ids):
                note(each)
        by_position = data.has_order and not data.has_times
        events = table.events.numbered_from(
            self._added_rows, self._added_rows if by_position else None
        )
        self._added.append(table._replace(events=events))
        self._added_rows += len(table.events)
        if self._added_rows * PAIRS_PER_ADDED >= len(data.histories.taste.columns) - FEW_PAIRS:
            self._merge_added()
            return
        new = table.item_ids[(data.items.positions(table.item_ids) < 0) & (not data.has_catalogue)]
        items = [FieldChange(item, EXISTS, None, None, ADDED) for item in new]
        self.apply(Changes.adding(data, self._added[-1])._replace(items=items))

    def _merge_added(self, event_weights: EventWeights | None = None) -> None:
        """Merge the added events into the histories, from which charts and neighbours count.

        `event_weights` gives event types a meaning, which the kept events of those types take too.
        """
        if not (self._added or event_weights):
            return
        before = self.data
        before.interpretation = before.interpretation.with_event_weights(event_weights or {})
        data, events = merged_with(before, self._added)
        data.items.pending.update(before.items.pending, range(len(before.items), len(data.items)))
        if data.fresh:
            data.fresh.drop_added(user for each in self._added for user in each.user_ids)
        self._added, self._added_rows = [], 0
        self.replace_histories(data, np.unique(events.user[events.user >= 0]))

    def replace_histories(self, data: Dataset, users: Ints) -> None:
        """Hold this data, in which these users have other histories, and tell the models."""
        self._widen(data)
        self._tell_models()
        for model in self._models:
            model.events_added(users)
        self.fallbacks = fit_fallbacks(data, self.model, self.fallbacks)
        self._drop_caches()

    def _settle(self) -> None:
        """Give every array the shape that a model file has."""
        self._merge_added()
        self._tell_models()  # of whatever an interrupted change has left
        if vars(self).pop("_has_changed", False):
            for model in self._models:
                model.widen()

    def _widen(self, data: Dataset) -> None:
        self.data = data
        for model in self._models:
            model.rebind(data)
            model.widen()
        self._drop_caches()

    def _tell_models(self, changed: Ints | Sequence[int] = ()) -> None:
        """Tell the models of the pending items, and of the `changed` ones that have new values."""
        if not (self.data.items.pending or len(changed)):
            return
        pending = np.array(sorted(self.data.items.pending), np.int32)
        changed = np.union1d(np.asarray(changed, np.int32), pending)
        for model in self._models:
            model.before_items_change()
        for model in self._models:
            model.items_changed(changed, pending)
        self.data.items.pending.clear()
        self._drop_caches()

    def _drop_caches(self) -> None:
        self.series = self.series.widened(len(self.data.items))
        vars(self).update(_has_changed=True)
        for cached in "pipeline", "_factors":
            vars(self).pop(cached, None)

    @cached_property
    def _added(self) -> list[AddedEvents]:
        """The tables of `add_events` that the histories do not hold yet."""
        return []

    @cached_property
    def _source_models(self) -> SourceModels:
        return SourceModels()

    @property
    def _models(self) -> list[Model]:
        return members_of([self.model, *self.fallbacks, *self._source_models.values()])
