"""Typed facts about items, users or events: one value, or list of values, a row."""

from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from nextpick.arrays import Bools, Floats, Ints, Texts, look_up
from nextpick.data.dates import format_day
from nextpick.data.numbers import folded
from nextpick.deferred import pd
from nextpick.kernels.sparse import Sparse
from nextpick.records import Record, stored

Kind = Literal["number", "date", "category", "text", "list"]


class Numbers(Record, stored_as="numbers"):
    kind: Literal["number", "date"]
    values: Floats = stored("rows", blanks=True)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def known(self) -> Bools:
        return ~np.isnan(self.values)

    def take(self, rows: Ints) -> Self:
        """The given rows; -1 gives a blank."""
        return self.but(values=look_up(self.values, rows, np.nan))

    def followed_by(self, other: "Field") -> Self:
        assert isinstance(other, Numbers)
        return self.but(values=np.concatenate([self.values, other.values]))

    def shown(self, row: int) -> list[str]:
        value = self.values[row]
        if np.isnan(value):
            return []
        return [format_day(value) if self.kind == "date" else f"{value:.12g}"]


class Labels(Record, stored_as="labels"):
    kind: Literal["category", "text", "list"]
    labels: Texts = stored("labels")
    members: Sparse = stored("rows", "labels")

    @classmethod
    def single(cls, kind: Literal["category", "text"], labels: Texts, codes: Ints) -> Self:
        """A field with at most one label a row; code -1 is none."""
        members = Sparse.of(codes >= 0, codes[codes >= 0], None, len(labels))
        return cls(kind=kind, labels=labels, members=members).tidied()

    def __len__(self) -> int:
        return self.members.height

    @cached_property
    def folded(self) -> list[str]:
        return [folded(label) for label in self.labels]

    @property
    def known(self) -> Bools:
        return self.members.lengths > 0

    def rows_with(self, labels: Bools) -> Bools:
        return self.members.dot(labels) > 0

    def take(self, rows: Ints) -> Self:
        """The given rows; -1 gives a blank."""
        return self.but(members=self.members.take(rows))

    def followed_by(self, other: "Field") -> Self:
        assert isinstance(other, Labels)
        known = len(self.labels)
        width = known + len(other.labels)
        moved = other.members._replace(columns=other.members.columns + known, width=width)
        labels = np.concatenate([self.labels, other.labels])
        return self.but(labels=labels, members=Sparse.stack([self.members, moved])).tidied()

    def tidied(self) -> Self:
        """With each label once, in an order that does not depend on the order of the rows."""
        codes, labels = pd.factorize(self.labels, sort=True)
        columns = codes[self.members.columns].astype(np.int32)
        members = self.members._replace(columns=columns, width=len(labels))
        return self.but(labels=np.asarray(labels, object), members=members)

    def shown(self, row: int) -> list[str]:
        return list(self.labels[self.members.columns[self.members.span(row)]])


Field: TypeAlias = Numbers | Labels
