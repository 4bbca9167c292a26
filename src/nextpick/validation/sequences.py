"""Test cases that follow the order of events: the last step, each next click, a basket's rest."""

import numpy as np

from nextpick.data.dataset import Dataset, RowRule
from nextpick.data.events import Events
from nextpick.data.histories import taste_of
from nextpick.data.purpose import has_baskets
from nextpick.data.queries import Queries
from nextpick.data.sessions import visits_of
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Array, Bools, Floats, Ints
from nextpick.support.deferred import pd

MOST_CLICKS = 100_000  # that are asked for, drawn at random
LONGEST_PREFIX = 200
MOST_SHOWN = 6  # items of a basket
STRANGERS = 0.2  # of the baskets come without their customer

Cases = tuple[Queries, Ints, Sparse]  # the queries, the user behind each, and what each should find


def last_steps(data: Dataset, seed: int, baskets: bool) -> Bools:
    """Return a mask of the events in each user's last basket or, without `baskets`, last item.

    A user who has nothing earlier to train on is not marked.
    """
    log = data.events
    rows = np.flatnonzero(data.by_customers(log))
    assert log.moment is not None
    users, moments = log.user[rows], np.nan_to_num(log.moment[rows], nan=-np.inf)
    together = baskets or log.time is None  # equal positions are one basket, however rare
    if together:
        steps: Array = visits_of(log)[rows] if baskets and log.session is not None else moments
        order = np.lexsort((steps, moments))
    else:  # of items at the same moment, chance says which is last
        steps = log.item[rows]
        order = np.lexsort((np.random.default_rng(seed).random(len(data.items))[steps], moments))
    last, cut = np.zeros(len(data.users), steps.dtype), np.full(len(data.users), -np.inf)
    last[users[order]] = steps[order]
    is_last = steps == last[users]
    if not together:  # an earlier event on that item, with others after it, stays
        np.maximum.at(cut, users[~is_last], moments[~is_last])
        is_last &= moments >= cut[users]
    tested = np.zeros(len(log), bool)
    tested[rows] = is_last & (np.bincount(users, ~is_last)[users] > 0)
    return tested


def later_sessions(data: Dataset, share: float) -> RowRule:
    """Return the rule that marks the events in the `share` of sessions that began last.

    Without times, they are the sessions that the file has last. A cluster does not keep that order,
    and takes those of the users with the last ids.
    """
    cut = np.quantile(_beginnings(data.sample)[1], 1 - share, method="higher")

    def are_later(part: Dataset) -> Bools:
        visits, begins = _beginnings(part)
        return (begins >= cut)[visits] & (part.events.user >= 0)

    return are_later


def _beginnings(data: Dataset) -> tuple[Ints, Floats]:
    """Return each event's session, and when each session began."""
    log = data.events
    if log.time is not None:
        moments: Array = np.nan_to_num(log.time, nan=-np.inf)
    else:
        moments = log.user + data.first_user if data.place else np.arange(len(log))
    visits = visits_of(log)
    begins = np.full(visits.max(initial=-1) + 1, np.inf)
    np.minimum.at(begins, visits, moments)
    return visits, begins


def next_clicks(train: Dataset, test: Events, seed: int) -> Cases:
    """Return a case for each liked event but a session's first, asked with the events before it.

    At most MOST_CLICKS are drawn.
    """
    test, visits = _by_visit(test)
    firsts = np.searchsorted(visits, visits)
    asked = (np.arange(len(test)) > firsts) & (taste_of(test, train.interpretation) > 0)
    ends = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(asked))[:MOST_CLICKS])
    lengths = np.minimum(ends - firsts[ends], LONGEST_PREFIX)
    queries = with_earlier_events(train, test.user[ends], test, ends, lengths)
    wanted = Sparse.of(np.ones_like(ends), test.item[ends], None, len(train.items))
    return queries, test.user[ends], wanted


def with_earlier_events(
    train: Dataset, users: Ints, test: Events, ends: Ints, lengths: Ints
) -> Queries:
    """Return a query for each user, with so many of the test's rows before each of `ends`."""
    rows = np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths)
    cases = np.repeat(np.arange(len(ends), dtype=np.int32), lengths)
    return _of_known(train, users).followed_by(train, test.take(rows).copy_with(user=cases))


def rests_of_baskets(train: Dataset, test: Events, seed: int, most: int) -> Cases:
    """Return up to `most` cases that show some items of a basket, and ask for the others.

    Of a visit, the first items are shown.
    """
    rng, is_basket = np.random.default_rng(seed), has_baskets(train)
    test = test.take((taste_of(test, train.interpretation) > 0) & (test.item < len(train.items)))
    test, visits = _by_visit(test.take(rng.permutation(len(test))), by_moment=is_basket)
    is_new = ~pd.Series(visits * len(train.items) + test.item).duplicated().to_numpy()
    baskets = Sparse.of(np.bincount(visits[is_new]), test.item[is_new], None, len(train.items))
    chosen = rng.permutation(np.flatnonzero(baskets.lengths > 1))[:most]
    users, baskets = test.user[is_new][baskets.starts[chosen]], baskets.take(chosen)
    counts = _shown_counts(baskets, rng)
    queries = _of_known(train, np.where(rng.random(len(users)) < STRANGERS, -1, users))
    return _partly_shown(train, (queries, users, baskets), counts)


def rests_of_steps(train: Dataset, cases: Cases, seed: int) -> Cases:
    """Return those cases that have several items to find, with some of them shown as a basket."""
    rng, (queries, users, baskets) = np.random.default_rng(seed), cases
    baskets = baskets.take(rows := np.flatnonzero(baskets.lengths > 1))
    shuffled = np.argsort(baskets.rows + rng.random(len(baskets.columns)))
    baskets = baskets._replace(columns=baskets.columns[shuffled])
    return _partly_shown(
        train, (queries.take(rows), users[rows], baskets), _shown_counts(baskets, rng)
    )


def _shown_counts(baskets: Sparse, rng: np.random.Generator) -> Ints:
    return rng.integers(1, np.minimum(baskets.lengths, MOST_SHOWN + 1))


def _partly_shown(train: Dataset, cases: Cases, counts: Ints) -> Cases:
    queries, users, baskets = cases
    shown = np.arange(len(baskets.columns)) - baskets.starts[baskets.rows] < counts[baskets.rows]
    wanted = baskets.where(~shown).transposed().transposed()  # which sorts each row
    return queries.focused_on(train, baskets.where(shown), is_basket=True), users, wanted


def _of_known(train: Dataset, users: Ints) -> Queries:
    has_history = np.append(train.histories.taste.lengths, 0)[users.clip(max=len(train.users))] > 0
    return Queries.of_users(train, np.where(has_history, users, -1).astype(np.int32))


def _by_visit(events: Events, by_moment: bool = False) -> tuple[Events, Ints]:
    """Return the events sorted by session and then by moment, and each one's session."""
    assert events.moment is not None
    visits, moments = visits_of(events, by_moment), np.nan_to_num(events.moment, nan=-np.inf)
    order = np.lexsort((moments, visits))
    return events.take(order), visits[order]
