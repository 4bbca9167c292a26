"""Users and items: ids, the facts known about them, and changes to items."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from nextpick.data.fields import Field, Labels, Numbers, Value, labels_in
from nextpick.data.titles.search import TitleIndex
from nextpick.data.words.index import PUBLIC, TextIndex
from nextpick.data.words.queries import terms_of
from nextpick.kernels.growing import grown
from nextpick.kernels.masks import packed
from nextpick.kernels.sparse import Sparse
from nextpick.records import Record, stored, unsaved
from nextpick.support.arrays import Bools, Floats, Ints, Texts, flags, look_up, texts
from nextpick.support.errors import NextpickError, listing, note, plural

ItemValues = Sequence[tuple[str, Mapping[str, Value]]]  # ids with values by field, in their order

# Before the id of an order that has no customer, this makes the id of its history.
GUEST = "(guest) "


def id_text(value: object) -> str:
    """Return an id as text, so that 7, 7.0 and "7" are one id."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def are_guests(ids: Texts) -> Bools:
    """Return a mask of the ids that belong to guests."""
    return flags(each.startswith(GUEST) for each in ids.tolist())


def in_id_order(ids: Iterable[str]) -> Texts:
    """Return the ids sorted by length and then by text, so that 9 comes before 10.

    Ties in every list break in this order.
    """
    return texts(sorted(sorted(ids), key=len))


class Entities(Record, stored_as="entities"):
    """A table of users or items: their ids, and fields with a row for each id."""

    ids: Texts = stored("rows")
    fields: dict[str, Field] = stored()
    _was_searched = False

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def position(self) -> dict[str, int]:
        """The row of each id."""
        return dict(zip(self.ids.tolist(), range(len(self)), strict=True))

    def positions(self, ids: Iterable[str]) -> Ints:
        """Return the position of each id, or -1 for an unknown one."""
        if not self._was_searched and isinstance(ids, np.ndarray) and len(ids) == 1:
            self._was_searched = True  # a command asks only once, which is not worth a dict
            return np.append(np.flatnonzero(self.ids == ids), -1)[:1].astype(np.int32)
        return np.fromiter(map(self.position.get, ids, repeat(-1)), np.int32)

    def take(self, rows: Ints) -> Self:
        """Return a table of the given rows."""
        fields = {name: field.take(rows) for name, field in self.fields.items()}
        return self.copy_with(ids=self.ids[rows], fields=fields)

    def without_unused_labels(self) -> Self:
        """Return the table less the labels that no row has, such as a removed user's address."""
        fields = {name: field.used() for name, field in self.fields.items()}
        return self.copy_with(fields=fields)

    def covering(self, ids: Texts) -> Self:
        """Return a table with a row for each of `ids`, in order, blank where nothing is known."""
        rows = self.positions(ids if self.fields else ())
        fields = {name: field.take(rows) for name, field in self.fields.items()}
        return self.copy_with(ids=ids, fields=fields)

    def admitting(self, ids: Texts) -> Self:
        """Return the table with a blank row at the end for each of these ids that is new."""
        new = in_id_order(set(ids[self.positions(ids) < 0]) - {""})
        return self.covering(np.concatenate([self.ids, new])) if len(new) else self


