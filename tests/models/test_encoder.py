"""The default encoder's real weights, under the settings that other encoders' files have."""

import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from tokenizers import Tokenizer

import nextpick
from nextpick import Content, NextpickError
from nextpick.models.content import embeddings, encoder
from nextpick.models.content.embeddings import DEFAULT_ENCODER
from nextpick.models.content.encoder_files import TOKENIZER, WEIGHTS, EncoderSettings, files_to_run

TEXTS = ["Bread", "Astronauts travel to Mars and stay there for a year or two, growing potatoes"]


def trained(**settings):
    items = pd.DataFrame({"id": ["a", "b"], "description": TEXTS})
    data = nextpick.read(items=items, item_columns={"text": "description"})
    return nextpick.train(data, Content(vectors="embedding", **settings))


@pytest.fixture(scope="module")
def real_files():
    return files_to_run(DEFAULT_ENCODER, None)


@pytest.fixture(scope="module")
def token_vectors(real_files):
    session = onnxruntime.InferenceSession(real_files[0])
    tokenizer = Tokenizer.from_file(real_files[1])
    compiled = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def of(text, longest):
        *start, end = filter(None, compiled.encode(text).ids)  # 0 is the padding
        ids = np.array([[*start[: longest - 1], end]])
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        return session.run(None, inputs)[0][0]

    return of


@pytest.fixture(scope="module")
def folder_with(real_files, tmp_path_factory):
    def make(settings):
        folder = tmp_path_factory.mktemp("encoder")
        for name in WEIGHTS, *settings:
            (folder / name).parent.mkdir(exist_ok=True)
        (folder / WEIGHTS).symlink_to(real_files[0])
        (folder / TOKENIZER).write_bytes(Path(real_files[1]).read_bytes())
        for name, contents in settings.items():
            (folder / name).write_text(json.dumps(contents))
        return str(folder)

    return make


@pytest.mark.parametrize(
    ("pooling", "reference"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda t: t[0]),
        ({"pooling_mode_mean_tokens": True}, lambda t: t.mean(axis=0)),
        ({"pooling_mode_max_tokens": True}, lambda t: t.max(axis=0)),
        ({"pooling_mode": "lasttoken"}, lambda t: t[-1]),
        ({"pooling_mode": ["weightedmean"]}, lambda t: np.average(t, 0, range(1, len(t) + 1))),
    ],
)
def test_pooling_prefixes_and_length_are_the_encoders_own(
    folder_with, token_vectors, tmp_path, pooling, reference
):
    def expected(text):
        vector = reference(token_vectors(text, 10))
        return vector / np.linalg.norm(vector)

    settings = {
        "modules.json": [{"path": "pool", "type": "sentence_transformers.models.Pooling"}],
        "pool/config.json": pooling,
        "sentence_bert_config.json": {"max_seq_length": 10},
        "config_sentence_transformers.json": {"prompts": {"query": "ask: ", "passage": "tell: "}},
    }
    trained(encoder=folder_with(settings)).save(tmp_path / "m")
    rec = nextpick.load(tmp_path / "m")
    rec.add_items([{"id": "c", "description": "Toast"}])
    items = np.array([expected(f"tell: {text}") for text in [*TEXTS, "Toast"]])
    np.testing.assert_allclose(rec.model.space.vectors, items, atol=1e-4)
    best = rec.recommend(text="food", k=1)["score"][0]
    assert best == pytest.approx((items @ expected("ask: food")).max(), abs=1e-4)


@pytest.mark.parametrize(
    ("library", "variable"),
    [("onnxruntime", "ORT_DISABLE_TELEMETRY"), ("huggingface_hub", "HF_HUB_DISABLE_TELEMETRY")],
)
def test_telemetry_is_turned_off_before_a_library_is_imported(tmp_path, library, variable):
    """A stand-in takes the library's place, so that a failure sends nothing."""
    (tmp_path / f"{library}.py").write_text(f"import os; raise SystemExit(os.getenv({variable!r}))")
    (tmp_path / "items.csv").write_text("id,description\na,Bread\nb,Toast\n")
    options = "--items=items.csv", "--model=content", "--set=vectors=embedding", "--out=m"
    ended = subprocess.run(
        [sys.executable, "-m", "nextpick", "train", *options],
        cwd=tmp_path,
        env={name: value for name, value in os.environ.items() if name != variable},
        capture_output=True,
        text=True,
    )
    assert ended.stderr.splitlines()[-1] == "1"


