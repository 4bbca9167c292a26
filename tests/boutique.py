"""A made-up clothes shop: 12 products in three sizes and two markets, and 30 customers."""

import itertools

import numpy as np
import pandas as pd

import nextpick

WORDS = [
    "Amber",
    "Birch",
    "Cedar",
    "Dune",
    "Elm",
    "Fern",
    "Glen",
    "Heath",
    "Iris",
    "Jade",
    "Kelp",
    "Lark",
]
SIZES = ["S", "M", "L"]


def catalogue(markets=("DE", "SE")):
    rows = [
        {
            "sku": f"p{n}-{size}",
            "item_group_id": f"p{n}",
            "title": f"{word} {'Dress' if n < 6 else 'Coat'} - {size}",
            "category": "dress" if n < 6 else "coat",
            "size": size,
            "country": country,
            "price": (10 + n + SIZES.index(size) / 2) * (10 if country == "SE" else 1),
            "stock": 5,
        }
        for (n, word), size, country in itertools.product(enumerate(WORDS), SIZES, markets or [""])
    ]
    return pd.DataFrame(rows).drop(columns=[] if markets else "country")


def orders():
    """Each customer keeps to one size, most of them to M, and to dresses or to coats."""
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"p{product}-{'MMMSL'[user % 5]}", "purchase", 1_700_000_000 + 86_400 * day)
        for user in range(30)
        for day, product in enumerate(rng.choice(6, 3, replace=False) + 6 * (user % 2))
    ]
    return pd.DataFrame(rows, columns=["user_id", "sku", "event", "time"])


def trained(items=None, model="item-knn", events=None, **options):
    items = catalogue() if items is None else items
    return nextpick.train(orders() if events is None else events, model, items=items, **options)


def changed(items, query, **values):
    items = items.copy()
    for name, value in values.items():
        items.loc[items.eval(query), name] = value
    return items
