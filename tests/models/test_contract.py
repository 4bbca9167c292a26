"""What holds for every registered model."""

import json
import os
import re
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from cases import (
    F,
    assert_same_lists,
    catalogue,
    events,
    ids,
    in_sizes,
    model_for,
    small,
    two_groups,
)

import nextpick
from nextpick import NextpickError
from nextpick.models.settings import declared_settings
from nextpick.registry import MODELS, build

CASES = {name: (name, {}) for name in MODELS} | {
    "auto-ranker": ("auto", {"combine": "ranker"}),
    "item-knn-history": ("item-knn", {"keeper": "history", "neighbors": 7, "shrink": 1}),
    "als-long": ("als", {"factors": 64, "iterations": 100, "frequency_scaling": 1}),
    "recent-of-ease": ("recent", {"of": {"model": "ease", "keep": 9}, "half_life": 4}),
    "deepfm": ("deepfm", {"factors": 8, "hidden": [16]}),
    "ease-sparse": ("ease", {"dense_items": 2}),
    "ease-seen": ("ease", {"rows": "seen"}),
    "graph-filter-smooth": ("graph-filter", {"neighbors": 0, "factors": 4}),
    "user-knn-vote": ("user-knn", {"method": "vote"}),
    "knowledge-preferring": ("knowledge", {"prefer": ["price near 2"]}),
    "popular-fading": ("popular", {"half_life": 0.2}),
    "hybrid-of-three": ("hybrid", {"user-knn": 2, "content": 1, "steam": 0.1}),
}
SIZED = " in sizes and markets"
every_model = pytest.mark.parametrize("case", CASES)
every_catalogue = pytest.mark.parametrize("case", [*CASES, *(each + SIZED for each in CASES)])
# Knowledge ignores histories, and svd needs low ratings to tell groups apart: see its own tests.
# Repurchase lists only what was seen.
UNGROUPED = "knowledge", "svd", "repurchase"
personal_models = pytest.mark.parametrize(
    "case",
    [case for case, (name, _) in CASES.items() if MODELS[name].personal and name not in UNGROUPED],
)


def suited(case, data):
    if case == "bought-together":  # it needs orders, so each user's events are made one
        return data.with_log(data.events.copy_with(session=np.zeros(len(data.events), np.int64)))
    return data


def train(case, data, **options):
    return nextpick.train(suited(case, data), model_for(*CASES[case]), **options)


@cache
def on_f(case):
    return train(case.removesuffix(SIZED), small(sized=case.endswith(SIZED)))


@cache
def on_groups(case):
    log, items = two_groups()
    items = in_sizes(items) if case.endswith(SIZED) else items
    return train(case.removesuffix(SIZED), nextpick.read(log, items=items))


@every_model
def test_products_are_listed_as_plain_items_would_be(case):
    sized, plain = (on_groups(each).recommend_all(reasons=True) for each in (case + SIZED, case))
    assert_same_lists(sized, plain)
    assert sized["product_id"].equals("P" + plain["item_id"])
    assert sized["reason"].equals(plain["reason"])


@every_catalogue
def test_a_long_list_holds_exactly_the_unseen_items(case):
    lists = on_f(case).recommend("u1", k=1000)
    assert sorted(ids(lists)) == list("cdef")
    columns = ["user_id", "rank", "item_id", "title", "score", "source", "reason"]
    assert list(lists.drop(columns="product_id") if case.endswith(SIZED) else lists) == columns
    assert lists["rank"].tolist() == [1, 2, 3, 4]
    assert np.isfinite(lists["score"]).all()
    assert (lists["reason"] != "").all()


@every_model
@pytest.mark.parametrize("k", [0, -1, 2.5])
def test_a_bad_k_is_refused(case, k):
    with pytest.raises(NextpickError, match="k must be"):
        on_f(case).recommend("u1", k=k)


@every_catalogue
def test_exclusions_do_not_shorten_the_list(case):
    found = ids(on_f(case).recommend("u1", k=2, exclude=["c", "no such item"]))
    assert len(found) == 2
    assert "c" not in found


@every_catalogue
def test_each_list_is_a_prefix_of_the_next(case):
    whole = ids(on_f(case).recommend("u1", k=4))
    assert [ids(on_f(case).recommend("u1", k=k)) for k in (1, 2, 3)] == [
        whole[:1],
        whole[:2],
        whole[:3],
    ]


@every_catalogue
def test_an_excluded_item_appears_nowhere(case):
    rec = on_f(case)
    for lists in (
        rec.recommend("u4", exclude="b"),
        rec.recommend(liked="a", exclude="b"),
        rec.recommend(exclude="b"),
        rec.similar_items("a", exclude="b"),
        rec.recommend_all(exclude="b"),
    ):
        assert len(lists)
        assert "b" not in ids(lists)


@every_catalogue
def test_filters_only_remove(case):
    rec = on_groups(case)
    whole, prices = ids(rec.recommend("x3", k=100)), two_groups()[1].set_index("item_id")["price"]
    assert ids(rec.recommend("x3", k=100, where="price > 4")) == [i for i in whole if prices[i] > 4]
    allowed = prices.index[::2].tolist()
    assert ids(rec.recommend("x3", k=100, allow=allowed)) == [i for i in whole if i in allowed]


