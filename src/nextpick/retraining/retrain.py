"""`retrain`: the first training again, with today's data and the feedback."""

import os
import shutil
from contextlib import closing, suppress
from pathlib import Path

from nextpick.api import Place, store_address, train
from nextpick.data.dataset import Dataset
from nextpick.feedback.forgotten import without_their_rejections
from nextpick.feedback.lineage import check_related
from nextpick.feedback.store import NoFeedback, Store
from nextpick.feedback.training_data import with_feedback, without_forgotten
from nextpick.loading import check_rules, read_model
from nextpick.models.content.embeddings import reusing
from nextpick.reading.dataset import read
from nextpick.reading.plan import ReadPlan
from nextpick.recipe import Recipe, exports_in, unfitted
from nextpick.recommender import Recommender
from nextpick.retraining.collapse import (
    sign_of_other_data,
    signs_of_another_reading,
    signs_of_lost_fields,
)
from nextpick.retraining.erasing import erase_forgotten
from nextpick.retraining.outcome import record_outcome
from nextpick.retraining.sizes import signs_of_another_size
from nextpick.retraining.trial import trial
from nextpick.storage.atomic import check_writable, remove_abandoned, replacing
from nextpick.support.database_urls import with_password
from nextpick.support.errors import NextpickError, Refused, log, printable

PASSWORD = "NEXTPICK_PASSWORD"


def retrain(model: Place, *, force: bool = False, database: Place | bool = True) -> Recommender:
    """Train a model file again as it was trained, with the feedback, and replace it.

    It raises `Refused` and leaves the file alone if the data has collapsed or the new training is
    worse. The earlier file is kept as MODEL.previous.

    Args:
        model: The model file.
        force: Replace it without those checks.
        database: The store's file or URL, True for the usual one, or False for none.
    """
    path = Path(model).expanduser()
    served = read_model(path)
    remove_abandoned(check_writable(path).parent)
    address = store_address(path, database)
    if address is None and database is True and "feedback" in (served.recipe or ()):
        address = with_password(recipe_in(served, path)["feedback"], os.environ.get(PASSWORD))
    try:
        with reusing(getattr(each, "space", None) for each in served.model.family()):
            new = _trained_again(served, path, force, address)
        with replacing(previous := f"{path}.previous") as partial:  # only once the new one is saved
            shutil.copy2(path, partial)
            new.save(path)
    except Exception as error:
        reason = str(error) if isinstance(error, NextpickError) else type(error).__name__
        with suppress(NextpickError):  # the first error is the one to tell
            record_outcome(path, "refused" if isinstance(error, Refused) else "failed", reason)
        raise
    finally:
        try:
            if address:
                erase_forgotten(path, address)
        except NextpickError as error:
            log.warning(printable(str(error)))
    record_outcome(path, "replaced", "")
    log.info(printable(f"Replaced {path}. To go back, move {previous} into its place."))
    return new


def recipe_in(served: Recommender, path: Place) -> Recipe:
    """Return the record of a model's training, or refuse a model that has none."""
    if served.recipe is None:
        raise NextpickError(
            f"{path} does not record how it was trained, since it comes from nextpick 0.1, from "
            "frames or from a cluster. Train it once with nextpick train on files or, on a "
            "cluster, each time with nextpick train --feedback."
        )
    return served.recipe


def _trained_again(
    served: Recommender, path: Path, force: bool, address: str | None
) -> Recommender:
    recipe, as_served = recipe_in(served, path), path.stat()

    def refuse(why: str) -> None:
        if not force:
            raise Refused(f"{path} is left as it was: {why} To replace it anyway, pass --force.")

    def trained(data: Dataset) -> Recommender:
        model = unfitted(recipe["model"])
        knowledge = unfitted(recipe["knowledge"]) if recipe["knowledge"] else None
        return train(data, model, knowledge=knowledge, seed=recipe["seed"], force=force)

    if recipe.get("is_amended"):
        refuse("it has items or events from add_items or add_events, which its files may lack.")
    password = os.environ.get(PASSWORD)
    tables = {name: with_password(each, password) for name, each in recipe["tables"].items()}
    plan = ReadPlan.of(served.data)
    export = read(**tables | recipe["options"], plan=plan if plan.is_whole else None)
    # Without rows as examples, since the export still has the users who were forgotten.
    accounts = without_their_rejections(export.accounts, _forgotten(served, address, force))
    log.info("\n".join(line for each in accounts for line in each.lines(full=False)))
    if misfits := "; ".join(signs_of_another_reading(plan, ReadPlan.of(export))):
        refuse(f"the export no longer fits the way it was read: {misfits}.")
        log.info(printable(f"The export is read in another way than before: {misfits}."))
    assert export.origin is not None
    if signs := list(signs_of_another_size(exports_in(recipe), export.origin)):
        refuse(f"{'; '.join(signs)}.")
    export.origin["earlier"] = [] if force else exports_in(recipe)
    # A catalogue that has not been written since is no newer than the changes that were posted.
    export.items.read_at = max(export.items.written_at, served.data.items.read_at)
    data = _with_any_feedback(export, address)
    if set(served.data.feedback or ()) - set(data.feedback or ()):
        refuse("it was trained with the feedback of a store that this retraining has not read.")
    more = [*signs_of_lost_fields(served.data, data), sign_of_other_data(served.data, data)]
    if any(more):
        refuse(f"{'; '.join(filter(None, more))}.")
    if not force and data.has_histories:
        verdict = trial(served, data, trained)
        log.info(verdict.text)
        if verdict.is_worse:
            refuse(f"a new training is worse. {verdict.text}")
    new = trained(data)
    if not force:
        check_rules(served.hard_rules(), new.hard_rules())
    if path.stat().st_mtime_ns != as_served.st_mtime_ns:
        refuse("something else has replaced it during this retraining.")
    return new


def _forgotten(served: Recommender, address: str | None, force: bool) -> dict[str, int]:
    """Return the store's forgotten users, after checking that it is the served model's."""
    if address:
        with suppress(NoFeedback), closing(Store(address, read_only=True)) as store:
            if not force:
                check_related(served.data, store)
            return store.forgotten_users()
    return {}


def _with_any_feedback(export: Dataset, address: str | None) -> Dataset:
    with suppress(NoFeedback):
        if address and export.events.context is None:
            return with_feedback(export, address, force=True)  # its retraining is related too
        if address:  # feedback has no labels or context to join them
            return without_forgotten(export, address)
    log.info("There is no feedback to add. For a variant, give its control's store as --database.")
    return export
