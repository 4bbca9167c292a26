"""Erasing the users that a store has forgotten from every file that nextpick wrote for it."""

from collections.abc import Container
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from nextpick.data.dataset import Dataset
from nextpick.data.entities import GUEST
from nextpick.data.fresh import digest
from nextpick.feedback.forgotten import names_any, without_their_rejections
from nextpick.feedback.lineage import Unrelated, check_related, fingerprint_of
from nextpick.feedback.store import NoFeedback, Store
from nextpick.loading import read_model
from nextpick.retraining.outcome import withhold_reason
from nextpick.storage.atomic import remove_abandoned
from nextpick.storage.model_file import is_model_file
from nextpick.support.arrays import Bools, flags, look_up
from nextpick.support.errors import NextpickError, log, plural, printable


def erase_forgotten(model: Path, address: str) -> None:
    """Erase a store's forgotten users from a model, its variants, and the files beside them.

    If one file fails, the others are still erased, and then its error is raised.
    """
    failures = []
    with suppress(NoFeedback), closing(Store(address, read_only=True)) as store:
        forgotten, files = store.forgotten_users(), (store.lineage() or {}).get("files", ())
        for path in dict.fromkeys([model.resolve(), *map(Path, files)]) if forgotten else ():
            remove_abandoned(path.parent)
            withhold_reason(path, lambda reason: names_any(reason, forgotten))
            for file in filter(is_model_file, (path, Path(f"{path}.previous"))):
                try:
                    _erase_from(file, store, forgotten)
                except Unrelated:  # the name has gone to another shop's model
                    continue
                except NextpickError as error:
                    failures.append(error)
    if failures:
        raise NextpickError(f"Forgotten users are still in a file. {failures[0]}")


def _erase_from(file: Path, store: Store, forgotten: dict[str, int]) -> None:
    as_read, rec = file.stat(), read_model(file)
    data, trained_up_to = rec.data, (rec.data.feedback or {}).get(store.identity, 0)
    since = {user for user, change in forgotten.items() if change > trained_up_to}
    gone = _are_among(data, since)
    accounts = without_their_rejections(data.accounts, forgotten)
    if not gone.any() and accounts == data.accounts:
        return
    check_related(data, store)
    left = _without(data, gone).copy_with(accounts=accounts, fingerprint=fingerprint_of(data))
    rec.replace_histories(left, np.flatnonzero(gone))
    rec.write(file, as_read)
    log.info(printable(f"Erased {plural(int(gone.sum()), 'forgotten user')} from {file}."))


def _are_among(data: Dataset, digests: Container[str]) -> Bools:
    return flags(digest(user) in digests for user in data.users.ids.tolist())


def _without(data: Dataset, gone: Bools) -> Dataset:
    """Return the data with nothing in these users' rows, which stay so that no array moves."""
    ids, rows = data.users.ids.copy(), np.where(gone, -1, np.arange(len(gone)))
    ids[gone] = [f"{GUEST}forgotten {row}" for row in np.flatnonzero(gone)]
    sessions, waiting = data.sessions, data.unexplained or {}
    return data.copy_with(
        users=data.users.take(rows).copy_with(ids=ids).without_unused_labels(),
        histories=data.histories.take(rows),
        sessions=sessions and sessions.take(np.flatnonzero(~gone[sessions.user])),
        unexplained={n: e.take(~look_up(gone, e.user, False)) for n, e in waiting.items()} or None,
    )
