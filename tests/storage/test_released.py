"""What a release wrote opens for ever, and gives the answers that it gave."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from cases import assert_same_lists, small
from fastapi.testclient import TestClient
from released.questions import Underdog, answer, results_of

import nextpick
from nextpick.models.base import Chart
from nextpick.models.charts.live import LiveChart
from nextpick.models.settings import learned, setting
from nextpick.records import Record, saved_fields, stored_name
from nextpick.server.app import create_app
from nextpick.storage.migrations import FORMAT

RELEASES = Path(__file__).parent.parent / "released"
ANSWERS = {path.parent: json.loads(path.read_text()) for path in RELEASES.glob("*/answers.json")}

# Items that nobody likes are ranked by their words alone, which 0.1.0 did not say.
RELABELLED = {(item, "auto"): "fallback:content" for item in ("unwatched", "62")}
# 0.2.0 gave one click the time of the refund that followed it.
REDATED = "13:12:54.325787", "13:12:54.318939"


@pytest.fixture(autouse=True)
def trusting_coincidences(monkeypatch):
    """As the releases did in similar items. test_coincidences.py has today's order."""
    monkeypatch.setattr("nextpick.lists.coincidences.FEW_FANS", 0)


def kept(part):
    cases = [(folder, name) for folder, each in ANSWERS.items() for name in each.get(part, ())]
    return pytest.mark.parametrize(("folder", "name"), cases, ids=lambda each: Path(each).name)


def assert_same_answer(now, then):
    now, then = (pd.DataFrame(each) for each in (now, then))
    if "item_id" not in then:
        now, then = (each.rename(columns={"user_id": "item_id"}) for each in (now, then))
    if len(now) or len(then):
        assert_same_lists(now, then)
    for column in {"title", "source"} & set(then):
        before = dict(zip(then["item_id"], then[column], strict=True))
        for item, value in zip(now["item_id"], now[column], strict=True):
            expected = before.get(item, value)
            assert value == RELABELLED.get((item, expected), expected)


@kept("models")
def test_a_model_file_gives_the_answers_that_it_gave(folder, name, tmp_path):
    opened = nextpick.load(folder / f"{name}.nextpick")
    opened.save(tmp_path / "again")
    for recommender in opened, nextpick.load(tmp_path / "again"):
        for method, arguments, then in ANSWERS[folder]["models"][name]:
            now = answer(recommender, method, arguments)
            if "text" in arguments and "search" in now["source"]:  # which the releases lacked
                assert set(now["item_id"]) & set(then["item_id"])
            else:
                assert_same_answer(now, then)


def served(folder, name, tmp_path):
    """On a copy of the store, whose logged lists must not expire as the years pass."""
    store = shutil.copy(folder / "feedback.db", tmp_path)
    app = create_app(folder / f"{name}.nextpick", store, log_days=36_500)
    return TestClient(app, base_url="http://localhost:8000")


@kept("server")
def test_a_store_gives_the_answers_that_it_gave(folder, name, tmp_path, monkeypatch):
    # The releases' charts stood still. test_counters.py has today's, on these stores too.
    monkeypatch.setattr(LiveChart, "scorer", Chart.scorer)
    with served(folder, name, tmp_path) as client:
        for address, then in ANSWERS[folder]["server"][name].items():
            assert_same_answer(client.get(f"{address}&preview=true").json()["items"], then)


@kept("records")
def test_a_store_keeps_its_histories_facts_merges_and_items(folder, name, tmp_path):
    with served(folder, name, tmp_path) as client:
        for address, then in ANSWERS[folder]["records"][name].items():
            assert client.get(address).json() == json.loads(json.dumps(then).replace(*REDATED))


@kept("results")
def test_a_store_keeps_its_logged_lists_and_its_ab_test(folder, name, tmp_path):
    then, model = ANSWERS[folder]["results"][name], folder / f"{name}.nextpick"
    now = results_of(model, shutil.copy(folder / "feedback.db", tmp_path))
    with served(folder, name, tmp_path):  # which migrates it
        pass
    assert results_of(model, tmp_path / "feedback.db") == now
    # 0.2.0 counted as purchases the sales that were refunded in full: every 35th user's.
    bought = [sum(row["purchases"] for row in each["totals"]) for each in (then, now)]
    assert bought[0] - bought[1] == sum(user % 35 == 0 for user in range(100, 400))
    assert without_purchases(now) == without_purchases(then)


def without_purchases(results):
    return [
        {column: cell for column, cell in row.items() if not column.startswith("purchase")}
        for rows in results.values()
        for row in rows
        if row.get("measure") != "purchases per user"
    ]


