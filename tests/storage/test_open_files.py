"""Windows refuses to rename, replace or delete a file that is open. Here Linux does so too."""

import errno
import gzip
import os
import re
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from asking import eventually, post
from cases import free_port

import nextpick
from nextpick import NextpickError
from nextpick.feedback.store import Store
from nextpick.storage import atomic, model_file


def held_files():
    """What this process and those that it has started have open or mapped."""
    for process in psutil.Process(), *psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            yield from (each.path for each in process.open_files())
            yield from re.findall("/.*", Path(f"/proc/{process.pid}/maps").read_text())


@pytest.fixture(autouse=True)
def as_on_windows(monkeypatch):
    def refusing(function):
        def checked(*paths, dir_fd=None):
            folder = Path() if dir_fd is None else Path(f"/proc/self/fd/{dir_fd}")
            if {str((folder / path).resolve()) for path in paths} & set(held_files()):
                raise PermissionError(errno.EACCES, "Access is denied")
            return function(*(folder / path for path in paths))

        return checked

    for name in "replace", "rename", "unlink":
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    monkeypatch.delattr(os, "pread")
    monkeypatch.setattr(model_file, "READ_AT_ONCE", 0)  # as in a large model
    monkeypatch.setattr(model_file, "SMALL_FIELD", 0)


@pytest.fixture
def model(cli, tmp_path):
    nextpick.sample_tables(viewers=80)[0].to_csv("ratings.csv", index=False)
    cli("train", "ratings.csv", "--model=item-knn", "--out=m.nextpick")
    return tmp_path / "m.nextpick"


def test_a_loaded_model_is_saved_in_its_own_place(model):
    rec = nextpick.load(model)
    rec.add_events([{"user_id": "ada", "item_id": 12, "rating": 5}])
    rec.save(model)
    assert nextpick.load(model).recommend("ada").equals(rec.recommend("ada"))


def test_a_loaded_model_keeps_its_answers_when_its_file_is_replaced(model, cli):
    expected, rec = nextpick.load(model, lazily=False).recommend_all(), nextpick.load(model)
    assert str(model) in held_files()
    cli("train", "ratings.csv", "--model=popular", "--out", model)
    assert nextpick.load(model).model.name == "popular"
    assert rec.recommend_all().equals(expected)


def test_retraining_replaces_the_model_and_the_previous_one(model, cli):
    assert "Replaced" in cli("retrain", model).err
    before, previous = model.stat().st_ino, nextpick.load(f"{model}.previous")
    assert nextpick.retrain(model).recommend(7).equals(previous.recommend(7))
    assert model.stat().st_ino != before


def test_a_running_server_lets_its_model_be_retrained(model, cli, launch, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        "from nextpick.storage import model_file as m; m.READ_AT_ONCE = m.SMALL_FIELD = 0"
    )
    paths = os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])
    address, _ = launch("--workers=2", PYTHONPATH=paths)
    with httpx.Client(base_url=address, timeout=60) as client:
        post(client, "events", {"user_id": "ada", "item_id": 12, "rating": 5})
        cli("retrain", model)
        assert nextpick.load(model, database=False, lazily=False).knows("ada")
        assert eventually(lambda: 'outcome="adopted"' in client.get("/metrics").text)


def test_a_damaged_model_is_not_held_open(model):
    model.write_bytes(model.read_bytes().replace(b"NUMPY", b"NUMPX"))
    with suppress(NextpickError):
        nextpick.load(model, lazily=False)
        pytest.fail("it was not refused")
    assert str(model) not in held_files()


def test_another_reader_is_waited_for_but_not_for_ever(model, monkeypatch):
    rec, before = nextpick.load(model, lazily=False), model.stat().st_ino
    with model.open("rb") as reader:
        monkeypatch.setattr(atomic, "sleep", lambda _: None)
        with pytest.raises(NextpickError, match="another program has it open"):
            rec.save(model)
        assert (model.stat().st_ino, list(model.parent.glob(".*.part"))) == (before, [])
        monkeypatch.setattr(atomic, "sleep", lambda _: reader.close())
        rec.save(model)
    assert model.stat().st_ino != before


def test_a_server_that_has_stopped_leaves_its_files_free(model, cli, monkeypatch):
    def work(_):  # Prometheus never closes its files
        counters.append(Path(os.environ["PROMETHEUS_MULTIPROC_DIR"], "counter").open("w"))  # noqa: SIM115

    counters, store = [], Store(f"{model}.feedback.db")
    monkeypatch.setattr("nextpick.server.running._work", work)
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", "")  # so that what serve sets is undone
    monkeypatch.setattr("tempfile.tempdir", str(model.parent))
    cli("serve", model, "--port", free_port())
    counters[0].close()
    store.close()
    assert not [path for path in held_files() if path.startswith(str(model))]


@pytest.mark.parametrize(
    "content",
    [
        "user,item\r\nu,é\r\n",
        "user  item\nu  é\n",
        '{"user": "u", "item": "é"}\n',
        '{"user": "u", "item": "é"}\n{"user": "v", "item": "é", "more": [1]}\n',
    ],
)
def test_reading_closes_its_copies_before_it_deletes_them(tmp_path, monkeypatch, content):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (path := tmp_path / "log.gz").write_bytes(gzip.compress(content.encode()))
    assert nextpick.read(path).items.ids.tolist() == ["é"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["lists.csv", "lists.jsonl", "lists.parquet"])
def test_a_table_is_closed_before_it_gets_its_name(model, cli, name):
    cli("recommend", model, "--all", "--out", name)
    assert Path(name).stat().st_size
