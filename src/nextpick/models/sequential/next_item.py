"""What others liked right after the items of the user's history.

    n(j, i) = sum over the times that i came d steps after j of 1 / d ^ decay,
              and `backward` times as much where it came before
    link(j, i) = n(j, i) / ((events(j) + 3) ^ 0.5 * (events(i) + 3) ^ damping)

A user's events of one moment are one step. Each is worth the step's size ^ -0.25, and two of them
are linked by (1 + backward) / 2. What was merely seen leads to other items, but is not led to.

For data with times or positions, where order matters. It is at its best inside `recent`.
"""

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.histories import taste_of
from nextpick.data.order import events_in_order
from nextpick.data.queries import Queries
from nextpick.kernels import scratch
from nextpick.kernels.pool import blocks_by_work, map_blocks
from nextpick.kernels.sequences import links_nearby
from nextpick.kernels.sparse import Sparse
from nextpick.models.item_graph import StoredLinks
from nextpick.models.needs import COLLABORATIVE
from nextpick.models.reasons import History, because_of_history, crowd_verb
from nextpick.models.settings import fraction, learned, neighbour_count, setting
from nextpick.models.wording import Reason
from nextpick.support.arrays import Bools, Ints

EVENTS_A_STEP = 5  # bounds the work where steps are large baskets
SHRINK = 3  # events, added to each item's


class NextItem(StoredLinks, stored_as="next-item"):
    needs = (*COLLABORATIVE, "order")

    neighbors: int = neighbour_count(200, search=(30, 500))
    stretch: int = setting(
        10,
        "How many steps apart two events may be, to be linked.",
        least=1,
        most=10_000,
        search=(2, 50),
    )
    decay: float = setting(
        0.7, "A link falls with the distance to this power.", least=0, most=4, search=(0, 2)
    )
    backward: float = fraction(0.5, "The share of a link that also points back.")
    damping: float = fraction(0.2, "How much popular items are held back.", search=(0, 0.6))

    links: Sparse = learned("items", "items", "links", stored_as="following")
    often_after: Bools | None = learned("links", default=None)  # rather than before, or at once

    def fit(self, data: Dataset) -> None:
        self.links, self.often_after = self.links_in(data, self.neighbors)

    def links_in(self, data: Dataset, k: int, totals: Ints | None = None) -> tuple[Sparse, Bools]:
        """Return each item's k strongest links, (items, items), and `often_after` for each.

        For a part of the users, `totals` has how many of everyone's `events_in_order` each item
        has. The parts' links then add up.
        """
        events, starts_step = events_in_order(data)
        starts_user = np.diff(events.user, prepend=-1) != 0
        # Between two users the steps leap by more than a link can span.
        steps = np.cumsum(starts_step + starts_user * np.int64(self.stretch))
        tastes, width = taste_of(events, data.interpretation), len(data.items)
        # The lines of one large basket should not outweigh many single steps.
        sizes = np.diff(np.flatnonzero(starts_step), append=len(steps))
        worth = np.repeat(sizes**-0.25, sizes).astype(np.float32)
        one_each = np.ones(len(events), np.int8)
        places = Sparse.of(one_each, events.item, worth * (tastes >= 0), width).transposed()
        counts = ((places.lengths if totals is None else totals) + SHRINK).astype(np.float32)
        ahead = np.arange(1, self.stretch + 1.0) ** -self.decay
        by_distance = np.r_[self.backward * ahead[::-1], (1 + self.backward) / 2, ahead]
        sequences = events.item, steps, worth * (tastes > 0), by_distance.astype(np.float32)
        limits = EVENTS_A_STEP * self.stretch, counts**-self.damping, min(k, width)

        def links(block: slice) -> tuple[Sparse, Bools]:
            some = places.take(block)
            return links_nearby(some, block.start, *sequences, *limits, scratch.zeros(width))

        blocks = blocks_by_work(2 * self.stretch * places.lengths + k)
        parts, marks = zip(*map_blocks(links, blocks, "Linking"), strict=True)
        return Sparse.stack(parts).scaled(counts**-0.5), np.concatenate(marks)

    def reasons(self, query: Queries, items: Ints) -> list[Reason]:
        """Name the item that each often comes after.

        A link that mostly points back, or rests on one event, gets the usual reason from the
        history.
        """
        data, history = self.data, History.of(self.data, query)

        def after(place: int, entry: int) -> Reason | None:
            if not self._is_often_after(history.items.item(entry), items.item(place)):
                return None
            return Reason("often after", verb=crowd_verb(data), item=history.named(entry))

        return because_of_history(data, query, items, self.contributions(query, items), after)

    def _is_often_after(self, earlier: int, item: int) -> bool:
        if self.often_after is None:
            return False
        own = self.links.span(earlier)
        return bool(self.often_after[own][self.links.columns[own] == item].any())
