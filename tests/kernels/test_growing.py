import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nextpick.kernels.growing import with_rows
from nextpick.kernels.sparse import Sparse

ROW = st.lists(st.integers(0, 8), max_size=3)


@given(st.lists(ROW, max_size=5), st.lists(st.dictionaries(st.integers(0, 9), ROW), max_size=5))
def test_changing_rows_in_place_equals_changing_a_list(rows, batches):
    matrix = Sparse.from_rows(rows, 9)
    for batch in batches:
        rows = rows + [[]] * (max(batch, default=-1) + 1 - len(rows))
        rows = [batch.get(place, row) for place, row in enumerate(rows)]
        new = Sparse.from_rows(list(batch.values()), 9)
        matrix = with_rows(matrix, np.array(list(batch), int), new, len(rows))
        assert [matrix.columns[matrix.span(row)].tolist() for row in range(len(rows))] == rows
        assert len(matrix.columns) == len(matrix.values) == matrix.starts[-1]
