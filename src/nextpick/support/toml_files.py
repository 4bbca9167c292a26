import os
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

from nextpick.support.errors import NextpickError


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the contents of a TOML file, or raise a NextpickError that says what is wrong."""
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise NextpickError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise NextpickError(f"{path} is not valid TOML in UTF-8: {error}") from None


def packaged_toml(package: str, name: str) -> dict[str, Any]:
    """Return the contents of a TOML file that is installed among a package's modules."""
    return tomllib.loads(files(package).joinpath(name).read_text("utf-8"))
