"""The best lists that this data allows, with nothing to tune.

It holds out a part of the events as real use would, and fits the models that the data can feed. A
few of them propose candidates, and a small network learns to rank those by what all of them say.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from nextpick.auto.combined_scorers import ByRows, Labelled, Overruled
from nextpick.auto.features import kind_of
from nextpick.auto.findings import Findings
from nextpick.auto.hits import Hits
from nextpick.auto.live_signals import NEIGHBOURS, POPULAR, live_similarities
from nextpick.auto.lookalikes import Lookalikes
from nextpick.auto.ranker import Ranker, RankerScorer, TrainedRanker
from nextpick.auto.replay_plans import LIVE_SIGNALS
from nextpick.auto.searches import first_search, live_search
from nextpick.auto.settings import AutoSettings
from nextpick.auto.signal_list import MEANING, DataShape, by_meaning, takes_baskets
from nextpick.auto.signals import Signal, fit_signals, with_parts
from nextpick.data.counters import counters_of
from nextpick.data.dataset import Dataset
from nextpick.data.pace import turns_over
from nextpick.data.purpose import has_repeats, purpose_of
from nextpick.data.queries import Queries
from nextpick.kernels.pool import serial_blas
from nextpick.models.base import Model, similarities
from nextpick.models.charts.popular import Popular
from nextpick.models.content.likenesses import Likenesses
from nextpick.models.content.model import Content, content_among
from nextpick.models.knowledge.model import Knowledge
from nextpick.models.neighbours.item_knn import ItemKNN
from nextpick.models.scorers import RankingScorer, Scorer
from nextpick.models.sequential.bought_together import BoughtTogether
from nextpick.models.sequential.buy_again import BuyAgain
from nextpick.models.settings import Configurable, learned
from nextpick.support.arrays import Bools, Floats, Ints
from nextpick.support.progress import progress
from nextpick.validation.splits import Method, training_part

ONE_TIME_USERS = 1000  # from this many on, a chart is the safer guess


class Auto(AutoSettings, stored_as="auto"):
    reads_focus = True

    purpose: str = learned(default="tastes")
    chosen: str = learned()
    tried: dict[str, float] = learned()  # NDCG@10 on validation
    findings: Findings | None = learned()  # None where nothing could be validated
    found_settings: dict[str, dict[str, Any]] = learned()  # by signal
    lookalikes: Lookalikes = learned()
    hits: Hits | None = learned(default=None)  # where there is a ranker

    def changed_settings(self) -> dict[str, Any]:
        return Configurable.changed_settings(self)

    def given_parts(self) -> list[Model]:
        return []

    def for_test(self, split: Method | None, repeat: bool) -> Self:
        """Return a copy that validates as it is tested, unless its settings say otherwise."""
        repeat = repeat if self.repeat is None else self.repeat
        live = self.live if split in (None, "replay") else False  # or no event would come
        split = None if split == "items" else split
        return self.copy_with(split=self.split or split, repeat=repeat, live=live)

    def lacks(self, data: Dataset) -> str | None:
        return ItemKNN().lacks(data) if data.has_histories else None

    def fit(self, data: Dataset) -> None:
        self.rankers, self.tried, self.found_settings = {}, {}, {}
        self.lookalikes, self.purpose = Lookalikes.none(data), purpose_of(data)
        self.repeats_first = has_repeats(data) if self.repeat is None else self.repeat
        may_be_live = data.interpretation.dated and data.has_times and self.live is not False
        is_all_live = may_be_live and self.split in (None, "replay") and turns_over(data)
        search = first_search(self, data, is_all_live) if data.has_histories else None
        choice = search.choice() if search else None
        if search is None or choice is None:
            self._choose_unvalidated(data)
            return
        self.chosen, self.found_settings = choice, self.tuned or {}
        rankers, signals = search.rankers(choice), search.plan.signals
        self.rankers, self.live_rankers = ({}, rankers) if is_all_live else (rankers, {})
        self.tried = {name: float(ndcgs.mean()) for name, ndcgs in search.ndcgs.items()}
        # With a ranker, item-knn stays to find similar items and to weigh dislikes.
        read = [each.signals | {ItemKNN.name} for each in rankers.values()]
        needed = with_parts(signals, {choice, BoughtTogether.name, MEANING}.union(*read))
        if is_all_live:
            needed.append(Signal(ItemKNN.name, "neighbours", DataShape(data).item_knn("candidate")))
        self.findings = search.findings(
            choice, [e.name for e in signals if read and e not in needed]
        )
        may_add = (
            may_be_live and not is_all_live and (self.live or self.combine in (None, "ranker"))
        )
        if may_add and (replay := live_search(self, search, needed)):
            self.live_rankers, self.live_after = replay.rankers("ranker"), data.newest
            self.findings.tests["live"] = replay.test("unseen")
            needed += LIVE_SIGNALS
        with progress("Fitting on all the data", len(needed)) as advance, serial_blas():
            train = training_part(data)
            fitted = fit_signals(needed, train, self.seed, advance, search.of_catalogue)
        self.names, self.parts = list(fitted), list(fitted.values())
        self.hits = Hits.of(train, fitted) if self.rankers else None
        if rankers.get("unseen"):  # a ranker sees no finer than the rounded links
            for part in self.parts:
                part.round_links()

    def scorer(self, queries: Queries) -> Scorer:
        focus, chosen = queries.histories.focus, None
        focused = () if focus is None else queries.taste.with_values(focus).row_sums() > 0
        if any(focused) and not all(focused):
            halves = np.flatnonzero(focused), np.flatnonzero(np.logical_not(focused))
            scorer: Scorer = ByRows(queries, [(r, self.scorer(queries.take(r))) for r in halves])
        else:
            scorer, chosen = self._scorer(queries, any(focused))

        def credited(items: Ints) -> Mapping[str, Bools]:
            if chosen and kind_of(chosen) != "histories":
                name = Content.name if kind_of(chosen) == "content" else chosen.name
                return {Popular.name if chosen is self._part(POPULAR) else name: items >= 0}
            if not self._is_live(queries):
                return {Content.name: self.data.fans.take(items) == 0}
            strangers = ~queries.likes_anything()[:, None] & (items >= 0)
            return {Content.name: self._are_unheard_of(items), Popular.name: strangers}

        return Labelled(scorer, credited)

    def _scorer(self, queries: Queries, is_focused: bool) -> tuple[Scorer, Model | None]:
        """Return the scorer for these queries, and the part that ranks alone, if one does."""
        is_live, chosen = self._is_live(queries), self._part(self.chosen)
        rankers = self._rankers | self._live_rankers if is_live else self._rankers
        ranker = rankers.get("repeats" if queries.repeat and "repeats" in rankers else "unseen")
        if ranker and ranker.is_live and not queries.is_basket:
            pass  # it has learned from each step of a visit
        elif is_focused and "basket" in rankers:
            ranker = rankers["basket"]
        elif is_focused and queries.is_basket and (together := self._part(BoughtTogether.name)):
            ranker, chosen = None, together
        elif is_focused and not (self._follows_steps and not queries.is_basket):
            queries = queries.led_by_focus()
        scorer: Scorer
        if ranker is None:
            assert chosen is not None
            scorer = chosen.bound_to(queries)
        elif ranker.is_live or np.count_nonzero(queries.taste.values > 0):
            scorer, chosen = RankerScorer(self, queries, ranker), None
        else:
            scorer, chosen = RankingScorer(self, queries), None
        if len(self.lookalikes.neighbours.columns) and scorer.neutral == 0:
            scorer = self._with_lookalikes(scorer, queries)
        if queries.repeat and self.repeats_first and not (is_focused or "repeats" in rankers):
            chosen, again = None, BuyAgain().fitted(self.data).scorer(queries)
            scorer = Overruled(scorer, again, lambda scores: scores / (1 + np.abs(scores)))
        return scorer, chosen

    def _with_lookalikes(self, scorer: Scorer, queries: Queries) -> Scorer:
        if not self.live_rankers:
            return Overruled(scorer, self.lookalikes.scorer(scorer, queries, slice(None)))
        waiting = self._are_unheard_of(self.lookalikes.linked())  # the counters speak for the rest
        if not (waiting.any() and queries.likes_anything().any()):
            return scorer
        return Overruled(scorer, self.lookalikes.scorer(scorer, queries, waiting))

    def _is_live(self, queries: Queries) -> bool:
        """Tell whether the counters have moved since training, by the queries' moment."""
        data, after, at = self.data, self.live_after, queries.scope.at
        if not self.live_rankers or after is None:
            return bool(self.live_rankers)
        newest = counters_of(data).newest if data.fresh else data.newest
        return (newest if at is None else min(newest, at)) > after

    def _are_unheard_of(self, items: Ints) -> Bools:
        """Return a mask of the items that nobody has liked yet, for a model with live rankers."""
        if not self.data.fresh:
            return np.asarray(self.data.fans.take(items) == 0)
        return counters_of(self.data).likers(items.ravel(), np.inf).reshape(items.shape) == 0

    def similar_items(self, item: int, most: int | None = None) -> Floats:
        usual = self._part("item-knn") or self._part(self.chosen) or self.parts[0]
        if self.data.has_times and (self.data.fresh or len(self.lookalikes.linked())):
            near, cosines = live_similarities(self.data, item)
            is_new = self.lookalikes.are_cold(np.append(near, item))
            is_new = (is_new[:-1] | is_new[-1]) & (cosines > 0)  # which training could not link
            if is_new.any():
                found = similarities(usual, item).copy()
                found[near[is_new]] = cosines[is_new]
                return found
        return similarities(usual, item, most)

    @property
    def doubts_coincidences(self) -> bool:  # type: ignore[override]
        """Whether it chose item-knn without validation."""
        return self.chosen == ItemKNN.name and not self.tried  # or validation knows their worth

    def likeness(self, items: Ints) -> Floats:
        return super().likeness(np.where(items < self.neighbourhood.by_item.height, items, -1))

    def warm_up(self) -> None:
        if self.live_rankers:
            counters_of(self.data).counts  # noqa: B018

    def before_items_change(self) -> None:
        """Index the trained items' descriptions, before any of them changes."""
        self._by_words  # noqa: B018

    def items_changed(self, items: Ints, reworded: Ints) -> None:
        if not len(reworded):
            return
        self.width = len(self.data.items)
        if self._by_words and self._by_words.described not in self.parts:
            self._by_words.described.items_changed(items, reworded)
        self._find_lookalikes(reworded)

    def events_added(self, users: Ints) -> None:
        if not self.tried and self.chosen != self._without_validation().name:
            self._choose_unvalidated(self.data)  # as when a community gets its first events
            self.rebind(self.data)
        else:
            seen = self.data.histories.take(users).taste.columns
            self._find_lookalikes(np.unique(seen))

    def _find_lookalikes(self, items: Ints) -> None:
        if self.live_rankers:
            items = items[self._are_unheard_of(items)]
        self.lookalikes.put(self.data, self._by_words, items)

    def report(self) -> list[str]:
        """Return lines on what was tried, what was chosen, and its gain over popularity."""
        if self.findings is None:
            return [f"Chose {self.chosen}: too few users like several items to compare models on."]
        return self.findings.lines(self.chosen, self.tried, self.found_settings)

    def how_chosen(self) -> tuple[str, Mapping[str, float], Mapping[str, Any]]:
        return self.chosen, self.tried, self.findings.tests if self.findings else {}

    def as_config(self) -> dict[str, Any]:
        """Return the settings that train the same choice again without the search."""
        rankers = self.rankers | (self.live_rankers if self.live_after is None else {})
        if not (rankers or self.live_rankers or self.repeats_first):
            chosen = self.parts[self.names.index(self.chosen)]
            if len(self.parts) <= len(chosen.family()):  # it is all that there is
                return chosen.as_config()
        return {
            "model": self.name,
            "minutes": self.minutes,
            "combine": self.chosen if "unseen" in rankers else "single",
            "repeat": self.repeats_first or "repeats" in rankers,
            "signals": [name for name in self.names if name not in (POPULAR, NEIGHBOURS)],
            "tuned": self.found_settings,
            "live": POPULAR in self.names,
        } | {name: each for name in ("split", "encoder") if (each := getattr(self, name))}

    def _choose_unvalidated(self, data: Dataset) -> None:
        self.lookalikes = Lookalikes.none(data)
        part = self._without_validation().fitted(data, self.seed)
        self.parts, self.chosen = [part], part.name
        if data.has_histories and takes_baskets(data) and not BoughtTogether().lacks(data):
            self.parts.insert(0, BoughtTogether().fitted(data))
        self.names = [each.name for each in self.parts]
        if self.encoder:
            self.names.append(MEANING)
            self.parts.append(by_meaning(self.encoder).fitted(data))
        self.findings = None

    def _without_validation(self) -> Model:
        """Return the unfitted model to use where nothing can be validated.

        Whatever else the data offers, such as a catalogue's ratings, comes in as a fallback.
        """
        data = self.data
        lengths = data.histories.likes.lengths
        chart = Popular() if self.split in ("last", "random") else Popular.now(data)
        # Where many users came once each, the few links between items are chance.
        singles = np.count_nonzero(lengths == 1) / data.sample_share
        came_once = singles >= max(ONE_TIME_USERS, 0.8 * len(lengths))
        fitting = (chart,) if came_once else (ItemKNN(), Content(), chart)
        return next((model for model in fitting if not model.lacks(data)), Knowledge())

    def _part(self, name: str) -> Model | None:
        return self.parts[self.names.index(name)] if name in self.names else None

    @cached_property
    def _rankers(self) -> dict[str, Ranker]:
        return self._joined(self.rankers)

    @cached_property
    def _live_rankers(self) -> dict[str, Ranker]:
        return self._joined(self.live_rankers)

    def _joined(self, rankers: Mapping[str, TrainedRanker]) -> dict[str, Ranker]:
        signals = dict(zip(self.names, self.parts, strict=True))
        return {
            task: Ranker(each, signals, task != "unseen", self.hits)
            for task, each in rankers.items()
        }

    @cached_property
    def _follows_steps(self) -> bool:
        """Whether its ranker has learned by itself that the newest events matter most."""
        return self.purpose in ("next item", "sessions")

    @cached_property
    def _by_words(self) -> Likenesses | None:
        data = self.data
        if not data.has_histories or Content().lacks(data):
            return None
        described = content_among(
            e for e in self.parts if not e.reads_meanings
        ) or Content().fitted(data)
        trained = np.flatnonzero(self.lookalikes.are_trained(data))
        return Likenesses(described, trained[np.argsort(-data.fans[trained], kind="stable")])
