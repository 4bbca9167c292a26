"""The users most likely to want one item.

Scoring everyone takes a large model minutes. So cheap features of each history are fitted to the
model's scores of some users, and the model scores those whom that fit expects most of, in rounds.
"""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from nextpick.data.queries import Queries
from nextpick.data.results import Columns
from nextpick.data.rules.references import NO_SCOPE
from nextpick.kernels.pool import BLOCK_ROWS, blocks_of, map_blocks, serial_blas
from nextpick.kernels.sequences import faded
from nextpick.kernels.sparse_loops import row_maxima
from nextpick.lists.askers import Askers
from nextpick.lists.filters import Filters
from nextpick.lists.pipeline import Pipeline
from nextpick.models.base import Model, similarities
from nextpick.request import Request
from nextpick.support.arrays import Bools, Floats, Ints, flags
from nextpick.support.errors import NextpickError, note

SCORED, SCORED_PER_USER = 1800, 6  # users that the model scores: these, and more for each wanted
ROUNDS = 4
HALF_LIFE = 4.0  # events
BEST_SELLERS = 3, 10, 30, 100


def audience(
    pipeline: Pipeline,
    item_id: str,
    k: int,
    repeat: bool,
    left_out: set[str],
) -> Columns:
    """Return the k users most likely to want an item, as the columns rank, user_id and score.

    They are scored by the first source that speaks for the item to anyone, which for a new item may
    be by its words. Users whose ids are in `left_out` are not listed.
    """
    data, sources, item = pipeline.data, pipeline.sources, pipeline.data.items.position[item_id]
    offers = np.array(data.items.offers_named(item_id), np.int32)
    filters = Filters(data, given=offers[data.eligibility.shown.offers[offers]])
    if not len(filters.passing(NO_SCOPE, ())):
        why = (
            "sold out, off sale or expired"
            if data.eligibility.shown.offers[offers].any()
            else "hidden"
        )
        raise NextpickError(f"{data.items.titles[item]!r} is {why}, so it has no audience.")
    queries, ids, *_ = Askers.everyone(data)
    if not len(ids):
        raise NextpickError("The model knows no users.")
    may_get = _has_not_had(item, queries, repeat)
    for group in pipeline.groups(queries, ids, Request(), filters):
        may_get[group.rows] &= len(filters.passing(group.scope, group.rules)) > 0
    if left_out:
        may_get &= ~flags(map(left_out.__contains__, ids))
    rows = np.flatnonzero(may_get)
    best: Ints = rows[:0]
    scores: Floats = np.empty(0)
    personal = [each for each in sources if each.personal]
    for source in personal if len(rows) else ():
        best, scores = _best(source, queries, rows, item, k)
        if len(best):
            break
    if not sources[0].personal and not len(best) and data.has_histories:
        affinities = queries.taste.dot(_cosines(sources[0], item))
        best, scores = _best_of(rows, affinities[rows], k, 0)
    if not len(best):
        note(f"Nothing links {data.items.titles[item]!r} to a user who may be given it.")
    return {"rank": np.arange(len(best)) + 1, "user_id": ids[best], "score": scores.astype(float)}


def _has_not_had(item: int, queries: Queries, repeat: bool) -> Bools:
    taste, may = queries.taste, np.ones(len(queries), bool)
    entries = np.flatnonzero(taste.columns == item)
    entries = entries[taste.values[entries] < 0] if repeat else entries
    may[taste.starts.searchsorted(entries, "right") - 1] = False
    return may


def _best(model: Model, queries: Queries, rows: Ints, item: int, k: int) -> tuple[Ints, Floats]:
    def score(some: Ints) -> Floats:
        def work(block: slice) -> Floats:
            scorer = model.bound_to(queries.take(some[block]))
            scores = scorer.at(np.full((len(some[block]), 1), item, np.int32))[:, 0]
            return np.where(scores > scorer.neutral, scorer.displayed(scores), np.nan)

        return np.concatenate(map_blocks(work, blocks_of(len(some), BLOCK_ROWS)))

    if (most := SCORED + SCORED_PER_USER * k) >= len(rows):
        return _best_of(rows, score(rows), k)
    with serial_blas():
        features = np.column_stack([*_features(model, queries.within(model.width), item)])[rows]
        scored, scores = _in_rounds(features, lambda places: score(rows[places]), most)
    return _best_of(rows[scored], scores, k)


