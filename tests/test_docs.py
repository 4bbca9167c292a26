"""The code in the README and the docs runs, in the folder that the demo writes."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from nextpick.cli import main
from nextpick.cli.options import parse
from nextpick.records import Record

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their options are checked here; the server's and the cluster's own tests run them.
NEEDS_A_SERVICE = {"serve", "--serve", "--feedback", "--cluster"}

pytestmark = pytest.mark.xdist_group("docs")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    assert main(["demo", "--out", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs_and_the_links_lead_somewhere(page, sample, cli, tmp_path, monkeypatch):
    # The released files' tests have a plug-in of the same name as the one in these pages.
    monkeypatch.setattr(Record, "kinds", {n: k for n, k in Record.kinds.items() if n.islower()})
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.S):
        if language == "python":
            exec(compile(code, page, "exec"), {"__name__": __name__})
        elif code.startswith("# placements.toml"):
            Path("placements.toml").write_text(code)
        elif language == "toml":
            Path("page.toml").write_text(code)
            cli(
                "train",
                "ratings.csv",
                "--items",
                "films.csv",
                "--users",
                "viewers.csv",
                "--config",
                "page.toml",
                "--out",
                "m",
            )
        elif language == "sh":
            for words in (shlex.split(line, comments=True) for line in code.splitlines()):
                if words[:1] == ["nextpick"]:
                    parse(words[1:]) if NEEDS_A_SERVICE & set(words) else cli(*words[1:])
