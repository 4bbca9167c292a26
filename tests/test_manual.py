"""The manual builds with every link whole, and its references lack nothing."""

import html
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nextpick
from nextpick.cli.options import parse
from nextpick.models.settings import declared_settings
from nextpick.registry import MODELS

ROOT = Path(__file__).parent.parent

pytestmark = pytest.mark.xdist_group("manual")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder


def sections(page):
    """For each heading, what stands as code under it."""
    _, *parts = re.split(r"<h[23] id=[^>]*>(.*?)</h[23]>", page.read_text("utf-8"))
    return {
        heading: {html.unescape(code) for code in re.findall(r"<code>(.*?)</code>", body)}
        for heading, body in zip(parts[::2], parts[1::2], strict=True)
    }


def test_every_public_name_and_parameter_is_there(site):
    page = site / "reference/python.html"
    found = sections(page)
    methods = (
        "recommend recommend_all search similar_items similar_users rerank audience item user "
    )
    methods += "item_vectors user_vectors predict add_items add_events save shelves"
    public = {name: getattr(nextpick, name) for name in nextpick.__all__}
    public |= {f"Recommender.{m}": getattr(nextpick.Recommender, m) for m in methods.split()}
    for name, thing in public.items():
        if thing in MODELS.values():
            assert f'#{thing.name}">{name}</a>' in page.read_text("utf-8")
        elif inspect.isclass(thing):
            assert name in found
        else:
            assert set(inspect.signature(thing).parameters) - {"self"} <= found[name], name
    assert {name for name in found if name.startswith("Recommender.")} <= public.keys()


def test_every_command_and_option_is_there(site, capsys):
    def help_of(*command):
        with pytest.raises(SystemExit):
            parse([*command, "--help"])
        return capsys.readouterr().out

    found = sections(site / "reference/commands.html")
    assert list(found) == re.findall(r"^    (\w+)", help_of(), re.M)
    for command, codes in found.items():
        flags = set(re.findall(r"^  (-[\w-]+)", help_of(command), re.M)) - {"-h"}
        assert flags == {code.split()[0] for code in codes if code.startswith("-")}, command


def test_every_setting_is_there(site):
    found = sections(site / "reference/settings.html")
    for name, model in MODELS.items():
        assert set(declared_settings(model)) <= found[name], name


def test_linked_files_come_along_and_nothing_is_fetched_from_elsewhere(site):
    assert "services:" in (site / "files/deploy/compose.yaml.html").read_text("utf-8")
    for page in site.rglob("*.html"):
        text = page.read_text("utf-8")
        assert not re.search(r'<(script|link|img)[^>]*(src|href)="(https?:)?//', text), page
