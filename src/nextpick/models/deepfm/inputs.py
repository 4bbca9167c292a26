"""Fields as rows of the one embedding table. Every field is a small bag of weighted slots."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nextpick.data.fields import Field, Labels, Numbers
from nextpick.data.words.terms import counted, words
from nextpick.kernels.sparse import Sparse
from nextpick.records import Record, stored
from nextpick.support.arrays import Array, Floats, Ints, Texts, look_up, tally, texts

MISSING, UNSEEN, FIRST_VALUE = 0, 1, 2  # a rare value shares the slot of the unseen ones
BINS, LEAST_ROWS, MOST_VALUES = 16, 2, 12


class Bags(NamedTuple):
    """The fields of one side, for each of its rows."""

    slots: Ints  # rows, places
    weights: Floats  # rows, places; a field's add up to 1
    fields: Ints  # the field of each place

    @classmethod
    def of(cls, bags: Sequence[tuple[Ints, Floats]], rows: int) -> "Bags":
        """Join each field's slots and weights, which are (rows, places), into one side."""
        slots = np.hstack([np.empty((rows, 0), np.int64), *(each for each, _ in bags)])
        weights = np.hstack([np.empty((rows, 0), np.float32), *(each for _, each in bags)])
        fields = np.repeat(np.arange(len(bags)), [each.shape[1] for each, _ in bags])
        return cls(slots, weights, fields.astype(np.int64))

    def take(self, rows: Array | slice) -> "Bags":
        """Return the bags of these rows."""
        return Bags(self.slots[rows], self.weights[rows], self.fields)

    def pooling(self) -> Floats:
        """Return a matrix, (fields, places), that has a 1 where a place belongs to a field."""
        return np.eye(self.fields.max(initial=-1) + 1, dtype=np.float32).take(self.fields, axis=1)


class Encoder(Record, stored_as="deepfm-field"):
    """One field's slots. A number has one for each quantile bin, and a text one for each word."""

    field: str
    blank: Field  # of no rows; it gives the type
    labels: Texts = stored("values")
    edges: Floats = stored("edges")
    first: int

    @classmethod
    def of(cls, name: str, field: Field, first: int) -> Self:
        """Return an encoder for this field's values, whose slots start at `first`."""
        labels = texts([])
        edges: Floats = np.empty(0)
        if isinstance(field, Numbers):
            blank: Field = field.copy_with(values=edges)
            if len(known := field.values[~np.isnan(field.values)]):
                edges = np.unique(known)[1:]
                if len(edges) > 2 * BINS:
                    shares = np.arange(1, BINS) / BINS
                    edges = np.unique(np.quantile(known, shares, method="higher"))
        else:
            blank = field.copy_with(labels=labels, members=Sparse.empty(0, 0))
            values, members = _values(field)
            labels = np.unique(values[members.column_counts() >= LEAST_ROWS])
        return cls(field=name, blank=blank, labels=labels, edges=edges, first=first)

    @property
    def size(self) -> int:
        """The number of slots that it takes."""
        return FIRST_VALUE + len(self.labels) + len(self.edges) + 1

    @cached_property
    def typed(self) -> Field:
        """A field of no rows, with the values that have a slot of their own."""
        if isinstance(self.blank, Numbers):
            return self.blank
        return self.blank.copy_with(labels=self.labels, members=Sparse.empty(0, len(self.labels)))

    def knows(self, field: Field) -> bool:
        """Tell whether a field of one row has a value with a slot of its own."""
        return bool((self.bag(field, 1)[0] >= self.first + FIRST_VALUE).any())

    def bag(self, field: Field | None, rows: int) -> tuple[Ints, Floats]:
        """Return the slots and weights of a field's rows, each (rows, places).

        Padding has the weight 0. A field of None is missing in every row.
        """
        if field is None:
            return single(np.full(rows, self.first + MISSING))
        if isinstance(field, Numbers):
            bins = FIRST_VALUE + np.searchsorted(self.edges, field.values, "right")
            return single(self.first + np.where(np.isnan(field.values), MISSING, bins))
        values, members = _values(field)
        own = np.array([self._slots.get(value, UNSEEN) for value in values], np.int64)
        width = int(np.clip(members.lengths.max(initial=1), 1, MOST_VALUES))
        present = np.arange(width) < members.lengths[:, None]
        entries = np.where(present, members.starts[:-1, None] + np.arange(width), -1)
        slots = look_up(own[members.columns], entries, MISSING)
        present[:, 0] = True
        return self.first + slots, (present / present.sum(axis=1, keepdims=True)).astype(np.float32)

    @cached_property
    def _slots(self) -> dict[str, int]:
        return {label: FIRST_VALUE + place for place, label in enumerate(self.labels.tolist())}


class Slots:
    """Hands out the rows of the embedding table."""

    def __init__(self) -> None:
        self.used = 0

    def for_fields(self, fields: Mapping[str, Field]) -> list[Encoder]:
        """Return an encoder, with new slots, for each field that can tell rows apart."""
        encoders = []
        for name, field in fields.items():
            encoder = Encoder.of(name, field, self.used)
            if len(encoder.labels) or len(encoder.edges):  # otherwise it tells no rows apart
                encoders.append(encoder)
                self.used += encoder.size
        return encoders

    def for_ids(self, positions: Ints, count: int, least: int = LEAST_ROWS) -> tuple[Ints, int]:
        """Give a slot to each of `count` ids that is among `positions` at least `least` times.

        Return each id's slot or -1, and the slot that the ids without one share.
        """
        frequent = tally(positions[positions >= 0], count) >= least
        unseen, self.used = self.used, self.used + 1 + int(frequent.sum())
        return np.where(frequent, unseen + np.cumsum(frequent), -1), unseen


def single(slots: Ints) -> tuple[Ints, Floats]:
    """Return bags that each hold one of these slots: the slots and weights, each (rows, 1)."""
    return slots[:, None].astype(np.int64), np.ones((len(slots), 1), np.float32)


def _values(field: Labels) -> tuple[Texts, Sparse]:
    if field.kind != "text":
        return texts(field.caseless), field.members
    vocabulary: dict[str, int] = {}
    by_label = counted(map(words, field.labels), vocabulary)
    return texts(vocabulary), field.members.sparse_product(by_label)
