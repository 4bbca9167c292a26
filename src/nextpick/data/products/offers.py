"""The rows of a catalogue that has several for a product: one for each item, in each market."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from nextpick.data.entities import Catalogue
from nextpick.data.fields import Field, Labels, Value
from nextpick.data.products.availability import STOCK_ROLES
from nextpick.kernels.growing import grown
from nextpick.records import stored
from nextpick.support.arrays import Ints, Texts, flags
from nextpick.support.deferred import pd
from nextpick.values.numbers import caseless

IN_MARKET = "\x1f"  # between an item's id and a market, in the key of a change to that one offer
LEAST_VARYING = 0.3  # of the products with several items, for a field to be an option

SIZE = re.compile(r"\d?x{0,4}[sl]|m|small|medium|(x+-?|extra )?large|one ?size|free ?size", re.I)
_SIZE_NAME = re.compile(
    r"size|grö(ß|ss)e|taille|talla|taglia|tamanho|maat|размер|サイズ|사이즈|尺码", re.I
)


def offer_key(item_id: str, market: str) -> str:
    """Return the key that names an item's offer in one market, or all its offers without one."""
    return item_id + IN_MARKET + market if market else item_id


def split_key(key: str) -> tuple[str, str]:
    """Return the item's id and the market of an `offer_key`."""
    item_id, _, market = key.partition(IN_MARKET)
    return item_id, market


class Offers(Catalogue, stored_as="offers"):
    """A catalogue whose ids may repeat. An id's position is that of its first row."""

    item: Ints = stored("rows", below="rows")  # for each row, the first that has its id
    # The fields in which the items of a product differ, and those of them that are sizes.
    options: list[str]
    sizes: list[str]

    @classmethod
    def of(cls, table: Catalogue, product: Ints) -> Self:
        """Return a catalogue's rows as offers, given the number of each one's product."""
        taken = {n for role, names in table.roles.items() if role != "tags" for n in names}
        first = first_alike(product)
        options = [
            name
            for name, field in table.fields.items()
            if name not in taken and (field.kind == "category" or _SIZE_NAME.search(name))
            if _varies(field, first, table)
        ]
        sizes = [name for name in options if _holds_sizes(name, table.fields[name])]
        item = first_alike(table.ids)
        own = {name: getattr(table, name) for name in ("ids", "fields", "roles", "listed")}
        return cls(**own, item=item, options=options, sizes=sizes)

    @cached_property
    def position(self) -> dict[str, int]:
        """The first row of each id."""
        firsts = np.flatnonzero(self.item == np.arange(len(self)))
        return dict(zip(self.ids[firsts].tolist(), firsts.tolist(), strict=True))

    @property
    def product_field(self) -> str:
        """The name of the field with the products' ids, or "" if only ids repeat."""
        return self.roles.get("product", [""])[0]

    @property
    def market_field(self) -> str:
        """The name of the field with the markets, or ""."""
        return self.roles.get("market", [""])[0]

    @property
    def shared_fields(self) -> list[str]:
        """The fields that describe a whole product, and so may teach the models."""
        own = {
            name
            for role in ("product", "market", *STOCK_ROLES)
            for name in self.roles.get(role, [])
        }
        own = own.union(self.options) - {self.title_field}
        return [name for name in self.fields if name not in own]

    def is_in(self, row: int, market: str) -> bool:
        """Tell whether an offer is in this market. Any is in the market ""."""
        if not market:
            return True
        field = self.role("market")
        return field is not None and caseless(market) in map(caseless, field.shown(row))

    def titled(self, title: str) -> list[int]:
        """Return the offers that have this very title, in any case."""
        if not isinstance(field := self.role("title"), Labels):
            return []
        labels = field.labels_among([title])
        return np.flatnonzero(field.rows_with(labels)).tolist() if labels.any() else []

    def take(self, rows: Ints) -> Self:
        return super().take(rows).copy_with(item=first_alike(self.item[rows]))

    def followed_by(self, ids: Texts) -> Self:
        """Return the offers with a blank and unlisted one for each of these new ids."""
        if not len(ids):
            return self
        rows = np.append(np.arange(len(self)), np.full(len(ids), -1))
        longer = self.copy_with(
            ids=np.append(self.ids, ids),
            fields={name: field.take(rows) for name, field in self.fields.items()},
            listed=None
            if self.listed is None
            else np.append(self.listed, np.zeros(len(ids), bool)),
            item=np.append(self.item, np.arange(len(self), len(rows))).astype(np.int32),
        )
        if name := self.product_field:
            longer.fields[name] = longer.fields[name].copy()
            longer.fields[name].put(np.arange(len(self), len(rows)), ids.tolist(), len(rows))
        return longer

    def copy(self) -> Self:
        return super().copy().copy_with(item=self.item.copy())

    def put_rows(self, values: Mapping[int, Mapping[str, Value]], new_ids: Sequence[str]) -> Ints:
        changed = super().put_rows(values, new_ids)
        self.item = grown(self.item, len(self), self.positions(new_ids))
        self.pending.clear()  # which only the products keep for the models
        return changed

    def inherit(
        self,
        new: Iterable[int],
        first_of_product: Callable[[int], int],
        given: Mapping[int, Mapping[str, Value]],
    ) -> None:
        """Give new offers the words and dates that were not `given`, from their item or product.

        A price or a stock is an offer's own, and is never copied.
        """
        shared = [n for n in self.shared_fields if self.fields[n].kind != "number"]
        values: dict[int, dict[str, Value]] = defaultdict(dict)
        for row in new:
            first, names = self.item.item(row), [*shared, *self.options]
            if first == row:
                first, names = first_of_product(row), shared
            for name in (each for each in names if first != row and each not in given[row]):
                values[row][name] = values[first].get(name, self.fields[name].value(first))
        if values:
            self.put_rows(values, [])


def first_alike(keys: Ints | Texts) -> Ints:
    """Return, for each row, the first row that has the same key."""
    codes, distinct = pd.factorize(keys)
    first = np.empty(len(distinct), np.int32)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first[codes]


def _varies(field: Field, first: Ints, table: Catalogue) -> bool:
    """Tell whether many products have several values of a field, within one market."""
    rows = np.arange(len(first))
    codes, others = np.nan_to_num(field.keys(rows), nan=-1), first != rows
    if (market := table.role("market")) is not None:
        others &= market.keys(rows) == market.keys(first)
    several = np.unique(first[others])
    varying = np.unique(first[others & (codes != codes[first])])
    is_own = len(np.unique(codes)) > max(20, 0.8 * len(codes))  # as a barcode or a picture is
    return len(varying) >= max(1, LEAST_VARYING * len(several)) and not is_own


def _holds_sizes(name: str, field: Field) -> bool:
    if _SIZE_NAME.search(name) or not isinstance(field, Labels):
        return True
    return bool(flags(map(SIZE.fullmatch, field.labels))[field.members.columns].mean() > 0.5)
