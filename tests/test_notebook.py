"""The library as a notebook uses it."""

import inspect
import re
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import catalogue, ids
from nbclient import NotebookClient

import nextpick
from nextpick import NextpickError, request
from nextpick.registry import MODELS
from nextpick.request import OPTIONS, OPTIONS_FOR
from nextpick.validation.folds import random_folds, rolling_folds

RATINGS, FILMS, _ = nextpick.sample_tables(viewers=300)
METHODS = ["recommend", "recommend_all", "similar_items", "similar_users", "rerank", "audience"]
METHODS += [
    "search",
    "item",
    "user",
    "item_vectors",
    "user_vectors",
    "predict",
    "add_items",
    "add_events",
    "save",
]


@pytest.fixture(scope="module")
def rec():
    return nextpick.train(RATINGS, "als", items=FILMS)


def test_the_example_notebook_runs_and_shows_its_results(tmp_path):
    notebook = nbformat.read(Path(__file__).parent.parent / "examples/tour.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [set(o.get("data", ())) for cell in notebook.cells for o in cell.get("outputs", ())]
    assert sum("text/html" in each for each in shown) >= 9
    assert sum("image/png" in each for each in shown) == 2


def test_ids_go_out_as_they_came(rec, tmp_path, cli):
    rec.save(tmp_path / "m")
    for each in (
        rec,
        nextpick.load(tmp_path / "m"),
        nextpick.train(pl.DataFrame(RATINGS.to_dict("list")), "als"),
    ):
        lists = each.recommend_all()
        assert (lists["user_id"].dtype, lists["item_id"].dtype) == (np.int64, np.int64)
        assert len(lists.merge(FILMS, left_on="item_id", right_on="film_id")) == 3000
    assert rec.recommend()["user_id"].isna().all()
    assert '"item_id": "' in cli("audience", "m", "--item", 1, "--format=json").out.replace(
        "user", "item"
    )
    as_text = nextpick.train(RATINGS.astype({"film_id": str}), "popular").recommend(7)
    assert (as_text["user_id"][0], type(as_text["item_id"][0])) == (7, str)


def test_read_gives_text_unless_it_is_asked_for_numbers(tmp_path):
    RATINGS.to_csv(path := tmp_path / "ratings.csv", index=False)
    for source in RATINGS, path:
        plain, numbered = (
            nextpick.train(nextpick.read(source, numbered_ids=n), "popular") for n in (False, True)
        )
        assert (
            ids(plain.recommend())
            == list(map(str, ids(numbered.recommend())))
            != ids(numbered.recommend())
        )
    numbered.add_items([{"item_id": "007"}])
    assert set(ids(numbered.rerank(["007", 7]))) == {"007", 7}
    with pytest.raises(NextpickError, match="give items to read"):
        nextpick.train(nextpick.read(RATINGS), items=FILMS)


def test_several_are_answered_as_each_alone(rec):
    def alone(method, column, **options):
        frames = {each: method(each, **options) for each in (9, 7)}
        frames = [f.assign(**{column: each}) for each, f in frames.items()]
        return pd.concat(frames, ignore_index=True)

    for method, column, options in [
        (rec.recommend, "user_id", {}),
        (rec.recommend, "user_id", {"basket": [12]}),
        (rec.similar_items, "to_item_id", {}),
        (rec.similar_users, "to_user_id", {}),
        (rec.audience, "item_id", {}),
    ]:
        together = method(pd.Series([9, 7]), **options)
        pd.testing.assert_frame_equal(
            together, alone(method, column, **options), check_like=True, atol=1e-5
        )


def test_vectors_multiply_to_the_scores(rec):
    rows = rec.recommend(7)
    products = rec.item_vectors().loc[rows["item_id"]] @ rec.user_vectors().loc[7]
    assert products.tolist() == pytest.approx(rows["score"].tolist(), abs=1e-5)
    assert nextpick.train(RATINGS, "ease").item_vectors().shape[1] == 32


def test_what_a_notebook_shows_keeps_text_as_text():
    script = "<script>alert(1)</script>"
    log = RATINGS.assign(film_id=script + RATINGS["film_id"].astype(str))
    data = nextpick.read(log, items=catalogue(dict.fromkeys(log["film_id"], "x")))
    ruled = nextpick.Knowledge(require=[f'genre != "{script}"'])
    for each in (
        data,
        nextpick.train(data, "ease", knowledge=ruled),
        nextpick.evaluate(data, {script: "ease"}),
    ):
        assert "&lt;script&gt;" in each._repr_html_()
        assert "<script" not in each._repr_html_()


def test_tuning_keeps_its_trials():
    tuned = nextpick.tune(RATINGS, nextpick.ItemKNN(shrink=5), trials=4)
    assert len(tuned.trials) == 5
    assert "shrink" not in tuned.trials
    assert tuned.trials.query("chosen")["neighbors"].tolist() == [tuned.neighbors]
    assert len(nextpick.train(RATINGS, tuned).recommend(7)) == 10


def test_random_folds_test_each_pair_once_and_rolling_ones_never_see_the_future(films):
    folds = list(random_folds(films, 4, False, 0))
    tested = np.array([each.test.likes.dense() for each in folds])
    assert (tested.sum(axis=0) == films.histories.likes.dense()).all()
    assert not any(
        (t * f.train.histories.likes.dense()).any() for t, f in zip(tested, folds, strict=True)
    )
    assert np.ptp([each.test.taste.lengths for each in folds], axis=0).max() == 1
    folds = list(rolling_folds(films, 3, False))
    for fold, later in zip(folds, [*(each.train for each in folds[1:]), films], strict=True):
        assert fold.train.newest < fold.test_events.time.min()
        assert len(fold.train.events) + len(fold.test_events) == len(later.events)


def test_the_last_rolling_fold_is_the_same_cut_in_time(films, cli):
    folds = nextpick.cross_validate(films, "ease", 2)
    once = nextpick.evaluate(films, "ease", split="time", test_share=0.25).table
    assert folds.table.query("fold == 2")["ndcg"].tolist() == once["ndcg"].tolist()
    assert folds.summary["folds_won"].sum() == 2
    RATINGS.to_csv("r.csv", index=False)
    assert (
        "folds_won" in cli("evaluate", "r.csv", "--model=ease", "--folds=2", "--split=random").out
    )
    assert "cannot go" in cli("evaluate", "r.csv", "--folds=2", "--test=r.csv", status=2).err


@pytest.mark.parametrize("name", [*nextpick.__all__, *(f"Recommender.{each}" for each in METHODS)])
def test_help_explains_every_parameter(name):
    owner, _, method = name.partition(".")
    public = getattr(getattr(nextpick, owner), method) if method else getattr(nextpick, owner)
    about = inspect.getdoc(public)
    assert about[0].isupper()
    assert not about.startswith(f"{owner}(")
    if name in ("Comparison", "Dataset", "Recommender", "NextpickError", "Refused", "Model"):
        return  # users do not make these
    for parameter in inspect.signature(public).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD
        assert parameter.name == "self" or re.search(rf"^ +{parameter.name}: \S", about, re.M)


def test_the_typed_keywords_are_the_real_ones(tmp_path):
    own = {"placement", "placements"}
    assert request.ListOptions.__annotations__.keys() == OPTIONS.keys() | own
    assert request.BatchOptions.__annotations__.keys() == set(OPTIONS_FOR["batch"]) | own
    assert request.RerankOptions.__annotations__.keys() == set(OPTIONS_FOR["rerank"]) | own
    shown = {n: p.default for n, p in inspect.signature(nextpick.read).parameters.items()}
    RATINGS.to_csv(path := tmp_path / "ratings.csv", index=False)
    real = nextpick.read(path).origin["options"] | {"keep": ()}
    assert shown == real | dict.fromkeys(["events", "items", "users", "cluster"])
    assert {each.__name__ for each in MODELS.values()} <= set(nextpick.__all__)


def test_a_cut_may_be_a_date_and_plot_says_what_it_takes(films, rec):
    as_text, as_date = (
        nextpick.evaluate(films, "popular", split_at=at)
        for at in ("2024-09-01", pd.Timestamp(2024, 9, 1))
    )
    assert as_date.method == as_text.method
    for wrong, hint in (as_text, "its own .plot"), (rec.recommend([7, 8]), "of several"):
        with pytest.raises(NextpickError, match=hint):
            nextpick.plot(wrong)


def test_ids_that_differ_by_case_are_pointed_out():
    data = nextpick.read(pd.DataFrame({"user": [1, 1, 2, 2], "item": ["7A", "8", "7a", "8"]}))
    assert "7A and 7a" in data._repr_html_()
