"""Merging the retrievers' best items into candidates, and reading the graphs' scores at those."""

from typing import Any, NamedTuple

import numpy as np
from numba.typed import List

from nextpick.kernels import graph
from nextpick.kernels.features import LEADERS
from nextpick.kernels.jit import helper, kernel, span
from nextpick.kernels.masks import Bits
from nextpick.kernels.rows import column, entries
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.top_scores import leading_keys, put_in_order
from nextpick.support.arrays import Bools, Floats, Ints

BEST_SHARE = 0.3  # of an item's highest scaled score, added to their mean


class Walk(NamedTuple):
    """A signal that follows links."""

    links: Sparse
    largest: bool
    reachable: Bools
    retriever: int  # its place among the retrievers, or -1
    source: int  # and among the features' sources


class Proposals(NamedTuple):
    """The retrievers' best items and their scores, (queries, retrievers, ranks).

    Items are padded with -1. Past the first LEADERS ranks they may be in any order.
    """

    items: Ints
    scores: Floats


@kernel
def with_walk(walks: Any, walk: Walk) -> Any:
    """Return a new Numba list of `walks` and then `walk`. Pass None to start a list.

    This is a kernel because building the list from Python would compile its methods.
    """
    longer = List()
    if walks is not None:
        for each in walks:
            longer.append(each)
    longer.append(walk)
    return longer


@kernel
def walk_to_candidates(
    walks: Any,
    histories: Sparse,
    first_rows: Ints,
    permitted: Bits,
    proposals: Proposals,
    extra: Sparse,
    scores: Floats,
    zeros: Floats,
) -> Ints:
    """Return the candidates, (queries, count), best first and padded with -1.

    It also fills in the walks' part of `proposals`, and of `scores`, (sources, queries, count).
    Each walk reads `histories` from its entry of `first_rows` on. A walk that scans its sums keeps
    them until the candidates are known, so the scratch `zeros` has the catalogue's width for each
    retriever, and once more.
    """
    assert len(walks) == len(first_rows)
    width, n = 8 * permitted.shape[1], proposals.items.shape[2]
    candidates, room = np.empty(scores.shape[1:], np.int32), graph.room_for(width)
    shared, kept_steps = zeros[:width], np.zeros(len(walks), np.int64)  # 0 where none are kept
    for query in range(len(candidates)):
        for place, (links, largest, _, retriever, _) in enumerate(walks):
            if retriever < 0:
                continue
            row, bits = first_rows[place] + query, permitted[query]
            if graph.is_wide(graph.steps_from(histories, row, links), links):
                sums = zeros[(retriever + 1) * width :][: links.width]
                kept_steps[place] = graph.walk(histories, row, links, largest, sums)
                count = graph.lead_by_scan(sums, bits, n, room)
            else:
                kept_steps[place] = 0
                graph.walk(histories, row, links, largest, shared)
                count = graph.lead_by_retracing(histories, row, links, shared, bits, n, room)
            found = proposals.items[query, retriever], proposals.scores[query, retriever]
            put_in_order(room.keys[:count], *found, LEADERS)
        _merge(proposals, query, extra, shared, candidates[query])
        for place, (links, largest, reachable, retriever, source) in enumerate(walks):
            row, steps = first_rows[place] + query, kept_steps[place]
            sums = zeros[(retriever + 1) * width :] if steps else shared
            if not steps:
                steps = graph.walk(histories, row, links, largest, sums)
            if source >= 0:
                graph.read_sums(sums, reachable, candidates[query], scores[source, query])
            graph.clear_sums(histories, row, links, steps, sums)
    return candidates


@kernel
def merged(proposals: Proposals, extra: Sparse, count: int, zeros: Floats) -> Ints:
    """Return the items that the proposals support most, (queries, count), padded with -1.

    The values of `extra`, which has a row for each query or no entries, add to their items'
    support.
    """
    candidates = np.empty((len(proposals.items), count), np.int32)
    for query in range(len(candidates)):
        _merge(proposals, query, extra, zeros, candidates[query])
    return candidates


@kernel
def _merge(proposals: Proposals, query: int, extra: Sparse, places: Floats, best: Ints) -> None:
    """Fill `best` with one query's candidates. `places` comes as zeros and is left so."""
    items, scores = proposals.items[query], proposals.scores[query]
    extras = entries(extra, query) if len(extra.columns) else span(0, 0)
    room, count = items.size + len(extras) + 1, 0
    met, keys = np.empty(room, np.int32), np.empty(room, np.int64)
    total, highest = np.zeros(room, np.float32), np.zeros(room, np.float32)
    for signal in range(len(items)):
        length = items.shape[1]
        while length and items[signal, length - 1] < 0:
            length -= 1
        leading = np.float32(0)
        for rank in range(min(length, LEADERS)):
            leading += scores[signal, rank]
        scale = min(length, LEADERS) / leading
        mean_scale = scale / len(items)
        for rank in span(0, length):
            place, count = _place_of(items[signal, rank], places, met, count)
            total[place] += mean_scale * scores[signal, rank]
            highest[place] = max(highest[place], np.float32(scale * scores[signal, rank]))
    for entry in extras:
        place, count = _place_of(column(extra, entry), places, met, count)
        total[place] += extra.values[entry]
    for place in span(0, count):
        total[place] += BEST_SHARE * highest[place]
        places[np.uint32(met[place])] = 0
    count = leading_keys(total[:count], met, len(best), keys)
    put_in_order(keys[:count], best, np.empty(len(best), np.float32), count)


@helper
def _place_of(item: Any, places: Floats, met: Ints, count: int) -> tuple[Any, int]:
    """Return the item's place in `met`, adding it if it is new, and the new count.

    It has no branch, since the processor cannot predict whether an item is new.
    """
    known = np.int64(places[np.uint32(item)])
    place = known + (known == 0) * (count + 1)
    met[count], places[np.uint32(item)] = item, place
    return np.uint64(place - 1), count + (known == 0)