@every_model
def test_a_user_with_nothing_in_common_gets_real_items(case):
    lists = train(case, small(F | {"u6": "z"})).recommend("u6", k=3)
    assert len(set(ids(lists)) & set("abcdef")) == 3
    assert np.isfinite(lists["score"]).all()
    if CASES[case][0] in ("item-knn", "user-knn", "content", "ease"):
        assert lists["source"].str.startswith("fallback:").all()


@every_catalogue
def test_an_unknown_user_is_a_newcomer_and_is_named(case, caplog):
    rec = on_f(case)
    lists = rec.recommend("nobody", k=3)
    assert "'nobody'" in caplog.text
    assert ids(lists) == ids(rec.recommend(k=3))
    assert len(lists) == 3
    if rec.model.personal and case.removesuffix(SIZED) not in (
        "knowledge-preferring",
        "hybrid-of-three",
    ):
        assert lists["source"].str.startswith("fallback:").all()


@every_catalogue
def test_a_batch_equals_its_single_answers(case):
    users = ["u5", "nobody", "u1", "u5"]
    batch = on_f(case).recommend_all(k=3, users=users, reasons=True)
    singles = pd.concat([on_f(case).recommend(user, k=3) for user in users], ignore_index=True)
    assert batch["user_id"].tolist() == singles["user_id"].tolist()
    assert batch["source"].tolist() == singles["source"].tolist()
    assert_same_lists(batch, singles)


@every_model
def test_a_stranger_with_a_users_history_gets_their_list(case):
    log = events(F).assign(rating=5, timestamp=1_700_000_000)
    rec = train(
        case, nextpick.read(log, items=catalogue(dict(zip("abcdef", "xxxyyy", strict=True))))
    )
    assert_same_lists(rec.recommend("u1"), rec.recommend(liked=["a", "b"]))


@every_model
@pytest.mark.parametrize("liked", [[], ["a"]])
def test_a_dislike_does_not_raise_similar_items(case, liked):
    before = ids(on_f(case).recommend(liked=liked, exclude="e"))
    after = ids(on_f(case).recommend(liked=liked, disliked="e"))
    assert after.index("d") >= before.index("d")


@every_model
@pytest.mark.parametrize("did", ["view", "purchase"])
def test_reasons_are_true(case, did):
    log, items = two_groups()
    items["title"] = [f"Film{number // 2} ({1990 + number % 3})" for number in range(20)]
    items.loc[1, "title"] = items["title"][0]
    log = log.assign(event=did, rating=log["rating"].where(log["user_id"].str[0] == "y"))
    unrated = nextpick.read(log.drop(columns="rating"), items=items)
    needs_ratings = "rating" in (model_for(*CASES[case]).lacks(unrated) or "")
    rec = train(case, nextpick.read(log, items=items) if needs_ratings else unrated)
    for repeat in False, True:
        for row in rec.recommend_all(
            users=["x1", "x2", "x3"], repeat=repeat, reasons=True
        ).itertuples():
            assert row.title not in row.reason
            assert not re.search(r"you liked|'\d+'|\d of \d", row.reason)
            assert ("bought" if did == "view" else "viewed") not in row.reason
            assert needs_ratings or "liked" not in row.reason


@every_model
def test_user_and_item_ids_do_not_mix(case):
    rows = [(3, 1), (2, 1), (3, 2), (2, 2), (1, 2), (900, 3), (1, 3)]

    def lists(user, item):
        log = pd.DataFrame([(f"{item}{i}", f"{user}{u}", 5, "2024-01-01") for i, u in rows])
        log.columns = ["item_id", "user_id", "rating", "time"]
        items = catalogue(
            {f"{item}{i}": genre for i, genre in zip((3, 2, 1, 900), "xxyy", strict=True)}
        )
        return [
            i.removeprefix(item)
            for i in ids(train(case, nextpick.read(log, items=items)).recommend_all())
        ]

    assert lists("", "") == lists("u", "i")


@every_model
def test_odd_ids_come_back_unchanged(case, tmp_path):
    odd = ["007", "7", "9007199254740992", "9007199254740993", "a/b #1", "상품1", "NA"]
    log = pd.DataFrame(
        {"user_id": odd * 2, "item_id": odd + odd[1:] + odd[:1], "rating": 5, "time": "2024-01-01"}
    )
    log.to_csv(tmp_path / "log.csv", index=False)
    catalogue(dict.fromkeys(odd, "x")).to_csv(tmp_path / "items.csv", index=False)
    train(case, nextpick.read(tmp_path / "log.csv", items=tmp_path / "items.csv")).save(
        tmp_path / "m"
    )
    lists = nextpick.load(tmp_path / "m").recommend_all()
    assert set(lists["user_id"]) == set(ids(lists)) == set(odd)


