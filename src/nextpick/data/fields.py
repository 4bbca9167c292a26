"""Typed facts about items, users or events: one value, or list of values, a row."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain, count
from typing import Self, TypeAlias

import numpy as np

from nextpick.kernels.growing import grown, with_rows
from nextpick.kernels.masks import any_marked
from nextpick.kernels.sparse import Sparse
from nextpick.records import Record, stored
from nextpick.support.arrays import Bools, Floats, Ints, Texts, flags, look_up, texts
from nextpick.support.deferred import pd
from nextpick.values.kinds import NUMERIC, Kind
from nextpick.values.numbers import caseless

REMEMBERED_TESTS = 64

# One row of a field. A date is seconds since 1970, and None is a blank.
Value: TypeAlias = float | str | list[str] | None


class Numbers(Record, stored_as="numbers"):
    """A field of numbers, or of dates as seconds since 1970. NaN is a blank."""

    kind: Kind
    values: Floats = stored("rows", blanks=True)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def known(self) -> Bools:
        """For each row, whether it has a value."""
        return ~np.isnan(self.values)

    def take(self, rows: Ints) -> Self:
        """Return a field of the given rows, in which -1 gives a blank."""
        return self.copy_with(values=look_up(self.values, rows, np.nan))

    def copy(self) -> Self:
        """Return a copy that `put` can change without changing this field."""
        return self.copy_with(values=self.values.copy())

    def put(self, rows: Ints, values: Sequence[Value], size: int) -> None:
        """Grow the field to `size` rows, and set `rows` to `values`, in place."""
        self.values = grown(self.values, size, np.nan)
        self.values[rows] = np.array(values, float)

    def followed_by(self, other: "Field") -> Self:
        """Return a field of these rows and then those of `other`."""
        assert isinstance(other, Numbers)
        return self.copy_with(values=np.concatenate([self.values, other.values]))

    def used(self) -> Self:
        """Return the field, which unlike one of labels holds nothing but its rows."""
        return self

    def keys(self, rows: Ints) -> Floats:
        """Return a number for each of these rows that is the same for equal values, or NaN."""
        return self.values[rows]

    def value(self, row: int) -> Value:
        """Return a row's value as `put` takes it."""
        return None if np.isnan(self.values[row]) else self.values.item(row)

    def shown(self, row: int) -> list[str]:
        """Return a row's value as a list of one text, or an empty list for a blank."""
        value = self.values[row]
        return [] if np.isnan(value) else [NUMERIC[self.kind].shown(value)]

    def plain(self, row: int) -> object:
        """Return a row's value for JSON: a number, any other kind as text, or None for a blank."""
        if not (shown := self.shown(row)) or self.kind != "number":
            return shown[0] if shown else None
        value = self.values.item(row)
        return int(value) if value.is_integer() else value


def labels_in(value: Value) -> list[str]:
    """Return a value as a list of labels, which is empty for a blank."""
    return value if isinstance(value, list) else [str(value)] if value else []


