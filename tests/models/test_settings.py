"""Checking a model's settings."""

import pytest

import nextpick
from nextpick import NextpickError
from nextpick.models.settings import setting
from nextpick.registry import build


def test_one_number_from_a_command_line_is_a_list_of_one():
    assert build("deepfm", {"hidden": "64"}).hidden == [64]


@pytest.mark.parametrize(
    ("model", "settings"),
    [("deepfm", {"hidden": 64}), ("content", {"fields": "3"}), ("hybrid", {"weights": 1})],
)
def test_a_number_is_refused_for_a_list_or_a_table(model, settings):
    with pytest.raises(NextpickError, match=f"{model} cannot take"):
        build(model, settings)


def test_an_upper_bound_of_zero_holds():
    class Penalised(nextpick.Model):
        name = "penalised"
        penalty: float = setting(-1.0, "What is added.", most=0)

    assert Penalised(penalty=-2).penalty == -2
    with pytest.raises(NextpickError, match="cannot take penalty=5"):
        Penalised(penalty=5)
