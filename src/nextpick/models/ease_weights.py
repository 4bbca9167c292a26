"""EASE's weights: exactly, or block by block for a catalogue too large for that."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from nextpick.arrays import Floats, Ints
from nextpick.errors import NextpickError
from nextpick.kernels.gram import inverse_to_weights, lower_gram, negated_inverse
from nextpick.kernels.neighbours import Index, nearest
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.kernels.select import top_entries, top_k
from nextpick.kernels.sparse import Sparse
from nextpick.resources import available_memory

CORE, CONTEXT = 500, 3000  # items whose weights one block gives, and items that it regresses on
NEIGHBOURS = 100
KEPT = 500  # weights for each item


def dense_weights(by_item: Sparse, regularization: float) -> Floats:
    return weights_from_gram(lower_gram(by_item), regularization)


def weights_from_gram(gram: Floats, regularization: float) -> Floats:
    """In place, from the lower triangle of X'X."""
    gram.flat[:: len(gram) + 1] += np.float32(regularization)
    try:
        negated_inverse(gram)
    except np.linalg.LinAlgError:
        raise NextpickError(
            f"regularization={regularization:g} is too small for this data. Raise it."
        ) from None
    inverse_to_weights(gram)
    return gram


def pruned(weights: Floats, keep: int) -> Sparse:
    parts = map_blocks(
        lambda some: top_entries(weights[:, some].T.copy(), keep, by_size=True),
        blocks_of(len(weights), 128),
    )
    return Sparse.stack(parts).transposed()


def sparse_weights(by_item: Sparse, regularization: float, keep: int) -> Sparse:
    """An item's weights lie almost wholly on items near it. So each group of similar items is
    regressed on its own surroundings, and keeps its largest weights."""
    items = by_item.height
    needed = 24 * min(keep, items) * items
    if needed > available_memory():
        raise NextpickError(
            f"ease would need {needed / 1e9:.0f} GB for {items:,} items. Use als or item-knn, or "
            "fewer items with --keep."
        )
    similar = nearest(by_item, Index.of(by_item.transposed()), NEIGHBOURS, 0, np.arange(items))
    blocks = list(_blocks(similar, by_item.lengths))

    def solve(one: slice) -> Sparse:
        core, context = blocks[one.start]
        weights = dense_weights(by_item.take(np.append(core, context)), regularization)
        weights = weights[:, : len(core)].T.copy()
        largest = top_entries(weights, keep, by_size=True)
        return largest._replace(columns=np.append(core, context)[largest.columns], width=items)

    by_target = Sparse.stack(
        map_blocks(solve, blocks_of(len(blocks), 1), "Solving blocks of items")
    )
    targets = np.concatenate([core for core, _ in blocks]).astype(np.int32)
    by_source = by_target.transposed()
    return by_source._replace(columns=targets[by_source.columns])


def _blocks(similar: Sparse, popularity: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Groups of similar items that together cover all, each with the items that surround it."""
    both_ways = similar, similar.transposed()
    waiting = np.ones(similar.height, bool)
    seeds = iter(np.argsort(-popularity, kind="stable").tolist())

    def pull(items: Ints) -> Floats:
        marked = Sparse.of(np.array([len(items)]), items, None, similar.width)
        return marked.times(both_ways[0]) + marked.times(both_ways[1])

    while waiting.any():
        core, attraction = np.empty(0, np.int32), np.zeros((1, similar.height), np.float32)
        while len(core) < CORE and waiting.any():
            (best,), _ = top_k(
                attraction, waiting[None], min(CORE - len(core), len(core) // 2 + 10), above=0
            )
            joining = best[best >= 0]
            if not len(joining):  # nothing near is left, so start again elsewhere
                count = 1 + len(core) // 8
                joining = np.array(list(islice((s for s in seeds if waiting[s]), count)), np.int32)
            core, waiting[joining] = np.append(core, joining), False
            attraction += pull(joining)
        outside = np.ones((1, similar.height), bool)
        outside[0, core] = False
        (context,), _ = top_k(attraction, outside, CONTEXT - len(core), above=0)
        yield core, context[context >= 0]
