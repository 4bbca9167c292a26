"""A file appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextpick.errors import NextpickError


def check_writable(target: str | os.PathLike[str]) -> Path:
    """Refuse now, rather than after long work, a path that cannot be written."""
    path = Path(target).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise NextpickError(f"Cannot write {target}: it is a folder or a device. Name a file.")
    if not path.parent.is_dir():
        raise NextpickError(f"Cannot write {target}: there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise NextpickError(f"Cannot write {target}: its folder is read-only.")
    return path


@contextmanager
def replacing(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the target's place if the block succeeds."""
    path = check_writable(target)
    partial = _beside(path)
    try:
        partial.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, partial)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise NextpickError(f"Cannot write {target}: {error.strerror or error}.") from None
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def new_folder(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a folder to fill, which gets the target's name if the block succeeds."""
    path = Path(target).expanduser().resolve()
    if path.exists():
        raise NextpickError(f"{target} exists. Choose another name for the folder, or delete it.")
    partial = _beside(check_writable(path))
    partial.mkdir()
    try:
        yield partial
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _beside(path: Path) -> Path:
    return path.with_name(f".nextpick-{secrets.token_hex(6)}.part")