class Catalogue(Entities, stored_as="catalogue"):
    """The table of items, with the roles of its fields and a search by title.

    Here each item is a product with one offer. `Products` has several for each.
    """

    roles: dict[str, list[str]] = stored()  # the columns that hold each role
    # False for an item that only the events have. Such an item teaches, and is in no list.
    listed: Bools | None = stored("rows", default=None)
    # When its table was last written, and when it was read; 0 where there was no table.
    written_at: float = 0.0
    read_at: float = 0.0
    first_added: int | None = unsaved()  # the first row of those that have come since it was read

    @property
    def offers(self) -> "Catalogue":
        """The rows that conditions test and that lists show."""
        return self

    @property
    def product_ids(self) -> Texts:
        """The ids of its rows as users know them."""
        return self.ids

    @property
    def noun(self) -> str:
        """What its rows are called."""
        return "product" if "product" in self.roles else "item"

    @property
    def counted(self) -> str:
        """Its size in words, such as "12 items"."""
        return plural(len(self), self.noun)

    def products_of(self, offers: Ints) -> Ints:
        """Return the product of each of these offers."""
        return offers

    def offers_of(self, products: Ints) -> Sparse:
        """Return a matrix, (products, offers), with a row for each of these. -1 has none."""
        return Sparse.of(products >= 0, products[products >= 0], None, len(self))

    def offers_named(self, key: str) -> list[int]:
        """Return the offers that the id of an item or a product, or an `offer_key`, means."""
        return [self.position[key]] if key in self.position else []

    def having(self, offers: Bools, products: Ints | None = None) -> Bools:
        """Return a mask of the products, all or some, that have one of the marked offers."""
        return offers if products is None else offers[products]

    def highest(self, values: Floats) -> Floats:
        """Return, for each product, the highest of its offers' values."""
        return values

    def with_offers(self, kept: Bools) -> Self:
        """Return a catalogue of the marked offers alone."""
        return self.take(np.flatnonzero(kept))

    def all_listed(self) -> Self:
        """Return a copy in which lists may hold every item, even one that only the events have."""
        return self.copy_with(listed=np.ones(len(self), bool))

    def descriptions(self, rows: Ints) -> "Catalogue":
        """Return a plain catalogue of a few rows, at a cost that follows their number."""
        fields = {name: field.take(rows) for name, field in self.fields.items()}
        return Catalogue(ids=self.ids[rows], fields=fields, roles=self.roles)

    def take(self, rows: Ints) -> Self:
        listed = None if self.listed is None else self.listed[rows]
        return super().take(rows).copy_with(listed=listed)

    def covering(self, ids: Texts) -> Self:
        if self.listed is None:
            return super().covering(ids)
        listed = look_up(self.listed, self.positions(ids), False)
        return super().covering(ids).copy_with(listed=listed)

    def add_fields(self, other: "Catalogue") -> None:
        """Take on another catalogue's fields, all blank, and their roles. In place."""
        blanks = np.full(len(self), -1)
        self.fields |= {name: field.take(blanks) for name, field in other.fields.items()}
        self.roles = other.roles | self.roles
        if other.fields:
            vars(self).pop("searchable", None)
            vars(self).pop("_text_index", None)

    def copy(self) -> Self:
        """Return a copy that `put` can change without changing this catalogue."""
        fields = {name: field.copy() for name, field in self.fields.items()}
        listed = None if self.listed is None else self.listed.copy()
        return self.copy_with(
            ids=self.ids.copy(), fields=fields, roles=dict(self.roles), listed=listed
        )

    def put(self, changes: ItemValues, listed: Iterable[str]) -> Ints:
        """Add or change items in place, and return the products that have new values.

        Whatever is cached stays up to date. `listed` has the ids that lists may hold from now on.
        """
        new: dict[str, int] = {}
        values: dict[int, dict[str, Value]] = defaultdict(dict)
        for item, own in changes:
            row = self.position.get(item)
            values[new.setdefault(item, len(self) + len(new)) if row is None else row].update(own)
        changed = self.put_rows(values, list(new))
        self.list_rows(self.positions(listed).tolist())
        return changed

    def put_rows(self, values: Mapping[int, Mapping[str, Value]], new_ids: Sequence[str]) -> Ints:
        """Add a row for each of `new_ids`, set `values` by row, and return the rows of those."""
        known, titles = len(self), self.titles
        self.pending.update(r for r, own in values.items() if r >= known or self._rewords(r, own))
        for row, item in enumerate(new_ids, known):
            self.first_added = self.first_added or row
            self.position.setdefault(item, row)
        self.ids = grown(self.ids, known + len(new_ids), texts(new_ids))
        by_field: dict[str, dict[int, Value]] = defaultdict(dict)
        for row, own in values.items():
            for name, value in own.items():
                by_field[name][row] = value
        if self.title_field in by_field and self.title_field not in self.fields:
            self.fields[self.title_field] = Labels.single("text", texts([]), np.full(known, -1))
            self.roles["title"] = [self.title_field]
        for name, field in self.fields.items():
            if new_ids or name in by_field:
                field.put(np.fromiter(by_field[name], int), [*by_field[name].values()], len(self))
        self.titles = grown(titles, len(self), texts(new_ids))
        self._retitle(dict.fromkeys(range(known, len(self))) | by_field[self.title_field], known)
        return np.fromiter(values, np.int32)

    def list_rows(self, rows: list[int]) -> None:
        """Let lists hold these rows, which may be new."""
        if self.listed is not None:
            self.listed = grown(self.listed, len(self), False)
            self.listed[rows] = True

    @cached_property
    def pending(self) -> set[int]:
        """The items with new words or first events, until the models have taken those in.

        They are given by position. A new price is far more common, and must not have a description
        encoded again.
        """
        return set()

    def _rewords(self, row: int, values: Mapping[str, Value]) -> bool:
        for name, value in values.items():
            if (field := self.fields.get(name)) is None:
                return True
            if isinstance(field, Labels) and field.shown(row) != labels_in(value):
                return True
        return False

    def prepare_for_changes(self) -> None:
        """Build what `put` needs ahead of time, so that the first real change is quick."""
        for field in self.fields.values():
            field.put(np.empty(0, int), [], len(self))
        self.put_rows({}, [])

    def _retitle(self, titles: Mapping[int, Value], known: int) -> None:
        for row, title in titles.items():
            before, self.titles[row] = self.titles[row], title or self.ids[row]
            if "_title_index" in vars(self):
                self._title_index.put(row, before if row < known else None, self.titles[row])
            if self.titles[row] in self.position and "_titled_like_ids" in vars(self):
                del self._titled_like_ids
        if titles and "searchable" in vars(self):
            self.searchable.put(np.fromiter(titles, int))

    @property
    def title_field(self) -> str:
        """The name of the field that holds the titles, or that would hold them."""
        return self.roles.get("title", ["title"])[0]

    @cached_property
    def titles(self) -> Texts:
        """Each item's title, or its id where it has none."""
        titles = self.ids.copy()
        if isinstance(field := self.role("title"), Labels):
            titles[field.members.rows] = field.labels[field.members.columns]
        return titles

    @cached_property
    def searchable(self) -> "_Searchable":
        """The fields that conditions may name: the catalogue's own, and the id and the title."""
        return _Searchable(self)

    def role(self, role: str) -> Field | None:
        """Return the first field that has this role, or None."""
        return next((self.fields[n] for n in self.roles.get(role, []) if n in self.fields), None)

    def numbers(self, role: str) -> Floats | None:
        """Return each item's value in the field with this role, or None unless it is numeric."""
        field = self.role(role)
        return field.values if isinstance(field, Numbers) else None

    def matches(self, item: object) -> list[int]:
        """Return the positions of the items that an id or a title can mean. An id wins."""
        text = id_text(item)
        if text in self.position:
            return [self.position[text]]
        return self._title_index.matches(text, self.titles)

    def ids_meant(self, item: object) -> list[str]:
        """Return the ids that an id or a title can mean. An id stays as it is."""
        text = id_text(item)
        return [text] if text in self.position else self.ids[self.matches(text)].tolist()

    def id_of(self, item: object) -> str:
        """Return the id of the item or product that an id or a title means, as `find` finds it."""
        self.find(item)
        return self.ids_meant(item)[0]

    def ids_of_product(self, item_id: str) -> list[str]:
        """Return the ids of an item's product, and of all that product's items."""
        row = self.position[item_id]
        offers = self.offers_of(np.array([row])).columns
        return list(dict.fromkeys([self.ids[row], *self.offers.ids[offers]]))

    def find(self, item: object) -> int:
        """Return the position of the item that an id or a title means. Refuse none, or several."""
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
        """Return the positions of up to `most` items that match a text, the best first."""
        index, everything = self.text_index, packed(np.ones((1, len(self)), bool))
        (found,), _ = index.top(terms_of(index, [text], [PUBLIC]), most, everything)
        return list(found[found >= 0].tolist())

    @property
    def text_index(self) -> TextIndex:
        """The index of its words, up to date. It is built when it is first asked for."""
        self._text_index.update()
        return self._text_index

    def note_new_words(self, products: Iterable[int], fields: Collection[str]) -> None:
        """Tell the text index that these products are new, or have new values in these fields."""
        if index := vars(self).get("_text_index"):
            are_read = not {self.title_field, *index.fields}.isdisjoint(fields)
            index.outdate(each for each in products if are_read or each >= index.size)

    @cached_property
    def _text_index(self) -> TextIndex:
        return TextIndex(self)

    def _named(self, rows: list[int]) -> str:
        return listing(f"{self.titles[row]!r} (id {self.ids[row]})" for row in rows)

    @cached_property
    def _title_index(self) -> TitleIndex:
        return TitleIndex(self.titles)

    @cached_property
    def _titled_like_ids(self) -> dict[str, str]:
        return {
            title: f"the item with that title has the id {own}"
            for own, title in zip(self.ids.tolist(), self.titles.tolist(), strict=True)
            if title != own and title in self.position
        }


