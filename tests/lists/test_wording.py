"""The owner's words for reasons and headings."""

import tomllib

import pytest

import nextpick
from nextpick.lists.own_wording import ENGLISH, english_as_toml
from nextpick.registry import MODELS
from nextpick.support.errors import NextpickError

GERMAN = """
[reasons]
because = "weil Ihnen {item} {verb}"
popular = "{verb} {users}"
[headings]
because = "Weil Ihnen {title} {verb}"
[words]
liked = "gefällt"
users = "Leuten"
"""


@pytest.mark.parametrize("name", [n for n in MODELS if n not in ("auto", "deepfm", "hybrid")])
def test_the_written_table_gives_the_usual_reasons(films, name):
    model = MODELS[name]() if name not in ("recent", "strongest") else nextpick.ItemKNN()
    rec = nextpick.train(films, nextpick.Content() if model.lacks(films) else model)
    table = tomllib.loads(english_as_toml())
    assert table == ENGLISH
    assert rec.recommend(7, wording=table).equals(rec.recommend(7))


def test_a_placement_speaks_its_own_language(model, tmp_path):
    (tmp_path / "de.toml").write_text(GERMAN, "utf-8")
    (tmp_path / "placements.toml").write_text("wording = 'de.toml'\n[home]\nsource = 'because'")
    rec = nextpick.load(model)
    (first, *_) = rec.shelves("home", liked=12).to_dict("records")
    title = rec.item(12)["title"]
    assert first["heading"] == f"Weil Ihnen {title} gefällt"
    assert first["reason"] == f"weil Ihnen {title} gefällt"
    assert " Leuten" in rec.recommend(wording=tmp_path / "de.toml")["reason"][0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"reason": {}}, "Did you mean"),
        ({"reasons": {"becaus": ""}}, "Did you mean"),
        ({"reasons": {"because": "{item.title}"}}, "may have only"),
        ({"reasons": {"because": "{item:d}"}}, "may have only"),
        ({"reasons": {"because": "{"}}, "lone brace"),
        ({"words": {"and": 1}}, "must be text"),
    ],
)
def test_a_table_that_could_fail_later_is_refused_now(model, table, message):
    with pytest.raises(NextpickError, match=message):
        nextpick.load(model).recommend(wording=table)
