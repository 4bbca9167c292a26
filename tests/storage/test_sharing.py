import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nextpick
from nextpick.kernels import sharing
from nextpick.kernels.sharing import shared, sharing_through
from nextpick.loading import read_model
from nextpick.storage import narrowing
from nextpick.storage.narrowing import narrowed, widened


def test_workers_map_one_file_and_keep_their_changes_to_themselves(tmp_path):
    array = np.arange(200_000, dtype=np.float32).reshape(-1, 8)
    with sharing_through(tmp_path):
        one, other = shared(array), shared(array.copy())
    assert len(list(tmp_path.iterdir())) == 1
    one[5] = -1
    assert (other == array).all()
    del one
    gc.collect()
    assert not list(tmp_path.iterdir())
    assert (other == array).all()


def test_an_array_stays_private_where_it_cannot_be_shared(tmp_path):
    array = np.ones(200_000)
    with sharing_through(tmp_path / "missing"):
        assert shared(array) is array
    assert shared(array) is array


@pytest.mark.parametrize("name", ["als", "item-knn", "ease"])
def test_a_shared_model_learns_and_outlives_its_file(name, films, tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "LEAST_BYTES", 1)
    path, folder = tmp_path / "m.nextpick", tmp_path / "arrays"
    folder.mkdir()
    nextpick.train(films, name, out=path)
    private = read_model(path, lazily=False)
    with sharing_through(folder):
        mapped = read_model(path, lazily=False)
        mapped.recommend(7)
    assert list(folder.iterdir())
    path.write_bytes(b"")
    for each in private, mapped:
        each.add_events([{"user_id": "7", "item_id": "3", "rating": 5}])
    assert mapped.recommend(7).equals(private.recommend(7))
    del mapped, each
    gc.collect()
    assert not list(folder.iterdir())


@given(
    st.sampled_from(narrowing.WIDE_TYPES),
    st.sampled_from(
        [0, -1, 127, 255, 256, -129, 65_535, 65_536, 2**24 + 1, 2**32, 0.5, 0.1, np.nan]
    ),
    st.integers(0, 4999),
)
def test_narrowing_loses_nothing(kind, odd, place):
    array = np.arange(5000).astype(kind) % 100
    with np.errstate(invalid="ignore"):
        array[place] = np.array(odd).astype(kind)
    stored, holds = narrowed(array)
    again = widened(stored, holds)
    assert again.dtype == array.dtype
    assert np.array_equal(again, array, equal_nan=True)
    assert stored.itemsize == 1 or odd not in (0, -1, 127, 255)