class Labels(Record, stored_as="labels"):
    """A field of categories, texts or lists. `members` marks the labels that each row has."""

    kind: Kind
    labels: Texts = stored("labels")
    members: Sparse = stored("rows", "labels")

    @classmethod
    def single(cls, kind: Kind, labels: Texts, codes: Ints) -> Self:
        """Return a field with at most one label a row. `codes` picks each row's, or is -1."""
        members = Sparse.of(codes >= 0, codes[codes >= 0], None, len(labels))
        return cls(kind=kind, labels=labels, members=members).tidied()

    def __len__(self) -> int:
        return self.members.height

    @cached_property
    def caseless(self) -> list[str]:
        """The labels in the form in which conditions compare them, whatever their case."""
        return [caseless(label) for label in self.labels]

    @property
    def known(self) -> Bools:
        """For each row, whether it has any label."""
        return self.members.lengths > 0

    def labels_that(self, key: Hashable, test: Callable[[str], object]) -> Bools:
        """Return a mask of the labels whose caseless form passes `test`.

        The last few tests are remembered by their `key`, and then run on new labels alone.
        """
        remembered = vars(self).setdefault("_tested", {})
        passed = remembered.pop(key, np.empty(0, bool))
        if len(passed) < len(self.labels):
            passed = np.append(passed, flags(map(test, self.caseless[len(passed) :])))
        remembered[key] = passed
        for oldest in list(remembered)[:-REMEMBERED_TESTS]:
            remembered.pop(oldest, None)
        return passed

    def labels_among(self, wanted: Iterable[str]) -> Bools:
        """Return a mask of the labels that are among `wanted`, whatever their case."""
        places, marks = self._caseless_places, np.zeros(len(self.labels), bool)
        marks[[place for each in wanted for place in places.get(caseless(each), ())]] = True
        return marks

    @cached_property
    def _caseless_places(self) -> dict[str, tuple[int, ...]]:
        return _by_label({}, self.caseless, 0)

    def rows_with(self, labels: Bools) -> Bools:
        """Return a mask of the rows that have any of the labels that a mask marks."""
        return any_marked(self.members, labels)

    def take(self, rows: Ints) -> Self:
        """Return a field of the given rows, in which -1 gives a blank."""
        return self.copy_with(members=self.members.take(rows))

    def copy(self) -> Self:
        """Return a copy that `put` can change without changing this field."""
        starts, columns, values, width = self.members
        members = Sparse(starts.copy(), columns.copy(), values.copy(), width)
        return self.copy_with(labels=self.labels.copy(), members=members)

    def put(self, rows: Ints, values: Sequence[Value], size: int) -> None:
        """Grow the field to `size` rows, and set `rows` to `values`, in place."""
        lists = list(map(labels_in, values))
        places, known = self._places, len(self.labels)
        new = [label for label in dict.fromkeys(chain(*lists)) if label not in places]
        self.labels = grown(self.labels, known + len(new), texts(new))
        places.update(zip(new, count(known)))
        if "caseless" in vars(self):
            self.caseless.extend(map(caseless, new))
        if "_caseless_places" in vars(self):
            _by_label(self._caseless_places, self.caseless[known:], known)
        columns = [[places[each] for each in own] for own in lists]
        changed = Sparse.from_rows(columns, len(self.labels))
        self.members = with_rows(self.members, rows, changed, size)

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(self.labels.tolist(), count()))

    def followed_by(self, other: "Field") -> Self:
        """Return a field of these rows and then those of `other`."""
        assert isinstance(other, Labels)
        known = len(self.labels)
        width = known + len(other.labels)
        moved = other.members._replace(columns=other.members.columns + known, width=width)
        labels = np.concatenate([self.labels, other.labels])
        return self.copy_with(labels=labels, members=Sparse.stack([self.members, moved])).tidied()

    def tidied(self) -> Self:
        """Return a copy with each label once and sorted, whatever the order of the rows."""
        codes, labels = pd.factorize(self.labels, sort=True)
        columns = codes[self.members.columns].astype(np.int32)
        members = self.members._replace(columns=columns, width=len(labels))
        return self.copy_with(labels=np.asarray(labels, object), members=members)

    def used(self) -> Self:
        """Return a copy with only the labels that some row has."""
        kept, columns = np.unique(self.members.columns, return_inverse=True)
        members = self.members._replace(columns=columns.astype(np.int32), width=len(kept))
        return self.copy_with(labels=self.labels[kept], members=members)

    def shown(self, row: int) -> list[str]:
        """Return a row's labels, or an empty list for a blank."""
        return list(self.labels[self.members.columns[self.members.span(row)]])

    def keys(self, rows: Ints) -> Floats:
        """Return the number of the first label of each of these rows, or NaN for a blank."""
        starts, keys = self.members.starts, np.full(len(rows), np.nan)
        known = starts[rows + 1] > (first := starts[rows])
        keys[known] = self.members.columns[first[known]]
        return keys

    def value(self, row: int) -> Value:
        """Return a row's labels in a list field, or else its label or None."""
        shown = self.shown(row)
        return shown if self.kind == "list" else next(iter(shown), None)

    plain = value  # for JSON


def _by_label(
    places: dict[str, tuple[int, ...]], labels: list[str], first: int
) -> dict[str, tuple[int, ...]]:
    for place, label in enumerate(labels, first):
        places[label] = *places.get(label, ()), place
    return places


Field: TypeAlias = Numbers | Labels


def field_of(kind: Kind, values: Sequence[Value]) -> Field:
    """Return a field of this kind with a row for each value."""
    if kind in NUMERIC:
        return Numbers(kind=kind, values=np.array(values, float))
    field = Labels(kind=kind, labels=texts([]), members=Sparse.from_rows([], 0))
    field.put(np.arange(len(values)), values, len(values))
    return field
