"""A clock that a test moves on."""

import time

import pytest


@pytest.fixture
def later(monkeypatch):
    """A function that moves `time.time` on by some days."""
    real, ahead = time.time, [0.0]
    monkeypatch.setattr(time, "time", lambda: real() + ahead[0])

    def move(days):
        ahead[0] += 86_400 * days

    return move
