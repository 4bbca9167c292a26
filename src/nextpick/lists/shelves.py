"""Shelves: the lists of one page, with their headings, on which no product stands twice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.fields import Labels
from nextpick.data.meaning.actions import Action
from nextpick.data.queries import Queries
from nextpick.data.results import Columns, height_of
from nextpick.lists.answer import Answer
from nextpick.lists.askers import Askers
from nextpick.lists.own_wording import HEADING_FACTS, USUAL
from nextpick.lists.pipeline import Pipeline
from nextpick.lists.placements import Placement
from nextpick.lists.sources import interests
from nextpick.models.reasons import History
from nextpick.request import Request, Use, as_list
from nextpick.support.arrays import texts
from nextpick.support.errors import NextpickError, unknown

FEWEST_ROWS = 3  # of a shelf among others
MOST_PER = 3  # shelves of one placement with `per`
MOST_TRIES = 2  # for each shelf that is wanted, of anchors or values


class Shelf(NamedTuple):
    placement: Placement
    heading: str
    answer: Answer


@dataclass
class Page:
    """Makes one asker's shelves.

    With an `item`, a personal shelf has the items like it. With a `query` it has the matches.
    """

    pipeline: Pipeline
    request_for: Callable[[Placement, Use], Request]
    askers_at: Callable[[float | None], Askers]
    item: str | None = None
    query: str | None = None
    giving_way: Callable[[Askers, Placement], Askers] = lambda askers, _: askers
    left_out: list[Shelf] = field(default_factory=list)  # as too short

    def shelves(self, placements: list[Placement]) -> list[Shelf]:
        """Return the placements' shelves, in order, less those that would be nearly empty."""
        if self.item is not None and self.query is not None:
            raise NextpickError("Shelves are about an item or a search, and not both.")
        items, shelves = self.pipeline.data.items, list[Shelf]()
        is_alone = len(placements) == 1 and not placements[0].per
        taken = [] if self.item is None else [items.find(self.item)]
        anchors, scorers = list[int](), dict[str, Any]()
        for place, placement in enumerate(placements):
            request = replace(self._request(placement), scorers=scorers)
            askers, wanted = self.askers_at(request.at), MOST_PER if placement.per else 1
            if request.like is None and not request.searches:
                askers = self.giving_way(askers, placement)
            pinned = (
                n for later in placements[place + 1 :] for n in later.options.get("pin") or ()
            )
            reserved = [item for name in pinned for item in items.matches(name)]
            reserved = list(set(reserved).difference(*map(items.matches, request.pin or ())))
            for each in self._tries(placement, request, askers.queries):
                each = replace(each, taken=(*taken, *reserved), past_anchors=tuple(anchors))
                answer = self.pipeline.run(askers, each)
                listed = [item for item in answer.lists.items[0].tolist() if item >= 0]
                anchors += [group.anchor for group in answer.groups if group.anchor is not None]
                shelf = Shelf(placement, self._heading(placement, answer), answer)
                if len(listed) < (1 if is_alone else min(FEWEST_ROWS, each.k)):
                    self.left_out.append(shelf)
                    continue
                shelves.append(shelf)
                taken += listed
                if not (wanted := wanted - 1):
                    break
        return shelves

    def notes(self, shelves: list[Shelf]) -> list[str]:
        """Return the notes on these shelves or, if there are none, on why that is."""
        told = shelves or self.left_out[:1]
        return list(dict.fromkeys(note for each in told for note in each.answer.notes()))

    def _request(self, placement: Placement) -> Request:
        request = self.request_for(placement, "one")
        if request.source not in (None, "personal"):  # so that `this.X` means the item
            return replace(request, recent=(*as_list(request.recent), *as_list(self.item)))
        if self.item is not None:
            return replace(self.request_for(placement, "similar"), like=self.item, is_shelf=True)
        if self.query is not None:
            return replace(self.request_for(placement, "search"), searches=[self.query])
        return request

    def _tries(self, placement: Placement, request: Request, query: Queries) -> Iterator[Request]:
        if placement.per:
            data = self.pipeline.data
            name = field_for_shelves(data, placement.per)
            if request.liked:
                query = query.with_opinions(
                    data, [*map(data.items.find, as_list(request.liked))], []
                )
            for value in leading_values(data, query, name)[: MOST_TRIES * MOST_PER]:
                yield replace(request, having=(name, value))
        else:
            has_more = request.source == "because" and len(query.taste.columns) > 1
            yield from [request] * (MOST_TRIES if has_more else 1)

    def _heading(self, placement: Placement, answer: Answer) -> str:
        data, request = self.pipeline.data, answer.request
        facts: dict[str, Any] = dict.fromkeys(HEADING_FACTS, "") | {"query": self.query or ""}
        kind: str = request.source or "personal"
        if self.item is not None:
            facts["title"] = data.items.titles[data.items.find(self.item)]
        if kind == "because" and (anchor := answer.groups[0].anchor or 0) >= 0:
            history = History.of(data, answer.queries)
            deed = history.deed(int(history.items.searchsorted(anchor)))
            deed = deed._replace(action=Action.LIKE) if deed.rating else deed
            facts |= deed.reason("because").facts | {"title": data.items.titles[anchor]}
        elif kind == "again":
            kind = "buy again" if _has_purchases(data) else kind
        elif kind == "personal":
            kind = "similar" if request.like else "search" if request.searches else kind
            kind = "basket" if request.basket and kind == "personal" else kind
        if request.having:
            kind, facts["value"] = "per", request.having[1]
        wording = request.wording or USUAL
        own = placement.heading
        return wording.filled(wording.headings[kind] if own is None else own, facts)


