"""The text index: for each term, the items that have it and how much it says of each.

A term is a stem in a group of fields, two stems that follow each other in a title, or a whole
title. The title, descriptions and tags are one group, since anyone may read them. Each other field
is its own.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nextpick.data.fields import Labels
from nextpick.data.titles.search import without_asides
from nextpick.data.words.described import Described, described_fields
from nextpick.data.words.language import language_of
from nextpick.data.words.terms import plain_text
from nextpick.data.words.vocabulary import Vocabulary
from nextpick.kernels import scratch
from nextpick.kernels.graph import walk_at, walk_top
from nextpick.kernels.masks import Bits, packed
from nextpick.kernels.sparse import Sparse
from nextpick.support.arrays import Floats, Ints

K1, B = 0.6, 0.3  # of BM25
OF_TEXT, OF_LABELS = 0.2, 0.5  # the weights of other fields, beside the title's 1
OF_PAIRS, OF_WHOLE = 0.2, 0.4  # of the rarity of their words
OF_COVER = 3.0  # for a title whose words are all asked for
PUBLIC = 0  # the group
GROUPS = 2**31  # and up, in the lower half of a key. Less is the second stem of a pair.


def keys_of(stems: Ints, seconds: Ints | int) -> Ints:
    """Return the keys of terms."""
    return stems.astype(np.int64) << 32 | seconds


class Postings(NamedTuple):
    """A row of weighted items for each of some terms."""

    keys: Ints  # in order
    items: Sparse

    @classmethod
    def of(cls, keys: Ints, items: Ints, weights: Floats, width: int) -> "Postings":
        """Return the postings of entries that are given in any order."""
        order = np.argsort(keys, kind="stable")
        keys, is_start = keys[order], np.ones(len(keys) + 1, bool)
        np.not_equal(keys[1:], keys[:-1], out=is_start[1:-1])
        starts, weights = np.flatnonzero(is_start), weights.astype(np.float32, copy=False)
        return cls(keys[is_start[:-1]], Sparse(starts, items[order], weights[order], width))

    def rows_of(self, keys: Ints) -> Ints:
        """Return the row of each key, or -1."""
        rows = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[rows] == keys, rows, -1) if len(self.keys) else rows


class Terms(NamedTuple):
    """The weighted terms of some texts, text by text."""

    texts: Ints
    keys: Ints
    weights: Floats


class TextIndex:
    """The index of a catalogue. Items that change are indexed apart from the rest."""

    def __init__(self, items: Described) -> None:
        self.items, self.fields = items, _searched_fields(items)
        public = [items.title_field, *(n for n, group in self.fields.items() if group == PUBLIC)]
        self.vocabulary = Vocabulary(language_of(map(items.offers.fields.get, public)))
        self._usual_lengths: dict[str, float] = {}
        self._outdated: set[int] = set()
        self.meanings: dict[tuple[str, bool], Any] = {}  # of typed words, until an item changes
        self._main = self._postings(np.arange(len(items), dtype=np.int32))
        self._changed = self._main._replace(keys=self._main.keys[:0], items=Sparse.empty(0, 0))
        self.size, self._is_in_main = len(items), np.ones(len(items), bool)

    def outdate(self, rows: Iterable[int]) -> None:
        """Have the next search index these items anew."""
        self._outdated.update(rows)

    def update(self) -> None:
        """Index the outdated items."""
        if not self._outdated:
            return
        rows, old = np.array(sorted(self._outdated), np.int32), self._changed
        new, kept = self._postings(rows), ~np.isin(old.items.columns, rows)
        entries = (
            np.append(old.keys[old.items.rows[kept]], new.keys[new.items.rows]),
            np.append(old.items.columns[kept], new.items.columns),
            np.append(old.items.values[kept], new.items.values),
        )
        self._changed = Postings.of(*entries, len(self.items))
        self._is_in_main[rows[rows < len(self._is_in_main)]] = False
        self.size, self._outdated, self.meanings = len(self.items), set(), {}

    def has(self, key: int) -> bool:
        """Tell whether any item has a term."""
        keys = self._main.keys, self._changed.keys
        return any(e[at] == key for e in keys if (at := e.searchsorted(key)) < len(e))

    def top(self, terms: Terms, n: int, permitted: Bits) -> tuple[Ints, Floats]:
        """Return each text's n best permitted items and their scores, padded with -1."""
        if not self._changed.items.width:
            return _walked(self._main, terms, n, permitted)
        current, in_main = permitted.copy(), packed(self._is_in_main)
        current[:, : len(in_main)] &= in_main
        both = _walked(self._main, terms, n, current), _walked(self._changed, terms, n, permitted)
        items, scores = np.hstack([e[0] for e in both]), np.hstack([e[1] for e in both])
        best = np.lexsort((items, -scores))[:, :n]
        return np.take_along_axis(items, best, 1), np.take_along_axis(scores, best, 1)

    def at(self, terms: Terms, items: Ints) -> Floats:
        """Return each text's scores of its own `items`, in their shape."""
        scores = np.zeros(items.shape, np.float32)
        for postings, has in (
            (self._main, self._is_in_main),
            (self._changed, np.ones(self._changed.items.width, bool)),
        ):
            if len(postings.keys):
                asked, zeros = _asked(postings, terms, len(items)), scratch.zeros(len(has))
                scores += np.nan_to_num(walk_at(asked, postings.items, False, has, items, zeros))
        return scores

    def _postings(self, rows: Ints) -> Postings:
        """Return the postings of some items. The first call settles what is usual and rare."""
        items, vocabulary = self.items, self.vocabulary
        titles = vocabulary.stems_in(items.titles[rows].tolist())
        counts = {name: self._counts(name, rows) for name in self.fields}
        counts[items.title_field] = _counted(titles)
        if not self._usual_lengths:
            anywhere = Sparse.summed(list(counts.values()))
            vocabulary.settle(anywhere.column_counts(), len(rows))
        groups: dict[int, list[Sparse]] = {}
        for name, each in counts.items():
            weight = OF_TEXT if name in items.roles.get("text", ()) else OF_LABELS
            scores = self._bm25(name, each) * (1 if name == items.title_field else weight)
            if name == items.title_field:  # a title that the words make up wholly is what is meant
                rarities = each.with_values(vocabulary.rarity[each.columns])
                scores += OF_COVER * rarities.values / rarities.row_sums()[each.rows]
            groups.setdefault(self.fields.get(name, PUBLIC), []).append(each.with_values(scores))
        entries = [self._pairs(titles), self._wholes(rows, titles)]
        for group, parts in groups.items():
            # By stem, since entries that come in order are sorted many times as fast.
            whole = (Sparse.summed(parts) if parts[1:] else parts[0]).transposed()
            entries.append((keys_of(whole.rows, GROUPS + group), whole.columns, whole.values))
        keys, places, weights = map(np.concatenate, zip(*entries, strict=True))
        return Postings.of(keys, rows[places], weights, len(items))

    def _counts(self, name: str, rows: Ints) -> Sparse:
        """Return how often each stem is in a field of some items, in any of their offers."""
        field, items = self.items.offers.fields[name], self.items
        assert isinstance(field, Labels)
        members = items.offers_of(rows).sparse_product(field.members)
        used, places = np.unique(members.columns, return_inverse=True)
        of_labels = map(plain_text, field.labels[used].tolist())
        stems = self.vocabulary.stems_in(of_labels, without_stop_words=field.kind == "text")
        return Sparse.of(members.lengths, places, None, len(used)).sparse_product(stems)

    def _bm25(self, name: str, counts: Sparse) -> Floats:
        lengths = counts.row_sums()
        usual = float(lengths.sum() / max(np.count_nonzero(lengths), 1)) or 1.0
        longer = (lengths / self._usual_lengths.setdefault(name, usual))[counts.rows]
        saturated = counts.values * (K1 + 1) / (counts.values + K1 * (1 - B + B * longer))
        return saturated * self.vocabulary.rarity[counts.columns]

    def _wholes(self, rows: Ints, titles: Sparse) -> tuple[Ints, Ints, Floats]:
        """Return a term for each whole title, less its asides, such as a year in brackets."""
        names, vocabulary = self.items.titles[rows].tolist(), self.vocabulary
        if bracketed := [at for at, name in enumerate(names) if name.endswith((")", ", The"))]:
            bare = vocabulary.stems_in(without_asides(names[at]) for at in bracketed)
            places = np.arange(titles.height)
            places[bracketed] = titles.height + np.arange(len(bracketed))
            titles = Sparse.stack([titles, bare]).take(places)
        weights = OF_WHOLE * titles.with_values(vocabulary.rarity[titles.columns]).row_sums()
        places = np.flatnonzero((keys := self.whole_keys(titles)) != -1)  # which is of no word
        return keys[places], places, weights[places]

    def whole_keys(self, stems: Sparse) -> Ints:
        """Return the key of each row's words as a whole title. Stop words play no part."""
        mixed = (stems.columns.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
        sums = np.append(
            np.uint64(0), (mixed * ~self.vocabulary.are_stop_stems(stems.columns)).cumsum()
        )
        return -1 - (np.diff(sums[stems.starts]) >> np.uint64(2)).astype(np.int64)

    def _pairs(self, titles: Sparse) -> tuple[Ints, Ints, Floats]:
        firsts = np.flatnonzero(titles.rows[1:] == titles.rows[:-1])
        one, other, rarity = (
            titles.columns[firsts],
            titles.columns[firsts + 1],
            self.vocabulary.rarity,
        )
        weights = OF_PAIRS * (rarity[one] + rarity[other]) / 2
        return keys_of(one, other), titles.rows[firsts], weights


def _counted(stems: Sparse) -> Sparse:
    """Return the matrix with one entry for each distinct column of a row."""
    return Sparse.summed([stems, Sparse.empty(stems.height, stems.width)])


def _asked(postings: Postings, terms: Terms, texts: int) -> Sparse:
    """Return the weights of the postings' rows, with a row for each text."""
    rows = postings.rows_of(terms.keys)
    lengths = np.bincount(terms.texts[rows >= 0], minlength=texts)
    return Sparse.of(lengths, rows[rows >= 0], terms.weights[rows >= 0], postings.items.height)


def _walked(postings: Postings, terms: Terms, n: int, permitted: Bits) -> tuple[Ints, Floats]:
    asked, items = _asked(postings, terms, len(permitted)), postings.items
    return walk_top(asked, items, False, permitted, n, scratch.zeros(items.width))


def _searched_fields(items: Described) -> dict[str, int]:
    """Return the group of each field but the title. A free text without a role may be a note."""
    fields, public = (
        items.offers.fields,
        {*items.roles.get("text", ()), *items.roles.get("tags", ())},
    )
    return {
        name: PUBLIC if name in public else place
        for place, name in enumerate(described_fields(items.offers), 1)
        if name != items.title_field and (name in public or fields[name].kind != "text")
    }
