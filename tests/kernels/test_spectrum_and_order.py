import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from nextpick.kernels.sequences import by_row_and_moment, later_entries
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.spectrum import leading_eigenvectors
from nextpick.kernels.top_scores import leading_keys, put_in_order


def sparse(matrix):
    rows, columns = np.nonzero(matrix)
    return Sparse.of((matrix != 0).sum(axis=1), columns, matrix[rows, columns], matrix.shape[1])


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([-np.inf, 0.0, 1.5, 2.0]))))
def test_the_order_is_that_of_a_stable_sort(pairs):
    rows, moments = np.array(pairs).reshape(-1, 2).T.copy()
    order = by_row_and_moment(rows.astype(np.int32), moments, 6)
    assert order.tolist() == sorted(range(len(pairs)), key=pairs.__getitem__)


@given(st.integers(1, 25), st.integers(1, 25), st.integers(1, 30), st.integers(0, 99))
def test_a_small_spectrum_is_whole_whatever_its_rank(height, width, count, seed):
    matrix = (np.random.default_rng(seed).random((height, width)) < 0.3).astype(np.float32)
    matrix[0, 0] = 1
    values, vectors = leading_eigenvectors(sparse(matrix), count, seed)
    gram = matrix.T @ matrix
    exact = np.pad(np.linalg.eigvalsh(gram)[::-1], (0, count))[:count]
    # Directions under a fiftieth of the strongest are lost in rounding.
    np.testing.assert_allclose(values[:count], exact, atol=0.03 * exact[0])
    strong = np.flatnonzero(exact > 0.05 * exact[0])
    np.testing.assert_allclose(values[strong], exact[strong], rtol=1e-3)
    found = vectors[:, strong]
    np.testing.assert_allclose(gram @ found, found * values[strong], atol=2e-3 * exact[0])
    kept = vectors[:, values > 0]
    np.testing.assert_allclose(kept.T @ kept, np.eye(kept.shape[1]), atol=1e-3)
    assert not vectors[:, count:].any()


@pytest.mark.parametrize("seed", range(2))
def test_the_leading_directions_of_a_larger_matrix_are_found(seed):
    rng = np.random.default_rng(seed)
    same_group = np.arange(2500)[:, None] % 6 == np.arange(300) % 6
    matrix = (rng.random(same_group.shape) < np.where(same_group, 0.2, 0.01)).astype(np.float32)
    values, vectors = leading_eigenvectors(sparse(matrix), 6, seed)
    exact, directions = np.linalg.eigh(matrix.T @ matrix)
    np.testing.assert_allclose(values[:6], exact[::-1][:6], rtol=1e-3)
    leading = directions[:, -6:]
    np.testing.assert_allclose(vectors @ vectors.T, leading @ leading.T, atol=1e-3)


@given(st.integers(0, 2**32 - 1))
def test_later_entries_are_ranks_from_the_newest_with_unknown_moments_oldest(seed):
    rng = np.random.default_rng(seed)
    starts = np.append(0, rng.integers(0, 40, 5).cumsum())
    moments = rng.choice([np.nan, *range(12)], starts[-1])
    rows = np.split(np.nan_to_num(moments, nan=-1), starts[1:-1])
    expected = np.concatenate([rankdata(-row) - 1 for row in rows])
    assert later_entries(starts, moments).tolist() == expected.tolist()


@pytest.mark.parametrize("ordered", [255, 256, 257, 513, 3000, 5000])
def test_many_keys_are_put_in_order(ordered):
    scores = np.random.default_rng(ordered).permutation(5000).astype(np.float32) + 1
    keys, found, best = np.empty(5001, np.int64), np.empty(5000, np.int32), np.empty_like(scores)
    put_in_order(keys[: leading_keys(scores, None, 5000, keys)], found, best, ordered)
    assert found[:ordered].tolist() == np.argsort(-scores)[:ordered].tolist()
    assert sorted(found) == list(range(5000))
