import json
import sys

import numpy as np
import pandas as pd
import pytest
from cases import ids
from sklearn.feature_extraction.text import TfidfVectorizer

import nextpick
from nextpick import Content, NextpickError


def trained(texts, **settings):
    items = pd.DataFrame({"id": list(texts), "description": list(texts.values())})
    return nextpick.train(
        nextpick.read(items=items, item_columns={"text": "description"}), Content(**settings)
    )


@pytest.fixture(scope="module")
def with_overviews(shared):
    films = pd.read_csv(shared / "data/tmdb/tmdb_5000_movies.csv").dropna(subset="overview")
    return films, nextpick.read(items=films)


def test_reference_vocabulary(with_overviews):
    model = Content(
        vectors="count", fields={"genres": 1}, pooled=True, ngrams=2, min_frequency=0.01
    )
    assert len(model.fitted(with_overviews[1]).space.terms) == 61


def test_reference_similarities_equal_scikit_learns(with_overviews):
    films, data = with_overviews
    rec = nextpick.train(data, Content(fields={"genres": 1, "overview": 1}, pooled=True))
    nearest = rec.similar_items("The Dark Knight", k=20)
    assert nearest["title"][0] == "The Dark Knight Rises"
    assert nearest["score"][0] == pytest.approx(0.313, abs=5e-4)
    pirates = rec.similar_items("Pirates of the Caribbean: On Stranger Tides", k=2)["title"]
    assert {title.split(": ")[1] for title in pirates} == {
        "The Curse of the Black Pearl",
        "Dead Man's Chest",
    }
    genres = films["genres"].map(lambda cell: " ".join(genre["name"] for genre in json.loads(cell)))
    vectors = TfidfVectorizer(stop_words="english").fit_transform(genres + " " + films["overview"])
    cosines = vectors @ vectors[np.flatnonzero(films["title"] == "The Dark Knight")].T
    np.testing.assert_allclose(
        nearest["score"], np.sort(cosines.toarray().ravel())[-2:-22:-1], atol=1e-3
    )


def test_a_tag_stays_one_term_and_reasons_name_shared_terms(tmdb):
    rec = nextpick.train(tmdb, "content")
    assert "science fiction" in rec.model.space.terms
    best = rec.recommend(liked="The Dark Knight", k=1).iloc[0]
    assert "batman" in best["reason"]
    assert best["reason"].endswith("with The Dark Knight")


@pytest.mark.parametrize(
    ("texts", "query"),
    [
        (["우주에서 벌어지는 전쟁", "우주를 여행하는 전쟁의 영웅", "시골 마을의 사랑"], "우주"),
        (["宇宙で起きた戦争の物語", "宇宙戦争から帰る兵士", "田舎町の恋"], "宇宙"),
        (["太空中的战争", "太空战争英雄", "乡村爱情"], "太空"),
    ],
)
def test_korean_japanese_and_chinese(texts, query):
    rec = trained(dict(zip("abc", texts, strict=True)))
    assert ids(rec.similar_items("a")) == ["b"]
    assert set(ids(rec.recommend(text=query, k=2))) == {"a", "b"}


def test_dislikes_are_subtracted():
    rec = trained({"a": "space war", "b": "war drama", "c": "space opera", "d": "war poem"})
    assert ids(rec.recommend(liked="a", disliked="d"))[0] == "c"


def test_field_weights_and_stop_words():
    items = pd.DataFrame(
        {"id": list("abc"), "plot": ["moon", "moon", "sun"], "tags": ["x", "y", "x"]}
    )
    data = nextpick.read(items=items)

    def nearest(**settings):
        return ids(nextpick.train(data, Content(**settings)).similar_items("a", k=1))

    assert nearest(fields={"plot": 3, "tags": 1}) == ["b"]
    assert nearest(fields={"plot": 1, "tags": 3}) == ["c"]
    assert nearest(fields={"plot": 3, "tags": 1}, stop_words=["Moon"]) == ["c"]
    with pytest.raises(NextpickError, match="Did you mean 'plot'"):
        nearest(fields={"plt": 1})


def test_ratings_settle_ties_and_rerank_the_nearest_whatever_k_is():
    tags = ["x|y", "x|y", "x|y", "x", "x|z|w"]
    items = pd.DataFrame(
        {"id": list("abcde"), "tags": tags, "score": [5, 6, 7, 8, 9], "votes": 100}
    )
    data = nextpick.read(items=items)
    assert ids(nextpick.train(data, "content").similar_items("a")) == list("cbde")
    reranking = nextpick.train(data, Content(rerank=3))
    assert ids(reranking.similar_items("a")) == list("dcbe")
    assert ids(reranking.recommend(liked="a", k=1)) == ["d"]


def test_text_is_answered_by_the_search_whatever_the_model(films):
    lists = nextpick.train(films, "item-knn").recommend(7, text="a haunted farmhouse", k=3)
    assert set(lists["source"]) == {"search"}
    assert lists["reason"].str.contains("haunted").all()


def test_embeddings_match_meaning_without_shared_words(tmp_path):
    texts = {
        "a": "Astronauts travel to Mars",
        "b": "A rocket crew lands on a planet",
        "c": "Baking bread",
        "d": "",
    }
    trained(texts, vectors="embedding").save(tmp_path / "m")
    rec = nextpick.load(tmp_path / "m")
    assert ids(rec.similar_items("a"))[0] == "b"
    rec.add_items([{"id": "e", "description": "A kitten naps"}])
    assert ids(rec.recommend(text="cooking food", k=1)) == ["c"]
    assert ids(rec.recommend(text="sleepy cat", k=1)) == ["e"]


def test_embeddings_say_how_to_install_them(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(NextpickError, match=r"\[embeddings\]"):
        trained({"a": "text"}, vectors="embedding")


@pytest.mark.parametrize("is_repeated", [True, False])
def test_an_interrupted_change_is_made_up_for(films, monkeypatch, tmp_path, is_repeated):
    rec, rows = nextpick.train(films, "content"), [{"item_id": "new", "genres": "Horror"}]

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr("nextpick.models.content.term_vectors.TermVectors.put", interrupt)
        with pytest.raises(KeyboardInterrupt):
            rec.add_items(rows)
    if is_repeated:
        rec.add_items(rows)
        assert set(rec.recommend(liked="new")["source"]) == {"content"}
    rec.save(tmp_path / "model")
    assert set(nextpick.load(tmp_path / "model").recommend(liked="new")["source"]) == {"content"}
