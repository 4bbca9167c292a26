"""Which offer stands for each product of a list. Of those that pass the conditions, it is

1. one that a pin names, that a boost or a preference favours, or whose options were searched for;
2. the very item that the user last bought or, failing that, last looked at;
3. the best-seller, unless their history shows a usual size, colour or other option.
"""

from functools import cache

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.products.offers import Offers
from nextpick.data.queries import Queries
from nextpick.data.words.language import tokens
from nextpick.data.words.queries import meanings_of
from nextpick.kernels.choosing import best_candidates
from nextpick.kernels.sparse import Sparse
from nextpick.lists.constraints import Constraints
from nextpick.support.arrays import Floats, Ints

# What a habit is worth, where the best-seller has 1. People keep to a size, and vary the rest.
SIZE_WORTH, OPTION_WORTH = 1000.0, 0.8


def best_offers(data: Dataset, queries: Queries, products: Ints, constraints: Constraints) -> Ints:
    """Return an offer for each of `products`, (queries, n), or -1 where there is none."""
    if not isinstance(offers := data.items.offers, Offers):
        return products
    candidates = data.items.offers_of(products.ravel())
    candidates = candidates.where(constraints.offers[candidates.columns])
    rows, (picks, recency) = candidates.columns, _picks(queries, len(offers))
    items = offers.item[rows]
    favour = constraints.favour(rows)
    if queries.has_text:
        favour = favour + _searched(data, queries, candidates.rows // products.shape[1], rows)
    facts = [favour, items, *_options(offers, rows)]
    others = len(offers.options) - len(offers.sizes)
    worth = [
        SIZE_WORTH if each in offers.sizes else OPTION_WORTH / others for each in offers.options
    ]
    return best_candidates(
        candidates.with_values(data.item_sales[items]),
        np.array(facts, float).T.copy(),
        picks,
        np.array([recency, *_options(offers, picks.columns)], float).T.copy(),
        np.array(worth, float),
    ).reshape(products.shape)


def _picks(queries: Queries, width: int) -> tuple[Sparse, Floats]:
    """Return each query's weighted items, and a rank for each: bought first, and then the newest.

    An item that the request names counts as bought just now.
    """
    if (histories := queries.recipients.by_item) is None:
        picks, recency = Sparse.empty(len(queries), width), np.empty(0)
    else:
        picks = histories.picks()
        recency = (picks.values > 0) * ((picks.values == 1) + 1 / (2 + histories.later))
    if named := queries.named_offers:
        columns, values = np.append(picks.columns, named), np.append(picks.values, [1] * len(named))
        picks = Sparse.of(np.array([len(columns)]), columns, values, width)
        recency = np.append(recency, 2 + np.arange(len(named)))
    return picks, recency


def _searched(data: Dataset, queries: Queries, asking: Ints, rows: Ints) -> Floats:
    """Return how many words of its query's text each of some offers has among its options."""
    offers, index, counts = data.items.offers, data.items.text_index, np.zeros(len(rows))
    assert isinstance(offers, Offers) and queries.texts is not None
    texts = meanings_of(index, queries.texts.tolist())
    wanted = [{stem for _, meaning in words for stem in meaning.read_as} for words in texts]
    fields = [offers.fields[name] for name in queries.searched(offers.options)]
    stems_of = cache(lambda label: index.vocabulary.stems_of(tokens(label)))
    for place, (query, row) in enumerate(zip(asking.tolist(), rows.tolist(), strict=True)):
        own = {stem for field in fields for label in field.shown(row) for stem in stems_of(label)}
        counts[place] = len(own & wanted[query] - {-1})
    return counts


def _options(offers: Offers, rows: Ints) -> list[Floats]:
    return [offers.fields[name].keys(rows) for name in offers.options]
