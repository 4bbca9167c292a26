import os
import sqlite3
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from asking import eventually

import nextpick
from nextpick.feedback.store import Store
from nextpick.live.changes import Event, FieldChange
from nextpick.recipe import recipe_of, unfitted
from nextpick.registry import MODELS, build
from nextpick.retraining.outcome import last_outcome
from nextpick.support.database_urls import recordable, with_password

RULE = "age < 18: genres lacks Horror"


@pytest.fixture
def ratings(cli):
    ratings, films, viewers = nextpick.sample_tables(viewers=600)
    films.to_csv("films.csv", index=False)
    viewers.to_csv("viewers.csv", index=False)
    return ratings


@pytest.fixture
def model(cli, ratings, tmp_path):
    """Trained on the first 80% of the ratings."""
    export(ratings[: len(ratings) * 4 // 5])
    tables = "ratings.csv", "--items", "films.csv", "--users", "viewers.csv"
    options = "--model", "ease", "--set", "regularization=90", "--keep", "price < 9", "--rule", RULE
    cli("train", *tables, *options, "--out", "m.nextpick")
    return tmp_path / "m.nextpick"


def export(ratings):
    ratings.to_csv("ratings.csv", index=False)


def test_it_repeats_the_training_with_new_data_and_the_feedback(cli, model, ratings, monkeypatch):
    before = model.read_bytes()
    Store(f"{model}.feedback.db").add_events([Event("ada", "12", 5, None, 1.7e9)])
    export(ratings)
    data = nextpick.read("ratings.csv", items="films.csv", users="viewers.csv", keep="price < 9")
    data = nextpick.with_feedback(data, f"{model}.feedback.db")
    rules = nextpick.Knowledge(rules=[RULE])
    expected = nextpick.train(data, nextpick.EASE(regularization=90), knowledge=rules)
    monkeypatch.chdir("/")
    assert "a new training has NDCG@10" in cli("retrain", model).err
    assert nextpick.load(model, database=False).recommend_all().equals(expected.recommend_all())
    assert Path(f"{model}.previous").read_bytes() == before
    assert last_outcome(model).ending == "replaced"
    assert "Too little is new" in cli("retrain", model).err
    assert "feedback of a store" in cli("retrain", model, "--database", "none", status=3).err


def shuffled(ratings):
    return ratings.assign(film_id=np.random.default_rng(0).permutation(ratings["film_id"]))


@pytest.mark.parametrize(
    ("broken", "why"),
    [
        (lambda ratings: ratings[:2000], "events, where it had"),
        (lambda ratings: ratings[: len(ratings) * 7 // 10], "the events end on"),
        (lambda ratings: ratings.drop(columns="rating"), "no longer have a column for the rating"),
        (shuffled, "of the earlier pairs"),
        (lambda r: r.assign(rating=r["rating"].where(r.index % 9 == 0, 1)), "likes, where it had"),
        # Old likes have moved to other ratings, which no count shows.
        (
            lambda r: r.assign(
                rating=np.where(r.index < 0.85 * len(r), 7 - r["rating"].clip(2), r["rating"])
            ),
            "a new training is worse",
        ),
    ],
)
def test_a_broken_export_leaves_the_file_alone(cli, model, ratings, broken, why):
    before = model.read_bytes()
    export(broken(ratings))
    assert why in cli("retrain", model, status=3).err
    assert (model.read_bytes(), last_outcome(model).ending) == (before, "refused")
    cli("retrain", model, "--force")
    assert model.read_bytes() != before == Path(f"{model}.previous").read_bytes()


@pytest.mark.parametrize(
    ("file", "broken", "why"),
    [
        ("films.csv", lambda films: films.drop(columns="blurb"), "items' field blurb is gone"),
        ("viewers.csv", lambda v: v.assign(age=v["age"].where(v.index < 9)), "age has lost most"),
    ],
)
def test_a_lost_field_leaves_the_file_alone(cli, model, file, broken, why):
    broken(pd.read_csv(file)).to_csv(file, index=False)
    assert why in cli("retrain", model, status=3).err


def test_a_posted_value_stands_until_the_catalogue_is_written_again(cli, model):
    Store(f"{model}.feedback.db").change_items([FieldChange("1", "price", 8.5, "number")])
    cli("retrain", model)
    assert nextpick.load(model).item(1)["price"] == 8.5
    Path("films.csv").touch()
    cli("retrain", model)
    assert nextpick.load(model).item(1)["price"] == 4.99


def test_labelled_rows_lose_their_forgotten_users_too(cli, ratings):
    export(
        ratings.assign(clicked=(ratings["rating"] > 3) * 1, hour=ratings.index % 3).drop(
            columns="rating"
        )
    )
    cli("train", "ratings.csv", "--column", "label=clicked", "--model", "popular", "--out", "m")
    Store("m.feedback.db").forget("5")
    cli("retrain", "m")
    assert [nextpick.load("m", database=False).knows(user) for user in "56"] == [False, True]


def test_what_cannot_be_repeated_is_said(cli, model, films):
    nextpick.train(films, "popular", out="from-frames")
    assert "does not record how" in cli("retrain", "from-frames", status=2).err
    amended = nextpick.load(model)
    amended.add_items([{"item_id": "new"}])
    amended.save("amended")
    with pytest.raises(nextpick.Refused, match="add_items"):
        nextpick.retrain("amended")
    Path("ratings.csv").unlink()
    assert "There is no file" in cli("retrain", model, status=2).err
    assert last_outcome(model).ending == "failed"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in MODELS),
        ("hybrid", {"als": {"factors": 8, "weight": 2}, "content": 1}),
    ],
)
def test_a_recipe_gives_the_same_model(films, name, settings):
    model = build(name, settings)
    assert repr(unfitted(recipe_of(films.copy_with(origin={}), model, None, 0)["model"])) == repr(
        model
    )


def test_no_password_is_recorded():
    url = "postgresql://ann:s3@cr#et@db/shop?sslmode=require&sslpassword=s3#select * from orders"
    assert recordable(url) == "postgresql://ann:***@db/shop?sslmode=require#select * from orders"
    assert "s3" not in recordable("postgresql://ann@db/shop?password=s3#orders")
    assert with_password(recordable(url), "a@b").startswith("postgresql://ann:a%40b@db/")
    assert with_password(recordable(url), None).startswith("postgresql://ann@db/")


def test_it_reads_a_database_again(cli, ratings, monkeypatch, tmp_path):
    with sqlite3.connect("shop.db") as connection:
        ratings.to_sql("ratings", connection, index=False)
    cli("train", "sqlite:///shop.db#ratings", "--model", "popular", "--out", "m")
    monkeypatch.chdir("/")
    assert "Replaced" in cli("retrain", tmp_path / "m").err


def test_a_server_retrains_on_its_schedule_and_reports_it(model, ratings, launch):
    export(ratings)
    os.utime(model, (0, 0))
    address, _ = launch("--retrain-every", "1h")
    httpx.get(f"{address}/v1/recommend?user=nobody&k=3")

    def metric(name):
        lines = httpx.get(f"{address}/metrics").text.splitlines()
        return next((float(each.split()[-1]) for each in lines if each.startswith(name)), None)

    assert any(
        eventually(lambda: metric('nextpick_last_retrain{outcome="replaced"}')) for _ in range(9)
    )
    assert eventually(lambda: 0 < metric("nextpick_model_age_seconds") < 600)
    assert metric("nextpick_fallback_row_share") == 1
    assert "pid=" not in httpx.get(f"{address}/metrics").text


def test_a_moving_window_does_not_favour_the_served_model(tmp_path):
    """Each customer keeps to a few items, so those that left the window are their likeliest."""
    rng = np.random.default_rng(0)
    users, days = rng.integers(400, size=12_000), np.arange(12_000) / 1000
    items = users % 6 * 20 + rng.geometric(0.15, len(users))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    log = pd.DataFrame({"user_id": users, "item_id": items, "time": times.floor("s")})
    log[days < 6].to_csv(export := tmp_path / "orders.csv", index=False)
    nextpick.train(export, "item-knn", out=tmp_path / "m")
    log[(days >= 4) & (days < 10)].to_csv(export, index=False)
    assert nextpick.retrain(tmp_path / "m").data.newest > times[9000].timestamp()
