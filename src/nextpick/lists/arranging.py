"""Reordering what was retrieved: toward preferences, and for variety."""

from collections.abc import Callable, Sequence

import numpy as np

from nextpick.data.preferences import Preference
from nextpick.lists.constraints import Constraints
from nextpick.lists.lists import Lists
from nextpick.lists.retrieval import Retrieval
from nextpick.lists.variety import pool_size, varied
from nextpick.support.arrays import Floats, Ints


def arranged(
    retrieval: Retrieval,
    constraints: Constraints,
    tilts: Sequence[Preference],
    likeness: Callable[[Ints], Floats],
) -> Lists:
    k, everything = constraints.k, len(constraints.allowed)
    if not constraints.reorders:
        return _tilted(retrieval, k, constraints, tilts)
    lists = Lists.empty(len(retrieval.queries), k)
    rows, depth = np.arange(len(lists.items)), pool_size(k)
    while len(rows):  # limits may need a deeper pool to fill a list
        deeper = retrieval if len(rows) == len(lists.items) else retrieval.of_rows(rows)
        pool = _tilted(deeper, min(depth, everything), constraints, tilts)
        for at, (row, size) in enumerate(zip(rows.tolist(), pool.lengths, strict=True)):
            entries = pool.items[at, :size], pool.scores[at, :size], pool.sources[at, :size]
            lists.copy_row(row, pool, at, varied(*entries, constraints, likeness))
        rows = rows[(lists.items[rows, -1] < 0) & (pool.lengths == depth)]
        depth *= 8
    return lists


def _tilted(
    retrieval: Retrieval, k: int, constraints: Constraints, tilts: Sequence[Preference]
) -> Lists:
    """The list, fused with the same user's list among the items that meet each preference."""
    allowed = constraints.allowed
    if not tilts:
        return retrieval.top(k, allowed)
    depth = min(pool_size(k), len(allowed))
    masks = [allowed, *(allowed & (each.met == (each.weight > 0)) for each in tilts)]
    weights = [1.0, *(abs(each.weight) for each in tilts)]
    return Lists.fused([retrieval.top(depth, mask) for mask in masks], weights, k)
