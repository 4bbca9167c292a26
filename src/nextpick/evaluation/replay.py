"""A replay: later events reach the models one by one, as a server's would, with no retraining."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nextpick.data.added import AddedEvents
from nextpick.data.dataset import Dataset
from nextpick.data.events import Events
from nextpick.data.fresh import ADDED
from nextpick.data.histories import taste_of
from nextpick.data.queries import Queries
from nextpick.data.rules.references import Scope
from nextpick.kernels.sparse import Sparse
from nextpick.lists.pipeline import Pipeline
from nextpick.live.changes import EXISTS, HIDDEN, Changes, FieldChange
from nextpick.live.trained import Trained
from nextpick.recommender import Recommender
from nextpick.support.arrays import Ints, look_up
from nextpick.support.errors import NextpickError
from nextpick.support.progress import progress
from nextpick.validation.replay import are_first
from nextpick.validation.sequences import with_earlier_events
from nextpick.validation.splits import Split

MOST_CASES = 4000  # that are asked for, drawn at random. All the events are played.


def check_replayable(data: Dataset) -> None:
    """Refuse data on a cluster, since a replay posts every event to a model in this process."""
    if data.sample is not data:
        raise NextpickError(
            "A replay, which is also the default where items turn over, needs the events on one "
            "machine. Pass --split time or, without --cluster, --keep only the newest events."
        )


class Replay:
    """The later events of a split in order of time, and those of them that are cases.

    A case is a user's first like of an item that someone has already met. With repeats it is any
    like of such an item.
    """

    def __init__(self, split: Split, seed: int, most: int = MOST_CASES) -> None:
        check_replayable(split.train)
        self.names = train = split.train.with_own_items()
        events = split.test_events.take(
            (split.test_events.user >= 0) & (split.test_events.filled("time") > -np.inf)
        )
        self.events = events = events.take(np.argsort(events.filled("time"), kind="stable"))
        self._arrivals = np.unique(events.item, return_index=True)[1]  # each item's first row
        is_case = (taste_of(events, train.interpretation) > 0) & train.by_customers(events)
        is_case[self._arrivals] &= train.audience_sizes[events.item[self._arrivals]] > 0
        is_case &= split.repeat or are_first(train, events)
        self.cases = np.sort(
            np.random.default_rng(seed).permutation(np.flatnonzero(is_case))[:most]
        )
        users, by_user = events.user[self.cases], np.argsort(events.user, kind="stable")
        ends = np.argsort(by_user)[self.cases]
        lengths = ends - events.user[by_user].searchsorted(users)
        asked = with_earlier_events(train, users, events.take(by_user), ends, lengths)
        wanted = Sparse.of(np.ones_like(users), events.item[self.cases], None, len(train.items))
        self.split = replace(split, train=train).with_cases(asked, users, wanted)

    def lists(
        self, models: Sequence[Recommender], k: int, before: Events | None = None
    ) -> list[Ints]:
        """Return each model's k items for each case, as they were just before its event.

        The models share one Dataset, which is changed. They first take in the events `before`.
        """
        first, events, names = models[0], self.events, self.names
        others = [each for model in models for each in (model.model, *model.fallbacks)]
        data = first.data
        everyone = Trained(data=data, model=first.model, fallbacks=others, series=first.series)
        self._post(everyone, before or Events.none(), self._unpublished(data))
        lists, done = np.full((len(models), len(self.cases), k), -1, np.int32), 0
        with progress("Playing the events", len(self.cases)) as advance:
            for case, row in enumerate(self.cases.tolist()):
                self._post(everyone, events.take(np.arange(done, row)))
                done, at = row, float(events.filled("time")[row])
                query = Queries.of_ids(data, [names.users.ids[events.user[row]]], at)
                query = query.copy_with(repeat=self.split.repeat, scope=Scope(at))
                for own, each in zip(lists, models, strict=True):
                    pipeline = Pipeline(data, [each.model, *each.fallbacks], everyone.series)
                    own[case] = pipeline.best_items(query, k)[0]
                advance(1)
        return list(look_up(names.items.positions(data.items.ids), lists, -1))

    def _unpublished(self, data: Dataset) -> list[FieldChange]:
        """Return the changes that hide the items which nobody could have been shown yet."""
        published, start = data.items.numbers("time"), self.events.filled("time")[0]
        is_later = np.full(len(data.items), not data.has_catalogue)
        is_later = is_later if published is None else ~(published <= start)
        self._waiting = set(data.items.ids[is_later & (data.audience_sizes == 0)]) - data.hidden
        return [FieldChange(each, HIDDEN, True, None, ADDED) for each in self._waiting]

    def _post(self, models: Trained, events: Events, items: Sequence[FieldChange] = ()) -> None:
        """Apply events, and publish each of their items that is new to the models."""
        data, names = models.data, self.names
        users, user = np.unique(events.user, return_inverse=True)
        known, item = np.unique(events.item, return_inverse=True)
        ids, own = names.items.ids[known], events.copy_with(user=user, item=item)
        table = AddedEvents(names.users.ids[users], ids, own, {}, data.interpretation)
        new = [
            FieldChange(e, EXISTS, None, None, ADDED) for e in ids if e not in data.items.position
        ]
        shown = [FieldChange(each, HIDDEN, False, None, ADDED) for each in self._waiting & set(ids)]
        self._waiting.difference_update(ids)
        models.apply(Changes.adding(data, table)._replace(items=[*items, *new, *shown]))
