import time
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.kernels import jit, pool
from nextpick.kernels.masks import packed, permitted_items, unpacked
from nextpick.kernels.neighbours import Index, nearest
from nextpick.kernels.pool import blocks_by_work, blocks_of, gathered, map_blocks, threads
from nextpick.kernels.products import ByLength, quantised, top_arriving, top_dots, top_dots_of_few
from nextpick.kernels.select import main_causes, top_k
from nextpick.kernels.sequences import order_of_pairs
from nextpick.kernels.sparse import Sparse
from nextpick.models.scorers import Graph

seeds = st.integers(0, 2**31)


def sparse(dense):
    rows, columns = np.nonzero(dense)
    return Sparse.of((dense != 0).sum(axis=1), columns, dense[rows, columns], dense.shape[1])


def random_matrix(rng, shape, share, binary=False):
    return ((rng.random(shape) < share) * (1 if binary else rng.normal(size=shape))).astype(
        np.float32
    )


@given(seeds, st.integers(1, 3000), st.integers(1, 80), st.sampled_from([3, 10**6]), st.booleans())
def test_top_k_equals_a_stable_sort(seed, width, k, levels, ascending):
    rng = np.random.default_rng(seed)
    scores = rng.integers(-levels, levels, (4, width)).astype(np.float32)
    scores = np.sort(scores) if ascending else scores
    scores[rng.random(scores.shape) < 0.1] = np.nan
    permitted, above = rng.random(scores.shape) < rng.random(), rng.choice([-np.inf, 0])
    positions, best = top_k(scores, permitted, k, above)
    for row in range(4):
        expected = [
            i
            for i in np.argsort(-scores[row], kind="stable")
            if permitted[row, i] and scores[row, i] > above
        ][:k]
        assert positions[row].tolist() == expected + [-1] * (k - len(expected))
        assert best[row, : len(expected)].tolist() == scores[row, expected].tolist()


@given(seeds, st.integers(1, 70), st.integers(1, 2500), st.integers(1, 30), st.booleans())
def test_the_top_of_a_product_equals_that_of_the_dense_product(seed, height, items, k, skewed):
    """Small whole numbers make every sum exact, and make many ties."""
    rng = np.random.default_rng(seed)
    left, right = (np.round(2 * random_matrix(rng, (n, 48), 0.3)) for n in (height, items))
    right *= rng.zipf(2, (items, 1)).clip(max=50) if skewed else 1
    permitted = rng.random((height, items)) < rng.random()
    scores = np.where(permitted, left @ right.T, 0)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    expected = np.take_along_axis(scores, order, axis=1)
    asked = packed(permitted), min(k, items)
    for positions, best in (
        top_dots(left, ByLength.of(right), *asked),
        top_dots_of_few(left, ByLength.of(right), quantised(ByLength.of(right)), *asked),
        top_arriving(sparse(left), sparse(right), *asked),
        Graph(sparse(right.T)).top(sparse(left), *asked[::-1]),
    ):
        assert np.array_equal(positions, np.where(expected > 0, order, -1))
        assert np.array_equal(best[expected > 0], expected[expected > 0])


@given(seeds, st.integers(1, 40))
def test_permitted_items_equal_the_dense_rule(seed, items):
    rng = np.random.default_rng(seed)
    hidden, seen, unlocks = (rng.random((n, items)) < 0.15 for n in (5, 5, items))
    usual = rng.random(items) < 0.5
    bits = permitted_items(sparse(hidden), sparse(seen), packed(usual), sparse(unlocks))
    assert np.array_equal(unpacked(bits, items), (usual | (seen @ unlocks)) & ~hidden)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_threads_share_out_a_transpose_and_a_look_up(count):
    rng = np.random.default_rng(0)
    matrix, positions = random_matrix(rng, (3000, 400), 0.5), rng.integers(-1, 400, 250_000)
    matrix[:7] = matrix[-7:] = 0
    with threads(count):
        turned = sparse(matrix).transposed()
        assert np.array_equal(gathered(matrix[9], positions), matrix[9][positions])
    assert all(map(np.array_equal, turned, sparse(matrix.T)))


@pytest.mark.parametrize("count", [0, 20, 5000, 400_000])
def test_the_order_of_pairs_is_a_stable_sort(count):
    rows, columns = np.random.default_rng(0).integers(0, [[300], [40]], (2, count), np.int32)
    expected = np.argsort(40 * rows + columns, kind="stable")
    assert np.array_equal(order_of_pairs(rows, columns, 300, 40), expected)


