"""EASE's weights: exactly, or block by block for a catalogue too large for that."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from nextpick.kernels.gram import invert, load_lapack, lower_gram, mirror
from nextpick.kernels.neighbours import Index, nearest
from nextpick.kernels.pool import blocks_of, map_blocks
from nextpick.kernels.select import top_entries, top_k
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Floats, Ints
from nextpick.support.errors import NextpickError
from nextpick.support.resources import available_memory

CORE = 500  # the most items whose weights one block gives; the rest of it are their surroundings
NEIGHBOURS = 100
LEAST_UNEXPLAINED = 1e-6  # of an item by the others; less is rounding
FEW_USERS = 0.6  # for each item, at most, for the inverse to be taken of the users
KEPT = 500  # weights for each item


def dense_weights(by_item: Sparse, regularization: float) -> Floats:
    """Return the exact weights B, (items, items), for an X of ones given by its columns."""
    items, users = by_item.height, np.count_nonzero(by_item.column_counts())
    if users <= FEW_USERS * items and len(by_item.columns) <= items**2 / 20:
        return _weights_by_users(by_item, regularization)
    return weights_from_gram(lower_gram(by_item), regularization)


def weights_from_gram(gram: Floats, regularization: float) -> Floats:
    """Turn the lower triangle of X'X into the weights B, in place, and return them."""
    _invert_with_ridge(gram, regularization)
    mirror(gram, -1 / gram.diagonal())
    np.fill_diagonal(gram, 0)
    return gram


def _weights_by_users(by_item: Sparse, regularization: float) -> Floats:
    """Return the weights by Woodbury's identity, which inverts a matrix of users instead:

    H = X'(XX' + regularization * I)^-1 X,  B = H / (1 - diag(H)) by column
    """
    by_user = by_item.transposed()
    by_user = by_user.take(np.flatnonzero(by_user.lengths))
    by_item, inverse = by_user.transposed(), lower_gram(by_user)
    _invert_with_ridge(inverse, regularization)
    mirror(inverse, np.ones(len(inverse), np.float32))
    weights = np.empty((by_item.height, by_item.height), np.float32)

    def solve(items: slice) -> None:
        hat = by_item.dense_product(by_item.take(items).dense_product(inverse).T.copy())
        if (unexplained := 1 - hat[items].diagonal()).min() < LEAST_UNEXPLAINED:
            raise _too_small(regularization)
        np.divide(hat, unexplained, out=weights[:, items])

    map_blocks(solve, blocks_of(by_item.height, 128))
    np.fill_diagonal(weights, 0)
    return weights


def _invert_with_ridge(gram: Floats, regularization: float) -> None:
    gram.flat[:: len(gram) + 1] += np.float32(regularization)
    try:
        invert(gram)
    except np.linalg.LinAlgError:
        raise _too_small(regularization) from None


def _too_small(regularization: float) -> NextpickError:
    return NextpickError(f"regularization={regularization:g} is too small for this data. Raise it.")


def pruned(weights: Floats, keep: int) -> Sparse:
    """Return the weights, sparse, with only the `keep` farthest from 0 in each column."""

    def largest(columns: slice) -> Sparse:
        return top_entries(weights[:, columns].T.copy(), keep, by_size=True)

    return Sparse.stack(map_blocks(largest, blocks_of(len(weights), 128))).transposed()


class ItemColumns:
    """Who likes each item, and the three things that EASE asks of that. A cluster has its own."""

    def __init__(self, by_item: Sparse) -> None:
        self.by_item = by_item

    def all_weights(self, regularization: float) -> Floats:
        """Return the exact weights, (items, items)."""
        return dense_weights(self.by_item, regularization)

    def nearest(self, k: int) -> Sparse:
        """Return each item's k highest cosines with the others, (items, items)."""
        index = Index.of(self.by_item.transposed())
        return nearest(self.by_item, index, k, 0, np.arange(self.by_item.height))

    def map(self, work: Callable[[int, Sparse], Sparse], groups: list[Ints]) -> list[Sparse]:
        """Return the result of `work` on the number and the columns of each group of items."""

        def on_group(one: slice) -> Sparse:
            return work(one.start, self.by_item.take(groups[one.start]))

        return map_blocks(on_group, blocks_of(len(groups), 1), "Solving blocks of items")


def sparse_weights(
    columns: ItemColumns, fans: Floats, regularization: float, keep: int, block: int
) -> Sparse:
    """Return approximate weights, (items, items), with each row's `keep` farthest from 0.

    An item's weights lie almost wholly on items near it. So each group of similar items is solved
    with its surroundings alone, at most `block` items together.
    """
    items = len(fans)
    needed = 24 * min(keep, items) * items
    if needed > available_memory():
        raise NextpickError(
            f"ease would need {needed / 1e9:.0f} GB for {items:,} items. Use als or item-knn, or "
            "fewer items with --keep."
        )
    load_lapack()
    blocks = list(_blocks(columns.nearest(NEIGHBOURS), fans, block))
    groups, sizes = [np.append(*each) for each in blocks], [len(core) for core, _ in blocks]

    def solve(number: int, by_item: Sparse) -> Sparse:
        weights = dense_weights(by_item, regularization)
        return top_entries(weights[: sizes[number]], keep, by_size=True)

    solved = zip(columns.map(solve, groups), groups, strict=True)
    parts = [part._replace(columns=group[part.columns], width=items) for part, group in solved]
    return Sparse.stack(parts).take(np.argsort(np.concatenate([core for core, _ in blocks])))


def _blocks(similar: Sparse, popularity: Floats, size: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield groups of similar items that together cover all, each with its surrounding items."""
    both_ways = similar, similar.transposed()
    most = min(CORE, size // 3)
    waiting = np.ones(similar.height, bool)
    seeds = iter(np.argsort(-popularity, kind="stable").tolist())

    def pull(items: Ints) -> Floats:
        marked = Sparse.of(np.array([len(items)]), items, None, similar.width)
        return marked.dense_product(both_ways[0]) + marked.dense_product(both_ways[1])

    while waiting.any():
        core, attraction = np.empty(0, np.int32), np.zeros((1, similar.height), np.float32)
        while len(core) < most and waiting.any():
            step = min(most - len(core), len(core) // 2 + 10)
            (best,), _ = top_k(attraction, waiting[None], step, above=0)
            joining = best[best >= 0]
            if not len(joining):  # nothing near is left, so start again elsewhere
                count = 1 + len(core) // 8
                joining = np.array(list(islice((s for s in seeds if waiting[s]), count)), np.int32)
            core, waiting[joining] = np.append(core, joining), False
            attraction += pull(joining)
        outside = np.ones((1, similar.height), bool)
        outside[0, core] = False
        (context,), _ = top_k(attraction, outside, size - len(core), above=0)
        yield core, context[context >= 0]
