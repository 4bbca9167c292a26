from pathlib import Path

import pandas as pd
import pytest
from matplotlib import font_manager


@pytest.fixture
def plot(cli):
    titles = ["기생충", "千と千尋の神隠し", "$5 or $6 <b>", "Plain"]
    pd.DataFrame({"id": range(4), "title": titles, "genre": "x", "score": [9, 8, 7, 6]}).to_csv(
        "i.csv", index=False
    )
    cli("train", "--items", "i.csv", "--model", "content", "--out", "m")
    return lambda name, status=0: cli(
        "similar", "m", "--item", "Plain", "--plot", name, status=status
    )


@pytest.mark.filterwarnings("error:Glyph")
def test_non_latin_titles_are_drawn(plot):
    if not any("CJK" in path for path in font_manager.findSystemFonts()):
        pytest.skip("no CJK font is installed")
    plot("bars.png")
    assert Path("bars.png").read_bytes().startswith(b"\x89PNG")


def test_without_a_font_the_cure_is_named_and_svg_still_works(plot, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    assert ".svg" in plot("bars.png", status=2).err
    plot("bars.svg")
    drawn = Path("bars.svg").read_text()
    assert all(text in drawn for text in ["기생충", "$5 or $6 &lt;b&gt;", "weighted rating"])
