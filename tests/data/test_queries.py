"""A focus, and events that come after a history, against their formulas."""

import numpy as np
import pandas as pd
import pytest
from cases import events

import nextpick
from nextpick.data.events import Events
from nextpick.data.purpose import has_baskets, has_repeats, purpose_of
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse
from nextpick.support.lazy import lazy

LOG = events({"ada": "a b c d e", "bob": "a b", "cy": "f g"}, rated=False)
STEPS = LOG.groupby("user_id").cumcount()
CLOCKS = {
    "none": LOG,
    "position": LOG.assign(position=STEPS),
    "time": LOG.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(STEPS, "D")),
}


def focused(data, rows, is_basket=False):
    items = [data.items.positions(each).tolist() for each in rows.values()]
    queries = Queries.of_ids(data, list(rows))
    return queries.focused_on(data, Sparse.from_rows(items, len(data.items)), is_basket)


def by_item(data, matrix, row=0, values=None):
    values, span = matrix.values if values is None else values, matrix.span(row)
    return dict(zip(data.items.ids[matrix.columns[span]], values[span].tolist(), strict=True))


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_visit_fades_backward_and_a_basket_is_level(clock):
    data = nextpick.read(CLOCKS[clock])
    visit, basket = (focused(data, {"bob": "gafg"}, each) for each in (False, True))
    assert by_item(data, visit.taste, 0, visit.histories.focus) == pytest.approx(
        {"a": 0.49, "b": 0, "f": 0.7, "g": 1}
    )
    assert basket.histories.focus.tolist() == [1, 0, 1, 1]
    if clock != "none":
        assert visit.histories.later.tolist() == [2, 3, 1, 0]
        assert basket.histories.later.tolist() == [1, 3, 1, 1]
    assert set(by_item(data, visit.hidden())) == set("abfg")
    assert set(by_item(data, basket.hidden())) == set("afg")


def test_the_older_history_has_at_most_its_share_and_a_row_without_a_focus_is_left_alone():
    data = nextpick.read(LOG)
    queries = focused(data, {"ada": "fg", "bob": "", "nobody": "a"})
    led = queries.led_by_focus()
    older = dict.fromkeys("abcde", 0.4 * 1.7 / 5)
    assert by_item(data, led.taste, 0) == pytest.approx(older | {"f": 0.7, "g": 1})
    assert by_item(data, led.taste, 1) == {"a": 1, "b": 1}
    assert by_item(data, led.taste, 2) == {"a": 1}
    assert led.as_trained.tolist() == [False, True, False]
    assert led.led_by_focus().taste.values == pytest.approx(led.taste.values)
    assert queries.take(np.array([2, 1])).histories.focus.tolist() == [1, 0, 0]
    assert queries.focus_alone().taste.lengths.tolist() == [2, 0, 1]


def test_a_viewed_item_weighs_as_one_usual_event_whatever_the_unit():
    data = nextpick.read(LOG.assign(quantity=[500, 500, 250, 500, 750, 500, 500, 500, 500]))
    assert by_item(data, focused(data, {"bob": "g"}).taste) == {"a": 1, "b": 1, "g": 1}


@pytest.mark.parametrize("clock", ["position", "time"])
def test_opinions_keep_the_focus_and_come_before_it(clock):
    data = nextpick.read(CLOCKS[clock])
    liked, disliked = (data.items.positions(each).tolist() for each in ("cg", "e"))
    query = focused(data, {"bob": "efg"}).with_opinions(data, liked, disliked)
    focus = by_item(data, query.taste, 0, query.histories.focus)
    assert focus == pytest.approx({"a": 0, "b": 0, "c": 0, "e": 0, "f": 0.7, "g": 1})
    later = by_item(data, query.taste, 0, query.histories.later)
    assert later["g"] < later["f"] < later["c"] < later["b"]


def test_steps_count_each_users_distinct_moments():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user": rng.integers(0, 5, 60), "position": rng.integers(0, 9, 60) * 2.5})
    unordered = Events(user=log["user"].to_numpy(), item=np.zeros(60, np.int32))
    assert unordered.steps().tolist() == log.groupby("user").cumcount().tolist()
    ordered = unordered.copy_with(position=log["position"].to_numpy())
    expected = log.groupby("user")["position"].rank(method="dense") - 1
    assert ordered.steps().tolist() == expected.tolist()
    assert not len(Events.none().steps())


def test_later_times_stand_and_earlier_ones_move_behind_the_history():
    data = nextpick.read(CLOCKS["time"])
    times = np.array([data.newest + 500, 100.0, 700.0])
    more = Events(user=np.int32([0, 1, 1]), item=data.items.positions("ffg"), time=times)
    queries = Queries.of_ids(data, ["ada", "bob"]).continued_by(data, more)
    ada, bob = (by_item(data, queries.taste, row, queries.histories.time) for row in (0, 1))
    assert ada["f"] == times[0]
    assert (bob["f"] - bob["b"], bob["g"] - bob["f"]) == (1, 600)


def shaped(length, moments, items=lambda step: step, **more):
    user, step = np.divmod(np.arange(30 * length), length)
    log = pd.DataFrame({"user_id": user, "item_id": (user + items(step)) % 50, **more})
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(user, "h")
    return nextpick.read(log.assign(time=start + pd.to_timedelta(moments(step), "min")))


def test_the_purpose_follows_the_shape():
    day = 1440
    assert purpose_of(nextpick.read(LOG)) == "tastes"
    assert purpose_of(shaped(30, lambda step: step * day)) == "tastes"
    assert purpose_of(shaped(6, lambda step: step * day)) == "next item"
    assert purpose_of(shaped(6, lambda step: step)) == "sessions"
    assert purpose_of(orders := shaped(6, lambda step: step // 3 * day)) == "next basket"
    rated = shaped(6, lambda step: step // 3 * day, rating=np.arange(180) % 5 + 1)
    assert (has_baskets(orders), has_baskets(rated)) == (True, False)
    again = shaped(6, lambda step: step * day, lambda step: step % 4)
    assert (has_repeats(again), has_repeats(orders)) == (True, False)


def test_a_copy_keeps_nothing_that_was_cached():
    queries = Queries.of_ids(nextpick.read(LOG), ["ada"])
    fields = set(vars(queries))
    for name in (name for name, each in vars(Queries).items() if isinstance(each, lazy)):
        getattr(queries, name)
    queries.derived("key", list)
    disliking = queries.with_tastes(-queries.taste.values)
    assert set(vars(disliking)) == fields < set(vars(queries))
    assert (disliking.has_dislikes, queries.has_dislikes) == (True, False)


@pytest.mark.parametrize(("user", "position"), [("ada", 1), ("cy", 0), ("cy\0", -1), ("", -1)])
def test_the_first_lookup_of_a_user_finds_what_later_ones_do(user, position):
    users = nextpick.read(LOG).users.copy_with()
    assert [users.positions(np.array([user], object)).tolist() for _ in "12"] == [[position]] * 2
