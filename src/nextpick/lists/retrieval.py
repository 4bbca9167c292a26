"""Taking the best permitted items from a model and, where it runs out, from its fallbacks.

Every query has one order over the whole catalogue, and a filter only removes items from it:

1. what the model speaks for, and then what each fallback speaks for, except that a good
   description goes before a coincidence;
2. what was held back: sequels of series not started, items that were shown many times in vain,
   and items with evidence against them;
3. what nobody has an opinion of.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from nextpick.data.queries import Queries
from nextpick.kernels.masks import Bits, all_but, counts_of, set_items, without
from nextpick.kernels.pool import blocks_of, rows_per_block
from nextpick.kernels.select import top_k
from nextpick.kernels.sparse import Sparse
from nextpick.lists.coincidences import WELL_DESCRIBED, coincidences
from nextpick.lists.lists import EXPLORED, PINNED, Lists, any_short
from nextpick.lists.permissions import Permissions, are_permitted
from nextpick.models.base import Model, similarities
from nextpick.models.reasons import named
from nextpick.models.scorers import Ranked, Scorer
from nextpick.models.wording import Reason
from nextpick.support.arrays import Bools, Floats, Ints, Texts, look_up
from nextpick.support.lazy import lazy

MOST_DISPUTED = 1000  # well described items that the model speaks against
NEAR_A_DISLIKE = 5  # items that each source holds back, for someone who has only disliked


class Retrieval:
    """Finds the lists of one block of queries.

    Its scorers keep their work for further lists, and for reasons.
    """

    def __init__(
        self, sources: Sequence[Model], permissions: Permissions, queries: Queries, sequels: bool
    ) -> None:
        self.sources, self.permissions = sources, permissions
        self.asked = queries  # for permissions; the models get `self.queries`
        self._holds_sequels = not sequels and sources[0].personal and queries.anchor is None
        self._disliking = _only_dislikes(queries)
        # Being unlike what someone disliked is no reason to expect that they will like it.
        self.queries = queries
        if self._disliking is not None:
            silenced = np.repeat(self._disliking, queries.taste.lengths)
            quiet = queries.with_tastes(np.where(silenced, 0, queries.taste.values))
            self.queries = quiet.copy_with(as_trained=~self._disliking & queries.as_trained)

    @lazy
    def first(self) -> Scorer:
        """The scorer of the first source."""
        return self._scorer(self.sources[0], self.queries)

    def of_rows(self, rows: Ints) -> "Retrieval":
        """Return a new retrieval for these rows of the queries."""
        asked = self.asked.take(rows)
        return type(self)(self.sources, self.permissions, asked, not self._holds_sequels)

    def in_turn(self, allowed: Bools) -> Bits:
        """Return bits, (queries, bytes), of the items that are permitted and not held back."""
        in_turn = self.permissions.permitted(self.asked, allowed, self._holds_sequels)
        if self._disliking is not None:
            in_turn = without(in_turn, self._near_dislikes)
        ignored = self.asked.recipients.ignored
        return in_turn if ignored is None else without(in_turn, ignored)

    def may_pin(self, items: Ints, allowed: Bools) -> Bools:
        """Return a mask, (queries, items), of the items that may be pinned in each list.

        A seen item may be, but not one that the list is about.
        """
        permitted = self.permissions.permitted(self.asked.copy_with(repeat=True), allowed)
        about = [*self.asked.viewed, -1 if self.asked.anchor is None else self.asked.anchor]
        return are_permitted(permitted, items) & ~np.isin(items, about)

    def top(self, k: int, allowed: Bools) -> Lists:
        """Return each query's first k permitted items of `allowed`, in the module's order."""
        in_turn = self.in_turn(allowed)
        sure = in_turn if self._doubted is None else in_turn & ~self._doubted
        if self.asked.anchor is not None:  # the neighbours that the model keeps are mostly enough
            lists = Lists.of(*self._scorer(self.sources[0], self.queries, k).top(k, sure))
            if not any_short(lists.items):
                return lists
        lists = Lists.of(*self.first.top(k, sure))
        if any_short(lists.items):
            short = np.flatnonzero(lists.items[:, -1] < 0)
            for block in blocks_of(len(short), rows_per_block(len(allowed))):
                lists.put(short[block], self._filled(lists, short[block], in_turn, allowed))
        return lists

    def reasons(self, lists: Lists) -> Texts:
        """Return each entry's reason, from its own source, in the shape of the lists."""
        if self.asked.anchor is not None:
            reasons = np.full(lists.items.shape, Reason("pinned"), object)
            for row in np.flatnonzero(lists.lengths).tolist():
                reasons[row, lists.sources[row] != PINNED] = self.why_alike(row)
            return reasons
        if not np.count_nonzero(lists.sources):
            return self.first.reasons(lists.items)
        reasons = self.first.reasons(np.where(lists.sources == 0, lists.items, np.int32(-1)))
        for place in np.unique(lists.sources).tolist():
            rows = np.flatnonzero((own := lists.sources == place).any(axis=1))
            if place < 0:
                reasons[own] = Reason({PINNED: "pinned", EXPLORED: "explored"}[place])
            elif place == len(self.sources):
                reasons[own] = Reason("no opinion")
            elif place:
                scorer = self._scorer(self.sources[place], self.queries.take(rows))
                told = scorer.reasons(np.where(own, lists.items, np.int32(-1))[rows])
                reasons[own] = told[own[rows]]
        return reasons

    def why_alike(self, row: int) -> Reason:
        """Return the reason for the items that are like the anchor, in one of the lists."""
        return Reason("similar", item=named(self.permissions.data, self.asked.anchor or 0))

    def _filled(self, lists: Lists, rows: Ints, in_turn: Bits, allowed: Bools) -> Lists:
        whole = len(rows) == len(self.queries)
        lists, queries = lists.take(rows), self.queries if whole else self.queries.take(rows)
        left = without(in_turn[rows], lists.as_sparse(len(allowed)))
        scorers = [self.first if whole else self._scorer(self.sources[0], queries)]
        for place, source in enumerate(self.sources[1:], 1):
            scorers.append(self._scorer(source, queries))
            if place == 1 and self._doubted is not None:
                left = _add_described_and_doubted(lists, scorers, left, len(allowed))
            left = _add_undisputed(lists, scorers, place, left, len(allowed))
            if not any_short(lists.items):
                return lists
        if queries.anchor is None:  # similar items are left short, not filled with the unrelated
            permitted = self.permissions.permitted(self.asked.take(rows), allowed)
            permitted[lists.items[:, -1] >= 0] = 0
            _add_the_rest(lists, scorers, without(permitted, lists.as_sparse(len(allowed))))
        return lists

    def _scorer(self, source: Model, queries: Queries, most: int | None = None) -> Scorer:
        if queries.anchor is None:
            return source.bound_to(queries)
        return _Similar(source, queries, lambda: similarities(source, queries.anchor or 0, most))

    @lazy
    def _doubted(self) -> Bits | None:
        """The coincidences, where descriptions can go before them."""
        model, *fallbacks = self.sources
        if self.asked.anchor is None and not model.doubts_coincidences:
            return None
        is_described = fallbacks and fallbacks[0].reads_text
        return coincidences(fallbacks[0], self.queries) if is_described else None

    @lazy
    def _near_dislikes(self) -> Sparse:
        """The items to hold back for each query that has only dislikes.

        They are the disliked items' series and nearest items alone. Nearly every popular item is a
        little like any other, so a longer reach would bury them all.
        """
        assert self._disliking is not None
        taste, first = self.asked.taste, self.permissions.series.first
        near: list[list[int]] = [[] for _ in self._disliking]
        for row in np.flatnonzero(self._disliking).tolist():
            query = self.asked.row(row)
            disliked = query.taste.columns[query.taste.values < 0]
            near[row] += np.flatnonzero(np.isin(first, first[disliked])).tolist()
            as_likes = query.with_tastes(-query.taste.values)
            as_likes.histories.rating = None
            for source in (each for each in self.sources if each.personal and each.signed):
                asked = NEAR_A_DISLIKE * len(disliked), all_but(query.taste)
                (found,), _ = source.bound_to(as_likes).top(*asked)
                near[row] += found[found >= 0].tolist()
        return Sparse.from_rows(near, taste.width)


