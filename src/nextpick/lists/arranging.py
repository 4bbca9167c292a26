"""Reordering what was retrieved: toward preferences and boosts, for variety, and around pins."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nextpick.data.rules.preferences import Preference
from nextpick.lists.choosing import best_offers
from nextpick.lists.constraints import Constraints
from nextpick.lists.exploring import give_new_items_a_chance
from nextpick.lists.lists import FUSED_RANKS, PINNED, Lists
from nextpick.lists.retrieval import Retrieval
from nextpick.lists.variety import pool_size, varied
from nextpick.support.arrays import Floats, Ints


def arranged(
    retrieval: Retrieval,
    constraints: Constraints,
    preferences: Sequence[Preference],
    likeness: Callable[[Ints], Floats],
) -> Lists:
    """Return the lists in their final order. The places of earlier pages are left blank."""
    unpinned, paged = constraints.without_pinned(), constraints.paged[: constraints.k]
    lists = _varied(retrieval, unpinned, preferences, likeness)
    if paged:
        lists, first = _after(paged, lists), len(paged) + 1
        due = ((max(rank, first), item) for rank, item in unpinned.pins if item not in paged)
        unpinned = replace(unpinned, pins=tuple(due))
    if constraints.explore:
        give_new_items_a_chance(lists, retrieval, unpinned)
    if pins := unpinned.pins:
        pinned = np.array([item for _, item in pins])
        permitted = retrieval.may_pin(pinned, constraints.allowed)
        for (rank, item), rows in zip(pins, permitted.T, strict=True):
            lists.insert(np.flatnonzero(rows), rank - 1, item, PINNED)
    if constraints.offset:
        lists.items[:, : constraints.offset] = -1
    return lists


def _after(paged: Sequence[int], lists: Lists) -> Lists:
    """Return one query's list with the items of earlier pages first, and the others after them.

    An item that the catalogue has lost keeps its place too.
    """
    order = np.argsort(np.isin(lists.items[0], paged), kind="stable")
    lists.items[np.isin(lists.items, paged)] = -1
    later = lists.reordered(np.roll(order, len(paged))[None])
    later.items[0, : len(paged)] = np.maximum(paged, 0)
    return later


def _varied(
    retrieval: Retrieval,
    constraints: Constraints,
    preferences: Sequence[Preference],
    likeness: Callable[[Ints], Floats],
) -> Lists:
    k, everything = constraints.k, len(constraints.allowed)
    if not constraints.reorders:
        return _boosted(retrieval, k, constraints, preferences)
    lists = Lists.empty(len(retrieval.queries), k)
    rows, depth = np.arange(len(lists.items)), pool_size(k)
    while len(rows):  # limits may need a deeper pool to fill a list
        deeper = retrieval if len(rows) == len(lists.items) else retrieval.of_rows(rows)
        pool = _boosted(deeper, min(depth, everything), constraints, preferences)
        offers = best_offers(retrieval.permissions.data, deeper.asked, pool.items, constraints)
        for at, (row, size) in enumerate(zip(rows.tolist(), pool.lengths, strict=True)):
            own = at, slice(size)
            entries = pool.items[own], offers[own], pool.scores[own], pool.sources[own]
            lists.copy_row(row, pool, at, varied(*entries, constraints, likeness))
        rows = rows[(lists.items[rows, -1] < 0) & (pool.lengths == depth)]
        depth *= 8
    return lists


def _boosted(
    retrieval: Retrieval, k: int, constraints: Constraints, preferences: Sequence[Preference]
) -> Lists:
    """Return the k best in the order of rank / factor. Of equals, the larger factor is first."""
    if (boosts := constraints.boosts) is None:
        return _preferred(retrieval, k, constraints, preferences)
    most, everything = float(boosts.max()), len(boosts)
    depth = min(int(k * max(most, 2)), everything)
    while True:
        pool = _preferred(retrieval, depth, constraints, preferences)
        factors = boosts[pool.items]
        ranks = np.where(pool.items < 0, np.inf, np.arange(1, depth + 1, dtype="f4") / factors)
        best = np.lexsort((-factors, ranks))[:, :k]
        # Not even the largest boost could lift an item from below the pool into such a list.
        is_settled = np.take_along_axis(ranks, best[:, -1:], 1)[:, 0] < (depth + 1) / most
        if depth == everything or (is_settled | (pool.items[:, -1] < 0)).all():
            return pool.reordered(best)
        depth = min(4 * depth, everything)


def _preferred(
    retrieval: Retrieval, k: int, constraints: Constraints, preferences: Sequence[Preference]
) -> Lists:
    """Return each list, fused with the lists among the items that suit each preference."""
    allowed = constraints.allowed
    if not preferences:
        return retrieval.top(k, allowed)
    depth = min(max(k, FUSED_RANKS), len(allowed))
    masks = [allowed, *(allowed & (each.met == (each.weight > 0)) for each in preferences)]
    weights = [1.0, *(abs(each.weight) for each in preferences)]
    return Lists.fused([retrieval.top(depth, mask) for mask in masks], weights, k)
