import os
import signal
import socket
import sys
from pathlib import Path

import boutique
import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import assert_same_lists
from shop import LINES, baskets_in, laid_out

import nextpick
from nextpick import NextpickError
from nextpick.cluster import factors, reading, workers
from nextpick.cluster.outputs import write_histories
from nextpick.models.linear import ease_weights
from nextpick.registry import build

pytestmark = pytest.mark.xdist_group("cluster")


def same(one, other):
    for ask in (
        lambda rec: rec.recommend_all(),
        lambda rec: rec.recommend(liked=[3, 4]),
        lambda rec: rec.recommend(),
        lambda rec: rec.recommend(profile={"age": 14}),
    ):
        assert_same_lists(ask(one), ask(other))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("popular", {"half_life": 30}),
        ("item-knn", {"neighbors": 20}),
        ("item-knn", {"scaling": "range"}),
        ("ease", {}),
        ("ease", {"dense_items": 1}),
        ("ease", {"rows": "seen", "most_items": 90, "damping": 0.3}),
        ("ease", {"rows": "seen", "most_items": 200, "dense_items": 1}),
        ("random-walk", {}),
        ("als", {"frequency_scaling": 0.5}),
    ],
)
def test_lists_equal_one_machines(client, files, tmp_path, monkeypatch, name, settings):
    monkeypatch.setattr(reading, "PARTITION_ROWS", 3500)
    monkeypatch.setattr(ease_weights, "CORE", 150)
    local, sharded = (
        nextpick.read(**files, keep="price < 7", cluster=where) for where in (None, client)
    )
    assert sharded.accounts[0].rows == local.accounts[0].rows
    nextpick.train(sharded, build(name, settings), out=tmp_path / "m")
    same(nextpick.load(tmp_path / "m", lazily=False), nextpick.train(local, build(name, settings)))


@pytest.mark.parametrize("beside", [False, True])
def test_products_and_sizes_are_as_on_one_machine(client, tmp_path, monkeypatch, beside):
    monkeypatch.setattr(reading, "PARTITION_ROWS", 40)
    items, lines = (
        boutique.changed(boutique.catalogue(), "sku == 'p2-M'", stock=0),
        boutique.orders(),
    )
    if beside:
        items, lines = None, lines.merge(boutique.catalogue(())[["sku", "item_group_id", "size"]])
    pl.DataFrame(lines.to_dict("list")).write_parquet(path := tmp_path / "orders.parquet")
    model = nextpick.ItemKNN(neighbors=5)
    nextpick.train(path, model, items=items, cluster=client, out=tmp_path / "m")
    local = nextpick.train(path, model, items=items).recommend_all(repeat=True)
    assert "product_id" in local
    assert_same_lists(nextpick.load(tmp_path / "m").recommend_all(repeat=True), local)


@pytest.mark.parametrize("nested", [False, True])
def test_sessions_and_guests_are_read_as_on_one_machine(client, tmp_path, monkeypatch, nested):
    monkeypatch.setattr(
        reading, "PARTITION_ROWS", 14 if nested else 40
    )  # which cuts an order in two
    buyers = LINES["buyer"].where(LINES["order"] % 3 > 0, 0)
    lines = laid_out(customer_id=buyers, order_id="order", time="when", sku="good")
    lines = pl.DataFrame(lines.to_dict("list"))
    if nested:
        lines = lines.group_by("customer_id", "time", maintain_order=True).agg(
            lines=pl.struct("sku")
        )
    lines.write_parquet(path := tmp_path / "orders.parquet")
    local, sharded = (nextpick.read(path, cluster=where) for where in (None, client))
    for told in "roles", "rows", "counts", "notes":
        assert getattr(sharded.accounts[0], told) == getattr(local.accounts[0], told)
    assert sharded.examples() == local.examples()
    nextpick.train(sharded, "popular", out=tmp_path / "m")
    stored = nextpick.load(tmp_path / "m").data
    assert stored.users.ids.tolist() == local.users.ids.tolist()
    assert (stored.is_customer.sum(), baskets_in(stored)) == (13, baskets_in(local))
    assert stored.sessions.user.tolist() == local.sessions.user.tolist()


