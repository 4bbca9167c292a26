"""A file appears whole or not at all. A new one is private, since it may hold users' histories."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from time import sleep

from nextpick.storage.open_file import release
from nextpick.support.errors import NextpickError

PAUSES = 0.05, 0.1, 0.25, 0.5, 1, 1, 2, 5  # seconds, between attempts to rename


def check_writable(target: str | os.PathLike[str]) -> Path:
    """Return the resolved path of a file to write, or refuse it now and not after long work."""
    path = Path(target).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise NextpickError(f"Cannot write {target}: it is a folder or a device. Name a file.")
    if not path.parent.is_dir():
        raise NextpickError(f"Cannot write {target}: there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise NextpickError(f"Cannot write {target}: its folder is read-only.")
    return path


@contextmanager
def replacing(
    target: str | os.PathLike[str], as_read: os.stat_result | None = None
) -> Iterator[Path]:
    """Yield a path to write to, which takes the target's place if the block succeeds.

    With `as_read`, the target must still be the file of that status, whose time the new one gets.
    """
    path = check_writable(target)
    partial = _beside(path)
    try:
        partial.touch(0o600, exist_ok=False)
        with _in_use(partial):
            yield partial
            with partial.open("rb+") as file:
                if path.exists():
                    _copy_access(path, partial)
                os.fsync(file.fileno())
            if as_read:
                if path.stat().st_mtime_ns != as_read.st_mtime_ns:
                    raise NextpickError(f"Cannot write {target}: it has just been replaced.")
                os.utime(partial, ns=(as_read.st_atime_ns, as_read.st_mtime_ns))
        _rename(partial, path)
    except OSError as error:
        raise NextpickError(f"Cannot write {target}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):  # the first error is the one to tell
            partial.unlink()


@contextmanager
def new_folder(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a folder to fill, which gets the target's name if the block succeeds."""
    path = Path(target).expanduser().resolve()
    if path.exists():
        raise NextpickError(f"{target} exists. Choose another name for the folder, or delete it.")
    partial = _beside(check_writable(path))
    try:
        partial.mkdir(0o700)
        yield partial
        _rename(partial, path)
    finally:
        with suppress(OSError):  # moved first, so that a late worker cannot add to it
            partial = partial.rename(_beside(path))
        shutil.rmtree(partial, ignore_errors=True)


def remove_abandoned(folder: Path) -> None:
    """Delete the partial files in a folder whose writers were killed."""
    for partial in folder.glob(".nextpick-*.part"):
        with suppress(OSError):
            if partial.stat().st_size:  # or its writer may be about to lock it
                with _in_use(partial, or_raise=True):
                    partial.unlink()


@contextmanager
def _in_use(partial: Path, or_raise: bool = False) -> Iterator[None]:
    """Hold a lock that ends with the process. Windows needs none, as it deletes no open file."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with partial.open("rb+") as file:
        with nullcontext() if or_raise else suppress(OSError):  # some file systems have no locks
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _rename(new: Path, path: Path) -> None:
    """Give `new` the name `path`, trying again for some seconds if that is refused.

    Windows refuses while either is open: in a loaded model, a server or a virus scanner.
    """
    for pause in PAUSES:
        with suppress(PermissionError):
            new.replace(path)
            return
        if path.exists():
            release(path)
        sleep(pause)
    raise NextpickError(f"Cannot write {path}: it is protected, or another program has it open.")


def _copy_access(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        owners = old.stat()
        with suppress(OSError):  # anyone may choose among their own groups, and root the owner too
            os.chown(new, -1, owners.st_gid)
            os.chown(new, owners.st_uid, -1)
    shutil.copymode(old, new)


def _beside(path: Path) -> Path:
    return path.with_name(f".nextpick-{secrets.token_hex(6)}.part")
