from pathlib import Path

from nextpick.api import store_address
from nextpick.cli.options import Options
from nextpick.retraining.erasing import erase_forgotten
from nextpick.support.errors import NextpickError


def run(options: Options) -> None:
    """Run `nextpick erase`: take the store's forgotten users out of the model's files."""
    if (address := store_address(options.model, options.database)) is None:
        raise NextpickError(f"{options.model} has no feedback store. Serve it, or pass --database.")
    erase_forgotten(Path(options.model).expanduser(), address)
