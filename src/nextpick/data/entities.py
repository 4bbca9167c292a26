"""Users and items: ids, the facts known about them, and finding an item by its title."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from nextpick.arrays import Bools, Floats, Ints, Texts, flags, texts
from nextpick.data.fields import Field, Labels, Numbers
from nextpick.errors import NextpickError, listing, note
from nextpick.records import Record, stored

# Before the id of an order that has no customer, this makes the id of its history.
GUEST = "(guest) "

_ASIDES = re.compile(r"(?:, (?:the|an?))?(?: \([^()]*\))*$", re.I)  # as in "Matrix, The (1999)"


def id_text(value: object) -> str:
    """Ids are text: 7, 7.0 and "7" are one id."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def are_guests(ids: Texts) -> Bools:
    return flags(each.startswith(GUEST) for each in ids.tolist())


def in_id_order(ids: Iterable[str]) -> Texts:
    """Shortest first, then by text: 9 before 10. Ties in every list break in this order."""
    return texts(sorted(sorted(ids), key=len))


def plain_title(title: str) -> str:
    """A title without case, accents or punctuation."""
    letters = unicodedata.normalize("NFKD", title.casefold())
    return " ".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", letters)))


def bare_title(title: str) -> str:
    """Plain, and without article or asides: "The Matrix" and "Matrix, The (1999)" are one."""
    return re.sub("^(?:the|an?) ", "", plain_title(without_asides(title)))


def without_asides(title: str) -> str:
    return _ASIDES.sub("", title[:200])


class Entities(Record, stored_as="entities"):
    ids: Texts = stored("rows")
    fields: dict[str, Field] = stored()

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def position(self) -> dict[str, int]:
        return dict(zip(self.ids.tolist(), range(len(self)), strict=True))

    def positions(self, ids: Iterable[str]) -> Ints:
        """The position of each id, or -1."""
        return np.fromiter(map(self.position.get, ids, repeat(-1)), np.int32)

    def take(self, rows: Ints) -> Self:
        fields = {name: field.take(rows) for name, field in self.fields.items()}
        return self.but(ids=self.ids[rows], fields=fields)

    def covering(self, ids: Texts) -> Self:
        """One row for each of `ids`, in that order; blank where nothing is known."""
        rows = self.positions(ids if self.fields else ())
        return self.but(ids=ids, fields={name: f.take(rows) for name, f in self.fields.items()})

    def admitting(self, ids: Texts) -> Self:
        """With a blank row at the end for each of these ids that is new."""
        new = in_id_order(set(ids[self.positions(ids) < 0]) - {""})
        return self.covering(np.concatenate([self.ids, new])) if len(new) else self

    def updated(self, other: "Entities") -> Self:
        """With the new rows of `other` added at the end, and its columns replacing known ones."""
        ids = np.concatenate([self.ids, other.ids[self.positions(other.ids) < 0]])
        mine, theirs = self.positions(ids), other.positions(ids)
        fields = {}
        for name in dict.fromkeys([*self.fields, *other.fields]):
            if name not in other.fields:
                fields[name] = self.fields[name].take(mine)
            elif name not in self.fields:
                fields[name] = other.fields[name].take(theirs)
            else:
                both = self.fields[name].followed_by(other.fields[name])
                fields[name] = both.take(np.where(theirs < 0, mine, len(self) + theirs))
        return self.but(ids=ids, fields=fields)


