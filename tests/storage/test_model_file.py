import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import boutique
import numpy as np
import pytest
from cases import assert_same_lists, small

import nextpick
from nextpick import NextpickError
from nextpick.storage import model_file


@pytest.fixture
def path(tmp_path):
    nextpick.train(small(), "item-knn").save(tmp_path / "m.nextpick")
    return tmp_path / "m.nextpick"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_it_holds_only_json_and_plain_arrays_and_is_reproducible(path):
    for name, content in members(path).items():
        assert (
            json.loads(content) is not None
            if name.endswith(".json")
            else np.load(io.BytesIO(content)).ndim
        )
    # A file records when its catalogue was read, and is otherwise the same at any time.
    data, then = small(), nextpick.load(path).data.items
    data.items.written_at, data.items.read_at = then.written_at, then.read_at
    nextpick.train(data, "item-knn").save(path.with_name("again"))
    assert path.with_name("again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("share", [0, 0.3, 0.99])
def test_a_cut_off_file_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(NextpickError, match="damaged"):
        nextpick.load(path)


def test_a_flipped_bit_is_found(path):
    content, values = bytearray(path.read_bytes()), members(path)["model/nearest/values.npy"]
    content[content.index(values) + len(values) - 3] ^= 1
    path.write_bytes(content)
    with pytest.raises(NextpickError, match="CRC"):
        nextpick.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    contents = members(path)
    rewrite(
        path,
        contents | {"model.json": json.dumps(json.loads(contents["model.json"]) | {"format": 99})},
    )
    with pytest.raises(NextpickError, match=r"newer nextpick.*Upgrade"):
        nextpick.load(path)


@pytest.mark.parametrize("spoil", ["too high", "negative", "shorter", "pickled"])
def test_no_spoiled_index_array_gets_past_loading(path, spoil):
    contents = members(path)
    arrays = {
        name: np.load(io.BytesIO(each)) for name, each in contents.items() if name.endswith(".npy")
    }
    indices = {
        name: array for name, array in arrays.items() if array.dtype.kind == "i" and array.size
    }
    assert len(indices) > 5
    for name, array in indices.items():
        spoiled = {
            "too high": array + 10**6,
            "negative": array - 10**6,
            "shorter": array[1:],
            "pickled": array.astype(object),
        }
        rewrite(path, contents | {name: as_npy(spoiled[spoil])})
        with pytest.raises(NextpickError, match="damaged"):
            nextpick.load(path)


def test_large_arrays_are_read_and_checked_when_first_needed(path, monkeypatch):
    monkeypatch.setattr(model_file, "READ_AT_ONCE", 0)
    monkeypatch.setattr(model_file, "SMALL_FIELD", 0)
    contents, name = members(path), "data/histories/taste/columns.npy"
    rewrite(path, contents | {name: as_npy(np.load(io.BytesIO(contents[name])) + 99)})
    rec = nextpick.load(path)
    assert rec.recommend(liked="a", k=1)["item_id"].tolist() == ["b"]
    with pytest.raises(NextpickError, match="out of range"):
        rec.recommend("u1")


def test_only_a_file_with_a_large_array_leaves_fields_unread(path, monkeypatch):
    monkeypatch.setattr(model_file, "SMALL_FIELD", 0)
    assert "nearest" in vars(nextpick.load(path).model)
    monkeypatch.setattr(model_file, "READ_AT_ONCE", max(map(len, members(path).values())) - 1)
    assert "nearest" not in vars(nextpick.load(path).model)


def test_a_lazily_loaded_model_can_be_saved_over_its_own_file(path, monkeypatch):
    monkeypatch.setattr(model_file, "READ_AT_ONCE", 0)
    monkeypatch.setattr(model_file, "SMALL_FIELD", 0)
    expected = nextpick.load(path).recommend_all()
    nextpick.load(path).save(path)
    assert_same_lists(nextpick.load(path).recommend_all(), expected)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch, failure):
    def fail(*_, **__):
        raise failure

    before, rec = path.read_bytes(), nextpick.train(small(), "popular")
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises((KeyboardInterrupt, NextpickError)):
        rec.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_reading_a_model_needs_no_other_import(tmp_path):
    boutique.trained().save(tmp_path / "m.nextpick")
    code = (
        "import sys, nextpick.records as r, nextpick.loading as m; m.read_model(sys.argv[1]);"
        "print(*r.Record.kinds)"
    )
    known = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "m.nextpick"], text=True
    )
    stored = json.loads(Path(__file__).with_name("format-3.json").read_text())
    assert set(stored) <= set(known.split())
