"""What rises against its own usual level.

    score(i) = sqrt(n + 1) - sqrt(e + 1) - 1.25

n is the number of users who liked i, each halved for every `half_life` days since. e is what n
would be if i had its usual share of all likes. Chance moves the root of a count by about a half,
so an item trends where it is 2.5 times that above its level.
"""

from typing import Any

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.pace import recent_span
from nextpick.data.queries import Queries
from nextpick.kernels.masks import Bits, first_set
from nextpick.models.base import Composite, Model
from nextpick.models.charts.popular import Popular
from nextpick.models.reasons import crowd_verb
from nextpick.models.scorers import Ranked, Scorer
from nextpick.models.settings import Configurable, rounded, setting
from nextpick.models.wording import Count, Reason
from nextpick.support.arrays import Floats, Ints

USUAL = 16  # times the half-life is that of the usual level
LEAST_RISE = 1.25
HOUR = 1 / 24


class Trending(Composite, stored_as="trending"):
    needs = ("events", "times")
    personal = False

    half_life: float | None = setting(
        None,
        "Days after which a like counts half. By default it follows the pace of the data.",
        above=0,
        search=(0.04, 30),
    )

    def changed_settings(self) -> dict[str, Any]:
        return Configurable.changed_settings(self)

    def given_parts(self) -> list[Model]:
        return []

    def fit(self, data: Dataset) -> None:
        days = self.half_life or max(rounded(recent_span(data) / 10), HOUR)
        self.parts = [Popular(half_life=days * n, skip_pause=True).fitted(data) for n in (1, USUAL)]

    def scorer(self, queries: Queries) -> Scorer:
        return _TrendScorer(self, queries)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        verb, levels = crowd_verb(self.data), self.levels(items, query.scope.at)
        return [
            Reason("trending", verb=verb, users=Count(round(now), "user"), usual=round(usual))
            for now, usual in zip(*(each.tolist() for each in levels), strict=True)
        ]

    def levels(self, items: Ints, at: float | None) -> tuple[Floats, Floats]:
        """Return some items' faded counts at a moment, and what their usual shares would give."""
        (now, all_now), (longer, all_longer) = (
            part.faded_counts(items, at) for part in self.parts if isinstance(part, Popular)
        )
        earlier = all_longer - all_now
        is_known = earlier > 1e-3 * all_now  # or nothing came before
        return now, (longer - now).clip(0) * all_now / earlier if is_known else now


class _TrendScorer(Scorer):
    model: Trending

    def top(self, n: int, permitted: Bits) -> Ranked:
        now = self.model.parts[0]
        assert isinstance(now, Popular)
        leading = now.live_scorer(self.queries).ranking.head  # the others have too few likes
        scores = self.at(leading)
        rising = np.flatnonzero(scores > 0)
        items = first_set(permitted, leading[rising[np.argsort(-scores[rising], kind="stable")]], n)
        return items, self.at(items)

    def at(self, items: Ints) -> Floats:
        now, usual = self.model.levels(items, self.queries.scope.at)
        scores = np.sqrt(now + 1) - np.sqrt(usual + 1) - LEAST_RISE
        return np.where(scores > 0, scores, np.nan).astype(np.float32)
