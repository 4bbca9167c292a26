import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster

import nextpick


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Events with repeats, anonymous and bad rows, in files that each hold many users."""
    folder = tmp_path_factory.mktemp("shop")
    ratings, items, users = nextpick.sample_tables(viewers=400)
    ratings = pd.concat([ratings, ratings[::9].assign(rating=2)], ignore_index=True).astype(
        {"user_id": "Int64", "film_id": "Int64"}
    )
    ratings.loc[::50, "user_id"], ratings.loc[7, "film_id"] = None, None
    (folder / "events").mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(ratings)), 3)):
        pl.DataFrame(
            {
                n: [None if pd.isna(c) else c for c in cells]
                for n, cells in ratings.iloc[rows].items()
            }
        ).write_parquet(folder / f"events/{number}.parquet")
    return {"events": folder / "events", "items": items, "users": users}