@given(seeds, st.floats(0, 1))
def test_sparse_operations_equal_dense_ones(seed, share):
    rng = np.random.default_rng(seed)
    left, right = random_matrix(rng, (7, 11), share), random_matrix(rng, (11, 5), share)
    matrix, rows = sparse(left), rng.integers(-1, 7, 9)
    for actual, expected in [
        (matrix.dense_product(sparse(right)), left @ right),
        (matrix.dense_product(right), left @ right),
        (matrix.sparse_product(sparse(right)).dense(), left @ right),
        (matrix.transposed().dense(), left.T),
        (matrix.take(rows).dense(), left[rows] * (rows >= 0)[:, None]),
        (matrix.where(matrix.values > 0).dense(), left.clip(0)),
        (matrix.at_columns(np.array([4, 0])), left[:, [4, 0]]),
        (matrix.column_sums(), left.sum(axis=0)),
        (matrix.where(matrix.values > 0).row_maxima(), left.max(axis=1).clip(0)),
        (Sparse.empty(7, 11).dense(), np.zeros((7, 11))),
        (matrix.norms(), np.linalg.norm(left, axis=1)),
    ]:
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@given(
    seeds,
    st.sampled_from([0.01, 0.05, 0.5]),
    st.integers(1, 30),
    st.booleans(),
    st.sampled_from([0, 5]),
)
def test_nearest_equals_the_dense_formula(seed, share, k, binary, shrink):
    vectors = random_matrix(np.random.default_rng(seed), (150, 60), share, binary)
    norms, shared = np.linalg.norm(vectors, axis=1), (vectors != 0) @ (vectors != 0).T.astype(float)
    similar = (
        vectors
        @ vectors.T
        / np.maximum(np.outer(norms, norms), 1e-9)
        * shared
        / np.maximum(shared + shrink, 1)
    )
    np.fill_diagonal(similar, 0)
    found = nearest(sparse(vectors), Index.of(sparse(vectors.T)), k, shrink, np.arange(150)).dense()
    np.testing.assert_allclose(found, np.where(found > 0, similar, 0), atol=1e-5)
    np.testing.assert_allclose(np.sort(found)[:, -k:], np.sort(similar.clip(0))[:, -k:], atol=1e-5)
    assert (found > 0).sum(axis=1).max() <= k


@given(st.lists(st.integers(0, 10**7), min_size=1, max_size=200))
def test_blocks_cover_every_row_once(work):
    rows = list(range(len(work)))
    assert [row for block in blocks_by_work(np.array(work)) for row in rows[block]] == rows


def test_a_failure_in_a_thread_reaches_the_caller():
    with threads(3):
        assert map_blocks(lambda block: block.stop, blocks_of(10, 4)) == [4, 8, 10]
        with pytest.raises(ZeroDivisionError):
            map_blocks(lambda block: 1 // block.start, blocks_of(10, 4))


def test_kernels_work_where_no_folder_can_hold_them(monkeypatch):
    def nowhere(function):
        raise RuntimeError("no locator available")

    monkeypatch.setattr(jit, "KernelCache", nowhere)
    monkeypatch.setattr(jit._FirstCompilation, "message", "")
    assert jit.kernel(lambda number: number + 1)(1) == 2
    assert "NUMBA_CACHE_DIR" in jit._FirstCompilation.message


@given(seeds)
def test_main_causes_are_the_two_largest_shares(seed):
    shares = np.random.default_rng(seed).normal(size=(4, 30)).astype(np.float32)
    (next_most, most), (second, first) = (
        np.sort(shares, axis=0)[-2:],
        np.argsort(shares, axis=0)[-2:],
    )
    expected = (
        np.where(most > 0, first, -1),
        np.where((most > 0) & (next_most >= most / 2), second, -1),
    )
    assert np.array_equal(main_causes(shares, 0.5).T, expected)


@pytest.mark.parametrize("count", [1, 2])
def test_no_job_outlives_its_block(count):
    done = []

    def job():
        time.sleep(0.05)
        done.append(True)
        return 7

    with pool.threads(count):
        with pool.in_background({"job": job}) as results:
            assert results["job"]() == 7
        with suppress(KeyboardInterrupt), pool.in_background({"job": job}):
            raise KeyboardInterrupt
    assert len(done) == count  # on one thread, the second never started
