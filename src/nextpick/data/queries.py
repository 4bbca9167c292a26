"""A batch of queries. A known user, a stranger's basket and a newcomer are all just histories."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Field
from nextpick.data.histories import Histories
from nextpick.data.interpretation import DISLIKE
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Bools, Floats, Ints, Texts

Derived = TypeVar("Derived")


@dataclass(frozen=True)
class Queries:
    histories: Histories
    users: Ints  # each query's user, or -1
    as_trained: Bools | bool = False  # for each, whether the history is the one in the Dataset
    # These hold for every query of the batch; each field has one row.
    profile: Mapping[str, Field] = field(default_factory=dict)
    context: Mapping[str, Field] = field(default_factory=dict)
    text: str | None = None
    repeat: bool = False  # seen items are wanted too
    preferences: Sequence[str] = ()
    anchor: int | None = None  # the item that the lists are to be like
    stated: frozenset[int] = frozenset()  # items that the query itself calls liked or disliked

    @classmethod
    def of_users(cls, data: Dataset, users: Ints) -> Self:
        in_a_row = len(users) and users[0] >= 0 and (len(users) == 1 or (np.diff(users) == 1).all())
        if in_a_row:
            return cls(data.histories.take(slice(users[0], users[-1] + 1)), users, True)
        if users.max(initial=-1) < 0:  # newcomers need no history read from the model file
            nothing = Sparse.from_rows([[]] * len(users), len(data.items))
            return cls(Histories(taste=nothing), users, True)
        return cls(data.histories.take(users), users, True)

    @classmethod
    def of_items(cls, items: Ints, width: int) -> Self:
        """Strangers who like one item each."""
        taste = Sparse.of(np.ones_like(items), items, None, width)
        return cls(Histories(taste=taste), np.full(len(items), -1, np.int32))

    @classmethod
    def of_ids(cls, data: Dataset, user_ids: Sequence[str] | Texts) -> Self:
        """With their fresh events. An unknown or forgotten user has no history but those."""
        users, fresh = data.users.positions(user_ids), data.fresh
        if fresh is None:
            return cls.of_users(data, users)
        users[fresh.are_forgotten(user_ids)] = -1
        queries, (owners, rows) = cls.of_users(data, users), fresh.rows_of(user_ids)
        if not len(rows):
            return queries
        events = data.timed(fresh.events(owners, rows, data.items, data.interpretation))
        known, sizes = events.take(events.item >= 0), (len(users), len(data.items))
        histories = queries.histories.extended(known, data.interpretation, *sizes)
        return replace(
            queries, histories=histories, as_trained=np.bincount(owners, minlength=len(users)) == 0
        )

    def __len__(self) -> int:
        return len(self.users)

    @property
    def taste(self) -> Sparse:
        return self.histories.taste

    def likes_anything(self) -> Bools:
        return self.histories.likes.lengths > 0

    def take(self, rows: Ints | slice) -> Self:
        as_trained = self.as_trained if isinstance(self.as_trained, bool) else self.as_trained[rows]
        histories = self.histories.take(rows)
        return replace(self, histories=histories, users=self.users[rows], as_trained=as_trained)

    def row(self, row: int) -> Self:
        return self if len(self) == 1 else self.take(slice(row, row + 1))

    def with_tastes(self, values: Floats) -> Self:
        histories = self.histories.copy_with(taste=self.taste.with_values(values))
        return replace(self, histories=histories, as_trained=False)

    def within(self, items: int) -> Self:
        """For a model that knows only that many items."""
        if items >= self.taste.width:
            return self
        return self.derived(
            ("within", items), lambda: replace(self, histories=self.histories.within(items))
        )

    def derived(self, key: Hashable, make: Callable[[], Derived]) -> Derived:
        """Something that several models work out from the same queries, made once."""
        known = vars(self).setdefault("_derived", {})
        return known[key] if key in known else known.setdefault(key, make())

    def without_dislikes(self) -> Self:
        """Disliked items become merely seen."""
        if self.taste.values.min(initial=0) >= 0:
            return self
        return replace(
            self.with_tastes(np.maximum(self.taste.values, 0)), as_trained=self.as_trained
        )

    def user_field(self, data: Dataset, name: str) -> Field | None:
        """A fact about each query's user: from the profile, or else from the users table."""
        if name in self.profile:
            return self.profile[name].take(np.zeros(len(self), np.int32))
        return data.users.fields[name].take(self.users) if name in data.users.fields else None

    def with_opinions(self, data: Dataset, liked: Sequence[int], disliked: Sequence[int]) -> Self:
        """A single query, with fresh likes and dislikes that overrule its history."""
        if not liked and not disliked:
            return self
        said = dict.fromkeys(liked, 1.0) | dict.fromkeys(disliked, DISLIKE)
        items, taste = np.array(list(said), np.int32), np.array(list(said.values()), np.float32)
        old, scale = self.histories, data.interpretation.scale
        kept = ~np.isin(old.taste.columns, items)
        order = np.argsort(np.append(old.taste.columns[kept], items))

        def joined(column: np.ndarray | None, fresh: object) -> np.ndarray | None:
            if column is None:
                return None
            added = np.full((len(items), *column.shape[1:]), fresh, column.dtype)
            return np.concatenate([column[kept], added])[order]

        # Beside real ratings, a like stands at the top of the scale and a dislike at the bottom.
        rated = scale and old.rating is not None and not np.isnan(old.rating[kept]).all()
        columns, values = joined(old.taste.columns, items), joined(old.taste.values, taste)
        assert columns is not None
        last_position = 0 if old.position is None else np.fmax.reduce(old.position, initial=0)
        histories = Histories(
            taste=Sparse.of(np.array([len(order)]), columns, values, old.taste.width),
            rating=joined(
                old.rating,
                np.where(taste > 0, scale.high, scale.low) if scale and rated else np.nan,
            ),
            time=joined(old.time, data.newest if old.time is not None else np.nan),
            position=joined(old.position, last_position + 1),
            count=joined(old.count, 1),
            by_action=old.by_action and {n: joined(each, 0) for n, each in old.by_action.items()},  # type: ignore[misc]
        )
        return replace(self, histories=histories, as_trained=False, stated=frozenset(said))
