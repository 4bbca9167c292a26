import io
import json
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from cases import F, catalogue, events

import nextpick

TITLES = ["=1+1", "<script>", "[bold]x[/bold]", "\x1b[31mred", "-5", "@cmd"]


@pytest.fixture
def trained(cli):
    events(F).to_csv("log.csv", index=False)
    catalogue(dict.fromkeys("abcdef", "x")).assign(title=TITLES).to_csv("items.csv", index=False)
    printed = cli("train", "log.csv", "--items", "items.csv", "--model", "item-knn", "--out", "m")
    assert printed.out == ""
    assert "12 used" in printed.err
    return cli


def test_every_format_holds_the_same_rows(trained):
    rows = json.loads(trained("recommend", "m", "--all", "--format", "json").out)
    assert list(rows[0]) == ["user_id", "rank", "item_id", "title", "score", "source", "reason"]
    expected = pd.DataFrame(rows)
    for name in "out.csv", "out.jsonl", "out.parquet":
        trained("recommend", "m", "--all", "--out", name)
    verbatim = (
        pd.read_json("out.jsonl", lines=True),
        pd.DataFrame(pl.read_parquet("out.parquet").to_dicts()),
    )
    escaped = (
        pd.read_csv("out.csv"),
        pd.read_csv(io.StringIO(trained("recommend", "m", "--all", "--format", "csv").out)),
    )
    for frame in verbatim + escaped:
        assert frame["item_id"].tolist() == expected["item_id"].tolist()
        assert frame["score"].tolist() == pytest.approx(expected["score"].tolist())
    assert all(set(frame["title"]) == set(TITLES) for frame in verbatim)
    assert all(set(frame["title"]) == {"'=1+1", "'@cmd", *TITLES[1:5]} for frame in escaped)


def test_ids_read_back_unchanged_from_csv(tmp_path):
    odd = ["=SUM(A1)", "'=x", "-aB3_9", "@alice", "+44", "007"]
    nextpick.write_table(pd.DataFrame({"user_id": "u", "item_id": odd}), tmp_path / "out.csv")
    assert set(nextpick.read(tmp_path / "out.csv").items.ids) == set(odd)
    assert pd.read_csv(tmp_path / "out.csv")["item_id"].tolist() == ["'=SUM(A1)", "''=x", *odd[2:]]


def test_titles_stay_text_in_the_terminal(trained):
    printed = trained("recommend", "m").out
    assert "[bold]x[/bold]" in printed
    assert "\\x1b[31mred" in printed
    assert "\x1b" not in printed + trained("similar", "m", "--item", "31mred!x", status=2).err


@pytest.mark.parametrize(
    "content", ["user_id\nu5\nu1\n", "u5\nu1\n", "item,customer\nz,u5\nz,u1\nz,u5\n"]
)
def test_users_from_a_file(trained, content):
    Path("who.csv").write_text(content)
    rows = json.loads(
        trained("recommend", "m", "--users-from", "who.csv", "-k", 1, "--format", "json").out
    )
    assert [row["user_id"] for row in rows] == ["u5", "u1"]


def test_inspect_describes_data_and_models(trained):
    described = trained("inspect", "log.csv", "--items", "items.csv").out
    assert all(
        part in described
        for part in ["Roles:", "Sparsity: 60%", "Long tail", "Cold items", "Time span"]
    )
    assert "Model: ItemKNN(shrink=10.0, keeper='candidate')" in trained("inspect", "m").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train missing.csv --out m", "no file missing.csv"),
        ("train log.csv --column item=itme_id --out m", "Did you mean 'item_id'"),
        ("train log.csv --column thing=1 --out m", "Unknown role"),
        ("train log.csv --model itemknn --out m", "Did you mean 'item-knn'"),
        ("train log.csv --model item-knn --set neighbours=5 --out m", "Did you mean 'neighbors'"),
        ("train log.csv --model item-knn --set neighbors=0 --out m", "greater than or equal to 1"),
        ("train log.csv --model item-knn --set shrink=nan --out m", "finite"),
        ("train log.csv --set neighbors --out m", "NAME=VALUE"),
        ("train log.csv --config log.csv --out m", "not valid TOML"),
        ("train log.csv --keep rating>9 --out m", "Nothing is left"),
        ("train log.csv --out log.csv", "is not a model"),
        ("train log.csv --out nowhere/m", "no folder"),
        ("train log.csv --threads 0 --out m", "1 or more"),
        ("train --out m", "nothing to read"),
        ("recommend log.csv", "not a nextpick model"),
        ("recommend m --where colour=red", "Unknown field"),
        ("recommend m -k 0", "1 or more"),
        ("recommend m --all --liked a", "for one list"),
        ("recommend m --out lists.txt", ".csv, .parquet or .jsonl"),
        ("recommend m --users-from log.csv --out log.csv", "overwrite"),
        ("similar m --user nobody", "No user has"),
        ("similar m", "--item"),
    ],
)
def test_a_mistake_gets_one_message_and_loses_nothing(trained, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = trained(*command.split(), status=2)
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_is_labelled_and_its_commands_work(cli, monkeypatch):
    printed = cli("demo", "--out", "sample").out
    assert "generated sample" in printed.splitlines()[0]
    monkeypatch.chdir("sample")
    commands = [
        line[len("$ nextpick ") :]
        for line in printed.splitlines()
        if line.startswith("$ nextpick rec")
    ]
    assert len(commands) >= 3
    for command in commands:
        assert json.loads(cli(*shlex.split(command), "--format", "json").out)[0]["title"] in printed


def test_the_demo_serves_with_the_key_in_the_environment(cli, monkeypatch):
    served = []
    import_module("nextpick.cli.serve")  # now, or it would keep the stand-in for good
    monkeypatch.setattr("nextpick.server.running.serve", lambda setup, **_: served.append(setup))
    monkeypatch.setenv("NEXTPICK_API_KEY", "a key of enough characters")
    cli("demo", "--serve")
    assert [setup.key for setup in served] == ["a key of enough characters"]


def test_help_imports_nothing_heavy():
    printed = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nextpick", "--help"],
        capture_output=True,
        text=True,
    )
    assert "recommend" in printed.stdout
    assert "numpy" not in printed.stderr


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ("train a.csv b.csv --out m", "after --items"),
        ("recommend m --liked 1 2", "repeat it"),
        ("recommend m --usr 1", "See nextpick recommend --help"),
    ],
)
def test_a_stray_word_gets_its_likely_cure(cli, words, cure):
    assert cure in cli(*words.split(), status=2).err