def _best_of(rows: Ints, scores: Floats, k: int, above: float = -np.inf) -> tuple[Ints, Floats]:
    best = np.lexsort((rows, -scores))[:k]
    best = best[scores[best] > above]
    return rows[best], scores[best]


def _in_rounds(features: Floats, score: Callable[[Ints], Floats], most: int) -> tuple[Ints, Floats]:
    """Score each feature's leaders and a random few, and then the best by a ridge regression."""
    features = np.nan_to_num(features)
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-12)
    features = np.hstack([features, np.arcsinh(3 * features), np.ones((len(features), 1))])
    each, left = most // ROUNDS, np.ones(len(features), bool)
    leading = features[:, : features.shape[1] // 2]
    share = max(each // (leading.shape[1] + 3), 1)
    scored = np.unique(
        [
            *np.argpartition(-leading, share, axis=0)[:share].ravel(),
            *np.random.default_rng(0).choice(len(features), 3 * share),
        ]
    )
    scores = score(scored)
    for rounds_left in range(ROUNDS - 1, 0, -1):
        # Ranks, since scores have any scale; stretched at the top, where the fit must be good.
        ranks = np.argsort(np.argsort(-np.nan_to_num(scores, nan=-np.inf)))
        known, target = features[scored], -np.log(ranks + 0.02 * len(ranks))
        weights = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ target)
        left[scored], count = False, (most - len(scored)) // rounds_left
        more = np.argpartition(np.where(left, -(features @ weights), np.inf), count)[:count]
        scored, scores = np.append(scored, more), np.append(scores, score(more))
    return scored, scores


def _features(model: Model, queries: Queries, item: int) -> Iterator[Floats]:
    taste, lengths = queries.taste, queries.histories.likes.lengths + 1.0
    yield from (np.log(lengths), 1 / lengths)
    if item >= model.width:
        return
    liked = taste.where(taste.values > 0)
    histories, has_dislikes = [liked], taste.values.min(initial=0) < 0
    if queries.histories.moment is not None:
        fading = faded(taste, queries.histories.later, HALF_LIFE)
        histories.append(taste.with_values(fading).where(taste.values > 0))
    all_links = list(_links_to(model, item))

    def along(place: slice) -> list[Floats]:
        links = all_links[place.start]
        totals = [each.dot(links) for each in histories] + (
            [taste.dot(links)] if has_dislikes else []
        )
        strongest = row_maxima(liked.starts, links.astype(np.float32)[liked.columns] * liked.values)
        return [strongest, *(total / lengths**power for total in totals for power in (0, 0.5, 1))]

    yield from chain(*map_blocks(along, blocks_of(len(all_links), 1)))
    # What the item competes with: the best-sellers not yet seen, and the history's other links.
    ranks, seen = np.argsort(np.argsort(-model.data.fans)), taste.as_ones()
    yield from (seen.dot(ranks < count) for count in BEST_SELLERS)
    yield liked.dot(np.log1p(model.data.fans)) / lengths
    for member in model.family():
        yield from member.audience_features(queries, item)


def _links_to(model: Model, item: int) -> Iterator[Floats]:
    """Yield estimates of how much each item of a history speaks for this one."""
    yield _cosines(model, item)
    yield np.nan_to_num(similarities(model, item))
    for member in model.family():
        if (links := member.links_to(item)) is not None:
            yield np.pad(links, (0, len(model.data.items) - len(links)))


def _cosines(model: Model, item: int) -> Floats:
    data = model.data
    likes = data.histories.likes
    is_fan = likes.dot(np.arange(len(data.items)) == item) > 0
    shared = likes.take(np.flatnonzero(is_fan)).column_sums()
    return shared / np.sqrt(data.fans + 10)
