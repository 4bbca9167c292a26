import multiprocessing
import threading

import numpy as np
import pytest

import nextpick
from nextpick.kernels import pool
from nextpick.storage import model_file

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")


def in_two_forks(work):
    """Call `work(number)` in each, and require that both succeed."""
    forks = [multiprocessing.get_context("fork").Process(target=work, args=[n]) for n in range(2)]
    for fork in forks:
        fork.start()
    for fork in forks:
        fork.join(60)
        fork.kill()
    assert [fork.exitcode for fork in forks] == [0, 0]


def test_forks_answer_from_the_file_that_was_loaded(films, tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "READ_AT_ONCE", 0)
    monkeypatch.setattr(model_file, "SMALL_FIELD", 0)
    with nextpick.threads(2):
        expected = nextpick.train(films, "item-knn", out=tmp_path / "m").recommend_all()
        rec = nextpick.load(tmp_path / "m")
        nextpick.train(films, "popular", out=tmp_path / "m")
        turn, read = multiprocessing.get_context("fork").Barrier(2), np.lib.format.read_array

        def in_step(*arguments, **options):  # so that each reads while the other is in a member
            turn.wait(20)
            return read(*arguments, **options)

        def ask(number):
            with nextpick.threads(1):
                assert rec.recommend(7).equals(one_list)
            np.lib.format.read_array = read
            assert rec.recommend_all().equals(expected)

        one_list = nextpick.train(films, "item-knn").recommend(7)
        monkeypatch.setattr(np.lib.format, "read_array", in_step)
        in_two_forks(ask)


def test_a_fork_does_not_inherit_a_held_lock():
    held = threading.Event()

    def hold():
        with pool._blas_lock:
            held.set()
            threading.Event().wait(0.2)

    threading.Thread(target=hold).start()
    held.wait()
    with nextpick.threads(2):
        in_two_forks(lambda _: pool.map_blocks(str, pool.blocks_of(4, 1)))
