"""What kernels need of the private parts of Numba."""

import json
import os
import re
import subprocess
import sys
from unittest.mock import Mock

import numba
import numpy as np
import psutil
import pytest
import recording_calls as recording

from nextpick.kernels import ahead, cache, jit
from nextpick.kernels.jit import span
from nextpick.kernels.signatures import described, named, typed
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.timelines import LIKE


def tripled(numbers):
    found = np.zeros(len(numbers), numbers.dtype)
    for place in span(0, len(numbers)):
        found[place] = 3 * numbers[place]
    return found


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def test_each_signature_has_a_file_that_a_later_process_uses(folder):
    for _ in range(2):
        kernel = jit.kernel(tripled)
        for kind in np.int32, np.float64:
            assert kernel(np.arange(3, dtype=kind)).tolist() == [0, 3, 6]
    assert (len(kernel.stats.cache_hits), len(kernel.stats.cache_misses)) == (2, 0)
    assert len(list(folder.rglob("*.kernel"))) == 2


def test_a_file_that_is_cut_off_or_outdated_is_made_again(folder, monkeypatch):
    jit.kernel(tripled)(np.ones(1))
    (file,) = folder.rglob("*.kernel")
    file.write_bytes(file.read_bytes()[:100])
    assert jit.kernel(tripled)(np.ones(1)).tolist() == [3]
    assert file.stat().st_size > 100
    monkeypatch.setattr(cache, "_edition", lambda: "later")
    assert jit.kernel(tripled)(np.ones(1)).tolist() == [3]
    assert ["later" in each.name for each in folder.rglob("*.kernel")] == [True]


def test_a_filled_folder_serves_when_it_is_read_only(folder, monkeypatch):
    jit.kernel(tripled)(np.ones(1))
    monkeypatch.setattr("tempfile.TemporaryFile", Mock(side_effect=PermissionError))  # Numba's test
    kernel = jit.kernel(tripled)
    assert (kernel(np.ones(1)).tolist(), len(kernel.stats.cache_hits)) == ([3], 1)


def test_a_programs_own_numba_code_works_after_a_kernel_was_compiled(folder):
    jit.kernel(tripled)(np.ones(2, np.int16))
    own = numba.njit(lambda count: np.zeros(count, np.int16).sum() + count)
    for_c = numba.cfunc("float64(float64)")(lambda number: number + np.zeros(1, np.int16)[0])
    assert (own(4), for_c.ctypes(2.5)) == (4, 2.5)


def test_a_loop_that_calls_helpers_counts_no_references(folder):
    """Each count is an atomic instruction, and they would slow the loop tenfold."""
    call = next(each for each in ahead.usual_calls("train") if each.kernel.endswith("._solve"))
    kernel, kinds = jit.kernel(named(call.kernel).py_func), tuple(map(typed, call.arguments))
    kernel.compile(kinds)
    functions = kernel.overloads[kinds].library.get_defined_functions()
    (solve,) = [str(each) for each in functions if re.match("_ZN8nextpick.*6_solve", each.name)]
    assert "NRT_incref" not in solve


def test_an_error_in_what_a_kernel_calls_reaches_python():
    with pytest.raises(IndexError, match="no such row"):
        Sparse.empty(2, 2).take(np.array([5]))


@pytest.mark.parametrize(
    "value",
    [
        1,
        2.5,
        True,
        None,
        np.zeros((1, 2), "f4"),
        np.zeros(1, LIKE),
        (1, (2.0, 3)),
        Sparse.empty(1, 1),
    ],
)
def test_a_type_survives_its_description(value):
    assert typed(json.loads(json.dumps(described(numba.typeof(value))))) == numba.typeof(value)


def test_arrays_that_need_other_code_have_other_descriptions():
    plain, fixed = np.zeros((2, 2)), np.zeros((2, 2))
    fixed.flags.writeable = False
    arrays = plain, fixed, plain.T, np.zeros((4, 4))[::2, ::2]
    assert len({json.dumps(described(numba.typeof(each))) for each in arrays}) == 4


def test_the_usual_calls_are_those_that_the_sample_makes(tmp_path):
    """If this fails, run `make usual-calls`. Rounding may let `auto` keep other signals."""
    for job in recording.train, recording.recommend, recording.serve:
        made = set(recording.calls_of(job, tmp_path))
        listed = set(map(json.dumps, ahead.usual_calls(job.__name__)))
        assert len(made & listed) >= 0.85 * len(made | listed)
    for call in ahead.usual_calls("all"):
        assert named(call.kernel).py_func.__code__.co_argcount == len(call.arguments)


def test_another_process_compiles_from_the_far_end_and_ends_with_this_one(tmp_path):
    program = """
import time, psutil, nextpick
from nextpick.kernels import ahead, pool
calls = ahead.usual_calls("recommend")
with pool.threads(2):
    ahead.compile_ahead("recommend")
(other,) = psutil.Process().children()
while not calls[-1].is_compiled():
    assert other.status() != "zombie"
    time.sleep(0.05)
print(other.pid, calls[0].is_compiled())
"""

    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    other, has_first = subprocess.check_output(
        [sys.executable, "-c", program], env=settings
    ).split()
    assert (has_first, psutil.pid_exists(int(other))) == (b"False", False)
