"""Reading the live counters, for each query as of its own moment and no later.

Nothing here takes longer for a larger catalogue, and little for a busier site: long timelines are
read at steps that grow with their age.
"""

from typing import Any, NamedTuple

import numpy as np

from nextpick.kernels.clock import Clock, last_pause, on_clock
from nextpick.kernels.jit import helper, kernel, span
from nextpick.kernels.masks import Bits, is_set
from nextpick.kernels.rows import entries
from nextpick.kernels.sparse import Sparse
from nextpick.kernels.timelines import Timelines, until
from nextpick.kernels.top_scores import leading_keys, put_in_order
from nextpick.support.arrays import Floats, Ints

HALF_LIVES = 600.0 * 4 ** np.arange(7)  # seconds; from 10 minutes to 28 days
COMPARED, WALKED = 96, 4  # of a history's last items
FANS, STEPS = 64, 4  # an item's newest fans are heard, with so many likes before and after it
VISIT = 1800.0  # seconds
EXACT, SAMPLED = 256, 2048  # of the site's likes, for finding what is popular

# The rows of `read_counters`. They follow one for the item's users at each half-life.
_PACES = len(HALF_LIVES)
USERS, AGE, IDLE, PUBLISHED, SINCE_VISIT = range(_PACES, _PACES + 5)
AFTER, WITH, OF_LAST_ITEMS, LIKENESS, ALIKE_NOW, ALIKE_TODAY = range(_PACES + 5, _PACES + 11)
OWN_IDLE, OWN_PACE, OWN_AGES, SITE_NOW, SITE_TODAY = range(_PACES + 11, _PACES + 16)
OF_FEW, OF_MANY, NEWER, ROWS = range(_PACES + 16, _PACES + 20)
MARKS = 3  # numbers for each user, that `read_counters` needs as scratch


class Counts(NamedTuple):
    """The counters as kernels read them."""

    clock: Clock
    of_site: Timelines  # one row
    by_item: Timelines
    by_user: Timelines
    older: Floats  # for each item, its users from before the timelines
    began: Floats  # and the time of their first event, or infinity


@kernel
def popular_at(
    of_site: Timelines, moments: Floats, permitted: Bits, n: int, sums: Floats
) -> tuple[Ints, Floats]:
    """Return the n permitted items with the most likes lately and their scores, (queries, n).

    A like counts for the inverse of the number of later ones, which serves every pace at once.
    `sums` is zeros, as wide as the catalogue.
    """
    found, best = np.empty((len(moments), n), np.int32), np.empty((len(moments), n), np.float32)
    met = np.empty(SAMPLED, np.int32)
    for query, moment in enumerate(moments):
        start, end = until(of_site, 0, moment)
        growth = max((end - start) / EXACT, 1) ** (1 / (SAMPLED - EXACT))
        back, count, aim = 0, 0, float(EXACT)
        while back < end - start and count < SAMPLED:
            aim *= growth if count >= EXACT else 1
            step = max(int(aim) - back, 1) if count >= EXACT else 1
            met[count] = item = of_site.likes[end - 1 - back].item
            sums[item] += step / (back + 20)
            back, count = back + step, count + 1
        _take_best(met[:count], sums, permitted, query, found[query], best[query])
    return found, best


