"""Reading a Recommender from its file, and checking one that is to replace it."""

import os
from collections.abc import Collection, Iterable
from importlib import import_module
from pathlib import Path

from nextpick.recommender import Recommender
from nextpick.storage import model_file
from nextpick.support.errors import NextpickError, listing


def read_model(
    path: str | os.PathLike[str], *, lazily: bool = True, numbered_ids: bool = False
) -> Recommender:
    """Return the Recommender in a model file, without any feedback.

    Unless `numbered_ids` is set it gives ids as text, whatever the file says, as the commands and
    the server need.
    """
    for module in "registry", "data.products.catalogue":  # the file names records by their classes
        import_module(f"nextpick.{module}")
    recommender = model_file.read(path, lazily)
    if not isinstance(recommender, Recommender):
        raise NextpickError(f"{path} is not a nextpick model.")
    recommender.data.saved_at = Path(path).expanduser().stat().st_mtime
    if not numbered_ids:
        recommender.data.numbered_ids = []
    return recommender


def check_rules(served: Iterable[str], new: Collection[str]) -> None:
    """Refuse a model that lacks a hard rule of the one that it would replace."""
    if lacking := sorted(each for each in served if each not in new):
        raise NextpickError(
            f"The new model lacks {listing(lacking)}, which the one before it has. Train it with "
            "the same rules and users table or, to drop them, with --force."
        )
