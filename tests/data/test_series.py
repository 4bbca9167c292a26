import pandas as pd
from cases import events, ids

import nextpick


def test_a_sequel_waits_until_its_series_is_started():
    items = pd.DataFrame(
        {"id": list("abcd"), "title": ["Tide", "Tide Season 2", "Tide Pools of Kent", "Other"]}
    )
    log = events({"u1": "a b d", "u2": "b d", "u3": "b d", "u4": "c d"})
    rec = nextpick.train(nextpick.read(log, items=items), "item-knn")
    assert ids(rec.recommend(liked="d"))[-1] == "b"
    assert ids(rec.recommend(liked="d", sequels=True))[0] == "b"
    assert ids(rec.recommend(liked=["d", "a"]))[0] == "b"


def test_anime_lists_start_series_at_their_start(anime):
    rec = nextpick.train(anime, "item-knn")
    sequel, first = "Code Geass: Hangyaku no Lelouch R2", "Code Geass: Hangyaku no Lelouch"
    assert sequel in rec.recommend(liked="Death Note", sequels=True)["title"].tolist()
    assert sequel not in rec.recommend(liked="Death Note")["title"].tolist()
    assert rec.recommend(liked=first)["title"][0] == sequel
    chart = nextpick.train(anime, "weighted-rating").recommend(k=20, max_per={"series": 1})
    assert chart["title"].str.contains("Gintama").sum() == 1