def as_columns(shelves: list[Shelf], left_out: list[Shelf]) -> Columns:
    """Return the rows of all shelves, after their placement's name and their heading.

    A field that a shelf does not show is blank there.
    """
    parts = []
    for placement, heading, answer in shelves or left_out[:1]:
        rows = int(answer.lists.lengths[0]) if shelves else 0
        part = {"shelf": texts([placement.name] * rows), "heading": texts([heading] * rows)}
        for name, cells in answer.as_columns().items():
            if name != "query":
                part[f"item_{name}" if name in part else name] = np.asarray(cells)[:rows]
        parts.append(part)
    kinds = {name: cells.dtype for part in parts for name, cells in part.items()}
    for part in parts:
        for name in kinds.keys() - part.keys():
            part[name] = np.full(height_of(part), "" if kinds[name] == "O" else np.nan, kinds[name])
    whole = {name: np.concatenate([part[name] for part in parts]) for name in kinds}
    return whole or dict.fromkeys(["shelf", "heading"], texts([]))


def field_for_shelves(data: Dataset, name: str) -> str:
    """Return the catalogue's spelling of a field for `per`, or refuse one that has no labels."""
    fields = data.items.offers.fields
    fit = {n.casefold(): n for n, each in fields.items() if isinstance(each, Labels)}
    if name.casefold() not in fit:
        raise unknown("field of labels", name, fit.values())
    return fit[name.casefold()]


def leading_values(data: Dataset, query: Queries, name: str) -> list[str]:
    """Return the values of a field that one query's likes have, the strongest and newest first."""
    labels, history = data.items.offers.fields[name], query.taste.columns
    assert isinstance(labels, Labels)
    offers = data.items.offers_of(history)
    shares = interests(query) * data.shown[history] / offers.lengths.clip(1)
    members = labels.members.take(offers.columns)
    values, places = np.unique(members.columns, return_inverse=True)
    worth = np.bincount(places, shares[offers.rows][members.rows], len(values))
    order = np.argsort(-worth, kind="stable")
    return list(labels.labels[values[order[worth[order] > 0]]])


def _has_purchases(data: Dataset) -> bool:
    return Action.PURCHASE in (data.actions or [data.interpretation.usual_action])
