"""Choosing one offer of each listed product."""

import numpy as np

from nextpick.kernels.jit import kernel
from nextpick.kernels.rows import column, entries
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Floats, Ints


@kernel
def best_candidates(
    candidates: Sparse, facts: Floats, picks: Sparse, picked: Floats, worth: Floats
) -> Ints:
    """Return the best column of each row of `candidates`, or -1 for an empty row.

    Each query has the same number of rows, whose values are sales. `facts` has a row for each
    entry: how far the request favours it, its item, and its value of each option. `picks` has the
    items in each query's history, weighted, and `picked` for each its recency and its options.
    """
    best = np.full(len(candidates.starts) - 1, -1, np.int32)
    for row in range(len(best)):
        query, total = row * (len(picks.starts) - 1) // len(best), 1.0
        for entry in entries(candidates, row):
            total = max(total, candidates.values[entry])
        highest = -np.inf, 0.0, 0.0
        for entry in entries(candidates, row):
            own, score = 0.0, candidates.values[entry] / total
            for pick in entries(picks, query):
                if column(picks, pick) == facts[entry, 1]:
                    own = max(own, picked[pick, 0])
            for option in range(len(worth)):
                alike, known = 0.0, 1e-9
                for pick in entries(picks, query):
                    value = picked[pick, 1 + option]
                    known += picks.values[pick] * (value == value)
                    alike += picks.values[pick] * (value == facts[entry, 2 + option])
                score += worth[option] * alike**3 / (known * (alike + 1))
            if (facts[entry, 0], own, score) > highest:
                highest, best[row] = (facts[entry, 0], own, score), column(candidates, entry)
    return best