def test_the_newest_release_has_left_a_file_of_each_of_its_records():
    newest = max(ANSWERS, key=lambda folder: tuple(map(int, folder.name.split("."))))
    found = set()
    for path in newest.glob("*.nextpick"):
        with zipfile.ZipFile(path) as file:
            found.update(re.findall(r'"record": ?"([^"]+)"', file.read("model.json").decode()))
    pinned = json.loads(Path(__file__).with_name(f"format-{FORMAT}.json").read_text())
    never_stored = {"buy-again"}
    unreleased = {"findings", "hits", "newest", "offers", "paired-test", "products"}
    unreleased |= {"live-neighbours", "live-popular", "new-items", "trending"}
    assert pinned.keys() - found == never_stored | unreleased


@pytest.mark.parametrize(
    "path",
    sorted(RELEASES.glob("*/auto*.nextpick")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_auto_reports_what_it_reported(path):
    with zipfile.ZipFile(path) as file:
        story = json.loads(file.read("model.json"))["root"]["fields"]["model"]["fields"]["story"]
    assert [line for line in nextpick.load(path).model.report() if line[0] != " "] == story


@pytest.mark.parametrize(
    "ending",
    [
        "scores the same as the best baseline, popular now: NDCG@10 0.1200.",
        "beats the best baseline, popular: NDCG@10 0.1000 against 0.0000 (+0.1000; "
        "95% interval +0.0500 to +0.1500).",
        "beats the best baseline, popular: NDCG@10 0.1020 against 0.1000 (+2%; "
        "95% interval +0% to +4%).",
        "loses to the best baseline, popular: NDCG@10 0.0980 against 0.1000 (-2%; "
        "95% interval -4% to -0%).",
    ],
)
def test_every_kind_of_stored_sentence_becomes_a_record(ending, tmp_path):
    story = [
        "Validated on one cut in time, at 2024-01-05. NDCG@10 of what was tried:",
        "Left out for time or memory: ease, sharp, als.",
        "Dropped, since they added nothing: svd; ease, last 3.",
        "Chose ease, the simplest that is not measurably worse than the best.",
        f"For 1,200 validation cases, ease {ending}",
    ]
    with (
        zipfile.ZipFile(RELEASES / "0.2.0/auto-single.nextpick") as old,
        zipfile.ZipFile(tmp_path / "m", "w") as new,
    ):
        manifest = json.loads(old.read("model.json"))
        manifest["root"]["fields"]["model"]["fields"]["story"] = story
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "model.json" else old.read(name))
    assert [
        line for line in nextpick.load(tmp_path / "m").model.report() if line[0] != " "
    ] == story


def test_the_stored_names_are_those_of_the_format():
    """If a name is gone, declare it with `stored_as` or add a migration. Add new ones there."""
    nextpick.load, nextpick.Auto  # noqa: B018 - which imports every record
    declared = {
        name: sorted(map(stored_name, saved_fields(kind)))
        for name, kind in Record.kinds.items()
        if name.islower()
    }
    pinned = json.loads(Path(__file__).with_name(f"format-{FORMAT}.json").read_text())
    assert declared == {name: fields.split() for name, fields in pinned.items()}


def test_a_file_outlives_renaming_and_added_settings(tmp_path):
    class Before(nextpick.Popular, stored_as="Counter"):
        total: float = learned()

        def fit(self, data):
            super().fit(data)
            self.total = 12.0

    nextpick.train(small(), Before()).save(tmp_path / "m")

    class After(nextpick.Popular, stored_as="Counter"):
        floor: float = setting(3.0, "Added later.")
        all_likes: float = learned(stored_as="total")

    model = nextpick.load(tmp_path / "m").model
    assert (type(model), model.floor, model.all_likes) == (After, 3, 12)


def test_auto_reads_its_features_in_the_stored_order():
    recommender = nextpick.load(RELEASES / "0.1.0/auto.nextpick")
    before, model = recommender.recommend(51), recommender.model
    ranker = model.rankers["unseen"]
    for network in ranker.networks:
        network.layers[0].weights = network.layers[0].weights[::-1].copy()
    ranker.features = ranker.features[::-1]
    turned = recommender.copy_with(model=model.copy_with())
    assert_same_lists(turned.recommend(51), before)


def test_a_plug_in_that_writes_update_hears_of_items_and_events():
    heard = []

    class Listening(Underdog):
        def update(self, items, users):
            heard.append((self.data.items.ids[items].tolist(), self.data.users.ids[users].tolist()))

    rec = nextpick.train(small(), Listening())
    rec.add_items([{"item_id": "new"}])
    rec.add_events([{"user_id": "ada", "item_id": "a", "rating": 5}])
    assert heard == [(["new"], []), ([], ["ada"])]
