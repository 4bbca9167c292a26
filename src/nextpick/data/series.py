"""Which titles continue which, so that nobody is offered season 2 of what they never started."""

import re
from functools import cached_property
from typing import Self

import numpy as np

from nextpick.arrays import Bools, Ints, flags
from nextpick.data.dataset import Dataset
from nextpick.data.entities import plain_title, without_asides
from nextpick.kernels.sparse import Sparse
from nextpick.records import Record, stored

FOLLOWER_SHARE = 0.6  # of a title's audience who also know the first title, for it to be a sequel
LEAST_AUDIENCE = 5
LARGEST_SERIES = 200  # more titles with one beginning are a brand, not a story

_LATER = r"(?:[2-9]|[1-9]\d|i{2,3}|iv|vi{0,3}|two|three|four)"
_ORDINAL = r"(?:\d+(?:nd|rd|th)|second|third|fourth|final)"
_SAYS_SEQUEL = re.compile(rf"\b(?:(?:season|part|vol|volume|book) {_LATER}|{_ORDINAL} season)\b")
_SAYS_RELATED = re.compile(rf"(?:$|{_LATER}\b|(?:the )?movie\b|specials?\b|ova\b|episode\b)")


class Series(Record, stored_as="series"):
    first: Ints = stored("items", below="items")  # of each item's series, or the item itself
    sequel: Bools = stored("items")

    @classmethod
    def none(cls, items: int) -> Self:
        return cls(first=np.arange(items, dtype=np.int32), sequel=np.zeros(items, bool))

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """A title follows one that it begins with, if it says so or if their audiences show it."""
        everything = np.arange(len(data.items), dtype=np.int32)
        if data.items.role("title") is None:
            return cls.none(len(everything))
        titles = [without_asides(title) for title in data.items.titles]
        audience = data.total(lambda part: part.histories.taste.column_counts())
        votes = data.items.numbers("votes")
        fame = np.lexsort((-np.nan_to_num(audience if votes is None else votes), -audience))
        plain = [plain_title(title) for title in titles]
        first, rests = _shortest_beginnings(plain, fame)

        followers = data.total(lambda part: _who_know(part.histories.taste, first))
        shown = followers >= FOLLOWER_SHARE * audience
        shown &= (audience >= LEAST_AUDIENCE) & (audience < audience[first])
        sequel = (first != everything) & (shown | flags(map(_SAYS_SEQUEL.search, rests)))
        subtitled = flags(map(_has_main_title, titles, (plain[head] for head in first)))
        related = sequel | subtitled | flags(map(_SAYS_RELATED.match, rests))
        related &= np.bincount(first[related], minlength=len(first))[first] <= LARGEST_SERIES
        return cls(first=np.where(related, first, everything), sequel=sequel & related)

    @cached_property
    def unlocks(self) -> Sparse:
        """For each item, the sequels of its series."""
        by_sequel = Sparse.of(self.sequel, self.first[self.sequel], None, len(self.first))
        return by_sequel.transposed().take(self.first)


def _shortest_beginnings(titles: list[str], by_fame: Ints) -> tuple[Ints, list[str]]:
    """For each title, the shortest whole title that it begins with, and what follows that."""
    owners = {titles[item]: item for item in by_fame[::-1].tolist() if len(titles[item]) > 1}
    first, rests = np.arange(len(titles), dtype=np.int32), [""] * len(titles)
    for item, title in enumerate(titles):
        end = 0
        while end >= 0:
            end = title.find(" ", end + 1)
            beginning = title if end < 0 else title[:end]
            if beginning in owners:
                first[item], rests[item] = owners[beginning], title[len(beginning) + 1 :]
                break
    return first, rests


def _has_main_title(title: str, plain: str) -> bool:
    """Whether that is all that stands before one of its colons."""
    return any(plain_title(title[: colon.start()]) == plain for colon in re.finditer(":", title))


def _who_know(seen: Sparse, first: Ints) -> Ints:
    """For each item, how many of its audience have also seen `first[item]`."""
    later = np.flatnonzero((first != np.arange(len(first)))[seen.columns])
    items = seen.columns[later]
    known = seen.has(seen.rows[later], first[items])
    return np.bincount(items[known], minlength=len(first))
