"""A catalogue whose rows are grouped into products.

An *offer* is one row as it was read: an item, or an item in one market. The models know only the
products, and conditions, stock and `show` go by the offers.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from os.path import commonprefix
from typing import Self

import numpy as np

from nextpick.data.entities import Catalogue, ItemValues, id_text, renumbered
from nextpick.data.fields import Labels, Value
from nextpick.data.products.offers import Offers, split_key
from nextpick.kernels.growing import grown, with_rows
from nextpick.kernels.masks import any_marked
from nextpick.kernels.sparse import Sparse
from nextpick.records import stored
from nextpick.support.arrays import Bools, Floats, Ints, Texts, look_up, texts
from nextpick.support.deferred import pd
from nextpick.values.numbers import caseless

# Before the id of a product, where another product's item has the same id. The item keeps it.
PRODUCT = "(product) "

_LAST_PART = re.compile(r"[\s,:/|(\[–—-]+[^\s,:/|(\[–—-]*$")


class Products(Catalogue, stored_as="products"):
    """A row for each product, with what its offers share. Any of its items' ids finds it too."""

    rows: Offers = stored(rename={"rows": "offers"})
    product: Ints = stored("offers", below="items")  # of each offer

    @classmethod
    def of(cls, table: Catalogue) -> Self:
        """Group a catalogue whose ids may repeat, by its role `product` or else by those ids."""
        names, name = table.ids, table.roles.get("product", [""])[0]
        if isinstance(field := table.fields.get(name), Labels):
            names = names.copy()
            names[field.members.rows] = field.labels[field.members.columns]
        product, ids = pd.factorize(names)
        if name:
            table.fields[name] = Labels.single("category", ids, product)
        offers = Offers.of(table, product)
        owners = look_up(product, offers.positions(ids.tolist()), -1)
        clash = (owners >= 0) & (owners != np.arange(len(ids)))
        ids = np.where(clash, PRODUCT + ids, ids)
        firsts = np.unique(product, return_index=True)[1]
        fields = {name: offers.fields[name].take(firsts).used() for name in offers.shared_fields}
        products = cls(
            ids=ids,
            fields=fields,
            roles=dict(table.roles),
            rows=offers,
            product=product.astype(np.int32),
        )
        if products.title_field in fields:
            codes, titles = pd.factorize(texts(map(products._title_of, range(len(ids)))))
            fields[products.title_field] = Labels.single("text", titles, codes)
        return products

    @property
    def offers(self) -> Offers:
        return self.rows

    @cached_property
    def position(self) -> dict[str, int]:
        """The row of the product that each id means."""
        items = self.offers.position
        owners = self.product[np.fromiter(items.values(), np.int64, len(items))].tolist()
        products = zip(self.ids.tolist(), range(len(self)), strict=True)
        return dict(products) | dict(zip(items, owners, strict=True))

    @property
    def product_ids(self) -> Texts:
        return self._bare_ids

    @cached_property
    def _bare_ids(self) -> Texts:
        return texts(each.removeprefix(PRODUCT) for each in self.ids.tolist())

    @cached_property
    def _members(self) -> Sparse:
        by_product = np.argsort(self.product, kind="stable")
        lengths = np.bincount(self.product, minlength=len(self))
        return Sparse.of(lengths, by_product, None, len(self.product))

    def products_of(self, offers: Ints) -> Ints:
        return self.product[offers]

    def offers_of(self, products: Ints) -> Sparse:
        return self._members.take(products)

    def offers_named(self, key: str) -> list[int]:
        item, market = split_key(key)
        if (product := self.position.get(item)) is None:
            return []
        rows = self._members.columns[self._members.span(product)].tolist()
        if item in self.offers.position:
            rows = [row for row in rows if self.offers.ids[row] == item]
        return [row for row in rows if self.offers.is_in(row, market)]

    def having(self, offers: Bools, products: Ints | None = None) -> Bools:
        return any_marked(self._members if products is None else self.offers_of(products), offers)

    def highest(self, values: Floats) -> Floats:
        return self._members.with_values(values[self._members.columns]).row_maxima()

    def matches(self, item: object) -> list[int]:
        found = super().matches(item) or self.product[self.offers.titled(id_text(item))].tolist()
        return list(dict.fromkeys(found))

    def ids_meant(self, item: object) -> list[str]:
        if (text := id_text(item)) in self.position or super().matches(text):
            return super().ids_meant(text)
        return list(dict.fromkeys(self.offers.ids[self.offers.titled(text)]))

    def take(self, rows: Ints) -> Self:
        return self._with_offers_kept(super().take(rows), renumbered(rows, len(self)))

    def covering(self, ids: Texts) -> Self:
        """Return a table of these products. An id that is new becomes a product of one item."""
        old = self.positions(ids)
        known, new = np.flatnonzero(old >= 0), np.flatnonzero(old < 0)
        places = np.full(len(self), -1, np.int32)
        places[old[known]] = known
        covered = self._with_offers_kept(super().covering(ids), places)
        product = np.append(covered.product, new).astype(np.int32)
        return covered.copy_with(rows=covered.offers.followed_by(ids[new]), product=product)

    def with_offers(self, kept: Bools) -> Self:
        fewer = self.copy_with(rows=self.offers.take(np.flatnonzero(kept)))
        fewer.product = self.product[kept]
        return fewer.take(np.unique(fewer.product))

    def all_listed(self) -> Self:
        return self.copy_with(rows=self.offers.all_listed())

    def _with_offers_kept(self, products: Self, places: Ints) -> Self:
        product = places[self.product]
        kept = np.flatnonzero(product >= 0)
        offers = self.offers if len(kept) == len(product) else self.offers.take(kept)
        return products.copy_with(rows=offers, product=product[kept])

    def add_fields(self, other: Catalogue) -> None:
        super().add_fields(other)
        self.offers.add_fields(other)

    def copy(self) -> Self:
        return super().copy().copy_with(rows=self.offers.copy(), product=self.product.copy())

    def put(self, changes: ItemValues, listed: Iterable[str]) -> Ints:
        offers, known = self.offers, len(self.offers)
        values, new_ids = self._by_offer(changes)
        regrouped = self._regrouped(values, new_ids)
        offers.put_rows(values, new_ids)
        new, moved = self._join(regrouped)
        offers.list_rows([row for key in listed for row in self.offers_named(key)])
        offers.inherit(range(known, len(offers)), self._first_offer, values)
        shared: dict[int, dict[str, Value]] = {}
        for product in moved:
            shared[product] = self._shared(product, offers.fields.keys())
        for row, own in values.items():
            if (product := self.product.item(row)) not in moved:
                is_first = row == self._first_offer(row)
                names = own.keys() if is_first else own.keys() & {self.title_field}
                if changed := self._shared(product, names):
                    shared.setdefault(product, {}).update(changed)
        return self.put_rows(shared, new)

    def prepare_for_changes(self) -> None:
        self.offers.prepare_for_changes()
        self.product = grown(self.product, len(self.product), 0)
        self.offers_of(self.positions(()))
        super().prepare_for_changes()

    def _by_offer(self, changes: ItemValues) -> tuple[dict[int, dict[str, Value]], list[str]]:
        """Return the new values of each offer, and the ids of the offers that are to be added."""
        offers, values = self.offers, dict[int, dict[str, Value]]()
        new_ids: list[str] = []
        added: dict[str, dict[str, int]] = {}  # by item and market
        for key, own in changes:
            item, market = split_key(key)
            # With another product's id, it is a new item that happens to have a product's id.
            is_new = item not in offers.position and own.get(offers.product_field, item) != item
            rows = [] if is_new else self.offers_named(key)
            rows += [
                r for m, r in added.get(item, {}).items() if not market or m == caseless(market)
            ]
            if not rows:
                rows = [len(offers) + len(new_ids)]
                new_ids.append(item)
                added.setdefault(item, {})[caseless(market)] = rows[0]
                values[rows[0]] = {offers.market_field: market} if market else {}
            for row in rows:
                values.setdefault(row, {}).update(own)
        return values, new_ids

    def _regrouped(self, values: dict[int, dict[str, Value]], new_ids: list[str]) -> dict[int, str]:
        """Return the product's id of each offer that is new or may move, and put it in `values`."""
        offers, name, known = self.offers, self.offers.product_field, len(self.offers)
        ids = {row: offers.ids[row] if row < known else new_ids[row - known] for row in values}
        stated = {
            ids[row]: str(own[name] or ids[row]) for row, own in values.items() if name in own
        }
        old = (item for item in stated if item in offers.position)
        regrouped = {row: stated[item] for item in old for row in self.offers_named(item)}
        for row, item in enumerate(new_ids, known):
            usual = self.product_ids[self.position[item]] if item in self.position else item
            regrouped[row] = stated.get(item, usual)
        for row, product in regrouped.items() if name else ():
            values.setdefault(row, {})[name] = product
        return regrouped

    def _join(self, regrouped: dict[int, str]) -> tuple[list[str], set[int]]:
        """Put offers into these products. Return the new products' ids, and all that changed."""
        if not regrouped:
            return [], set()
        members, position, known = self._members, self.position, len(self)
        rows: dict[int, list[int]] = {}
        new: dict[str, int] = {}

        def rows_of(product: int) -> list[int]:
            own = members.columns[members.span(product)].tolist() if product < known else []
            return rows.setdefault(product, own)

        self.product = grown(self.product, len(self.offers), -1)
        for row, name in regrouped.items():
            product = position.get(PRODUCT + name, position.get(name))
            if product is None or product >= known or self.product_ids[product] != name:
                product = new.setdefault(name, known + len(new))
            if (before := self.product.item(row)) != product:
                if before >= 0:
                    rows_of(before).remove(row)
                rows_of(product).append(row)
                self.product[row] = product
        for row in regrouped:
            item, product = self.offers.ids[row], self.product.item(row)
            other = position.get(item, product)
            if product != other < known and self.ids[other] == item:
                self.ids[other], position[PRODUCT + item] = PRODUCT + item, other
            position[item] = product
        ids = [
            n if position.get(n, product) == product else PRODUCT + n for n, product in new.items()
        ]
        self._bare_ids = grown(self._bare_ids, known + len(new), texts(new))
        changed = Sparse.from_rows(list(map(sorted, rows.values())), len(self.offers))
        self._members = with_rows(members, np.fromiter(rows, int), changed, known + len(new))
        return ids, set(rows)

    def _first_offer(self, offer: int) -> int:
        return self._members.columns.item(self._members.starts[self.product[offer]])

    def _shared(self, product: int, names: Iterable[str]) -> dict[str, Value]:
        """Return a product's values of some fields, which are those of its first offer."""
        rows, fields = self._members.columns[self._members.span(product)], self.offers.fields
        values = {n: fields[n].value(rows[0]) for n in names if n in self.fields and len(rows)}
        if len(rows) and self.title_field in names:
            values[self.title_field] = self._title_of(product)
        return values

    def _title_of(self, product: int) -> str:
        """Return the words that its offers' titles start with, or the first title if too few."""
        titles = self.offers.titles[self._members.columns[self._members.span(product)]].tolist()
        if (common := commonprefix(titles)) not in titles:  # noqa: RUF071 - by characters
            common = _LAST_PART.sub("", common) if _LAST_PART.search(common) else ""
        return common if 3 * len(common) >= len(titles[0]) else str(titles[0])