class _Similar(Scorer):
    def __init__(self, model: Model, queries: Queries, similarities: Callable[[], Floats]) -> None:
        super().__init__(model, queries)
        self.neutral, self._similarities = 0.0, cache(similarities)

    def top(self, n: int, permitted: Bits) -> Ranked:
        alike = np.flatnonzero((scores := self._similarities()) > 0).astype(np.int32)
        places, best = top_k(
            np.tile(scores[alike], (len(permitted), 1)), are_permitted(permitted, alike), n
        )
        return look_up(alike, places, -1), best

    def at(self, items: Ints) -> Floats:
        return look_up(self._similarities(), items, np.nan)


def has_opinion(scorer: Scorer, scores: Floats) -> Bools:
    """Return a mask of the scores that are neither NaN nor the scorer's neutral one."""
    return ~np.isnan(scores) & (scores != scorer.neutral)


def _add_undisputed(
    lists: Lists, scorers: list[Scorer], place: int, left: Bits, width: int
) -> Bits:
    """Append what the last scorer speaks for, unless an earlier one has an opinion of it.

    Return the bits of the items that are still left to try.
    """
    n = lists.items.shape[1]
    while True:
        left[lists.items[:, -1] >= 0] = 0
        items, scores = scorers[-1].top(n, left)
        if items.max() < 0:
            return left
        left = without(left, Sparse.of_padded(items, scores, width))
        disputed = np.any([has_opinion(each, each.at(items)) for each in scorers[:-1]], axis=0)
        disputed &= items >= 0
        lists.append(np.where(disputed, -1, items), scores, place)
        if not disputed.any():
            return left
        n = min(4 * n, width)