class _Searchable(Mapping[str, Field]):
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._names = dict.fromkeys(["id", "item_id", *catalogue.roles.get("id", []), "title"])
        self._names |= dict.fromkeys(catalogue.fields)
        self._product = catalogue.roles.get("product", [""])[0]
        self._names |= dict.fromkeys(["product_id"] if self._product in catalogue.fields else ())
        self._made: dict[str, Labels] = {}

    def __getitem__(self, name: str) -> Field:
        if name in self._catalogue.fields or name not in self._names:
            return self._catalogue.fields[name]
        if name == "product_id" and name not in self._catalogue.roles.get("id", []):
            return self._catalogue.fields[self._product]
        if name not in self._made:
            labels = self._source(name)
            self._made[name] = Labels.single("text", labels, np.arange(len(labels)))
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def put(self, rows: Ints) -> None:
        for name, field in self._made.items():
            field.put(rows, self._source(name)[rows].tolist(), len(self._catalogue))

    def _source(self, name: str) -> Texts:
        return self._catalogue.titles if name == "title" else self._catalogue.ids


def renumbered(kept: Ints, count: int) -> Ints:
    """Return, for each of `count` old positions, its place among `kept`, or -1."""
    places = np.full(count, -1, np.int32)
    places[kept] = np.arange(len(kept))
    return places