@pytest.mark.parametrize(
    "keep", [[], ["time >= 2024-06-01"], ["age < 30", "genres lacks Horror"], ["quantity != 2"]]
)
def test_orders_are_kept_and_counted_as_on_one_machine(client, tmp_path, monkeypatch, keep):
    monkeypatch.setattr(reading, "PARTITION_ROWS", 1000)
    monkeypatch.setattr(reading, "MOST_SHARDS", 5)
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 2000)
    orders, items, users = nextpick.sample_tables(viewers=300)
    orders = orders.rename(columns={"rating": "quantity"}).astype({"user_id": str})
    orders = pd.concat([orders, orders[::7].assign(quantity=-1), orders[::9].assign(user_id="")])
    nextpick.write_table(orders, path := tmp_path / "orders.parquet")
    local, sharded = (
        nextpick.read(path, items=items, users=users[20:], keep=keep, cluster=where)
        for where in (None, client)
    )
    assert len(sharded.shards.parts) == 4
    assert local.accounts[0].rows["returned"] > 0
    for told in "rows", "counts":
        assert getattr(sharded.accounts[0], told) == getattr(local.accounts[0], told)
    assert sharded.users.ids.tolist() == local.users.ids.tolist()
    assert np.array_equal(sharded.fans, local.fans)
    with pytest.raises(NextpickError, match="Nothing is left"):
        nextpick.read(path, keep="quantity > 9", cluster=client)


def test_event_types_mean_what_they_do_on_one_machine(client, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "PARTITION_ROWS", 1000)
    rng, types = (
        np.random.default_rng(0),
        ["view", "buy", "refund", "hide", "impression", "gift", "odd"],
    )
    log = pd.DataFrame(rng.integers(1, 60, (5000, 2)), columns=["user", "item"])
    nextpick.write_table(log.assign(event=rng.choice(types, 5000)), path := tmp_path / "e.parquet")
    options = {"event_weights": {"gift": 4}, "keep": "event != odd"}
    local, sharded = (nextpick.read(path, **options, cluster=where) for where in (None, client))
    assert sharded.accounts[0].rows == local.accounts[0].rows
    ours = nextpick.train(sharded, "popular", out=tmp_path / "m").data.histories
    assert np.array_equal(ours.taste.values, local.histories.taste.values)
    np.testing.assert_equal(ours.by_action, local.histories.by_action)
    np.testing.assert_equal(ours.latest, local.histories.latest)


def test_crawlers_and_roles_in_two_parts_are_read_as_on_one_machine(client, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "PARTITION_ROWS", 30)
    row = np.arange(60)
    plays = laid_out(user="buyer", track=LINES["title"].where(row % 5 > 0, "NONE"))
    plays["artist"] = np.where(row == 1, "Other", "Band " + LINES["title"])
    plays["Date"], plays["Time"] = LINES["when"].str[:10], [f"10:{n:02}" for n in row]
    plays["user_agent"] = np.where(row > 50, "Googlebot/2.1", "okhttp/4.12")
    pl.DataFrame(plays.to_dict("list")).write_parquet(path := tmp_path / "plays.parquet")
    local, sharded = (nextpick.read(path, cluster=where) for where in (None, client))
    assert local.accounts[0].rows["from crawlers"] == 9
    for told in "roles", "rows":
        assert getattr(sharded.accounts[0], told) == getattr(local.accounts[0], told)
    assert (sharded.items.ids.tolist(), len(local.items)) == (local.items.ids.tolist(), 8)
    assert sharded.examples() == local.examples()


def test_plain_likes_make_a_file_no_larger_than_one_machines(client, tmp_path):
    likes = nextpick.sample_tables(viewers=300)[0][["user_id", "film_id"]]
    nextpick.write_table(likes, path := tmp_path / "likes.parquet")
    here = nextpick.train(nextpick.read(path), "item-knn", out=tmp_path / "here")
    there = nextpick.train(path, "item-knn", cluster=client, out=tmp_path / "there")
    assert_same_lists(there.recommend_all(), here.recommend_all())
    assert (tmp_path / "there").stat().st_size < 1.01 * (tmp_path / "here").stat().st_size


def test_a_killed_worker_changes_nothing(client, files, tmp_path, monkeypatch):
    calm = nextpick.train(files["events"], "als", cluster=client, out=tmp_path / "calm")
    calls, solve = iter(range(100)), factors.ShardedUsers.solve
    victim = min(client.run(os.getpid).values())

    def killing(*arguments):
        if next(calls) == 3:
            os.kill(victim, signal.SIGKILL)
        return solve(*arguments)

    monkeypatch.setattr(factors.ShardedUsers, "solve", killing)
    shaken = nextpick.train(files["events"], "als", cluster=client, out=tmp_path / "shaken")
    client.wait_for_workers(2, timeout=60)
    assert victim not in client.run(os.getpid).values()
    assert np.array_equal(shaken.model.user_vectors, calm.model.user_vectors)


