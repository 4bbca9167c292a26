"""The best lists that this data allows, with nothing to tune.

It holds out a part of the events as real use would, tries and tunes the models that the data can
feed, learns to combine them, and takes the simplest candidate that is not measurably worse.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np

from nextpick.arrays import Bools, Floats, Ints
from nextpick.auto.candidates import kind_of
from nextpick.auto.combination import Combination
from nextpick.auto.features import Layout, layout_for
from nextpick.auto.lookalikes import Lookalikes
from nextpick.auto.network import RankingNetwork
from nextpick.auto.plan import make_plan
from nextpick.auto.search import Combine, Search, label
from nextpick.auto.signals import Signal, fit_signals, signals_for, with_settings
from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field
from nextpick.data.queries import Queries
from nextpick.errors import listing, note, unknown
from nextpick.kernels.pool import serial_blas
from nextpick.models.base import Composite, Model
from nextpick.models.charts.popular import Popular
from nextpick.models.composite.wrapper import Wrapper
from nextpick.models.content.model import Content
from nextpick.models.knowledge.model import Knowledge
from nextpick.models.neighbours.item_knn import ItemKNN
from nextpick.models.sequential.buy_again import BuyAgain
from nextpick.models.settings import learned, setting
from nextpick.progress import progress
from nextpick.validation.splits import Method, training_part

REPEATED_SHARE = 0.05  # of the pairs, for reorders to be worth learning
ONE_TIME_USERS = 1000  # from this many on, a chart is the safer guess


class Auto(Composite, stored_as="auto"):
    name = "auto"

    minutes: float = setting(
        10.0,
        "The most time to plan for, on two cores. Most data needs far less.",
        above=0,
        most=10_000,
    )
    combine: Combine | None = setting(
        None, "single, linear or ranker. By default validation decides."
    )
    signals: list[str] | None = setting(
        None, "The signals, or groups of them, to use. By default all that fit."
    )
    tuned: dict[str, dict[str, Any]] | None = setting(
        None, "Settings by signal, in the place of tuning."
    )
    repeat: bool | None = setting(None, "Learn reorders too. By default where users repeat items.")

    split: Method | None = setting(
        None, "How to validate: time, last or random. By default as the model will be used."
    )

    names: list[str] = learned()  # of the parts
    networks: list[RankingNetwork] = learned()  # none where one part was chosen
    features: Layout = learned(default=[])  # their inputs
    reorder_networks: list[RankingNetwork] = learned()
    reorder_features: Layout = learned(default=[])
    repeats_first: bool = learned(default=False)  # under --repeat, where no ranker learned them
    chosen: str = learned()
    tried: dict[str, float] = learned()  # NDCG@10 on validation
    story: list[str] = learned()
    found_settings: dict[str, dict[str, Any]] = learned()
    lookalikes: Lookalikes = learned()

    def changed_settings(self) -> dict[str, Any]:
        return Model.changed_settings(self)

    def lacks(self, data: Dataset) -> str | None:
        return ItemKNN().lacks(data) if data.has_histories else None

    def fit(self, data: Dataset) -> None:
        self.networks, self.reorder_networks, self.tried, self.found_settings = [], [], {}, {}
        self.lookalikes = Lookalikes.none(data)
        self.repeats_first = _has_reorders(data) if self.repeat is None else self.repeat
        search = self._search(data) if data.has_histories else None
        choice = search.choice() if search else None
        if search is None or choice is None:
            self._choose_unvalidated(data)
            return
        self.chosen, self.found_settings = choice, (self.tuned or {}) | search.tuned
        self.networks = search.networks.get(choice, [])
        self.reorder_networks = search.reorder_networks
        self.tried = {name: float(gains.mean()) for name, gains in search.gains.items()}
        self.story = _story(search, choice)
        signals = search.signals
        if not self.networks and not self.reorder_networks:
            needed = {choice, *(each.of for each in signals if each.name == choice)}
            signals = [each for each in signals if each.name in needed]
        with progress("Fitting on all the data", len(signals)) as advance:
            fitted = fit_signals(signals, training_part(data), self.seed, advance)
        self.names, self.parts = list(fitted), list(fitted.values())
        self.features, self.reorder_features = layout_for(fitted, False), layout_for(fitted, True)

    def score(self, queries: Queries) -> Floats:
        return self._completed(self._answering(queries).score(queries), queries)

    def score_for_lists(self, queries: Queries, permitted: Bools, k: int) -> Floats:
        scores = self._answering(queries).score_for_lists(queries, permitted, k)
        return self._completed(scores, queries)

    def reasons(self, query: Queries, items: Ints) -> list[str]:
        told = self.lookalikes.reasons(self.data, items)
        if self._puts_repeats_first(query):
            again = items[np.isin(items, query.histories.likes.columns)]
            told |= zip(
                again.tolist(), BuyAgain().fitted(self.data).reasons(query, again), strict=True
            )
        rest = items[~np.isin(items, list(told))]
        told |= zip(rest.tolist(), self._answering(query).reasons(query, rest), strict=True)
        return [told[item] for item in items.tolist()]

    def stand_ins(self, queries: Queries) -> Mapping[str, Bools]:
        chosen = self._part(self.chosen)
        reorders = queries.repeat and (self.repeats_first or self.reorder_networks)
        if chosen and not reorders and kind_of(chosen) != "histories":
            name = Content.name if kind_of(chosen) == "content" else chosen.name
            return {name: np.ones(len(self.data.items), bool)}
        return {Content.name: self.data.fans == 0}

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        usual = self._part("item-knn") or self._part(self.chosen) or self.parts[0]
        return usual.similar_items(item, most)

    def profile_fields(self) -> Mapping[str, Field]:
        return self.data.users.fields

    def update(self, items: Ints, users: Ints) -> None:
        updated: dict[int, Model] = {}
        data = training_part(self.data) if self.tried else self.data
        for part in self.parts:  # a wrapper goes on sharing its part with the plain signal
            if isinstance(part, Wrapper):
                bare = part.but(parts=[]).updated(data, items, users)
                updated[id(part)] = bare.but(parts=[updated[id(part.parts[0])]])
            else:
                updated[id(part)] = part.updated(data, items, users)
        self.parts = list(updated.values())
        if not self.tried and self.chosen != self._without_validation().name:
            self._choose_unvalidated(self.data)  # as when a community gets its first events
        else:
            self._find_lookalikes(np.append(items, self.data.histories.take(users).taste.columns))

    def understands(self, part: Literal["text", "preferences"]) -> bool:
        return len(self.parts) == 1 and self.parts[0].understands(part)

    def report(self) -> list[str]:
        """What was tried, what was chosen, and its gain over popularity."""
        ranked = sorted(self.tried, key=self.tried.__getitem__, reverse=True)
        table = [
            f"  {self.tried[name]:.4f}  "
            f"{label(name)}{_settings_text(self.found_settings.get(name))}"
            for name in ranked
        ]
        return [*self.story[:1], *table, *self.story[1:]]

    def as_config(self) -> dict[str, Any]:
        """Settings that train the same choice again without the search."""
        if not (self.networks or self.reorder_networks or self.repeats_first):
            return self.parts[-1].as_config()
        return {
            "model": self.name,
            "minutes": self.minutes,
            "combine": self.chosen if self.networks else "single",
            "repeat": self.repeats_first or bool(self.reorder_networks),
            "signals": self.names,
            "tuned": self.found_settings,
        } | ({"split": self.split} if self.split else {})

    def _find_lookalikes(self, changed: Ints) -> None:
        data, known = self.data, self.lookalikes
        changed = changed[(changed >= known.trained_items) | np.isin(changed, known.borrowers)]
        changed = changed if data.has_histories else changed[:0]
        described = self._part("content")
        if len(changed) and not described and not Content().lacks(data):
            described = Content().fitted(data)
        self.lookalikes = known.updated(data, described, changed)

    def _completed(self, scores: Floats, queries: Queries) -> Floats:
        scores = self.lookalikes.filled(scores, queries)
        if self._puts_repeats_first(queries):
            again = BuyAgain().fitted(self.data).score(queries)
            return np.where(again > 0, again, scores / (1 + np.abs(scores)))
        return scores

    def _puts_repeats_first(self, queries: Queries) -> bool:
        return queries.repeat and self.repeats_first and not self.reorder_networks

    def _choose_unvalidated(self, data: Dataset) -> None:
        self.lookalikes = Lookalikes.none(data)
        part = self._without_validation().fitted(data, self.seed)
        self.parts, self.names, self.chosen = [part], [part.name], part.name
        self.story = [f"Chose {part.name}: too few users like several items to compare models on."]

    def _without_validation(self) -> Model:
        """Whatever else the data offers, such as a catalogue's ratings, comes in as a fallback."""
        data = self.data
        lengths = data.histories.likes.lengths
        chart = Popular() if self.split in ("last", "random") else Popular.now(data)
        # Where many users came once each, the few links between items are chance.
        came_once = np.count_nonzero(lengths == 1) >= max(ONE_TIME_USERS, 0.8 * len(lengths))
        fitting = (chart,) if came_once else (ItemKNN(), Content(), chart)
        return next((model for model in fitting if not model.lacks(data)), Knowledge())

    def _search(self, data: Dataset) -> Search:
        signals = self._wanted(with_settings(signals_for(training_part(data)), self.tuned or {}))
        plan = make_plan(data, signals, self.minutes)
        if self.tuned is not None:
            plan.trials.clear()
        search = Search(data, plan, self.combine, self.repeats_first, self.seed, self.split)
        try:
            with serial_blas():  # rounding that changed with the threads would change the ranker
                search.run()
        except KeyboardInterrupt:
            if not search.gains:
                raise
            note("Interrupted: fitting the best so far. Interrupt again to stop.")
        return search

    def _wanted(self, signals: list[Signal]) -> list[Signal]:
        if self.signals is None:
            return signals
        known = [name for each in signals for name in (each.name, each.group)]
        for name in self.signals:
            if name not in known:
                raise unknown("signal", name, known)
        asked = set(self.signals)
        names = {"popular", *(each.name for each in signals if {each.name, each.group} & asked)}
        names |= {each.of for each in signals if each.name in names and each.of}
        return [each for each in signals if each.name in names]

    def _part(self, name: str) -> Model | None:
        return self.parts[self.names.index(name)] if name in self.names else None

    def _answering(self, queries: Queries) -> Combination | Model:
        return self._answerers[queries.repeat]

    @cached_property
    def _answerers(self) -> list[Combination | Model]:
        """For lists of unseen items, and for those that permit repeats."""
        usual: Combination | Model
        signals = dict(zip(self.names, self.parts, strict=True))
        if self.networks:
            usual = Combination(signals, self.networks, self.features)
        else:
            usual = signals[self.chosen]
        if not self.reorder_networks:
            return [usual, usual]
        return [usual, Combination(signals, self.reorder_networks, self.reorder_features, True)]


def _has_reorders(data: Dataset) -> bool:
    if not data.has_histories:
        return False
    return bool(np.mean(data.histories.counts > 1) > REPEATED_SHARE)


def _story(search: Search, choice: str) -> list[str]:
    story = [f"Validated on {search.description}. NDCG@10 of what was tried:"]
    if search.plan.left_out:
        story.append(f"Left out for time or memory: {listing(search.plan.left_out, 30)}.")
    why = "the simplest that is not measurably worse than the best"
    if choice.startswith("popular"):
        why = "since nothing personal is measurably better"
    story.append(f"Chose {label(choice)}, {why}.")
    return story + search.verdicts(choice)


def _settings_text(settings: Mapping[str, Any] | None) -> str:
    return f" ({', '.join(f'{k}={v}' for k, v in settings.items())})" if settings else ""
