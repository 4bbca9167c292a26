"""A Dataset whose events stay on the workers, with a sample of its users at hand."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np

from nextpick.cluster import fits
from nextpick.cluster.shards import OnWorkers, Shards, of_each, of_users, uncached
from nextpick.cluster.workers import Task, Workers
from nextpick.data.dataset import Dataset, Place, RowRule
from nextpick.data.entities import Catalogue, Entities
from nextpick.data.events import Events
from nextpick.support.arrays import Bools, Ints, look_up
from nextpick.support.errors import NextpickError

SAMPLE_EVENTS = 2_000_000  # at most. More users than these have would teach a ranker no more.

_OF_THE_SAMPLE = "histories", "item_histories", "sessions", "anonymous", "log"


class ShardedDataset(OnWorkers):
    """A Dataset in shards of consecutive users.

    What adds up over users, such as `fans`, comes from all the shards. Its own `events` and
    `histories` are those of a random sample of whole users, and are fetched at their first use.
    Everyone keeps their position, so the other users' histories are empty there.
    """

    sampled_examples: list[str]

    @classmethod
    def on(
        cls, workers: Workers, shards: Shards, known: Dataset, is_sampled: Bools | None = None
    ) -> Self:
        """Return the Dataset of these shards, with all but the events of `known`."""
        if is_sampled is None:
            is_sampled = _drawn(workers, shards, np.empty(0, int))
        items, users, interpretation = known.items, known.users, known.interpretation

        @cache
        def sample() -> Dataset:
            log = _gathered(workers, shards, partial(_by_users, is_sampled))
            return Dataset.of(log, items, users, interpretation)

        fields = {
            n: getattr(known, n) for n in Dataset.__dataclass_fields__.keys() - _OF_THE_SAMPLE
        }
        fields |= {"workers": workers, "shards": shards, "is_sampled": is_sampled}
        fields["sampled_examples"] = known.examples()
        return cls.restore(fields, {n: partial(_field_of, sample, n) for n in _OF_THE_SAMPLE})

    def __repr__(self) -> str:
        return f"<Dataset on a cluster: {len(self.users):,} users, {len(self.items):,} items>"

    def examples(self) -> list[str]:
        return self.sampled_examples

    @property
    def has_histories(self) -> bool:
        return bool(self.seen_by.any())

    @cached_property
    def has_times(self) -> bool:
        return bool(self.total(lambda part: part.has_times))

    @cached_property
    def newest(self) -> float:
        return float(np.fmax.reduce(list(self.of_parts(lambda part: part.newest))))

    @property
    def audience_sizes(self) -> Ints:
        return self.seen_by.astype(int)

    @property
    def sample_share(self) -> float:
        return float(self.is_sampled.mean())

    @cached_property
    def sample(self) -> Dataset:
        fields = {name: getattr(self, name) for name in Dataset.__dataclass_fields__}
        place = Place(0, len(self.users), are_all_guests=bool(self.is_customer.all()))
        return Dataset.restore(fields | {"place": place}, {})

    def sampling(self, users: Ints) -> tuple[Self, Bools]:
        is_sampled = _drawn(self.workers, self.shards, users)
        return self.on(self.workers, self.shards, self, is_sampled), is_sampled

    def check_model(self, model: Any) -> None:
        fits.check_model(model)

    def fit(self, model: Any) -> None:
        fits.FITS.get(model.name, type(model).fit)(model, self)

    def parted(self, held_out: RowRule) -> tuple[Self, Events]:
        is_sampled, workers = self.is_sampled, self.workers

        def cut(part: Dataset) -> tuple[Dataset, Events]:
            marked, log = held_out(uncached(part)), part.events
            rest = log.take(~marked).copy_with(offer=None)
            train = Dataset.of(rest, part.items, part.users, part.interpretation)
            held = _rows_of(part, marked & _by_users(is_sampled, part))
            return train.copy_with(place=part.place), held

        parts, held = workers.shuffled([workers.run(cut, part) for part in self.shards.parts], 2)
        train = self.on(workers, Shards(parts, self.shards.bounds), self, is_sampled)
        return train, Events.joined(list(workers.each(held, "Splitting the events")))

    def events_among(self, needed: RowRule) -> Events:
        return _gathered(self.workers, self.shards, needed)

    def with_replaced(
        self,
        needed: RowRule,
        log: Events,
        items: Catalogue,
        users: Entities,
        adapted: Callable[[Events], Events],
    ) -> Self:
        places, workers = users.positions(self.users.ids), self.workers
        bounds = np.append(0, np.cumsum(places >= 0))[self.shards.bounds]
        bounds[-1] = len(users)  # the last shard takes the new users, and the first nobody's rows
        shard_of = np.searchsorted(bounds[1:-1], log.user, "right")

        def others(part: Dataset, places: Ints) -> Events:
            rest = adapted(part.events.take(~needed(part)))
            return rest.copy_with(user=look_up(places, rest.user, -1))

        logs: list[list[Task]] = [
            [workers.run(others, part, places=places[span]), workers.hold(log.take(shard_of == n))]
            for n, (part, span) in enumerate(zip(self.shards.parts, self.shards.spans, strict=True))
        ]
        known = self.copy_with(items=items, users=users)
        return self.on(workers, of_users(workers, logs, known, bounds), known)

    def with_log(self, log: Events) -> Self:
        """Refuse, since the events at hand are not all that there are."""
        raise NextpickError("That needs all the events on one machine. Read them without cluster=.")


def _drawn(workers: Workers, shards: Shards, first_in_line: Ints) -> Bools:
    """Return a mask of as many random users as SAMPLE_EVENTS allows, the same in each run."""

    def count(part: Dataset) -> Ints:
        return np.bincount(part.events.user + 1, minlength=len(part.users) + 1)[1:]

    sizes = np.concatenate(list(of_each(workers, shards, count)))
    lots = np.random.default_rng(0).random(len(sizes))
    lots[first_in_line] -= 1
    order = np.argsort(lots + 2 * (sizes > SAMPLE_EVENTS / 2))  # or one could crowd out the rest
    is_sampled = np.empty(len(sizes), bool)
    is_sampled[order] = sizes[order].cumsum() <= SAMPLE_EVENTS
    return is_sampled


def _by_users(marked: Bools, part: Dataset) -> Bools:
    return look_up(marked[part.first_user :][: len(part.users)], part.events.user, False)


def _gathered(workers: Workers, shards: Shards, rule: RowRule) -> Events:
    return Events.joined(list(of_each(workers, shards, lambda part: _rows_of(part, rule(part)))))


def _rows_of(part: Dataset, marked: Bools) -> Events:
    """Return some of a shard's events, in which users have their positions among all."""
    rows = part.events.take(marked)
    rows.user[rows.user >= 0] += part.first_user
    return rows


def _field_of(sample: Callable[[], Dataset], name: str) -> Any:
    return getattr(sample(), name)