def test_the_commands_write_lists_and_histories_as_parquet(client, files, cli):
    address = client.scheduler.address
    cli(
        "train",
        files["events"],
        "--model",
        "item-knn",
        "--cluster",
        address,
        "--histories",
        "histories",
        "--out",
        "m",
    )
    cli("recommend", "m", "--all", "-k", 3, "--exclude", 5, "--cluster", address, "--out", "lists")
    rec = nextpick.load("m")
    assert len(list(Path("lists").iterdir())) == 2
    assert_same_lists(
        pd.DataFrame(pl.read_parquet("lists").to_dicts()), rec.recommend_all(3, exclude=5)
    )
    assert np.array_equal(nextpick.read("histories").histories.rating, rec.data.histories.rating)
    assert (
        "exists"
        in cli("recommend", "m", "--all", "--cluster", address, "--out", "lists", status=2).err
    )


def test_lists_appear_whole_or_not_at_all(client, films, tmp_path, monkeypatch):
    nextpick.train(films, "popular").save(tmp_path / "m")
    monkeypatch.setattr("nextpick.cluster.outputs._stamp", lambda path: (0, 0))
    with pytest.raises(NextpickError, match="changed"):
        nextpick.write_lists(tmp_path / "m", tmp_path / "lists", cluster=client)
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


@pytest.mark.parametrize(
    ("job", "task"),
    [
        ("lists", "write_lists"),
        ("histories", "write_history"),
        ("train", "merge"),
        ("train", "step"),
        ("tune", "trial"),
    ],
)
def test_a_cancelled_task_is_an_error_and_leaves_nothing(
    client, files, films, tmp_path, monkeypatch, job, task
):
    model, out = tmp_path / "m", tmp_path / "out"
    nextpick.train(films, "popular", out=model)
    jobs = {
        "lists": lambda: nextpick.write_lists(model, out, cluster=client),
        "histories": lambda: write_histories(nextpick.read(**files, cluster=client), out),
        "train": lambda: nextpick.train(files["events"], "als", cluster=client, out=out),
        "tune": lambda: nextpick.tune(films, "item-knn", 2, cluster=client),
    }
    submit, cancelled = client.submit, []

    def cancelling_one(*arguments, key):
        future = submit(*arguments, key=key)
        if key.startswith(f"{task}-") and not cancelled:
            cancelled.append(future)
            future.cancel()
        return future

    monkeypatch.setattr(client, "submit", cancelling_one)
    with pytest.raises(NextpickError, match="cancelled"):
        jobs[job]()
    assert list(tmp_path.iterdir()) == [model]


def test_trials_run_on_the_workers(client, films, files, monkeypatch):
    monkeypatch.setattr("nextpick.auto.tuning.run_here", lambda *_: pytest.fail("a trial ran here"))
    assert (
        nextpick.tune(films, nextpick.ItemKNN(neighbors=1, shrink=0), 4, cluster=client).neighbors
        == 1
    )
    sharded = nextpick.read(**files, cluster=client)
    for name in "ease", "session-knn":
        assert nextpick.tune(sharded, name, 2).name == name


def test_mistakes_are_found_before_any_work(client, files, cli, monkeypatch):
    def refusal(events=files["events"], model="als", address=client.scheduler.address):
        return cli(
            "train", events, "--model", model, "--cluster", address, "--out", "m", status=2
        ).err

    Path("log.csv").write_text("user,item\n1,2\n")
    assert "as Parquet" in refusal(events="log.csv")
    assert "cannot see" in refusal(events="elsewhere")
    for model in "svd", "graph-filter", "session-knn", "user-knn":
        assert "does not train on a cluster" in refusal(model=model)
    monkeypatch.setattr(workers, "PATIENCE", 0.5)
    with socket.socket() as ours:  # bound, so nothing else can be there
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert "No Dask scheduler answers" in refusal(address=address)
        ours.listen()  # and now silent, as the dashboard's port would be
        assert "No Dask scheduler answers" in refusal(address=address)
    with pytest.raises(NextpickError, match="user-knn does not train"):
        nextpick.evaluate(
            files["events"], nextpick.Recent(parts=[nextpick.UserKNN()]), cluster=client
        )
    with pytest.raises(NextpickError, match="folder of Parquet"):
        nextpick.write_lists("m", "lists.csv", cluster=client)
    monkeypatch.setattr(workers, "__version__", "0.0.1")
    assert "Install the same" in refusal()
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in refusal()
    assert not Path("m").exists()
