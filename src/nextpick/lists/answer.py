"""What the pipeline gives. It becomes columns or JSON, and words, only at the edge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import Catalogue
from nextpick.data.fields import Field, Numbers
from nextpick.data.queries import Queries
from nextpick.data.results import Coded, Columns, rows_of
from nextpick.lists.askers import Askers
from nextpick.lists.groups import Group
from nextpick.lists.lists import EXPLORED, Lists
from nextpick.models.wording import Reason
from nextpick.request import Request, as_list
from nextpick.support.arrays import Array, Ints, Texts, texts
from nextpick.support.errors import listing, note, unknown

_USUAL_COLUMNS = "user_id", "rank", "item_id", "title", "score", "source", "reason"


class Origins(NamedTuple):
    """Where each row of one list came from, which cannot be worked out later."""

    sources: list[str]
    probabilities: list[float | None] | None  # of a row that was drawn at random, if there is one


@dataclass(slots=True)
class Answer:
    """The lists for a batch of askers, as positions, with their reasons and their request."""

    data: Dataset
    askers: Askers
    queries: Queries  # theirs, with all that the request says of them
    request: Request
    lists: Lists  # with the scores as users see them, but an explored row's probability
    offers: Ints  # in the shape of the lists, as are the reasons
    reasons: Array | None
    labels: Texts  # which its `sources` are places among
    unknown_items: list[str]  # of those to rerank. They follow the only list.
    groups: Sequence[Group]
    why_empty: Callable[[int], str]  # for a row

    def told(self) -> Columns:
        """Make the notes on the whole batch, and return the rows of all lists as columns."""
        for each in self.notes():
            note(each)
        return self.as_columns()

    def as_columns(self) -> Columns:
        """Return the rows of all lists as columns."""
        columns = self._columns()
        for name, field in shown_fields(self.data.items, self.request.show).items():
            columns[name] = _column(field, self._offers_of_rows())
        return columns

    def as_json(self) -> list[list[dict[str, Any]]]:
        """Return each asker's rows, with the reasons as data too, and the fields as in JSON."""
        rows = rows_of(self._columns())
        reasons = () if self.reasons is None else self.reasons[self.lists.items >= 0].tolist()
        for row, reason in zip(rows, reasons, strict=False):
            if isinstance(reason, Reason):
                row["reason_data"] = reason.as_data()
        for name, field in shown_fields(self.data.items, self.request.show).items():
            for row, offer in zip(rows, self._offers_of_rows().tolist(), strict=True):
                row[name] = None if offer < 0 else field.plain(offer)
        ends = (self.lists.lengths + len(self.unknown_items)).cumsum().tolist()
        return [rows[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def origins(self, row: int) -> Origins:
        """Return the origins of one asker's rows."""
        filled, unknown = self.lists.items[row] >= 0, len(self.unknown_items)
        places = self.lists.sources[row][filled]
        sources, chances = self.labels[places].tolist() + ["unknown"] * unknown, None
        if "explored" in sources:
            scores = zip(sources, self.lists.scores[row][filled].tolist(), strict=True)
            chances = [float(f"{p:.6g}") if name == "explored" else None for name, p in scores]
        return Origins(sources, chances)

    def notes(self, rows: slice = slice(None)) -> Iterator[str]:
        """Yield notes on these askers' lists, such as for an unknown user or an empty list."""
        request, items, sources = self.request, self.lists.items[rows], self.lists.sources[rows]
        if new := self._new_users(rows):
            who = f"Unknown {'user' if len(new) == 1 else 'users'} {listing(map(repr, new), 3)}"
            so = (
                "treated as new"
                if request.like is None
                else "these are the similar items for anyone"
            )
            yield f"{who}: {so}."
        for name in self._unknown_references(rows):
            what = "The list is about no item, so this.FIELD" if name == "this" else f"user.{name}"
            yield f"{what} is not known: only a condition with !=, not in or lacks passes."
        if request.offset or request.among is not None or not len(items):
            return
        if len(request.searches) > 1:
            if empty := [
                repr(request.searches[n]) for n in np.flatnonzero(items.max(axis=1) < 0).tolist()
            ]:
                yield f"No item matches {listing(empty, 3)}."
        elif max(items[:, 0].tolist()) < 0:
            yield self.why_empty(rows.start or 0)
        elif request.text and sources[items >= 0].all():
            yield f"No item matches the text {request.text!r}."
        elif request.like is not None and len(by_words := np.flatnonzero(sources[items >= 0] > 0)):
            which = f"From rank {by_words[0] + 1}, items" if by_words[0] else "These items"
            if by_words[0] + len(by_words) < np.count_nonzero(items >= 0):
                which = "Some of these items"
            yield f"{which} are alike by their descriptions, since the events say too little."

    def _unknown_references(self, rows: slice) -> dict[str, None]:
        if not (lacking := [each for each in self.groups if each.unknown]):
            return {}
        start, stop, _ = rows.indices(len(self.offers))
        among = (each for each in lacking if ((start <= each.rows) & (each.rows < stop)).any())
        return dict.fromkeys(name for each in among for name in each.unknown)

    def _offers_of_rows(self) -> Ints:
        return np.append(self.offers[self.lists.items >= 0], np.full(len(self.unknown_items), -1))

    def _new_users(self, rows: slice) -> list[str]:
        queries, _, users, may_be_new = self.askers
        if may_be_new or not np.count_nonzero(untrained := queries.users[rows] < 0):
            return []
        named = (each for each in users[rows][untrained] if each and isinstance(each, str))
        return [each for each in dict.fromkeys(named) if not self.data.knows(each)]

    def _columns(self) -> dict[str, Array | Coded]:
        lists, catalogue, filled = self.lists, self.data.items, self.lists.items >= 0
        items, (rows, places) = lists.items[filled], filled.nonzero()
        offers, of_product = self.offers[filled], {}
        told = self.request.wording.told if self.request.wording else str
        if "product" in catalogue.roles:
            of_product["product_id"] = Coded(catalogue.product_ids, items)
        columns: dict[str, Array | Coded] = {
            "user_id": Coded(self.askers.users, rows),
            "rank": places + 1,
            "item_id": Coded(catalogue.offers.ids, offers),
            **of_product,
            "title": Coded(catalogue.offers.titles, offers),
            "score": lists.scores[filled].astype(np.float64),
            "source": Coded(self.labels, lists.sources[filled]),
            "reason": Coded(texts([""]), np.zeros_like(items, np.int8))
            if self.reasons is None
            else texts(map(told, self.reasons[filled].tolist())),
        }
        if searches := self.request.searches:
            columns = {"query": Coded(texts(searches), rows)} | columns
        if self.request.explore:
            columns["score"] = np.where(lists.sources[filled] == EXPLORED, 0, columns["score"])
        if self.request.like is not None and not self.request.is_shelf:
            return {
                name: columns[name] for name in ("rank", "item_id", *of_product, "title", "score")
            }
        if ids := self.unknown_items:
            more = {"user_id": self.askers.users[0], "rank": len(items) + 1 + np.arange(len(ids))}
            more |= {"score": 0, "source": "unknown", "reason": "not in the catalogue"}
            return {
                n: _longer(np.asarray(old), more.get(n, ids), len(ids))
                for n, old in columns.items()
            }
        return columns


def shown_fields(items: Catalogue, names: Any) -> dict[str, Field]:
    """Return the fields that `names` asks to show, by the name of their column.

    That name starts with "item_" where a list already has such a column.
    """
    if not (names := as_list(names or None)):
        return {}
    offers, product = items.offers, items.roles.get("product", [])
    of_product = ["product_id"] if product else []
    usual = *_USUAL_COLUMNS, *of_product
    known, fields = {name.casefold(): name for name in offers.fields}, {}
    for name in map(str, names):
        own = name if name in offers.fields else known.get(name.casefold())
        if own is None and name.casefold() not in ("id", "item_id", "title", *of_product):
            raise unknown("field", name, offers.fields)
        is_there = own in (offers.title_field, *product) and str(own).casefold() in usual
        if own is not None and not is_there:
            fields[f"item_{own}" if own.casefold() in usual else own] = offers.fields[own]
    return fields


def _column(field: Field, items: Ints) -> Array | Coded:
    if isinstance(field, Numbers) and field.kind == "number":
        return field.take(items).values
    distinct, codes = np.unique(items, return_inverse=True)
    cells = ("|".join(field.shown(item)) if item >= 0 else "" for item in distinct.tolist())
    return Coded(texts(cells), codes)


def _longer(cells: Array, more: Any, count: int) -> Array:
    return np.append(cells, np.full(count, more, cells.dtype))