@kernel
def near_at(
    counts: Counts,
    taste: Sparse,
    times: Floats,
    moments: Floats,
    permitted: Bits,
    n: int,
    sums: Floats,
) -> tuple[Ints, Floats]:
    """Return the n permitted items that came most often near a history's last, (queries, n).

    `times` has a value for each entry of `taste`. `sums` is zeros, as wide as the catalogue.
    """
    found, best = np.empty((len(moments), n), np.int32), np.empty((len(moments), n), np.float32)
    met, by_item, by_user = (
        np.empty(WALKED * FANS * STEPS, np.int32),
        counts.by_item,
        counts.by_user,
    )
    for query, moment in enumerate(moments):
        count = 0
        for back, entry in enumerate(_last_entries(taste, times, query, WALKED)):
            start, end = until(by_item, taste.columns[entry], moment)
            for later in range(min(end - start, FANS // 2)):
                like = by_item.likes[end - 1 - later]
                (first, stop), place = until(by_user, like.user, moment), _place_of(by_user, like)
                for at in range(max(first, place - STEPS), min(stop, place + STEPS + 1)):
                    if at != place:
                        met[count] = item = by_user.likes[at].item
                        steps = at - place if at > place else 2 * (place - at)
                        sums[item] += 0.6**back / steps / (4 + later)
                        count += 1
        _take_best(met[:count], sums, permitted, query, found[query], best[query])
    return found, best


@kernel
def read_counters(
    counts: Counts,
    published: Floats,
    taste: Sparse,
    times: Floats,
    moments: Floats,
    items: Ints,
    zeros: Floats,
) -> Floats:
    """Return the counters of each query's items, (ROWS, queries, items). No value is below 0.

    Spans of time are in minutes. `published` has each item's time or NaN, unless it is empty.
    `zeros` has MARKS numbers for each user.
    """
    found, own = np.zeros((ROWS, *items.shape), np.float32), np.zeros(ROWS, np.float32)
    clock, room = counts.clock, np.zeros((4, FANS), np.float32)
    for query, moment in enumerate(moments):
        last, now = _last_entries(taste, times, query, COMPARED), on_clock(clock, moment)
        left, cut = min(times[last[0]], moment) if len(last) else moment, _cut(counts, moment)
        _faded(counts.of_site, 0, clock, cut, now, room, own)
        own[SITE_NOW], own[SITE_TODAY] = own[1], own[4]
        own[OWN_IDLE], pace, ages = (now - on_clock(clock, left)) / 60, 0.0, 0.0
        for entry in last[:16]:
            then = on_clock(clock, min(times[entry], moment))
            pace += np.exp2((then - now) / VISIT)
            ages += np.log1p(max(then - _began(counts, taste.columns[entry], cut, moment), 0) / 60)
        own[OWN_PACE], own[OWN_AGES] = pace, np.expm1(ages / max(len(last[:16]), 1))
        spans = _seconds_for(counts.of_site, 4, moment), _seconds_for(counts.of_site, 32, moment)
        marked = _mark_fans(counts, taste, last, moment, zeros)
        _of_items(
            counts,
            published,
            items[query],
            (moment, left),
            spans,
            zeros,
            room,
            own,
            found[:, query],
        )
        ages_now = found[AGE, query]
        for place in range(items.shape[1]):
            newer, age = np.int32(0), ages_now[place]
            for other in span(0, len(ages_now)):
                newer = np.int32(newer + np.int32((ages_now[other] > 0) & (ages_now[other] < age)))
            found[NEWER, query, place] = newer
        for user in marked:
            for at in range(MARKS * user, MARKS * (user + 1)):
                zeros[at] = 0
    return found


@kernel
def shared_fans(
    by_item: Timelines, some: Ints, others: Ints, moment: float, zeros: Floats
) -> Floats:
    """Return how many of their newest fans two sets of items share, (some, others).

    `zeros` has a number for each user.
    """
    shared = np.zeros((len(some), len(others)), np.float32)
    for place, other in enumerate(others):
        first, stop = until(by_item, other, moment)
        for at in range(max(first, stop - FANS), stop):
            zeros[by_item.likes[at].user] = by_item.likes[at].user > 0
        for row, item in enumerate(some):
            start, end = until(by_item, item, moment)
            for at in range(max(start, end - FANS), end):
                shared[row, place] += zeros[by_item.likes[at].user]
        for at in range(max(first, stop - FANS), stop):
            zeros[by_item.likes[at].user] = 0
    return shared


@kernel
def likers_at(by_item: Timelines, older: Floats, items: Ints, moment: float) -> Floats:
    """Return how many users had liked each of some items by a moment."""
    found = np.empty(len(items))
    for place, item in enumerate(items):
        start, end = until(by_item, item, moment)
        found[place] = end - start + (older[item] if 0 <= item < len(older) else 0)
    return found


@kernel
def _last_entries(taste: Sparse, times: Floats, row: int, most: int) -> Ints:
    """Return the entries of a history's newest likes, the newest first."""
    last, count = np.empty(most + 1, np.int64), 0
    for entry in entries(taste, row):
        if taste.values[entry] > 0 and times[entry] == times[entry]:
            at = count
            while at and times[last[at - 1]] <= times[entry]:
                last[at], at = last[at - 1], at - 1
            last[at], count = entry, min(count + 1, most)
    return last[:count]


@kernel
def _of_items(
    counts: Counts,
    published: Floats,
    items: Ints,
    moments: tuple[float, float],
    spans: Any,
    marks: Floats,
    room: Floats,
    own: Floats,
    found: Floats,
) -> None:
    """Fill `found`, (ROWS, items), for one query. `own` comes with the query's own rows.

    `moments` has the query's, and that of its history's last like.
    """
    (moment, left), clock, by_item = moments, counts.clock, counts.by_item
    now, cut = on_clock(clock, moment), _cut(counts, moment)
    for place, item in enumerate(items):
        if item < 0:
            continue
        start, end = until(by_item, item, cut)
        _faded(by_item, np.int64(item), clock, cut, now, room, own)
        own[USERS] = end - start + (counts.older[item] if item < len(counts.older) else 0)
        age = max(now - _began(counts, item, cut, moment), 0)
        own[AGE] = own[IDLE] = own[PUBLISHED] = age / 60
        if end > start:
            own[IDLE] = (now - on_clock(clock, by_item.likes[end - 1].time)) / 60
        if item < len(published) and published[item] <= moment:
            own[PUBLISHED] = (now - on_clock(clock, published[item])) / 60
        own[SINCE_VISIT] = (end - until(by_item, item, left)[1]) / (own[USERS] + 1)
        _hear_fans(by_item.likes[max(start, end - FANS) : end], moment, spans, marks, room, own)
        for row in range(ROWS):
            found[row, place] = own[row]


@helper
def _cut(counts: Counts, moment: float) -> float:
    """Return the moment for `until`, or infinity if no like is later, which is quicker."""
    return np.inf if until(counts.of_site, 0, moment)[1] == counts.of_site.bounds[0, 1] else moment


@kernel
def _faded(
    timelines: Timelines, row: Any, clock: Clock, cut: float, now: float, room: Floats, sums: Floats
) -> None:
    """Fill the start of `sums` with a row's likes, each halved for every half-life since."""
    (start, end), back, count = until(timelines, row, cut), 0, 0
    left, steps, resumed, behind = room[0], room[1], np.inf, 0.0
    while back < end - start and count < len(steps):
        step = min(1 + back // 3, end - start - back)  # its middle like stands for them all
        time = timelines.likes[end - 1 - back - step // 2].time
        if time < resumed:  # before the pause that the last one came after
            resumed = clock.ends[last_pause(clock, time)]
            behind = time - on_clock(clock, time)
        left[count], steps[count] = (time - behind - now) / HALF_LIVES[-1], step
        back, count = back + step, count + 1
    for at in span(0, count):
        left[at] = np.exp2(left[at])
    for pace in range(_PACES - 1, -1, -1):
        total = np.float32(0)
        for at in span(0, count):
            total, square = total + steps[at] * left[at], left[at] * left[at]
            left[at] = square * square if square > np.float32(1e-8) else np.float32(0)
        sums[pace] = total


@helper
def _seconds_for(of_site: Timelines, count: int, moment: float) -> Any:
    """Return how long before a moment the site's last `count` likes began, plus a second."""
    start, end = until(of_site, 0, moment)
    return np.float32(
        1 + (moment - of_site.likes[max(start, end - count)].time if end > start else 0)
    )


@helper
def _began(counts: Counts, item: int, cut: float, moment: float) -> float:
    """Return the clock's time at an item's first event, or at the moment if it has had none."""
    start, end = until(counts.by_item, item, cut)
    began = counts.by_item.likes[start].time if end > start else moment
    earlier = counts.began[item] if 0 <= item < len(counts.began) else np.inf
    return on_clock(counts.clock, min(began, earlier))


@kernel
def _mark_fans(counts: Counts, taste: Sparse, last: Ints, moment: float, marks: Floats) -> Ints:
    """Mark the newest fans of a history's last items, and return them.

    A fan's marks are their likeness to the history, the same to its very last items, and the
    seconds since they liked its last one.
    """
    marked, count = np.empty(len(last) * FANS + 1, np.int64), 0
    cut = _cut(counts, moment)
    for back, entry in enumerate(last):
        start, end = until(counts.by_item, taste.columns[entry], cut)
        rarity = np.float32(1 / np.sqrt(end - start + 1))
        for like in counts.by_item.likes[max(start, end - FANS) : end]:
            at = np.uint64(MARKS * like.user)
            marked[count], count = like.user, count + (marks[at] == 0)
            marks[at] += rarity
            if back < 12:
                marks[at + np.uint64(1)] += rarity / np.float32(1 << back)
            if not back:
                marks[at + np.uint64(2)] = moment - like.time + 1
    for user in marked[:count]:
        first, stop = until(counts.by_user, user, cut)
        weight = 1 / np.sqrt(np.float32(stop - first)) if stop > first else 0
        marks[MARKS * user] *= weight
        marks[MARKS * user + 1] *= weight
    return marked[:count]


@kernel
def _hear_fans(
    likes: Any, moment: float, spans: Any, marks: Floats, room: Floats, own: Floats
) -> None:
    """Set the counters that tell when an item's newest fans came, and how like the history.

    `spans` has the seconds that the site's last few likes took, and its last dozens.
    """
    after = together = of_last = likeness = now = today = of_few = of_many = np.float32(0)
    (few, many), hours, days = spans, np.float32(7200), np.float32(172_800)
    for fan in span(0, len(likes)):  # gathered first, so that the rest takes vector instructions
        at = np.uint64(MARKS * likes[fan].user)
        room[0, fan], room[1, fan] = moment - likes[fan].time + 1, marks[at]
        room[2, fan], room[3, fan] = marks[at + np.uint64(1)], marks[at + np.uint64(2)]
    for fan in span(0, len(likes)):
        ago, alike, then = room[0, fan], room[1, fan], room[3, fan]
        likeness, of_last = likeness + alike, of_last + room[2, fan]
        now, today = now + _squared(alike, hours, ago), today + _squared(alike, days, ago)
        of_few += _squared(few / (ago + few), few, ago)
        of_many += _squared(many / (ago + many), many, ago)
        is_near = (alike > 0) & (then > 0) & (abs(then - ago) < np.float32(VISIT))
        after, together = after + np.float32(is_near & (ago < then)), together + np.float32(is_near)
    own[OF_FEW], own[OF_MANY] = of_few, of_many
    own[AFTER], own[WITH], own[OF_LAST_ITEMS] = after, together, of_last
    own[LIKENESS], own[ALIKE_NOW], own[ALIKE_TODAY] = likeness / (len(likes) + 2), now, today


@helper
def _squared(weight: Any, seconds: Any, ago: Any) -> Any:
    """Return the square of a weight that has fallen to a half after so many seconds."""
    fallen = weight * seconds / (ago + seconds)
    return fallen * fallen


@helper
def _place_of(by_user: Timelines, like: Any) -> int:
    """Return where a like stands in its user's timeline. Those of one moment are by item."""
    low, high = until(by_user, like.user, like.time)
    while low < high:
        middle = (low + high) // 2
        other = by_user.likes[middle]
        is_before = other.time < like.time or other.item < like.item
        low, high = (middle + 1, high) if is_before else (low, middle)
    return low


@kernel
def _take_best(
    met: Ints, sums: Floats, permitted: Bits, row: int, found: Ints, best: Floats
) -> None:
    """Fill `found` and `best` with the permitted items of the highest sums, and clear those."""
    scores, keys = np.empty(len(met), np.float32), np.empty(len(met) + 1, np.int64)
    for at, item in enumerate(met):
        scores[at], sums[item] = sums[item] * is_set(permitted, row, item), 0
    put_in_order(keys[: leading_keys(scores, met, len(found), keys)], found, best, len(found))
