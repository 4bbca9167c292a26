import numpy as np
import pandas as pd
import pytest

import nextpick
from nextpick.loading import read_model
from nextpick.reading.origin import SINGLES, span_of
from nextpick.recipe import RECORDED_EXPORTS, exports_in
from nextpick.retraining.sizes import signs_of_another_size
from nextpick.values.dates import DAY

START = 1.6e9
DAYS = np.arange(425)
WEEK = np.array([1, 1, 1, 1, 1.2, 1.6, 0.4])[DAYS % 7]
PACES = {
    "steady": 100 * WEEK,
    "christmas": 100 * WEEK * np.select([DAYS < 270, DAYS < 300, DAYS < 330], [1, 2, 0.5], 1),
    "new shop": np.where(DAYS < 58, 0, np.minimum(1e-3 * 1.2**DAYS, 400)),
    "closed for two weeks": 100 * WEEK * ((DAYS < 200) | (DAYS > 213)),
    "a day's sale": 100 * WEEK * np.where(DAYS == 200, 10, 1),
}


def events_at(pace):
    """Times, and users, of whom a third come once and the others for some weeks."""
    rng = np.random.default_rng(0)
    days = np.repeat(DAYS, rng.poisson(pace))
    days = np.sort(days + rng.random(len(days)))
    rows = np.arange(len(days))
    regulars = rows // 10 + rng.integers(0, 100, len(rows))
    users = np.where(rng.random(len(rows)) < 0.05, -1 - rows, regulars)
    return np.column_stack([START + days * DAY, users])


def exported(events, night, window=30):
    return events[
        slice(*events[:, 0].searchsorted(START + DAY * np.array([night - window, night])))
    ]


def measured(events, night):
    lengths = np.unique(events[:, 1], return_counts=True)[1]
    sizes = {"events": len(events), "likes": len(events), "items": 400, "users": len(lengths)}
    sizes[SINGLES] = int((lengths == 1).sum())
    return {"sizes": sizes} | span_of(events[:, 0], START + night * DAY)


def refusals(exports):
    recipe, refused = exports[0], {}
    for night, export in enumerate(exports[1:], 1):
        if signs := list(signs_of_another_size(exports_in(recipe), export)):
            refused[night] = signs
        else:
            recipe = export | {"earlier": exports_in(recipe)}
    assert len(exports_in(recipe)) <= RECORDED_EXPORTS
    return refused


@pytest.mark.parametrize(
    ("pace", "window", "every", "by_day"),
    [
        *((pace, 30, 1, False) for pace in PACES),
        ("christmas", 30, 1, True),
        ("christmas", 7, 1, False),
        ("christmas", 30, 7, False),
        ("new shop", 999, 7, False),
    ],
)
def test_a_year_of_good_exports_is_never_refused(pace, window, every, by_day):
    events = events_at(PACES[pace])
    if by_day:
        events[:, 0] -= (events[:, 0] - START) % DAY
    nights = range(60, 425, every)
    assert not refusals([measured(exported(events, n, window), n) for n in nights])


LOSSES = {
    "anywhere": lambda e, share: e[np.random.default_rng(0).random(len(e)) < share],
    "oldest": lambda e, share: e[-int(share * len(e)) :],
    "newest": lambda e, share: e[: int(share * len(e))],
}


@pytest.mark.parametrize("good", [1, 20])
@pytest.mark.parametrize("window", [30, 999])
@pytest.mark.parametrize("lose", LOSSES)
@pytest.mark.parametrize(("share", "first_refused"), [(0.78, 0), (0.9, 3)])
def test_losses_are_refused_and_the_good_export_is_not(good, window, lose, share, first_refused):
    events = events_at(PACES["steady"])
    shares = [1] * good + [share**n for n in range(1, 8)] + [1]
    exports = [
        measured(LOSSES[lose](exported(events, night, window), each), night)
        for night, each in enumerate(shares, 100)
    ]
    assert set(range(good + first_refused, good + 7)) <= set(refusals(exports))
    assert set(refusals(exports)) <= set(range(good, good + 7))


def undated(*sizes):
    return [{"sizes": {"events": each, "users": 50}, "newest": None} for each in sizes]


def test_one_odd_night_does_not_become_the_standard():
    assert not refusals(undated(100, 290, 100, 100))
    assert refusals(undated(100, 310, 100)) == {1: ["the data has 310 events, where it had 100"]}


def test_a_recipe_of_0_2_is_a_record_of_one():
    events = exported(events_at(PACES["steady"]), 100)
    good, cut = measured(events, 100), measured(events[:2000], 100)
    old = {
        "sizes": {"events": len(events), "users": good["sizes"]["users"]},
        "newest": events[-1, 0],
    }
    assert list(refusals([old, cut, good, good])) == [1]


@pytest.fixture(scope="module")
def good():
    """The sample's two years in ten weeks, so that "now" is short beside a stray's 200 days."""
    ratings = nextpick.sample_tables(viewers=600)[0]
    end = ratings["time"].max()
    return ratings.assign(time=(end - (end - ratings["time"]) / 10).dt.floor("s"))


def popular_in(model):
    return dict(model.recommend("nobody", k=6)[["item_id", "score"]].to_numpy())


def with_bots(ratings, films):
    bots = {"user_id": 9000 + np.arange(4000), "film_id": np.resize(films, 4000), "rating": 5}
    return pd.concat([ratings, pd.DataFrame(bots).assign(time=ratings["time"].max())])


def with_stray(ratings, after):
    return pd.concat([ratings, ratings[:1].assign(time=after + pd.Timedelta(days=200))])


@pytest.mark.parametrize(
    ("broken", "why"),
    [
        (lambda r: r.sample(frac=0.78, random_state=0), "events, where it had"),
        (lambda r: pd.concat([r, r]), None),
        (lambda r: with_bots(r, [7]), None),
        (lambda r: with_bots(r, np.arange(1, 101)), SINGLES),
        (lambda r: with_stray(r, pd.Timestamp.now().floor("s")), None),
        (lambda r: with_stray(r, r["time"].max()), None),
    ],
)
def test_a_bad_night_is_refused_or_harmless(good, broken, why, tmp_path):
    file, model = tmp_path / "ratings.csv", tmp_path / "m"
    good.to_csv(file, index=False)
    popular = popular_in(nextpick.train(file, "item-knn", out=model))
    broken(good).to_csv(file, index=False)
    if why:
        with pytest.raises(nextpick.Refused, match=why):
            nextpick.retrain(model)
    else:
        assert popular_in(nextpick.retrain(model)) == pytest.approx(popular, rel=0.05)
    good.to_csv(file, index=False)
    nextpick.retrain(model)
    assert len(exports_in(read_model(model).recipe)) == (2 if why else 3)
    assert len(exports_in(nextpick.retrain(model, force=True).recipe)) == 1
