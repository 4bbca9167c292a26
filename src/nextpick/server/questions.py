"""The requests for lists of items, as the thread that holds the models answers them."""

from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from nextpick.lists.answer import Origins
from nextpick.lists.askers import Asker, Askers
from nextpick.lists.exclusions import Exclusions
from nextpick.lists.option_types import LARGEST_K
from nextpick.lists.placements import Placement
from nextpick.recommender import Recommender
from nextpick.request import FOR_ONE_ALONE, OPTIONS, Request, Use, as_list
from nextpick.server.browsers import shown_item, with_shown_items
from nextpick.server.descriptions import Rows
from nextpick.server.served import Served
from nextpick.support.arrays import texts
from nextpick.support.errors import NextpickError, collected_notes


@dataclass(frozen=True, slots=True)
class Question:
    """A parsed request for a list, with the list options that it gives."""

    asked: Any  # the body or the query string
    use: Use  # the kind of list
    options: dict[str, Any]
    paged: dict[int, str] | None = None  # what its pages showed, by rank; None if no log has them
    is_public: bool = False  # a browser asks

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
        if self.use != "one" or self.is_page or not self.options.keys() <= {"where", "show"}:
            return None
        return asked.placement, asked.k, tuple(asked.where), tuple(asked.show), self.is_public

    def answers(
        self, served: Served, rec: Recommender, askers: Sequence[Asker]
    ) -> list[tuple[Rows, Origins, list[str]]]:
        """Return each asker's rows, where those came from, and notes."""
        placement = served.placements.named(self.asked.placement)
        request, found = self._request(placement, rec), []
        if self.is_public:  # by default it gets no reasons, since they tell what a user has done
            explained = request.explained if placement.public_reasons else 0
            request = replace(request, is_public=bool(explained), explained=explained)
        if self.use == "search":
            request = replace(request, searches=[self.asked.q], is_for_browser=self.is_public)
        is_for_one = any(getattr(request, name) for name in FOR_ONE_ALONE)
        for some in ([each] for each in askers) if is_for_one else [askers]:
            batch = Askers.of(rec.data, some, request.at)
            if self.use == "one" and (times := placement.give_way_after):
                shown = served.logger.impressions.often_shown
                if any(ignored := [shown(each, placement.name, times) for each in batch.ids]):
                    batch = batch.having_ignored(rec.data, ignored)
            # The pipeline's notes may tell of hidden items, and of the placement's conditions.
            with collected_notes() if self.is_public else nullcontext():
                answer = rec.pipeline.run(batch, request)
            for row, rows in enumerate(answer.as_json()):
                notes = [] if self.is_public else [*answer.notes(slice(row, row + 1))]
                found.append((rows, answer.origins(row), notes))
        return found

    def _request(self, placement: Placement, rec: Recommender) -> Request:
        asked = self.asked
        options = with_shown_items(rec.data, self.options) if self.is_public else self.options
        whole = partial(placement.request, asked=options, data=rec.data, use=self.use)
        if self.use == "similar":
            like = shown_item(rec.data, asked.item) if self.is_public else asked.item
            return replace(whole(asked.k), like=like, explained=0)
        if self.use == "rerank":
            return whole(None).reranking(asked.items, asked.reasons)
        if not self.is_page:
            return whole(asked.k)
        if (asked.k or placement.k or Request.k) + self.offset > LARGEST_K:
            raise NextpickError(f"k and offset together may be {LARGEST_K} at most.")
        if self.paged is None:
            return placement.page(whole, asked.k, self.offset, None)
        earlier = dict.fromkeys(item for rank, item in self.paged.items() if rank < self.offset)
        page = placement.page(whole, asked.k, self.offset, list(earlier))
        later = {item for rank, item in self.paged.items() if rank >= self.offset + page.k}
        later = (later - earlier.keys()) & rec.data.items.position.keys()
        return replace(page, exclude=(*as_list(page.exclude), *later)) if later else page


def _exclusions(pairs: list[Any]) -> tuple[Exclusions, ...]:
    """Return posted pairs as exclusions. A pair without a user holds for whoever asks."""
    own = [each for each in pairs if each.user_id is not None]
    return (
        Exclusions.of(None, texts(each.item_id for each in pairs if each.user_id is None)),
        Exclusions.of(texts(each.user_id for each in own), texts(each.item_id for each in own)),
    )
