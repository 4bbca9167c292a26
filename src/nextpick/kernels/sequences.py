"""Order within histories: sorting, how recent each entry is, and links between nearby items."""

import numpy as np

from nextpick.kernels.jit import kernel, span
from nextpick.kernels.pool import gathered, thread_count
from nextpick.kernels.rows import column, entries
from nextpick.kernels.select import keep_best, pack, position_of, score_of
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Bools, Floats, Ints

FEWEST_TIMES = 2  # that an item came after another, for it to do so often


@kernel
def by_row_and_moment(rows: Ints, moments: Floats, height: int) -> Ints:
    """Return the order of a stable sort by row and then by moment."""
    ends, order = np.zeros(height + 1, np.int64), np.empty(len(rows), np.int64)
    for row in rows:
        ends[row + 1] += 1
    for row in range(height):
        ends[row + 1] += ends[row]
    for at, row in enumerate(rows):
        order[ends[row]] = at
        ends[row] += 1
    room = np.empty(len(rows), np.int64)
    for row in range(height):
        _sort(order[ends[row - 1] if row else 0 : ends[row]], moments, room, False)
    return order


@kernel
def _sort(places: Ints, moments: Floats, room: Ints, unknown_first: bool) -> None:
    """Merge-sort places by their moments, stably. NaN comes last, unless `unknown_first`."""
    given, merged, run, count = places, room, 1, len(places)
    unknown = -np.inf if unknown_first else np.inf
    while run < count:
        for start in range(0, count, 2 * run):
            middle, stop = min(start + run, count), min(start + 2 * run, count)
            left, right = start, middle
            for at in span(start, stop):
                is_right = left == middle
                if left < middle and right < stop:
                    one, other = moments[given[left]], moments[given[right]]
                    one, other = (
                        one if one == one else unknown,
                        other if other == other else unknown,
                    )
                    is_right = other < one
                merged[at] = given[right if is_right else left]
                left, right = left + (not is_right), right + is_right
        given, merged, run = merged, given, 2 * run
    for at in span(0, count):
        places[at] = given[at]


@kernel
def links_nearby(
    places: Sparse,
    first_item: int,
    items: Ints,
    steps: Ints,
    worth: Floats,
    by_distance: Floats,
    most_events: int,
    scales: Floats,
    k: int,
    sums: Floats,
) -> tuple[Sparse, Bools]:
    """Return some items' k strongest links to other items, and a mark for each link.

    Row r of `places` lists the events of item `first_item` + r. Events have an item, a step and a
    worth. One that lies d steps after the item's own adds its worth times by_distance[reach + d].
    Steps rise, by more than the reach between two sequences.

    A link is marked if its item often came after: in at least a third of their meetings, and at
    least FEWEST_TIMES times.
    """
    reach, height = len(by_distance) // 2, len(places.starts) - 1
    starts, count = np.zeros(height + 1, np.int64), 0
    columns, values = np.empty(height * k, np.int32), np.empty(height * k, np.float32)
    keys, often_after = np.empty(len(scales) + 1, np.int64), np.empty(height * k, np.bool_)
    meetings = np.empty((len(scales), 2), np.int32)  # all, and those after
    for row in range(height):
        met = 0
        for entry in entries(places, row):
            own = np.int64(column(places, entry))
            for way in (-1, 1):
                room = len(items) - 1 - own if way > 0 else own
                for away in range(1, 1 + min(int(room), most_events)):
                    other = own + way * away
                    distance, item = steps[other] - steps[own], items[other]
                    if abs(distance) > reach:
                        break
                    weight = places.values[entry] * worth[other] * by_distance[reach + distance]
                    if weight > 0 and item != first_item + row:
                        if sums[item] == 0:
                            keys[met], meetings[item, 0], meetings[item, 1] = item, 0, 0
                            met += 1
                        sums[item] += weight
                        meetings[item, 0] += 1
                        meetings[item, 1] += distance > 0
        for place in range(met):
            item = keys[place]
            keys[place], sums[item] = pack(sums[item] * scales[item], item), 0
        if met > k:
            keep_best(keys, met, k)
        for place in range(min(met, k)):
            columns[count], values[count] = position_of(keys[place]), score_of(keys[place])
            times, after = meetings[columns[count], 0], meetings[columns[count], 1]
            often_after[count] = after >= FEWEST_TIMES and 3 * after >= times
            count += 1
        starts[row + 1] = count
    links = Sparse(starts, columns[:count].copy(), values[:count].copy(), len(scales))
    return links, often_after[:count].copy()


@kernel
def later_entries(starts: Ints, moments: Floats) -> Floats:
    """Return, for each entry, how many of its row are newer. Entries of one moment share a mean."""
    later, longest = np.empty(len(moments), np.float32), 0
    for row in range(len(starts) - 1):
        longest = max(longest, starts[row + 1] - starts[row])
    order, room = np.empty(longest, np.int64), np.empty(longest, np.int64)
    for row in range(len(starts) - 1):
        count, first = starts[row + 1] - starts[row], 0
        for place in range(count):
            order[place] = starts[row] + place
        _sort(order[:count], moments, room, True)
        for place in range(1, count + 1):
            one, other = moments[order[first]], moments[order[min(place, count - 1)]]
            if place == count or not (one == other or other != other):
                for tied in range(first, place):
                    later[order[tied]] = count - 1 - (first + place - 1) / 2
                first = place
    return later


@kernel
def faded(matrix: Sparse, ages: Floats, half_life: float) -> Floats:
    """Return the values, each halved for every `half_life` that it lies behind its row's newest."""
    values = np.empty_like(matrix.values)
    for row in range(len(matrix.starts) - 1):
        newest = np.inf
        for entry in entries(matrix, row):
            newest = min(newest, ages[entry])
        for entry in entries(matrix, row):
            kept = np.exp2(np.float32((newest - ages[entry]) / half_life))
            values[entry] = matrix.values[entry] * max(kept, 1e-6)
    return values


def order_of_pairs(rows: Ints, columns: Ints, height: int, width: int) -> Ints:
    """Return the order of a stable sort by row and then by column.

    Many pairs are sorted in linear time, by two transposes that carry their places along.
    """
    if len(rows) < height + width:
        return np.lexsort((columns, rows))
    places = np.arange(len(rows), dtype=np.uint32).view(np.float32)
    shares = np.diff(np.linspace(0, len(rows), thread_count() + 1, dtype=np.int64))
    starts, _, places, _ = Sparse.of(shares, columns, places, width).transposed()
    rows = gathered(rows, places.view(np.uint32))
    return Sparse.of(np.diff(starts), rows, places, height).transposed().values.view(np.uint32)
