"""Refusing a model or a file of placements before it is served."""

from nextpick.feedback.address import beside
from nextpick.feedback.experiments.variants import CONTROL
from nextpick.feedback.lineage import join_as_variant, join_lineage
from nextpick.feedback.store import Store
from nextpick.lists.askers import Asker, Askers
from nextpick.lists.placements import Placements
from nextpick.lists.shelves import field_for_shelves
from nextpick.recommender import Recommender
from nextpick.server.setup import Setup
from nextpick.support.errors import NextpickError, collected_notes, log, printable


def admit(variant: str, rec: Recommender, setup: Setup, store: Store, force: bool = False) -> None:
    """Refuse a model that does not fit the store's lineage. A control becomes its newest model."""
    if variant == CONTROL:
        join_lineage(rec, setup.model, store, force, if_unused=store.name == beside(setup.model))
    else:
        join_as_variant(variant, rec, setup.models[variant], store)


def check_placements(placements: Placements, rec: Recommender, quiet: bool = False) -> None:
    """Refuse placements that fail on this model, and log their notes unless `quiet`.

    It makes each one's list, which finds every mistake that a request would meet.
    """
    newcomer = Askers.of(rec.data, [Asker()])
    for name in placements.by_name:
        try:
            with collected_notes() as notes:
                for placement in placements.shelves_of(name):
                    if placement.per:
                        field_for_shelves(rec.data, placement.per)
                    request = placement.request(None, {}, rec.data, "one")
                    answer = rec.pipeline.run(newcomer, request)
                    answer.as_json()
                    is_typical = not (request.source or any(e.unknown for e in answer.groups))
                    notes += answer.notes() if is_typical else ()
        except NextpickError as error:
            raise NextpickError(f"In {placements.files[0]}, placement {name}: {error}") from None
        for each in () if quiet else notes:
            log.warning(printable(f"Placement {name}: {each}"))
