"""Timelines, the site's clock and rankings that change, against plain lists and formulas."""

import numpy as np
import pytest

from nextpick.kernels.clock import RUNNING, on_clock
from nextpick.kernels.timelines import LIKE, Timelines, in_order
from nextpick.models.scorers import Ranking

DAY = 86_400


@pytest.mark.parametrize("seed", range(5))
def test_timelines_hold_what_was_added_and_not_taken_out(seed):
    rng, held = np.random.default_rng(seed), set()
    keys, lines = rng.permutation(6), Timelines.of(np.empty(0, LIKE), np.empty(0, np.int32), 2)
    for step in range(60):
        height = 2 + step // 10
        drawn = {tuple(rng.integers([12, 6, height]).tolist()) for _ in range(rng.integers(1, 30))}
        likes = np.array(sorted(drawn), LIKE)
        likes = likes[in_order(likes, keys)]
        # Taking out what is not there does nothing.
        are_new = np.array([each not in held and rng.random() < 0.8 for each in likes.tolist()])
        lines = lines.changed(likes, likes["item"], are_new, keys, height)
        held = (held - drawn) | set(likes[are_new].tolist())
        for row in range(height):
            own = sorted(
                (each for each in held if each[2] == row), key=lambda e: (e[0], keys[e[1]])
            )
            assert lines.row(row).tolist() == own


def test_a_silence_lasts_a_day_at_most_and_no_later_event_changes_that():
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.exponential(DAY, 50))
    clock, grown = RUNNING.with_newest(times, are_all=True), RUNNING.with_newest(times[:1], True)
    assert np.allclose(np.diff(on_clock(clock, times)), np.minimum(np.diff(times), DAY))
    for count in range(1, len(times)):
        between = rng.uniform(times[count - 1], times[count], 5)
        assert np.allclose(on_clock(grown, between), on_clock(clock, between), rtol=0, atol=1e-6)
        grown = grown.with_newest(times[count - 1 : count + 1], are_all=False)
    assert all(map(np.array_equal, grown, clock))


@pytest.mark.parametrize("neutral", [0.0, -np.inf])
def test_a_ranking_that_changes_lists_as_a_new_sort_does(neutral, monkeypatch):
    monkeypatch.setattr("nextpick.models.scorers.HEAD", 16)
    rng, scores = np.random.default_rng(0), np.full(120, np.nan)
    scores[:8] = rng.integers(-2, 5, 8)
    ranking = Ranking(scores[:8], neutral)
    for step in range(300):
        items = np.unique(rng.integers(min(8 + step, 120), size=rng.integers(1, 9)))
        scores[items] = rng.integers(-2, 9, len(items))
        ranking.change(items, scores[items])
        allowed = rng.random((rng.choice([1, 12]), 120)) < rng.choice([0.1, 1])
        found = ranking.top(5, np.packbits(allowed, axis=1, bitorder="little"))
        order = np.argsort(-scores, kind="stable")
        for own, row in zip(allowed, found, strict=True):
            assert row[row >= 0].tolist() == order[(own & (scores > neutral))[order]][:5].tolist()
