"""The examples run on a part of their raw files, and do their jobs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import nextpick

EXAMPLES = Path(__file__).parent.parent / "examples"


def output_of(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


@pytest.fixture
def model(tmp_path):
    """What `launch` serves."""
    return tmp_path / "shop.nextpick"


def test_the_shop(shared, tmp_path, launch):
    lines = pd.read_csv(shared / "data/retail/online_retail.csv.gz")
    some = lines[lines["CustomerID"] % 6 == 12347 % 6]
    some.to_csv(orders := tmp_path / "orders.csv", index=False)
    printed = output_of(sys.executable, EXAMPLES / "shop.py", orders, tmp_path)
    assert re.search(r"known users, auto .* the best baseline, recent-popular", printed)
    assert int(re.search(r"teacup is in (\d+)", printed)[1]) > 0
    lists = pd.read_csv(tmp_path / "lists.csv", dtype=str)
    assert len(lists) == 10 * lists["user_id"].nunique() > 7000
    assert not lists["title"].str.contains("POSTAGE|CARRIAGE$|Manual").any()

    address, _ = launch()
    printed = output_of(sys.executable, EXAMPLES / "shop_site.py", address)
    _, first_visit, after_buying, sold_out = re.split(r"\n.*:\n", printed)
    assert "popular now" in first_visit
    assert "REGENCY" in (best := after_buying[:38])
    assert best not in sold_out


def test_the_shops_last_month(shared, tmp_path):
    lines = pd.read_csv(shared / "data/retail/online_retail.csv.gz")
    lines[lines["CustomerID"] % 6 == 0].to_csv(orders := tmp_path / "orders.csv", index=False)
    printed = output_of(sys.executable, EXAMPLES / "shop_replay.py", orders, tmp_path / "shop", 14)
    assert "Clicks per list, best-sellers against control: it is too early to tell" in printed
    assert re.findall(r"Exit status: (\d)", printed) == ["3", "0"]
    totals = nextpick.results(tmp_path / "shop/shop.nextpick").totals
    rates = totals.pivot(index="placement", columns="variant", values="click_rate")
    assert list(rates.index) == ["cart", "home", "product"]
    assert rates["control"]["home"] > 2 * rates["best-sellers"]["home"] > 0
    assert totals["revenue"].sum() > 0


def test_the_anime_site(shared, tmp_path):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    (tmp_path / "anime.csv").symlink_to(shared / "data/anime/anime.csv")
    pd.read_csv(shared / "data/anime/rating.csv", nrows=30_000).to_csv(
        tmp_path / "rating.csv", index=False
    )
    script = EXAMPLES / "anime.sh", tmp_path
    printed = output_of("bash", *script, cwd=tmp_path, env=os.environ | path)
    assert "Samurai Champloo" in printed.partition("More like this")[2]
    assert printed.partition("one of each series")[2].count("Gintama") == 1
    assert "ease beats the best baseline" in printed
    assert {"anime.html", "bebop.png"} <= {each.name for each in tmp_path.iterdir()}


def test_a_short_year_unattended():
    printed = output_of(sys.executable, EXAMPLES.parent / "benchmarks/year.py", 20)
    assert "Exports, good: 10 accepted" in printed