def _add_described_and_doubted(lists: Lists, scorers: list[Scorer], left: Bits, width: int) -> Bits:
    """Append what content speaks well of, and then the rest of what the model speaks for.

    Return the bits of the items that are still left to try.
    """
    model, content = scorers
    items, cosines = content.top(min(lists.items.shape[1] + MOST_DISPUTED, width), left)
    is_good = (cosines >= WELL_DESCRIBED) & ~(model.at(items) < 0)
    lists.append(np.where(is_good, items, -1), cosines, 1)
    lists.append(*model.top(lists.items.shape[1], without(left, lists.as_sparse(width))), 0)
    return without(left, lists.as_sparse(width))


def _add_the_rest(lists: Lists, scorers: list[Scorer], left: Bits) -> None:
    """Append steps 2 and 3 of the module's order.

    An item goes by the first scorer with an opinion.
    """
    if not (most := int(counts_of(left).max())):
        return
    items, k = set_items(left, most), min(lists.items.shape[1], most)
    undecided, held = items >= 0, []
    for scorer in scorers:
        scores = scorer.at(items)
        held.append((scores, undecided & has_opinion(scorer, scores), scores > scorer.neutral))
        undecided &= ~held[-1][1]
    turns = [
        (place, scores, own & (favoured == for_them))
        for for_them in (True, False)
        for place, (scores, own, favoured) in enumerate(held)
    ]
    for place, scores, own in [*turns, (len(scorers), np.zeros(items.shape), undecided)]:
        best, best_scores = top_k(scores, own, k)
        lists.append(np.where(best < 0, -1, np.take_along_axis(items, best, 1)), best_scores, place)


def _only_dislikes(queries: Queries) -> Bools | None:
    """Return a mask of the queries that have only dislikes to go by, or None if there are none."""
    taste = queries.taste
    if not queries.has_dislikes or queries.has_text or all(liking := queries.likes_anything()):
        return None
    disliking = ~liking & (taste.row_sums() < 0)
    if (focus := queries.histories.focus) is not None:  # which leads, whatever was said of it
        disliking &= taste.with_values(focus).row_sums() == 0
    return disliking if disliking.any() else None