def test_a_published_encoders_settings_are_read():
    recipe = EncoderSettings.of("intfloat/e5-small-v2")
    assert (recipe.pooling, recipe.longest, len(recipe.revision)) == ("mean", 512, 40)


def test_a_model_asks_the_hub_for_the_revision_that_it_was_trained_with(tmp_path, monkeypatch):
    trained().save(tmp_path / "m")
    asked, download = set(), huggingface_hub.hf_hub_download

    def noting(*arguments, revision):
        asked.add(revision)
        return download(*arguments, revision=revision)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", noting)
    encoder._load.cache_clear()
    nextpick.load(tmp_path / "m").recommend(text="food")
    assert asked == {huggingface_hub.model_info(DEFAULT_ENCODER).sha}


def test_a_folder_that_has_changed_is_refused(folder_with):
    rec = trained(encoder=(folder := folder_with({})))
    with Path(folder, TOKENIZER).open("a") as file:
        file.write("\n")
    encoder._load.cache_clear()
    with pytest.raises(NextpickError, match="has changed"):
        rec.recommend(text="food")


def test_what_cannot_be_followed_is_told(folder_with, caplog):
    both = {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}
    with pytest.raises(NextpickError, match="not supported"):
        trained(encoder=folder_with({"1_Pooling/config.json": both}))
    EncoderSettings.of(folder_with({"modules.json": [{"path": "2", "type": "models.Dense"}]}))
    assert "leaves out: Dense" in caplog.text


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_fork_encodes_as_its_parent_does():
    rec = trained()
    expected = rec.recommend(text="food")

    def ask():
        assert rec.recommend(text="food").equals(expected)

    (fork := multiprocessing.get_context("fork").Process(target=ask)).start()
    fork.join(60)
    fork.kill()
    assert fork.exitcode == 0


def test_only_a_new_description_is_encoded_again(monkeypatch):
    items = pd.DataFrame({"id": ["a", "b"], "description": TEXTS, "price": [1.5, 2.5]})
    data = nextpick.read(items=items, item_columns={"text": "description"})
    rec, encoded = nextpick.train(data, Content(vectors="embedding")), []

    def watched(texts, *settings):
        encoded.extend(texts)
        return encoder.encode(texts, *settings)

    monkeypatch.setattr("nextpick.models.content.embeddings.encode", watched)
    rec.add_items([{"id": "a", "price": 3}, {"id": "b", "description": TEXTS[1], "price": 4}])
    assert (encoded, rec.item("b")["price"]) == ([], 4)
    rec.add_items([{"id": "a", "description": "Cake"}, {"id": "b", "price": 5}])
    assert encoded == ["Cake"]


def test_auto_searches_by_meaning_and_a_retraining_encodes_only_new_texts(tmp_path, monkeypatch):
    items, events = tmp_path / "items.csv", tmp_path / "events.csv"
    events.write_text("user_id,item_id\nann,a\nann,b\n")
    items.write_text("id,title\na,Sourdough bread\nb,Rocket to Mars\n")
    assert nextpick.train(events, items=items).search("baking a loaf").empty
    auto = nextpick.Auto(encoder=DEFAULT_ENCODER)
    rows = nextpick.train(events, auto, items=items, out=tmp_path / "m").search("baking a loaf")
    assert rows[["item_id", "reason"]].values.tolist() == [
        ["a", "is close in meaning to your text"]
    ]
    encoded = []
    monkeypatch.setattr(
        embeddings, "encode", lambda e, *rest: encoded.extend(e) or encoder.encode(e, *rest)
    )
    items.write_text(items.read_text() + "c,A kitten naps\n")
    rec = nextpick.retrain(tmp_path / "m", force=True)
    assert encoded == ["A kitten naps"]
    rec.add_items([{"id": "d", "title": "Puppy"}])
    assert [rec.search(each)["item_id"][0] for each in ("sleepy cat", "dog")] == ["c", "d"]