@every_model
@pytest.mark.parametrize(
    "log",
    [
        events({"u1": "a b c"}),
        events({"u1": "a", "u2": "a"}),
        events(F).assign(rating=4),
        events(F).assign(rating=lambda log: log["rating"].where(log["user_id"] != "u1", 0)),
    ],
    ids=["one user", "one item", "equal ratings", "only zeros"],
)
def test_degenerate_data_gives_finite_scores(case, log):
    if case == "bought-together" and log["item_id"].nunique() == 1:
        with pytest.raises(NextpickError, match="several items"):
            train(case, nextpick.read(log))
        return
    rec = train(case, nextpick.read(log, items=catalogue(dict.fromkeys(log["item_id"], "x"))))
    assert np.isfinite(rec.recommend_all(reasons=True)["score"]).all()
    newcomer = rec.recommend()
    assert len(newcomer) == log["item_id"].nunique()
    assert np.isfinite(newcomer["score"]).all()


@every_model
def test_a_user_who_has_seen_everything_gets_nothing(case, caplog):
    assert train(case, small(F | {"u6": "a b c d e f"})).recommend("u6").empty
    assert "--repeat" in caplog.text


@personal_models
def test_lists_stay_within_the_users_group(case):
    lists = on_groups(case).recommend_all(k=3)
    assert len(lists) == 180
    assert (lists["user_id"].str[0] == lists["item_id"].str[0]).all()


@every_model
def test_threads_and_row_order_change_nothing(case):
    log, items = two_groups()
    shuffled = nextpick.read(
        log.sample(frac=1, random_state=1), items=items.sample(frac=1, random_state=2)
    )
    with nextpick.threads(4):
        lists = train(case, shuffled).recommend_all()
    with nextpick.threads(1):
        assert_same_lists(lists, on_groups(case).recommend_all())


@every_model
def test_odd_fields_give_finite_scores(case):
    items = catalogue(dict(zip("abcdef", ["x", "x", "", "y", "y", "y"], strict=True)))
    items = items.assign(
        price=[0, 5, 1e9, None, 5, 5], title=["One", "Two", "", "Four", "Five", "Six"]
    )
    users = pd.DataFrame({"user_id": list(F), "country": ["UK", "UK", "UK", "FR", "FR"]})
    rec = train(case, nextpick.read(events(F), items=items, users=users))
    for lists in rec.recommend_all(), rec.recommend(liked="c", profile={"country": "Atlantis"}):
        assert len(lists)
        assert np.isfinite(lists["score"]).all()


@every_catalogue
def test_added_items_and_events_count_at_once(case, tmp_path):
    rec = on_f.__wrapped__(case)
    rec.add_items([{"item_id": "new", "title": "Fresh", "genre": "space", "price": 99}])
    assert ids(rec.recommend("u4", where="price > 50")) == ["new"]
    assert set(ids(rec.similar_items("Fresh", k=2))) <= set("def")
    rec.add_events(
        [
            {"user_id": "u1", "item_id": "c", "rating": 5},
            {"user_id": "u9", "item_id": "d", "rating": 5},
        ]
    )
    assert sorted(ids(rec.recommend("u1"))) == ["d", "e", "f", "new"]
    assert "d" not in ids(rec.recommend("u9"))
    if rec.model.personal and rec.model.name not in UNGROUPED:
        assert ids(rec.recommend("u9"))[0] in ("e", "f", "new")
    rec.save(tmp_path / "m")
    assert_same_lists(nextpick.load(tmp_path / "m").recommend_all(), rec.recommend_all())


@every_model
def test_training_leaves_the_given_model_as_it_was(case):
    model = model_for(*CASES[case])
    before = repr(model)
    nextpick.train(suited(case, small()), model)
    assert repr(model) == before
    assert not hasattr(model, "data")


@pytest.mark.parametrize("name", MODELS)
def test_settings_are_declared_and_checked(name):
    assert getattr(nextpick, MODELS[name].__name__) is MODELS[name]
    for setting, field in declared_settings(MODELS[name]).items():
        assert field.metadata["setting"].help.endswith(".")
        with pytest.raises(NextpickError, match=setting):
            build(name, {setting: object()})


def test_another_process_loads_and_trains_the_same_lists(tmp_path):
    for case in CASES:
        on_groups(case).save(tmp_path / case)
    script = f"""
import json, nextpick
from cases import two_groups
from models.test_contract import train
loaded = {{case: nextpick.load(case) for case in {list(CASES)!r}}}
log, items = two_groups()
answers = {{}}
for case in loaded:
    both = loaded[case], train(case, nextpick.read(log, items=items))
    answers[case] = [repr(both[0].model)] + [
        lists.to_dict("list")
        for rec in both
        for lists in (rec.recommend("x1"), rec.recommend(liked=["yi1", "xi2"]))
    ]
print(json.dumps(answers))
"""
    environment = os.environ | {"PYTHONHASHSEED": "123", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    for case, (model, *answers) in json.loads(printed).items():
        rec = on_groups(case)
        assert model == repr(rec.model)
        expected = [rec.recommend("x1"), rec.recommend(liked=["yi1", "xi2"])] * 2
        for theirs, ours in zip(answers, expected, strict=True):
            assert_same_lists(pd.DataFrame(theirs), ours)
