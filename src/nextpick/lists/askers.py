"""Whom lists are for."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import id_text
from nextpick.data.events import Events
from nextpick.data.queries import Queries
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Array, Ints, Texts, texts


class Asker(NamedTuple):
    """A user or, without one, the visitor that a session is. With neither it is a newcomer."""

    user: str | None = None
    session: str | None = None

    @classmethod
    def of(cls, user: object, session: object = None) -> Self:
        """Make one from ids of any type."""
        return cls(*(None if each is None else id_text(each) for each in (user, session)))

    def id_in(self, data: Dataset) -> str:
        """Return the id of their history, which is blank for a newcomer."""
        return self.user or (data.visitor_id(self.session) if self.session else "")


class Askers(NamedTuple):
    """A batch of askers, with a row for each."""

    queries: Queries
    ids: Texts  # of their histories
    users: Array  # what their rows have as `user_id`: NaN for a visitor or a newcomer
    may_be_new: bool = False  # so that it is worth no note if they are

    @classmethod
    def of(cls, data: Dataset, askers: Sequence[Asker], at: float | None = None) -> Self:
        """Look up their histories, with any fresh events and the visit under way `at` a moment."""
        queries, ids, *_ = cls.of_ids(data, texts([each.id_in(data) for each in askers]), at)
        return cls(queries, ids, np.array([each.user or np.nan for each in askers], object))

    @classmethod
    def of_ids(cls, data: Dataset, ids: Texts, at: float | None = None) -> Self:
        """Look up the histories of the users with these ids, as `of` does."""
        return cls(_by_item_too(data, lambda each: Queries.of_ids(each, ids, at=at)), ids, ids)

    @classmethod
    def continuing(cls, data: Dataset, ids: Texts, events: Events, at: float | None) -> Self:
        """Return these users with more events after their histories. They may well be new."""

        def continued(each: Dataset) -> Queries:
            own = events if each is data else events.by_offer()
            return Queries.of_ids(each, ids, at=at).continued_by(each, own)

        return cls(_by_item_too(data, continued), ids, ids, may_be_new=True)

    @classmethod
    def everyone(cls, data: Dataset, at: float | None = None) -> Self:
        """Return all the customers."""
        ids, fresh = data.customer_ids, data.fresh
        if fresh and (fresh.lost_histories or fresh.user_ids):
            return cls.of_ids(data, ids, at)
        users = np.flatnonzero(data.is_customer)
        return cls(_by_item_too(data, lambda each: Queries.of_users(each, users)), ids, ids)

    def repeated(self, times: int) -> Self:
        """Return the ids of one asker so many times over, as for several searches."""
        return self.take(np.zeros(times, np.int32)) if times > 1 else self

    def take(self, rows: Ints) -> Self:
        """Return the askers in these rows."""
        queries = self.queries.take(rows)
        return self._replace(queries=queries, ids=self.ids[rows], users=self.users[rows])

    def excluding(self, items: Sparse) -> Self:
        """Return them with a row of items for each, which their list must not have."""
        return self._replace(queries=self.queries.for_recipients(excluded=items))

    def having_ignored(self, data: Dataset, shown: Sequence[list[str]]) -> Self:
        """Return them with the items that each was often shown. Those not liked will give way."""
        items = Sparse.from_rows([data.items.positions(e).tolist() for e in shown], len(data.items))
        items = items.where(items.columns >= 0)
        ignored = items.where(~self.queries.histories.likes.has(items.rows, items.columns))
        return self._replace(queries=self.queries.for_recipients(ignored=ignored))


def _by_item_too(data: Dataset, look_up: Callable[[Dataset], Queries]) -> Queries:
    """Return the queries, with their histories by item where products have several."""
    queries, by_item = look_up(data), data.item_view()
    return (
        queries if by_item is None else queries.for_recipients(by_item=look_up(by_item).histories)
    )