class Catalogue(Entities, stored_as="catalogue"):
    roles: dict[str, list[str]] = stored()  # the columns that hold each role

    @cached_property
    def titles(self) -> Texts:
        """Each item's title, or its id where it has none."""
        field = self.role("title")
        if not isinstance(field, Labels):
            return self.ids
        titles = self.ids.copy()
        titles[field.members.rows] = field.labels[field.members.columns]
        return titles

    @cached_property
    def searchable(self) -> Mapping[str, Field]:
        """The fields that conditions may name: all of them, and the id and title by those names."""
        return _Searchable(self)

    def role(self, role: str) -> Field | None:
        return next((self.fields[n] for n in self.roles.get(role, []) if n in self.fields), None)

    def numbers(self, role: str) -> Floats | None:
        field = self.role(role)
        return field.values if isinstance(field, Numbers) else None

    def matches(self, item: object) -> list[int]:
        """The items that an id or a title can mean."""
        text = id_text(item)
        if text in self.position:
            return [self.position[text]]
        similar = self._by_plain_title.get(plain_title(text) or text, [])
        folded = [row for row in similar if self.titles[row].casefold() == text.casefold()]
        exact = [row for row in folded if self.titles[row] == text]
        return exact or folded or similar or self._loosely(text)

    def find(self, item: object) -> int:
        """The one item that an id or a title means."""
        text, found = id_text(item), self.matches(item)
        if len(found) > 1:
            raise NextpickError(
                f"{len(found)} items are called {text!r}: {self._named(found)}. Give the id."
            )
        if not found:
            nearest = self.search(text, 5)
            cure = f"Did you mean {self._named(nearest)}?" if nearest else "Give an id or a title."
            raise NextpickError(f"No item is called {text!r}. {cure}")
        if self.titles[found[0]] != text and (namesake := self._titled_like_ids.get(text)):
            note(f"{text!r} is taken as the id of {self.titles[found[0]]!r}; {namesake}.")
        return found[0]

    def search(self, text: str, most: int) -> list[int]:
        """The items whose titles are nearest to `text`."""
        from rapidfuzz import fuzz, process

        wanted, titles = bare_title(text), self._bare_titles
        roughly = process.extract(wanted, titles, scorer=fuzz.WRatio, limit=500, score_cutoff=60)
        # WRatio alone ranks a one-letter title first for any text that holds the letter.
        closeness = {
            row: score + fuzz.token_sort_ratio(wanted, title) + 20 * (wanted in title)
            for title, score, row in roughly
        }
        ranked = sorted(closeness, key=lambda row: (-closeness[row], row))
        return [row for row in ranked if closeness[row] > 110][:most]

    def _loosely(self, text: str) -> list[int]:
        """The items with that bare title, and with any year or other aside that the text has."""
        if not any(map(str.isalpha, text)):  # an unknown id must not find a film called 1984
            return []
        asides = set(plain_title(" ".join(re.findall(r"\(([^()]*)\)", text[:200]))).split())
        rows = self._by_bare_title.get(bare_title(text), [])
        return [row for row in rows if asides <= set(plain_title(self.titles[row]).split())]

    def _named(self, rows: list[int]) -> str:
        return listing(f"{self.titles[row]!r} (id {self.ids[row]})" for row in rows)

    @cached_property
    def _bare_titles(self) -> list[str]:
        return [bare_title(title) or title for title in self.titles]

    @cached_property
    def _by_plain_title(self) -> dict[str, list[int]]:
        return _rows_by(plain_title(title) or title for title in self.titles)

    @cached_property
    def _by_bare_title(self) -> dict[str, list[int]]:
        return _rows_by(self._bare_titles)

    @cached_property
    def _titled_like_ids(self) -> dict[str, str]:
        return {
            title: f"the item with that title has the id {own}"
            for own, title in zip(self.ids.tolist(), self.titles.tolist(), strict=True)
            if title != own and title in self.position
        }


class _Searchable(Mapping[str, Field]):
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._fields = catalogue, dict(catalogue.fields)
        self._names = dict.fromkeys(["id", "item_id", *catalogue.roles.get("id", []), "title"])
        self._names |= dict.fromkeys(catalogue.fields)

    def __getitem__(self, name: str) -> Field:
        if name in self._names and name not in self._fields:
            items = self._catalogue
            labels = items.titles if name == "title" else items.ids
            self._fields[name] = Labels.single("text", labels, np.arange(len(items)))
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _rows_by(keys: Iterable[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return dict(rows)


def renumbered(kept: Ints, count: int) -> Ints:
    """For each of `count` old positions, its place among `kept`, or -1."""
    places = np.full(count, -1, np.int32)
    places[kept] = np.arange(len(kept))
    return places
