"""The requests for lists of items, as the thread that holds the models answers them."""

from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple, Self

from nextpick.lists.answer import Origins, shown_fields
from nextpick.lists.askers import Asker, Askers
from nextpick.lists.exclusions import Exclusions
from nextpick.lists.option_types import LARGEST_K
from nextpick.lists.placements import Placement
from nextpick.lists.shelves import Page
from nextpick.recommender import Recommender
from nextpick.request import FOR_ONE_ALONE, OPTIONS, USUAL_K, Request, Use, applying_to, as_list
from nextpick.server.browsers import shown_item, with_shown_items
from nextpick.server.descriptions import Rows
from nextpick.server.served import Served
from nextpick.support.arrays import texts
from nextpick.support.errors import NextpickError, collected_notes


class Shown(NamedTuple):
    """One list of an answer. Only a shelf has a heading and a card."""

    placement: str | None
    rows: Rows
    origins: Origins
    heading: str = ""
    card: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Question:
    """A parsed request for a list, with the list options that it gives."""

    asked: Any  # the body or the query string
    use: Use  # the kind of list
    options: dict[str, Any]
    paged: dict[int, str] | None = None  # what its pages showed, by rank; None if no log has them
    is_public: bool = False  # a browser asks
    is_for_shelves: bool = False

    @classmethod
    def of(cls, asked: Any, use: Use = "one") -> Self:
        """Return the question of a parsed body or query string."""
        given = (name for name in asked.model_fields_set if name in OPTIONS)
        options = {name: value for name in given if (value := getattr(asked, name)) is not None}
        if pairs := options.get("exclude_from"):
            options["exclude_from"] = _exclusions(pairs)
        return cls(asked, use, options)

    @property
    def offset(self) -> int:
        """How many rows of the list come before this page."""
        return vars(self.asked).get("offset", 0)

    @property
    def is_page(self) -> bool:
        """Whether it gives an offset, even of 0."""
        return "offset" in self.asked.model_fields_set

    @property
    def batch(self) -> Hashable | None:
        """A key that is equal for questions that can share a batch, or None if this one cannot."""
        asked = self.asked
        is_plain = self.use == "one" and not (self.is_page or self.is_for_shelves)
        if not (is_plain and self.options.keys() <= {"where", "show"}):
            return None
        return asked.placement, asked.k, tuple(asked.where), tuple(asked.show), self.is_public

    def answers(
        self, served: Served, rec: Recommender, askers: Sequence[Asker]
    ) -> list[tuple[list[Shown], list[str]]]:
        """Return each asker's lists, of which only shelves have several, and their notes."""
        # The pipeline's notes may tell of hidden items, and of the placement's conditions.
        quietly = collected_notes if self.is_public else nullcontext
        options = with_shown_items(rec.data, self.options) if self.is_public else self.options
        if self.is_for_shelves:
            with quietly():
                return [self._shelves(served, rec, options, *askers)]
        placement, found = served.placements.named(self.asked.placement), []
        request = self._for_caller(self._request(placement, rec, options), placement)
        if self.use == "search":
            request = replace(request, searches=[self.asked.q])
        is_for_one = any(getattr(request, name) for name in FOR_ONE_ALONE)
        for some in ([each] for each in askers) if is_for_one else [askers]:
            batch = Askers.of(rec.data, some, request.at)
            if self.use == "one":
                batch = _giving_way(served, rec, batch, placement)
            with quietly():
                answer = rec.pipeline.run(batch, request)
            for row, rows in enumerate(answer.as_json()):
                notes = [] if self.is_public else [*answer.notes(slice(row, row + 1))]
                found.append(([Shown(self.asked.placement, rows, answer.origins(row))], notes))
        return found

    def _shelves(
        self, served: Served, rec: Recommender, options: dict[str, Any], asker: Asker
    ) -> tuple[list[Shown], list[str]]:
        asked, data = self.asked, rec.data

        def request_for(placement: Placement, use: Use) -> Request:
            request = placement.request(asked.k, applying_to(use, options), data, use)
            return self._for_caller(request, placement)

        page = Page(
            rec.pipeline,
            request_for,
            cache(lambda at: Askers.of(data, [asker], at)),
            None if asked.item is None else self._item(rec),
            asked.q,
            partial(_giving_way, served, rec),
        )
        shelves, found = page.shelves(served.placements.shelves_of(asked.placement)), []
        for placement, heading, answer in shelves:
            card = rec.card.among(shown_fields(data.items, answer.request.show))
            (rows,) = answer.as_json()
            found.append(Shown(placement.name, rows, answer.origins(0), heading, card))
        return found, [] if self.is_public else page.notes(shelves)

    def _item(self, rec: Recommender) -> str:
        name = self.asked.item
        return shown_item(rec.data, name) if self.is_public else rec.data.items.id_of(name)

    def _for_caller(self, request: Request, placement: Placement) -> Request:
        """By default a browser gets no reasons, since they tell what a user has done."""
        if not self.is_public:
            return request
        explained = request.explained if placement.public_reasons else 0
        return replace(request, is_public=bool(explained), explained=explained, is_for_browser=True)

    def _request(self, placement: Placement, rec: Recommender, options: dict[str, Any]) -> Request:
        asked = self.asked
        whole = partial(placement.request, asked=options, data=rec.data, use=self.use)
        if self.use == "similar":
            return replace(whole(asked.k), like=self._item(rec), explained=0)
        if self.use == "rerank":
            return whole(None).reranking(asked.items, asked.reasons)
        if not self.is_page:
            return whole(asked.k)
        if (asked.k or placement.k or USUAL_K) + self.offset > LARGEST_K:
            raise NextpickError(f"k and offset together may be {LARGEST_K} at most.")
        if self.paged is None:
            return placement.page(whole, asked.k, self.offset, None)
        earlier = dict.fromkeys(item for rank, item in self.paged.items() if rank < self.offset)
        page = placement.page(whole, asked.k, self.offset, list(earlier))
        later = {item for rank, item in self.paged.items() if rank >= self.offset + page.k}
        later = (later - earlier.keys()) & rec.data.items.position.keys()
        return replace(page, exclude=(*as_list(page.exclude), *later)) if later else page


def _giving_way(served: Served, rec: Recommender, askers: Askers, placement: Placement) -> Askers:
    """Return the askers with the items that they have often been shown in this placement."""
    shown, times = served.logger.impressions.often_shown, placement.give_way_after
    ignored = [shown(each, placement.name, times) for each in askers.ids] if times else []
    return askers.having_ignored(rec.data, ignored) if any(ignored) else askers


def _exclusions(pairs: list[Any]) -> tuple[Exclusions, ...]:
    """Return posted pairs as exclusions. A pair without a user holds for whoever asks."""
    own = [each for each in pairs if each.user_id is not None]
    return (
        Exclusions.of(None, texts(each.item_id for each in pairs if each.user_id is None)),
        Exclusions.of(texts(each.user_id for each in own), texts(each.item_id for each in own)),
    )
