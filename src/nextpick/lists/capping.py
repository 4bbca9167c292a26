"""Batch lists in which no item is offered to more users than it has units.

Users ask for their best items, and an item that is asked for too often keeps those with the highest
scores. The others ask for their next ones. This is deferred acceptance, so in the end no user lacks
an item that went to someone who wants it less, as far down as the lists are looked at.
"""

from dataclasses import replace

import numpy as np

from nextpick.data.fields import Numbers
from nextpick.kernels.sparse import Sparse
from nextpick.lists.answer import Answer
from nextpick.lists.askers import Askers
from nextpick.lists.lists import Lists
from nextpick.lists.pipeline import Pipeline
from nextpick.request import Request
from nextpick.support.arrays import Bools, Floats, Ints
from nextpick.support.errors import note, plural, unknown

MOST_CELLS, DEEPEST, SHALLOWEST = 2**22, 1000, 3  # rows in all, in one list, and in lengths of one


def capped(pipeline: Pipeline, askers: Askers, request: Request, field: str) -> Answer:
    """Return the askers' lists, with each item in no more of them than its `field` says."""
    items, count = pipeline.data.items, len(askers.ids)
    units, k = _units(pipeline, field), min(request.k, len(items))
    given = np.full((count, k), -1, np.int32)  # offers
    plain, short = replace(request, explore=0), np.arange(count)
    while len(short):
        depth = max(SHALLOWEST * k, min(DEEPEST, MOST_CELLS // len(short)))
        deep = replace(plain, k=depth, explained=0, sold_out=units < 1)
        some = askers.take(short).excluding(_products(pipeline, given[short]))
        found = pipeline.run(some, deep, "Sharing out")
        have = np.count_nonzero(given[short] >= 0, axis=1)
        won = _accepted(found.offers, _priorities(found.lists), k - have, units)
        rows, places = won.nonzero()
        given[short[rows], have[rows] + won.cumsum(axis=1)[won] - 1] = found.offers[rows, places]
        units -= np.bincount(found.offers[won], minlength=len(units))
        # Someone who lost an item may yet have another size of it, or an item further down.
        short = short[(given[short, -1] < 0) & (found.offers[:, 0] >= 0)]
    # An ordinary run over each user's share puts it in order, and gives the reasons.
    share = _products(pipeline, given)
    answer = pipeline.run(askers._replace(queries=askers.queries.for_recipients(only=share)), plain)
    products = np.where(given < 0, -1, items.products_of(given))
    places = (answer.lists.items[:, :, None] == products[:, None]).argmax(axis=2)
    answer.offers = np.where(answer.lists.items < 0, -1, np.take_along_axis(given, places, 1))
    if lacking := int(np.count_nonzero(answer.lists.items[:, -1] < 0)):
        note(f"With the cap, too few items are left to fill {plural(lacking, 'list')}.")
    return answer


def _units(pipeline: Pipeline, name: str) -> Floats:
    """Return how many users each offer may go to. A blank is no limit."""
    fields = pipeline.data.items.offers.fields
    counts = {n: e for n, e in fields.items() if isinstance(e, Numbers) and e.kind == "number"}
    own = next((each for n, each in counts.items() if n.casefold() == name.casefold()), None)
    if own is None:
        raise unknown("field of numbers", name, counts)
    return np.where(own.known, np.floor(own.values), np.inf).astype(float)


def _products(pipeline: Pipeline, offers: Ints) -> Sparse:
    items, filled = pipeline.data.items, offers >= 0
    return Sparse.of(filled.sum(axis=1), items.products_of(offers[filled]), None, len(items))


def _priorities(lists: Lists) -> Ints:
    """Return a rank for each row among all the lists' rows: by source, by score, and by place.

    They rise along each list, so that its own order holds, as after boosts and pins.
    """
    scores = np.where(lists.sources < 0, lists.scores.max(axis=1, keepdims=True), lists.scores)
    sources = np.where(lists.items < 0, np.iinfo(np.int8).max, lists.sources.clip(0))
    places = np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
    ranks = np.empty(scores.size, np.int32)
    ranks[np.lexsort((places.ravel(), -scores.ravel(), sources.ravel()))] = np.arange(scores.size)
    return np.sort(ranks.reshape(scores.shape), axis=1)


def _accepted(offers: Ints, priorities: Ints, wanted: Ints, units: Floats) -> Bools:
    """Return a mask of the rows that users get, if each may have `wanted` of them."""
    last = np.full(len(units), priorities.size)  # the worst priority that each offer still takes
    while True:
        asked = (offers >= 0) & (priorities <= last[offers])
        asked &= asked.cumsum(axis=1, dtype=np.int32) <= wanted[:, None]
        order = np.lexsort((priorities[asked], offers[asked]))
        offer, priority = offers[asked][order], priorities[asked][order]
        turn = np.arange(len(offer)) - offer.searchsorted(offer) + 1
        if (turn <= units[offer]).all():
            return asked
        is_last = turn == units[offer]
        last[offer[is_last]] = priority[is_last]
