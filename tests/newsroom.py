"""A news site: an article every two hours, which is read for a day by those who like its desk."""

import numpy as np
import pandas as pd

START, HOUR, DAY = 1_700_000_000, 3600, 86_400


def newsroom(days=30, readers=200, seed=0):
    """The views and the articles. The desk of a reader or an article is its number modulo four."""
    rng, count = np.random.default_rng(seed), 12 * days
    published = START + 2 * HOUR * np.arange(count)
    item = np.repeat(np.arange(count), rng.integers(5, 40, count))
    desk = np.where(rng.random(len(item)) < 0.85, item % 4, rng.integers(4, size=len(item)))
    user = 4 * rng.integers(readers // 4, size=len(item)) + desk
    time = published[item] + rng.exponential(8 * HOUR, len(item)).astype(int)
    views = pd.DataFrame({"user_id": user.astype(str), "item_id": item.astype(str), "time": time})
    views = views[views["time"] < START + days * DAY].sort_values("time", ignore_index=True)
    articles = {"item_id": np.arange(count).astype(str), "published": published}
    return views, pd.DataFrame(articles)


def burst(item, users, time, **more):
    """A view by each of some users, a second apart, that ends at a time."""
    users = list(users)
    return [
        {"user_id": str(user), "item_id": item, "time": float(time - len(users) + n + 1)} | more
        for n, user in enumerate(users)
    ]
