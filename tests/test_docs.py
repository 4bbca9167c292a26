"""The code in the README and the docs runs, in the folder that the demo writes.

The tutorial runs on a part of its own data.
"""

import re
import shlex
import shutil
import subprocess
import time
from functools import cache
from pathlib import Path
from string import Template

import pandas as pd
import pytest

import nextpick
from nextpick.cli import main
from nextpick.cli.options import parse
from nextpick.records import Record

ROOT = Path(__file__).parent.parent
TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their options are checked here; the server's and the cluster's own tests run them.
NEEDS_A_SERVICE = {"serve", "--serve", "--feedback", "--cluster"}
# On these pages, a block with curl in it is run by a shell, against a server.
ASKING = {"tutorial", "recipes", "serving", "placements", "shelves", "results", "browsers"}
SAMPLE = "ratings.csv", "--items", "films.csv", "--users", "viewers.csv"

pytestmark = pytest.mark.xdist_group("docs")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    assert main(["demo", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def model(page, tmp_path):
    """What a page's curl commands ask."""
    return tmp_path / ("shop.nextpick" if page == TUTORIAL else "films.nextpick")


@pytest.fixture
def steps(page, cli, launch):
    """Runs each block of the page's code in turn, and yields what its commands printed."""
    variables = {}

    @cache
    def server():
        if not shutil.which("curl"):
            pytest.skip("curl is not installed")
        return launch()[0]

    def shell(code):
        others = []
        for line in code.splitlines():
            if line.startswith("nextpick "):
                words = shlex.split(line, comments=True)[1:]
                words = [Template(each).safe_substitute(variables) for each in words]
                if NEEDS_A_SERVICE & set(words):
                    parse(words)
                else:
                    yield "".join(cli(*words))
            elif assigned := re.fullmatch(r"(\w+)='(.*)'", line):
                variables[assigned[1]] = assigned[2]
            else:
                others.append(line)
        if page.stem in ASKING and any(line.startswith("curl ") for line in others):
            script = "\n".join(others).replace("localhost:8000", server())
            script = script.replace("curl ", "curl --silent --show-error --fail --noproxy '*' ")
            yield subprocess.check_output(["bash", "-ec", script], text=True)

    def run():
        for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.S):
            if language == "python":
                exec(compile(code, page, "exec"), {"__name__": __name__})
            elif code.startswith("# placements.toml"):
                Path("placements.toml").write_text(code)
            elif language == "toml":
                Path("page.toml").write_text(code)
                cli("train", *SAMPLE, "--config", "page.toml", "--out", "m")
            elif language == "sh":
                yield from shell(code)

    return run()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("page", [p for p in PAGES if p != TUTORIAL], ids=lambda page: page.name)
def test_the_code_runs(steps, sample, tmp_path, monkeypatch):
    # The released files' tests have a plug-in of the same name as the one in these pages.
    monkeypatch.setattr(Record, "kinds", {n: k for n, k in Record.kinds.items() if n.islower()})
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    list(steps)


@pytest.mark.parametrize("page", [TUTORIAL], ids=lambda page: page.name)
def test_each_step_does_what_it_says(steps, shared, model):
    lines = pd.read_csv(shared / "data/retail/online_retail.csv.gz")
    lines[lines["CustomerID"] % 25 == 12347 % 25].to_csv("online_retail.csv.gz", index=False)

    assert "POST (POSTAGE)" in next(steps)
    kept = next(steps)
    assert "left out by --keep" in kept
    assert "Perhaps no products" not in kept
    assert re.search(r"For \d+ known users, .* the best baseline", next(steps))
    assert "Trained auto" in next(steps)
    bought = lines["Description"][lines["CustomerID"] == 12347].str.strip()
    causes = re.findall(r"(?:because you bought|bought with) (.*?)(?: and .*)?$", next(steps), re.M)
    assert len(causes) == 3
    assert set(causes) <= set(bought)
    assert "PINK REGENCY TEACUP AND SAUCER" in next(steps)
    assert '"item_id": "22699"' in next(steps)
    assert '"accepted":2' in next(steps)
    deadline = time.monotonic() + 30
    while nextpick.results(model).totals.empty and time.monotonic() < deadline:
        time.sleep(0.1)  # lists are logged twice a second
    assert re.search(r"control +cart +1 +1 +1 +1 +17.70", next(steps))
    assert re.search(r"(?s)2 rows: 2 used.*Replaced shop.nextpick", next(steps))
    assert "--storefront" in next(steps)
    headings = nextpick.load(model).shelves("home", 12347)["heading"]
    assert headings.str.startswith("Because you bought").any()
    assert not list(steps)
