"""What a server does before it takes requests."""

import shutil
from pathlib import Path

import pytest
from numba.core.caching import UserProvidedCacheLocator

import nextpick
from nextpick.kernels import counters


@pytest.fixture
def model(films, tmp_path):
    nextpick.train(films, out=tmp_path / "auto.nextpick")
    return tmp_path / "auto.nextpick"


def test_a_kernel_that_only_a_change_needs_is_compiled_before_the_first_request(launch, tmp_path):
    folder = tmp_path / UserProvidedCacheLocator.get_suitable_cache_subpath(counters.__file__)
    folder.mkdir()
    for compiled in Path(counters.likers_at.cache.cache_path).glob("*.kernel"):
        if "likers_at" not in compiled.name:
            shutil.copy(compiled, folder)
    launch(NUMBA_CACHE_DIR=str(tmp_path))
    assert any(folder.glob("counters.likers_at-*"))
